//! What a runtime does when nobody plans for it.

use std::cmp::Reverse;

use opsplit_costs::Unaided;
use opsplit_graph::{ElementType, FunctionRole, OpId, OpKind, OpView, SecondaryMap, Stage, ValueId};
use opsplit_solver::Problem;
use rustc_hash::FxHashSet;

use crate::context::{Context, OpRef};
use crate::fixed::settle;
use crate::layout::Layout;
use crate::scope::Scope;
use crate::{Error, HOST, free_sizes};

/// ONNX Runtime will read a constant of up to this many elements on the host rather than use the device.
const SMALL_CONSTANT: u64 = 100;

pub(crate) fn layout(context: &Context) -> Result<Layout, Error> {
    Layout::new(context, |index, problem| {
        let scope = &context.scopes[index];
        let mut devices = vec![HOST; problem.units.len()];
        for device in context.devices().skip(1) {
            let offer = Offer { context, scope, problem, device, placed: &devices };
            for unit in offer.claim().into_iter().filter_map(|op| scope.unit_of[op]) {
                devices[unit as usize] = device;
            }
        }
        settle(problem, devices)
    })
}

/// The ops that a plan folds and that a device would take.
pub(crate) fn sent_away(context: &Context) -> FxHashSet<OpRef> {
    let mut sent = FxHashSet::default();
    for (scope, problems) in context.scopes.iter().zip(&context.problems) {
        let placed = &vec![HOST; scope.units.len()];
        for device in context.devices().skip(1) {
            let claimed = Offer { context, scope, problem: &problems[0], device, placed }.claim();
            let folded = claimed.into_iter().filter(|&op| scope.unit_of[op].is_none());
            sent.extend(folded.map(|op| OpRef { function: scope.function, op }));
        }
    }
    sent
}

/// One function as a device's runtime sees it. That includes the ops which a plan folds away, because they
/// count towards the size of a partition and can cut one in two.
struct Offer<'a> {
    context: &'a Context<'a>,
    scope: &'a Scope,
    problem: &'a Problem,
    device: usize,
    /// By unit: where earlier devices have left it.
    placed: &'a [usize],
}

impl<'a> Offer<'a> {
    fn claim(&self) -> Vec<OpId> {
        match self.context.table.devices[self.device].unaided {
            Unaided::AllSupported => self.op_by_op(false, &[]),
            Unaided::AllButShapeCalculations => self.op_by_op(true, &[]),
            Unaided::TwoRounds => self.op_by_op(true, &self.op_by_op(true, &[])),
            Unaided::LargestPartitions => self.largest_partitions(),
            Unaided::FirstPartitions => {
                self.within_limit(self.partitions(|op| self.supports(op), |_| false, false))
            }
        }
    }

    /// In topological order.
    fn ops(&self) -> impl Iterator<Item = OpView<'a>> + use<'a> {
        self.context.analysis.instances[self.scope.instances[0].0].views(self.context.model)
    }

    fn supports(&self, op: OpView) -> bool {
        match self.scope.unit_of[op.id].map(|unit| unit as usize) {
            Some(unit) => self.placed[unit] == HOST && self.problem.units[unit].cost[self.device].is_some(),
            None => self.context.table.instances[self.scope.instances[0].0].op(op.id, self.device).is_ok(),
        }
    }

    /// LiteRT's accelerators read half-precision weights themselves, and leave out the ops that widen them.
    fn largest_partitions(&self) -> Vec<OpId> {
        if self.ops().all(|op| self.supports(op) || op.widens_stored_half()) {
            return self.ops().map(|op| op.id).collect();
        }
        let takes = |op| self.supports(op) && !op.widens_stored_half();
        let has_effect = |op: OpView| {
            let mut tensors = op.inputs().map(|(_, fact)| fact).chain(op.outputs());
            matches!(op.kind(), OpKind::If | OpKind::While | OpKind::CallOnce)
                || tensors.any(|fact| fact.element == ElementType::Resource)
        };
        let mut partitions = self.partitions(takes, has_effect, self.ops().next().is_some_and(takes));
        partitions.sort_by_key(|ops| Reverse(ops.len()));
        self.within_limit(partitions)
    }

