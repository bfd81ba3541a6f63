//! `opsplit fit`, `plan --profile`, and the intervals of plans.

use opsplit::formats::fixtures;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, DeclaredDim, Dialect};
use opsplit::plan::FitReport;
use serde_json::json;

use crate::cli::Folder;

/// `net_0.onnx` to `net_5.onnx`: a product and an activation, of growing width and with a free `batch`.
fn folder() -> Folder {
    let folder = Folder::new();
    for index in 0..6 {
        let (mut b, width) = (Builder::new(Dialect::Onnx), 96 * (index + 1));
        let x = b.input("x", F32, &[1, width]);
        b.value(x).declared.shape.as_mut().unwrap()[0] = DeclaredDim::Named("batch".into());
        let weights = b.weight(F32, &[width, width]);
        let y = b.op("MatMul", &[x, weights]).name("product").output();
        let y = b.op("Softmax", &[y]).name("scores").output();
        folder.write(&format!("net_{index}.onnx"), fixtures::onnx(&b.finish(&[y])));
    }
    folder
}

/// A table of the times that another system predicts.
fn timings(folder: &Folder, truth: &str) -> String {
    let mut table = "model,dims,placement,ms\n".to_owned();
    for (index, batch) in (0..6).flat_map(|index| [(index, 4), (index, 700)]) {
        for device in ["cpu", "gpu"] {
            let plan =
                folder.plan(&format!("net_{index}.onnx --dim batch={batch} {truth} --policy only:{device}"));
            table += &format!("net_{index},batch={batch},{device},{}\n", plan.predicted_ms);
        }
    }
    table
}

fn fit(folder: &Folder, words: &str) -> FitReport {
    serde_json::from_value(folder.json(&format!("fit {words}"))).unwrap()
}

#[test]
fn a_fitted_file_predicts_what_was_held_out_and_states_its_interval() {
    let folder = folder();
    folder.write("times.csv", timings(&folder, "--system h100-ort"));
    let report = fit(&folder, "times.csv --system h100 -o mine.toml");
    assert!(report.before.median > 0.3 && report.held_out.unwrap().median < 0.03, "{report:?}");

    let words = "net_5.onnx --dim batch=700 --policy only:gpu";
    let plan = folder.plan(&format!("{words} --system mine.toml"));
    assert_eq!(plan.predicted_ms, report.cases.last().unwrap().fitted_ms);
    let (fitted, unfitted) = (plan.interval.unwrap(), folder.plan(words).interval.unwrap());
    assert!(fitted.low_ms < plan.predicted_ms && plan.predicted_ms < fitted.high_ms);
    assert!(fitted.high_ms / fitted.low_ms < 1.5 && fitted.uncalibrated.is_empty());
    assert_eq!(unfitted.uncalibrated, ["cpu", "gpu"]);
    assert!(folder.text(&format!("plan {words}")).contains("opsplit calibrate"));
    assert!(!folder.text(&format!("plan {words} --system mine.toml")).contains("opsplit calibrate"));
}

#[test]
fn ops_unlike_any_that_were_timed_widen_the_interval() {
    let folder = folder();
    folder.write("times.csv", timings(&folder, "--system h100-ort"));
    fit(&folder, "times.csv --system h100 -o mine.toml");
    let mut b = Builder::new(Dialect::Onnx);
    let (x, axis) = (b.input("x", F32, &[1 << 22]), b.int(0));
    let sums = b.op("CumSum", &[x, axis]).output();
    folder.write("sums.onnx", fixtures::onnx(&b.finish(&[sums])));

    let interval =
        |model| folder.plan(&format!("{model} --system mine.toml --policy only:cpu")).interval.unwrap();
    let (known, unknown) = (interval("net_5.onnx --dim batch=700"), interval("sums.onnx"));
    assert!(known.unmeasured_ms.is_none() && known.high_ms / known.low_ms < 2.0, "{known:?}");
    assert!(unknown.unmeasured_ms.is_some() && unknown.high_ms / unknown.low_ms > 10.0, "{unknown:?}");
}

#[test]
fn named_figures_are_recovered() {
    let folder = folder();
    let truth = "--system h100 --set gpu.runtime.launch=900us --set cpu.runtime.efficiency.matmul=0.2";
    folder.write("times.csv", timings(&folder, truth));
    let keys = "--parameter gpu.runtime.launch --parameter cpu.runtime.efficiency.matmul";
    fit(&folder, &format!("times.csv --system h100 {keys} -o mine.toml"));
    let system = opsplit::System::load(folder.path().join("mine.toml").to_str().unwrap(), &[]).unwrap();
    let [cpu, gpu] = ["cpu", "gpu"].map(|name| system.devices[name].runtime.onnx.as_ref().unwrap());
    assert!((gpu.launch.as_ref().unwrap().seconds() / 900e-6 - 1.0).abs() < 0.01);
    assert!((cpu.efficiency.matmul.get() / 0.2 - 1.0).abs() < 0.01 && cpu.fitted.is_none());
}

