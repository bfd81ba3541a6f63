//! Element types, declared tensor types and constant data.

use std::sync::Arc;

use bytes::Bytes;
use smol_str::SmolStr;

use crate::dim::Dim;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ElementType {
    #[default]
    Unknown,
    Bool,
    I2,
    I4,
    I8,
    I16,
    I32,
    I64,
    U2,
    U4,
    U8,
    U16,
    U32,
    U64,
    F4,
    F6,
    F8,
    F16,
    Bf16,
    F32,
    F64,
    C64,
    C128,
    String,
    /// A handle to a variable or table.
    Resource,
    /// Not a tensor: a sequence, map, optional, tuple, token or variant.
    Opaque,
}

impl ElementType {
    /// Storage per element. Types without a fixed size count as a pointer.
    pub fn bits(self) -> u64 {
        match self {
            Self::I2 | Self::U2 => 2,
            Self::I4 | Self::U4 | Self::F4 => 4,
            Self::F6 => 6,
            Self::Bool | Self::I8 | Self::U8 | Self::F8 => 8,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::U32 | Self::F32 | Self::Unknown => 32,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 64,
            Self::String | Self::Resource | Self::Opaque => 64,
            Self::C128 => 128,
        }
    }

    /// The type that an ONNX `TensorProto.DataType` number stands for.
    pub fn from_onnx(code: i64) -> Self {
        match code {
            1 => Self::F32,
            2 => Self::U8,
            3 => Self::I8,
            4 => Self::U16,
            5 => Self::I16,
            6 => Self::I32,
            7 => Self::I64,
            8 => Self::String,
            9 => Self::Bool,
            10 => Self::F16,
            11 => Self::F64,
            12 => Self::U32,
            13 => Self::U64,
            14 => Self::C64,
            15 => Self::C128,
            16 => Self::Bf16,
            17..=20 | 24 => Self::F8,
            21 => Self::U4,
            22 => Self::I4,
            23 => Self::F4,
            25 => Self::U2,
            26 => Self::I2,
            27 | 28 => Self::F6,
            _ => Self::Unknown,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F4 | Self::F6 | Self::F8 | Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DeclaredDim {
    Fixed(u64),
    /// Free, with a name that `--dim` can bind.
    Named(SmolStr),
    /// Free and unnamed. TFLite stores a placeholder size beside it.
    Free {
        stored: Option<u64>,
    },
}

impl DeclaredDim {
    pub(crate) fn fixed(&self) -> Option<Dim> {
        if let Self::Fixed(size) = self { Some(Dim::unsigned(*size)) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TensorType {
    /// The storage type, for a quantised tensor.
    pub element: ElementType,
    /// `None` where even the rank is not declared.
    pub shape: Option<Vec<DeclaredDim>>,
    pub quantization: Option<Arc<Quantization>>,
    pub detail: Option<Arc<TypeDetail>>,
}

impl TensorType {
    /// Whether the file states every size.
    pub fn is_fixed(&self) -> bool {
        self.shape.as_ref().is_some_and(|dims| dims.iter().all(|dim| matches!(dim, DeclaredDim::Fixed(_))))
    }
}

/// What a file says about a type beyond its element type, shape and quantisation.
#[derive(Clone, Debug, PartialEq)]
pub enum TypeDetail {
    /// The type of the tensors in a sequence.
    Item(TensorType),
    /// The type of what an optional holds.
    Optional(TensorType),
    /// The element type in MLIR's spelling, such as `f8E5M2` or `i8<-127:127>:f32`.
    Element(SmolStr),
    /// A type that is not a plain tensor, in MLIR's spelling.
    Whole(SmolStr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Quantization {
    /// One scale for the tensor, or one for each index along `axis`.
    Affine { scales: Vec<f64>, zero_points: Vec<i64>, axis: Option<u32> },
    /// One scale for each block of elements, held in another tensor.
    Blockwise { block_size: u32 },
}

/// A constant's contents.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Dense, little-endian elements. Usually a slice of the mapped file, untouched until read.
    Raw(Bytes),
    /// One little-endian element, repeated.
    Splat(Bytes),
    /// External, elided, sparse or otherwise not readable in place.
    Unread,
}
