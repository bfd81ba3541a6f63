//! Lowers one function onto the solver's integers.

use std::borrow::Cow;

use opsplit_costs::Time;
use opsplit_graph::InstanceId;
use opsplit_solver::{Device, Fusion, Prepared, Problem, Unit};
use rustc_hash::FxHashMap;

use crate::HOST;
use crate::context::{Context, in_bodies};
use crate::scope::Scope;
use crate::wiring::Wiring;

/// One problem for each of a scope's instances. All have the same units and tensors, and differ only in their
/// prices. An op with bodies has only its own overhead as its host cost.
pub(crate) fn problems(context: &Context, scope: &Scope, wiring: &Wiring) -> Vec<Prepared> {
    let mut allowed = Vec::with_capacity(scope.units.len() * context.devices().len());
    for &op in &scope.units {
        allowed.extend(context.devices().map(|device| context.obstacle(scope, op, device).is_none()));
    }
    let each = scope.instances.iter().zip(&wiring.bytes);
    each.map(|(&(instance, _), bytes)| priced(context, scope, instance, &wiring.problem, bytes, &allowed))
        .collect()
}

/// The problems of the scope at `index` once the bodies are placed. `body_time` is `None` for a body that the
/// host cannot run.
pub(crate) fn with_bodies<'a>(
    context: &'a Context,
    index: usize,
    body_time: impl Fn(InstanceId) -> Option<Time>,
) -> Cow<'a, [Prepared]> {
    let (scope, callers) = (&context.scopes[index], &context.wirings[index].callers);
    if callers.is_empty() {
        return Cow::Borrowed(&context.problems[index]);
    }
    let mut units: Vec<_> = context.problems[index].iter().map(|problem| problem.units.clone()).collect();
    for &unit in callers {
        let times = scope.instances.iter().map(|&(instance, _)| {
            in_bodies(context.runs(instance, scope.units[unit]), |body| body_time(body).ok_or(()))
        });
        let times: Result<Vec<Time>, ()> = times.collect();
        for (position, units) in units.iter_mut().enumerate() {
            let cost = &mut units[unit].cost[HOST];
            *cost = cost.zip(times.as_ref().ok()).map(|(own, times)| (Time(own) + times[position]).0);
        }
    }
    let repriced = |(problem, units): (&Prepared, _)| {
        let copy = |tensor: usize| problem.tensors[tensor].copy.clone();
        problem.repriced(problem.devices.clone(), units, problem.fusions.clone(), copy)
    };
    context.problems[index].iter().zip(units).map(repriced).collect()
}

/// The problem of the one placement that all instances share: their prices, averaged over executions.
pub(crate) fn shared<'a>(scope: &Scope, problems: &'a [Prepared]) -> Cow<'a, Prepared> {
    if let [only] = problems {
        return Cow::Borrowed(only);
    }
    let mean = |of: &dyn Fn(&Problem) -> i64| scope.mean(|position| of(&problems[position]) as f64);
    let mut shared = Problem::clone(&problems[0]);
    for (index, unit) in shared.units.iter_mut().enumerate() {
        for (device, cost) in unit.cost.iter_mut().enumerate() {
            *cost =
                cost.map(|_| mean(&|problem| problem.units[index].cost[device].unwrap_or(0)).ceil() as i64);
        }
    }
    for (index, tensor) in shared.tensors.iter_mut().enumerate() {
        for (pair, price) in tensor.copy.iter_mut().enumerate() {
            *price = mean(&|problem| problem.tensors[index].copy[pair]) as i64;
        }
    }
    let savings: Vec<FxHashMap<_, _>> = (problems.iter())
        .map(|problem| {
            problem.fusions.iter().map(|fusion| ((fusion.device, &fusion.units), fusion.saving)).collect()
        })
        .collect();
    for fusion in &mut shared.fusions {
        let saving = |position: usize| savings[position].get(&(fusion.device, &fusion.units)).copied();
        fusion.saving = scope.mean(|position| saving(position).unwrap_or(0) as f64) as i64;
    }
    Cow::Owned(shared.into())
}

fn priced(
    context: &Context,
    scope: &Scope,
    instance: InstanceId,
    wiring: &Prepared,
    bytes: &[Option<u64>],
    allowed: &[bool],
) -> Prepared {
    let unit = |(&op, allowed): (_, &[bool])| {
        let time = |device| match device {
            HOST => context.own_time(instance, op, device),
            _ => context.whole_time(instance, op, device),
        };
        let cost = |device: usize| time(device).ok().filter(|_| allowed[device]).map(|time| time.0);
        Unit { cost: context.devices().map(cost).collect() }
    };
    let units: Vec<_> = scope.units.iter().zip(allowed.chunks(context.devices().len())).map(unit).collect();

    let fusions = context.table.instances[instance].fusions.iter().filter_map(|fusion| {
        let mut members: Vec<u32> = fusion.ops.iter().filter_map(|&(op, _)| scope.unit_of[op]).collect();
        members.sort_unstable();
        let saving: Time = fusion.ops.iter().map(|&(_, shed)| shed).sum();
        let is_possible = members.iter().all(|&unit| units[unit as usize].cost[fusion.device].is_some());
        is_possible.then_some(Fusion { device: fusion.device, units: members, saving: saving.0 })
    });
    let fusions = fusions.collect();

    let devices = (context.table.devices.iter())
        .map(|device| Device { launch: device.launch.0, max_partitions: device.max_partitions });
    let links: Vec<_> = (context.table.links.iter().enumerate())
        .flat_map(|(from, row)| row.iter().enumerate().map(move |(to, link)| (from != to).then_some(link)))
        .collect();
    wiring.repriced(devices.collect(), units, fusions, |tensor| {
        links
            .iter()
            .map(|link| link.zip(bytes[tensor]).map_or(0, |(link, bytes)| link.copy(bytes).0))
            .collect()
    })
}
