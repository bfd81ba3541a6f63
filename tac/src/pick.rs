//! Chooses among the alternatives of each call.

use opsplit_costs::{CostTable, Time};
use opsplit_graph::{
    Builder, ElementType, Fact, FuncId, Instance, Model, OpId, OpKind, OpView, SecondaryMap, ValueId,
    as_declared,
};
use opsplit_passes::CALL;
use opsplit_plan::{InferenceType, keys};
use opsplit_solver::{Device, Options, Partition, Problem, Solution, Stop, Tensor, Unit};
use rustc_hash::FxHashMap;

use crate::annotate::{mark, mark_bodies, marked_type};
use crate::prices::{Prices, nanoseconds, text};
use crate::{Error, HOST, Target};

/// A device at one inference type. The solver takes each as a device of its own.
type Mode = (usize, InferenceType);

/// The cheapest function of one interface in each mode, by the mode's position.
type Versions = FxHashMap<usize, (Time, FuncId)>;

/// Minimises the functions' costs and launches, plus copies and conversions from one call to another.
/// Returns a remark for each function whose choice is not proven best.
pub(crate) fn pick(model: &mut Model, target: &Target) -> Result<Vec<String>, Error> {
    let (modes, interfaces) = versions(model, target)?;
    let analysis = as_declared(model)?;
    let (mut picks, mut remarks) = (Vec::new(), Vec::new());
    for instance in analysis.instances.values() {
        let versions = |op: OpView| {
            let callee = op.op().bodies.first().filter(|_| op.op().type_name == CALL)?.function;
            interfaces.get(text(&model.functions[callee].attrs, keys::INTERFACE_NAME)?)
        };
        let calls: Vec<Option<&Versions>> = instance.views(model).map(versions).collect();
        if calls.iter().all(Option::is_none) {
            continue;
        }
        let name = &model.functions[instance.function].name;
        let solution = solve(problem(model, instance, target, &modes, &calls)?, &modes)
            .map_err(|error| Error::Annotation(format!("cannot pick for `{name}`: {error}")))?;
        if solution.stop != Stop::Optimal {
            let [total, bound] = [solution.total, solution.lower_bound].map(|time| nanoseconds(Time(time)));
            remarks.push(format!("the picks in `{name}` cost {total} ns, and none are below {bound} ns"));
        }
        for (mode, unit) in
            solution.partitions.iter().flat_map(|part| part.units.iter().map(|&unit| (part.device, unit)))
        {
            let (op, versions) = (instance.order[unit as usize], calls[unit as usize]);
            picks.extend(versions.map(|versions| (instance.function, op, versions[&mode].1, modes[mode])));
        }
    }
    let mut marked = Default::default();
    for (function, op, callee, (device, inference_type)) in picks {
        let call = &mut model.functions[function].ops[op];
        call.bodies[0].function = callee;
        mark(&mut call.annotations, target.names[device], inference_type);
        for op in model.functions[callee].ops.keys() {
            mark_bodies(model, callee, op, target.names[device], &mut marked);
        }
    }
    Ok(remarks)
}

/// The solver limits each mode's partitions. Where a device's modes exceed its limit together, the least used
/// one is ruled out.
fn solve(mut problem: Problem, modes: &[Mode]) -> Result<Solution, opsplit_solver::Error> {
    loop {
        let solution = opsplit_solver::solve(&problem, &Options::default())?;
        let device = |partition: &Partition| modes[partition.device].0;
        let runs = || solution.partitions.chunk_by(|a, b| device(a) == device(b));
        let is_over = |partition: &&Partition| {
            let count = || runs().filter(|run| device(&run[0]) == device(partition)).count();
            problem.devices[partition.device].max_partitions.is_some_and(|limit| count() > limit as usize)
        };
        match solution.partitions.iter().filter(is_over).min_by_key(|partition| partition.units.len()) {
            Some(least) => problem.devices[least.device].max_partitions = Some(0),
            None => return Ok(solution),
        }
    }
}

