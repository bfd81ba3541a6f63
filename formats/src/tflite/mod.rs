//! Reads and writes a TFLite FlatBuffer.

mod extras;
mod flatbuffer;
mod flexbuffer;
mod operator;
pub(crate) mod schema;
mod slots;
mod tensor;
mod write;

use bytes::Bytes;
use opsplit_graph::{Dialect, EntityRef, Entry, FuncId, Function, Model, PrimaryMap, Source, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::{SmolStr, format_smolstr};

use crate::error::{Result, Within, bail};
use crate::limits::{check_op_count, value_bytes};
use crate::names::Names;
pub(crate) use extras::{Extras, Sparse};
use flatbuffer::{Buffer, List, Table};
use operator::OperatorCode;
pub(crate) use operator::{custom_options, default_options};
pub(crate) use write::{encode, external_locations};

const IDENTIFIER: &str = "TFL3";
pub(crate) const SCHEMA_VERSION: u32 = 3;

struct Reader<'a> {
    file: &'a Bytes,
    buffers: List<'a>,
    codes: Vec<OperatorCode>,
    subgraph_count: usize,
}

pub(crate) fn read(file: &Bytes) -> Result<(Model, Extras)> {
    if file.get(4..8) != Some(IDENTIFIER.as_bytes()) {
        bail!("this is not a TFLite model: it lacks the {IDENTIFIER} identifier");
    }
    let buffer = Buffer::new(file);
    let root = buffer.root()?;
    let version = root.scalar(slots::model::VERSION, 0u32)?;
    if version > SCHEMA_VERSION {
        bail!("the model has schema version {version}, and only {SCHEMA_VERSION} is supported");
    }
    let subgraphs = root.tables(slots::model::SUBGRAPHS)?;
    if subgraphs.is_empty() {
        bail!("the model has no subgraph");
    }
    // A writer may need a buffer that no tensor names.
    root.tables(slots::model::BUFFERS)?;
    let reader = Reader::new(file, &root, subgraphs.len())?;
    let mut extras = Extras { file: file.clone(), ..Default::default() };
    let mut functions = PrimaryMap::new();
    let mut names = Names::default();
    for (index, subgraph) in subgraphs.iter().enumerate() {
        let mut function = reader.subgraph(subgraph, &mut extras).within(|| format!("subgraph {index}"))?;
        extras.subgraph_names.push(function.name.clone());
        function.name = names.claim(match index {
            _ if !function.name.is_empty() => function.name,
            0 => "main".into(),
            _ => format_smolstr!("subgraph_{index}"),
        });
        functions.push(function);
    }
    let entries = entries(&root, &functions, &mut extras)?;
    Ok((Model { dialect: Dialect::Tflite, functions, entries, source: Source::default() }, extras))
}

impl<'a> Reader<'a> {
    fn new(file: &'a Bytes, root: &Table<'a>, subgraph_count: usize) -> Result<Self> {
        let codes = root.tables(slots::model::OPERATOR_CODES)?;
        let codes = codes.iter().map(OperatorCode::read).collect::<Result<_>>()?;
        Ok(Self { file, buffers: root.list(slots::model::BUFFERS)?, codes, subgraph_count })
    }

