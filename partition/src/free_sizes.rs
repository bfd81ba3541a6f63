//! Shape arithmetic that a plan folds, but that a runtime repeats on every run of a file with free sizes.
//!
//! On the host it is nearly free, and that is where an exported plan keeps it. A placement that is not ours can
//! send it to another device, where it takes kernels, and copies to get its results back. Such a placement is
//! priced on a table in which those ops run.

use opsplit_costs::CostTable;
use opsplit_graph::{
    Analysis, EntityRef, InstanceId, Model, OpId, OpKind, OpView, SecondaryMap, Stage, ValueId,
};
use rustc_hash::FxHashSet;

use crate::context::{Context, OpRef};
use crate::layout::Layout;
use crate::memory::Sizes;
use crate::skeleton::Skeleton;
use crate::{Error, HOST, Policy, decision, fixed, unaided};

/// Hands `then` a policy's placement with the shape arithmetic that it sends off the host, if it sends any.
/// `kept` holds the last such placement's skeleton.
pub(crate) fn as_run<'a, T>(
    (model, analysis): (&'a Model, &'a Analysis),
    kept: &mut Option<Skeleton<'a>>,
    stock: &Context,
    policy: &Policy,
    then: impl FnOnce(&Context, &Sizes, Layout) -> T,
) -> Result<Option<T>, Error> {
    let Some(table) = &table(stock, policy) else { return Ok(None) };
    let known = kept.take().filter(|skeleton| skeleton.fits(table));
    let skeleton = kept.insert(known.map_or_else(|| Skeleton::new(model, analysis, table), Ok)?);
    let context = &Context::new(skeleton, stock.pins, table);
    let mut sizes = Sizes::new(context);
    sizes.set_rooms(table);
    let layout = match policy {
        Policy::Placement(devices) => fixed::placement(context, devices),
        _ => unaided::layout(context),
    };
    Ok(Some(then(context, &sizes, decision::in_full(context, &sizes, layout)?)))
}

/// The table that a policy's placement is priced on; `None` if that is the context's own. Pins need labels, and
/// those keep shape arithmetic on the host.
fn table(context: &Context, policy: &Policy) -> Option<CostTable> {
    let has_any = context.skeleton.has_free_sizes;
    if !(context.table.devices[HOST].folds_only_fixed_sizes && has_any && context.pins.is_empty()) {
        return None;
    }
    match policy {
        Policy::Runtime => unfolded(context, &unaided::sent_away(context)),
        Policy::Placement(devices) => unfolded(context, &fixed::sent_away(context, devices)),
        _ => None,
    }
}

pub(crate) fn has_any(model: &Model, analysis: &Analysis) -> bool {
    let main = &analysis.instances[analysis.main];
    model.functions[main.function].has_free_sizes()
        || analysis.instances.len() > 1 && main.views(model).any(hides_sizes)
}

/// ONNX's own inference does not follow sizes through a loop.
fn hides_sizes(op: OpView) -> bool {
    op.kind() == OpKind::Loop
}

/// By op: whether it follows from a size that the file leaves free, and so cannot be computed at load time.
pub(crate) fn dependents(context: &Context, id: InstanceId) -> SecondaryMap<OpId, bool> {
    let mut dependents = SecondaryMap::new();
    if !context.skeleton.has_free_sizes {
        return dependents;
    }
    let instance = &context.analysis.instances[id];
    let function = &context.model.functions[instance.function];
    let can_be_free = |value: ValueId| match instance.facts[value].stage {
        Stage::Constant => false,
        Stage::Shape => true,
        Stage::Run => !function.values[value].declared.is_fixed(),
    };
    let mut is_free = SecondaryMap::<ValueId, bool>::new();
    function.inputs.iter().chain(&function.captures).for_each(|&value| is_free[value] = can_be_free(value));
    for op in instance.views(context.model).filter(|op| op.stage() != Stage::Constant) {
        if hides_sizes(op) || op.op().reads().any(|value| is_free[value]) {
            dependents[op.id] = true;
            op.op().writes().for_each(|value| is_free[value] = can_be_free(value));
        }
    }
    dependents
}

/// The table in which the folded ops among `sent` run if the runtime has to run them, and with them all that
/// need their results. `None` if there are none.
fn unfolded(context: &Context, sent: &FxHashSet<OpRef>) -> Option<CostTable> {
    if sent.is_empty() {
        return None;
    }
    let mut table: Option<CostTable> = None;
    for &(id, _) in context.scopes.iter().flat_map(|scope| &scope.instances) {
        let instance = &context.analysis.instances[id];
        let dependents = dependents(context, id);
        let mut runs = SecondaryMap::<OpId, bool>::new();
        for op in instance.views(context.model).filter(|op| context.is_folded(id, op.id)) {
            let is_sent = sent.contains(&OpRef { function: instance.function, op: op.id });
            if is_sent && dependents[op.id] && is_kernel(op) || waits_for(op, &runs) {
                runs[op.id] = true;
                table.get_or_insert_with(|| context.table.clone()).instances[id].folded[op.id.index()] =
                    false;
            }
        }
    }
    table
}

/// A runtime drops an identity, and inlines a call or a branch, before it places anything.
fn is_kernel(op: OpView) -> bool {
    op.kind() != OpKind::Identity && op.op().bodies.is_empty()
}

/// Whether an op needs elements that one of `runs` computes. A shape is on the host wherever its op is.
fn waits_for(op: OpView, runs: &SecondaryMap<OpId, bool>) -> bool {
    let mut producers = op.op().reads().filter_map(|value| op.instance.producer(value));
    op.kind() != OpKind::Shape && producers.any(|id| runs[id] && OpView { id, ..op }.kind() != OpKind::Shape)
}
