//! The endless, seeded series of networks that a calibration times.

use opsplit_graph::{Bindings, DeclaredDim, Dialect};

use super::net::{Net, Precision, Tensor};
use super::{images, sequences, whole};
use crate::{Error, Subject};

/// The formats and precisions that a design can be built in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    Any,
    /// LiteRT has no unsigned product of two run-time operands.
    Signed,
    Floats,
    F32,
    OnnxF32,
}

/// A name, the design, how often it comes in each round of them all, and its range.
type Design = (&'static str, fn(&mut Net) -> Tensor, usize, Range);

/// Those of a few blocks, which tell kernels apart.
const DESIGNS: [Design; 25] = [
    ("plain", |net| net.alone(images::plain), 6, Range::Any),
    ("perceptron", sequences::perceptron, 3, Range::Any),
    ("elementwise", sequences::elementwise, 6, Range::Any),
    ("inverted", images::inverted_alone, 5, Range::Any),
    ("attention", sequences::attention, 4, Range::Signed),
    ("stem", images::stem, 3, Range::Any),
    ("movement", sequences::movement, 4, Range::Any),
    ("pointwise", |net| net.alone(images::pointwise), 4, Range::Any),
    ("feed_forward", sequences::feed_forward, 4, Range::Any),
    ("depthwise", |net| net.alone(images::depthwise), 4, Range::Any),
    ("reduction", sequences::reduction, 4, Range::Any),
    ("recurrent", sequences::recurrent, 2, Range::OnnxF32),
    ("bottleneck", |net| net.alone(images::bottleneck), 3, Range::Any),
    ("wide", sequences::wide, 1, Range::Any),
    ("branches", |net| net.alone(images::branches), 2, Range::Any),
    ("upsampling", images::upsampling, 2, Range::Any),
    ("shuffled", |net| net.alone(images::shuffled), 2, Range::Any),
    ("channels_last", |net| net.alone(images::channels_last), 1, Range::Floats),
    ("pools", |net| net.alone(images::pools), 1, Range::Any),
    ("between", |net| net.alone(images::between), 1, Range::Floats),
    ("audio", images::audio, 1, Range::Any),
    ("lookups", lookups, 1, Range::Floats),
    ("widening", |net| net.alone(images::widening), 1, Range::Any),
    ("rarer", rarer, 1, Range::F32),
    ("free_shapes", sequences::free_shapes, 1, Range::OnnxF32),
];

const WHOLE_DESIGNS: [Design; 2] = [
    ("convolutional", whole::convolutional, 12, Range::Any),
    ("transformer", whole::transformer, 4, Range::Signed),
];

fn rarer(net: &mut Net) -> Tensor {
    if net.chance(0.7) { sequences::integers(net) } else { sequences::spectrum(net) }
}

fn lookups(net: &mut Net) -> Tensor {
    if net.chance(0.5) { sequences::embedding(net) } else { sequences::choice(net) }
}

/// The network whose time shows the machine's pace.
pub(super) fn reference(dialect: Dialect) -> Result<Subject, Error> {
    let mut net = Net::new(dialect, Precision::F32, fastrand::Rng::with_seed(0));
    let result = whole::reference(&mut net);
    Subject::new("reference", net.finish(&result), &Bindings::default())
}

/// The network at a position in the series. Each `attempt` gives it other sizes.
pub(super) fn network(dialect: Dialect, position: usize, attempt: usize) -> Result<Subject, Error> {
    use Precision::*;
    let usable = DESIGNS
        .iter()
        .chain(&WHOLE_DESIGNS)
        .filter(|design| dialect == Dialect::Onnx || design.3 != Range::OnnxF32);
    let most = usable.clone().map(|design| design.2).max().unwrap_or(0);
    let round: Vec<_> =
        (0..most).flat_map(|turn| usable.clone().filter(move |design| turn < design.2)).collect();
    let &(name, design, _, range) = round[position % round.len()];

    let mut rng = fastrand::Rng::with_seed(position as u64);
    // TFLite files are quantised far more often than ONNX files.
    let precisions = match dialect {
        Dialect::Onnx => [F32, F32, F32, F32, F32, F32, F32, F32, F32, F32, F32, F32, F32, U8, I8, F16],
        _ => [F32, F32, F32, F32, F32, F32, F32, F16, I8, I8, I8, I8, I8, U8, U8, Hybrid],
    };
    let precision = match (precisions[rng.usize(..precisions.len())], range) {
        (I8 | U8, Range::Floats) | (_, Range::F32 | Range::OnnxF32) => F32,
        (U8, Range::Signed) if dialect != Dialect::Onnx => I8,
        (precision, _) => precision,
    };
    let mut net = Net::new(dialect, precision, fastrand::Rng::with_seed(rng.u64(..) ^ attempt as u64));
    let result = design(&mut net);
    let model = net.finish(&result);

    let main = &model.functions[model.entries[0].function];
    let dims = main.inputs.iter().flat_map(|&input| main.values[input].declared.shape.iter().flatten());
    let free =
        dims.filter_map(
            |dim| if let DeclaredDim::Named(name) = dim { Some((name.to_string(), 1)) } else { None },
        );
    let bindings = Bindings { dims: free.collect(), ..Bindings::default() };
    let is_whole = WHOLE_DESIGNS.iter().any(|design| design.0 == name);
    Ok(Subject { is_whole, ..Subject::new(&format!("{name}_{precision}_{position}"), model, &bindings)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_network_has_the_shapes_that_inference_finds() {
        for dialect in [Dialect::Onnx, Dialect::Tflite] {
            for position in 0..400 {
                let Subject { name, model, analysis, .. } = network(dialect, position, 0).unwrap();
                let main = &analysis.instances[analysis.main];
                for (id, value) in model.functions[main.function].values.iter() {
                    let stated = value.declared.shape.iter().flatten().zip(main.facts[id].dims());
                    for (stated, &found) in stated.filter(|(dim, _)| matches!(dim, DeclaredDim::Fixed(_))) {
                        assert_eq!(*stated, DeclaredDim::Fixed(found), "{name}: {}", value.name);
                    }
                }
            }
        }
    }
}
