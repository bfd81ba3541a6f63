//! Limits on what a file may ask of a reader. `docs/limits.md` lists them.

use std::cell::Cell;

pub(crate) use opsplit_graph::{MAX_NESTING, MAX_RANK};
use opsplit_graph::{Model, TensorType};

use crate::error::{Error, Result, bail};

const MAX_DECODED_BYTES: usize = 1 << 30;
/// What the smallest file may decode to.
const ALLOWANCE: usize = 1 << 20;

/// How many bytes a file may still decode to. Shared offsets, aliases, captures and empty messages would
/// otherwise let a small file fill the memory.
pub(crate) struct Budget {
    left: Cell<usize>,
    growth: usize,
}

impl Budget {
    /// `growth` is the most bytes for each of the file's.
    pub fn new(file_size: usize, growth: usize) -> Self {
        let bytes = file_size.saturating_mul(growth).saturating_add(ALLOWANCE);
        Self { left: bytes.min(MAX_DECODED_BYTES).into(), growth }
    }

    /// For a file that a reader has already accepted.
    pub fn unlimited() -> Self {
        Self { left: usize::MAX.into(), growth: usize::MAX }
    }

    pub fn left(&self) -> usize {
        self.left.get()
    }

    #[inline]
    pub fn charge(&self, bytes: usize) -> Result<()> {
        let left = self.left.get().checked_sub(bytes);
        self.left.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| self.exceeded())
    }

    #[cold]
    pub fn exceeded(&self) -> Error {
        Error::new(format_args!(
            "the model's structure would expand to more than {} times the file's size, or past the limit of {} GiB",
            self.growth,
            MAX_DECODED_BYTES >> 30
        ))
    }
}

/// For all of an ONNX model's graphs but its subgraphs, or for one function of another format.
pub(crate) fn check_op_count(ops: usize) -> Result<()> {
    const MAX_OPS: usize = 2_000_000;
    if ops > MAX_OPS {
        bail!("it has more ops than the limit of {MAX_OPS}");
    }
    Ok(())
}

/// What a copy of a value of this type takes.
pub(crate) fn value_bytes(declared: &TensorType) -> usize {
    size_of::<opsplit_graph::Value>() + declared.shape.as_deref().map_or(0, size_of_val)
}

/// The IR shares a name between its uses, but plans and exports spell it out for each.
pub(crate) fn check_names(models: &[Model], file_size: usize) -> Result<()> {
    const GROWTH: usize = 256;
    let budget = Budget::new(file_size, GROWTH);
    for function in models.iter().flat_map(|model| model.functions.values()) {
        for op in function.ops.values() {
            let values = op.reads().chain(op.writes()).map(|value| function.values[value].name.len());
            let bytes = function.name.len() + op.name.len() + op.type_name.len() + values.sum::<usize>();
            if budget.charge(bytes).is_err() {
                bail!(
                    "its names, counted at each use, come to more than {GROWTH} times the file's size, or pass the limit of {} GiB",
                    MAX_DECODED_BYTES >> 30
                );
            }
        }
    }
    Ok(())
}
