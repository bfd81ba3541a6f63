//! How many accelerators it takes to hold a model's weights in their caches.

use opsplit_costs::Layer;
use opsplit_partition::Policy;
use opsplit_plan::{Advice, AdviceKind, Objective, Scaling};
use opsplit_report::{bytes, counted};
use rayon::prelude::*;

use super::case::{Case, HOST};
use super::change::Change;

/// The first accelerator, which is the one that is copied.
const FIRST: usize = HOST + 1;
const MOST_ACCELERATORS: usize = 8;
/// The fewest accelerators that come within this factor of the best are advised.
const CLOSE_ENOUGH: f64 = 1.1;

/// Empty unless the weights of the ops that the first accelerator takes overflow its cache.
pub(super) fn counts(case: &Case) -> Vec<Scaling> {
    let is_taken = |layer: &Layer| case.table.instances[layer.instance].op(layer.op, FIRST).is_ok();
    let overflows =
        case.table.caches.iter().any(|cache| cache.device == FIRST && !cache.waits(is_taken).is_empty());
    if !overflows || case.scenario.request.policy != Policy::Optimal {
        return Vec::new();
    }
    let each = (1..=MOST_ACCELERATORS).into_par_iter().filter_map(|accelerators| {
        let plan = with(case, accelerators).scenario.plan(case.workload).ok()?;
        Some(Scaling {
            accelerators,
            ms: plan.objective_ms(),
            used: plan.totals().devices[FIRST..].iter().filter(|device| device.ops > 0).count(),
            streamed_bytes: plan.memory.iter().map(|device| device.streamed_bytes).sum(),
        })
    });
    each.collect()
}

pub(super) fn advice(case: &Case, counts: &[Scaling]) -> Option<Advice> {
    let best_ms = counts.iter().map(|count| count.ms).reduce(f64::min)?;
    let enough = counts.iter().find(|count| count.ms <= best_ms * CLOSE_ENOUGH)?;
    let text = format!(
        "Use {} like {}, each of which caches up to {} of weights.",
        counted(enough.accelerators, "accelerator"),
        case.device_name(FIRST),
        bytes(case.table.caches.first()?.bytes),
    );
    let mut caveat = "Each is taken to have a link of its own.".to_owned();
    if case.scenario.request.objective != Objective::Throughput {
        caveat += " For a stream of requests, add --objective throughput.";
    }
    let advice = case.advice(AdviceKind::Accelerators, enough.ms, text)?;
    Some(Advice { caveat: Some(caveat), flags: with(case, enough.accelerators).flags(), ..advice })
}

fn with(case: &Case, accelerators: usize) -> Change {
    let mut change = case.unchanged();
    change.accelerators(accelerators);
    change
}
