//! Ops that compete for a device's room for weights, so that a partition costs more than its ops alone.

use opsplit_graph::{InstanceId, OpId};

use crate::Time;

/// Room that keeps weights on a device between runs. The rest cross the host link whenever their op runs.
///
/// A cost table's times are floors that take every weight to be cached. What is placed on the device, in all
/// of its partitions, costs those floors plus its [`Self::waits`].
#[derive(Clone, Debug, PartialEq)]
pub struct ParameterCache {
    pub device: usize,
    pub bytes: u64,
    /// Of the host link.
    pub ps_per_byte: f64,
    /// In the order in which they get room.
    pub layers: Vec<Layer>,
}

/// What one op asks of a [`ParameterCache`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layer {
    pub instance: InstanceId,
    pub op: OpId,
    /// As the device stores them.
    pub weight_bytes: u64,
    /// Its activations. The largest of these among the placed ops is taken from the room for weights.
    pub working_bytes: u64,
    /// The time that it computes for, which hides that much of a transfer.
    pub busy: Time,
}

/// What an op takes beyond its floor, each time that it runs.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub instance: InstanceId,
    pub op: OpId,
    pub device: usize,
    pub time: Time,
}

impl ParameterCache {
    /// The ops that wait for their weights when these layers, and no others, are on the device.
    pub fn waits(&self, is_placed: impl Fn(&Layer) -> bool) -> Vec<Wait> {
        let placed = || self.layers.iter().filter(|layer| is_placed(layer));
        let working = placed().map(|layer| layer.working_bytes).max().unwrap_or(0);
        self.fill(self.bytes.saturating_sub(working), placed())
    }

    /// The waits if nothing were cached.
    pub fn cold_waits(&self) -> Vec<Wait> {
        self.fill(0, self.layers.iter())
    }

    /// No placement's waits are further below its cold ones, if each op runs once.
    pub fn most_saved(&self) -> Time {
        // Each layer's wait is rounded.
        self.transfer(self.bytes) + Time(self.layers.len() as i64)
    }

    fn fill<'a>(&self, mut room: u64, layers: impl Iterator<Item = &'a Layer>) -> Vec<Wait> {
        let waits = layers.map(|&Layer { instance, op, weight_bytes, busy, .. }| {
            let cached = room.min(weight_bytes);
            room -= cached;
            Wait { instance, op, device: self.device, time: self.transfer(weight_bytes - cached) - busy }
        });
        waits.filter(|wait| wait.time > Time::ZERO).collect()
    }

    fn transfer(&self, bytes: u64) -> Time {
        Time((bytes as f64 * self.ps_per_byte).round() as i64)
    }
}