#[test]
fn tables_read_alike_however_they_are_saved() {
    let folder = folder();
    let cases = |table: &str| {
        folder.write("times.txt", table);
        let cases = fit(&folder, "times.txt --system h100").cases.into_iter();
        cases.map(|case| (case.name, case.device, case.measured_ms)).collect::<Vec<_>>()
    };
    let clean = cases("model,dims,placement,ms\nnet_0,batch=2,cpu,1.5\nnet_1,batch=2,gpu,2.25\n");
    assert_eq!(clean[1], ("net_1 batch=2".to_owned(), "gpu".to_owned(), 2.25));
    for table in [
        "\u{feff}My phone;;;\r\nModel;Dims;Placement;Time (ms)\r\nnet_0;batch=2;CPU;1,5\r\n;;;\r\nnet_1.onnx;batch = 2;GPU;2,250\r\n",
        "us\tmodel\tasked\tdims\n1000\tnet_0\tcc\tbatch=2\n2250\tnet_1\tgpu gpu\tbatch=2\n2000\tnet_0\tcc\tbatch=2\n",
        r#"{"model": "net_0", "dims": {"batch": 2}, "placement": "cpu", "ms": 1.5, "runs": 9}
           {"model": "net_1", "dims": {"batch": 2}, "asked": ["gpu", "gpu"], "ms": 2.25}"#,
    ] {
        assert_eq!(cases(table), clean, "{table}");
    }
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    let folder = folder();
    for (row, cause) in [
        ("net_0,batch=1,cpu,\"1,234\"", "times.csv:2: the time `1,234` is ambiguous"),
        ("net_0,batch=1,cpu,1,5", "times.csv:2: the row has more cells"),
        ("net_0,batch=1,cpu,NaN", "times.csv:2: the time `NaN`"),
        ("net_0,batch=1,gpus,1", "did you mean `gpu`"),
        ("net_9,batch=1,cpu,1", "--models"),
        ("", "no measurements"),
    ] {
        folder.write("times.csv", format!("model,dims,placement,ms\n{row}"));
        folder.assert_fails("fit times.csv -o mine.toml", 1, cause);
    }
    assert!(!folder.path().join("mine.toml").exists());
}

#[test]
fn an_onnx_runtime_profile_overrules_the_ops_that_it_covers() {
    let folder = folder();
    let run = |us: u32| {
        let args = json!({"op_name": "MatMul", "provider": "CPUExecutionProvider"});
        [
            json!({"cat": "Node", "ph": "X", "name": "product_kernel_time", "dur": us, "args": args}),
            json!({"cat": "Session", "ph": "X", "name": "model_run", "dur": us + 9}),
        ]
    };
    folder.write("profile.json", json!([run(90_000), run(7000), run(7000)].concat()).to_string());
    let words = "net_0.onnx --dim batch=1 --policy only:cpu";
    let (before, after) = (folder.plan(words), folder.plan(&format!("{words} --profile profile.json")));
    assert!((after.ops[0].cost_ms["cpu"].unwrap() - 7.0).abs() < 1e-6);
    assert_eq!(after.ops[1].cost_ms, before.ops[1].cost_ms);
    assert_eq!(fit(&folder, "profile.json --model net_0.onnx --dim batch=1").cases[0].measured_ms, 7.0);
    folder.assert_fails("plan example.tflite --profile profile.json", 1, "no CPU time for any");
}

#[test]
fn a_litert_log_gives_the_model_the_placement_and_the_ops() {
    let folder = folder();
    let log = "INFO: Graph: [/data/local/tmp/example.tflite]\r\nINFO: Use gpu: [0]\r\n\
        INFO: Inference timings in us: Init: 9, First inference: 8, Warmup (avg): 7, Inference (avg): 1.25e+04\r\n\
        ===== Run Order =====\r\n\t[node type]\t[first]\t[avg ms]\t[Name]\r\n\tCONV_2D\t9.0\t4.5\t[stem]:0\r\n\r\n";
    for (flag, placement) in [("[0]", "cpu"), ("[1]", "runtime")] {
        folder.write("run.log", log.replace("[0]", flag));
        let case = fit(&folder, "run.log --system android-litert").cases.remove(0);
        assert_eq!((case.placement.as_str(), case.measured_ms), (placement, 12.5));
    }
    let plan = folder.plan("example.tflite --profile run.log --policy only:cpu");
    assert!((plan.ops[0].cost_ms["cpu"].unwrap() - 4.5).abs() < 1e-6);
}

#[test]
fn a_gain_inside_the_interval_is_called_noise() {
    let folder = folder();
    let words = |spread| {
        format!(
            "plan net_5.onnx --dim batch=9000 --system h100 --set cpu.runtime.spread=1.0 --set gpu.runtime.spread={spread}"
        )
    };
    assert!(folder.text(&words("900.0")).contains("The gain over cpu only is inside the noise"));
    assert!(!folder.text(&words("1.01")).contains("noise"));
}
