//! Files that users keep: written whole, described by a schema, and readable by later releases.

use opsplit::Plan;
use serde_json::Value;

use crate::cli::Folder;

#[test]
fn a_written_plan_is_the_printed_one() {
    let folder = Folder::new();
    let printed = folder.plan("example.tflite -o plan.json");
    assert_eq!(Plan::from_json(&folder.read("plan.json")).unwrap(), printed);
}

#[test]
fn a_version_1_plan_opens_whole() {
    let stored = include_str!("../stored/plan-1.json");
    let reread = serde_json::to_value(Plan::from_json(stored).unwrap()).unwrap();
    assert_eq!(reread, serde_json::from_str::<Value>(stored).unwrap());
}

#[test]
fn a_plan_from_a_later_release_is_refused_by_its_version() {
    let error = Plan::from_json(r#"{"version": 99}"#).unwrap_err();
    assert!(error.to_string().contains("version 99"), "{error}");
}

#[test]
fn the_published_plan_schema_is_current() {
    let published: Value = serde_json::from_str(include_str!("../../docs/plan.schema.json")).unwrap();
    assert_eq!(
        Folder::new().json("schema plan"),
        published,
        "run `opsplit schema plan > docs/plan.schema.json`"
    );
}

#[test]
fn files_read_alike_however_they_are_saved() {
    let folder = Folder::new();
    let times = "model,placement,ms\nexample,cpu,5\nexample,gpu,2.5\n";
    let problem = r#"{"devices": [{"name": "µ", "launch_ns": 1}], "links": [], "tensors": [],
        "ops": [{"cost_ns": [5], "inputs": [], "outputs": []}], "outputs": []}"#;
    let plan = folder.text("plan example.tflite --json");
    for (name, text, words) in [
        ("mine.toml", folder.text("targets coral-usb3"), "plan example.tflite --system"),
        ("times.csv", times.into(), "fit --parameter gpu.runtime.tflite.launch"),
        ("placement.json", "[\"cpu\",\n\"gpu\"]".into(), "plan dense.onnx --dim seq=2 --placement"),
        ("problem.json", problem.into(), "solve"),
        ("plan.json", plan, "simulate"),
        ("model.mlir", folder.text("opt example.tflite --elide-constants"), "inspect"),
    ] {
        let result = |bytes: Vec<u8>| {
            folder.write(name, bytes);
            folder.text(&format!("{words} {name}"))
        };
        let (windows, clean) = (format!("\u{feff}{}", text.replace('\n', "\r\n")), result(text.into()));
        assert_eq!(result(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean, "{name}");
        assert_eq!(result(windows.into()), clean, "{name}");
    }
}
