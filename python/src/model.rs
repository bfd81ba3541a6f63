//! A model at fixed sizes.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use opsplit::cli::flags;
use opsplit::formats::source_files;
use opsplit::report::{Detail, inspection_text};
use opsplit::{Output, Workload};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{misused, raised};
use crate::json;
use crate::source::{Input, Source};
use crate::threads::interruptibly;

#[pyclass(frozen, from_py_object, module = "opsplit._native")]
#[derive(Clone)]
pub struct Model {
    workload: Arc<Workload>,
    pub source: Source,
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, input: Input, sizes: Vec<OsString>) -> PyResult<Self> {
        let bindings = flags::bindings(sizes).map_err(misused)?;
        interruptibly(py, move || {
            let (name, model, source) = input.read()?;
            Ok(Self { workload: Workload::new(&name, model, &bindings).map_err(raised)?.into(), source })
        })
    }

    fn name(&self) -> &str {
        self.workload.name()
    }

    fn data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.source.bytes(py)
    }

    fn inspection(&self, py: Python) -> PyResult<String> {
        let workload = self.workload()?;
        interruptibly(py, move || Ok(json(&workload.inspect())))
    }

    fn text(&self, py: Python) -> PyResult<String> {
        let workload = self.workload()?;
        interruptibly(py, move || Ok(inspection_text(&workload.inspect(), Detail::Summary)))
    }
}

impl Model {
    pub fn workload(&self) -> PyResult<Arc<Workload>> {
        self.source.check_unchanged().map(|()| self.workload.clone())
    }

    /// A place to write that is none of the model's own files.
    pub fn output(&self, path: &Path) -> PyResult<Output> {
        let mut inputs = source_files(self.workload()?.model());
        inputs.extend(self.source.path().map(Path::to_owned));
        Output::new(path, &inputs).map_err(raised)
    }
}
