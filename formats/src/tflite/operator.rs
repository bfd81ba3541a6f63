//! TFLite operators and their options.

use bytes::Bytes;
use opsplit_graph::{Attr, Body, Data, Function, Op, ValueId};
use smol_str::{SmolStr, format_smolstr};

use super::flatbuffer::{Buffer, Table};
use super::schema::{self, Kind, Options};
use super::slots::{code, operator as slot};
use super::{Reader, flexbuffer, id, position};
use crate::error::{Result, Within};

pub(super) const CUSTOM_OPTIONS: &str = "custom_options";

pub(super) struct OperatorCode {
    pub type_name: SmolStr,
    version: u32,
    options: Option<&'static Options>,
}

impl OperatorCode {
    pub fn read(table: &Table) -> Result<Self> {
        // Codes below 127 may be in either field, depending on the converter's age.
        let builtin = table.scalar(code::BUILTIN, 0i32)?.max(table.scalar(code::OLD_BUILTIN, 0i8)?.into());
        let type_name = match usize::try_from(builtin).ok().and_then(|code| schema::BUILTINS.get(code)) {
            Some(&"CUSTOM") => format_smolstr!("CUSTOM:{}", table.text(code::CUSTOM_NAME)?),
            Some(name) => SmolStr::new_static(name),
            None => format_smolstr!("BUILTIN_{builtin}"),
        };
        let version = table.scalar(code::VERSION, 1i32)?.max(1).unsigned_abs();
        Ok(Self { options: schema::options_of(&type_name), type_name, version })
    }
}

impl Reader<'_> {
    pub(super) fn code(&self, operator: &Table) -> Result<&OperatorCode> {
        Ok(&self.codes[position("operator code", operator.scalar(slot::CODE, 0u32)?, self.codes.len())?])
    }

    pub(super) fn operator(&self, operator: &Table, function: &Function) -> Result<Op> {
        let code = self.code(operator)?;
        let tensor = |index: i32| -> Result<Option<ValueId>> {
            (index != -1).then(|| id("tensor", index, function.values.len())).transpose()
        };
        let mut op = Op {
            type_name: code.type_name.clone(),
            version: code.version,
            inputs: operator.scalars(slot::INPUTS)?.map(tensor).collect::<Result<_>>()?,
            outputs: operator.scalars(slot::OUTPUTS)?.map(tensor).collect::<Result<_>>()?,
            span: operator.span(),
            ..Default::default()
        };
        let first_output = op.writes().next();
        op.name = match first_output {
            Some(output) => function.values[output].name.clone(),
            None => format_smolstr!("{}_{}", op.type_name, function.ops.len()),
        };
        if let Some(options) = code.options {
            self.options(operator, options, &mut op)?;
        }
        if op.type_name.starts_with("CUSTOM:") {
            op.attrs.0 = custom_options_within(self.payload(operator, slot::PAYLOAD)?, operator.buffer);
        }
        for (name, index) in schema::INTERMEDIATES.into_iter().zip(operator.scalars(slot::INTERMEDIATES)?) {
            if let Some(value) = tensor(index)? {
                let declared = function.values[value].declared.clone();
                op.attrs
                    .0
                    .push((SmolStr::new_static(name), Attr::Tensor(Box::new((declared, Data::Unread)))));
            }
        }
        operator.buffer.charge(size_of::<Op>() + op.name.len() + op.attrs.bytes())?;
        Ok(op)
    }

    fn options(&self, operator: &Table, options: &Options, op: &mut Op) -> Result<()> {
        let tag = slot::OPTIONS_TAGS[options.union];
        // Like the runtime, take the defaults where the table is absent or of another operator.
        let table = match operator.scalar(tag, 0u8)? == options.tag {
            true => operator.table(tag + 1)?,
            false => Table::empty(operator.buffer),
        };
        let mut settings = Vec::new();
        op.attrs.0.reserve_exact(options.fields.len());
        for (slot, &(name, kind)) in (0..).zip(options.fields) {
            let Some(attr) = option(self.file, &table, slot, kind).within(|| format!("option {name}"))?
            else {
                continue;
            };
            let subgraphs = match (kind, &attr) {
                (Kind::Subgraph, Attr::Int(index)) => std::slice::from_ref(index),
                (Kind::Subgraphs, Attr::Ints(indices)) => indices,
                (Kind::Blob, Attr::Bytes(bytes)) => {
                    settings = flexbuffer::read_map(bytes, table.buffer).unwrap_or_default();
                    &[]
                }
                _ => &[],
            };
            for &index in subgraphs {
                op.bodies.push(Body {
                    function: id("subgraph", index, self.subgraph_count)?,
                    captured: Vec::new(),
                });
            }
            op.attrs.0.push((SmolStr::new_static(name), attr));
        }
        let blob = options.fields.iter().find(|(_, kind)| *kind == Kind::Blob).map_or("", |field| field.0);
        op.attrs.0.extend(settings.into_iter().map(|(key, attr)| {
            let clashes = options.fields.iter().any(|field| field.0 == key);
            (if clashes { format_smolstr!("{blob}/{key}") } else { key }, attr)
        }));
        Ok(())
    }
}

