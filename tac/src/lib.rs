//! The stages of TensorFlow Lite's target-aware conversion (TAC), each a pass that stands alone.
//!
//! Passes hand on their results as annotations ([`opsplit_plan::keys`]), and take each op at its declared types.

mod alternatives;
mod annotate;
mod constants;
mod costs;
mod filter;
mod float;
mod group;
mod metadata;
mod pick;
mod prices;
mod tidy;

use opsplit_graph::Model;
use opsplit_targets::System;
pub use regex_lite::Regex;

pub use crate::filter::Filters;
pub use crate::metadata::runtime_metadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Pass {
    /// Marks the ops that [`Options::filters`] select, so that they are not annotated.
    Filter,
    /// Gives each op the first listed device that supports it, or the host.
    Annotate,
    /// Groups ops by device and inference type, and moves each group into a function.
    Outline,
    /// Copies the constants that a call passes into its function.
    FoldConstants,
    /// Adds a version of each outlined function for each device that can run all of it.
    Alternatives,
    /// Applies the listed devices' rewrites wherever they fit.
    Rewrite,
    /// Gives each annotated op its cost on its device.
    OpCost,
    /// Gives each outlined function the cost of its ops.
    FunctionCost,
    /// Points each call at the alternative that makes the total least.
    Pick,
    /// Puts the outlined functions back.
    Inline,
    /// Merges chains of reshapes, and drops the ops whose results nothing reads.
    Tidy,
    /// Gives each op its cost on every device, negative where it is refused.
    DeviceCosts,
}

impl Pass {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// The whole conversion.
    pub const PIPELINE: [Self; 9] = [
        Self::Filter,
        Self::Annotate,
        Self::Outline,
        Self::FoldConstants,
        Self::Alternatives,
        Self::FunctionCost,
        Self::Pick,
        Self::Inline,
        Self::Tidy,
    ];

    /// Returns remarks for the user. After an error the model may be partly changed.
    pub fn run(self, model: &mut Model, system: &System, options: &Options) -> Result<Vec<String>, Error> {
        let target = Target::new(system, options)?;
        match self {
            Self::Filter => return filter::filter(model, &options.filters),
            Self::Annotate => annotate::annotate(model, &target)?,
            Self::Outline => group::outline(model, &target, options)?,
            Self::FoldConstants => constants::fold(model, options.fold_integers_only)?,
            Self::Alternatives => alternatives::add(model, &target)?,
            Self::Rewrite => alternatives::rewrite_all(model, &target),
            Self::OpCost => costs::of_ops(model, &target)?,
            Self::FunctionCost => costs::of_functions(model, &target)?,
            Self::Pick => return pick::pick(model, &target),
            Self::Inline => tidy::inline(model)?,
            Self::Tidy => tidy::tidy(model),
            Self::DeviceCosts => costs::on_every_device(model, &target)?,
        }
        Ok(Vec::new())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The devices to use besides the host, the preferred first. Empty means all of the system's.
    pub devices: Vec<String>,
    pub filters: Filters,
    /// Outlining leaves the host's ops where they are.
    pub skip_host_ops: bool,
    /// Outlining groups ops by their device alone.
    pub ignore_inference_type: bool,
    /// Only 32- and 64-bit integer constants are folded into functions.
    pub fold_integers_only: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Graph(#[from] opsplit_graph::Error),
    #[error(transparent)]
    System(#[from] opsplit_targets::Error),
    #[error(transparent)]
    Outline(#[from] opsplit_passes::OutlineError),
    #[error(transparent)]
    Inline(#[from] opsplit_passes::TooLarge),
    /// An annotation that is missing, or that the system cannot honour.
    #[error("{0}")]
    Annotation(String),
}

const HOST: usize = 0;

/// A system, with its devices numbered as in its cost tables.
struct Target<'a> {
    system: &'a System,
    names: Vec<&'a str>,
    /// The devices that the user listed, then the host.
    preferred: Vec<usize>,
}

impl<'a> Target<'a> {
    fn new(system: &'a System, options: &Options) -> Result<Self, Error> {
        let names: Vec<_> = system.devices_host_first().map(|(name, _)| name).collect();
        let mut target = Self { system, preferred: (1..names.len()).collect(), names };
        if !options.devices.is_empty() {
            target.preferred =
                options.devices.iter().map(|name| target.device(name)).collect::<Result<_, _>>()?;
        }
        target.preferred.push(HOST);
        let mut seen = rustc_hash::FxHashSet::default();
        target.preferred.retain(|&device| seen.insert(device));
        Ok(target)
    }

    fn device(&self, name: &str) -> Result<usize, Error> {
        opsplit_partition::position_of_device(self.names.iter().copied(), name).ok_or_else(|| {
            Error::Annotation(opsplit_targets::unknown("device", name, self.names.iter().copied()))
        })
    }
}
