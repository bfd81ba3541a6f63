//! The work of a group of ops that run as one kernel.

use opsplit_costs::{Class, Work};
use opsplit_graph::{ElementType, EntityRef, OpId, OpKind, OpView};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Accepted;
use crate::folding::is_weight;

/// A fused kernel, or a prefix of one.
pub(crate) struct Fused {
    /// In topological order.
    pub(super) members: SmallVec<[OpId; 4]>,
    /// The member that does most.
    pub(super) main: OpId,
    pub(super) work: Work,
    pub(super) formula: Option<SmolStr>,
}

/// A kernel that may still grow.
#[derive(Default)]
pub(super) struct Group {
    pub members: SmallVec<[OpId; 4]>,
    pub formula: Option<SmolStr>,
    /// The type that a quantised group computes in.
    pub integers: Option<ElementType>,
}

impl Group {
    pub fn kernel(&self, accepted: &Accepted) -> Option<Fused> {
        // The conversions around a quantised op do not run, however much they would have to do.
        let runs = |(op, _): &(OpView, _)| {
            self.integers.is_none() || !matches!(op.kind(), OpKind::Quantize | OpKind::Dequantize)
        };
        let (main, work) =
            self.views(accepted).filter(runs).min_by_key(|&(op, work)| std::cmp::Reverse(rank(op, work)))?;
        Some(Fused {
            members: self.members.clone(),
            main: main.id,
            work: self.merged(accepted, work),
            formula: self.formula.clone(),
        })
    }

    fn views<'a>(&self, accepted: &Accepted<'a>) -> impl Iterator<Item = (OpView<'a>, &'a Work)> {
        let &Accepted { model, instance, works, .. } = accepted;
        self.members
            .iter()
            .filter_map(move |&op| Some((instance.view(model, op), works[op.index()].as_ref().ok()?)))
    }

    /// All the arithmetic, but each outside value is read once, and only the last results are written.
    fn merged(&self, accepted: &Accepted, main: &Work) -> Work {
        let Accepted { driver, folded, .. } = accepted;
        let mut merged = Work {
            element: self.integers.map_or(main.element, |integers| driver.computed_as(integers)),
            matrices: SmallVec::new(),
            vector_ops: 0,
            input_bytes: 0,
            weight_bytes: 0,
            ..*main
        };
        let mut at_hand = FxHashSet::default();
        for (op, work) in self.views(accepted) {
            let (mut inputs, mut weights) = (work.input_bytes, work.weight_bytes);
            for value in op.op().reads().filter(|&value| !at_hand.insert(value)) {
                let bytes = if is_weight(op, value, folded) { &mut weights } else { &mut inputs };
                *bytes = bytes.saturating_sub(driver.stored_bytes(&op.instance.facts[value]));
            }
            at_hand.extend(op.op().writes());
            merged.input_bytes = merged.input_bytes.saturating_add(inputs);
            merged.weight_bytes = merged.weight_bytes.saturating_add(weights);
            merged.matrices.extend_from_slice(&work.matrices);
            if self.integers.is_none() || op.kind() != OpKind::Dequantize {
                merged.vector_ops = merged.vector_ops.saturating_add(work.vector_ops);
            }
            // A view writes nothing of its own, so the results before it are the ones to write.
            if work.class != Class::View {
                merged.output_bytes = work.output_bytes;
            }
        }
        merged
    }
}

/// Orders ops by how much they decide what kind of kernel a group is.
fn rank(op: OpView, work: &Work) -> (u64, bool, bool, u64) {
    let converts = matches!(op.kind(), OpKind::Quantize | OpKind::Dequantize);
    (work.macs(), work.class != Class::View, !converts, work.vector_ops)
}
