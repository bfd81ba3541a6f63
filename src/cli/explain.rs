//! `opsplit explain`

use crate::report::{Detail, explanation_text, ops_explanation_text};
use anyhow::Result;

use super::io;
use super::model_args::ModelArgs;
use super::plan_args::PlanArgs;

/// Say why ops are where they are, and what would make the model faster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit explain model.tflite --system android-litert
  opsplit explain bert.onnx encoder/softmax_3 --dim seq=128
  opsplit explain model.tflite type:GATHER_ND --system android-litert")]
pub struct Args {
    #[command(flatten)]
    planning: PlanArgs,
    /// List every op type that is refused
    #[arg(long, conflicts_with = "op", help_heading = None)]
    all: bool,
    #[command(flatten)]
    model: ModelArgs,
    /// Explain these ops: a name, a pattern with * and ?, type:NAME, function:NAME or index:N
    op: Option<String>,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let workload = args.model.open()?;
    let scenario = args.planning.scenario(&workload)?;
    let plan = scenario.plan(&workload)?;
    let detail = if args.all { Detail::Ops } else { Detail::Summary };
    match args.op {
        Some(op) => io::show(&scenario.explain_ops(&workload, &plan, &op)?, json, ops_explanation_text),
        None => io::show(&scenario.explain(&workload, &plan)?, json, |all| explanation_text(all, detail)),
    }
}
