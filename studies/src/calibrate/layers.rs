//! Layers, as each format's exporters spell them.

use opsplit_graph::Attr;

use super::net::{Net, Tensor, ints, signed};

pub(super) const ADD: [&str; 2] = ["Add", "ADD"];
pub(super) const SUB: [&str; 2] = ["Sub", "SUB"];
pub(super) const MUL: [&str; 2] = ["Mul", "MUL"];
pub(super) const DIV: [&str; 2] = ["Div", "DIV"];
pub(super) const MEAN: [&str; 2] = ["ReduceMean", "MEAN"];
pub(super) const SIGMOID: [&str; 2] = ["Sigmoid", "LOGISTIC"];
pub(super) const TANH: [&str; 2] = ["Tanh", "TANH"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activation {
    Linear,
    Relu,
    Relu6,
    LeakyRelu,
    HardSwish,
    Swish,
    Sigmoid,
    Gelu,
}

#[derive(Clone, Copy)]
pub(super) struct Conv {
    pub channels: u64,
    pub kernel: [u64; 2],
    pub stride: u64,
    pub dilation: u64,
    pub groups: u64,
    pub then: Activation,
}

impl Conv {
    pub fn new(channels: u64, kernel: u64, then: Activation) -> Self {
        Self { channels, kernel: [kernel; 2], stride: 1, dilation: 1, groups: 1, then }
    }

    pub fn depthwise(channels: u64, kernel: u64, then: Activation) -> Self {
        Self { groups: channels, ..Self::new(channels, kernel, then) }
    }
}

impl Net {
    /// The positions of an image's channels, rows and columns.
    pub fn axes(&self) -> [usize; 3] {
        if self.is_onnx { [1, 2, 3] } else { [3, 1, 2] }
    }

    pub fn image_dims(&self, batch: u64, sizes: [u64; 3]) -> Vec<u64> {
        let mut dims = vec![batch; 4];
        self.axes().into_iter().zip(sizes).for_each(|(axis, size)| dims[axis] = size);
        dims
    }

    /// Channels, rows and columns.
    pub fn sizes(&self, image: &Tensor) -> [u64; 3] {
        self.axes().map(|axis| image.dims[axis])
    }

    fn strided(&self, x: &Tensor, channels: u64, stride: u64) -> Vec<u64> {
        let [_, rows, columns] = self.sizes(x);
        self.image_dims(x.dims[0], [channels, rows.div_ceil(stride), columns.div_ceil(stride)])
    }

    /// The attributes of a window that keeps the image's size but for its stride.
    fn window(&self, kernel: [u64; 2], stride: u64, dilation: u64) -> Vec<(&'static str, Attr)> {
        let [before, after] = [0, 1].map(|odd| kernel.map(|size| ((size - 1) * dilation + odd) / 2));
        let step = Attr::Int(stride as i64);
        match self.is_onnx {
            true => vec![
                ("kernel_shape", ints(&kernel)),
                ("strides", ints(&[stride; 2])),
                ("pads", ints(&[before, after].concat())),
            ],
            false => vec![("padding", "SAME".into()), ("stride_h", step.clone()), ("stride_w", step)],
        }
    }

    pub fn conv(&mut self, x: &Tensor, conv: Conv) -> Tensor {
        let Conv { channels, kernel: [high, wide], stride, dilation, groups, then } = conv;
        let depth = self.sizes(x)[0] / groups;
        let is_depthwise = groups > 1 && depth == 1;
        let mut attrs = self.window(conv.kernel, stride, dilation);
        let filter = if self.is_onnx {
            attrs.extend([("group", (groups as i64).into()), ("dilations", ints(&[dilation; 2]))]);
            [channels, depth, high, wide]
        } else {
            attrs.extend(
                ["dilation_h_factor", "dilation_w_factor"].map(|name| (name, (dilation as i64).into())),
            );
            attrs.extend(is_depthwise.then(|| ("depth_multiplier", 1.into())));
            if is_depthwise { [1, high, wide, channels] } else { [channels, high, wide, depth] }
        };
        let then = self.fuse(then, &mut attrs);
        let weights = [self.filter(&filter), self.bias(channels)];
        let names = ["Conv", if is_depthwise { "DEPTHWISE_CONV_2D" } else { "CONV_2D" }];
        let result = self.op(names, &[x], &weights, &attrs, &self.strided(x, channels, stride));
        self.activate(&result, then)
    }

    /// Doubles the image's size. Float only.
    pub fn conv_transpose(&mut self, x: &Tensor, channels: u64, kernel: u64) -> Tensor {
        let [depth, rows, columns] = self.sizes(x);
        let dims = self.image_dims(x.dims[0], [channels, 2 * rows, 2 * columns]);
        if self.is_onnx {
            let weights = [self.filter(&[depth, channels, kernel, kernel]), self.bias(channels)];
            let attrs = [("strides", ints(&[2, 2])), ("pads", ints(&[kernel / 2 - 1; 4]))];
            return self.op(["ConvTranspose", ""], &[x], &weights, &attrs, &dims);
        }
        let operands =
            [self.builder.ints(&signed(&dims)), self.filter(&[channels, kernel, kernel, depth]), x.value];
        self.op(["", "TRANSPOSE_CONV"], &[], &operands, &self.window([kernel; 2], 2, 1), &dims)
    }

    pub fn pool(&mut self, x: &Tensor, is_max: bool, kernel: u64, stride: u64) -> Tensor {
        let mut attrs = self.window([kernel; 2], stride, 1);
        if !self.is_onnx {
            attrs.extend(["filter_height", "filter_width"].map(|name| (name, (kernel as i64).into())));
        }
        let names = if is_max { ["MaxPool", "MAX_POOL_2D"] } else { ["AveragePool", "AVERAGE_POOL_2D"] };
        self.op(names, &[x], &[], &attrs, &self.strided(x, self.sizes(x)[0], stride))
    }

    pub fn global_pool(&mut self, x: &Tensor) -> Tensor {
        match (self.is_onnx, self.chance(0.7)) {
            (true, _) => self.op(["GlobalAveragePool", ""], &[x], &[], &[], &[x.dims[0], x.dims[1], 1, 1]),
            (false, true) => self.reduce(MEAN, x, &[1, 2]),
            (false, false) => {
                let sizes = [
                    ("filter_height", x.dims[1]),
                    ("filter_width", x.dims[2]),
                    ("stride_h", 1),
                    ("stride_w", 1),
                ];
                let mut attrs = sizes.map(|(name, size)| (name, Attr::Int(size as i64))).to_vec();
                attrs.push(("padding", "VALID".into()));
                self.op(["", "AVERAGE_POOL_2D"], &[x], &[], &attrs, &[x.dims[0], 1, 1, x.dims[3]])
            }
        }
    }

    pub fn resize(&mut self, x: &Tensor, factor: u64, is_linear: bool) -> Tensor {
        let [channels, rows, columns] = self.sizes(x);
        let dims = self.image_dims(x.dims[0], [channels, factor * rows, factor * columns]);
        if !self.is_onnx {
            let size = self.builder.ints(&signed(&dims[1..3]));
            let name = if is_linear { "RESIZE_BILINEAR" } else { "RESIZE_NEAREST_NEIGHBOR" };
            return self.op(["", name], &[x], &[size], &[], &dims);
        }
        let settings = [
            self.builder.floats(&[0], &[]),
            self.builder.floats(&[4], &[1.0, 1.0, factor as f32, factor as f32]),
        ];
        let nearest =
            [("coordinate_transformation_mode", "asymmetric".into()), ("nearest_mode", "floor".into())];
        let linear = [("mode", "linear".into())];
        self.op(["Resize", ""], &[x], &settings, if is_linear { &linear } else { &nearest }, &dims)
    }

    pub fn dense(&mut self, x: &Tensor, width: u64, then: Activation) -> Tensor {
        let dims = x.with(x.dims.len() - 1, width);
        let mut attrs = vec![(if self.is_onnx { "transB" } else { "keep_num_dims" }, 1.into())];
        let then = self.fuse(then, &mut attrs);
        let result = if self.is_onnx && dims.len() > 2 {
            let weights = self.filter(&[x.width(), width]);
            let product = self.op(["MatMul", ""], &[x], &[weights], &[], &dims);
            self.with_vector(ADD, &product)
        } else {
            let weights = [self.filter(&[width, x.width()]), self.bias(width)];
            self.op(["Gemm", "FULLY_CONNECTED"], &[x], &weights, &attrs, &dims)
        };
        self.activate(&result, then)
    }

    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Tensor {
        self.op(["MatMul", "BATCH_MATMUL"], &[a, b], &[], &[], &a.with(a.dims.len() - 1, b.width()))
    }

    pub fn layer_norm(&mut self, x: &Tensor) -> Tensor {
        if self.is_onnx {
            let weights = [self.constant(&[x.width()]), self.constant(&[x.width()])];
            return self.op(["LayerNormalization", ""], &[x], &weights, &[], &x.dims);
        }
        let last = [x.dims.len() as u64 - 1];
        let mean = self.reduce(MEAN, x, &last);
        let squares = self.binary(["", "SQUARED_DIFFERENCE"], x, &mean);
        let variance = self.reduce(MEAN, &squares, &last);
        let variance = self.with_scalar(ADD, &variance, 1e-3);
        let (centred, factor) = (self.binary(SUB, x, &mean), self.unary(["", "RSQRT"], &variance));
        let scaled = self.binary(MUL, &centred, &factor);
        self.with_vector(ADD, &scaled)
    }

    /// Takes a clamp into a TFLite op, or into a quantised result's range, and returns what is left to do.
    fn fuse(&self, activation: Activation, attrs: &mut Vec<(&str, Attr)>) -> Activation {
        let name = match activation {
            Activation::Relu => "RELU",
            Activation::Relu6 => "RELU6",
            other => return other,
        };
        attrs.extend((!self.is_onnx).then(|| ("fused_activation_function", name.into())));
        if self.is_onnx && !self.is_quantised() { activation } else { Activation::Linear }
    }

    pub fn activate(&mut self, x: &Tensor, activation: Activation) -> Tensor {
        match activation {
            Activation::Linear => x.clone(),
            Activation::Relu6 if self.is_onnx => {
                let range = [self.scalar(0.0), self.scalar(6.0)];
                self.op(["Clip", ""], &[x], &range, &[], &x.dims)
            }
            Activation::Relu6 => self.unary(["", "RELU6"], x),
            Activation::Relu => self.unary(["Relu", "RELU"], x),
            Activation::LeakyRelu => {
                self.op(["LeakyRelu", "LEAKY_RELU"], &[x], &[], &[("alpha", Attr::Float(0.1))], &x.dims)
            }
            Activation::HardSwish => self.unary(["HardSwish", "HARD_SWISH"], x),
            Activation::Sigmoid => self.unary(SIGMOID, x),
            Activation::Swish => {
                let gate = self.unary(SIGMOID, x);
                self.binary(MUL, x, &gate)
            }
            Activation::Gelu => self.gelu(x),
        }
    }

    /// One op, or one of the ways that exporters spell it out, not all of which a runtime recognises.
    fn gelu(&mut self, x: &Tensor) -> Tensor {
        let spelling = if self.is_onnx && !self.is_quantised() { self.rng.u8(..4) } else { 0 };
        let curve = match spelling {
            0 => return self.unary(["Gelu", "GELU"], x),
            1 => {
                let cube = self.with_scalar(["Pow", ""], x, 3.0);
                let cube = self.with_scalar(MUL, &cube, 0.044715);
                let sum = self.binary(ADD, x, &cube);
                let sum = self.with_scalar(MUL, &sum, 0.797_884_6);
                self.unary(TANH, &sum)
            }
            _ => {
                let scaled = self.with_scalar(DIV, x, std::f32::consts::SQRT_2);
                self.unary(["Erf", ""], &scaled)
            }
        };
        let gate = self.with_scalar(ADD, &curve, 1.0);
        if spelling == 3 {
            let gate = self.with_scalar(MUL, &gate, 0.5);
            self.binary(MUL, x, &gate)
        } else {
            let half = self.with_scalar(MUL, x, 0.5);
            self.binary(MUL, &half, &gate)
        }
    }
}
