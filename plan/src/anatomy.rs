//! What a report shows of a model and a system that their plan does not hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The default holds nothing, and gives a report without edges between ops and without rooflines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Anatomy {
    /// The names of the graphs, by position in the file.
    pub graphs: BTreeMap<usize, String>,
    /// One for each of the plan's ops.
    pub ops: Vec<OpAnatomy>,
    /// One for each of the plan's devices.
    pub roofs: Vec<Roof>,
}

/// The work is that of one execution on the op's own device, in the types that it computes in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpAnatomy {
    /// The positions of the ops whose results it reads.
    pub producers: Vec<usize>,
    /// The graphs that it runs, if the plan lists their ops. Their time is part of its own, but not their work.
    pub bodies: Vec<usize>,
    /// The element type and shape of its first result.
    pub result: Option<(String, Vec<u64>)>,
    /// Executions in one run of the model, counting each branch that may be taken.
    pub runs: u64,
    /// A multiply-add counts as two.
    pub operations: f64,
    /// Read and written, with nothing fused.
    pub bytes: f64,
    /// The part of `bytes` that is written.
    pub result_bytes: f64,
}

/// A chip's peaks, each with a name. A device that is priced by a table or a program may have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roof {
    /// Operations a second, by element type.
    pub rates: Vec<(String, f64)>,
    /// Bytes a second: of the memory, and then of each cache.
    pub bandwidths: Vec<(String, f64)>,
}
