//! Turns a layout into the plan that users read.

mod charges;
mod functions;
mod interval;
mod ops;
mod rewrites;
mod schedule;
mod totals;
mod usage;

use opsplit_costs::Source;
use opsplit_graph::{Analysis, EntityRef};
use opsplit_plan::{Assumption, Body, Device, ExceededLimit, ModelSummary, Plan};

use self::charges::Charges;
pub use self::interval::interval;
pub(crate) use self::totals::totals;
use crate::context::Context;
use crate::decision::Decision;
use crate::layout::Layout;
use crate::memory::Sizes;
use crate::{FunctionNames, Request};

/// A decision, and what it takes to describe it.
pub(crate) struct Decided<'a> {
    /// With the prices that the layout was charged.
    pub context: &'a Context<'a>,
    /// With the prices of the model as it stands.
    pub stock: &'a Context<'a>,
    pub decision: &'a Decision,
    pub sizes: &'a Sizes,
    pub request: &'a Request,
}

pub(crate) fn plan(decided: &Decided, model: ModelSummary) -> Plan {
    let charges = Charges::of_every_scope(decided.context, &decided.decision.layout);
    let mut plan = in_sequence(decided, &charges, model);
    schedule::add_schedule(&mut plan, decided);
    let unmeasured_ms = charges.last().and_then(|main| interval::unmeasured_ms(decided.context, main));
    plan.interval = Some(interval(&plan, &decided.stock.table.devices, unmeasured_ms));
    if decided.decision.is_rewritten {
        rewrites::list_rewrites(&mut plan, decided.stock);
    }
    plan
}

fn in_sequence(
    &Decided { context, decision, request, .. }: &Decided,
    charges: &[Charges],
    model: ModelSummary,
) -> Plan {
    let (layout, bound) = (&decision.layout, decision.bound);
    let (ops, first_op) = ops::stored(context, charges);
    let mut names = FunctionNames::new("part", []);
    let mut bodies: Vec<Body> = (layout.run_by_host(context))
        .map(|(index, placed)| {
            functions::outline(context, layout, index, placed, &charges[index], request, &mut names)
        })
        .collect();
    let Body { mut partitions, transfers, .. } = bodies.remove(0);
    for op in partitions.iter_mut().flat_map(|partition| &mut partition.ops) {
        *op += first_op[context.main().function];
    }
    bodies.sort_by_key(|body| body.graph);

    let price = layout.prices[context.analysis.main].unwrap_or_default();
    Plan {
        version: Plan::VERSION,
        model,
        system: context.table.system.clone(),
        devices: devices(context),
        deployment: None,
        policy: request.policy.to_string(),
        predicted_ms: price.total.ms(),
        interval: None,
        compute_ms: (price.total - price.overhead).ms(),
        lower_bound_ms: bound.ms(),
        optimal: bound == price.total,
        cost_sources: cost_sources(context, charges),
        baselines: decision.baselines.clone(),
        ops,
        partitions,
        transfers,
        bodies,
        memory: Vec::new(),
        schedule: None,
        rewrites: Vec::new(),
        refusals: ops::refusals(context),
        exceeded_limits: exceeded_limits(context, layout),
        assumptions: assumptions(context.analysis),
    }
}

/// What inference had to assume, as plans and inspections list it.
pub fn assumptions(analysis: &Analysis) -> Vec<Assumption> {
    let assumptions = analysis.assumptions.iter().cloned();
    assumptions.map(|opsplit_graph::Assumption { text, flag }| Assumption { text, flag }).collect()
}

fn devices(context: &Context) -> Vec<Device> {
    let devices = context.table.devices.iter().map(|device| Device {
        name: device.name.clone(),
        runtime: device.runtime.clone(),
        launch_ms: device.launch.ms(),
        max_partitions: device.max_partitions,
    });
    devices.collect()
}

fn cost_sources(context: &Context, charges: &[Charges]) -> Vec<String> {
    let mut sources = Vec::new();
    for (scope, charges) in context.scopes.iter().zip(charges) {
        let costs = &context.table.instances[scope.instances[0].0];
        for (&op, &device) in scope.units.iter().zip(&charges.devices) {
            if let Some(estimate) =
                costs.op(op, device).as_ref().ok().filter(|new| !sources.contains(&new.source))
            {
                sources.push(estimate.source);
            }
        }
    }
    let mut names = Vec::from_iter(sources.into_iter().map(|source| match source {
        Source::Measured => "a profile",
        Source::Fit | Source::Extrapolated => "a fit to measurements",
        Source::SpecSheet => "spec sheets",
        Source::Probe => "probes",
        Source::Table => "the system's tables",
        Source::Program => "an external plugin",
        Source::Assumed => "guesses for unknown ops",
    }));
    names.sort_unstable_by(|a, b| b.cmp(a));
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}

fn exceeded_limits(context: &Context, layout: &Layout) -> Vec<ExceededLimit> {
    let by_graph = layout.run_by_host(context).flat_map(|(index, placed)| {
        placed.bills[0].exceeded.iter().map(move |excess| ExceededLimit {
            graph: context.scopes[index].function.index(),
            device: context.table.devices[excess.device].name.clone(),
            partitions: excess.partitions,
            limit: excess.limit,
        })
    });
    by_graph.collect()
}
