//! Sorts kernels into the classes that runtimes have separate code for.

use opsplit_costs::Class;
use opsplit_graph::{ElementType, OpKind, OpView, Stage};
use smol_str::{SmolStr, format_smolstr};

use super::{Surroundings, shape};
use crate::Kernel;

pub(super) struct Sort {
    pub family: &'static str,
    /// `family/name`, and then the type if it is not a plain float.
    pub class: SmolStr,
    pub form: Form,
    /// Whether it works in the runtime's own layout.
    pub in_layout: bool,
}

/// How a kernel walks through its products.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// A convolution of an image with fewer channels than a vector has lanes.
    Stem,
    Pointwise,
    Window,
    Depthwise,
    /// A product with weights, which are packed ahead.
    Weights,
    /// A product of two run-time operands.
    Batched,
    Recurrent,
    NoProducts,
}

impl Sort {
    pub fn of(kernel: &Kernel, lanes: u64) -> Self {
        let (op, form) = (kernel.op, form(kernel, lanes));
        let kind: &str = op.kind().into();
        let (family, name) = match (kernel.work.class, form) {
            _ if op.kind() == OpKind::ConvTranspose => ("conv", "transposed"),
            (_, Form::Stem) if shape::taps(op) <= 9 => ("conv", "stem"),
            (_, Form::Stem) => ("conv", "wide_stem"),
            (_, Form::Pointwise) => ("conv", "pointwise"),
            (_, Form::Window) if op.window().is_some_and(|window| window.groups > 1) => ("conv", "grouped"),
            (_, Form::Window) => ("conv", "window"),
            (_, Form::Depthwise) if shape::taps(op) <= 9 => ("depthwise", "small"),
            (_, Form::Depthwise) if shape::taps(op) <= 25 => ("depthwise", "medium"),
            (_, Form::Depthwise) => ("depthwise", "large"),
            (_, Form::Weights) if kernel.work.matrices.iter().all(|matrix| matrix.m == 1) => {
                ("matvec", "weights")
            }
            (_, Form::Weights) => ("matmul", "weights"),
            (_, Form::Batched) => ("matmul", "batched"),
            (_, Form::Recurrent) => ("recurrent", kind),
            (Class::Elementwise, _) => ("elementwise", kernel.context.formula.unwrap_or(kind)),
            (Class::Reduce, _) => ("reduce", kernel.context.formula.unwrap_or_else(|| reduction(op))),
            (Class::Move, _) => ("move", movement(op)),
            (Class::View, _) => ("view", kind),
            _ => ("other", kind),
        };
        let in_layout = Surroundings::of(kernel, op).in_layout;
        let has_own_code =
            in_layout && (op.window().is_some() || family == "reduce" || op.kind() == OpKind::Resize);
        let layout = if has_own_code { "_in_layout" } else { "" };
        Self { family, class: format_smolstr!("{family}/{name}{layout}{}", typed(kernel)), form, in_layout }
    }
}

fn form(kernel: &Kernel, lanes: u64) -> Form {
    let op = kernel.op;
    let Some(matrix) = kernel.work.matrices.first() else { return Form::NoProducts };
    let taps = shape::taps(op);
    match kernel.work.class {
        Class::Depthwise => Form::Depthwise,
        Class::Conv if matrix.count == 1 && taps > 1 && matrix.k / taps < lanes.min(16) => Form::Stem,
        Class::Conv if taps == 1 => Form::Pointwise,
        Class::Conv => Form::Window,
        Class::Recurrent => Form::Recurrent,
        Class::MatMul if op.operand(1).is_some_and(|right| right.stage != Stage::Run) => Form::Weights,
        _ => Form::Batched,
    }
}

fn reduction(op: OpView) -> &'static str {
    use OpKind::*;
    match op.kind() {
        GlobalAveragePool | GlobalMaxPool | GlobalLpPool => "global_pool",
        AveragePool
            if op.dialect() != opsplit_graph::Dialect::Onnx
                && shape::axis(op, 0).is_some_and(|axis| axis.length == 1.0) =>
        {
            "global_pool"
        }
        ArgMax | ArgMin => "arg",
        Softmax | LogSoftmax if shape::reduces_last_axis(op) => "softmax",
        Softmax | LogSoftmax => "outer_softmax",
        ReduceSum | ReduceMean | ReduceMax | ReduceMin | ReduceProd | ReduceNorm | Reduce => {
            if shape::reduces_last_axis(op) {
                "inner"
            } else {
                "outer"
            }
        }
        kind => kind.into(),
    }
}

fn movement(op: OpView) -> &'static str {
    match op.kind() {
        OpKind::Transpose => match shape::Transposition::of(op) {
            found if found.run > 1 => "transpose_rows",
            found if found.moves_one_axis => "transpose_axis",
            _ => "transpose",
        },
        OpKind::Resize if op.op().type_name == "RESIZE_BILINEAR" => "interpolate",
        OpKind::Resize if op.attr_text("mode").is_some_and(|mode| mode != "nearest") => "interpolate",
        OpKind::StridedSlice => "slice",
        OpKind::Stack => "concat",
        OpKind::Unstack => "split",
        kind => kind.into(),
    }
}

fn typed(kernel: &Kernel) -> &'static str {
    let has_integer_weights = || {
        let is_narrow = |element: ElementType| !element.is_float() && element.bits() <= 8;
        !kernel.work.matrices.is_empty()
            && (kernel.op.operand(1).is_some_and(|weights| is_narrow(weights.element))
                || kernel.ops().any(|op| op.kind() == OpKind::Dequantize))
    };
    match kernel.work.element {
        ElementType::I8 => "/i8",
        ElementType::U8 => "/i8/unsigned",
        ElementType::F16 | ElementType::Bf16 => "/f16",
        ElementType::I32 | ElementType::I64 if kernel.work.class == Class::Elementwise => {
            let results = kernel.op.output(0).map_or(0, |result| result.elements());
            if kernel.op.inputs().all(|(_, fact)| fact.elements() == results) {
                "/i32"
            } else {
                "/i32/broadcast"
            }
        }
        _ if has_integer_weights() => "/hybrid",
        _ => "",
    }
}
