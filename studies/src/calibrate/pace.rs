//! Brings timings to the machine's usual pace.
//!
//! A chip's clock drifts with its load, and a core that shares its units with a neighbour runs far slower for
//! seconds at a time. One fixed network is timed between the others, and shows both.

use opsplit_targets::Spread;

/// Timings are disturbed where the pace is further than this from the usual one, either way,
const MOST_DRIFT: f64 = 1.2;
/// or where it changes by more than this while they are taken.
const MOST_CHANGE: f64 = 1.07;

/// The reference network's times, in order. Stretch `n` lies between the times `n` and `n + 1`.
pub(super) struct Paces(pub Vec<f64>);

impl Paces {
    /// The middle of the closest half of the times. Disturbances only ever slow a run, so they drag a median up.
    pub fn usual(&self) -> f64 {
        let mut times = self.0.clone();
        times.sort_by(f64::total_cmp);
        let spread = |half: &[f64]| half[half.len() - 1] / half[0];
        let closest = times.windows(times.len() / 2 + 1).min_by(|a, b| spread(a).total_cmp(&spread(b)));
        closest.map_or(1.0, |half| half[half.len() / 2])
    }

    /// The times that hold eight in ten, as multiples of the usual one.
    pub fn range(&self) -> [f64; 2] {
        [0.1, 0.9].map(|share| quantile(self.0.clone(), share) / self.usual())
    }

    /// A fit's spread is of timings at the usual pace. A later run also meets the machine's own, unrelated changes.
    pub fn widen(&self, spread: Spread) -> Spread {
        let usual = self.usual();
        let own = quantile(self.0.iter().map(|time| (time / usual).ln().abs()).collect(), 0.9);
        Spread::covering(spread.get().ln().hypot(own).exp())
    }

    /// By stretch: what to multiply its timings by, unless they were disturbed. The calmest third always count.
    pub fn factors(&self) -> Vec<Option<f64>> {
        let usual = self.usual();
        let factor = |ends: &[f64]| usual / (ends[0] * ends[1]).sqrt();
        let unrest = |ends: &[f64]| {
            (factor(ends).log(MOST_DRIFT).abs()).max((ends[0] / ends[1]).log(MOST_CHANGE).abs())
        };
        let most = quantile(self.0.windows(2).map(unrest).collect(), 1.0 / 3.0).max(1.0);
        self.0.windows(2).map(|ends| (unrest(ends) <= most).then(|| factor(ends))).collect()
    }
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percentages(paces: &[f64]) -> Vec<Option<f64>> {
        let factors = Paces(paces.to_vec()).factors();
        factors.into_iter().map(|factor| Some((100.0 * factor?).round())).collect()
    }

    #[test]
    fn drift_is_made_up_for_and_jumps_are_dropped() {
        let found = percentages(&[2.0, 2.0, 2.0, 2.0, 2.0, 2.2, 2.2, 3.2, 3.2]);
        assert_eq!(found[3..], [Some(100.0), None, Some(91.0), None, None]);
    }

    #[test]
    fn a_slow_minority_leaves_the_usual_pace_alone() {
        let calm = [1.98, 1.99, 2.0, 2.01, 2.02];
        assert_eq!(Paces([&calm[..], &[2.4, 2.8, 3.0, 3.5]].concat()).usual(), 2.0);
    }

    #[test]
    fn only_an_unsteady_machine_widens_a_spread() {
        let widened = |paces: &[f64], spread| Paces(paces.to_vec()).widen(Spread::covering(spread)).get();
        assert!((widened(&[2.0; 5], 1.25) - 1.25).abs() < 0.002);
        assert!((widened(&[2.0, 2.0, 2.0, 3.0, 3.0], 1.0) - 1.5).abs() < 0.002);
        assert!((1.55..1.6).contains(&widened(&[2.0, 2.0, 2.0, 3.0, 3.0], 1.25)));
    }

    #[test]
    fn a_machine_that_is_never_calm_still_gives_timings() {
        assert_eq!(percentages(&[2.0, 2.5, 9.0]), [Some(112.0), None]);
    }
}
