//! Groups annotated ops into as few functions as the solver can find.

use opsplit_graph::{
    Attr, Attrs, EntityRef, FuncId, Function, Instance, InstanceId, Model, Op, OpId, OpKind, OpView,
    SecondaryMap, Stage, as_declared,
};
use opsplit_partition::FunctionNames;
use opsplit_passes::{CALL, Group, Step};
use opsplit_plan::{InferenceType, keys};
use opsplit_solver::{Device, Problem, Unit};

use crate::annotate::{mark, marked_type};
use crate::prices::text;
use crate::tidy::is_pure;
use crate::{Error, HOST, Options, Target};

/// Ops that are compiled with different settings cannot share a function, which then carries the settings.
const SETTINGS: [&str; 2] = ["tac.custom_options_fingerprint", "tac.delegate_compiler_version"];
/// More kinds of group than this in one function are refused.
const MOST_KINDS: usize = 255;

/// What the ops of one group have in common.
#[derive(PartialEq)]
struct Kind {
    device: String,
    inference_type: Option<InferenceType>,
    settings: [Option<Attr>; 2],
    asked_name: Option<String>,
}

pub(crate) fn outline(model: &mut Model, target: &Target, options: &Options) -> Result<(), Error> {
    let analysis = as_declared(model)?;
    let host = target.names[HOST];
    let taken = model.functions.values().filter_map(|function| text(&function.attrs, keys::INTERFACE_NAME));
    let mut names = FunctionNames::new("func", taken);
    let effects = with_effects(model, analysis.instances.values());
    let mut outlined = Vec::new();
    for (function, skips_host) in scopes(model, host, options) {
        let instance = &analysis.instances[InstanceId::new(function.index())];
        let kind = |op: &Op| {
            let device = text(&op.annotations, keys::DEVICE).filter(|_| op.type_name != CALL)?;
            (!(skips_host && device.eq_ignore_ascii_case(host))).then(|| Kind {
                device: target.device(device).map_or(device, |known| target.names[known]).to_owned(),
                inference_type: (!options.ignore_inference_type).then(|| marked_type(&op.annotations)),
                settings: SETTINGS.map(|key| op.annotations.get(key).cloned()),
                asked_name: opsplit_partition::function_name(op).map(str::to_owned),
            })
        };
        let steps = steps(model, instance, kind, &effects, &mut names)?;
        outlined.extend(steps.iter().any(|step| matches!(step, Step::Call(_))).then_some((function, steps)));
    }
    for (function, steps) in outlined {
        opsplit_passes::outline(model, function, steps)?;
    }
    Ok(())
}

/// The functions to outline, and whether the host's ops stay in place there, as they do in the bodies of
/// its own ops. What is outlined already, or runs inside an op on a device, is left alone.
fn scopes(model: &Model, host: &str, options: &Options) -> Vec<(FuncId, bool)> {
    let mut is_body = SecondaryMap::<FuncId, bool>::new();
    let ops = model.functions.values().flat_map(|function| function.ops.values());
    ops.filter(|op| op.type_name != CALL)
        .flat_map(|op| &op.bodies)
        .for_each(|body| is_body[body.function] = true);
    let free = model
        .functions
        .iter()
        .filter(|&(id, function)| !is_body[id] && function.attrs.get(keys::INTERFACE_NAME).is_none());
    let mut scopes: Vec<_> = free.map(|(id, _)| (id, options.skip_host_ops)).collect();
    let mut next = 0;
    while let Some(&(id, _)) = scopes.get(next) {
        let on_host = |op: &&Op| {
            text(&op.annotations, keys::DEVICE).is_none_or(|device| device.eq_ignore_ascii_case(host))
        };
        let bodies = model.functions[id].ops.values().filter(on_host).flat_map(|op| &op.bodies);
        scopes.extend(
            bodies
                .filter(|body| std::mem::take(&mut is_body[body.function]))
                .map(|body| (body.function, true)),
        );
        next += 1;
    }
    scopes
}

