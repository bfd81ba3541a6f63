//! The sizes of what a model keeps in memory, and what a layout puts on each device.

use opsplit_costs::CostTable;
use opsplit_graph::{OpKind, SecondaryMap, ValueId};
use opsplit_plan::{DeviceMemory, Objective};
use opsplit_schedule::{Job, Usage, usage};
use opsplit_solver::{Memory, Partition, Room, Weight};
use rustc_hash::FxHashMap;

use crate::HOST;
use crate::context::Context;
use crate::layout::Layout;

/// By scope. An op with bodies is charged for them wherever it runs.
pub(crate) struct Sizes(Vec<Memory>);

impl Sizes {
    /// They hold for every context of this skeleton, once they have its [`Self::set_rooms`].
    pub fn new(context: &Context) -> Self {
        let (mut scopes, mut bodies) = (Vec::new(), Vec::<Usage>::new());
        for (index, scope) in context.scopes.iter().enumerate() {
            let mut memory = own(context, index);
            let mut weight_of = FxHashMap::default();
            for &unit in &context.wirings[index].callers {
                let callees =
                    context.callees(scope, scope.units[unit]).filter_map(|callee| context.scope_of[callee]);
                let mut scratch = 0;
                for callee in callees {
                    let weight = *weight_of.entry(callee).or_insert_with(|| {
                        memory.weights.push(Weight { bytes: bodies[callee].weights, ..Weight::default() });
                        memory.weights.len() - 1
                    });
                    memory.weights[weight].readers.push(unit as u32);
                    scratch = bodies[callee].activations.max(scratch);
                }
                memory.scratch.push((unit as u32, scratch));
            }
            if index + 1 < context.scopes.len() {
                let whole = [Partition { device: HOST, units: (0..scope.units.len() as u32).collect() }];
                memory.rooms = vec![Room::default(); context.devices().len()];
                bodies.push(scope_usage(context, index, &memory, Objective::Latency, &whole)[HOST]);
            }
            scopes.push(memory);
        }
        Self(scopes)
    }

    pub fn set_rooms(&mut self, table: &CostTable) {
        let rooms = rooms(table);
        self.0.iter_mut().for_each(|memory| memory.rooms.clone_from(&rooms));
    }

    pub fn main(&self) -> &Memory {
        &self.0[self.0.len() - 1]
    }

    /// What a body that the host runs puts on other devices is added to the entry graph's peak there.
    pub fn report(&self, context: &Context, layout: &Layout, objective: Objective) -> Vec<DeviceMemory> {
        let mut totals = vec![(0_u64, 0_u64); context.devices().len()];
        for (position, (index, placed)) in layout.run_by_host(context).enumerate() {
            let objective = if position == 0 { objective } else { Objective::Latency };
            let usage = scope_usage(context, index, &self.0[index], objective, &placed.partitions);
            for ((weights, activations), usage) in totals.iter_mut().zip(usage).skip(position.min(1)) {
                *weights = weights.saturating_add(usage.weights + usage.streamed);
                *activations = activations.saturating_add(usage.activations);
            }
        }
        let devices = context.table.devices.iter().zip(&self.main().rooms).zip(totals);
        let report = devices.map(|((device, room), (weights, activation_bytes))| {
            let weight_bytes = weights.min(room.streams_beyond.unwrap_or(u64::MAX));
            let (streamed_bytes, capacity_bytes) = (weights - weight_bytes, room.capacity);
            DeviceMemory {
                device: device.name.clone(),
                weight_bytes,
                streamed_bytes,
                activation_bytes,
                capacity_bytes,
            }
        });
        report.collect()
    }

    pub fn fit(&self, context: &Context, layout: &Layout, objective: Objective) -> bool {
        self.main().rooms.iter().all(|room| room.capacity.is_none())
            || self.report(context, layout, objective).iter().all(|device| device.excess_bytes() == 0)
    }
}

fn rooms(table: &CostTable) -> Vec<Room> {
    let cache =
        |device: usize| table.caches.iter().find(|cache| cache.device == device).map(|cache| cache.bytes);
    let devices = table.devices.iter().enumerate();
    devices.map(|(index, device)| Room { capacity: device.capacity, streams_beyond: cache(index) }).collect()
}

fn scope_usage(
    context: &Context,
    index: usize,
    memory: &Memory,
    objective: Objective,
    partitions: &[Partition],
) -> Vec<Usage> {
    usage(&Job { problem: &context.problems[index][0], memory, waits: None }, objective, partitions)
}

/// A scope's tensors and weights, each at its largest. What a body captures is counted in the graph around it.
fn own(context: &Context, index: usize) -> Memory {
    use OpKind::{Bitcast, Flatten, Identity, Reshape, Squeeze, Unsqueeze};
    let (scope, wiring) = (&context.scopes[index], &context.wirings[index]);
    let function = &context.model.functions[scope.function];
    let bytes = |value: ValueId| {
        let instances = scope.instances.iter().map(|&(instance, _)| &context.analysis.instances[instance]);
        instances.map(|instance| instance.facts[value].bytes()).max().unwrap_or(0)
    };
    let mut memory = Memory {
        tensor_bytes: wiring.values.iter().map(|&value| bytes(value)).collect(),
        ..Memory::default()
    };
    let mut is_counted = SecondaryMap::<ValueId, bool>::with_capacity(function.values.len());
    wiring.values.iter().chain(&function.captures).for_each(|&value| is_counted[value] = true);
    let mut weight_of = SecondaryMap::<ValueId, Option<u32>>::new();
    for (unit, &op) in (0..).zip(&scope.units) {
        for value in function.ops[op].reads().filter(|&value| !is_counted[value]) {
            let weight = *weight_of[value].get_or_insert_with(|| {
                memory.weights.push(Weight { bytes: bytes(value), ..Weight::default() });
                memory.weights.len() as u32 - 1
            });
            memory.weights[weight as usize].readers.push(unit);
        }
        let view = context.view(scope.instances[0].0, op);
        if matches!(view.kind(), Bitcast | Flatten | Identity | Reshape | Squeeze | Unsqueeze) {
            let tensor = |value: ValueId| wiring.values.binary_search(&value).ok();
            let source = view.operand_position(0).and_then(|at| tensor((*view.op().inputs.get(at)?)?));
            memory.views.extend(view.op().writes().next().and_then(tensor).zip(source));
        }
    }
    memory
}
