//! Small files that ask for a great deal, and values that no machine has, are refused within 2 GB of memory.
#![cfg(target_os = "linux")]

use std::fmt::Display;

use opsplit::formats::fixtures;
use opsplit::graph::ElementType::{F32, I64};
use opsplit::graph::{Builder, Dialect};
use serde_json::json;

use crate::cli::Folder;
use crate::interrupts::after;

#[track_caller]
fn assert_refused(folder: &Folder, words: &str, expected: &str) {
    let ended = after(folder, "ulimit -v 2000000", words).output().unwrap();
    let message: String = String::from_utf8_lossy(&ended.stderr).chars().take(2000).collect();
    assert!(
        ended.status.code() == Some(1) && message.contains(expected),
        "{words}: {}: {message}",
        ended.status
    );
}

fn each<T: Display>(count: usize, separator: &str, item: impl Fn(usize) -> T) -> String {
    (0..count).map(|at| item(at).to_string()).collect::<Vec<_>>().join(separator)
}

fn function(name: &str, body: &str) -> String {
    format!("func.func @{name}(%x: tensor<f32>) -> tensor<f32> {{\n{body}\nreturn %x : tensor<f32>\n}}\n")
}

#[test]
fn mlir_that_multiplies_itself_is_refused() {
    const MANY: usize = 30_000;
    let long = "n".repeat(100_000);
    let main = |body: &str| function("main", body);
    let with = |attributes: &str| format!("\"a.b\"() {{{attributes}}} : () -> ()\n");
    let within = |depth: usize, body: &str| {
        format!("{}{body}{}", "\"a.b\"() ({\n".repeat(depth), "}) : () -> ()\n".repeat(depth))
    };
    let call = |callee: usize| format!("%0 = call @f{callee}(%x) : (tensor<f32>) -> tensor<f32>");
    let wide = format!("!t = tensor<{}f32>\n", "1x".repeat(64));
    let results = format!("%r:{MANY} = \"a.b\"() : () -> ({})\n", each(MANY, ",", |_| "f32"));
    let cases = [
        ("brackets nest", main(&with(&format!("a = {}", "[".repeat(MANY))))),
        ("regions nest", main(&within(MANY, ""))),
        (
            "types nest",
            format!(
                "!t0 = f32\n{}",
                each(MANY, "\n", |at| format!("!t{} = !opsplit.sequence<!t{at}>", at + 1))
            ),
        ),
        ("calls itself", function("f0", &call(0))),
        (
            "nest more than 64",
            each(MANY / 10, "", |at| function(&format!("f{}", at + 1), &call(at))) + &function("f0", ""),
        ),
        ("65 dimensions", format!("!t = tensor<{}f32>", "1x".repeat(65))),
        ("2^56 elements", "func.func @main(%x: tensor<4294967296x4294967296xf32>) { return }".into()),
        // A name is the prefix of many fields, regions or results.
        ("expand to more", main(&with(&format!("{long} = {{{}}}", each(MANY, ",", |_| "a"))))),
        ("expand to more", function(&long, &format!("\"a.b\"() ({}) : () -> ()", each(MANY, ",", |_| "{}")))),
        ("expand to more", main(&results.replace("%r", &format!("%{long}")))),
        ("expand to more", main(&format!("{} loc(\"{long}\")", results.trim_end()))),
        // An alias is copied at each use, and a value into each region around its reader.
        (
            "expand to more",
            format!("#a = {{{}}}\n", each(64, ",", |_| "a")) + &main(&with(&each(MANY, ",", |_| "a=#a"))),
        ),
        ("expand to more", wide + &main(&results.replace("f32", "!t"))),
        (
            "expand to more",
            main(
                &(results.clone()
                    + &within(
                        60,
                        &format!("\"a.b\"({}) : () -> ()", each(MANY, ",", |at| format!("%r#{at}"))),
                    )),
            ),
        ),
        (
            "counted at each use",
            main(&format!(
                "%0 = \"a.b\"() : () -> f32 loc(\"{long}\")\n{}",
                "\"a.b\"(%0) : (f32) -> ()\n".repeat(3000)
            )),
        ),
    ];
    let folder = Folder::new();
    for (number, (expected, text)) in cases.into_iter().enumerate() {
        folder.write(&format!("{number}.mlir"), text);
        assert_refused(&folder, &format!("plan {number}.mlir"), expected);
    }
}

