//! The ids that Model Explorer's adapters give a model's graphs and ops.

use opsplit_graph::{Dialect, EntityRef, FuncId, Model, OpId};
use rustc_hash::FxHashMap;

use crate::mlir::Text;
use crate::onnx;
use crate::stored::Stored;

pub struct ExplorerIds<'a>(Adapter<'a>);

enum Adapter<'a> {
    /// A node's id is its position, in the graph that has this id.
    Tflite(Vec<String>),
    Onnx(onnx::Ids),
    /// A node's id counts the ops before it in its function, whose symbol is the graph's id.
    Mlir(&'a Model, &'a Text),
}

impl<'a> ExplorerIds<'a> {
    pub fn of(model: &'a Model) -> Self {
        let source = model.source.0.as_deref();
        let stored = source.and_then(|source| source.downcast_ref::<Stored>());
        Self(match source.and_then(|source| source.downcast_ref()) {
            Some(text) => Adapter::Mlir(model, text),
            None if model.dialect == Dialect::Onnx => {
                Adapter::Onnx(onnx::explorer_ids(model, stored.map_or(&[], |stored| &stored.bytes)))
            }
            None => Adapter::Tflite(subgraph_ids(model, stored)),
        })
    }

    /// The id of the graph that shows the op, and that of its node there; `None` for an op that has no node.
    pub fn node(&self, function: FuncId, op: OpId) -> Option<(&str, String)> {
        match &self.0 {
            Adapter::Tflite(graphs) => Some((&graphs[function.index()], op.index().to_string())),
            Adapter::Onnx(ids) => Some((&ids[function].0, ids[function].1.get(op.index())?.clone())),
            Adapter::Mlir(model, text) => {
                let (symbol, position) = text.statement(model.functions[function].ops[op].span)?;
                Some((symbol, position.to_string()))
            }
        }
    }
}

/// A subgraph without a name goes by its signature's, and a name that repeats gets a number.
fn subgraph_ids(model: &Model, stored: Option<&Stored>) -> Vec<String> {
    let names = stored.and_then(|stored| stored.tflite.as_ref()).map(|extras| &extras.subgraph_names);
    let signatures =
        FxHashMap::from_iter(model.entries.iter().rev().map(|entry| (entry.function, &entry.name)));
    let mut seen = FxHashMap::<&str, usize>::default();
    let ids = model.functions.iter().map(|(id, function)| {
        let name = match names.and_then(|names| names.get(id.index())) {
            Some(name) if name.is_empty() => signatures.get(&id).copied(),
            name => name,
        };
        let name = name.unwrap_or(&function.name);
        match *seen.entry(name).and_modify(|count| *count += 1).or_insert(1) {
            1 => name.to_string(),
            count => format!("{name} ({count})"),
        }
    });
    ids.collect()
}
