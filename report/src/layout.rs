//! Pieces that the views share.

use comfy_table::{CellAlignment, Table};
use opsplit_plan::{Assumption, ModelSummary};

use crate::{Detail, units};

const LONGEST_NAME: usize = 48;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// An indented table without rules. A table whose headings are all empty has no heading row.
pub fn table(columns: &[(&str, Align)], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if columns.iter().any(|(heading, _)| !heading.is_empty()) {
        table.set_header(columns.iter().map(|(heading, _)| heading));
    }
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    for (column, (_, align)) in table.column_iter_mut().zip(columns) {
        column.set_padding((2, 0));
        if let Align::Right = align {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Spells out control characters, so that a name from a model cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        // XML cannot hold the last two.
        if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// The end of a long name, which is where generated names differ.
pub fn shortened(name: &str) -> String {
    match name.chars().count().checked_sub(LONGEST_NAME) {
        Some(excess @ 1..) => format!("…{}", name.chars().skip(excess + 1).collect::<String>()),
        _ => name.to_owned(),
    }
}

/// Indented lines, cut short in a summary.
pub(crate) fn lines(items: impl ExactSizeIterator<Item = String>, few: usize, detail: Detail) -> String {
    let count = items.len();
    let shown = items.take(detail.limit(few)).chain(more(count, detail.limit(few)));
    shown.map(|line| format!("  {}", printable(&line))).collect::<Vec<_>>().join("\n")
}

pub(crate) fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("… and {} more (--ops shows all)", count - shown))
}

pub(crate) fn heading(model: &ModelSummary, ops: usize) -> String {
    printable(&format!("{}: {}", model.name, size(model, ops)))
}

pub(crate) fn size(model: &ModelSummary, ops: usize) -> String {
    let inputs = match model.inputs.as_slice() {
        [only] => format!("input {}", units::shape(&only.shape)),
        few @ ([_, _] | [_, _, _]) => {
            let shapes: Vec<_> = few.iter().map(|input| units::shape(&input.shape)).collect();
            format!("inputs {}", shapes.join(", "))
        }
        many => units::counted(many.len(), "input"),
    };
    format!("{}, {} MACs, {inputs}", units::counted(ops, "op"), units::count(model.macs))
}

pub(crate) fn assumptions(assumptions: &[Assumption], detail: Detail) -> String {
    let line = |assumption: &Assumption| match &assumption.flag {
        Some(flag) => format!("Assumed: {} ({flag})", assumption.text),
        None => format!("Assumed: {}", assumption.text),
    };
    lines(assumptions.iter().map(line), 8, detail)
}

pub(crate) fn page(sections: impl IntoIterator<Item = String>) -> String {
    let sections: Vec<_> = sections.into_iter().filter(|section| !section.is_empty()).collect();
    sections.join("\n\n") + "\n"
}
