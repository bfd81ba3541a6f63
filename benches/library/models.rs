//! Generated models of about a given number of ops, with seeded sizes.

use std::sync::Arc;

use fastrand::Rng;
use opsplit::graph::ElementType::{F32, I8, I32};
use opsplit::graph::{Builder, Data, Dialect, Model, Quantization, ValueId};

const ROWS: u64 = 512;
const WIDTH: u64 = 512;

/// Spells the same layers in ONNX and in TFLite. All of them take and give `ROWS` x `WIDTH` floats.
struct Layers<'a> {
    builder: &'a mut Builder,
    dialect: Dialect,
    rng: &'a mut Rng,
}

impl Layers<'_> {
    fn op(&mut self, [onnx, tflite]: [&str; 2], inputs: &[ValueId], width: u64) -> ValueId {
        let type_name = if self.dialect == Dialect::Onnx { onnx } else { tflite };
        self.builder.op(type_name, inputs).output_as(F32, &[ROWS, width])
    }

    fn dense(&mut self, x: ValueId, from: u64, to: u64) -> ValueId {
        let weights =
            self.builder.weight(F32, &if self.dialect == Dialect::Onnx { [from, to] } else { [to, from] });
        self.op(["MatMul", "FULLY_CONNECTED"], &[x, weights], to)
    }

    /// One in ten is an op that GPU runtimes refuse.
    fn activation(&mut self, x: ValueId, width: u64) -> ValueId {
        let names = match self.rng.u8(..10) {
            0 => ["Hardmax", "L2_NORMALIZATION"],
            1..4 => ["Tanh", "TANH"],
            4..7 => ["Sigmoid", "LOGISTIC"],
            _ => ["Relu", "RELU"],
        };
        self.op(names, &[x], width)
    }

    /// Three ops.
    fn bottleneck(&mut self, x: ValueId) -> ValueId {
        let width = 8 << self.rng.u32(..9);
        let wide = self.dense(x, WIDTH, width);
        let active = self.activation(wide, width);
        self.dense(active, width, WIDTH)
    }

    fn add(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.op(["Add", "ADD"], &[a, b], WIDTH)
    }

    /// Four ops.
    fn residual(&mut self, x: ValueId) -> ValueId {
        let branch = self.bottleneck(x);
        self.add(x, branch)
    }
}

fn build(dialect: Dialect, outputs: impl FnOnce(&mut Layers, ValueId) -> Vec<ValueId>) -> Model {
    let mut builder = Builder::new(dialect);
    let x = builder.input("x", F32, &[ROWS, WIDTH]);
    let outputs = outputs(&mut Layers { builder: &mut builder, dialect, rng: &mut Rng::with_seed(1) }, x);
    builder.finish(&outputs)
}

/// Residual blocks, one after another.
pub fn chain(dialect: Dialect, ops: usize) -> Model {
    build(dialect, |layers, x| vec![(0..ops / 4).fold(x, |x, _| layers.residual(x))])
}

/// Branches that all read one tensor, and are all read by one op.
pub fn fan(dialect: Dialect, ops: usize) -> Model {
    build(dialect, |layers, x| {
        let source = layers.residual(x);
        let branches: Vec<_> = (0..ops / 3).map(|_| layers.bottleneck(source)).collect();
        vec![layers.op(["Sum", "ADD_N"], &branches, WIDTH)]
    })
}

/// A square of cells, each of which reads two in the row before.
pub fn lattice(dialect: Dialect, ops: usize) -> Model {
    let side = (ops / 4).isqrt();
    build(dialect, |layers, x| {
        (0..side).fold(vec![x; side], |row, _| {
            let cell = |at: usize| {
                let branch = layers.bottleneck(row[at]);
                layers.add(branch, row[(at + 1) % side])
            };
            (0..side).map(cell).collect()
        })
    })
}

/// A chain of calls, each of its own function of two blocks.
pub fn functions(ops: usize) -> Model {
    build(Dialect::Onnx, |Layers { builder, rng, .. }, x| {
        let call = |x, number| {
            let name = format!("local::Block{number}");
            let body = builder.library(&name, |builder| {
                let (x, up, down) =
                    (builder.parameter("x"), builder.parameter("up"), builder.parameter("down"));
                let mut layers = Layers { builder, dialect: Dialect::Onnx, rng };
                let block = |x, _| {
                    let wide = layers.builder.op("MatMul", &[x, up]).output();
                    let active = layers.activation(wide, WIDTH);
                    let narrow = layers.builder.op("MatMul", &[active, down]).output();
                    layers.add(x, narrow)
                };
                let sum = (0..2).fold(x, block);
                vec![layers.activation(sum, WIDTH)]
            });
            let [up, down] = [(); 2].map(|()| builder.weight(F32, &[WIDTH, WIDTH]));
            builder.op(&name, &[x, up, down]).body(body).output()
        };
        vec![(0..ops / 10).fold(x, call)]
    })
}

/// Convolutions in int8 with their weights, as a compiler for an NPU needs them.
pub fn quantised(ops: usize) -> Model {
    const IMAGE: [u64; 4] = [1, 32, 32, 16];
    let (mut b, mut rng) = (Builder::new(Dialect::Tflite), Rng::with_seed(1));
    let quantise = |b: &mut Builder, value, scale| {
        let quantization = Quantization::Affine { scales: vec![scale], zero_points: vec![0], axis: None };
        b.value(value).declared.quantization = Some(Arc::new(quantization));
        value
    };
    let input = b.input("image", I8, &IMAGE);
    let mut x = quantise(&mut b, input, 0.125);
    for _ in 0..ops {
        let (filter, bias) = (b.weight(I8, &[16, 3, 3, 16]), b.weight(I32, &[16]));
        b.value(filter).data = Some(Data::Raw((0..16 * 3 * 3 * 16).map(|_| rng.u8(..128)).collect()));
        b.value(bias).data = Some(Data::Raw(vec![0; 16 * 4].into()));
        let operands = [x, quantise(&mut b, filter, 0.125), quantise(&mut b, bias, 0.125 * 0.125)];
        let conv = b.op("CONV_2D", &operands).attr("padding", "SAME").attr("stride_w", 1).attr("stride_h", 1);
        let result = conv.output_as(I8, &IMAGE);
        x = quantise(&mut b, result, 0.125);
    }
    b.finish(&[x])
}