    /// The device's partitions when it and the host take turns at running every op that they can.
    /// Ops that have an effect keep their order, even if they share no state.
    fn partitions(
        &self,
        takes: impl Fn(OpView<'a>) -> bool,
        has_effect: impl Fn(OpView<'a>) -> bool,
        device_starts: bool,
    ) -> Vec<Vec<OpId>> {
        let mut partitions: Vec<Vec<OpId>> = Vec::new();
        let mut turns = SecondaryMap::<OpId, usize>::new();
        let mut last_effect = None;
        for op in self.ops() {
            let earlier_effect = has_effect(op).then(|| last_effect.replace(op.id)).flatten();
            let producers = op.op().reads().filter_map(|value| op.instance.producer(value));
            let ready = producers.chain(earlier_effect).map(|earlier| turns[earlier]).max().unwrap_or(0);
            let is_taken = takes(op);
            let is_devices_turn = ready.is_multiple_of(2) == device_starts;
            turns[op.id] = ready + usize::from(is_taken != is_devices_turn);
            if is_taken {
                let position = turns[op.id] / 2;
                partitions.resize_with(partitions.len().max(position + 1), Vec::new);
                partitions[position].push(op.id);
            }
        }
        partitions
    }

    /// The ops of the leading partitions. Those that hold an op which is pinned to the device go first.
    fn within_limit(&self, mut partitions: Vec<Vec<OpId>>) -> Vec<OpId> {
        partitions.sort_by_cached_key(|ops| {
            let mut units = ops.iter().filter_map(|&op| self.scope.unit_of[op]);
            units.all(|unit| self.problem.units[unit as usize].cost[HOST].is_some())
        });
        let limit =
            self.problem.devices[self.device].max_partitions.map_or(usize::MAX, |limit| limit as usize);
        partitions.into_iter().take(limit).flatten().collect()
    }

    /// Every supported op. With `spares_shapes`, the runtime follows each tensor's shape forwards, and keeps
    /// ops on the host for as long as they read nothing from the device. It keeps what it took in an `earlier`
    /// round, and does not follow the shapes among that.
    fn op_by_op(&self, spares_shapes: bool, earlier: &[OpId]) -> Vec<OpId> {
        let mut is_kept = SecondaryMap::<OpId, bool>::new();
        earlier.iter().for_each(|&op| is_kept[op] = true);
        let function = &self.context.model.functions[self.scope.function];
        let mut origins = SecondaryMap::<ValueId, Origin>::new();
        if function.role == FunctionRole::Graph {
            function.inputs.iter().for_each(|&input| origins[input] = Origin::Input);
        }
        let is_repeated = free_sizes::dependents(self.context, self.scope.instances[0].0);
        let mut claimed = Vec::new();
        for op in self.ops() {
            let is_folded = self.scope.unit_of[op.id].is_none() && !is_repeated[op.id];
            let origin_of = |value: ValueId| match op.instance.producer(value) {
                None if op.instance.facts[value].stage == Stage::Constant => Origin::Constant,
                _ => origins[value],
            };
            let follows_shape = op.op().reads().any(|value| origin_of(value) == Origin::Shape);
            let (is_taken, origin) = if is_folded {
                (false, Origin::Constant)
            } else if let (OpKind::Identity | OpKind::Dropout, Some(input)) =
                (op.kind(), op.op().reads().next())
            {
                // Runtimes drop these, so they must not cause a copy.
                (
                    self.supports(op) && !matches!(origin_of(input), Origin::Host | Origin::Shape),
                    origin_of(input),
                )
            } else if is_kept[op.id] {
                (true, Origin::Device)
            } else if follows_shape && (!self.supports(op) || is_cheap_on_host(op, origin_of)) {
                (false, Origin::Shape)
            } else if !self.supports(op) {
                (false, Origin::Host)
            } else {
                (
                    true,
                    if spares_shapes && op.kind() == OpKind::Shape { Origin::Shape } else { Origin::Device },
                )
            };
            op.op().writes().for_each(|value| origins[value] = origin);
            claimed.extend(is_taken.then_some(op.id));
        }
        claimed
    }
}

/// Where a runtime takes a tensor to come from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Origin {
    #[default]
    Device,
    Input,
    Constant,
    /// A shape, or what the host has made of one.
    Shape,
    /// Another result of the host's.
    Host,
}

fn is_cheap_on_host(op: OpView, origin_of: impl Fn(ValueId) -> Origin) -> bool {
    // Kernels read settings, such as a new shape, from the host's memory anyway.
    let wants_on_device = |index| {
        op.is_data(index) || matches!(op.kind(), OpKind::Shape | OpKind::Quantize | OpKind::Dequantize)
    };
    let mut inputs = op.op().inputs.iter().enumerate().filter_map(|(index, value)| Some((index, (*value)?)));
    inputs.all(|(index, value)| {
        let fact = &op.instance.facts[value];
        let is_narrow_float = fact.element.is_float() && fact.element.bits() < 32;
        !is_narrow_float
            && match origin_of(value) {
                Origin::Input => true,
                Origin::Constant => fact.elements() <= SMALL_CONSTANT,
                Origin::Shape => wants_on_device(index),
                Origin::Device | Origin::Host => false,
            }
    })
}
