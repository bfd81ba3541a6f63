//! What fixed shapes would save.

use opsplit_graph::{
    Attr, Data, DeclaredDim, Dialect, ElementType, EntityRef, Fact, FuncId, Function, Instance, Model, Op,
    OpView, SecondaryMap, Stage, TensorType, Value, ValueId,
};
use opsplit_partition::Policy;
use opsplit_plan::{Advice, AdviceKind, PlanTotals};
use opsplit_report::{counted, shape, shortened};
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::case::{Case, HOST, is_worthwhile, series, totals};
use crate::Workload;

/// Fixing one shape can bare another behind it. This many layers of them are followed.
const ROUNDS: usize = 3;

/// A tensor whose shape depends on the data, though no shape before it does.
#[derive(Clone)]
struct Source {
    function: FuncId,
    value: ValueId,
    fact: Fact,
    /// The type of its op.
    made_by: SmolStr,
}

/// Plans the model with a reshape to the assumed size after each source of a varying shape.
pub(super) fn fix_dynamic(case: &Case) -> Vec<Advice> {
    let advice = || {
        let mut sources = Vec::new();
        let mut fixed = None;
        for _ in 0..ROUNDS {
            let more = next_sources(case.workload.model(), fixed.as_ref().unwrap_or(case.workload), &sources);
            if more.is_empty() {
                break;
            }
            sources.extend(more);
            fixed = Some(with_fixed(case, &sources)?);
        }
        let all = replan(case, &fixed?, &sources).filter(|all| is_worthwhile(case.ms, all.objective_ms))?;
        let (sources, after) = case
            .those_that_matter(sources, all, |sources| replan(case, &with_fixed(case, sources)?, sources));

        let name =
            |source: &Source| &case.workload.model().functions[source.function].values[source.value].name;
        let named = sources
            .iter()
            .map(|source| format!("`{}` (priced as {})", shortened(name(source)), shape(source.fact.dims())));
        let text = format!(
            "Fix the shape of {}, which can differ from run to run.",
            series(&Vec::from_iter(named), "tensor")
        );
        Some(Advice {
            subjects: sources.iter().map(|source| name(source).to_string()).collect(),
            caveat: Some("Padding to a larger size costs more.".to_owned()),
            ..case.advice(AdviceKind::FixShape, after.objective_ms, text)?
        })
    };
    Vec::from_iter(advice())
}

/// Plans the model as a converter would write it for fixed input sizes, with its shape arithmetic as constants.
pub(super) fn fold_arithmetic(case: &Case) -> Vec<Advice> {
    let advice = || {
        let (stored, host) = (case.workload.model(), case.device_name(HOST));
        let ops = case.running().filter(|op| op.stage() == Stage::Shape).count();
        // Free sizes also count in a runtime's rules, and in where it puts the arithmetic that a plan folds.
        let may_count = !case.plan.refusals.is_empty() && stored.dialect == Dialect::Tflite
            || case.scenario.request.policy == Policy::Runtime;
        if ops == 0 && !(may_count && case.workload.has_free_sizes()) {
            return None;
        }
        let mut model = stored.clone();
        for instance in sole_instances(case.workload) {
            build_in_sizes(&mut model.functions[instance.function], stored, instance);
        }
        // Nothing reads the arithmetic now, and a converter would drop it.
        let mut scenario = case.scenario.clone();
        scenario.system.devices[host].runtime.pick_mut(model.dialect)?.folding = Default::default();
        let after_ms = totals(&case.analysed(model)?, &scenario)?.objective_ms;

        let folds =
            (ops > 0).then(|| format!(", so that its shape arithmetic ({}) folds away", counted(ops, "op")));
        let text = format!("Convert the model for fixed input sizes{}.", folds.unwrap_or_default());
        let subjects = case.plan.model.inputs.iter().map(|input| input.name.clone()).collect();
        Some(Advice { subjects, ..case.advice(AdviceKind::FixShape, after_ms, text)? })
    };
    Vec::from_iter(advice())
}

/// Declares the sizes of an instance in a copy of its function, and stores what follows from them.
fn build_in_sizes(function: &mut Function, stored: &Model, instance: &Instance) {
    for (id, fact) in instance.facts.iter().filter(|(_, fact)| fact.is_static() && is_tensor(fact)) {
        function.values[id].declared.shape = Some(declared(fact.dims()));
    }
    let mut constants = SecondaryMap::<_, Option<_>>::new();
    for op in instance.views(stored) {
        for value in op.op().reads().filter(|&value| instance.facts[value].stage == Stage::Shape) {
            let fact = &instance.facts[value];
            let ints = fact.ints();
            if constants[value].is_none() && (ints.is_some() || op.stage() == Stage::Run) {
                constants[value] =
                    Some(function.values.push(constant(fact.element, fact.dims(), ints.as_deref())));
            }
        }
    }
    redirect(function, &constants);
}

fn is_tensor(fact: &Fact) -> bool {
    !matches!(fact.element, ElementType::Opaque | ElementType::Resource)
}

fn declared(dims: &[u64]) -> Vec<DeclaredDim> {
    dims.iter().copied().map(DeclaredDim::Fixed).collect()
}

