//! Situations that users meet, each with its verdict and its advice.

use opsplit::graph::ElementType::{F32, I8};
use opsplit::graph::{Builder, DeclaredDim, Dialect, Model, ValueId};
use opsplit::plan::{AdviceKind, ReasonKind, VerdictKind};

use super::models::Chain;
use super::{Subject, advised, find, on_device};
use crate::common::{assert_close, workload};

#[test]
fn fourteen_refused_reflect_pads_between_convolutions() {
    let model = Chain::new(F32, 64, 64).conv(3, 64).times(14, Chain::padded_conv).finish();
    let system = "--system android-litert --set gpu.runtime.support.ops.MIRROR_PAD=false \
        --set gpu.runtime.max_partitions=unset";
    let subject = Subject::new(&model, system);
    let (as_stored, rewritten) = (subject.plan("--no-rewrites"), subject.plan(""));
    assert_eq!([&as_stored, &rewritten].map(|plan| plan.partitions.len()), [29, 1]);

    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::Offload);
    assert!(explanation.verdict.text.contains("15 partitions"), "{}", explanation.verdict.text);
    let [pads] = explanation.refusals.as_slice() else { panic!("{:?}", explanation.refusals) };
    assert_eq!((pads.r#type.as_str(), pads.count(), pads.rewritten), ("MIRROR_PAD", 14, 14));
    let first = &explanation.advice[0];
    assert_eq!(
        (first.kind, first.subjects.as_slice()),
        (AdviceKind::Rewrite, &["MIRROR_PAD".to_owned()][..])
    );
    assert_close(first.before_ms, as_stored.predicted_ms);
    assert_close(first.after_ms, rewritten.predicted_ms);

    // With LiteRT's one partition and no rewrites, the pads strand all convolutions but one.
    let flags = "--system android-litert --set gpu.runtime.support.ops.MIRROR_PAD=false --no-rewrites";
    let explanation = Subject::new(&model, flags).explain();
    assert_eq!((explanation.refusals[0].rewritten, explanation.refusals[0].stranded.len()), (0, 14));
    let stock = Subject::new(&model, "--system android-litert");
    assert_close(advised(&explanation, AdviceKind::Support).after_ms, stock.ms(""));
    assert_close(advised(&explanation, AdviceKind::Rewrite).after_ms, rewritten.predicted_ms);
}

/// Layers of a product, an activation, a product and a normalisation, on `seq` rows.
fn transformer(layers: usize, width: u64, attends: bool) -> Model {
    let mut b = Builder::new(Dialect::Onnx);
    let mut x = b.input("x", F32, &[1, width]);
    b.value(x).declared.shape = Some(vec![DeclaredDim::Named("seq".into()), DeclaredDim::Fixed(width)]);
    let dense = |b: &mut Builder, x: ValueId| {
        let weights = b.weight(F32, &[width, width]);
        b.op("MatMul", &[x, weights]).output()
    };
    for _ in 0..layers {
        if attends {
            let [query, key, value] = [(); 3].map(|()| dense(&mut b, x));
            let key = b.op("Transpose", &[key]).output();
            let scores = b.op("MatMul", &[query, key]).output();
            let shares = b.op("Softmax", &[scores]).output();
            x = b.op("MatMul", &[shares, value]).output();
        }
        let hidden = dense(&mut b, x);
        let active = b.op("Gelu", &[hidden]).output();
        let (result, scale) = (dense(&mut b, active), b.weight(F32, &[width]));
        x = b.op("LayerNormalization", &[result, scale]).output();
    }
    b.finish(&[x])
}

#[test]
fn half_an_encoders_ops_are_refused_and_the_cpu_alone_wins() {
    let model = transformer(12, 384, false);
    let flags = "--dim seq=128 --set gpu.runtime.onnx.support.ops.Gelu=false \
        --set gpu.runtime.onnx.support.ops.LayerNormalization=false";
    let subject = Subject::new(&model, flags);
    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::StayOnHost);
    assert!(explanation.verdict.text.contains("24 partitions"), "{}", explanation.verdict.text);

    let first = &explanation.advice[0];
    assert_eq!(first.kind, AdviceKind::StayOnHost);
    assert_close(first.before_ms, subject.ms("--policy runtime"));
    assert_close(first.after_ms, subject.ms("--policy only:cpu"));
    assert_eq!(explanation.refusals.iter().map(|refused| refused.count()).collect::<Vec<_>>(), [12, 12]);
    assert_eq!(explanation.stranded.len(), 24);
    let both = advised(&explanation, AdviceKind::Support);
    assert_eq!(both.subjects.len(), 2);
    assert_close(both.after_ms, Subject::new(&model, "--dim seq=128").ms(""));
}

