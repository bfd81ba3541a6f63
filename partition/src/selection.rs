//! The ops that a pin names.

use opsplit_graph::{Analysis, FuncId, Model, OpId};

use crate::{Error, Pin, pins};

impl Pin {
    /// In stored order, whether they run or not. The device plays no part.
    pub fn selected(&self, model: &Model, analysis: &Analysis) -> Result<Vec<(FuncId, OpId)>, Error> {
        let ops = pins::select(model, analysis.instances[analysis.main].function, self)?;
        Ok(ops.into_iter().map(|at| (at.function, at.op)).collect())
    }
}