pub(super) fn option(file: &Bytes, table: &Table, slot: u16, kind: Kind) -> Result<Option<Attr>> {
    Ok(Some(match kind {
        Kind::Bool(default) => Attr::Int((table.scalar(slot, u8::from(default))? != 0).into()),
        Kind::I32(default) => Attr::Int(table.scalar(slot, default)?.into()),
        Kind::Subgraph => Attr::Int(table.scalar(slot, 0i32)?.into()),
        Kind::I64 => Attr::Int(table.scalar(slot, 0)?),
        Kind::F32 => Attr::Float(table.scalar(slot, 0f32)?.into()),
        Kind::Text => Attr::Text(table.text(slot)?),
        Kind::Enum8(members, default) => Attr::Text(member(members, table.scalar(slot, default)?.into())),
        Kind::Enum32(members) => Attr::Text(member(members, table.scalar(slot, 0)?)),
        Kind::Enum32s(members) => {
            Attr::Texts(table.scalars(slot)?.map(|code| member(members, code)).collect())
        }
        Kind::Bools => Attr::Ints(table.scalars::<u8>(slot)?.map(i64::from).collect()),
        // An absent `new_shape` differs from an empty one, which means a scalar.
        Kind::I32s if !table.has(slot) => return Ok(None),
        Kind::I32s | Kind::Subgraphs => Attr::Ints(table.scalars::<i32>(slot)?.map(i64::from).collect()),
        Kind::I64s => Attr::Ints(table.scalars(slot)?.collect()),
        Kind::F32s => Attr::Floats(table.scalars::<f32>(slot)?.map(f64::from).collect()),
        Kind::Blob => Attr::Bytes(file.slice_ref(table.blob(slot)?)),
        Kind::Retired => return Ok(None),
    }))
}

/// The options of a builtin that a file leaves out, apart from its subgraphs.
pub(crate) fn default_options(type_name: &str) -> Vec<(SmolStr, Attr)> {
    let buffer = Buffer::new(&[]);
    let fields = schema::options_of(type_name).map_or(&[][..], |options| options.fields);
    let default = |&(name, kind): &schema::Field| match kind {
        Kind::Subgraph | Kind::Subgraphs => None,
        _ => Some((SmolStr::new_static(name), option(&Bytes::new(), &Table::empty(&buffer), 0, kind).ok()??)),
    };
    fields.iter().filter_map(default).collect()
}

/// A custom op's attributes: its options, and the settings in them if they are a FlexBuffer map.
pub(crate) fn custom_options(bytes: Bytes) -> Vec<(SmolStr, Attr)> {
    custom_options_within(bytes.clone(), &Buffer::new(&bytes))
}

fn custom_options_within(bytes: Bytes, budget: &Buffer) -> Vec<(SmolStr, Attr)> {
    let mut attrs = flexbuffer::read_map(&bytes, budget).unwrap_or_default();
    attrs.insert(0, (SmolStr::new_static(CUSTOM_OPTIONS), Attr::Bytes(bytes)));
    attrs
}

/// A member newer than our tables reads as its number.
fn member(members: &[&'static str], code: u32) -> SmolStr {
    members.get(code as usize).map_or_else(|| format_smolstr!("{code}"), |name| SmolStr::new_static(name))
}
