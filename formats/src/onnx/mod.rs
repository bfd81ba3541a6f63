//! Reads and writes an ONNX protobuf.

mod explorer;
mod graph;
mod numbers;
mod tensor;
mod wire;
mod write;

#[allow(clippy::all, dead_code, unused_imports)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/proto.rs"));
}

use buffa::{DecodeError, DecodeOptions};
use bytes::Bytes;
use opsplit_graph::{Dialect, Entry, Model};

use crate::error::{Error, Result, bail};
use crate::limits::{Budget, MAX_NESTING, check_op_count};
pub(crate) use explorer::{Ids, explorer_ids};
use generated::onnx as proto;
pub(crate) use write::{encode, external_locations};

const GROWTH: usize = 128;

pub(crate) fn read(file: &Bytes) -> Result<Model> {
    check_op_count(count_nodes(file))?;
    let budget = Budget::new(file.len(), GROWTH);
    // A body is three messages deep (node, attribute, graph), and a value's type a few more.
    let model: proto::ModelView = DecodeOptions::new()
        .with_recursion_limit(3 * MAX_NESTING as u32 + 8)
        .with_element_memory_limit(budget.left())
        .decode_view(file)
        .map_err(|error| explain(&error, file, &budget))?;
    let Some(main) = model.graph.as_option() else {
        bail!("this is not a whole ONNX model: it has no graph");
    };
    // Opsets follow the graph in the file, and came with IR version 3.
    if model.opsets.is_empty() && !matches!(model.ir_version, Some(1 | 2)) {
        bail!("this is not a whole ONNX model: it imports no opset");
    }
    let (functions, function) = graph::read_all(file, &model, main, budget)?;
    let entries = vec![Entry { name: functions[function].name.clone(), function, input_aliases: Vec::new() }];
    Ok(Model { dialect: Dialect::Onnx, functions, entries, source: Default::default() })
}

/// Without decoding them, which takes several times the memory that the decoder counts.
fn count_nodes(file: &[u8]) -> usize {
    let nodes = |field: wire::Field| match field.number {
        numbers::model::GRAPH => wire::numbered(field.payload, numbers::graph::NODES).count(),
        numbers::model::FUNCTIONS => wire::numbered(field.payload, numbers::function::NODES).count(),
        _ => 0,
    };
    wire::fields(file).map(nodes).sum()
}

fn explain(error: &DecodeError, file: &[u8], budget: &Budget) -> Error {
    // Every known writer starts with field 1, the IR version.
    let starts_like_onnx = file.first() == Some(&0x08);
    Error::new(match error {
        _ if !starts_like_onnx => "this is not an ONNX model".into(),
        DecodeError::UnexpectedEof => "the file is truncated: it ends in the middle of the model".into(),
        DecodeError::RecursionLimitExceeded => {
            format!("subgraphs or types nest more than {MAX_NESTING} deep")
        }
        DecodeError::ElementMemoryLimitExceeded => return budget.exceeded(),
        error => format!("the file is damaged or not an ONNX model: {error}"),
    })
}
