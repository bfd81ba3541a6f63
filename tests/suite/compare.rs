//! Plans side by side, and the gates for CI.

use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect};
use opsplit::plan::{Comparison, RegressionKind};
use opsplit::{Gates, Plan, Request, compare};

use crate::cli::Folder;
use crate::common::{table, workload};

/// A chain of ops. Each letter names one, and a capital is one that the GPU refuses.
fn chain(ops: &str, gpu_us: i64) -> Plan {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[8]);
    let y = ops.chars().fold(x, |x, name| b.op("Relu", &[x]).name(&name.to_lowercase().to_string()).output());
    let workload = workload(b.finish(&[y]));
    let is_taken = |name: &str| ops.contains(name);
    let table =
        table(
            &workload,
            2,
            |op, device| if device == 0 { Some(1000) } else { is_taken(&op.op().name).then_some(gpu_us) },
        );
    workload.place(&table, &Request::default()).unwrap()
}

fn regressions(baseline: Plan, plan: Plan, gates: Gates) -> Vec<String> {
    let comparison = compare(&[("old".into(), Ok(baseline)), ("new".into(), Ok(plan))], gates).unwrap();
    assert!(comparison.regressions.iter().all(|regression| regression.entry == 1));
    comparison.regressions.into_iter().map(|regression| regression.text).collect()
}

#[test]
fn a_worse_placement_is_a_regression_and_a_better_one_is_not() {
    let cases: [(&str, &str, &[&str]); 7] = [
        ("abc", "abc", &[]),
        ("abc", "adbc", &[]),
        ("ABC", "aBcD", &[]),
        ("aBC", "aBc", &[]),
        ("abC", "Abc", &["has 1 op back on the host"]),
        ("abc", "abcD", &["runs 1 op on the host against 0", "has 2 partitions against 1"]),
        ("abC", "aCb", &["has 3 partitions against 2"]),
    ];
    for (before, now, expected) in cases {
        let gates = Gates { placement: true, ..Gates::default() };
        assert_eq!(regressions(chain(before, 10), chain(now, 10), gates), expected, "{before} to {now}");
    }
}

#[test]
fn time_regresses_only_past_the_tolerance() {
    // With its launch and two copies, the baseline takes 100 µs.
    let slower = |us, allowed| {
        regressions(chain("a", 80), chain("a", us), Gates { slower_by: allowed, placement: true })
    };
    assert_eq!(slower(86, Some(0.05)), ["takes 106 µs against 100 µs, 6.00% more"]);
    for (us, allowed) in [(85, Some(0.05)), (80, Some(0.0)), (70, Some(0.0)), (500, None)] {
        assert!(slower(us, allowed).is_empty());
    }
}

#[test]
fn systems_are_compared_even_if_one_cannot_run_the_model() {
    let folder = Folder::new();
    let words = "compare dense.onnx --dim seq=4 --system coral-usb3 --system laptop --system h100";
    let Comparison { entries, regressions, .. } = serde_json::from_value(folder.json(words)).unwrap();
    let [laptop, h100] =
        ["laptop", "h100"].map(|name| folder.plan(&format!("dense.onnx --dim seq=4 --system {name}")));
    assert!(entries[0].error.as_ref().unwrap().contains("runtime") && regressions.is_empty());
    assert_eq!(entries[2].plan.as_ref().unwrap().ratio, Some(h100.predicted_ms / laptop.predicted_ms));
    folder.assert_fails(&format!("{words} --fail-on time"), 1, "runtime");

    let entries = [("old".into(), Ok(laptop)), ("new".into(), Err("too large".into()))];
    let gated = compare(&entries, Gates { placement: true, ..Gates::default() }).unwrap();
    assert_eq!(gated.regressions[0].kind, RegressionKind::NoPlan);
}

#[test]
fn a_regression_fails_the_command_after_showing_what_moved() {
    let folder = Folder::new();
    folder.text("plan example.tflite --system android-litert -o old.json");
    let words = "compare old.json example.tflite --system android-litert";
    assert!(!folder.text(&format!("{words} --fail-on time,placement")).contains("Regression"));

    let worse = format!("{words} --set gpu.runtime.support.ops.CONV_2D=false");
    folder.text(&worse);
    folder.text(&format!("{worse} --fail-on time --tolerance 900%"));
    for kind in ["time", "placement"] {
        let output = folder.run(&format!("{worse} --fail-on {kind}"));
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(text.contains("Regression:") && text.contains("of CONV_2D (refused by gpu: "), "{text}");
    }

    folder.text("plan example.tflite --objective throughput -o piped.json");
    folder.assert_fails("compare old.json piped.json --fail-on time", 1, "do not compare");
    folder.assert_fails("compare old.json example.tflite", 1, "--system android-litert");
    folder.assert_fails("compare old.json old.json --set gpu.cores=2", 1, "name a model");
    folder.assert_fails("compare example.tflite", 1, "only one plan");
    folder.assert_fails("compare old.json old.json --fail-on time --tolerance 0.05", 2, "such as 5%");
}
