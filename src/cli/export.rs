//! `opsplit export`

use std::path::PathBuf;

use crate::formats::{WriteOptions, source_files};
use crate::report::export_text;
use crate::{Form, Output, Plan, Workload};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::io;

/// Write a saved plan as models that stock runtimes run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit plan bert.onnx --dim seq=128 -o plan.json
  opsplit export bert.onnx --plan plan.json -o placed.onnx
  opsplit export bert.onnx --plan plan.json --form split -o parts")]
pub struct Args {
    /// The model that the plan was made for
    model: PathBuf,
    /// From `opsplit plan -o plan.json`
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    /// A .onnx, .tflite or .mlir file, or a folder for --form split
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    form: FormArgs,
}

#[derive(clap::Args)]
pub struct FormArgs {
    /// annotated (ONNX's default), outlined (a function for each partition) or split (a file for each)
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(Form::VARIANTS).try_map(|name| name.parse::<Form>()))]
    pub form: Option<Form>,
}

impl FormArgs {
    pub fn resolve(&self, workload: &Workload, plan: &Plan, output: &Output) -> Result<Form> {
        Ok(workload.form_for(output, self.asked(plan, output))?)
    }

    /// A plan for one file per partition is written so, unless the output is named like a single file.
    pub fn asked(&self, plan: &Plan, output: &Output) -> Option<Form> {
        self.form.or((plan.is_split() && output.path().extension().is_none()).then_some(Form::Split))
    }
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let plan = io::read_plan(&args.plan)?;
    let workload = Workload::open_for(&args.model, &plan)?;
    let mut inputs = source_files(workload.model());
    inputs.extend([args.model, args.plan]);
    let output = Output::new(&args.output, &inputs)?;
    let form = args.form.resolve(&workload, &plan, &output)?;
    io::show(&workload.export(&plan, form, &output, &WriteOptions::default())?, json, export_text)
}
