//! Whether the accelerators are worth using, and what planning gains over leaving it to the runtime.

use std::borrow::Cow;

use opsplit_partition::Policy;
use opsplit_plan::{Advice, AdviceKind, Objective, Plan, Verdict, VerdictKind};
use opsplit_report::{counted, time};

use super::case::{Case, HOST, advice, is_worthwhile, series};
use crate::Error;

/// The verdict, and the advice to act on it.
pub(super) fn judge(case: &Case) -> Result<(Verdict, Option<Advice>), Error> {
    let under = |policy: Policy| {
        if policy == case.scenario.request.policy {
            return Ok(Cow::Borrowed(case.plan));
        }
        let mut scenario = case.scenario.clone();
        scenario.request.policy = policy;
        scenario.place(case.workload, case.table).map(Cow::Owned)
    };
    let best = &*under(Policy::Optimal)?;
    let (best_ms, host) = (best.objective_ms(), case.device_name(HOST));
    let (kind, mut text) = placement(case, best);

    let is_serial = case.scenario.request.objective == Objective::Latency;
    let is_beaten = best.baselines.runtime_ms.is_some_and(|ms| is_serial && is_worthwhile(ms, best_ms));
    let unaided = is_beaten.then(|| under(Policy::Runtime).ok()).flatten();
    let runtime = &best.devices.get(HOST + 1).unwrap_or(&best.devices[HOST]).runtime;
    if let Some(unaided) = &unaided {
        let (ms, partitions) = (time(unaided.predicted_ms), partitions_off_host(unaided));
        text += &format!(" Left to itself, {runtime} takes {ms}, with {partitions} off the {host}.");
    }

    let (before_ms, rival) = match &case.scenario.request.policy {
        Policy::Optimal => (unaided.map(|unaided| unaided.predicted_ms), format!("{runtime}'s own choice")),
        Policy::Runtime => (Some(case.ms), format!("{runtime}'s own choice")),
        _ => (Some(case.ms), "this placement".to_owned()),
    };
    let (advised, what, policy) = match kind {
        VerdictKind::StayOnHost => {
            (AdviceKind::StayOnHost, format!("Stay on the {host}"), format!("only:{host}"))
        }
        _ => (AdviceKind::UsePlan, "Deploy the best plan with `plan -o`".to_owned(), "optimal".to_owned()),
    };
    let advice =
        before_ms.and_then(|ms| advice(advised, ms, best_ms, format!("{what}, in place of {rival}.")));
    let flags = if policy == case.plan.policy { Vec::new() } else { vec!["--policy".to_owned(), policy] };
    let (host_ms, runtime_ms) = (best.baselines.host_ms, best.baselines.runtime_ms);
    Ok((
        Verdict { kind, text, best_ms, host_ms, runtime_ms },
        advice.map(|advice| Advice { flags, ..advice }),
    ))
}

fn placement(case: &Case, best: &Plan) -> (VerdictKind, String) {
    let (host, ms) = (case.device_name(HOST), time(best.objective_ms()));
    let is_pinned = best.ops.iter().any(|op| op.pinned);
    let proviso = if is_pinned { " under these pins" } else { "" };
    let others: Vec<_> = best.devices[HOST + 1..].iter().map(|device| device.name.as_str()).collect();
    let used: Vec<_> = others.iter().filter(|&&name| partitions(best).any(|on| on == name)).collect();
    if used.is_empty() {
        let why = match (others.as_slice(), best.optimal) {
            ([], _) => format!("it takes {ms}, and the system has no other device"),
            (_, true) => format!("no use of {} beats its {ms}{proviso}", series(&others, "device")),
            _ => format!("no use of {} was found to beat its {ms}{proviso}", series(&others, "device")),
        };
        return (VerdictKind::StayOnHost, format!("Stay on the {host}: {why}."));
    }

    let devices = || best.ops.iter().filter_map(|op| op.device.as_deref());
    let (running, off_host) = (devices().count(), devices().filter(|&device| device != host).count());
    let used = series(&used, "device");
    let (kind, what) = match partitions(best).any(|device| device == host) {
        false => (VerdictKind::Offload, format!("Run the whole model on {used}")),
        // The ops of ONNX functions are not listed.
        true if off_host == 0 => (VerdictKind::Split, format!("Split the model's functions with {used}")),
        true => (
            VerdictKind::Split,
            format!("Split the model, with {off_host} of {} on {used}", counted(running, "op")),
        ),
    };
    let each = if case.scenario.request.objective == Objective::Throughput { " a result" } else { "" };
    let pinned_away = best.ops.iter().any(|op| op.pinned && op.device.as_deref() != Some(host));
    let alone = if pinned_away { "but for the pins" } else { "alone" };
    let against = best.baselines.host_ms.map(|ms| format!(", against {} on the {host} {alone}", time(ms)));
    let is_close =
        best.interval.iter().flat_map(|interval| &interval.inside_noise).any(|rival| rival == "host");
    let noise = if is_close && each.is_empty() { " That gain is inside the noise." } else { "" };
    (kind, format!("{what}: {ms}{each}{proviso}{}.{noise}", against.unwrap_or_default()))
}

/// The device of each partition, in the entry graph and in bodies.
fn partitions(plan: &Plan) -> impl Iterator<Item = &str> {
    let inner = plan.bodies.iter().flat_map(|body| &body.partitions);
    plan.partitions.iter().chain(inner).map(|partition| partition.device.as_str())
}

fn partitions_off_host(plan: &Plan) -> String {
    counted(partitions(plan).filter(|&device| device != plan.devices[HOST].name).count(), "partition")
}
