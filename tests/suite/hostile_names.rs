//! Names from a model stay text in every output, and decide no file's place.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use opsplit::formats::{fixtures, read};
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Attr, Builder, Dialect, Model};
use opsplit::plan::keys;
use opsplit::{Manifest, Plan};
use serde_json::Value;

use crate::cli::Folder;
use crate::report::{markup_and_data, tags};

const HOSTILE: [&str; 7] = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script>",
    "\"'><b a=\"&lt;\\",
    "=cmd|'/c calc'!A1",
    "../../escaped",
    "\u{1b}[2J\u{9b}\r\nnext\u{ffff}",
    "{{script}}]]>",
];

/// As much of the same as this system allows in a file's name.
const FILE: &str = if cfg!(windows) { "=1+'&,..{{data}}" } else { "=<!--\"'<script>,..\u{1b}[2J{{data}}" };

/// Each name is that of an op, its result and its partition. The ops alternate between two devices.
fn model(dialect: Dialect, names: &[&str]) -> Model {
    let mut b = Builder::new(dialect);
    let mut x = b.input(&format!("{} in", names[0]), F32, &[1, 64]);
    for (&name, device) in names.iter().zip(["cpu", "gpu"].into_iter().cycle()) {
        let notes = [(keys::DEVICE, device), (keys::OUTLINED_NAME, name)];
        let notes = notes.map(|(key, value)| (key.into(), Attr::Text(value.into())));
        let op = b.op(if dialect == Dialect::Onnx { "Tanh" } else { "TANH" }, &[x]).name(name);
        x = op.edit(|op| op.annotations.0.extend(notes)).output_as(F32, &[1, 64]);
        b.value(x).name = name.into();
    }
    let unknown =
        format!("{}{}", if dialect == Dialect::Onnx { "com.example::" } else { "CUSTOM:" }, names[0]);
    let last = b.op(&unknown, &[x]).name("last").output_as(F32, &[1, 64]);
    let mut model = b.finish(&[last]);
    model.functions.values_mut().for_each(|function| function.name = names.concat().into());
    model
}

fn files_under(folder: &Path, prefix: &str, found: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        match entry.file_type().unwrap().is_dir() {
            true => files_under(&entry.path(), &format!("{name}/"), found),
            false => drop(found.insert(name)),
        }
    }
}

/// Writes every output into `a/b/out`, so that `../..` would still show. Returns all that was printed.
fn write_everything(folder: &Folder, file: &str, dialect: Dialect, names: &[&str]) -> String {
    let model = model(dialect, names);
    let (extension, bytes) = match dialect {
        Dialect::Onnx => ("onnx", fixtures::onnx(&model)),
        _ => ("tflite", fixtures::tflite(&model)),
    };
    let file = format!("{file}.{extension}");
    folder.write(&file, bytes);
    fs::create_dir_all(folder.path().join("a/b/out")).unwrap();
    // TFLite has no annotations to carry the placement.
    let pins = "--pin index:0=cpu --pin index:1=gpu --pin index:2=cpu --no-rewrites";
    let commands = [
        format!("inspect {file} --ops"),
        format!("plan {file} {pins} --ops -o @plan.json -o @plan.html -o @plan.node-data.json -o @plan.mlir"),
        format!("plan {file} {pins} --objective overlap -o @whole.{extension}"),
        format!("plan {file} {pins} --form split -o @parts"),
        format!("explain {file} {pins}"),
        format!("explain {file} * {pins}"),
        "simulate @plan.json --trace @trace.json".to_owned(),
        format!("compare {file} --system laptop --system android-litert"),
        format!("sweep {file} --vary gpu.clock=1x,2x --rank --cost gpu.clock -o @s.csv -o @s.svg -o @s.html"),
    ];
    commands.iter().map(|command| folder.text(&command.replace('@', "a/b/out/"))).collect()
}

fn strings<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
    match value {
        Value::String(text) => drop(found.insert(text)),
        Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, item)| {
            found.insert(key);
            strings(item, found);
        }),
        _ => {}
    }
}

#[track_caller]
fn assert_holds(json: &Value, names: &[&str]) {
    let mut found = BTreeSet::new();
    strings(json, &mut found);
    names.iter().for_each(|name| assert!(found.contains(name), "{name:?} is not among {found:?}"));
}

