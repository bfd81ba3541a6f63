//! What it costs to pin ops to another device.

use opsplit_partition::{Error as Cause, Pin};
use opsplit_plan::{Move, MoveCost, Partition, Plan, Transfer};
use opsplit_report::{counted, time};
use rustc_hash::FxHashSet;

use super::case::Case;
use super::change::Change;
use crate::Error;

/// A move that was planned.
pub(super) struct Moved {
    pub listed: Move,
    /// The dearest copy that it adds, at its time over all trips.
    pub copy: Option<Transfer>,
    pub failure: Option<Cause>,
}

/// The positions in the plan of the ops that a selector names.
pub(super) fn selected(case: &Case, pin: &Pin) -> Result<Vec<usize>, Cause> {
    let ops = pin.selected(case.workload.model(), case.workload.analysis())?;
    Ok(ops.into_iter().filter_map(|(function, op)| case.position(function, op)).collect())
}

/// The request's pins that name any of these ops, which are sorted.
pub(super) fn pins_on<'a>(case: &Case<'a>, ops: &[usize]) -> Vec<&'a Pin> {
    let holds = |pin: &&Pin| {
        selected(case, pin).is_ok_and(|named| named.iter().any(|op| ops.binary_search(op).is_ok()))
    };
    case.scenario.request.pins.iter().filter(holds).collect()
}

/// Plans with the ops that `selector` names on a device, and without the pins that they had. `lifted` is the
/// system in which the device takes them, if it refuses them in the case's own.
pub(super) fn plan(case: &Case, selector: &str, device: usize, lifted: Option<Change>) -> Moved {
    let name = case.device_name(device);
    let pin = Pin { ops: selector.to_owned(), device: name.to_owned() };
    let ops = selected(case, &pin).unwrap_or_default();
    let dropped = pins_on(case, &ops);
    let is_lifted = lifted.is_some();
    let mut change = lifted.unwrap_or_else(|| case.unchanged());
    change.scenario.request.pins.retain(|pin| !dropped.contains(&pin));
    change.pin(pin);

    let place = |change: &Change| match is_lifted {
        true => change.scenario.plan(case.workload),
        false => change.scenario.place(case.workload, case.table),
    };
    let mut provisos = Vec::from_iter(is_lifted.then(|| ", if it took the op".to_owned()));
    provisos.extend(dropped.iter().map(|pin| format!(", without the pin `{pin}`")));
    let mut outcome = place(&change);
    if let Err(Error::Placement { cause: Cause::ConflictingPins { .. }, .. }) = outcome {
        change.ignore_annotations();
        provisos.push(", without the model's annotations".to_owned());
        outcome = place(&change);
    }

    let start = format!("To {name}{}", provisos.concat());
    let listed = |text, cost, flags| Move { device: name.to_owned(), text, cost, flags };
    match outcome {
        Ok(moved) => {
            let cost = cost(case.plan, &moved, &ops);
            let text = format!("{start}: {}.", wording(case.ms, &cost));
            Moved {
                listed: listed(text, Some(cost), change.flags()),
                copy: new_copy(case.plan, &moved),
                failure: None,
            }
        }
        Err(error) => {
            let (why, failure) = match error {
                // The pin is ours, not the user's.
                Error::Placement { cause: Cause::ImpossiblePin { pin, cause }, .. } => {
                    (cause.clone(), Some(Cause::ImpossiblePin { pin, cause }))
                }
                Error::Placement { cause, .. } => (cause.to_string(), Some(cause)),
                other => (other.to_string(), None),
            };
            Moved { listed: listed(format!("{start}: {why}."), None, Vec::new()), copy: None, failure }
        }
    }
}

fn cost(before: &Plan, after: &Plan, ops: &[usize]) -> MoveCost {
    let launches = |plan| -> f64 {
        graphs(plan).flat_map(|(runs, parts, _)| parts.iter().map(move |part| runs * part.launch_ms)).sum()
    };
    let copies = |plan| copies(plan).map(|(ms, _)| ms).sum::<f64>();
    let has_moved =
        |&op: &usize| before.ops[op].device != after.ops[op].device && ops.binary_search(&op).is_err();
    MoveCost {
        after_ms: after.objective_ms(),
        compute_change_ms: after.compute_ms - before.compute_ms,
        launch_change_ms: launches(after) - launches(before),
        copy_change_ms: copies(after) - copies(before),
        others_moved: (0..before.ops.len()).filter(has_moved).count(),
    }
}

/// Each graph that the host runs: how often, its partitions and its copies.
fn graphs(plan: &Plan) -> impl Iterator<Item = (f64, &[Partition], &[Transfer])> {
    let bodies = plan.bodies.iter().map(|body| (body.runs as f64, &body.partitions[..], &body.transfers[..]));
    bodies.chain([(1.0, &plan.partitions[..], &plan.transfers[..])])
}

fn copies(plan: &Plan) -> impl Iterator<Item = (f64, &Transfer)> {
    graphs(plan).flat_map(|(runs, _, copies)| copies.iter().map(move |copy| (runs * copy.cost_ms, copy)))
}

fn new_copy(before: &Plan, after: &Plan) -> Option<Transfer> {
    let old = FxHashSet::from_iter(copies(before).map(|(_, copy)| (&copy.tensor, &copy.to)));
    let new = copies(after).filter(|(_, copy)| !old.contains(&(&copy.tensor, &copy.to)));
    new.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(cost_ms, copy)| Transfer { cost_ms, ..copy.clone() })
}

/// `1.20 ms, 300 µs more (ops -5 µs, copies +305 µs); 2 other ops move too`
fn wording(before_ms: f64, cost: &MoveCost) -> String {
    // Sums of the same times in another order differ by rounding.
    let is_real = |change: f64| change.abs() > before_ms * 1e-9;
    let change = match cost.after_ms - before_ms {
        change if !is_real(change) => "the same".to_owned(),
        change => format!("{} {}", time(change.abs()), if change > 0.0 { "more" } else { "less" }),
    };
    let parts = [
        ("ops", cost.compute_change_ms),
        ("launches", cost.launch_change_ms),
        ("copies", cost.copy_change_ms),
    ];
    let parts = parts.into_iter().filter(|&(_, ms)| is_real(ms));
    let parts = Vec::from_iter(
        parts.map(|(part, ms)| format!("{part} {}{}", if ms > 0.0 { '+' } else { '-' }, time(ms.abs()))),
    );
    let parts = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    let others = match cost.others_moved {
        0 => String::new(),
        others => format!(", with {} moved", counted(others, "other op")),
    };
    format!("{}, {change}{parts}{others}", time(cost.after_ms))
}
