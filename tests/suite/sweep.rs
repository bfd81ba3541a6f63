//! What-if studies, against plans that are made one by one.

use std::num::NonZeroUsize;

use opsplit::formats::fixtures;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, DeclaredDim, Dialect};
use opsplit::plan::{Contest, Outcome, Sweep};
use opsplit::{Bindings, Error, Objective, Request, Scenario, Study, Subject, System, Workload};

use crate::cli::{Folder, dense};

/// Four layers on `x[seq, 512]`: the host wins on short sequences and the GPU on long ones.
fn layers() -> Subject {
    let mut b = Builder::new(Dialect::Onnx);
    let mut x = b.input("x", F32, &[1, 512]);
    b.value(x).declared.shape = Some(vec![DeclaredDim::Named("seq".into()), DeclaredDim::Fixed(512)]);
    for activation in ["Relu", "Tanh", "Sigmoid", "Softmax"] {
        let weights = b.weight(F32, &[512, 512]);
        let product = b.op("MatMul", &[x, weights]).output();
        x = b.op(activation, &[product]).output();
    }
    let bindings = Bindings { dims: vec![("seq".into(), 2048)], ..Bindings::default() };
    Subject { name: "layers".into(), model: b.finish(&[x]), bindings }
}

fn study(systems: &[&str], axes: &[&str]) -> Study {
    let scenario = |name: &&str| Scenario::new(System::load(name, &[]).unwrap(), Request::default());
    Study {
        models: vec![layers()],
        scenarios: systems.iter().map(scenario).collect(),
        axes: axes.iter().map(|axis| axis.parse().unwrap()).collect(),
        ..Study::default()
    }
}

fn run(study: &Study) -> Sweep {
    study.run(|_, _| true).unwrap()
}

/// Loads the system from its files, and makes a whole plan.
fn fresh(system: &str, settings: &[String], objective: Objective) -> Option<Outcome> {
    let Subject { name, model, mut bindings } = layers();
    let (mut overrides, mut accelerators) = (Vec::new(), None);
    for setting in settings {
        match setting.split_once('=').unwrap() {
            ("system", _) => {}
            ("dim.seq", size) => bindings.dims[0].1 = size.parse().unwrap(),
            ("accelerators", count) => accelerators = count.parse().ok(),
            _ => overrides.push(setting.clone()),
        }
    }
    let scenario =
        Scenario::new(System::load(system, &overrides).ok()?, Request { objective, ..Request::default() });
    let plan = Scenario { accelerators, ..scenario }.plan(&Workload::new(&name, model, &bindings).unwrap());
    Some(plan.ok()?.totals().into())
}

fn settings(sweep: &Sweep, point: usize) -> Vec<String> {
    let values = sweep.axes.iter().zip(&sweep.points[point].at);
    values.map(|(axis, &at)| format!("{}={}", axis.key, axis.values[at])).collect()
}

#[test]
fn every_row_is_the_fresh_plan_at_any_thread_count() {
    let cases: [(&[&str], &[&str], Objective); 3] = [
        (
            &["laptop", "h100-ort"],
            &["gpu.memory.bandwidth=0.01x,4x", "dim.seq=1,999", "cpu.cores=1,0.3x"],
            Objective::Latency,
        ),
        (
            &["laptop"],
            &["gpu.runtime.support.ops.Tanh=false,true", "gpu.runtime.launch=1us,9ms"],
            Objective::Overlap,
        ),
        (&["laptop"], &["accelerators=0..2", "gpu.memory.capacity=10MB,1GB"], Objective::Throughput),
    ];
    for (systems, axes, objective) in cases {
        let mut study = Study { cost: "gpu.memory.bandwidth".parse().ok(), ..study(systems, axes) };
        study.scenarios.iter_mut().for_each(|scenario| scenario.request.objective = objective);
        let [sweep, threaded] =
            [1, 5].map(|count| run(&Study { threads: NonZeroUsize::new(count), ..study.clone() }));
        assert_eq!(sweep, threaded);
        for (index, point) in sweep.points.iter().enumerate() {
            let (system, settings) =
                (systems[if systems.len() > 1 { point.at[0] } else { 0 }], settings(&sweep, index));
            assert_eq!(point.outcome, fresh(system, &settings, objective), "{settings:?}");
            assert_eq!(
                point.error.is_some(),
                settings.contains(&"cpu.cores=0.3x".to_owned()),
                "{settings:?}"
            );
        }
    }
}

