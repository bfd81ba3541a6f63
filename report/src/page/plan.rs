//! The report on one plan.

use std::collections::BTreeMap;

use maud::{Markup, PreEscaped, html};
use opsplit_plan::{Anatomy, Explanation, Plan};

use super::{Page, Section, advice, data, figures, list, memory, roofline, segment, sentence, verdict, web};
use crate::{findings, layout, palette, printable, units};

/// An explanation adds the advice.
pub fn plan_html(plan: &Plan, anatomy: &Anatomy, explanation: Option<&Explanation>) -> String {
    let part = |markup: &str| PreEscaped(markup.to_owned());
    let has_tasks = plan.schedule.as_ref().is_some_and(|schedule| schedule.latency_ms > 0.0);
    let sections = [
        ("verdict", "Verdict", verdict::section(plan, explanation)),
        ("advice", "Advice", advice::section(plan, explanation)),
        ("partitions", "Partitions", part(web!("partitions.html"))),
        ("timeline", "Timeline", part(if has_tasks { web!("timeline.html") } else { "" })),
        ("types", "Op types", types(plan, anatomy)),
        ("rooflines", "Rooflines", figures(&roofline::figures(plan, anatomy))),
        ("memory", "Memory", memory::section(plan)),
        ("ops", "Ops", part(web!("ops.html"))),
        ("assumptions", "Assumptions", assumptions(plan)),
    ];
    let page = Page {
        title: plan.model.name.clone(),
        subtitle: format!("{}, on {}", layout::size(&plan.model, plan.ops.len()), plan.system),
        sections: sections.map(|(id, heading, body)| Section { id, heading, body }).into(),
        script: web!(
            "model.js",
            "strip.js",
            "details.js",
            "rails.js",
            "partitions.js",
            "timeline.js",
            "ops.js",
            "plan.js"
        ),
    };
    page.render(&data::of(plan, anatomy, explanation))
}

/// How often an op's time counts in one run. That of an op with bodies is counted at their ops.
pub(super) fn executions(plan: &Plan, anatomy: &Anatomy, position: usize) -> f64 {
    match anatomy.ops.get(position) {
        Some(op) if op.bodies.is_empty() => op.runs as f64,
        Some(_) => 0.0,
        None => f64::from(plan.ops[position].graph == plan.model.graph),
    }
}

/// The op types that take longest, each as a bar of its time on each device.
fn types(plan: &Plan, anatomy: &Anatomy) -> Markup {
    const SHOWN: usize = 10;
    let mut by_type = BTreeMap::<&str, (usize, Vec<f64>)>::new();
    for (position, op) in plan.ops.iter().enumerate() {
        if let Some((device, ms)) = findings::charge(plan, op) {
            let (ops, times) = by_type.entry(&op.r#type).or_insert((0, vec![0.0; plan.devices.len()]));
            *ops += 1;
            times[device] += ms * executions(plan, anatomy, position);
        }
    }
    let rows = by_type.into_iter().map(|(name, (ops, times))| (name, ops, times.iter().sum::<f64>(), times));
    let mut rows = Vec::from_iter(rows.filter(|&(_, _, ms, _)| ms > 0.0));
    rows.sort_by(|a, b| b.2.total_cmp(&a.2));
    let Some(&(_, _, most, _)) = rows.first() else { return html! {} };
    let total: f64 = rows.iter().map(|row| row.2).sum();
    let rest = rows.split_off(rows.len().min(SHOWN));
    html! {
        .card {
            .bars {
                @for (name, ops, ms, times) in rows {
                    button.link data-type=(name) title="List these ops" { (printable(name)) }
                    .bar {
                        @for (index, (device, ms)) in plan.devices.iter().zip(times).enumerate() {
                            @let tip = format!("{} on {}", units::time(ms), device.name);
                            (segment(ms, most, palette::colour(index), "solid", &tip))
                        }
                    }
                    b { (units::time(ms)) }
                    span.muted { (units::percent(ms / total)) ", " (units::counted(ops, "op")) }
                }
            }
            @if !rest.is_empty() {
                p.note {
                    (units::time(rest.iter().map(|row| row.2).sum())) " in "
                    (units::counted(rest.len(), "other type")) "."
                }
            }
        }
    }
}

fn assumptions(plan: &Plan) -> Markup {
    let lines = plan.assumptions.iter().map(|assumption| {
        html! { (sentence(&assumption.text)) @if let Some(flag) = &assumption.flag { " " code { (printable(flag)) } } }
    });
    html! { @if !plan.assumptions.is_empty() { .card { (list(lines)) } } }
}
