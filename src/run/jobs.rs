//! Writes the files that a run needs, and says how the runtime is to load them.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use opsplit_formats::{WriteOptions, source_files};
use opsplit_graph::{DeclaredDim, Model, TensorType};
use opsplit_plan::{Boundary, Exported, Form, Manifest, Plan};
use opsplit_runtimes::{Job, Names, Options, Part, Processor, Runtime, random_weights};

use super::{Devices, RunOptions, readback};
use crate::{Error, Output, Workload};

pub struct Jobs {
    pub planned: Job,
    pub host: Job,
    pub unaided: Job,
    /// Whether `planned` leaves the placement to the runtime, because the plan is a forecast of just that.
    pub plan_is_unaided: bool,
    pub exported: Exported,
}

impl Jobs {
    pub fn write(
        workload: &Workload,
        plan: &Plan,
        runtime: Runtime,
        devices: &Devices,
        folder: &Path,
        options: &RunOptions,
    ) -> Result<Self, Error> {
        let is_onnx = runtime == Runtime::OnnxRuntime;
        let fixes_sizes = is_onnx && options.fix_sizes;
        let prepared = workload.edited(|model| {
            if is_onnx {
                readback::tag_ops(model);
            }
            if fixes_sizes {
                fix_input_sizes(model, workload);
            }
        });
        let has_filled = Cell::new(false);
        let fill = |name: &str, tensor: &TensorType, offset, out: &mut [u8]| {
            has_filled.set(true);
            random_weights(options.seed, name, tensor, offset, out);
        };
        let writing = WriteOptions { fill: Some(&fill), ..WriteOptions::default() };
        let (form, planned_name, unsplit_name) = match runtime {
            Runtime::OnnxRuntime => (Form::Annotated, "planned.onnx", "unsplit.onnx"),
            Runtime::LiteRt => (Form::Split, "planned", "unsplit.tflite"),
        };
        let path = folder.join(planned_name);
        let mut sources = source_files(workload.model());
        let exported = prepared.export(plan, form, &Output::new(&path, &sources)?, &writing)?;

        // The user's own file is the better reference, since no writer has touched it.
        let unsplit = match sources.pop() {
            Some(original) if !has_filled.get() && !fixes_sizes => original,
            _ if options.timing.is_none() => PathBuf::new(),
            _ => {
                let path = folder.join(unsplit_name);
                opsplit_formats::write(prepared.model(), &path, &writing)?;
                path
            }
        };

        let shared = Options {
            threads: options.threads,
            signature: Some(plan.model.entry.clone()),
            ..Options::default()
        };
        let job =
            |file: &Path, processor| Job { options: shared.clone(), ..Job::file(runtime, file, processor) };
        let plan_is_unaided =
            is_onnx && devices.has_gpu() && plan.policy == "runtime" && !plan.ops.iter().any(|op| op.pinned);
        let planned = match &exported.manifest {
            Some(manifest) => Job { options: shared.clone(), ..chain(runtime, manifest, &path, devices) },
            None if plan_is_unaided => job(&path, Processor::Gpu),
            None => {
                let mut labelled =
                    job(&path, if devices.uses_gpu() { Processor::Gpu } else { Processor::Cpu });
                let setting =
                    exported.session_option.clone().map(|value| (Exported::SESSION_KEY.to_owned(), value));
                labelled.options.settings.extend(setting);
                labelled
            }
        };
        let [host, unaided] = [Processor::Cpu, Processor::Gpu].map(|processor| job(&unsplit, processor));
        Ok(Self { planned, host, unaided, plan_is_unaided, exported })
    }
}

pub(super) fn fix_input_sizes(model: &mut Model, workload: &Workload) {
    let main = &workload.analysis().instances[workload.analysis().main];
    let function = &mut model.functions[main.function];
    for &input in &function.inputs {
        let dims = main.facts[input].dims().iter().copied().map(DeclaredDim::Fixed);
        function.values[input].declared.shape = Some(dims.collect());
    }
}

fn chain(runtime: Runtime, manifest: &Manifest, folder: &Path, devices: &Devices) -> Job {
    let list = |tensors: &[Boundary]| tensors.iter().map(|tensor| tensor.name.clone()).collect();
    let names = |inputs, outputs| Some(Names { inputs: list(inputs), outputs: list(outputs) });
    let parts = manifest.parts.iter().map(|part| Part {
        file: folder.join(&part.file),
        processor: devices.processor(&part.device),
        names: names(&part.inputs, &part.outputs),
    });
    Job {
        runtime,
        parts: parts.collect(),
        names: names(&manifest.inputs, &manifest.outputs),
        options: Options::default(),
    }
}
