//! Plans a study's points. Each is planned afresh, so neither order nor threads change a result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use opsplit_graph::Dialect;
use opsplit_plan::{AxisKind, Outcome, PlanTotals, SweptPoint};
use opsplit_targets::Variation;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::axis::{ACCELERATORS, Target};
use super::grid::{Grid, Point};
use super::{Formula, Study, Subject};
use crate::{Error, Planner, Scenario, Workload};

pub(super) struct Runner<'a> {
    pub study: &'a Study,
    pub grid: Grid,
    /// One for each scenario.
    variations: Vec<Variation>,
    pub done: AtomicUsize,
    pub cancelled: AtomicBool,
}

/// One thread's means to plan the points of one model, size and scenario.
pub(super) struct Worker<'a> {
    runner: &'a Runner<'a>,
    variation: &'a Variation,
    planner: Planner<'a>,
    dialect: Dialect,
    scenario: Scenario,
}

pub(super) struct Planned {
    pub outcome: Outcome,
    pub cost: Option<f64>,
}

impl<'a> Runner<'a> {
    pub fn new(study: &'a Study) -> Result<Self, Error> {
        check(study).map_err(Error::Study)?;
        let fields = study.axes.iter().filter(|axis| axis.target == Target::Field);
        let mut keys = Vec::from_iter(fields.map(|axis| axis.swept.key.as_str()));
        keys.extend(study.cost.iter().flat_map(Formula::variables));
        let variation = |scenario: &Scenario| Variation::new(&scenario.system, keys.iter().copied());
        let variations = study.scenarios.iter().map(variation).collect::<Result<_, _>>()?;
        let (done, cancelled) = Default::default();
        Ok(Self { study, grid: Grid::new(study)?, variations, done, cancelled })
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Some are missing if the study was cancelled.
    pub fn plan_grid(&self) -> Vec<SweptPoint> {
        let groups = self.grid.groups(&[AxisKind::System, AxisKind::Size]);
        let planned = groups.par_iter().flat_map_iter(|group| self.plan_group(group));
        let mut planned: Vec<_> = planned.collect();
        planned.sort_unstable_by_key(|&(index, _)| index);
        planned.into_iter().map(|(_, point)| point).collect()
    }

    fn plan_group(&self, group: &[usize]) -> Vec<(usize, SweptPoint)> {
        let first = self.grid.point(group[0]);
        let subject = &self.study.models[first.model];
        let row = |index: usize, planned: Result<Planned, &Error>| {
            self.done.fetch_add(1, Relaxed);
            let error = planned.as_ref().err().map(|error| error.headline(&subject.name));
            let (outcome, cost) = planned.ok().map(|planned| (planned.outcome, planned.cost)).unzip();
            let at = (0..self.grid.axes.len()).map(|axis| self.grid.at(index, axis)).collect();
            (index, SweptPoint { model: first.model, at, cost: cost.flatten(), outcome, error })
        };
        let workload = match self.workload(&first) {
            Ok(workload) => workload,
            Err(Error::Cancelled) => return Vec::new(),
            Err(error) => return group.iter().map(|&index| row(index, Err(&error))).collect(),
        };
        let plan = |worker: &mut Worker, &index: &usize| match worker.plan(&self.grid.point(index)) {
            Ok(planned) => Some(row(index, Ok(planned))),
            Err(Error::Cancelled) => None,
            Err(error) => Some(row(index, Err(&error))),
        };
        let worker = || self.worker(&workload, first.scenario, &self.variations[first.scenario]);
        group.par_iter().map_init(worker, plan).while_some().collect()
    }

    /// Plans one point that need not be on the grid.
    pub fn probe(&self, point: &Point) -> Result<Planned, Error> {
        self.worker(&self.workload(point)?, point.scenario, &self.variations[point.scenario]).plan(point)
    }

    /// Why the first point failed, in full.
    pub fn first_failure(&self) -> Error {
        let point = self.grid.point(0);
        let failure = || {
            let workload = self.workload(&point)?;
            self.study.scenarios[0].system.with(&self.overrides(&point))?;
            self.worker(&workload, 0, &self.variations[0]).plan(&point)
        };
        failure().err().unwrap_or_else(|| Error::Study("no point can be planned".to_owned()))
    }

    pub fn workload(&self, point: &Point) -> Result<Workload, Error> {
        if self.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let Subject { name, model, bindings } = &self.study.models[point.model];
        let mut bindings = bindings.clone();
        for (axis, value) in self.study.axes.iter().zip(&point.values) {
            axis.bind(value, &mut bindings).map_err(Error::Study)?;
        }
        let bindings = bindings.narrowed_to(model, self.study.models.iter().map(|other| &other.model));
        Workload::new(name, model.clone(), &bindings)
    }

    pub fn worker<'w>(
        &'w self,
        workload: &'w Workload,
        scenario: usize,
        variation: &'w Variation,
    ) -> Worker<'w> {
        let scenario = self.study.scenarios[scenario].clone();
        Worker {
            runner: self,
            variation,
            planner: Planner::new(workload),
            dialect: workload.model().dialect,
            scenario,
        }
    }

    fn overrides(&self, point: &Point) -> Vec<String> {
        let fields =
            self.study.axes.iter().zip(&point.values).filter(|(axis, _)| axis.target == Target::Field);
        fields.map(|(axis, value)| format!("{}={value}", axis.swept.key)).collect()
    }
}

