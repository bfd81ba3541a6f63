//! What would make a plan faster, and what keeps ops off its devices.

use maud::{Markup, html};
use opsplit_plan::{Advice, Explanation, Plan, RefusedOps};

use super::{figures, list, sentence};
use crate::plot::{Bar, Figure, bars};
use crate::{findings, palette, printable, shell_words, units};

pub(super) fn section(plan: &Plan, explanation: Option<&Explanation>) -> Markup {
    let refusals = match explanation {
        Some(explanation) => list(explanation.refusals.iter().map(refused)),
        None => list(findings::refusals(plan).map(|line| sentence(&line))),
    };
    html! {
        @if let Some(Explanation { advice, .. }) = explanation {
            .card {
                @if advice.is_empty() {
                    p { "No change that was tried saves enough to advise it." }
                } @else {
                    ol.advice { @for item in advice { (change(item)) } }
                    p.note { "Each figure is from a new plan with that one change, so the savings do not add up." }
                }
            }
        }
        (figures(explanation.and_then(scaling).as_slice()))
        @if !refusals.0.is_empty() { .card { h3 { "Refused ops" } (refusals) } }
    }
}

fn scaling(explanation: &Explanation) -> Option<Figure> {
    let all = Vec::from_iter(explanation.scaling.iter().map(|row| {
        let idle = (row.used < row.accelerators).then(|| format!(", {} used", row.used));
        let streamed =
            (row.streamed_bytes > 0).then(|| format!(", streams {}", units::bytes(row.streamed_bytes)));
        Bar {
            name: row.accelerators.to_string() + &idle.unwrap_or_default(),
            value: row.ms,
            label: units::time(row.ms) + &streamed.unwrap_or_default(),
            colour: palette::colour(1),
        }
    }));
    let note = "Weights that no accelerator has room for are streamed on every run".to_owned();
    (!all.is_empty()).then(|| bars("Time by the number of accelerators".to_owned(), note, &all))
}

fn change(advice: &Advice) -> Markup {
    html! {
        li {
            .saving {
                b { "−" (units::time(advice.saved_ms)) }
                span.muted { (units::time(advice.before_ms)) " → " (units::time(advice.after_ms)) }
            }
            div {
                p { (sentence(&advice.text)) }
                @if let Some(caveat) = &advice.caveat { p.muted { (sentence(caveat)) } }
                @if !advice.flags.is_empty() { p { code { (printable(&shell_words(&advice.flags))) } } }
            }
        }
    }
}

fn refused(ops: &RefusedOps) -> Markup {
    html! {
        (printable(&ops.device)) " refuses "
        button.link data-type=(ops.r#type) title="List these ops" { (printable(&ops.r#type)) }
        " (" (units::counted(ops.count(), "op"))
        @if ops.rewritten > 0 { ", " (ops.rewritten) " won by a rewrite" }
        @if !ops.stranded.is_empty() { ", which strand " (ops.stranded.len()) " more" }
        ")"
        @for constraint in ops.constraints.iter().take(3) { br; span.muted { (sentence(&constraint.text)) } }
    }
}
