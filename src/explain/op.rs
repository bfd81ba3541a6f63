//! Why an op is on its device.

use opsplit_costs::CostTable;
use opsplit_partition::{Error as Cause, Pin, Policy};
use opsplit_plan::{
    ExplainedOp, MoveCost, Objective, OpState, OpsExplanation, PlanTotals, PlannedOp, Reason, ReasonKind,
};
use opsplit_report::{bytes, counted, shortened, time};
use rayon::prelude::*;

use super::case::{Case, series};
use super::moves::{self, Moved};
use super::refusals::Refusals;
use super::support::{Trials, Wording};
use crate::Error;

/// How many ops are explained one by one, and how many other devices are tried for each.
const MOST_OPS: usize = 6;
const MOST_DEVICES: usize = 8;

pub(super) fn explain(case: &Case, selector: &str) -> Result<OpsExplanation, Error> {
    let (plan, model) = (case.plan, case.workload.name().to_owned());
    let unmatched =
        |similar| Error::NoSuchOp { model: model.clone(), selector: selector.to_owned(), similar };
    let ops = match moves::selected(case, &Pin { ops: selector.to_owned(), device: String::new() }) {
        Ok(ops) if ops.is_empty() => {
            return Err(Error::OpInFunction { model, selector: selector.to_owned() });
        }
        Ok(ops) => ops,
        Err(Cause::UnmatchedPin { similar, .. }) => return Err(unmatched(similar)),
        Err(cause) => return Err(Error::Placement { model, cause }),
    };
    let (running, idle): (Vec<usize>, Vec<usize>) = ops.iter().partition(|&&op| case.placement[op].is_some());
    let shown = (case.tries / (plan.devices.len() - 1).max(1)).clamp(1, MOST_OPS);
    let shown: Vec<usize> = running.iter().chain(&idle).copied().take(shown).collect();

    let refusals = &Refusals::of(case);
    let study = (!running.is_empty()).then(|| Study::new(case, refusals));
    let explained = shown.par_iter().map(|&op| match (&study, case.placement[op]) {
        (Some(study), Some(home)) => study.running(op, home.into()),
        _ => idle_op(case, op),
    });
    let lacks_any = |&device: &usize| running.iter().any(|&op| case.placement[op] != Some(device as u16));
    let devices = (0..plan.devices.len()).filter(|_| running.len() > 1).filter(lacks_any).take(MOST_DEVICES);
    let together = Vec::from_iter(devices).into_par_iter();
    Ok(OpsExplanation {
        version: OpsExplanation::VERSION,
        model: plan.model.clone(),
        system: plan.system.clone(),
        objective: case.scenario.request.objective,
        plan_ms: case.ms,
        selected: ops.len(),
        ops: explained.collect(),
        together: together.map(|device| moves::plan(case, selector, device, None).listed).collect(),
    })
}

