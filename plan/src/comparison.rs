//! Plans side by side.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ModelSummary, Objective, Outcome};

/// The output of `opsplit compare --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The version of this format.
    pub version: u32,
    /// The first that has a plan is the baseline.
    pub entries: Vec<Compared>,
    /// Only of the kinds that were asked for.
    pub regressions: Vec<Regression>,
}

impl Comparison {
    pub const VERSION: u32 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compared {
    pub label: String,
    /// `null` if there is none.
    pub plan: Option<ComparedPlan>,
    /// Why there is none.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComparedPlan {
    pub model: ModelSummary,
    pub system: String,
    pub objective: Objective,
    pub outcome: Outcome,
    /// Its `objective_ms` over the baseline's; `null` if that is zero.
    pub ratio: Option<f64>,
    /// Against the baseline, most ops first.
    pub moves: Vec<MovedOps>,
}

/// Ops of one type that run on another device than in the baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MovedOps {
    pub r#type: String,
    /// `null` for ops that the baseline lacks or does not run.
    pub from: Option<String>,
    pub to: String,
    /// Their names.
    pub ops: Vec<String>,
    /// Why a device now refuses the first of them, if one does.
    pub refused: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Regression {
    /// A position in `entries`.
    pub entry: usize,
    pub kind: RegressionKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RegressionKind {
    Time,
    Placement,
    /// There is no plan to compare.
    NoPlan,
}
