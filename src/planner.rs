//! Plans one model many times.

use opsplit_costs::CostTable;
use opsplit_hardware::{Plugins, Pricer};
use opsplit_partition::{Placer, Request};
use opsplit_plan::{Plan, PlanTotals};
use opsplit_targets::Form;

use crate::{Error, Scenario, Workload, deployment};

/// Gives the same answers as a [`Scenario`]'s own methods, but keeps what does not depend on a system's numbers:
/// support, work, folding, fusion matches, rewrites and the model's wiring. Make one for each thread.
///
/// ```
/// use opsplit::{Bindings, Planner, Request, Scenario, System, Workload};
///
/// let workload = Workload::open("examples/keypoints.tflite", &Bindings::default())?;
/// let mut planner = Planner::new(&workload);
/// let mut times = Vec::new();
/// for cores in [1, 2, 4] {
///     let system = System::load("android-litert", &[format!("gpu.cores={cores}")])?;
///     let scenario = Scenario::new(system, Request::default());
///     let table = planner.price(&scenario)?;
///     times.push(planner.totals(&scenario, &table)?.predicted_ms);
/// }
/// assert!(times[2] < times[0]);
/// # Ok::<(), opsplit::Error>(())
/// ```
pub struct Planner<'a> {
    pub(crate) workload: &'a Workload,
    pricer: Pricer<'a>,
    placer: Placer<'a>,
}

impl<'a> Planner<'a> {
    pub fn new(workload: &'a Workload) -> Self {
        let (model, analysis) = (workload.model(), workload.analysis());
        Self {
            workload,
            pricer: Pricer::new(model, analysis, Plugins::default()),
            placer: Placer::new(model, analysis),
        }
    }

    pub fn price(&mut self, scenario: &Scenario) -> Result<CostTable, Error> {
        scenario.adjust(self.workload, self.pricer.price(&scenario.system)?)
    }

    /// Plans on a table from [`Self::price`], which may have been changed since.
    pub fn place(&mut self, scenario: &Scenario, table: &CostTable) -> Result<Plan, Error> {
        match scenario.rate {
            Some(rate) => self.place_for_rate(table, scenario.system.form, &scenario.request, rate),
            None => self.place_as(table, scenario.system.form, &scenario.request),
        }
    }

    /// The totals of [`Self::place`], without the time that it takes to describe each op.
    pub fn totals(&mut self, scenario: &Scenario, table: &CostTable) -> Result<PlanTotals, Error> {
        if scenario.rate.is_some() || scenario.system.form == Form::Split {
            return Ok(self.place(scenario, table)?.totals());
        }
        self.placer.totals(table, &scenario.request).map_err(|cause| self.failure(cause))
    }

    pub(crate) fn place_as(
        &mut self,
        table: &CostTable,
        form: Form,
        request: &Request,
    ) -> Result<Plan, Error> {
        match form {
            Form::Single => self.place_single(table, request),
            Form::Split => self.place_split(table, request),
        }
    }

    pub(crate) fn place_single(&mut self, table: &CostTable, request: &Request) -> Result<Plan, Error> {
        let plan =
            self.placer.plan(table, self.workload.summary(), request).map_err(|cause| self.failure(cause))?;
        Ok(Plan { deployment: Some(deployment::of_one_model(table)), ..plan })
    }

    fn failure(&self, cause: opsplit_partition::Error) -> Error {
        Error::Placement { model: self.workload.name().to_owned(), cause }
    }
}
