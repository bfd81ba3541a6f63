//! Reads TFLite, ONNX and MLIR files into opsplit's IR, and writes them.
//!
//! A model that a reader returns is well formed: every id is in range, every value that an op reads has one
//! source, and no function calls itself. Weights stay in the mapped file until something reads them.

mod calls;
mod error;
mod explorer;
mod file;
#[cfg(feature = "fixtures")]
pub mod fixtures;
mod limits;
mod mlir;
mod names;
mod onnx;
mod rope;
mod stored;
mod tensor;
mod tflite;
mod write;

pub use error::Error;
pub use explorer::ExplorerIds;
pub use file::{Format, read, read_bytes, read_chunks, read_chunks_bytes};
pub use mlir::{MlirOptions, write_mlir};
pub use write::{Fill, WriteOptions, Written, source_files, write};
