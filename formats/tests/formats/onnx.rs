//! Most files here are spelled in protobuf's wire format, so that they do not depend on our own declarations.

use opsplit_formats::{Format, fixtures, read_bytes};
use opsplit_graph::{
    Attr, Data, DeclaredDim, ElementType, EntityRef, FunctionRole, Model, TypeDetail, Value,
};

use crate::{assert_has, attr, main_function, op, refusal, samples};

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 128 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

pub fn int(number: u64, value: i64) -> Vec<u8> {
    [varint(number << 3), varint(value as u64)].concat()
}

pub fn bytes(number: u64, body: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(body.as_ref().len() as u64), body.as_ref()].concat()
}

pub fn message<const N: usize>(number: u64, fields: [Vec<u8>; N]) -> Vec<u8> {
    bytes(number, fields.concat())
}

/// A node of a graph (field 1) or function (field 7).
pub fn node(number: u64, op_type: &str, input: &str, output: &str, more: Vec<u8>) -> Vec<u8> {
    message(number, [bytes(1, input), bytes(2, output), bytes(4, op_type), more])
}

pub fn input(name: &str) -> Vec<u8> {
    message(11, [bytes(1, name)])
}

pub fn output(name: &str) -> Vec<u8> {
    message(12, [bytes(1, name)])
}

pub fn subgraph<const N: usize>(name: &str, fields: [Vec<u8>; N]) -> Vec<u8> {
    message(5, [bytes(1, name), message(6, fields), int(20, 5)])
}

pub fn file<const N: usize>(graph: [Vec<u8>; N]) -> Vec<u8> {
    [int(1, 10), message(7, graph), message(8, [bytes(1, "ai.onnx"), int(2, 17)])].concat()
}

pub fn read(file: Vec<u8>) -> Model {
    read_bytes(file, Format::Onnx).unwrap()
}

pub fn value<'a>(model: &'a Model, name: &str) -> &'a Value {
    main_function(model).values.values().find(|value| value.name == name).unwrap()
}

#[test]
fn the_sample_reads_back() {
    let model = read(fixtures::onnx(&samples::onnx()));
    let names: Vec<_> = model.functions.values().map(|function| (&*function.name, function.role)).collect();
    let graph = FunctionRole::Graph;
    assert_eq!(
        names,
        [("main", graph), ("Relu", graph), ("Neg", graph), ("local::Leak", FunctionRole::Library)]
    );
    assert_eq!(op(&model, "local::Leak").bodies[0].function.index(), 3);
    assert_eq!(op(&model, "local::Leak").annotations.get("layer_ann"), Some(&"gpu".into()));
    assert_eq!(attr(&model, "LeakyRelu", "alpha"), &Attr::Ref("slope".into()));
    assert_eq!((op(&model, "If").version, op(&model, "com.microsoft::BiasGelu").version), (21, 1));
    assert_eq!(
        value(&model, "x").declared.shape,
        Some(vec![DeclaredDim::Named("batch".into()), DeclaredDim::Fixed(4)])
    );
}

#[test]
fn typed_data_becomes_little_endian() {
    let packed = |values: &[i64]| values.iter().flat_map(|&value| varint(value as u64)).collect::<Vec<_>>();
    let floats = [1f32.to_le_bytes(), 2f32.to_le_bytes()].concat();
    let raw = |bytes: &[u8]| Data::Raw(bytes.to_vec().into());
    for (element, count, data, expected) in [
        (1, 2, bytes(4, &floats), raw(&floats)),
        (1, 2, [bytes(4, &floats[..4]), bytes(4, &floats[4..])].concat(), raw(&floats)),
        (7, 1, bytes(7, packed(&[-2])), raw(&(-2i64).to_le_bytes())),
        (3, 2, bytes(5, packed(&[-1, 5])), raw(&[255, 5])),
        (10, 1, bytes(5, packed(&[0x3C00])), raw(&[0, 0x3C])),
        (22, 3, bytes(5, packed(&[0x21, 0x03])), raw(&[0x21, 0x03])),
        (27, 4, bytes(9, [1, 2, 3, 4]), raw(&[1, 2, 3])),
        (12, 1, bytes(11, packed(&[7])), raw(&[7, 0, 0, 0])),
        (1, 0, Vec::new(), raw(&[])),
        (7, 20_000, bytes(7, packed(&[1; 20_000])), Data::Unread),
        (1, 2, int(14, 1), Data::Unread),
        (1, 2, Vec::new(), Data::Unread),
    ] {
        let model =
            read(file([message(5, [int(1, count), int(2, element), bytes(8, "w"), data]), input("w")]));
        assert_eq!(value(&model, "w").data, Some(expected), "type {element}");
        assert!(main_function(&model).inputs.is_empty());
    }
}