fn steps(
    model: &Model,
    instance: &Instance,
    kind: impl Fn(&Op) -> Option<Kind>,
    effects: &SecondaryMap<FuncId, bool>,
    names: &mut FunctionNames,
) -> Result<Vec<Step>, Error> {
    // Each kind is a device that pays for its launches. Ops that stay in place are on a free one.
    let mut kinds = vec![None];
    let mut placement = Vec::new();
    let mut problem = Problem::default();
    let mut unit_of = SecondaryMap::<OpId, u32>::new();
    let mut last_effect = None;
    for (unit, op) in (0..).zip(instance.views(model)) {
        let kind = kind(op.op());
        placement.push(kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
            kinds.push(kind);
            kinds.len() - 1
        }));
        if kinds.len() > MOST_KINDS {
            return Err(Error::Annotation(format!(
                "`{}` has more than {MOST_KINDS} devices, settings and names",
                op.function.name
            )));
        }
        unit_of[op.id] = unit;
        let producers =
            op.op().reads().filter_map(|value| instance.producer(value)).map(|producer| unit_of[producer]);
        let effect = has_effects(op, effects).then(|| last_effect.replace(unit)).flatten();
        problem.order.extend(producers.chain(effect).map(|earlier| (earlier, unit)));
    }
    problem.devices =
        kinds.iter().map(|kind| Device { launch: kind.is_some().into(), max_partitions: None }).collect();
    problem.units = vec![Unit { cost: kinds.iter().map(|_| Some(0)).collect() }; placement.len()];

    let mut steps = Vec::new();
    for partition in opsplit_solver::group(&problem, &placement) {
        let ops = partition.units.iter().map(|&unit| instance.order[unit as usize]);
        match &kinds[partition.device] {
            None => {
                steps.extend(ops.filter(|&op| !unpacks_weights(instance.view(model, op))).map(Step::Keep))
            }
            Some(kind) => {
                steps.push(Step::Call(group(&model.functions[instance.function], kind, ops.collect(), names)))
            }
        }
    }
    Ok(steps)
}

/// Such an op is left to be copied into each function that reads its result, where a device can see the weights.
fn unpacks_weights(op: OpView) -> bool {
    op.stage() == Stage::Constant
        && op.kind() != OpKind::Constant
        && op.op().annotations.get(keys::DEVICE).is_none()
}

/// Whether an op must keep its place among the others that may touch state.
fn has_effects(op: OpView, functions: &SecondaryMap<FuncId, bool>) -> bool {
    !is_pure(op.dialect(), op.function, op.op()) || op.op().bodies.iter().any(|body| functions[body.function])
}

/// Which functions touch state, themselves or through others. Calls nest to a limited depth, so this ends soon.
fn with_effects<'a>(
    model: &Model,
    instances: impl Iterator<Item = &'a Instance> + Clone,
) -> SecondaryMap<FuncId, bool> {
    let mut effects = SecondaryMap::<FuncId, bool>::new();
    loop {
        let found = instances.clone().filter(|instance| {
            !effects[instance.function] && instance.views(model).any(|op| has_effects(op, &effects))
        });
        let found: Vec<FuncId> = found.map(|instance| instance.function).collect();
        if found.is_empty() {
            return effects;
        }
        found.into_iter().for_each(|function| effects[function] = true);
    }
}

pub(crate) fn function_name(
    interface: &str,
    device: &str,
    inference_type: InferenceType,
) -> smol_str::SmolStr {
    smol_str::format_smolstr!("{interface}_{device}_{inference_type}")
}

fn group(function: &Function, kind: &Kind, ops: Vec<OpId>, names: &mut FunctionNames) -> Group {
    let interface = names.next(kind.asked_name.as_deref());
    let inference_type = marked_type(&function.ops[ops[0]].annotations);
    let mut call_annotations = Attrs::default();
    mark(&mut call_annotations, &kind.device, inference_type);
    call_annotations.set(keys::INTERFACE_NAME, Attr::Text(interface.as_str().into()));
    let mut attrs = call_annotations.clone();
    attrs.0.extend(
        SETTINGS
            .into_iter()
            .zip(&kind.settings)
            .filter_map(|(key, value)| Some((key.into(), value.clone()?))),
    );
    Group { name: function_name(&interface, &kind.device, inference_type), ops, attrs, call_annotations }
}
