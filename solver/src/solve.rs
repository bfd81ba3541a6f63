//! The solver's entry points.

use serde::Serialize;

use crate::check::price_valid;
use crate::domains::Domains;
use crate::group::{Dependencies, Grouper, Plan, sole_device};
use crate::net::Net;
use crate::search::Search;
use crate::validate::validate;
use crate::{Certificate, Conflict, Error, Partition, Problem};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Known plans. The answer is never worse than any of them; those that are not feasible are ignored.
    pub starts: Vec<Vec<Partition>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Solution {
    /// In run order.
    pub partitions: Vec<Partition>,
    pub total: i64,
    /// No plan costs less.
    pub lower_bound: i64,
    pub stop: Stop,
    pub certificate: Certificate,
}

/// Why the search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The total equals the lower bound.
    Optimal,
    /// The search spent the work allowed for a problem of this size, and a gap remains.
    WorkLimit,
}

/// Finds a cheap plan and a lower bound.
pub fn solve(problem: &Problem, options: &Options) -> Result<Solution, Error> {
    validate(problem)?;
    let starts = Vec::from_iter(options.starts.iter().map(Vec::as_slice));
    solve_valid(problem, &Grouper::new(problem, &Dependencies::of(problem)), &starts)
}

pub(crate) fn solve_valid(
    problem: &Problem,
    grouper: &Grouper,
    starts: &[&[Partition]],
) -> Result<Solution, Error> {
    let domains = Domains::new(problem).map_err(Error::Infeasible)?;
    let net = Net::new(problem, grouper, &domains);
    let mut search = Search::new(&net, grouper, &domains);
    if let Some(conflict) = search.conflict() {
        return Err(Error::Infeasible(conflict));
    }
    for (position, start) in starts.iter().enumerate() {
        if !starts[..position].contains(start)
            && price_valid(problem, start).is_ok_and(|bill| bill.exceeded.is_empty())
        {
            search.offer(grouper.regroup(start));
        }
    }
    search.run();
    // A beam can fill with doomed choices for groups that stay open, so try them all on one device too.
    if net.edges.iter().any(|edge| edge.together) {
        for device in 0..net.devices {
            if !search.is_within(0.0) {
                let held = domains.with_groups_on(device);
                search.offer(Search::within(&Net::new(problem, grouper, &held), grouper, &held));
            }
        }
    }

    let Search { best, lower_bound, certificate, .. } = search;
    if let Some((device, limit)) = net.broken_limit(&best) {
        return Err(match lower_bound {
            i64::MAX => Error::Infeasible(Conflict::Limit { device, limit, unit: None }),
            _ => Error::NotFound { device, limit },
        });
    }
    let stop = if best.total == lower_bound { Stop::Optimal } else { Stop::WorkLimit };
    Ok(Solution { partitions: best.partitions(), total: best.total, lower_bound, stop, certificate })
}

/// Groups a fixed placement, one device for each unit, into the cheapest sequence of partitions it can find.
///
/// It prefers groupings within the partition limits, but returns one even if none is.
///
/// # Panics
///
/// If the problem is malformed, or `placement` does not name a device for each unit.
pub fn group(problem: &Problem, placement: &[usize]) -> Vec<Partition> {
    group_with(problem, &Grouper::new(problem, &Dependencies::of(problem)), placement)
}

pub(crate) fn group_with(problem: &Problem, grouper: &Grouper, placement: &[usize]) -> Vec<Partition> {
    assert_eq!(placement.len(), problem.units.len(), "a placement has one device for each unit");
    if let Some(device) = sole_device(placement) {
        return vec![Partition { device, units: (0..placement.len() as u32).collect() }];
    }
    let mut used = vec![false; problem.devices.len()];
    placement.iter().for_each(|&device| used[device] = true);
    if used.iter().filter(|&&used| used).count() <= 2 {
        return grouper.greedy(placement).partitions();
    }
    let domains = Domains::fixed(problem.devices.len(), placement);
    let mut net = Net::new(problem, grouper, &domains);
    let mut best = Search::within(&net, grouper, &domains);
    if best.exceeds_limits {
        // The limits cannot hold, so only the cost is left to lower.
        net.limits.clear();
        best = std::cmp::min_by_key(best, Search::within(&net, grouper, &domains), Plan::merit);
    }
    best.partitions()
}
