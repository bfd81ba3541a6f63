//! Times one network under one placement.

use std::time::Duration;

use opsplit_formats::WriteOptions;
use opsplit_graph::{Attr, TensorType};
use opsplit_partition::Policy;
use opsplit_runtimes::{Inputs, Job, Loaded, Processor, Runtime, Timing, Worker, random_weights};

use super::{Calibration, GPU};
use crate::{Case, Error};

/// Short, so that many networks fit in the budget.
const TIMING: Timing = Timing { warm_ups: 1, min_runs: 3, max_runs: 40, budget: Duration::from_millis(5) };
/// New threads can start on one core, and take a few of the scheduler's ticks to spread out.
const THREADED_TIMING: Timing = Timing { max_runs: 400, budget: Duration::from_millis(20), ..TIMING };

pub(super) struct Bench<'a> {
    pub worker: &'a Worker,
    pub calibration: &'a Calibration,
}

impl Bench<'_> {
    /// The median of a few warm runs, in a session of their own.
    pub fn time(&self, case: &Case) -> Result<(f64, Loaded), Error> {
        let subject = &case.subject;
        let mut model = subject.model.clone();
        let on_cpu = matches!(case.policy, Policy::Only(_));
        let folder = tempfile::tempdir_in(self.worker.folder()).map_err(opsplit_runtimes::Error::from)?;
        let file = folder.path().join("network").with_extension(extension(self.calibration.runtime));
        let mut job =
            Job::file(self.calibration.runtime, &file, if on_cpu { Processor::Cpu } else { Processor::Gpu });
        job.options.threads = Some(self.calibration.threads);
        if let Policy::Placement(devices) = &case.policy {
            for (op, device) in model.functions[model.entries[0].function].ops.values_mut().zip(devices) {
                op.annotations
                    .0
                    .push(("layer_ann".into(), Attr::from(if device == GPU { "on_gpu" } else { "on_cpu" })));
            }
            job.options
                .settings
                .push(("session.layer_assignment_settings".into(), "gpu(on_gpu);cpu(on_cpu)".into()));
        }
        opsplit_formats::write(
            &model,
            &file,
            &WriteOptions { fill: Some(&fill), ..WriteOptions::default() },
        )?;
        let inputs = Inputs::repeating(&subject.model, &subject.analysis)?;
        let session = self.worker.load(&job)?;
        let timing = if self.calibration.threads > 1 { THREADED_TIMING } else { TIMING };
        Ok((session.clock(inputs, timing)?.median_ms, session.loaded().clone()))
    }
}

pub(super) fn extension(runtime: Runtime) -> &'static str {
    match runtime {
        Runtime::OnnxRuntime => "onnx",
        Runtime::LiteRt => "tflite",
    }
}

/// Repeats a short random stretch, which is much quicker than drawing every weight.
fn fill(name: &str, tensor: &TensorType, offset: u64, out: &mut [u8]) {
    const STRETCH: usize = 4 * 1021;
    let (first, rest) = out.split_at_mut(out.len().min(STRETCH));
    random_weights(0, name, tensor, offset, first);
    rest.chunks_mut(STRETCH).for_each(|chunk| chunk.copy_from_slice(&first[..chunk.len()]));
}