#[test]
fn a_crossover_is_narrowed_to_the_very_size() {
    // The runtime gives the GPU a tail that is not worth its copies, so it gains later.
    let hole = "gpu.runtime.support.ops.Sigmoid=false";
    let sweep = run(&study(&["laptop"], &["dim.seq=4096,1,16", hole]));
    assert_eq!(Vec::from_iter(sweep.crossovers.iter().map(|c| c.contest)), [Contest::Plan, Contest::Runtime]);
    for crossover in &sweep.crossovers {
        let gpu_wins = |seq: f64| {
            let outcome =
                fresh("laptop", &[format!("dim.seq={seq}"), hole.to_owned()], Objective::Latency).unwrap();
            let time = if crossover.contest == Contest::Plan {
                Some(outcome.objective_ms)
            } else {
                outcome.runtime_ms
            };
            time < outcome.host_ms
        };
        assert!(crossover.exact && crossover.from == crossover.until + 1.0, "{crossover:?}");
        assert!(gpu_wins(crossover.from) && !gpu_wins(crossover.until), "{crossover:?}");
        assert_eq!((crossover.between, crossover.winners.join(" ")), ([2, 0], "cpu gpu".to_owned()));
    }
    let sentence =
        format!("gpu wins from dim.seq={}, and cpu below that ({hole})\n", sweep.crossovers[0].from);
    assert!(opsplit::report::sweep_text(&sweep, opsplit::report::Detail::Summary).contains(&sentence));
}

#[test]
fn systems_cross_over_on_a_quantity() {
    // The faster GPU has the slower host.
    let slow_host = ["cpu.clock=0.1x".to_owned()];
    let mut study = study(&["laptop", "h100"], &["links.gpu.latency=1us,1s"]);
    study.scenarios[1].system = System::load("h100", &slow_host).unwrap();
    let sweep = run(&study);
    let time = |system, us: f64| {
        let own = slow_host.iter().filter(|_| system == "h100").cloned();
        let settings = Vec::from_iter(own.chain([format!("links.gpu.latency={us}us")]));
        fresh(system, &settings, Objective::Latency).unwrap().objective_ms
    };
    let winner = |us| if time("h100", us) < time("laptop", us) { "h100" } else { "laptop" };
    let crossover = sweep.crossovers.iter().find(|crossover| crossover.contest == Contest::Systems).unwrap();
    assert_eq!(crossover.winners, ["h100", "laptop"]);
    assert_eq!([winner(crossover.until), winner(crossover.from)], ["h100", "laptop"]);
    assert!(crossover.exact && crossover.from / crossover.until < 1.011, "{crossover:?}");
}

#[test]
fn each_doubling_is_a_real_plan_and_the_bottleneck_comes_first() {
    for slow in ["links.gpu.latency=50ms", "gpu.memory.bandwidth=0.01x"] {
        let set = vec!["cpu.clock=0.001x".to_owned(), slow.to_owned()];
        let mut study = Study { rank: true, ..study(&["laptop"], &["gpu.cores=1,2", "dim.seq=2048,3000"]) };
        study.scenarios[0].system = System::load("laptop", &set).unwrap();
        let sweep = run(&study);
        let labels = Vec::from_iter(sweep.rankings.iter().map(|ranking| sweep.ranking_label(ranking)));
        assert_eq!(labels, ["dim.seq=2048", "dim.seq=3000"]);

        let doublings = &sweep.rankings[0].doublings;
        assert!(slow.starts_with(&doublings[0].key), "{doublings:?}");
        assert!(doublings.len() > 12 && doublings.is_sorted_by(|a, b| a.saved_ms >= b.saved_ms));
        let time = |more: &[String]| {
            fresh("laptop", &[&set, more].concat(), Objective::Latency).unwrap().objective_ms
        };
        let before_ms = time(&[]);
        for doubling in doublings.iter().step_by(5) {
            let after_ms = time(&[format!("{}={}x", doubling.key, doubling.factor)]);
            assert_eq!((doubling.objective_ms, doubling.saved_ms), (after_ms, before_ms - after_ms));
        }
    }
}

