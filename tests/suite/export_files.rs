//! The `export` command and `plan -o`: saved plans, and the files that they must leave alone.

use std::fs;

use fastrand::Rng;
use opsplit::formats::{WriteOptions, fixtures, write};
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect};
use opsplit::{Form, Manifest, Output, Plan, Workload};
use serde_json::{Value, json};

use crate::cli::{Folder, dense};

const DENSE: &str = "dense.onnx --dim seq=3 --pin act=gpu";

pub fn names(folder: &Folder, inside: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path().join(inside)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// `big.onnx`, with its weights in `big.onnx.data`.
fn with_external_data() -> Folder {
    let folder = Folder::new();
    let mut b = Builder::new(Dialect::Onnx);
    let operands = [b.input("x", F32, &[1024]), b.floats(&[1024], &[1.0; 1024])];
    let sum = b.op("Add", &operands).output();
    let options = WriteOptions { max_inline_bytes: 1000, ..WriteOptions::default() };
    write(&b.finish(&[sum]), &folder.path().join("big.onnx"), &options).unwrap();
    folder
}

#[test]
fn a_saved_plan_exports_what_planning_did_without_its_flags() {
    let folder = Folder::new();
    let text = folder.text(&format!("plan {DENSE} -o plan.json -o direct.onnx -o direct.mlir"));
    assert!(text.contains("session.layer_assignment_settings to gpu(=gpu);cpu(=cpu)"), "{text}");
    assert!(folder.read("direct.mlir").contains("tac.cost"));
    let exported = folder.json("export dense.onnx --plan plan.json -o later.onnx");
    assert_eq!(exported["form"], "annotated");
    let [direct, later] =
        ["direct.onnx", "later.onnx"].map(|name| fs::read(folder.path().join(name)).unwrap());
    assert_eq!(direct, later);
    assert_eq!(
        folder.plan("later.onnx --dim seq=3 --policy annotated -o again.onnx").ops[1].device.as_deref(),
        Some("gpu")
    );
}

#[test]
fn a_plan_refuses_another_model() {
    let folder = Folder::new();
    folder.text(&format!("plan {DENSE} -o plan.json"));
    let mut other = dense("act");
    other.functions.values_mut().flat_map(|function| function.ops.values_mut()).last().unwrap().type_name =
        "Tanh".into();
    folder.write("other.onnx", fixtures::onnx(&other));
    folder.assert_fails(
        "export other.onnx --plan plan.json -o out.onnx",
        1,
        "for another model, `dense.onnx`",
    );
}

#[test]
fn the_fingerprint_is_the_same_in_every_release() {
    assert_eq!(Folder::new().plan(DENSE).model.fingerprint.unwrap(), "e50e0d4f96a03d18");
}

#[test]
fn an_edited_plan_is_an_error() {
    let folder = Folder::new();
    let plan = folder.json(&format!("plan {DENSE} --pin product=cpu"));
    for (pointer, value, cause) in [
        ("/ops/1/device", json!("cpu"), "is not on `gpu`"),
        ("/partitions/0/ops", json!([]), "is in no partition"),
        ("/partitions/0/ops", json!([0, 0]), "placed twice"),
        ("/partitions/1/name", json!("part_0"), "repeated"),
        ("/devices/1/name", json!("gpu);cpu("), "not a device's name"),
        ("/model/sizes/dims/0/1", json!(4), "other input sizes"),
        ("/model/fingerprint", Value::Null, "does not record"),
        ("/ops", json!(3), "not an opsplit plan"),
    ] {
        let mut edited = plan.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        folder.write("plan.json", edited.to_string());
        folder.assert_fails("export dense.onnx --plan plan.json -o out.onnx", 1, cause);
    }
}

fn damage(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let position = rng.usize(..fields.len());
            damage(fields.values_mut().nth(position).unwrap(), rng);
        }
        Value::Array(items) if !items.is_empty() => {
            let (a, b) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match rng.u8(..8) {
                0 => drop(items.remove(a)),
                1 => items.swap(a, b),
                2 => items[a] = items[b].clone(),
                _ => damage(&mut items[a], rng),
            }
        }
        Value::Number(_) => *value = json!(rng.choice([0, 1, 2, 1 << 32, u64::MAX])),
        _ => *value = json!(rng.choice(["", "cpu", "gpu", "../x"])),
    }
}

