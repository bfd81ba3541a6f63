//! The library's errors as the package's exceptions.

use clap::error::{ContextKind, ErrorKind};
use opsplit::Error;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(opsplit, ModelError);
pyo3::import_exception!(opsplit, OutputError);
pyo3::import_exception!(opsplit, PlanError);
pyo3::import_exception!(opsplit, StudyError);
pyo3::import_exception!(opsplit, TargetError);

pub fn raised(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Model(_) | Error::Analysis { .. } => ModelError::new_err(message),
        Error::System(_) => TargetError::new_err(message),
        Error::Study(_) => StudyError::new_err(message),
        Error::Output { .. } => OutputError::new_err(message),
        _ => PlanError::new_err(message),
    }
}

/// For a keyword that the command's own parser refuses.
pub fn misused(error: anyhow::Error) -> PyErr {
    let Some(usage) = error.downcast_ref::<clap::Error>() else {
        return PyValueError::new_err(format!("{error:#}"));
    };
    let keyword = |context| Some(usage.get(context)?.to_string().trim_start_matches('-').replace('-', "_"));
    if let (ErrorKind::UnknownArgument, Some(unknown)) = (usage.kind(), keyword(ContextKind::InvalidArg)) {
        let hint = keyword(ContextKind::SuggestedArg).map(|meant| format!("; did you mean '{meant}'?"));
        return PyTypeError::new_err(format!("unexpected keyword '{unknown}'{}", hint.unwrap_or_default()));
    }
    // The paragraphs after the first are about the shell.
    let text = usage.to_string();
    let first = text.trim_start_matches("error: ").split("\n\n").next();
    PyValueError::new_err(first.unwrap_or_default().trim_end().to_owned())
}
