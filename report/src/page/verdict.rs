//! The top of a plan's page: where it runs, how long it takes, and how that compares.

use maud::{Markup, html};
use opsplit_plan::{Explanation, Partition, Plan, Transfer};

use super::{key, segment, sentence};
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
            } @else if ms != plan.predicted_ms {
                (segment(ms, longest, "var(--ink)", "solid", &standing.title))
            } @else {
                @for Part { name, ms: share, colour, pattern } in &parts {
                    (segment(ms * share / work, longest, colour, pattern, name))
                }
            }
        }
    };
    html! {
        .card.verdict {
            @if let Some(explanation) = explanation { p.lead { (sentence(&explanation.verdict.text)) } }
            div {
                p.placement { (printable(&placement(plan))) }
                p.figure { (units::time(plan.objective_ms())) @if is_pipeline { small { " a result" } } }
                p.legend {
                    @for Part { name, ms, colour, pattern } in &parts {
                        (key(colour, pattern, name, &units::time(*ms)))
                    }
                    @if schedule::concurrent(plan).is_some() { span { "These can overlap." } }
                }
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
        [] => "This plan has nothing to run".to_owned(),
        [only] => format!("This plan, all on the {only}"),
        [first, second] => format!("This plan, on {first} and {second}"),
        many => format!("This plan, on {} devices", many.len()),
    }
}

/// Each device's ops, then launches and copies. Those inside a body are taken out of the host's ops, which hold them.
fn parts(plan: &Plan) -> Vec<Part> {
    // A slot for each device, then one for launches and one for copies.
    let count = plan.devices.len();
    let add = |slots: &mut [f64], runs: f64, partitions: &[Partition], transfers: &[Transfer]| {
        for part in partitions {
            let device = findings::device_position(plan, &part.device).unwrap_or_default();
            slots[device] += runs * (part.cost_ms - part.launch_ms);
            slots[count] += runs * part.launch_ms;
        }
        slots[count + 1] += runs * transfers.iter().map(|copy| copy.cost_ms).sum::<f64>();
    };
    let [mut slots, mut inner] = [vec![0.0; count + 2], vec![0.0; count + 2]];
    add(&mut slots, 1.0, &plan.partitions, &plan.transfers);
    plan.bodies.iter().for_each(|body| add(&mut inner, body.runs as f64, &body.partitions, &body.transfers));
    // `runs` counts every branch, and the plan charges only the dearest, so this can exceed what the host holds.
    let moved: f64 = inner[1..].iter().sum();
    let scale = if moved > slots[0] { slots[0] / moved } else { 1.0 };
    slots[0] -= scale * moved;
    slots.iter_mut().zip(inner).skip(1).for_each(|(ms, inner)| *ms += scale * inner);
    let (launches, copies) = (slots[count], slots[count + 1]);

    let devices = plan.devices.iter().zip(slots).enumerate();
    let devices = devices
        .map(|(index, (device, ms))| (format!("{} ops", device.name), ms, palette::colour(index), "solid"));
    let overheads = [("launches", launches, "solid"), ("copies", copies, "striped")];
    let overheads = overheads.map(|(name, ms, pattern)| (name.to_owned(), ms, palette::GREY, pattern));
    let parts =
        devices.chain(overheads).map(|(name, ms, colour, pattern)| Part { name, ms, colour, pattern });
    parts.filter(|part| part.ms > 0.0).collect()
}
