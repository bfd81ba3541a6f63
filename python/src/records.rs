//! Flat rows as Python objects. They are made here, since by way of JSON they would cost a third of a plan.

use std::collections::HashMap;

use opsplit::Plan;
use opsplit::plan::OpState;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

/// One for each op, all with the same keys.
pub fn of_ops<'py>(py: Python<'py>, plan: &Plan) -> PyResult<Bound<'py, PyList>> {
    let mut known = HashMap::new();
    let mut shared = |text| known.entry(text).or_insert_with(|| PyString::new(py, text)).clone();
    let column = |device: &str, suffix| PyString::intern(py, &format!("{device}_{suffix}"));
    let devices = plan.devices.iter().map(|device| device.name.as_str());
    let devices: Vec<_> = devices.map(|name| (name, column(name, "ms"), column(name, "refusal"))).collect();

    // Copying a dict is quicker than growing one.
    let blank = PyDict::new(py);
    let keys = ["graph", "index", "name", "type", "state", "device", "partition", "ms"];
    let keys = keys.map(|key| PyString::intern(py, key));
    let per_device = devices.iter().map(|device| &device.1).chain(devices.iter().map(|device| &device.2));
    keys.iter().chain(per_device).try_for_each(|key| blank.set_item(key, py.None()))?;
    let [graph, index, name, r#type, state, device, partition, ms] = &keys;

    let rows = PyList::empty(py);
    for (op, part) in plan.ops.iter().zip(partition_names(plan)) {
        let row = blank.copy()?;
        row.set_item(graph, op.graph)?;
        row.set_item(index, op.index)?;
        row.set_item(name, &op.name)?;
        row.set_item(r#type, shared(op.r#type.as_str()))?;
        let word = match op.state {
            OpState::Runs => intern!(py, "runs"),
            OpState::Folded => intern!(py, "folded"),
            OpState::Unreached => intern!(py, "unreached"),
        };
        row.set_item(state, word)?;
        row.set_item(partition, part.map(&mut shared))?;
        for &(candidate, ref time, ref refusal) in &devices {
            let cost = op.cost_ms.get(candidate).copied().flatten().into_pyobject(py)?;
            if op.device.as_deref() == Some(candidate) {
                row.set_item(device, shared(candidate))?;
                row.set_item(ms, &cost)?;
            }
            row.set_item(time, cost)?;
            if let Some(reason) = op.refused.get(candidate) {
                row.set_item(refusal, shared(reason.as_str()))?;
            }
        }
        rows.append(row)?;
    }
    Ok(rows)
}

/// By position in the plan's `ops`. A plan that was read back may name ops that it lacks.
fn partition_names(plan: &Plan) -> Vec<Option<&str>> {
    let firsts = plan.ops.iter().enumerate().filter(|(_, op)| op.index == 0);
    let firsts: HashMap<_, _> = firsts.map(|(position, op)| (op.graph, position)).collect();
    let bodies = plan.bodies.iter().filter_map(|body| Some((*firsts.get(&body.graph)?, &body.partitions)));
    let mut names = vec![None; plan.ops.len()];
    for (first, partitions) in bodies.chain([(0, &plan.partitions)]) {
        for part in partitions {
            for &op in &part.ops {
                if let Some(name) = names.get_mut(first.saturating_add(op)) {
                    *name = Some(part.name.as_str());
                }
            }
        }
    }
    names
}
