//! Time, and where an estimate of it comes from.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub};

/// Whole picoseconds. Arithmetic saturates, at 106 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    pub const ZERO: Self = Self(0);

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e12).round() as i64)
    }

    pub fn ms(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Time {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(i64::try_from(times).unwrap_or(i64::MAX)))
    }
}

impl Sum for Time {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, Add::add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A profile of the op itself.
    Measured,
    /// A model that was fitted to measurements of other ops.
    Fit,
    /// The same, for a class of kernel that none of the measurements held.
    Extrapolated,
    SpecSheet,
    /// The chip's own measured peaks.
    Probe,
    /// A formula in the device's file.
    Table,
    /// The answer of an external plugin.
    Program,
    /// A guess, for an op whose work is not known.
    Assumed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bottleneck {
    Compute,
    /// The vector unit, on a chip whose matrix units are apart from it.
    Vector,
    Memory,
    /// Weights or instructions that cross the host link.
    Link,
    Overhead,
    /// The op is inside a kernel that another op is charged for.
    Fused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub time: Time,
    pub source: Source,
    pub bottleneck: Bottleneck,
    /// From a model that counts cycles.
    pub usage: Option<Usage>,
}

/// How a kernel uses its chip: the matrix units if it has products, and else the vector unit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Without waits for the host link.
    pub cycles: u64,
    /// Its useful arithmetic, over what the unit could do in those cycles.
    pub utilisation: f32,
    /// The share of the unit's work that is on padding.
    pub padding_waste: f32,
}
