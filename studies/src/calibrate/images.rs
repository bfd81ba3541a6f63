//! Small convolutional networks of random sizes: a few blocks of one design each.

use super::layers::Activation::{self, Gelu, HardSwish, LeakyRelu, Linear, Relu, Relu6, Sigmoid, Swish};
use super::layers::{ADD, Conv, MUL};
use super::net::{Net, Tensor, ints};

/// Some blocks of one design, on a given image.
pub(super) type Stage = fn(&mut Net, Tensor) -> Tensor;

impl Net {
    /// Mostly whole vectors of channels, as designers choose them.
    pub(super) fn channels(&mut self, least: u64, most: u64) -> u64 {
        let step = self.pick(&[32, 32, 16, 16, 16, 16, 8, 8, 4, 2]);
        self.multiple(least, most, step)
    }

    pub(super) fn batch(&mut self) -> u64 {
        if self.is_onnx && self.chance(0.45) { self.size(2, 12) } else { 1 }
    }

    /// Large maps have few channels and small maps many, as along a network.
    fn feature_map(&mut self) -> Tensor {
        let (side, batch) = (self.size(5, 150), self.batch());
        let channels = self.channels((900 / side).clamp(8, 128), (8000 / side).clamp(32, 1100));
        let columns = if self.chance(0.15) { self.size(side, 4 * side) } else { side };
        self.input(&self.image_dims(batch, [channels, side, columns]))
    }

    pub(super) fn activation(&mut self) -> Activation {
        self.pick(&[Relu, Relu, Relu, Relu, Relu6, Relu6, HardSwish, Swish, LeakyRelu])
    }

    /// A network of one stage. Most pool their result, so that little leaves them.
    pub(super) fn alone(&mut self, stage: Stage) -> Tensor {
        let x = self.feature_map();
        self.pooled(stage, x)
    }

    fn pooled(&mut self, stage: Stage, x: Tensor) -> Tensor {
        let y = stage(self, x);
        if self.chance(0.7) { self.global_pool(&y) } else { y }
    }

    /// Applies a block a few times.
    fn blocks(&mut self, mut x: Tensor, mut block: impl FnMut(&mut Self, &Tensor, u64) -> Tensor) -> Tensor {
        for _ in 0..self.size(1, 6) {
            let channels = self.sizes(&x)[0];
            x = block(self, &x, channels);
        }
        x
    }

    fn stride(&mut self) -> u64 {
        if self.keeps_sizes { 1 } else { self.pick(&[1, 1, 1, 1, 2]) }
    }

    fn residual(&mut self, x: &Tensor, y: Tensor) -> Tensor {
        if x.dims == y.dims { self.binary(ADD, x, &y) } else { y }
    }
}

pub(super) fn stem(net: &mut Net) -> Tensor {
    let (kernel, stride) =
        net.pick(&[(3, 2), (3, 2), (3, 1), (5, 2), (7, 2), (4, 4), (9, 4), (8, 8), (14, 14)]);
    let (side, batch, depth) = (net.multiple(48, 400, stride), net.batch(), net.pick(&[3, 3, 3, 1, 4]));
    let x = net.input(&net.image_dims(batch, [depth, side, side]));
    let conv =
        Conv { stride, ..Conv::new(net.channels(4 * stride + 4, 40 * stride), kernel, net.activation()) };
    let x = net.conv(&x, conv);
    let x = if net.chance(0.5) { net.pool(&x, true, 3, 2) } else { x };
    net.global_pool(&x)
}

pub(super) fn plain(net: &mut Net, x: Tensor) -> Tensor {
    let kernel = net.pick(&[[3, 3], [3, 3], [3, 3], [3, 3], [3, 3], [5, 5], [1, 7], [3, 1]]);
    let (then, dilation) = (net.activation(), net.pick(&[1, 1, 1, 1, 1, 1, 2]));
    net.blocks(x, |net, x, channels| {
        let stride = if dilation == 1 { net.stride() } else { 1 };
        let y = net.conv(x, Conv { kernel, stride, dilation, ..Conv::new(channels * stride, 1, then) });
        if net.chance(0.3) { net.residual(x, y) } else { y }
    })
}

pub(super) fn pointwise(net: &mut Net, x: Tensor) -> Tensor {
    let then = net.activation();
    net.blocks(x, |net, x, channels| {
        let other = net.channels(channels / 6 + 4, 6 * channels);
        let y = net.conv(x, Conv::new(other, 1, then));
        net.conv(&y, Conv::new(channels, 1, Linear))
    })
}