#[test]
fn ops_are_counted_before_they_are_decoded() {
    // Protobuf: a graph of 2^22 bytes, which are all empty nodes.
    let model = [&[0x08, 8, 0x3a, 0x80, 0x80, 0x80, 0x02][..], &[0x0a, 0].repeat(1 << 21)].concat();
    let folder = Folder::new();
    folder.write("many.onnx", model);
    assert_refused(&folder, "inspect many.onnx", "more ops than the limit of 2000000");
}

#[test]
fn folding_has_a_limit() {
    let mut b = Builder::new(Dialect::Onnx);
    let (item, sizes) = (b.input("item", I64, &[1]), b.ints(&[1; 256]));
    let mut list = b.op("SplitToSequence", &[sizes]).output();
    for _ in 0..10_000 {
        let shorter = b.op("SequenceErase", &[list]).output();
        list = b.op("SequenceInsert", &[shorter, item]).output();
    }
    let folder = Folder::new();
    folder.write("folds.onnx", fixtures::onnx(&b.finish(&[list])));
    assert_refused(&folder, "inspect folds.onnx", "folded constants pass the limit");
}

#[test]
fn a_text_past_its_size_is_not_read() {
    let folder = Folder::new();
    // A hole, which takes no room.
    std::fs::File::create(folder.path().join("huge")).unwrap().set_len(3 << 30).unwrap();
    for words in ["solve huge", "simulate huge", "fit huge", "plan example.tflite --placement huge"] {
        assert_refused(&folder, words, "larger than the limit of 1024 MiB");
    }
    assert_refused(&folder, "targets /dev/zero", "larger than the limit of 16 MiB");
}

#[test]
fn a_problem_has_a_limit_on_its_prices() {
    const DEVICES: usize = 60;
    let pairs = (0..DEVICES).flat_map(|from| (0..DEVICES).map(move |to| (from, to)));
    let links = pairs.filter(|(from, to)| from != to);
    let own = json!({
        "devices": (0..DEVICES).map(|at| json!({"name": at.to_string(), "launch_ns": 0})).collect::<Vec<_>>(),
        "links": links.map(|(from, to)| json!({"from": from, "to": to, "latency_ns": 1, "gb_per_s": 1})).collect::<Vec<_>>(),
        "tensors": vec![json!({"bytes": 1}); 20_000], "ops": [], "outputs": [],
    });
    let node = |id| json!({"id": id, "cpuLatency": 1, "fpgaLatency": 1, "size": 1, "supportedOnFpga": 1});
    let nodes: Vec<_> = (0..20_000).map(node).collect();
    let public = json!({"maxFPGAs": DEVICES, "maxCPUs": 1, "maxSizePerFPGA": 1, "nodes": nodes, "edges": []});
    let folder = Folder::new();
    for problem in [own, public] {
        folder.write("problem.json", problem.to_string());
        assert_refused(&folder, "solve problem.json --objective throughput", "devices squared");
    }

    let mut b = Builder::new(Dialect::Onnx);
    let inputs: Vec<_> = (0..20_000).map(|at| b.input(&format!("x{at}"), F32, &[1])).collect();
    let sum = b.op("Sum", &inputs).output();
    folder.write("wide.onnx", fixtures::onnx(&b.finish(&[sum])));
    assert_refused(&folder, &format!("plan wide.onnx --accelerators {DEVICES}"), "devices squared");
}

#[test]
fn a_rate_must_be_a_positive_number() {
    let folder = Folder::new();
    for (key, unit) in [
        ("gpu.memory.bandwidth", "GB/s"),
        ("gpu.clock", "GHz"),
        ("cpu.rates.f32", "GFLOP/s"),
        ("gpu.cores", ""),
    ] {
        for number in ["0", "-1", "nan", "inf", "1e999", "1e-999"] {
            for unit in [unit, "x"] {
                folder.assert_fails(&format!("plan example.tflite --set {key}={number}{unit}"), 1, number);
            }
        }
    }
    for rate in ["0", "-1", "nan", "inf", "1e-300"] {
        folder.assert_fails(&format!("plan example.tflite --rate={rate}"), 2, "a positive number");
    }
}
