//! The terms of a CPU kernel, which works through its results in tiles that fit its registers.

use opsplit_costs::Matrix;
use opsplit_graph::Dialect;
use opsplit_targets::Term;

use super::class::Form;
use super::{Bill, Charge, shape};
use crate::Kernel;
use crate::models::{Roofline, most_steps, round_up, steps};

/// A register tile is about this many vectors wide, and this many results high.
const TILE: [f64; 2] = [4.0, 6.0];
/// Sums are stored after about this many products, so that the operands stay in the first cache.
const PANEL: f64 = 128.0;
/// Waking threads takes about this long, so a shorter kernel runs on one.
const WAKE_SECONDS: f64 = 10e-6;

pub(crate) fn terms(chip: &Roofline, kernel: &Kernel) -> Vec<Charge> {
    Bill::of(chip, kernel, |bill| {
        for matrix in &kernel.work.matrices {
            match bill.sort.form {
                Form::Depthwise => depthwise(bill, matrix),
                Form::Stem | Form::Pointwise | Form::Window => convolution(bill, matrix),
                _ => product(bill, matrix),
            }
        }
        let vector_ops = kernel.work.vector_ops as f64;
        if bill.sort.form == Form::NoProducts {
            bill.add(Term::Vector, bill.vector(vector_ops));
            bill.add(Term::Results, bill.cycles(shape::results(kernel.op) / chip.lanes));
            bill.add(Term::Rows, bill.cycles(kernel.ops().map(shape::rows).fold(0.0, f64::max)));
        } else if bill.sort.form == Form::Recurrent || kernel.work.class == opsplit_costs::Class::Attention {
            bill.add(Term::Vector, bill.vector(vector_ops));
        }
        let shared = bill.charges.iter().filter(|charge| charge.term != Term::Overhead);
        let on_one_core =
            shared.map(|charge| charge.seconds * charge.term.typical()).sum::<f64>() * chip.cores;
        let waits = most_steps(kernel);
        bill.add_shared(Term::Serial, on_one_core.min(WAKE_SECONDS * waits) * (1.0 - 1.0 / chip.cores));
    })
}

fn sizes(&Matrix { count, m, n, k }: &Matrix) -> [f64; 4] {
    [count, m, n, k].map(|size| size as f64)
}

/// Whether a kernel's vectors run along the channels, and not along the image's rows.
fn has_channels_inside(bill: &Bill) -> bool {
    bill.sort.in_layout || bill.kernel.op.dialect() != Dialect::Onnx
}

fn convolution(bill: &mut Bill, matrix: &Matrix) {
    let (op, lanes, [count, m, n, k]) = (bill.kernel.op, bill.chip.lanes, sizes(matrix));
    let taps = shape::taps(op) as f64;
    if !has_channels_inside(bill) {
        // The image is unrolled into a matrix, which is then packed for a plain product.
        bill.add(Term::Products, bill.products(count * round_up(m, lanes) * n * k));
        bill.add(Term::Operands, bill.cycles(count * m * k / lanes));
        bill.add(Term::Results, bill.cycles(count * m * n / lanes * (k / PANEL).ceil()));
        let row = shape::axis(op, 0).map_or(m, |axis| axis.length);
        return bill.add(Term::Rows, bill.cycles(count * (1.0 + m / row * k * f64::from(taps > 1.0))));
    }
    // A blocked kernel pads the input's channels too, and skips the rows that lie in the padding.
    let is_blocked = bill.sort.in_layout && bill.sort.form != Form::Stem;
    let depth = if is_blocked { round_up(k / taps, lanes) * taps } else { k };
    let skipped = shape::axis(op, 1).filter(|_| bill.sort.in_layout).map_or(0.0, |axis| axis.padding);
    let column = count * depth * (1.0 - skipped);
    let macs = column * m * round_up(n, lanes);
    bill.add(Term::Products, bill.products(macs));

    let across = shape::axis(op, 0).filter(|_| bill.sort.in_layout && taps > 1.0);
    let positions =
        op.output(0).and_then(|result| result.dims().first()).map_or(m, |&batch| m / batch.max(1) as f64);
    let row = across.as_ref().map_or(positions, |axis| axis.length).max(1.0);
    let tiles = (n / lanes / TILE[0]).ceil();
    let full = column * m * tiles * TILE[0] * lanes;
    bill.add(Term::Tiles, bill.products(full - macs));
    let half = column * m * round_up(n, TILE[0] / 2.0 * lanes);
    bill.add(Term::OtherTiles, bill.products(half - macs));
    bill.add(Term::Taps, bill.cycles(count * m * taps * tiles));
    let border = across.map_or(0.0, |axis| axis.border);
    let inner = row * (1.0 - border);
    let ragged = if inner > 0.0 { (round_up(inner, TILE[1]) - inner) / TILE[1] / row } else { 0.0 };
    bill.add(Term::Edges, bill.products(macs * (border + ragged)));

    let passes = match bill.sort.form {
        _ if !bill.sort.in_layout => 1.0,
        Form::Pointwise => (k / PANEL).ceil(),
        Form::Stem => k / taps,
        _ => depth / taps / lanes,
    };
    bill.add(Term::Results, bill.cycles(count * m * (n / lanes).ceil() * passes));
    // Each tile of filters reads the image again.
    let image = bill.kernel.work.input_bytes as f64 * positions / m.max(1.0);
    let [again, far] = bill.chip.fetch_seconds(bill.kernel.work.input_bytes as f64 * (tiles - 1.0), image);
    bill.add(Term::Cache, again);
    bill.add(Term::Rereads, far);
    if !bill.sort.in_layout {
        // Each tile of pixels reads all the filters.
        let filters = bill.kernel.work.weight_bytes as f64;
        let [cache, memory] = bill.chip.fetch_seconds(filters * ((m / TILE[1]).ceil() - 1.0), filters);
        bill.add(Term::Rereads, cache + memory);
    }
}

