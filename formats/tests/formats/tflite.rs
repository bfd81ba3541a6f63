use std::sync::Arc;

use flatbuffers::{
    FlatBufferBuilder, TableFinishedWIPOffset, WIPOffset, field_index_to_field_offset as slot,
};
use opsplit_formats::{Format, fixtures, read_bytes};
use opsplit_graph::ElementType::{F32, I4};
use opsplit_graph::{
    Attr, Body, Builder, Data, Dialect, EntityRef, FuncId, Model, OpId, Quantization, ValueId,
};

use crate::{assert_has, attr, main_function, op, refusal, samples};

fn stored(model: &Model) -> Model {
    read_bytes(fixtures::tflite(model), Format::Tflite).unwrap()
}

/// One op of this type on one input.
pub fn single(type_name: &str) -> Model {
    let mut b = Builder::new(Dialect::Tflite);
    let x = b.input("x", F32, &[4]);
    let y = b.op(type_name, &[x]).output_as(F32, &[4]);
    b.finish(&[y])
}

#[test]
fn tensors_bodies_and_signatures_read_back() {
    let (written, model) = (samples::tflite(), stored(&samples::tflite()));
    for (before, after) in written.functions.values().zip(model.functions.values()) {
        assert_eq!(
            (&before.name, &before.inputs, &before.outputs),
            (&after.name, &after.inputs, &after.outputs)
        );
        for (before, after) in before.values.values().zip(after.values.values()) {
            assert_eq!(
                (&before.name, &before.declared, &before.data),
                (&after.name, &after.declared, &after.data)
            );
        }
        for (before, after) in before.ops.values().zip(after.ops.values()) {
            assert_eq!(
                (&before.type_name, before.version, &before.inputs),
                (&after.type_name, after.version, &after.inputs)
            );
        }
    }
    let bodies: Vec<_> =
        op(&model, "WHILE").bodies.iter().map(|body| &*model.functions[body.function].name).collect();
    assert_eq!(bodies, ["condition", "step"]);
    assert_eq!((&*model.entries[0].name, &*model.entries[0].input_aliases[0].0), ("serve", "pixels"));
}

#[test]
fn options_have_their_values_or_defaults() {
    let model = stored(&samples::tflite());
    for (type_name, name, expected) in [
        ("CONV_2D", "stride_w", Attr::Int(2)),
        ("CONV_2D", "padding", "VALID".into()),
        ("CONV_2D", "dilation_h_factor", Attr::Int(1)),
        ("CONV_2D", "fused_activation_function", "NONE".into()),
        ("ADD", "pot_scale_int16", Attr::Int(1)),
        ("STABLEHLO_SLICE", "limit_indices", [1, 1, 3, 2].into()),
        ("CUSTOM:Mine", "depth", Attr::Int(-3)),
        ("CUSTOM:Mine", "gain", Attr::Float(0.5)),
        ("CUSTOM:Mine", "mode", "fast".into()),
        ("CUSTOM:Mine", "sizes", [1, 300].into()),
    ] {
        assert_eq!(attr(&model, type_name, name), &expected, "{type_name} {name}");
    }
}

#[test]
fn codes_on_both_sides_of_127_and_newer_ones_are_named() {
    for name in ["BATCH_MATMUL", "CUMSUM", "STABLEHLO_CBRT", "BUILTIN_999"] {
        op(&stored(&single(name)), name);
    }
}

#[test]
fn custom_options_that_are_no_map_stay_bytes() {
    let mut model = single("CUSTOM:Raw");
    let options = ("custom_options".into(), Attr::Bytes(vec![200, 1, 36, 1].into()));
    model.functions[FuncId::new(0)].ops.values_mut().for_each(|op| op.attrs.0.push(options.clone()));
    assert_eq!(op(&stored(&model), "CUSTOM:Raw").attrs.0, [options]);
}

#[test]
fn unusual_tensors() {
    let mut b = Builder::new(Dialect::Tflite);
    let [first, second, unnamed, taken] = ["x", "x", "", "x_1"].map(|name| b.input(name, F32, &[1]));
    let (stripped, state, blocks) = (b.weight(F32, &[8]), b.weight(F32, &[8]), b.weight(I4, &[2, 64]));
    b.value(state).is_variable = true;
    b.value(blocks).declared.quantization = Some(Arc::new(Quantization::Blockwise { block_size: 32 }));
    let unranked = b.op("ADD_N", &[first, stripped, state, blocks]).output();
    let mut file = fixtures::tflite(&b.finish(&[unranked]));
    file.extend(b"PK\x03\x04 a zip archive of labels");

    let model = read_bytes(file, Format::Tflite).unwrap();
    let values = &main_function(&model).values;
    assert_eq!([first, second, unnamed, taken].map(|id| &*values[id].name), ["x", "x_2", "tensor_2", "x_1"]);
    assert_eq!((&values[stripped].data, &values[state].data), (&Some(Data::Unread), &None));
    assert_eq!(
        values[blocks].declared.quantization.as_deref(),
        Some(&Quantization::Blockwise { block_size: 32 })
    );
    assert_eq!(values[unranked].declared.shape, None);
}

