//! Joins the parsed functions into a model: resolves symbols, picks the entries and orders the functions.

use std::sync::Arc;

use opsplit_graph::{
    Attr, Body, Dialect, EntityRef, Entry, FuncId, Function, FunctionRole, Model, PrimaryMap, SecondaryMap,
    Source,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::{SmolStr, format_smolstr};

use super::module::Symbol;
use super::{Call, Parser};
use crate::error::{Error, Result};
use crate::mlir::dialect::{self, CALL, Family};

type Functions = PrimaryMap<FuncId, Function>;

impl Parser<'_> {
    pub(super) fn link(mut self) -> Result<Model> {
        let dialect = self.dialect();
        self.resolve_calls()?;
        let mut functions = std::mem::take(&mut self.scopes.functions);
        self.locations.apply(&mut functions, &self.cursor)?;
        if dialect == Dialect::Tflite {
            let renamed = self.op_types.values().filter(|op_type| op_type.family == Family::StableHlo);
            let renamed: FxHashMap<_, _> =
                renamed.map(|op| (op.name, dialect::type_name(op.name, true))).collect();
            rename_types(&mut functions, &renamed);
            skip_forwarding_regions(&mut functions, &self.symbols);
        }
        for symbol in &self.symbols {
            name_ports(&mut functions[symbol.function]);
        }
        let mut entries = entries(&functions, &self.symbols);
        let (functions, new_ids) = reorder(functions, &self.symbols, entries[0].function);
        for entry in &mut entries {
            entry.function = new_ids[entry.function].expect("symbols are kept");
        }
        Ok(Model { dialect, functions, entries, source: Source(Some(Arc::new(self.source))) })
    }

    fn dialect(&self) -> Dialect {
        let uses = |family| self.op_types.values().any(|op_type| op_type.family == family);
        match () {
            () if uses(Family::Tfl) || self.has_tflite_attributes => Dialect::Tflite,
            () if uses(Family::Onnx) => Dialect::Onnx,
            () if uses(Family::StableHlo) => Dialect::StableHlo,
            () => Dialect::Tflite,
        }
    }

    /// A callee becomes a body. One that is only declared stays an attribute.
    fn resolve_calls(&mut self) -> Result<()> {
        let functions = &mut self.scopes.functions;
        let mut ids = FxHashMap::default();
        for &Symbol { ref name, function, at, .. } in &self.symbols {
            if ids.insert(name, function).is_some() {
                return Err(Error::at(at, format_args!("the function {name:?} is defined twice")));
            }
        }
        let declared: FxHashSet<_> = self.declarations.iter().collect();
        for &Call { function, op, attributes, at } in &self.calls {
            let op = &mut functions[function].ops[op];
            let mut bodies = Vec::with_capacity(attributes.len());
            for attribute in attributes {
                let Some(Attr::Text(name)) = op.attrs.get(attribute).or(op.annotations.get(attribute)) else {
                    continue;
                };
                match ids.get(name) {
                    Some(&function) => bodies.push(Body { function, captured: Vec::new() }),
                    None if declared.contains(name) => {}
                    None => return Err(Error::at(at, format_args!("nothing defines the function {name:?}"))),
                }
            }
            if bodies.len() == attributes.len() {
                for attrs in [&mut op.attrs, &mut op.annotations] {
                    attrs.0.retain(|(name, _)| !attributes.contains(&name.as_str()));
                }
                bodies.append(&mut op.bodies);
                op.bodies = bodies;
            }
        }
        Ok(())
    }
}

fn rename_types(functions: &mut Functions, renamed: &FxHashMap<&str, SmolStr>) {
    if renamed.is_empty() {
        return;
    }
    for op in functions.values_mut().flat_map(|function| function.ops.values_mut()) {
        if let Some(type_name) = renamed.get(op.type_name.as_str()) {
            op.type_name = type_name.clone();
        }
    }
}

/// A TFLite subgraph prints as a function, and a region that only calls it. Such a region reads as the function.
fn skip_forwarding_regions(functions: &mut Functions, symbols: &[Symbol]) {
    let callee = |region: &Function| {
        let [op] = region.ops.as_values_slice() else { return None };
        let forwards = op.type_name == CALL
            && op.annotations.0.is_empty()
            && op.reads().eq(region.inputs.iter().copied())
            && op.writes().eq(region.outputs.iter().copied());
        op.bodies.first().filter(|_| forwards).map(|body| body.function)
    };
    let mut callees: FxHashMap<_, _> =
        functions.iter().filter_map(|(id, region)| Some((id, callee(region)?))).collect();
    for symbol in symbols {
        callees.remove(&symbol.function);
    }
    if callees.is_empty() {
        return;
    }
    let ops = functions.values_mut().flat_map(|function| function.ops.values_mut());
    for op in ops.filter(|op| !op.type_name.contains('.')) {
        for body in &mut op.bodies {
            body.function = callees.get(&body.function).copied().unwrap_or(body.function);
        }
    }
}

