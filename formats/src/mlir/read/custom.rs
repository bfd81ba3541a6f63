//! The custom forms of `func`, `arith.constant`, `tfl`, StableHLO and CHLO ops.

use opsplit_graph::{Attr, ElementType, Op, TensorType, TypeDetail};
use smol_str::SmolStr;

use super::Parser;
use super::op::{Argument, Statement};
use super::scopes::Use;
use crate::error::{Error, Result};
use crate::mlir::attribute::Parsed;
use crate::mlir::cursor::Cursor;
use crate::mlir::dialect::Family;
use crate::mlir::source::{Kind, Piece};
use crate::mlir::stablehlo::keyword_attribute;

impl<'a> Parser<'a> {
    pub(super) fn custom_form(&mut self, statement: &mut Statement<'a>) -> Result<()> {
        let op_type = statement.op_type.clone();
        match op_type.name {
            _ if op_type.is_terminator => self.terminator(statement),
            "arith.constant" | "stablehlo.constant" | "chlo.constant" => self.constant(statement),
            "stablehlo.while" | "mhlo.while" => self.while_loop(statement),
            "stablehlo.reduce" => self.reduce(statement),
            "call" | "func.call" => self.regular_form(statement),
            _ if matches!(op_type.family, Family::Tfl | Family::StableHlo) => self.regular_form(statement),
            _ => self.unknown_form(statement),
        }
    }

    fn terminator(&mut self, statement: &mut Statement) -> Result<()> {
        self.optional_dictionary(statement)?;
        let mut more = self.cursor.next_is(b'%');
        while more {
            self.operand(statement)?;
            more = self.cursor.eat(b',');
        }
        self.optional_dictionary(statement)?;
        if self.cursor.eat(b':') { self.operand_types(&statement.op) } else { Ok(()) }
    }

    fn constant(&mut self, statement: &mut Statement<'a>) -> Result<()> {
        // StableHLO's longer form, for a result whose type differs from the value's.
        if self.cursor.next_is(b'(') {
            return self.regular_form(statement);
        }
        self.optional_dictionary(statement)?;
        let start = self.cursor.mark();
        let Parsed::One(value) = self.cursor.attribute()? else {
            return Err(Error::at(start, "a dictionary cannot be a constant"));
        };
        statement.pieces.push(Piece { kind: Kind::Value, range: start..self.cursor.at });
        statement.types.push(match &value {
            Attr::Tensor(tensor) => tensor.0.clone(),
            scalar => self.scalar_type(scalar, start)?,
        });
        statement.op.attrs.0.reserve_exact(1);
        statement.set("value", value);
        Ok(())
    }

    /// The type that ends the attribute just read, or that MLIR implies for it.
    fn scalar_type(&mut self, scalar: &Attr, start: usize) -> Result<TensorType> {
        let text = self.cursor.since(start);
        if let Some(colon) = text.rfind(" : ").or_else(|| text.rfind(':')) {
            self.cursor.at = start + colon;
            self.cursor.expect(b':')?;
            return self.cursor.value_type();
        }
        let (element, spelling) = match scalar {
            Attr::Float(_) => (ElementType::F64, "f64"),
            _ if matches!(text, "true" | "false") => (ElementType::Bool, "i1"),
            _ => (ElementType::I64, "i64"),
        };
        let detail = Some(TypeDetail::Whole(spelling.into()).into());
        Ok(TensorType { element, shape: Some(Vec::new()), quantization: None, detail })
    }

    fn regular_form(&mut self, statement: &mut Statement<'a>) -> Result<()> {
        let start = self.cursor.at;
        if !self.operands_and_keywords(statement)? {
            self.cursor.at = start;
            statement.op = Op::default();
            return self.unknown_form(statement);
        }
        self.properties(statement)?;
        self.optional_dictionary(statement)?;
        self.cursor.expect(b':')?;
        self.signature(statement)
    }

