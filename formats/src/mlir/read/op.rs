//! Blocks and ops, and the generic form of an op.

use std::rc::Rc;

use opsplit_graph::{Attr, Body, Data, Op, TensorType, Value, ValueId};
use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use super::location::Target;
use super::scopes::Use;
use super::{Call, Parser, tfl};
use crate::error::{Error, Result};
use crate::limits::check_op_count;
use crate::mlir::attribute::Fields;
use crate::mlir::cursor::Cursor;
use crate::mlir::dialect::{self, Family};
use crate::mlir::source::{Kind, Piece};
use crate::mlir::types::none_type;

/// What an op's name says, worked out once for each name.
pub(super) struct OpType<'a> {
    pub name: &'a str,
    pub family: Family,
    /// The name within its dialect.
    pub short_name: &'a str,
    pub type_name: SmolStr,
    /// The options of the TFLite builtin that it stands for, with their defaults.
    pub options: Option<Fields>,
    pub callees: &'static [&'static str],
    pub is_terminator: bool,
    /// It only makes the operand that stands for "left out".
    pub is_no_value: bool,
}

impl<'a> OpType<'a> {
    fn new(name: &'a str) -> Self {
        let (family, short_name) = dialect::split(name);
        let type_name = dialect::type_name(name, false);
        let is_builtin = family == Family::Tfl && type_name != name;
        Self {
            name,
            family,
            short_name,
            options: is_builtin.then(|| crate::tflite::default_options(&type_name)),
            type_name,
            callees: dialect::callee_attributes(name),
            is_terminator: matches!(short_name, "return" | "yield" | "Yield" | "Return"),
            is_no_value: matches!(name, "tfl.no_value" | "onnx.NoValue"),
        }
    }
}

/// An op while it is read.
pub(super) struct Statement<'a> {
    pub op_type: Rc<OpType<'a>>,
    pub op: Op,
    pub result_count: usize,
    pub types: SmallVec<[TensorType; 1]>,
    pub pieces: SmallVec<[Piece; 4]>,
}

impl Statement<'_> {
    pub fn set(&mut self, name: &'static str, attr: Attr) {
        self.op.attrs.0.push((SmolStr::new_static(name), attr));
    }
}

/// A region's argument that the op's custom form declares before the region.
pub(super) struct Argument<'a> {
    pub name: &'a str,
    pub at: usize,
    pub declared: TensorType,
}

impl<'a> Cursor<'a> {
    pub(super) fn value_use(&mut self) -> Result<Use<'a>> {
        let name = self.prefixed(b'%')?;
        let at = self.at - name.len();
        let mut index = 0;
        if self.byte() == b'#' {
            self.at += 1;
            index = self.integer()?.try_into().unwrap_or(u32::MAX);
        }
        Ok(Use { name, index, at })
    }
}

