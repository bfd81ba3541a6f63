//! Everything that placement needs to know about a model on a system.

use std::collections::HashSet;

use opsplit_graph::{EntityRef, InstanceId, OpId, PrimaryMap};
use opsplit_rewrites::Rewrite;
use smol_str::SmolStr;

use crate::{Bottleneck, Estimate, ParameterCache, Time, Wait};

#[derive(Clone, Debug, PartialEq)]
pub struct CostTable {
    pub system: String,
    /// The host comes first; the rest follow in the order that the runtime prefers them.
    pub devices: Vec<DeviceCosts>,
    /// `links[from][to]`, routed through the host where there is no direct link.
    pub links: Vec<Vec<Link>>,
    pub instances: PrimaryMap<InstanceId, InstanceCosts>,
    /// Where there is one, its device's times are floors.
    pub caches: Vec<ParameterCache>,
}

impl CostTable {
    /// The table with these waits in its ops' times, and no caches left to add any.
    #[must_use]
    pub fn with_waits(&self, waits: &[Wait]) -> Self {
        let mut table = Self { caches: Vec::new(), ..self.clone() };
        for wait in waits {
            if let Ok(estimate) = &mut table.instances[wait.instance].ops[wait.device][wait.op.index()] {
                estimate.time += wait.time;
                estimate.bottleneck = Bottleneck::Link;
            }
        }
        table
    }

    /// The table with every alternative in place of its op; `None` if it has none.
    pub fn rewritten(&self) -> Option<Self> {
        self.instances.values().any(|costs| !costs.alternatives.is_empty()).then(|| {
            let mut table = self.clone();
            table.instances.values_mut().for_each(InstanceCosts::take_alternatives);
            table
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceCosts {
    pub name: String,
    /// The runtime that drives the device, as a person would name it: `LiteRT`.
    pub runtime: String,
    /// Paid by each partition.
    pub launch: Time,
    /// The most partitions that the runtime gives the device in one graph.
    pub max_partitions: Option<u32>,
    /// In bytes, for weights and activations together.
    pub capacity: Option<u64>,
    pub unaided: Unaided,
    /// Whether it repeats, on every run, the shape arithmetic that follows from a size which the file leaves free.
    pub folds_only_fixed_sizes: bool,
    /// The factor, either way, within which nine in ten held-out measurements lay; `None` if none were taken.
    pub spread: Option<f64>,
}

/// How a runtime picks a device's ops when nobody plans for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unaided {
    /// Every op that the device supports.
    AllSupported,
    /// As above, except for small shape calculations that start from the host (ONNX Runtime).
    AllButShapeCalculations,
    /// That, and then the same again among the ops that are left (ONNX Runtime, where it changes layouts).
    TwoRounds,
    /// The partitions with most ops, up to the limit (LiteRT).
    LargestPartitions,
    /// The first partitions in data-flow order, up to the limit (the Edge TPU compiler).
    FirstPartitions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Link {
    pub latency: Time,
    pub ps_per_byte: f64,
}

impl Link {
    #[inline]
    pub fn copy(&self, bytes: u64) -> Time {
        self.latency + Time((bytes as f64 * self.ps_per_byte).round() as i64)
    }
}

/// The constraint that keeps an op off a device, as a phrase: `input 0 has rank 5; at most 4 is supported`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal(pub SmolStr);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstanceCosts {
    /// By device, then by op: the op run alone. The host refuses nothing. For an op with bodies this is
    /// its own overhead, and a refusal means that the device cannot run that kind of control flow.
    pub ops: Vec<Vec<Result<Estimate, Refusal>>>,
    /// By op: whether the runtime computes it before the first run. Its results are then weights.
    pub folded: Vec<bool>,
    pub fusions: Vec<Fusion>,
    pub alternatives: Vec<Alternative>,
}

impl InstanceCosts {
    #[inline]
    pub fn op(&self, op: OpId, device: usize) -> &Result<Estimate, Refusal> {
        &self.ops[device][op.index()]
    }

    fn take_alternatives(&mut self) {
        let mut rewritten = HashSet::new();
        for Alternative { op, device, estimate, .. } in self.alternatives.drain(..) {
            self.ops[device][op.index()] = Ok(estimate);
            rewritten.insert((op, device));
        }
        self.fusions
            .retain(|fusion| fusion.ops.iter().all(|&(op, _)| !rewritten.contains(&(op, fusion.device))));
    }
}

/// An op rewritten for a device that refuses it, or that runs it slower even with all its fusions. So wherever
/// the op goes to that device, this is the better way to run it. It fuses with nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Alternative {
    pub op: OpId,
    pub device: usize,
    /// In the order that they are applied.
    pub rewrites: Vec<Rewrite>,
    /// Of all the ops that replace it.
    pub estimate: Estimate,
}

/// Time saved when all of `ops` are on `device`, where they become one kernel.
///
/// Only the last op's results are read outside the group. A chain that also fuses in part is listed once for
/// each prefix, and each entry holds the saving that its last op adds. Otherwise a device's fusions are
/// disjoint. An op's savings never add up to more than its time.
#[derive(Clone, Debug, PartialEq)]
pub struct Fusion {
    pub device: usize,
    /// In topological order, each with the time that it sheds.
    pub ops: Vec<(OpId, Time)>,
}
