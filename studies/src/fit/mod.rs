//! Fits the figures of a system to measured times.

mod linear;
mod parameters;
mod prior;
mod solve;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use opsplit_graph::Dialect;
use opsplit_plan::{Errors, FitReport, FittedCase, Plan};
use opsplit_targets::{Spread, System};
use rayon::prelude::*;

use self::linear::{NUDGE, Split};
use self::parameters::{Parameters, times};
use self::solve::{Sum, Unknowns};
use crate::{Case, Error};

/// Times are linear in most figures, which takes one round. The others need the parts found again.
const MOST_ROUNDS: usize = 8;
/// Up to this many networks are each held out alone, and more in `FOLDS` groups.
const HELD_OUT_ALONE: usize = 32;
const FOLDS: usize = 8;
/// A device is fitted if it has this share of some case's time.
const LEAST_SHARE: f64 = 0.1;

pub struct Fit {
    pub system: System,
    pub report: FitReport,
}

/// Fits `keys`, which are any that `--set` can multiply. Without keys, it fits all the terms, launches and links
/// of the devices that the cases use. `conditions` say how the cases were measured.
pub fn fit(base: &System, cases: &[Case], keys: &[String], conditions: Vec<String>) -> Result<Fit, Error> {
    let dialect = common_dialect(cases)?;
    let before = plans(base, cases)?;
    let used: BTreeSet<_> = (before.iter())
        .flat_map(|shares| shares.by_device.iter().filter(|(_, ms)| **ms >= LEAST_SHARE * shares.ms))
        .map(|(name, _)| name.clone())
        .collect();
    let mut parameters = Parameters::new(base, dialect, &used, keys)?;

    let mut values = Vec::new();
    let mut round = 0;
    let (mut system, sums, start, after) = loop {
        let system = parameters.system(&values)?;
        let nudged = parameters.keys.iter().map(|key| system.with(&[times(key, NUDGE)]));
        let nudged = nudged.collect::<Result<Vec<_>, _>>()?;
        let splits = each(cases, |case| Split::of(case, &system, &nudged))?;
        let sums: Vec<_> = splits
            .iter()
            .zip(cases)
            .map(|(split, case)| split.sums(case, &mut parameters, &values))
            .collect();
        let start = values;
        values = parameters.unknowns.solve(&sums.iter().flatten().collect::<Vec<_>>(), &start);

        let (system, logs) = (parameters.system(&values)?, parameters.unknowns.logs(&values));
        let after = plans(&system, cases)?;
        let surprise: f64 =
            sums.iter().zip(&after).map(|(sums, plan)| (sums[0].at(&logs) / plan.ms - 1.0).abs()).sum();
        round += 1;
        if surprise < 0.002 * cases.len() as f64 || round == MOST_ROUNDS {
            break (system, sums, start, after);
        }
    };

    let held_out = held_out(&parameters.unknowns, cases, &sums, &start);
    let rows = cases.iter().enumerate().map(|(index, case)| FittedCase {
        name: case.subject.name.clone(),
        placement: case.label.clone(),
        device: after[index].busiest(),
        measured_ms: case.ms,
        before_ms: before[index].ms,
        fitted_ms: after[index].ms,
        held_out_ms: held_out[index],
    });
    let rows: Vec<_> = rows.collect();
    let errors = |of: fn(&FittedCase) -> Option<f64>| {
        Errors::of(rows.iter().filter_map(|row| Some((of(row)?, row.measured_ms))))
    };
    let (Some(before), Some(fitted)) = (errors(|row| Some(row.before_ms)), errors(|row| Some(row.fitted_ms)))
    else {
        unreachable!("there is a case");
    };
    let report = FitReport {
        version: FitReport::VERSION,
        conditions,
        parameters: parameters.unknowns.factors.len(),
        before,
        fitted,
        held_out: errors(|row| row.held_out_ms),
        cases: rows,
    };
    let whole = report.cases.iter().zip(cases).filter(|(_, case)| case.subject.is_whole);
    record(&mut system, base, dialect, &used, &report, &whole.map(|(row, _)| row).collect::<Vec<_>>());
    Ok(Fit { system, report })
}

fn common_dialect(cases: &[Case]) -> Result<Dialect, Error> {
    let first = &cases.first().ok_or_else(|| Error::Fit("there are no measurements to fit".into()))?.subject;
    match cases.iter().find(|case| case.subject.model.dialect != first.model.dialect) {
        None => Ok(first.model.dialect),
        Some(other) => Err(Error::Fit(format!(
            "{} and {} are for different runtimes; fit one, and give the result as --system for the other",
            first.network, other.subject.network
        ))),
    }
}

/// In parallel, but with the first case's error.
fn each<T: Send>(
    cases: &[Case],
    work: impl Fn(&Case) -> Result<T, Error> + Send + Sync,
) -> Result<Vec<T>, Error> {
    cases.par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
}

