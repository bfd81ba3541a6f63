//! Versions of the outlined functions for other devices and inference types.

use opsplit_graph::{FuncId, Function, Model};
use opsplit_plan::{InferenceType, keys};
use opsplit_rewrites::Rewrite;
use rustc_hash::FxHashSet;

use crate::annotate::{has_handle, mark, marked_type};
use crate::group::function_name;
use crate::prices::{Prices, text};
use crate::{Error, Target, float, tidy};

/// A function for one device, as it is and with that device's rewrites.
struct Version {
    plain: FuncId,
    rewritten: Option<FuncId>,
    device: usize,
    inference_type: InferenceType,
}

/// A function that touches variables or tables gets no alternatives, since the others that do could not follow.
pub(crate) fn add(model: &mut Model, target: &Target) -> Result<(), Error> {
    let stored = model.functions.len();
    let mut versions = Vec::new();
    let mut present = FxHashSet::default();
    for (id, function) in &model.functions {
        if let Some((interface, device)) =
            text(&function.attrs, keys::INTERFACE_NAME).zip(text(&function.attrs, keys::DEVICE))
        {
            let (device, inference_type) = (target.device(device)?, marked_type(&function.attrs));
            present.insert((interface.to_owned(), device, inference_type));
            versions.push(Version { plain: id, rewritten: None, device, inference_type });
        }
    }
    let originals = versions.len();
    for position in 0..originals {
        let original = &model.functions[versions[position].plain];
        if original.ops.values().any(|op| has_handle(original, op)) {
            continue;
        }
        let interface = text(&original.attrs, keys::INTERFACE_NAME).unwrap_or_default().to_owned();
        let bodies = by_inference_type(model, original, versions[position].inference_type);
        for (&device, (inference_type, body)) in
            target.preferred.iter().flat_map(|device| bodies.iter().map(move |body| (device, body)))
        {
            if present.insert((interface.clone(), device, *inference_type)) {
                let name = function_name(&interface, target.names[device], *inference_type);
                let plain = model.functions.push(Function { name, span: Default::default(), ..body.clone() });
                versions.push(Version { plain, rewritten: None, device, inference_type: *inference_type });
            }
        }
    }
    for version in &mut versions {
        let (rewrites, plain) = (rewrites(model, target, version.device), &model.functions[version.plain]);
        let is_concerned = |op| rewrites.iter().any(|rewrite| rewrite.concerns(model.dialect, op));
        if plain.ops.values().any(is_concerned) {
            let copy = model.functions.push(plain.clone());
            rewrite(model, copy, &rewrites);
            version.rewritten = Some(copy);
        } else if !rewrites.is_empty() {
            tidy::remove_unread(model.dialect, &mut model.functions[version.plain]);
        }
    }

    // A rewrite can also lose an op for the device. An original stays whatever the device says.
    let mut prices = Prices::new(model, target)?;
    let mut chosen = Vec::new();
    for (position, version) in versions.iter().enumerate() {
        let runs = version
            .rewritten
            .into_iter()
            .chain([version.plain])
            .find(|&id| prices.function(id, version.device).is_ok());
        let Some(id) = runs.or((position < originals).then_some(version.plain)) else { continue };
        chosen.push((
            version,
            marked(&prices, model, id, target.names[version.device], version.inference_type),
        ));
    }
    let mut chosen = chosen.into_iter();
    for (version, function) in chosen.by_ref().take(originals) {
        model.functions[version.plain] = function;
    }
    let kept = std::mem::take(&mut model.functions).into_iter().take(stored).map(|(_, function)| function);
    model.functions = kept.chain(chosen.map(|(_, function)| function)).collect();
    Ok(())
}

/// The function itself and, if it is quantised, its float version.
fn by_inference_type(
    model: &Model,
    function: &Function,
    own: InferenceType,
) -> Vec<(InferenceType, Function)> {
    let is_quantized = matches!(own, InferenceType::QuantizedInt8 | InferenceType::QuantizedUint8);
    let floating = is_quantized.then(|| float::version(model.dialect, function)).flatten();
    [(own, function.clone())].into_iter().chain(floating.map(|body| (InferenceType::Float, body))).collect()
}

fn marked(
    prices: &Prices,
    model: &Model,
    id: FuncId,
    device: &str,
    inference_type: InferenceType,
) -> Function {
    let mut function = model.functions[id].clone();
    function.attrs.0.retain(|(key, _)| key != keys::COST);
    mark(&mut function.attrs, device, inference_type);
    let placed = function.ops.iter_mut().filter(|&(op, _)| crate::prices::is_placed(prices.view(id, op)));
    placed.for_each(|(_, op)| mark(&mut op.annotations, device, inference_type));
    function
}

pub(crate) fn rewrite_all(model: &mut Model, target: &Target) {
    for (id, &device) in
        model.functions.keys().flat_map(|id| target.preferred.iter().map(move |device| (id, device)))
    {
        rewrite(model, id, &rewrites(model, target, device));
    }
}

fn rewrites(model: &Model, target: &Target, device: usize) -> Vec<Rewrite> {
    let runtime = target.system.devices[target.names[device]].runtime.pick(model.dialect);
    runtime.iter().flat_map(|(_, runtime)| &runtime.rewrites).map(|name| name.0).collect()
}

fn rewrite(model: &mut Model, function: FuncId, rewrites: &[Rewrite]) {
    if !rewrites.is_empty() {
        opsplit_rewrites::apply_all(model, function, rewrites);
        tidy::remove_unread(model.dialect, &mut model.functions[function]);
    }
}
