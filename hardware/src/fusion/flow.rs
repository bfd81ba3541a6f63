//! Who reads each op's results at run time.

use opsplit_graph::{EntityRef, Function, Instance, Model, OpId};
use smallvec::SmallVec;

pub(crate) struct Flow {
    nodes: Vec<Node>,
    /// A topological order that follows from the wiring alone. Where two groups want one op the earlier gets it,
    /// and that must not depend on how the file lists them.
    pub(super) order: Vec<OpId>,
}

#[derive(Clone, Default)]
struct Node {
    /// In topological order, each once.
    readers: SmallVec<[OpId; 2]>,
    position: u32,
    is_output: bool,
    has_effects: bool,
}

impl Flow {
    pub fn new(model: &Model, instance: &Instance, folded: &[bool]) -> Self {
        let function = &model.functions[instance.function];
        let mut nodes = vec![Node::default(); function.ops.len()];
        let order = operands_first(function, instance);
        for (position, &op) in (0..).zip(&order).filter(|(_, op)| !folded[op.index()]) {
            nodes[op.index()].position = position;
            for producer in function.ops[op].reads().filter_map(|value| instance.producer(value)) {
                let readers = &mut nodes[producer.index()].readers;
                if readers.last() != Some(&op) {
                    readers.push(op);
                }
            }
        }
        // A tensor whose shape is asked for has to exist, even where the plan knows the answer.
        let measured =
            function.ops.iter().filter(|(op, _)| folded[op.index()]).flat_map(|(_, op)| op.reads());
        for producer in
            function.outputs.iter().copied().chain(measured).filter_map(|value| instance.producer(value))
        {
            nodes[producer.index()].is_output = true;
        }
        let ordered = instance.effect_order.iter().flat_map(|(earlier, later)| [earlier, later]);
        for op in ordered.chain(instance.state_groups.iter().flatten()) {
            nodes[op.index()].has_effects = true;
        }
        Self { nodes, order }
    }

    pub(super) fn position(&self, op: OpId) -> u32 {
        self.nodes[op.index()].position
    }

    pub(super) fn has_effects(&self, op: OpId) -> bool {
        self.nodes[op.index()].has_effects
    }

    /// The ops that must join `op` in a kernel for its results to stay inside it, if that can be.
    pub(super) fn must_join(&self, op: OpId) -> Option<&[OpId]> {
        let node = &self.nodes[op.index()];
        (!node.is_output && !node.readers.is_empty()).then_some(&node.readers)
    }

    /// Whether only the results of the last of `ops` are needed outside them.
    pub(super) fn is_closed(&self, ops: &[OpId]) -> bool {
        let stays_inside =
            |&op| self.must_join(op).is_some_and(|readers| readers.iter().all(|op| ops.contains(op)));
        ops[..ops.len() - 1].iter().all(stays_inside)
    }
}

/// Depth first from the function's results, and then from the ops that those do not need.
fn operands_first(function: &Function, instance: &Instance) -> Vec<OpId> {
    let results = function.outputs.iter().filter_map(|&value| instance.producer(value));
    let mut order = Vec::with_capacity(instance.order.len());
    let mut is_entered = vec![false; function.ops.len()];
    // Each op with whether its operands are done.
    let mut pending = Vec::new();
    for root in results.chain(instance.order.iter().copied()) {
        pending.push((root, false));
        while let Some((op, is_ready)) = pending.pop() {
            if is_ready {
                order.push(op);
            } else if !std::mem::replace(&mut is_entered[op.index()], true) {
                pending.push((op, true));
                let first = pending.len();
                let producers = function.ops[op].reads().filter_map(|value| instance.producer(value));
                pending.extend(producers.map(|producer| (producer, false)));
                pending[first..].reverse();
            }
        }
    }
    order
}
