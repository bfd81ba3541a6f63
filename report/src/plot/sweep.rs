//! The plots of a sweep: time along each axis, a map of two axes, Pareto fronts and rankings.

use opsplit_plan::{AxisKind, Contest, Front, Objective, Outcome, Ranking, Sweep, SweptAxis};

use super::{Axis, Bar, Chart, Figure, Heat, Point, Series, Style, Unit, bars, sheet, spread};
use crate::palette::{self, DISTINCT, GREY};
use crate::{sweep, units};

/// Of fronts, and of rankings.
const MOST_PLOTS: usize = 12;
const MOST_BARS: usize = 12;

/// All of a sweep's plots, as one SVG document.
pub fn sweep_svg(sweep: &Sweep) -> String {
    let figures = Vec::from_iter([trends(sweep), fronts(sweep), rankings(sweep)].into_iter().flatten());
    sheet(&sweep::heading(sweep), &figures)
}

pub(crate) fn trends(sweep: &Sweep) -> Vec<Figure> {
    let mut varied = Vec::from_iter((0..sweep.axes.len()).filter(|&axis| sweep.axes[axis].values.len() > 1));
    if varied.is_empty() {
        let bar = |point: usize| time_bar(sweep, point, sweep.models[sweep.points[point].model].clone());
        let all = Vec::from_iter((0..sweep.points.len()).map(bar));
        return vec![bars(
            format!("{} on {}", quantity(sweep), sweep.systems.join(", ")),
            String::new(),
            &all,
        )];
    }
    varied.sort_by_key(|&axis| std::cmp::Reverse(sweep.axes[axis].values.len()));
    let slices = (0..sweep.models.len()).map(|model| Slice::new(sweep, model));
    slices.flat_map(|slice| slice.figures(&varied)).collect()
}

/// One model's points. An axis that a plot does not show is held at one value.
struct Slice<'a> {
    sweep: &'a Sweep,
    model: usize,
    held: Vec<usize>,
}

impl<'a> Slice<'a> {
    fn new(sweep: &'a Sweep, model: usize) -> Self {
        let unchanged = |axis: &SweptAxis| axis.values.iter().position(|value| value == "1x").unwrap_or(0);
        Self { sweep, model, held: sweep.axes.iter().map(unchanged).collect() }
    }

    /// The position of the point that has these pairs of an axis and a value.
    fn point(&self, chosen: impl IntoIterator<Item = (usize, usize)>) -> usize {
        let mut at = self.held.clone();
        chosen.into_iter().for_each(|(axis, value)| at[axis] = value);
        self.sweep.axes.iter().zip(at).fold(self.model, |point, (axis, at)| point * axis.values.len() + at)
    }

    fn context(&self, shown: &[usize]) -> String {
        let held = self.sweep.label(self.point([]), |axis| !shown.contains(&axis));
        let model = (self.sweep.models.len() == 1).then(|| self.sweep.models[0].clone());
        Vec::from_iter(model.into_iter().chain([held]).filter(|part| !part.is_empty())).join(", ")
    }

    /// `varied` has the longest axis first.
    fn figures(&self, varied: &[usize]) -> Vec<Figure> {
        let axes = &self.sweep.axes;
        let along = varied.iter().map(|&axis| match &axes[axis].numbers {
            Some(numbers) => {
                let others = varied.iter().copied().filter(|&other| other != axis);
                self.lines(axis, numbers, others.min_by_key(|&other| axes[other].kind != AxisKind::System))
            }
            None => self.bars(axis),
        });
        let map =
            varied.first_chunk().filter(|&&[_, up]| axes[up].values.len() > 3).map(|&pair| self.map(pair));
        along.chain(map).collect()
    }

