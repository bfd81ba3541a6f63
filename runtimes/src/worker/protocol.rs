//! What a worker and its parent say to each other.
//!
//! Messages are files in a private folder, because runtimes print to the standard streams as they please. A line
//! on the worker's standard input announces a request, and a marked line of its output announces the reply.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Job, Loaded, Repeating, Tensor, Times, Timing};

pub const FOLDER_VARIABLE: &str = "OPSPLIT_WORKER_FOLDER";
pub const FOLDER_PREFIX: &str = "opsplit-worker-";
pub const REPLIED: &str = "opsplit-worker: replied";
/// A run has ended, so the worker is slow and not stuck.
pub const PROGRESS: &str = "opsplit-worker: progress";
/// The worker can be another program than its parent, but not another version.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub enum Request {
    Load { session: u64, job: Box<Job>, setup: Setup },
    Run { session: u64, inputs: Vec<Tensor>, timing: Option<Timing> },
    Clock { session: u64, inputs: Vec<Repeating>, timing: Timing },
    Profile { session: u64 },
    Unload { session: u64 },
}

/// What a runtime needs besides the job.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub library: PathBuf,
    pub webgpu_plugin: Option<PathBuf>,
    pub allow_software_gpu: bool,
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Loaded(Loaded),
    Ran { outputs: Vec<Option<Tensor>>, times: Option<Times> },
    Profiles(Vec<String>),
    Unloaded,
    SoftwareAdapter(String),
    Failed(String),
}

pub fn post(folder: &Path, message: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(folder.join("message"))?);
    postcard::to_io(&(VERSION, message), &mut out).map_err(io::Error::other)?;
    out.flush()
}

pub fn collect<T: DeserializeOwned>(folder: &Path) -> io::Result<T> {
    let path = folder.join("message");
    let bytes = fs::read(&path)?;
    fs::remove_file(path)?;
    let (version, rest) = postcard::take_from_bytes::<&str>(&bytes).map_err(io::Error::other)?;
    if version != VERSION {
        return Err(io::Error::other(format!("opsplit {VERSION} cannot work with opsplit {version}")));
    }
    postcard::from_bytes(rest).map_err(io::Error::other)
}
