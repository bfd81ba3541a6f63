//! Writes a plan as models that stock runtimes run.

mod annotate;
mod calls;
mod check;
mod join;
mod notes;
mod onnx_inline;
mod outline;
mod ports;
mod split;

use opsplit_formats::{Format, WriteOptions};
use opsplit_graph::{Dialect, FunctionRole};
use opsplit_plan::{Exported, Form, Partition, Plan};
use serde_json::json;

pub(crate) use self::calls::spell_calls;
use crate::deployment::Copies;
use crate::{Error, Output, Workload};

/// The key of the plan's summary in an exported model's metadata.
const METADATA_KEY: &str = "opsplit";
const METADATA_VERSION: u32 = 1;

impl Workload {
    /// The form in which `output` would be written: the one asked for, or the usual one for its extension.
    pub fn form_for(&self, output: &Output, asked: Option<Form>) -> Result<Form, Error> {
        let own = self.binary_format();
        let fault = match (Format::of(output.path()), asked) {
            (None, Some(Form::Split)) if own.is_some() => return Ok(Form::Split),
            (None, Some(Form::Split)) => "only ONNX and TFLite files can be split",
            (Some(_), Some(Form::Split)) => "the split form is a folder, so leave the extension out",
            (None, _) => {
                "a model's name must end in .onnx, .tflite or .mlir, or be a folder for --form split, a plan's in .json, and a report's in .html"
            }
            (Some(format), _) if format != Format::Mlir && Some(format) != own => {
                "the model is in another format, and opsplit does not convert models"
            }
            (Some(Format::Onnx), None | Some(Form::Annotated)) => return Ok(Form::Annotated),
            (Some(_), Some(Form::Annotated)) => "only ONNX has an annotated form",
            (Some(_), _) => return Ok(Form::Outlined),
        };
        Err(output.failure(fault))
    }

    /// Writes the model as `plan` partitions it, with the plan's rewrites applied. The plan is not trusted.
    pub fn export(
        &self,
        plan: &Plan,
        form: Form,
        output: &Output,
        options: &WriteOptions,
    ) -> Result<Exported, Error> {
        self.form_for(output, Some(form))?;
        self.check_plan(plan)?;
        let copies = Copies::new(self, plan);
        let mut notes = Vec::new();
        let mut priced = plan.clone();
        if form == Form::Split {
            notes.extend(join::join_inseparable(self, &mut priced));
        }
        let is_repriced = plan.is_split() != (form == Form::Split);
        if is_repriced || priced.partitions.len() != plan.partitions.len() {
            copies.reprice(&mut priced, form == Form::Split);
            notes.extend(notes::repriced(plan, &priced, form));
        }
        let path = output.path().display().to_string();
        let predicted_ms = priced.predicted_ms;
        let mut exported = Exported { path, form, predicted_ms, session_option: None, manifest: None, notes };
        match form {
            Form::Split => split::write(self, &priced, &copies, output, options, &mut exported)?,
            _ => self.write_whole(priced, output, options, &mut exported)?,
        }
        Ok(exported)
    }

    fn write_whole(
        &self,
        mut plan: Plan,
        output: &Output,
        options: &WriteOptions,
        exported: &mut Exported,
    ) -> Result<(), Error> {
        let format = Format::of(output.path());
        let notes = &mut exported.notes;
        notes.extend(notes::limits(&plan));
        if format == Some(Format::Onnx) {
            exported.session_option = Some(annotate::session_option(&plan, notes));
        }
        let model = match (exported.form, format) {
            (Form::Annotated, _) => annotate::annotated(self, &plan)?,
            (_, Some(Format::Mlir)) => outline::for_mlir(self, &plan)?,
            _ => {
                // ONNX Runtime gives a whole function the label of its call.
                let role = |graph: usize| self.model().functions.values().as_slice()[graph].role;
                let host = plan.devices[0].name.clone();
                let in_functions =
                    plan.bodies.extract_if(.., |body| role(body.graph) == FunctionRole::Library);
                notes.extend(notes::bodies(
                    &in_functions.collect::<Vec<_>>(),
                    &host,
                    "the annotated form can place them",
                ));
                outline::whole(self, &plan, notes)?
            }
        };
        let summary = summary(&plan, exported).to_string();
        let metadata: Vec<_> =
            options.metadata.iter().copied().chain([(METADATA_KEY, summary.as_str())]).collect();
        let written = output.write_model(model, &WriteOptions { metadata: &metadata, ..*options })?;
        exported.notes.extend(notes::weights(&written, options));
        Ok(())
    }

    /// `None` for MLIR text.
    pub(crate) fn binary_format(&self) -> Option<Format> {
        match self.model().dialect {
            _ if Format::of(self.name().as_ref()) == Some(Format::Mlir) => None,
            Dialect::Onnx => Some(Format::Onnx),
            Dialect::Tflite => Some(Format::Tflite),
            Dialect::StableHlo => None,
        }
    }

    fn unfit(&self, cause: impl ToString) -> Error {
        Error::Plan { model: self.name().to_owned(), cause: cause.to_string() }
    }
}

/// The entry graph's partitions and those of its bodies.
fn all_partitions(plan: &Plan) -> impl Iterator<Item = &Partition> {
    plan.partitions.iter().chain(plan.bodies.iter().flat_map(|body| &body.partitions))
}

/// The position in the plan's `ops` of the entry graph's first op.
fn first_op(plan: &Plan) -> usize {
    plan.ops.iter().position(|op| op.graph == plan.model.graph).unwrap_or(0)
}

fn summary(plan: &Plan, exported: &Exported) -> serde_json::Value {
    let partition =
        |part: &Partition| json!({ "name": part.name, "device": part.device, "cost_ms": part.cost_ms });
    json!({
        "version": METADATA_VERSION,
        "system": plan.system,
        "form": exported.form,
        "predicted_ms": exported.predicted_ms,
        "session_option": exported.session_option,
        "partitions": all_partitions(plan).map(partition).collect::<Vec<_>>(),
    })
}