struct Shares {
    ms: f64,
    /// A copy counts for the device at its far end.
    by_device: BTreeMap<String, f64>,
}

impl Shares {
    fn of(plan: Plan) -> Self {
        let mut by_device = BTreeMap::new();
        plan.time_by_device().for_each(|(device, ms)| *by_device.entry(device.to_owned()).or_default() += ms);
        Self { ms: plan.predicted_ms, by_device }
    }

    fn busiest(&self) -> String {
        self.by_device
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(name, _)| name.clone())
            .unwrap_or_default()
    }
}

fn plans(system: &System, cases: &[Case]) -> Result<Vec<Shares>, Error> {
    each(cases, |case| Ok(Shares::of(case.subject.place(&case.subject.price(system)?, &case.policy)?)))
}

/// Each case's time by a fit to the other networks, or to the other cases if there is only one network.
fn held_out(unknowns: &Unknowns, cases: &[Case], sums: &[Vec<Sum>], start: &[f64]) -> Vec<Option<f64>> {
    let mut networks = IndexSet::new();
    let mut groups: Vec<_> = cases.iter().map(|case| networks.insert_full(&case.subject.network).0).collect();
    if networks.len() == 1 {
        groups = (0..cases.len()).collect();
    }
    let count = groups.iter().max().map_or(0, |last| last + 1);
    let folds = if count <= HELD_OUT_ALONE { count } else { FOLDS };
    let without = |fold| {
        let seen = sums.iter().zip(&groups).filter(|&(_, group)| group % folds != fold);
        unknowns.logs(&unknowns.solve(&seen.flat_map(|(sums, _)| sums).collect::<Vec<_>>(), start))
    };
    let logs: Vec<_> = (0..folds).into_par_iter().map(without).collect();
    sums.iter()
        .zip(groups)
        .map(|(sums, group)| (folds > 1).then(|| sums[0].at(&logs[group % folds])))
        .collect()
}

/// The spread that held nine in ten held-out cases, allowing for their number. Those are the device's own whole
/// networks, or else its other cases, or else every case.
fn spread(cases: &[FittedCase], whole: &[&FittedCase], device: &str) -> Option<Spread> {
    const ENOUGH: usize = 9;
    let all: Vec<_> = cases.iter().collect();
    let own = [whole, &all]
        .map(|cases| cases.iter().copied().filter(|case| case.device == device).collect::<Vec<_>>());
    let chosen = own.iter().find(|cases| cases.len() >= ENOUGH).unwrap_or(&all);
    let mut misses: Vec<_> =
        chosen.iter().filter_map(|case| Some((case.held_out_ms? / case.measured_ms).ln().abs())).collect();
    misses.sort_by(f64::total_cmp);
    let rank = ((misses.len() + 1) * 9).div_ceil(10).min(misses.len());
    Some(Spread::covering(misses[rank.checked_sub(1)?].exp()))
}

/// Writes into the system how it was fitted, and how well.
fn record(
    system: &mut System,
    base: &System,
    dialect: Dialect,
    used: &BTreeSet<String>,
    report: &FitReport,
    whole: &[&FittedCase],
) {
    let source = format!("Fitted to {} measurements", report.cases.len());
    for (name, device) in system.devices.iter_mut().filter(|(name, _)| used.contains(*name)) {
        let (Some(runtime), Some((_, old))) =
            (device.runtime.pick_mut(dialect), base.devices[name].runtime.pick(dialect))
        else {
            continue;
        };
        runtime.spread = spread(&report.cases, whole, name);
        let changed = [
            ("launch", runtime.launch != old.launch),
            ("kernel_overhead", runtime.kernel_overhead != old.kernel_overhead),
            ("efficiency", runtime.efficiency != old.efficiency),
            ("fitted", runtime.fitted != old.fitted),
            ("spread", runtime.spread.is_some()),
        ];
        runtime
            .sources
            .extend(changed.iter().filter(|key| key.1).map(|key| (key.0.to_owned(), source.clone())));
    }
    for (name, link) in &mut system.links {
        let old = &base.links[name];
        let changed = [
            ("bandwidth", link.bandwidth != old.bandwidth),
            ("latency", link.latency != old.latency),
            ("reverse_bandwidth", link.reverse_bandwidth != old.reverse_bandwidth),
            ("reverse_latency", link.reverse_latency != old.reverse_latency),
        ];
        link.sources.extend(changed.iter().filter(|key| key.1).map(|key| (key.0.to_owned(), source.clone())));
    }
    let accuracy = report.held_out.map(|Errors { median, p90 }| {
        format!(
            "{source}. Held out: median error {:.1}%, 90th percentile {:.1}%.",
            100.0 * median,
            100.0 * p90
        )
    });
    system.validated = accuracy.map(|accuracy| [&[accuracy], &report.conditions[..]].concat().join(" "));
}
