//! From a model and a system to a cost table.

use opsplit_costs::{CostTable, InstanceCosts, Link, Refusal, Time};
use opsplit_graph::{Analysis, Dialect, EntityRef, InstanceId, Model, OpId, PrimaryMap};
use opsplit_targets::{Error, System};

use crate::driver::Driver;
use crate::fusion::Savings;
use crate::survey::{Folded, Survey, for_each_op};
use crate::{Batch, Charge, Context, Kernel, Plugins};

/// Prices every op of a model on every device of a system, with the built-in plugins.
pub fn price(model: &Model, analysis: &Analysis, system: &System) -> Result<CostTable, Error> {
    Plugins::default().price(model, analysis, system)
}

/// A kernel that a fitted device would run if it had all of its ops.
#[derive(Clone, Debug)]
pub struct Itemised {
    pub instance: InstanceId,
    /// Its position in the cost table.
    pub device: usize,
    /// In topological order.
    pub ops: Vec<OpId>,
    pub charges: Vec<Charge>,
}

/// [`price`], and the terms behind it: those of each op alone, and then of each fusion in the table's order.
pub fn itemise(
    model: &Model,
    analysis: &Analysis,
    system: &System,
) -> Result<(CostTable, Vec<Itemised>), Error> {
    let mut kernels = Vec::new();
    Ok((Pricer::for_once(model, analysis, Plugins::default()).tabulate(system, Some(&mut kernels))?, kernels))
}

/// Finds the mistakes that [`price`] would find in a system, without a model.
pub fn check(system: &System) -> Result<(), Error> {
    Plugins::default().check(system)
}

impl Plugins {
    /// [`price`], with these plugins.
    pub fn price(&self, model: &Model, analysis: &Analysis, system: &System) -> Result<CostTable, Error> {
        Pricer::for_once(model, analysis, self.clone()).price(system)
    }

    /// [`check`], with these plugins.
    pub fn check(&self, system: &System) -> Result<(), Error> {
        for (name, device) in &system.devices {
            for dialect in [Dialect::Onnx, Dialect::Tflite, Dialect::StableHlo] {
                if device.runtime.pick(dialect).is_some() {
                    let driver = Driver::new(system, name, dialect, self)?;
                    _ = (driver.support()?, driver.folding()?, driver.fusions()?);
                }
            }
        }
        Ok(())
    }
}

/// Prices one model on many systems. It finds support, work, folding, fusions and rewrites only for runtimes
/// whose rules it has not just met, and its tables equal those of [`price`].
pub struct Pricer<'a> {
    model: &'a Model,
    analysis: &'a Analysis,
    plugins: Plugins,
    folded: Option<Folded<'a>>,
    /// Of `folded`; the last used comes last.
    surveys: Vec<Survey>,
    most_surveys: usize,
}

impl<'a> Pricer<'a> {
    pub fn new(model: &'a Model, analysis: &'a Analysis, plugins: Plugins) -> Self {
        Self { model, analysis, plugins, folded: None, surveys: Vec::new(), most_surveys: 8 }
    }

    fn for_once(model: &'a Model, analysis: &'a Analysis, plugins: Plugins) -> Self {
        Self { most_surveys: 1, ..Self::new(model, analysis, plugins) }
    }

    pub fn price(&mut self, system: &System) -> Result<CostTable, Error> {
        self.tabulate(system, None)
    }

