//! Runs and times models in stock ONNX Runtime and LiteRT.
//!
//! The runtimes are their makers' libraries, loaded by a child process, so that a driver's crash or hang is an
//! [`Error`] like any other.
//!
//! ```no_run
//! use opsplit_runtimes::{Config, Job, Processor, Runtime, Tensor, Timing, Worker};
//!
//! let worker = Worker::new(Config::default())?;
//! let session = worker.load(&Job::file(Runtime::OnnxRuntime, "net.onnx", Processor::Cpu))?;
//! let run = session.time(&[Tensor::read_npy("image.npy".as_ref())?], Timing::default())?;
//! println!("{} ms", run.times.median_ms);
//! # Ok::<(), opsplit_runtimes::Error>(())
//! ```

mod drivers;
mod error;
mod inputs;
mod job;
mod libraries;
mod npy;
mod tensor;
mod timing;
mod weights;
mod worker;

pub use error::Error;
pub use inputs::{Given, Inputs};
pub use job::{
    Adapter, Assignment, Job, Loaded, Names, Node, Optimization, Options, Part, Processor, Runtime,
};
pub use libraries::Libraries;
pub use tensor::{Repeating, Tensor};
pub use timing::{Run, Times, Timing};
pub use weights::random_weights;
pub use worker::{Config, SUBCOMMAND, Session, Worker, serve};
