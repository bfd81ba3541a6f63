//! What a study keeps of a plan.

use crate::{Baselines, Plan};

/// A plan's figures and placement, without names or a description of each op.
#[derive(Clone, Debug, PartialEq)]
pub struct PlanTotals {
    pub predicted_ms: f64,
    /// See [`Plan::objective_ms`].
    pub objective_ms: f64,
    pub compute_ms: f64,
    pub lower_bound_ms: f64,
    pub optimal: bool,
    /// See [`Plan::fits`].
    pub fits: bool,
    pub baselines: Baselines,
    /// The host comes first.
    pub devices: Vec<DeviceTotals>,
    /// What the entry graph copies between devices.
    pub copied_bytes: u64,
    /// For each of [`Plan::ops`] that runs: the position of its device.
    pub placement: Vec<Option<u16>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceTotals {
    pub name: String,
    /// In the entry graph.
    pub partitions: usize,
    /// Of [`Plan::ops`].
    pub ops: usize,
}

impl Plan {
    pub fn totals(&self) -> PlanTotals {
        let position = |name: &str| (0..).zip(&self.devices).find(|(_, device)| device.name == name);
        let placement: Vec<_> = self.ops.iter().map(|op| Some(position(op.device.as_deref()?)?.0)).collect();
        let devices = (0..).zip(&self.devices).map(|(position, device)| DeviceTotals {
            name: device.name.clone(),
            partitions: self.partitions.iter().filter(|part| part.device == device.name).count(),
            ops: placement.iter().filter(|&&placed| placed == Some(position)).count(),
        });
        PlanTotals {
            predicted_ms: self.predicted_ms,
            objective_ms: self.objective_ms(),
            compute_ms: self.compute_ms,
            lower_bound_ms: self.lower_bound_ms,
            optimal: self.optimal,
            fits: self.fits(),
            baselines: self.baselines.clone(),
            devices: devices.collect(),
            copied_bytes: self.transfers.iter().map(|copy| copy.bytes).fold(0, u64::saturating_add),
            placement,
        }
    }
}
