//! Overrides reach every field, and the quick way to apply them agrees with loading afresh.

use opsplit_graph::Dialect;
use opsplit_targets::{System, Variation};
use toml::Value;

fn load(name: &str, overrides: &[&str]) -> System {
    let overrides = Vec::from_iter(overrides.iter().map(|&text| text.to_owned()));
    System::load(name, &overrides).unwrap_or_else(|error| panic!("{error}"))
}

fn without_sources(mut system: System) -> System {
    for device in system.devices.values_mut() {
        device.sources.clear();
        for dialect in [Dialect::Onnx, Dialect::Tflite, Dialect::StableHlo] {
            device.runtime.pick_mut(dialect).into_iter().for_each(|runtime| runtime.sources.clear());
        }
    }
    system.links.values_mut().for_each(|link| link.sources.clear());
    system
}

/// Each scalar as an override that sets it to what it is.
fn leaves(value: &Value, key: &str, found: &mut Vec<String>) {
    let below = |part: &str| format!("{key}{}\"{part}\"", if key.is_empty() { "" } else { "." });
    match value {
        Value::Table(table) => table.iter().for_each(|(part, inner)| leaves(inner, &below(part), found)),
        Value::Array(items) => {
            (0..).zip(items).for_each(|(n, inner)| leaves(inner, &below(&n.to_string()), found))
        }
        scalar => found.push(format!("{key}={scalar}")),
    }
}

#[test]
fn every_field_of_a_system_has_a_key() {
    // Between them, these have rules, fusions, fitted kernels, arrays and cost tables.
    for name in ["android-litert", "coral-usb3", "h100-ort", "tpu-v5e", "tac"] {
        let mut system = without_sources(load(name, &[]));
        system.validated = None;
        let mut overrides = Vec::new();
        leaves(&Value::try_from(&system).unwrap(), "", &mut overrides);
        assert_eq!(system.with(&overrides).unwrap_or_else(|error| panic!("{error}")), system);
    }
}

#[test]
fn overrides_reach_rules_list_items_and_defaults() {
    let same = [
        ("tpu.runtime.support.ops.ADD=False", "tpu.runtime.tflite.support.ops.ADD=false"),
        (
            "tpu.runtime.support.ops.ADD.rank=input.rank == 2",
            "tpu.runtime.support.ops.ADD={ rank = 'input.rank == 2' }",
        ),
        ("tpu.runtime.folding.only.1=cast", "tpu.runtime.folding.only=dequantize,cast"),
        (
            "tpu.runtime.fusions.activation.chain.then.0.repeat=true",
            "tpu.runtime.fusions.activation.chain.then=[{ kinds = ['relu', 'clip'], repeat = true }]",
        ),
        ("tpu.cores=2x", "tpu.cores=2"),
        ("tpu.runtime.efficiency.memory=0.5x", "tpu.runtime.efficiency.memory=50%"),
    ];
    for (one, other) in same {
        assert_eq!(load("coral-usb3", &[one]), load("coral-usb3", &[other]), "{one}");
        assert_ne!(load("coral-usb3", &[one]).devices, load("coral-usb3", &[]).devices, "{one}");
    }
    let error = System::load("coral-usb3", &["tpu.runtime.folding.only.2=cast".to_owned()]).unwrap_err();
    assert!(error.to_string().contains("`only` is a list of 2 items"), "{error}");
}

#[test]
fn a_variation_agrees_with_a_fresh_load_whatever_came_before() {
    let axes: [(&str, &[&str]); 12] = [
        ("gpu.memory.bandwidth", &["0.5x", "1 TB/s", "900"]),
        ("gpu.rates", &["3x"]),
        ("gpu.memory.capacity", &["1 GB", "2x"]),
        ("cpu.cores", &["1", "2x", "0.3x"]),
        ("gpu.runtime.launch", &["2x", "unset"]),
        ("gpu.runtime.onnx.support.ops.Conv", &["false", "true"]),
        ("gpu.runtime.support", &["unset"]),
        ("cpu.runtime.onnx.fusions", &["unset"]),
        ("gpu.extends", &["chips/mali-g710-mp7"]),
        ("gpu.runtime.onnx.extends", &["runtimes/generic-gpu"]),
        ("links.gpu.latency", &["1 us", "4x"]),
        ("host", &["gpu", "npu"]),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut loaded = 0;
    for name in ["laptop", "h100-ort"].repeat(12) {
        let (base, chosen) = (load(name, &[]), rng.choose_multiple(axes, 3));
        let variation = Variation::new(&base, chosen.iter().map(|&(key, _)| key)).unwrap();
        let mut system = base.clone();
        for _ in 0..3 {
            let overrides =
                chosen.iter().map(|(key, values)| format!("{key}={}", rng.choice(*values).unwrap()));
            let overrides = Vec::from_iter(overrides);
            let quick =
                variation.apply(&mut system, &overrides).ok().map(|()| without_sources(system.clone()));
            loaded += usize::from(quick.is_some());
            assert!(
                quick == System::load(name, &overrides).ok().map(without_sources),
                "{name}: {overrides:?}"
            );
        }
    }
    assert!((30..70).contains(&loaded), "{loaded}");
}

#[test]
fn figures_are_read_in_base_units() {
    let figures = [
        ("gpu.cores", 192.0),
        ("gpu.memory.bandwidth", 51.2e9),
        ("gpu.memory.caches.l3.size", 3.75 * 1024.0 * 1024.0),
        ("gpu.rates.f32", 16.0 * 1.1e9 * 192.0),
        ("gpu.runtime.launch", 300e-6),
        ("gpu.runtime.efficiency.overlap", 1.0),
        ("links.gpu.latency", 100e-6),
    ];
    let mut system = load("laptop", &[]);
    let variation = Variation::new(&system, figures.map(|(key, _)| key)).unwrap();
    variation.apply(&mut system, &["gpu.cores=2x".to_owned()]).unwrap();
    for (key, expected) in figures {
        let number = variation.number(&system, Dialect::Onnx, key).unwrap();
        assert!((number / expected - 1.0).abs() < 1e-12, "{key} is {number}");
    }
    let error = variation.number(&system, Dialect::Onnx, "gpu.bandwidth").unwrap_err().to_string();
    assert!(error.contains("did you mean `gpu.memory.bandwidth`?"), "{error}");
}
