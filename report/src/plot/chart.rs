//! Lines and dots on two axes.

use std::collections::HashSet;
use std::fmt::Write;

use maud::{Markup, html};

use super::scale::{Axis, Scale};
use super::{Figure, TOP, WIDTH, fitted, px, text_width};
use crate::printable;

const BOTTOM: f64 = 290.0;
const RIGHT: f64 = WIDTH - 10.0;
/// A line with more points than this is drawn without dots.
const MOST_DOTS: usize = 40;

pub(crate) struct Chart<'a> {
    pub title: String,
    pub note: String,
    pub x: Axis<'a>,
    pub y: Axis<'a>,
    /// The last is drawn on top.
    pub series: Vec<Series>,
    /// Upright lines, each with a label.
    pub marks: Vec<(f64, String)>,
}

pub(crate) struct Series {
    /// Empty to stay out of the legend.
    pub name: String,
    pub colour: &'static str,
    pub style: Style,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Line,
    Dashed,
    /// Each value holds until the next.
    Steps,
    /// Of those that would hide one another, only the first is drawn.
    Dots,
}

pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
    pub radius: f64,
    /// Shown under the pointer. A line's point without one has no dot.
    pub tip: String,
    /// The op that a click on it shows.
    pub op: Option<usize>,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, radius: 3.0, tip: String::new(), op: None }
    }
}

impl Chart<'_> {
    pub fn draw(mut self) -> Figure {
        for series in &mut self.series {
            series.points.retain(|point| self.x.holds(point.x) && self.y.holds(point.y));
        }
        let points = || self.series.iter().flat_map(|series| &series.points);
        let y = self.y.scale(points().map(|point| point.y), [BOTTOM, TOP]);
        let labels = Vec::from_iter(y.ticks.iter().map(|&tick| (y.at(tick), self.y.unit.show(tick))));
        let gutter = if self.y.title.is_empty() { 10.0 } else { 26.0 };
        let left = px(labels.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max) + gutter);
        let x = self.x.scale(points().map(|point| point.x), [left, RIGHT]);
        let (legend, height) = legend(&self.series);
        let body = html! {
            @for (at, label) in labels {
                path d={ "M" (left) " " (at) "H" (RIGHT) } stroke="currentColor" opacity="0.1" {}
                text x=(px(left - 7.0)) y=(px(at + 4.0)) text-anchor="end" opacity="0.7" { (label) }
            }
            (self.x_ticks(&x))
            path d={ "M" (left) " " (BOTTOM) "H" (RIGHT) } stroke="currentColor" opacity="0.4" {}
            text x=(px((left + RIGHT) / 2.0)) y=(BOTTOM + 36.0) text-anchor="middle" {
                (fitted(&self.x.title, RIGHT - left))
            }
            text transform={ "translate(10 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" {
                (fitted(&self.y.title, BOTTOM - TOP))
            }
            @for (nth, (at, label)) in self.marks.iter().enumerate() { (mark(x.at(*at), nth, label)) }
            @for series in &self.series { (series.draw(&x, &y)) }
            (legend)
        };
        Figure { title: self.title, note: self.note, height, body }
    }

    /// A label that would touch the one before it is left out.
    fn x_ticks(&self, x: &Scale) -> Markup {
        let mut free_from = 0.0;
        let labels = x.ticks.iter().filter_map(|&tick| {
            let (at, label) = (x.at(tick), printable(&self.x.unit.show(tick)));
            let half = text_width(&label) / 2.0;
            let middle = px(at.min(WIDTH - half));
            (middle - half >= free_from).then(|| {
                free_from = middle + half + 6.0;
                (at, middle, label)
            })
        });
        html! {
            @for (at, middle, label) in labels {
                path d={ "M" (at) " " (TOP) "V" (BOTTOM) } stroke="currentColor" opacity="0.06" {}
                text x=(middle) y=(BOTTOM + 17.0) text-anchor="middle" opacity="0.7" { (label) }
            }
        }
    }
}

fn mark(at: f64, nth: usize, label: &str) -> Markup {
    let (anchor, gap, room) =
        if at > WIDTH / 2.0 { ("end", -6.0, at - 80.0) } else { ("start", 6.0, RIGHT - at) };
    html! {
        path d={ "M" (at) " " (TOP) "V" (BOTTOM) } stroke="currentColor" stroke-dasharray="2 3" opacity="0.6" {}
        text x=(px(at + gap)) y=(TOP + 12.0 + 15.0 * nth as f64) text-anchor=(anchor) font-weight="600" {
            (fitted(label, room))
        }
    }
}

impl Series {
    fn draw(&self, x: &Scale, y: &Scale) -> Markup {
        let mut taken = HashSet::new();
        let has_dots = self.style == Style::Dots || self.points.len() <= MOST_DOTS;
        let dots = self.points.iter().filter(|point| has_dots && !point.tip.is_empty());
        let dots = dots.map(|point| (x.at(point.x), y.at(point.y), point));
        let mut dots = Vec::from_iter(dots.filter(|&(x, y, _)| taken.insert([x, y].map(|at| at as i32 / 4))));
        // Small dots go on top, where the pointer can reach them.
        dots.sort_by(|a, b| b.2.radius.total_cmp(&a.2.radius));
        html! {
            @if self.style != Style::Dots { (self.stroke(&self.path(x, y))) }
            g fill=(self.colour) stroke=(self.colour) fill-opacity=[(self.style == Style::Dots).then_some(0.45)] {
                @for (x, y, point) in dots {
                    circle cx=(x) cy=(y) r=(px(point.radius)) data-op=[point.op] { title { (printable(&point.tip)) } }
                }
            }
        }
    }

    fn path(&self, x: &Scale, y: &Scale) -> String {
        let mut corners = Vec::from_iter(self.points.iter().map(|point| (x.at(point.x), y.at(point.y))));
        corners.dedup();
        let mut path = String::new();
        for (x, y) in corners {
            let _ = match self.style {
                _ if path.is_empty() => write!(path, "M{x} {y}"),
                Style::Steps => write!(path, "H{x}V{y}"),
                _ => write!(path, "L{x} {y}"),
            };
        }
        path
    }

    fn stroke(&self, path: &str) -> Markup {
        let dashes = (self.style == Style::Dashed).then_some("5 4");
        html! {
            path d=(path) fill="none" stroke=(self.colour) stroke-width=(if dashes.is_some() { 1.5 } else { 2.0 })
                stroke-linejoin="round" stroke-dasharray=[dashes] {}
        }
    }
}

/// With the height of the whole figure.
fn legend(series: &[Series]) -> (Markup, f64) {
    let (mut x, mut y) = (0.0, BOTTOM + 58.0);
    let entries = Vec::from_iter(series.iter().filter(|series| !series.name.is_empty()).map(|series| {
        let name = fitted(&series.name, WIDTH - 40.0);
        let width = text_width(&name) + 34.0;
        if x > 0.0 && x + width > WIDTH + 12.0 {
            (x, y) = (0.0, y + 18.0);
        }
        x += width;
        html! {
            g transform={ "translate(" (px(x - width)) " " (y) ")" } {
                @if series.style == Style::Dots {
                    circle cx="10" cy="-4" r="4" fill=(series.colour) {}
                } @else {
                    (series.stroke("M0 -4H16"))
                }
                text x="21" { (name) }
            }
        }
    }));
    let height = if entries.is_empty() { BOTTOM + 44.0 } else { y + 8.0 };
    (html! { @for entry in entries { (entry) } }, height)
}
