//! `opsplit plan`

use std::path::PathBuf;

use crate::Output;
use crate::formats::{WriteOptions, source_files};
use crate::report::{Detail, export_text, plan_text};
use anyhow::Result;

use super::export::FormArgs;
use super::io;
use super::model_args::ModelArgs;
use super::plan_args::PlanArgs;

/// Place a model's ops on a system's devices
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit plan model.tflite --system android-litert
  opsplit plan bert.onnx --dim seq=128 --pin type:Softmax=cpu -o plan.json
  opsplit plan bert.onnx --dim seq=128 --set gpu.memory.bandwidth=2x")]
pub struct Args {
    #[command(flatten)]
    planning: PlanArgs,
    /// Also write the plan as .json, or the partitioned model as .onnx, .tflite, .mlir or a folder
    #[arg(short, long = "output", value_name = "PATH")]
    outputs: Vec<PathBuf>,
    #[command(flatten)]
    form: FormArgs,
    /// List every op with its device and times
    #[arg(long)]
    ops: bool,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(mut args: Args, json: bool) -> Result<()> {
    let workload = args.model.open()?;
    let mut inputs = if args.outputs.is_empty() { Vec::new() } else { source_files(workload.model()) };
    inputs.extend([args.model.model].into_iter().chain(args.planning.placement.clone()));
    let outputs =
        args.outputs.iter().map(|path| Output::new(path, &inputs)).collect::<Result<Vec<_>, _>>()?;
    if let Some(form) = args.form.form {
        args.planning.deploy_as(form);
    }
    let plan = args.planning.plan(&workload)?;

    // Every name is checked before anything is written.
    let (plans, models): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| output.has_extension("json"));
    let forms = models.iter().map(|output| args.form.resolve(&workload, &plan, output));
    let mut written = String::new();
    for (output, form) in models.iter().zip(forms.collect::<Result<Vec<_>>>()?) {
        written += &export_text(&workload.export(&plan, form, output, &WriteOptions::default())?);
    }
    for output in plans {
        output.write_json(&plan)?;
    }
    if json {
        io::remark(&written);
    }
    let detail = if args.ops { Detail::Ops } else { Detail::Summary };
    let gap = if written.is_empty() { "" } else { "\n" };
    io::show(&plan, json, |plan| format!("{}{gap}{written}", plan_text(plan, detail)))
}
