//! Plans on a Coral, whose layers compete for room for their weights.

use opsplit::graph::ElementType::I8;
use opsplit::graph::{Builder, Dialect, Quantization};
use opsplit::plan::Bound;
use opsplit::{Plan, Policy, Request, Workload};

use crate::common::{assert_close, place, request, workload};
use crate::tpu::system;

const ROWS: u64 = 128;

/// A chain of products, each with `widths[i]` x `widths[i + 1]` bytes of weights.
fn layers(rows: u64, widths: &[u64]) -> Workload {
    let mut b = Builder::new(Dialect::Tflite);
    let mut x = b.input("x", I8, &[rows, widths[0]]);
    for pair in widths.windows(2) {
        let weight = b.weight(I8, pair);
        x = b.op("BATCH_MATMUL", &[x, weight]).output_as(I8, &[rows, pair[1]]);
    }
    workload(b.finish(&[x]))
}

fn plan(workload: &Workload, name: &str, cache_bytes: u64, request: &Request) -> Plan {
    let cache = format!("tpu.memory.parameter_cache={cache_bytes}B");
    let system = system(name, &["tpu.runtime.support=unset", "tpu.runtime.max_partitions=unset", &cache]);
    place(workload, &workload.price(&system).unwrap(), request).unwrap()
}

fn placement(on_tpu: impl Iterator<Item = bool>) -> Request {
    let devices = on_tpu.map(|on_tpu| if on_tpu { "tpu" } else { "cpu" }.to_owned());
    Request { policy: Policy::Placement(devices.collect()), ..Request::default() }
}

#[test]
fn only_the_weights_that_are_placed_compete_for_the_cache() {
    const LAYER: u64 = 1 << 20;
    let model = layers(1, &[1024; 7]);
    // Three layers fit, beside one layer's activations.
    let on = |placed, cache| plan(&model, "coral-usb2", cache, &placement((0..6).map(|op| op < placed)));
    let waiting = |plan: &Plan| {
        let is_streamed = |ms: f64| ms > 1.0;
        let on_tpu = plan.ops.iter().filter(|op| op.device.as_deref() == Some("tpu"));
        let streamed = on_tpu.filter(|op| is_streamed(op.cost_ms["tpu"].unwrap()));
        streamed.inspect(|op| assert_eq!(op.usage.unwrap().bound, Bound::Link)).count()
    };
    for (placed, streamed) in [(3, 0), (4, 1), (6, 3)] {
        let (tight, roomy) = (on(placed, 3 * LAYER + 2048), on(placed, 100 * LAYER));
        assert_eq!([waiting(&tight), waiting(&roomy)], [streamed, 0]);
        // A layer computes while its weights arrive.
        let hidden = tight.ops[0].usage.unwrap().cycles as f64 / 500e3;
        let expected = streamed as f64 * (LAYER as f64 / 27e3 - hidden);
        assert!((tight.predicted_ms - roomy.predicted_ms - expected).abs() < 1e-4, "{placed}");
    }
}

#[test]
fn a_layer_too_large_to_cache_stays_on_the_host_of_a_slow_link() {
    let model = layers(ROWS, &[1024, 1024, 1024, 1024]);
    let all = plan(&model, "coral-usb2", 1 << 30, &request("optimal", &[]));
    assert!(all.optimal && all.ops.iter().all(|op| op.device.as_deref() == Some("tpu")));

    let model = layers(1, &[2048, 2048, 2048, 32768]);
    let best = plan(&model, "coral-pcie", 9 << 20, &request("optimal", &[]));
    let devices: Vec<_> = best.ops.iter().map(|op| op.device.as_deref().unwrap()).collect();
    assert_eq!(devices, ["tpu", "tpu", "cpu"]);
    let unaided = plan(&model, "coral-pcie", 9 << 20, &request("runtime", &[]));
    assert_close(best.baselines.runtime_ms.unwrap(), unaided.predicted_ms);
    assert!(unaided.predicted_ms > 2.0 * best.predicted_ms);
}

