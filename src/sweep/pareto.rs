//! The points that give the least time for their cost.

use opsplit_plan::{AxisKind, Front, SweptPoint};
use ordered_float::OrderedFloat;

use super::grid::Grid;

/// One for each model and size, since a smaller input is no better hardware. Of equal points the first counts.
pub(super) fn fronts(grid: &Grid, points: &[SweptPoint]) -> Vec<Front> {
    let figures = |index: usize| {
        let outcome = points[index].outcome.as_ref().filter(|outcome| outcome.fits)?;
        Some((OrderedFloat(points[index].cost?), OrderedFloat(outcome.objective_ms), index))
    };
    let front = |group: Vec<usize>| {
        let mut by_cost = Vec::from_iter(group.into_iter().filter_map(figures));
        by_cost.sort_unstable();
        let (mut front, mut least_ms) = (Front { points: Vec::new(), beaten: Vec::new() }, f64::INFINITY);
        for (_, OrderedFloat(ms), index) in by_cost {
            if ms < least_ms { &mut front.points } else { &mut front.beaten }.push(index);
            least_ms = least_ms.min(ms);
        }
        Some(front).filter(|front| !front.points.is_empty())
    };
    grid.groups(&[AxisKind::Size]).into_iter().filter_map(front).collect()
}
