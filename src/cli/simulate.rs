//! `opsplit simulate`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::Output;
use crate::report::{simulation_text, trace_events};
use crate::schedule::{Stream, simulate};
use anyhow::{Context, Result};
use serde::Serializer;

use super::io;
use super::plan_args::rate;

/// Replay a plan's schedule, for one request or a stream
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit plan bert.onnx --dim seq=128 -o plan.json
  opsplit simulate plan.json --trace trace.json
  opsplit simulate plan.json --requests 1000 --rate 30")]
pub struct Args {
    /// What `plan -o` wrote
    plan: PathBuf,
    #[arg(long, default_value = "1", value_name = "N")]
    requests: NonZeroUsize,
    /// Requests that arrive each second. Without it, one arrives whenever there is room
    #[arg(long, value_name = "PER_SECOND", value_parser = rate)]
    rate: Option<f64>,
    /// The most requests under way at once. Without it, enough to keep the pipeline full
    #[arg(long, value_name = "N")]
    in_flight: Option<NonZeroUsize>,
    /// Also write the replay as a JSON trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let in_file = || args.plan.display().to_string();
    let plan = io::read_plan(&args.plan)?;
    let schedule = plan.schedule.context("it has no schedule; plan the model again").with_context(in_file)?;
    let stream = Stream {
        requests: args.requests,
        in_flight: args.in_flight,
        interval_ms: args.rate.map(|rate| 1e3 / rate),
    };
    let replay = simulate(&schedule, &stream).with_context(in_file)?;
    if let Some(path) = &args.trace {
        let events = trace_events(&schedule, &replay);
        Output::new(path, &[&args.plan])?
            .write_with(|out| Ok(serde_json::Serializer::new(out).collect_seq(events)?))?;
    }
    io::show(&replay, json, simulation_text)
}
