//! Custom forms whose grammar we do not know.
//!
//! Such an op runs to the end of its line, or further while a bracket is open or the next line plainly continues
//! it. Its text is kept, with holes for its operands, regions and attributes.

use opsplit_graph::TensorType;

use super::Parser;
use super::op::{Argument, Statement};
use crate::error::{Error, Result};
use crate::mlir::cursor::{Cursor, is_word_byte};
use crate::mlir::source::{Kind, Piece};

impl<'a> Parser<'a> {
    pub(super) fn unknown_form(&mut self, statement: &mut Statement<'a>) -> Result<()> {
        self.has_guessed_types = true;
        let mut copied = self.cursor.at;
        let mut hole = |statement: &mut Statement, kind, start: usize, end: usize| {
            statement.pieces.extend([
                Piece { kind: Kind::Verbatim, range: copied..start },
                Piece { kind, range: start..end },
            ]);
            copied = end;
        };
        let mut arguments: Vec<Argument> = Vec::new();
        let (mut depth, mut has_slot) = (0usize, false);
        while let Some(first) = self.cursor.next_in_statement(depth) {
            let start = self.cursor.at;
            let body = statement.op.bodies.len() as u32;
            match first {
                b'%' => {
                    let value = self.cursor.value_use()?;
                    let end = self.cursor.at;
                    let kind = if self.scopes.is_defined(value.name) {
                        statement.op.inputs.push(self.scopes.resolve(value)?);
                        Kind::Operand(statement.op.inputs.len() as u32 - 1)
                    } else {
                        let is_typed = depth > 0 && self.cursor.eat(b':');
                        let declared =
                            if is_typed { self.cursor.value_type()? } else { TensorType::default() };
                        arguments.push(Argument { name: value.name, at: value.at, declared });
                        Kind::Argument { body, index: arguments.len() as u32 - 1 }
                    };
                    hole(statement, kind, start, end);
                }
                b'{' if self.cursor.opens_region() => {
                    statement.op.bodies.push(self.region(&std::mem::take(&mut arguments))?);
                    hole(statement, Kind::Body(body), start, self.cursor.at);
                }
                b'{' if depth == 0 && !has_slot && !self.cursor.text[..start].trim_end().ends_with('=') => {
                    self.dictionary(statement, Kind::Dictionary)?;
                    has_slot = true;
                    hole(statement, Kind::AttrsSlot, start, self.cursor.at);
                }
                b':' if depth == 0 => {
                    if !std::mem::replace(&mut has_slot, true) {
                        hole(statement, Kind::AttrsSlot, start, start);
                    }
                    self.cursor.at += 1;
                    self.guess_types(statement, Self::signature);
                }
                b'-' if depth == 0 && self.cursor.eat_token("->") => {
                    self.guess_types(statement, |parser, statement| {
                        parser.cursor.result_types(&mut statement.types)
                    });
                }
                b'(' | b'[' => (depth, self.cursor.at) = (depth + 1, start + 1),
                b')' | b']' => (depth, self.cursor.at) = (depth.saturating_sub(1), start + 1),
                _ => self.cursor.skip_token()?,
            }
        }
        if let Some(Argument { name, at, .. }) = arguments.first() {
            return Err(Error::at(*at, format_args!("nothing before this defines `{name}`")));
        }
        statement.pieces.push(Piece { kind: Kind::Verbatim, range: copied..self.cursor.at });
        // Results that the text gives no type for, which cannot outnumber its bytes.
        let count = statement.result_count.min(self.cursor.at - statement.pieces[0].range.start);
        self.cursor
            .charge(count.saturating_sub(statement.types.len()) * size_of::<opsplit_graph::Value>())?;
        statement.types.resize(count, TensorType::default());
        Ok(())
    }

    /// Takes what follows as the results' types, if it parses as such.
    fn guess_types(&mut self, statement: &mut Statement, parse: fn(&mut Self, &mut Statement) -> Result<()>) {
        let (start, earlier) = (self.cursor.at, std::mem::take(&mut statement.types));
        if parse(self, statement).is_err() {
            (self.cursor.at, statement.types) = (start, earlier);
        }
    }

    /// Steps over the rest of an op that is only passed on.
    pub(super) fn skip_statement(&mut self) -> Result<()> {
        while self.cursor.next_in_statement(0).is_some() {
            self.cursor.skip_token()?;
        }
        self.cursor.location().map(drop)
    }
}

impl Cursor<'_> {
    /// Moves to the op's next token and returns its first byte, or stays at the op's end.
    fn next_in_statement(&mut self, depth: usize) -> Option<u8> {
        let end = self.at;
        let first = self.peek();
        let starts_line = self.since(end).contains('\n');
        let continues = matches!(first, b':' | b'-' | b'{' | b'(') && !self.rest().starts_with(b"{-#")
            || self.text[..end].ends_with([',', ':', '='])
            || starts_line && self.is_keyword_next();
        let is_location = self.rest().starts_with(b"loc(");
        if self.rest().is_empty() || depth == 0 && (first == b'}' || is_location || starts_line && !continues)
        {
            self.at = end;
            return None;
        }
        Some(first)
    }

    /// A word that cannot start an op, as it names no dialect.
    fn is_keyword_next(&mut self) -> bool {
        let start = self.at;
        let word = self.word();
        self.at = start;
        !matches!(word, "" | "return" | "call" | "func" | "module") && !word.contains('.')
    }

    fn skip_token(&mut self) -> Result<()> {
        match self.byte() {
            b'"' => drop(self.raw_string()?),
            b'<' | b'{' | b'(' | b'[' => self.skip_group()?,
            byte if is_word_byte(byte) => drop(self.word()),
            _ => self.at = self.text.ceil_char_boundary(self.at + 1),
        }
        Ok(())
    }

    /// Tells `{ ops }` from `{ name = value }`.
    fn opens_region(&mut self) -> bool {
        let start = self.at;
        self.at += 1;
        let is_region = match self.peek() {
            b'%' | b'^' => true,
            b'}' => self.since(start).contains('\n'),
            _ => self.name().is_ok_and(|name| {
                let ends_block = name.ends_with(".yield") || name.ends_with("return");
                ends_block || name.contains('.') && !matches!(self.peek(), b'=' | b',' | b'}')
            }),
        };
        self.at = start;
        is_region
    }
}