#[test]
fn declared_types() {
    let dims =
        [int(1, 3), int(1, -1), bytes(2, "?"), bytes(2, "cache+seq"), Vec::new()].map(|dim| bytes(1, dim));
    let tensor = message(1, [int(1, 10), message(2, dims)]);
    let sequence = message(4, [bytes(1, &tensor)]);
    let sparse = message(15, [message(1, [int(2, 1), bytes(8, "sparse")]), int(3, 5)]);
    let model = read(file([message(11, [bytes(1, "list"), bytes(2, sequence)]), sparse]));

    let list = &value(&model, "list").declared;
    let Some(TypeDetail::Item(item)) = list.detail.as_deref() else { panic!("{list:?}") };
    let free = || DeclaredDim::Free { stored: None };
    assert_eq!((list.element, item.element), (ElementType::Opaque, ElementType::F16));
    assert_eq!(
        item.shape,
        Some(vec![DeclaredDim::Fixed(3), free(), free(), DeclaredDim::Named("cache+seq".into()), free()])
    );
    assert_eq!(value(&model, "sparse").declared.shape, Some(vec![DeclaredDim::Fixed(5)]));
}

#[test]
fn branches_capture_through_every_level_from_unsorted_nodes() {
    let inner = subgraph("body", [node(1, "Neg", "late", "negated", Vec::new()), output("negated")]);
    let otherwise = subgraph("else_branch", [node(1, "Loop", "", "looped", inner), output("looped")]);
    let branches = [otherwise, subgraph("then_branch", [output("x")])].concat();
    let model = read(file([
        node(1, "If", "x", "y", branches),
        node(1, "Relu", "x", "late", Vec::new()),
        input("x"),
        output("y"),
    ]));

    let names: Vec<_> = model.functions.values().map(|function| &*function.name).collect();
    assert_eq!(names, ["main", "else_branch", "body", "then_branch"]);
    let captured =
        op(&model, "If").bodies.iter().map(|body| &*main_function(&model).values[body.captured[0]].name);
    assert_eq!(captured.collect::<Vec<_>>(), ["x", "late"]);
    let [Some(read)] = op(&model, "Neg").inputs[..] else { panic!() };
    assert_eq!(model.functions[op(&model, "Loop").bodies[0].function].captures, [read]);
    assert_eq!((op(&model, "Loop").inputs[0], op(&model, "Neg").version), (None, 17));
}

#[test]
fn overloads_pick_their_function_with_its_defaults_and_opset() {
    let function = |overload: &str, op_type| {
        let default = message(11, [bytes(1, "axis"), int(3, 2), int(20, 2)]);
        let ports = [bytes(4, "a"), bytes(5, "b"), node(7, op_type, "a", "b", Vec::new())].concat();
        message(
            25,
            [bytes(1, "F"), bytes(10, "my"), bytes(13, overload), ports, default, message(9, [int(2, 13)])],
        )
    };
    let call = node(1, "F", "x", "y", [bytes(7, "my"), bytes(8, "second")].concat());
    let model =
        read([file([call, input("x")]), function("first", "Abs"), function("second", "Neg")].concat());
    let callee = &model.functions[op(&model, "my::F").bodies[0].function];
    let body = callee.ops.values().next().unwrap();
    assert_eq!((&*body.type_name, body.version, callee.attrs.get("axis")), ("Neg", 13, Some(&Attr::Int(2))));
}

#[test]
fn broken_models_name_their_place() {
    let relu = |from, to| node(1, "Relu", from, to, Vec::new());
    let recursive = message(25, [bytes(1, "F"), bytes(4, "a"), node(7, "F", "a", "b", Vec::new())]);
    let nested = (0..100).fold(Vec::new(), |inner, _| node(1, "Loop", "", "", subgraph("body", [inner])));
    for (file, expected) in [
        (file([relu("ghost", "y")]), "node 0 (Relu): nothing defines the value \"ghost\""),
        (file([output("ghost")]), "outputs: nothing defines the value \"ghost\""),
        (
            file([input("x"), relu("x", "y"), relu("x", "y")]),
            "node 1 (Relu): the value \"y\" is defined twice",
        ),
        (
            file([message(5, [int(1, -2), bytes(8, "w")])]),
            "initializer \"w\": its shape has the negative size -2",
        ),
        (
            file([message(5, [int(1, 2), int(2, 1), bytes(9, [0; 4])])]),
            "holds 4 bytes, but its shape and type need 8",
        ),
        ([file([]), recursive].concat(), "\"F\" calls itself"),
        ([int(1, 10), message(7, [])].concat(), "imports no opset"),
        (int(1, 10), "has no graph"),
        (file([nested]), "nest more than 64 deep"),
        (file([bytes(5, []).repeat(1 << 20)]), "defined twice"),
    ] {
        assert_has(&refusal(file, Format::Onnx), expected);
    }
}
