//! Placements that the user dictates.

use opsplit_graph::{EntityRef, FuncId, SecondaryMap};
use opsplit_solver::{Conflict, Partition, Prepared, Problem};
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;

use crate::context::{Context, OpRef};
use crate::layout::Layout;
use crate::{Error, HOST};

pub(crate) fn only(context: &Context, device: usize) -> Result<Layout, Error> {
    Layout::new(context, |_, problem| settle(problem, vec![device; problem.units.len()]))
}

/// One device for each op of the entry graph. A body follows its op; a shared one, the host if any op asks.
pub(crate) fn placement(context: &Context, names: &[String]) -> Result<Layout, Error> {
    let main = context.main();
    let ops = context.model.functions[main.function].ops.len();
    if names.len() != ops {
        return Err(Error::PlacementLength { given: names.len(), ops });
    }
    let asked = names.iter().map(|name| context.device(name)).collect::<Result<Vec<_>, _>>()?;

    let mut inherited = SecondaryMap::<FuncId, Option<usize>>::new();
    let mut wishes = vec![Vec::new(); context.scopes.len()];
    for (index, scope) in context.scopes.iter().enumerate().rev() {
        for &op in &scope.units {
            let wish = inherited[scope.function].unwrap_or_else(|| asked[op.index()]);
            wishes[index].push(wish);
            for callee in context.callees(scope, op) {
                inherited[callee] = Some(inherited[callee].map_or(wish, |other| other.min(wish)));
            }
        }
    }
    Layout::new(context, |index, problem| settle(problem, std::mem::take(&mut wishes[index])))
}

/// The ops of the entry graph that a plan folds, and that a valid placement gives to a device which takes them.
pub(crate) fn sent_away(context: &Context, names: &[String]) -> FxHashSet<OpRef> {
    let (main, costs) = (context.main(), &context.table.instances[context.analysis.main]);
    let asked = context.model.functions[main.function].ops.keys().zip(names);
    let sent = asked.filter(|&(op, name)| {
        let takes = |device| device != HOST && costs.op(op, device).is_ok();
        main.unit_of[op].is_none() && context.device(name).is_ok_and(takes)
    });
    sent.map(|(op, _)| OpRef { function: main.function, op }).collect()
}

/// Groups one wished-for device per unit. A unit that cannot have its wish falls back as in a runtime: to the
/// host, unless it is pinned. Units that must share a device fall back together.
pub(crate) fn settle(
    problem: &Prepared,
    mut devices: Vec<usize>,
) -> Result<Vec<Partition>, opsplit_solver::Error> {
    let infeasible = opsplit_solver::Error::Infeasible;
    for (unit, (spec, device)) in (0..).zip(problem.units.iter().zip(&mut devices)) {
        if spec.cost[*device].is_none() {
            *device =
                spec.cost.iter().position(Option::is_some).ok_or(infeasible(Conflict::Unit { unit }))?;
        }
    }
    for (group, units) in merged_groups(problem) {
        if units.iter().any(|&unit| devices[unit] != devices[units[0]]) {
            let takes_all =
                |&device: &usize| units.iter().all(|&unit| problem.units[unit].cost[device].is_some());
            let device =
                (HOST..problem.devices.len()).find(takes_all).ok_or(infeasible(Conflict::Group { group }))?;
            units.iter().for_each(|&unit| devices[unit] = device);
        }
    }
    problem.group(&devices)
}

/// The disjoint sets of units that must share a device, each with the first group that is part of it.
fn merged_groups(problem: &Problem) -> Vec<(usize, Vec<usize>)> {
    if problem.together.is_empty() {
        return Vec::new();
    }
    let mut sets = UnionFind::new(problem.units.len());
    for pair in problem.together.iter().flat_map(|group| group.windows(2)) {
        sets.union(pair[0], pair[1]);
    }
    let mut merged = std::collections::BTreeMap::new();
    for (index, group) in problem.together.iter().enumerate() {
        let (_, units) = merged.entry(sets.find_mut(group[0])).or_insert((index, Vec::new()));
        units.extend(group.iter().map(|&unit| unit as usize));
    }
    merged.into_values().collect()
}
