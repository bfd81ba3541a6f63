//! The plan's list of ops, and its summary of refusals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use opsplit_graph::{EntityRef, FuncId, FunctionRole, OpId, SecondaryMap};
use opsplit_plan::{OpState, PlannedOp, Refusal};

use super::charges::Charges;
use super::usage;
use crate::context::{Context, OpRef};
use crate::scope::Scope;

/// One entry for each stored op, and the position at which each function's entries start.
pub(super) fn stored(
    context: &Context,
    charges: &[Charges],
) -> (Vec<PlannedOp>, SecondaryMap<FuncId, usize>) {
    let mut ops = Vec::new();
    let mut first_op = SecondaryMap::new();
    let names = || context.table.devices.iter().map(|device| &device.name);
    for (id, function) in
        context.model.functions.iter().filter(|(_, function)| function.role == FunctionRole::Graph)
    {
        let first = ops.len();
        first_op[id] = first;
        let running = context.scope_of[id].map(|index| (&context.scopes[index], &charges[index]));
        ops.extend(function.ops.iter().map(|(op, stored)| {
            let mut planned = PlannedOp {
                graph: id.index(),
                index: op.index(),
                name: stored.name.as_str().into(),
                r#type: stored.type_name.as_str().into(),
                state: if running.is_some() { OpState::Folded } else { OpState::Unreached },
                device: None,
                pinned: false,
                cost_ms: BTreeMap::new(),
                refused: BTreeMap::new(),
                needs_rewrites: BTreeMap::new(),
                fused_with: None,
                usage: None,
            };
            let Some((scope, charges, unit)) =
                running.and_then(|(scope, charges)| Some((scope, charges, scope.unit_of[op]? as usize)))
            else {
                planned.cost_ms.extend(names().map(|name| (name.clone(), Some(0.0))));
                return planned;
            };
            for (device, (name, &ms)) in names().zip(charges.ms(unit)).enumerate() {
                planned.cost_ms.insert(name.clone(), ms);
                if let Some(constraint) = refusal(context, scope, op, device) {
                    planned.refused.insert(name.clone(), constraint);
                }
            }
            let device = charges.devices[unit];
            planned.state = OpState::Runs;
            planned.device = Some(context.table.devices[device].name.clone());
            planned.pinned = context.pins.get(OpRef { function: id, op }).is_some();
            planned.fused_with = charges.fused_with[unit].map(|op| first + op.index());
            planned.usage = usage::of(context, scope, op, device, charges.charged(unit) == 0.0);
            planned
        }));
    }
    (ops, first_op)
}

fn refusal(context: &Context, scope: &Scope, op: OpId, device: usize) -> Option<String> {
    let refused =
        scope.instances.iter().find_map(|&(instance, _)| context.whole_time(instance, op, device).err())?;
    Some(match refused.op == (OpRef { function: scope.function, op }) {
        true => refused.constraint.0.as_str().into(),
        false => format!("it runs {}: {}", refused.op.describe(context.model), refused.constraint.0),
    })
}

/// The ops that a device refuses for what they are, not for what their bodies hold.
pub(super) fn refusals(context: &Context) -> Vec<Refusal> {
    let mut by_type = BTreeMap::new();
    for scope in context.scopes.iter().rev() {
        for (&op, device) in
            scope.units.iter().flat_map(|op| context.devices().map(move |device| (op, device)))
        {
            let mut times =
                scope.instances.iter().map(|&(instance, _)| context.own_time(instance, op, device));
            if let Some(refused) = times.find_map(Result::err) {
                let type_name = &refused.op.op_in(context.model).type_name;
                by_type.entry((device, type_name)).or_insert((0, refused.constraint)).0 += 1;
            }
        }
    }
    let mut refusals: Vec<_> = (by_type.into_iter())
        .map(|((device, type_name), (ops, constraint))| Refusal {
            device: context.table.devices[device].name.clone(),
            r#type: type_name.to_string(),
            ops,
            constraint: constraint.0.to_string(),
        })
        .collect();
    refusals.sort_by_key(|refusal| Reverse(refusal.ops));
    refusals
}
