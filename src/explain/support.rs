//! What refusals cost: plans in which a device takes what it refuses.

use std::cmp::Reverse;

use opsplit_graph::Class;
use opsplit_plan::{Advice, AdviceKind, PlanTotals, RefusedOps};
use opsplit_report::counted;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::case::{Case, HOST, is_worthwhile, series};
use super::refusals::{Group, Refusals};

/// A plan in which some groups of refusals are lifted.
#[derive(Clone)]
pub(super) struct Freed {
    pub groups: Vec<usize>,
    pub totals: PlanTotals,
}

pub(super) struct Trials<'a> {
    case: &'a Case<'a>,
    refusals: &'a Refusals<'a>,
    /// Every group that can be lifted.
    all: Option<Freed>,
    /// One group each.
    singles: Vec<Freed>,
    /// The few that bring most of what all do. Under a partition limit, often none gains anything alone.
    few: Option<Freed>,
}

impl<'a> Trials<'a> {
    pub fn run(case: &'a Case<'a>, refusals: &'a Refusals<'a>) -> Self {
        let replan = |groups: &[usize]| case.replan(&refusals.lifting(case, groups));
        let freed = |groups: Vec<usize>| Some(Freed { totals: replan(&groups)?, groups });
        let all = Some(refusals.liftable()).filter(|groups| !groups.is_empty()).and_then(freed);
        // If all together free nothing, then no part of them does.
        let is_idle =
            |all: &Freed| all.totals.placement == case.placement && all.totals.objective_ms >= case.ms;
        let Some(several) = all.as_ref().filter(|all| all.groups.len() > 1 && !is_idle(all)) else {
            let singles = Vec::from_iter(all.clone().filter(|all| all.groups.len() == 1));
            return Self { case, refusals, singles, all, few: None };
        };

        let mut likeliest = several.groups.clone();
        let won = |group: usize| refusals.won(&refusals.groups[group], &several.totals.placement);
        likeliest.sort_by_cached_key(|&group| Reverse(won(group)));
        likeliest.truncate(case.tries);
        let few = || {
            let used = used(refusals, several);
            let all =
                if used.len() == several.groups.len() { several.totals.clone() } else { replan(&used)? };
            let (groups, totals) = case.those_that_matter(used, all, replan);
            Some(Freed { groups, totals })
        };
        let (singles, few) = rayon::join(
            || likeliest.par_iter().filter_map(|&group| freed(vec![group])).collect(),
            || is_worthwhile(case.ms, several.totals.objective_ms).then(few).flatten(),
        );
        Self { case, refusals, all, singles, few }
    }

    pub fn unrefused_ms(&self) -> Option<f64> {
        self.all.as_ref().map(|all| all.totals.objective_ms)
    }

    pub fn stranded(&self) -> Vec<usize> {
        self.all.iter().flat_map(|all| self.refusals.stranded(self.case, &all.totals)).collect()
    }

    /// The smallest lift that was tried and that frees an op for a device.
    pub fn freeing(&self, op: usize, device: usize) -> Option<Freed> {
        let frees = |freed: &&Freed| {
            freed.totals.objective_ms < self.case.ms && freed.totals.placement[op] == Some(device as u16)
        };
        let freed = self.singles.iter().chain(&self.few).chain(&self.all).find(frees)?;
        Some(Freed { groups: used(self.refusals, freed), totals: freed.totals.clone() })
    }

    pub fn refused_ops(&self) -> Vec<RefusedOps> {
        let (case, refusals) = (self.case, self.refusals);
        let each = refusals.groups.iter().enumerate().map(|(index, group)| {
            let alone = self.singles.iter().find(|freed| freed.groups == [index]).map(|freed| &freed.totals);
            RefusedOps {
                device: case.device_name(group.family).to_owned(),
                r#type: group.type_name.to_owned(),
                constraints: group.constraints.clone(),
                ops: group.positions.clone(),
                liftable: !group.lifts.is_empty(),
                rewritten: refusals.won(group, &case.placement),
                stranded: alone.map(|alone| refusals.stranded(case, alone)).unwrap_or_default(),
                without_ms: alone.map(|alone| alone.objective_ms),
            }
        });
        let mut listed: Vec<_> = each.collect();
        let without = |refused: &RefusedOps| refused.without_ms.map_or(case.ms, |ms| ms.min(case.ms));
        listed.sort_by(|a, b| without(a).total_cmp(&without(b)).then(b.count().cmp(&a.count())));
        listed
    }

