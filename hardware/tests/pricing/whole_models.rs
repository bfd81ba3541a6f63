//! LiteRT's rules that reach beyond one op.

use opsplit_graph::ElementType::{F32, I32};
use opsplit_graph::{Builder, DeclaredDim, Dialect, ValueId};

use crate::{ACCELERATOR, costs, system};

const FREE: DeclaredDim = DeclaredDim::Free { stored: Some(1) };

fn with_free_batch(b: &mut Builder, value: ValueId) -> ValueId {
    b.value(value).declared.shape.as_mut().unwrap()[0] = FREE;
    value
}

fn slice(b: &mut Builder, x: ValueId) -> ValueId {
    let (begin, size) = (b.ints(&[0, 0]), b.ints(&[-1, 2]));
    b.op("SLICE", &[x, begin, size]).output_as(F32, &[1, 2])
}

/// To the input's own shape, passed through `op`.
fn reshape(b: &mut Builder, x: ValueId, op: &str, neutral: i64) -> ValueId {
    let (shape, neutral) = (b.op("SHAPE", &[x]).output_as(I32, &[2]), b.ints(&[neutral]));
    let shape = b.op(op, &[shape, neutral]).output_as(I32, &[2]);
    b.op("RESHAPE", &[x, shape]).output_as(F32, &[1, 4])
}

#[test]
fn a_result_that_is_sized_at_run_time_keeps_one_file_off_the_gpu() {
    type Tail = fn(&mut Builder, ValueId) -> ValueId;
    let free_slice: Tail = |b, x| {
        let y = slice(b, x);
        with_free_batch(b, y)
    };
    let cases: [(Tail, _); 4] = [
        (slice, None),
        (free_slice, Some("model.SLICE")),
        (|b, x| reshape(b, x, "MUL", 1), None),
        (|b, x| reshape(b, x, "ADD", 0), Some("model.RESHAPE")),
    ];
    for (tail, rule) in cases {
        let mut b = Builder::new(Dialect::Tflite);
        let x = b.input("x", F32, &[1, 4]);
        let x = with_free_batch(&mut b, x);
        let y = b.op("ABS", &[x]).output_as(F32, &[1, 4]);
        let y = with_free_batch(&mut b, y);
        let squeezed = b.op("SQUEEZE", &[y]).attr("squeeze_dims", [0]).output_as(F32, &[4]);
        let outputs = [squeezed, tail(&mut b, y)];
        let model = b.finish(&outputs);

        let [single, split] =
            ["form=single", "form=split"].map(|form| costs(&model, &system("android-litert", &[form])));
        match (&single.ops[ACCELERATOR][0], rule) {
            (Err(refusal), Some(rule)) => {
                assert!(refusal.0.contains(rule) && single.alternatives.is_empty(), "{refusal:?}");
                assert!(split.ops[ACCELERATOR].last().unwrap().is_err());
            }
            (answer, _) => assert!(answer.is_ok() && rule.is_none(), "{rule:?}: {answer:?}"),
        }
        assert!(split.ops[ACCELERATOR][0].is_ok());
    }
}

#[test]
fn a_composite_with_a_kernel_needs_none_for_its_decomposition() {
    let cases: [(&[&str], bool); 3] =
        [(&["odml.swiglu"], true), (&["mine"], false), (&["odml.swiglu", "mine"], false)];
    for (names, is_taken) in cases {
        let mut b = Builder::new(Dialect::Tflite);
        let body = b.body("decomposition", |b| {
            let x = b.input("x", F32, &[1, 4]);
            vec![b.op("LOG_SOFTMAX", &[x]).output_as(F32, &[1, 4])]
        });
        let x = b.input("x", F32, &[1, 4]);
        let y = names.iter().fold(x, |x, &name| {
            b.op("STABLEHLO_COMPOSITE", &[x]).attr("name", name).body(body.clone()).output_as(F32, &[1, 4])
        });
        let inside = costs(&b.finish(&[y]), &system("android-litert", &[]));
        assert_eq!(inside.ops[ACCELERATOR][0].is_ok(), is_taken, "{names:?}");
    }
}
