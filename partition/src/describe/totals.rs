//! A plan's totals, straight from its layout.

use opsplit_costs::Time;
use opsplit_graph::{EntityRef, FunctionRole};
use opsplit_plan::{DeviceTotals, PlanTotals};

use super::Decided;
use super::charges::devices_of_every_scope;
use super::schedule::timed;

pub(crate) fn totals(decided: &Decided) -> PlanTotals {
    let &Decided { context, decision, sizes, .. } = decided;
    let layout = &decision.layout;
    let entry = layout.entry();
    let mut devices: Vec<_> = (context.table.devices.iter())
        .map(|device| DeviceTotals { name: device.name.clone(), partitions: 0, ops: 0 })
        .collect();
    entry.partitions.iter().for_each(|partition| devices[partition.device].partitions += 1);

    let by_scope = devices_of_every_scope(context, layout);
    let mut placement = Vec::new();
    for (id, function) in context.model.functions.iter().filter(|(_, body)| body.role == FunctionRole::Graph)
    {
        let first = placement.len();
        placement.resize(first + function.ops.len(), None);
        let Some(index) = context.scope_of[id] else { continue };
        for (op, &device) in context.scopes[index].units.iter().zip(&by_scope[index]) {
            placement[first + op.index()] = Some(device as u16);
            devices[device].ops += 1;
        }
    }

    let (price, objective) =
        (layout.prices[context.analysis.main].unwrap_or_default(), decided.objective().0);
    let (latency, period) = match decided.is_plain_sequence() {
        true => (price.total, price.total),
        false => timed(decided, |timeline| (Time(timeline.latency), Time(timeline.period))),
    };
    let bytes = &context.wirings[context.scopes.len() - 1].bytes[0];
    let copies = entry.bills[0].copies.iter().map(|copy| bytes[copy.tensor].unwrap_or(0));
    PlanTotals {
        predicted_ms: latency.ms(),
        objective_ms: if decision.period_bound.is_some() { period } else { latency }.ms(),
        compute_ms: (price.total - price.overhead).ms(),
        lower_bound_ms: decision.bound.ms(),
        optimal: latency.ms() == decision.bound.ms(),
        fits: sizes.fit(context, layout, objective),
        baselines: decision.baselines.clone(),
        devices,
        copied_bytes: copies.fold(0, u64::saturating_add),
        placement,
    }
}
