//! Which ops a runtime computes once, before the first run.

use opsplit_graph::{EntityRef, Instance, Model, OpKind, OpView, Stage, ValueId};

use crate::kinds::{Kinds, Mistake};

#[derive(PartialEq)]
pub(crate) struct Folding {
    only: Option<Kinds>,
    except: Kinds,
}

impl Folding {
    pub fn new(folding: &opsplit_targets::Folding) -> Result<Self, Mistake> {
        Ok(Self {
            only: folding
                .only
                .as_deref()
                .map(Kinds::parse)
                .transpose()
                .map_err(|mistake| mistake.under("only"))?,
            except: Kinds::parse(&folding.except).map_err(|mistake| mistake.under("except"))?,
        })
    }

    /// By op. An op that runs keeps every op that reads its results running too.
    pub fn folded(&self, model: &Model, instance: &Instance) -> Vec<bool> {
        let mut folded = vec![false; model.functions[instance.function].ops.len()];
        for op in instance.views(model).filter(|op| op.stage() != Stage::Run && self.folds(op.kind())) {
            let inputs = op.op().inputs.iter().enumerate().filter(|&(index, _)| !op.reads_only_shape(index));
            let captured = op.op().bodies.iter().flat_map(|body| &body.captured);
            let mut reads = inputs.filter_map(|(_, value)| value.as_ref()).chain(captured);
            folded[op.id.index()] = reads.all(|&value| is_weight(op, value, &folded));
        }
        folded
    }

    fn folds(&self, kind: OpKind) -> bool {
        let is_listed =
            self.only.as_ref().is_none_or(|only| only.contains(kind)) && !self.except.contains(kind);
        is_listed || kind == OpKind::Constant
    }
}

/// Whether a value in `op`'s function is there before the first run.
pub(crate) fn is_weight(op: OpView, value: ValueId, folded: &[bool]) -> bool {
    op.instance.facts[value].stage != Stage::Run
        && op.instance.producer(value).is_none_or(|producer| folded[producer.index()])
}
