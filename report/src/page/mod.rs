//! Reports as single HTML documents. The markup, styles and scripts that they embed are in `web/`.

mod advice;
mod data;
mod memory;
mod plan;
mod roofline;
mod sweep;
mod verdict;

use maud::{Markup, html};
pub use plan::plan_html;
use serde::Serialize;
pub use sweep::sweep_html;

use crate::plot::Figure;
use crate::printable;

macro_rules! web {
    ($($file:literal),*) => { concat!($(include_str!(concat!("../../web/", $file))),*) };
}
use web;

struct Page {
    title: String,
    subtitle: String,
    /// The first has no heading.
    sections: Vec<Section>,
    /// Runs after the scripts that all pages share, with the page's data in `data`.
    script: &'static str,
}

struct Section {
    id: &'static str,
    heading: &'static str,
    /// A section without one is left out.
    body: Markup,
}

impl Page {
    fn render(mut self, data: &impl Serialize) -> String {
        self.sections.retain(|section| !section.body.0.is_empty());
        let links = html! { @for Section { id, heading, .. } in &self.sections { a href={ "#" (id) } { (heading) } } };
        let sections = html! {
            @for (nth, Section { id, heading, body }) in self.sections.iter().enumerate() {
                section id=(id) tabindex="-1" { h2.unseen[nth == 0] { (heading) } (body) }
            }
        };
        // No `<` is left, so no name can close the script element or open a comment in it.
        let data = serde_json::to_string(data).expect("plain data is JSON").replace('<', "\\u003c");
        let script = [web!("dom.js", "units.js", "table.js", "page.js"), self.script].concat();
        let text = |text: &str| html! { (printable(text)) }.0;
        fill(
            web!("page.html"),
            &[
                ("title", &text(&self.title)),
                ("subtitle", &text(&self.subtitle)),
                ("version", env!("CARGO_PKG_VERSION")),
                ("style", web!("page.css", "table.css", "plan.css", "lanes.css", "details.css")),
                ("links", &links.0),
                ("sections", &sections.0),
                ("data", &data),
                ("script", &script),
            ],
        )
    }
}

/// Replaces each `{{name}}` in one pass, so that a value is never searched for names.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("{{");
    let mut page = pieces.next().unwrap_or_default().to_owned();
    for (name, rest) in pieces.filter_map(|piece| piece.split_once("}}")) {
        page.extend(values.iter().filter(|&&(known, _)| known == name).map(|&(_, value)| value));
        page += rest;
    }
    page
}

fn figures(figures: &[Figure]) -> Markup {
    html! { @if !figures.is_empty() { .grid { @for figure in figures { .card { (figure.inline()) } } } } }
}

/// A sentence, in which words between backticks are code.
fn sentence(text: &str) -> Markup {
    let text = printable(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (nth, piece) in text.split('`').enumerate() { @if nth % 2 == 1 { code { (piece) } } @else { (piece) } }
        } @else { (text) }
    }
}

/// A list that folds away all but its first few items.
fn list(items: impl IntoIterator<Item = Markup>) -> Markup {
    const SHOWN: usize = 6;
    let items = Vec::from_iter(items);
    let (first, rest) = items.split_at(items.len().min(SHOWN));
    html! {
        @if !first.is_empty() { ul.lines { @for item in first { li { (item) } } } }
        @if !rest.is_empty() {
            details { summary { (rest.len()) " more" } ul.lines { @for item in rest { li { (item) } } } }
        }
    }
}

/// One stretch of a bar that is `whole` long.
fn segment(part: f64, whole: f64, colour: &str, pattern: &str, tip: &str) -> Markup {
    html! {
        @if part > 0.0 {
            span class=(pattern) title=(printable(tip))
                style=(format!("--c:{colour};width:{:.2}%", 100.0 * part / whole)) {}
        }
    }
}

/// A legend's entry for such a stretch.
fn key(colour: &str, pattern: &str, name: &str, amount: &str) -> Markup {
    html! { span { i class=(pattern) style={ "--c:" (colour) } {} (printable(name)) " " b { (amount) } } }
}
