//! Views of a plan's memory and schedule, and of a replay.

use opsplit_plan::{Objective, Plan, Schedule, Simulation};
use serde_json::{Value, json};

use crate::Align::{Left, Right};
use crate::{Detail, layout, units};

pub(crate) fn memory(plan: &Plan) -> String {
    let used = plan.memory.iter().filter(|device| device.weight_bytes > 0 || device.activation_bytes > 0);
    let rows = Vec::from_iter(used.map(|device| {
        let capacity = device.capacity_bytes.map(|bytes| match device.excess_bytes() {
            0 => format!("of {}", units::bytes(bytes)),
            excess => format!("{} over its {}", units::bytes(excess), units::bytes(bytes)),
        });
        let streamed = (device.streamed_bytes > 0)
            .then(|| format!("streams {} more", units::bytes(device.streamed_bytes)));
        let remarks = Vec::from_iter(capacity.into_iter().chain(streamed)).join("; ");
        vec![
            device.device.clone(),
            units::bytes(device.weight_bytes),
            units::bytes(device.activation_bytes),
            remarks,
        ]
    }));
    if rows.is_empty() {
        return String::new();
    }
    layout::table(&[("memory", Left), ("weights", Right), ("activations", Right), ("", Left)], rows)
}

/// The schedule, if its devices work at once.
pub(crate) fn concurrent(plan: &Plan) -> Option<&Schedule> {
    plan.schedule.as_ref().filter(|schedule| schedule.objective != Objective::Latency)
}

pub(crate) fn tasks(plan: &Plan, detail: Detail) -> String {
    let Some(schedule) = concurrent(plan) else { return String::new() };
    let shown = detail.limit(12);
    let rows = schedule.tasks.iter().take(shown).map(|task| {
        let times = [task.start_ms, task.duration_ms, task.slack_ms].map(units::time);
        [layout::shortened(&task.name), task.resource()].into_iter().chain(times).collect()
    });
    let table = layout::table(
        &[("task", Left), ("on", Left), ("starts", Right), ("takes", Right), ("slack", Right)],
        rows,
    );
    table + &layout::more(schedule.tasks.len(), shown).map(|line| format!("\n  {line}")).unwrap_or_default()
}

pub fn simulation_text(replay: &Simulation) -> String {
    let requests = units::counted(replay.requests, "request");
    let rate = replay.per_second.map(|rate| format!(": {rate:.1} a second")).unwrap_or_default();
    let (mean, worst) = (units::time(replay.mean_latency_ms), units::time(replay.worst_latency_ms));
    let rows = replay
        .utilisation
        .iter()
        .map(|used| vec![used.resource.clone(), format!("{:.1}%", 100.0 * used.busy)]);
    layout::page([
        format!("{requests}, {} at a time, in {}{rate}", replay.in_flight, units::time(replay.total_ms)),
        format!("  A request takes {mean} on average, and {worst} at worst."),
        layout::table(&[("resource", Left), ("busy", Right)], rows),
    ])
}

/// A replay as events of the Chrome trace format, which Perfetto opens. Each device and link is a track.
pub fn trace_events(schedule: &Schedule, replay: &Simulation) -> impl Iterator<Item = Value> {
    let tracks = replay.utilisation.iter().zip(1..).map(|(used, track)| {
        json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": used.resource}})
    });
    let runs = replay.spans.iter().map(|span| {
        let task = &schedule.tasks[span.task];
        let resource = task.resource();
        let track = 1 + replay.utilisation.partition_point(|used| used.resource < resource);
        // In whole nanoseconds, as the viewer keeps them, so that neighbours do not overlap there.
        let [start, end] = [span.start_ms, span.start_ms + task.duration_ms].map(|ms| (ms * 1e6).round());
        json!({
            "ph": "X", "name": task.name, "cat": if task.from.is_some() { "copy" } else { "partition" },
            "pid": 1, "tid": track, "ts": start / 1e3, "dur": (end - start) / 1e3,
            "args": {"request": span.request, "slack_ms": task.slack_ms, "priority_ms": task.priority_ms},
        })
    });
    tracks.chain(runs)
}