fn depthwise(bill: &mut Bill, matrix: &Matrix) {
    let (lanes, [count, m, n, k]) = (bill.chip.lanes, sizes(matrix));
    let channels = if has_channels_inside(bill) { round_up(count * n, lanes) } else { count * n };
    let across = shape::axis(bill.kernel.op, 0);
    bill.add(Term::Products, bill.products(channels * m * k));
    bill.add(Term::Edges, bill.products(channels * m * k * across.as_ref().map_or(0.0, |axis| axis.border)));
    bill.add(Term::Results, bill.cycles(channels * m / lanes));
    let half = round_up(channels, TILE[0] / 2.0 * lanes) - channels;
    bill.add(Term::OtherTiles, bill.products(half * m * k));
    // A stride skips elements, which are loaded all the same.
    let source = bill.kernel.op.operand(0).map_or(0.0, |image| image.elements() as f64);
    bill.add(Term::Operands, bill.cycles((source - count * n * m) / lanes));
    let rows = m / across.map_or(m, |axis| axis.length).max(1.0);
    bill.add(Term::Rows, bill.cycles(rows * channels / if has_channels_inside(bill) { lanes } else { 1.0 }));
}

fn product(bill: &mut Bill, matrix: &Matrix) {
    let (lanes, [count, m, n, k]) = (bill.chip.lanes, sizes(matrix));
    let columns = count * round_up(n, lanes);
    bill.add(Term::Products, bill.products(columns * m * k));
    bill.add(
        Term::Tiles,
        bill.products(count * (round_up(n, 2.0 * lanes) * round_up(m, TILE[1]) * k) - columns * m * k),
    );
    bill.add(Term::Operands, bill.cycles(columns * k / lanes));
    bill.add(Term::Results, bill.cycles(columns * m / lanes * (k / PANEL).ceil()));
    bill.add(Term::Rows, bill.cycles(count));
    bill.add(
        Term::OtherTiles,
        bill.products(count * (round_up(n, TILE[0] * lanes) - round_up(n, lanes)) * m * k),
    );
    // The left operand is read again for each panel of columns.
    let size = bill.kernel.work.element.bits() as f64 / 8.0;
    let again = count * m * size * (k * ((n / PANEL).ceil() - 1.0));
    let [cache, memory] = bill.chip.fetch_seconds(again, m * size * (k + PANEL));
    bill.add(Term::Rereads, cache + memory);
    let bytes = n * k * size;
    let [cache, memory] = bill.chip.fetch_seconds((steps(bill.kernel, matrix) - 1.0) * bytes, bytes);
    bill.add_shared(Term::CachedWeights, cache);
    bill.add_shared(Term::Weights, memory);
}
