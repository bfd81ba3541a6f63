//! Reads a FlexBuffer map as attributes.
//!
//! Custom options are arbitrary bytes, on which the `flexbuffers` crate's reader can panic.

use opsplit_graph::Attr;
use smol_str::SmolStr;

use super::flatbuffer::{Buffer, ITEM_COST};

/// Longer strings and vectors are payloads rather than settings, and stay unread.
const MAX_LENGTH: usize = 4096;

/// The numbers, strings and flat vectors of a map. `None` if `bytes` is not a FlexBuffer map.
pub(super) fn read_map(bytes: &[u8], file: &Buffer) -> Option<Vec<(SmolStr, Attr)>> {
    let flex = Flex { bytes, file };
    let &[.., packed, root_width] = bytes else { return None };
    if packed >> 2 != MAP {
        return None;
    }
    let root_width = usize::from(root_width);
    let values = flex.follow(bytes.len().checked_sub(2 + root_width)?, root_width)?;
    let width = 1 << (packed & 3);
    let length = flex.length(values, width)?;
    let keys = flex.follow(values.checked_sub(3 * width)?, width)?;
    let key_width = usize::try_from(flex.unsigned(values - 2 * width, width)?).ok()?;
    let mut attrs = Vec::new();
    for index in 0..length {
        let key = flex.key(flex.follow(keys.checked_add(index.checked_mul(key_width)?)?, key_width)?)?;
        let packed = *bytes.get(values + length * width + index)?;
        attrs.extend(flex.value(values + index * width, width, packed).map(|value| (key, value)));
    }
    Some(attrs)
}

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const KEY: u8 = 4;
const STRING: u8 = 5;
const INDIRECT_INT: u8 = 6;
const INDIRECT_FLOAT: u8 = 8;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const INT_VECTOR: u8 = 11;
const KEY_VECTOR: u8 = 14;
const INT_PAIR: u8 = 16;
const FLOAT_QUAD: u8 = 24;
const BOOL: u8 = 26;
const BOOL_VECTOR: u8 = 36;

struct Flex<'a> {
    bytes: &'a [u8],
    file: &'a Buffer<'a>,
}

impl Flex<'_> {
    fn unsigned(&self, at: usize, width: usize) -> Option<u64> {
        let mut word = [0; 8];
        word.get_mut(..width)?.copy_from_slice(self.bytes.get(at..)?.get(..width)?);
        width.is_power_of_two().then(|| u64::from_le_bytes(word))
    }

    fn follow(&self, at: usize, width: usize) -> Option<usize> {
        at.checked_sub(self.unsigned(at, width)?.try_into().ok()?)
    }

    fn length(&self, at: usize, width: usize) -> Option<usize> {
        let length = self.unsigned(at.checked_sub(width)?, width)?;
        (length <= MAX_LENGTH as u64).then_some(length as usize)
    }

    fn text(&self, at: usize, length: usize) -> Option<SmolStr> {
        self.file.charge(length).ok()?;
        str::from_utf8(self.bytes.get(at..at + length)?).ok().map(SmolStr::new)
    }

    fn key(&self, at: usize) -> Option<SmolStr> {
        self.text(at, self.bytes.get(at..)?.iter().take(MAX_LENGTH).position(|&byte| byte == 0)?)
    }

    /// `packed` holds the value's type and, for one behind an offset, its own width.
    fn scalar(&self, at: usize, width: usize, packed: u8) -> Option<Attr> {
        self.file.charge(ITEM_COST).ok()?;
        let (word, own_width) = (self.unsigned(at, width)?, 1 << (packed & 3));
        let unused_bits = 64 - 8 * width;
        Some(match packed >> 2 {
            INT => Attr::Int((word << unused_bits) as i64 >> unused_bits),
            UINT | BOOL => Attr::Int(word as i64),
            FLOAT if width == 4 => Attr::Float(f32::from_bits(word as u32).into()),
            FLOAT if width == 8 => Attr::Float(f64::from_bits(word)),
            KEY => Attr::Text(self.key(self.follow(at, width)?)?),
            STRING => {
                let start = self.follow(at, width)?;
                Attr::Text(self.text(start, self.length(start, own_width)?)?)
            }
            kind @ INDIRECT_INT..=INDIRECT_FLOAT => {
                self.scalar(self.follow(at, width)?, own_width, (kind - INDIRECT_INT + INT) << 2)?
            }
            _ => return None,
        })
    }

    fn value(&self, at: usize, width: usize, packed: u8) -> Option<Attr> {
        let (fixed_length, item_kind) = match packed >> 2 {
            VECTOR => (None, None),
            kind @ INT_VECTOR..=KEY_VECTOR => (None, Some(kind - INT_VECTOR + INT)),
            kind @ INT_PAIR..=FLOAT_QUAD => {
                (Some(2 + (kind - INT_PAIR) / 3), Some(INT + (kind - INT_PAIR) % 3))
            }
            BOOL_VECTOR => (None, Some(BOOL)),
            _ => return self.scalar(at, width, packed),
        };
        let (start, width) = (self.follow(at, width)?, 1 << (packed & 3));
        let length = fixed_length.map(usize::from).or_else(|| self.length(start, width))?;
        let items = (0..length).map(|index| {
            let stored_kind = || self.bytes.get(start + length * width + index).copied();
            self.scalar(start + index * width, width, item_kind.map(|kind| kind << 2).or_else(stored_kind)?)
        });
        crate::tensor::list(items.collect::<Option<_>>()?)
    }
}