/// The plan of a model in which these sources are fixed. Their ops no longer keep the whole model off a device.
fn replan(case: &Case, fixed: &Workload, sources: &[Source]) -> Option<PlanTotals> {
    let mut scenario = case.scenario.clone();
    let runtimes = scenario
        .system
        .devices
        .values_mut()
        .filter_map(|device| device.runtime.pick_mut(fixed.model().dialect));
    for support in runtimes.filter_map(|runtime| runtime.support.as_mut()) {
        support.model.retain(|op, _| sources.iter().all(|source| source.made_by != op.as_str()));
    }
    totals(fixed, &scenario)
}

/// The instances of the functions that run at one set of sizes only, so that those can be built in.
fn sole_instances(workload: &Workload) -> impl Iterator<Item = &Instance> {
    let instances = || workload.analysis().instances.values();
    let mut count = SecondaryMap::<FuncId, usize>::new();
    instances().for_each(|instance| count[instance.function] += 1);
    instances().filter(move |instance| count[instance.function] == 1)
}

/// `workload` is the `stored` model with the `known` sources fixed.
fn next_sources(stored: &Model, workload: &Workload, known: &[Source]) -> Vec<Source> {
    let known = FxHashSet::from_iter(known.iter().map(|source| (source.function, source.value)));
    let mut sources = Vec::new();
    for instance in sole_instances(workload) {
        let function = instance.function;
        let varies = |value: ValueId| !instance.facts[value].is_static() && is_tensor(&instance.facts[value]);
        let mut is_downstream = SecondaryMap::<ValueId, bool>::new();
        let is_stored = |op: &OpView| op.id.index() < stored.functions[function].ops.len();
        for op in instance.views(workload.model()).filter(is_stored) {
            let follows = op.op().reads().any(|value| is_downstream[value] || varies(value));
            for value in op.op().writes() {
                is_downstream[value] = follows;
                if !follows && varies(value) && !known.contains(&(function, value)) {
                    sources.push(Source {
                        function,
                        value,
                        fact: instance.facts[value].clone(),
                        made_by: op.op().type_name.clone(),
                    });
                }
            }
        }
    }
    sources
}

fn with_fixed(case: &Case, sources: &[Source]) -> Option<Workload> {
    let mut model = case.workload.model().clone();
    let dialect = model.dialect;
    let mut by_function = SecondaryMap::<FuncId, Vec<&Source>>::new();
    sources.iter().for_each(|source| by_function[source.function].push(source));
    for (id, sources) in by_function.iter().filter(|(_, sources)| !sources.is_empty()) {
        let function = &mut model.functions[id];
        let mut results = SecondaryMap::new();
        let mut reshapes = Vec::new();
        for source in sources {
            let (reshape, result) = reshape(dialect, function, source);
            results[source.value] = Some(result);
            reshapes.push(reshape);
        }
        redirect(function, &results);
        // At the end, so that every other op keeps its index.
        reshapes.into_iter().for_each(|reshape| _ = function.ops.push(reshape));
    }
    case.analysed(model)
}

/// An op that is not yet in the function, and its result.
fn reshape(dialect: Dialect, function: &mut Function, source: &Source) -> (Op, ValueId) {
    let dims = source.fact.dims();
    let mut result = Value { data: None, ..constant(source.fact.element, dims, None) };
    result.declared.quantization = function.values[source.value].declared.quantization.clone();
    result.name = format!("{}/fixed", function.values[source.value].name).into();
    let (type_name, version, index) = match dialect {
        Dialect::Tflite => ("RESHAPE", 1, Some(ElementType::I32)),
        Dialect::Onnx => ("Reshape", 14, Some(ElementType::I64)),
        Dialect::StableHlo => ("stablehlo.reshape", 1, None),
    };
    let sizes: Vec<_> = dims.iter().map(|&size| size as i64).collect();
    let target = index.map(|index| function.values.push(constant(index, &[dims.len() as u64], Some(&sizes))));
    let mut op = Op { name: result.name.clone(), type_name: type_name.into(), version, ..Op::default() };
    let result = function.values.push(result);
    op.inputs.extend([source.value].into_iter().chain(target).map(Some));
    op.outputs.push(Some(result));
    op.attrs.0.push(("allowzero".into(), Attr::Int(1)));
    (op, result)
}

fn constant(element: ElementType, dims: &[u64], ints: Option<&[i64]>) -> Value {
    let width = element.bits() as usize / 8;
    let bytes =
        |ints: &[i64]| ints.iter().flat_map(|int| int.to_le_bytes().into_iter().take(width)).collect();
    Value {
        declared: TensorType { element, shape: Some(declared(dims)), ..TensorType::default() },
        data: Some(ints.filter(|_| width > 0).map_or(Data::Unread, |ints| Data::Raw(bytes(ints)))),
        ..Value::default()
    }
}

/// Has every reader of a value read its replacement, if it has one.
fn redirect(function: &mut Function, replacements: &SecondaryMap<ValueId, Option<ValueId>>) {
    let reads = function.ops.values_mut().flat_map(Op::reads_mut).chain(&mut function.outputs);
    reads.for_each(|value| *value = replacements[*value].unwrap_or(*value));
}
