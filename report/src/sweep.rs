//! A sweep as a table and findings, and as CSV.

use std::io::{self, Write};

use opsplit_plan::{AxisKind, Contest, Crossover, Front, Objective, Outcome, Ranking, Sweep};
use serde_json::Value;

use crate::Align::{self, Left, Right};
use crate::{Detail, layout, units};

const FEW_POINTS: usize = 40;
const FEW_FINDINGS: usize = 12;
const FEW_TABLES: usize = 6;

pub(crate) const OUTCOME_COLUMNS: [(&str, Align); 5] =
    [("time", Right), ("host only", Right), ("unaided", Right), ("partitions", Right), ("ops", Left)];

pub fn sweep_text(sweep: &Sweep, detail: Detail) -> String {
    let crossovers = sweep.crossovers.iter().map(|crossover| crossover_text(sweep, crossover));
    let crossovers = few_lines(crossovers, FEW_FINDINGS, detail);
    let mut sections = vec![heading(sweep), points(sweep, detail), crossovers];
    let rankings = sweep.rankings.iter().map(|ranking| self::ranking(sweep, ranking, detail));
    sections.push(few(rankings, FEW_TABLES, detail, |rankings| rankings.join("\n\n")));
    let fronts = sweep.fronts.iter().map(|front| self::front(sweep, front, detail));
    sections.push(few(fronts, FEW_TABLES, detail, |fronts| fronts.join("\n\n")));
    layout::page(sections)
}

/// Such as `gpu wins from dim.seq=48; below that, cpu`.
pub fn crossover_text(sweep: &Sweep, crossover: &Crossover) -> String {
    let Crossover { contest, axis, between, winners: [loser, winner], until, from, exact } = crossover;
    let (key, unit) = (&sweep.axes[*axis].key, &sweep.axes[*axis].unit);
    let value = |number: &f64| format!("{number}{}{unit}", if unit.len() > 1 { " " } else { "" });
    let is_fixed = |other: usize| {
        other != *axis && (*contest != Contest::Systems || sweep.axes[other].kind != AxisKind::System)
    };
    let mut context = vec![sweep.label(between[0], is_fixed)];
    context.extend((*contest == Contest::Runtime).then(|| "left to the runtime".to_owned()));
    context.retain(|part| !part.is_empty());
    let context = if context.is_empty() { String::new() } else { format!(" ({})", context.join(", ")) };
    let below = if *exact { "below that".to_owned() } else { format!("at {}", value(until)) };
    format!("{winner} wins from {key}={}, and {loser} {below}{context}", value(from))
}

