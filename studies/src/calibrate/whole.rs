//! Whole networks of random designs. Unlike a few blocks, they find their weights and code gone from the caches.

use super::images::{self, Stage};
use super::layers::Activation::{Gelu, Linear, Relu, Swish};
use super::layers::{ADD, Conv};
use super::net::{Net, Tensor};

/// A stem, stages that each halve the image and widen it, and a classifier.
pub(super) fn convolutional(net: &mut Net) -> Tensor {
    // Each design, with the range of its first stage's channels.
    let designs: [(Stage, u64, u64); 9] = [
        (images::plain, 12, 64),
        (images::bottleneck, 32, 160),
        (images::depthwise, 16, 80),
        (images::inverted, 8, 32),
        (images::inverted, 8, 32),
        (images::inverted, 8, 32),
        (images::branches, 32, 128),
        (images::shuffled, 24, 100),
        (images::channels_last, 24, 80),
    ];
    let (stage, least, most) = net.pick(&designs[..designs.len() - usize::from(net.is_quantised())]);
    let (side, batch, then) = (net.multiple(90, 330, 16), net.batch(), net.activation());
    let (mut channels, way) = (net.channels(least, most), net.rng.u8(..3));
    let x = net.input(&net.image_dims(batch, [3, side, side]));
    let stem = Conv { stride: 2, ..Conv::new(net.multiple(12, 48, 8), net.pick(&[3, 3, 3, 5, 7]), then) };
    let mut x = net.conv(&x, stem);
    net.keeps_sizes = true;
    for _ in 0..net.rng.u8(3..=4) {
        x = match way {
            0 => net.pool(&x, true, 3, 2),
            _ => net.conv(&x, Conv { stride: 2, ..Conv::depthwise(net.sizes(&x)[0], 3, then) }),
        };
        x = net.conv(&x, Conv::new(channels, 1, then));
        x = stage(net, x);
        channels = net.channels(channels * 3 / 2, channels * 2);
    }
    let x = net.global_pool(&x);
    let (x, classes) = (net.reshape(&x, &[batch, net.sizes(&x)[0]]), net.size(10, 2000));
    net.dense(&x, classes, Linear)
}

pub(super) fn transformer(net: &mut Net) -> Tensor {
    let (heads, depth, then) =
        (net.size(2, 12), net.pick(&[32, 64, 64]), net.pick(&[Gelu, Gelu, Relu, Swish]));
    let (dims, factor) =
        ([net.pick(&[1, 1, 1, 2, 4]), net.size(1, 400), heads * depth], net.pick(&[2, 4, 4]));
    let (mut x, guards) = (net.input(&dims), net.chance(0.25) && !net.is_quantised());
    for _ in 0..net.size(2, 6) {
        let mixed = net.attend(&x, heads, true, guards);
        let mixed = net.dense(&mixed, x.width(), Linear);
        let sum = net.binary(ADD, &x, &mixed);
        let sum = if net.is_quantised() { sum } else { net.layer_norm(&sum) };
        x = net.feed_forward(&sum, factor, then);
    }
    x
}

/// Always the same. It stays in a core's own cache, and its kernels are short enough to feel threads waking late.
pub(super) fn reference(net: &mut Net) -> Tensor {
    let x = net.input(&net.image_dims(1, [64, 16, 16]));
    (0..4).fold(x, |x, _| {
        let x = net.conv(&x, Conv::depthwise(64, 3, Relu));
        net.conv(&x, Conv::new(64, 3, Relu))
    })
}
