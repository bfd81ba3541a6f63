//! Why a model has no plan.

use opsplit_solver::CheckError;

/// Ops appear as ``op 3 `name` (Type)``, already worded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("system {system} has no device `{name}`; it has {}", known.join(", "))]
    UnknownDevice { name: String, system: String, known: Vec<String> },
    #[error("{cause}, in the annotation on {op} (--ignore-annotations plans without them)")]
    BadAnnotation { op: String, cause: Box<Error> },
    #[error("the pin `{pin}` matches no op{}", similar.iter().map(|name| format!("; did you mean `{name}`?")).collect::<String>())]
    UnmatchedPin { pin: String, similar: Option<String> },
    #[error("{op} is pinned twice: by {first} and by {second}")]
    ConflictingPins { op: String, first: String, second: String },
    #[error("{pin} is impossible: {cause}")]
    ImpossiblePin { pin: String, cause: String },
    #[error("ops that share a variable must share a device, but {}", causes.join(", and "))]
    SplitState { causes: Vec<String> },
    #[error("the pins need more partitions on {device} than the {limit} that its runtime allows{}", op.iter().map(|op| format!(": {op} does not fit")).collect::<String>())]
    TooManyPartitions { device: String, limit: u32, op: Option<String> },
    #[error(
        "no plan was found that honours the pins with at most {limit} partitions on {device}, though one may exist"
    )]
    NotFound { device: String, limit: u32 },
    /// The devices that the closest plan overflows, and by how many bytes.
    #[error("no plan was found that fits in memory: the closest needs {}", excess.iter().map(|(device, bytes)| format!("{bytes} bytes more on {device}")).collect::<Vec<_>>().join(" and "))]
    DoesNotFit { excess: Vec<(String, u64)> },
    #[error(transparent)]
    Schedule(opsplit_schedule::Error),
    #[error(transparent)]
    TooLarge(#[from] opsplit_solver::TooManyPrices),
    #[error("the placement lists {given} devices, but the graph has {ops} ops")]
    PlacementLength { given: usize, ops: usize },
    #[error("graph {graph} calls itself")]
    Recursion { graph: usize },
    #[error(
        "one run could take more than three days, which is past what can be planned; check the sizes and trip counts"
    )]
    TooSlow,
    #[error("the plan failed its own check, which is a bug in opsplit: {0}")]
    Check(String),
}

impl From<CheckError> for Error {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Problem(opsplit_solver::Error::TooLarge) => Self::TooSlow,
            _ => Self::Check(error.to_string()),
        }
    }
}
