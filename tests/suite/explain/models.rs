//! Chains of TFLite layers on an image.

use std::sync::Arc;

use opsplit::graph::ElementType::{F32, I8, I32};
use opsplit::graph::{Builder, Dialect, ElementType, Model, OpBuilder, Quantization, ValueId};

/// Each layer reads the one before.
pub struct Chain {
    b: Builder,
    x: ValueId,
    element: ElementType,
    /// Batch, height, width and channels.
    shape: [u64; 4],
}

impl Chain {
    pub fn new(element: ElementType, side: u64, channels: u64) -> Self {
        let (mut b, shape) = (Builder::new(Dialect::Tflite), [1, side, side, channels]);
        let x = b.input("image", element, &shape);
        Self { b, x, element, shape }.reading(x)
    }

    fn reading(mut self, x: ValueId) -> Self {
        self.x = self.scaled(x);
        self
    }

    fn scaled(&mut self, value: ValueId) -> ValueId {
        let scale = Quantization::Affine { scales: vec![0.5], zero_points: vec![0], axis: None };
        self.b.value(value).declared.quantization = (self.element == I8).then(|| Arc::new(scale));
        value
    }

    fn layer(
        mut self,
        type_name: &str,
        others: &[ValueId],
        attrs: impl FnOnce(OpBuilder) -> OpBuilder,
    ) -> Self {
        let op = self.b.op(type_name, &[&[self.x], others].concat());
        let result = attrs(op).output_as(self.element, &self.shape);
        self.reading(result)
    }

    /// An op that keeps the shape.
    pub fn unary(self, type_name: &str) -> Self {
        self.layer(type_name, &[], |op| op)
    }

    /// An op that keeps the shape, and has a constant for each channel.
    pub fn binary(mut self, type_name: &str) -> Self {
        let constant = self.b.weight(self.element, &self.shape[3..]);
        let constant = self.scaled(constant);
        self.layer(type_name, &[constant], |op| op)
    }

    pub fn conv(self, kernel: u64, channels: u64) -> Self {
        self.convolution(kernel, channels, "SAME")
    }

    /// A reflected border of one, and a 3 x 3 convolution that uses it up.
    pub fn padded_conv(mut self) -> Self {
        let [_, side, _, channels] = self.shape;
        let borders = self.b.int_tensor(&[4, 2], &[0, 0, 1, 1, 1, 1, 0, 0]);
        self.shape = [1, side + 2, side + 2, channels];
        let mut padded = self.layer("MIRROR_PAD", &[borders], |op| op.attr("mode", "REFLECT"));
        padded.shape = [1, side, side, channels];
        padded.convolution(3, channels, "VALID")
    }

    fn convolution(mut self, kernel: u64, channels: u64, padding: &str) -> Self {
        let filter = self.b.weight(self.element, &[channels, kernel, kernel, self.shape[3]]);
        let bias = self.b.weight(if self.element == I8 { I32 } else { F32 }, &[channels]);
        let operands = [self.scaled(filter), self.scaled(bias)];
        self.shape[3] = channels;
        let ones = ["stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"];
        self.layer("CONV_2D", &operands, |op| {
            ones.into_iter().fold(op.attr("padding", padding), |op, name| op.attr(name, 1))
        })
    }

    /// Over the height and the width.
    pub fn mean(mut self) -> Self {
        let axes = self.b.ints(&[1, 2]);
        self.shape = [1, 1, 1, self.shape[3]];
        self.layer("MEAN", &[axes], |op| op.attr("keep_dims", 1))
    }

    /// A reshape that changes nothing, to a target that `target` makes from the last result.
    pub fn reshape(mut self, target: impl FnOnce(&mut Builder, ValueId) -> ValueId) -> Self {
        let target = target(&mut self.b, self.x);
        self.layer("RESHAPE", &[target], |op| op)
    }

    pub fn times(self, count: usize, layers: impl Fn(Self) -> Self) -> Self {
        (0..count).fold(self, |chain, _| layers(chain))
    }

    pub fn finish(self) -> Model {
        self.b.finish(&[self.x])
    }
}

/// Two large convolutions, then `refused`, then two more.
pub fn halves(refused: &[&str]) -> Model {
    let half = |chain: Chain| chain.times(2, |chain| chain.conv(3, 128));
    half(refused.iter().fold(half(Chain::new(F32, 64, 128)), |chain, op| chain.unary(op))).finish()
}
