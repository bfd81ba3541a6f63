//! Plans side by side, and the ops that moved.

use opsplit_plan::{Compared, ComparedPlan, Comparison, MovedOps, Objective};

use crate::Align::{Left, Right};
use crate::sweep::{OUTCOME_COLUMNS, few_lines, outcome_cells};
use crate::{Detail, layout, units};

pub fn comparison_text(comparison: &Comparison, detail: Detail) -> String {
    let entries = &comparison.entries;
    let plans = || entries.iter().filter_map(|entry| Some((&entry.label, entry.plan.as_ref()?)));
    let Some((_, baseline)) = plans().next() else { return String::new() };

    let row = |entry: &Compared| {
        let mut cells = vec![entry.label.clone()];
        cells.extend(outcome_cells(entry.plan.as_ref().map(|plan| &plan.outcome), entry.error.as_deref()));
        let ratio = entry.plan.as_ref().and_then(|plan| plan.ratio);
        cells.insert(2, ratio.map_or("-".to_owned(), |ratio| format!("{ratio:.2}x")));
        cells
    };
    let mut columns = [&[("", Left)], &OUTCOME_COLUMNS[..]].concat();
    columns.insert(2, ("ratio", Right));
    let notes = Vec::from_iter(plans().flat_map(|(label, plan)| notes(label, plan, baseline)));

    let mut sections = vec![layout::table(&columns, entries.iter().map(row))];
    sections.push(layout::lines(notes.into_iter(), 0, Detail::Ops));
    for (label, plan) in plans().filter(|(_, plan)| !plan.moves.is_empty()) {
        let moves = few_lines(plan.moves.iter().map(|group| move_line(group, detail)), 5, detail);
        sections.push(format!("{}, against the baseline:\n{moves}", layout::printable(label)));
    }
    let regressions = (comparison.regressions.iter())
        .map(|regression| format!("Regression: {} {}", entries[regression.entry].label, regression.text));
    sections.push(layout::lines(regressions, 0, Detail::Ops));
    layout::page(sections)
}

/// What makes a plan's time mean something else than the baseline's.
fn notes(label: &str, plan: &ComparedPlan, baseline: &ComparedPlan) -> impl Iterator<Item = String> {
    let shapes = |plan: &ComparedPlan| {
        Vec::from_iter(plan.model.inputs.iter().map(|input| units::shape(&input.shape))).join(", ")
    };
    let (own, usual) = (shapes(plan), shapes(baseline));
    let sizes = (own != usual).then(|| format!("{label} has inputs of {own}, and the baseline of {usual}"));
    let period = (plan.objective == Objective::Throughput)
        .then(|| format!("For {label}, the time is that between results in a pipeline"));
    sizes.into_iter().chain(period)
}

fn move_line(group: &MovedOps, detail: Detail) -> String {
    let MovedOps { r#type, to, ops, .. } = group;
    let way = group.from.as_ref().map_or(format!("new on {to}"), |from| format!("{from} -> {to}"));
    let why = group.refused.as_ref().map_or(String::new(), |why| format!(" (refused by {why})"));
    let names = if detail == Detail::Ops { format!(": {}", ops.join(", ")) } else { String::new() };
    format!("{way}: {} of {type}{why}{names}", units::counted(ops.len(), "op"))
}
