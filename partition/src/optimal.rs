//! The search for the cheapest placement, and its lower bound.

use std::borrow::Cow;

use opsplit_costs::Time;
use opsplit_graph::{InstanceId, SecondaryMap};
use opsplit_solver::{Partition, Prepared, Problem, Solution};

use crate::context::Context;
use crate::layout::Layout;
use crate::scope::bodies;
use crate::{Error, lower};

pub(crate) struct Best {
    pub layout: Layout,
    pub bound: Time,
    /// Whether the layout is one of those that the search was given, at the price that it came with.
    pub was_known: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limits {
    Enforced,
    Ignored,
}

/// The result is never worse than any of the `known` layouts that keeps to the limits.
pub(crate) fn search(context: &Context, known: &[&Layout], limits: Limits) -> Result<Best, Error> {
    let mut bounds = vec![None; context.scopes.len()];
    let found = Layout::new(context, |index, problem| {
        let starts = known.iter().filter_map(|layout| layout.placed[index].as_ref().ok());
        let starts = Vec::from_iter(starts.map(|placed| placed.partitions.as_slice()));
        let solution = solve(problem, &starts, limits)?;
        bounds[index] = Some(Time(solution.lower_bound));
        Ok(solution.partitions)
    })?;
    let bound = bound(context, &found, &bounds, limits);

    // A body that is shared between sizes is placed for their average, which a known layout can beat.
    let rivals = known.iter().filter(|rival| rival.within_limits && rival.total < found.total);
    let rival = rivals.min_by_key(|rival| rival.total);
    Ok(Best { layout: rival.map_or(found, |&rival| rival.clone()), bound, was_known: rival.is_some() })
}

/// Solves, and has the checker verify the plan and its bound.
fn solve(
    problem: &Prepared,
    starts: &[&[Partition]],
    limits: Limits,
) -> Result<Solution, opsplit_solver::Error> {
    let mut problem = Cow::Borrowed(problem);
    if limits == Limits::Ignored {
        let mut unlimited = Problem::clone(&problem);
        unlimited.devices.iter_mut().for_each(|device| device.max_partitions = None);
        problem = Cow::Owned(unlimited.into());
    }
    let solution = problem.solve(starts)?;
    let checked = problem.check(&solution);
    checked.map_err(|error| opsplit_solver::Error::Malformed(error.to_string()))?;
    Ok(solution)
}

/// Bounds each instance alone, with its bodies at their own bounds. `searched` holds the search's bound for
/// each scope, which stands where the scope has one instance and its bodies cost no more than their bounds.
fn bound(context: &Context, found: &Layout, searched: &[Option<Time>], limits: Limits) -> Time {
    let mut floors = SecondaryMap::<InstanceId, Option<Time>>::new();
    for (index, scope) in context.scopes.iter().enumerate() {
        let wiring = &context.wirings[index];
        if let (&[(only, _)], Some(bound)) = (scope.instances.as_slice(), searched[index]) {
            let mut inside =
                wiring.callers.iter().flat_map(|&unit| bodies(context.runs(only, scope.units[unit])));
            if inside
                .all(|body| floors[body.instance] == found.prices[body.instance].map(|price| price.total))
            {
                floors[only] = Some(bound);
                continue;
            }
        }
        let problems = lower::with_bodies(context, index, |body| floors[body]);
        for (&(instance, _), problem) in scope.instances.iter().zip(problems.iter()) {
            floors[instance] = match solve(problem, &[], limits) {
                Ok(solution) => Some(Time(solution.lower_bound)),
                Err(opsplit_solver::Error::Infeasible(_)) => None,
                Err(_) => Some(Time::ZERO),
            };
        }
    }
    floors[context.analysis.main].unwrap_or_default()
}
