//! What a fit learns about a runtime's kernels. `docs/cost-models.md` describes the terms and the classes.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Multiples of the time that each term would take on the bare chip, by class of kernel.
///
/// A class is a path such as `conv/depthwise/i8`. A term that it leaves out comes from the class above it,
/// and in the end from `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Fitted(pub IndexMap<String, IndexMap<Term, Multiple>>);

impl Fitted {
    /// The class above all others.
    pub const ALL: &str = "all";

    /// A class, and then each class above it.
    pub fn lineage(class: &str) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(class), |&class| {
            (class != Self::ALL).then(|| class.rsplit_once('/').map_or(Self::ALL, |(parent, _)| parent))
        })
    }

    pub fn multiple(&self, class: &str, term: Term) -> f64 {
        let stated = Self::lineage(class).find_map(|class| self.0.get(class)?.get(&term));
        stated.map_or(if term.is_optional() { 0.0 } else { term.typical() }, |multiple| multiple.0)
    }
}

/// One part of a kernel's time.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// The runtime's `kernel_overhead`.
    Overhead,
    /// Multiply-adds, padded to whole vectors, at the peak rate.
    Products,
    /// The multiply-adds that would fill the idle part of a tile.
    Tiles,
    /// The multiply-adds of results whose window crosses the padding.
    Edges,
    /// A cycle for each vector of operands that is packed or read again.
    Operands,
    /// A cycle each time that a vector of sums is stored.
    Results,
    /// Other arithmetic, or moved elements, at the peak vector rate.
    Vector,
    /// A cycle for each start of an inner loop.
    Rows,
    /// A cycle for each step of the longest chain that one thread must work through.
    Depth,
    /// The part of a short kernel that is not shared among threads.
    Serial,
    /// Activations that come from the last cache, at its bandwidth.
    Cache,
    /// Activations that come from memory, at its bandwidth.
    Memory,
    /// Weights that come from the last cache.
    CachedWeights,
    /// Weights that come from memory.
    Weights,
    /// The graph's inputs and outputs, at the bandwidth of memory.
    Boundary,
    /// The host link's latency, for an operand that the host computes from shapes on every run.
    Upload,
    /// The multiply-adds that would fill the idle part of a tile of the other usual width.
    OtherTiles,
    /// A cycle for each position in the window, for each tile.
    Taps,
    /// Operands that are read again for each panel of results, at the bandwidth of the level that holds them.
    Rereads,
    /// The bytes of a view, which some runtimes copy.
    Copies,
    /// The further time that weights take, where the other kernels' results push them out of a cache.
    EvictedWeights,
}

impl Term {
    /// Whether it counts only in a table that states it.
    pub fn is_optional(self) -> bool {
        self > Self::Upload
    }

    /// The multiple that a fit starts from, and that holds for a term that is neither stated nor optional.
    pub fn typical(self) -> f64 {
        match self {
            Self::Tiles | Self::Edges | Self::Serial | Self::Boundary => 0.25,
            Self::OtherTiles | Self::Rereads | Self::Copies | Self::EvictedWeights => 0.25,
            Self::Products => 1.25,
            Self::Operands | Self::Results | Self::Vector | Self::Depth => 2.0,
            Self::Rows => 20.0,
            _ => 1.0,
        }
    }
}

/// A factor from 0 to a million.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Multiple(f64);

impl Multiple {
    const MOST: f64 = 1e6;

    /// The nearest multiple with four significant digits.
    pub fn near(factor: f64) -> Self {
        Self(format!("{:.3e}", factor.clamp(0.0, Self::MOST)).parse().unwrap_or(0.0))
    }
}

impl TryFrom<f64> for Multiple {
    type Error = String;

    fn try_from(factor: f64) -> Result<Self, String> {
        match (0.0..=Self::MOST).contains(&factor) {
            true => Ok(Self(factor)),
            false => Err(format!("{factor} is not a factor from 0 to a million")),
        }
    }
}

/// Nine measurements in ten lie between the prediction divided and multiplied by this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Spread(f64);

impl Spread {
    const MOST: f64 = 1000.0;

    /// The least spread with three decimals that is no narrower.
    pub fn covering(factor: f64) -> Self {
        Self((factor.clamp(1.0, Self::MOST) * 1e3).ceil() / 1e3)
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Spread {
    type Error = String;

    fn try_from(factor: f64) -> Result<Self, String> {
        match (1.0..=Self::MOST).contains(&factor) {
            true => Ok(Self(factor)),
            false => Err(format!("{factor} is not a spread from 1 to 1000; write 1.2 for 20% either way")),
        }
    }
}

/// The order in which a runtime keeps images, where that is not the model's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// NCHWc: channels in blocks of the chip's `lanes`, for the convolutions and pools that divide into them.
    Blocked,
    /// NHWC, for every convolution and pool.
    ChannelsLast,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_term_counts_only_where_it_is_stated() {
        let table: Fitted = toml::from_str("all = { products = 2.0 }\nconv = { taps = 3.0 }").unwrap();
        let multiples =
            |class| [Term::Products, Term::Rows, Term::Taps].map(|term| table.multiple(class, term));
        assert_eq!(multiples("conv/stem"), [2.0, Term::Rows.typical(), 3.0]);
        assert_eq!(multiples("matmul"), [2.0, Term::Rows.typical(), 0.0]);
    }
}
