//! What there is to say of a plan, in the words that the terminal and the page share.

use std::collections::BTreeMap;

use opsplit_plan::{Plan, PlannedOp};

use crate::{schedule, units};

/// The plan's time, or one to compare it with.
pub(crate) struct Standing {
    pub title: String,
    /// `None` for a baseline that is ruled out.
    pub ms: Option<f64>,
    pub remark: String,
    pub is_baseline: bool,
}

/// A pipeline's period, then the plan's latency, then the baselines.
pub(crate) fn standings(plan: &Plan) -> Vec<Standing> {
    let host = &plan.devices[0].name;
    let runtime = &plan.devices.get(1).unwrap_or(&plan.devices[0]).runtime;
    let proof = proof(plan.predicted_ms, plan.lower_bound_ms);
    let sources = match plan.cost_sources.as_slice() {
        [] => String::new(),
        sources => format!("; costs from {}", sources.join(" and ")),
    };
    let is_best = plan.policy == "optimal";
    let title = if is_best { "Best plan".to_owned() } else { format!("This plan ({})", plan.policy) };
    let mut rows = Vec::from_iter(rate(plan));
    let title = if rows.is_empty() { title } else { "One request".to_owned() };
    let remark = format!("{proof}{sources}");
    rows.push(Standing { title, ms: Some(plan.predicted_ms), remark, is_baseline: false });

    let mut compare = |title: String, ms: Option<f64>| {
        let ratio = ms.map(|ms| ratio(ms, plan.predicted_ms));
        let remark = ratio.unwrap_or_else(|| "ruled out by the pins and limits".to_owned());
        rows.push(Standing { title, ms, remark, is_baseline: true });
    };
    if schedule::concurrent(plan).is_some() {
        compare("Best in sequence".to_owned(), plan.baselines.best_ms);
    } else if !is_best {
        compare("Best plan".to_owned(), plan.baselines.best_ms);
    }
    let pinned_off_host = plan.ops.iter().any(|op| op.pinned && op.device.as_ref() != Some(host));
    compare(format!("{host} {}", if pinned_off_host { "and pins" } else { "only" }), plan.baselines.host_ms);
    compare(format!("{runtime}'s own choice"), plan.baselines.runtime_ms);
    rows
}

fn rate(plan: &Plan) -> Option<Standing> {
    let schedule = plan.schedule.as_ref()?;
    let proof = proof(schedule.period_ms, schedule.period_bound_ms?);
    let accelerators = units::counted(plan.devices.len() - 1, "accelerator");
    Some(Standing {
        title: "A result every".to_owned(),
        ms: Some(schedule.period_ms),
        remark: format!("{:.1} a second with {accelerators}; {proof}", 1e3 / schedule.period_ms),
        is_baseline: false,
    })
}

/// What a lower bound says of a plan.
pub fn proof(ms: f64, bound_ms: f64) -> String {
    // Rounded up, so that the claim stays true.
    match ((ms / bound_ms - 1.0) * 1e4).ceil() / 100.0 {
        _ if ms <= bound_ms => "proven optimal".to_owned(),
        percent @ ..5.0 => format!("proven within {percent}% of optimal"),
        _ => format!("no plan beats {}", units::time(bound_ms)),
    }
}

fn ratio(ms: f64, reference: f64) -> String {
    if ms == reference {
        "the same".to_owned()
    } else if reference > 0.0 {
        format!("{:.2}x as long", ms / reference)
    } else {
        String::new()
    }
}

pub(crate) fn confidence(plan: &Plan) -> Vec<String> {
    let Some(interval) = plan.interval.as_ref().filter(|interval| interval.low_ms < interval.high_ms) else {
        return Vec::new();
    };
    let mut first = format!("Expect {} to {}.", units::time(interval.low_ms), units::time(interval.high_ms));
    let rivals = interval.inside_noise.iter().map(|baseline| match baseline.as_str() {
        "host" => format!("{} only", plan.devices[0].name),
        _ => "the runtime's own choice".to_owned(),
    });
    let rivals: Vec<_> = rivals.collect();
    if !rivals.is_empty() {
        first += &format!(" The gain over {} is inside the noise.", rivals.join(" and "));
    }
    if let Some(ms) = interval.unmeasured_ms.filter(|&ms| ms >= 0.05 * plan.predicted_ms) {
        first += &format!(" {} of it is for ops unlike any that were timed.", units::time(ms));
    }
    let hint = (!interval.uncalibrated.is_empty()).then(|| {
        "To narrow that, run `opsplit calibrate` on the machine, or `opsplit fit` on its timings.".to_owned()
    });
    [first].into_iter().chain(hint).collect()
}

pub(crate) fn rewrites(plan: &Plan) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for rewritten in &plan.rewrites {
        if let Some(PlannedOp { r#type, device: Some(device), .. }) = plan.ops.get(rewritten.op) {
            *counts.entry((device, r#type, &rewritten.rewrites)).or_default() += 1;
        }
    }
    let advice = "Export the model (-o) for this plan to hold, since it rewrites ops; or use --no-rewrites.";
    let advice = (!counts.is_empty()).then(|| advice.to_owned());
    let taken = counts.into_iter().map(|((device, r#type, names), ops)| {
        format!("  {device} runs {type} ({}) by {}", units::counted(ops, "op"), names.join(" + "))
    });
    advice.into_iter().chain(taken).collect()
}

pub(crate) fn limits(plan: &Plan) -> impl ExactSizeIterator<Item = String> {
    plan.exceeded_limits.iter().map(|over| {
        format!(
            "Over the limit: {} has {} partitions in graph {}, and its runtime allows {}.",
            over.device, over.partitions, over.graph, over.limit
        )
    })
}

pub(crate) fn refusals(plan: &Plan) -> impl ExactSizeIterator<Item = String> {
    plan.refusals.iter().map(|refusal| {
        let ops = units::counted(refusal.ops, "op");
        format!("{} refuses {} ({ops}): {}", refusal.device, refusal.r#type, refusal.constraint)
    })
}

pub(crate) fn device_position(plan: &Plan, name: &str) -> Option<usize> {
    plan.devices.iter().position(|device| device.name == name)
}

/// The position of an op's device, and the time of one execution there; `None` unless it runs.
pub(crate) fn charge(plan: &Plan, op: &PlannedOp) -> Option<(usize, f64)> {
    let device = op.device.as_ref()?;
    Some((device_position(plan, device)?, (*op.cost_ms.get(device)?)?))
}
