//! What narrower types would save.

use std::sync::Arc;

use opsplit_costs::Work;
use opsplit_graph::ElementType::{Bf16, F16, F32, I8, I32};
use opsplit_graph::{Class, Data, Dialect, ElementType, Model, OpKind, Quantization, Stage};
use opsplit_plan::{Advice, AdviceKind, PlanTotals};
use opsplit_report::counted;
use opsplit_targets::Element;

use super::case::{Case, HOST, series, totals};
use super::change::Change;
use super::refusals::described;

const NOT_JUDGED: &str = "Accuracy is not judged.";

pub(super) fn half(case: &Case) -> Vec<Advice> {
    let advice = narrowed(case, &[F16, Bf16]).and_then(|(change, devices)| {
        let after = case.replan(&change)?;
        let text = format!("Compute in half precision on {devices}.{}", share(case, &after));
        let advice = case.advice(AdviceKind::HalfPrecision, after.objective_ms, text)?;
        Some(Advice { caveat: Some(NOT_JUDGED.to_owned()), flags: change.flags(), ..advice })
    });
    Vec::from_iter(advice)
}

/// A TFLite model is quantised in earnest, since its types decide what a device takes. In other formats a
/// quantised model keeps float types between its kernels, so only the arithmetic changes.
pub(super) fn int8(case: &Case) -> Vec<Advice> {
    let advice = || {
        let (after, scope, flags) = if case.workload.model().dialect == Dialect::Tflite {
            let quantised = is_mostly_f32(case).then(|| case.analysed(quantised(case)))??;
            (totals(&quantised, case.scenario)?, ", with its inputs and outputs", Vec::new())
        } else {
            let (change, _) = narrowed(case, &[I8])?;
            (case.replan(&change)?, "", change.flags())
        };
        let text = format!("Quantise the model to int8{scope}.{}", share(case, &after));
        let caveat = format!("{NOT_JUDGED} Every float op is priced at 8 bits, so expect a smaller gain.");
        Some(Advice {
            caveat: Some(caveat),
            flags,
            ..case.advice(AdviceKind::Int8, after.objective_ms, text)?
        })
    };
    Vec::from_iter(advice())
}

/// A sentence on where the ops run after a change, if that turns the verdict.
fn share(case: &Case, after: &PlanTotals) -> String {
    let off_host =
        |placement: &[Option<u16>]| placement.iter().flatten().filter(|&&on| on != HOST as u16).count();
    match (off_host(&case.placement), off_host(&after.placement)) {
        (1.., 0) => format!(" The {} alone is then best.", case.device_name(HOST)),
        (0, ops @ 1..) => {
            let used = after.devices[HOST + 1..].iter().filter(|device| device.ops > 0);
            let used = series(&Vec::from_iter(used.map(|device| &device.name)), "device");
            format!(" It then runs best with {} on {used}.", counted(ops, "op"))
        }
        _ => String::new(),
    }
}

/// Whether most multiply-adds are in `f32`. A model that is quantised already keeps some float ops by choice.
fn is_mostly_f32(case: &Case) -> bool {
    let products = case.running().filter(|op| !op.matrices().is_empty()).map(Work::of);
    products.map(|work| work.macs() as f64 * if work.element == F32 { 1.0 } else { -1.0 }).sum::<f64>() > 0.0
        && !is_in_quantise_pairs(case)
}

/// ONNX spells a quantised product as a float one between dequantisations.
fn is_in_quantise_pairs(case: &Case) -> bool {
    case.workload.model().dialect != Dialect::Tflite && case.running().any(|op| op.kind() == OpKind::Quantize)
}

/// The change that has each device with a rate for one of these types compute `f32` in it, and those devices.
fn narrowed(case: &Case, elements: &[ElementType]) -> Option<(Change, String)> {
    let mut change = case.unchanged();
    let mut names = Vec::new();
    // A profile holds the host's times, whatever its types.
    for device in usize::from(case.scenario.profile.is_some())..case.plan.devices.len() {
        let Some((chip, runtime)) = described(case, device) else { continue };
        let now = runtime.computes_in.get(&Element(F32)).map_or(F32, |element| element.0);
        let is_gain = |element: &&ElementType| {
            element.bits() < now.bits() && chip.rates.contains_key(&Element(**element))
        };
        if let Some(&element) = elements.iter().find(is_gain) {
            change.compute_in(case.device_name(device), element);
            names.push(case.device_name(device));
        }
    }
    (!names.is_empty() && is_mostly_f32(case)).then(|| (change, series(&names, "device")))
}

/// The model with 8 bits for every float that a running op touches, and 32 for biases.
fn quantised(case: &Case) -> Model {
    let mut model = case.workload.model().clone();
    let scale = Arc::new(Quantization::Affine { scales: vec![1.0], zero_points: vec![0], axis: None });
    for op in case.running().filter(|op| op.stage() == Stage::Run) {
        let has_bias = matches!(op.kind().class(), Class::Conv | Class::Depthwise | Class::MatMul);
        let bias =
            op.operand_position(2).filter(|_| has_bias).and_then(|input| *op.op().inputs.get(input)?);
        for id in op.op().reads().chain(op.op().writes()) {
            let value = &mut model.functions[op.instance.function].values[id];
            if value.declared.element == F32 {
                value.declared.element = if Some(id) == bias { I32 } else { I8 };
                value.declared.quantization = Some(scale.clone());
                value.data = value.data.as_ref().map(|_| Data::Unread);
            }
        }
    }
    model
}
