//! What a runtime makes of a model, whatever the numbers of its chip.

use opsplit_costs::{Refusal, Work};
use opsplit_graph::{Analysis, EntityRef, InstanceId, Model, OpId};
use opsplit_targets::{Element, Error, FusionRule, RewriteName, support::Support};
use rayon::prelude::*;

use crate::alternatives::Offers;
use crate::driver::Driver;
use crate::folding::Folding;
use crate::fusion::{self, Flow, Fused};

/// Below this many ops, starting threads costs more than they save.
const PARALLEL_FROM: usize = 8192;

/// A model as the host's runtime folds it.
pub(crate) struct Folded<'a> {
    pub model: &'a Model,
    pub analysis: &'a Analysis,
    pub folding: Folding,
    /// By instance, then by op.
    pub ops: Vec<Vec<bool>>,
    flows: Vec<Flow>,
}

impl<'a> Folded<'a> {
    pub fn new(model: &'a Model, analysis: &'a Analysis, folding: Folding) -> Self {
        let instances = || analysis.instances.values();
        let ops: Vec<_> = instances().map(|instance| folding.folded(model, instance)).collect();
        let flows = instances().zip(&ops).map(|(instance, ops)| Flow::new(model, instance, ops)).collect();
        Self { model, analysis, folding, ops, flows }
    }
}

pub(crate) struct Survey {
    basis: Basis,
    /// By instance, then by op: its work on the device, or why the device refuses it.
    pub works: Vec<Vec<Result<Work, Refusal>>>,
    /// The ops that the runtime takes and the chip does not.
    declined: Vec<(InstanceId, OpId)>,
    pub model_weight_bytes: u64,
    /// By instance.
    pub kernels: Vec<Vec<Fused>>,
    pub offers: Offers,
}

/// All that a survey reads of a runtime.
struct Basis {
    is_host: bool,
    gets_whole_model: bool,
    support: Option<Support>,
    computes_in: Vec<(Element, Element)>,
    fusions: Vec<(String, FusionRule)>,
    rewrites: Vec<RewriteName>,
}

impl Basis {
    fn of(driver @ &Driver { is_host, runtime, .. }: &Driver) -> Self {
        Self {
            is_host,
            gets_whole_model: driver.gets_whole_model(),
            support: runtime.support.clone(),
            computes_in: runtime.computes_in.clone().into_iter().collect(),
            fusions: runtime.fusions.clone().into_iter().collect(),
            rewrites: runtime.rewrites.clone(),
        }
    }

    fn is_of(&self, driver @ &Driver { is_host, runtime, .. }: &Driver) -> bool {
        (self.is_host, self.gets_whole_model) == (is_host, driver.gets_whole_model())
            && self.support == runtime.support
            && self.computes_in.iter().map(|(from, to)| (from, to)).eq(&runtime.computes_in)
            && self.fusions.iter().map(|(name, rule)| (name, rule)).eq(&runtime.fusions)
            && self.rewrites == runtime.rewrites
    }
}

impl Survey {
    pub fn new(folded: &Folded, driver: &Driver) -> Result<Self, Error> {
        let (rules, fusions) = (driver.support()?, driver.fusions()?);
        let &Folded { model, analysis, .. } = folded;
        let (mut works, mut declined, mut kernels) = (Vec::new(), Vec::new(), Vec::new());
        let mut model_weight_bytes = 0_u64;
        let veto = driver.gets_whole_model().then(|| rules.veto(model, analysis)).flatten();
        let inside_kernels = rules.inside_kernels(model, analysis);
        for (((id, instance), is_folded), flow) in
            analysis.instances.iter().zip(&folded.ops).zip(&folded.flows)
        {
            let mut answers = for_each_op(is_folded.len(), |op| {
                let op = instance.view(model, op);
                match &veto {
                    Some(refusal) => Err(refusal.clone()),
                    None if inside_kernels[id] => Ok(driver.work(op, is_folded)),
                    None => driver.admits(&rules, op).map(|()| driver.work(op, is_folded)),
                }
            });
            for (index, answer) in answers.iter_mut().enumerate() {
                let (op, Ok(work)) = (OpId::new(index), &answer) else { continue };
                if let Err(refusal) = driver.check(instance.view(model, op), work) {
                    *answer = Err(refusal);
                    declined.push((id, op));
                } else if !is_folded[index] {
                    model_weight_bytes = model_weight_bytes.saturating_add(work.weight_bytes);
                }
            }
            let accepted =
                fusion::Accepted { model, instance, flow, folded: is_folded, driver, works: &answers };
            kernels.push(fusion::find(&fusions, &accepted));
            works.push(answers);
        }
        let offers = if veto.is_some() { Offers::default() } else { Offers::new(folded, driver, &rules) };
        Ok(Self { basis: Basis::of(driver), works, declined, model_weight_bytes, kernels, offers })
    }

    /// Whether a survey of this driver would be the same. The chip's numbers can decide which ops it takes.
    pub fn holds_for(&self, folded: &Folded, driver: &Driver) -> bool {
        let view = |instance: InstanceId, op| folded.analysis.instances[instance].view(folded.model, op);
        let still_takes = |(instance, works): (usize, &Vec<Result<Work, Refusal>>)| {
            works.iter().enumerate().all(|(op, work)| {
                let op = view(InstanceId::new(instance), OpId::new(op));
                work.as_ref().ok().is_none_or(|work| driver.check(op, work).is_ok())
            })
        };
        let still_declines = |&(instance, op): &(InstanceId, OpId)| {
            let work = driver.work(view(instance, op), &folded.ops[instance.index()]);
            driver.check(view(instance, op), &work).map(|()| work) == self.works[instance.index()][op.index()]
        };
        self.basis.is_of(driver)
            && self.works.iter().enumerate().all(still_takes)
            && self.declined.iter().all(still_declines)
    }
}

pub(crate) fn for_each_op<T: Send>(ops: usize, answer: impl Fn(OpId) -> T + Send + Sync) -> Vec<T> {
    if ops < PARALLEL_FROM {
        (0..ops).map(OpId::new).map(answer).collect()
    } else {
        (0..ops).into_par_iter().map(OpId::new).map(answer).collect()
    }
}
