//! Parses MLIR text into the IR, in one pass.

mod custom;
mod link;
mod location;
mod module;
mod op;
mod scopes;
mod tfl;
mod unknown;

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use opsplit_graph::{FuncId, Model, OpId, Span};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::cursor::Cursor;
use super::source::{Piece, Text};
use crate::error::{Error, Result, bail};
use crate::limits::Budget;
use location::Locations;
use scopes::Scopes;

const GROWTH: usize = 128;

struct Parser<'a> {
    cursor: Cursor<'a>,
    scopes: Scopes<'a>,
    source: Text,
    /// What each op name met so far means.
    op_types: FxHashMap<&'a str, Rc<op::OpType<'a>>>,
    /// The functions that have a symbol, in the order of the text.
    symbols: Vec<module::Symbol>,
    /// Symbols that are declared without a body.
    declarations: Vec<SmolStr>,
    calls: Vec<Call>,
    locations: Locations<'a>,
    has_tflite_attributes: bool,
    /// Whether an unknown custom form was met, whose results' types only their uses state for certain.
    has_guessed_types: bool,
}

/// An op whose attributes name functions that may be defined further on.
struct Call {
    function: FuncId,
    op: OpId,
    attributes: &'static [&'static str],
    at: usize,
}

/// One model for each `// -----` chunk that defines a function.
pub(crate) fn read_chunks(file: &Bytes) -> Result<Vec<Model>> {
    if file.starts_with(b"ML\xefR") {
        bail!("this is MLIR bytecode; print it as text first");
    }
    let transcoded;
    let (file, text) = match opsplit_text::decode(file).map_err(Error::new)? {
        Cow::Borrowed(text) => (file.slice_ref(text.as_bytes()), text),
        Cow::Owned(text) => {
            transcoded = Bytes::from(text);
            (transcoded.clone(), str::from_utf8(&transcoded).map_err(Error::new)?)
        }
    };
    let budget = Rc::new(Budget::new(text.len(), GROWTH));
    let models = chunks(text).into_iter().map(|chunk| read_chunk(&file, text, chunk, &budget));
    let mut models: Vec<_> =
        models.filter_map(Result::transpose).collect::<Result<_>>().map_err(|error| error.in_text(&file))?;
    models.iter_mut().for_each(qualify_names);
    if models.is_empty() {
        bail!("the file defines no function");
    }
    Ok(models)
}

/// SSA names repeat in each function and region. So that a flag can name one op, `%0` in graph 3 is `%0@3`.
fn qualify_names(model: &mut Model) {
    for (graph, function) in model.functions.values_mut().enumerate().skip(1) {
        for op in function.ops.values_mut().filter(|op| op.name.starts_with('%')) {
            op.name = smol_str::format_smolstr!("{}@{graph}", op.name);
        }
    }
}

/// A marker splits the text only where it has a line to itself, so never inside a string.
fn chunks(text: &str) -> Vec<Range<usize>> {
    const MARKER: &str = "// -----";
    let is_blank = |line: &mut dyn Iterator<Item = u8>| {
        line.take_while(|&byte| byte != b'\n').all(|byte| byte.is_ascii_whitespace())
    };
    let mut starts = vec![0];
    starts.extend(memchr::memmem::find_iter(text.as_bytes(), MARKER).filter(|&at| {
        is_blank(&mut text[..at].bytes().rev()) && is_blank(&mut text[at + MARKER.len()..].bytes())
    }));
    starts.push(text.len());
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn read_chunk(file: &Bytes, text: &str, chunk: Range<usize>, budget: &Rc<Budget>) -> Result<Option<Model>> {
    let mut parser = Parser {
        cursor: Cursor::new(file, &text[..chunk.end], chunk.start, budget.clone()),
        scopes: Scopes::new(budget.clone()),
        source: Text { file: file.clone(), ..Default::default() },
        op_types: FxHashMap::default(),
        symbols: Vec::new(),
        declarations: Vec::new(),
        calls: Vec::new(),
        locations: Locations::default(),
        has_tflite_attributes: false,
        has_guessed_types: false,
    };
    parser.top_level()?;
    (!parser.symbols.is_empty()).then(|| parser.link()).transpose()
}

impl Parser<'_> {
    fn keep(&mut self, pieces: impl IntoIterator<Item = Piece>) -> Span {
        let start = self.source.pieces.len();
        self.source.pieces.extend(pieces);
        Span { start, end: self.source.pieces.len() }
    }
}
