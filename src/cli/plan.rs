//! `opsplit plan`

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::formats::{WriteOptions, source_files};
use crate::report::{Detail, export_text, headline_text, plan_text};
use crate::{Form, Output};
use anyhow::Result;

use super::export::FormArgs;
use super::io;
use super::model_args::ModelArgs;
use super::plan_args::PlanArgs;

/// Place a model's ops on a system's devices
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit plan model.tflite --system android-litert
  opsplit plan model.onnx -o report.html
  opsplit plan bert.onnx --dim seq=128 --pin type:Softmax=cpu -o plan.json
  opsplit plan bert.onnx --dim seq=128 --set gpu.memory.bandwidth=2x")]
pub struct Args {
    #[command(flatten)]
    planning: PlanArgs,
    /// Also write the plan as .json, a report as .html, an overlay for Model Explorer as .node-data.json, or the
    /// partitioned model as .onnx, .tflite, .mlir or a folder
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

/// What an output's name asks for.
enum Kind {
    Plan,
    Report,
    NodeData,
    Model(Form),
}

pub fn run(mut args: Args, json: bool) -> Result<()> {
    let workload = args.model.open()?;
    let mut inputs = if args.outputs.is_empty() { Vec::new() } else { source_files(workload.model()) };
    inputs.extend([args.model.model].into_iter().chain(args.planning.files()));
    let outputs =
        args.outputs.iter().map(|path| Output::new(path, &inputs)).collect::<Result<Vec<_>, _>>()?;
    if let Some(form) = args.form.form {
        args.planning.deploy_as(form);
    }
    let scenario = args.planning.scenario(&workload)?;
    let table = scenario.price(&workload)?;
    let plan = scenario.place(&workload, &table)?;

    // Every name is checked before anything is written.
    let kind = |output: &Output| match output.path().file_stem().map(Path::new).and_then(Path::extension) {
        Some(inner) if inner.eq_ignore_ascii_case("node-data") && output.has_extension("json") => {
            Ok(Kind::NodeData)
        }
        _ if output.has_extension("json") => Ok(Kind::Plan),
        _ if output.has_extension("html") || output.has_extension("htm") => Ok(Kind::Report),
        _ => args.form.resolve(&workload, &plan, output).map(Kind::Model),
    };
    let mut outputs = outputs.iter().map(|output| Ok((kind(output)?, output))).collect::<Result<Vec<_>>>()?;
    // A model is the likeliest to fail, and then nothing else is left behind.
    outputs.sort_by_key(|(kind, _)| !matches!(kind, Kind::Model(_)));
    let mut written = String::new();
    for (kind, output) in outputs {
        match kind {
            Kind::Plan => output.write_json(&plan)?,
            Kind::NodeData => output.write_json(&workload.node_data(&plan)?)?,
            Kind::Report => {
                let page = scenario.html(&workload, &plan)?;
                output.write_with(|out| out.write_all(page.as_bytes()))?;
            }
            Kind::Model(form) => {
                written += &export_text(&workload.export(&plan, form, output, &WriteOptions::default())?);
            }
        }
    }
    if json {
        io::remark(&written);
    }
    let detail = if args.ops { Detail::Ops } else { Detail::Summary };
    let gap = if written.is_empty() { "" } else { "\n" };
    io::show(&plan, json, |plan| {
        let headline = scenario.headline(&workload, &table, plan).as_ref().map(headline_text);
        format!("{}{}{gap}{written}", plan_text(plan, detail), headline.unwrap_or_default())
    })
}
