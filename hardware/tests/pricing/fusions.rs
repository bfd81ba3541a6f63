//! Which ops fuse, and that the table keeps its promises about them.

use std::collections::HashMap;

use opsplit_costs::{InstanceCosts, Time};
use opsplit_graph::ElementType::{F32, I8, U8};
use opsplit_graph::{Builder, Dialect, EntityRef, Model, OpId};

use crate::{ACCELERATOR, HOST, costs, permissive, system, total};

const IMAGE: [u64; 4] = [1, 32, 16, 16];

/// An ONNX model from `name = Type operands; ...`. The input is `x`; `c` is a scalar, `w` a filter and `q`
/// an 8-bit filter. The last value and those whose names start with `out` are outputs.
fn model(program: &str) -> Model {
    let mut b = Builder::new(Dialect::Onnx);
    let mut values = HashMap::from([
        ("x", b.input("x", F32, &IMAGE)),
        ("bytes", b.input("bytes", U8, &IMAGE)),
        ("c", b.floats(&[], &[2.0])),
        ("axis", b.ints(&[-1])),
        ("w", b.weight(F32, &[32, 32, 1, 1])),
        ("q", b.weight(I8, &[32, 32, 1, 1])),
    ]);
    let lines: Vec<Vec<_>> = program.split(';').map(|line| line.split_whitespace().collect()).collect();
    let mut outputs = Vec::new();
    for (index, words) in lines.iter().enumerate() {
        let operands: Vec<_> = words[3..].iter().map(|name| values[name]).collect();
        let value = b.op(words[2], &operands).output();
        values.insert(words[0], value);
        if words[0].starts_with("out") || index == lines.len() - 1 {
            outputs.push(value);
        }
    }
    b.finish(&outputs)
}

fn groups(costs: &InstanceCosts, device: usize) -> Vec<Vec<usize>> {
    let fusions = costs.fusions.iter().filter(|fusion| fusion.device == device);
    let mut groups: Vec<Vec<_>> =
        fusions.map(|fusion| fusion.ops.iter().map(|(op, _)| op.index()).collect()).collect();
    groups.sort();
    groups
}

