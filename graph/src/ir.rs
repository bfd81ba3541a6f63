//! A model as its file states it: functions of ops and values, before any inference.

use std::{any::Any, sync::Arc};

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::{Attrs, Data, TensorType};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FuncId(u32);
entity_impl!(FuncId, "graph ");

/// An op's position in its function, as stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpId(u32);
entity_impl!(OpId, "op ");

/// A value within one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);
entity_impl!(ValueId, "value ");

/// Whose op names and attribute conventions a model uses. `tfl` MLIR is [`Dialect::Tflite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Tflite,
    Onnx,
    StableHlo,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub dialect: Dialect,
    /// The main graph comes first.
    pub functions: PrimaryMap<FuncId, Function>,
    /// Never empty; the first is the default.
    pub entries: Vec<Entry>,
    pub source: Source,
}

/// What a reader keeps for its format's writer, so that it can pass on what the IR does not express.
#[derive(Clone, Debug, Default)]
pub struct Source(pub Option<Arc<dyn Any + Send + Sync>>);

/// The part of the model's [`Source`] that belongs to an op, value or function; empty for one built in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

/// A signature or public function that a user can run.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: SmolStr,
    pub function: FuncId,
    /// What a signature calls the function's inputs, where that differs from their own names.
    pub input_aliases: Vec<(SmolStr, ValueId)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FunctionRole {
    /// A main graph, subgraph, region or MLIR function.
    #[default]
    Graph,
    /// An ONNX model-local function or a body within one. Its ops are not counted as stored operators.
    Library,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: SmolStr,
    pub role: FunctionRole,
    pub values: PrimaryMap<ValueId, Value>,
    /// In stored order, which need not be topological.
    pub ops: PrimaryMap<OpId, Op>,
    /// Values that the caller supplies. An ONNX initializer that is also listed as an input is not one.
    pub inputs: Vec<ValueId>,
    /// Stand-ins for the values of enclosing functions that this one reads; see [`Body::captured`].
    pub captures: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// The function's own attributes; for an ONNX function, the defaults behind [`crate::Attr::Ref`].
    pub attrs: Attrs,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub name: SmolStr,
    /// The type that the file declares, which can be partial or stale.
    pub declared: TensorType,
    /// Present on constants that no op produces.
    pub data: Option<Data>,
    /// A TFLite variable tensor: state that its readers update in place.
    pub is_variable: bool,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    /// The node's name or, where the format has none, its first output's.
    pub name: SmolStr,
    /// `CONV_2D`, `CUSTOM:TFLite_Detection_PostProcess`, `Conv`, `com.microsoft::Attention`, `stablehlo.add`.
    pub type_name: SmolStr,
    /// The TFLite operator version, or the ONNX opset of the op's domain.
    pub version: u32,
    /// `None` is an optional operand left out.
    pub inputs: SmallVec<[Option<ValueId>; 3]>,
    pub outputs: SmallVec<[Option<ValueId>; 1]>,
    /// Under the names that the format's schema gives them.
    pub attrs: Attrs,
    /// Functions that the op runs: then before else, condition before loop body, or one callee.
    pub bodies: Vec<Body>,
    /// Notes that do not change what the op computes, such as ONNX `metadata_props` or `tac.device`.
    pub annotations: Attrs,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Body {
    pub function: FuncId,
    /// The values of the op's own function that fill [`Function::captures`].
    pub captured: Vec<ValueId>,
}

impl Function {
    /// Whether the file leaves the size of any input open.
    pub fn has_free_sizes(&self) -> bool {
        !self.inputs.iter().all(|&input| self.values[input].declared.is_fixed())
    }
}

impl Op {
    /// Every value that the op reads, its bodies' captures included.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> + '_ {
        let captured = self.bodies.iter().flat_map(|body| &body.captured);
        self.inputs.iter().flatten().chain(captured).copied()
    }

    pub fn reads_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        let captured = self.bodies.iter_mut().flat_map(|body| &mut body.captured);
        self.inputs.iter_mut().flatten().chain(captured)
    }

    pub fn writes(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.outputs.iter().flatten().copied()
    }
}
