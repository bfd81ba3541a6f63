//! The work that a runtime does around an op: layout changes, and arithmetic on free dimensions.

use opsplit_graph::{
    Class, DeclaredDim, EntityRef, Fact, Instance, Model, OpId, OpKind, SecondaryMap, Stage, ValueId,
};
use opsplit_targets::{Layout, Runtime};

use super::layout::{Rules, Use, images};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Surroundings {
    pub(super) in_layout: bool,
    /// The op disappears into a change of layout.
    pub(super) is_absorbed: bool,
    pub(super) to_layout: Tensors,
    pub(super) from_layout: Tensors,
    /// Ops that a plan folds, but that the runtime runs because the file leaves a dimension free.
    pub(super) shape_ops: u32,
    /// Their results that this op reads as data.
    pub(super) uploads: u32,
    /// Of the graph's inputs and outputs, which a runtime copies or allocates on every run.
    pub(super) boundary_bytes: u64,
    /// What all the ops of its graph write, which passes through the caches between two runs of any one.
    pub(super) written_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tensors {
    pub count: u32,
    pub bytes: u64,
}

impl Tensors {
    fn add(&mut self, bytes: u64) {
        *self = Self { count: self.count + 1, bytes: self.bytes.saturating_add(bytes) };
    }
}

impl Surroundings {
    /// By op; empty for a runtime that is not fitted. Each piece of work goes to the first op that needs it.
    pub(crate) fn of_every_op(
        runtime: &Runtime,
        lanes: u64,
        model: &Model,
        instance: &Instance,
        folded: &[bool],
    ) -> Vec<Self> {
        if runtime.fitted.is_none() {
            return Vec::new();
        }
        let running =
            instance.views(model).filter(|op| !folded[op.id.index()] && op.kind().class() != Class::View);
        let written_bytes = running.flat_map(|op| op.outputs()).map(Fact::bytes).fold(0, u64::saturating_add);
        let mut found = vec![Self { written_bytes, ..Self::default() }; folded.len()];
        if let Some(layout) = runtime.layout {
            let rules = Rules { layout, lanes };
            change_layouts(&rules, model, instance, folded, &mut found);
        }
        if has_free_dimension(model) {
            compute_shapes(model, instance, folded, &mut found);
        }
        if model.entries.iter().any(|entry| entry.function == instance.function) {
            cross_boundary(model, instance, folded, &mut found);
        }
        found
    }
}

fn cross_boundary(model: &Model, instance: &Instance, folded: &[bool], found: &mut [Surroundings]) {
    let function = &model.functions[instance.function];
    let mut crosses = SecondaryMap::<ValueId, bool>::new();
    function.inputs.iter().chain(&function.outputs).for_each(|&value| crosses[value] = true);
    for &op in instance.order.iter().filter(|op| !folded[op.index()]) {
        for value in function.ops[op].reads().chain(function.ops[op].writes()) {
            if std::mem::take(&mut crosses[value]) {
                let bytes = &mut found[op.index()].boundary_bytes;
                *bytes = bytes.saturating_add(instance.facts[value].bytes());
            }
        }
    }
}

fn change_layouts(
    rules: &Rules,
    model: &Model,
    instance: &Instance,
    folded: &[bool],
    found: &mut [Surroundings],
) {
    let mut is_own = SecondaryMap::<ValueId, bool>::new();
    let mut has_both = SecondaryMap::<ValueId, bool>::new();
    for op in instance.views(model).filter(|op| !folded[op.id.index()]) {
        let usage = rules.usage(op, |value| is_own[value]);
        let around = &mut found[op.id.index()];
        around.in_layout = matches!(usage, Use::Own | Use::Enters);
        around.is_absorbed = usage == Use::Leaves;
        for value in images(op) {
            let is_free = usage == Use::Leaves && rules.layout == Layout::ChannelsLast;
            if is_own[value] != (usage == Use::Own)
                && !is_free
                && !std::mem::replace(&mut has_both[value], true)
            {
                let changes = if is_own[value] { &mut around.from_layout } else { &mut around.to_layout };
                changes.add(instance.facts[value].bytes());
            }
        }
        let enters = around.is_absorbed && !images(op).any(|value| is_own[value]);
        op.op().writes().for_each(|value| is_own[value] = around.in_layout || enters);
    }
    for &value in &model.functions[instance.function].outputs {
        if let Some(op) = instance.producer(value).filter(|_| is_own[value] && !has_both[value]) {
            found[op.index()].from_layout.add(instance.facts[value].bytes());
        }
    }
}

fn has_free_dimension(model: &Model) -> bool {
    let main = &model.functions[model.entries[0].function];
    let mut dims = main.inputs.iter().flat_map(|&input| main.values[input].declared.shape.iter().flatten());
    dims.any(|dim| !matches!(dim, DeclaredDim::Fixed(_)))
}

fn compute_shapes(model: &Model, instance: &Instance, folded: &[bool], found: &mut [Surroundings]) {
    let ops = &model.functions[instance.function].ops;
    let computed = |value: ValueId| {
        instance
            .producer(value)
            .filter(|op| folded[op.index()] && instance.facts[value].stage == Stage::Shape)
    };
    let mut is_counted = SecondaryMap::<OpId, bool>::new();
    for op in instance.views(model).filter(|op| !folded[op.id.index()]) {
        let around = &mut found[op.id.index()];
        for (index, value) in op.op().inputs.iter().enumerate() {
            let mut pending: Vec<OpId> = value.and_then(computed).into_iter().collect();
            // A device can do the rest of the sum itself, so one copy serves all that follow from it.
            let mut starts_afresh = false;
            while let Some(next) = pending.pop() {
                if !std::mem::replace(&mut is_counted[next], true) {
                    around.shape_ops += 1;
                    starts_afresh |= instance.view(model, next).kind() == OpKind::Shape;
                    pending.extend(ops[next].reads().filter_map(computed));
                }
            }
            around.uploads += u32::from(starts_afresh && op.is_data(index));
        }
    }
}
