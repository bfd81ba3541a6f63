//! Reads and writes MLIR text.

mod attribute;
mod cursor;
mod dense;
mod dialect;
mod read;
mod source;
mod stablehlo;
mod types;
mod write;

pub(crate) use read::read_chunks;
pub(crate) use source::Text;
pub use write::{MlirOptions, write_mlir};
