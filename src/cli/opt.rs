//! `opsplit opt`

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::formats::{Format, MlirOptions, WriteOptions, read_chunks, write_mlir};
use crate::graph::Model;
use crate::tac::{Filters, Options, Pass, Regex, runtime_metadata};
use crate::{Output, System};
use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::io;

/// Run the stages of target-aware conversion, one by one or all, and print the module as MLIR
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit opt model.tflite --devices GPU -o converted.tflite -o converted.rtmeta
  opsplit opt model.mlir --passes annotate,outline,function-cost")]
pub struct Args {
    /// A .mlir, .tflite or .onnx file. Chunks between `// -----` lines are taken one by one
    model: PathBuf,
    /// In order. Left out: filter to tidy, without rewrite and op-cost
    #[arg(long, value_delimiter = ',', value_name = "PASS,...", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Pass::NAMES).try_map(|name| name.parse::<Pass>()))]
    passes: Vec<Pass>,
    /// A built-in system (see `opsplit targets`) or a TOML file
    #[arg(long, default_value = "tac", value_name = "NAME|FILE")]
    system: String,
    /// Change a field of the system
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Let the system start the programs that its `external` devices name. They run with all your rights
    #[arg(long)]
    allow_programs: bool,
    /// The devices to use besides the host, the preferred first. Left out: all
    #[arg(long, value_delimiter = ',', value_name = "DEVICE,...")]
    devices: Vec<String>,
    /// Write .mlir, the input's own format, or TAC's .rtmeta sidecar, and print nothing
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,
    /// Leave large constants out of MLIR text
    #[arg(long)]
    elide_constants: bool,
    /// Do not annotate the functions whose names match
    #[arg(long, value_name = "REGEX", help_heading = "filter")]
    skip_function: Vec<Regex>,
    /// Annotate the functions whose names match, even if they are to be skipped
    #[arg(long, value_name = "REGEX", help_heading = "filter")]
    include_function: Vec<Regex>,
    /// Do not annotate the ops whose names match
    #[arg(long, value_name = "REGEX", help_heading = "filter")]
    skip_op: Vec<Regex>,
    /// Annotate only the ops whose names match
    #[arg(long, value_name = "REGEX", help_heading = "filter")]
    only_op: Vec<Regex>,
    /// Leave the host's ops in place
    #[arg(long, help_heading = "outline")]
    skip_host_ops: bool,
    /// Group ops by their device alone
    #[arg(long, help_heading = "outline")]
    ignore_inference_type: bool,
    /// Fold only 32- and 64-bit integer constants
    #[arg(long, help_heading = "fold-constants")]
    fold_integers_only: bool,
}

pub fn run(args: Args) -> Result<()> {
    let inputs = [args.model.as_path(), Path::new(&args.system)];
    let outputs =
        args.outputs.iter().map(|path| Output::new(path, &inputs)).collect::<Result<Vec<_>, _>>()?;
    let mut system = System::load(&args.system, &args.set)?;
    system.allows_programs = args.allow_programs;
    let passes = if args.passes.is_empty() { &Pass::PIPELINE[..] } else { &args.passes };
    let options = Options {
        devices: args.devices,
        filters: Filters {
            skip_functions: args.skip_function,
            include_functions: args.include_function,
            skip_ops: args.skip_op,
            only_ops: args.only_op,
        },
        skip_host_ops: args.skip_host_ops,
        ignore_inference_type: args.ignore_inference_type,
        fold_integers_only: args.fold_integers_only,
    };
    let mut chunks = read_chunks(&args.model)?;
    let count = chunks.len();
    outputs.iter().try_for_each(|output| check_format(output, &args.model, count))?;
    for (number, model) in (1..).zip(&mut chunks) {
        let chunk = if count > 1 { format!(", chunk {number}") } else { String::new() };
        for pass in passes {
            let place = format!("{}{chunk}: {pass}", args.model.display());
            let remarks = pass.run(model, &system, &options).context(place.clone())?;
            remarks.iter().for_each(|remark| io::note(&format!("{place}: {remark}")));
        }
    }
    let text = MlirOptions { elide_constants: args.elide_constants };
    for output in &outputs {
        if output.has_extension("mlir") {
            output.write_with(|out| write_chunks(&chunks, out, text))?;
        } else if output.has_extension("rtmeta") {
            let metadata = runtime_metadata(&chunks[0], &system, &options)?;
            output.write_with(|out| out.write_all(&metadata))?;
        } else {
            output.write_model(chunks[0].clone(), &WriteOptions::default())?;
        }
    }
    if outputs.is_empty() { io::to_stdout(|out| write_chunks(&chunks, out, text)) } else { Ok(()) }
}

fn check_format(output: &Output, model: &Path, chunks: usize) -> Result<()> {
    let fits = match Format::of(output.path()) {
        Some(Format::Mlir) => true,
        Some(format) => Some(format) == Format::of(model),
        None => output.has_extension("rtmeta") && chunks == 1,
    };
    let path = output.path().display();
    ensure!(
        fits,
        "cannot write {path}: `opt` writes .mlir, the input's own format, and .rtmeta for one module"
    );
    Ok(())
}

fn write_chunks(chunks: &[Model], out: &mut impl Write, options: MlirOptions) -> std::io::Result<()> {
    for (position, model) in chunks.iter().enumerate() {
        if position > 0 {
            out.write_all(b"\n// -----\n\n")?;
        }
        write_mlir(model, out, options)?;
    }
    Ok(())
}
