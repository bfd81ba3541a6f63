//! The split form: a standalone model for each partition, and a manifest.

use std::io;
use std::path::Path;

use opsplit_formats::{WriteOptions, Written, source_files};
use opsplit_graph::{Dialect, ElementType, EntityRef, FuncId, Function, Model, Op, ValueId};
use opsplit_passes::{CALL, inline, standalone};
use opsplit_plan::{Exported, Manifest, Part, Plan};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::ser::PrettyFormatter;

use super::notes;
use super::outline::{initialise, outlined};
use super::ports::Ports;
use crate::deployment::Copies;
use crate::output::{json, write_file};
use crate::{Error, Output, Workload};

pub(super) fn write(
    workload: &Workload,
    plan: &Plan,
    copies: &Copies,
    output: &Output,
    options: &WriteOptions,
    exported: &mut Exported,
) -> Result<(), Error> {
    let host = &plan.devices[0].name;
    exported.notes.extend(notes::bodies(&plan.bodies, host, "a file runs on one device"));
    exported.notes.extend(notes::other_entries(workload.model(), plan));
    let (mut model, functions) = parts(workload, plan)?;
    let original = &workload.model().functions[FuncId::new(plan.model.graph)];
    let ports = Ports::new(workload, original, copies);
    let mut manifest = Manifest {
        version: Manifest::VERSION,
        model: plan.model.clone(),
        system: plan.system.clone(),
        host: host.clone(),
        predicted_ms: 0.0,
        inputs: ports.list(original, &original.inputs),
        outputs: ports.list(original, &original.outputs),
        parts: Vec::new(),
    };
    let mut all_written = Written::default();
    output.write_folder(&source_files(&model), |folder| {
        for (position, &(id, step)) in functions.iter().enumerate() {
            let function = &mut model.functions[id];
            ports.declare(function);
            if may_use_state(function) {
                initialise(function, original);
            }
            let planned = step.map(|step| (step, &plan.partitions[step]));
            let around = planned.iter().flat_map(|&(step, part)| copies.around(part, step, plan));
            let mut part = Part {
                name: function.name.to_string(),
                file: file_name(workload, position, functions.len()),
                data_file: None,
                device: planned.map_or(host, |(_, part)| &part.device).clone(),
                cost_ms: planned.map_or(0.0, |(_, part)| part.cost_ms),
                copies_ms: around.fold(0.0, |sum, copy| sum + copy.cost_ms),
                inputs: ports.list(function, &function.inputs),
                outputs: ports.list(function, &function.outputs),
            };
            let written = opsplit_formats::write(&standalone(&model, id), &folder.join(&part.file), options);
            let written = written.map_err(|error| io::Error::other(format!("{}: {error}", part.name)))?;
            part.data_file = written.data_file.map(|_| format!("{}.data", part.file));
            all_written.absent.extend(written.absent);
            all_written.needed_files.extend(written.needed_files);
            all_written.embeds_source |= written.embeds_source;
            manifest.predicted_ms += part.cost_ms + part.copies_ms;
            manifest.parts.push(part);
        }
        write_file(&folder.join(Manifest::FILE_NAME), |out| json(out, &manifest, PrettyFormatter::new()))
    })?;
    exported.notes.extend(notes::weights(&all_written, options));
    exported.notes.extend(all_written.embeds_source.then(|| notes::EMBEDDED.to_owned()));
    exported.predicted_ms = manifest.predicted_ms;
    exported.manifest = Some(manifest);
    Ok(())
}

fn may_use_state(function: &Function) -> bool {
    function.values.values().any(|value| value.declared.element == ElementType::Resource)
        || function.ops.values().any(|op| !op.bodies.is_empty())
}

/// The function of a file, and the position of its partition. A model in which nothing runs has none.
type Segment = (FuncId, Option<usize>);

