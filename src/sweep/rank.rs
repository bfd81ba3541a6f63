//! What doubling each of a system's parameters would save.

use opsplit_graph::Dialect;
use opsplit_plan::{AxisKind, Doubling, Ranking};
use opsplit_targets::{System, Variation};
use rayon::prelude::*;

use super::runner::{Runner, Worker};
use crate::Error;

const DOUBLE: f64 = 2.0;
/// For delays.
const HALVE: f64 = 0.5;

/// One for each model, system, size and count of accelerators that has a plan. Fields are not varied, since the
/// question is what to improve in the system as it is.
pub(super) fn rank(runner: &Runner) -> Result<Vec<Ranking>, Error> {
    let groups = runner.grid.groups(&[AxisKind::System, AxisKind::Size, AxisKind::Accelerators]);
    groups.par_iter().filter_map(|group| rank_at(runner, group[0]).transpose()).collect()
}

fn rank_at(runner: &Runner, index: usize) -> Result<Option<Ranking>, Error> {
    let point = runner.grid.point(index);
    let Ok(workload) = runner.workload(&point) else { return Ok(None) };
    let system = &runner.study.scenarios[point.scenario].system;
    let parameters = parameters(system, workload.model().dialect);
    let variation = Variation::new(system, parameters.iter().map(|(key, _)| key.as_str()))?;
    let worker = || runner.worker(&workload, point.scenario, &variation);
    let time = |worker: &mut Worker, overrides: &[String]| {
        worker.set_up(&point, overrides).and_then(|()| worker.totals()).ok().map(|totals| totals.objective_ms)
    };
    let Some(before_ms) = time(&mut worker(), &[]) else { return Ok(None) };

    let double = |worker: &mut Worker, (key, factor): &(String, f64)| {
        let objective_ms = time(worker, &[format!("{key}={factor}x")])?;
        Some(Doubling { key: key.clone(), factor: *factor, objective_ms, saved_ms: before_ms - objective_ms })
    };
    let mut doublings: Vec<_> = parameters.par_iter().map_init(worker, double).flatten().collect();
    doublings.sort_by(|a, b| b.saved_ms.total_cmp(&a.saved_ms));
    Ok(Some(Ranking { point: index, doublings }))
}

/// The speeds, sizes and delays that the system states, each with the factor that makes it twice as good.
fn parameters(system: &System, dialect: Dialect) -> Vec<(String, f64)> {
    let quoted = |name: &str| if name.contains('.') { format!("\"{name}\"") } else { name.to_owned() };
    let mut all = Vec::new();
    let mut add = |owner: &str, keys: &[(&str, bool, f64)]| {
        let stated = keys.iter().filter(|(_, is_stated, _)| *is_stated);
        all.extend(stated.map(|&(key, _, factor)| (format!("{owner}.{key}"), factor)));
    };
    for (name, device) in system.devices_host_first() {
        let like = device.table.as_ref().and_then(|table| table.like.as_ref());
        let chip = [
            ("clock", device.clock.is_some(), DOUBLE),
            ("cores", device.clock.is_some(), DOUBLE),
            ("rates", !device.rates.is_empty(), DOUBLE),
            ("vector_rates", !device.vector_rates.is_empty(), DOUBLE),
            ("table.like.speed", like.is_some(), DOUBLE),
        ];
        add(name, &chip);
        if let Some(memory) = &device.memory {
            let sizes = [
                ("bandwidth", true, DOUBLE),
                ("capacity", memory.capacity.is_some(), DOUBLE),
                ("parameter_cache", memory.parameter_cache.is_some(), DOUBLE),
            ];
            add(&format!("{name}.memory"), &sizes);
            for cache in memory.caches.keys() {
                let owner = format!("{name}.memory.caches.{}", quoted(cache));
                add(&owner, &[("size", true, DOUBLE), ("bandwidth", true, DOUBLE)]);
            }
        }
        if let Some((_, runtime)) = device.runtime.pick(dialect) {
            let limits = [
                ("launch", runtime.launch.is_some(), HALVE),
                ("kernel_overhead", runtime.kernel_overhead.is_some(), HALVE),
                ("max_partitions", runtime.max_partitions.is_some(), DOUBLE),
            ];
            add(&format!("{name}.runtime"), &limits);
        }
    }
    for (name, link) in &system.links {
        let ways = [
            ("bandwidth", true, DOUBLE),
            ("latency", link.latency.is_some(), HALVE),
            ("reverse_bandwidth", link.reverse_bandwidth.is_some(), DOUBLE),
            ("reverse_latency", link.reverse_latency.is_some(), HALVE),
        ];
        add(&format!("links.{}", quoted(name)), &ways);
    }
    all
}
