//! What a TFLite file says that only a writer needs.

use std::sync::OnceLock;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::flatbuffer::{Buffer, Table};
use super::slots::{dimension, index_vector, sparsity};
use crate::error::Result;

/// By the start of each subgraph, tensor and operator: the position of its subgraph, and its own.
pub(super) type Positions = FxHashMap<usize, (usize, usize)>;

/// Lives in [`crate::stored::Stored`].
#[derive(Default)]
pub(crate) struct Extras {
    pub(super) file: Bytes,
    /// As stored: they can be empty, or repeat.
    pub subgraph_names: Vec<SmolStr>,
    /// For each signature, what it calls the outputs of its subgraph, in their order.
    pub output_names: FxHashMap<SmolStr, Vec<SmolStr>>,
    /// By name, where a sparse constant's layout is, and its values. `None` if subgraphs share the name.
    pub(super) sparse: FxHashMap<SmolStr, Option<(u64, Bytes)>>,
    /// Found by the first write, and kept for the next: a split model is written part by part.
    pub(super) positions: OnceLock<Positions>,
}

pub(crate) struct Sparse {
    pub values: Bytes,
    pub traversal_order: Vec<i32>,
    pub block_map: Vec<i32>,
    pub dims: Vec<SparseDim>,
}

pub(crate) struct SparseDim {
    pub is_compressed: bool,
    pub dense_size: i32,
    pub segments: Vec<i32>,
    pub indices: Vec<i32>,
}

impl Extras {
    /// Reads a sparse constant, whose indices are as large as weights. `None` if there is none or it is damaged.
    pub fn sparse(&self, name: &str) -> Option<Sparse> {
        let (layout, values) = self.sparse.get(name)?.clone()?;
        let buffer = Buffer::new(&self.file);
        let read = || -> Result<Sparse> {
            let layout = buffer.table(layout)?;
            Ok(Sparse {
                values,
                traversal_order: layout.scalars(sparsity::TRAVERSAL_ORDER)?.collect(),
                block_map: layout.scalars(sparsity::BLOCK_MAP)?.collect(),
                dims: layout.tables(sparsity::DIMENSIONS)?.iter().map(sparse_dim).collect::<Result<_>>()?,
            })
        };
        read().ok()
    }
}

fn sparse_dim(table: &Table) -> Result<SparseDim> {
    let indices = |tag: u16| -> Result<Vec<i32>> {
        let vector = table.table(tag + 1)?;
        Ok(match table.scalar(tag, 0u8)? {
            2 => vector.scalars::<u16>(index_vector::VALUES)?.map(i32::from).collect(),
            3 => vector.scalars::<u8>(index_vector::VALUES)?.map(i32::from).collect(),
            _ => vector.scalars(index_vector::VALUES)?.collect(),
        })
    };
    Ok(SparseDim {
        is_compressed: table.flag(dimension::FORMAT)?,
        dense_size: table.scalar(dimension::DENSE_SIZE, 0)?,
        segments: indices(dimension::SEGMENTS_TAG)?,
        indices: indices(dimension::INDICES_TAG)?,
    })
}
