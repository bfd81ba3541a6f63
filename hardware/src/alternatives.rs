//! Prices the rewrites that a device's runtime lists, and keeps those that are worth taking.

use std::cell::LazyCell;

use opsplit_costs::{Alternative, Estimate, InstanceCosts, Time, Work};
use opsplit_graph::{
    Analysis, Bindings, Dialect, EntityRef, FuncId, FunctionRole, Instance, InstanceId, Model, OpId, OpKind,
    OpView, PrimaryMap, SecondaryMap, ValueId, infer,
};
use opsplit_rewrites::{Fragment, Rewrite, Sites};
use rustc_hash::FxHashMap;

use crate::Kernel;
use crate::driver::Driver;
use crate::folding::{Folding, is_weight};
use crate::support::Rules;
use crate::survey::Folded;

/// Added to every alternative, so that of two plans that cost the same, the one without it wins.
const TIE_BREAK: Time = Time(1);

/// One runtime's rewrites of one model.
#[derive(Default)]
pub(crate) struct Offers {
    candidates: Vec<(InstanceId, Vec<Candidate>)>,
    /// For each set of ops that are alike: the ways to rewrite one, shortest first.
    trials: Vec<Vec<Trial>>,
}

/// An op that one of the rewrites concerns.
struct Candidate {
    op: OpId,
    weight_bytes: u64,
    /// Its position in `trials`, if it can be rewritten at all.
    trials: Option<usize>,
}

/// An op after some rewrites, as ops that the runtime takes.
struct Trial {
    rewrites: Vec<Rewrite>,
    model: Model,
    analysis: Analysis,
    running: Vec<(OpId, Work)>,
}

impl Offers {
    pub fn new(folded: &Folded, driver: &Driver, rules: &Rules) -> Self {
        let (&Folded { model, analysis, .. }, mut offers) = (folded, Self::default());
        if driver.rewrites().next().is_none() {
            return offers;
        }
        let mut known = FxHashMap::default();
        for (id, instance) in rewritable(model, analysis) {
            let is_folded = &folded.ops[id.index()];
            let is_concerned = |op: &OpView| {
                !is_folded[op.id.index()]
                    && driver.rewrites().any(|rewrite| rewrite.concerns(op.dialect(), op.op()))
            };
            let sites = LazyCell::new(|| Sites::inferred(model, analysis, instance));
            let candidate = |op: OpView| {
                let is_weight = |value| stays_a_weight(op, value, is_folded);
                let trials = sites.isolate(op.id).map(|alone| {
                    *known.entry(alone.key(instance, is_weight)).or_insert_with(|| {
                        let trial = |(rewrites, fragment): (_, Fragment)| {
                            Trial::new(
                                rewrites,
                                fragment.model(instance, is_weight),
                                &folded.folding,
                                driver,
                                rules,
                            )
                        };
                        offers.trials.push(sequences(driver, alone).into_iter().filter_map(trial).collect());
                        offers.trials.len() - 1
                    })
                });
                Candidate { op: op.id, weight_bytes: driver.work(op, is_folded).weight_bytes, trials }
            };
            let candidates: Vec<_> = instance.views(model).filter(is_concerned).map(candidate).collect();
            if !candidates.is_empty() {
                offers.candidates.push((id, candidates));
            }
        }
        offers
    }

    /// `instances` already hold the device's prices and fusions.
    pub fn add_to(
        &self,
        instances: &mut PrimaryMap<InstanceId, InstanceCosts>,
        driver: &Driver,
        device: usize,
        model_weight_bytes: u64,
    ) {
        // The weights of ops that may be won compete for the device's caches too.
        let refused = self.candidates.iter().flat_map(|(id, ops)| {
            ops.iter().filter(|candidate| instances[*id].op(candidate.op, device).is_err())
        });
        let weights =
            refused.map(|candidate| candidate.weight_bytes).fold(model_weight_bytes, u64::saturating_add);
        let cheapest = self.trials.iter().map(|trials| {
            let priced = trials.iter().filter_map(|trial| Some((trial, trial.estimate(driver, weights)?)));
            priced.min_by_key(|(_, estimate)| estimate.time)
        });
        let cheapest: Vec<_> = cheapest.collect();

        for (id, candidates) in &self.candidates {
            let costs = &mut instances[*id];
            let savings = savings(costs, device);
            for &Candidate { op, trials, .. } in candidates {
                let Some((trial, estimate)) = trials.and_then(|trials| cheapest[trials]) else { continue };
                if costs.op(op, device).as_ref().ok().is_none_or(|own| estimate.time < own.time - savings[op])
                {
                    costs.alternatives.push(Alternative {
                        op,
                        device,
                        rewrites: trial.rewrites.clone(),
                        estimate,
                    });
                }
            }
        }
    }
}

