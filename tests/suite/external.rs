//! Devices that another program prices. Shell scripts stand in for it.
#![cfg(unix)]

use opsplit::Plan;
use opsplit::formats::fixtures;
use opsplit::graph::DeclaredDim;
use serde_json::{Value, json};

use crate::cli::{Folder, dense};
use crate::common::assert_close;

const PLAN: &str = "dense.onnx --dim seq=4 --system chip/npu.toml";
const ANSWER: &str = r#"{"version": 1, "ops": [{"ns": 1500}, {"refused": "no activations"}]}"#;

/// The system and its script are in a folder of their own, so the script has to be found from there.
fn folder(script: &str) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path().join("chip")).unwrap();
    let example = include_str!("../../examples/plugins/npu.toml");
    folder.write("chip/npu.toml", example.replace(r#"["python3", "npu.py"]"#, r#"["sh", "npu.sh"]"#));
    folder.write("chip/npu.sh", script);
    folder
}

fn answering(answer: &str) -> String {
    format!("cat >> asked.json; printf '%s\\r\\n' '{answer}'")
}

#[test]
fn a_program_is_asked_once_about_every_op() {
    let folder = folder(&answering(&format!("\u{feff}{ANSWER}")));
    let Plan { ops, cost_sources, .. } = folder.plan(&format!("{PLAN} --allow-programs --policy only:npu"));
    assert_close(ops[0].cost_ms["npu"].unwrap(), 0.0015);
    assert_eq!((ops[1].device.as_deref(), ops[1].refused["npu"].as_str()), (Some("cpu"), "no activations"));
    assert!(cost_sources.iter().any(|source| source == "an external plugin"));

    // A second request would have been appended, and not parse.
    let asked: Value = serde_json::from_str(&folder.read("chip/asked.json")).unwrap();
    assert_eq!((&asked["version"], &asked["parameters"]["multipliers"]), (&json!(1), &json!(64)));
    let (product, activation) = (&asked["ops"][0], &asked["ops"][1]);
    assert_eq!((&product["kind"], &product["inputs"][0]["shape"]), (&json!("matmul"), &json!([1, 4, 8])));
    assert_eq!(product["inputs"][1]["constant"], true);
    assert_eq!(product["outputs"][0], activation["inputs"][0]);
}

#[test]
fn a_file_cannot_start_a_program_unless_the_user_allows_it() {
    let folder = folder(&answering(ANSWER));
    folder.assert_fails(&format!("plan {PLAN}"), 1, "--allow-programs");
    folder.assert_fails(&format!("plan {PLAN} --set allows_programs=true"), 1, "allows_programs");
    folder.write("bold.toml", "version = 1\nextends = \"chip/npu.toml\"\nallows_programs = true");
    folder.assert_fails("plan dense.onnx --dim seq=4 --system bold.toml", 1, "allows_programs");
    assert!(folder.text("targets chip/npu.toml").contains("npu.sh"));
    assert!(!folder.path().join("chip/asked.json").exists());
}

#[test]
fn a_sweep_starts_a_program_in_its_own_folder_and_only_if_allowed() {
    let (folder, sweep) =
        (folder(&answering(ANSWER)), format!("sweep {PLAN} --vary npu.parameters.multipliers=16,2x"));
    folder.assert_fails(&sweep, 1, "--allow-programs");
    assert!(!folder.path().join("chip/asked.json").exists());
    folder.text(&format!("{sweep} --allow-programs --threads 1"));
    let asked = folder.read("chip/asked.json");
    let asked = serde_json::Deserializer::from_str(&asked).into_iter::<Value>().map(Result::unwrap);
    assert_eq!(Vec::from_iter(asked.map(|request| request["parameters"]["multipliers"].clone())), [16, 128]);
}

#[test]
fn a_program_that_misbehaves_gives_a_clear_error() {
    let ops = |ops: &str| answering(&format!(r#"{{"version": 1, "ops": [{{"ns": 1}}{ops}]}}"#));
    let cases = [
        ("echo 'no licence' >&2; exit 3".to_owned(), "", "3, saying \"no licence\""),
        ("kill -9 $$".to_owned(), "", "signal: 9"),
        ("exec sleep 60".to_owned(), " --set npu.program.timeout=50ms", "did not finish in 50ms"),
        ("exec sleep 60 >&-".to_owned(), " --set npu.program.timeout=50ms", "did not finish in 50ms"),
        ("exec yes".to_owned(), "", "wrote more than"),
        ("true".to_owned(), "", "ended without an answer"),
        ("true".to_owned(), " --set npu.program.command=[\"./absent\"]", "could not start"),
        ("true".to_owned(), " --set npu.program.command=[]", "needs a program"),
        ("true".to_owned(), " --set npu.runtime.rewrites=[\"sub_to_add\"]", "`rewrites`"),
        (answering("Loading..."), "", "did not answer with a JSON object"),
        (answering(r#"{"version": 2}"#), "", "version 2"),
        (ops(""), "", "asked about 2 ops, and answered for 1"),
        (ops(r#", {"ns": -1}"#), "", "from 0 to a day"),
        (ops(r#", {"ns": 1e300}"#), "", "from 0 to a day"),
        (ops(r#", {"ms": 1}"#), "", "unknown field `ms`"),
        (ops(", {}"), "", "ops[1] either `ns` or `refused`"),
        (answering(ANSWER), " --set host=npu", "the host must run every op"),
    ];
    for (script, more, expected) in cases {
        folder(&script).assert_fails(&format!("plan {PLAN} --allow-programs{more}"), 1, expected);
    }
}

#[test]
fn opt_and_fit_start_a_program_only_if_allowed() {
    let folder = folder(&answering(ANSWER));
    folder.write(
        "fixed.onnx",
        fixtures::onnx(&{
            let mut model = dense("act");
            let main = &mut model.functions[model.entries[0].function];
            main.values[main.inputs[0]].declared.shape = Some([1, 4, 8].map(DeclaredDim::Fixed).into());
            model
        }),
    );
    folder.write("times.csv", "model,placement,ms\nfixed,npu,0.5\nfixed,cpu,0.1\n");
    for command in ["opt fixed.onnx --passes annotate", "fit times.csv --parameter npu.runtime.launch"] {
        let command = format!("{command} --system chip/npu.toml");
        folder.assert_fails(&command, 1, "--allow-programs");
        folder.text(&format!("{command} --allow-programs"));
        std::fs::remove_file(folder.path().join("chip/asked.json")).unwrap();
    }
}
