//! One graph's partitions as functions: their ops, arguments, results and cost, and the copies between them.

use opsplit_costs::Time;
use opsplit_graph::EntityRef;
use opsplit_plan::{Body, InferenceType, Partition, Transfer};

use super::charges::Charges;
use crate::annotations::function_name;
use crate::context::Context;
use crate::layout::{Layout, Placed};
use crate::{Annotations, FunctionNames, Request, inference_type};

pub(super) fn outline(
    context: &Context,
    layout: &Layout,
    index: usize,
    placed: &Placed,
    charges: &Charges,
    request: &Request,
    names: &mut FunctionNames,
) -> Body {
    let (scope, wiring) = (&context.scopes[index], &context.wirings[index]);
    let function = &context.model.functions[scope.function];
    let tensor_name = |tensor: usize| function.values[wiring.values[tensor]].name.to_string();
    let device_name = |device: usize| context.table.devices[device].name.clone();
    let honours_requests = *request.honoured_annotations() != Annotations::Ignored;

    let mut partitions: Vec<Partition> = (placed.partitions.iter())
        .map(|partition| {
            let units = || partition.units.iter().map(|&unit| unit as usize);
            let launch_ms = context.table.devices[partition.device].launch.ms();
            let slowest = units().max_by(|&a, &b| charges.charged(a).total_cmp(&charges.charged(b)));
            let slowest = slowest.map(|unit| context.view(scope.instances[0].0, scope.units[unit]));
            let mut asking = units().take_while(|_| honours_requests);
            Partition {
                name: names.next(asking.find_map(|unit| function_name(&function.ops[scope.units[unit]]))),
                device: device_name(partition.device),
                inference_type: slowest.map_or(InferenceType::Float, inference_type),
                cost_ms: launch_ms + units().map(|unit| charges.charged(unit)).sum::<f64>(),
                launch_ms,
                ops: units().map(|unit| scope.units[unit].index()).collect(),
                inputs: Vec::new(),
                outputs: Vec::new(),
            }
        })
        .collect();

    let step = |unit: u32| placed.steps[unit as usize];
    for (index, tensor) in wiring.problem.tensors.iter().enumerate() {
        let home = tensor.producer.map(step);
        let mut readers: Vec<usize> =
            tensor.readers.iter().map(|&unit| step(unit)).filter(|&at| Some(at) != home).collect();
        readers.sort_unstable();
        readers.dedup();
        if let Some(home) = home.filter(|_| tensor.is_output || !readers.is_empty()) {
            partitions[home].outputs.push(tensor_name(index));
        }
        readers.into_iter().for_each(|at| partitions[at].inputs.push(tensor_name(index)));
    }

    // Every instance makes the same copies, at its own sizes.
    let mut transfers: Vec<Transfer> = (placed.bills[0].copies.iter().enumerate())
        .map(|(position, copy)| {
            let value = wiring.values[copy.tensor];
            let bytes =
                |at: usize| context.analysis.instances[scope.instances[at].0].facts[value].bytes() as f64;
            let readers = wiring.problem.tensors[copy.tensor].readers.iter();
            Transfer {
                tensor: tensor_name(copy.tensor),
                from: device_name(copy.from),
                to: device_name(copy.to),
                bytes: scope.mean(bytes).round() as u64,
                cost_ms: scope.mean(|at| Time(placed.bills[at].copies[position].price).ms()),
                before: readers
                    .filter(|&&unit| placed.devices[unit as usize] == copy.to)
                    .map(|&unit| step(unit))
                    .min(),
            }
        })
        .collect();
    transfers.sort_by_key(|transfer| transfer.before.unwrap_or(usize::MAX));

    let runs =
        scope.instances.iter().map(|&(instance, _)| layout.host_runs[instance]).fold(0, u64::saturating_add);
    Body { graph: scope.function.index(), name: function.name.to_string(), runs, partitions, transfers }
}
