//! Where a model comes from.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use memmap2::Mmap;
use opsplit::formats::{Format, read_bytes};
use opsplit::{Workload, graph};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::errors::{ModelError, raised};
use crate::model::Model;

#[derive(FromPyObject)]
pub enum Input {
    Loaded(Model),
    Memory(String, PyBackedBytes),
    Disk(PathBuf),
}

/// The bytes that a model was read from.
#[derive(Clone)]
pub enum Source {
    Memory(Bytes),
    Disk(Arc<Opened>),
}

/// The file that a model maps. It stays readable after it is deleted or replaced.
pub struct Opened {
    path: PathBuf,
    file: File,
    stamp: (u64, Option<SystemTime>),
}

impl Input {
    /// With the model's name.
    pub fn read(self) -> PyResult<(String, graph::Model, Source)> {
        match self {
            Self::Loaded(model) => {
                let workload = model.workload()?;
                Ok((workload.name().to_owned(), workload.model().clone(), model.source))
            }
            Self::Memory(name, data) => {
                let failure = |cause: &str| ModelError::new_err(format!("{name}: {cause}"));
                let format = Format::of(name.as_ref())
                    .ok_or_else(|| failure("a model's name must end in .tflite, .onnx or .mlir"))?;
                let data = Bytes::from_owner(data);
                let model = read_bytes(data.clone(), format).map_err(|error| failure(&error.to_string()))?;
                Ok((name, model, Source::Memory(data)))
            }
            Self::Disk(path) => {
                let (name, model) = Workload::read(&path).map_err(raised)?;
                let file = File::open(&path)?;
                let opened = Opened { path: std::path::absolute(path)?, stamp: stamp(&file)?, file };
                Ok((name, model, Source::Disk(opened.into())))
            }
        }
    }
}

impl Source {
    /// A notebook outlives the files that it saves over, and reading past the end of a mapped file is a crash.
    pub fn check_unchanged(&self) -> PyResult<()> {
        match self {
            Self::Disk(opened) if stamp(&opened.file)? != opened.stamp => Err(ModelError::new_err(format!(
                "{} has changed since it was loaded; load it again",
                opened.path.display()
            ))),
            _ => Ok(()),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Memory(_) => None,
            Self::Disk(opened) => Some(&opened.path),
        }
    }

    #[allow(unsafe_code)]
    pub fn bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.check_unchanged()?;
        match self {
            Self::Memory(data) => Ok(PyBytes::new(py, data)),
            // Forked processes share a file's position, so it is mapped and not read.
            // SAFETY: the map is read-only, and the file has just been seen unchanged.
            Self::Disk(opened) => Ok(PyBytes::new(py, &unsafe { Mmap::map(&opened.file) }?)),
        }
    }
}

fn stamp(file: &File) -> io::Result<(u64, Option<SystemTime>)> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}
