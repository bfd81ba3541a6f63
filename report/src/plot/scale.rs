//! Axes: their ranges, ticks and labels.

use crate::units;

#[derive(Clone, Copy)]
pub(crate) enum Unit<'a> {
    Milliseconds,
    Bytes,
    /// With a metric prefix before this.
    Metric(&'a str),
    /// As it is, before this.
    Plain(&'a str),
}

impl Unit<'_> {
    pub fn show(self, value: f64) -> String {
        let text = match self {
            _ if value == 0.0 => return "0".to_owned(),
            Self::Milliseconds => units::time(value),
            Self::Bytes => units::bytes(value as u64),
            Self::Metric(unit) => units::scaled(value, &["", "k", "M", "G", "T", "P", "E"]) + unit,
            Self::Plain("x") => return format!("{}x", units::significant(value)),
            Self::Plain(unit) => format!("{} {unit}", units::significant(value)),
        };
        let (number, unit) = text.split_once(' ').unwrap_or((&text, ""));
        let (digits, exponent) = number.split_at(number.find('e').unwrap_or(number.len()));
        let digits =
            if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
        format!("{digits}{exponent} {unit}").trim_end().to_owned()
    }
}

pub(crate) struct Axis<'a> {
    pub title: String,
    pub unit: Unit<'a>,
    pub is_logarithmic: bool,
    /// Whether a linear axis starts at zero.
    pub from_zero: bool,
    /// Left empty, they are round numbers.
    pub ticks: Vec<f64>,
}

impl<'a> Axis<'a> {
    pub fn linear(title: &str, unit: Unit<'a>) -> Self {
        Self { title: title.to_owned(), unit, is_logarithmic: false, from_zero: true, ticks: Vec::new() }
    }

    pub fn logarithmic(title: &str, unit: Unit<'a>) -> Self {
        Self { is_logarithmic: true, ..Self::linear(title, unit) }
    }

    /// Logarithmic if the values are positive and the largest is more than `ratio` times the least.
    pub fn suiting(title: &str, unit: Unit<'a>, values: impl Iterator<Item = f64>, ratio: f64) -> Self {
        let (low, high) = extent(values).unwrap_or_default();
        Self { is_logarithmic: low > 0.0 && high > low * ratio, ..Self::linear(title, unit) }
    }

    pub fn holds(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.is_logarithmic)
    }

    /// Fits the values between two pixels, with a margin.
    pub(super) fn scale(&self, values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Scale {
        let warp = if self.is_logarithmic { f64::log10 } else { std::convert::identity };
        let zero = (self.from_zero && !self.is_logarithmic).then_some(0.0);
        let values = values.chain(zero).filter(|&value| self.holds(value)).map(warp);
        let (low, high) = extent(values).unwrap_or((0.0, 1.0));
        let margin = if high > low { high / 25.0 - low / 25.0 } else { low.abs().max(1.0) / 2.0 };
        let range = [if Some(low) == zero { low } else { low - margin }, high + margin];
        let ticks = match () {
            _ if !self.ticks.is_empty() => self.ticks.clone(),
            _ if self.is_logarithmic => decades(range),
            _ => round_numbers(range),
        };
        Scale { warp, range, pixels, ticks }
    }
}

pub(super) struct Scale {
    warp: fn(f64) -> f64,
    range: [f64; 2],
    pixels: [f64; 2],
    pub ticks: Vec<f64>,
}

impl Scale {
    pub fn at(&self, value: f64) -> f64 {
        let ([low, high], [first, last]) = (self.range, self.pixels);
        super::px(first + (last - first) * ((self.warp)(value) - low) / (high - low))
    }
}

pub(crate) fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

const MOST_TICKS: usize = 7;

fn round_numbers([low, high]: [f64; 2]) -> Vec<f64> {
    let least = (high - low) / (MOST_TICKS - 1) as f64;
    let power = 10_f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= least).unwrap_or(10.0) * power;
    let first = (low / step).ceil();
    (0..MOST_TICKS).map(|nth| (first + nth as f64) * step).filter(|&tick| tick <= high).collect()
}

/// The range is of exponents.
fn decades([low, high]: [f64; 2]) -> Vec<f64> {
    let multiples: &[f64] = if high - low < 2.2 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let stride = ((high - low) / MOST_TICKS as f64).ceil().max(1.0) as i32;
    let powers = (low.floor() as i32..=high as i32).filter(|power| power % stride == 0);
    let ticks = powers.flat_map(|power| multiples.iter().map(move |multiple| multiple * 10_f64.powi(power)));
    let ticks = Vec::from_iter(ticks.filter(|tick| (low..=high).contains(&tick.log10())));
    if ticks.len() < 2 { round_numbers([low, high].map(|power| 10_f64.powf(power))) } else { ticks }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_values_get_a_few_ticks_and_stay_inside_the_plot() {
        let values = [0.0, 1e-9, 0.3, 1.0, 1.001, 7.0, 48.0, 1e4, 3e15];
        for is_logarithmic in [false, true] {
            for (low, high) in values.iter().flat_map(|&low| values.map(|high| (low, high))) {
                let axis = Axis { is_logarithmic, from_zero: false, ..Axis::linear("", Unit::Bytes) };
                let scale = axis.scale([low, high].into_iter(), [10.0, 400.0]);
                let case = format!("{low} to {high}: {:?}", scale.ticks);
                assert!((2..=MOST_TICKS + 1).contains(&scale.ticks.len()), "{case}");
                let mut drawn =
                    [low, high].into_iter().chain(scale.ticks.clone()).filter(|&at| axis.holds(at));
                assert!(drawn.all(|at| (10.0..=400.0).contains(&scale.at(at))), "{case}");
            }
        }
    }

    #[test]
    fn labels_drop_only_the_zeros_after_the_point() {
        let cases = [
            (Unit::Milliseconds, 0.1, "100 µs"),
            (Unit::Milliseconds, 2.5, "2.5 ms"),
            (Unit::Metric("OP/s"), 1e10, "10 GOP/s"),
            (Unit::Plain("x"), 0.1 + 0.2, "0.3x"),
            (Unit::Plain(""), 1.5e10, "1.5e10"),
            (Unit::Plain("GB/s"), 900.0, "900 GB/s"),
        ];
        cases.into_iter().for_each(|(unit, value, label)| assert_eq!(unit.show(value), label));
    }
}
