//! Plots as SVG, the same inside a page and in a file of their own.
//!
//! Colours are attributes and text is `currentColor`, so a viewer without CSS draws them too.

mod bars;
mod chart;
mod heat;
mod scale;
pub(crate) mod sweep;

pub(crate) use bars::{Bar, bars};
pub(crate) use chart::{Chart, Point, Series, Style};
use heat::Heat;
use maud::{Markup, html};
pub(crate) use scale::{Axis, Unit, extent};

use crate::printable;

const WIDTH: f64 = 480.0;
/// The room for the title and its note.
const TOP: f64 = 52.0;
/// The width of an average letter at the plots' font size.
const LETTER: f64 = 6.4;
const FONTS: &str = "Inter, system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";

pub(crate) struct Figure {
    title: String,
    note: String,
    height: f64,
    body: Markup,
}

impl Figure {
    /// For a page.
    pub fn inline(&self) -> Markup {
        let label = printable(&format!("{}. {}", self.title, self.note));
        html! {
            svg.plot viewBox={ "0 0 " (WIDTH) " " (self.height) } role="img" aria-label=(label) font-size="12" {
                (self.contents())
            }
        }
    }

    fn contents(&self) -> Markup {
        html! {
            g fill="currentColor" {
                text y="15" font-size="14" font-weight="600" { (fitted(&self.title, WIDTH * 12.0 / 15.0)) }
                text y="33" opacity="0.7" { (fitted(&self.note, WIDTH)) }
                (self.body)
            }
        }
    }
}

/// An SVG document of the figures, two to a row.
fn sheet(title: &str, figures: &[Figure]) -> String {
    const GAP: f64 = 28.0;
    const DARK: &str =
        "@media (prefers-color-scheme: dark) { svg { color: #e4e8ef } .paper { fill: #181c24 } }";
    let width = GAP + (WIDTH + GAP) * figures.len().clamp(1, 2) as f64;
    let mut placed = Vec::new();
    let mut height = GAP;
    for row in figures.chunks(2) {
        placed.extend(row.iter().zip([GAP, WIDTH + 2.0 * GAP]).map(|(figure, x)| (figure, x, height)));
        height += row.iter().map(|figure| figure.height).fold(0.0, f64::max) + GAP;
    }
    let svg = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) }
            font-family=(FONTS) font-size="12" color="#1b2230" {
            title { (printable(title)) }
            style { (DARK) }
            rect.paper width=(width) height=(height) fill="#fff" {}
            @for (figure, x, y) in placed {
                g transform={ "translate(" (x) " " (y) ")" } { (figure.contents()) }
            }
        }
    };
    svg.into_string() + "\n"
}

/// Text that XML can hold, cut in its middle to about this width.
fn fitted(text: &str, width: f64) -> String {
    let letters = Vec::from_iter(printable(text).chars());
    let room = (width / LETTER) as usize;
    if letters.len() <= room {
        return String::from_iter(letters);
    }
    let half = room.saturating_sub(1) / 2;
    String::from_iter(letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]))
}

fn text_width(text: &str) -> f64 {
    text.chars().count() as f64 * LETTER
}

/// A tenth of a pixel is fine enough, and prints short.
fn px(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// At most `most` of the positions below `count`, evenly spread from the first to the last.
fn spread(count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    (0..most).map(|nth| nth * (count - 1) / (most - 1)).collect()
}
