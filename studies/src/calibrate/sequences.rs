//! Small networks of dense, attention and recurrent layers, and chains of single ops, of random sizes.

use opsplit_graph::{Attr, ElementType};

use super::layers::Activation::{self, Gelu, HardSwish, Linear, Relu, Relu6, Swish};
use super::layers::{ADD, DIV, MEAN, MUL, SIGMOID, SUB, TANH};
use super::net::{Net, Tensor, signed};

impl Net {
    fn tokens(&mut self) -> Tensor {
        let dims = [self.pick(&[1, 1, 1, 2, 4]), self.size(2, 1200), self.multiple(64, 1100, 32)];
        self.input(&dims)
    }

    /// From a few elements to more than the caches hold.
    fn any_tensor(&mut self) -> Tensor {
        let elements = if self.chance(0.15) { self.size(100, 20_000) } else { self.size(20_000, 9_000_000) };
        let (width, heads) = (self.multiple(16, 1500, 4).min(elements), self.pick(&[2, 4, 6, 12]));
        self.input(&[1, heads, (elements / width / heads).max(2), width])
    }

    fn repeat(
        &mut self,
        mut x: Tensor,
        most: u64,
        mut step: impl FnMut(&mut Self, &Tensor) -> Tensor,
    ) -> Tensor {
        for _ in 0..self.size(most.div_ceil(4), most) {
            x = step(self, &x);
        }
        x
    }

    /// Splits the last axis among heads, which then come second.
    fn heads(&mut self, x: &Tensor, heads: u64, order: [u64; 4]) -> Tensor {
        let split = self.reshape(x, &[x.dims[0], x.dims[1], heads, x.width() / heads]);
        self.transpose(&split, &order)
    }

    pub(super) fn feed_forward(&mut self, x: &Tensor, factor: u64, then: Activation) -> Tensor {
        let y = self.dense(x, factor * x.width(), then);
        let y = self.dense(&y, x.width(), Linear);
        let y = self.binary(ADD, x, &y);
        if self.is_quantised() { y } else { self.layer_norm(&y) }
    }

    /// `guards` replaces the weights that are not numbers, as exporters do for masks.
    pub(super) fn attend(&mut self, x: &Tensor, heads: u64, projects: bool, guards: bool) -> Tensor {
        let [queries, keys, values] = [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]].map(|order| {
            let projected =
                if projects { self.dense(x, x.width(), Linear) } else { self.with_vector(MUL, x) };
            self.heads(&projected, heads, order)
        });
        let scores = self.matmul(&queries, &keys);
        let weights = self.softmax(&scores);
        let weights = if guards { self.select(&weights) } else { weights };
        let mixed = self.matmul(&weights, &values);
        let mixed = self.transpose(&mixed, &[0, 2, 1, 3]);
        self.reshape(&mixed, &x.dims)
    }

    fn select(&mut self, x: &Tensor) -> Tensor {
        let (zero, test) = (self.scalar(0.0), if self.is_onnx { "IsNaN" } else { "LESS" });
        let operands = [x.value, zero];
        let mask = self
            .builder
            .op(test, &operands[..if self.is_onnx { 1 } else { 2 }])
            .output_as(ElementType::Bool, &x.dims);
        self.op(["Where", "SELECT_V2"], &[], &[mask, zero, x.value], &[], &x.dims)
    }
}

pub(super) fn perceptron(net: &mut Net) -> Tensor {
    let dims = [if net.chance(0.4) { 1 } else { net.size(2, 1500) }, net.multiple(32, 3000, 8)];
    let x = net.input(&dims);
    net.repeat(x, 6, |net, x| {
        let width = net.multiple(dims[1] / 3, dims[1] * 2, 8);
        net.dense(x, width, Relu)
    })
}

/// More weights than the caches hold, and few rows to use them on.
pub(super) fn wide(net: &mut Net) -> Tensor {
    let dims = [net.pick(&[1, 1, 1, 3, 6, 12, 24]), net.multiple(700, 3000, 64)];
    let mut x = net.input(&dims);
    for _ in 0..(net.size(5_000_000, 36_000_000) / dims[1].pow(2)).max(1) {
        x = net.dense(&x, dims[1], Relu);
    }
    x
}

pub(super) fn feed_forward(net: &mut Net) -> Tensor {
    let (x, factor, then) =
        (net.tokens(), net.pick(&[1, 2, 4, 4]), net.pick(&[Gelu, Gelu, Gelu, Relu, Swish]));
    net.repeat(x, 4, |net, x| net.feed_forward(x, factor, then))
}

pub(super) fn attention(net: &mut Net) -> Tensor {
    let (heads, depth, projects) = (net.size(2, 14), net.pick(&[32, 64, 64, 64, 128]), net.chance(0.5));
    let dims = [net.pick(&[1, 1, 1, 3, 16]), net.size(8, 1600), heads * depth];
    let (x, guards) = (net.input(&dims), net.chance(0.25) && !net.is_quantised());
    net.repeat(x, 3, |net, x| {
        let mixed = net.attend(x, heads, projects, guards);
        net.binary(ADD, x, &mixed)
    })
}

