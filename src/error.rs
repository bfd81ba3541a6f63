//! The errors of every stage, each naming its file.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model file cannot be read.
    #[error(transparent)]
    Model(#[from] opsplit_formats::Error),
    /// The model is inconsistent, or does not fit the sizes given for it.
    #[error("{model}: {cause}")]
    Analysis { model: String, cause: opsplit_graph::Error },
    /// The system cannot be loaded, or cannot run this kind of model.
    #[error(transparent)]
    System(#[from] opsplit_targets::Error),
    /// No plan meets the request.
    #[error("{model}: {cause}")]
    Placement { model: String, cause: opsplit_partition::Error },
    #[error(
        "no pipeline of up to {most} accelerators was found to give {wanted} results a second; the best gives {best:.1} a second, with {accelerators}"
    )]
    RateOutOfReach { wanted: f64, most: usize, best: f64, accelerators: usize },
    #[error(
        "the profile holds no CPU time for any op of {model}; profile that model on the CPU, at the same input sizes"
    )]
    ForeignProfile { model: String },
    #[error("{model}: `{selector}` matches no op{}", similar.iter().map(|name| format!("; did you mean `{name}`?")).collect::<String>())]
    NoSuchOp { model: String, selector: String, similar: Option<String> },
    #[error("{model}: `{selector}` matches only ops inside ONNX functions; name the op that calls them")]
    OpInFunction { model: String, selector: String },
    /// The plan lists a rewrite that cannot be applied.
    #[error("{model}: {cause}")]
    Rewrite { model: String, cause: opsplit_rewrites::Error },
    /// The plan is for another model, is damaged, or cannot be run here.
    #[error("{model}: {cause}")]
    Plan { model: String, cause: String },
    /// A runtime is missing, or cannot run the model in the form that `trial` names.
    #[error("{model}{trial}: {cause}")]
    Run { model: String, trial: &'static str, cause: opsplit_runtimes::Error },
    /// A sweep or a comparison makes no sense as it is set up.
    #[error("{0}")]
    Study(String),
    /// A study's progress callback stopped it.
    #[error("the study was cancelled")]
    Cancelled,
    #[error("cannot write {}: {cause}", path.display())]
    Output { path: std::path::PathBuf, cause: std::io::Error },
}

impl Error {
    /// Its first line, for a row of a table that already names the model.
    pub(crate) fn headline(&self, model: &str) -> String {
        let message = self.to_string();
        let cause = message.strip_prefix(&format!("{model}: ")).unwrap_or(&message);
        cause.lines().next().unwrap_or_default().to_owned()
    }
}