pub(super) fn bottleneck(net: &mut Net, x: Tensor) -> Tensor {
    let group = net.pick(&[0, 0, 0, 4, 8, 16, 16, 32]);
    net.blocks(x, |net, x, channels| {
        let inner = (channels / net.pick(&[1, 2, 4])).next_multiple_of(2 * group.max(4));
        let groups = inner.checked_div(group).unwrap_or(1);
        let y = net.conv(x, Conv::new(inner, 1, Relu));
        let y = net.conv(&y, Conv { groups, ..Conv::new(inner, 3, Relu) });
        let y = net.conv(&y, Conv::new(channels, 1, Linear));
        let y = net.residual(x, y);
        net.activate(&y, Relu)
    })
}

pub(super) fn depthwise(net: &mut Net, x: Tensor) -> Tensor {
    let (then, kernel) = (net.activation(), net.pick(&[3, 3, 3, 3, 5, 5, 5, 7]));
    let is_separable = net.chance(0.4);
    net.blocks(x, |net, x, channels| {
        let stride = net.stride();
        let y = net.conv(x, Conv { stride, ..Conv::depthwise(channels, kernel, then) });
        if is_separable { net.conv(&y, Conv::new(channels, 1, then)) } else { y }
    })
}

/// Its blocks widen their input, so that is narrow.
pub(super) fn inverted_alone(net: &mut Net) -> Tensor {
    let (side, batch) = (net.size(5, 130), net.batch());
    let channels = net.multiple((250 / side).max(8), (1800 / side).clamp(16, 300), 8);
    let x = net.input(&net.image_dims(batch, [channels, side, side]));
    net.pooled(inverted, x)
}

pub(super) fn inverted(net: &mut Net, x: Tensor) -> Tensor {
    let (then, kernel, excites) = (net.activation(), net.pick(&[3, 3, 5]), net.chance(0.5));
    net.blocks(x, |net, x, channels| {
        let (inner, stride) = (channels * net.rng.u64(2..=6), net.stride());
        let y = net.conv(x, Conv::new(inner, 1, then));
        let mut y = net.conv(&y, Conv { stride, ..Conv::depthwise(inner, kernel, then) });
        if excites {
            let (gate, narrow) = (net.global_pool(&y), net.multiple(inner / 24 + 1, inner / 4, 4));
            let gate = net.conv(&gate, Conv::new(narrow, 1, then));
            let gate = net.conv(&gate, Conv::new(inner, 1, Sigmoid));
            y = net.binary(MUL, &y, &gate);
        }
        let y = net.conv(&y, Conv::new(channels, 1, Linear));
        net.residual(x, y)
    })
}

pub(super) fn branches(net: &mut Net, x: Tensor) -> Tensor {
    net.blocks(x, |net, x, channels| {
        let width = (channels / 3).next_multiple_of(16).max(16);
        let narrow = net.conv(x, Conv::new(width, 1, Relu));
        let wide = net.conv(&narrow, Conv::new(width, 3, Relu));
        let is_max = net.chance(0.7);
        let third = if net.chance(0.6) { net.pool(x, is_max, 3, 1) } else { x.clone() };
        let third = net.conv(&third, Conv::new(width, 1, Relu));
        net.concat(&[&narrow, &wide, &third], net.axes()[0])
    })
}

/// Half of the channels pass by, and then the halves are interleaved.
pub(super) fn shuffled(net: &mut Net, x: Tensor) -> Tensor {
    let axis = net.axes()[0];
    net.blocks(x, |net, x, channels| {
        let half = channels / 2;
        let (kept, y) = (net.slice(x, axis, 0, half), net.slice(x, axis, half, half));
        let y = net.conv(&y, Conv::new(half, 1, Relu));
        let y = net.conv(&y, Conv::depthwise(half, 3, Linear));
        let y = net.concat(&[&kept, &y], axis);
        let pixels = y.dims.iter().product::<u64>() / channels / y.dims[0];
        let (split, order) = match net.is_onnx {
            true => ([y.dims[0], 2, half, pixels], [0, 2, 1, 3]),
            false => ([y.dims[0], pixels, 2, half], [0, 1, 3, 2]),
        };
        let mixed = net.reshape(&y, &split);
        let mixed = net.transpose(&mixed, &order);
        net.reshape(&mixed, &y.dims)
    })
}

