//! A grid of plans, and what it shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Objective, Outcome};

/// The output of `opsplit sweep --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    /// The version of this format.
    pub version: u32,
    pub models: Vec<String>,
    /// With more than one, they are also the first axis.
    pub systems: Vec<String>,
    pub objective: Objective,
    pub axes: Vec<SweptAxis>,
    /// The user's formula for each point's `cost`.
    pub cost: Option<String>,
    /// One for each model and each combination of values. The model changes slowest and the last axis fastest.
    pub points: Vec<SweptPoint>,
    pub crossovers: Vec<Crossover>,
    /// Empty unless they were asked for.
    pub rankings: Vec<Ranking>,
    /// Empty without a `cost`.
    pub fronts: Vec<Front>,
}

/// Something that is varied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweptAxis {
    /// Such as `gpu.memory.bandwidth`, `dim.seq`, `accelerators` or `system`.
    pub key: String,
    pub kind: AxisKind,
    /// As `--set` takes them: `2x`, `900 GB/s`, `false`.
    pub values: Vec<String>,
    /// One for each value; `null` unless all are numbers of one kind.
    pub numbers: Option<Vec<f64>>,
    /// Of `numbers`: `x`, `GB/s`, or empty.
    pub unit: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AxisKind {
    System,
    /// A field of the system.
    Field,
    /// A dimension, shape or trip count of the model.
    Size,
    Accelerators,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweptPoint {
    /// A position in `models`.
    pub model: usize,
    /// For each axis, a position in its `values`.
    pub at: Vec<usize>,
    /// `null` without a formula, or where it has no finite value.
    pub cost: Option<f64>,
    /// `null` if the point cannot be planned.
    pub outcome: Option<Outcome>,
    /// Why it cannot.
    pub error: Option<String>,
}

/// A change of winner between two neighbours on a numeric axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Crossover {
    pub contest: Contest,
    /// A position in `axes`.
    pub axis: usize,
    /// The neighbours' positions in `points`, the one with the lower value first.
    pub between: [usize; 2],
    /// The winner at the lower value and the one at the higher: devices joined by ` + `, or systems.
    pub winners: [String; 2],
    /// The highest value at which the first was seen to win, in the axis's unit. Further plans narrow the gap,
    /// so this and `from` need not be on the axis.
    pub until: f64,
    /// The lowest value above that at which it was seen not to.
    pub from: f64,
    /// Whether those two are next to each other: whole numbers one apart, or others within 1%.
    pub exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Contest {
    /// The plan's accelerators against the host alone.
    Plan,
    /// The runtime's own choice against the host alone, where that turns at another value than the plan.
    Runtime,
    /// The systems against one another.
    Systems,
}

/// What doubling each parameter of the system would save.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranking {
    /// A position in `points`, which gives the model, system, sizes and count of accelerators. The system's fields
    /// are its own, and not that point's.
    pub point: usize,
    /// The largest saving comes first.
    pub doublings: Vec<Doubling>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Doubling {
    pub key: String,
    /// 2, or 0.5 for a delay, whose speed is what doubles.
    pub factor: f64,
    /// Of a new plan with that change.
    pub objective_ms: f64,
    pub saved_ms: f64,
}

/// The points that no other beats in both cost and time, among those of one model at one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Front {
    /// Positions in `points`, from the cheapest to the quickest. Never empty.
    pub points: Vec<usize>,
    /// The other points that have a cost and a plan.
    pub beaten: Vec<usize>,
}

impl Sweep {
    pub const VERSION: u32 = 1;

    /// A point's values as `key=value`, for the axes whose positions `shown` takes, after the model if there are
    /// several.
    pub fn label(&self, point: usize, shown: impl Fn(usize) -> bool) -> String {
        let point = &self.points[point];
        let model = (self.models.len() > 1).then(|| self.models[point.model].clone());
        let values = self.axes.iter().zip(&point.at).enumerate().filter(|&(axis, _)| shown(axis));
        let values = values.map(|(_, (axis, &at))| format!("{}={}", axis.key, axis.values[at]));
        model.into_iter().chain(values).collect::<Vec<_>>().join(", ")
    }

    /// [`Self::label`], for what tells a ranking from the others.
    pub fn ranking_label(&self, ranking: &Ranking) -> String {
        self.label(ranking.point, |axis| self.axes[axis].kind != AxisKind::Field)
    }

    /// The points as a flat table: column names, and a row of scalars for each point.
    pub fn table(&self) -> (Vec<String>, impl Iterator<Item = Vec<Value>>) {
        let columns = self.columns();
        let names = columns.iter().map(|(name, _)| name.clone()).collect();
        let rows = self.points.iter().enumerate();
        (names, rows.map(move |(index, point)| columns.iter().map(|(_, cell)| cell(index, point)).collect()))
    }

    fn columns<'a>(&'a self) -> Vec<(String, Cell<'a>)> {
        let mut columns = Vec::new();
        let mut add = |name: &str, cell: Cell<'a>| columns.push((name.to_owned(), cell));
        add("model", Box::new(|_, point| self.models[point.model].as_str().into()));
        if let [only] = self.systems.as_slice() {
            add("system", Box::new(|_, _| only.as_str().into()));
        }
        for (position, axis) in self.axes.iter().enumerate() {
            let value = move |_, point: &SweptPoint| match &axis.numbers {
                Some(numbers) => number(numbers[point.at[position]]),
                None => axis.values[point.at[position]].as_str().into(),
            };
            add(&axis.key, Box::new(value));
            if !axis.unit.is_empty() {
                add(&format!("{}.unit", axis.key), Box::new(|_, _| axis.unit.as_str().into()));
            }
        }
        for (name, total) in TOTALS {
            add(name, Box::new(move |_, point| point.outcome.as_ref().map(total).into()));
        }
        let outcomes = self.points.iter().filter_map(|point| point.outcome.as_ref());
        for device in std::collections::BTreeSet::from_iter(outcomes.flat_map(|outcome| outcome.ops.keys())) {
            let ops = |outcome: &Outcome| outcome.ops.get(device).copied().unwrap_or(0);
            add(&format!("ops.{device}"), Box::new(move |_, point| point.outcome.as_ref().map(ops).into()));
        }
        if self.cost.is_some() {
            let mut is_on_front = vec![false; self.points.len()];
            self.fronts.iter().flat_map(|front| &front.points).for_each(|&point| is_on_front[point] = true);
            add("cost", Box::new(|_, point| point.cost.into()));
            add("pareto", Box::new(move |index, _| is_on_front[index].into()));
        }
        add("error", Box::new(|_, point| point.error.as_deref().into()));
        columns
    }
}

type Cell<'a> = Box<dyn Fn(usize, &SweptPoint) -> Value + 'a>;
type Total = fn(&Outcome) -> Value;

const TOTALS: [(&str, Total); 9] = [
    ("objective_ms", |outcome| outcome.objective_ms.into()),
    ("predicted_ms", |outcome| outcome.predicted_ms.into()),
    ("compute_ms", |outcome| outcome.compute_ms.into()),
    ("lower_bound_ms", |outcome| outcome.lower_bound_ms.into()),
    ("host_ms", |outcome| outcome.host_ms.into()),
    ("runtime_ms", |outcome| outcome.runtime_ms.into()),
    ("partitions", |outcome| outcome.partitions.into()),
    ("copied_bytes", |outcome| outcome.copied_bytes.into()),
    ("fits", |outcome| outcome.fits.into()),
];

/// A whole number stays one.
fn number(value: f64) -> Value {
    if value == value as i64 as f64 { (value as i64).into() } else { value.into() }
}