    fn tabulate(
        &mut self,
        system: &System,
        mut items: Option<&mut Vec<Itemised>>,
    ) -> Result<CostTable, Error> {
        let Self { model, analysis, ref plugins, ref mut surveys, .. } = *self;
        let drivers =
            system.devices_host_first().map(|(name, _)| Driver::new(system, name, model.dialect, plugins));
        let drivers = drivers.collect::<Result<Vec<_>, _>>()?;
        let folding = drivers.iter().map(Driver::folding).collect::<Result<Vec<_>, _>>()?.swap_remove(0);
        if self.folded.take_if(|folded| folded.folding != folding).is_some() {
            surveys.clear();
        }
        let folded = &*self.folded.get_or_insert_with(|| Folded::new(model, analysis, folding));
        let unpriced = |ops: &Vec<bool>| InstanceCosts { folded: ops.clone(), ..Default::default() };
        let mut instances: PrimaryMap<_, _> = folded.ops.iter().map(unpriced).collect();

        let mut caches = Vec::new();
        for (device, driver) in drivers.iter().enumerate() {
            let known = surveys.iter().rposition(|survey| survey.holds_for(folded, driver));
            let known = known.map(|position| surveys.remove(position));
            if surveys.len() == self.most_surveys {
                surveys.remove(0);
            }
            let survey = &*surveys.push_mut(known.map_or_else(|| Survey::new(folded, driver), Ok)?);
            for (id, costs) in &mut instances {
                add_device(folded, survey, driver, id, costs, items.as_deref_mut());
            }
            let mut batch =
                Batch { model, analysis, driver, device, works: &survey.works, costs: &mut instances };
            let revised = driver.plugin.revise(&mut batch);
            revised.map_err(|message| system.error_at(&["devices", driver.name, "plugin"], &message))?;
            caches.extend(driver.plugin.parameter_cache(&batch));
            survey.offers.add_to(&mut instances, driver, device, survey.model_weight_bytes);
        }
        let devices = drivers.iter().map(Driver::costs).collect();
        Ok(CostTable { system: system.name.clone(), devices, links: links(system), instances, caches })
    }
}

/// Prices an instance's ops, alone and fused, on the next device.
fn add_device(
    &Folded { model, analysis, .. }: &Folded,
    survey: &Survey,
    driver: &Driver,
    id: InstanceId,
    costs: &mut InstanceCosts,
    items: Option<&mut Vec<Itemised>>,
) {
    let (instance, works, device) = (&analysis.instances[id], &survey.works[id.index()], costs.ops.len());
    let model_weight_bytes = survey.model_weight_bytes;
    let surroundings = &driver.surroundings(model, instance, &costs.folded);
    let alone = |op: OpId| {
        let work = works[op.index()].as_ref().map_err(Refusal::clone)?;
        let context = Context { surroundings, ..Context::default() };
        Ok(Kernel { op: instance.view(model, op), work, model_weight_bytes, context })
    };
    let mut estimates = for_each_op(works.len(), |op| Ok(driver.estimate(&alone(op)?)));

    let mut items = items.filter(|_| driver.is_fitted());
    let is_watched = items.is_some();
    let mut watch = |kernel: &Kernel| {
        if let Some(items) = &mut items {
            let ops = kernel.ops().map(|op| op.id).collect();
            items.push(Itemised { instance: id, device, ops, charges: driver.charges(kernel) });
        }
    };
    let running = instance.order.iter().filter(|op| is_watched && !costs.folded[op.index()]);
    running.flat_map(|&op| alone(op)).for_each(|kernel| watch(&kernel));
    let savings = Savings { model, instance, driver, device, model_weight_bytes, surroundings };
    savings.list(&survey.kernels[id.index()], &mut estimates, &mut costs.fusions, watch);
    costs.ops.push(estimates);
}

fn links(system: &System) -> Vec<Vec<Link>> {
    let direct = |from: &str, to: &str| {
        system.link(from, to).map(|link| {
            let is_reversed = link.between[0] != from;
            let latency = link.reverse_latency.as_ref().filter(|_| is_reversed).or(link.latency.as_ref());
            let bandwidth =
                link.reverse_bandwidth.as_ref().filter(|_| is_reversed).unwrap_or(&link.bandwidth);
            Link {
                latency: latency.map_or(Time::ZERO, |latency| Time::from_seconds(latency.seconds())),
                ps_per_byte: 1e12 / bandwidth.bytes_per_second(),
            }
        })
    };
    let route = |from, to| {
        if from == to {
            return Link::default();
        }
        direct(from, to).unwrap_or_else(|| {
            let [down, up] =
                [direct(from, &system.host), direct(&system.host, to)].map(Option::unwrap_or_default);
            Link { latency: down.latency + up.latency, ps_per_byte: down.ps_per_byte + up.ps_per_byte }
        })
    };
    let names = || system.devices_host_first().map(|(name, _)| name);
    names().map(|from| names().map(|to| route(from, to)).collect()).collect()
}
