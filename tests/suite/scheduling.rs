//! Memory limits, overlap and pipelines on whole models, worked out by hand.

use opsplit::costs::{CostTable, Layer, ParameterCache, Time};
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect};
use opsplit::schedule::{Stream, simulate};
use opsplit::targets::Form;
use opsplit::{Objective, Plan, Request, Workload};
use serde_json::Value;

use crate::cli::Folder;
use crate::common::{assert_close, device_of, place, request, table, workload};

const WEIGHT: u64 = 64 * 64 * 4;
const ACTIVATION: u64 = 64 * 4;

/// Four products in a row, `p0` to `p3`. If `is_tied`, the last has the first one's weights.
fn chain(is_tied: bool) -> Workload {
    let mut b = Builder::new(Dialect::Onnx);
    let mut x = b.input("x", F32, &[1, 64]);
    let weights = [(); 4].map(|()| b.weight(F32, &[64, 64]));
    for layer in 0..4 {
        let weight = weights[if is_tied { layer % 3 } else { layer }];
        x = b.op("MatMul", &[x, weight]).name(&format!("p{layer}")).output();
    }
    workload(b.finish(&[x]))
}

/// Every op takes 1,000 µs on the cpu and 100 elsewhere.
fn costs(model: &Workload, devices: usize) -> CostTable {
    table(model, devices, |_, device| Some(if device == 0 { 1000 } else { 100 }))
}

fn aiming(objective: Objective) -> Request {
    Request { objective, ..Request::default() }
}

fn period_ms(plan: &Plan) -> f64 {
    plan.schedule.as_ref().unwrap().period_ms
}

fn ops_on(plan: &Plan, device: &str) -> usize {
    plan.ops.iter().filter(|op| op.device.as_deref() == Some(device)).count()
}

#[test]
fn a_shared_constant_counts_on_each_device_that_reads_it() {
    let model = chain(true);
    let weights = |pins| {
        let plan = place(&model, &costs(&model, 2), &request("optimal", pins)).unwrap();
        assert_eq!(plan.memory[1].activation_bytes, 2 * ACTIVATION);
        [plan.memory[0].weight_bytes, plan.memory[1].weight_bytes]
    };
    assert_eq!(weights(&[]), [0, 3 * WEIGHT]);
    assert_eq!(weights(&["p3=cpu"]), [WEIGHT, 3 * WEIGHT]);
}

#[test]
fn a_model_that_is_too_big_for_a_device_is_split_under_every_objective() {
    let model = chain(false);
    let mut table = costs(&model, 2);
    table.devices[1].capacity = Some(3 * WEIGHT);
    for objective in [Objective::Latency, Objective::Overlap, Objective::Throughput] {
        let plan = model.place(&table, &aiming(objective)).unwrap();
        assert_eq!((ops_on(&plan, "gpu"), plan.baselines.runtime_ms), (2, None));
        assert!(plan.fits() && plan.lower_bound_ms <= plan.predicted_ms);
    }
    // The bound knows that a quarter of the weights, at least, stay on the cpu.
    assert!(place(&model, &table, &Request::default()).unwrap().lower_bound_ms > 1.0);

    let asked = place(&model, &table, &request("only:gpu", &[])).unwrap();
    assert_eq!(asked.memory[1].excess_bytes(), WEIGHT + 2 * ACTIVATION);
}

#[test]
fn a_model_that_fits_nowhere_says_by_how_much() {
    let model = chain(false);
    let mut table = costs(&model, 1);
    table.devices[0].capacity = Some(4 * WEIGHT);
    let error = place(&model, &table, &Request::default()).unwrap_err();
    assert!(error.contains(&format!("needs {} bytes more on cpu", 2 * ACTIVATION)), "{error}");
}

#[test]
fn a_plan_without_room_for_a_pipelines_buffers_runs_in_sequence() {
    let model = chain(false);
    let mut table = costs(&model, 2);
    table.devices[1].capacity = Some(4 * WEIGHT + 2 * ACTIVATION);
    let plan = place(&model, &table, &aiming(Objective::Throughput)).unwrap();
    assert_close(period_ms(&plan), 0.42);
    assert!(plan.fits() && plan.assumptions[0].text.contains("do not fit"));
}