fn check(dialect: Dialect) {
    let (folder, twin) = (Folder::new(), Folder::new());
    let printed = write_everything(&folder, FILE, dialect, &HOSTILE);
    write_everything(&twin, "plain", dialect, &["a", "b", "c", "d", "e", "f", "g"]);
    let output = |name: &str| folder.read(&format!("a/b/out/{name}"));
    let json = |name: &str| serde_json::from_str::<Value>(&output(name)).unwrap();

    assert_eq!(printed.chars().find(|&letter| letter.is_control() && letter != '\n'), None);
    assert!(printed.contains(HOSTILE[0]) && !printed.contains("\nnext"), "{printed}");

    let plan = Plan::from_json(&output("plan.json")).unwrap();
    assert_eq!(Vec::from_iter(plan.ops.iter().map(|op| op.name.as_str()))[..7], HOSTILE);
    assert_holds(&json("trace.json"), &HOSTILE[..2]);
    assert_holds(&json("plan.node-data.json"), &[&HOSTILE.concat()]);
    if dialect == Dialect::Onnx {
        assert_holds(&json("plan.node-data.json"), &HOSTILE);
        assert_eq!(Vec::from_iter(plan.partitions.iter().map(|part| part.name.as_str()))[..7], HOSTILE);
    }

    // The names add no element, attribute or comment to what plain ones give.
    for page in ["plan.html", "s.html"] {
        let [(markup, _), (plain, _)] =
            [&folder, &twin].map(|f| markup_and_data(&f.read(&format!("a/b/out/{page}"))));
        assert_eq!(tags(&markup), tags(&plain), "{page}");
    }
    assert_holds(&markup_and_data(&output("plan.html")).1, &HOSTILE);
    let [svg, plain] = [output("s.svg"), twin.read("a/b/out/s.svg")];
    assert_eq!(tags(&svg), tags(&plain));
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let title = svg.descendants().find(|node| node.has_tag_name("title")).and_then(|node| node.text());
    assert!(title.unwrap().starts_with(&opsplit::report::printable(FILE)), "{title:?}");

    let csv = output("s.csv");
    let records = Vec::from_iter(csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap));
    assert!(records.len() == 2 && records[0][0].starts_with("'="), "{csv}");
    assert!(records.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{csv}");

    let extension = if dialect == Dialect::Onnx { "onnx" } else { "tflite" };
    let names_in = |file: &str| {
        let model = read(&folder.path().join("a/b/out").join(file)).unwrap();
        let values = model.functions.values().flat_map(|function| function.values.values());
        Value::from_iter(values.map(|value| value.name.as_str()))
    };
    assert_holds(&names_in("plan.mlir"), &HOSTILE);
    assert_holds(&names_in(&format!("whole.{extension}")), &HOSTILE);

    let manifest: Manifest = serde_json::from_value(json("parts/manifest.json")).unwrap();
    assert_holds(&json("parts/manifest.json"), &HOSTILE[..2]);
    let parts = Vec::from_iter(manifest.parts.iter().map(|part| format!("parts/{}", part.file)));
    assert_holds(&Value::from_iter(parts.iter().map(|part| names_in(part))), &HOSTILE);
    for file in manifest.parts.iter().map(|part| &part.file) {
        assert!(!file.starts_with(['.', '-']), "{file}");
        assert!(
            file.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter)),
            "{file}"
        );
    }

    let written =
        "plan.json plan.html plan.node-data.json plan.mlir trace.json s.csv s.svg s.html parts/manifest.json";
    let written = written.split(' ').map(str::to_owned).chain(parts).chain([format!("whole.{extension}")]);
    let inputs = [format!("{FILE}.{extension}"), "example.tflite".to_owned(), "dense.onnx".to_owned()];
    let mut found = BTreeSet::new();
    files_under(folder.path(), "", &mut found);
    assert_eq!(found, written.map(|name| format!("a/b/out/{name}")).chain(inputs).collect());
}

#[test]
fn in_an_onnx_model() {
    check(Dialect::Onnx);
}

#[test]
fn in_a_tflite_model() {
    check(Dialect::Tflite);
}
