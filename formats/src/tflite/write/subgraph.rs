//! Writes a TFLite subgraph.

use opsplit_graph::{EntityRef, FuncId, Function, Span, Value, ValueId};
use rustc_hash::FxHashMap;

use super::output::{Field, Offset};
use super::{Source, Writer, layout};
use crate::error::{Result, Within};
use crate::tflite::flatbuffer::Table;
use crate::tflite::slots::subgraph as slot;

/// The tensors of a subgraph: its function's values, then those that only stored tables refer to, such as
/// the scales of blockwise weights and an LSTM's intermediates.
pub(super) struct Tensors {
    by_span: FxHashMap<usize, usize>,
    values: usize,
    added: Vec<Value>,
}

impl Tensors {
    pub fn add(&mut self, value: Value) -> i32 {
        self.added.push(value);
        (self.values + self.added.len() - 1) as i32
    }

    /// The new index of a stored subgraph's tensor. A negative one means none.
    pub fn follow(&mut self, source: &Source, subgraph: usize, index: i32) -> Result<i32> {
        if index < 0 {
            return Ok(index);
        }
        let table = &source.tensor(subgraph, index.into())?;
        if let Some(&index) = self.by_span.get(&table.span().start) {
            return Ok(index as i32);
        }
        let index = self.add(source.reader.tensor(table)?);
        self.by_span.insert(table.span().start, index as usize);
        Ok(index)
    }
}

impl Writer<'_> {
    pub(super) fn subgraph(&mut self, id: FuncId, function: &Function) -> Result<Offset> {
        let by_span = function.values.iter().map(|(id, value)| (value.span.start, id.index())).collect();
        let mut tensors = Tensors { by_span, values: function.values.len(), added: Vec::new() };
        let mut operators = Vec::new();
        for (index, op) in function.ops.values().enumerate() {
            self.note_position(op.span, id, index);
            operators.push(self.operator(op, &mut tensors).within(|| format!("operator {index}"))?);
        }
        let mut tables = Vec::new();
        for (index, value) in function.values.values().enumerate() {
            self.note_position(value.span, id, index);
            tables.push(self.tensor(value, &mut tensors).within(|| format!("tensor {:?}", value.name))?);
        }
        while let Some(value) = tensors.added.get(tables.len() - tensors.values).cloned() {
            tables.push(self.tensor(&value, &mut tensors).within(|| format!("tensor {:?}", value.name))?);
        }
        let stored = self.source.table(function.span);
        let mut fields = self.out.fields(&stored, layout::SUBGRAPH)?;
        fields.extend([
            (slot::TENSORS, self.out.vector(tables)),
            (slot::INPUTS, self.indices(&ports(&stored, slot::INPUTS, &function.inputs)?)),
            (slot::OUTPUTS, self.indices(&ports(&stored, slot::OUTPUTS, &function.outputs)?)),
            (slot::OPERATORS, self.out.vector(operators)),
            (slot::NAME, self.out.text(&function.name)),
        ]);
        self.out.table(fields)
    }

    pub(super) fn indices(&mut self, values: &[Option<ValueId>]) -> Field {
        self.out.vector(values.iter().map(|value| value.map_or(-1, |id| id.index() as i32)))
    }

    fn note_position(&mut self, span: Span, function: FuncId, index: usize) {
        let stored = self.source.record(span).map(|record| (record.subgraph, record.index));
        self.is_renumbered |= stored != Some((function.index(), index));
    }
}

/// A subgraph's inputs or outputs, with the gaps that the stored one has and the IR does not.
fn ports(stored: &Table, slot: u16, values: &[ValueId]) -> Result<Vec<Option<ValueId>>> {
    let mut values = values.iter().copied();
    let mut ports = Vec::new();
    for index in stored.scalars::<i32>(slot)? {
        ports.extend(if index == -1 { Some(None) } else { values.next().map(Some) });
    }
    Ok(ports.into_iter().chain(values.map(Some)).collect())
}
