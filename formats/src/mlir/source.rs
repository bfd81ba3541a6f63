//! What the reader keeps of the text, so that the writer can pass on what the IR does not express.

use std::ops::Range;

use bytes::Bytes;
use opsplit_graph::Span;
use smol_str::SmolStr;

/// Lives in [`opsplit_graph::Model::source`]. An op's or function's span is a range of `pieces`.
#[derive(Default)]
pub(crate) struct Text {
    pub(super) file: Bytes,
    pub(super) pieces: Vec<Piece>,
    /// The pieces outside any function.
    pub(super) module: Vec<Piece>,
    /// Where each op's name is, in order, with those that the IR drops or that a short form implies.
    pub(super) statements: Vec<usize>,
    /// Where each function starts, in order, with its symbol.
    pub(super) symbols: Vec<(usize, SmolStr)>,
}

#[derive(Clone)]
pub(super) struct Piece {
    pub kind: Kind,
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// An op's name without quotes, or the module's symbol.
    Name,
    /// The `{...}` inside `<{...}>`.
    Properties,
    Dictionary,
    /// The attribute in a constant's custom form.
    Value,
    Location,
    /// Marks a function that was a symbol, with the number of inputs and outputs that it had. The text is its
    /// visibility, if it stated one.
    Function {
        arity: (u32, u32),
    },
    InputAttrs(u32),
    OutputAttrs(u32),
    /// Marks a function that was a region. The text is its terminator's name, if it had one.
    Region,
    /// `#name = ...` or `!name = ...`
    Alias,
    /// `{-# ... #-}`
    Resources,
    /// Text to copy: an op of the module that is not a function, or part of an unknown custom form.
    Verbatim,
    /// The rest stand for the parts of an unknown custom form that the writer prints itself.
    Operand(u32),
    Argument {
        body: u32,
        index: u32,
    },
    Body(u32),
    AttrsSlot,
}

impl Text {
    pub(super) fn of(&self, span: Span) -> &[Piece] {
        self.pieces.get(span.start..span.end).unwrap_or_default()
    }

    /// The symbol of the function that holds an op, and how many ops come before it there, at any depth.
    pub fn statement(&self, op: Span) -> Option<(&str, usize)> {
        let at = self.of(op).iter().find(|piece| piece.kind == Kind::Name)?.range.start;
        let (start, symbol) =
            self.symbols[..self.symbols.partition_point(|&(start, _)| start < at)].last()?;
        let before = |offset| self.statements.partition_point(|&statement| statement < offset);
        Some((symbol, before(at) - before(*start)))
    }
}