#[test]
fn a_rewritten_layer_waits_for_its_weights_too() {
    const LAYER: u64 = 1 << 20;
    let mut b = Builder::new(Dialect::Tflite);
    let (x, weight) = (b.input("x", I8, &[2, 1024]), b.weight(I8, &[1024, 1024]));
    let y = b.op("FULLY_CONNECTED", &[x, weight]).output_as(I8, &[2, 1024]);
    for value in [x, weight, y] {
        let scale = Quantization::Affine { scales: vec![0.5], zero_points: vec![0], axis: None };
        b.value(value).declared.quantization = Some(scale.into());
    }
    let model = workload(b.finish(&[y]));
    let [tight, roomy] = [1, 2 * LAYER].map(|bytes| {
        let cache = format!("tpu.memory.parameter_cache={bytes}B");
        let rules = "tpu.runtime.support={ unlisted = 'accept', ops.FULLY_CONNECTED = false }";
        let table =
            model.price(&system("coral-usb2", &["tpu.runtime.support=unset", rules, &cache])).unwrap();
        place(&model, &table, &request("optimal", &["index:0=tpu"])).unwrap()
    });
    assert_eq!([tight.rewrites.len(), roomy.rewrites.len()], [1, 1]);
    let streaming_ms = LAYER as f64 / 27e3;
    assert!((tight.predicted_ms - roomy.predicted_ms) / streaming_ms > 0.95);
}

#[test]
fn the_best_plan_fills_the_cache_and_leaves_the_rest_to_the_host() {
    // As in a vision model, each layer has as many weights as the last and half the positions.
    let mut b = Builder::new(Dialect::Tflite);
    let mut x = b.input("x", I8, &[1024, 1024]);
    for rows in [1024, 512, 256, 128, 64, 32, 16] {
        let (begin, size, weight) =
            (b.ints(&[0, 0]), b.ints(&[rows as i64, 1024]), b.weight(I8, &[1024, 1024]));
        x = b.op("SLICE", &[x, begin, size]).output_as(I8, &[rows, 1024]);
        x = b.op("BATCH_MATMUL", &[x, weight]).output_as(I8, &[rows, 1024]);
    }
    let model = workload(b.finish(&[x]));
    let price = |request: &Request| plan(&model, "coral-pcie", 5 << 20, request).predicted_ms;
    let prefixes: Vec<_> = (0..=14).map(|first| price(&placement((0..14).map(|op| op < first)))).collect();
    let cheapest = prefixes.iter().copied().fold(f64::INFINITY, f64::min);
    assert!(1.2 * cheapest < prefixes[0].min(prefixes[14]), "{prefixes:?}");
    // The search is not exact here.
    assert!(price(&request("optimal", &[])) < 1.03 * cheapest);
}

#[test]
fn no_placement_beats_the_bound_and_more_room_slows_no_op() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut overflowed = 0;
    for _ in 0..12 {
        let widths: Vec<u64> = (0..5).map(|_| random.u64(200..3000)).collect();
        let (model, cache) = (layers(random.u64(1..ROWS), &widths), random.u64(1 << 20..6 << 20));
        let name = random.choice(["coral-usb2", "coral-pcie"]).unwrap();
        let system =
            system(name, &["tpu.runtime.support=unset", &format!("tpu.memory.parameter_cache={cache}B")]);
        let table = model.price(&system).unwrap();
        let best = place(&model, &table, &request("optimal", &[])).unwrap();
        overflowed += usize::from(!best.optimal);
        for mask in 0..16 {
            let other = place(&model, &table, &placement((0..4).map(|op| mask >> op & 1 == 1))).unwrap();
            assert!(
                !other.exceeded_limits.is_empty() || best.lower_bound_ms <= other.predicted_ms,
                "{widths:?}"
            );
        }
        assert!(best.predicted_ms <= best.baselines.host_ms.unwrap().min(best.baselines.runtime_ms.unwrap()));

        let [less, more] = [cache, cache + random.u64(..4 << 20)]
            .map(|cache| plan(&model, name, cache, &request("runtime", &[])));
        assert!(
            less.ops.iter().zip(&more.ops).all(|(less, more)| more.cost_ms["tpu"] <= less.cost_ms["tpu"])
        );
    }
    assert!(overflowed > 0);
}
