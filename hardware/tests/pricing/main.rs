//! Prices small models on the built-in systems.

mod fitted;
mod fusions;
mod physics;
mod table;
mod whole_models;

use opsplit_costs::{CostTable, InstanceCosts, Time};
use opsplit_graph::{Bindings, Model, infer};
use opsplit_targets::System;

const HOST: usize = 0;
const ACCELERATOR: usize = 1;

fn system(name: &str, overrides: &[&str]) -> System {
    let overrides: Vec<_> = overrides.iter().map(|&text| text.to_owned()).collect();
    System::load(name, &overrides).unwrap_or_else(|error| panic!("{error}"))
}

/// A system whose accelerator takes every known op.
fn permissive(name: &str) -> System {
    let mut system = system(name, &[]);
    let runtimes = &mut system.devices[ACCELERATOR].runtime;
    for runtime in [&mut runtimes.onnx, &mut runtimes.tflite, &mut runtimes.default].into_iter().flatten() {
        runtime.support = None;
    }
    system
}

fn table(model: &Model, system: &System) -> CostTable {
    let analysis = infer(model, &Bindings::default()).unwrap();
    opsplit_hardware::price(model, &analysis, system).unwrap_or_else(|error| panic!("{error}"))
}

/// Of a model with one graph.
fn costs(model: &Model, system: &System) -> InstanceCosts {
    table(model, system).instances.values().next().unwrap().clone()
}

/// Of every op that runs, on one device, after fusion.
fn total(costs: &InstanceCosts, device: usize) -> Time {
    let running = costs.ops[device].iter().zip(&costs.folded).filter(|&(_, &folded)| !folded);
    let fusions = costs.fusions.iter().filter(|fusion| fusion.device == device);
    let saved = fusions.flat_map(|fusion| &fusion.ops).map(|&(_, time)| time).sum();
    running.map(|(estimate, _)| estimate.as_ref().unwrap().time).sum::<Time>() - saved
}
