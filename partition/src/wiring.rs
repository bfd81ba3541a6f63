//! One function's tensors, and the order that its ops must keep.

use opsplit_graph::{Analysis, EntityRef, Instance, InstanceId, Model, OpId, SecondaryMap, Stage, ValueId};
use opsplit_solver::{Prepared, Problem, Tensor, Unit};

use crate::scope::Scope;

pub(crate) struct Wiring {
    /// Without devices or prices.
    pub problem: Prepared,
    /// The value behind each tensor, in ascending order.
    pub values: Vec<ValueId>,
    /// By position among the scope's instances, then by tensor; `None` where no copy is ever needed.
    pub bytes: Vec<Vec<Option<u64>>>,
    /// The units that have bodies.
    pub callers: Vec<usize>,
}

impl Wiring {
    /// `folded` is by instance, then by op.
    pub fn new(model: &Model, analysis: &Analysis, folded: &[Vec<bool>], scope: &Scope) -> Self {
        let function = &model.functions[scope.function];
        // Every device already holds a weight, a folded result or a variable before the run.
        let is_resident = |id: InstanceId, value| match analysis.instances[id].producer(value) {
            Some(op) => folded[id.index()][op.index()],
            None => {
                analysis.instances[id].facts[value].stage != Stage::Run || function.values[value].is_variable
            }
        };
        let passes = |&value: &ValueId| scope.instances.iter().any(|&(id, _)| !is_resident(id, value));
        let values: Vec<_> = function.values.keys().filter(passes).collect();
        let bytes = scope.instances.iter().map(|&(id, _)| {
            let facts = &analysis.instances[id].facts;
            values.iter().map(|&value| (!is_resident(id, value)).then(|| facts[value].bytes())).collect()
        });
        let callers =
            (0..scope.units.len()).filter(|&unit| !function.ops[scope.units[unit]].bodies.is_empty());
        Self {
            problem: wire(model, analysis, scope, &values).into(),
            bytes: bytes.collect(),
            callers: callers.collect(),
            values,
        }
    }
}

fn wire(model: &Model, analysis: &Analysis, scope: &Scope, values: &[ValueId]) -> Problem {
    let (function, first) = (&model.functions[scope.function], &analysis.instances[scope.instances[0].0]);
    let producer = |value| scope.unit_of[first.producer(value)?];
    let tensors = values.iter().map(|&value| Tensor { producer: producer(value), ..Tensor::default() });
    let mut problem = Problem {
        units: vec![Unit::default(); scope.units.len()],
        tensors: tensors.collect(),
        ..Problem::default()
    };
    let mut tensor_of = vec![None; function.values.len()];
    (0_u32..).zip(values).for_each(|(tensor, value)| tensor_of[value.index()] = Some(tensor));
    for tensor in function.outputs.iter().filter_map(|value| tensor_of[value.index()]) {
        problem.tensors[tensor as usize].is_output = true;
    }
    for (unit, &op) in (0..).zip(&scope.units) {
        let view = first.view(model, op);
        let operands = view.op().inputs.iter().enumerate();
        let operands = operands.filter_map(|(index, value)| Some(((*value)?, view.reads_only_shape(index))));
        let captured = view.op().bodies.iter().flat_map(|body| &body.captured).map(|&value| (value, false));
        for (value, only_shape) in operands.chain(captured) {
            if only_shape {
                problem.order.extend(producer(value).map(|earlier| (earlier, unit)));
            } else if let Some(tensor) = tensor_of[value.index()] {
                let readers = &mut problem.tensors[tensor as usize].readers;
                if readers.last() != Some(&unit) {
                    readers.push(unit);
                }
            }
        }
    }
    problem.order.extend(order_through_folded(model, first, scope));
    for &(instance, _) in &scope.instances {
        let instance = &analysis.instances[instance];
        let effects = instance.effect_order.iter();
        problem
            .order
            .extend(effects.filter_map(|&(earlier, later)| scope.unit_of[earlier].zip(scope.unit_of[later])));
        let units = |group: &Vec<_>| group.iter().filter_map(|&op| scope.unit_of[op]).collect::<Vec<u32>>();
        problem.together.extend(instance.state_groups.iter().map(units).filter(|group| group.len() > 1));
    }
    problem
}

/// Folded shape arithmetic costs nothing, but a model that keeps its dimensions free still computes it. So a
/// unit that reads its result waits for the units whose results it measures.
fn order_through_folded(model: &Model, instance: &Instance, scope: &Scope) -> Vec<(u32, u32)> {
    /// Past this many, the last unit stands for the others, which keeps the work linear.
    const MOST_SOURCES: usize = 32;

    let mut order = Vec::new();
    if scope.units.len() == instance.order.len() {
        return order;
    }
    let mut measured = SecondaryMap::<OpId, Vec<u32>>::new();
    for view in instance.views(model) {
        let unit = scope.unit_of[view.id];
        let mut sources = Vec::new();
        for producer in view.op().reads().filter_map(|value| instance.producer(value)) {
            sources.extend(&measured[producer]);
            sources.extend(scope.unit_of[producer].filter(|_| unit.is_none()));
        }
        sources.sort_unstable();
        sources.dedup();
        match (unit, sources.split_last()) {
            (_, None) => {}
            (Some(unit), _) => order.extend(sources.iter().map(|&source| (source, unit))),
            (None, Some((&last, others))) if others.len() >= MOST_SOURCES => {
                order.extend(others.iter().map(|&source| (source, last)));
                measured[view.id] = vec![last];
            }
            (None, _) => measured[view.id] = sources,
        }
    }
    order
}
