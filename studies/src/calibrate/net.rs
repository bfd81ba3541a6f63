//! Builds one network in either format and in any precision. Weights are left for the writer to fill.

use std::sync::Arc;

use opsplit_graph::{Attr, Builder, Data, DeclaredDim, Dialect, ElementType, Model, Quantization, ValueId};

/// The scales of quantised activations and weights. Values do not change the time of integer kernels.
const SCALES: [f64; 2] = [1.0 / 16.0, 1.0 / 4096.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Precision {
    F32,
    F16,
    I8,
    U8,
    /// TFLite: float activations with 8-bit weights.
    Hybrid,
}

#[derive(Clone)]
pub(super) struct Tensor {
    pub value: ValueId,
    /// In the format's own order.
    pub dims: Vec<u64>,
}

pub(super) type Attrs<'a> = &'a [(&'a str, Attr)];

pub(super) struct Net {
    pub builder: Builder,
    pub rng: fastrand::Rng,
    pub is_onnx: bool,
    pub precision: Precision,
    /// Whether blocks leave an image's size alone.
    pub keeps_sizes: bool,
    inputs: usize,
}

pub(super) fn signed(sizes: &[u64]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

pub(super) fn ints(sizes: &[u64]) -> Attr {
    Attr::Ints(signed(sizes))
}

impl Tensor {
    pub fn width(&self) -> u64 {
        self.dims[self.dims.len() - 1]
    }

    pub fn with(&self, axis: usize, size: u64) -> Vec<u64> {
        let mut dims = self.dims.clone();
        dims[axis] = size;
        dims
    }
}

impl Net {
    pub fn new(dialect: Dialect, precision: Precision, rng: fastrand::Rng) -> Self {
        Self {
            builder: Builder::new(dialect),
            rng,
            is_onnx: dialect == Dialect::Onnx,
            precision,
            keeps_sizes: false,
            inputs: 0,
        }
    }

    pub fn finish(mut self, result: &Tensor) -> Model {
        let value = if self.is_wrapped() { self.dequantised(result) } else { result.value };
        self.builder.finish(&[value])
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.rng.f64() < share
    }

    /// Every doubling between the bounds is as likely as any other.
    pub fn size(&mut self, least: u64, most: u64) -> u64 {
        (least as f64 * (most as f64 / least as f64).powf(self.rng.f64())).round() as u64
    }

    /// A size that is a multiple of `step`.
    pub fn multiple(&mut self, least: u64, most: u64, step: u64) -> u64 {
        self.size(least, most).next_multiple_of(step)
    }

    pub fn is_quantised(&self) -> bool {
        matches!(self.precision, Precision::I8 | Precision::U8)
    }

    pub fn element(&self) -> ElementType {
        match self.precision {
            Precision::F16 if self.is_onnx => ElementType::F16,
            Precision::I8 => ElementType::I8,
            Precision::U8 => ElementType::U8,
            _ => ElementType::F32,
        }
    }

    /// Whether each op works on floats, between ops that convert them. Such files take and give floats too.
    fn is_wrapped(&self) -> bool {
        self.is_onnx && self.is_quantised()
    }

    fn dequantised(&mut self, tensor: &Tensor) -> ValueId {
        self.convert("DequantizeLinear", tensor.value, self.element(), SCALES[0]).output()
    }

    fn quantise(&mut self, wide: ValueId, dims: &[u64]) -> ValueId {
        let element = self.element();
        self.convert("QuantizeLinear", wide, element, SCALES[0]).output_as(element, dims)
    }

    pub fn input(&mut self, dims: &[u64]) -> Tensor {
        if self.is_wrapped() {
            let wide = self.typed_input(ElementType::F32, dims);
            return Tensor { value: self.quantise(wide, dims), dims: dims.to_vec() };
        }
        let value = self.typed_input(self.element(), dims);
        self.quantised(value, SCALES[0], 0);
        Tensor { value, dims: dims.to_vec() }
    }

    pub fn typed_input(&mut self, element: ElementType, dims: &[u64]) -> ValueId {
        self.inputs += 1;
        self.builder.input(&format!("input_{}", self.inputs), element, dims)
    }

    /// Leaves an input's first dimension free, as `batch`.
    pub fn free_batch(&mut self, input: &Tensor) {
        if let Some(shape) = &mut self.builder.value(input.value).declared.shape {
            shape[0] = DeclaredDim::Named("batch".into());
        }
    }

    /// States a TFLite value's scale, and its zero point as if it were signed.
    pub fn quantised(&mut self, value: ValueId, scale: f64, zero_point: i64) {
        let declared = &mut self.builder.value(value).declared;
        let zero_point = match declared.element {
            _ if self.is_onnx => return,
            ElementType::U8 => zero_point + 128,
            ElementType::I8 | ElementType::I32 => zero_point,
            _ => return,
        };
        let affine = Quantization::Affine { scales: vec![scale], zero_points: vec![zero_point], axis: None };
        declared.quantization = Some(Arc::new(affine));
    }

    /// An operand of an elementwise op.
    pub fn constant(&mut self, dims: &[u64]) -> ValueId {
        self.stored(self.element(), dims, SCALES[0])
    }

    pub fn scalar(&mut self, number: f32) -> ValueId {
        match self.element() {
            ElementType::F32 => self.builder.floats(&[], &[number]),
            ElementType::F16 => {
                let wide = self.builder.floats(&[], &[number]);
                self.builder.op("Cast", &[wide]).attr("to", 10).output()
            }
            _ => self.constant(&[1]),
        }
    }

    /// The weights of a convolution or product.
    pub fn filter(&mut self, dims: &[u64]) -> ValueId {
        let element = match self.precision {
            Precision::Hybrid => ElementType::I8,
            Precision::U8 if self.is_onnx => ElementType::I8,
            Precision::F16 if !self.is_onnx => {
                let stored = self.builder.weight(ElementType::F16, dims);
                return self.builder.op("DEQUANTIZE", &[stored]).output_as(ElementType::F32, dims);
            }
            _ => self.element(),
        };
        self.stored(element, dims, SCALES[1])
    }

    pub fn bias(&mut self, size: u64) -> ValueId {
        let element = if self.is_quantised() { ElementType::I32 } else { self.element() };
        self.stored(element, &[size], SCALES[0] * SCALES[1])
    }

    fn stored(&mut self, element: ElementType, dims: &[u64], scale: f64) -> ValueId {
        let value = self.builder.weight(element, dims);
        self.quantised(value, scale, 0);
        if self.is_onnx && !element.is_float() {
            self.convert("DequantizeLinear", value, element, scale).output()
        } else {
            value
        }
    }

    fn convert(
        &mut self,
        name: &str,
        value: ValueId,
        integers: ElementType,
        scale: f64,
    ) -> opsplit_graph::OpBuilder<'_> {
        let scale = self.builder.floats(&[], &[scale as f32]);
        let zero = self.builder.weight(integers, &[]);
        let bytes = vec![if integers == ElementType::U8 { 128 } else { 0 }; integers.bits() as usize / 8];
        self.builder.value(zero).data = Some(Data::Raw(bytes.into()));
        self.builder.op(name, &[value, scale, zero])
    }

    /// Adds the op of this format, named first for ONNX. Its operands are `tensors` and then `others`.
    pub fn op(
        &mut self,
        names: [&str; 2],
        tensors: &[&Tensor],
        others: &[ValueId],
        attrs: Attrs,
        dims: &[u64],
    ) -> Tensor {
        let (element, is_wrapped) = (self.element(), self.is_wrapped());
        let mut read = |tensor: &&Tensor| match is_wrapped {
            true => self.dequantised(tensor),
            false => tensor.value,
        };
        let operands: Vec<_> = tensors.iter().map(&mut read).chain(others.iter().copied()).collect();
        let op = self.builder.op(names[usize::from(!self.is_onnx)], &operands);
        let op = attrs.iter().fold(op, |op, (name, value)| op.attr(name, value.clone()));
        let value = match is_wrapped {
            true => {
                let wide = op.output();
                self.quantise(wide, dims)
            }
            false => op.output_as(element, dims),
        };
        // TFLite fixes the ranges of these.
        match names[1] {
            "LOGISTIC" | "SOFTMAX" => self.quantised(value, 1.0 / 256.0, -128),
            "TANH" => self.quantised(value, 1.0 / 128.0, 0),
            _ => self.quantised(value, SCALES[0], 0),
        }
        Tensor { value, dims: dims.to_vec() }
    }

    pub fn unary(&mut self, names: [&str; 2], x: &Tensor) -> Tensor {
        self.op(names, &[x], &[], &[], &x.dims)
    }

    /// `b` has the shape of `a`, or is broadcast to it.
    pub fn binary(&mut self, names: [&str; 2], a: &Tensor, b: &Tensor) -> Tensor {
        self.op(names, &[a, b], &[], &[], &a.dims)
    }

    pub fn with_constant(&mut self, names: [&str; 2], x: &Tensor, constant: ValueId) -> Tensor {
        self.op(names, &[x], &[constant], &[], &x.dims)
    }

    pub fn with_scalar(&mut self, names: [&str; 2], x: &Tensor, number: f32) -> Tensor {
        let scalar = self.scalar(number);
        self.with_constant(names, x, scalar)
    }

    pub fn with_vector(&mut self, names: [&str; 2], x: &Tensor) -> Tensor {
        let vector = self.constant(&[x.width()]);
        self.with_constant(names, x, vector)
    }

    pub fn reshape(&mut self, x: &Tensor, dims: &[u64]) -> Tensor {
        let shape = self.builder.ints(&signed(dims));
        self.op(["Reshape", "RESHAPE"], &[x], &[shape], &[], dims)
    }

    pub fn transpose(&mut self, x: &Tensor, order: &[u64]) -> Tensor {
        let dims: Vec<_> = order.iter().map(|&axis| x.dims[axis as usize]).collect();
        if self.is_onnx {
            return self.op(["Transpose", ""], &[x], &[], &[("perm", ints(order))], &dims);
        }
        let order = self.builder.ints(&signed(order));
        self.op(["", "TRANSPOSE"], &[x], &[order], &[], &dims)
    }

    pub fn concat(&mut self, parts: &[&Tensor], axis: usize) -> Tensor {
        let dims = parts[0].with(axis, parts.iter().map(|part| part.dims[axis]).sum());
        self.op(["Concat", "CONCATENATION"], parts, &[], &[("axis", (axis as i64).into())], &dims)
    }

    pub fn slice(&mut self, x: &Tensor, axis: usize, start: u64, size: u64) -> Tensor {
        let dims = x.with(axis, size);
        let mut starts = vec![0; dims.len()];
        starts[axis] = start;
        let settings = match self.is_onnx {
            true => vec![vec![start], vec![start + size], vec![axis as u64]],
            false => vec![starts, dims.clone()],
        };
        let settings: Vec<_> = settings.iter().map(|sizes| self.builder.ints(&signed(sizes))).collect();
        self.op(["Slice", "SLICE"], &[x], &settings, &[], &dims)
    }

    /// Adds `size` zeros after each of `axes`.
    pub fn pad(&mut self, x: &Tensor, axes: &[usize], size: u64) -> Tensor {
        let rank = x.dims.len();
        let (mut dims, mut pads) = (x.dims.clone(), vec![0; 2 * rank]);
        for &axis in axes {
            dims[axis] += size;
            pads[if self.is_onnx { rank + axis } else { 2 * axis + 1 }] = size as i64;
        }
        let shape = if self.is_onnx { vec![2 * rank as u64] } else { vec![rank as u64, 2] };
        let pads = self.builder.int_tensor(&shape, &pads);
        self.op(["Pad", "PAD"], &[x], &[pads], &[], &dims)
    }

    /// Keeps the reduced axes.
    pub fn reduce(&mut self, names: [&str; 2], x: &Tensor, axes: &[u64]) -> Tensor {
        let mut dims = x.dims.clone();
        axes.iter().for_each(|&axis| dims[axis as usize] = 1);
        let (axes, keep) =
            (self.builder.ints(&signed(axes)), if self.is_onnx { "keepdims" } else { "keep_dims" });
        self.op(names, &[x], &[axes], &[(keep, 1.into())], &dims)
    }

    pub fn softmax(&mut self, x: &Tensor) -> Tensor {
        let beta = [("beta", Attr::Float(1.0))];
        self.op(["Softmax", "SOFTMAX"], &[x], &[], if self.is_onnx { &[] } else { &beta }, &x.dims)
    }
}
