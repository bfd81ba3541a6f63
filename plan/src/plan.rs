//! Where each op of a model runs, and what that costs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Assumption, Deployment, DeviceMemory, ModelSummary, Schedule};

/// The output of `opsplit plan --json`. Times are unrounded milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The version of this format.
    pub version: u32,
    pub model: ModelSummary,
    pub system: String,
    /// The host comes first.
    pub devices: Vec<Device>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<Deployment>,
    /// `optimal`, `runtime`, `annotated`, `only:DEVICE` or `placement`.
    pub policy: String,
    /// One warm run, with inputs starting and outputs ending on the host.
    pub predicted_ms: f64,
    /// Where a measurement of that should fall. Left out only by earlier releases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// The ops' share of it: no launches and no transfers.
    pub compute_ms: f64,
    /// No placement costs less, on these costs and under these pins.
    pub lower_bound_ms: f64,
    /// Whether the plan costs exactly its lower bound.
    pub optimal: bool,
    /// Where the times of the placed ops come from.
    pub cost_sources: Vec<String>,
    pub baselines: Baselines,
    /// One for each stored operator, graph by graph.
    pub ops: Vec<PlannedOp>,
    /// The entry graph's functions, in run order. With `transfers`, they add up to `predicted_ms` unless
    /// the schedule runs them at once.
    pub partitions: Vec<Partition>,
    pub transfers: Vec<Transfer>,
    /// The loop bodies, branches and functions that the host runs, each outlined in its turn.
    pub bodies: Vec<Body>,
    /// One for each device.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memory: Vec<DeviceMemory>,
    /// The entry graph's partitions and transfers as tasks in time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// The ops that the plan replaces by others. It holds only for a model that is exported with them.
    pub rewrites: Vec<RewrittenOp>,
    /// Most ops first.
    pub refusals: Vec<Refusal>,
    /// Only a placement that was asked for can exceed a limit.
    pub exceeded_limits: Vec<ExceededLimit>,
    pub assumptions: Vec<Assumption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: String,
    pub runtime: String,
    /// Paid by each partition.
    pub launch_ms: f64,
    /// In one graph.
    pub max_partitions: Option<u32>,
}

/// Meant to hold a measurement nine times in ten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub low_ms: f64,
    pub high_ms: f64,
    /// The devices of the system whose costs nobody has compared with measurements. Their share of the interval
    /// is that of spec sheets in general.
    pub uncalibrated: Vec<String>,
    /// The time of ops that are unlike any that their device was fitted to. It is as uncertain as a spec sheet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmeasured_ms: Option<f64>,
    /// The baselines, `host` and `runtime`, that are slower than the plan but lie inside its interval.
    pub inside_noise: Vec<String>,
}

/// Other placements, run in sequence, under the same pins and limits; `null` where those rule one out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baselines {
    /// The best plan found.
    pub best_ms: Option<f64>,
    /// Every op that is not pinned elsewhere on the host.
    pub host_ms: Option<f64>,
    /// What the runtime would do unaided.
    pub runtime_ms: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedOp {
    /// The graph's position in the file; 0 is the main one.
    pub graph: usize,
    /// The op's position in that graph.
    pub index: usize,
    pub name: String,
    pub r#type: String,
    pub state: OpState,
    /// `null` unless the op runs.
    pub device: Option<String>,
    /// Whether a pin or an annotation chose the device.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// One execution, bodies included; `null` where unsupported. On the op's own device this is what the
    /// plan charges. On the others it assumes that the ops that it fuses with go along.
    pub cost_ms: BTreeMap<String, Option<f64>>,
    /// The constraint that fails, for each device that refuses the op.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub refused: BTreeMap<String, String>,
    /// The rewrites that `cost_ms` assumes, for each device where it assumes any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub needs_rewrites: BTreeMap<String, Vec<String>>,
    /// The position in `ops` of the first op of the kernel that this one is fused into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fused_with: Option<usize>,
    /// On its own device, if that device's model counts cycles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// How a kernel uses its chip: the matrix units if it has products, and else the vector unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Of one execution, without waits for the host link.
    pub cycles: u64,
    /// From 0 to 1: its useful arithmetic, over what the unit could do in those cycles.
    pub utilisation: f64,
    /// From 0 to 1: the share of the unit's work that is on padding.
    pub padding_waste: f64,
    pub bound: Bound,
}

/// What takes longest in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Bound {
    /// The matrix units.
    Compute,
    Vector,
    Memory,
    /// Weights or instructions that cross the host link.
    Link,
    Overhead,
    /// The op is inside a kernel that another op is charged for.
    Fused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OpState {
    Runs,
    /// Computed before the first run.
    Folded,
    /// In another entry point, an initialiser, or a branch that is known not to be taken.
    Unreached,
}

