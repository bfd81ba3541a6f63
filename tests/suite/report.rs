//! What the pages, the plots and Model Explorer's node data hold. `checks/report_pages.py` runs the pages' scripts.

use opsplit::formats::fixtures;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect, Model};
use opsplit::plan::Anatomy;
use opsplit::report::plan_html;
use opsplit::{Plan, Request, System};
use serde_json::{Value, json};

use crate::cli::{Folder, dense};
use crate::common::workload;

/// A page without its scripts, and its data. Each ends at the first `</script`, as in a browser.
pub fn markup_and_data(page: &str) -> (String, Value) {
    let (markup, rest) = page.split_once(r#"<script type="application/json" id="data">"#).unwrap();
    let (data, rest) = rest.split_once("</script").unwrap();
    assert!(!data.contains("<!--") && rest.matches("</script").count() == 1);
    (markup.to_owned(), serde_json::from_str(data).unwrap())
}

/// Each tag, without the values of its attributes.
pub fn tags(markup: &str) -> Vec<String> {
    let tags = markup.split('<').skip(1).map(|rest| rest.split('>').next().unwrap());
    tags.map(|tag| tag.split('"').step_by(2).collect()).collect()
}

fn column(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// `x` goes through `a` and then `b`, and `sum` adds their results. A loop runs `inner` 5 times on that.
fn branching() -> Model {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[4, 8]);
    let weights = b.weight(F32, &[8, 16]);
    let first = b.op("MatMul", &[x, weights]).name("a").output();
    let second = b.op("Exp", &[first]).name("b").output();
    let sum = b.op("Add", &[first, second]).name("sum").output();
    let body = b.body("step", |b| {
        let [_, going, carried] = ["trip", "going", "carried"].map(|name| b.parameter(name));
        vec![going, b.op("Relu", &[carried]).name("inner").output()]
    });
    let operands = [b.int(5), b.boolean(true), sum];
    let result = b.op("Loop", &operands).name("loop").body(body).output();
    b.finish(&[result])
}

#[test]
fn a_page_holds_its_plan_and_refers_to_nothing_outside() {
    let folder = Folder::new();
    let plan = folder.plan("example.tflite --system android-litert -o Report.HTML");
    let page = folder.read("Report.HTML");
    let (markup, data) = markup_and_data(&page);
    assert_eq!(column(&data["ops"], "name"), Value::from_iter(plan.ops.iter().map(|op| op.name.as_str())));
    let partitions = Value::from_iter(plan.partitions.iter().map(|part| json!(part.ops)));
    assert_eq!(column(&data["graphs"][0]["partitions"], "ops"), partitions);

    let advice =
        folder.json("explain example.tflite --system android-litert")["advice"][0]["saved_ms"].as_f64();
    for ms in [Some(plan.predicted_ms), plan.baselines.host_ms, advice] {
        assert!(markup.contains(&opsplit::report::time(ms.unwrap())), "{ms:?}");
    }
    for section in ["verdict", "advice", "partitions", "timeline", "types", "rooflines", "memory", "ops"] {
        assert!(markup.contains(&format!("<section id=\"{section}\"")), "{section}");
    }
    let page = page.replace("http://www.w3.org/2000/svg", "");
    for reference in ["http:", "https:", "src=", "url(", "@import", "{{"] {
        assert!(!page.contains(reference), "{reference}");
    }
}

#[test]
fn edges_join_partitions_and_carry_the_copies() {
    let folder = Folder::new();
    folder.write("m.onnx", fixtures::onnx(&branching()));
    folder.text("plan m.onnx --pin a=gpu --pin b=cpu --pin sum=gpu --pin loop=cpu --pin inner=cpu -o m.html");
    let (_, data) = markup_and_data(&folder.read("m.html"));
    let edges = &data["graphs"][0]["edges"];
    assert_eq!(column(edges, "from"), json!([0, 1, 1, 2, 3, 4]));
    assert_eq!(column(edges, "to"), json!([1, 2, 3, 3, 4, 5]));
    assert_eq!(column(edges, "bytes"), json!([128, 256, 0, 256, 256, 0]));
    assert_eq!(column(&data["ops"], "reads"), json!([[], [0], [0, 1], [2], []]));
    assert_eq!(column(&data["graphs"][1]["partitions"], "ops"), json!([[4]]));
}

#[test]
fn work_is_for_one_execution_in_the_types_of_its_device() {
    let model = workload(branching());
    let anatomy = |changes: &[String]| {
        let system = System::load("laptop", changes).unwrap();
        let plan = model.plan(&system, &crate::common::request("only:cpu", &[])).unwrap();
        model.anatomy(&system, &plan).unwrap()
    };
    let Anatomy { ops, roofs, .. } = anatomy(&["cpu.memory.bandwidth=10GB/s".to_owned()]);
    assert_eq!((ops[0].operations, ops[0].bytes), (2.0 * 512.0, 4.0 * (32.0 + 128.0 + 64.0)));
    assert_eq!((&ops[3].bodies, ops[4].runs, ops[4].bytes), (&vec![1], 5, 2.0 * 256.0));
    assert_eq!((roofs[0].rates[0].0.as_str(), roofs[0].bandwidths[0].1), ("f32", 1e10));
    assert_eq!(anatomy(&["cpu.runtime.computes_in.f32=f16".to_owned()]).ops[4].bytes, 256.0);
}

#[test]
fn views_refuse_the_plan_of_another_model() {
    let system = System::load("laptop", &[]).unwrap();
    let plan = workload(branching()).plan(&system, &Request::default()).unwrap();
    let other = opsplit::Workload::open("examples/keypoints.tflite", &Default::default()).unwrap();
    for error in [other.anatomy(&system, &plan).unwrap_err(), other.node_data(&plan).unwrap_err()] {
        assert!(error.to_string().contains("for another model"), "{error}");
    }
}

#[test]
fn a_stored_plan_makes_a_page_without_its_model() {
    let plan = Plan::from_json(include_str!("../stored/plan-1.json")).unwrap();
    let (markup, data) = markup_and_data(&plan_html(&plan, &Anatomy::default(), None));
    assert_eq!(data["ops"].as_array().unwrap().len(), plan.ops.len());
    assert!(markup.contains("id=\"types\"") && !markup.contains("id=\"rooflines\""));
}

/// The ids of the nodes, by graph.
fn node_ids(folder: &Folder, model: &str) -> Value {
    folder.text(&format!("plan {model} -o m.node-data.json"));
    let graphs: Value = serde_json::from_str(&folder.read("m.node-data.json")).unwrap();
    let ids = |graph: &Value| Value::from_iter(graph["results"].as_object().unwrap().keys().cloned());
    graphs.as_object().unwrap().iter().map(|(id, graph)| (id.clone(), ids(graph))).collect()
}

#[test]
fn node_data_names_onnx_nodes_and_gives_their_times_in_their_device_s_colour() {
    let folder = Folder::new();
    folder.write("m.onnx", fixtures::onnx(&branching()));
    assert_eq!(
        node_ids(&folder, "m.onnx"),
        json!({"main": ["a", "b", "loop", "sum"], "loop/body": ["inner"]})
    );

    let mut model = dense("act");
    model.functions.values_mut().flat_map(|graph| graph.ops.values_mut()).last().unwrap().name = "".into();
    folder.write("m.onnx", fixtures::onnx(&model));
    let plan = folder.plan("m.onnx --dim seq=3 --pin product=gpu --pin index:1=cpu -o m.node-data.json");
    let graphs: Value = serde_json::from_str(&folder.read("m.node-data.json")).unwrap();
    let [product, unnamed] = ["product", "node"].map(|id| &graphs["main"]["results"][id]);
    assert!((product["value"].as_f64().unwrap() - plan.ops[0].cost_ms["gpu"].unwrap() * 1e3).abs() < 1e-3);
    assert!(unnamed["bgColor"].is_string() && unnamed["bgColor"] != product["bgColor"]);
}

#[test]
fn node_data_counts_the_mlir_ops_that_a_plan_does_not_list() {
    let folder = Folder::new();
    folder.write(
        "tfl.mlir",
        r#"func.func @f(%x: tensor<1x4xf32>, %w: tensor<4x4xf32>) -> tensor<1x4xf32> {
          %0 = "tfl.tanh"(%x) : (tensor<1x4xf32>) -> tensor<1x4xf32>
          %1 = "tfl.no_value"() {value} : () -> none
          %2 = "tfl.fully_connected"(%0, %w, %1) : (tensor<1x4xf32>, tensor<4x4xf32>, none) -> tensor<1x4xf32>
          return %2 : tensor<1x4xf32>
        }"#,
    );
    assert_eq!(node_ids(&folder, "tfl.mlir"), json!({"f": ["0", "2"]}));
    folder.write(
        "hlo.mlir",
        "func.func private @g(%x: tensor<f32>) -> tensor<f32> {
          %0 = stablehlo.tanh %x : tensor<f32>
          return %0 : tensor<f32>
        }
        func.func @main(%x: tensor<4xf32>, %z: tensor<f32>) -> tensor<f32> {
          %0 = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0]
            : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
          %1 = call @g(%0) : (tensor<f32>) -> tensor<f32>
          return %1 : tensor<f32>
        }",
    );
    assert_eq!(node_ids(&folder, "hlo.mlir"), json!({"main": ["0", "3"], "g": ["0"]}));
}