    /// Reads up to the op's attributes or colon. Says whether it knew everything on the way.
    fn operands_and_keywords(&mut self, statement: &mut Statement) -> Result<bool> {
        let op = statement.op_type.short_name;
        loop {
            match (self.cursor.peek(), op) {
                (b'%', _) => self.operand(statement)?,
                (b',' | b'(' | b')', _) => self.cursor.at += 1,
                (b':' | b'<', _) => return Ok(true),
                (b'{', _) => return Ok(op != "control_node"),
                (b'@', "call") => statement.set("callee", Attr::Text(self.cursor.symbol()?)),
                (b'@', "custom_call") => statement.set("call_target_name", Attr::Text(self.cursor.symbol()?)),
                (b'"', "composite") => statement.set("name", Attr::Text(self.cursor.name()?)),
                (b'[', "slice") => self.cursor.slice_ranges(statement)?,
                (b'[', "get_tuple_element") => {
                    let index = self.cursor.integers()?;
                    statement.set("index", Attr::Int(index.first().copied().unwrap_or(0)));
                }
                (b'A'..=b'Z', "compare") => {
                    let name =
                        if statement.op.inputs.is_empty() { "comparison_direction" } else { "compare_type" };
                    statement.set(name, Attr::Text(self.cursor.word().into()));
                }
                _ if self.cursor.keyword(statement)? => {}
                _ => return Ok(false),
            }
        }
    }

    /// `(%arg = %initial, ...) : types attributes {...} cond {...} do {...}`
    fn while_loop(&mut self, statement: &mut Statement) -> Result<()> {
        let mut arguments = Vec::new();
        let mut more = self.cursor.open_list(b"()")?;
        while more {
            let Use { name, at, .. } = self.cursor.value_use()?;
            arguments.push(Argument { name, at, declared: TensorType::default() });
            self.cursor.expect(b'=')?;
            self.operand(statement)?;
            more = self.cursor.continue_list(b"()")?;
        }
        for (index, argument) in arguments.iter_mut().enumerate() {
            self.cursor.expect(if index == 0 { b':' } else { b',' })?;
            argument.declared = self.cursor.value_type()?;
            statement.types.push(argument.declared.clone());
        }
        if self.cursor.eat_token("attributes") {
            self.optional_dictionary(statement)?;
        }
        for keyword in ["cond", "do"] {
            self.cursor.expect_token(keyword)?;
            statement.op.bodies.push(self.region(&arguments)?);
        }
        Ok(())
    }

    /// `(%x init: %zero), ... [applies op] across dimensions = [...] : type [reducer(%a: t, %b: t) ... {...}]`
    fn reduce(&mut self, statement: &mut Statement) -> Result<()> {
        let mut initial_values = Vec::new();
        while self.cursor.eat(b'(') {
            self.operand(statement)?;
            self.cursor.expect_token("init")?;
            self.cursor.expect(b':')?;
            initial_values.push(self.scopes.resolve(self.cursor.value_use()?)?);
            self.cursor.expect(b')')?;
            self.cursor.eat(b',');
        }
        statement.op.inputs.extend(initial_values);
        let applied = self.cursor.eat_token("applies").then(|| self.cursor.word());
        for token in ["across", "dimensions", "="] {
            self.cursor.expect_token(token)?;
        }
        statement.set("dimensions", Attr::Ints(self.cursor.integers()?));
        self.optional_dictionary(statement)?;
        self.cursor.expect(b':')?;
        self.signature(statement)?;
        match applied {
            Some(applied) => self.applied_reducer(statement, applied),
            None => self.reducer(statement),
        }
    }

    /// The arguments are written in pairs, but the region takes all accumulators first.
    fn reducer(&mut self, statement: &mut Statement) -> Result<()> {
        self.cursor.expect_token("reducer")?;
        let mut sides = [Vec::new(), Vec::new()];
        while self.cursor.eat(b'(') {
            for (side, end) in sides.iter_mut().zip(*b",)") {
                side.push(self.argument()?);
                self.cursor.location()?;
                self.cursor.expect(end)?;
            }
        }
        let arguments: Vec<_> = sides.into_iter().flatten().collect();
        statement.op.bodies.push(self.region(&arguments)?);
        Ok(())
    }

    /// Builds the region that `applies stablehlo.add` stands for.
    fn applied_reducer(&mut self, statement: &mut Statement, applied: &'a str) -> Result<()> {
        let at = self.cursor.at;
        let (Some(&Some(initial)), true) = (statement.op.inputs.last(), applied.contains('.')) else {
            return Err(Error::at(at, "this reduction lacks its operand or its op"));
        };
        let scalar = self.scopes.function().values[initial].declared.clone();
        self.scopes.open(at)?;
        // The op and the region's terminator.
        self.source.statements.extend([at; 2]);
        let mut op = Op { name: SmolStr::new_static("%0"), ..Default::default() };
        for name in ["lhs", "rhs"] {
            let value = self.scopes.push_value(SmolStr::new_static(name), scalar.clone());
            self.scopes.function().inputs.push(value);
            op.inputs.push(Some(value));
        }
        let result = self.scopes.push_value(op.name.clone(), scalar);
        self.scopes.function().outputs.push(result);
        op.outputs.push(Some(result));
        let op_type = self.op_type(applied);
        self.push_op(Statement {
            op_type,
            op,
            result_count: 1,
            types: Default::default(),
            pieces: Default::default(),
        })?;
        statement.op.bodies.push(self.scopes.close());
        Ok(())
    }
}

