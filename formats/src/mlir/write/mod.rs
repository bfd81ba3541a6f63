//! Prints a model as MLIR text.

mod attributes;
mod dictionary;
mod function;
mod literal;
mod op;
mod spelling;
mod symbols;
mod value;

use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use opsplit_graph::{Dialect, Entry, FuncId, Model, Span};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::attribute::Fields;
use super::cursor::Cursor;
use super::dialect::Family;
use super::source::{Kind, Piece, Text};
use crate::limits::Budget;
use crate::stored::Stored;
use crate::tflite::{self, Extras};
use dictionary::Dictionary;
use symbols::Symbols;

#[derive(Clone, Copy, Debug, Default)]
pub struct MlirOptions {
    /// Print `dense_resource<__elided__>` for constants of more than 16 elements, and leave them unread.
    pub elide_constants: bool,
}

struct Writer<'a> {
    out: BufWriter<&'a mut dyn Write>,
    model: &'a Model,
    elide: bool,
    /// Empty unless the model was read from MLIR.
    source: &'a Text,
    cursor: Cursor<'a>,
    extras: Option<&'a Extras>,
    entries: FxHashMap<FuncId, Vec<&'a Entry>>,
    /// The output names of each TFLite signature, if every entry is one.
    signatures: FxHashMap<&'a str, &'a [SmolStr]>,
    symbols: Symbols,
    default_options: FxHashMap<SmolStr, Fields>,
    /// The next free `%argN` and `%N` in the function being printed.
    next_argument: u32,
    next_value: u32,
}

/// Writes `model` as one MLIR module: in the `tfl` dialect for TFLite, in generic form for ONNX.
///
/// What was read from MLIR keeps its spelling, unless it has changed since. Ops, values and functions that were
/// built in memory need only their IR: a type for each value, and a `func.call` op with one body for a call.
///
/// # Errors
/// Those of `out`, and [`io::ErrorKind::InvalidInput`] for a model that is not well formed.
pub fn write_mlir(model: &Model, out: &mut impl Write, options: MlirOptions) -> io::Result<()> {
    let no_text = Text { file: Bytes::new(), ..Default::default() };
    let kept = model.source.0.as_deref();
    let source = kept.and_then(|kept| kept.downcast_ref()).unwrap_or(&no_text);
    let extras = kept.and_then(|kept| kept.downcast_ref::<Stored>()?.tflite.as_ref());
    let mut entries = FxHashMap::<_, Vec<_>>::default();
    for entry in &model.entries {
        entries.entry(entry.function).or_default().push(entry);
    }
    let mut writer = Writer {
        out: BufWriter::with_capacity(1 << 16, out),
        model,
        elide: options.elide_constants,
        source,
        cursor: Cursor::new(
            &source.file,
            str::from_utf8(&source.file).map_err(invalid)?,
            0,
            Budget::unlimited().into(),
        ),
        extras,
        entries,
        signatures: extras.and_then(|extras| signatures(model, extras)).unwrap_or_default(),
        symbols: Symbols::default(),
        default_options: FxHashMap::default(),
        next_argument: 0,
        next_value: 0,
    };
    writer.symbols = writer.find_symbols();
    writer.module()?;
    writer.out.flush()
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.to_string())
}

fn signatures<'a>(model: &'a Model, extras: &'a Extras) -> Option<FxHashMap<&'a str, &'a [SmolStr]>> {
    let signature = |entry: &'a Entry| {
        let outputs = extras.output_names.get(&entry.name)?;
        (outputs.len() == model.functions[entry.function].outputs.len())
            .then_some((entry.name.as_str(), &outputs[..]))
    };
    model.entries.iter().map(signature).collect()
}

impl<'a> Writer<'a> {
    fn pieces(&self, span: Span) -> &'a [Piece] {
        self.source.of(span)
    }

    fn text(&self, piece: &Piece) -> &'a str {
        &self.cursor.text[piece.range.clone()]
    }

    fn find(&self, pieces: &[Piece], kind: Kind) -> Option<&'a str> {
        pieces.iter().find(|piece| piece.kind == kind).map(|piece| self.text(piece))
    }

    fn indent(&mut self, depth: usize) -> io::Result<()> {
        (0..depth).try_for_each(|_| self.out.write_all(b"  "))
    }

    fn module(&mut self) -> io::Result<()> {
        let pieces = &self.source.module;
        let of_kind = |kind| pieces.iter().filter(move |piece| piece.kind == kind);
        for alias in of_kind(Kind::Alias) {
            writeln!(self.out, "{}", self.text(alias))?;
            self.define_alias(alias).map_err(invalid)?;
        }
        self.out.write_all(b"module")?;
        if let Some(symbol) = self.find(pieces, Kind::Name) {
            write!(self.out, " {symbol}")?;
        }
        let attributes = self.module_attributes()?;
        writeln!(self.out, "{} {{", attributes.after(" attributes "))?;
        for item in of_kind(Kind::Verbatim) {
            writeln!(self.out, "  {}", self.text(item))?;
        }
        for id in std::mem::take(&mut self.symbols.order) {
            self.function(id)?;
        }
        self.out.write_all(b"}\n")?;
        if !self.elide {
            of_kind(Kind::Resources)
                .try_for_each(|resources| writeln!(self.out, "{}", self.text(resources)))?;
        }
        Ok(())
    }

    /// Source attributes must read as they did the first time, to be recognised.
    fn define_alias(&mut self, alias: &Piece) -> crate::error::Result<()> {
        self.cursor.at = alias.range.start;
        let name = self.cursor.prefixed(self.cursor.byte())?;
        self.cursor.expect(b'=')?;
        if self.cursor.eat_token("loc") { Ok(()) } else { self.cursor.define_alias(name) }
    }

    fn module_attributes(&mut self) -> io::Result<Dictionary<'a>> {
        let mut dictionary = Dictionary::default();
        for entry in self.cursor.source_entries(&self.source.module, (Family::Other, "")).map_err(invalid)? {
            dictionary.copy(&entry);
        }
        if self.model.dialect == Dialect::Tflite && self.source.file.is_empty() {
            dictionary.push("tfl.schema_version", format!("{} : i32", tflite::SCHEMA_VERSION));
        }
        if !self.signatures.is_empty() {
            dictionary.push_unit("tf_saved_model.semantics");
        }
        Ok(dictionary)
    }
}
