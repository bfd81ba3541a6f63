//! Gathers what a report shows beyond the plan: edges between ops, their work, and each chip's peaks.

use opsplit_costs::{Totals, Work};
use opsplit_graph::{Analysis, ElementType, EntityRef, FunctionRole, InstanceId, OpView, Runs, SecondaryMap};
use opsplit_hardware::Plugins;
use opsplit_plan::{Anatomy, OpAnatomy, OpState, Plan, Roof};
use opsplit_targets::{Device, System};

use crate::{Error, Workload};

impl Workload {
    /// For a plan of this model on `system`.
    pub fn anatomy(&self, system: &System, plan: &Plan) -> Result<Anatomy, Error> {
        self.check_lists_ops(plan)?;
        let (model, analysis) = (self.model(), self.analysis());
        let plugins = Plugins::default();
        let gauges = plugins.gauges(system, model.dialect)?;
        // The devices beyond the system's own are copies of its first accelerator.
        let source = |device: usize| if device < gauges.len() { device } else { 1 % gauges.len() };
        let is_stored = |graph| model.functions[graph].role == FunctionRole::Graph;
        let totals = Totals::of(model, analysis);
        let runs = runs(analysis);

        let mut ops = vec![OpAnatomy::default(); plan.ops.len()];
        let mut elements = vec![Vec::new(); plan.devices.len()];
        for (id, instance) in analysis.instances.iter().filter(|(_, instance)| is_stored(instance.function)) {
            let first = plan.ops.partition_point(|op| op.graph < instance.function.index());
            let planned = &plan.ops[first..][..model.functions[instance.function].ops.len()];
            let folded = Vec::from_iter(planned.iter().map(|op| op.state == OpState::Folded));
            for view in instance.views(model) {
                let op = &mut ops[first + view.id.index()];
                let bodies = || instance.runs[view.id].instances().map(|id| analysis.instances[id].function);
                op.producers = producers(view, first);
                op.bodies.extend(bodies().filter(|&body| is_stored(body)).map(EntityRef::index));
                op.result = view.output(0).map(|fact| (fact.element.to_string(), fact.dims().to_vec()));
                op.runs = op.runs.saturating_add(runs[id]);

                let name = planned[view.id.index()].device.as_ref();
                let Some(device) = plan.devices.iter().position(|device| Some(&device.name) == name) else {
                    continue;
                };
                if !bodies().all(is_stored) {
                    let tally = totals.op(instance.function, view.id);
                    (op.operations, op.bytes) = (2.0 * tally.macs as f64, tally.bytes as f64);
                    continue;
                }
                let work = gauges[source(device)].work(view, &folded);
                add(op, &work, runs[id] as f64);
                if op.operations > 0.0 && !elements[device].contains(&work.element) {
                    elements[device].push(work.element);
                }
            }
        }
        for op in &mut ops {
            op.bodies.sort_unstable();
            op.bodies.dedup();
            for total in [&mut op.operations, &mut op.bytes, &mut op.result_bytes] {
                *total /= op.runs.max(1) as f64;
            }
        }

        let chips = Vec::from_iter(system.devices_host_first().map(|(_, chip)| chip));
        let roofs = elements.iter().enumerate().map(|(device, used)| roof(chips[source(device)], used));
        let graphs = model.functions.iter().map(|(id, graph)| (id.index(), graph.name.to_string()));
        Ok(Anatomy { graphs: graphs.collect(), ops, roofs: roofs.collect() })
    }

    /// Views index the plan's ops by the model's, so the two must agree.
    pub(crate) fn check_lists_ops(&self, plan: &Plan) -> Result<(), Error> {
        let graphs = self.model().functions.iter().filter(|(_, graph)| graph.role == FunctionRole::Graph);
        let stored = graphs.flat_map(|(id, graph)| (0..graph.ops.len()).map(move |op| (id.index(), op)));
        if stored.eq(plan.ops.iter().map(|op| (op.graph, op.index))) {
            return Ok(());
        }
        let cause = format!("the plan is for another model, `{}`", plan.model.name);
        Err(Error::Plan { model: self.name().to_owned(), cause })
    }
}

fn producers(op: OpView, first: usize) -> Vec<usize> {
    let producers = op.op().reads().filter_map(|value| op.instance.producer(value));
    let mut positions = Vec::from_iter(producers.map(|producer| first + producer.index()));
    positions.sort_unstable();
    positions.dedup();
    positions
}

fn add(op: &mut OpAnatomy, work: &Work, runs: f64) {
    op.operations += runs * (2.0 * work.macs() as f64 + work.vector_ops as f64);
    op.bytes += runs * work.bytes() as f64;
    op.result_bytes += runs * work.output_bytes as f64;
}

/// Executions of each instance in one run of the model, counting each branch that may be taken.
fn runs(analysis: &Analysis) -> SecondaryMap<InstanceId, u64> {
    let mut runs = SecondaryMap::<InstanceId, u64>::new();
    runs[analysis.main] = 1;
    for (id, instance) in analysis.instances.iter().rev() {
        let mut add = |body, times| runs[body] = runs[body].saturating_add(runs[id].saturating_mul(times));
        for bodies in instance.runs.values() {
            match bodies {
                Runs::All(all) => all.iter().for_each(|run| add(run.instance, run.times)),
                _ => bodies.instances().for_each(|branch| add(branch, 1)),
            }
        }
    }
    runs
}

/// With the rates of the types in use, or with all of them where the chip lists none of those.
fn roof(chip: &Device, used: &[ElementType]) -> Roof {
    let lists_any = chip.rates.keys().any(|element| used.contains(&element.0));
    let rates = chip.rates.iter().filter(|(element, _)| !lists_any || used.contains(&element.0));
    let levels = chip.memory.iter().flat_map(|memory| {
        let caches = memory.caches.iter().map(|(name, cache)| (name.as_str(), &cache.bandwidth));
        [("memory", &memory.bandwidth)].into_iter().chain(caches)
    });
    Roof {
        rates: rates.map(|(element, rate)| (element.0.to_string(), chip.per_second(rate))).collect(),
        bandwidths: levels.map(|(name, bandwidth)| (name.to_owned(), bandwidth.bytes_per_second())).collect(),
    }
}
