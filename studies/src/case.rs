//! A measurement, and what was measured.

use std::sync::Arc;

use opsplit_costs::CostTable;
use opsplit_graph::{Analysis, Bindings, Model};
use opsplit_partition::{Policy, Request};
use opsplit_plan::Plan;
use opsplit_targets::System;

use crate::{Error, Profile};

/// A model at fixed input sizes.
pub struct Subject {
    /// Subjects of one network are held out together.
    pub network: String,
    /// The network and its sizes.
    pub name: String,
    pub model: Model,
    pub analysis: Analysis,
    /// Whether it is a network as users plan them, and not a few kernels whose errors cannot average out.
    pub is_whole: bool,
}

impl Subject {
    pub fn new(network: &str, model: Model, bindings: &Bindings) -> Result<Self, Error> {
        let dims = bindings.dims.iter().map(|(name, size)| format!(" {name}={size}"));
        let shapes = bindings.shapes.iter().map(|(name, shape)| format!(" {name}={shape:?}"));
        let name: String = [network.to_owned()].into_iter().chain(dims).chain(shapes).collect();
        let analysis = opsplit_graph::infer(&model, bindings)
            .map_err(|cause| Error::Case { case: name.clone(), cause: cause.to_string() })?;
        Ok(Self { network: network.to_owned(), name, model, analysis, is_whole: true })
    }

    pub(crate) fn price(&self, system: &System) -> Result<CostTable, Error> {
        Ok(opsplit_hardware::price(&self.model, &self.analysis, system)?)
    }

    pub(crate) fn place(&self, table: &CostTable, policy: &Policy) -> Result<Plan, Error> {
        let request = Request { policy: policy.clone(), no_rewrites: true, ..Request::default() };
        opsplit_partition::plan(&self.model, &self.analysis, table, Default::default(), &request)
            .map_err(|cause| Error::Case { case: self.name.clone(), cause: cause.to_string() })
    }
}

/// The time of one warm run under a placement.
#[derive(Clone)]
pub struct Case {
    pub subject: Arc<Subject>,
    pub policy: Policy,
    /// What reports call the placement.
    pub label: String,
    pub ms: f64,
    /// The same run, kernel by kernel.
    pub profile: Option<Profile>,
}