#[test]
fn branches_overlap() {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[4]);
    let branches = ["Exp", "Tanh"].map(|op| b.op(op, &[x]).name(op).output());
    let model = workload(b.finish(&branches));
    let plan = model.place(&table(&model, 2, |_, _| Some(100)), &aiming(Objective::Overlap)).unwrap();
    assert_ne!(device_of(&plan, "Exp"), device_of(&plan, "Tanh"));
    assert_close(plan.predicted_ms, f64::from(5 + 10 + 100 + 5) / 1e3);
    assert_eq!(plan.baselines.best_ms, Some(0.2));

    let tasks = plan.schedule.unwrap().tasks;
    let on_host = tasks.iter().find(|task| task.device == "cpu" && task.from.is_none()).unwrap();
    assert_eq!((on_host.slack_ms, on_host.cost_ms["gpu"]), (0.02, Some(0.11)));
}

#[test]
fn a_loop_that_uses_another_device_keeps_the_plan_in_sequence() {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[1, 64]);
    let body = b.body("step", |b| {
        let [_, going, carried] = ["trip", "going", "carried"].map(|name| b.parameter(name));
        let weight = b.weight(F32, &[64, 64]);
        vec![going, b.op("MatMul", &[carried, weight]).name("product").output()]
    });
    let operands = [b.int(8), b.boolean(true), x];
    let result = b.op("Loop", &operands).body(body).output();
    let model = workload(b.finish(&[result]));
    let mut table =
        table(&model, 2, |op, device| [Some(1000), (op.op().name == "product").then_some(1)][device]);

    let plan = place(&model, &table, &aiming(Objective::Overlap)).unwrap();
    assert_eq!((plan.memory[1].weight_bytes, Some(plan.predicted_ms)), (WEIGHT, plan.baselines.best_ms));
    assert_eq!(plan.schedule.unwrap().objective, Objective::Latency);

    table.devices[1].capacity = Some(WEIGHT);
    assert_eq!(device_of(&place(&model, &table, &Request::default()).unwrap(), "product"), Some("cpu"));
}

#[test]
fn a_pipeline_is_cut_where_the_caches_hold_the_weights() {
    let model = chain(false);
    // On the floors, `p0` alone would balance the other three.
    let mut table =
        table(&model, 2, |op, device| Some([10_000, if op.op().name == "p0" { 300 } else { 100 }][device]));
    let plan =
        |table: &CostTable| model.place(&table.with_accelerators(2), &aiming(Objective::Throughput)).unwrap();
    table.devices[1].max_partitions = Some(1);
    assert_close(period_ms(&plan(&table)), 0.31);

    let instance = model.analysis().main;
    let ops = model.analysis().instances[instance].order.iter();
    let layers =
        ops.map(|&op| Layer { instance, op, weight_bytes: WEIGHT, working_bytes: 0, busy: Time::ZERO });
    table.caches.push(ParameterCache {
        device: 1,
        bytes: 2 * WEIGHT,
        ps_per_byte: 1e5,
        layers: layers.collect(),
    });
    let cached = plan(&table);
    assert_eq!([ops_on(&cached, "gpu"), ops_on(&cached, "gpu_2")], [2, 2]);
    assert_close(period_ms(&cached), 0.41);

    // One device streams what it cannot keep, so that does not count against its capacity.
    table.devices[1].capacity = Some(3 * WEIGHT);
    let alone = place(&model, &table, &Request::default()).unwrap();
    assert_eq!((alone.memory[1].weight_bytes, alone.memory[1].streamed_bytes), (2 * WEIGHT, 2 * WEIGHT));
}

#[test]
fn a_rate_takes_the_fewest_accelerators() {
    let model = chain(false);
    let accelerators = |rate| {
        let plan = model.place_for_rate(&costs(&model, 2), Form::Single, &Request::default(), rate);
        plan.map(|plan| plan.devices.len() - 1).map_err(|error| error.to_string())
    };
    assert_eq!([250.0, 2400.0, 4700.0, 9000.0].map(accelerators), [0, 1, 2, 4].map(Ok));
    let cores = model.place_for_rate(&costs(&model, 1), Form::Single, &Request::default(), 490.0).unwrap();
    assert_eq!([ops_on(&cores, "cpu"), ops_on(&cores, "cpu_2")], [2, 2]);
    assert!(accelerators(1e4).unwrap_err().contains("9090.9 a second, with 4"));
}