impl Trial {
    /// `None` if the runtime refuses one of the fragment's ops.
    fn new(
        rewrites: Vec<Rewrite>,
        model: Model,
        host: &Folding,
        driver: &Driver,
        rules: &Rules,
    ) -> Option<Self> {
        let analysis = infer(&model, &Bindings::default()).ok()?;
        let instance = &analysis.instances[analysis.main];
        let folded = host.folded(&model, instance);
        let running = instance.views(&model).filter(|op| !folded[op.id.index()]);
        let running =
            running.map(|op| driver.admits(rules, op).ok().map(|()| (op.id, driver.work(op, &folded))));
        Some(Self { running: running.collect::<Option<_>>()?, rewrites, model, analysis })
    }

    /// The sum of the ops, bounded like the slowest. `None` if the chip refuses one.
    fn estimate(&self, driver: &Driver, model_weight_bytes: u64) -> Option<Estimate> {
        let estimates = self.running.iter().map(|(op, work)| {
            let op = self.analysis.instances[self.analysis.main].view(&self.model, *op);
            driver.check(op, work).ok()?;
            Some(driver.estimate(&Kernel { op, work, model_weight_bytes, context: Default::default() }))
        });
        let estimates: Vec<Estimate> = estimates.collect::<Option<_>>()?;
        let time = estimates.iter().map(|estimate| estimate.time).sum::<Time>() + TIE_BREAK;
        Some(Estimate { time, ..*estimates.iter().max_by_key(|estimate| estimate.time)? })
    }
}

/// Every sequence of rewrites that fit, shortest first. Few fit any op, so there are a handful.
fn sequences(driver: &Driver, alone: Fragment) -> Vec<(Vec<Rewrite>, Fragment)> {
    let mut found = vec![(Vec::new(), alone)];
    let mut next = 0;
    while let Some((applied, fragment)) = found.get(next) {
        let unused = driver.rewrites().filter(|rewrite| !applied.contains(rewrite));
        let longer: Vec<_> = unused
            .filter_map(|rewrite| {
                fragment.rewritten(rewrite).map(|done| ([&applied[..], &[rewrite]].concat(), done))
            })
            .collect();
        found.extend(longer);
        next += 1;
    }
    found.split_off(1)
}

/// By op: what the fusions that it is part of save, all of which a rewrite would lose.
fn savings(costs: &InstanceCosts, device: usize) -> SecondaryMap<OpId, Time> {
    let mut savings = SecondaryMap::new();
    for fusion in costs.fusions.iter().filter(|fusion| fusion.device == device) {
        let saved: Time = fusion.ops.iter().map(|&(_, shed)| shed).sum();
        fusion.ops.iter().for_each(|&(op, _)| savings[op] += saved);
    }
    savings
}

/// The entry graph, and the bodies that one op alone runs. A shared body may run on several devices, and a
/// rewrite for one of them would change it for all.
fn rewritable<'a>(model: &Model, analysis: &'a Analysis) -> impl Iterator<Item = (InstanceId, &'a Instance)> {
    let mut uses = SecondaryMap::<FuncId, usize>::new();
    let mut is_shared = SecondaryMap::<FuncId, bool>::new();
    uses[analysis.instances[analysis.main].function] = 1;
    let bodies = |instance: &'a Instance| {
        let bodies = instance.runs.values().flat_map(|runs| runs.instances());
        bodies.map(|body| analysis.instances[body].function)
    };
    analysis.instances.values().flat_map(bodies).for_each(|body| uses[body] += 1);
    // Callers come first.
    analysis.instances.iter().rev().filter(move |&(_, instance)| {
        let function = instance.function;
        let is_sole = !is_shared[function] && uses[function] == 1;
        bodies(instance).for_each(|body| is_shared[body] |= !is_sole);
        is_sole && model.functions[function].role == FunctionRole::Graph
    })
}

/// Whether the ops that replace `op` see a value as a weight. LiteRT looks only at what the file stores.
fn stays_a_weight(op: OpView, value: ValueId, folded: &[bool]) -> bool {
    let is_stored = |id| {
        let producer = OpView { id, ..op };
        producer.kind() == OpKind::Constant || producer.widens_stored_half()
    };
    is_weight(op, value, folded)
        && (op.dialect() != Dialect::Tflite || op.instance.producer(value).is_none_or(is_stored))
}
