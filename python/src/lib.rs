//! `opsplit._native`: the library's types and verbs, for the typed package in `python/opsplit` to wrap.
//!
//! Results stay in Rust until Python asks for a part of them.

/// One member of a result's JSON, so that Python need not parse the others.
macro_rules! field {
    ($result:expr, $name:expr, $($field:ident)*) => {
        match $name {
            $(stringify!($field) => Ok(crate::json(&$result.$field)),)*
            other => Err(pyo3::exceptions::PyAttributeError::new_err(other.to_owned())),
        }
    };
}

mod errors;
mod model;
mod plan;
mod records;
mod scenario;
mod source;
mod sweep;
mod system;
mod threads;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use opsplit::cli::Launcher;
use opsplit::report::Detail;
use opsplit::{Error, Output};
use pyo3::prelude::*;

use crate::errors::raised;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{command, model::Model, plan::Plan, sweep::Sweep, system::System};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// Runs the command line, and gives its exit status.
#[pyfunction]
fn command(
    py: Python,
    words: Vec<OsString>,
    interpreter: PathBuf,
    arguments: Vec<OsString>,
    packages: Vec<PathBuf>,
) -> u8 {
    py.detach(|| opsplit::cli::run(words, &Launcher { interpreter: Some(interpreter), arguments, packages }))
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("results hold only what JSON can express")
}

fn detail(all: bool) -> Detail {
    if all { Detail::Ops } else { Detail::Summary }
}

/// A file whose name has one of these extensions, and so is no model's.
fn output_as(path: &Path, extensions: &[&str]) -> PyResult<Output> {
    let output = Output::new(path, &[""; 0]).map_err(raised)?;
    if extensions.iter().any(|extension| output.has_extension(extension)) {
        return Ok(output);
    }
    let cause = std::io::Error::other(format!("the name must end in .{}", extensions.join(" or .")));
    Err(raised(Error::Output { path: path.to_owned(), cause }))
}
