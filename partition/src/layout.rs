//! A placement of every function, priced by the solver's checker.

use std::iter::Sum;
use std::ops::Mul;

use opsplit_costs::Time;
use opsplit_graph::{InstanceId, SecondaryMap};
use opsplit_solver::{Bill, Conflict, Partition, Prepared, Problem};

use crate::context::{Context, OpRef, in_bodies};
use crate::scope::{Scope, bodies};
use crate::{Error, HOST, lower};

#[derive(Clone)]
pub(crate) struct Layout {
    /// By scope: its placement for when the host runs it, or why it has none.
    pub placed: Vec<Result<Placed, Error>>,
    /// One execution under that placement.
    pub prices: SecondaryMap<InstanceId, Option<Price>>,
    /// Executions by the host in one run of the model. The rest are inside an op on another device.
    pub host_runs: SecondaryMap<InstanceId, u64>,
    pub total: Time,
    pub within_limits: bool,
}

#[derive(Clone)]
pub(crate) struct Placed {
    pub partitions: Vec<Partition>,
    /// By unit.
    pub devices: Vec<usize>,
    /// By unit: the position of its partition.
    pub steps: Vec<usize>,
    /// One for each of the scope's instances.
    pub bills: Vec<Bill>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Price {
    pub total: Time,
    /// The launches and copies in it.
    pub overhead: Time,
}

impl Mul<u64> for Price {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self { total: self.total * times, overhead: self.overhead * times }
    }
}

impl Sum for Price {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        prices.fold(Self::default(), |a, b| Self {
            total: a.total + b.total,
            overhead: a.overhead + b.overhead,
        })
    }
}

impl Layout {
    /// Has `place` partition each scope, given by its position, once the bodies that it runs are priced.
    pub fn new(
        context: &Context,
        mut place: impl FnMut(usize, &Prepared) -> Result<Vec<Partition>, opsplit_solver::Error>,
    ) -> Result<Self, Error> {
        Self::try_new(context, |index, problem, so_far| {
            place(index, problem)
                .map_err(|error| so_far.explain(context, &context.scopes[index], problem, error))
        })
    }

    /// The same partitions at another context's prices.
    pub fn repeated(&self, context: &Context) -> Result<Self, Error> {
        Self::try_new(context, |index, _, _| {
            Ok(self.placed[index].as_ref().map_err(Error::clone)?.partitions.clone())
        })
    }

    fn try_new(
        context: &Context,
        mut place: impl FnMut(usize, &Prepared, &Self) -> Result<Vec<Partition>, Error>,
    ) -> Result<Self, Error> {
        let mut layout = Self {
            placed: Vec::new(),
            prices: SecondaryMap::new(),
            host_runs: SecondaryMap::new(),
            total: Time::ZERO,
            within_limits: true,
        };
        for (index, scope) in context.scopes.iter().enumerate() {
            let body_time = |body| layout.prices[body].map(|price: Price| price.total);
            let problems = lower::with_bodies(context, index, body_time);
            let shared = lower::shared(scope, &problems);
            let placed = match place(index, &shared, &layout) {
                Ok(partitions) => {
                    let bills = problems.iter().map(|problem| problem.price(&partitions));
                    let bills = bills.collect::<Result<Vec<_>, _>>()?;
                    Ok(layout.record(context, index, partitions, bills))
                }
                Err(error) => Err(error),
            };
            layout.placed.push(placed);
        }
        layout.placed[context.scopes.len() - 1].as_ref().map_err(Error::clone)?;
        layout.total = layout.prices[context.analysis.main].unwrap_or_default().total;
        layout.count_host_runs(context);
        let within_limits = (layout.run_by_host(context).flat_map(|(_, placed)| &placed.bills))
            .all(|bill| bill.exceeded.is_empty());
        Ok(Self { within_limits, ..layout })
    }

    /// The entry graph's placement.
    pub fn entry(&self) -> &Placed {
        self.placed.last().and_then(|placed| placed.as_ref().ok()).expect("no layout is made without one")
    }

    /// The scopes that the host runs, the entry point first, with their positions.
    pub fn run_by_host(&self, context: &Context) -> impl Iterator<Item = (usize, &Placed)> {
        let runs =
            |index: usize| context.scopes[index].instances.iter().any(|&(id, _)| self.host_runs[id] > 0);
        let placed = self.placed.iter().enumerate().rev();
        placed.filter_map(move |(index, placed)| Some((index, placed.as_ref().ok().filter(|_| runs(index))?)))
    }