/// A name that a spreadsheet would run as a formula gets a `'` in front.
pub fn write_sweep_csv(sweep: &Sweep, out: impl Write) -> io::Result<()> {
    let text = |text: &str| {
        let mark = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        format!("{mark}{}", layout::printable(text))
    };
    let cell = |value: Value| match value {
        Value::Null => String::new(),
        Value::String(name) => text(&name),
        number_or_flag => number_or_flag.to_string(),
    };
    let (names, rows) = sweep.table();
    let header = Vec::from_iter(names.iter().map(|name| text(name)));
    let mut writer = csv::Writer::from_writer(out);
    for record in [header].into_iter().chain(rows.map(|row| row.into_iter().map(cell).collect())) {
        // The kind tells a closed pipe from a failure.
        writer.write_record(record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}

/// One for each of [`OUTCOME_COLUMNS`].
pub(crate) fn outcome_cells(outcome: Option<&Outcome>, error: Option<&str>) -> [String; 5] {
    let Some(outcome) = outcome else {
        return ["-", "-", "-", "-", error.unwrap_or_default()].map(str::to_owned);
    };
    let time = |ms: Option<f64>| ms.map_or("-".to_owned(), units::time);
    let used = outcome.ops.iter().filter(|&(_, &ops)| ops > 0).map(|(device, ops)| format!("{device} {ops}"));
    let ops = Vec::from_iter(used.chain((!outcome.fits).then(|| "over capacity".to_owned()))).join(", ");
    let partitions = outcome.partitions.to_string();
    [units::time(outcome.objective_ms), time(outcome.host_ms), time(outcome.runtime_ms), partitions, ops]
}

pub(crate) fn heading(sweep: &Sweep) -> String {
    layout::printable(&format!(
        "{} on {}: {}",
        sweep.models.join(", "),
        sweep.systems.join(", "),
        extent(sweep)
    ))
}

pub(crate) fn extent(sweep: &Sweep) -> String {
    let failed = sweep.points.iter().filter(|point| point.outcome.is_none()).count();
    let mut heading = units::counted(sweep.points.len(), "point");
    if failed > 0 {
        heading += &format!(", {failed} without a plan");
    }
    if sweep.objective == Objective::Throughput {
        heading += "; times are between results in a pipeline";
    }
    heading
}

fn points(sweep: &Sweep, detail: Detail) -> String {
    let count = sweep.points.len();
    if count <= detail.limit(FEW_POINTS) {
        return rows(sweep, 0..count, |_| true);
    }
    // The corners of a large grid say more than its first rows.
    let mut shown = Vec::new();
    for (model, points) in sweep.points.chunks(count / sweep.models.len()).enumerate() {
        let numbered = || (model * points.len()..).zip(points);
        let times =
            || numbered().filter_map(|(index, point)| Some((index, point.outcome.as_ref()?.objective_ms)));
        let ends = [times().min_by(|a, b| a.1.total_cmp(&b.1)), times().max_by(|a, b| a.1.total_cmp(&b.1))];
        shown.extend(ends.into_iter().flatten().map(|(index, _)| index));
        shown.extend(numbered().find(|(_, point)| point.outcome.is_none()).map(|(index, _)| index));
    }
    shown.dedup();
    let table = rows(sweep, shown, |_| true);
    format!("{table}\n  These are the quickest, the slowest and any first failure (--all shows every point)")
}

/// A table of points, with the axes whose positions `shown` takes.
fn rows(sweep: &Sweep, indices: impl IntoIterator<Item = usize>, shown: impl Fn(usize) -> bool) -> String {
    let axes = || sweep.axes.iter().enumerate().filter(|&(position, _)| shown(position));
    let keys = Vec::from_iter(axes().map(|(_, axis)| layout::printable(&axis.key)));
    let mut columns = Vec::from_iter((sweep.models.len() > 1).then_some(("model", Left)));
    columns.extend(keys.iter().map(|key| (key.as_str(), Right)));
    columns.extend(sweep.cost.as_ref().map(|_| ("cost", Right)));
    columns.extend(OUTCOME_COLUMNS);
    let row = |index: usize| {
        let point = &sweep.points[index];
        let mut cells = Vec::from_iter((sweep.models.len() > 1).then(|| sweep.models[point.model].clone()));
        cells.extend(axes().map(|(position, axis)| axis.values[point.at[position]].clone()));
        cells.extend(sweep.cost.as_ref().map(|_| point.cost.map_or("-".to_owned(), units::significant)));
        cells.extend(outcome_cells(point.outcome.as_ref(), point.error.as_deref()));
        cells
    };
    layout::table(&columns, indices.into_iter().map(row))
}

fn ranking(sweep: &Sweep, ranking: &Ranking, detail: Detail) -> String {
    let title = titled("What doubling each parameter would save", sweep.ranking_label(ranking));
    let useful = Vec::from_iter(ranking.doublings.iter().filter(|doubling| doubling.saved_ms > 0.0));
    let idle = ranking.doublings.len() - useful.len();
    let rows = useful.into_iter().map(|doubling| {
        let share = doubling.saved_ms / (doubling.saved_ms + doubling.objective_ms);
        let change = format!("{}={}x", doubling.key, doubling.factor);
        vec![
            change,
            units::time(doubling.objective_ms),
            units::time(doubling.saved_ms),
            format!("{:.1}%", share * 100.0),
        ]
    });
    let columns = [("--set", Left), ("time", Right), ("saves", Right), ("", Right)];
    let table = few(rows, FEW_FINDINGS, detail, |rows| layout::table(&columns, rows));
    let rest = (idle > 0).then(|| format!("  {} would save nothing", units::counted(idle, "parameter")));
    Vec::from_iter([title, table].into_iter().chain(rest).filter(|part| !part.is_empty())).join("\n")
}

fn front(sweep: &Sweep, front: &Front, detail: Detail) -> String {
    let is_size = |axis: usize| sweep.axes[axis].kind == AxisKind::Size;
    let title = titled("The least time for each cost", sweep.label(front.points[0], is_size));
    // A long front is thinned evenly, so that both its ends show.
    let (count, shown) = (front.points.len(), front.points.len().min(detail.limit(FEW_FINDINGS)));
    let picked = (0..shown).map(|nth| front.points[nth * (count - 1) / (shown - 1).max(1)]);
    let table = rows(sweep, picked, |axis| !is_size(axis));
    Vec::from_iter([title, table].into_iter().chain(more(count, shown))).join("\n")
}

fn titled(title: &str, context: String) -> String {
    layout::printable(&if context.is_empty() { format!("{title}:") } else { format!("{title} ({context}):") })
}

/// Has `show` word the items that there is room for, and counts the rest.
fn few<T>(
    items: impl ExactSizeIterator<Item = T>,
    most: usize,
    detail: Detail,
    show: impl FnOnce(Vec<T>) -> String,
) -> String {
    let (count, most) = (items.len(), detail.limit(most));
    let shown = (count > 0).then(|| show(items.take(most).collect()));
    Vec::from_iter(shown.into_iter().chain(more(count, most))).join("\n")
}

pub(crate) fn few_lines(lines: impl ExactSizeIterator<Item = String>, most: usize, detail: Detail) -> String {
    few(lines, most, detail, |lines| layout::lines(lines.into_iter(), 0, Detail::Ops))
}

fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("  … and {} more (--all shows them)", count - shown))
}
