//! MLIR attributes, as [`Attr`]s.
//!
//! A dictionary or a StableHLO record becomes one attribute for each field, named `outer/field`. An attribute that
//! no [`Attr`] can hold becomes [`Attr::Bytes`] of its text.

use bytes::Bytes;
use opsplit_graph::{Attr, Data, ElementType};
use smol_str::{SmolStr, format_smolstr};

use super::cursor::Cursor;
use super::dense::{float_value, hex_bytes, integer_value};
use crate::error::{Error, Result};
use crate::tensor::{list, text_or_bytes};

pub(super) type Fields = Vec<(SmolStr, Attr)>;

#[derive(Clone)]
pub(super) enum Parsed {
    One(Attr),
    Fields(Fields),
}

impl Parsed {
    pub fn flatten_into(self, name: SmolStr, out: &mut Fields) {
        match self {
            Self::One(attr) => out.push((name, attr)),
            Self::Fields(fields) => {
                out.extend(fields.into_iter().map(|(field, attr)| (format_smolstr!("{name}/{field}"), attr)));
            }
        }
    }

    /// Whether an alias may stand for it. Each use makes a copy, so larger values would multiply.
    fn is_small(&self) -> bool {
        const MAX_ITEMS: usize = 64;
        let items = |attr: &Attr| match attr {
            Attr::Ints(items) => items.len(),
            Attr::Floats(items) => items.len(),
            Attr::Texts(items) => items.len(),
            _ => 1,
        };
        match self {
            Self::One(attr) => items(attr) <= MAX_ITEMS,
            Self::Fields(fields) => {
                fields.iter().map(|(name, attr)| name.len() / 16 + items(attr)).sum::<usize>() <= MAX_ITEMS
            }
        }
    }
}

impl<'a> Cursor<'a> {
    /// `name = value`, or a name alone, which reads as 1.
    pub fn entry(&mut self) -> Result<(SmolStr, Parsed)> {
        let name = self.name()?;
        self.entry_value(&name).map(|value| (name, value))
    }

    pub fn entry_value(&mut self, name: &str) -> Result<Parsed> {
        let value = if self.eat(b'=') { self.attribute()? } else { Parsed::One(Attr::Int(1)) };
        // Each field will get the name as a prefix.
        self.charge(match &value {
            Parsed::One(attr) => attr.bytes(),
            Parsed::Fields(fields) => {
                fields.iter().map(|(field, attr)| name.len() + field.len() + attr.bytes()).sum()
            }
        })?;
        Ok(value)
    }

    pub fn fields(&mut self, brackets: &[u8; 2]) -> Result<Fields> {
        let mut fields = Vec::new();
        self.list(brackets, |cursor| {
            cursor.entry().map(|(name, value)| value.flatten_into(name, &mut fields))
        })?;
        Ok(fields)
    }

    /// What follows `#name =` or `!name =`.
    pub fn define_alias(&mut self, name: &'a str) -> Result<()> {
        if name.starts_with('!') {
            let aliased = self.value_type()?;
            self.types.insert(name, aliased);
        } else {
            let start = self.mark();
            let value = Some(self.attribute()?).filter(Parsed::is_small);
            self.attribute_aliases.insert(name, value.unwrap_or(Parsed::One(self.opaque(start))));
        }
        Ok(())
    }

    pub fn attribute(&mut self) -> Result<Parsed> {
        let (first, start) = (self.peek(), self.at);
        Ok(Parsed::One(match first {
            b'"' => {
                let raw = self.string()?;
                let attr = match str::from_utf8(&raw) {
                    Ok(short) if raw.len() < 256 => Attr::Text(short.into()),
                    _ => text_or_bytes(Bytes::copy_from_slice(&raw)),
                };
                self.skip_attribute_type()?;
                attr
            }
            b'-' | b'0'..=b'9' => {
                let literal = self.number()?;
                let element = self.eat(b':').then(|| self.skip_type()).transpose()?;
                number(literal, element)
                    .ok_or_else(|| Error::at(start, "this is not a number of its type"))?
            }
            b'[' => self.nested(Self::array)?.unwrap_or_else(|| self.opaque(start)),
            b'{' => return self.nested(|cursor| cursor.fields(b"{}")).map(Parsed::Fields),
            b'@' => {
                let mut symbol = Attr::Text(self.symbol()?);
                while self.eat_token("::") {
                    self.symbol()?;
                    symbol = self.opaque(start);
                }
                symbol
            }
            b'#' => return self.nested(Self::dialect_attribute),
            _ => self.keyword_attribute()?,
        }))
    }

    fn opaque(&self, start: usize) -> Attr {
        Attr::Bytes(self.file.slice_ref(self.since(start).as_bytes()))
    }

    fn skip_attribute_type(&mut self) -> Result<()> {
        if self.eat(b':') {
            self.skip_type()?;
        }
        Ok(())
    }

    fn array(&mut self) -> Result<Option<Attr>> {
        let mut items = Some(Vec::new());
        self.list(b"[]", |cursor| {
            match (cursor.attribute()?, &mut items) {
                // A list of lists is kept only as text.
                (Parsed::One(item @ (Attr::Int(_) | Attr::Float(_) | Attr::Text(_))), Some(items)) => {
                    cursor.charge(size_of::<Attr>())?;
                    items.push(item)
                }
                _ => items = None,
            }
            Ok(())
        })?;
        Ok(items.and_then(list))
    }