fn parts(workload: &Workload, plan: &Plan) -> Result<(Model, Vec<Segment>), Error> {
    let entry_only = Plan { bodies: Vec::new(), ..plan.clone() };
    let (mut model, outlined) = outlined(workload, &entry_only)?;
    let mut rest = std::mem::take(&mut model.functions[FuncId::new(plan.model.graph)]);
    let ops = std::mem::take(&mut rest.ops).into_iter().map(|(_, op)| op);
    let (mut earlier, mut own): (Vec<_>, Vec<_>) = ops.partition(|op| op.type_name == CALL);
    drop_unread(
        &mut model,
        &mut earlier,
        own.iter().flat_map(Op::reads).chain(rest.outputs.iter().copied()).collect(),
    );
    let step_of: FxHashMap<_, _> = outlined.iter().map(|part| part.function).zip(0..).collect();
    let callees = earlier.iter().map(|call| call.bodies[0].function);
    let mut parts: Vec<_> = callees.map(|id| (id, step_of.get(&id).copied())).collect();
    let last = parts.pop();

    // The last part takes over what is left in the caller: constant results and, for Coral's runner, which
    // returns only the last segment's outputs, the results of earlier parts.
    if let Some(mut call) = earlier.pop() {
        share_copies(&mut model.functions[call.bodies[0].function], &mut call, &rest, &mut own);
        own.insert(0, call);
    }
    if model.dialect == Dialect::Onnx {
        let mut returned: FxHashSet<_> = earlier.iter().flat_map(Op::writes).collect();
        rest.outputs.retain(|&value| returned.insert(value));
    }
    let needed: FxHashSet<_> = own.iter().flat_map(Op::reads).chain(rest.outputs.iter().copied()).collect();
    let given = rest.inputs.iter().copied().chain(earlier.iter().flat_map(Op::writes));
    let is_whole = parts.is_empty();
    let last_function = Function {
        name: last.map_or("part_0".into(), |(id, _)| model.functions[id].name.clone()),
        inputs: given.filter(|value| is_whole || needed.contains(value)).collect(),
        outputs: rest.outputs,
        values: rest.values,
        ops: own.into(),
        ..Function::default()
    };
    parts.push((model.functions.push(last_function), last.and_then(|(_, step)| step)));
    inline(&mut model, |_| true).map_err(|cause| workload.unfit(cause))?;
    Ok((model, parts))
}

/// Coral's runner aborts on an output that no later segment reads. A part that is left without any goes too,
/// unless it stores something.
fn drop_unread(model: &mut Model, calls: &mut Vec<Op>, mut is_read: FxHashSet<ValueId>) {
    calls.reverse();
    calls.retain_mut(|call| {
        let callee = &mut model.functions[call.bodies[0].function];
        let results = callee.outputs.iter().copied().zip(call.writes());
        let kept =
            results.filter(|(_, outer)| is_read.contains(outer)).map(|(own, outer)| (own, Some(outer)));
        (callee.outputs, call.outputs) = kept.unzip();
        let is_needed =
            !callee.outputs.is_empty() || model.dialect == Dialect::Tflite && may_use_state(callee);
        is_read.extend(call.reads().filter(|_| is_needed));
        is_needed
    });
    calls.reverse();
}

/// A part and its caller can each have a copy of a weight or of a folded op. The part's then serves both.
fn share_copies(callee: &mut Function, call: &mut Op, caller: &Function, callers_ops: &mut Vec<Op>) {
    let by_name: FxHashMap<_, _> = callee.values.iter().map(|(id, value)| (&value.name, id)).collect();
    let weights = caller.values.iter().filter(|(_, value)| value.data.is_some()).map(|(id, _)| id);
    for value in weights.chain(callers_ops.iter().flat_map(Op::writes)) {
        if let Some(&own) = by_name.get(&caller.values[value].name) {
            callee.outputs.push(own);
            call.outputs.push(Some(value));
        }
    }
    callers_ops.retain(|op| !op.writes().any(|value| by_name.contains_key(&caller.values[value].name)));
}

/// As Coral's tools name segments. Only plain characters of the source's file name are used.
fn file_name(workload: &Workload, position: usize, count: usize) -> String {
    const LONGEST_STEM: usize = 100;
    let stem = Path::new(workload.name()).file_stem().unwrap_or_default().to_string_lossy();
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let stem: String = stem.chars().take(LONGEST_STEM).map(plain).collect();
    let extension = if workload.model().dialect == Dialect::Onnx { "onnx" } else { "tflite" };
    format!("{stem}_segment_{position}_of_{count}.{extension}")
}
