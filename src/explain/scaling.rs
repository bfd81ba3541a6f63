//! How many accelerators it takes to hold a model's weights in their caches.

use opsplit_partition::Policy;
use opsplit_plan::{Advice, AdviceKind, Objective, Scaling};
use opsplit_report::{bytes, counted, time};
use rayon::prelude::*;

use super::case::{Case, HOST};
use super::change::Change;

const MOST_ACCELERATORS: usize = 8;
/// The fewest accelerators that come within this factor of the best are advised.
const CLOSE_ENOUGH: f64 = 1.1;

/// Empty unless the weights that the first accelerator could run overflow its cache.
pub(super) fn pipelines(case: &Case) -> Vec<Scaling> {
    let overflows =
        case.table.caches.iter().any(|cache| cache.device == HOST + 1 && !cache.waits(|_| true).is_empty());
    if !overflows || case.scenario.request.policy != Policy::Optimal {
        return Vec::new();
    }
    let each = (1..=MOST_ACCELERATORS).into_par_iter().filter_map(|accelerators| {
        let plan = pipeline(case, accelerators).scenario.plan(case.workload).ok()?;
        Some(Scaling {
            accelerators,
            latency_ms: plan.predicted_ms,
            period_ms: plan.objective_ms(),
            streamed_bytes: plan.memory.iter().map(|device| device.streamed_bytes).sum(),
        })
    });
    each.collect()
}

pub(super) fn advice(case: &Case, pipelines: &[Scaling]) -> Option<Advice> {
    let ms = |pipeline: &Scaling| match case.scenario.request.objective {
        Objective::Throughput => pipeline.period_ms,
        _ => pipeline.latency_ms,
    };
    let best_ms = pipelines.iter().map(ms).reduce(f64::min)?;
    let enough = pipelines.iter().find(|pipeline| ms(pipeline) <= best_ms * CLOSE_ENOUGH)?;
    let cache = case.table.caches.first()?;
    let weights = cache.layers.iter().map(|layer| layer.weight_bytes).fold(0, u64::saturating_add);
    let text = format!(
        "Use {} like {}: each caches up to {} of the {} of weights. As a pipeline they give a result every {}.",
        counted(enough.accelerators, "accelerator"),
        case.device_name(cache.device),
        bytes(cache.bytes),
        bytes(weights),
        time(enough.period_ms),
    );
    let advice = case.advice(AdviceKind::Accelerators, ms(enough), text)?;
    Some(Advice {
        caveat: Some("Each is taken to have a link of its own.".to_owned()),
        flags: pipeline(case, enough.accelerators).flags(),
        ..advice
    })
}

fn pipeline(case: &Case, accelerators: usize) -> Change {
    let mut change = case.unchanged();
    change.pipeline(accelerators);
    change
}
