//! The part of `opsplit calibrate` that times a runtime.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::probes::Machine;
use crate::runtimes::{Runtime, Worker};
use crate::studies::{Calibration, Fit, calibrate};
use anyhow::Result;
use clap::{ValueEnum, value_parser};

use super::launcher::Launcher;
use super::progress;
use super::runtime_args::RuntimeArgs;

#[derive(clap::Args)]
pub struct FittingArgs {
    /// Also time small generated networks in this runtime, and fit its kernels' costs to them
    #[arg(long, ignore_case = true)]
    runtime: Option<RuntimeName>,
    /// About how long the whole calibration of a runtime takes. More time gives more networks
    #[arg(long, value_name = "SECONDS", default_value_t = 165, requires = "runtime", value_parser = value_parser!(u64).range(1..=86_400))]
    budget: u64,
    /// Leave the networks and their times in this folder, for `opsplit fit`
    #[arg(long, value_name = "FOLDER", requires = "runtime")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RuntimeName {
    Onnxruntime,
    Litert,
}

/// A runtime that has been found, and the clock that its budget runs on.
pub struct Fitting<'a> {
    args: &'a FittingArgs,
    runtime: Runtime,
    worker: Worker,
    start: Instant,
}

impl FittingArgs {
    /// Fails at once if the runtime is not installed.
    pub fn start(&self, runtimes: &RuntimeArgs, launcher: &Launcher) -> Result<Option<Fitting<'_>>> {
        let runtime = match self.runtime {
            Some(RuntimeName::Onnxruntime) => Runtime::OnnxRuntime,
            Some(RuntimeName::Litert) => Runtime::LiteRt,
            None => return Ok(None),
        };
        let (start, worker) = (Instant::now(), runtimes.worker(launcher)?);
        worker.library(runtime)?;
        Ok(Some(Fitting { args: self, runtime, worker, start }))
    }
}

impl Fitting<'_> {
    pub fn run(self, machine: &Machine) -> Result<Fit> {
        let (base, budget) = (machine.system()?, Duration::from_secs(self.args.budget));
        let calibration = Calibration {
            runtime: self.runtime,
            uses_gpu: base.devices.len() > 1,
            threads: machine.cpu.threads.try_into()?,
            // Slow probes leave a short budget something all the same.
            budget: budget.saturating_sub(self.start.elapsed()).max(budget / 2),
            keep: self.args.keep.clone(),
        };
        Ok(calibrate(&base, &calibration, &self.worker, &mut progress::bar())?)
    }
}