pub(super) fn recurrent(net: &mut Net) -> Tensor {
    let dims = [net.size(8, 300), net.pick(&[1, 1, 1, 1, 2, 8]), net.multiple(32, 500, 16)];
    let (x, hidden, directions) = (net.input(&dims), net.multiple(32, 520, 32), net.pick(&[1, 2]));
    let (name, gates) = net.pick(&[("LSTM", 4), ("LSTM", 4), ("GRU", 3)]);
    net.repeat(x, 2, |net, x| {
        let rows = gates * hidden;
        let weights = [net.filter(&[directions, rows, x.width()]), net.filter(&[directions, rows, hidden])];
        let direction = if directions == 2 { "bidirectional" } else { "forward" };
        let attrs = [("hidden_size", Attr::Int(hidden as i64)), ("direction", direction.into())];
        let states = net.op([name, ""], &[x], &weights, &attrs, &[dims[0], directions, dims[1], hidden]);
        net.reshape(&states, &[dims[0], dims[1], directions * hidden])
    })
}

pub(super) fn embedding(net: &mut Net) -> Tensor {
    let (lookups, width, rows) = (net.size(16, 40_000), net.multiple(8, 800, 8), net.size(1000, 10_000));
    let indices = net.typed_input(if net.is_onnx { ElementType::I64 } else { ElementType::I32 }, &[lookups]);
    let table = net.constant(&[rows, width]);
    net.op(["Gather", "GATHER"], &[], &[table, indices], &[], &[lookups, width])
}

pub(super) fn elementwise(net: &mut Net) -> Tensor {
    let (first, kind) = (net.any_tensor(), net.rng.u8(..if net.is_quantised() { 6 } else { 17 }));
    net.repeat(first.clone(), 8, |net, x| match kind {
        0 => net.binary(ADD, x, &first),
        1 => net.with_vector(ADD, x),
        2 => net.binary(MUL, x, &first),
        3 => net.unary(SIGMOID, x),
        4 => net.unary(TANH, x),
        5 => net.activate(x, HardSwish),
        6 | 7 => {
            let y = net.with_vector(ADD, x);
            net.activate(&y, Gelu)
        }
        8 => net.activate(x, Swish),
        9 => net.with_scalar(DIV, x, 1.1),
        10 => {
            let y = net.with_scalar(MUL, x, -0.9);
            let then = net.pick(&[Relu, Relu6]);
            net.activate(&y, then)
        }
        11 | 12 => net.select(x),
        13 => {
            let square = net.with_scalar(["Pow", "POW"], x, 2.0);
            net.unary(["Sqrt", "SQRT"], &square)
        }
        14 => {
            let power = net.unary(["Exp", "EXP"], x);
            net.unary(["Log", "LOG"], &power)
        }
        15 => net.binary(SUB, x, &first),
        _ => net.activate(x, Gelu),
    })
}

pub(super) fn reduction(net: &mut Net) -> Tensor {
    let (first, kind) = (net.any_tensor(), net.rng.u8(..if net.is_quantised() { 3 } else { 9 }));
    let first =
        if kind == 5 { net.reshape(&first, &[first.dims[1], first.dims[2], first.dims[3]]) } else { first };
    net.repeat(first.clone(), 5, |net, x| match kind {
        0 | 3 => net.softmax(x),
        1 | 2 | 6 => {
            let axis = net.pick(&[1, 2, 3, 3]);
            let names = if kind == 6 { ["ReduceMax", "REDUCE_MAX"] } else { MEAN };
            let mean = net.reduce(names, x, &[axis]);
            net.binary(ADD, x, &mean)
        }
        4 | 7 => net.layer_norm(x),
        5 => {
            let sum = net.binary(ADD, x, &first);
            net.layer_norm(&sum)
        }
        _ => {
            let squares = net.with_scalar(["Pow", "POW"], x, 2.0);
            let mean = net.reduce(MEAN, &squares, &[3]);
            let mean = net.with_scalar(ADD, &mean, 1e-5);
            let root = net.unary(["Sqrt", "SQRT"], &mean);
            let scaled = net.binary(DIV, x, &root);
            net.with_vector(MUL, &scaled)
        }
    })
}

/// Arithmetic on indices.
pub(super) fn integers(net: &mut Net) -> Tensor {
    let dims = vec![net.size(2, 100), net.size(4, 200), net.size(4, 100)];
    let (names, broadcasts) = (net.pick(&[ADD, SUB, MUL]), net.chance(0.5));
    let [value, other] = [&dims[..], &dims[if broadcasts { 2 } else { 0 }..]]
        .map(|dims| net.typed_input(ElementType::I32, dims));
    net.repeat(Tensor { value, dims: dims.clone() }, 4, |net, x| {
        let op = net.builder.op(names[usize::from(!net.is_onnx)], &[x.value, other]);
        Tensor { value: op.output_as(ElementType::I32, &dims), dims: dims.clone() }
    })
}

