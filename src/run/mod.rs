//! Runs a plan on a stock runtime, beside the host alone and the runtime's own choice.

mod compare;
mod devices;
mod jobs;
mod notes;
mod readback;

use opsplit_formats::Format;
use opsplit_graph::Dialect;
use opsplit_plan::{Conditions, Measurement, Plan, RunReport, Trial};
use opsplit_runtimes::{
    self as runtimes, Assignment, Given, Inputs, Job, Runtime, Tensor, Times, Timing, Worker,
};

use self::devices::Devices;
use self::jobs::Jobs;
use crate::{Error, Workload};

#[derive(Clone, Debug)]
pub struct RunOptions {
    /// By name. The others are made up.
    pub inputs: Vec<(String, Given)>,
    /// For made-up inputs and weights.
    pub seed: u64,
    /// Left out, the runtime decides.
    pub threads: Option<u16>,
    /// Left out, the plan is only loaded, for its placement.
    pub timing: Option<Timing>,
    /// Whether ONNX Runtime is told the inputs' sizes in advance.
    pub fix_sizes: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { inputs: Vec::new(), seed: 0, threads: None, timing: Some(Timing::default()), fix_sizes: false }
    }
}

impl Workload {
    /// The model as ONNX Runtime sees it under [`RunOptions::fix_sizes`], to plan for. Other formats stay as they are.
    #[must_use]
    pub fn with_fixed_sizes(&self) -> Self {
        self.edited(|model| {
            if model.dialect == Dialect::Onnx {
                jobs::fix_input_sizes(model, self);
            }
        })
    }

    /// Runs a plan of this workload on this machine's CPU and GPU, which need not be those that it was priced for.
    pub fn run(&self, plan: &Plan, worker: &Worker, options: &RunOptions) -> Result<RunReport, Error> {
        let model = || plan.model.name.clone();
        let failed = |trial| move |cause| Error::Run { model: model(), trial, cause };
        let not_runnable = |cause| Error::Plan { model: model(), cause };
        let runtime = runtime_for(self).map_err(not_runnable)?;
        let devices = Devices::of(plan, runtime).map_err(not_runnable)?;
        worker.library(runtime).map_err(failed(""))?;
        let inputs =
            options.timing.map(|_| Inputs::new(self.model(), self.analysis(), &options.inputs, options.seed));
        let inputs = inputs.transpose().map_err(failed(""))?.unwrap_or_default();
        let folder = tempfile::tempdir_in(worker.folder()).map_err(|cause| failed("")(cause.into()))?;
        let jobs = Jobs::write(self, plan, runtime, &devices, folder.path(), options)?;

        let mut bench = Bench {
            worker,
            inputs: &inputs.tensors,
            timing: options.timing,
            output_names: output_names(self),
            reference: None,
            conditions: Conditions {
                runtime: runtime.to_string(),
                threads: options.threads,
                seed: options.seed,
                ..Conditions::default()
            },
        };
        let host = bench.baseline(&jobs.host).map_err(failed(" on the host alone"))?;
        let (planned, assignments) = bench.trial(&jobs.planned).map_err(failed(" as planned"))?;
        let unaided = devices.has_gpu().then(|| {
            let outcome =
                if jobs.plan_is_unaided { Ok(planned.clone()) } else { bench.baseline(&jobs.unaided) };
            outcome.unwrap_or_else(|error| Trial { error: Some(error.to_string()), ..Trial::default() })
        });

        // The plan's baselines keep its pins, and the unsplit model knows nothing of them.
        let pinned = || plan.ops.iter().filter(|op| op.pinned);
        let host_ms = plan
            .baselines
            .host_ms
            .filter(|_| pinned().all(|op| op.device.as_deref() == Some(devices.host())));
        let runtime_ms = plan.baselines.runtime_ms.filter(|_| pinned().next().is_none());
        Ok(RunReport {
            version: RunReport::VERSION,
            model: plan.model.clone(),
            system: plan.system.clone(),
            policy: plan.policy.clone(),
            plan: Trial { predicted_ms: Some(jobs.exported.predicted_ms), ..planned },
            host: Trial { predicted_ms: host_ms, ..host },
            runtime: unaided.map(|trial| Trial { predicted_ms: runtime_ms, ..trial }),
            placement: match (&jobs.exported.manifest, assignments.as_slice()) {
                (Some(manifest), parts) => readback::of_parts(manifest, parts, &devices),
                (None, [Assignment::Nodes(nodes)]) => readback::of_nodes(nodes, self, plan, &devices),
                (None, _) => unreachable!("ONNX Runtime lists the nodes of its one file"),
            },
            notes: [jobs.exported.notes, notes::of_run(self, &inputs, options, &bench)].concat(),
            conditions: bench.conditions,
        })
    }
}

fn runtime_for(workload: &Workload) -> Result<Runtime, String> {
    match workload.binary_format() {
        Some(Format::Onnx) => Ok(Runtime::OnnxRuntime),
        Some(Format::Tflite) => Ok(Runtime::LiteRt),
        _ => Err("only .onnx and .tflite files can be run".to_owned()),
    }
}

fn output_names(workload: &Workload) -> Vec<&str> {
    let main = workload.entry_graph();
    main.outputs.iter().map(|&value| main.values[value].name.as_str()).collect()
}

/// Runs jobs one at a time, so that they share neither memory nor cores.
struct Bench<'a> {
    worker: &'a Worker,
    inputs: &'a [Tensor],
    timing: Option<Timing>,
    output_names: Vec<&'a str>,
    /// The outputs of the first job that ran.
    reference: Option<Vec<Option<Tensor>>>,
    conditions: Conditions,
}

impl Bench<'_> {
    /// A job that is loaded only if it is to be run.
    fn baseline(&mut self, job: &Job) -> Result<Trial, runtimes::Error> {
        Ok(if self.timing.is_some() { self.trial(job)?.0 } else { Trial::default() })
    }

    fn trial(&mut self, job: &Job) -> Result<(Trial, Vec<Assignment>), runtimes::Error> {
        let session = self.worker.load(job)?;
        let loaded = session.loaded().clone();
        self.conditions.runtime_version = loaded.version;
        if let Some(adapter) = loaded.adapter {
            (self.conditions.gpu, self.conditions.gpu_is_software) =
                (Some(adapter.name), adapter.is_software);
        }
        let mut trial = Trial { nodes: Some(readback::count(&loaded.assignments)), ..Trial::default() };
        if let Some(timing) = self.timing {
            let run = session.time(self.inputs, timing)?;
            let Times { q1_ms, median_ms, q3_ms, runs } = run.times;
            trial.measured = Some(Measurement { median_ms, q1_ms, q3_ms, runs });
            match &self.reference {
                Some(reference) => {
                    trial.differences = compare::outputs(&self.output_names, reference, &run.outputs)
                }
                None => self.reference = Some(run.outputs),
            }
        }
        Ok((trial, loaded.assignments))
    }
}
