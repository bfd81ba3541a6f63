//! Prices a placement as one model or as one file per partition.

use opsplit_costs::{CostTable, Link};
use opsplit_graph::Fact;
use opsplit_partition::{Policy, Request};
use opsplit_plan::{CopyPrice, Deployment, HostLink, Objective, Partition, Plan, Transfer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Error, Planner, Workload};

const HOST: usize = 0;
const PS_PER_MS: f64 = 1e9;

/// A table's links, for a plan that is priced as one model.
pub(crate) fn of_one_model(table: &CostTable) -> Deployment {
    let price =
        |link: Link| CopyPrice { latency_ms: link.latency.ms(), ms_per_byte: link.ps_per_byte / PS_PER_MS };
    let link = |device: usize| HostLink {
        from_host: price(table.links[HOST][device]),
        to_host: price(table.links[device][HOST]),
    };
    Deployment { split: false, links: (0..table.devices.len()).map(link).collect() }
}

/// Prices the copies of a plan's entry graph, whose names must be the model's and the plan's own.
pub(crate) struct Copies<'a> {
    facts: FxHashMap<&'a str, &'a Fact>,
    outputs: Vec<&'a str>,
    links: FxHashMap<String, HostLink>,
    host: String,
}

impl<'a> Copies<'a> {
    pub fn new(workload: &'a Workload, plan: &Plan) -> Self {
        let main = &workload.analysis().instances[workload.analysis().main];
        let function = &workload.model().functions[main.function];
        let links = plan.deployment.iter().flat_map(|deployment| deployment.links.iter().copied());
        Self {
            facts: function.values.iter().map(|(id, value)| (value.name.as_str(), &main.facts[id])).collect(),
            outputs: function.outputs.iter().map(|&id| function.values[id].name.as_str()).collect(),
            links: plan.devices.iter().map(|device| device.name.clone()).zip(links).collect(),
            host: plan.devices[HOST].name.clone(),
        }
    }

    pub fn fact(&self, tensor: &str) -> Option<&'a Fact> {
        self.facts.get(tensor).copied()
    }

    /// Gives the plan the copies and the time of the form asked for.
    pub fn reprice(&self, plan: &mut Plan, split: bool) {
        plan.transfers = match split {
            true => {
                (0..).zip(&plan.partitions).flat_map(|(step, part)| self.around(part, step, plan)).collect()
            }
            false => self.once_per_device(plan),
        };
        let copies = plan.transfers.iter().map(|transfer| transfer.cost_ms);
        plan.predicted_ms =
            plan.partitions.iter().map(|part| part.cost_ms).chain(copies).fold(0.0, |a, b| a + b);
        plan.deployment.iter_mut().for_each(|deployment| deployment.split = split);
    }

    /// The copies of a partition that is a file of its own.
    pub fn around(&self, part: &Partition, step: usize, plan: &Plan) -> Vec<Transfer> {
        if part.device == self.host {
            return Vec::new();
        }
        let next = Some(step + 1).filter(|&next| next < plan.partitions.len());
        let inputs = part.inputs.iter().map(|tensor| self.copy(tensor, &self.host, &part.device, Some(step)));
        inputs
            .chain(part.outputs.iter().map(|tensor| self.copy(tensor, &part.device, &self.host, next)))
            .collect()
    }

    fn once_per_device(&self, plan: &Plan) -> Vec<Transfer> {
        let parts = || plan.partitions.iter();
        let home: FxHashMap<&str, &str> = parts()
            .flat_map(|part| part.outputs.iter().map(|tensor| (tensor.as_str(), part.device.as_str())))
            .collect();
        let reads = (0..).zip(parts()).flat_map(|(step, part)| {
            part.inputs.iter().map(move |tensor| (tensor.as_str(), part.device.as_str(), Some(step)))
        });
        let results = self.outputs.iter().map(|&tensor| (tensor, self.host.as_str(), None));
        let mut copied = FxHashSet::default();
        let copies = reads.chain(results).filter_map(|(tensor, to, before)| {
            let from = home.get(tensor).copied().unwrap_or(&self.host);
            (from != to && copied.insert((tensor, to))).then(|| self.copy(tensor, from, to, before))
        });
        copies.collect()
    }

    fn copy(&self, tensor: &str, from: &str, to: &str, before: Option<usize>) -> Transfer {
        let bytes = self.facts[tensor].bytes();
        let legs = [(from, self.links[from].to_host), (to, self.links[to].from_host)];
        let legs = legs.into_iter().filter(|&(device, _)| device != self.host);
        let cost_ms = legs.map(|(_, price)| price.latency_ms + price.ms_per_byte * bytes as f64).sum();
        Transfer {
            tensor: tensor.to_owned(),
            from: from.to_owned(),
            to: to.to_owned(),
            bytes,
            cost_ms,
            before,
        }
    }
}

