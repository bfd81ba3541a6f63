//! A model at fixed input sizes: read once, planned many times.

use std::path::Path;
use std::sync::OnceLock;

use opsplit_costs::{CostTable, Totals};
use opsplit_graph::{Analysis, Bindings, EntityRef, Function, Model};
use opsplit_partition::Request;
use opsplit_plan::{Input, Inspection, ModelSummary, Plan, Sizes};
use opsplit_targets::{Form, System};

use crate::fingerprint::fingerprint;
use crate::{Error, Planner, inspect};

#[derive(Clone)]
pub struct Workload {
    model: Model,
    analysis: Analysis,
    totals: Totals,
    summary: ModelSummary,
    fingerprint: OnceLock<String>,
}

impl Workload {
    /// Reads a model, but not its weights, and infers its shapes. The format follows the file's extension.
    pub fn open(path: impl AsRef<Path>, bindings: &Bindings) -> Result<Self, Error> {
        let (name, model) = Self::read(path.as_ref())?;
        Self::new(&name, model, bindings)
    }

    /// A model's name and graph, for [`Self::new`].
    pub fn read(path: &Path) -> Result<(String, Model), Error> {
        Ok((
            path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            opsplit_formats::read(path)?,
        ))
    }

    /// `name` stands for the model in plans and errors.
    pub fn new(name: &str, model: Model, bindings: &Bindings) -> Result<Self, Error> {
        let analysis = opsplit_graph::infer(&model, bindings)
            .map_err(|cause| Error::Analysis { model: name.to_owned(), cause })?;
        let totals = Totals::of(&model, &analysis);
        let main = &analysis.instances[analysis.main];
        let function = &model.functions[main.function];
        let inputs = function.inputs.iter().map(|&value| Input {
            name: function.values[value].name.to_string(),
            dtype: main.facts[value].element.to_string(),
            shape: main.facts[value].dims().to_vec(),
        });
        let Bindings { shapes, dims, trips, .. } = bindings.clone();
        let summary = ModelSummary {
            name: name.to_owned(),
            entry: model.entries[analysis.entry].name.to_string(),
            graph: main.function.index(),
            inputs: inputs.collect(),
            macs: totals.total.macs,
            fingerprint: None,
            sizes: Some(Sizes { shapes, dims, trips }).filter(|sizes| *sizes != Sizes::default()),
        };
        Ok(Self { model, analysis, totals, summary, fingerprint: OnceLock::new() })
    }

    /// A copy with changes that leave the analysis and the fingerprint true, such as other op names.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Model)) -> Self {
        let mut copy = self.clone();
        edit(&mut copy.model);
        copy
    }

    /// Whether the model takes other sizes than those that were analysed.
    pub(crate) fn has_free_sizes(&self) -> bool {
        self.entry_graph().has_free_sizes()
    }

    pub(crate) fn entry_graph(&self) -> &Function {
        &self.model.functions[self.analysis.instances[self.analysis.main].function]
    }

    pub fn name(&self) -> &str {
        &self.summary.name
    }

    /// With the fingerprint, which only plans need.
    pub(crate) fn summary(&self) -> ModelSummary {
        let fingerprint = self.fingerprint.get_or_init(|| fingerprint(&self.model));
        ModelSummary { fingerprint: Some(fingerprint.clone()), ..self.summary.clone() }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    pub fn inspect(&self) -> Inspection {
        inspect::inspect(&self.model, &self.analysis, &self.totals, self.summary.clone())
    }

    pub fn plan(&self, system: &System, request: &Request) -> Result<Plan, Error> {
        self.place_as(&self.price(system)?, system.form, request)
    }

    /// [`Self::place`] or [`Self::place_split`].
    pub fn place_as(&self, table: &CostTable, form: Form, request: &Request) -> Result<Plan, Error> {
        Planner::new(self).place_as(table, form, request)
    }

    /// Asks the system's plugins about every op.
    pub fn price(&self, system: &System) -> Result<CostTable, Error> {
        Ok(opsplit_hardware::price(&self.model, &self.analysis, system)?)
    }

    /// Plans on a table from [`Self::price`], which may have been changed since.
    pub fn place(&self, table: &CostTable, request: &Request) -> Result<Plan, Error> {
        self.place_as(table, Form::Single, request)
    }

    /// [`Self::place`] for a system that runs one file per partition.
    pub fn place_split(&self, table: &CostTable, request: &Request) -> Result<Plan, Error> {
        self.place_as(table, Form::Split, request)
    }
}
