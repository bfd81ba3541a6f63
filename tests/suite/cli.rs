//! The command, on real files.

use std::path::Path;
use std::process::{Command, Output};

use opsplit::Plan;
use opsplit::formats::fixtures;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, DeclaredDim, Dialect, Model};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::assert_coherent;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/keypoints.tflite");

/// A scratch folder to run the command in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("example.tflite", std::fs::read(EXAMPLE).unwrap());
        folder.write("dense.onnx", fixtures::onnx(&dense("act")));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn run(&self, words: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_opsplit"))
            .args(words.split(' '))
            .current_dir(self.path())
            .output()
            .unwrap()
    }

    #[track_caller]
    pub fn text(&self, words: &str) -> String {
        let output = self.run(words);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{words} --json"))).unwrap()
    }

    #[track_caller]
    pub fn plan(&self, words: &str) -> Plan {
        Plan::from_json(&self.text(&format!("plan {words} --json"))).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, words: &str, status: i32, expected: &str) {
        let output = self.run(words);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{words}: {message}");
        assert!(message.starts_with("error: ") && message.contains(expected), "{words}: {message}");
    }
}

/// `x[batch, seq, 8]` through a matrix product and an activation.
pub fn dense(activation: &str) -> Model {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[1, 1, 8]);
    let dims = [DeclaredDim::Named("batch".into()), DeclaredDim::Named("seq".into()), DeclaredDim::Fixed(8)];
    b.value(x).declared.shape = Some(dims.to_vec());
    let weights = b.weight(F32, &[8, 16]);
    let product = b.op("MatMul", &[x, weights]).name("product").output();
    let result = b.op("Relu", &[product]).name(activation).output();
    b.finish(&[result])
}

#[test]
fn the_example_plans_on_every_built_in_system_under_every_policy() {
    let folder = Folder::new();
    let model = opsplit::formats::read(Path::new(EXAMPLE)).unwrap();
    for system in folder.json("targets")["systems"].as_array().unwrap() {
        let [name, accelerator] = [&system["name"], &system["devices"][1]].map(|text| text.as_str().unwrap());
        let best = folder.plan(&format!("example.tflite --system {name}"));
        assert_coherent(&model, &best);
        for policy in ["runtime".to_owned(), format!("only:{accelerator}")] {
            let plan = folder.plan(&format!("example.tflite --system {name} --policy {policy}"));
            assert_coherent(&model, &plan);
            assert!(
                best.predicted_ms <= plan.predicted_ms || !plan.exceeded_limits.is_empty(),
                "{name} {policy}"
            );
        }
    }
}

