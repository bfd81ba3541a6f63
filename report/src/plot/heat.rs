//! A grid of times, each shown by its shade.

use maud::{Markup, html};

use super::{Figure, TOP, Unit, WIDTH, extent, fitted, px, text_width};
use crate::palette::shade;
use crate::{printable, units};

const BOTTOM: f64 = 290.0;
/// A longer axis is sampled.
const MOST_CELLS: usize = 48;

pub(crate) struct Heat<'a> {
    pub title: String,
    pub note: String,
    /// The name and the values of the axis across, and of the axis up.
    pub axes: [(&'a str, &'a [String]); 2],
    /// By position on each; `None` leaves a gap.
    pub ms: &'a dyn Fn([usize; 2]) -> Option<f64>,
}

impl Heat<'_> {
    pub fn draw(self) -> Figure {
        let [(x_name, x_values), (y_name, y_values)] = self.axes;
        let [columns, rows] = [x_values, y_values].map(|values| super::spread(values.len(), MOST_CELLS));
        let cells = rows.iter().enumerate().flat_map(|(row, &y)| {
            let cell =
                move |(column, &x)| Some((column, row, [x, y], (self.ms)([x, y]).filter(|&ms| ms > 0.0)?));
            columns.iter().enumerate().filter_map(cell)
        });
        let cells = Vec::from_iter(cells);
        let (low, high) = extent(cells.iter().map(|&(.., ms)| ms)).unwrap_or_default();
        let share = |ms: f64| if high > low { (ms / low).ln() / (high / low).ln() } else { 0.0 };

        let widest =
            |values: &[String]| values.iter().map(|value| text_width(value)).fold(0.0, f64::max).min(110.0);
        let left = px(widest(y_values) + 26.0);
        let (width, height) = ((WIDTH - left) / columns.len() as f64, (BOTTOM - TOP) / rows.len() as f64);
        let x = |column: f64| px(left + width * column);
        let y = |row: f64| px(BOTTOM - height * row);
        let x_stride = ((widest(x_values) + 8.0) / width).ceil() as usize;
        let body = html! {
            g shape-rendering="crispEdges" {
                @for &(column, row, at, ms) in &cells {
                    @let tip = format!("{x_name}={}, {y_name}={}: ", x_values[at[0]], y_values[at[1]]);
                    rect x=(x(column as f64)) y=(y(row as f64 + 1.0)) width=(px(width + 0.1)) height=(px(height + 0.1))
                        fill=(shade(share(ms))) {
                        title { (printable(&tip)) (units::time(ms)) }
                    }
                }
            }
            @if width > 56.0 && height > 18.0 {
                g text-anchor="middle" pointer-events="none" {
                    @for &(column, row, _, ms) in &cells {
                        text x=(x(column as f64 + 0.5)) y=(y(row as f64 + 0.5) + 4.0)
                            fill=(if share(ms) > 0.55 { "#fff" } else { "#1b2230" }) { (units::time(ms)) }
                    }
                }
            }
            g opacity="0.7" {
                @for (column, &at) in columns.iter().enumerate().step_by(x_stride) {
                    @let label = fitted(&x_values[at], 110.0);
                    text x=(px(x(column as f64 + 0.5).min(WIDTH - text_width(&label) / 2.0))) y=(BOTTOM + 17.0)
                        text-anchor="middle" { (label) }
                }
                @for (row, &at) in rows.iter().enumerate().step_by((20.0 / height).ceil() as usize) {
                    text x=(px(left - 7.0)) y=(y(row as f64 + 0.5) + 4.0) text-anchor="end" {
                        (fitted(&y_values[at], 110.0))
                    }
                }
            }
            text x=(px((left + WIDTH) / 2.0)) y=(BOTTOM + 36.0) text-anchor="middle" { (fitted(x_name, WIDTH - left)) }
            text transform={ "translate(10 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" {
                (fitted(y_name, BOTTOM - TOP))
            }
            (key(low, high))
        };
        Figure { title: self.title, note: self.note, height: BOTTOM + 66.0, body }
    }
}

fn key(low: f64, high: f64) -> Markup {
    const STEPS: u32 = 20;
    html! {
        g transform={ "translate(" (WIDTH / 2.0 - 80.0) " " (BOTTOM + 48.0) ")" } shape-rendering="crispEdges" {
            text x="-6" y="10" text-anchor="end" { (Unit::Milliseconds.show(low)) }
            @for step in 0..STEPS {
                rect x=(8 * step) width="8" height="12" fill=(shade(f64::from(step) / f64::from(STEPS - 1))) {}
            }
            text x=(8 * STEPS + 6) y="10" { (Unit::Milliseconds.show(high)) }
        }
    }
}
