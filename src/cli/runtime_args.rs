//! The arguments that say where the runtimes are and how they run.

use std::path::PathBuf;
use std::time::Duration;

use crate::runtimes::{Config, Libraries, SUBCOMMAND, Worker};
use anyhow::{Context, Result};
use clap::value_parser;

use super::launcher::Launcher;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Runtime")]
pub struct RuntimeArgs {
    /// Threads for the CPU's kernels [default: the runtime's choice]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Accept a GPU that is a program on the CPU, such as lavapipe
    #[arg(long)]
    pub allow_software_gpu: bool,
    /// The longest that loading a model, or one run of it, may take
    #[arg(long, value_name = "SECONDS", default_value_t = Config::default().timeout.as_secs(), value_parser = value_parser!(u64).range(1..))]
    timeout: u64,
    /// ONNX Runtime's library [default: ORT_DYLIB_PATH, or the active Python environment's]
    #[arg(long, value_name = "FILE")]
    onnxruntime: Option<PathBuf>,
    /// The library of ONNX Runtime's WebGPU plugin [default: the active Python environment's]
    #[arg(long, value_name = "FILE")]
    webgpu_plugin: Option<PathBuf>,
    /// LiteRT's library [default: the active Python environment's]
    #[arg(long, value_name = "FILE")]
    litert: Option<PathBuf>,
}

impl RuntimeArgs {
    pub fn worker(&self, launcher: &Launcher) -> Result<Worker> {
        let Self { onnxruntime, webgpu_plugin, litert, .. } = self.clone();
        let Launcher { interpreter, arguments, packages } = launcher.clone();
        let program = interpreter.map_or_else(std::env::current_exe, Ok);
        Ok(Worker::new(Config {
            program: program.context("cannot find this program, to start it as a worker")?,
            arguments: arguments.into_iter().chain([SUBCOMMAND.into()]).collect(),
            libraries: Libraries { onnxruntime, webgpu_plugin, litert, packages },
            allow_software_gpu: self.allow_software_gpu,
            timeout: Duration::from_secs(self.timeout),
        })?)
    }
}
