//! The top of a plan's page: where it runs, how long it takes, and how that compares.

use maud::{Markup, html};
use opsplit_plan::{Explanation, Plan};

use super::{segment, sentence};
use crate::findings::{self, Standing};
use crate::{palette, printable, schedule, units};

/// A share of the plan's work.
struct Part {
    name: String,
    ms: f64,
    colour: &'static str,
    pattern: &'static str,
}

pub(super) fn section(plan: &Plan, explanation: Option<&Explanation>) -> Markup {
    let standings = findings::standings(plan);
    let longest = standings.iter().filter_map(|standing| standing.ms).fold(0.0, f64::max);
    let parts = parts(plan);
    let work: f64 = parts.iter().map(|part| part.ms).sum();
    let is_pipeline = plan.objective_ms() != plan.predicted_ms;
    let bar = |standing: &Standing, ms: f64| {
        html! {
            @if standing.is_baseline {
                (segment(ms, longest, palette::GREY, "faint", &standing.title))
            } @else {
                @for Part { name, ms: share, colour, pattern } in &parts {
                    (segment(ms * share / work, longest, colour, pattern, name))
                }
            }
        }
    };
    html! {
        .card.verdict {
            div {
                p.placement { (printable(&placement(plan))) }
                p.figure { (units::time(plan.objective_ms())) @if is_pipeline { small { " a result" } } }
                @if let Some(explanation) = explanation { p { (sentence(&explanation.verdict.text)) } }
            }
            div {
                @for standing in &standings {
                    .standing {
                        b { (printable(&standing.title)) }
                        span.muted { (printable(&standing.remark)) }
                        b { (standing.ms.map_or("–".to_owned(), units::time)) }
                        .bar { @if let Some(ms) = standing.ms { (bar(standing, ms)) } }
                    }
                }
                p.legend {
                    @for Part { name, ms, colour, pattern } in &parts {
                        span { i class=(pattern) style={ "--c:" (colour) } {} (printable(name)) " " b { (units::time(*ms)) } }
                    }
                    @if schedule::concurrent(plan).is_some() { span { "partly at once" } }
                }
            }
            @let confidence = findings::confidence(plan).join(" ");
            @if !confidence.is_empty() { p.note { (sentence(&confidence)) } }
            @for line in findings::limits(plan) { p.warning { (printable(&line)) } }
            @if !plan.fits() { p.warning { "This placement does not fit in its devices' memory." } }
            @if let [caution, taken @ ..] = findings::rewrites(plan).as_slice() {
                details.warning { summary { (caution) } @for line in taken { p { (printable(line)) } } }
            }
        }
    }
}

fn placement(plan: &Plan) -> String {
    let partitions = || plan.partitions.iter().chain(plan.bodies.iter().flat_map(|body| &body.partitions));
    let names = plan.devices.iter().map(|device| device.name.as_str());
    let used = Vec::from_iter(names.filter(|&name| partitions().any(|part| part.device == name)));
    match used.as_slice() {
        [] => "Nothing is left to run".to_owned(),
        [only] => format!("All on the {only}"),
        [first, second] => format!("Split between {first} and {second}"),
        many => format!("Split across {} devices", many.len()),
    }
}

/// Each device's ops, then launches and copies. Those inside a body are taken out of the host's ops, which hold them.
fn parts(plan: &Plan) -> Vec<Part> {
    let mut ops = vec![0.0; plan.devices.len()];
    let (mut launches, mut copies) = (0.0, 0.0);
    for part in &plan.partitions {
        ops[findings::device_position(plan, &part.device).unwrap_or_default()] +=
            part.cost_ms - part.launch_ms;
        launches += part.launch_ms;
    }
    let mut inner = (vec![0.0; ops.len()], 0.0, 0.0);
    for body in &plan.bodies {
        let runs = body.runs as f64;
        for part in &body.partitions {
            let device = findings::device_position(plan, &part.device).unwrap_or_default();
            inner.0[device] += runs * (part.cost_ms - part.launch_ms);
            inner.1 += runs * part.launch_ms;
        }
        inner.2 += runs * body.transfers.iter().map(|copy| copy.cost_ms).sum::<f64>();
    }
    // `runs` counts every branch, and the plan charges only the dearest, so this can exceed what the host holds.
    let off_host = inner.0[1..].iter().sum::<f64>() + inner.1 + inner.2;
    let scale = if off_host > ops[0] { ops[0] / off_host } else { 1.0 };
    ops[0] -= scale * off_host;
    ops.iter_mut().zip(&inner.0).skip(1).for_each(|(ms, inner)| *ms += scale * inner);
    launches += scale * inner.1;
    copies += scale * inner.2 + plan.transfers.iter().map(|copy| copy.cost_ms).sum::<f64>();

    let devices = plan.devices.iter().zip(ops).enumerate();
    let devices = devices
        .map(|(index, (device, ms))| (format!("{} ops", device.name), ms, palette::colour(index), "solid"));
    let overheads = [("launches", launches, "solid"), ("copies", copies, "striped")];
    let overheads = overheads.map(|(name, ms, pattern)| (name.to_owned(), ms, palette::GREY, pattern));
    let parts =
        devices.chain(overheads).map(|(name, ms, colour, pattern)| Part { name, ms, colour, pattern });
    parts.filter(|part| part.ms > 0.0).collect()
}
