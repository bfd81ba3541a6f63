//! All that decides a plan apart from the model, so that a study can vary any of it.

use std::sync::Arc;

use opsplit_costs::CostTable;
use opsplit_partition::Request;
use opsplit_plan::Plan;
use opsplit_studies::Profile;
use opsplit_targets::System;

use crate::{Error, Planner, Workload};

/// A system, and what is asked of the planner on it.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub system: System,
    pub request: Request,
    /// The host's measured times, for the ops that it covers.
    pub profile: Option<Arc<Profile>>,
    /// How many accelerators there are: the system's own, then copies of its first.
    pub accelerators: Option<usize>,
    /// Asks for a pipeline that gives this many results a second, with as few accelerators as it can.
    pub rate: Option<f64>,
}

impl Scenario {
    pub fn new(system: System, request: Request) -> Self {
        Self { system, request, profile: None, accelerators: None, rate: None }
    }

    pub fn plan(&self, workload: &Workload) -> Result<Plan, Error> {
        self.place(workload, &self.price(workload)?)
    }

    pub fn price(&self, workload: &Workload) -> Result<CostTable, Error> {
        self.adjust(workload, workload.price(&self.system)?)
    }

    /// Gives the system's own table the profile's times and the accelerators.
    pub(crate) fn adjust(&self, workload: &Workload, mut table: CostTable) -> Result<CostTable, Error> {
        if let Some(profile) = &self.profile
            && profile.apply(workload.model(), workload.analysis(), &mut table) == 0
        {
            return Err(Error::ForeignProfile { model: workload.name().to_owned() });
        }
        Ok(match self.accelerators {
            Some(count) => table.with_accelerators(count),
            None => table,
        })
    }

    /// Plans on a table from [`Self::price`], which may have been changed since.
    pub fn place(&self, workload: &Workload, table: &CostTable) -> Result<Plan, Error> {
        Planner::new(workload).place(self, table)
    }
}