/// A large depthwise window, and then dense layers along the channels.
pub(super) fn channels_last(net: &mut Net, x: Tensor) -> Tensor {
    let (factor, kernel) = (net.pick(&[0, 1, 3]), net.pick(&[3, 7, 7]));
    net.blocks(x, |net, x, channels| {
        let y = net.conv(x, Conv::depthwise(channels, kernel, Linear));
        let y = if net.is_onnx { net.transpose(&y, &[0, 2, 3, 1]) } else { y };
        let mut y = net.layer_norm(&y);
        if factor > 0 {
            y = net.dense(&y, factor * channels, Gelu);
            y = net.dense(&y, channels, Linear);
        }
        let y = if net.is_onnx { net.transpose(&y, &[0, 3, 1, 2]) } else { y };
        net.residual(x, y)
    })
}

pub(super) fn pools(net: &mut Net, x: Tensor) -> Tensor {
    let (is_max, kernel) = (net.chance(0.6), net.pick(&[2, 3, 3, 5]));
    net.blocks(x, |net, x, _| {
        let stride = net.stride();
        net.pool(x, is_max, kernel, stride)
    })
}

pub(super) fn upsampling(net: &mut Net) -> Tensor {
    let (side, channels, way) = (net.size(8, 90), net.channels(8, 200), net.rng.u8(..4));
    let x = net.input(&net.image_dims(1, [channels, side, side]));
    let x = if net.chance(0.6) { net.conv(&x, Conv::depthwise(channels, 3, Relu)) } else { x };
    let (factor, kernel) = (net.pick(&[2, 2, 4]), net.pick(&[2, 4]));
    let x = match way {
        0 if !net.is_quantised() => {
            let fewer = net.size(1, channels);
            net.conv_transpose(&x, fewer, kernel)
        }
        way => net.resize(&x, factor, way > 1),
    };
    net.global_pool(&x)
}

/// Separable convolutions that widen the image, added to the image padded with zeros.
pub(super) fn widening(net: &mut Net, x: Tensor) -> Tensor {
    let axis = net.axes()[0];
    net.blocks(x, |net, x, channels| {
        let more = net.pick(&[4, 8, 16]);
        let y = net.conv(x, Conv::depthwise(channels, 3, Linear));
        let (y, padded) = (net.conv(&y, Conv::new(channels + more, 1, Linear)), net.pad(x, &[axis], more));
        let sum = net.binary(ADD, &padded, &y);
        net.activate(&sum, Relu)
    })
}

/// What comes between the convolutions of a densely connected or a normalised network.
pub(super) fn between(net: &mut Net, x: Tensor) -> Tensor {
    let (way, axis) = (net.rng.u8(..4), net.axes()[0]);
    net.blocks(x, |net, x, channels| {
        let y = net.conv(x, Conv::depthwise(channels, 3, Linear));
        let y = net.concat(&[x, &y], axis);
        let mut scale = |count| (0..count).map(|_| net.constant(&[2 * channels])).collect::<Vec<_>>();
        let weights = scale([4, 2, 0, 0][usize::from(way)]);
        let y = match way {
            0 if net.is_onnx => net.op(["BatchNormalization", ""], &[&y], &weights, &[], &y.dims),
            1 if net.is_onnx => net.op(["InstanceNormalization", ""], &[&y], &weights, &[], &y.dims),
            2 => net.pad(&y, &[axis], 16),
            _ => {
                let slope = net.constant(&net.image_dims(1, [2 * channels, 1, 1])[1..]);
                net.with_constant(["PRelu", "PRELU"], &y, slope)
            }
        };
        let y = net.activate(&y, Relu);
        net.conv(&y, Conv::new(channels, 1, Linear))
    })
}

/// Convolutions along time, which ONNX has an op of lower rank for.
pub(super) fn audio(net: &mut Net) -> Tensor {
    let (length, channels, kernel) = (net.size(50, 4000), net.channels(24, 500), net.pick(&[3, 3, 5, 9]));
    if !net.is_onnx {
        let x = net.input(&[1, 1, length, channels]);
        return net.blocks(x, |net, x, _| {
            net.conv(x, Conv { kernel: [1, kernel], ..Conv::new(channels, 1, Relu) })
        });
    }
    let mut x = net.input(&[1, channels, length]);
    for _ in 0..net.size(1, 3) {
        let (stride, length) = (net.stride(), x.width());
        let weights = [net.filter(&[channels, channels, kernel]), net.bias(channels)];
        let attrs = [("pads", ints(&[kernel / 2; 2])), ("strides", ints(&[stride]))];
        x = net.op(["Conv", ""], &[&x], &weights, &attrs, &[1, channels, length.div_ceil(stride)]);
    }
    x
}