/// The magnitudes of the frequencies in frames of sound.
pub(super) fn spectrum(net: &mut Net) -> Tensor {
    let (frames, length) = (net.size(4, 400), 1 << net.rng.u64(7..=10));
    let bins = length / 2 + 1;
    let transform = if net.is_onnx {
        let x = net.input(&[frames, length, 1]);
        let op = net.builder.op("DFT", &[x.value]).attr("onesided", 1);
        return Tensor { value: op.output(), dims: vec![frames, bins, 2] };
    } else {
        let (x, lengths) = (net.input(&[frames, 1, length]), net.builder.ints(&signed(&[1, length])));
        net.builder.op("RFFT2D", &[x.value, lengths]).output_as(ElementType::C64, &[frames, 1, bins])
    };
    net.op(["", "COMPLEX_ABS"], &[], &[transform], &[], &[frames, 1, bins])
}

/// The best class of each pixel or token.
pub(super) fn choice(net: &mut Net) -> Tensor {
    let (x, axis) = (net.any_tensor(), net.pick(&[1, 3]));
    let mut dims = x.dims.clone();
    dims.remove(axis);
    let value = if net.is_onnx {
        net.builder
            .op("ArgMax", &[x.value])
            .attr("axis", axis as i64)
            .attr("keepdims", 0)
            .output_as(ElementType::I64, &dims)
    } else {
        let axis = net.builder.int(axis as i64);
        net.builder
            .op("ARG_MAX", &[x.value, axis])
            .attr("output_type", "INT32")
            .output_as(ElementType::I32, &dims)
    };
    Tensor { value, dims }
}

pub(super) fn movement(net: &mut Net) -> Tensor {
    let (first, kind, axis) = (net.any_tensor(), net.rng.u8(..8), net.pick(&[1, 2, 3, 3]));
    let order = net.pick(&[[0, 2, 1, 3], [0, 2, 1, 3], [0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 2, 1]]);
    net.repeat(first.clone(), 6, |net, x| {
        let (size, half) = (x.dims[axis], x.dims[axis] / 2);
        match kind {
            0..4 => {
                // Reshaping keeps a runtime from merging one transpose with the next.
                let moved = net.transpose(x, &order);
                let flat = net.reshape(&moved, &[moved.dims.iter().product()]);
                let flat = net.unary(["Abs", "ABS"], &flat);
                net.reshape(&flat, &first.dims)
            }
            4 | 5 if net.is_onnx && !net.is_quantised() => {
                let sizes = net.builder.ints(&signed(&[half, size - half]));
                let parts = net.builder.op("Split", &[x.value, sizes]).attr("axis", axis as i64).outputs(2);
                let [a, b] = [(parts[0], half), (parts[1], size - half)]
                    .map(|(value, size)| Tensor { value, dims: x.with(axis, size) });
                net.concat(&[&b, &a], axis)
            }
            4..7 => {
                let (a, b) = (net.slice(x, axis, 0, half), net.slice(x, axis, half, size - half));
                net.concat(&[&b, &a], axis)
            }
            _ => {
                let padded = net.pad(x, &[axis], 2);
                net.slice(&padded, axis, 1, size)
            }
        }
    })
}

/// Reshapes that are worked out on every run, as a file with a free batch size has them.
pub(super) fn free_shapes(net: &mut Net) -> Tensor {
    let dims = [1, net.size(4, 64), 16];
    let (x, scales) = (net.input(&dims), net.chance(0.5));
    net.free_batch(&x);
    let result = net.repeat(x, 30, |net, x| {
        let (shape, width) =
            (net.builder.op("Shape", &[x.value]).output(), net.builder.ints(&signed(&dims[2..])));
        // A runtime would put -1 in the place of one computed size, so there are two.
        let [batch, rows] = [0, 1].map(|axis| {
            let axis = net.builder.ints(&[axis]);
            let size = net.builder.op("Gather", &[shape, axis]).output();
            net.builder.op("Abs", &[size]).output()
        });
        let shape = net.builder.op("Concat", &[batch, rows, width]).attr("axis", 0).output();
        let mut value = net.builder.op("Reshape", &[x.value, shape]).output();
        if scales {
            let factor = net.builder.op("Cast", &[batch]).attr("to", 1).output();
            value = net.builder.op("Mul", &[value, factor]).output();
        }
        Tensor { value: net.builder.op("Tanh", &[value]).output(), dims: dims.to_vec() }
    });
    net.unary(TANH, &result)
}