#[test]
fn a_schedule_of_files_passes_every_tensor_through_the_host() {
    let model = chain(false);
    let pins = request("optimal", &["p0=gpu", "p1=gpu", "p2=tpu", "p3=gpu"]);
    for objective in [Objective::Latency, Objective::Throughput] {
        let plan = model.place_split(&costs(&model, 3), &Request { objective, ..pins.clone() }).unwrap();
        let schedule = plan.schedule.as_ref().unwrap();
        assert_eq!(schedule.tasks.len(), plan.partitions.len() + plan.transfers.len());
        assert!(
            schedule
                .tasks
                .iter()
                .all(|task| task.from.as_ref().is_none_or(|from| from == "cpu" || task.device == "cpu"))
        );
        assert_close(plan.predicted_ms, f64::from(400 + 3 * (10 + 5 + 5)) / 1e3);
        let one = Stream { requests: 1.try_into().unwrap(), in_flight: None, interval_ms: None };
        assert_close(simulate(schedule, &one).unwrap().total_ms, plan.predicted_ms);
    }
}

#[test]
fn a_throttled_device_loses_its_ops_without_new_pricing() {
    let model = chain(false);
    let mut table = costs(&model, 2);
    table.throttle(1, 2.0);
    assert_close(place(&model, &table, &Request::default()).unwrap().predicted_ms, 0.82);
    table.throttle(1, 5.0);
    assert_eq!(ops_on(&place(&model, &table, &Request::default()).unwrap(), "gpu"), 0);
}

#[test]
fn the_command_plans_replays_and_traces_a_pipeline() {
    let folder = Folder::new();
    let plan = folder
        .plan("example.tflite --system android-litert --objective Throughput --accelerators 2 -o plan.json");
    assert_eq!(plan.devices[2].name, "gpu_2");
    assert_close(folder.json("simulate plan.json")["total_ms"].as_f64().unwrap(), plan.predicted_ms);
    let rate =
        folder.json("simulate plan.json --requests 1000 --trace trace.json")["per_second"].as_f64().unwrap();
    assert!((0.99..=1.000_001).contains(&(rate * period_ms(&plan) / 1e3)));

    let trace: Value = serde_json::from_str(&folder.read("trace.json")).unwrap();
    let runs = trace.as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    assert_eq!(runs.count(), 1000 * plan.schedule.unwrap().tasks.len());

    assert!(
        folder.text("plan example.tflite --system android-litert --rate 1").contains("with 0 accelerators")
    );
    folder.assert_fails("plan example.tflite --rate 0", 2, "positive number");
    folder.assert_fails("plan example.tflite --rate 5 --objective overlap", 1, "plans for throughput");
    folder.assert_fails("plan example.tflite --objective speed", 2, "throughput");
    folder.assert_fails("simulate plan.json --trace plan.json", 1, "one of the inputs");
    folder.write("old.json", include_str!("../stored/plan-1.json"));
    folder.assert_fails("simulate old.json", 1, "no schedule");
}

#[test]
fn a_view_keeps_its_source_alive_and_takes_room_only_in_another_partition() {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[1, 64]);
    let weight = b.weight(F32, &[64, 256]);
    let wide = b.op("MatMul", &[x, weight]).output();
    let same = b.op("Identity", &[wide]).output();
    let flat = b.op("Flatten", &[same]).name("flat").output();
    let weight = b.weight(F32, &[256, 128]);
    let result = b.op("MatMul", &[flat, weight]).output();
    let model = workload(b.finish(&[result]));
    let peak = |pins| {
        place(&model, &costs(&model, 2), &request("only:gpu", pins)).unwrap().memory[0..2]
            .iter()
            .map(|device| device.activation_bytes / ACTIVATION)
            .collect::<Vec<_>>()
    };
    assert_eq!(peak(&[]), [2, 4 + 2]);
    assert_eq!(peak(&["flat=cpu"]), [4 + 4, 4 + 2]);
}
