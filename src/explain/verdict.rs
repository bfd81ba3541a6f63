//! Whether the accelerators are worth using, and what planning gains over leaving it to the runtime.

use std::borrow::Cow;

use opsplit_partition::Policy;
use opsplit_plan::{Advice, AdviceKind, Objective, Partition, Plan, Verdict, VerdictKind};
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
    let best_ms = best.objective_ms();
    let (kind, mut text) = placement(case, best);

    let is_serial = case.scenario.request.objective == Objective::Latency;
    let is_beaten = best.baselines.runtime_ms.is_some_and(|ms| is_serial && is_worthwhile(ms, best_ms));
    let unaided = is_beaten.then(|| under(Policy::Runtime).ok()).flatten();
    if let Some(unaided) = &unaided {
        let (ms, partitions) = (time(unaided.predicted_ms), partitions_off_host(unaided));
        text += &format!(" {} takes {ms}, with {partitions}.", own_choice(best));
    }
    let advice = match &case.scenario.request.policy {
        Policy::Optimal => unaided.and_then(|unaided| deploy(case, best, kind, &unaided)),
        _ => deploy(case, best, kind, case.plan),
    };
    let (host_ms, runtime_ms) = (best.baselines.host_ms, best.baselines.runtime_ms);
    Ok((Verdict { kind, text, best_ms, host_ms, runtime_ms }, advice))
}

/// The advice to run the best plan in place of another.
fn deploy(case: &Case, best: &Plan, verdict: VerdictKind, rival: &Plan) -> Option<Advice> {
    let host = case.device_name(HOST);
    let (kind, what, policy) = match verdict {
        VerdictKind::StayOnHost => {
            (AdviceKind::StayOnHost, format!("Stay on the {host}"), Policy::Only(host.to_owned()))
        }
        _ => (
            AdviceKind::UsePlan,
            format!("Deploy the best plan with {}", case.export_command()),
            Policy::Optimal,
        ),
    };
    let is_unaided = rival.policy == Policy::Runtime.to_string();
    let name = if is_unaided { own_choice(best) } else { "this placement".to_owned() };
    let advice =
        advice(kind, rival.objective_ms(), best.objective_ms(), format!("{what}, in place of {name}."))?;
    let flags =
        (policy != case.scenario.request.policy).then(|| vec!["--policy".to_owned(), policy.to_string()]);
    let caveat =
        (is_unaided && is_inside_noise(best, "runtime")).then(|| "That is inside the noise.".to_owned());
    Some(Advice { flags: flags.unwrap_or_default(), caveat, ..advice })
}

fn own_choice(plan: &Plan) -> String {
    format!("{}'s own choice", plan.devices.get(HOST + 1).unwrap_or(&plan.devices[HOST]).runtime)
}

fn is_inside_noise(plan: &Plan, baseline: &str) -> bool {
    plan.interval.iter().flat_map(|interval| &interval.inside_noise).any(|rival| rival == baseline)
}

fn placement(case: &Case, best: &Plan) -> (VerdictKind, String) {
    let (host, ms) = (case.device_name(HOST), time(best.objective_ms()));
    let is_pinned = best.ops.iter().any(|op| op.pinned);
    let proviso = if is_pinned { " under these pins" } else { "" };
    let others: Vec<_> = best.devices[HOST + 1..].iter().map(|device| device.name.as_str()).collect();
    let used: Vec<_> = others.iter().filter(|&&name| partitions(best).any(|on| on == name)).collect();
    let running = || best.ops.iter().filter(|op| op.device.is_some());
    if used.is_empty() {
        let why = match (others.as_slice(), best.optimal) {
            ([], _) => format!("it takes {ms}, and the system has no other device"),
            _ if running().all(|op| op.refused.len() == others.len()) && running().next().is_some() => {
                format!("it takes {ms}, and every op is refused by {}", others.join(" and "))
            }
            (_, true) => format!("no use of {} beats its {ms}{proviso}", series(&others, "device")),
            _ => format!("no use of {} was found to beat its {ms}{proviso}", series(&others, "device")),
        };
        return (VerdictKind::StayOnHost, format!("Stay on the {host}: {why}."));
    }

    let off_host = running().filter(|op| op.device.as_deref() != Some(host)).count();
    let used = series(&used, "device");
    let (kind, what) = match partitions(best).any(|device| device == host) {
        false => (VerdictKind::Offload, format!("Run the whole model on {used}")),
        // The ops of ONNX functions are not listed.
        true if off_host == 0 => (VerdictKind::Split, format!("Split the model's functions with {used}")),
        true => (
            VerdictKind::Split,
            format!("Split the model, with {off_host} of {} on {used}", counted(running().count(), "op")),
        ),
    };
    let each = if case.scenario.request.objective == Objective::Throughput { " a result" } else { "" };
    let pinned_away = best.ops.iter().any(|op| op.pinned && op.device.as_deref() != Some(host));
    let alone = if pinned_away { "but for the pins" } else { "alone" };
    let against = best.baselines.host_ms.map(|ms| format!(", against {} on the {host} {alone}", time(ms)));
    let is_close = each.is_empty() && is_inside_noise(best, "host");
    let noise = if is_close { " That gain is inside the noise." } else { "" };
    (kind, format!("{what}: {ms}{each}{proviso}{}.{noise}", against.unwrap_or_default()))
}

/// The device of each partition, in the entry graph and in bodies.
fn partitions(plan: &Plan) -> impl Iterator<Item = &str> {
    let inner = plan.bodies.iter().flat_map(|body| &body.partitions);
    plan.partitions.iter().chain(inner).map(|partition| partition.device.as_str())
}

fn partitions_off_host(plan: &Plan) -> String {
    let host = &plan.devices[HOST].name;
    let off_host = |partitions: &[Partition]| partitions.iter().filter(|part| part.device != *host).count();
    let inner = plan.bodies.iter().map(|body| body.runs.saturating_mul(off_host(&body.partitions) as u64));
    let launches = inner.fold(off_host(&plan.partitions) as u64, u64::saturating_add);
    let stored = partitions(plan).filter(|device| device != host).count();
    let repeats = if launches > stored as u64 { format!(" and {launches} launches") } else { String::new() };
    format!("{} off the {host}{repeats}", counted(stored, "partition"))
}
