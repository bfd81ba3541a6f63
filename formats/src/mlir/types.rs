//! MLIR types, as [`TensorType`]s.

use std::sync::Arc;

use opsplit_graph::{DeclaredDim, ElementType, Quantization, TensorType, TypeDetail};

use super::cursor::Cursor;
use crate::error::{Error, Result};
use crate::limits::{MAX_NESTING, value_bytes};
use crate::tensor::check_rank;

/// The type of an operand or result that is left out.
const NONE: &str = "none";

pub(super) fn none_type() -> TensorType {
    TensorType {
        element: ElementType::Opaque,
        detail: detail(TypeDetail::Whole(NONE.into())),
        ..Default::default()
    }
}

pub(super) fn is_none(declared: &TensorType) -> bool {
    matches!(declared.detail.as_deref(), Some(TypeDetail::Whole(text)) if text == NONE)
}

/// How the writer spells an element type that has no [`TypeDetail`].
pub(super) fn element_spelling(element: ElementType) -> &'static str {
    use ElementType::*;
    match element {
        Unknown => "!opsplit.unknown",
        Bool => "i1",
        U2 => "ui2",
        U4 => "ui4",
        U8 => "ui8",
        U16 => "ui16",
        U32 => "ui32",
        U64 => "ui64",
        F4 => "f4E2M1FN",
        F6 => "f6E2M3FN",
        F8 => "f8E4M3FN",
        C64 => "complex<f32>",
        C128 => "complex<f64>",
        String => "!tf_type.string",
        Resource => "!tf_type.resource",
        Opaque => "!tf_type.variant",
        I2 | I4 | I8 | I16 | I32 | I64 | F16 | Bf16 | F32 | F64 => element.into(),
    }
}

/// The element type nearest to a spelling.
pub(super) fn element_of(spelling: &str) -> ElementType {
    use ElementType::*;
    let head = spelling.split('<').next().unwrap_or_default();
    let integer = |bits: &str, types: [ElementType; 6]| {
        let bits: u64 = bits.parse().ok()?;
        types.into_iter().find(|element| element.bits() >= bits)
    };
    let signed = |bits| integer(bits, [I2, I4, I8, I16, I32, I64]);
    let unsigned = |bits| integer(bits, [U2, U4, U8, U16, U32, U64]);
    match head {
        "i1" => Bool,
        "index" => I64,
        "f16" => F16,
        "bf16" => Bf16,
        "f32" | "tf32" | "!quant.calibrated" => F32,
        "f64" => F64,
        "complex" if spelling.contains("f64") => C128,
        "complex" => C64,
        "!tf_type.string" | "!tf.string" | "!onnx.String" => String,
        "!tf_type.resource" | "!tf.resource" => Resource,
        "!opsplit.unknown" => Unknown,
        _ if head.starts_with("f4E") => F4,
        _ if head.starts_with("f8E") || head.starts_with("f6E") => F8,
        _ => {
            let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| head.strip_prefix(prefix));
            (after(&["i", "si", "!tf_type.qint"]).and_then(signed))
                .or_else(|| after(&["ui", "u", "!tf_type.quint"]).and_then(unsigned))
                .unwrap_or(Opaque)
        }
    }
}

fn detail(detail: TypeDetail) -> Option<Arc<TypeDetail>> {
    Some(Arc::new(detail))
}

fn held_by(container: &TensorType) -> Option<&TensorType> {
    match container.detail.as_deref()? {
        TypeDetail::Item(held) | TypeDetail::Optional(held) => Some(held),
        _ => None,
    }
}

