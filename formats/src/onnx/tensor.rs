//! ONNX types and constants.

use std::sync::Arc;

use bytes::Bytes;
use opsplit_graph::{Data, DeclaredDim, ElementType, TensorType, TypeDetail};

use super::proto::{DimView, SparseTensorView, TensorView, TypeView};
use crate::error::{Error, Result, bail};
use crate::tensor::{check_rank, dense};

/// Number lists that need decoding stay unread beyond this many bytes: shapes depend on none so large.
const MAX_DECODED_BYTES: usize = 1 << 14;
pub(super) const EXTERNAL: i32 = 1;
/// The narrow floats other than the usual one of their width, by ONNX's code and MLIR's name.
const FLOAT_VARIANTS: [(i32, &str); 5] =
    [(18, "f8E4M3FNUZ"), (19, "f8E5M2"), (20, "f8E5M2FNUZ"), (24, "f8E8M0FNU"), (28, "f6E3M2FN")];

pub(super) fn element_code(tensor: &TensorType) -> i64 {
    let is_named = |name| matches!(tensor.detail.as_deref(), Some(TypeDetail::Element(own)) if own == name);
    match FLOAT_VARIANTS.iter().find(|(_, name)| is_named(name)) {
        Some(&(code, _)) => code.into(),
        None => (0..32).find(|&code| ElementType::from_onnx(code) == tensor.element).unwrap_or(0),
    }
}

fn tensor_type(code: Option<i32>, shape: Option<Vec<DeclaredDim>>) -> Result<TensorType> {
    check_rank(shape.as_ref().map_or(0, Vec::len))?;
    let element = ElementType::from_onnx(code.unwrap_or(0).into());
    let variant = FLOAT_VARIANTS.iter().find(|variant| Some(variant.0) == code);
    let detail = variant.map(|&(_, name)| Arc::new(TypeDetail::Element(name.into())));
    Ok(TensorType { element, shape, quantization: None, detail })
}

pub(super) fn declared_type(declared: &TypeView) -> Result<TensorType> {
    if let Some(tensor) = declared.tensor.as_option().or(declared.sparse_tensor.as_option()) {
        let shape = tensor.shape.as_option().map(|shape| shape.dims.iter().map(declared_dim).collect());
        return tensor_type(tensor.element, shape);
    }
    let container = declared.sequence.as_option().or(declared.maybe.as_option());
    if container.is_none() && declared.map.is_none() && declared.opaque.is_none() {
        return Ok(TensorType::default());
    }
    let item = container.and_then(|container| container.item.as_option()).map(declared_type).transpose()?;
    let wrap = if declared.maybe.is_set() { TypeDetail::Optional } else { TypeDetail::Item };
    let detail = item.map(|item| Arc::new(wrap(item)));
    Ok(TensorType { element: ElementType::Opaque, detail, ..Default::default() })
}

fn declared_dim(dim: &DimView) -> DeclaredDim {
    match (dim.size.map(u64::try_from), dim.name) {
        (Some(Ok(size)), _) => DeclaredDim::Fixed(size),
        // Exporters write `?` for dimensions that have nothing to do with each other.
        (_, None | Some("" | "?")) => DeclaredDim::Free { stored: None },
        (_, Some(name)) => DeclaredDim::Named(name.into()),
    }
}

pub(super) fn constant_type(code: Option<i32>, dims: &[i64]) -> Result<TensorType> {
    let dims = dims.iter().map(|&size| match u64::try_from(size) {
        Ok(size) => Ok(DeclaredDim::Fixed(size)),
        Err(_) => bail!("its shape has the negative size {size}"),
    });
    tensor_type(code, Some(dims.collect::<Result<_>>()?))
}

pub(super) fn sparse_constant(sparse: &SparseTensorView) -> Result<(TensorType, Data)> {
    Ok((constant_type(sparse.values.element, &sparse.dims)?, Data::Unread))
}

pub(super) fn constant(file: &Bytes, tensor: &TensorView) -> Result<(TensorType, Data)> {
    let declared = constant_type(tensor.element, &tensor.dims)?;
    let is_small =
        |chunks: &[&[u8]]| chunks.iter().map(|chunk| chunk.len()).sum::<usize>() <= MAX_DECODED_BYTES;
    let fixed_width: &[&[u8]] = if tensor.floats.is_empty() { &tensor.doubles } else { &tensor.floats };
    let varints = [&tensor.int64s, &tensor.int32s, &tensor.uint64s].into_iter().find(|list| !list.is_empty());
    let bytes = match (tensor.raw, fixed_width, varints) {
        _ if tensor.location == Some(EXTERNAL) => Bytes::new(),
        // A packed list of floats is already the raw form.
        (Some(raw @ [_, ..]), _, _) | (_, &[raw], _) => file.slice_ref(raw),
        (_, _, Some(chunks)) if is_small(chunks) => decode_varints(chunks, declared.element)?,
        (_, chunks, _) if is_small(chunks) => chunks.concat().into(),
        _ => Bytes::new(),
    };
    let data = dense(&declared, bytes)?;
    Ok((declared, data))
}

/// Each number holds one element's bits, or one byte of packed narrower elements.
fn decode_varints(chunks: &[&[u8]], element: ElementType) -> Result<Bytes> {
    let width = element.bits().div_ceil(8).min(8) as usize;
    let mut raw = Vec::new();
    for mut chunk in chunks.iter().copied() {
        while !chunk.is_empty() {
            let number = buffa::encoding::decode_varint(&mut chunk)
                .map_err(|error| Error::new(format_args!("its data is damaged: {error}")))?;
            raw.extend(&number.to_le_bytes()[..width]);
        }
    }
    Ok(raw.into())
}
