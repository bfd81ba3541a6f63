//! `--policy runtime` picks the ops that the real runtimes pick.

use opsplit::costs::Unaided;
use opsplit::graph::ElementType::{F16, F32, Resource};
use opsplit::graph::{Builder, DeclaredDim, Dialect, Model, ValueId};
use opsplit::{Bindings, Plan, Policy, Request, System, Workload};

use crate::common::{assert_close, place, request, table, workload};

/// One letter for each op: `c` or `g`, or `-` if it is folded. The GPU takes all but the `refused` types.
fn placed(
    workload: &Workload,
    unaided: Unaided,
    limit: Option<u32>,
    refused: &[&str],
    pins: &[&str],
) -> String {
    let mut table = table(workload, 2, |op, device| {
        (device == 0 || !refused.contains(&op.op().type_name.as_str())).then_some(1)
    });
    (table.devices[1].unaided, table.devices[1].max_partitions) = (unaided, limit);
    letters(&place(workload, &table, &request("runtime", pins)).unwrap())
}

fn letters(plan: &Plan) -> String {
    plan.ops.iter().map(|op| op.device.as_deref().map_or("-", |device| &device[..1])).collect()
}

fn litert(model: Model) -> String {
    let refused = ["COS", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"];
    placed(&workload(model), Unaided::LargestPartitions, Some(1), &refused, &[])
}

fn apply(b: &mut Builder, start: ValueId, ops: &[&str]) -> ValueId {
    ops.iter().fold(start, |value, op| b.op(op, &[value]).output_as(F32, &[4]))
}

#[test]
fn a_limit_keeps_the_largest_or_the_first_partitions() {
    let mut b = Builder::new(Dialect::Tflite);
    let x = b.input("x", F32, &[4]);
    let y = apply(&mut b, x, &["COS", "ABS", "COS", "ABS", "ABS", "COS", "ABS", "ABS"]);
    let workload = workload(b.finish(&[y]));
    let cases: [(_, _, &[&str], _); 5] = [
        (Unaided::LargestPartitions, Some(1), &[], "cccggccc"),
        (Unaided::LargestPartitions, Some(2), &[], "cccggcgg"),
        (Unaided::LargestPartitions, Some(1), &["index:1=gpu"], "cgcccccc"),
        (Unaided::FirstPartitions, Some(1), &[], "cgcccccc"),
        (Unaided::AllSupported, None, &[], "cgcggcgg"),
    ];
    for (unaided, limit, pins, expected) in cases {
        assert_eq!(placed(&workload, unaided, limit, &["COS"], pins), expected, "{unaided:?} {limit:?}");
    }
}

#[test]
fn a_partition_follows_the_data_and_not_the_list() {
    let mut b = Builder::new(Dialect::Tflite);
    let x = b.input("x", F32, &[4]);
    let trunk = apply(&mut b, x, &["ABS"]);
    let outputs = [apply(&mut b, trunk, &["COS", "ABS"]), apply(&mut b, trunk, &["ABS"])];
    let workload = workload(b.finish(&outputs));
    assert_eq!(placed(&workload, Unaided::FirstPartitions, Some(1), &["COS"], &[]), "gccg");
}

#[test]
fn half_precision_weights_cut_litert_only_when_something_else_is_refused() {
    let model = |last| {
        let mut b = Builder::new(Dialect::Tflite);
        let (x, half) = (b.input("x", F32, &[4]), b.weight(F16, &[4]));
        let x = apply(&mut b, x, &["ABS"]);
        let weight = apply(&mut b, half, &["DEQUANTIZE"]);
        let sum = b.op("ADD", &[x, weight]).output_as(F32, &[4]);
        let y = apply(&mut b, sum, &["ABS", last]);
        b.finish(&[y])
    };
    assert_eq!(litert(model("ABS")), "g-ggg");
    assert_eq!(litert(model("COS")), "c-ggc");
}

#[test]
fn litert_keeps_unrelated_variables_in_order() {
    let mut b = Builder::new(Dialect::Tflite);
    let x = b.input("x", F32, &[4]);
    let x = apply(&mut b, x, &["COS"]);
    let first = b.op("VAR_HANDLE", &[]).attr("shared_name", "a").output_as(Resource, &[]);
    let early = apply(&mut b, x, &["ABS"]);
    b.op("ASSIGN_VARIABLE", &[first, early]).outputs(0);
    let second = b.op("VAR_HANDLE", &[]).attr("shared_name", "b").output_as(Resource, &[]);
    let late = apply(&mut b, second, &["READ_VARIABLE", "ABS", "ABS"]);
    assert_eq!(litert(b.finish(&[late])), "ccccccgg");
}

fn free_input(b: &mut Builder) -> ValueId {
    let x = b.input("x", F32, &[4]);
    b.value(x).declared.shape = Some(vec![DeclaredDim::Named("n".into())]);
    x
}

fn bound(model: Model) -> Workload {
    let bindings = Bindings { dims: vec![("n".to_owned(), 4)], ..Bindings::default() };
    Workload::new("model", model, &bindings).unwrap()
}

#[test]
fn onnx_runtime_leaves_shape_calculations_on_the_host() {
    let mut b = Builder::new(Dialect::Onnx);
    let x = free_input(&mut b);
    let on_device = b.op("Relu", &[x]).output();
    let shape = b.op("Shape", &[on_device]).output();
    let size = b.op("Cast", &[shape]).attr("to", 1).output();
    let small = b.op("Mul", &[size, x]).output();
    let copy = b.op("Identity", &[small]).output();
    let large = b.weight(F32, &[101, 4]);
    let outputs = [[copy, on_device], [small, large]].map(|operands| b.op("Add", &operands).output());
    let workload = bound(b.finish(&outputs));
    assert_eq!(placed(&workload, Unaided::AllButShapeCalculations, None, &["Cast"], &[]), "g--ccgg");
    assert_eq!(placed(&workload, Unaided::AllSupported, None, &["Cast"], &[]), "g--gggg");
    // An Identity is dropped, so it stays with its input.
    assert_eq!(placed(&workload, Unaided::AllSupported, None, &["Mul"], &[]), "g--ccgg");
}

/// Each `Shape` is followed by a cast that the GPU refuses and by a product that it takes.
#[test]
fn the_second_round_spares_only_what_follows_from_a_shape_that_the_first_left() {
    let mut b = Builder::new(Dialect::Onnx);
    let x = free_input(&mut b);
    let mut y = b.op("Relu", &[x]).output();
    for _ in 0..2 {
        let shape = b.op("Shape", &[y]).output();
        let size = b.op("Cast", &[shape]).attr("to", 1).output();
        y = b.op("Mul", &[size, x]).output();
    }
    let workload = bound(b.finish(&[y]));
    assert_eq!(placed(&workload, Unaided::AllButShapeCalculations, None, &["Cast"], &[]), "g--c--c");
    // The first product is taken in the second round, before which the second shape was left too.
    assert_eq!(placed(&workload, Unaided::TwoRounds, None, &["Cast"], &[]), "g--g--c");
}

/// Reshapes a square to its side, which is worked out in floating point.
fn side_of_square(input: fn(&mut Builder) -> ValueId) -> Model {
    let mut b = Builder::new(Dialect::Onnx);
    let x = input(&mut b);
    let y = b.op("Relu", &[x]).output();
    let shape = b.op("Shape", &[y]).output();
    let area = b.op("Cast", &[shape]).attr("to", 1).output();
    let side = b.op("Sqrt", &[area]).output();
    let side = b.op("Cast", &[side]).attr("to", 7).output();
    let square = b.op("Concat", &[side, side]).attr("axis", 0).output();
    let y = b.op("Reshape", &[y, square]).output();
    b.finish(&[y])
}

#[test]
fn shape_arithmetic_on_free_sizes_is_paid_for_where_it_leaves_the_host() {
    let table = |workload: &Workload| workload.price(&System::load("laptop", &[]).unwrap()).unwrap();
    let plan = |workload: &Workload, request| place(workload, &table(workload), &request).unwrap();
    let free = bound(side_of_square(free_input));
    let [unaided, labelled] = ["runtime", "only:gpu"].map(|policy| plan(&free, request(policy, &[])));
    assert_eq!([letters(&unaided), letters(&labelled)], ["gg-ggcg", "g-----g"]);
    assert_eq!([unaided.partitions.len(), labelled.partitions.len()], [3, 1]);
    assert!(unaided.predicted_ms > labelled.predicted_ms);
    assert_close(labelled.baselines.runtime_ms.unwrap(), unaided.predicted_ms);

    let asked = |letters: &str| {
        let devices = letters.chars().map(|letter| format!("{letter}pu")).collect();
        plan(&free, Request { policy: Policy::Placement(devices), ..Request::default() })
    };
    assert_eq!([letters(&asked("ggggggg")), letters(&asked("gcccccg"))], ["gg-ggcg", "g-----g"]);
    assert_eq!(letters(&plan(&free, request("runtime", &["type:Relu=gpu"]))), "g-----g");
    let fixed = workload(side_of_square(|b| b.input("x", F32, &[4])));
    assert_eq!(letters(&plan(&fixed, request("runtime", &[]))), "g-----g");
}