#[test]
fn a_sweep_s_page_and_svg_show_the_same_points() {
    let folder = Folder::new();
    let sweep = folder.json(
        "sweep example.tflite --system android-litert --vary gpu.cores=1,2,4,8,16 --vary gpu.clock=1x..4x:lin4 \
         --cost gpu.cores --rank -o s.svg -o s.html",
    );
    let (svg, (markup, data)) = (folder.read("s.svg"), markup_and_data(&folder.read("s.html")));
    assert_eq!(data["rows"].as_array().unwrap().len(), 20);
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let cells = svg
        .descendants()
        .filter(|node| node.has_tag_name("rect"))
        .filter_map(|cell| cell.first_child()?.text());
    let cells = Vec::from_iter(cells);
    for point in sweep["points"].as_array().unwrap() {
        let value =
            |axis: usize| &sweep["axes"][axis]["values"][point["at"][axis].as_u64().unwrap() as usize];
        let [cores, clock] = [0, 1].map(|axis| value(axis).as_str().unwrap());
        let ms = opsplit::report::time(point["outcome"]["objective_ms"].as_f64().unwrap());
        let tip = format!("gpu.cores={cores}, gpu.clock={clock}: {ms}");
        assert!(cells.contains(&tip.as_str()) && markup.contains(&tip), "{tip} in {cells:?}");
    }
    assert!(
        ["fronts", "rankings"].iter().all(|section| markup.contains(&format!("<section id=\"{section}\"")))
    );
}
