//! `opsplit inspect`

use crate::report::{Detail, inspection_text};
use anyhow::Result;

use super::io;
use super::model_args::ModelArgs;

/// Show a model's ops, MACs, parameters and bytes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit inspect model.tflite --ops
  opsplit inspect bert.onnx --dim seq=128 --json")]
pub struct Args {
    /// List every op, as well as every type
    #[arg(long)]
    ops: bool,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let detail = if args.ops { Detail::Ops } else { Detail::Summary };
    io::show(&args.model.open()?.inspect(), json, |inspection| inspection_text(inspection, detail))
}