#[test]
fn no_damaged_plan_panics() {
    let folder = Folder::new();
    let plan = folder.json("plan example.tflite --system android-litert --policy only:gpu");
    let mut exported = 0;
    for seed in 0..600 {
        let (mut damaged, rng) = (plan.clone(), &mut Rng::with_seed(seed));
        let key = rng.choice(["model", "devices", "deployment", "ops", "partitions", "partitions"]).unwrap();
        damage(&mut damaged[key], rng);
        let Ok(damaged) = Plan::from_json(&damaged.to_string()) else { continue };
        let Ok(workload) = Workload::open_for(folder.path().join("example.tflite"), &damaged) else {
            continue;
        };
        let (form, name) = [(Form::Outlined, "out.tflite"), (Form::Split, "parts")][seed as usize % 2];
        let output = Output::new(&folder.path().join(name), &[""; 0]).unwrap();
        exported += usize::from(workload.export(&damaged, form, &output, &WriteOptions::default()).is_ok());
    }
    assert!((1..400).contains(&exported), "{exported} were exported");
    assert_eq!(names(&folder, "."), ["dense.onnx", "example.tflite", "out.tflite", "parts"]);
}

#[test]
fn a_form_must_suit_the_output() {
    let folder = Folder::new();
    for (words, cause) in [
        ("-o out.onnx", "another format"),
        ("-o out.tflite --form annotated", "only ONNX"),
        ("-o out.tflite --form split", "is a folder"),
        ("-o plan.json -o out", "--form split"),
        ("-o missing/out.tflite", "no folder missing"),
    ] {
        folder.assert_fails(&format!("plan example.tflite {words}"), 1, cause);
    }
    assert_eq!(names(&folder, "."), ["dense.onnx", "example.tflite"]);
}

#[test]
fn a_folder_replaces_only_an_earlier_export() {
    let folder = Folder::new();
    folder.text(&format!("plan {DENSE} --pin product=cpu --form split -o parts/"));
    assert_eq!(
        names(&folder, "parts"),
        ["dense_segment_0_of_2.onnx", "dense_segment_1_of_2.onnx", "manifest.json"]
    );
    folder.assert_fails(
        "plan parts/dense_segment_0_of_2.onnx --dim seq=3 --form split -o parts",
        1,
        "holds the input",
    );

    let again = "plan dense.onnx --dim seq=3 --policy only:cpu --set form=split -o parts";
    folder.text(again);
    assert_eq!(names(&folder, "parts"), ["dense_segment_0_of_1.onnx", "manifest.json"]);
    let manifest: Manifest = serde_json::from_str(&folder.read("parts/manifest.json")).unwrap();
    assert_eq!((manifest.version, &manifest.parts[0].outputs[0].shape[..]), (1, &[1, 3, 16][..]));

    folder.write("parts/notes.txt", "mine");
    folder.assert_fails(again, 1, "it holds notes.txt");
    assert_eq!(names(&folder, "parts").len(), 3);
    assert_eq!(names(&folder, "."), ["dense.onnx", "example.tflite", "parts"]);
}

#[test]
fn a_data_file_replaces_only_that_of_the_replaced_model() {
    let folder = with_external_data();
    folder.write("taken.onnx.data", "mine");
    folder.assert_fails("plan big.onnx -o taken.onnx", 1, "in the way");
    assert_eq!(folder.read("taken.onnx.data"), "mine");

    for _ in 0..2 {
        folder.text("plan big.onnx -o out.onnx");
        let [old, new] =
            ["big.onnx.data", "out.onnx.data"].map(|name| fs::read(folder.path().join(name)).unwrap());
        assert_eq!(old, new);
    }
    fs::rename(folder.path().join("big.onnx"), folder.path().join("renamed.onnx")).unwrap();
    folder.assert_fails("plan renamed.onnx -o big.onnx", 1, "one of the inputs");
}

#[test]
fn a_failed_export_leaves_the_old_output() {
    let folder = with_external_data();
    folder.write("big.onnx.data", "short");
    folder.write("out.onnx", "old");
    let before = names(&folder, ".");
    folder.assert_fails("plan big.onnx -o out.onnx", 1, "has only 5 bytes");
    folder.assert_fails("plan big.onnx --form split -o parts", 1, "has only 5 bytes");
    assert_eq!((names(&folder, "."), folder.read("out.onnx")), (before, "old".to_owned()));
}

#[test]
fn the_published_manifest_schema_is_current() {
    let published: Value = serde_json::from_str(include_str!("../../docs/manifest.schema.json")).unwrap();
    assert_eq!(
        Folder::new().json("schema manifest"),
        published,
        "run `opsplit schema manifest > docs/manifest.schema.json`"
    );
}