    fn keyword_attribute(&mut self) -> Result<Attr> {
        let start = self.at;
        let keyword = self.word();
        Ok(match keyword {
            "true" | "unit" => Attr::Int(1),
            "false" => Attr::Int(0),
            "dense" | "dense_resource" | "sparse" => {
                Attr::Tensor(Box::new(self.elements(keyword == "dense")?))
            }
            "array" => self.dense_array()?,
            "loc" | "affine_map" | "affine_set" | "strided" | "distinct" => {
                self.skip_group()?;
                if keyword == "distinct" {
                    self.skip_group()?;
                }
                self.opaque(start)
            }
            "" if !matches!(self.byte(), b'!' | b'(') => return Err(self.expected("an attribute")),
            _ => {
                self.at = start;
                Attr::Tensor(Box::new((self.value_type()?, Data::Unread)))
            }
        })
    }

    /// `<i64: 1, 2>`
    fn dense_array(&mut self) -> Result<Attr> {
        self.expect(b'<')?;
        let element = float_type(self.word());
        let (mut ints, mut floats) = (Vec::new(), Vec::new());
        let mut more = self.eat(b':');
        while more {
            match element {
                Some(element) => floats.push(self.float(element)?),
                None => ints.push(self.integer_or_bool()?),
            }
            more = self.eat(b',');
        }
        self.expect(b'>')?;
        Ok(if element.is_some() { Attr::Floats(floats) } else { Attr::Ints(ints) })
    }

    pub fn integer_or_bool(&mut self) -> Result<i64> {
        match self.peek() {
            b't' if self.eat_token("true") => Ok(1),
            b'f' if self.eat_token("false") => Ok(0),
            _ => self.integer(),
        }
    }

    fn dialect_attribute(&mut self) -> Result<Parsed> {
        let start = self.at;
        let name = self.prefixed(b'#')?;
        if self.byte() != b'<' {
            // A location's alias may be defined further on.
            return Ok(self
                .attribute_aliases
                .get(name)
                .cloned()
                .unwrap_or_else(|| Parsed::One(self.opaque(start))));
        }
        let bracket = self.at;
        let known = match name {
            "#stablehlo.conv" => return self.enclosed(Self::convolution_layout).map(Parsed::Fields),
            "#opsplit.ref" => return self.enclosed(Self::name).map(|name| Parsed::One(Attr::Ref(name))),
            "#stablehlo.dot" | "#stablehlo.gather" | "#stablehlo.scatter" | "#chlo.ragged_dot" => {
                return self.fields(b"<>").map(Parsed::Fields);
            }
            "#tfl" | "#stablehlo" | "#chlo" => self.enclosed(Self::keyword_and_value).ok(),
            _ => None,
        };
        if known.is_none() {
            self.at = bracket;
            self.skip_group()?;
        }
        self.skip_attribute_type()?;
        Ok(Parsed::One(known.unwrap_or_else(|| self.opaque(start))))
    }

    fn enclosed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'<')?;
        let inside = parse(self)?;
        self.expect(b'>').map(|()| inside)
    }

    /// `comparison_direction LT` or `const_bytes : "0x00"`
    fn keyword_and_value(&mut self) -> Result<Attr> {
        if self.word() != "const_bytes" {
            return self.name().map(Attr::Text);
        }
        self.expect(b':')?;
        let text = self.string()?;
        let bytes = hex_bytes(&text).unwrap_or_else(|| text.into());
        Ok(Attr::Bytes(bytes.into()))
    }

    /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`
    pub fn convolution_layout(&mut self) -> Result<Fields> {
        if self.eat_token("raw") {
            let mut fields = Vec::new();
            while self.peek() != b'>' {
                self.entry().map(|(name, value)| value.flatten_into(name, &mut fields))?;
                self.eat(b',');
            }
            return Ok(fields);
        }
        let mut fields = Vec::with_capacity(9);
        for (separator, letters, names) in super::stablehlo::CONVOLUTION_LAYOUT {
            if !separator.is_empty() {
                self.expect_token(separator)?;
            }
            let start = self.mark();
            let mut labels = Vec::new();
            self.list(b"[]", |cursor| {
                labels.push(cursor.word());
                Ok(())
            })?;
            let axis = |label: &str| match labels
                .iter()
                .take(crate::limits::MAX_RANK)
                .position(|&found| found == label)
            {
                Some(axis) => Ok(axis as i64),
                None => Err(Error::at(start, format_args!("this layout lacks the dimension `{label}`"))),
            };
            let spatial = (2..labels.len()).map(|index| axis(&format_smolstr!("{}", index - 2)));
            let attrs = [
                Attr::Int(axis(letters[0])?),
                Attr::Int(axis(letters[1])?),
                Attr::Ints(spatial.collect::<Result<_>>()?),
            ];
            fields.extend(names.map(SmolStr::new_static).into_iter().zip(attrs));
        }
        Ok(fields)
    }
}

fn float_type(name: &str) -> Option<ElementType> {
    match name {
        "f32" => Some(ElementType::F32),
        "f16" => Some(ElementType::F16),
        "bf16" => Some(ElementType::Bf16),
        _ => name.starts_with(['f', 't']).then_some(ElementType::F64),
    }
}

fn number(literal: &str, type_name: Option<&str>) -> Option<Attr> {
    match type_name.map_or_else(|| literal.contains('.').then_some(ElementType::F64), float_type) {
        Some(element) => float_value(literal, element).map(Attr::Float),
        None => integer_value(literal).map(Attr::Int),
    }
}