/// One outlined function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Partition {
    /// Unique in the plan.
    pub name: String,
    pub device: String,
    /// That of the op that takes longest.
    pub inference_type: InferenceType,
    /// Its ops plus its launch.
    pub cost_ms: f64,
    pub launch_ms: f64,
    /// In run order. For the entry graph these are positions in the plan's `ops`; for a body, in that body.
    pub ops: Vec<usize>,
    /// Run-time tensors that it takes. Weights and folded results are not among them.
    pub inputs: Vec<String>,
    /// Tensors that later partitions or the graph's caller read.
    pub outputs: Vec<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum InferenceType {
    Float,
    QuantizedInt8,
    QuantizedUint8,
    /// Quantised weights with float activations.
    Hybrid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    pub tensor: String,
    pub from: String,
    pub to: String,
    pub bytes: u64,
    pub cost_ms: f64,
    /// The position of the first partition that needs the copy; `null` if only the graph's caller does.
    pub before: Option<usize>,
}

/// A graph that an op on the host runs. Its times are for one execution, and are part of that op's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Body {
    pub graph: usize,
    pub name: String,
    /// Executions in one run of the model, counting each branch that may be taken.
    pub runs: u64,
    pub partitions: Vec<Partition>,
    pub transfers: Vec<Transfer>,
}

/// An op that runs as other ops, which compute the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RewrittenOp {
    /// Its position in the plan's `ops`.
    pub op: usize,
    /// The first replaces the op, and each of the others the resulting ops that it fits.
    pub rewrites: Vec<String>,
    /// Why its device refuses the op as it is; `null` if the rewrite only makes it cheaper.
    pub refused: Option<String>,
}

/// Ops of one type that a device refuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub device: String,
    pub r#type: String,
    pub ops: usize,
    /// The constraint that the first of them fails.
    pub constraint: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExceededLimit {
    pub graph: usize,
    pub device: String,
    pub partitions: usize,
    pub limit: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("not an opsplit plan: {0}")]
    Malformed(serde_json::Error),
    #[error("the plan has format version {0}, and this opsplit reads version {current}", current = Plan::VERSION)]
    Version(u32),
    #[error("the plan is damaged: {0}; plan again")]
    Damaged(&'static str),
}

impl Plan {
    pub const VERSION: u32 = 1;

    /// Whether it is priced as one file per partition.
    pub fn is_split(&self) -> bool {
        self.deployment.as_ref().is_some_and(|deployment| deployment.split)
    }

    /// Whether every device has room for what the plan puts on it. Only a placement that was asked for may not.
    pub fn fits(&self) -> bool {
        self.memory.iter().all(|device| device.excess_bytes() == 0)
    }

    /// What its objective makes least: the period under `throughput`, and otherwise `predicted_ms`.
    pub fn objective_ms(&self) -> f64 {
        let pipeline = self.schedule.as_ref().filter(|schedule| schedule.period_bound_ms.is_some());
        pipeline.map_or(self.predicted_ms, |schedule| schedule.period_ms)
    }

    /// The time of each partition and copy, with its device. A copy belongs to the device at its far end.
    pub fn time_by_device(&self) -> impl Iterator<Item = (&str, f64)> {
        let is_host = |name: &str| self.devices.first().is_some_and(|host| host.name == name);
        let copies = (self.transfers.iter()).map(move |copy| {
            (if is_host(&copy.to) { copy.from.as_str() } else { copy.to.as_str() }, copy.cost_ms)
        });
        self.partitions.iter().map(|part| (part.device.as_str(), part.cost_ms)).chain(copies)
    }

    /// Where a graph's ops start in `ops`. Those of an ONNX function are not listed.
    pub fn first_op(&self, graph: usize) -> Option<usize> {
        let first = self.ops.partition_point(|op| op.graph < graph);
        self.ops.get(first).is_some_and(|op| op.graph == graph).then_some(first)
    }

    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let plan: Self = match serde_json::from_str::<Header>(text).map_err(ReadError::Malformed)?.version {
            Self::VERSION => serde_json::from_str(text).map_err(ReadError::Malformed)?,
            other => return Err(ReadError::Version(other)),
        };
        plan.damage().map_or(Ok(plan), |fault| Err(ReadError::Damaged(fault)))
    }

    /// Positions are checked once, so that views can index freely.
    fn damage(&self) -> Option<&'static str> {
        let listed = self.bodies.iter().filter_map(|body| Some((self.first_op(body.graph)?, body)));
        let inner = listed.flat_map(|(first, body)| {
            body.partitions.iter().flat_map(|part| &part.ops).map(move |&op| first.saturating_add(op))
        });
        let mut ops = (self.partitions.iter().flat_map(|part| &part.ops))
            .chain(self.ops.iter().filter_map(|op| op.fused_with.as_ref()))
            .chain(self.rewrites.iter().map(|rewritten| &rewritten.op))
            .copied()
            .chain(inner);
        let bodies = self.bodies.iter().map(|body| (&body.partitions, &body.transfers));
        let mut graphs = bodies.chain([(&self.partitions, &self.transfers)]);
        if self.devices.is_empty() {
            Some("it has no devices")
        } else if ops.any(|op| op >= self.ops.len()) {
            Some("it refers to an op that it does not list")
        } else if graphs.any(|(parts, copies)| copies.iter().any(|copy| copy.before >= Some(parts.len()))) {
            Some("a copy comes before a partition that it does not list")
        } else {
            None
        }
    }
}