#[test]
fn the_summary_gives_the_verdict_the_baselines_and_the_refusals() {
    let text = Folder::new().text("plan example.tflite --system android-litert");
    for expected in
        ["24 ops", "proven optimal", "cpu only", "LiteRT's own", "part_0", "gpu refuses GATHER_ND (1 op)"]
    {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
}

#[test]
fn inspect_counts_work_at_the_sizes_given() {
    let folder = Folder::new();
    for sizes in ["--dim batch=2 --dim seq=5", "--shape x=2x5x8", "--shape x=2X5X8", "--shape x=[2,5,8]"] {
        let found = folder.json(&format!("inspect dense.onnx {sizes}"));
        assert_eq!([&found["ops"], &found["macs"], &found["parameters"]], [2, 2 * 5 * 8 * 16, 8 * 16]);
        assert_eq!(found["tensors"]["act"], json!({"dtype": "f32", "shape": [2, 5, 16]}));
    }
    assert_eq!(folder.json("inspect dense.onnx --dim seq=0")["macs"], 0);
}

#[test]
fn a_placement_file_reprices_a_plan_however_it_was_saved() {
    let folder = Folder::new();
    let plan = folder.plan("example.tflite");
    let devices =
        serde_json::to_string_pretty(&plan.ops.iter().map(|op| &op.device).collect::<Vec<_>>()).unwrap();
    for saved in [devices.clone(), format!("\u{feff}{}", devices.replace('\n', "\r\n").to_uppercase())] {
        folder.write("placement.json", saved);
        assert_eq!(folder.plan("example.tflite --placement placement.json").predicted_ms, plan.predicted_ms);
    }
}

#[test]
fn a_printed_system_plans_like_the_built_in_one_and_can_be_changed() {
    let folder = Folder::new();
    folder.write("mine.toml", folder.text("targets laptop"));
    let time = |more: &str| folder.plan(&format!("example.tflite --policy only:gpu{more}")).predicted_ms;
    assert_eq!(time(" --system mine.toml"), time(""));
    assert!(time(" --set gpu.memory.bandwidth=4x") < time(""));
}

#[test]
fn solve_places_a_users_own_costs() {
    let folder = Folder::new();
    let link = |from, to| json!({"from": from, "to": to, "latency_ns": 5, "gb_per_s": 8});
    let problem = json!({
        "devices": [{"name": "cpu", "launch_ns": 0}, {"name": "gpu", "launch_ns": 50}],
        "links": [link(0, 1), link(1, 0)],
        "tensors": [{"bytes": 800}, {"bytes": 80}, {"bytes": 8}],
        "ops": [
            {"cost_ns": [900, 100], "inputs": [0], "outputs": [1]},
            {"cost_ns": [7, null], "inputs": [1], "outputs": [2]},
        ],
        "outputs": [2],
    });
    folder.write("problem.json", problem.to_string());
    let answer = folder.json("solve problem.json");
    assert_eq!([&answer["total_ns"], &answer["lower_bound_ns"]], [105 + 50 + 100 + 15 + 7; 2]);
    assert_eq!(answer["partitions"], json!([{"device": "gpu", "ops": [0]}, {"device": "cpu", "ops": [1]}]));
    assert!(folder.text("solve problem.json").starts_with("277 ns in 2 partitions: proven optimal"));
}

#[test]
fn bad_input_gets_one_error_and_leaves_no_file() {
    let folder = Folder::new();
    folder.write("cut.tflite", &std::fs::read(EXAMPLE).unwrap()[..5000]);
    folder.write("page.onnx", "<!DOCTYPE html><title>Not found</title>");
    folder.write("short.json", r#"["cpu"]"#);
    let mut cyclic = dense("act");
    let main = cyclic.functions.values_mut().next().unwrap();
    let result = main.outputs[0];
    main.ops.values_mut().next().unwrap().inputs[0] = Some(result);
    folder.write("cycle.onnx", fixtures::onnx(&cyclic));
    let files = || std::fs::read_dir(folder.path()).unwrap().count();
    let before = files();

    let cases = [
        ("absent.onnx", "absent.onnx"),
        ("cut.tflite", "cut.tflite"),
        ("page.onnx", "page.onnx"),
        ("cycle.onnx --dim seq=1", "cycle"),
        ("dense.onnx", "--dim seq="),
        ("dense.onnx --dim sq=4", "seq"),
        ("dense.onnx --shape x=1x4x9", "dense.onnx"),
        ("dense.onnx --shape x=1x-4x8", "`-4` is not a whole number"),
        ("example.tflite --entry other", "other"),
        ("example.tflite --system lpatop", "laptop"),
        ("example.tflite --policy only:npu", "no device `npu`"),
        ("example.tflite --pin type:GATHER_ND=gpu", "gpu refuses"),
        ("example.tflite --placement short.json", "24 ops"),
        ("example.tflite --placement short.json -o short.json", "one of the inputs"),
        ("example.tflite --set gpu.memory.bandwith=2x", "bandwidth"),
        ("example.tflite -o plan.xyz", "plan.xyz"),
    ];
    for (words, expected) in cases {
        folder.assert_fails(&format!("plan {words} -o plan.json"), 1, expected);
    }
    folder.assert_fails("plan example.tflite -o absent/plan.json", 1, "cannot write absent/plan.json");
    folder.assert_fails("solve short.json", 1, "short.json");
    assert_eq!(files(), before);
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::new();
    folder.assert_fails("plan", 2, "<MODEL>");
    folder.assert_fails("plan example.tflite --policy fastest", 2, "only:DEVICE");
    folder.assert_fails("plan example.tflite --pin stem", 2, "OPS=DEVICE");
    folder.assert_fails("plan example.tflite --policy runtime --placement p.json", 2, "cannot be used with");
}

#[test]
fn names_from_a_model_cannot_drive_the_terminal() {
    let folder = Folder::new();
    let name = "\u{1b}[2Jgone\r";
    folder.write("odd.onnx", fixtures::onnx(&dense(name)));
    for command in ["plan", "inspect"] {
        assert!(folder.text(&format!("{command} odd.onnx --dim seq=1 --ops")).contains(r"\u{1b}[2Jgone\r"));
    }
    assert_eq!(folder.plan("odd.onnx --dim seq=1").ops[1].name, name);
}
