//! A planner that has seen other scenarios answers as a fresh one does.

use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect};
use opsplit::targets::Form;
use opsplit::{Bindings, Objective, Planner, Scenario, System, Workload};

use crate::common::{request, workload};

/// With fusions, a folded op, an op to rewrite and one that GPUs refuse.
fn network() -> Workload {
    let mut b = Builder::new(Dialect::Onnx);
    let mut x = b.input("x", F32, &[1, 32, 64, 64]);
    for block in 0..6 {
        let stored = b.weight(F32, &[32, 32, 1, 1]);
        let filter = b.op("Neg", &[stored]).output();
        let product = b.op("Conv", &[x, filter]).output();
        let gate = b.op("Sigmoid", &[product]).output();
        let gated = b.op("Mul", &[product, gate]).output();
        let sum = b.op(["Add", "Sum", "Mod"][block % 3], &[gated, x]).output();
        x = b.op(["Relu", "Softsign"][block % 2], &[sum]).output();
    }
    let pads = b.ints(&[0, 0, 1, 1, 0, 0, 1, 1]);
    let padded = b.op("Pad", &[x, pads]).attr("mode", "reflect").output();
    workload(b.finish(&[padded]))
}

fn assert_agrees(workload: &Workload, systems: &[(&str, &[&str])]) {
    let (mut planner, mut rng) = (Planner::new(workload), fastrand::Rng::with_seed(1));
    let mut tables = Vec::new();
    let load = |&(name, set): &(&str, &[&str])| {
        System::load(name, &Vec::from_iter(set.iter().map(ToString::to_string))).unwrap()
    };
    let systems: Vec<_> = systems.iter().map(load).collect();
    // Each system follows the first, of which most are variations, and then one at random.
    for (round, system) in systems.iter().flat_map(|system| [&systems[0], system, system]).enumerate() {
        let system = if round % 3 == 2 { rng.choice(&systems).unwrap() } else { system };
        let mut scenario = Scenario::new(system.clone(), request(["optimal", "runtime"][round % 5 / 4], &[]));
        scenario.request.objective =
            [Objective::Overlap, Objective::Throughput].get(round % 11).copied().unwrap_or_default();
        scenario
            .request
            .pins
            .extend((round % 4 == 1).then(|| format!("index:1={}", system.host).parse().unwrap()));
        scenario.request.through_host = round % 7 == 3;
        if round % 8 == 7 {
            scenario.system.form = Form::Split;
        }
        let table = planner.price(&scenario).unwrap();
        assert!(table == scenario.price(workload).unwrap(), "round {round}");
        let fresh = scenario.place(workload, &table).unwrap();
        assert!(planner.place(&scenario, &table).unwrap() == fresh, "round {round}");
        assert_eq!(planner.totals(&scenario, &table).unwrap(), fresh.totals(), "round {round}");
        if round % 3 == 1 {
            assert!(!tables.contains(&table), "system {} changes nothing", round / 3);
            tables.push(table);
        }
    }
}

#[test]
fn it_follows_numbers_and_rules_of_an_onnx_runtime() {
    assert_agrees(
        &network(),
        &[
            ("laptop", &[]),
            ("laptop", &["gpu.memory.bandwidth=4x"]),
            ("laptop", &["cpu.cores=1"]),
            ("laptop", &["gpu.memory.capacity=1.2MB"]),
            ("laptop", &["gpu.memory.capacity=1.3MB"]),
            ("laptop", &["gpu.runtime.onnx.support.ops.Conv=false"]),
            ("laptop", &["gpu.runtime.onnx.computes_in.f32=f16"]),
            ("laptop", &["gpu.runtime.onnx.support.ops.Pad=false"]),
            ("laptop", &["gpu.runtime.onnx.support.ops.Pad=false", "gpu.runtime.onnx.rewrites=[]"]),
            ("laptop", &["cpu.runtime.onnx.folding.except=[\"Neg\"]"]),
            ("laptop", &["cpu.runtime.onnx.fusions.extra.patterns=[\"Sigmoid(Conv(x))\", \"Relu(Add(x))\"]"]),
            ("laptop", &["host=gpu"]),
            ("h100-ort", &[]),
            ("h100-ort", &["cpu.memory.bandwidth=2x"]),
            ("tpu-v5e-x4", &[]),
        ],
    );
}

#[test]
fn it_follows_tflite_systems() {
    assert_agrees(
        &Workload::open("examples/keypoints.tflite", &Bindings::default()).unwrap(),
        &[
            ("android-litert", &[]),
            ("android-litert", &["gpu.clock=0.25x"]),
            ("android-litert", &["gpu.runtime.tflite.support.ops.GATHER_ND=true"]),
            ("coral-usb3", &[]),
            ("tac", &[]),
            ("generic-npu", &[]),
        ],
    );
}
