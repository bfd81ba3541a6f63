//! An op between dequantisation and quantisation, which stands for the same op on integers.

use opsplit_graph::{ElementType, OpId, OpKind, OpView};

use super::Free;
use crate::kinds::Kinds;

/// The group that ends in `last`, and the type that it computes in.
pub(super) fn find(kinds: &Kinds, last: OpView, free: &Free) -> Option<(Vec<OpId>, ElementType)> {
    const MOST_OPERANDS: usize = 64;
    let producer =
        |op: OpView, nth| free.get(op.instance.producer((*op.op().inputs.get(op.operand_position(nth)?)?)?)?);
    let flow = free.accepted.flow;
    let is_only_reader = |reader: OpView, op: OpView| flow.must_join(op.id) == Some(&[reader.id]);

    let op = (last.kind() == OpKind::Quantize).then(|| producer(last, 0))??;
    if !kinds.contains(op.kind()) || !is_only_reader(last, op) || op.op().inputs.len() > MOST_OPERANDS {
        return None;
    }
    let mut ops = Vec::new();
    for nth in (0..op.op().inputs.len()).filter(|&nth| op.operand(nth).is_some()) {
        let dequantize = producer(op, nth).filter(|producer| producer.kind() == OpKind::Dequantize)?;
        // One that others read too is priced apart, though this op no longer needs it.
        if is_only_reader(op, dequantize) && !ops.contains(&dequantize.id) {
            ops.push(dequantize.id);
        }
    }
    ops.sort_unstable_by_key(|&op| flow.position(op));
    ops.extend([op.id, last.id]);
    Some((ops, producer(op, 0)?.operand(0)?.element))
}