#[test]
fn a_front_holds_exactly_the_unbeaten_points_of_each_size() {
    let axes = ["gpu.cores=24..192:x2", "dim.seq=512,4096", "gpu.memory.bandwidth=5GB/s..80GB/s:x4"];
    let cost = "gpu.cores + gpu.memory.bandwidth / 1e9 + 0.5 * accelerators".parse().ok();
    let sweep = run(&Study { cost, ..study(&["laptop"], &axes) });
    let figures = |index: usize| {
        let point = &sweep.points[index];
        (point.at[1], point.cost.unwrap(), point.outcome.as_ref().unwrap().objective_ms)
    };
    assert_eq!(figures(0).1, 29.5);
    let is_beaten = |index: usize| {
        let (size, cost, ms) = figures(index);
        (0..24)
            .map(figures)
            .any(|other| other.0 == size && other.1 <= cost && other.2 <= ms && other != (size, cost, ms))
    };
    assert_eq!(sweep.fronts.len(), 2);
    for front in &sweep.fronts {
        assert!(!front.points.iter().copied().any(is_beaten) && front.beaten.iter().copied().all(is_beaten));
        assert!(
            front.points.len() > 1
                && !front.beaten.is_empty()
                && front.points.len() + front.beaten.len() == 12
        );
    }
}

#[test]
fn progress_is_told_to_the_calling_thread_and_can_cancel() {
    let (caller, mut seen) = (std::thread::current().id(), Vec::new());
    let watch = |done, total| {
        assert_eq!(std::thread::current().id(), caller);
        seen.push((done, total));
        true
    };
    study(&["laptop"], &["gpu.cores=1..6"]).run(watch).unwrap();
    assert!(seen.is_sorted() && seen.last() == Some(&(6, 6)), "{seen:?}");

    let long = study(&["laptop"], &["gpu.cores=1..300", "cpu.cores=1..300"]);
    assert!(matches!(long.run(|done, _| done == 0), Err(Error::Cancelled)));
}

fn sweep_in(folder: &Folder, words: &str) -> Sweep {
    serde_json::from_value(folder.json(&format!("sweep {words}"))).unwrap()
}

#[test]
fn a_size_counts_for_the_models_that_have_it() {
    let folder = Folder::new();
    let sweep = sweep_in(&folder, "dense.onnx example.tflite --dim batch=2 --vary dim.seq=4,4000");
    let times = Vec::from_iter(sweep.points.iter().map(|point| point.outcome.as_ref().unwrap().predicted_ms));
    let alone = |words| folder.plan(words).predicted_ms;
    let [short, long, fixed] =
        ["dense.onnx --dim batch=2 --dim seq=4", "dense.onnx --dim batch=2 --dim seq=4000", "example.tflite"]
            .map(alone);
    assert_eq!(times, [short, long, fixed, fixed]);

    let sweep = sweep_in(&folder, "dense.onnx --vary shape.x=2x4x8,2x4x9");
    assert_eq!(sweep.points[0].outcome.as_ref().unwrap().predicted_ms, short);
    assert!(sweep.points[1].error.as_ref().unwrap().starts_with("input `x` is declared as"));
}

#[test]
fn names_stay_text_in_csv() {
    let folder = Folder::new();
    for name in ["=1+1,\"a\".onnx", "+a.onnx", "-a.onnx", "@a.onnx"] {
        folder.write(name, fixtures::onnx(&dense("act")));
        let words =
            format!("sweep ./{name} --dim seq=4 --set name==2+2 --vary gpu.cores=8,-1 --cost 0-gpu.cores");
        let printed = folder.text(&format!("{words} --csv -o points.csv"));
        assert_eq!(printed, folder.read("points.csv"));
        let rows: Vec<std::collections::HashMap<String, String>> =
            csv::Reader::from_reader(printed.as_bytes()).deserialize().map(Result::unwrap).collect();
        let cells = |row: usize, columns: [&str; 3]| columns.map(|column| rows[row][column].as_str());
        assert_eq!(cells(0, ["model", "system", "cost"]), [&format!("'{name}"), "'=2+2", "-8.0"]);
        assert_eq!(cells(1, ["gpu.cores", "predicted_ms", "pareto"]), ["-1", "", "false"]);
        assert!(rows[1]["error"].contains("whole number"));
    }
}