    /// The price of the bodies that an op runs when it is on the host.
    pub fn bodies_on_host(&self, runs: &opsplit_graph::Runs) -> Option<Price> {
        in_bodies(runs, |body| self.prices[body].ok_or(())).ok()
    }

    fn record(
        &mut self,
        context: &Context,
        index: usize,
        partitions: Vec<Partition>,
        bills: Vec<Bill>,
    ) -> Placed {
        let scope = &context.scopes[index];
        let mut steps = vec![0; scope.units.len()];
        for (step, partition) in partitions.iter().enumerate() {
            partition.units.iter().for_each(|&unit| steps[unit as usize] = step);
        }
        let devices: Vec<usize> = steps.iter().map(|&step| partitions[step].device).collect();
        for (&(instance, _), bill) in scope.instances.iter().zip(&bills) {
            let on_host = context.wirings[index].callers.iter().filter(|&&unit| devices[unit] == HOST);
            let inside: Price = on_host
                .filter_map(|&unit| self.bodies_on_host(context.runs(instance, scope.units[unit])))
                .sum();
            let copies: Time = bill.copies.iter().map(|copy| Time(copy.price)).sum();
            let overhead = inside.overhead + copies + Time(bill.launches);
            self.prices[instance] = Some(Price { total: Time(bill.total), overhead });
        }
        Placed { partitions, devices, steps, bills }
    }

    fn count_host_runs(&mut self, context: &Context) {
        self.host_runs[context.analysis.main] = 1;
        for (index, scope) in context.scopes.iter().enumerate().rev() {
            let Ok(placed) = &self.placed[index] else { continue };
            for &unit in context.wirings[index].callers.iter().filter(|&&unit| placed.devices[unit] == HOST) {
                for &(instance, _) in &scope.instances {
                    for body in bodies(context.runs(instance, scope.units[unit])) {
                        let runs = self.host_runs[instance].saturating_mul(body.times);
                        self.host_runs[body.instance] = self.host_runs[body.instance].saturating_add(runs);
                    }
                }
            }
        }
    }

    /// Puts the solver's reason in the model's terms.
    fn explain(
        &self,
        context: &Context,
        scope: &Scope,
        problem: &Problem,
        error: opsplit_solver::Error,
    ) -> Error {
        use opsplit_solver::Error::{Infeasible, Malformed, NotFound, TooLarge};
        let at = |unit: u32| OpRef { function: scope.function, op: scope.units[unit as usize] };
        let name = |device: usize| context.table.devices[device].name.clone();
        match error {
            Malformed(cause) => Error::Check(cause),
            TooLarge => Error::TooSlow,
            NotFound { device, limit } => Error::NotFound { device: name(device), limit },
            Infeasible(Conflict::Limit { device, limit, unit }) => {
                let op = unit.map(|unit| at(unit).describe(context.model));
                Error::TooManyPartitions { device: name(device), limit, op }
            }
            Infeasible(Conflict::Group { group }) => {
                let members = || problem.together[group].iter().map(|&unit| at(unit));
                let causes = context
                    .devices()
                    .filter_map(|device| members().find_map(|op| context.explain(scope, op.op, device)));
                Error::SplitState { causes: causes.collect() }
            }
            Infeasible(Conflict::Unit { unit }) => self.explain_homeless(context, scope, at(unit)),
        }
    }

    /// An op has no device if it is pinned where it cannot go, or if the host cannot run its bodies.
    fn explain_homeless(&self, context: &Context, scope: &Scope, at: OpRef) -> Error {
        let pinned = context.pins.get(at).and_then(|pin| {
            let cause = context.explain(scope, at.op, pin.device)?;
            Some(Error::ImpossiblePin { pin: pin.origin.to_string(), cause })
        });
        let failed_body = || {
            let mut callees = context.callees(scope, at.op);
            callees.find_map(|callee| self.placed[context.scope_of[callee]?].as_ref().err().cloned())
        };
        pinned
            .or_else(failed_body)
            .unwrap_or_else(|| Error::Check(format!("{} has no device", at.describe(context.model))))
    }
}
