//! `opsplit fit`

use std::path::PathBuf;

use crate::report::fit_text;
use crate::studies::{Lookup, fit, read_cases};
use crate::targets::catalogue;
use crate::{System, SystemFile};
use anyhow::Result;

use super::io;
use super::model_args::SizeArgs;

/// Fit a system to timings taken elsewhere
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit fit timings.csv --system android-litert -o phone.toml
  opsplit fit benchmark-*.log --models models --system android-litert -o phone.toml
  opsplit fit profile.json --model bert.onnx --dim seq=128 -o here.toml")]
pub struct Args {
    /// Tables of times (CSV or JSON lines), ONNX Runtime profiles, or logs of LiteRT's benchmark tool
    #[arg(required = true, value_name = "FILE")]
    measurements: Vec<PathBuf>,
    /// The system to start from: the nearest built-in one, or a TOML file
    #[arg(long, default_value = System::DEFAULT, value_name = "NAME|FILE")]
    system: String,
    /// Change a field of that system first
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Let the system start the programs that its `external` devices name. They run with all your rights
    #[arg(long)]
    allow_programs: bool,
    /// Fit only these keys, which are any that --set can multiply [default: every term, launch and link]
    #[arg(long = "parameter", value_name = "KEY")]
    parameters: Vec<String>,
    /// Where the models are [default: beside the file that names them]
    #[arg(long, value_name = "FOLDER")]
    models: Option<PathBuf>,
    /// The model that the profiles are of
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// One line for the file, on what the system is
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A sentence on how the timings were taken, to keep in the file
    #[arg(long = "note", value_name = "TEXT")]
    notes: Vec<String>,
    /// Write the fitted system, as .toml
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sizes: SizeArgs,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let output = args.output.as_deref().map(SystemFile::new).transpose()?;
    let mut base = System::load(&args.system, &args.set)?;
    base.allows_programs = args.allow_programs;
    let lookup = Lookup { folder: args.models, model: args.model, bindings: args.sizes.bindings()? };
    let cases = read_cases(&args.measurements, &lookup, &base)?;
    let fitted = fit(&base, &cases, &args.parameters, args.notes)?;
    if let Some((output, path)) = output.zip(args.output) {
        let mut system = fitted.system;
        system.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        system.description = args.description.unwrap_or(system.description);
        let is_built_in = catalogue()?.iter().any(|listed| listed.name.eq_ignore_ascii_case(&args.system));
        output.write(&match is_built_in {
            true => system.to_toml_over(&format!("version = 1\nextends = \"{}\"", args.system))?,
            false => system.to_toml(),
        })?;
    }
    io::show(&fitted.report, json, fit_text)
}
