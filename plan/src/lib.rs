//! Plans and model summaries of opsplit as plain, versioned data.
//!
//! These types are the JSON formats. They know nothing of the IR, so stored files outlive changes to it.

mod anatomy;
mod comparison;
mod deployment;
mod explanation;
mod fit;
mod inspection;
pub mod keys;
mod outcome;
mod plan;
mod run;
mod schedule;
mod summary;
mod sweep;
mod totals;

pub use anatomy::{Anatomy, OpAnatomy, Roof};
pub use comparison::{Compared, ComparedPlan, Comparison, MovedOps, Regression, RegressionKind};
pub use deployment::{Boundary, CopyPrice, Deployment, Exported, Form, HostLink, Manifest, Part};
pub use explanation::{
    Advice, AdviceKind, Constraint, ExplainedOp, Explanation, Move, MoveCost, OpsExplanation, Reason,
    ReasonKind, RefusedOps, Scaling, Verdict, VerdictKind,
};
pub use fit::{Errors, FitReport, FittedCase};
pub use inspection::{InspectedOp, Inspection, Tensor, Totals, TypeTotals};
pub use outcome::Outcome;
pub use plan::{
    Baselines, Body, Bound, Device, ExceededLimit, InferenceType, Interval, OpState, Partition, Plan,
    PlannedOp, ReadError, Refusal, RewrittenOp, Transfer, Usage,
};
pub use run::{Agreement, Conditions, Difference, Measurement, Mismatch, NodeCounts, RunReport, Trial};
pub use schedule::{Buffer, DeviceMemory, Objective, Schedule, Simulation, Span, Task, Utilisation};
pub use summary::{Assumption, Input, ModelSummary, Sizes};
pub use sweep::{AxisKind, Contest, Crossover, Doubling, Front, Ranking, Sweep, SweptAxis, SweptPoint};
pub use totals::{DeviceTotals, PlanTotals};