impl Planner<'_> {
    /// The search pays for a tensor once per device, which is never more than the files pay, so its bound holds.
    pub(crate) fn place_split(&mut self, table: &CostTable, request: &Request) -> Result<Plan, Error> {
        let mut relaxed = table.clone();
        relaxed.devices.iter_mut().for_each(|device| device.max_partitions = None);
        for row in &mut relaxed.links[HOST + 1..] {
            row[HOST + 1..].copy_from_slice(&table.links[HOST][HOST + 1..]);
        }
        let request = &Request { through_host: true, ..request.clone() };
        let workload = self.workload;
        let mut under = |table, policy| self.place_single(table, &Request { policy, ..request.clone() });
        let repriced = |mut plan: Plan| {
            let scheduled_ms = plan.predicted_ms;
            Copies::new(workload, &plan).reprice(&mut plan, true);
            if request.objective != Objective::Latency {
                plan.predicted_ms = scheduled_ms;
            }
            plan
        };
        // The unaided runtime keeps its limits.
        let unaided = under(table, Policy::Runtime);
        let searched = repriced(under(&relaxed, Policy::Optimal)?);
        let lower_bound_ms = searched.lower_bound_ms;
        let mut baselines = searched.baselines.clone();
        baselines.runtime_ms = unaided.as_ref().ok().and_then(|plan| plan.baselines.runtime_ms);

        // The true prices can rank the baselines above what the search found.
        let others = [
            under(&relaxed, Policy::Only(table.devices[HOST].name.clone())).ok(),
            unaided.as_ref().ok().cloned(),
        ];
        let is_cheaper = |other: &Plan, best: &Plan| {
            other.fits() && other.objective_ms() < best.objective_ms() && other.predicted_ms >= lower_bound_ms
        };
        let best = (others.into_iter().flatten().map(repriced))
            .fold(searched, |best, other| if is_cheaper(&other, &best) { other } else { best });
        baselines.best_ms = Some(match request.objective {
            Objective::Latency => best.predicted_ms,
            _ => self
                .place_split(table, &Request { objective: Objective::Latency, ..request.clone() })?
                .baselines
                .best_ms
                .unwrap_or(best.predicted_ms),
        });
        let mut plan = match request.policy {
            Policy::Optimal => Plan { policy: request.policy.to_string(), lower_bound_ms, ..best },
            Policy::Runtime => Plan { lower_bound_ms, ..repriced(unaided?) },
            _ => repriced(self.place_single(&relaxed, request)?),
        };
        // Sums of milliseconds differ from the solver's integers by rounding.
        plan.optimal = plan.predicted_ms <= plan.lower_bound_ms * (1.0 + 1e-6);
        if plan.optimal {
            plan.lower_bound_ms = plan.predicted_ms;
        }
        plan.devices
            .iter_mut()
            .zip(&table.devices)
            .for_each(|(device, own)| device.max_partitions = own.max_partitions);
        let plan = Plan { baselines, exceeded_limits: Vec::new(), ..plan };
        let unmeasured_ms = plan.interval.as_ref().and_then(|interval| interval.unmeasured_ms);
        Ok(Plan { interval: Some(opsplit_partition::interval(&plan, &table.devices, unmeasured_ms)), ..plan })
    }
}
