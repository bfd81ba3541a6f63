//! Limits on what a model may ask of inference. `docs/limits.md` lists them.

use std::sync::Arc;

use crate::fact::Contents;
use crate::{Fact, Function, Op};

/// Bodies, calls and types within one another.
pub const MAX_NESTING: usize = 64;
pub const MAX_RANK: usize = 64;
/// With 128 bits to an element, this many still count their bits in 64.
pub(super) const MAX_ELEMENTS: i64 = 1 << 56;
/// How many ops and values may be inferred, besides four visits to each stored one.
pub(super) const MAX_EXPANSION: usize = 1_000_000;
/// How many ops one run of the model may execute.
pub(super) const MAX_EXECUTIONS: u64 = 1_000_000_000_000;
/// The elements and sequences that are tracked, over the whole model.
pub(super) const MAX_FOLDED_BYTES: usize = 256 << 20;

/// So many operands, results or variables count as one more visit.
pub(super) const ITEMS_PER_VISIT: usize = 8;
/// And so many bytes of attributes.
pub(super) const BYTES_PER_VISIT: usize = 1024;

/// What inferring a function once counts for. An ordinary op counts once, as does a value.
pub(super) fn visits(function: &Function) -> usize {
    let op = |op: &Op| 1 + op.reads().count() / ITEMS_PER_VISIT + op.attrs.bytes() / BYTES_PER_VISIT;
    1 + function.values.len() + function.ops.values().map(op).sum::<usize>()
}

/// The memory behind a fact's contents that no other fact shares.
pub(super) fn folded_bytes(fact: &Fact) -> usize {
    match &fact.contents {
        Contents::Numbers(numbers) if Arc::strong_count(numbers) == 1 => size_of_val(&**numbers),
        Contents::Sequence(sequence) if Arc::strong_count(sequence) == 1 => {
            let item = |item: &Fact| size_of::<Fact>() + size_of_val(item.dims()) + folded_bytes(item);
            sequence.items.iter().map(item).sum()
        }
        _ => 0,
    }
}
