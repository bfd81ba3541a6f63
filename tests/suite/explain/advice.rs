//! Each kind of advice, against a plan of the changed model or request.

use opsplit::graph::ElementType::{F32, I8, I32};
use opsplit::graph::{Builder, Dialect, ElementType};
use opsplit::plan::{AdviceKind, VerdictKind};

use super::models::{Chain, halves};
use super::{Subject, advised, find};
use crate::common::assert_close;

const PHONE: &str = "--system android-litert";

#[test]
fn types_that_gain_nothing_alone_are_advised_together_without_those_that_do_not_matter() {
    let half = |chain: Chain| chain.times(2, |chain| chain.conv(3, 128));
    let middle = half(Chain::new(F32, 64, 128)).unary("ZEROS_LIKE").unary("CUSTOM:Mine.v2");
    let model = half(middle).mean().unary("CUSTOM:Last").finish();
    let explanation = Subject::new(&model, PHONE).explain();
    let mut support = explanation.advice.iter().filter(|advice| advice.kind == AdviceKind::Support);
    let both = support.next().unwrap();
    assert_eq!(both.subjects, ["CUSTOM:Mine.v2", "ZEROS_LIKE"]);
    assert!(both.caveat.as_ref().unwrap().contains("does not know"));
    assert!(support.all(|single| single.saved_ms < both.saved_ms / 4.0));
    assert_eq!(explanation.refusals.len(), 3);
}

#[test]
fn refusals_are_grouped_by_the_rule_and_every_broken_rule_is_lifted() {
    let chain = Chain::new(F32, 64, 64).conv(3, 64).conv(5, 64).conv(7, 64).conv(3, 200).conv(5, 8);
    let rules = "--set gpu.runtime.support.ops.CONV_2D.kernel=input[1].shape[1]<=3 \
        --set gpu.runtime.support.all.wide=output.shape[-1]<=128";
    let model = chain.finish();
    let explanation = Subject::new(&model, &format!("{PHONE} {rules}")).explain();
    let [convs] = explanation.refusals.as_slice() else { panic!("{:?}", explanation.refusals) };
    assert_eq!(convs.constraints.iter().map(|constraint| constraint.ops).collect::<Vec<_>>(), [3, 1]);
    assert_close(convs.without_ms.unwrap(), Subject::new(&model, PHONE).ms(""));
}

#[test]
fn a_float_model_for_a_coral_is_told_to_be_quantised_and_nothing_else() {
    let model = |element: ElementType| {
        Chain::new(element, 64, 32).times(6, |chain| chain.conv(3, 64).binary("ADD")).finish()
    };
    let subject = Subject::new(&model(F32), "--system coral-pcie");
    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::StayOnHost);
    let [int8] = explanation.advice.as_slice() else { panic!("{:#?}", explanation.advice) };
    assert_eq!(int8.kind, AdviceKind::Int8);
    assert!(int8.caveat.as_ref().unwrap().contains("Accuracy is not judged"));
    assert!(!subject.text("plan", "").contains("Without that"));

    let quantised = Subject::new(&model(I8), "--system coral-pcie");
    assert_close(int8.after_ms, quantised.ms(""));
    assert_eq!(quantised.explain().advice, []);
}

#[test]
fn a_shape_that_depends_on_the_data_is_named_where_it_starts() {
    let model = |is_fixed: bool| {
        let mut b = Builder::new(Dialect::Onnx);
        let (table, keep) =
            (b.input("table", F32, &[2048, 1024]), b.input("keep", ElementType::Bool, &[2048]));
        let mut x = b.op("Compress", &[table, keep]).attr("axis", 0).name("kept").output();
        if is_fixed {
            let size = b.ints(&[2048, 1024]);
            x = b.op("Reshape", &[x, size]).output();
        }
        for _ in 0..4 {
            let weights = b.weight(F32, &[1024, 1024]);
            x = b.op("MatMul", &[x, weights]).output();
        }
        // This one strands nothing.
        let last = b.op("NonZero", &[keep]).output();
        b.finish(&[x, last])
    };
    let explanation = Subject::new(&model(false), "--system tpu-v5e").explain();
    let first = &explanation.advice[0];
    assert_eq!((first.kind, first.subjects.as_slice()), (AdviceKind::FixShape, &["kept".to_owned()][..]));
    assert_close(first.after_ms, Subject::new(&model(true), "--system tpu-v5e").ms(""));
    assert_eq!(find(&explanation, AdviceKind::Support), None);
}

#[test]
fn shape_arithmetic_that_a_converter_left_in_is_advised_away() {
    let model = |is_folded: bool| {
        let half = |chain: Chain| chain.times(2, |chain| chain.conv(3, 128));
        let reshaped = half(Chain::new(F32, 64, 128)).reshape(|b, x| match is_folded {
            true => b.ints(&[1, 64, 64, 128]),
            false => b.op("SHAPE", &[x]).output_as(I32, &[4]),
        });
        half(reshaped).finish()
    };
    let explanation = Subject::new(&model(false), PHONE).explain();
    let folded = Subject::new(&model(true), PHONE);
    assert_close(advised(&explanation, AdviceKind::FixShape).after_ms, folded.ms(""));
    assert_eq!(find(&folded.explain(), AdviceKind::FixShape), None);
}