    pub fn advice(&self) -> Vec<Advice> {
        let is_new = |few: &&Freed| {
            let mut parts = self.singles.iter().filter(|single| few.groups.contains(&single.groups[0]));
            parts.all(|single| is_worthwhile(single.totals.objective_ms, few.totals.objective_ms))
        };
        let each = self.singles.iter().chain(self.few.iter().filter(is_new)).filter_map(|freed| {
            let Wording { devices, types, ops, stranding } = Wording::of(self.case, self.refusals, freed);
            let together = if freed.groups.len() > 1 { " together" } else { "" };
            let text = format!("Support or replace {types}{together}: {devices} refuses {ops}{stranding}.");
            support_advice(self.case, self.refusals, freed, text)
        });
        each.collect()
    }
}

/// From one plan without any refusals, naming those that it makes use of.
pub(super) fn headline(case: &Case, refusals: &Refusals) -> Option<Advice> {
    let mut groups = refusals.liftable();
    groups.retain(|&group| {
        let group = &refusals.groups[group];
        refusals.won(group, &case.placement) < group.count()
    });
    let change = (!groups.is_empty()).then(|| refusals.lifting(case, &groups))?;
    let all = Freed { totals: case.replan(&change)?, groups };
    let freed = Freed { groups: used(refusals, &all), ..all };
    let Wording { devices, types, ops, stranding } = Wording::of(case, refusals, &freed);
    let advice =
        support_advice(case, refusals, &freed, format!("{devices} refuses {types} ({ops}){stranding}."))?;
    (!freed.groups.is_empty()).then(|| Advice { flags: change.flags(), ..advice })
}

/// The lifted groups that a plan puts on their device, most ops first. It does not show those in ONNX functions.
fn used(refusals: &Refusals, freed: &Freed) -> Vec<usize> {
    let ops = |&group: &usize| {
        let group = &refusals.groups[group];
        refusals.won(group, &freed.totals.placement) + group.count() - group.positions.len()
    };
    let mut used: Vec<_> = freed.groups.iter().copied().filter(|group| ops(group) > 0).collect();
    used.sort_by_cached_key(|group| Reverse(ops(group)));
    used
}

fn support_advice(case: &Case, refusals: &Refusals, freed: &Freed, text: String) -> Option<Advice> {
    let groups = || freed.groups.iter().map(|&group| &refusals.groups[group]);
    let is_guessed = groups().any(|group| group.first.kind().class() == Class::Unknown);
    Some(Advice {
        caveat: is_guessed
            .then(|| "An op that opsplit does not know is priced by its bytes alone.".to_owned()),
        subjects: groups().map(|group| group.type_name.to_owned()).collect(),
        flags: refusals.lifting(case, &freed.groups).flags(),
        ..case.advice(AdviceKind::Support, freed.totals.objective_ms, text)?
    })
}

/// The parts of a sentence about lifted refusals.
pub(super) struct Wording {
    pub devices: String,
    pub types: String,
    pub ops: String,
    /// A clause that starts with a comma, or nothing.
    stranding: String,
}

impl Wording {
    pub fn of(case: &Case, refusals: &Refusals, freed: &Freed) -> Self {
        let groups = || freed.groups.iter().map(|&group| &refusals.groups[group]);
        let distinct = |name: &dyn Fn(&Group) -> String| {
            let mut seen = FxHashSet::default();
            Vec::from_iter(groups().map(name).filter(|name| seen.insert(name.clone())))
        };
        let stranded = refusals.stranded(case, &freed.totals);
        let stranding = match stranded.len() {
            0 => match (
                case.plan.partitions.len(),
                freed.totals.devices.iter().map(|device| device.partitions).sum(),
            ) {
                (now, then) if now > then => {
                    format!(", which cuts the plan into {now} partitions, not {then}")
                }
                _ => String::new(),
            },
            more if stranded.iter().all(|&op| case.placement[op] == Some(HOST as u16)) => {
                format!(", which keeps {more} more on the {}", case.device_name(HOST))
            }
            more => format!(", which keeps {more} more off it"),
        };
        Self {
            devices: distinct(&|group| case.device_name(group.family).to_owned()).join(" or "),
            types: series(&distinct(&|group| group.type_name.to_owned()), "type"),
            ops: counted(groups().map(Group::count).sum(), "op"),
            stranding,
        }
    }
}
