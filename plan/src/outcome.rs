//! What a sweep or a comparison stores of each plan.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::PlanTotals;

/// The times are those of the [`crate::Plan`], in unrounded milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// What the objective makes least: the period under `throughput`, and otherwise `predicted_ms`.
    pub objective_ms: f64,
    pub predicted_ms: f64,
    pub compute_ms: f64,
    pub lower_bound_ms: f64,
    /// With everything on the host; `null` where pins or limits rule that out.
    pub host_ms: Option<f64>,
    /// What the runtime would do unaided; `null` likewise.
    pub runtime_ms: Option<f64>,
    /// Of the entry graph.
    pub partitions: usize,
    /// What the entry graph copies between devices.
    pub copied_bytes: u64,
    /// Whether every device has room for its share. Only a placement that was asked for may not.
    pub fits: bool,
    /// How many stored ops run on each device.
    pub ops: BTreeMap<String, usize>,
}

impl From<PlanTotals> for Outcome {
    fn from(totals: PlanTotals) -> Self {
        Self {
            objective_ms: totals.objective_ms,
            predicted_ms: totals.predicted_ms,
            compute_ms: totals.compute_ms,
            lower_bound_ms: totals.lower_bound_ms,
            host_ms: totals.baselines.host_ms,
            runtime_ms: totals.baselines.runtime_ms,
            partitions: totals.devices.iter().map(|device| device.partitions).sum(),
            copied_bytes: totals.copied_bytes,
            fits: totals.fits,
            ops: totals.devices.into_iter().map(|device| (device.name, device.ops)).collect(),
        }
    }
}