#[test]
fn ten_tiny_adds_and_two_large_convolutions_share_one_partition() {
    let adds = Chain::new(F32, 64, 4).times(10, |chain| chain.binary("ADD"));
    let model = adds.unary("ZEROS_LIKE").conv(3, 256).conv(3, 256).conv(1, 4).finish();
    let subject = Subject::new(&model, "--system android-litert");
    assert_eq!(on_device(&subject.plan("--policy runtime"), "gpu"), Vec::from_iter(0..10));
    assert_eq!(on_device(&subject.plan(""), "gpu"), [11, 12, 13]);

    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::Split);
    let first = &explanation.advice[0];
    assert_eq!(first.kind, AdviceKind::UsePlan);
    assert_close(first.before_ms, subject.ms("--policy runtime"));
    assert_close(first.after_ms, explanation.plan_ms);
    // The adds are not worth a partition, nor their op's support.
    assert_eq!([AdviceKind::SplitFiles, AdviceKind::Support].map(|kind| find(&explanation, kind)), [None; 2]);
}

#[test]
fn one_cpu_only_op_inside_a_loop_of_64_trips() {
    let mut b = Builder::new(Dialect::Onnx);
    let x = b.input("x", F32, &[256, 512]);
    let body = b.body("step", |b| {
        let [_, going, carried] = ["trip", "going", "carried"].map(|name| b.parameter(name));
        let weights = b.weight(F32, &[512, 512]);
        let product = b.op("MatMul", &[carried, weights]).name("product").output();
        vec![going, b.op("Round", &[product]).name("round").output()]
    });
    let operands = [b.int(64), b.boolean(true), x];
    let result = b.op("Loop", &operands).name("loop").body(body).output();
    let model = b.finish(&[result]);
    let stock = "--system tpu-v5e --set cpu.cores=2";
    let subject = Subject::new(&model, &format!("{stock} --set tpu.runtime.support.ops.Round=false"));
    let plan = subject.plan("");
    assert_eq!((plan.bodies[0].runs, plan.bodies[0].transfers.len()), (64, 2));

    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::Split);
    let [round] = explanation.refusals.as_slice() else { panic!("{:?}", explanation.refusals) };
    assert_eq!((round.r#type.as_str(), round.stranded.as_slice()), ("Round", &[0][..]));
    let first = &explanation.advice[0];
    assert_eq!(first.kind, AdviceKind::Support);
    assert_close(first.after_ms, Subject::new(&model, stock).ms(""));
    let copies_ms: f64 = plan.bodies[0].transfers.iter().map(|copy| copy.cost_ms).sum();
    assert!(first.saved_ms > 63.0 * (copies_ms + plan.devices[1].launch_ms));

    let reason = &subject.explain_ops("loop").ops[0].reasons[0];
    assert!(reason.kind == ReasonKind::Refused && reason.text.contains("`round`"), "{reason:?}");
}

#[test]
fn one_oversized_mean_strands_the_tail_of_a_coral_model() {
    let head = Chain::new(I8, 128, 4).conv(3, 32).conv(3, 64).mean();
    let model = head.conv(1, 1024).conv(1, 1024).conv(1, 1000).finish();
    let limit = "--set tpu.runtime.support.ops.MEAN.size=input[0].elements<=1000000";
    let subject = Subject::new(&model, &format!("--system coral-pcie {limit}"));
    assert_eq!(on_device(&subject.plan(""), "tpu"), [0, 1]);

    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::Split);
    let [mean] = explanation.refusals.as_slice() else { panic!("{:?}", explanation.refusals) };
    assert_eq!((mean.ops.as_slice(), mean.stranded.as_slice()), (&[2][..], &[3, 4, 5][..]));
    assert!(mean.constraints[0].text.contains("at most 1000000, but is 1048576"), "{mean:?}");
    let support = advised(&explanation, AdviceKind::Support);
    assert_close(support.after_ms, Subject::new(&model, "--system coral-pcie").ms(""));

    let rewrite = advised(&explanation, AdviceKind::Rewrite);
    assert!(rewrite.text.contains("mean_to_average_pool"), "{rewrite:?}");
    assert!(explanation.advice[..2].contains(rewrite) && explanation.advice[..2].contains(support));
    let (pooled, _) = workload(model).rewritten(&subject.plan(&rewrite.flags.join(" "))).unwrap();
    let pooled = Subject::new(&pooled, &subject.flags).plan("--no-rewrites");
    // A rewrite is charged a picosecond, to break ties.
    assert!(pooled.refusals.is_empty() && (pooled.predicted_ms - rewrite.after_ms).abs() < 1e-8);
}