fn explained(case: &Case, op: usize, reasons: Vec<Reason>) -> ExplainedOp {
    let PlannedOp { name, r#type, device, cost_ms, .. } = case.plan.ops[op].clone();
    let cost_ms = device.as_ref().and_then(|device| cost_ms[device]).unwrap_or_default();
    ExplainedOp { op, name, r#type, device, cost_ms, reasons, moves: Vec::new() }
}

fn idle_op(case: &Case, op: usize) -> ExplainedOp {
    let (kind, text) = match case.plan.ops[op].state {
        OpState::Folded => (
            ReasonKind::Folded,
            "It is folded away: its result follows from constants and fixed shapes, and is computed before the first run.",
        ),
        _ => (
            ReasonKind::Unreached,
            "It does not run: it is in another entry point, an initialiser or a branch that is not taken.",
        ),
    };
    explained(case, op, vec![Reason { kind, device: None, text: text.to_owned() }])
}

/// The plans that show which constraint binds, for any op.
struct Study<'a> {
    case: &'a Case<'a>,
    refusals: &'a Refusals<'a>,
    trials: Trials<'a>,
    /// Faster plans, each without one kind of constraint.
    relaxed: Vec<(ReasonKind, PlanTotals)>,
}

impl<'a> Study<'a> {
    fn new(case: &'a Case<'a>, refusals: &'a Refusals<'a>) -> Self {
        let kinds = [ReasonKind::PartitionLimit, ReasonKind::Memory, ReasonKind::Pinned];
        let (trials, relaxed) = rayon::join(
            || Trials::run(case, refusals),
            || kinds.into_par_iter().filter_map(|kind| Some((kind, relaxed(case, kind)?))).collect(),
        );
        Self { case, refusals, trials, relaxed }
    }

    fn running(&self, op: usize, home: usize) -> ExplainedOp {
        let case = self.case;
        let selector = self.selector(op);
        let others =
            Vec::from_iter((0..case.plan.devices.len()).filter(|&device| device != home).take(MOST_DEVICES));
        let each = others.into_par_iter().map(|device| {
            let name = case.device_name(device);
            let refusal = case.plan.ops[op].refused.get(name);
            let group = refusal.and_then(|_| self.refusals.group_of(op, device));
            let group = group.filter(|&group| !self.refusals.groups[group].lifts.is_empty());
            let moved = moves::plan(
                case,
                &selector,
                device,
                group.map(|group| self.refusals.lifting(case, &[group])),
            );
            let reasons = match refusal {
                Some(constraint) => vec![(ReasonKind::Refused, format!("{name} refuses it: {constraint}."))],
                None if case.plan.ops[op].pinned => Vec::new(),
                None => {
                    self.obstacles(op, device).into_iter().chain(self.balance(op, device, &moved)).collect()
                }
            };
            let reason = |(kind, text)| Reason { kind, device: Some(name.to_owned()), text };
            (Vec::from_iter(reasons.into_iter().map(reason)), moved.listed)
        });
        let (reasons, moves): (Vec<_>, Vec<_>) = each.unzip();
        let general = self.general(op).into_iter().map(|(kind, text)| Reason { kind, device: None, text });
        ExplainedOp { moves, ..explained(case, op, general.chain(reasons.concat()).collect()) }
    }

    /// Names need not be unique or short, but only the entry graph's ops have an index.
    fn selector(&self, op: usize) -> String {
        let (plan, planned) = (self.case.plan, &self.case.plan.ops[op]);
        let is_unique =
            !planned.name.is_empty() && plan.ops.iter().filter(|op| op.name == planned.name).count() == 1;
        match is_unique && shortened(&planned.name) == planned.name || planned.graph != plan.model.graph {
            true => planned.name.clone(),
            false => format!("index:{}", planned.index),
        }
    }

    /// The reasons that hold against every other device.
    fn general(&self, op: usize) -> Vec<(ReasonKind, String)> {
        let (plan, planned) = (self.case.plan, &self.case.plan.ops[op]);
        let pinned = planned.pinned.then(|| match moves::pins_on(self.case, &[op]).first() {
            Some(pin) => (ReasonKind::Pinned, format!("The pin `{pin}` holds it there.")),
            None => (ReasonKind::Pinned, "A device annotation in the model holds it there.".to_owned()),
        });
        let policy = (!planned.pinned && !self.is_searched()).then(|| {
            (ReasonKind::Policy, format!("The policy `{}` put it there, whatever that costs.", plan.policy))
        });
        let rewritten = plan.rewrites.iter().find(|rewritten| rewritten.op == op).map(|rewritten| {
            let why = rewritten.refused.as_ref().map_or("runs faster".to_owned(), |constraint| {
                format!("gets around this refusal: {constraint}")
            });
            (
                ReasonKind::Rewritten,
                format!("It is rewritten by {}, which {why}.", rewritten.rewrites.join(" + ")),
            )
        });
        let first = planned.fused_with.unwrap_or(op);
        let is_partner =
            |&other: &usize| other != op && (other == first || plan.ops[other].fused_with == Some(first));
        let partners = (0..plan.ops.len())
            .filter(is_partner)
            .map(|other| format!("`{}`", shortened(&plan.ops[other].name)));
        let partners = Some(Vec::from_iter(partners)).filter(|partners| !partners.is_empty());
        let fused = partners.map(|partners| {
            (ReasonKind::Fusion, format!("It is fused into one kernel with {}.", series(&partners, "op")))
        });
        [pinned, policy, rewritten, fused].into_iter().flatten().collect()
    }

    /// The constraints without which the op would be on a device.
    fn obstacles(&self, op: usize, device: usize) -> Vec<(ReasonKind, String)> {
        let (case, name) = (self.case, self.case.device_name(device));
        let gain = |totals: &PlanTotals| {
            format!("it moves to {name}, and the plan takes {}.", time(totals.objective_ms))
        };
        let freed = self.trials.freeing(op, device).filter(|freed| device > 0 && !freed.groups.is_empty());
        let stranded = freed.map(|freed| {
            let Wording { devices, types, ops, .. } = Wording::of(case, self.refusals, &freed);
            let text = format!(
                "It is stranded: {devices} refuses {types} ({ops}). Without that {}",
                gain(&freed.totals)
            );
            (ReasonKind::Stranded, text)
        });
        let moving = self.relaxed.iter().filter(|(_, totals)| totals.placement[op] == Some(device as u16));
        let limits = moving.filter_map(|(kind, totals)| {
            let constraint = match kind {
                ReasonKind::PartitionLimit => {
                    let limited = &case.plan.devices[device];
                    let limit = counted(limited.max_partitions? as usize, "partition");
                    format!("{} gives {name} only {limit}. Without that limit", limited.runtime)
                }
                ReasonKind::Memory => {
                    "The room for weights and activations is too small. With enough".to_owned()
                }
                _ => "Other ops are pinned. Without the pins".to_owned(),
            };
            Some((*kind, format!("{constraint} {}", gain(totals))))
        });
        stranded.into_iter().chain(limits).collect()
    }

    /// What the search weighed: the part of the cost of a move that outweighs the rest.
    fn balance(&self, op: usize, device: usize, moved: &Moved) -> Option<(ReasonKind, String)> {
        let (case, planned, name) = (self.case, &self.case.plan.ops[op], self.case.device_name(device));
        let Some(cost) = &moved.listed.cost else {
            let failure = moved.failure.as_ref()?;
            let kind = match failure {
                Cause::DoesNotFit { .. } => ReasonKind::Memory,
                Cause::TooManyPartitions { .. } | Cause::NotFound { .. } => ReasonKind::PartitionLimit,
                _ => ReasonKind::OtherOps,
            };
            return Some((kind, format!("It cannot move to {name}: {failure}.")));
        };
        let &MoveCost { after_ms, compute_change_ms, launch_change_ms, copy_change_ms, others_moved } = cost;
        let (here, there) = (planned.cost_ms[planned.device.as_ref()?]?, planned.cost_ms[name]?);
        let own = match there < here {
            true => format!("{name} would run it in {}, not {}, but", time(there), time(here)),
            false => format!("{name} would run it no faster, and"),
        };
        self.is_searched().then(|| match &moved.copy {
            _ if after_ms == case.ms => {
                (ReasonKind::NoLoss, format!("The plan is as fast with it on {name}."))
            }
            _ if after_ms < case.ms => (
                ReasonKind::NoLoss,
                format!("A plan with it on {name} is faster, and the search did not find it."),
            ),
            _ if there > here => {
                (ReasonKind::Slower, format!("It takes {} on {name}, against {}.", time(there), time(here)))
            }
            _ if case.scenario.request.objective != Objective::Latency => {
                (ReasonKind::OtherOps, format!("{own} the devices would share the work worse."))
            }
            Some(copy) if copy_change_ms >= launch_change_ms.max(compute_change_ms) => (
                ReasonKind::Copies,
                format!(
                    "{own} copies would add {}. The dearest is `{}` ({}) to {}, at {}.",
                    time(copy_change_ms),
                    shortened(&copy.tensor),
                    bytes(copy.bytes),
                    copy.to,
                    time(copy.cost_ms)
                ),
            ),
            _ if launch_change_ms > compute_change_ms.max(0.0) => {
                (ReasonKind::Launch, format!("{own} launches would add {}.", time(launch_change_ms)))
            }
            _ => {
                let cause = match others_moved {
                    0 => "as they lose a fusion or room in a cache".to_owned(),
                    others => format!("with {} moved", counted(others, "other op")),
                };
                (
                    ReasonKind::OtherOps,
                    format!("{own} the ops would take {} more, {cause}.", time(compute_change_ms)),
                )
            }
        })
    }

    fn is_searched(&self) -> bool {
        self.case.scenario.request.policy == Policy::Optimal
    }
}

/// The plan without one kind of constraint, if there is such a constraint and the plan is faster.
fn relaxed(case: &Case, kind: ReasonKind) -> Option<PlanTotals> {
    let (mut table, mut change): (CostTable, _) = (case.table.clone(), case.unchanged());
    let devices = table.devices.iter_mut();
    let lifted = match kind {
        ReasonKind::PartitionLimit => devices.filter_map(|device| device.max_partitions.take()).count(),
        ReasonKind::Memory => {
            devices.filter_map(|device| device.capacity.take()).count() + table.caches.drain(..).count()
        }
        _ => {
            change.ignore_annotations();
            change.scenario.request.pins.clear();
            case.plan.ops.iter().filter(|op| op.pinned).count()
        }
    };
    (lifted > 0).then(|| case.replan_on(&table, &change))?.filter(|totals| totals.objective_ms < case.ms)
}