type Groups<'a> = &'a [&'a [usize]];

#[test]
fn onnx_runtime_fuses_differently_on_each_device() {
    let gelu: Groups = &[&[0, 1, 2, 3, 4]];
    let layer_norm: Groups = &[&[0, 1, 2, 3, 4, 5, 6, 7, 8]];
    let cases: [(&str, Groups, Groups); 11] = [
        ("a = Conv x w; b = Mul a c; y = Relu b", &[&[0, 1], &[0, 1, 2]], &[&[0, 1], &[0, 1, 2]]),
        ("r = Conv x w; a = Conv r w; b = Add a r; y = Relu b", &[&[1, 2], &[1, 2, 3]], &[]),
        ("a = Conv x w; b = Relu a; y = Tanh b", &[&[0, 1]], &[&[0, 1]]),
        ("a = Conv x w; s = Sigmoid a; y = Mul s a", &[&[1, 2]], &[&[0, 1, 2]]),
        ("out = Conv x w; y = Relu out", &[], &[]),
        ("a = Conv x w; out = Relu a; y = Neg a", &[], &[]),
        ("a = Div x c; e = Erf a; p = Add e c; m = Mul x p; y = Mul m c", gelu, gelu),
        ("a = Div x c; out = Erf a; p = Add out c; m = Mul x p; y = Mul m c", &[], &[]),
        ("n = Neg x; s = Sigmoid n; y = Mul x s", &[], &[]),
        (
            "m = ReduceMean x axis; d = Sub x m; p = Pow d c; v = ReduceMean p axis; e = Add v c; s = Sqrt e;
             n = Div d s; g = Mul c n; y = Add g c",
            layer_norm,
            layer_norm,
        ),
        (
            "p = Pow x c; v = ReduceMean p axis; e = Add v c; s = Sqrt e; n = Div x s; y = Mul n c",
            &[&[0, 1, 2, 3, 4, 5]],
            &[],
        ),
    ];
    let laptop = permissive("laptop");
    for (program, on_cpu, on_gpu) in cases {
        let costs = costs(&model(program), &laptop);
        assert_eq!(groups(&costs, HOST), on_cpu, "{program}");
        assert_eq!(groups(&costs, ACCELERATOR), on_gpu, "{program}");
    }
}

#[test]
fn a_compiler_fuses_through_a_fork_that_closes() {
    let tpu = system("generic-npu", &["npu.runtime.unhidden_traffic=unset", "npu.vector_rates=10x"]);
    let fused = |program| costs(&model(program), &tpu);
    let closed = fused("a = Neg x; s = Sigmoid a; t = Tanh a; m = Mul s t; y = ReduceSum m axis");
    assert_eq!(groups(&closed, ACCELERATOR), [vec![0, 1, 2, 3], vec![0, 1, 2, 3, 4]]);
    assert_eq!(groups(&fused("a = Neg x; out = Sigmoid a; y = Mul a out"), ACCELERATOR), [[0; 0]; 0]);
    // A chain that memory bounds costs what one of its ops does.
    let [three, one] =
        ["a = Neg x; b = Abs a; y = Relu b", "y = Relu x"].map(|program| total(&fused(program), ACCELERATOR));
    assert_eq!(three, one);
}

#[test]
fn the_order_in_the_file_does_not_decide_who_gets_an_op() {
    let laptop = permissive("laptop");
    for (program, first_operand) in
        [("a = Conv x w; b = Conv x w; y = Add a b", 0), ("b = Conv x w; a = Conv x w; y = Add a b", 1)]
    {
        assert_eq!(groups(&costs(&model(program), &laptop), HOST), [[first_operand, 2]], "{program}");
    }
}

#[test]
fn a_refused_op_ends_a_chain() {
    let picky = system("generic-npu", &["npu.runtime.support.ops.Abs=false"]);
    let costs = costs(&model("a = Neg x; b = Relu a; d = Abs b; y = Relu d"), &picky);
    assert_eq!(groups(&costs, ACCELERATOR), [[0, 1]]);
}

#[test]
fn a_quantised_convolution_runs_on_integers_only_between_its_conversions() {
    let laptop = system("laptop", &[]);
    let priced = |program| costs(&model(program), &laptop);
    let float = total(&priced("y = Conv x w"), HOST);
    let whole = priced(
        "a = DequantizeLinear bytes c; f = DequantizeLinear q c; b = Conv a f; y = QuantizeLinear b c",
    );
    assert_eq!(groups(&whole, HOST), [[0, 1, 2, 3]]);
    assert!(total(&whole, HOST) < float);
    assert!(total(&priced("f = DequantizeLinear q c; y = Conv x f"), HOST) > float);
}

fn random_program(random: &mut fastrand::Rng, ops: usize) -> String {
    let line = |index: usize| {
        let [a, b] = [2, 4].map(|reach| match index.checked_sub(random.usize(1..=reach)) {
            Some(earlier) => format!("{}{earlier}", if earlier % 11 == 10 { "out" } else { "v" }),
            None => "x".to_owned(),
        });
        let op = match random.u8(..9) {
            0 | 1 => format!("Conv {a} w"),
            2 => format!("Sigmoid {a}"),
            3 => format!("Relu {a}"),
            4 => format!("Mul {a} {b}"),
            5 => format!("Add {a} {b}"),
            6 => format!("Add {a} c"),
            7 => format!("Identity {a}"),
            _ => format!("Erf {a}"),
        };
        format!("{}{index} = {op}", if index % 11 == 10 { "out" } else { "v" })
    };
    (0..ops).map(line).collect::<Vec<_>>().join(";")
}

#[test]
fn fusions_are_closed_nested_and_save_no_more_than_there_is() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut seen = 0;
    // The last model is large enough to be priced in parallel.
    for (name, ops) in [("laptop", 3000), ("tpu-v4", 3000), ("tpu-v6e", 9000)] {
        let model = model(&random_program(&mut random, ops));
        let costs = costs(
            &model,
            &system(name, &["tpu.runtime.support.ops.Erf=false"][..usize::from(name != "laptop")]),
        );
        let graph = model.functions.values().next().unwrap();
        let mut readers = HashMap::<_, Vec<OpId>>::new();
        graph
            .ops
            .iter()
            .for_each(|(id, op)| op.reads().for_each(|value| readers.entry(value).or_default().push(id)));

        let mut latest = HashMap::<(usize, OpId), Vec<OpId>>::new();
        let mut saved = HashMap::<(usize, OpId), Time>::new();
        for fusion in &costs.fusions {
            let members: Vec<_> = fusion.ops.iter().map(|&(op, _)| op).collect();
            assert!(members.len() > 1);
            for (position, &op) in members[..members.len() - 1].iter().enumerate() {
                for value in graph.ops[op].writes() {
                    assert!(!graph.outputs.contains(&value));
                    assert!(readers[&value].iter().all(|reader| members[position..].contains(reader)));
                }
            }
            for &(op, time) in &fusion.ops {
                let earlier = latest.insert((fusion.device, op), members.clone());
                assert!(earlier.is_none_or(|earlier| members.starts_with(&earlier)));
                let sum = saved.entry((fusion.device, op)).or_default();
                *sum += time;
                assert!(time >= Time::ZERO && *sum <= costs.op(op, fusion.device).as_ref().unwrap().time);
            }
        }
        seen += costs.fusions.len();
    }
    assert!(seen > 1000, "{seen}");
}