#[test]
fn a_decoder_stays_on_the_cpu_for_one_token_and_leaves_it_for_512() {
    let model = transformer(4, 512, true);
    let subject = Subject::new(&model, "--dim seq=1");
    let explanation = subject.explain();
    assert_eq!(explanation.verdict.kind, VerdictKind::StayOnHost);
    assert_close(advised(&explanation, AdviceKind::StayOnHost).before_ms, subject.ms("--policy runtime"));
    // Each weight is read once for one multiply-add, so its width is all that counts.
    let int8 = advised(&explanation, AdviceKind::Int8);
    assert!(int8.after_ms < int8.before_ms / 2.0, "{int8:?}");
    assert!(explanation.refusals.is_empty());

    let subject = Subject::new(&model, "--dim seq=512");
    let explanation = subject.explain();
    assert_ne!(explanation.verdict.kind, VerdictKind::StayOnHost);
    let products = subject.plan("").ops.into_iter().filter(|op| op.r#type == "MatMul");
    assert!(products.map(|op| op.device).all(|device| device.as_deref() == Some("gpu")));
    assert_close(explanation.verdict.host_ms.unwrap(), subject.ms("--policy only:cpu"));
    assert_eq!(find(&explanation, AdviceKind::StayOnHost), None);
    let half = advised(&explanation, AdviceKind::HalfPrecision);
    assert_close(half.after_ms, subject.ms("--set gpu.runtime.computes_in.f32=f16"));
    assert!(half.caveat.as_ref().unwrap().contains("Accuracy is not judged"));
}

#[test]
fn weights_of_24_mb_on_one_to_eight_corals() {
    let model = Chain::new(I8, 16, 1000).times(24, |chain| chain.conv(1, 1000)).finish();
    let subject = Subject::new(&model, "--system coral-pcie");
    let explanation = subject.explain();
    let scaling = &explanation.scaling;
    assert!(scaling.iter().map(|row| row.accelerators).eq(1..=8));
    assert_close(scaling[0].ms, explanation.plan_ms);
    assert!(scaling[0].streamed_bytes > 10_000_000 && scaling[3].streamed_bytes == 0, "{scaling:#?}");
    // Once the weights fit, another Coral only adds copies.
    assert!(scaling[3..].iter().all(|row| row.ms < scaling[0].ms / 3.0 && row.used <= 4), "{scaling:#?}");
    assert_eq!(explanation.verdict.kind, VerdictKind::Offload);
    let first = &explanation.advice[0];
    assert_eq!((first.kind, first.flags.join(" ").as_str()), (AdviceKind::Accelerators, "--accelerators 4"));

    let fits = Chain::new(I8, 16, 1000).times(6, |chain| chain.conv(1, 1000)).finish();
    assert_eq!(Subject::new(&fits, "--system coral-pcie").explain().scaling, []);
}
