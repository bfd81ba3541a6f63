//! A system, and the keywords that say how to plan on it.

use std::ffi::OsString;

use opsplit::cli::flags;
use opsplit::graph::Dialect;
use opsplit::{Policy, Scenario};
use pyo3::prelude::*;

use crate::errors::{misused, raised};
use crate::system::System;

#[derive(FromPyObject)]
pub struct Question {
    system: Target,
    overrides: Vec<String>,
    placement: Option<Vec<String>>,
    flags: Vec<OsString>,
}

#[derive(FromPyObject)]
enum Target {
    Named(String),
    Loaded(Py<System>),
}

impl Question {
    /// It is quicker to make for models of only one dialect.
    pub fn scenario(self, only: Option<Dialect>) -> PyResult<Scenario> {
        let system = match (&self.system, only) {
            (Target::Named(name), Some(dialect)) => opsplit::System::load_for(dialect, name, &self.overrides),
            (Target::Named(name), None) => opsplit::System::load(name, &self.overrides),
            (Target::Loaded(system), _) if self.overrides.is_empty() => Ok(system.get().0.clone()),
            (Target::Loaded(system), _) => system.get().0.with(&self.overrides),
        };
        let mut scenario = flags::scenario(system.map_err(raised)?, self.flags).map_err(misused)?;
        if let Some(devices) = self.placement {
            scenario.request.policy = Policy::Placement(devices);
        }
        Ok(scenario)
    }
}
