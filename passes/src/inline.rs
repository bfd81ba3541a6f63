//! Replaces calls by the ops of their callees.

use opsplit_graph::{FuncId, Function, Model, Op, SecondaryMap, ValueId};

use crate::CALL;
use crate::outline::header;

/// A model may grow to twice its size and this many ops; calls that double at each level would otherwise never end.
const MOST_ADDED_OPS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("inlining would add more ops than the limit of {MOST_ADDED_OPS}")]
pub struct TooLarge;

/// Inlines each [`CALL`] that `wanted` picks, in every function. The callees stay in the model, unused.
pub fn inline(model: &mut Model, wanted: impl Fn(&Op) -> bool) -> Result<(), TooLarge> {
    let picks = |op: &Op| op.type_name == CALL && op.bodies.len() == 1 && wanted(op);
    let mut sizes = SecondaryMap::new();
    let total =
        model.functions.keys().map(|id| size(model, id, &picks, &mut sizes)).fold(0, usize::saturating_add);
    let stored: usize = model.functions.values().map(|function| function.ops.len()).sum();
    if total > 2 * stored + MOST_ADDED_OPS {
        return Err(TooLarge);
    }
    for id in
        model.functions.keys().filter(|&id| model.functions[id].ops.values().any(picks)).collect::<Vec<_>>()
    {
        let source = &model.functions[id];
        let mut target = header(source);
        let mut local = SecondaryMap::<ValueId, Option<ValueId>>::new();
        let mut parameter =
            |&value: &ValueId| *local[value].insert(target.values.push(source.values[value].clone()));
        target.inputs = source.inputs.iter().map(&mut parameter).collect();
        target.captures = source.captures.iter().map(&mut parameter).collect();
        let aliases = model
            .entries
            .iter_mut()
            .filter(|entry| entry.function == id)
            .flat_map(|entry| &mut entry.input_aliases);
        aliases.for_each(|(_, value)| *value = local[*value].unwrap_or(*value));
        target.outputs = splice(model, source, local, &mut target, &picks);
        model.functions[id] = target;
    }
    Ok(())
}

fn size(
    model: &Model,
    id: FuncId,
    picks: &impl Fn(&Op) -> bool,
    sizes: &mut SecondaryMap<FuncId, Option<usize>>,
) -> usize {
    if let Some(known) = sizes[id] {
        return known;
    }
    let ops = model.functions[id].ops.values();
    let each = ops.map(|op| {
        if picks(op) { size(model, op.bodies[0].function, picks, sizes).saturating_add(1) } else { 1 }
    });
    let total = each.fold(0, usize::saturating_add);
    sizes[id] = Some(total);
    total
}

/// Appends `source`'s ops to `target`, and returns its results. `local` holds the values that are there already.
fn splice(
    model: &Model,
    source: &Function,
    mut local: SecondaryMap<ValueId, Option<ValueId>>,
    target: &mut Function,
    picks: &impl Fn(&Op) -> bool,
) -> Vec<ValueId> {
    let place = |local: &mut SecondaryMap<_, Option<_>>, target: &mut Function, value: ValueId| {
        *local[value].get_or_insert_with(|| target.values.push(source.values[value].clone()))
    };
    for mut op in source.ops.values().cloned() {
        op.reads_mut().for_each(|value| *value = place(&mut local, target, *value));
        if picks(&op) {
            let callee = &model.functions[op.bodies[0].function];
            let arguments = callee.inputs.iter().copied().zip(op.inputs.iter().copied()).collect();
            let results = splice(model, callee, arguments, target, picks);
            for (output, result) in op.writes().zip(results) {
                local[output] = Some(result);
            }
        } else {
            op.outputs.iter_mut().flatten().for_each(|value| *value = place(&mut local, target, *value));
            target.ops.push(op);
        }
    }
    source.outputs.iter().map(|&value| place(&mut local, target, value)).collect()
}