    fn subgraph(&self, subgraph: &Table, extras: &mut Extras) -> Result<Function> {
        let mut function = Function {
            name: subgraph.text(slots::subgraph::NAME)?,
            span: subgraph.span(),
            ..Default::default()
        };
        let tensors = subgraph.tables(slots::subgraph::TENSORS)?;
        for (index, tensor) in tensors.iter().enumerate() {
            let value = self.tensor(tensor).within(|| format!("tensor {index}"))?;
            tensor.buffer.charge(value_bytes(&value.declared))?;
            function.values.push(value);
        }
        tensor::make_names_unique(&mut function);
        for (tensor, value) in tensors.iter().zip(function.values.values()) {
            if tensor.has(slots::tensor::SPARSITY) {
                let stored = (tensor.table(slots::tensor::SPARSITY)?.at, self.contents(tensor)?);
                extras
                    .sparse
                    .entry(value.name.clone())
                    .and_modify(|shared| *shared = None)
                    .or_insert(Some(stored));
            }
        }
        let ports = |slot| -> Result<Vec<ValueId>> {
            // Like an operator's, a subgraph's input can be left out.
            let present = subgraph.scalars::<i32>(slot)?.filter(|&index| index != -1);
            present.map(|index| id("tensor", index, function.values.len())).collect()
        };
        let inputs = ports(slots::subgraph::INPUTS).within(|| "inputs".into())?;
        function.outputs = ports(slots::subgraph::OUTPUTS).within(|| "outputs".into())?;
        function.inputs = inputs;
        let operators = subgraph.tables(slots::subgraph::OPERATORS)?;
        check_op_count(operators.len())?;
        for (index, operator) in operators.iter().enumerate() {
            let op = self.operator(operator, &function).within(|| format!("operator {index}"))?;
            function.ops.push(op);
        }
        tensor::settle_sources(&mut function)?;
        Ok(function)
    }
}

/// The signatures, with the one for subgraph 0 first.
fn entries(
    root: &Table,
    functions: &PrimaryMap<FuncId, Function>,
    extras: &mut Extras,
) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (index, signature) in root.tables(slots::model::SIGNATURES)?.iter().enumerate() {
        let place = || format!("signature {index}");
        let entry = entry(signature, functions).within(place)?;
        extras
            .output_names
            .insert(entry.name.clone(), output_names(signature, &functions[entry.function]).within(place)?);
        entries.push(entry);
    }
    let main = FuncId::new(0);
    match entries.iter().position(|entry| entry.function == main) {
        Some(position) => entries[..=position].rotate_right(1),
        None => entries.insert(
            0,
            Entry { name: functions[main].name.clone(), function: main, input_aliases: Vec::new() },
        ),
    }
    Ok(entries)
}

fn entry(signature: &Table, functions: &PrimaryMap<FuncId, Function>) -> Result<Entry> {
    let function: FuncId =
        id("subgraph", signature.scalar(slots::signature::SUBGRAPH, 0u32)?, functions.len())?;
    let Function { values, inputs, name: function_name, .. } = &functions[function];
    signature.buffer.charge(size_of_val(&inputs[..]))?;
    let inputs: FxHashSet<_> = inputs.iter().collect();
    let mut input_aliases = Vec::new();
    for alias in signature.tables(slots::signature::INPUTS)? {
        let value: ValueId = id("tensor", alias.scalar(slots::alias::TENSOR, 0u32)?, values.len())?;
        let name = alias.text(slots::alias::NAME)?;
        if inputs.contains(&value) && name != values[value].name {
            input_aliases.push((name, value));
        }
    }
    let key = signature.text(slots::signature::KEY)?;
    Ok(Entry { name: if key.is_empty() { function_name.clone() } else { key }, function, input_aliases })
}

fn output_names(signature: &Table, function: &Function) -> Result<Vec<SmolStr>> {
    let mut aliases = FxHashMap::default();
    for alias in signature.tables(slots::signature::OUTPUTS)? {
        aliases.insert(alias.scalar(slots::alias::TENSOR, 0u32)? as usize, alias.text(slots::alias::NAME)?);
    }
    signature.buffer.charge(function.outputs.len() * size_of::<SmolStr>())?;
    let name = |&id: &ValueId| aliases.get(&id.index()).unwrap_or(&function.values[id].name).clone();
    Ok(function.outputs.iter().map(name).collect())
}

fn position(what: &str, index: impl Into<i64>, count: usize) -> Result<usize> {
    let index = index.into();
    match usize::try_from(index) {
        Ok(index) if index < count => Ok(index),
        _ => bail!("it refers to {what} {index}, but there are {count}"),
    }
}

fn id<Id: EntityRef>(what: &str, index: impl Into<i64>, count: usize) -> Result<Id> {
    position(what, index, count).map(Id::new)
}
