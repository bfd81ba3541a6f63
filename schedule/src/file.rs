//! `opsplit solve`: a problem file or a public workload, for any objective.

use opsplit_plan::{Objective, Schedule};
use opsplit_solver::file::ProblemFile;
use opsplit_solver::{Prepared, Stop};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::memory::can_overflow;
use crate::workload::Workload;
use crate::{Error, Job, Labels, Outcome, Timeline, optimise, usage};

/// A fault in a file, or the reason that it has no plan, in the file's own terms.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

/// What `opsplit solve --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub version: u32,
    pub objective: Objective,
    /// The time of one run, or the period.
    pub total_ns: i64,
    pub lower_bound_ns: i64,
    /// The part of the bound that a checker verified. Exhaustive search proved the rest.
    pub certified_bound_ns: i64,
    pub stop: Stop,
    /// In run order.
    pub partitions: Vec<AnswerPartition>,
    /// For devices that work at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AnswerPartition {
    pub device: String,
    pub ops: Vec<u32>,
}

impl Answer {
    pub(crate) fn new(
        objective: Objective,
        total_ns: i64,
        lower_bound_ns: i64,
        certified_bound_ns: i64,
        partitions: Vec<AnswerPartition>,
    ) -> Self {
        let stop = if total_ns == lower_bound_ns { Stop::Optimal } else { Stop::WorkLimit };
        Self {
            version: 1,
            objective,
            total_ns,
            lower_bound_ns,
            certified_bound_ns,
            stop,
            partitions,
            schedule: None,
        }
    }
}

/// Solves the text of a file, and has the answer checked.
pub fn answer(text: &str, objective: Objective) -> Result<Answer, FileError> {
    #[derive(Deserialize)]
    struct WorkloadMark {
        #[serde(rename = "maxFPGAs")]
        _accelerators: IgnoredAny,
    }
    let answer = match ProblemFile::parse(text) {
        Ok(file) => solve_file(file, objective),
        Err(error) if serde_json::from_str::<WorkloadMark>(text).is_err() => Err(error.to_string()),
        Err(_) if objective != Objective::Throughput => {
            Err("a workload with maxFPGAs can be solved only with --objective throughput".to_owned())
        }
        Err(_) => serde_json::from_str::<Workload>(text)
            .map_err(|error| error.to_string())
            .and_then(|workload| workload.solve()),
    };
    answer.map_err(FileError)
}

fn solve_file(mut file: ProblemFile, objective: Objective) -> Result<Answer, String> {
    let problem = &Prepared::from(std::mem::take(&mut file.problem));
    let job = Job { problem, memory: &file.memory, waits: None };
    let name = |device: usize| file.device_names[device].clone();
    let explain = |error| match error {
        Error::DoesNotFit { excess } => {
            let over: Vec<_> = excess
                .iter()
                .map(|&(device, bytes)| format!("{bytes} bytes more on {:?}", name(device)))
                .collect();
            format!("no plan was found that fits capacity_bytes: the closest needs {}", over.join(" and "))
        }
        other => other.to_string(),
    };
    let serial = problem.solve(&[]).map_err(|error| file.explain(&error).to_string())?;
    problem.check(&serial).map_err(|error| explain(error.into()))?;
    let overflows = || {
        usage(&job, objective, &serial.partitions)
            .iter()
            .zip(&file.memory.rooms)
            .any(|(usage, room)| usage.excess(room) > 0)
    };

    let outcome = if objective == Objective::Latency && !(can_overflow(&job) && overflows()) {
        Outcome { partitions: serial.partitions, value: serial.total, lower_bound: serial.lower_bound }
    } else {
        optimise(&job, objective, &[serial.partitions]).map_err(explain)?
    };
    let (certified, schedule) = if objective == Objective::Latency {
        (serial.certificate.bound.min(outcome.lower_bound), None)
    } else {
        let labels = Labels {
            device: &name,
            partition: &|at| format!("partitions[{at}]"),
            tensor: &|at| format!("tensors[{at}]"),
            per_ms: 1e6,
        };
        let bill = problem.price(&outcome.partitions).map_err(|error| explain(error.into()))?;
        let mut schedule = Timeline::new(&job, objective, &outcome.partitions, &bill).schedule(&labels);
        schedule.period_bound_ms =
            (objective == Objective::Throughput).then_some(outcome.lower_bound as f64 / labels.per_ms);
        (outcome.lower_bound, Some(schedule))
    };
    let partitions = outcome
        .partitions
        .into_iter()
        .map(|part| AnswerPartition { device: name(part.device), ops: part.units });
    Ok(Answer {
        schedule,
        ..Answer::new(objective, outcome.value, outcome.lower_bound, certified, partitions.collect())
    })
}
