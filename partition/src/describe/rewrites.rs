//! The rewrites that a plan weighed, and those that it took.

use opsplit_costs::Alternative;
use opsplit_graph::EntityRef;
use opsplit_plan::{OpState, Plan, RewrittenOp};

use crate::context::Context;

/// `plan` was made with every alternative of `stock` in place.
pub(super) fn list_rewrites(plan: &mut Plan, stock: &Context) {
    for (id, costs) in &stock.table.instances {
        let graph = stock.analysis.instances[id].function.index();
        let first = plan.ops.partition_point(|op| op.graph < graph);
        for Alternative { op, device, rewrites, .. } in &costs.alternatives {
            let (position, name) = (first + op.index(), &stock.table.devices[*device].name);
            let planned = &mut plan.ops[position];
            if planned.state != OpState::Runs {
                continue;
            }
            let rewrites: Vec<String> = rewrites.iter().map(ToString::to_string).collect();
            planned.needs_rewrites.insert(name.clone(), rewrites.clone());
            if planned.device.as_ref() == Some(name) {
                let refused = costs.op(*op, *device).as_ref().err().map(|refusal| refusal.0.to_string());
                plan.rewrites.push(RewrittenOp { op: position, rewrites, refused });
            }
        }
    }
    plan.rewrites.sort_by_key(|rewritten| rewritten.op);
}
