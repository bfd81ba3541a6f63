//! Prints strings, numbers, types and constants.

use std::fmt::{self, Display, Formatter, Write, from_fn};

use opsplit_graph::{Data, DeclaredDim, ElementType, Quantization, TensorType, TypeDetail};

use crate::mlir::cursor::is_word_byte;
use crate::mlir::types::{element_of, element_spelling};
use crate::tensor::{byte_size, element_count};

/// Constants up to this size print as numbers, and are never elided.
pub(super) const MAX_SMALL_ELEMENTS: u64 = 16;

pub(super) fn joined<I: IntoIterator<Item: Display> + Clone>(items: I) -> impl Display {
    from_fn(move |f| {
        let mut separator = "";
        items.clone().into_iter().try_for_each(|item| {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            item.fmt(f)
        })
    })
}

pub(super) fn quoted(text: impl AsRef<[u8]>) -> impl Display {
    from_fn(move |f| {
        f.write_char('"')?;
        for &byte in text.as_ref() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    })
}

/// Bare where MLIR allows it.
pub(super) fn identifier(name: &str) -> impl Display {
    let is_bare = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(is_word_byte);
    from_fn(move |f| if is_bare { f.write_str(name) } else { quoted(name).fmt(f) })
}

/// The shortest digits that read back as the same `f32` or `f64`.
pub(super) fn float(value: f64, is_single: bool) -> impl Display {
    from_fn(move |f| {
        let text = match (value.is_finite(), is_single) {
            (false, true) => return write!(f, "0x{:08X}", (value as f32).to_bits()),
            (false, false) => return write!(f, "0x{:016X}", value.to_bits()),
            (true, true) => format!("{:?}", value as f32),
            (true, false) => format!("{value:?}"),
        };
        // MLIR needs the point.
        f.write_str(&if text.contains('.') { text } else { text.replace('e', ".0e") })
    })
}

pub(super) fn hex(bytes: impl IntoIterator<Item = u8> + Clone) -> impl Display {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    from_fn(move |f| {
        f.write_str("\"0x")?;
        let mut bytes = bytes.clone().into_iter();
        let mut block = [[0; 2]; 2048];
        loop {
            let pairs = block.iter_mut().zip(&mut bytes);
            let filled = pairs
                .map(|(pair, byte)| *pair = [byte >> 4, byte & 15].map(|half| DIGITS[usize::from(half)]))
                .count();
            f.write_str(str::from_utf8(block[..filled].as_flattened()).expect("digits are ASCII"))?;
            if filled < block.len() {
                return f.write_char('"');
            }
        }
    })
}

pub(super) fn value_type(declared: &TensorType) -> impl Display {
    from_fn(move |f| write_type(f, declared))
}

fn write_type(f: &mut Formatter, declared: &TensorType) -> fmt::Result {
    let spelling = match declared.detail.as_deref() {
        Some(TypeDetail::Whole(text)) => return f.write_str(text),
        Some(TypeDetail::Optional(held)) => return write!(f, "!opsplit.optional<{}>", value_type(held)),
        Some(TypeDetail::Item(item)) => return write!(f, "!opsplit.sequence<{}>", value_type(item)),
        Some(TypeDetail::Element(text)) => Some(text.as_str()),
        None => None,
    };
    f.write_str(if declared.shape.is_some() { "tensor<" } else { "tensor<*x" })?;
    for dim in declared.shape.iter().flatten() {
        match dim {
            DeclaredDim::Fixed(size) => write!(f, "{size}x")?,
            _ => f.write_str("?x")?,
        }
    }
    match (spelling, affine(declared)) {
        (Some(text), _) if !is_quantized_head(text) => f.write_str(text)?,
        (head, Some((scales, zero_points, axis))) => {
            let storage: &str = declared.element.into();
            match head.filter(|head| head.split(':').next().map(element_of) == Some(declared.element)) {
                Some(head) => write!(f, "!quant.uniform<{head}")?,
                None => write!(f, "!quant.uniform<{storage}:f32")?,
            }
            let pairs =
                joined(scales.iter().zip(zero_points).map(|(&scale, &zero)| scale_and_zero(scale, zero)));
            match axis {
                Some(axis) => write!(f, ":{axis}, {{{pairs}}}>")?,
                None => write!(f, ", {pairs}>")?,
            }
        }
        _ => f.write_str(element_spelling(declared.element))?,
    }
    f.write_char('>')
}

/// Such as `i8<-127:127>:f32`, which a scale must follow.
fn is_quantized_head(spelling: &str) -> bool {
    spelling.contains(':') && !spelling.starts_with('!')
}

/// The quantisation, where MLIR can state it: for integers of up to 32 bits.
pub(super) fn affine(declared: &TensorType) -> Option<(&[f64], &[i64], Option<u32>)> {
    use ElementType::*;
    let Quantization::Affine { scales, zero_points, axis } = declared.quantization.as_deref()? else {
        return None;
    };
    // Old files give a bias the channel axis of its filter.
    let is_vector = declared.shape.as_ref().is_some_and(|dims| dims.len() == 1);
    let axis = axis.map(|axis| if is_vector { 0 } else { axis });
    let is_stated = matches!(declared.element, I2 | I4 | I8 | I16 | I32 | U2 | U4 | U8 | U16 | U32)
        || declared.detail.is_some();
    is_stated.then_some((scales, zero_points, axis))
}

fn scale_and_zero(scale: f64, zero_point: i64) -> impl Display {
    // Channels that are all zeros can have a scale of zero, which MLIR refuses.
    let scale = float(if scale == 0.0 { f32::MIN_POSITIVE.into() } else { scale }, false);
    from_fn(move |f| if zero_point == 0 { scale.fmt(f) } else { write!(f, "{scale}:{zero_point}") })
}

