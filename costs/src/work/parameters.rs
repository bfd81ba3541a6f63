//! Finds a model's weights: the constants that reach a run-time op as data.

use std::collections::HashSet;

use opsplit_graph::{
    Analysis, ElementType, Fact, FuncId, FunctionRole, Instance, InstanceId, Model, OpId, OpKind, OpView,
    SecondaryMap, Stage, ValueId,
};

use super::Tally;

/// The first op that uses a value as a weight, directly or through folded ops.
#[derive(Clone, Copy)]
struct Use {
    op: OpId,
    /// How many parameters each stored element packs.
    packing: u64,
}

type Uses = SecondaryMap<ValueId, Option<Use>>;

/// Each weight once, with the stored op that it belongs to.
pub(super) fn by_first_user(model: &Model, analysis: &Analysis) -> Vec<(FuncId, OpId, Tally)> {
    let mut uses = SecondaryMap::<InstanceId, Uses>::new();
    for (id, instance) in &analysis.instances {
        uses[id] = uses_in(model, analysis, instance, &uses);
    }

    let mut weights = Vec::new();
    let mut counted = HashSet::new();
    // For the instances of ONNX functions: the stored op that calls them.
    let mut callers = SecondaryMap::<InstanceId, Option<(FuncId, OpId)>>::new();
    for (id, instance) in analysis.instances.iter().rev() {
        let function = &model.functions[instance.function];
        let caller = callers[id];
        let owner = |op| caller.unwrap_or((instance.function, op));
        for &op in &instance.order {
            for body in instance.runs[op].instances() {
                if model.functions[analysis.instances[body].function].role == FunctionRole::Library {
                    callers[body].get_or_insert(owner(op));
                }
            }
        }
        let stored = function.values.iter().filter(|(_, value)| value.data.is_some()).map(|(id, _)| id);
        let is_source = |op: &OpView| matches!(op.kind(), OpKind::Constant | OpKind::Fill);
        let made = instance.views(model).filter(is_source).flat_map(|op| op.op().writes());
        for value in stored.chain(made) {
            let fact = &instance.facts[value];
            if let Some(Use { op, packing }) = uses[id][value]
                && is_weight(fact)
                && !function.values[value].is_variable
                && counted.insert((instance.function, value))
            {
                let (function, op) = owner(op);
                let parameters = fact.elements().saturating_mul(packing);
                weights.push((
                    function,
                    op,
                    Tally { parameters, parameter_bytes: fact.bytes(), ..Tally::default() },
                ));
            }
        }
    }
    weights
}

/// Scalars, masks and 64-bit indices are part of the program, not of what it learned.
fn is_weight(fact: &Fact) -> bool {
    fact.stage == Stage::Constant
        && !fact.dims().is_empty()
        && !matches!(fact.element, ElementType::Bool | ElementType::I64 | ElementType::String)
}

fn uses_in(
    model: &Model,
    analysis: &Analysis,
    instance: &Instance,
    callees: &SecondaryMap<InstanceId, Uses>,
) -> Uses {
    let function = &model.functions[instance.function];
    let mut uses = Uses::new();
    let mut is_returned = SecondaryMap::<ValueId, bool>::new();
    for &value in &function.outputs {
        is_returned[value] = instance.facts[value].element.is_float();
    }
    for view in instance.views(model).rev() {
        let op = view.op();
        let own = Use { op: view.id, packing: 1 };
        // A constant that a function returns can be its caller's weight.
        for value in op.writes().filter(|&value| is_returned[value]) {
            uses[value].get_or_insert(own);
        }
        let downstream = op.writes().find_map(|value| uses[value]);
        let Some(user) = (if view.stage() == Stage::Run { Some(own) } else { downstream }) else { continue };

        for id in instance.runs[view.id].instances() {
            let callee_id = analysis.instances[id].function;
            let callee = &model.functions[callee_id];
            // A body's inputs line up with the op's last ones; a condition or trip count comes before.
            let passed = callee.inputs.iter().rev().zip(op.inputs.iter().rev().copied());
            let bodies = op.bodies.iter().filter(|body| body.function == callee_id);
            let captured =
                bodies.flat_map(|body| callee.captures.iter().zip(body.captured.iter().copied().map(Some)));
            for (&inner, outer) in passed.chain(captured) {
                if let (Some(inner), Some(outer)) = (callees[id][inner], outer) {
                    uses[outer] = Some(Use { op: user.op, ..inner });
                }
            }
        }
        if op.bodies.is_empty() {
            for (index, &input) in op.inputs.iter().enumerate() {
                if let Some(value) = input.filter(|_| takes_weight(view, index)) {
                    uses[value] = Some(Use { op: user.op, packing: user.packing.max(packing(view, index)) });
                }
            }
        }
    }
    uses
}

fn takes_weight(op: OpView, input: usize) -> bool {
    // An int32 constant is a quantised bias in a product, and elsewhere an index or a size.
    let is_index = op.input(input).is_some_and(|fact| fact.element == ElementType::I32)
        && op.matrices().is_empty()
        && op.kind() != OpKind::Dequantize;
    op.is_data(input) && !is_index
}

fn packing(op: OpView, input: usize) -> u64 {
    let bits = match (op.kind(), input) {
        (OpKind::PackedMatmul, 1) | (OpKind::PackedProjections, 3 | 6 | 9) => {
            op.attr_int("bits").unwrap_or(4)
        }
        (OpKind::Gather, 0) if op.input(2).is_some() => op.attr_int("bits").unwrap_or(4),
        (OpKind::MixtureOfExperts, 2 | 5 | 8) if !op.is_data(3) => {
            op.attr_int("expert_weight_bits").unwrap_or(4)
        }
        _ => return 1,
    };
    op.input(input).map_or(1, |fact| fact.element.bits() / bits.max(1) as u64).max(1)
}
