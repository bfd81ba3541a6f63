//! Prices a placement whole, where ops compete for a parameter cache. The solver sees only their floors.

use opsplit_costs::{CostTable, ParameterCache, Time, Wait};
use opsplit_graph::{InstanceId, OpId};
use rustc_hash::FxHashSet;

use crate::context::Context;
use crate::layout::Layout;
use crate::optimal::{self, Best, Limits};
use crate::scope::bodies;
use crate::{Error, HOST};

/// The rounds of bisection, and the share of a wait below which a toll is taken to change nothing.
const ROUNDS: usize = 9;
const LEAST_SHARE: f64 = 1.0 / 4096.0;

/// The table in which each op costs what it does under this layout; `None` if that is its floor.
pub(crate) fn table(context: &Context, layout: &Layout) -> Option<CostTable> {
    if context.table.caches.is_empty() {
        return None;
    }
    let waits = waits(&context.table.caches, context, layout);
    (!waits.is_empty()).then(|| context.table.with_waits(&waits))
}

/// The same placement at its whole price. `context` holds the floors.
pub(crate) fn priced(context: &Context, layout: Layout) -> Result<Layout, Error> {
    match table(context, &layout) {
        Some(table) => layout.repeated(&context.repriced(&table)),
        None => Ok(layout),
    }
}

/// As [`optimal::search`], with `known` and the result at their whole prices.
///
/// If the best plan on the floors has to wait for weights, the search is repeated with a toll on every op: a
/// share of its wait with nothing cached. The share is bisected towards the plan that just fills the caches.
/// Each round also gives a bound, less that share of all that the caches could save.
pub(crate) fn search(context: &Context, known: &[&Layout], limits: Limits) -> Result<Best, Error> {
    let on_floors = optimal::search(context, known, limits)?;
    if on_floors.was_known || table(context, &on_floors.layout).is_none() {
        return Ok(on_floors);
    }
    let caches = &context.table.caches;
    let cold: Vec<Wait> = caches.iter().flat_map(ParameterCache::cold_waits).collect();
    let runs = context.scopes.iter().flat_map(|scope| &scope.instances).map(|&(_, runs)| runs);
    let most_saved = caches.iter().map(ParameterCache::most_saved).sum::<Time>() * runs.max().unwrap_or(1);

    let first_come = first_come(context, &on_floors.layout);
    let mut best = Best { layout: priced(context, on_floors.layout)?, ..on_floors };
    // Keeps the plan if it is better, and gives the bound with the tolls in it and whether the plan waits.
    let mut try_with = |tolls: &[Wait]| {
        let tolled = context.table.with_waits(tolls);
        let tolled = context.repriced(&tolled);
        let found = optimal::search(&tolled, &[], limits)?;
        let layout = found.layout.repeated(context)?;
        let (floor, layout) = (layout.total, priced(context, layout)?);
        let waits = layout.total > floor;
        if layout.total < best.layout.total {
            best.layout = layout;
        }
        Ok::<_, Error>((found.bound, waits))
    };
    // A search with tolls can fail where the first did not, such as by being too slow to count.
    _ = try_with(&first_come);
    let (mut too_low, mut enough, mut share) = (LEAST_SHARE, 1.0, 1.0);
    for _ in 0..ROUNDS {
        let part = |time: Time, round: fn(f64) -> f64| Time(round(time.0 as f64 * share) as i64);
        let tolls = cold.iter().map(|&wait| Wait { time: part(wait.time, f64::floor), ..wait });
        let Ok((bound, waits)) = try_with(&Vec::from_iter(tolls)) else { break };
        best.bound = best.bound.max(bound - part(most_saved, f64::ceil));
        *(if waits { &mut too_low } else { &mut enough }) = share;
        if too_low == enough {
            break;
        }
        share = (too_low * enough).sqrt();
    }
    for &rival in known {
        if rival.within_limits && rival.total < best.layout.total {
            best = Best { layout: rival.clone(), was_known: true, ..best };
        }
    }
    Ok(best)
}

/// The waits of a layout if the caches went to its earliest ops. As tolls, they find the best place to hand
/// over to the host, which a toll on every byte misses when all layers gain alike.
fn first_come(context: &Context, layout: &Layout) -> Vec<Wait> {
    let mut caches = context.table.caches.clone();
    caches.iter_mut().for_each(|cache| cache.layers.sort_by_key(|layer| (layer.instance, layer.op)));
    waits(&caches, context, layout)
}

fn waits(caches: &[ParameterCache], context: &Context, layout: &Layout) -> Vec<Wait> {
    let placed = off_host(context, layout);
    let of = |cache: &ParameterCache| {
        cache.waits(|layer| placed.contains(&(layer.instance, layer.op, cache.device)))
    };
    caches.iter().flat_map(of).collect()
}

/// Each op that runs on another device than the host, with that device.
fn off_host(context: &Context, layout: &Layout) -> FxHashSet<(InstanceId, OpId, usize)> {
    let mut pending = Vec::new();
    for (index, placed) in layout.run_by_host(context) {
        let scope = &context.scopes[index];
        for &(instance, _) in scope.instances.iter().filter(|&&(id, _)| layout.host_runs[id] > 0) {
            let units = scope.units.iter().zip(&placed.devices).filter(|&(_, &device)| device != HOST);
            pending.extend(units.map(|(&op, &device)| (instance, op, device)));
        }
    }
    let (mut ops, mut entered) = (FxHashSet::default(), FxHashSet::default());
    while let Some((instance, op, device)) = pending.pop() {
        ops.insert((instance, op, device));
        for body in bodies(context.runs(instance, op)).filter(|body| entered.insert((body.instance, device)))
        {
            let inside = &context.analysis.instances[body.instance].order;
            pending.extend(inside.iter().map(|&op| (body.instance, op, device)));
        }
    }
    ops
}