/// The type of a constant's elements as stored: of fixed shape, and signless where quantised.
fn storage_type(declared: &TensorType) -> TensorType {
    use ElementType::*;
    let size = |dim: &DeclaredDim| match *dim {
        DeclaredDim::Fixed(size) | DeclaredDim::Free { stored: Some(size) } => DeclaredDim::Fixed(size),
        _ => DeclaredDim::Fixed(1),
    };
    let shape = Some(declared.shape.iter().flatten().map(size).collect());
    if affine(declared).is_none() {
        let detail = declared.detail.clone().filter(|detail| matches!(**detail, TypeDetail::Element(_)));
        return TensorType { element: declared.element, shape, quantization: None, detail };
    }
    let signless =
        [I2, I4, I8, I16, I32].into_iter().find(|element| element.bits() == declared.element.bits());
    TensorType { element: signless.unwrap_or(declared.element), shape, ..Default::default() }
}

/// `dense<...> : type`, streamed.
pub(super) fn constant(declared: &TensorType, data: &Data, elide: bool) -> impl Display {
    from_fn(move |f| {
        let stored = storage_type(declared);
        let count = element_count(&stored).unwrap_or(0);
        let is_whole = |bytes: &[u8]| byte_size(&stored).is_some_and(|size| size <= bytes.len() as u64);
        match data {
            _ if count == 0 => f.write_str("dense<>")?,
            Data::Splat(bytes) if stored.element.bits() <= 8 * bytes.len() as u64 => {
                match is_numeric(&stored) {
                    true => write!(f, "dense<{}>", number(stored.element, bytes, 0))?,
                    false => write!(f, "dense<{}>", hex(bytes.iter().copied()))?,
                }
            }
            Data::Raw(bytes) if stored.element == ElementType::String => match tflite_strings(bytes, count) {
                Some(strings) => write!(f, "dense<{}>", nested(&stored, |index| quoted(strings[index])))?,
                None => f.write_str(ELIDED)?,
            },
            Data::Raw(bytes) if is_whole(bytes) && (!elide || count <= MAX_SMALL_ELEMENTS) => {
                write_elements(f, &stored, bytes, count as usize)?;
            }
            _ => f.write_str(ELIDED)?,
        }
        write!(f, " : {}", value_type(&stored))
    })
}

const ELIDED: &str = "dense_resource<__elided__>";

fn is_numeric(stored: &TensorType) -> bool {
    use ElementType::{C64, C128, F4, F6, F8};
    !matches!(stored.element, F4 | F6 | F8 | C64 | C128)
}

fn write_elements(f: &mut Formatter, stored: &TensorType, bytes: &[u8], count: usize) -> fmt::Result {
    let (element, bits) = (stored.element, stored.element.bits() as usize);
    if element == ElementType::Bool || count as u64 <= MAX_SMALL_ELEMENTS && is_numeric(stored) {
        write!(f, "dense<{}>", nested(stored, |index| number(element, bytes, index)))
    } else if bits < 8 {
        // MLIR gives each narrow element a byte.
        write!(f, "dense<{}>", hex((0..count).map(|index| element_bits(bytes, bits, index) as u8)))
    } else {
        write!(f, "dense<{}>", hex(bytes[..count * bits / 8].iter().copied()))
    }
}

fn element_bits(bytes: &[u8], bits: usize, index: usize) -> u64 {
    let mut word = [0; 8];
    word[..bits.div_ceil(8)].copy_from_slice(&bytes[index * bits / 8..][..bits.div_ceil(8)]);
    u64::from_le_bytes(word) >> (index * bits % 8) & u64::MAX >> (64 - bits)
}

fn number(element: ElementType, bytes: &[u8], index: usize) -> impl Display {
    use ElementType::*;
    let unused = 64 - element.bits();
    let bits = element_bits(bytes, element.bits() as usize, index);
    from_fn(move |f| match element {
        Bool => (bits != 0).fmt(f),
        I2 | I4 | I8 | I16 | I32 | I64 => ((bits << unused) as i64 >> unused).fmt(f),
        F32 => float(f32::from_bits(bits as u32).into(), true).fmt(f),
        F64 => float(f64::from_bits(bits), false).fmt(f),
        F16 | Bf16 => write!(f, "0x{bits:04X}"),
        _ => bits.fmt(f),
    })
}

/// Elements in brackets, one level for each dimension.
fn nested<D: Display>(stored: &TensorType, element: impl Fn(usize) -> D) -> impl Display {
    let mut block = 1;
    let sizes = stored.shape.iter().flatten().rev().filter_map(|dim| match dim {
        DeclaredDim::Fixed(size) => Some(*size as usize),
        _ => None,
    });
    let blocks: Vec<usize> = sizes
        .map(|size| {
            block *= size;
            block
        })
        .collect();
    from_fn(move |f| {
        let edges = |index: usize| blocks.iter().filter(move |&&block| index.is_multiple_of(block));
        for index in 0..block {
            f.write_str(if index == 0 { "" } else { ", " })?;
            edges(index).try_for_each(|_| f.write_char('['))?;
            element(index).fmt(f)?;
            edges(index + 1).try_for_each(|_| f.write_char(']'))?;
        }
        Ok(())
    })
}

/// TFLite stores a count, the offset of each string and of the end, then the strings.
fn tflite_strings(bytes: &[u8], count: u64) -> Option<Vec<&[u8]>> {
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?) as usize);
    let stored = word(0).filter(|&stored| stored as u64 == count)?;
    (1..=stored).map(|index| bytes.get(word(index)?..word(index + 1)?)).collect()
}
