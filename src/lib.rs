//! A target-aware cost model and device partitioner: where should each op of a model run, and at what cost?
//!
//! ```
//! use opsplit::{Bindings, Request, System, Workload};
//!
//! let workload = Workload::open("examples/keypoints.tflite", &Bindings::default())?;
//! let system = System::load("android-litert", &[])?;
//! let plan = workload.plan(&system, &Request::default())?;
//!
//! assert!(plan.lower_bound_ms <= plan.predicted_ms);
//! for function in &plan.partitions {
//!     println!("{} runs {} ops on {}", function.name, function.ops.len(), function.device);
//! }
//! # Ok::<(), opsplit::Error>(())
//! ```

mod anatomy;
#[doc(hidden)]
pub mod cli;
mod compare;
mod deployment;
mod draft;
mod error;
mod explain;
mod export;
mod fingerprint;
mod inspect;
mod output;
mod planner;
mod rate;
mod rewrite;
mod run;
mod scenario;
mod sizes;
mod sweep;
mod system_file;
mod views;
mod workload;

pub use opsplit_graph::Bindings;
pub use opsplit_partition::{Annotations, Pin, Policy, Request};
pub use opsplit_plan::{
    Explanation, Exported, Form, Inspection, Manifest, Objective, OpsExplanation, Plan, PlanTotals, RunReport,
};
pub use opsplit_targets::System;
pub use {
    opsplit_costs as costs, opsplit_formats as formats, opsplit_graph as graph, opsplit_hardware as hardware,
    opsplit_passes as passes, opsplit_plan as plan, opsplit_probes as probes, opsplit_report as report,
    opsplit_rewrites as rewrites, opsplit_runtimes as runtimes, opsplit_schedule as schedule,
    opsplit_solver as solver, opsplit_studies as studies, opsplit_tac as tac, opsplit_targets as targets,
    opsplit_text as text,
};

pub use crate::compare::{Gates, compare};
pub use crate::error::Error;
pub use crate::output::Output;
pub use crate::planner::Planner;
pub use crate::run::RunOptions;
pub use crate::scenario::Scenario;
pub use crate::sweep::{Axis, Formula, Study, Subject};
pub use crate::system_file::SystemFile;
pub use crate::workload::Workload;