impl<'a> Parser<'a> {
    pub(super) fn op_type(&mut self, name: &'a str) -> Rc<OpType<'a>> {
        self.op_types.entry(name).or_insert_with(|| Rc::new(OpType::new(name))).clone()
    }

    pub(super) fn region(&mut self, arguments: &[Argument<'a>]) -> Result<Body> {
        self.scopes.open(self.cursor.mark())?;
        for argument in arguments {
            self.scopes.push_input(argument.name, argument.at, argument.declared.clone())?;
        }
        let terminator = self.block()?;
        self.scopes.function().span = self.keep([terminator]);
        Ok(self.scopes.close())
    }

    /// Reads `{ ops }` into the open function. Returns the name of its terminator, empty if there is none.
    pub(super) fn block(&mut self) -> Result<Piece> {
        self.cursor.expect(b'{')?;
        if self.cursor.peek() == b'^' {
            self.block_label()?;
        }
        let mut terminator = None;
        loop {
            match self.cursor.peek() {
                b'}' => break,
                b'^' => return Err(Error::at(self.cursor.at, "regions of several blocks are not supported")),
                _ if terminator.is_some() => return Err(self.cursor.expected("`}` after the terminator")),
                _ => terminator = self.op()?,
            }
        }
        self.cursor.at += 1;
        Ok(Piece { kind: Kind::Region, range: terminator.map_or(0..0, |name| name.range) })
    }

    fn block_label(&mut self) -> Result<()> {
        self.cursor.prefixed(b'^')?;
        let mut more = self.cursor.peek() == b'(' && self.cursor.open_list(b"()")?;
        while more {
            let value = self.typed_argument()?;
            if let Some((_, Some(label))) = self.cursor.location()? {
                self.locations.labels.push((self.scopes.id(), Target::Value(value), label));
            }
            more = self.cursor.continue_list(b"()")?;
        }
        self.cursor.expect(b':')
    }

    pub(super) fn argument(&mut self) -> Result<Argument<'a>> {
        let Use { name, at, .. } = self.cursor.value_use()?;
        self.cursor.expect(b':')?;
        Ok(Argument { name, at, declared: self.cursor.value_type()? })
    }

    pub(super) fn typed_argument(&mut self) -> Result<ValueId> {
        let Argument { name, at, declared } = self.argument()?;
        self.scopes.push_input(name, at, declared)
    }

    /// Returns the op's name if it is a terminator.
    fn op(&mut self) -> Result<Option<Piece>> {
        let start = self.cursor.at;
        let results = self.result_names()?;
        let is_generic = self.cursor.peek() == b'"';
        let name_at = self.cursor.at + usize::from(is_generic);
        let name = if is_generic { self.cursor.raw_string()? } else { self.cursor.word() };
        if !name.contains('.') && (is_generic || !matches!(name, "return" | "call")) {
            self.cursor.at = name_at;
            return Err(self.cursor.expected("an op such as `tfl.add`, or `}`"));
        }
        self.source.statements.push(name_at);
        let name = Piece { kind: Kind::Name, range: name_at..name_at + name.len() };
        let mut statement = Statement {
            op_type: self.op_type(&self.cursor.text[name.range.clone()]),
            op: Op::default(),
            result_count: results.iter().map(|result| result.index as usize).sum(),
            types: SmallVec::new(),
            pieces: SmallVec::new(),
        };
        statement.pieces.push(name.clone());
        if is_generic { self.generic_form(&mut statement) } else { self.custom_form(&mut statement) }?;
        let label = self.cursor.location()?.and_then(|(piece, label)| {
            statement.pieces.push(piece);
            label
        });
        if statement.op_type.is_terminator && results.is_empty() {
            let outputs =
                statement.op.inputs.into_iter().map(|value| value.unwrap_or_else(|| self.none_value()));
            self.scopes.function().outputs = outputs.collect();
            return Ok(Some(name));
        }
        let (named, typed) = (statement.result_count, statement.types.len());
        if named != typed && named != 0 {
            return Err(Error::at(
                start,
                format_args!("the op names {named} results, but its type gives {typed}"),
            ));
        }
        if statement.op_type.is_no_value {
            return results
                .iter()
                .try_for_each(|result| self.scopes.bind(result.name, result.at, None, 1))
                .map(|()| None);
        }
        self.define_results(&results, &mut statement)?;
        let (function, op) = (self.scopes.id(), self.scopes.function().ops.next_key());
        self.locations.labels.extend(label.map(|label| (function, Target::Op(op), label)));
        let attributes = statement.op_type.callees;
        if !attributes.is_empty() {
            self.calls.push(Call { function, op, attributes, at: name_at });
        }
        self.push_op(statement).map(|()| None)
    }

    /// A function's outputs cannot be left out, so a returned `none` is a constant.
    fn none_value(&mut self) -> ValueId {
        let values = &mut self.scopes.function().values;
        let name = format_smolstr!("%none#{}", values.len());
        values.push(Value { name, declared: none_type(), data: Some(Data::Unread), ..Default::default() })
    }

    /// `%a, %b:2 =`, with each one's count as its index.
    fn result_names(&mut self) -> Result<SmallVec<[Use<'a>; 1]>> {
        let mut results = SmallVec::new();
        let mut more = self.cursor.byte() == b'%';
        while more {
            let name = self.cursor.prefixed(b'%')?;
            let at = self.cursor.at - name.len();
            let count = if self.cursor.eat(b':') { self.cursor.integer()? } else { 1 };
            let index = u32::try_from(count).ok().filter(|&count| count > 0);
            results.push(Use {
                name,
                at,
                index: index.ok_or_else(|| Error::at(at, "this count is out of range"))?,
            });
            more = self.cursor.eat(b',');
            if !more {
                self.cursor.expect(b'=')?;
            }
        }
        Ok(results)
    }

    fn define_results(&mut self, results: &[Use<'a>], statement: &mut Statement) -> Result<()> {
        let mut types = statement.types.drain(..);
        for &Use { name, at, index: count } in results {
            let first = self.scopes.function().values.next_key();
            self.scopes.bind(name, at, Some(first), count)?;
            for (index, declared) in (0..count).zip(&mut types) {
                let name = if count == 1 { SmolStr::new(name) } else { format_smolstr!("{name}#{index}") };
                statement.op.outputs.push(Some(self.scopes.push_value(name, declared)));
            }
        }
        // Results need not be named.
        for declared in types {
            let name = format_smolstr!("%unnamed#{}", self.scopes.function().values.len());
            statement.op.outputs.push(Some(self.scopes.push_value(name, declared)));
        }
        statement.op.name = match results.first() {
            Some(result) => SmolStr::new(result.name),
            None => format_smolstr!("%{}_{}", statement.op_type.short_name, self.scopes.function().ops.len()),
        };
        Ok(())
    }

    pub(super) fn push_op(&mut self, Statement { op_type, mut op, pieces, .. }: Statement) -> Result<()> {
        op.type_name = op_type.type_name.clone();
        op.span = self.keep(pieces);
        let function = self.scopes.function();
        let stated = op.attrs.bytes();
        tfl::restore(&op_type, &mut op, &mut function.values);
        let implied = op.attrs.bytes().saturating_sub(stated);
        function.ops.push(op);
        check_op_count(function.ops.len()).map_err(|error| error.at_offset(self.cursor.at))?;
        self.cursor.charge(size_of::<Op>() + implied)
    }

    /// `(operands) <{properties}> (regions) {attributes} : (types) -> types`
    fn generic_form(&mut self, statement: &mut Statement<'a>) -> Result<()> {
        let mut more = self.cursor.open_list(b"()")?;
        while more {
            self.operand(statement)?;
            more = self.cursor.continue_list(b"()")?;
        }
        if self.cursor.peek() == b'[' {
            return Err(Error::at(self.cursor.at, "branches between blocks are not supported"));
        }
        self.properties(statement)?;
        more = self.cursor.peek() == b'(' && self.cursor.open_list(b"()")?;
        while more {
            let body = self.region(&[])?;
            // This op must have a region, which is nearly always empty and never runs.
            if statement.op_type.name != "tfl.lstm" || !self.scopes.functions[body.function].ops.is_empty() {
                statement.op.bodies.push(body);
            }
            more = self.cursor.continue_list(b"()")?;
        }
        self.optional_dictionary(statement)?;
        self.cursor.expect(b':')?;
        if self.cursor.peek() != b'(' {
            return Err(self.cursor.expected("the op's type, such as `(tensor<4xf32>) -> tensor<4xf32>`"));
        }
        self.signature(statement)
    }

    pub(super) fn operand(&mut self, statement: &mut Statement) -> Result<()> {
        let operand = self.cursor.value_use()?;
        statement.op.inputs.push(self.scopes.resolve(operand)?);
        Ok(())
    }

    /// The types after an op's colon. Those of operands are mostly known already, and stepped over.
    pub(super) fn signature(&mut self, statement: &mut Statement) -> Result<()> {
        if self.cursor.peek() == b'(' {
            let start = self.cursor.at;
            self.cursor.skip_group()?;
            if self.has_guessed_types && !statement.pieces.iter().any(|piece| piece.kind == Kind::Verbatim) {
                let end = std::mem::replace(&mut self.cursor.at, start + 1);
                self.operand_types(&statement.op)?;
                self.cursor.at = end;
            }
            self.cursor.expect_token("->")?;
            return self.cursor.result_types(&mut statement.types);
        }
        // In the short forms the results come last: `a, b`, `a, b -> c` or `a to b`.
        loop {
            statement.types.push(self.cursor.value_type()?);
            if !self.cursor.eat(b',') {
                break;
            }
        }
        if self.cursor.eat_token("->") || self.cursor.eat_token("to") {
            statement.types.clear();
            return self.cursor.result_types(&mut statement.types);
        }
        statement.types.drain(..statement.types.len().saturating_sub(statement.result_count));
        Ok(())
    }

    /// Reads one type for each operand, and takes it as that value's.
    pub(super) fn operand_types(&mut self, op: &Op) -> Result<()> {
        for (index, input) in op.inputs.iter().enumerate() {
            if index > 0 {
                self.cursor.expect(b',')?;
            }
            let stated = self.cursor.value_type()?;
            if let (Some(input), true) = (*input, self.has_guessed_types) {
                self.scopes.retype(input, stated);
            }
        }
        Ok(())
    }

    pub(super) fn properties(&mut self, statement: &mut Statement) -> Result<()> {
        if self.cursor.eat(b'<') {
            self.dictionary(statement, Kind::Properties)?;
            self.cursor.expect(b'>')?;
        }
        Ok(())
    }

    pub(super) fn optional_dictionary(&mut self, statement: &mut Statement) -> Result<()> {
        if self.cursor.next_is(b'{') { self.dictionary(statement, Kind::Dictionary) } else { Ok(()) }
    }

    pub(super) fn dictionary(&mut self, statement: &mut Statement, kind: Kind) -> Result<()> {
        let start = self.cursor.mark();
        let Statement { op_type, op, pieces, .. } = statement;
        let follows_properties = pieces.get(1).is_some_and(|piece| piece.kind == Kind::Properties);
        if let (Some(options), 0) = (&op_type.options, op.attrs.0.capacity()) {
            op.attrs.0.reserve_exact(options.len());
        }
        self.cursor.list(b"{}", |cursor| {
            let (name, value) = cursor.entry()?;
            let is_annotation = kind == Kind::Dictionary
                && (follows_properties && op_type.options.is_none() || is_discardable(op_type, &name));
            let out = if is_annotation { &mut op.annotations.0 } else { &mut op.attrs.0 };
            // Most ops have one or two, and a vector's first growth is to four.
            if out.capacity() == 0 {
                out.reserve_exact(1 + usize::from(is_annotation));
            }
            dialect::push_entry((op_type.family, op_type.short_name), name, value, out);
            Ok(())
        })?;
        pieces.push(Piece { kind, range: start..self.cursor.at });
        Ok(())
    }
}

/// Without properties, an op's own attributes and others' notes share one dictionary.
fn is_discardable(op_type: &OpType, name: &str) -> bool {
    match &op_type.options {
        Some(options) => {
            !options.iter().any(|(option, _)| option == name) && !tfl::is_dialect_attribute(name)
        }
        None => name.contains('.') || name.starts_with('_') || name == "device",
    }
}