/// Names inputs and outputs as the TFLite file did.
fn name_ports(function: &mut Function) {
    let Function { attrs, values, inputs, outputs, .. } = function;
    let mut wanted = Vec::new();
    for (attribute, ports) in
        [("tf.entry_function/inputs", &*inputs), ("tf.entry_function/outputs", &*outputs)]
    {
        let names =
            attrs.get(attribute).and_then(Attr::as_text).unwrap_or_default().split(',').map(str::trim);
        if names.clone().count() == ports.len() {
            wanted.extend(names.zip(ports.iter().copied()).filter(|(name, _)| !name.is_empty()));
        }
    }
    if wanted.is_empty() {
        return;
    }
    // An input that is also an output keeps its first name. A value that had a port's name gives way.
    let (mut owners, mut named) = (FxHashMap::default(), FxHashSet::default());
    for (name, port) in wanted {
        if !owners.contains_key(name) && named.insert(port) {
            owners.insert(name, port);
            values[port].name = name.into();
        }
    }
    for (id, value) in values.iter_mut() {
        if owners.get(value.name.as_str()).is_some_and(|&owner| owner != id) {
            value.name = format_smolstr!("{}#{}", value.name, id.index());
        }
    }
}

/// The public functions: `main` first, then those that nothing calls. Failing those, any function.
fn entries(functions: &Functions, symbols: &[Symbol]) -> Vec<Entry> {
    let bodies = functions.values().flat_map(|function| function.ops.values()).flat_map(|op| &op.bodies);
    let called: FxHashSet<_> = bodies.map(|body| body.function).collect();
    let all_private = symbols.iter().all(|symbol| symbol.is_private);
    let mut public: Vec<_> = symbols.iter().filter(|symbol| all_private || !symbol.is_private).collect();
    public
        .sort_by_key(|symbol| (functions[symbol.function].name != "main", called.contains(&symbol.function)));
    let entry = |symbol: &Symbol| {
        let function = &functions[symbol.function];
        let name = match function.attrs.get("tf_saved_model.exported_names") {
            Some(Attr::Texts(names)) if !names.is_empty() => &names[0],
            _ => &function.name,
        };
        let aliases =
            symbol.input_aliases.iter().map(|(index, alias)| (alias.clone(), function.inputs[*index]));
        let input_aliases = aliases.filter(|(alias, input)| *alias != function.values[*input].name).collect();
        Entry { name: name.clone(), function: symbol.function, input_aliases }
    };
    public.into_iter().map(entry).collect()
}

/// Puts the main function first, and each function's regions after it. Drops what nothing refers to any more.
fn reorder(
    mut functions: Functions,
    symbols: &[Symbol],
    main: FuncId,
) -> (Functions, SecondaryMap<FuncId, Option<FuncId>>) {
    let is_symbol: FxHashSet<_> = symbols.iter().map(|symbol| symbol.function).collect();
    let roots =
        [main].into_iter().chain(symbols.iter().map(|symbol| symbol.function).filter(|&id| id != main));
    let mut ordered = Functions::with_capacity(functions.len());
    let mut new_ids = SecondaryMap::new();
    for root in roots {
        let (name, role): (_, FunctionRole) = (functions[root].name.clone(), functions[root].role);
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            let mut function = std::mem::take(&mut functions[id]);
            let bodies = function.ops.values().flat_map(|op| &op.bodies).map(|body| body.function);
            pending.extend(bodies.filter(|id| !is_symbol.contains(id)).rev());
            if id != root {
                (function.name, function.role) = (format_smolstr!("{name}/{}", function.name), role);
            }
            new_ids[id] = Some(ordered.push(function));
        }
    }
    let ops = ordered.values_mut().flat_map(|function| function.ops.values_mut());
    for body in ops.flat_map(|op| &mut op.bodies) {
        body.function = new_ids[body.function].expect("every body is a symbol or was reached as a region");
    }
    (ordered, new_ids)
}
