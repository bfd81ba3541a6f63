//! Op attributes, kept as their format spells them.

use bytes::Bytes;
use smol_str::SmolStr;

use crate::{Data, TensorType};

#[derive(Clone, Debug, PartialEq)]
pub enum Attr {
    /// Integers and booleans.
    Int(i64),
    Float(f64),
    /// Strings, and enum members by name, such as `SAME` or `RELU6`.
    Text(SmolStr),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Texts(Vec<SmolStr>),
    Tensor(Box<(TensorType, Data)>),
    Bytes(Bytes),
    /// Inside an ONNX function: the value of the caller's attribute of this name.
    Ref(SmolStr),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attrs(pub Vec<(SmolStr, Attr)>);

impl Attrs {
    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// About what a copy takes.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(_, attr)| attr.bytes()).sum()
    }

    pub fn set(&mut self, name: &str, value: Attr) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name.into(), value)),
        }
    }
}

impl Attr {
    /// About what a copy takes, as an entry of [`Attrs`]. Copies share their texts and tensors' data.
    pub fn bytes(&self) -> usize {
        let own = match self {
            Self::Ints(items) => size_of_val(&items[..]),
            Self::Floats(items) => size_of_val(&items[..]),
            Self::Texts(items) => size_of_val(&items[..]),
            Self::Tensor(tensor) => size_of_val(&**tensor) + tensor.0.shape.as_deref().map_or(0, size_of_val),
            _ => 0,
        };
        size_of::<(SmolStr, Self)>() + own
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            _ => self.as_int().map(|value| value as f64),
        }
    }

    /// A single integer is a list of one.
    pub fn as_ints(&self) -> Option<&[i64]> {
        match self {
            Self::Ints(values) => Some(values),
            Self::Int(value) => Some(std::slice::from_ref(value)),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl From<i64> for Attr {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<f64> for Attr {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<&str> for Attr {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<const N: usize> From<[i64; N]> for Attr {
    fn from(values: [i64; N]) -> Self {
        Self::Ints(values.into())
    }
}
