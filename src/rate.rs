//! How many accelerators a rate of results takes.

use opsplit_costs::CostTable;
use opsplit_partition::{Error as Cause, Request};
use opsplit_plan::{Objective, Plan};
use opsplit_targets::Form;

use crate::{Error, Planner, Workload};

impl Workload {
    /// The most accelerators that [`Self::place_for_rate`] tries.
    pub const MOST_ACCELERATORS: usize = 16;

    /// The pipeline with the fewest accelerators that was found to give so many results a second. They are
    /// those of [`CostTable::with_accelerators`], and the plan's `devices` lists them.
    pub fn place_for_rate(
        &self,
        table: &CostTable,
        form: Form,
        request: &Request,
        per_second: f64,
    ) -> Result<Plan, Error> {
        Planner::new(self).place_for_rate(table, form, request, per_second)
    }
}

impl Planner<'_> {
    pub(crate) fn place_for_rate(
        &mut self,
        table: &CostTable,
        form: Form,
        request: &Request,
        per_second: f64,
    ) -> Result<Plan, Error> {
        let request = Request { objective: Objective::Throughput, ..request.clone() };
        let most = Workload::MOST_ACCELERATORS;
        let mut best = None;
        for count in 0..=most {
            let plan = match self.place_as(&table.with_accelerators(count), form, &request) {
                // More devices may bring the room, or the one that a pin names.
                Err(Error::Placement { cause: Cause::DoesNotFit { .. }, .. }) if count < most => continue,
                Err(_) if count + 1 < table.devices.len().min(most) => continue,
                plan => plan?,
            };
            let rate = 1e3 / plan.objective_ms();
            if rate >= per_second {
                return Ok(plan);
            }
            best = best.filter(|&(best, _)| best >= rate).or(Some((rate, count)));
        }
        let (best, accelerators) = best.unwrap_or_default();
        Err(Error::RateOutOfReach { wanted: per_second, most, best, accelerators })
    }
}
