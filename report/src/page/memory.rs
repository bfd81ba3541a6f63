//! What each device holds, at most and over time.

use maud::{Markup, html};
use opsplit_plan::{DeviceMemory, Plan, Schedule};

use super::{key, segment};
use crate::plot::{Axis, Chart, Figure, Point, Series, Style, Unit};
use crate::{findings, palette, printable, units};

pub(super) fn section(plan: &Plan) -> Markup {
    let total =
        |device: &DeviceMemory| amounts(device).iter().map(|&(_, bytes, _)| bytes as f64).sum::<f64>();
    let most = plan.memory.iter().map(total).fold(0.0, f64::max);
    html! {
        @if most > 0.0 {
            .grid {
                .card {
                    h3 { "The most that each device holds" }
                    @for device in plan.memory.iter().filter(|device| total(device) > 0.0) {
                        (peak(plan, device, most))
                    }
                    (largest_copies(plan))
                }
                @if let Some(schedule) = plan.schedule.as_ref().filter(|schedule| !schedule.buffers.is_empty()) {
                    .card { (over_time(plan, schedule).inline()) }
                }
            }
        }
    }
}

/// Each with its name and its pattern.
fn amounts(device: &DeviceMemory) -> [(&'static str, u64, &'static str); 3] {
    [
        ("weights", device.weight_bytes, "solid"),
        ("activations", device.activation_bytes, "faint"),
        ("streamed on every run", device.streamed_bytes, "striped"),
    ]
}

fn peak(plan: &Plan, device: &DeviceMemory, most: f64) -> Markup {
    let colour = palette::colour(findings::device_position(plan, &device.device).unwrap_or_default());
    let held = device.weight_bytes.saturating_add(device.activation_bytes);
    html! {
        .standing {
            b { (printable(&device.device)) }
            @match (device.capacity_bytes, device.excess_bytes()) {
                (None, _) => span {},
                (Some(capacity), 0) => span.muted {
                    (units::percent(held as f64 / capacity.max(1) as f64)) " of " (units::bytes(capacity))
                },
                (Some(capacity), excess) => span.over { (units::bytes(excess)) " over its " (units::bytes(capacity)) },
            }
            b { (units::bytes(held)) }
            .bar {
                @for (name, bytes, pattern) in amounts(device) {
                    (segment(bytes as f64, most, colour, pattern, name))
                }
            }
        }
        p.legend {
            @for (name, bytes, pattern) in amounts(device) {
                @if bytes > 0 { (key(colour, pattern, name, &units::bytes(bytes))) }
            }
        }
    }
}

fn largest_copies(plan: &Plan) -> Markup {
    let mut copies = Vec::from_iter(&plan.transfers);
    copies.sort_by_key(|copy| std::cmp::Reverse(copy.bytes));
    html! {
        @if !copies.is_empty() {
            h3 { "The largest copies" }
            .copies {
                @for copy in copies.into_iter().take(5) {
                    span.tail title=(printable(&copy.tensor)) { bdi { (printable(&copy.tensor)) } }
                    span.muted { (printable(&copy.from)) " → " (printable(&copy.to)) }
                    b.amount { (units::bytes(copy.bytes)) }
                    span.amount.muted { (units::time(copy.cost_ms)) }
                }
            }
        }
    }
}

fn over_time(plan: &Plan, schedule: &Schedule) -> Figure {
    let series = plan.devices.iter().enumerate().filter_map(|(index, device)| {
        let buffers = schedule.buffers.iter().filter(|buffer| buffer.device == device.name);
        let changes = buffers
            .flat_map(|held| [(held.from_ms, held.bytes as f64), (held.until_ms, -(held.bytes as f64))]);
        let mut changes = Vec::from_iter(changes);
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut points = vec![Point::at(changes.first()?.0, 0.0)];
        let mut bytes = 0.0;
        for at_once in changes.chunk_by(|a, b| a.0 == b.0) {
            bytes += at_once.iter().map(|&(_, change)| change).sum::<f64>();
            points.push(Point::at(at_once[0].0, bytes));
        }
        Some(Series {
            name: device.name.clone(),
            colour: palette::colour(index),
            style: Style::Steps,
            points,
        })
    });
    let chart = Chart {
        title: "Tensors held between partitions".to_owned(),
        note: "Without weights, or the tensors inside a partition".to_owned(),
        x: Axis::linear("time into the run", Unit::Milliseconds),
        y: Axis::linear("", Unit::Bytes),
        series: series.collect(),
        marks: Vec::new(),
    };
    chart.draw()
}
