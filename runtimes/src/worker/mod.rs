//! A child process that holds the runtimes, and the models loaded in it.

mod process;
pub(crate) mod protocol;
mod serve;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use self::process::{Process, Stop};
use self::protocol::{Reply, Request, Setup};
pub use self::serve::serve;
use crate::libraries::Finder;
use crate::{Error, Job, Libraries, Loaded, Repeating, Run, Runtime, Tensor, Times, Timing};

/// The hidden subcommand that makes `opsplit` a worker.
pub const SUBCOMMAND: &str = "runtime-worker";

#[derive(Clone, Debug)]
pub struct Config {
    /// A program that calls [`serve`] when it is given `arguments`. By default, `opsplit` on the `PATH`.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub libraries: Libraries,
    pub allow_software_gpu: bool,
    /// The longest that loading a job, or one run of it, may take.
    pub timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            program: "opsplit".into(),
            arguments: vec![SUBCOMMAND.into()],
            libraries: Libraries::default(),
            allow_software_gpu: false,
            timeout: Duration::from_secs(300),
        }
    }
}

/// The process starts with the first job, and again after a crash. It ends with this value or with this program.
pub struct Worker {
    config: Config,
    finder: Finder,
    sessions: Cell<u64>,
    process: RefCell<Option<Process>>,
    /// After `process`, so that it is removed when nothing has its files open.
    folder: TempDir,
}

/// A loaded job. A worker holds any number of them, and loses them all if it crashes.
pub struct Session<'a> {
    worker: &'a Worker,
    id: u64,
    runtime: Runtime,
    loaded: Loaded,
}

impl Worker {
    pub fn new(config: Config) -> Result<Self, Error> {
        Ok(Self {
            finder: Finder::new(config.libraries.clone()),
            config,
            sessions: Cell::new(0),
            process: RefCell::new(None),
            folder: tempfile::Builder::new().prefix(protocol::FOLDER_PREFIX).tempdir()?,
        })
    }

    /// A place for model files. It is removed in the end, even if this program is killed while the worker runs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The runtime's library, or what to install. Nothing is loaded.
    pub fn library(&self, runtime: Runtime) -> Result<PathBuf, Error> {
        match runtime {
            Runtime::OnnxRuntime => self.finder.onnxruntime(),
            Runtime::LiteRt => self.finder.litert(),
        }
    }

    /// Compiles a job, and does not run it.
    pub fn load(&self, job: &Job) -> Result<Session<'_>, Error> {
        let (runtime, library) = (job.runtime, self.library(job.runtime)?);
        let needs_plugin = runtime == Runtime::OnnxRuntime && job.uses_gpu();
        let setup = Setup {
            webgpu_plugin: needs_plugin.then(|| self.finder.webgpu_plugin(&library)).transpose()?,
            library,
            allow_software_gpu: self.config.allow_software_gpu,
            folder: self.folder().to_owned(),
        };
        let id = self.sessions.replace(self.sessions.get() + 1);
        let request = Request::Load { session: id, job: job.clone().into(), setup };
        let Reply::Loaded(mut loaded) = self.ask(runtime, "loading the model", &request)? else {
            return Err(unexpected());
        };
        if job.uses_gpu() && loaded.adapter.is_none() {
            loaded.adapter = self.process.borrow().as_ref().and_then(|process| process.adapter.clone());
        }
        Ok(Session { worker: self, id, runtime, loaded })
    }

    fn ask(&self, runtime: Runtime, task: &'static str, request: &Request) -> Result<Reply, Error> {
        protocol::post(self.folder(), request)?;
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(&self.config, self.folder())
                .map_err(|cause| Error::Start { program: self.config.program.clone(), cause })?,
        };
        process.ring(&self.config).map_err(|stop| match stop {
            Stop::Exited(status) => Error::Crashed { runtime, task, status, log: process.log() },
            Stop::Silent => Error::Hung { runtime, task, limit: self.config.timeout },
            Stop::SoftwareAdapter(name) => Error::SoftwareAdapter(name),
        })?;
        let log = process.log();
        self.process.replace(Some(process));
        match protocol::collect(self.folder())? {
            Reply::Failed(cause) => Err(Error::Failed { runtime, task, cause: cause + &log }),
            Reply::SoftwareAdapter(name) => Err(Error::SoftwareAdapter(name)),
            reply => Ok(reply),
        }
    }
}

impl Session<'_> {
    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    /// Runs once. Inputs and outputs are in the graph's order; an output that is no [`Tensor`] is `None`.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Option<Tensor>>, Error> {
        Ok(self.execute(&Request::Run { session: self.id, inputs: inputs.to_vec(), timing: None })?.0)
    }

    /// Runs once for the outputs, and then against the clock.
    pub fn time(&self, inputs: &[Tensor], timing: Timing) -> Result<Run, Error> {
        let request = Request::Run { session: self.id, inputs: inputs.to_vec(), timing: Some(timing) };
        let (outputs, times) = self.execute(&request)?;
        Ok(Run { outputs, times: times.ok_or_else(unexpected)? })
    }

    /// [`Self::time`] without the outputs, and without the time that it takes to send whole tensors.
    pub fn clock(&self, inputs: Vec<Repeating>, timing: Timing) -> Result<Times, Error> {
        self.execute(&Request::Clock { session: self.id, inputs, timing })?.1.ok_or_else(unexpected)
    }

    /// Each part's runs so far, as JSON in the Chrome trace format. It needs [`crate::Options::profile`].
    pub fn profile(self) -> Result<Vec<String>, Error> {
        match self.worker.ask(self.runtime, "writing its profile", &Request::Profile { session: self.id })? {
            Reply::Profiles(profiles) => Ok(profiles),
            _ => Err(unexpected()),
        }
    }

    fn execute(&self, request: &Request) -> Result<(Vec<Option<Tensor>>, Option<Times>), Error> {
        match self.worker.ask(self.runtime, "running the model", request)? {
            Reply::Ran { outputs, times } => Ok((outputs, times)),
            _ => Err(unexpected()),
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if self.worker.process.borrow().is_some() {
            // A worker that dies of this is replaced for the next job.
            let _ =
                self.worker.ask(self.runtime, "unloading the model", &Request::Unload { session: self.id });
        }
    }
}

fn unexpected() -> Error {
    io::Error::other("it answered another question").into()
}