impl Cursor<'_> {
    /// Reads `keyword = value`, and says whether the op has such a keyword.
    fn keyword(&mut self, statement: &mut Statement) -> Result<bool> {
        let (op, keyword) = (statement.op_type.short_name, self.word());
        if !self.eat(b'=') {
            return Ok(false);
        }
        match (op, keyword) {
            ("dot_general", "batching_dims") => {
                self.both_sides(statement, ["lhs_batching_dimensions", "rhs_batching_dimensions"])?;
            }
            ("dot_general", "contracting_dims") => {
                self.both_sides(statement, ["lhs_contracting_dimensions", "rhs_contracting_dimensions"])?;
            }
            ("dot_general", "algorithm") => {
                let start = self.mark();
                self.skip_group()?;
                let text = format!("#stablehlo.dot_algorithm{}", self.since(start));
                statement.set("algorithm", Attr::Bytes(text.into()));
            }
            ("convolution", "dim_numbers") => statement.op.attrs.0.extend(self.convolution_layout()?),
            ("convolution", "window") => self.nested(|cursor| {
                cursor.list(b"{}", |cursor| {
                    cursor
                        .keyword(statement)?
                        .then_some(())
                        .ok_or_else(|| cursor.expected("a window attribute"))
                })
            })?,
            ("reduce_precision", "format") => {
                for (letter, name) in [(b'e', "exponent_bits"), (b'm', "mantissa_bits")] {
                    self.expect(letter)?;
                    statement.set(name, Attr::Int(self.integer()?));
                }
            }
            _ => match keyword_attribute(op, keyword) {
                Some(name) => statement.set(name, self.keyword_value()?),
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    fn keyword_value(&mut self) -> Result<Attr> {
        let (first, start) = (self.peek(), self.at);
        if first.is_ascii_uppercase() {
            return Ok(Attr::Text(self.word().into()));
        }
        if !self.eat(b'[') {
            return self.integer_or_bool().map(Attr::Int);
        }
        let holds_names = self.peek().is_ascii_uppercase();
        self.at = start;
        if !holds_names {
            return self.integers().map(Attr::Ints);
        }
        let mut names = Vec::with_capacity(2);
        self.list(b"[]", |cursor| cursor.name().map(|name| names.push(name)))?;
        Ok(Attr::Texts(names))
    }

    /// `[1, 2]`, or `[[1, 2], [3, 4]]` flattened.
    fn integers(&mut self) -> Result<Vec<i64>> {
        let mut all = Vec::new();
        let mut push = |cursor: &mut Self| cursor.integer_or_bool().map(|value| all.push(value));
        self.list(
            b"[]",
            |cursor| if cursor.peek() == b'[' { cursor.list(b"[]", &mut push) } else { push(cursor) },
        )?;
        Ok(all)
    }

    /// `[0] x [1]`
    fn both_sides(&mut self, statement: &mut Statement, [lhs, rhs]: [&'static str; 2]) -> Result<()> {
        statement.set(lhs, Attr::Ints(self.integers()?));
        self.expect(b'x')?;
        statement.set(rhs, Attr::Ints(self.integers()?));
        Ok(())
    }

    /// `[start:limit, start:limit:stride]`
    fn slice_ranges(&mut self, statement: &mut Statement) -> Result<()> {
        let [mut starts, mut limits, mut strides] = [const { Vec::new() }; 3];
        self.list(b"[]", |cursor| {
            starts.push(cursor.integer()?);
            cursor.expect(b':')?;
            limits.push(cursor.integer()?);
            strides.push(if cursor.eat(b':') { cursor.integer()? } else { 1 });
            Ok(())
        })?;
        statement.set("start_indices", Attr::Ints(starts));
        statement.set("limit_indices", Attr::Ints(limits));
        statement.set("strides", Attr::Ints(strides));
        Ok(())
    }
}
