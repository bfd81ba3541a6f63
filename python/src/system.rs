//! A system.

use pyo3::prelude::*;

use crate::errors::raised;
use crate::json;

#[pyclass(frozen, eq, module = "opsplit._native")]
#[derive(PartialEq)]
pub struct System(pub opsplit::System);

#[pymethods]
impl System {
    #[classattr]
    const DEFAULT: &str = opsplit::System::DEFAULT;

    #[staticmethod]
    fn load(py: Python, name_or_path: &str, overrides: Vec<String>) -> PyResult<Self> {
        py.detach(|| checked(opsplit::System::load(name_or_path, &overrides)))
    }

    #[staticmethod]
    fn from_toml(py: Python, text: String) -> PyResult<Self> {
        py.detach(|| checked(opsplit::System::from_toml(text)))
    }

    #[staticmethod]
    fn catalogue(py: Python) -> PyResult<String> {
        py.detach(|| Ok(json(&opsplit::targets::catalogue().map_err(raised)?)))
    }

    fn changed(&self, py: Python, overrides: Vec<String>) -> PyResult<Self> {
        py.detach(|| checked(self.0.with(&overrides)))
    }

    fn name(&self) -> &str {
        &self.0.name
    }

    fn devices(&self) -> Vec<&str> {
        self.0.devices_host_first().map(|(name, _)| name).collect()
    }

    fn toml(&self) -> String {
        self.0.to_toml()
    }

    fn json(&self) -> String {
        json(&self.0)
    }
}

fn checked(loaded: Result<opsplit::System, opsplit::targets::Error>) -> PyResult<System> {
    loaded.and_then(|system| opsplit::hardware::check(&system).map(|()| System(system))).map_err(raised)
}