    /// A line for each of a few values of the `other` axis, or without one, for the plan and its baselines.
    fn lines(&self, axis: usize, numbers: &[f64], other: Option<usize>) -> Figure {
        let (sweep, swept) = (self.sweep, &self.sweep.axes[axis]);
        let mut order = Vec::from_iter(0..numbers.len());
        order.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
        let line =
            |name: String, colour, style, fixed: Option<(usize, usize)>, ms: fn(&Outcome) -> Option<f64>| {
                let points = order.iter().filter_map(|&at| {
                    let point = self.point(fixed.into_iter().chain([(axis, at)]));
                    let ms = ms(sweep.points[point].outcome.as_ref()?)?;
                    let tip = if style == Style::Line { tip(sweep, point, ms) } else { String::new() };
                    Some(Point { tip, ..Point::at(numbers[at], ms) })
                });
                Series { name, colour, style, points: points.collect() }
            };
        let planned = |outcome: &Outcome| Some(outcome.objective_ms);
        let mut series = match other {
            Some(other) => {
                let SweptAxis { key, values, .. } = &sweep.axes[other];
                let lines = spread(values.len(), DISTINCT - 2).into_iter().enumerate().map(|(nth, at)| {
                    line(
                        format!("{key}={}", values[at]),
                        palette::colour(nth),
                        Style::Line,
                        Some((other, at)),
                        planned,
                    )
                });
                lines.collect()
            }
            None => vec![
                line("host only".to_owned(), GREY, Style::Dashed, None, |outcome| outcome.host_ms),
                line("unaided".to_owned(), palette::colour(1), Style::Dashed, None, |outcome| {
                    outcome.runtime_ms
                }),
                line("plan".to_owned(), palette::colour(0), Style::Line, None, planned),
            ],
        };
        series.retain(|series| !series.points.is_empty());

        let times = series.iter().flat_map(|series| &series.points).map(|point| point.y);
        let y = Axis::suiting("", Unit::Milliseconds, times, 20.0);
        let x = across(swept, order.iter().map(|&at| numbers[at]).collect());
        let shown = Vec::from_iter(other.into_iter().chain([axis]));
        let marks = self.crossovers(axis, other, x.unit);
        Chart {
            title: format!("{} by {}", quantity(sweep), swept.key),
            note: self.context(&shown),
            x,
            y,
            series,
            marks,
        }
        .draw()
    }

    /// Those of the plan against the host, or of the systems where each is a line.
    fn crossovers(&self, axis: usize, other: Option<usize>, unit: Unit) -> Vec<(f64, String)> {
        let contest = match other.map(|other| self.sweep.axes[other].kind) {
            None => Contest::Plan,
            Some(AxisKind::System) => Contest::Systems,
            Some(_) => return Vec::new(),
        };
        let is_here = |point: usize| {
            point
                == self.point(
                    other.into_iter().chain([axis]).map(|axis| (axis, self.sweep.points[point].at[axis])),
                )
        };
        let found =
            self.sweep.crossovers.iter().filter(|found| found.axis == axis && found.contest == contest);
        let found = found.filter(|found| is_here(found.between[0])).take(4);
        found
            .map(|found| (found.from, format!("{} from {}", found.winners[1], unit.show(found.from))))
            .collect()
    }

    fn bars(&self, axis: usize) -> Figure {
        let SweptAxis { key, values, .. } = &self.sweep.axes[axis];
        let bar = |at: usize| time_bar(self.sweep, self.point([(axis, at)]), values[at].clone());
        let all = Vec::from_iter(spread(values.len(), 3 * MOST_BARS).into_iter().map(bar));
        bars(format!("{} by {key}", quantity(self.sweep)), self.context(&[axis]), &all)
    }

    fn map(&self, pair: [usize; 2]) -> Figure {
        let axes =
            pair.map(|axis| (self.sweep.axes[axis].key.as_str(), self.sweep.axes[axis].values.as_slice()));
        let ms = |at: [usize; 2]| objective_ms(self.sweep, self.point(pair.into_iter().zip(at)));
        Heat {
            title: format!("{} on a grid", quantity(self.sweep)),
            note: self.context(&pair),
            axes,
            ms: &ms,
        }
        .draw()
    }
}

