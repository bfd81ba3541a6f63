//! Checks a function's wiring and puts its ops in an order that can run.

use cranelift_entity::SecondaryMap;

use super::notes::describe;
use crate::analysis::Detail;
use crate::ops::{self, Spelling};
use crate::{Dialect, Error, FuncId, Function, FunctionRole, Model, Op, OpId, OpKind, ValueId};

/// What every instance of a function shares.
pub(super) struct Schedule {
    pub order: Vec<OpId>,
    pub producers: SecondaryMap<ValueId, Option<OpId>>,
    pub details: SecondaryMap<OpId, Detail>,
}

impl Schedule {
    pub fn of(model: &Model, id: FuncId) -> Result<Self, Error> {
        let function = &model.functions[id];
        let producers = producers(function)?;
        let mut details = SecondaryMap::<OpId, Detail>::new();
        details.resize(function.ops.len());
        for (id, op) in &function.ops {
            details[id].spelling = spelling(model, op);
            // Passes copy constants from one function to another, where an operand would mean nothing.
            if details[id].spelling.kind == OpKind::Constant && op.reads().next().is_some() {
                return Err(Error::Structure(format!(
                    "{} is a constant, but has operands",
                    describe(function, id)
                )));
            }
        }
        Ok(Self { order: order(function, &producers)?, producers, details })
    }
}

/// A function's ops in an order that can run: the stored one wherever that is valid.
pub fn topological_order(function: &Function) -> Result<Vec<OpId>, Error> {
    order(function, &producers(function)?)
}

fn spelling(model: &Model, op: &Op) -> &'static Spelling {
    // Some custom calls are known by their target.
    let target = (op.type_name == "stablehlo.custom_call")
        .then(|| op.attrs.get("call_target_name")?.as_text())
        .flatten();
    let by_target =
        target.and_then(|target| ops::spelling(model.dialect, &format!("{}:{target}", op.type_name)));
    let listed = by_target.or_else(|| ops::spelling(model.dialect, &op.type_name));
    let calls_library = model.dialect == Dialect::Onnx
        && matches!(&op.bodies[..], [body] if model.functions[body.function].role == FunctionRole::Library)
        && !listed
            .is_some_and(|listed| matches!(listed.kind, OpKind::Loop | OpKind::Scan | OpKind::SequenceMap));
    if calls_library { &ops::CALL } else { listed.unwrap_or(&ops::UNKNOWN) }
}

fn producers(function: &Function) -> Result<SecondaryMap<ValueId, Option<OpId>>, Error> {
    let mut is_given = SecondaryMap::<ValueId, bool>::new();
    function.values.iter().for_each(|(id, value)| is_given[id] = value.data.is_some() || value.is_variable);
    function.inputs.iter().chain(&function.captures).for_each(|&value| is_given[value] = true);

    let name = |value: ValueId| &function.values[value].name;
    let mut producers = SecondaryMap::<ValueId, Option<OpId>>::new();
    for (id, op) in &function.ops {
        for value in op.writes().filter(|&value| !function.values[value].is_variable) {
            if is_given[value] || producers[value].replace(id).is_some() {
                let (op, value) = (describe(function, id), name(value));
                return Err(Error::Structure(format!("{op} writes `{value}`, which already has a value")));
            }
        }
    }
    let dangles = |value: &ValueId| !is_given[*value] && producers[*value].is_none();
    if let Some((id, value)) = function.ops.iter().find_map(|(id, op)| Some((id, op.reads().find(dangles)?)))
    {
        let (op, value) = (describe(function, id), name(value));
        return Err(Error::Structure(format!("{op} reads `{value}`, which nothing produces")));
    }
    if let Some(value) = function.outputs.iter().copied().find(dangles) {
        let (function, value) = (&function.name, name(value));
        return Err(Error::Structure(format!("`{function}` returns `{value}`, which nothing produces")));
    }
    Ok(producers)
}

/// Keeps the stored order, and moves an op forward only to just before its first reader.
fn order(function: &Function, producers: &SecondaryMap<ValueId, Option<OpId>>) -> Result<Vec<OpId>, Error> {
    #[derive(Clone, Copy, Default)]
    enum Visit {
        #[default]
        Waiting,
        Open,
        Placed,
    }
    let mut visits = SecondaryMap::<OpId, Visit>::with_capacity(function.ops.len());
    let mut order = Vec::with_capacity(function.ops.len());
    let mut path = Vec::new();
    for first in function.ops.keys() {
        if let Visit::Waiting = visits[first] {
            visits[first] = Visit::Open;
            path.push((first, function.ops[first].reads()));
        }
        while let Some((id, reads)) = path.last_mut() {
            let Some(value) = reads.next() else {
                visits[*id] = Visit::Placed;
                order.push(*id);
                path.pop();
                continue;
            };
            let Some(producer) = producers[value] else { continue };
            match visits[producer] {
                Visit::Placed => {}
                Visit::Open => {
                    let (op, value) = (describe(function, producer), &function.values[value].name);
                    return Err(Error::Structure(format!(
                        "the graph has a cycle: {op} depends on its own output `{value}`"
                    )));
                }
                Visit::Waiting => {
                    visits[producer] = Visit::Open;
                    path.push((producer, function.ops[producer].reads()));
                }
            }
        }
    }
    Ok(order)
}
