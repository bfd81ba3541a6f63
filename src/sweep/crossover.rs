//! Where the winner changes along an axis.

use opsplit_plan::{Contest, Crossover, Outcome, SweptAxis, SweptPoint};
use opsplit_targets::System;
use rayon::prelude::*;

use super::grid::Point;
use super::range::{rounded, spell};
use super::runner::Runner;

/// A large grid has a crossover on every line, and is fine enough as it is.
const MOST_NARROWED: usize = 32;
const CLOSE_ENOUGH: f64 = 0.01;
const MOST_HALVINGS: usize = 64;

pub(super) fn find(runner: &Runner, points: &[SweptPoint]) -> Vec<Crossover> {
    let grid = &runner.grid;
    let mut found = Vec::new();
    let contests = [Contest::Plan, Contest::Runtime, Contest::Systems];
    for contest in contests.into_iter().filter(|&contest| contest != Contest::Systems || grid.first_own > 0) {
        let winner_at = |index: usize| {
            let own = if grid.first_own > 0 { points[index].at[0] } else { 0 };
            let twin =
                |scenario: usize| if scenario == own { index } else { index + scenario * grid.stride(0) };
            // The systems' contest is listed once, under the first of them.
            (contest != Contest::Systems || own == 0)
                .then(|| winner(runner, contest, own, |scenario| points[twin(scenario)].outcome.clone()))?
        };
        let winners: Vec<_> = (0..points.len()).map(winner_at).collect();
        for (position, axis) in grid.axes.iter().enumerate() {
            let Some(numbers) = &axis.numbers else { continue };
            let mut rising = Vec::from_iter(0..numbers.len());
            rising.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
            for start in (0..points.len()).filter(|&index| points[index].at[position] == 0) {
                let line = rising.iter().map(|&at| (start + at * grid.stride(position), numbers[at]));
                let line = line.filter_map(|(index, number)| Some((index, number, winners[index].as_ref()?)));
                for ((low, until, loser), (high, from, winner)) in line.clone().zip(line.skip(1)) {
                    found.extend((loser != winner).then(|| Crossover {
                        contest,
                        axis: position,
                        between: [low, high],
                        winners: [loser.clone(), winner.clone()],
                        until,
                        from,
                        exact: middle(axis, until, from).is_none(),
                    }));
                }
            }
        }
    }
    // The contests of one pair of points come together, so that they are narrowed alike.
    found.sort_by_key(|crossover| (points[crossover.between[0]].model, crossover.axis, crossover.between));
    found.par_iter_mut().take(MOST_NARROWED).for_each(|crossover| narrow(runner, crossover));
    found.dedup_by(|runtime, plan| {
        runtime.contest == Contest::Runtime
            && *plan == Crossover { contest: Contest::Plan, ..runtime.clone() }
    });
    found
}

/// Halves the gap, for as long as the value in its middle can be planned.
fn narrow(runner: &Runner, crossover: &mut Crossover) {
    let axis = &runner.grid.axes[crossover.axis];
    for _ in 0..MOST_HALVINGS {
        let Some(number) = middle(axis, crossover.until, crossover.from) else { break };
        let value = spell(number, &axis.unit);
        let mut point = runner.grid.point(crossover.between[0]);
        point.values[crossover.axis - runner.grid.first_own] = &value;
        let probe =
            |scenario| runner.probe(&Point { scenario, ..point.clone() }).ok().map(|planned| planned.outcome);
        match winner(runner, crossover.contest, point.scenario, probe) {
            Some(winner) if winner == crossover.winners[0] => crossover.until = number,
            Some(winner) => (crossover.from, crossover.winners[1]) = (number, winner),
            None => break,
        }
    }
    crossover.exact = middle(axis, crossover.until, crossover.from).is_none();
}

/// `None` if the two are close enough.
fn middle(axis: &SweptAxis, low: f64, high: f64) -> Option<f64> {
    let half = low.midpoint(high);
    if axis.unit.is_empty() && axis.numbers.iter().flatten().all(|number| number.fract() == 0.0) {
        (high - low > 1.0).then(|| half.floor())
    } else {
        (high - low > CLOSE_ENOUGH * high.abs())
            .then(|| rounded(half, 3))
            .filter(|&half| low < half && half < high)
    }
}

/// `outcome` gives that of one point on any scenario. The host and the earlier system win a tie.
fn winner(
    runner: &Runner,
    contest: Contest,
    scenario: usize,
    outcome: impl Fn(usize) -> Option<Outcome>,
) -> Option<String> {
    let scenarios = &runner.study.scenarios;
    let System { host, devices, .. } = &scenarios[scenario].system;
    if contest == Contest::Systems {
        let times = (0..scenarios.len()).map(|scenario| Some(outcome(scenario)?.objective_ms));
        let times: Vec<_> = times.collect::<Option<_>>()?;
        let (_, best) = times.iter().zip(scenarios).min_by(|a, b| a.0.total_cmp(b.0))?;
        return Some(best.system.name.clone());
    }
    let outcome = outcome(scenario)?;
    let time = if contest == Contest::Plan { outcome.objective_ms } else { outcome.runtime_ms? };
    // Copies of an accelerator go by the name of the original.
    let accelerators = devices.keys().filter(|&name| name != host).map(String::as_str);
    let ops = |name: &str| outcome.ops.get(name).copied().unwrap_or(0);
    let mut used = Vec::from_iter(accelerators.clone().filter(|name| ops(name) > 0));
    if contest == Contest::Runtime || used.is_empty() {
        used = accelerators.collect();
    }
    Some(if time < outcome.host_ms? && !used.is_empty() { used.join(" + ") } else { host.clone() })
}
