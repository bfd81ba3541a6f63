//! `opsplit solve`

use std::path::PathBuf;

use crate::plan::Objective;
use crate::report::Align::{Left, Right};
use crate::report::{counted, proof, table, time};
use crate::schedule::file::{Answer, answer};
use anyhow::{Context, Result};

use super::io;
use super::plan_args::objective;

/// Place ops whose costs you bring yourself
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit solve problem.json
  opsplit solve problem.json --objective throughput --json")]
pub struct Args {
    /// A JSON file of devices, links, tensors and ops
    problem: PathBuf,
    /// What to make least
    #[arg(long, default_value_t, value_parser = objective(), ignore_case = true)]
    objective: Objective,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let in_file = || args.problem.display().to_string();
    let answer = answer(&io::read_text(&args.problem)?, args.objective).with_context(in_file)?;
    io::show(&answer, json, text)
}

fn text(answer: &Answer) -> String {
    let ms = |ns: i64| ns as f64 / 1e6;
    let rows = answer.partitions.iter().enumerate().map(|(step, partition)| {
        vec![
            step.to_string(),
            partition.device.clone(),
            partition.ops.len().to_string(),
            ranges(&partition.ops),
        ]
    });
    format!(
        "{}{} in {}: {}\n\n{}\n",
        if answer.objective == Objective::Throughput { "A result every " } else { "" },
        time(ms(answer.total_ns)),
        counted(answer.partitions.len(), "partition"),
        proof(ms(answer.total_ns), ms(answer.lower_bound_ns)),
        table(&[("step", Right), ("device", Left), ("ops", Right), ("", Left)], rows),
    )
}

/// `0-3, 7`
fn ranges(ops: &[u32]) -> String {
    let runs = ops.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}
