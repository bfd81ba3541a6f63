//! How this process came to run the command, so that it can start the command again as a worker.

use std::ffi::OsString;
use std::path::PathBuf;

/// The default is for a program that is the command and nothing else.
#[derive(Clone, Debug, Default)]
pub struct Launcher {
    /// Stands in for the current executable.
    pub interpreter: Option<PathBuf>,
    /// They go before the command's own.
    pub arguments: Vec<OsString>,
    /// The folders of the interpreter's packages, which may hold the runtimes.
    pub packages: Vec<PathBuf>,
}
