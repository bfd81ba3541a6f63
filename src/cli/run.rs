//! `opsplit run`

use std::path::{Path, PathBuf};

use crate::report::{Detail, run_text};
use crate::runtimes::{Given, Tensor, Timing};
use crate::{RunOptions, Workload};
use anyhow::Result;

use super::io;
use super::launcher::Launcher;
use super::model_args::{ModelArgs, assignment};
use super::plan_args::PlanArgs;
use super::runtime_args::RuntimeArgs;

/// Run a plan in ONNX Runtime or LiteRT, and check its time, placement and outputs
#[derive(clap::Args)]
#[command(after_help = "The runtimes come from: pip install onnxruntime onnxruntime-ep-webgpu ai-edge-litert

Examples:
  opsplit run model.tflite
  opsplit run bert.onnx --input ids=ids.npy --input mask=1 --pin type:Softmax=cpu
  opsplit plan bert.onnx --dim seq=128 -o plan.json
  opsplit run bert.onnx --plan plan.json --no-run")]
pub struct Args {
    #[command(flatten)]
    planning: PlanArgs,
    /// Run this plan, from `opsplit plan -o plan.json`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["PlanArgs", "SizeArgs", "chunk"])]
    plan: Option<PathBuf>,
    /// List every op that is not where the plan put it
    #[arg(long)]
    ops: bool,
    /// An input: a .npy file, which also fixes its shape, or one number for all its elements
    #[arg(long = "input", value_name = "NAME=FILE|NUMBER", value_parser = assignment, help_heading = "Run")]
    inputs: Vec<(String, String)>,
    /// For the inputs and weights that are made up
    #[arg(long, default_value_t = 0, help_heading = "Run")]
    seed: u64,
    /// Time this many runs [default: at least 5, for half a second]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Run")]
    runs: Option<u32>,
    /// Only load the plan, and read back its placement
    #[arg(long, conflicts_with = "runs", help_heading = "Run")]
    no_run: bool,
    /// Tell ONNX Runtime the inputs' sizes in advance, so that it folds shape arithmetic as the plan does
    #[arg(long, help_heading = "Run")]
    fix_sizes: bool,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

pub fn run(args: Args, json: bool, launcher: &Launcher) -> Result<()> {
    let inputs = args.inputs.into_iter().map(|(name, text)| Ok((name, given(&text)?)));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let (workload, plan) = if let Some(path) = &args.plan {
        let plan = io::read_plan(path)?;
        (Workload::open_for(&args.model.model, &plan)?, plan)
    } else {
        let workload = args.model.open_with(inputs.iter().filter_map(|(name, given)| match given {
            Given::Tensor(tensor) => Some((name.clone(), tensor.shape().to_vec())),
            Given::Number(_) => None,
        }))?;
        let fixed = args.fix_sizes.then(|| workload.with_fixed_sizes());
        let plan = args.planning.plan(fixed.as_ref().unwrap_or(&workload))?;
        (workload, plan)
    };
    let timing = args.runs.map_or(Timing::default(), |runs| Timing {
        warm_ups: Timing::default().warm_ups.min(runs - 1),
        min_runs: runs,
        max_runs: runs,
        ..Timing::default()
    });
    let options = RunOptions {
        inputs,
        seed: args.seed,
        threads: args.runtime.threads,
        timing: (!args.no_run).then_some(timing),
        fix_sizes: args.fix_sizes,
    };
    let report = workload.run(&plan, &args.runtime.worker(launcher)?, &options)?;
    let detail = if args.ops { Detail::Ops } else { Detail::Summary };
    io::show(&report, json, |report| run_text(report, detail))
}

fn given(text: &str) -> Result<Given> {
    Ok(match text.trim().parse() {
        Ok(number) => Given::Number(number),
        Err(_) => Given::Tensor(Tensor::read_npy(Path::new(text))?),
    })
}
