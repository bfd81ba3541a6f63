//! Why one op is where it is, and what moving it costs.

use opsplit::graph::ElementType::{F32, I8};
use opsplit::graph::{Builder, Dialect, Model};
use opsplit::plan::ReasonKind::{self, *};

use super::Subject;
use super::models::{Chain, halves};
use crate::common::assert_close;

const PHONE: &str = "--system android-litert";

#[test]
fn each_op_gets_its_reason_and_the_true_cost_of_a_move() {
    let wide = || Chain::new(F32, 64, 128);
    let small = || Chain::new(F32, 16, 64).conv(3, 64).finish();
    let cases: [(Model, &str, &str, &[ReasonKind]); 10] = [
        (halves(&["ZEROS_LIKE"]), PHONE, "index:2", &[Refused]),
        (halves(&[]), "--system android-litert --policy only:cpu", "index:0", &[Policy]),
        (halves(&[]), PHONE, "index:1", &[Slower]),
        (
            wide().conv(3, 128).unary("ZEROS_LIKE").conv(5, 128).finish(),
            PHONE,
            "index:0",
            &[Stranded, PartitionLimit, OtherOps],
        ),
        (wide().conv(3, 128).unary("RELU").finish(), PHONE, "index:1", &[Fusion, Slower]),
        (
            small(),
            "--system android-litert --set gpu.runtime.launch=1us --set links.gpu.latency=1ms",
            "index:0",
            &[Copies],
        ),
        (small(), "--system android-litert --set gpu.runtime.launch=5ms", "index:0", &[Launch]),
        (halves(&[]), "--system android-litert --pin index:3=cpu", "index:3", &[Pinned]),
        (
            Chain::new(F32, 16, 512).times(2, |chain| chain.conv(3, 512)).conv(5, 256).finish(),
            "--system android-litert --set gpu.memory.capacity=15MB",
            "index:0",
            &[Memory, OtherOps],
        ),
        (
            Chain::new(I8, 64, 64).conv(3, 64).padded_conv().finish(),
            "--system coral-pcie",
            "index:1",
            &[Rewritten, OtherOps],
        ),
    ];
    let mut wrong = Vec::new();
    for (model, flags, selector, expected) in cases {
        let explanation = Subject::new(&model, flags).explain_ops(selector);
        let [op] = explanation.ops.as_slice() else { panic!("{explanation:?}") };
        let kinds: Vec<_> = op.reasons.iter().map(|reason| reason.kind).collect();
        wrong.extend((kinds != expected).then(|| format!("{flags}: not {expected:?}, but {op:#?}")));

        let [moved] = op.moves.as_slice() else { panic!("{op:?}") };
        let unpinned = Subject::new(&model, flags.split(" --pin").next().unwrap());
        let (cost, after) = (moved.cost.as_ref().unwrap(), unpinned.plan(&moved.flags.join(" ")));
        assert_eq!(after.ops[op.op].device.as_ref(), Some(&moved.device));
        assert_close(cost.after_ms, after.predicted_ms);
        let changes = cost.compute_change_ms + cost.launch_change_ms + cost.copy_change_ms;
        assert_close(explanation.plan_ms + changes, after.predicted_ms);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_copy_that_outweighs_the_gain_is_named() {
    let model = Chain::new(F32, 256, 64).conv(1, 4).finish();
    let subject = Subject::new(&model, "--system android-litert --set cpu.cores=1");
    let reason = &subject.explain_ops("CONV_2D_0").ops[0].reasons[0];
    assert!(reason.kind == Copies && reason.text.contains("`image` (16.8 MB) to gpu"), "{reason:?}");
}

#[test]
fn an_op_that_does_not_run_says_so() {
    let mut b = Builder::new(Dialect::Onnx);
    let (x, weights, yes) = (b.input("x", F32, &[8, 8]), b.weight(F32, &[8, 8]), b.boolean(true));
    let turned = b.op("Transpose", &[weights]).name("turned").output();
    let product = b.op("MatMul", &[x, turned]).output();
    let [taken, other] = ["taken", "other"].map(|name| {
        b.body(name, |b| {
            let inner = b.capture(product);
            vec![b.op("Relu", &[inner]).name(name).output()]
        })
    });
    let result = b.op("If", &[yes]).body(taken).body(other).output();
    let subject = Subject::new(&b.finish(&[result]), "--system laptop");
    for (name, kind) in [("turned", Folded), ("other", Unreached)] {
        let op = &subject.explain_ops(name).ops[0];
        assert_eq!((op.reasons[0].kind, &op.device, op.moves.len()), (kind, &None, 0));
    }
}

#[test]
fn many_ops_are_also_moved_together() {
    let subject = Subject::new(&Chain::new(F32, 64, 64).times(9, |chain| chain.conv(3, 64)).finish(), PHONE);
    let explanation = subject.explain_ops("type:conv_2d");
    assert_eq!((explanation.selected, explanation.ops.len()), (9, 6));
    let [to_host] = explanation.together.as_slice() else { panic!("{explanation:?}") };
    assert_close(to_host.cost.as_ref().unwrap().after_ms, subject.ms("--policy only:cpu"));
    assert!(subject.text("explain", "type:conv_2d").contains("and 3 more"));
}

#[test]
fn a_selector_that_matches_nothing_is_an_error_with_a_suggestion() {
    let subject = Subject::new(&halves(&[]), PHONE);
    let fails =
        |selector, message| subject.folder.assert_fails(&subject.words("explain", selector), 1, message);
    fails("type:CONV2D", "`type:CONV2D` matches no op; did you mean `type:CONV_2D`?");
    fails("index:4", "`index:4` matches no op");
}
