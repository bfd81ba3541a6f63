//! TFLite tensors: their types, contents and names.

use std::sync::Arc;

use bytes::Bytes;
use opsplit_graph::{
    Data, DeclaredDim, EntityRef, Function, Quantization, SecondaryMap, TensorType, TypeDetail, Value,
};
use smol_str::format_smolstr;

use super::flatbuffer::Table;
use super::slots::{self, tensor as slot};
use super::{Reader, position, schema};
use crate::error::{Result, bail};
use crate::names::Names;
use crate::tensor::{check_rank, dense, element_count};

/// The kinds of quantisation whose scales are in another tensor.
pub(super) const BLOCKWISE: u8 = 2;
pub(super) const MULTI_AXIS: u8 = 3;

impl Reader<'_> {
    pub(super) fn tensor(&self, tensor: &Table) -> Result<Value> {
        let bytes = self.contents(tensor)?;
        let unreadable = tensor.has(slot::SPARSITY) || tensor.scalar(slot::EXTERNAL_BUFFER, 0u32)? != 0;
        let is_constant = unreadable || !bytes.is_empty();
        let code = usize::from(tensor.scalar(slot::TYPE, 0u8)?);
        let declared = TensorType {
            element: schema::ELEMENT_TYPES.get(code).copied().unwrap_or_default(),
            shape: shape(tensor, is_constant)?,
            quantization: quantization(&tensor.table(slot::QUANTIZATION)?)?.map(Arc::new),
            detail: element_detail(code),
        };
        let data = match is_constant {
            true if unreadable => Some(Data::Unread),
            true => Some(dense(&declared, bytes)?),
            false => None,
        };
        Ok(Value {
            name: tensor.text(slot::NAME)?,
            declared,
            data,
            is_variable: tensor.flag(slot::IS_VARIABLE)?,
            span: tensor.span(),
        })
    }

    pub(super) fn contents(&self, tensor: &Table) -> Result<Bytes> {
        self.buffer(tensor.scalar(slot::BUFFER, 0)?)
    }

    pub(super) fn buffer(&self, index: u32) -> Result<Bytes> {
        // Buffer 0 stands for "no data", even in a file without buffers.
        if index == 0 {
            return Ok(Bytes::new());
        }
        let buffer = &self.buffers.table(position("buffer", index, self.buffers.length)?)?;
        self.payload(buffer, slots::buffer::PAYLOAD)
    }

    /// Bytes that lie in the table or, in a model over 2 GB, after the FlatBuffer.
    pub(super) fn payload(&self, table: &Table, [inline, offset, size]: [u16; 3]) -> Result<Bytes> {
        // The converter writes 1 as a placeholder offset.
        let bytes = match table.scalar(offset, 0u64)? {
            0 | 1 => table.blob(inline)?,
            offset => table.buffer.slice(offset, table.scalar(size, 0u64)?)?,
        };
        Ok(self.file.slice_ref(bytes))
    }
}

fn element_detail(code: usize) -> Option<Arc<TypeDetail>> {
    (schema::TENSOR_TYPES.get(code) == Some(&"FLOAT8_E5M2"))
        .then(|| Arc::new(TypeDetail::Element("f8E5M2".into())))
}

/// A type that TFLite lacks is written as its default, FLOAT32.
pub(super) fn element_code(tensor: &TensorType) -> u8 {
    let codes =
        (0..schema::ELEMENT_TYPES.len()).filter(|&code| schema::ELEMENT_TYPES[code] == tensor.element);
    codes.min_by_key(|&code| element_detail(code) != tensor.detail).unwrap_or(0) as u8
}

fn shape(tensor: &Table, is_constant: bool) -> Result<Option<Vec<DeclaredDim>>> {
    let stored = tensor.scalars::<i32>(slot::SHAPE)?;
    check_rank(stored.len())?;
    if stored.len() == 0 && !is_constant && !tensor.flag(slot::HAS_RANK)? {
        return Ok(None);
    }
    let mut signature = tensor.scalars::<i32>(slot::SHAPE_SIGNATURE)?;
    let has_signature = !is_constant && signature.len() == stored.len();
    let dims = stored.map(|size| match u64::try_from(size) {
        _ if size < -1 => bail!("its shape has the negative size {size}"),
        stored if has_signature && signature.next() == Some(-1) => {
            Ok(DeclaredDim::Free { stored: stored.ok() })
        }
        stored => Ok(stored.map_or(DeclaredDim::Free { stored: None }, DeclaredDim::Fixed)),
    });
    dims.collect::<Result<_>>().map(Some)
}

fn quantization(table: &Table) -> Result<Option<Quantization>> {
    use slots::quantization as slot;
    if let BLOCKWISE | MULTI_AXIS = table.scalar(slot::DETAILS_TAG, 0)? {
        let block_size = table.table(slot::DETAILS)?.scalar(slots::blockwise::BLOCK_SIZE, 0i32)?;
        return Ok(Some(Quantization::Blockwise { block_size: block_size.max(1).unsigned_abs() }));
    }
    let scales: Vec<f64> = table.scalars::<f32>(slot::SCALES)?.map(f64::from).collect();
    if scales.is_empty() {
        return Ok(None);
    }
    // One zero point may stand for all channels.
    let mut zero_points: Vec<i64> = table.scalars(slot::ZERO_POINTS)?.collect();
    zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
    let axis = (scales.len() > 1).then_some(table.scalar(slot::AXIS, 0u32)?);
    Ok(Some(Quantization::Affine { scales, zero_points, axis }))
}

/// The first tensor with a name keeps it.
pub(super) fn make_names_unique(function: &mut Function) {
    let mut names = Names::default();
    let clashes: Vec<_> = (function.values.iter())
        .filter(|(_, value)| value.name.is_empty() || !names.reserve(&value.name))
        .map(|(id, _)| id)
        .collect();
    for id in clashes {
        let name = &mut function.values[id].name;
        *name = names.claim(if name.is_empty() {
            format_smolstr!("tensor_{}", id.index())
        } else {
            name.clone()
        });
    }
}

/// Leaves every tensor in use with exactly one source: the caller, an op, its own state or constant data.
pub(super) fn settle_sources(function: &mut Function) -> Result<()> {
    let Function { values, ops, inputs, outputs, .. } = function;
    let mut supplied = SecondaryMap::with_default(false);
    for &input in &*inputs {
        supplied[input] = true;
        values[input].data = None;
    }
    for (id, op) in ops.iter() {
        for output in op.writes() {
            if std::mem::replace(&mut supplied[output], true) {
                let name = &values[output].name;
                bail!("operator {} writes tensor {name:?}, which already has a source", id.index());
            }
            values[output].data = None;
        }
    }
    for id in ops.values().flat_map(|op| op.reads()).chain(outputs.iter().copied()) {
        let value = &mut values[id];
        if value.is_variable {
            value.data = None;
        } else if !supplied[id] && value.data.is_none() {
            let is_empty = element_count(&value.declared) == Some(0);
            value.data = Some(if is_empty { Data::Raw(Bytes::new()) } else { Data::Unread });
        }
    }
    Ok(())
}