impl Worker<'_> {
    /// Takes the point's count of accelerators, and `overrides` for its fields.
    pub fn set_up(&mut self, point: &Point, overrides: &[String]) -> Result<(), Error> {
        if self.runner.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let axes = &self.runner.study.axes;
        if let Some(axis) = axes.iter().position(|axis| axis.target == Target::Accelerators) {
            self.scenario.accelerators = point.values[axis].parse().ok();
        }
        Ok(self.variation.apply(&mut self.scenario.system, overrides)?)
    }

    pub fn totals(&mut self) -> Result<PlanTotals, Error> {
        let table = self.planner.price(&self.scenario)?;
        self.planner.totals(&self.scenario, &table)
    }

    fn plan(&mut self, point: &Point) -> Result<Planned, Error> {
        self.set_up(point, &self.runner.overrides(point))?;
        // Read first, so that a mistyped name fails without waiting for plans.
        let figures = self.figures()?;
        let totals = self.totals()?;
        let accelerators = (totals.devices.len() - 1) as f64;
        let figures = Vec::from_iter(figures.into_iter().map(|figure| figure.unwrap_or(accelerators)));
        let cost = self.runner.study.cost.as_ref().and_then(|formula| formula.evaluate(&figures));
        Ok(Planned { outcome: totals.into(), cost })
    }

    /// The cost formula's variables. `None` stands for the count of accelerators, which a plan may choose.
    fn figures(&self) -> Result<Vec<Option<f64>>, Error> {
        let keys = self.runner.study.cost.iter().flat_map(Formula::variables);
        let number = |key| self.variation.number(&self.scenario.system, self.dialect, key);
        let figures = keys.map(|key| (key != ACCELERATORS).then(|| number(key)).transpose());
        figures
            .collect::<Result<_, _>>()
            .map_err(|cause| Error::Study(format!("in the cost formula, {cause}")))
    }
}

fn check(study: &Study) -> Result<(), String> {
    let mut keys = FxHashSet::default();
    let counts_devices = study.axes.iter().any(|axis| axis.target == Target::Accelerators);
    let varies_sizes = study.axes.iter().any(|axis| axis.swept.kind == AxisKind::Size);
    if study.models.is_empty() || study.scenarios.is_empty() {
        Err("a study needs a model and a system".to_owned())
    } else if let Some(axis) = study.axes.iter().find(|axis| !keys.insert(&axis.swept.key)) {
        Err(format!("`{}` is varied twice; give all its values in one list", axis.swept.key))
    } else if counts_devices && study.scenarios.iter().any(|scenario| scenario.rate.is_some()) {
        Err("a rate chooses the number of accelerators, so that cannot be varied too".to_owned())
    } else if varies_sizes && study.scenarios.iter().any(|scenario| scenario.profile.is_some()) {
        Err("a profile holds times for one size of the inputs, so sizes cannot be varied with it".to_owned())
    } else {
        Ok(())
    }
}
