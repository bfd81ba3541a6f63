//! Why a plan is as it is, and what would make it faster.
//!
//! Ops are positions in the plan's `ops`. Times are milliseconds of what the objective makes least: the period under
//! `throughput`, and otherwise one run. Texts are whole sentences that can hold names from the model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ModelSummary, Objective};

/// The output of `opsplit explain MODEL --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The version of this format.
    pub version: u32,
    pub model: ModelSummary,
    pub system: String,
    pub objective: Objective,
    /// The time of the plan that is explained.
    pub plan_ms: f64,
    pub verdict: Verdict,
    /// The dearest first.
    pub refusals: Vec<RefusedOps>,
    /// Ops that a device supports, and that it would get if it took every `liftable` op.
    pub stranded: Vec<usize>,
    /// The plan's time then; `null` if none is liftable.
    pub unrefused_ms: Option<f64>,
    /// Most time saved first. The savings do not add up.
    pub advice: Vec<Advice>,
    /// Plans for one to eight accelerators, if the weights overflow the cache of one.
    pub scaling: Vec<Scaling>,
}

impl Explanation {
    pub const VERSION: u32 = 1;
}

/// Whether the accelerators are worth using, going by the best plan under the same pins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub kind: VerdictKind,
    pub text: String,
    pub best_ms: f64,
    /// One run with every op that is not pinned elsewhere on the host; `null` if the limits rule that out.
    pub host_ms: Option<f64>,
    /// One run as the runtime would place it unaided; `null` if the pins or limits rule that out.
    pub runtime_ms: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerdictKind {
    /// Every op is on the host.
    StayOnHost,
    /// Some are.
    Split,
    /// None is.
    Offload,
}

/// The ops of one type that a device refuses as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedOps {
    /// It stands for every device with the same support rules.
    pub device: String,
    pub r#type: String,
    /// Most ops first.
    pub constraints: Vec<Constraint>,
    /// The ops inside ONNX functions are counted in `constraints`, but have no position.
    pub ops: Vec<usize>,
    /// Whether other support rules would win them. They would not give a chip the arithmetic or the memory that
    /// it lacks, nor fix a shape.
    pub liftable: bool,
    /// How many of them the plan wins for the device by a rewrite.
    pub rewritten: usize,
    /// Ops that the device does not refuse, and would get if it took these.
    pub stranded: Vec<usize>,
    /// The plan's time if it took these; `null` if that was not planned.
    pub without_ms: Option<f64>,
}

impl RefusedOps {
    pub fn count(&self) -> usize {
        self.constraints.iter().map(|constraint| constraint.ops).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Constraint {
    /// A phrase, with the values of the first op that fails it.
    pub text: String,
    pub ops: usize,
}

/// One change, with the times of real plans before and after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    pub kind: AdviceKind,
    /// What to do, without the times.
    pub text: String,
    /// What the figure leaves out.
    pub caveat: Option<String>,
    /// The explained plan's time, unless that plan already follows the advice.
    pub before_ms: f64,
    pub after_ms: f64,
    pub saved_ms: f64,
    /// The op types, tensors or pins that it is about.
    pub subjects: Vec<String>,
    /// Words to add to `opsplit plan` to get `after_ms`, unquoted. Empty where no flag makes the change.
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AdviceKind {
    /// Have the device take these op types, or replace them by ones that it takes.
    Support,
    /// Use a rewrite that opsplit can apply itself.
    Rewrite,
    FixShape,
    HalfPrecision,
    Int8,
    DropPin,
    StayOnHost,
    /// Deploy the best plan, and not the runtime's own choice or the placement that was asked for.
    UsePlan,
    /// Deploy one file per partition, to get past a partition limit.
    SplitFiles,
    Accelerators,
}

/// The best plan that was found for a number of accelerators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scaling {
    pub accelerators: usize,
    pub ms: f64,
    /// How many of them get any op.
    pub used: usize,
    /// The weights that cross a link on every run.
    pub streamed_bytes: u64,
}

/// The output of `opsplit explain MODEL OPS --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpsExplanation {
    /// The version of this format.
    pub version: u32,
    pub model: ModelSummary,
    pub system: String,
    pub objective: Objective,
    pub plan_ms: f64,
    /// How many ops the selector matches. Only the first few are in `ops`.
    pub selected: usize,
    pub ops: Vec<ExplainedOp>,
    /// If it matches several: moving all of them, to each device that lacks any.
    pub together: Vec<Move>,
}

impl OpsExplanation {
    pub const VERSION: u32 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExplainedOp {
    /// Its position in the plan's `ops`.
    pub op: usize,
    pub name: String,
    pub r#type: String,
    /// `null` unless the op runs.
    pub device: Option<String>,
    /// What the plan charges for one execution.
    pub cost_ms: f64,
    /// Why it is there and nowhere else, the weightiest first.
    pub reasons: Vec<Reason>,
    /// One for each other device, up to eight.
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub kind: ReasonKind,
    /// The device that it keeps the op off; `null` for all others.
    pub device: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    Folded,
    Unreached,
    /// By a pin or an annotation.
    Pinned,
    /// A policy other than `optimal` put it there.
    Policy,
    Refused,
    /// A rewrite won it for its device.
    Rewritten,
    /// It would move if other ops were not refused.
    Stranded,
    PartitionLimit,
    /// A capacity or a parameter cache.
    Memory,
    Fusion,
    /// The op itself takes longer there.
    Slower,
    /// Copies outweigh the gain.
    Copies,
    /// A launch outweighs the gain.
    Launch,
    /// Other ops would have to move too, and take longer.
    OtherOps,
    /// Moving it changes nothing, or finds a plan that the search missed.
    NoLoss,
}

/// The plan with ops pinned to another device, and all others placed afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    pub device: String,
    /// What it would cost, or why it cannot be done.
    pub text: String,
    /// `null` if there is no such plan.
    pub cost: Option<MoveCost>,
    /// Words to add to `opsplit plan` to get that plan, unquoted, once any pin on the ops is dropped.
    pub flags: Vec<String>,
}

/// The three changes are negative for a gain. Under `latency` they add up to the whole change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MoveCost {
    pub after_ms: f64,
    pub compute_change_ms: f64,
    pub launch_change_ms: f64,
    pub copy_change_ms: f64,
    /// How many other ops change their device.
    pub others_moved: usize,
}
