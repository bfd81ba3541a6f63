//! Writes a TFLite FlatBuffer. A span starts at the table of a tensor, operator or subgraph.

mod archive;
mod layout;
mod operator;
mod output;
mod subgraph;
mod tensor;

use std::sync::OnceLock;

use bytes::Bytes;
use indexmap::IndexSet;
use opsplit_graph::{EntityRef, Entry, FuncId, Model, Span, ValueId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use self::output::{Arrangement, Field, Fields, Offset, Output};
use super::extras::Positions;
use super::flatbuffer::{Buffer, List, Table};
use super::slots::{self, model as slot};
use super::{Reader, SCHEMA_VERSION, position};
use crate::error::{Result, Within};
use crate::rope::Piece;
use crate::stored::Stored;
use crate::write::{Encoded, WriteOptions, Written};

/// Tells tools that weights lie outside the FlatBuffer.
const BUFFER_LOCATION: (&str, &str) = ("buffer_location", "outside flatbuffers");
/// Metadata that refers to operators and tensors by position, and so is wrong once they move.
const POSITIONAL_METADATA: [&str; 2] = ["model_control_dependencies", "OfflineMemoryAllocation"];
/// Metadata that describes the whole model's inputs and outputs.
const INTERFACE_METADATA: &str = "TFLITE_METADATA";

struct Writer<'a> {
    model: &'a Model,
    options: &'a WriteOptions<'a>,
    source: Source<'a>,
    out: Output<'a>,
    buffers: Vec<Offset>,
    /// Weights that are already in a buffer, by their address and length.
    shared_buffers: FxHashMap<(usize, usize), i32>,
    codes: IndexSet<(SmolStr, u32)>,
    /// Whether any operator or tensor has another position than in the source.
    is_renumbered: bool,
    written: Written,
}

/// The file that the model came from; empty for one that was built in memory.
struct Source<'a> {
    reader: Reader<'a>,
    root: Table<'a>,
    subgraphs: List<'a>,
    positions: &'a Positions,
}

#[derive(Clone, Copy)]
struct Record<'a> {
    table: Table<'a>,
    subgraph: usize,
    index: usize,
}

pub(crate) fn encode(model: &Model, source: Option<&Stored>, options: &WriteOptions) -> Result<Encoded> {
    let file = source.map(|source| source.bytes.clone()).unwrap_or_default();
    let unkept = OnceLock::new();
    let positions =
        source.and_then(|source| source.tflite.as_ref()).map_or(&unkept, |extras| &extras.positions);
    let mut assumed = Arrangement::default();
    loop {
        let buffer = Buffer::already_read(&file);
        let mut writer = Writer {
            model,
            options,
            source: Source::new(&file, &buffer, positions)?,
            out: Output::new(&file, assumed),
            buffers: Vec::new(),
            shared_buffers: FxHashMap::default(),
            codes: IndexSet::new(),
            is_renumbered: false,
            written: Written::default(),
        };
        let root = writer.model()?;
        let is_whole = writer.is_whole();
        let (mut rope, found) = writer.out.finish(root, options.max_inline_bytes);
        if found == assumed {
            if is_whole {
                archive::append(&file, &mut rope);
            }
            let written = Written { embeds_source: found.embeds_source, ..writer.written };
            return Ok(Encoded { model: rope, data: None, written });
        }
        assumed = found;
    }
}

/// The files that hold a model's external buffers.
pub(crate) fn external_locations(file: &[u8]) -> Result<IndexSet<String>> {
    let buffer = Buffer::new(file);
    let groups = buffer.root()?.tables(slot::EXTERNAL_GROUPS)?;
    groups.iter().map(|group| Ok(group.text(slots::external_group::NAME)?.into())).collect()
}

fn find_positions(root: &Table) -> Result<Positions> {
    let mut positions = Positions::default();
    for (subgraph, table) in root.tables(slot::SUBGRAPHS)?.into_iter().enumerate() {
        let tensors = table.tables(slots::subgraph::TENSORS)?;
        for tables in [&[table][..], &tensors, &table.tables(slots::subgraph::OPERATORS)?] {
            positions.extend(
                tables.iter().enumerate().map(|(index, table)| (table.span().start, (subgraph, index))),
            );
        }
    }
    Ok(positions)
}

