//! The ops that each device refuses, by type and constraint, and the change that would make it take them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use opsplit_costs::Work;
use opsplit_graph::{EntityRef, OpView};
use opsplit_hardware::Lift;
use opsplit_plan::{Constraint, PlanTotals};
use opsplit_targets::{Device, Runtime};
use rustc_hash::FxHashSet;

use super::case::{Case, HOST};
use super::change::Change;

pub(super) struct Refusals<'a> {
    pub groups: Vec<Group<'a>>,
    /// By device of the plan: the first that has the same support rules. Such a family is studied as one.
    family: Vec<usize>,
    /// Each family, with the position of each op that it refuses.
    refused: FxHashSet<(usize, usize)>,
}

/// The ops of one type that one family refuses.
pub(super) struct Group<'a> {
    pub family: usize,
    pub type_name: &'a str,
    /// The first op stands for all in what they have in common.
    pub first: OpView<'a>,
    pub constraints: Vec<Constraint>,
    pub positions: Vec<usize>,
    /// Empty where no support rule is to blame, or the model is.
    pub lifts: Vec<Lift>,
}

impl Group<'_> {
    pub fn count(&self) -> usize {
        self.constraints.iter().map(|constraint| constraint.ops).sum()
    }
}

impl<'a> Refusals<'a> {
    pub fn of(case: &Case<'a>) -> Self {
        let devices = 0..case.plan.devices.len();
        let rules = |device| described(case, device).map(|(_, runtime)| &runtime.support);
        let first_like = |device: usize| match rules(device) {
            _ if device == HOST => HOST,
            // A further copy is of the first accelerator, or of a lone host.
            None => usize::from(case.scenario.system.devices.len() > 1),
            own => (HOST + 1..device).find(|&other| rules(other) == own).unwrap_or(device),
        };
        let family: Vec<usize> = devices.clone().map(first_like).collect();
        let heads = devices.skip(1).filter(|&device| family[device] == device);
        let groups: Vec<_> = heads.flat_map(|head| groups(case, head)).collect();
        let refused = groups.iter().flat_map(|group| group.positions.iter().map(|&op| (group.family, op)));
        Self { refused: refused.collect(), groups, family }
    }

    /// The positions in `groups` of those that a change of the rules would win.
    pub fn liftable(&self) -> Vec<usize> {
        (0..self.groups.len()).filter(|&group| !self.groups[group].lifts.is_empty()).collect()
    }

    /// The names that the system has for a family's devices.
    pub fn members(&self, case: &Case<'a>, family: usize) -> impl Iterator<Item = &'a str> {
        let is_member =
            move |&device: &usize| self.family[device] == family && described(case, device).is_some();
        (0..self.family.len()).filter(is_member).map(|device| case.device_name(device))
    }

    pub fn lifting(&self, case: &Case<'a>, groups: &[usize]) -> Change {
        let mut change = case.unchanged();
        for group in groups.iter().map(|&group| &self.groups[group]) {
            for device in self.members(case, group.family) {
                group.lifts.iter().for_each(|lift| change.lift(device, lift));
            }
        }
        change
    }

    /// The position in `groups` of the one that holds an op which a device refuses.
    pub fn group_of(&self, op: usize, device: usize) -> Option<usize> {
        let holds = |group: &Group| group.family == self.family[device] && group.positions.contains(&op);
        self.groups.iter().position(holds)
    }

    /// How many of a group's ops a placement has on the devices that refuse them as they are.
    pub fn won(&self, group: &Group, placement: &[Option<u16>]) -> usize {
        group.positions.iter().filter(|&&op| self.family_in(placement, op) == Some(group.family)).count()
    }

    /// The ops that a faster plan moves to an accelerator which did not refuse them.
    pub fn stranded(&self, case: &Case, freed: &PlanTotals) -> Vec<usize> {
        let follows = |&op: &usize| {
            self.family_in(&freed.placement, op).is_some_and(|to| {
                to != HOST
                    && self.family_in(&case.placement, op) != Some(to)
                    && !self.refused.contains(&(to, op))
            })
        };
        (0..case.placement.len()).filter(|_| freed.objective_ms < case.ms).filter(follows).collect()
    }

    fn family_in(&self, placement: &[Option<u16>], op: usize) -> Option<usize> {
        placement[op].map(|device| self.family[usize::from(device)])
    }
}

/// A device of the plan as the system describes it; `None` for a further copy.
pub(super) fn described<'a>(case: &Case<'a>, device: usize) -> Option<(&'a Device, &'a Runtime)> {
    let (_, described) = case.scenario.system.devices_host_first().nth(device)?;
    Some((described, described.runtime.pick(case.workload.model().dialect)?.1))
}

fn groups<'a>(case: &Case<'a>, device: usize) -> Vec<Group<'a>> {
    let model = case.workload.model();
    let mut seen = FxHashSet::default();
    let mut by_type = BTreeMap::<&str, (OpView, Vec<usize>, BTreeMap<&str, Constraint>)>::new();
    for (id, instance) in &case.workload.analysis().instances {
        let costs = &case.table.instances[id];
        for op in instance.views(model).filter(|op| !costs.folded[op.id.index()]) {
            let Err(refusal) = costs.op(op.id, device) else { continue };
            if seen.insert((instance.function, op.id)) {
                let (_, positions, constraints) =
                    by_type.entry(&op.op().type_name).or_insert_with(|| (op, Vec::new(), BTreeMap::new()));
                positions.extend(case.position(instance.function, op.id));
                // Ops that break one rule differ in the values that come before its key.
                let rule = refusal.0.rsplit_once(" (rule ").map_or(refusal.0.as_str(), |(_, key)| key);
                let first = || Constraint { text: refusal.0.to_string(), ops: 0 };
                constraints.entry(rule).or_insert_with(first).ops += 1;
            }
        }
    }

    let mut lifts = described(case, device).map_or_else(BTreeMap::new, |(chip, runtime)| {
        // No change of rules gives a chip arithmetic that it lacks.
        let lacks_floats = !chip.rates.is_empty() && !chip.rates.keys().any(|element| element.0.is_float());
        let is_at_stake = |op: &OpView| {
            by_type.contains_key(op.op().type_name.as_str()) && !(lacks_floats && uses_floats(*op))
        };
        let default = Default::default();
        Lift::for_ops(runtime.support.as_ref().unwrap_or(&default), case.running().filter(is_at_stake))
    });
    let groups = by_type.into_iter().map(|(type_name, (first, mut positions, constraints))| {
        let mut constraints: Vec<_> = constraints.into_values().collect();
        constraints.sort_by_key(|constraint| Reverse(constraint.ops));
        positions.sort_unstable();
        let lifts = lifts.remove(type_name).unwrap_or_default();
        Group { family: device, type_name, first, constraints, positions, lifts }
    });
    groups.collect()
}

fn uses_floats(op: OpView) -> bool {
    Work::of(op).element.is_float() || op.outputs().any(|result| result.element.is_float())
}
