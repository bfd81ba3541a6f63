//! Labelled bars, lying down.

use maud::html;

use super::{Figure, TOP, WIDTH, fitted, px, text_width};
use crate::printable;

const ROW: f64 = 25.0;

pub(crate) struct Bar {
    pub name: String,
    /// Below zero it draws as zero.
    pub value: f64,
    /// Follows the bar.
    pub label: String,
    pub colour: &'static str,
}

pub(crate) fn bars(title: String, note: String, bars: &[Bar]) -> Figure {
    let widest = |text: fn(&Bar) -> &str, most: f64| {
        px(bars.iter().map(|bar| text_width(text(bar))).fold(0.0, f64::max).min(most) + 10.0)
    };
    let (left, right) = (widest(|bar| &bar.name, 0.48 * WIDTH), widest(|bar| &bar.label, 0.36 * WIDTH));
    let most = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
    let body = html! {
        @for (row, bar) in bars.iter().enumerate() {
            @let length = px((bar.value / most * (WIDTH - left - right)).max(1.0));
            g transform={ "translate(0 " (TOP + ROW * row as f64) ")" } {
                title { (printable(&format!("{}: {}", bar.name, bar.label))) }
                text x=(px(left - 8.0)) y="12" text-anchor="end" { (fitted(&bar.name, left)) }
                rect x=(left) width=(length) height="16" rx="3" fill=(bar.colour) {}
                text x=(px(left + length + 6.0)) y="12" opacity="0.7" { (fitted(&bar.label, right)) }
            }
        }
    };
    Figure { title, note, height: TOP + ROW * bars.len() as f64, body }
}