impl<'a> Source<'a> {
    fn new(file: &'a Bytes, buffer: &'a Buffer<'a>, known: &'a OnceLock<Positions>) -> Result<Self> {
        let root = if file.is_empty() { Table::empty(buffer) } else { buffer.root()? };
        let positions = match known.get() {
            Some(positions) => positions,
            None => find_positions(&root).map(|found| known.get_or_init(|| found))?,
        };
        let subgraphs = root.list(slot::SUBGRAPHS)?;
        Ok(Self { reader: Reader::new(file, &root, subgraphs.length)?, root, subgraphs, positions })
    }

    fn record(&self, span: Span) -> Option<Record<'a>> {
        let &(subgraph, index) = self.positions.get(&span.start)?;
        Some(Record { table: self.root.buffer.table(span.start as u64).ok()?, subgraph, index })
    }

    /// A stored tensor, by an index that the file gives.
    fn tensor(&self, subgraph: usize, index: i64) -> Result<Table<'a>> {
        let tensors = self.subgraphs.table(subgraph)?.list(slots::subgraph::TENSORS)?;
        tensors.table(position("tensor", index, tensors.length)?)
    }

    /// The stored table, or one without fields.
    fn table(&self, span: Span) -> Table<'a> {
        self.record(span).map_or(Table::empty(self.root.buffer), |record| record.table)
    }
}