#[test]
fn a_reshape_that_keeps_the_whole_model_off_the_gpu_is_to_be_fixed() {
    let model = |is_fixed: bool| {
        let reshaped = Chain::new(F32, 64, 128).reshape(|b, _| match is_fixed {
            true => b.ints(&[1, 64, 64, 128]),
            false => b.input("size", I32, &[4]),
        });
        reshaped.times(2, |chain| chain.conv(3, 128)).finish()
    };
    let explanation = Subject::new(&model(false), PHONE).explain();
    assert!(explanation.verdict.text.contains("every op is refused"), "{}", explanation.verdict.text);
    let fix = advised(&explanation, AdviceKind::FixShape);
    assert_eq!(fix.subjects, ["RESHAPE_0"]);
    assert_close(fix.after_ms, Subject::new(&model(true), PHONE).ms(""));
}

#[test]
fn only_the_pin_that_costs_time_is_advised_away() {
    let model = halves(&[]);
    let subject = Subject::new(&model, &format!("{PHONE} --pin index:0=gpu --pin index:3=cpu"));
    let explanation = subject.explain();
    let pins = explanation.advice.iter().filter(|advice| advice.kind == AdviceKind::DropPin);
    let [pin] = pins.collect::<Vec<_>>()[..] else { panic!("{:#?}", explanation.advice) };
    assert_eq!(pin.subjects, ["index:3=cpu"]);
    assert_close(pin.after_ms, Subject::new(&model, PHONE).ms("--pin index:0=gpu"));
}

#[test]
fn an_annotation_that_costs_time_is_advised_away() {
    let mut b = Builder::new(Dialect::Onnx);
    let (x, weights) = (b.input("x", F32, &[2048, 2048]), b.weight(F32, &[2048, 2048]));
    let product = b.op("MatMul", &[x, weights]).name("product");
    let product = product.edit(|op| op.annotations.0.push(("layer_ann".into(), "cpu".into()))).output();
    let subject = Subject::new(&b.finish(&[product]), "--system laptop");
    assert_eq!(advised(&subject.explain(), AdviceKind::DropPin).flags, ["--ignore-annotations"]);
    let moved = &subject.explain_ops("product").ops[0].moves[0];
    assert_close(moved.cost.as_ref().unwrap().after_ms, subject.ms(&moved.flags.join(" ")));
}

#[test]
fn a_partition_limit_is_escaped_by_one_file_per_partition() {
    let subject = Subject::new(&halves(&["ZEROS_LIKE"]), PHONE);
    assert_close(advised(&subject.explain(), AdviceKind::SplitFiles).after_ms, subject.ms("--form split"));
}

#[test]
fn another_policy_is_told_of_the_best_plan() {
    let model = halves(&[]);
    let explanation = Subject::new(&model, &format!("{PHONE} --policy only:cpu")).explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::Offload);
    let advice = advised(&explanation, AdviceKind::UsePlan);
    assert_close(advice.before_ms, explanation.plan_ms);
    assert_close(advice.after_ms, Subject::new(&model, PHONE).ms(""));
}

#[test]
fn a_pipeline_is_advised_by_its_period() {
    let subject = Subject::new(&halves(&["ZEROS_LIKE"]), &format!("{PHONE} --objective throughput"));
    let (explanation, plan) = (subject.explain(), subject.plan(""));
    assert!(advised(&explanation, AdviceKind::Support).before_ms < plan.predicted_ms);
}

#[test]
fn copies_of_a_device_are_studied_as_one() {
    let flags = "--system tpu-v5e-x4 --accelerators 5 --set cpu.cores=1";
    let refuse =
        ["tpu", "tpu1", "tpu2", "tpu3"].map(|tpu| format!("--set {tpu}.runtime.support.ops.TANH=false"));
    let model = halves(&["TANH"]);
    let explanation = Subject::new(&model, &format!("{flags} {}", refuse.join(" "))).explain();
    assert_eq!(explanation.refusals.len(), 1);
    assert_close(advised(&explanation, AdviceKind::Support).after_ms, Subject::new(&model, flags).ms(""));
}

#[test]
fn the_summary_of_a_plan_ends_with_what_its_refusals_cost() {
    let subject = Subject::new(&halves(&["ZEROS_LIKE"]), PHONE);
    let without = opsplit::report::time(subject.ms("--set gpu.runtime.support.ops.ZEROS_LIKE=true"));
    let expected =
        format!("gpu refuses ZEROS_LIKE (1 op), which keeps 2 more on the cpu. Without that: {without}");
    let text = subject.text("plan", "");
    assert!(text.lines().last().unwrap().contains(&expected), "{text}");
    assert!(!Subject::new(&halves(&[]), PHONE).text("plan", "").contains("Without that"));
}

#[test]
fn a_name_from_the_model_stays_text() {
    let subject = Subject::new(&halves(&["CUSTOM:a\u{1b}[2J'=\"$(b)"]), PHONE);
    assert_eq!(advised(&subject.explain(), AdviceKind::Support).flags, [""; 0]);
    for (command, more) in [("plan", ""), ("explain", ""), ("explain", "*")] {
        assert!(!subject.text(command, more).contains('\u{1b}'));
    }
    let text = Subject::new(&halves(&["CUSTOM:it's;$(b)"]), PHONE).text("explain", "");
    assert!(text.contains(r#"--set 'gpu.runtime.tflite.support.ops."CUSTOM:it'\''s;$(b)"=true'"#), "{text}");
}