#[test]
fn a_version_1_study_is_the_same_as_its_flags_however_it_was_saved() {
    let folder = Folder::new();
    let expected = sweep_in(
        &folder,
        "dense.onnx --system laptop --system h100 --set gpu.runtime.launch=1us --cost gpu.cores --rank \
         --policy only:gpu --objective overlap --accelerators 1 --pin act=cpu --device-attr place --no-rewrites \
         --dim batch=2 --vary gpu.cores=8,16,32 --vary dim.seq=4,8 \
         --vary gpu.runtime.support.ops.\"stablehlo.sort\"=false",
    );
    let stored = include_str!("../stored/study-1.toml").replace("\r\n", "\n");
    folder.write("study.toml", format!("\u{feff}{}", stored.replace('\n', "\r\n")));
    std::fs::create_dir(folder.path().join("kept")).unwrap();
    assert_eq!(sweep_in(&folder, "study.toml -o kept/again.toml"), expected);
    assert_eq!(sweep_in(&folder, "kept/again.toml"), expected);

    let changed = sweep_in(&folder, "study.toml --system h100 --vary dim.seq=8");
    let rows = |sweep: &Sweep| Vec::from_iter(sweep.points.iter().map(|point| point.outcome.clone()));
    assert_eq!(rows(&changed), Vec::from_iter(rows(&expected).into_iter().skip(7).step_by(2)));
}

#[test]
fn the_example_study_shows_a_front_and_a_ranking() {
    let folder = Folder::new();
    folder.write("keypoints.tflite", include_bytes!("../../examples/keypoints.tflite"));
    folder.write("study.toml", include_str!("../../examples/gpu-study.toml"));
    let text = folder.text("sweep study.toml");
    assert!(
        text.contains("20 points\n") && text.contains("each cost") && text.contains("doubling"),
        "{text}"
    );
}

#[test]
fn a_study_that_makes_no_sense_is_an_error() {
    let folder = Folder::new();
    let flags = [
        ("--vary gpu.memory.bandwith=1x,2x", "did you mean `gpu.memory.bandwidth`?"),
        ("--vary dim.sek=1,2", "did you mean `seq`?"),
        ("--vary seq=1,2", "write `dim.seq`"),
        ("--cost sqr(2)", "did you mean `sqrt`?"),
        ("--vary dim.seq=1,024", "commas separate values"),
        ("--vary dim.seq=1.5", "not a whole number"),
        ("--vary gpu.cores", "not KEY=VALUES"),
        ("--vary gpu.cores=", "no values"),
        ("--vary gpu.cores=1 --vary gpu.cores=2", "varied twice"),
        ("--vary gpu.cores=1..2000 --vary cpu.cores=1..2000", "4000000 points"),
        ("--vary accelerators=64", "limit of 63"),
        ("--vary accelerators=1,2 --rate 10", "cannot be varied"),
        ("--cost gpu.core", "did you mean `gpu.cores`?"),
        ("--cost gpu.cores*", "cost formula"),
        ("-o points.xlsx", "must end in .csv"),
        ("-o absent/points.csv", "no folder absent"),
        ("--pin absent=cpu", "absent"),
    ];
    for (words, expected) in flags {
        folder.assert_fails(&format!("sweep dense.onnx --dim seq=4 {words}"), 1, expected);
    }
    let files = [
        ("model = 'dense.onnx'", "study.toml:1: a study starts with `version = 1`"),
        ("version = 2\nnovelty = 1", "upgrade opsplit"),
        ("version = 1", "names no model"),
        ("version = 1\nallow_programs = true", "study.toml:2: unknown field `allow_programs`"),
        ("version = 1\n[vary]\ngpu.cores = '8..1'", "study.toml:3: cannot vary `gpu.cores`"),
        ("version = 1\n[vary]\ngpu.cores = 1..8", "study.toml:3: invalid TOML"),
        ("version = 1\n[vary]\ngpu.cores = [2x, 4x]", "need quotes"),
        (
            "version = 1\n[vary]\ncpu.cores = '1..2000'\ngpu.cores = '1..2000'",
            "study.toml:4: the study comes to",
        ),
        ("version = 1\n\ncost = '2 +'", "study.toml:3: cannot read the cost formula"),
    ];
    for (text, expected) in files {
        folder.write("study.toml", text);
        folder.assert_fails("sweep study.toml", 1, expected);
    }
    folder.write("study.toml", "version = 1\nmodel = 'example.tflite'");
    folder.assert_fails("sweep study.toml -o study.toml", 1, "one of the inputs");
}
