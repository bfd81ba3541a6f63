//! Finds the groups of ops that a runtime runs as one kernel, and what that saves.

mod chain;
mod flow;
mod kernel;
mod pattern;
mod quantized;
mod saving;

use indexmap::IndexMap;
use opsplit_costs::{Class, Refusal, Work};
use opsplit_graph::{EntityRef, Instance, Model, OpId, OpView};
use opsplit_targets::FusionRule;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use smol_str::SmolStr;

use crate::driver::Driver;
use crate::kinds::{Kinds, Mistake};
use chain::Chain;
pub(crate) use flow::Flow;
pub(crate) use kernel::Fused;
use kernel::Group;
use pattern::Pattern;
pub(crate) use saving::Savings;

/// A runtime's fusions, parsed.
#[derive(Default)]
pub(crate) struct FusionRules {
    wholes: Vec<Whole>,
    chains: Vec<Chain>,
}

/// A fusion that happens whole or not at all.
enum Whole {
    /// With its rule's name.
    Pattern(SmolStr, Pattern),
    Quantized(Kinds),
}

impl FusionRules {
    pub fn new(stated: &IndexMap<String, FusionRule>) -> Result<Self, Mistake> {
        let mut rules = Self::default();
        for (name, rule) in stated {
            rules.add(name, rule).map_err(|mistake| mistake.under(name))?;
        }
        Ok(rules)
    }

    fn add(&mut self, name: &str, rule: &FusionRule) -> Result<(), Mistake> {
        match rule {
            FusionRule::Chain(chain) => self.chains.push(Chain::new(chain).map_err(|m| m.under("chain"))?),
            FusionRule::Quantized(kinds) => {
                self.wholes.push(Whole::Quantized(Kinds::parse(kinds).map_err(|m| m.under("quantized"))?));
            }
            FusionRule::Patterns(texts) => {
                for (index, text) in texts.iter().enumerate() {
                    let pattern =
                        Pattern::parse(text).map_err(|m| Mistake::new(m).under(index).under("patterns"))?;
                    self.wholes.push(Whole::Pattern(name.into(), pattern));
                }
            }
        }
        Ok(())
    }
}

/// One instance on one device.
pub(crate) struct Accepted<'a> {
    pub model: &'a Model,
    pub instance: &'a Instance,
    pub flow: &'a Flow,
    pub folded: &'a [bool],
    pub driver: &'a Driver<'a>,
    pub works: &'a [Result<Work, Refusal>],
}

/// The ops that can still join a group.
struct Free<'a> {
    accepted: &'a Accepted<'a>,
    is_free: Vec<bool>,
}

impl<'a> Free<'a> {
    fn new(accepted: &'a Accepted<'a>) -> Self {
        let can_fuse = |(index, work): (usize, &Result<Work, Refusal>)| {
            work.as_ref().is_ok_and(|work| !matches!(work.class, Class::Control | Class::Unknown))
                && !accepted.folded[index]
                && !accepted.flow.has_effects(OpId::new(index))
        };
        Self { accepted, is_free: accepted.works.iter().enumerate().map(can_fuse).collect() }
    }

    fn get(&self, op: OpId) -> Option<OpView<'a>> {
        self.is_free[op.index()].then(|| self.accepted.instance.view(self.accepted.model, op))
    }

    fn take(&mut self, ops: &[OpId]) {
        ops.iter().for_each(|op| self.is_free[op.index()] = false);
    }
}

/// Each fused kernel, after its prefixes. Linear in the ops: a pattern's search and a chain's length are both
/// bounded.
pub(crate) fn find(rules: &FusionRules, accepted: &Accepted) -> Vec<Fused> {
    let mut free = Free::new(accepted);
    let mut kernels = Vec::new();

    // Backwards, so that a long formula is found before the shorter one at its start.
    let mut by_last_op = FxHashMap::default();
    for &id in accepted.flow.order.iter().rev() {
        let Some(last) = free.get(id) else { continue };
        let found = rules.wholes.iter().find_map(|whole| match whole {
            Whole::Pattern(name, pattern) => {
                pattern.find(last, &free).map(|ops| (ops, Some(name.clone()), None))
            }
            Whole::Quantized(kinds) => {
                quantized::find(kinds, last, &free).map(|(ops, element)| (ops, None, Some(element)))
            }
        });
        if let Some((ops, formula, integers)) = found {
            free.take(&ops);
            let group = Group { members: ops.into(), formula, integers };
            kernels.extend(group.kernel(accepted));
            by_last_op.insert(id, group);
        }
    }

    for op in accepted.flow.order.iter().map(|&id| accepted.instance.view(accepted.model, id)) {
        let whole = by_last_op.remove(&op.id);
        if whole.is_none() && free.get(op.id).is_none() {
            continue;
        }
        let starting = rules.chains.iter().filter(|chain| chain.starts_with(op));
        let Some(links) = starting.map(|chain| chain.follow(op, &free)).find(|links| !links.is_empty())
        else {
            continue;
        };
        let mut group = whole.unwrap_or_else(|| Group { members: smallvec![op.id], ..Group::default() });
        free.take(&[op.id]);
        for link in links {
            free.take(&link);
            group.members.extend(link);
            kernels.extend(group.kernel(accepted));
        }
    }
    kernels
}
