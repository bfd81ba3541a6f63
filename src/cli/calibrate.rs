//! `opsplit calibrate`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::SystemFile;
use crate::plan::FitReport;
use crate::probes::{Adapter, Cpu, CpuOptions, Gpu, Machine};
use crate::report::{fit_text, printable};
use anyhow::{Result, ensure};
use clap::{ValueEnum, value_parser};

use super::calibrate_runtime::FittingArgs;
use super::launcher::Launcher;
use super::runtime_args::RuntimeArgs;
use super::{io, progress};

/// Measure this machine, and write a system file for `--system`
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit calibrate -o here.toml
  opsplit calibrate --runtime onnxruntime --devices cpu --threads 4 -o here.toml")]
pub struct Args {
    /// The system file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The devices to measure. The CPU is the host, so it is always probed
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, default_value = "cpu,gpu")]
    devices: Vec<Device>,
    /// The GPU to probe: part of its name, or its number [default: a discrete one, else an integrated one]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// About how long to probe each device
    #[arg(long, value_name = "SECONDS", default_value_t = CpuOptions::default().budget.as_secs(), value_parser = value_parser!(u64).range(..=3600))]
    probe_time: u64,
    #[command(flatten)]
    fitting: FittingArgs,
    #[command(flatten)]
    runtimes: RuntimeArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Device {
    Cpu,
    Gpu,
}

#[derive(serde::Serialize)]
struct Report {
    #[serde(flatten)]
    machine: Machine,
    runtime: Option<FitReport>,
}

pub fn run(args: Args, json: bool, launcher: &Launcher) -> Result<()> {
    let file = SystemFile::new(&args.output)?;
    let fitting = args.fitting.start(&args.runtimes, launcher)?;
    let machine = probe(&args)?;
    crate::hardware::check(&machine.system()?)?;
    let (text, runtime) = match fitting.map(|fitting| fitting.run(&machine)).transpose()? {
        Some(fitted) => (fitted.system.to_toml_over(&machine.to_toml())?, Some(fitted.report)),
        None => (machine.to_toml(), None),
    };
    file.write(&text)?;
    let path = printable(&args.output.display().to_string());
    io::show(&Report { machine, runtime }, json, |Report { machine, runtime }| {
        let fit = runtime.as_ref().map(|report| fit_text(report) + "\n").unwrap_or_default();
        format!("{machine}\n{fit}Wrote {path}. Plan with `--system {path}`.\n")
    })
}

fn probe(args: &Args) -> Result<Machine> {
    let threads = args.runtimes.threads.and_then(|threads| NonZeroUsize::new(threads.into()));
    let budget = Duration::from_secs(args.probe_time);
    let wants_gpu = args.devices.contains(&Device::Gpu);
    ensure!(wants_gpu || args.adapter.is_none(), "--adapter picks a GPU, so add `gpu` to --devices");
    let adapter =
        match wants_gpu.then(|| Adapter::find(args.adapter.as_deref(), args.runtimes.allow_software_gpu)) {
            Some(Err(error)) if args.adapter.is_some() => return Err(error.into()),
            adapter => adapter,
        };
    let cpu = Cpu::probe(CpuOptions { threads, budget }, &mut progress::bar())?;
    let gpu = adapter.map(|adapter| Gpu::probe(&adapter?, budget, &mut progress::bar())).transpose();
    let gpu = gpu.inspect_err(|error| io::note(&format!("{error}. The system has only the CPU")));
    Ok(Machine::new(cpu, gpu.unwrap_or(None))?)
}
