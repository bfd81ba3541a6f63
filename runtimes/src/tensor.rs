//! The values that a model takes and gives.

use bytes::Bytes;
use half::{bf16, f16};
use opsplit_graph::ElementType;
use serde::{Deserialize, Serialize};

/// A dense tensor of booleans, integers or floats of 8 bits and more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tensor {
    #[serde(with = "by_name")]
    element: ElementType,
    shape: Vec<u64>,
    bytes: Bytes,
}

/// A tensor that repeats a short stretch of elements, and so is quick to make and to send.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repeating {
    stretch: Tensor,
    shape: Vec<u64>,
}

impl Repeating {
    /// A prime, so that no two rows of a usual width are alike.
    const STRETCH: u64 = 16_381;

    pub(crate) fn from_fn(element: ElementType, shape: &[u64], next: impl FnMut() -> f64) -> Option<Self> {
        let elements = Tensor::size_of(element, shape)? as u64 * 8 / element.bits();
        let stretch = Tensor::from_fn(element, &[elements.clamp(1, Self::STRETCH)], next)?;
        Some(Self { stretch, shape: shape.to_vec() })
    }

    pub(crate) fn in_full(&self) -> Option<Tensor> {
        let Tensor { element, bytes, .. } = &self.stretch;
        let size = Tensor::size_of(*element, &self.shape)?;
        let mut bytes = bytes.repeat(size.div_ceil(bytes.len()));
        bytes.truncate(size);
        Tensor::from_bytes(*element, &self.shape, bytes)
    }
}

/// Converts one element, in little-endian bytes, to and from a number.
struct Codec {
    read: fn(&[u8]) -> f64,
    write: fn(f64, &mut Vec<u8>),
}

fn codec(element: ElementType) -> Option<Codec> {
    macro_rules! codec {
        ($type:ty) => {
            codec!($type, |value| value as f64, |number| number as $type)
        };
        ($type:ty, $widen:expr, $narrow:expr) => {
            Codec {
                read: |bytes| $widen(<$type>::from_le_bytes(bytes.try_into().expect("one element"))),
                write: |number, out| out.extend($narrow(number).to_le_bytes()),
            }
        };
    }
    Some(match element {
        ElementType::Bool => codec!(u8, f64::from, |number| u8::from(number != 0.0)),
        ElementType::I8 => codec!(i8),
        ElementType::I16 => codec!(i16),
        ElementType::I32 => codec!(i32),
        ElementType::I64 => codec!(i64),
        ElementType::U8 => codec!(u8),
        ElementType::U16 => codec!(u16),
        ElementType::U32 => codec!(u32),
        ElementType::U64 => codec!(u64),
        ElementType::F16 => codec!(f16, f16::to_f64, f16::from_f64),
        ElementType::Bf16 => codec!(bf16, bf16::to_f64, bf16::from_f64),
        ElementType::F32 => codec!(f32),
        ElementType::F64 => codec!(f64, f64::from, f64::from),
        _ => return None,
    })
}

impl Tensor {
    /// The size of a tensor; `None` for other element types, and on overflow.
    pub fn size_of(element: ElementType, shape: &[u64]) -> Option<usize> {
        codec(element)?;
        let size = shape.iter().try_fold(element.bits() / 8, |size, &dim| size.checked_mul(dim))?;
        usize::try_from(size).ok()
    }

    /// From little-endian elements in row-major order, which must fill the shape exactly.
    pub fn from_bytes(element: ElementType, shape: &[u64], bytes: impl Into<Bytes>) -> Option<Self> {
        let bytes = bytes.into();
        (Self::size_of(element, shape)? == bytes.len()).then(|| Self {
            element,
            shape: shape.to_vec(),
            bytes,
        })
    }

    /// From a number for each element in row-major order, converted as `as` does. `None` if memory is short.
    pub fn from_fn(element: ElementType, shape: &[u64], mut next: impl FnMut() -> f64) -> Option<Self> {
        let (size, codec) = (Self::size_of(element, shape)?, codec(element)?);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        while bytes.len() < size {
            (codec.write)(next(), &mut bytes);
        }
        Self::from_bytes(element, shape, bytes)
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn numbers(&self) -> impl Iterator<Item = f64> + '_ {
        let codec = codec(self.element).expect("checked when the tensor was made");
        self.bytes.chunks_exact(self.element.bits() as usize / 8).map(codec.read)
    }
}

mod by_name {
    use opsplit_graph::ElementType;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(element: &ElementType, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(element)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<ElementType, D::Error> {
        String::deserialize(source)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn numbers_survive_every_element_type() {
        let mut kinds = 0;
        for &element in ElementType::VARIANTS {
            let mut numbers = [1.0, 0.0, 100.0].into_iter();
            let Some(tensor) = Tensor::from_fn(element, &[3, 1], || numbers.next().unwrap()) else {
                continue;
            };
            let last = if element == ElementType::Bool { 1.0 } else { 100.0 };
            assert_eq!(tensor.numbers().collect::<Vec<_>>(), [1.0, 0.0, last], "{element}");
            kinds += 1;
        }
        assert_eq!(kinds, 13);
    }

    #[test]
    fn a_repeating_tensor_fills_its_shape() {
        for columns in [0, 5, Repeating::STRETCH] {
            let mut numbers = (0..).map(f64::from);
            let short = Repeating::from_fn(ElementType::I32, &[3, columns], || numbers.next().unwrap());
            let expected = (0..3 * columns).map(|index| (index % Repeating::STRETCH) as f64);
            assert!(short.unwrap().in_full().unwrap().numbers().eq(expected));
        }
    }

    #[test]
    fn bytes_must_fill_the_shape() {
        assert!(Tensor::from_bytes(ElementType::F32, &[2], vec![0; 7]).is_none());
        assert!(Tensor::from_bytes(ElementType::F32, &[1 << 62], Vec::new()).is_none());
        assert!(Tensor::from_bytes(ElementType::F32, &[0, 4], Vec::new()).is_some());
    }
}
