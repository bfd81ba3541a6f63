//! The order of a study's points.

use indexmap::IndexMap;
use opsplit_plan::{AxisKind, SweptAxis};

use super::{Axis, Study};
use crate::Error;

pub(super) struct Grid {
    models: usize,
    /// The systems if there are several, then the study's axes.
    pub axes: Vec<SweptAxis>,
    /// The position in `axes` of the study's first.
    pub first_own: usize,
}

/// What to plan, on the grid or off it.
#[derive(Clone)]
pub(super) struct Point<'a> {
    pub model: usize,
    pub scenario: usize,
    /// One for each of the study's axes.
    pub values: Vec<&'a str>,
}

impl Grid {
    pub fn new(study: &Study) -> Result<Self, Error> {
        let systems = (study.scenarios.len() > 1).then(|| SweptAxis {
            key: "system".to_owned(),
            kind: AxisKind::System,
            values: study.scenarios.iter().map(|scenario| scenario.system.name.clone()).collect(),
            numbers: None,
            unit: String::new(),
        });
        let first_own = usize::from(systems.is_some());
        let axes =
            Vec::from_iter(systems.into_iter().chain(study.axes.iter().map(|axis| axis.swept.clone())));
        let counts = Vec::from_iter(study.axes.iter().map(Axis::count));
        Study::check_size(study.models.len() * study.scenarios.len(), &counts)?;
        Ok(Self { models: study.models.len(), axes, first_own })
    }

    pub fn len(&self) -> usize {
        self.models * self.stride_from(0)
    }

    /// How far apart two points are that differ by one step on an axis.
    pub fn stride(&self, axis: usize) -> usize {
        self.stride_from(axis + 1)
    }

    fn stride_from(&self, first: usize) -> usize {
        self.axes[first..].iter().map(|axis| axis.values.len()).product()
    }

    pub fn model(&self, index: usize) -> usize {
        index / self.stride_from(0)
    }

    /// The position of a point's value on an axis.
    pub fn at(&self, index: usize, axis: usize) -> usize {
        index / self.stride(axis) % self.axes[axis].values.len()
    }

    pub fn point(&self, index: usize) -> Point<'_> {
        let values =
            (self.first_own..self.axes.len()).map(|axis| &*self.axes[axis].values[self.at(index, axis)]);
        let scenario = if self.first_own > 0 { self.at(index, 0) } else { 0 };
        Point { model: self.model(index), scenario, values: values.collect() }
    }

    /// The points, grouped by their model and their values on axes of these kinds.
    pub fn groups(&self, kinds: &[AxisKind]) -> Vec<Vec<usize>> {
        let others =
            Vec::from_iter((0..self.axes.len()).filter(|&axis| !kinds.contains(&self.axes[axis].kind)));
        let mut groups = IndexMap::<usize, Vec<usize>>::new();
        for index in 0..self.len() {
            let offset: usize = others.iter().map(|&axis| self.at(index, axis) * self.stride(axis)).sum();
            groups.entry(index - offset).or_default().push(index);
        }
        groups.into_values().collect()
    }
}
