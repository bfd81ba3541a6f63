//! Advice that opsplit can follow itself: rewrites, pins and the form of deployment.

use std::collections::BTreeSet;

use opsplit_partition::Policy;
use opsplit_plan::{Advice, AdviceKind, RewrittenOp};
use opsplit_report::counted;
use opsplit_rewrites::Rewrite;
use opsplit_targets::Form;
use rayon::prelude::*;
use strum::VariantArray;

use super::case::{Case, advice, is_worthwhile, series};
use super::change::Change;
use super::refusals::{Refusals, described};
use crate::Plan;

/// What the runtime's listed rewrites are worth, whether the plan takes them or was told not to.
pub(super) fn taken_rewrites(case: &Case) -> Vec<Advice> {
    let request = &case.scenario.request;
    let is_offered = case.table.instances.values().any(|costs| !costs.alternatives.is_empty());
    let mut opposite = case.unchanged();
    opposite.scenario.request.no_rewrites = !request.no_rewrites;
    let advice = if !case.plan.rewrites.is_empty() {
        let as_stored = case.replan_on(case.table, &opposite);
        as_stored.and_then(|as_stored| rewrite_advice(case, (&[], as_stored.objective_ms), case.plan))
    } else if request.no_rewrites && request.policy == Policy::Optimal && is_offered {
        let rewritten = opposite.scenario.place(case.workload, case.table).ok();
        rewritten.and_then(|rewritten| rewrite_advice(case, (&[], case.ms), &rewritten))
    } else {
        None
    };
    Vec::from_iter(advice)
}

/// The rewrites that fit a refused op, but that its runtime does not list.
pub(super) fn more_rewrites(case: &Case, refusals: &Refusals) -> Option<Advice> {
    let request = &case.scenario.request;
    if request.no_rewrites || request.policy != Policy::Optimal {
        return None;
    }
    let mut change = case.unchanged();
    for family in BTreeSet::from_iter(refusals.groups.iter().map(|group| group.family)) {
        let listed: Vec<_> = described(case, family)?.1.rewrites.iter().map(|name| name.0).collect();
        let fits = |rewrite: &Rewrite| {
            let mut refused = refusals.groups.iter().filter(|group| group.family == family);
            !listed.contains(rewrite)
                && refused.any(|group| rewrite.concerns(group.first.dialect(), group.first.op()))
        };
        let all: Vec<_> =
            listed.iter().copied().chain(Rewrite::VARIANTS.iter().copied().filter(fits)).collect();
        if all.len() > listed.len() {
            refusals.members(case, family).for_each(|device| change.offer_rewrites(device, &all));
        }
    }
    let flags = Some(change.flags()).filter(|flags| !flags.is_empty())?;
    let rewritten = change.scenario.plan(case.workload).ok()?;
    let advice = rewrite_advice(case, (&case.plan.rewrites, case.ms), &rewritten)?;
    let caveat = "The system does not list this rewrite, so check that the real runtime takes its result.";
    Some(Advice { flags, caveat: Some(caveat.to_owned()), ..advice })
}

/// Names the rewrites that a plan has, less those that the plan before it had.
fn rewrite_advice(case: &Case, (had, before_ms): (&[RewrittenOp], f64), after: &Plan) -> Option<Advice> {
    let had = BTreeSet::from_iter(had.iter().map(|old| old.op));
    let new: Vec<_> = after.rewrites.iter().filter(|new| !had.contains(&new.op)).collect();
    let types = Vec::from_iter(BTreeSet::from_iter(new.iter().map(|new| after.ops[new.op].r#type.clone())));
    let names = Vec::from_iter(BTreeSet::from_iter(new.iter().flat_map(|new| &new.rewrites)));
    let text = format!(
        "Rewrite {} ({}) by {}, as {} does{}.",
        series(&types, "type"),
        counted(new.len(), "op"),
        series(&names, "rewrite"),
        case.export_command(),
        if case.scenario.request.no_rewrites { " without --no-rewrites" } else { "" },
    );
    let advice = advice(AdviceKind::Rewrite, before_ms, after.objective_ms(), text)?;
    (!new.is_empty()).then_some(Advice { subjects: types, ..advice })
}

/// Each pin, the model's annotations, and all at once if that gains more than any one.
pub(super) fn drop_pins(case: &Case) -> Vec<Advice> {
    if !case.plan.ops.iter().any(|op| op.pinned) {
        return Vec::new();
    }
    let pins = &case.scenario.request.pins;
    let attempt = |change: Change, subjects: Vec<String>, text: String| {
        let after_ms = case.replan_on(case.table, &change)?.objective_ms;
        Some(Advice { subjects, flags: change.flags(), ..case.advice(AdviceKind::DropPin, after_ms, text)? })
    };
    let each = (0..pins.len().min(case.tries)).into_par_iter().filter_map(|index| {
        let mut change = case.unchanged();
        let pin = change.scenario.request.pins.remove(index).to_string();
        attempt(change, vec![pin.clone()], format!("Drop the pin `{pin}`."))
    });
    let mut advice: Vec<_> = each.collect();

    if pins.len() > 1 {
        let mut change = case.unchanged();
        let pins = Vec::from_iter(change.scenario.request.pins.drain(..).map(|pin| pin.to_string()));
        let all = attempt(change, pins.clone(), format!("Drop all {} pins.", pins.len()));
        let is_new = |all: &Advice| advice.iter().all(|one| is_worthwhile(one.after_ms, all.after_ms));
        advice.extend(all.filter(is_new));
    }
    let mut change = case.unchanged();
    change.ignore_annotations();
    advice.extend(attempt(change, Vec::new(), "Drop the model's device annotations.".to_owned()));
    advice
}

/// One file per partition escapes a runtime's limit on partitions, and its rules for a whole model.
pub(super) fn split_files(case: &Case) -> Vec<Advice> {
    let limited = case.plan.devices.iter().find_map(|device| Some((device, device.max_partitions?)));
    let may_help =
        case.scenario.system.form == Form::Single && case.scenario.request.policy == Policy::Optimal;
    let advice = limited.filter(|_| may_help).and_then(|(device, limit)| {
        let mut change = case.unchanged();
        change.split_files();
        let split = case.replan(&change)?;
        let text = format!(
            "Deploy one file per partition, to escape {}'s limits on one model, such as {} on {}.",
            device.runtime,
            counted(limit as usize, "partition"),
            device.name,
        );
        let advice = case.advice(AdviceKind::SplitFiles, split.objective_ms, text)?;
        Some(Advice { flags: change.flags(), ..advice })
    });
    Vec::from_iter(advice)
}
