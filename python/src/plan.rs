//! A plan, and the verbs that take one.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use opsplit::cli::{flags, read_plan};
use opsplit::formats::WriteOptions;
use opsplit::report::{explanation_text, ops_explanation_text, plan_html, plan_text};
use opsplit::{Error, Scenario, Workload};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::{PlanError, misused, raised};
use crate::model::Model;
use crate::scenario::Question;
use crate::threads::{interruptibly, to_the_end};
use crate::{detail, json, output_as, records};

#[pyclass(frozen, module = "opsplit._native")]
pub struct Plan {
    plan: Arc<opsplit::Plan>,
    /// `None` for a plan that was read back.
    origin: Option<(Model, Arc<Scenario>)>,
}

#[pymethods]
impl Plan {
    #[staticmethod]
    fn make(py: Python, model: Model, question: Question) -> PyResult<Self> {
        let workload = model.workload()?;
        interruptibly(py, move || {
            let scenario = question.scenario(Some(workload.model().dialect))?;
            let plan = scenario.plan(&workload).map_err(raised)?.into();
            Ok(Self { plan, origin: Some((model, scenario.into())) })
        })
    }

    #[staticmethod]
    fn from_json(py: Python, text: &str) -> PyResult<Self> {
        let plan = py.detach(|| opsplit::Plan::from_json(text));
        Ok(Self { plan: plan.map_err(|error| PlanError::new_err(error.to_string()))?.into(), origin: None })
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> PyResult<Self> {
        let plan = py.detach(|| read_plan(&path));
        Ok(Self {
            plan: plan.map_err(|error| PlanError::new_err(format!("{error:#}")))?.into(),
            origin: None,
        })
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.plan == other.plan
    }

    fn json(&self, py: Python) -> String {
        py.detach(|| json(&*self.plan))
    }

    /// One member of that JSON object.
    fn field(&self, py: Python, name: &str) -> PyResult<String> {
        py.detach(|| match name {
            "objective_ms" => Ok(json(&self.plan.objective_ms())),
            _ => field!(
                self.plan, name,
                model system devices deployment policy predicted_ms interval compute_ms lower_bound_ms optimal
                cost_sources baselines ops partitions transfers bodies memory schedule rewrites refusals
                exceeded_limits assumptions
            ),
        })
    }

    fn records<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        records::of_ops(py, &self.plan)
    }

    fn text(&self, py: Python, ops: bool) -> String {
        py.detach(|| plan_text(&self.plan, detail(ops)))
    }

    fn html(&self, py: Python) -> PyResult<String> {
        match self.origin {
            Some(_) => self.study(py, |scenario, workload, plan| scenario.html(workload, plan)),
            None => Ok(py.detach(|| plan_html(&self.plan, &Default::default(), None))),
        }
    }

    /// As JSON, and in words.
    fn explain(&self, py: Python, op: Option<String>) -> PyResult<(String, String)> {
        self.study(py, |scenario, workload, plan| match op {
            Some(op) => {
                scenario.explain_ops(workload, plan, &op).map(|ops| (json(&ops), ops_explanation_text(&ops)))
            }
            None => scenario
                .explain(workload, plan)
                .map(|all| (json(&all), explanation_text(&all, detail(false)))),
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let output = output_as(&path, &["json", "html"])?;
        let page = output.has_extension("html").then(|| self.html(py)).transpose()?;
        py.detach(|| match page {
            Some(page) => output.write_with(|out| out.write_all(page.as_bytes())),
            None => output.write_json(&*self.plan),
        })
        .map_err(raised)
    }

    fn export(&self, py: Python, model: Model, path: PathBuf, form: Vec<OsString>) -> PyResult<String> {
        let (workload, plan, output) = (model.workload()?, self.plan.clone(), model.output(&path)?);
        let form = flags::form(form, &plan, &output).map_err(misused)?;
        to_the_end(py, move || {
            let form = workload.form_for(&output, form).map_err(raised)?;
            Ok(json(&workload.export(&plan, form, &output, &WriteOptions::default()).map_err(raised)?))
        })
    }
}

impl Plan {
    fn study<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Scenario, &Workload, &opsplit::Plan) -> Result<T, Error> + Send + 'static,
    ) -> PyResult<T> {
        let unknown = || PlanError::new_err("the plan was read back, so its model and system are not known");
        let (model, scenario) = self.origin.clone().ok_or_else(unknown)?;
        let (workload, plan) = (model.workload()?, self.plan.clone());
        interruptibly(py, move || work(&scenario, &workload, &plan).map_err(raised))
    }
}
