//! The model IR of opsplit, its op table and shape inference.

mod analysis;
mod attr;
mod builder;
mod dim;
mod error;
mod fact;
mod infer;
mod ir;
mod number;
mod ops;
mod rules;
mod types;
mod view;

pub use analysis::{
    Analysis, Assumption, Bindings, BodyRun, Instance, InstanceId, Matrix, Runs, Stage, Window,
};
pub use attr::{Attr, Attrs};
pub use builder::{Builder, OpBuilder};
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use error::{Error, closest};
pub use fact::Fact;
pub use infer::{MAX_NESTING, MAX_RANK, as_declared, infer, topological_order};
pub use ir::{
    Body, Dialect, Entry, FuncId, Function, FunctionRole, Model, Op, OpId, Source, Span, Value, ValueId,
};
pub use ops::{Class, OpKind, type_names};
pub use types::{Data, DeclaredDim, ElementType, Quantization, TensorType, TypeDetail};
pub use view::OpView;