#[test]
fn subgraph_0_is_the_first_entry_even_without_a_signature() {
    let mut model = samples::tflite();
    (model.entries[0].function, model.entries[0].input_aliases) = (FuncId::new(2), Vec::new());
    let entries: Vec<_> =
        stored(&model).entries.iter().map(|entry| (entry.name.to_string(), entry.function.index())).collect();
    assert_eq!(entries, [("main".into(), 0), ("serve".into(), 2)]);
}

#[test]
fn broken_references_name_their_place() {
    fn body(index: usize) -> Body {
        Body { function: FuncId::new(index), captured: Vec::new() }
    }
    type Break = fn(&mut opsplit_graph::Function);
    let cases: [(Break, &str); 6] = [
        (
            |f| f.ops[OpId::new(1)].inputs[0] = Some(ValueId::new(99)),
            "subgraph 0, operator 1: it refers to tensor 99",
        ),
        (|f| f.outputs[0] = ValueId::new(99), "subgraph 0, outputs: it refers to tensor 99"),
        (|f| f.ops[OpId::new(2)].bodies[1] = body(7), "operator 2: it refers to subgraph 7, but there are 3"),
        (|f| f.ops[OpId::new(2)].bodies[1] = body(0), "\"main\" calls itself"),
        (|f| f.ops[OpId::new(1)].outputs[0] = Some(ValueId::new(2)), "already has a source"),
        (
            |f| f.values[ValueId::new(1)].data = Some(Data::Raw(vec![0; 5].into())),
            "tensor 1: it holds 5 bytes, but its shape and type need 18",
        ),
    ];
    for (damage, expected) in cases {
        let mut model = samples::tflite();
        damage(&mut model.functions[FuncId::new(0)]);
        assert_has(&refusal(fixtures::tflite(&model), Format::Tflite), expected);
    }
}

pub type Table = WIPOffset<TableFinishedWIPOffset>;

/// A table of vectors of tables.
pub fn table(builder: &mut FlatBufferBuilder, vectors: &[(u16, &[Table])]) -> Table {
    let vectors: Vec<_> =
        vectors.iter().map(|(index, tables)| (*index, builder.create_vector(tables))).collect();
    let start = builder.start_table();
    vectors.into_iter().for_each(|(index, vector)| builder.push_slot_always(slot(index), vector));
    builder.end_table(start)
}

#[test]
fn shared_offsets_cannot_multiply() {
    let builder = &mut FlatBufferBuilder::new();
    let tensor = table(builder, &[]);
    let subgraph = table(builder, &[(0, &[tensor; 10_000])]);
    let root = table(builder, &[(2, &[subgraph; 10_000])]);
    builder.finish(root, Some("TFL3"));
    assert_has(&refusal(builder.finished_data(), Format::Tflite), "expand to more than 64 times");
}

#[test]
fn a_buffer_can_follow_the_flatbuffer() {
    let builder = &mut FlatBufferBuilder::new();
    let start = builder.start_table();
    builder.push_slot_always(slot(1), 1000u64);
    builder.push_slot_always(slot(2), 4u64);
    let buffer = builder.end_table(start);
    let start = builder.start_table();
    builder.push_slot_always(slot(2), 1u32);
    let tensor = builder.end_table(start);
    let (no_data, subgraph) = (table(builder, &[]), table(builder, &[(0, &[tensor])]));
    let root = table(builder, &[(2, &[subgraph]), (4, &[no_data, buffer])]);
    builder.finish(root, Some("TFL3"));
    let mut file = builder.finished_data().to_vec();
    file.resize(1000, 0);
    assert_has(&refusal(&file, Format::Tflite), "refers to byte 1004 but has 1000");

    file.extend(1.5f32.to_le_bytes());
    let model = read_bytes(file, Format::Tflite).unwrap();
    assert_eq!(
        main_function(&model).values[ValueId::new(0)].data,
        Some(Data::Raw(1.5f32.to_le_bytes().to_vec().into()))
    );
}