/// The modes in use, a mode of the host first, and the versions of each interface.
fn versions<'a>(
    model: &'a Model,
    target: &Target,
) -> Result<(Vec<Mode>, FxHashMap<&'a str, Versions>), Error> {
    let mut modes = vec![(HOST, InferenceType::Float)];
    let mut interfaces = FxHashMap::<&str, Versions>::default();
    for (id, function) in &model.functions {
        let Some(interface) = text(&function.attrs, keys::INTERFACE_NAME) else { continue };
        let lacks = |key| {
            Error::Annotation(format!(
                "function `{}` has no valid {key}; run function-cost before pick",
                function.name
            ))
        };
        let cost =
            function.attrs.get(keys::COST).and_then(|cost| cost.as_float()).filter(|cost| *cost >= 0.0);
        let cost = Time::from_seconds(cost.ok_or_else(|| lacks(keys::COST))? / 1e9);
        let device =
            target.device(text(&function.attrs, keys::DEVICE).ok_or_else(|| lacks(keys::DEVICE))?)?;
        let mode = (device, marked_type(&function.attrs));
        let position = modes.iter().position(|&known| known == mode).unwrap_or_else(|| {
            modes.push(mode);
            modes.len() - 1
        });
        let versions = interfaces.entry(interface).or_default();
        let other = versions.values().next().map_or(function, |&(_, other)| &model.functions[other]);
        if (other.inputs.len(), other.outputs.len()) != (function.inputs.len(), function.outputs.len()) {
            let (first, second) = (&other.name, &function.name);
            return Err(Error::Annotation(format!(
                "`{first}` and `{second}` share an interface name, but not a signature"
            )));
        }
        let best = versions.entry(position).or_insert((cost, id));
        *best = (*best).min((cost, id));
    }
    Ok((modes, interfaces))
}

/// One unit for each op. Those that are not calls stay on the host, and only keep the calls in order.
fn problem(
    model: &Model,
    instance: &Instance,
    target: &Target,
    modes: &[Mode],
    calls: &[Option<&Versions>],
) -> Result<Problem, Error> {
    let mut problem = Problem::default();
    let mut tensor_of = SecondaryMap::<ValueId, Option<usize>>::new();
    let mut unit_of = SecondaryMap::<OpId, u32>::new();
    let mut facts = Vec::new();
    for (unit, (op, versions)) in (0..).zip(instance.views(model).zip(calls)) {
        unit_of[op.id] = unit;
        for value in op.op().reads() {
            match tensor_of[value]
                .filter(|_| versions.is_some())
                .map(|tensor| &mut problem.tensors[tensor].readers)
            {
                Some(readers) => readers.extend((readers.last() != Some(&unit)).then_some(unit)),
                None => {
                    problem.order.extend(instance.producer(value).map(|producer| (unit_of[producer], unit)))
                }
            }
        }
        for value in op.op().writes().filter(|_| versions.is_some()) {
            tensor_of[value] = Some(facts.len());
            facts.push(&instance.facts[value]);
            problem.tensors.push(Tensor { producer: Some(unit), ..Tensor::default() });
        }
    }

    let table = conversions(model, target, &facts)?;
    let converting = &table.instances.values().as_slice()[0];
    let is_float = |inference_type| matches!(inference_type, InferenceType::Float | InferenceType::Hybrid);
    for (index, (tensor, fact)) in problem.tensors.iter_mut().zip(facts).enumerate() {
        let price = |&(from, from_type): &Mode, &(to, to_type): &Mode| {
            let copy = if from == to { Time::ZERO } else { table.links[from][to].copy(fact.bytes()) };
            let converts = from_type != to_type && !(is_float(from_type) && is_float(to_type));
            let estimate = |device: usize| {
                converting.ops[device].get(index)?.as_ref().ok().map(|estimate| estimate.time)
            };
            let conversion = estimate(if is_float(from_type) { from } else { to }).or(estimate(HOST));
            (copy + conversion.filter(|_| converts).unwrap_or_default()).0
        };
        tensor.copy = modes.iter().flat_map(|from| modes.iter().map(move |to| price(from, to))).collect();
    }
    let limited =
        |&(device, _): &Mode| Device { launch: 0, max_partitions: table.devices[device].max_partitions };
    problem.devices = modes.iter().map(limited).collect();
    for versions in calls {
        let cost = |(position, &(device, _)): (usize, &Mode)| match versions {
            Some(versions) => Some((versions.get(&position)?.0 + table.devices[device].launch).0),
            None => (position == 0).then_some(0),
        };
        problem.units.push(Unit { cost: modes.iter().enumerate().map(cost).collect() });
    }
    Ok(problem)
}

/// The cost table of a model that dequantises one tensor of each size, in order.
fn conversions(model: &Model, target: &Target, facts: &[&Fact]) -> Result<CostTable, Error> {
    let mut builder = Builder::new(model.dialect);
    let type_name = OpKind::Dequantize.type_names(model.dialect).next();
    for (fact, type_name) in facts.iter().filter_map(|fact| Some((fact, type_name?))) {
        let input = builder.input("quantized", ElementType::I8, fact.dims());
        builder.op(type_name, &[input]).output_as(ElementType::F32, fact.dims());
    }
    Ok(Prices::new(&builder.finish(&[]), target)?.table().clone())
}
