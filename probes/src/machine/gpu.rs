//! The GPU's part of a system file.

use opsplit_targets::Duration;
use toml::{Table, toml};

use super::{alone, prober};
use crate::text::{bandwidth, duration, prefixed, rounded, size};
use crate::{Fit, Gpu, Shares};

/// WebGPU states neither clock nor cores. A nominal core does 128 multiply-adds a cycle at this clock.
const NOMINAL_HERTZ: f64 = 1e9;

pub(super) fn chip(gpu: &Gpu) -> Table {
    let cores = (gpu.f32_rate / (256.0 * NOMINAL_HERTZ)).round().max(1.0);
    let rates =
        [("f32", Some(gpu.f32_rate)), ("f16", gpu.f16_rate)].into_iter().filter_map(|(element, rate)| {
            Some((element.to_owned(), prefixed(rate? / NOMINAL_HERTZ / cores, "FLOP/cycle").into()))
        });
    let mut memory = toml! { bandwidth = (bandwidth(gpu.memory_bandwidth)) };
    if let Some(cache) = gpu.cache {
        memory.extend(toml! {
            caches.last.size = (size(cache.bytes))
            caches.last.bandwidth = (bandwidth(cache.bandwidth))
        });
    }
    toml! {
        description = (gpu.adapter.to_string())
        plugin = "gpu"
        clock = (prefixed(NOMINAL_HERTZ, "Hz"))
        cores = (cores as i64)
        rates = (rates.collect::<Table>())
        memory = memory
    }
}

pub(super) fn device(gpu: &Gpu, fit: &Fit) -> Table {
    let adapter = &gpu.adapter;
    let mut device = chip(gpu);
    device.extend(toml! {
        lanes = (fit.lanes)

        [probed]
        by = (prober())
        adapter = (adapter.to_string())
        driver = (adapter.driver.as_str())
        timed_by = (if adapter.has_timestamps { "timestamp queries" } else { "the host's clock" })
        dispatch = (duration(gpu.dispatch))
        round_trip = (duration(gpu.round_trip))
        error = (fit.to_string())

        [sources]
        clock = "Nominal: WebGPU does not state it. With the cores and the rates, it gives the probed peak"
        cores = "Nominal: as the clock"
        lanes = "Probed: fitted to how much of the chip small kernels leave idle"
        rates = "Probed: multiply-adds in registers"
        memory = "Probed: copies of rising size"

        [runtime]
        onnx = (runtime(gpu, fit, "onnxruntime-webgpu"))
        tflite = (runtime(gpu, fit, "litert-gpu"))
        stablehlo = (runtime(gpu, fit, "generic-gpu"))
    });
    device
}

/// A built-in runtime, with what the probes show about it.
fn runtime(gpu: &Gpu, fit: &Fit, part: &str) -> Table {
    let mut runtime = toml! { extends = (format!("runtimes/{part}")) };
    let built_in =
        alone(chip(gpu), runtime.clone()).ok().and_then(|system| system.devices[0].runtime.default.clone());
    let mut sources = Table::new();

    // A runtime adds its own overheads to the driver's, so the probes can only raise the estimates.
    let estimates = built_in.iter().flat_map(|built_in| {
        [
            ("launch", &built_in.launch, gpu.round_trip),
            ("kernel_overhead", &built_in.kernel_overhead, gpu.dispatch),
        ]
    });
    for (key, estimate, probed) in estimates {
        if probed > estimate.as_ref().map_or(0.0, Duration::seconds) {
            runtime.insert(key.into(), duration(probed).into());
            sources.insert(key.into(), "Probed: the driver's share, without the runtime's".into());
        }
    }

    let Shares { matmul, conv, depthwise, vector, memory } = fit.shares;
    let shares = [
        ("matmul", matmul),
        ("conv", conv),
        ("depthwise", depthwise),
        ("vector", vector),
        ("memory", memory),
    ];
    let mut efficiency = Table::new();
    // A share that slowed no case was not measured, and keeps its estimate.
    for (key, share) in shares.into_iter().filter(|&(_, share)| share < 1.0) {
        efficiency.insert(key.into(), rounded(share).into());
        sources.insert(format!("efficiency.{key}"), "Probed: of opsplit's kernels, not the runtime's".into());
    }

    let mut rules = toml! { adapter_buffers = (format!("tensor.bytes <= {}", gpu.adapter.max_buffer_bytes)) };
    if !gpu.adapter.has_f16 {
        rules.extend(toml! { adapter_f16 = "if not tensor.stored then tensor.type != f16" });
        let computes_in = built_in.iter().flat_map(|built_in| built_in.computes_in.keys());
        let computes_in: Table =
            computes_in.map(|from| (<&str>::from(from.0).into(), "f32".into())).collect();
        runtime.extend(toml! { computes_in = computes_in });
    }
    runtime.extend(toml! {
        efficiency = efficiency
        sources = sources
        support.all = rules
    });
    runtime
}

pub(super) fn link(gpu: &Gpu) -> Table {
    toml! {
        between = ["cpu", "gpu"]
        bandwidth = (bandwidth(gpu.upload.bandwidth))
        latency = (duration(gpu.upload.latency))
        reverse_bandwidth = (bandwidth(gpu.read_back.bandwidth))
        reverse_latency = (duration(gpu.read_back.latency))
        sources.bandwidth = "Probed: uploads"
        sources.latency = "Probed: uploads"
        sources.reverse_bandwidth = "Probed: read-backs"
        sources.reverse_latency = "Probed: read-backs"
    }
}
