//! Plans one model many times.

use opsplit_costs::CostTable;
use opsplit_plan::{Plan, PlanTotals};

use crate::{Error, Scenario, Workload};

/// Gives the same answers as a [`Scenario`]'s own methods, for any scenario. Make one for each thread.
pub struct Planner<'a> {
    workload: &'a Workload,
}

impl<'a> Planner<'a> {
    pub fn new(workload: &'a Workload) -> Self {
        Self { workload }
    }

    pub fn price(&mut self, scenario: &Scenario) -> Result<CostTable, Error> {
        scenario.price(self.workload)
    }

    /// Plans on a table from [`Self::price`], which may have been changed since.
    pub fn place(&mut self, scenario: &Scenario, table: &CostTable) -> Result<Plan, Error> {
        scenario.place(self.workload, table)
    }

    /// The totals of [`Self::place`].
    pub fn totals(&mut self, scenario: &Scenario, table: &CostTable) -> Result<PlanTotals, Error> {
        Ok(self.place(scenario, table)?.totals())
    }
}
