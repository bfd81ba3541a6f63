//! `opsplit sweep`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use strum::VariantNames;

use super::model_args::SizeArgs;
use super::plan_args::PlanArgs;
use super::study_setup::Setup;
use super::{io, progress, study_file};
use crate::formats::source_files;
use crate::report::{Detail, sweep_html, sweep_svg, sweep_text, write_sweep_csv};
use crate::{Axis, Output, Study};

/// Plan over lists and ranges of hardware, sizes and device counts
#[derive(clap::Args)]
#[command(
    mut_arg("systems", PlanArgs::several_systems),
    after_help = "\
KEY is one that --set takes, dim.NAME, shape.NAME, trips.OP or accelerators.
VALUES are separated by commas, and each can be a range:
  1..8   16..512:16   1x..8x:x2   1GHz..2GHz:lin5   10GB/s..1TB/s:log20

Examples:
  opsplit sweep model.onnx
  opsplit sweep bert.onnx --vary dim.seq=1..512:x2
  opsplit sweep model.onnx --vary gpu.memory.bandwidth=1x,2x,4x --vary gpu.cores=24..192:x2 -o grid.csv
  opsplit sweep examples/gpu-study.toml"
)]
pub struct Args {
    /// Models, or one study as a .toml file. Flags add to what that says, or replace it
    #[arg(required = true, value_name = "MODEL|STUDY")]
    inputs: Vec<PathBuf>,
    /// Plan at each of these values, and at each combination if it is repeated
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<String>,
    /// What a point's hardware costs, such as 'gpu.cores + gpu.memory.bandwidth/1e10', for a Pareto front
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    cost: Option<String>,
    /// Rank the system's parameters by what doubling each would save. Without --vary, this is the default
    #[arg(long)]
    rank: bool,
    /// Also write the points as .csv or .json, their plots as .svg or .html, or the study itself as .toml
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,
    /// Print CSV and nothing else
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// List every point and finding
    #[arg(long)]
    all: bool,
    /// How many points to plan at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    planning: PlanArgs,
    #[command(flatten)]
    sizes: SizeArgs,
}

#[derive(strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Format {
    Csv,
    Html,
    Json,
    Svg,
    Toml,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let vary = args.vary.iter().map(|text| {
        let (key, values) = Axis::key_and_values(text)?;
        Ok((key.trim().to_owned(), Axis::items(values).into_iter().map(str::to_owned).collect()))
    });
    let vary = vary.collect::<Result<_>>()?;
    let Args { cost, rank, planning, sizes, .. } = args;
    let mut setup = Setup { models: args.inputs.clone(), vary, cost, rank, planning, sizes };
    if let Some(path) = args.inputs.iter().find(|path| study_file::is_study(path)) {
        ensure!(
            args.inputs.len() == 1,
            "{} would be a study, which stands alone; a system goes after --system",
            path.display()
        );
        setup = setup.over(study_file::read(path)?);
    }
    let study = Study { threads: args.threads, ..setup.study()? };

    let mut inputs = Vec::from_iter(study.models.iter().flat_map(|subject| source_files(&subject.model)));
    inputs.extend(args.inputs.into_iter().chain(setup.models.clone()).chain(setup.planning.files()));
    let outputs = args.outputs.iter().map(|path| {
        let output = Output::new(path, &inputs)?;
        Ok((format(&output)?, output))
    });
    let outputs = outputs.collect::<Result<Vec<_>>>()?;

    let mut bar = progress::bar();
    let sweep = study.run(|done, total| {
        bar(&format!("{done} of {total} points"), done as f64 / total as f64);
        true
    })?;
    drop(bar);

    for (format, output) in &outputs {
        let write = |text: String| output.write_with(|out| out.write_all(text.as_bytes()));
        match format {
            Format::Csv => output.write_with(|out| write_sweep_csv(&sweep, out))?,
            Format::Json => output.write_json(&sweep)?,
            Format::Html => write(sweep_html(&sweep))?,
            Format::Svg => write(sweep_svg(&sweep))?,
            Format::Toml => write(study_file::text(&setup, output.path())?)?,
        }
    }
    if args.csv && !json {
        return io::to_stdout(|out| write_sweep_csv(&sweep, out));
    }
    let detail = if args.all { Detail::Ops } else { Detail::Summary };
    io::show(&sweep, json, |sweep| sweep_text(sweep, detail))
}

/// Checked before the study takes its time.
fn format(output: &Output) -> Result<Format> {
    let path = output.path();
    let extension = path.extension().and_then(|extension| extension.to_str()?.parse().ok());
    let Some(format) = extension else {
        bail!("cannot write {}: the name must end in .{}", path.display(), Format::VARIANTS.join(", ."));
    };
    let folder = path.parent().unwrap_or(path);
    ensure!(
        folder.join(".").is_dir(),
        "cannot write {}: there is no folder {}",
        path.display(),
        folder.display()
    );
    Ok(format)
}
