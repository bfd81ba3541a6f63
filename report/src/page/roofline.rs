//! Each device's kernels, by their arithmetic for each byte and their speed, under the chip's peaks.

use opsplit_plan::{Anatomy, Plan, Roof};

use super::plan::executions;
use crate::plot::{Axis, Chart, Figure, Point, Series, Style, Unit, extent};
use crate::{findings, layout, palette, units};

/// One op, or several that are fused. The figures are for one execution.
#[derive(Clone, Default)]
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
    kernels.sort_by(|a, b| b.run_ms().total_cmp(&a.run_ms()));
    let devices = anatomy.roofs.iter().take(plan.devices.len()).enumerate();
    devices.filter_map(|(device, roof)| figure(plan, device, roof, &kernels)).collect()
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

/// The longest kernel comes first. `None` for a device with neither peaks nor kernels.
fn figure(plan: &Plan, device: usize, roof: &Roof, kernels: &[Kernel]) -> Option<Figure> {
    let own = kernels.iter().filter(|kernel| kernel.device == device);
    let (drawn, rest): (Vec<_>, Vec<_>) =
        own.partition(|kernel| kernel.operations > 0.0 && kernel.bytes > 0.0);
    let points = Vec::from_iter(drawn.iter().map(|kernel| {
        let op = &plan.ops[kernel.op];
        let fused = if kernel.fused > 0 { format!(" + {} fused", kernel.fused) } else { String::new() };
        Point {
            radius: 2.5 + 7.0 * (kernel.run_ms() / drawn[0].run_ms()).sqrt(),
            tip: format!("{}{fused}, {}: {}", op.r#type, units::time(kernel.ms), layout::shortened(&op.name)),
            op: Some(kernel.op),
            ..Point::at(kernel.operations / kernel.bytes, kernel.operations / kernel.ms * 1e3)
        }
    }));
    let mut series = roofs(roof, extent(points.iter().map(|point| point.x)).unwrap_or((0.1, 100.0)));
    if series.is_empty() && points.is_empty() {
        return None;
    }
    series.push(Series { name: String::new(), colour: palette::colour(device), style: Style::Dots, points });
    let mut note = match drawn.len() {
        0 => "No arithmetic runs here".to_owned(),
        count => format!("{}, larger for more time", units::counted(count, "kernel")),
    };
    if !rest.is_empty() {
        note +=
            &format!("; {} only moves data", units::time(rest.iter().map(|kernel| kernel.run_ms()).sum()));
    }
    let chart = Chart {
        title: plan.devices[device].name.clone(),
        note,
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

#[cfg(test)]
mod tests {
    use opsplit_plan::OpAnatomy;

    use super::*;

    #[test]
    fn a_fused_kernel_does_all_its_ops_arithmetic_and_moves_only_what_crosses_its_edge() {
        let mut plan = Plan::from_json(include_str!("../../../tests/stored/plan-1.json")).unwrap();
        let mut op = plan.ops.iter().find(|op| op.device.is_some()).unwrap().clone();
        op.cost_ms.values_mut().for_each(|ms| *ms = Some(1.0));
        let fused_with = [None, None, Some(1), Some(1)];
        plan.ops = fused_with.map(|fused_with| opsplit_plan::PlannedOp { fused_with, ..op.clone() }).into();
        // Every tensor has 10 bytes. The last three ops are x * sigmoid(x), after the op that makes x.
        let work = |producers: &[usize]| OpAnatomy {
            producers: producers.to_vec(),
            runs: 2,
            operations: 5.0,
            bytes: 10.0 * (producers.len() + 1) as f64,
            result_bytes: 10.0,
            ..OpAnatomy::default()
        };
        let anatomy =
            Anatomy { ops: vec![work(&[]), work(&[0]), work(&[1]), work(&[1, 2])], ..Anatomy::default() };
        let found =
            kernels(&plan, &anatomy).into_iter().map(|it| (it.op, it.operations, it.bytes, it.run_ms()));
        assert_eq!(Vec::from_iter(found), [(0, 5.0, 10.0, 2.0), (1, 15.0, 20.0, 6.0)]);
    }
}