impl<'a> Cursor<'a> {
    /// Steps over a type, and returns its text.
    pub fn skip_type(&mut self) -> Result<&'a str> {
        let (first, start) = (self.peek(), self.at);
        if first == b'(' {
            self.skip_group()?;
            self.expect_token("->")?;
            if self.peek() == b'(' {
                self.skip_group()?;
                return Ok(self.since(start));
            }
        }
        self.eat(b'!');
        if !self.peek().is_ascii_alphabetic() && self.byte() != b'_' {
            return Err(self.expected("a type"));
        }
        self.word();
        if self.byte() == b'<' {
            self.skip_group()?;
        }
        Ok(self.since(start))
    }

    pub fn value_type(&mut self) -> Result<TensorType> {
        let text = self.skip_type()?;
        if let Some(known) = self.types.get(text) {
            return self.charge(value_bytes(known)).map(|()| known.clone());
        }
        let end = self.at;
        self.at -= text.len();
        let parsed = self.nested(|cursor| cursor.new_type(text))?;
        self.at = end;
        self.charge(2 * value_bytes(&parsed))?;
        self.types.insert(text, parsed.clone());
        Ok(parsed)
    }

    /// One type, or several in parentheses.
    pub fn result_types(&mut self, types: &mut impl Extend<TensorType>) -> Result<()> {
        let mut push = |cursor: &mut Self| cursor.value_type().map(|parsed| types.extend([parsed]));
        if self.peek() == b'(' { self.list(b"()", push) } else { push(self) }
    }

    fn new_type(&mut self, text: &'a str) -> Result<TensorType> {
        let start = self.at;
        let whole = || detail(TypeDetail::Whole(text.into()));
        let is_optional = self.eat_token("!opsplit.optional");
        if is_optional || self.eat_token("!opsplit.sequence") {
            self.expect(b'<')?;
            let held = self.value_type()?;
            // Aliases nest types without nesting brackets.
            if std::iter::successors(Some(&held), |outer| held_by(outer)).nth(MAX_NESTING).is_some() {
                return Err(Error::at(start, format_args!("types nest more than {MAX_NESTING} deep")));
            }
            let detail =
                detail(if is_optional { TypeDetail::Optional(held) } else { TypeDetail::Item(held) });
            return Ok(TensorType { element: ElementType::Opaque, detail, ..Default::default() });
        }
        let container = self.word();
        if !matches!(container, "tensor" | "memref") {
            self.at = start;
            let scalar = self.element()?;
            let shape = (scalar.element != ElementType::Opaque).then(Vec::new);
            return Ok(TensorType { shape, detail: whole(), ..scalar });
        }
        self.expect(b'<')?;
        let shape = self.shape()?;
        check_rank(shape.as_ref().map_or(0, Vec::len)).map_err(|error| error.at_offset(start))?;
        let mut tensor = TensorType { shape, ..self.element()? };
        if self.eat(b',') || container != "tensor" {
            tensor.detail = whole();
        } else {
            self.expect(b'>')?;
        }
        Ok(tensor)
    }

    fn shape(&mut self) -> Result<Option<Vec<DeclaredDim>>> {
        if self.eat(b'*') {
            return self.expect(b'x').map(|()| None);
        }
        let mut dims = Vec::new();
        loop {
            dims.push(match self.peek() {
                b'0'..=b'9' => DeclaredDim::Fixed(self.integer()? as u64),
                _ if self.eat(b'?') => DeclaredDim::Free { stored: None },
                _ => return Ok(Some(dims)),
            });
            self.expect(b'x')?;
        }
    }

    fn element(&mut self) -> Result<TensorType> {
        let start = self.mark();
        if self.eat_token("!quant.uniform") {
            return self.quantized(start);
        }
        let text = self.skip_type()?;
        let is_alias = text.starts_with('!') && !text.contains(['.', '<']);
        let mut scalar = match self.types.get(text) {
            Some(aliased) if is_alias => aliased.clone(),
            None if is_alias => {
                return Err(Error::at(start, format_args!("nothing defines the type `{text}`")));
            }
            _ => TensorType { element: element_of(text), ..Default::default() },
        };
        if scalar.element == ElementType::Opaque
            && !text.contains(['!', '<', '('])
            && !is_opaque_builtin(text)
        {
            return Err(Error::at(start, format_args!("`{text}` is not a type")));
        }
        scalar.detail =
            (text != element_spelling(scalar.element)).then(|| Arc::new(TypeDetail::Element(text.into())));
        Ok(scalar)
    }

    /// `<i8<-127:127>:f32, 0.5:3>`, `<i8:f32:0, {0.5, 0.25:1}>` or `<i4:f32:{0:1, 1:32}, {{...}}>`
    fn quantized(&mut self, start: usize) -> Result<TensorType> {
        let bracket = self.mark();
        self.expect(b'<')?;
        let head_start = self.mark();
        let element = element_of(self.skip_type()?);
        self.expect(b':')?;
        self.skip_type()?;
        let head = self.since(head_start);
        let is_usual = head.strip_suffix(":f32") == Some(element.into());
        let mut spelling = (!is_usual).then_some(head);
        let is_per_axis = self.eat(b':');
        let quantization = if is_per_axis && self.peek() == b'{' {
            let mut block_size = 1;
            self.list(b"{}", |cursor| {
                cursor.integer()?;
                cursor.expect(b':')?;
                block_size = u32::try_from(cursor.integer()?).unwrap_or(1).max(block_size);
                Ok(())
            })?;
            self.at = bracket;
            self.skip_group()?;
            spelling = Some(self.since(start));
            Quantization::Blockwise { block_size }
        } else {
            self.affine(is_per_axis)?
        };
        let detail = spelling.and_then(|text| detail(TypeDetail::Element(text.into())));
        Ok(TensorType { element, shape: None, quantization: Some(Arc::new(quantization)), detail })
    }

    fn affine(&mut self, is_per_axis: bool) -> Result<Quantization> {
        let axis = is_per_axis.then(|| self.integer().map(|axis| axis as u32)).transpose()?;
        self.expect(b',')?;
        let (mut scales, mut zero_points) = (Vec::new(), Vec::new());
        let mut pair = |cursor: &mut Self| {
            scales.push(cursor.float(ElementType::F64)?);
            zero_points.push(if cursor.eat(b':') { cursor.integer()? } else { 0 });
            Ok(())
        };
        if is_per_axis { self.list(b"{}", pair) } else { pair(self) }?;
        if scales.is_empty() {
            return Err(Error::at(self.at, "a quantised type needs a scale"));
        }
        self.expect(b'>')?;
        Ok(Quantization::Affine { scales, zero_points, axis })
    }
}

/// Builtin types that no [`ElementType`] stands for.
fn is_opaque_builtin(text: &str) -> bool {
    let width = text.trim_start_matches(['s', 'u']).strip_prefix('i');
    matches!(text, "none" | "f80" | "f128") || width.is_some_and(|bits| bits.parse::<u32>().is_ok())
}