impl Writer<'_> {
    /// Whether this is the source's model, however edited, and not one made from a part of it.
    fn is_whole(&self) -> bool {
        let main = self.model.functions.values().next().and_then(|main| self.source.record(main.span));
        main.is_some_and(|record| record.subgraph == 0)
    }

    fn model(&mut self) -> Result<Offset> {
        self.buffer(Fields::new())?;
        let mut subgraphs = Vec::new();
        for (id, function) in &self.model.functions {
            subgraphs.push(self.subgraph(id, function).within(|| format!("subgraph {}", id.index()))?);
        }
        let mut fields = self.out.fields(&self.source.root, layout::MODEL).within(|| "the model".into())?;
        fields.extend(self.metadata()?);
        let signatures = self.signatures()?;
        let codes = std::mem::take(&mut self.codes);
        let codes = codes.iter().map(|(type_name, version)| self.code(type_name, *version));
        let codes = codes.collect::<Result<Vec<_>>>()?;
        fields.extend([
            (slot::VERSION, Field::Int(SCHEMA_VERSION.cast_signed())),
            (slot::OPERATOR_CODES, self.out.vector(codes)),
            (slot::SUBGRAPHS, self.out.vector(subgraphs)),
            (slot::BUFFERS, self.out.vector(std::mem::take(&mut self.buffers))),
            (slot::SIGNATURES, self.out.vector(signatures)),
        ]);
        self.out.table(fields)
    }

    /// Adds a buffer, and returns its index.
    fn buffer(&mut self, fields: Fields) -> Result<i32> {
        self.buffers.push(self.out.table(fields)?);
        Ok(self.buffers.len() as i32 - 1)
    }

    /// Runtimes look for metadata only within the FlatBuffer.
    fn metadata_buffer(&mut self, bytes: Bytes) -> Result<i32> {
        let data = self.out.blob(Piece::Bytes(bytes));
        self.buffer([(slots::buffer::DATA, data)].into())
    }

    fn metadata(&mut self) -> Result<Fields> {
        let root = self.source.root;
        let location = self.out.assumed.is_large.then_some(BUFFER_LOCATION);
        let new: Vec<_> = self.options.metadata.iter().copied().chain(location).collect();
        let mut entries = Vec::new();
        for entry in root.tables(slot::METADATA)? {
            let name = entry.text(slots::metadata::NAME)?;
            let is_stale = name == BUFFER_LOCATION.0
                || new.iter().any(|(key, _)| name == *key)
                || self.is_renumbered && POSITIONAL_METADATA.contains(&name.as_str())
                || !self.is_whole() && name == INTERFACE_METADATA;
            if !is_stale {
                entries.push((name, self.source.reader.buffer(entry.scalar(slots::metadata::BUFFER, 0)?)?));
            }
        }
        entries.extend(new.iter().map(|&(key, text)| (key.into(), Bytes::copy_from_slice(text.as_bytes()))));
        let mut tables = Vec::new();
        for (name, bytes) in entries {
            let buffer = Field::Int(self.metadata_buffer(bytes)?);
            let name = self.out.text(&name);
            tables.push(self.out.table([(slots::metadata::NAME, name), (slots::metadata::BUFFER, buffer)])?);
        }
        let mut fields = Fields::from([(slot::METADATA, self.out.vector(tables))]);
        if root.has(slot::OLD_METADATA) {
            let indices = root.scalars(slot::OLD_METADATA)?;
            let indices = indices.map(|index| self.metadata_buffer(self.source.reader.buffer(index)?));
            let indices = indices.collect::<Result<Vec<_>>>()?;
            fields.insert(slot::OLD_METADATA, self.out.vector(indices));
        }
        Ok(fields)
    }

    /// The stored signatures in their order, then one for each entry that is new.
    fn signatures(&mut self) -> Result<Vec<Offset>> {
        let model = self.model;
        let stored_subgraph =
            |entry: &Entry| Some(self.source.record(model.functions[entry.function].span)?.subgraph);
        let kept: FxHashMap<usize, FuncId> = model
            .entries
            .iter()
            .filter_map(|entry| Some((stored_subgraph(entry)?, entry.function)))
            .collect();
        let new: Vec<_> = model.entries.iter().filter(|entry| stored_subgraph(entry).is_none()).collect();
        let mut signatures = Vec::new();
        for stored in self.source.root.tables(slot::SIGNATURES)? {
            let subgraph = stored.scalar(slots::signature::SUBGRAPH, 0u32)? as usize;
            if let Some(&function) = kept.get(&subgraph) {
                signatures.push(
                    self.stored_signature(&stored, subgraph, function).within(|| "a signature".into())?,
                );
            }
        }
        for entry in new {
            let function = &model.functions[entry.function];
            let aliases: FxHashMap<_, _> = entry.input_aliases.iter().map(|(name, id)| (*id, name)).collect();
            let port = |&id: &ValueId| {
                let own = function.values.get(id).map(|value| &value.name);
                (aliases.get(&id).copied().or(own).cloned().unwrap_or_default(), id)
            };
            let ports = [&function.inputs, &function.outputs].map(|ids| ids.iter().map(port).collect());
            let key = Fields::from([(slots::signature::KEY, self.out.text(&entry.name))]);
            signatures.push(self.signature(key, entry.function, ports)?);
        }
        Ok(signatures)
    }

    fn stored_signature(&mut self, stored: &Table, subgraph: usize, id: FuncId) -> Result<Offset> {
        let (function, table) = (&self.model.functions[id], self.source.subgraphs.table(subgraph)?);
        let by_span: FxHashMap<_, _> =
            function.values.iter().map(|(id, value)| (value.span.start, id)).collect();
        let ports = |signature_slot, subgraph_slot, values: &[ValueId]| {
            // An edit can replace an input or output, but keeps its position.
            let by_port: FxHashMap<u32, _> =
                table.scalars(subgraph_slot)?.filter(|&index| index != u32::MAX).zip(values).collect();
            let mut ports = Vec::new();
            for alias in stored.tables(signature_slot)? {
                let index = alias.scalar(slots::alias::TENSOR, 0u32)?;
                let tensor = self.source.tensor(subgraph, index.into())?;
                let value = by_port.get(&index).copied().or(by_span.get(&tensor.span().start));
                let name = alias.text(slots::alias::NAME)?;
                ports.extend(value.map(|&value| (name, value)));
            }
            Result::<_>::Ok(ports)
        };
        let ports = [
            ports(slots::signature::INPUTS, slots::subgraph::INPUTS, &function.inputs)?,
            ports(slots::signature::OUTPUTS, slots::subgraph::OUTPUTS, &function.outputs)?,
        ];
        let fields = self.out.fields(stored, layout::SIGNATURE)?;
        self.signature(fields, id, ports)
    }

    fn signature(
        &mut self,
        mut fields: Fields,
        function: FuncId,
        ports: [Vec<(SmolStr, ValueId)>; 2],
    ) -> Result<Offset> {
        for (slot, ports) in [slots::signature::INPUTS, slots::signature::OUTPUTS].into_iter().zip(ports) {
            let mut aliases = Vec::new();
            for (name, value) in ports {
                let (name, index) = (self.out.text(&name), Field::Int(value.index() as i32));
                aliases.push(self.out.table([(slots::alias::NAME, name), (slots::alias::TENSOR, index)])?);
            }
            fields.insert(slot, self.out.vector(aliases));
        }
        fields.insert(slots::signature::SUBGRAPH, Field::Int(function.index() as i32));
        self.out.table(fields)
    }
}
