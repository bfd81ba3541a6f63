//! What fuzzing found.

use opsplit::formats::fixtures;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect};
use serde_json::json;

use crate::cli::Folder;

#[test]
fn costs_that_overflow_are_refused_before_a_baseline_adds_them() {
    let folder = Folder::new();
    let huge = "tensor<72057594037927936xf32>";
    let op =
        |name: &str, from: usize| format!("%{} = \"tfl.{name}\"(%{from}) : ({huge}) -> {huge}\n", from + 1);
    let ops = [op("relu", 0), op("skip_gram", 1), op("relu", 2)].concat();
    folder
        .write("huge.mlir", format!("func.func @main(%0: {huge}) -> {huge} {{\n{ops}return %3 : {huge}\n}}"));
    for system in ["tac", "laptop", "android-litert"] {
        folder.assert_fails(&format!("plan huge.mlir --system {system}"), 1, "three days");
    }
}

#[test]
fn a_signature_can_name_only_inputs() {
    let mut b = Builder::new(Dialect::Tflite);
    let (x, one) = (b.input("x", F32, &[4]), b.floats(&[1], &[1.0]));
    let y = b.op("ADD", &[x, one]).output_as(F32, &[4]);
    let mut model = b.finish(&[y]);
    model.entries[0].input_aliases = vec![("alias".into(), x)];
    model.entries[0].name = "serve".into();
    let file = fixtures::tflite(&model);
    // The writer states only real inputs, so each zero in the file is changed in turn.
    let mut read = 0;
    for at in (0..file.len()).filter(|&at| file[at] == 0) {
        let mut changed = file.clone();
        changed[at] = 1;
        let Ok(model) = opsplit::formats::read_bytes(changed, opsplit::formats::Format::Tflite) else {
            continue;
        };
        for entry in &model.entries {
            let inputs = &model.functions[entry.function].inputs;
            assert!(entry.input_aliases.iter().all(|(_, value)| inputs.contains(value)), "byte {at}");
        }
        read += 1;
    }
    assert!(read > 0);
}

#[test]
fn a_plan_with_a_position_out_of_range_is_not_read() {
    let folder = Folder::new();
    let mut plan = folder.json("plan example.tflite --system android-litert");
    let part = &plan["partitions"][0];
    plan["bodies"] = json!([{"graph": 0, "name": "body", "runs": 1, "partitions": [part], "transfers": []}]);
    folder.write("plan.json", plan.to_string());
    folder.text("simulate plan.json");
    for (pointer, value) in [
        ("/transfers/0/before", json!(2)),
        ("/partitions/0/ops/0", json!(24)),
        ("/bodies/0/partitions/0/ops/0", json!(u64::MAX)),
        ("/devices", json!([])),
    ] {
        let mut edited = plan.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        folder.write("plan.json", edited.to_string());
        folder.assert_fails("simulate plan.json", 1, "the plan is damaged");
    }
}

#[test]
fn a_constant_with_an_operand_is_refused() {
    let folder = Folder::new();
    let model = r#"func.func @main(%0: tensor<4xf32>) -> tensor<4xf32> {
  %1 = "tfl.pseudo_const"(%0) {value = dense<1.0> : tensor<4xf32>} : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "tfl.relu"(%1) : (tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}"#;
    folder.write("constant.mlir", model);
    for verb in ["opt", "plan"] {
        folder.assert_fails(&format!("{verb} constant.mlir"), 1, "is a constant, but has operands");
    }
}
