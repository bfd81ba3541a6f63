//! Each device's kernels, by their arithmetic for each byte and their speed, under the chip's peaks.

use opsplit_plan::{Anatomy, Plan, Roof};

use super::plan::executions;
use crate::plot::{Axis, Chart, Figure, Point, Series, Style, Unit, extent};
use crate::{findings, layout, palette, units};

/// One op, or several that are fused. The figures are for one execution.
#[derive(Clone, Debug, Default, PartialEq)]
struct Kernel {
    /// Its first op.
    op: usize,
    fused: usize,
    device: usize,
    executions: f64,
    ms: f64,
    operations: f64,
    bytes: f64,
}

impl Kernel {
    fn run_ms(&self) -> f64 {
        self.ms * self.executions
    }
}

pub(super) fn figures(plan: &Plan, anatomy: &Anatomy) -> Vec<Figure> {
    let mut kernels = kernels(plan, anatomy);
    kernels.sort_by(|a, b| a.device.cmp(&b.device).then(b.run_ms().total_cmp(&a.run_ms())));
    let by_device = kernels.chunk_by(|a, b| a.device == b.device);
    by_device.filter_map(|kernels| figure(plan, anatomy.roofs.get(kernels[0].device)?, kernels)).collect()
}

fn kernels(plan: &Plan, anatomy: &Anatomy) -> Vec<Kernel> {
    let count = plan.ops.len().min(anatomy.ops.len());
    let first_op = |op: usize| plan.ops.get(op).map(|planned| planned.fused_with.unwrap_or(op));
    let mut kernels = vec![Kernel::default(); count];
    let mut stays_inside = vec![false; count];
    for (position, (planned, op)) in plan.ops.iter().zip(&anatomy.ops).enumerate() {
        let first = planned.fused_with.unwrap_or(position);
        let (Some((device, ms)), Some(kernel)) = (findings::charge(plan, planned), kernels.get_mut(first))
        else {
            continue;
        };
        (kernel.op, kernel.device, kernel.executions) = (first, device, executions(plan, anatomy, first));
        kernel.fused += usize::from(first != position);
        kernel.ms += ms;
        kernel.operations += op.operations;
        kernel.bytes += op.bytes;
        // A result that stays inside the kernel is neither written nor read.
        for &producer in op.producers.iter().filter(|&&op| op < count && first_op(op) == Some(first)) {
            let is_first_reader = !std::mem::replace(&mut stays_inside[producer], true);
            kernel.bytes -= anatomy.ops[producer].result_bytes * if is_first_reader { 2.0 } else { 1.0 };
        }
    }
    kernels.retain(|kernel| kernel.run_ms() > 0.0);
    kernels
}

/// The kernels are one device's, the longest first.
fn figure(plan: &Plan, roof: &Roof, kernels: &[Kernel]) -> Option<Figure> {
    let (drawn, rest): (Vec<_>, Vec<_>) =
        kernels.iter().partition(|kernel| kernel.operations > 0.0 && kernel.bytes > 0.0);
    let longest = drawn.first()?;
    let points = Vec::from_iter(drawn.iter().map(|kernel| {
        let op = &plan.ops[kernel.op];
        let fused = if kernel.fused > 0 { format!(" + {} fused", kernel.fused) } else { String::new() };
        Point {
            radius: 2.5 + 7.0 * (kernel.run_ms() / longest.run_ms()).sqrt(),
            tip: format!("{}{fused}, {}: {}", op.r#type, units::time(kernel.ms), layout::shortened(&op.name)),
            op: Some(kernel.op),
            ..Point::at(kernel.operations / kernel.bytes, kernel.operations / kernel.ms * 1e3)
        }
    }));
    let mut series = roofs(roof, extent(points.iter().map(|point| point.x))?);
    series.push(Series {
        name: String::new(),
        colour: palette::colour(longest.device),
        style: Style::Dots,
        points,
    });
    let moving_ms: f64 = rest.iter().map(|kernel| kernel.run_ms()).sum();
    let moving =
        if rest.is_empty() { String::new() } else { format!("; {} only moves data", units::time(moving_ms)) };
    let chart = Chart {
        title: plan.devices[longest.device].name.clone(),
        note: format!("{}, larger for more time{moving}", units::counted(drawn.len(), "kernel")),
        x: Axis::logarithmic("operations for each byte", Unit::Plain("")),
        y: Axis::logarithmic("", Unit::Metric("OP/s")),
        series,
        marks: Vec::new(),
    };
    Some(chart.draw())
}

/// A level line for each rate and a slope for each bandwidth, reaching past the kernels and the corners.
fn roofs(roof: &Roof, (least, most): (f64, f64)) -> Vec<Series> {
    let figures = |peaks: &[(String, f64)]| extent(peaks.iter().map(|&(_, peak)| peak));
    let (Some((low_rate, top_rate)), Some((narrowest, widest))) =
        (figures(&roof.rates), figures(&roof.bandwidths))
    else {
        return Vec::new();
    };
    let (left, right) = (least.min(low_rate / widest) / 1.5, most.max(top_rate / narrowest) * 1.5);
    let line = |name: &str, peak, unit, style, ends: [(f64, f64); 2]| Series {
        name: format!("{name} {}", Unit::Metric(unit).show(peak)),
        colour: palette::GREY,
        style,
        points: ends.map(|(x, y)| Point::at(x, y)).into(),
    };
    let levels = (roof.rates.iter()).map(|&(ref name, rate)| {
        line(name, rate, "OP/s", Style::Line, [(rate / widest, rate), (right, rate)])
    });
    let slopes = roof.bandwidths.iter().enumerate().map(|(level, &(ref name, bandwidth))| {
        let style = if level == 0 { Style::Line } else { Style::Dashed };
        line(name, bandwidth, "B/s", style, [(left, left * bandwidth), (top_rate / bandwidth, top_rate)])
    });
    levels.chain(slopes).collect()
}
