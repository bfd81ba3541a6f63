//! The report on a sweep.

use maud::{Markup, PreEscaped, html};
use opsplit_plan::{Sweep, SweptPoint};
use serde_json::{Value, json};

use super::{Page, Section, figures, list, web};
use crate::plot::{Figure, sweep as plots};
use crate::sweep::{OUTCOME_COLUMNS, extent, outcome_cells};
use crate::{Align, crossover_text, printable, units};

pub fn sweep_html(sweep: &Sweep) -> String {
    let crossovers =
        sweep.crossovers.iter().map(|found| html! { (printable(&crossover_text(sweep, found))) });
    let sections = [
        ("times", "Times", figures(&plots::trends(sweep))),
        (
            "crossovers",
            "Crossovers",
            html! { @if !sweep.crossovers.is_empty() { .card { (list(crossovers)) } } },
        ),
        ("fronts", "Cost against time", some_of(&plots::fronts(sweep), sweep.fronts.len())),
        ("rankings", "What to improve", some_of(&plots::rankings(sweep), sweep.rankings.len())),
        ("points", "Points", PreEscaped(web!("points.html").to_owned())),
    ];
    let page = Page {
        title: sweep.models.join(", "),
        subtitle: format!("A sweep on {}: {}", sweep.systems.join(", "), extent(sweep)),
        sections: sections.map(|(id, heading, body)| Section { id, heading, body }).into(),
        script: web!("sweep.js"),
    };
    page.render(&table(sweep))
}

fn some_of(drawn: &[Figure], count: usize) -> Markup {
    html! { (figures(drawn)) @if drawn.len() < count { p.note { "These are " (drawn.len()) " of " (count) "." } } }
}

/// A cell is its text, or its text and the number to sort it by.
fn table(sweep: &Sweep) -> Value {
    let mut columns = Vec::from_iter((sweep.models.len() > 1).then_some(("model", Align::Left)));
    columns.extend(sweep.axes.iter().map(|axis| (axis.key.as_str(), Align::Right)));
    columns.extend(sweep.cost.as_ref().map(|_| ("cost", Align::Right)));
    columns.extend(OUTCOME_COLUMNS);
    let row = |point: &SweptPoint| {
        let mut cells = Vec::from_iter((sweep.models.len() > 1).then(|| json!(sweep.models[point.model])));
        cells.extend(sweep.axes.iter().zip(&point.at).map(|(axis, &at)| {
            json!([axis.values[at], axis.numbers.as_ref().map_or(at as f64, |numbers| numbers[at])])
        }));
        let cost = || json!([point.cost.map_or("-".to_owned(), units::significant), point.cost]);
        cells.extend(sweep.cost.as_ref().map(|_| cost()));
        let [texts @ .., ops] = outcome_cells(point.outcome.as_ref(), point.error.as_deref());
        let numbers = point.outcome.as_ref().map(|outcome| {
            [Some(outcome.objective_ms), outcome.host_ms, outcome.runtime_ms, Some(outcome.partitions as f64)]
        });
        cells.extend(texts.iter().zip(numbers.unwrap_or_default()).map(|cell| json!(cell)));
        cells.push(json!(ops));
        cells
    };
    let column = |(title, align)| json!({"title": title, "isAmount": matches!(align, Align::Right)});
    json!({
        "columns": Vec::from_iter(columns.into_iter().map(column)),
        "rows": Vec::from_iter(sweep.points.iter().map(row)),
    })
}
