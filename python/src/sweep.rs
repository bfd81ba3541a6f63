//! A sweep's result, and the verbs that make one.

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use opsplit::cli::{flags, open_study};
use opsplit::report::{sweep_html, sweep_svg, sweep_text, write_sweep_csv};
use opsplit::{Axis, Study, Subject};
use pyo3::prelude::*;

use crate::errors::{StudyError, misused, raised};
use crate::scenario::Question;
use crate::source::Input;
use crate::threads::interruptibly;
use crate::{detail, json, output_as};

#[pyclass(frozen, eq, module = "opsplit._native")]
#[derive(PartialEq)]
pub struct Sweep(opsplit::plan::Sweep);

#[derive(FromPyObject)]
enum Values {
    Text(String),
    Items(Vec<String>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Design {
    /// Each with any name that replaces its own, and its sizes.
    models: Vec<(Option<String>, Input, Vec<OsString>)>,
    questions: Vec<Question>,
    vary: Vec<(String, Values)>,
    cost: Option<String>,
    rank: bool,
}

#[derive(FromPyObject)]
enum Definition {
    /// With whether its programs may start.
    File(PathBuf, bool),
    Design(Design),
}

#[pymethods]
impl Sweep {
    #[new]
    fn new(
        py: Python,
        definition: Definition,
        threads: Option<NonZeroUsize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let study = Study { threads, ..interruptibly(py, move || definition.study())? };
        let report = |py: Python, done: usize, total: usize| {
            py.check_signals()?;
            progress.iter().try_for_each(|progress| progress.call1(py, (done, total)).map(drop))
        };
        let mut heard = Ok(());
        let sweep = py.detach(|| {
            study.run(|done, total| {
                heard = Python::attach(|py| report(py, done, total));
                heard.is_ok()
            })
        });
        heard.and(sweep.map(Self).map_err(raised))
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        serde_json::from_str(text).map(Self).map_err(|error| StudyError::new_err(error.to_string()))
    }

    fn json(&self, py: Python) -> String {
        py.detach(|| json(&self.0))
    }

    fn field(&self, py: Python, name: &str) -> PyResult<String> {
        py.detach(
            || field!(self.0, name, models systems objective axes cost points crossovers rankings fronts),
        )
    }

    /// The columns' names and the rows, as JSON.
    fn table(&self, py: Python) -> String {
        py.detach(|| {
            let (columns, rows) = self.0.table();
            json(&(columns, Vec::from_iter(rows)))
        })
    }

    fn text(&self, py: Python, all: bool) -> String {
        py.detach(|| sweep_text(&self.0, detail(all)))
    }

    fn html(&self, py: Python) -> String {
        py.detach(|| sweep_html(&self.0))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let output = output_as(&path, &["csv", "json", "svg", "html"])?;
        let write = |text: String| output.write_with(|out| out.write_all(text.as_bytes()));
        py.detach(|| match () {
            _ if output.has_extension("csv") => output.write_with(|out| write_sweep_csv(&self.0, out)),
            _ if output.has_extension("svg") => write(sweep_svg(&self.0)),
            _ if output.has_extension("html") => write(sweep_html(&self.0)),
            _ => output.write_json(&self.0),
        })
        .map_err(raised)
    }
}

impl Definition {
    fn study(self) -> PyResult<Study> {
        let Design { models, questions, vary, cost, rank } = match self {
            Self::Design(design) => design,
            Self::File(path, allow_programs) => {
                return open_study(&path, allow_programs)
                    .map_err(|error| StudyError::new_err(format!("{error:#}")));
            }
        };
        let subject = |(label, input, sizes): (Option<String>, Input, _)| {
            let (name, model, _) = input.read()?;
            Ok(Subject {
                name: label.unwrap_or(name),
                model,
                bindings: flags::bindings(sizes).map_err(misused)?,
            })
        };
        let axis = |(key, values): (String, Values)| match values {
            Values::Text(text) => format!("{key}={text}").parse(),
            Values::Items(items) => Axis::new(&key, &items),
        };
        Ok(Study {
            axes: vary.into_iter().map(axis).collect::<Result<_, _>>().map_err(raised)?,
            cost: cost.as_deref().map(str::parse).transpose().map_err(raised)?,
            scenarios: questions
                .into_iter()
                .map(|question| question.scenario(None))
                .collect::<PyResult<_>>()?,
            models: models.into_iter().map(subject).collect::<PyResult<_>>()?,
            rank,
            threads: None,
        })
    }
}
