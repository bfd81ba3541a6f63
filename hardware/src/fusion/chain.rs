//! An op and the ops that follow it, such as a convolution with its bias and activation.

use opsplit_graph::{OpId, OpView};
use smallvec::SmallVec;

use super::Free;
use crate::folding::is_weight;
use crate::kinds::{Kinds, Mistake};

/// The cost table lists every prefix of a chain, so it grows with the square of this.
const MOST_FOLLOWERS: usize = 12;

/// Ops that join a chain together: one, or the branches of a fork up to where they meet again.
type Link = SmallVec<[OpId; 4]>;

pub(super) struct Chain {
    first: Kinds,
    steps: Vec<Step>,
}

struct Step {
    kinds: Kinds,
    constant: bool,
    repeat: bool,
}

impl Chain {
    pub fn new(chain: &opsplit_targets::Chain) -> Result<Self, Mistake> {
        let steps = chain.then.iter().enumerate().map(|(index, step)| {
            let kinds = Kinds::parse(&step.kinds).map_err(|m| m.under("kinds").under(index).under("then"))?;
            Ok(Step { kinds, constant: step.constant, repeat: step.repeat })
        });
        let first = Kinds::parse(&chain.first).map_err(|mistake| mistake.under("first"))?;
        Ok(Self { first, steps: steps.collect::<Result<_, _>>()? })
    }

    pub fn starts_with(&self, op: OpView) -> bool {
        self.first.contains(op.kind())
    }

    /// What follows `first`. After each link, only its last op's results are needed outside the chain.
    pub fn follow(&self, first: OpView, free: &Free) -> Vec<Link> {
        let flow = free.accepted.flow;
        let (mut links, mut link) = (Vec::new(), Link::new());
        // The readers of the chain's results that have yet to join it, the earliest last.
        let mut waiting = SmallVec::<[OpId; 8]>::new();
        let (mut last, mut steps) = (first.id, &self.steps[..]);
        for _ in 0..MOST_FOLLOWERS {
            let Some(readers) = flow.must_join(last).filter(|readers| readers.len() <= MOST_FOLLOWERS) else {
                break;
            };
            waiting.extend_from_slice(readers);
            waiting.sort_unstable_by_key(|&op| std::cmp::Reverse(flow.position(op)));
            waiting.dedup();
            let Some(next) = waiting.pop().and_then(|op| free.get(op)) else { break };

            let is_in_fork = !waiting.is_empty() || !link.is_empty();
            let fits = |step: &Step| step.takes(next, last, free) && (step.repeat || !is_in_fork);
            let Some(index) = steps.iter().position(fits) else { break };
            steps = &steps[index + usize::from(!steps[index].repeat)..];
            last = next.id;
            link.push(last);
            if waiting.is_empty() {
                links.push(std::mem::take(&mut link));
            }
        }
        links
    }
}

impl Step {
    fn takes(&self, op: OpView, previous: OpId, free: &Free) -> bool {
        let is_chained_or_constant = |value| {
            op.instance.producer(value) == Some(previous) || is_weight(op, value, free.accepted.folded)
        };
        self.kinds.contains(op.kind()) && (!self.constant || op.op().reads().all(is_chained_or_constant))
    }
}