/// The numbers rise.
fn across(swept: &SweptAxis, numbers: Vec<f64>) -> Axis<'_> {
    let [least, middle, most] = [0, (numbers.len() - 1) / 2, numbers.len() - 1].map(|nth| numbers[nth]);
    let are_short = numbers.iter().all(|&number| units::significant(number).len() <= 5);
    Axis {
        // Values that crowd at the low end were made by multiplying.
        is_logarithmic: least > 0.0 && most > 5.0 * least && middle < 0.4 * (least + most),
        from_zero: false,
        ticks: if are_short && numbers.len() <= 12 { numbers } else { Vec::new() },
        ..Axis::linear(&swept.key, Unit::Plain(&swept.unit))
    }
}

fn quantity(sweep: &Sweep) -> &'static str {
    if sweep.objective == Objective::Throughput { "Time between results" } else { "Time" }
}

fn objective_ms(sweep: &Sweep, point: usize) -> Option<f64> {
    Some(sweep.points[point].outcome.as_ref()?.objective_ms)
}

fn tip(sweep: &Sweep, point: usize, ms: f64) -> String {
    format!("{}: {}", sweep.label(point, |_| true), units::time(ms))
}

fn time_bar(sweep: &Sweep, point: usize, name: String) -> Bar {
    let ms = objective_ms(sweep, point);
    let label = ms.map_or("no plan".to_owned(), units::time);
    Bar { name, value: ms.unwrap_or_default(), label, colour: palette::colour(0) }
}

pub(crate) fn fronts(sweep: &Sweep) -> Vec<Figure> {
    let front = |front: &Front| {
        let series = |name: &str, colour, style, points: &[usize], radius| {
            let points = points.iter().filter_map(|&point| {
                let ms = objective_ms(sweep, point)?;
                Some(Point { radius, tip: tip(sweep, point, ms), ..Point::at(sweep.points[point].cost?, ms) })
            });
            Series { name: name.to_owned(), colour, style, points: points.collect() }
        };
        let mut series = vec![
            series("beaten in both", GREY, Style::Dots, &front.beaten, 2.5),
            series("the front", palette::colour(0), Style::Steps, &front.points, 3.5),
        ];
        series.retain(|series| !series.points.is_empty());
        let points = || series.iter().flat_map(|series| &series.points);
        let formula = format!("cost = {}", sweep.cost.as_deref().unwrap_or_default());
        let x = Axis {
            from_zero: false,
            ..Axis::suiting(&formula, Unit::Plain(""), points().map(|point| point.x), 50.0)
        };
        let y = Axis::suiting("", Unit::Milliseconds, points().map(|point| point.y), 20.0);
        let note = sweep.label(front.points[0], |axis| sweep.axes[axis].kind == AxisKind::Size);
        Chart { title: "The least time for each cost".to_owned(), note, x, y, series, marks: Vec::new() }
            .draw()
    };
    spread(sweep.fronts.len(), MOST_PLOTS).into_iter().map(|nth| front(&sweep.fronts[nth])).collect()
}

pub(crate) fn rankings(sweep: &Sweep) -> Vec<Figure> {
    let ranking = |ranking: &Ranking| {
        let useful = ranking.doublings.iter().filter(|doubling| doubling.saved_ms > 0.0).take(MOST_BARS);
        let all = Vec::from_iter(useful.map(|doubling| {
            let share = doubling.saved_ms / (doubling.saved_ms + doubling.objective_ms);
            Bar {
                name: format!("{}={}x", doubling.key, doubling.factor),
                value: doubling.saved_ms,
                label: format!("{}, {}", units::time(doubling.saved_ms), units::percent(share)),
                colour: palette::colour(2),
            }
        }));
        let title = if all.is_empty() {
            "No parameter is worth doubling"
        } else {
            "What doubling each parameter would save"
        };
        bars(title.to_owned(), sweep.ranking_label(ranking), &all)
    };
    spread(sweep.rankings.len(), MOST_PLOTS).into_iter().map(|nth| ranking(&sweep.rankings[nth])).collect()
}
