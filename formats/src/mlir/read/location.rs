//! Locations, which give ops and values their names.

use opsplit_graph::{FuncId, Function, OpId, PrimaryMap, ValueId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::error::Result;
use crate::limits::MAX_NESTING;
use crate::mlir::cursor::Cursor;
use crate::mlir::source::{Kind, Piece};
use crate::names::Names;

/// The first name in a location, or the alias that may hold it.
#[derive(Clone)]
pub(super) enum Label<'a> {
    Name(SmolStr),
    Alias(&'a str),
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Op(OpId),
    Value(ValueId),
}

/// Aliases are mostly defined after their uses, so names are given out at the end.
#[derive(Default)]
pub(super) struct Locations<'a> {
    pub aliases: FxHashMap<&'a str, Label<'a>>,
    pub labels: Vec<(FuncId, Target, Label<'a>)>,
}

impl<'a> Cursor<'a> {
    /// Reads `loc(...)` if it comes next.
    pub(super) fn location(&mut self) -> Result<Option<(Piece, Option<Label<'a>>)>> {
        if !self.eat_token("loc") {
            return Ok(None);
        }
        let start = self.at - "loc".len();
        self.expect(b'(')?;
        let label = self.label()?;
        self.expect(b')')?;
        Ok(Some((Piece { kind: Kind::Location, range: start..self.at }, label)))
    }

    fn label(&mut self) -> Result<Option<Label<'a>>> {
        match self.peek() {
            b'#' => {
                let alias = self.prefixed(b'#')?;
                if self.byte() == b'<' {
                    self.skip_group()?;
                }
                return Ok(Some(Label::Alias(alias)));
            }
            b'"' => return self.name_or_file(),
            _ => {}
        }
        let mut first = None;
        let mut part =
            |cursor: &mut Self| cursor.nested(Self::label).map(|label| first = first.take().or(label));
        if self.eat_token("callsite") {
            self.expect(b'(')?;
            part(self)?;
            self.expect_token("at")?;
            part(self)?;
            self.expect(b')')?;
        } else if self.eat_token("fused") {
            if self.peek() == b'<' {
                self.skip_group()?;
            }
            self.list(b"[]", part)?;
        } else if !self.eat_token("unknown") {
            return Err(self.expected("a location"));
        }
        Ok(first)
    }

    /// `"name"`, `"name"(child)` or `"file":1:2 to :9`
    fn name_or_file(&mut self) -> Result<Option<Label<'a>>> {
        let name = self.name()?;
        if self.peek() == b':' {
            while self.eat(b':')
                || self.eat_token("to")
                || !self.take_while(|byte| byte.is_ascii_digit()).is_empty()
            {
                self.peek();
            }
            return Ok(None);
        }
        if self.byte() == b'(' {
            self.skip_group()?;
        }
        Ok((!name.is_empty()).then_some(Label::Name(name)))
    }
}

impl<'a> Locations<'a> {
    /// Names each op after its location, and its results likewise, kept unique within their function.
    pub fn apply(mut self, functions: &mut PrimaryMap<FuncId, Function>, cursor: &Cursor) -> Result<()> {
        self.labels.sort_by_key(|&(function, ..)| function);
        for labels in self.labels.chunk_by(|a, b| a.0 == b.0) {
            let Function { ops, values, inputs, .. } = &mut functions[labels[0].0];
            let mut names = Names::default();
            // JAX and TFLite give all arguments of a region the same location, which then names none of them.
            let mut uses = FxHashMap::<_, usize>::default();
            for (_, _, label) in labels.iter().filter(|(_, target, _)| matches!(target, Target::Value(_))) {
                *uses.entry(self.name(label)).or_default() += 1;
            }
            for &input in &*inputs {
                names.reserve(&values[input].name);
            }
            for (_, target, label) in labels {
                let Some(name) = self.name(label) else { continue };
                let named = match *target {
                    Target::Value(value) if uses[&Some(name)] == 1 && values[value].name != *name => {
                        &[Some(value)][..]
                    }
                    Target::Value(_) => &[],
                    Target::Op(op) => {
                        ops[op].name = name.clone();
                        &ops[op].outputs
                    }
                };
                for &value in named.iter().flatten() {
                    cursor.charge(name.len())?;
                    values[value].name = names.claim(name.clone());
                }
            }
        }
        Ok(())
    }

    fn name<'s>(&'s self, mut label: &'s Label<'a>) -> Option<&'s SmolStr> {
        for _ in 0..MAX_NESTING {
            match label {
                Label::Name(name) => return Some(name),
                Label::Alias(alias) => label = self.aliases.get(alias)?,
            }
        }
        None
    }
}
