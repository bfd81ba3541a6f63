//! Sound inputs to start from, out of the project's fixtures and examples.

use opsplit::formats::{Format, MlirOptions, fixtures, read_bytes, write_mlir};
use opsplit::graph::{Data, Model};
use opsplit::targets::catalogue;
use opsplit::{Objective, Policy, Request, System};
use serde_json::json;

use super::{Reader, Rig, samples};

pub const MODELS: [&str; 4] = ["keypoints.tflite", "loop.tflite", "branch.onnx", "loop.mlir"];

pub fn models() -> [Vec<u8>; 4] {
    [
        fixtures::tflite(&keypoints()),
        fixtures::tflite(&samples::tflite()),
        fixtures::onnx(&samples::onnx()),
        samples::STABLEHLO.into(),
    ]
}

pub fn systems() -> Vec<System> {
    catalogue().unwrap().iter().map(|listed| System::load(&listed.name, &[]).unwrap()).collect()
}

/// The example, without its weights.
fn keypoints() -> Model {
    let file = include_bytes!("../../../examples/keypoints.tflite");
    let mut model = read_bytes(&file[..], Format::Tflite).unwrap();
    for value in model.functions.values_mut().flat_map(|function| function.values.values_mut()) {
        if matches!(&value.data, Some(Data::Raw(bytes)) if bytes.len() > 64) {
            value.data = Some(Data::Unread);
        }
    }
    model
}

fn printed(model: &Model) -> Vec<u8> {
    let mut text = Vec::new();
    write_mlir(model, &mut text, MlirOptions { elide_constants: true }).unwrap();
    text
}

impl Rig {
    pub fn seeds(&self, reader: Reader) -> Vec<Vec<u8>> {
        let [example, tflite, onnx, stablehlo] = models();
        match reader {
            Reader::Tflite => vec![example, tflite],
            Reader::Onnx => vec![onnx],
            Reader::Mlir => {
                vec![stablehlo, samples::TFL.into(), printed(&keypoints()), printed(&samples::onnx())]
            }
            Reader::Target => {
                let extending = |system: &System| {
                    format!(
                        "version = 1\nextends = \"{}\"\n[devices.{}]\nclock = \"2 GHz\"\n",
                        system.name, system.host
                    )
                };
                let written = [
                    include_str!("../../../targets/tests/version-1.toml"),
                    include_str!("../../../targets/catalogue/systems/generic-npu.toml"),
                    include_str!("../../../targets/catalogue/systems/tac.toml"),
                    include_str!("../../../examples/plugins/npu.toml"),
                ];
                let texts = self.systems.iter().flat_map(|system| [system.to_toml(), extending(system)]);
                texts.chain(written.map(String::from)).map(String::into_bytes).collect()
            }
            Reader::Problem => problems().map(|problem| format!("{problem:#}").into()).into(),
            Reader::Plan => self.plans(),
        }
    }

    fn plans(&self) -> Vec<Vec<u8>> {
        let mut plans = vec![include_bytes!("../../../tests/stored/plan-1.json").into()];
        let requests = [
            ("laptop", Policy::Only("gpu".into()), Objective::Overlap),
            ("android-litert", Policy::Optimal, Objective::Latency),
            ("tpu-v5e-x4", Policy::Optimal, Objective::Throughput),
        ];
        for (system, policy, objective) in requests {
            let system = self.systems.iter().find(|own| own.name == system).unwrap();
            let request = Request { policy, objective, ..Request::default() };
            let made = self.workloads.iter().filter_map(|workload| workload.plan(system, &request).ok());
            plans.extend(made.map(|plan| serde_json::to_vec_pretty(&plan).unwrap()));
        }
        plans
    }
}

/// One in our own format, and one in that of the public workloads.
fn problems() -> [serde_json::Value; 2] {
    let pairs = (0..3).flat_map(|from| (0..3).map(move |to| (from, to))).filter(|(from, to)| from != to);
    let links = pairs.map(|(from, to)| json!({"from": from, "to": to, "latency_ns": 5, "gb_per_s": 8}));
    let op = |cost_ns, inputs, output| json!({"cost_ns": cost_ns, "inputs": inputs, "outputs": [output]});
    let own = json!({
        "version": 1,
        "devices": [
            {"name": "cpu", "launch_ns": 0},
            {"name": "gpu", "launch_ns": 50, "max_partitions": 2},
            {"name": "tpu", "launch_ns": 9, "capacity_bytes": 900},
        ],
        "links": links.collect::<Vec<_>>(),
        "tensors": [{"bytes": 807}, {"bytes": 400, "constant": true}, {"bytes": 41}, {"bytes": 40}, {"bytes": 64}, {"bytes": 4}],
        "ops": [
            op([Some(900), Some(10), Some(4)], [0, 1], 2),
            op([Some(20), None, Some(70)], [2, 2], 3),
            op([Some(500), Some(90), None], [2, 0], 4),
            op([Some(300), Some(30), Some(8)], [3, 4], 5),
        ],
        "outputs": [5],
    });
    let node = |id: u32| {
        json!({
            "id": id, "cpuLatency": 100, "fpgaLatency": 2.5, "size": 5, "supportedOnFpga": 1,
            "colorClass": id % 4, "isBackwardNode": 0,
        })
    };
    let edge = |(from, to)| json!({"sourceId": from, "destId": to, "cost": 1.5});
    let workload = json!({
        "maxFPGAs": 2, "maxCPUs": 1, "maxSizePerFPGA": 20,
        "nodes": ([1, 2, 3, 4, 5].map(node)), "edges": ([(1, 2), (1, 3), (2, 4), (3, 4), (4, 5)].map(edge)),
    });
    [own, workload]
}
