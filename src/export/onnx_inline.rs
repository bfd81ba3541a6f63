//! Inlines calls of ONNX functions, whose names are scoped and whose attributes are parameters.

use opsplit_graph::{Attr, Attrs, FuncId, Function, FunctionRole, Model, Op, SecondaryMap, Span, ValueId};
use opsplit_passes::{CALL, TooLarge, inline};
use rustc_hash::FxHashSet;
use smol_str::format_smolstr;

/// Calls that double at each level would otherwise never end.
const MOST_COPIED_OPS: usize = 1 << 19;

struct Inliner<'a> {
    model: &'a mut Model,
    /// By function: whether it, or one that it runs, is marked.
    is_marked: SecondaryMap<FuncId, Option<bool>>,
    wanted: &'a dyn Fn(&Op) -> bool,
    copied_ops: usize,
    calls: usize,
}

/// What a copy of a function takes from its call.
struct Site {
    prefix: String,
    attrs: Attrs,
}

/// Inlines the wanted calls of the `marked` functions, and of the functions that run those.
pub(super) fn inline_calls(
    model: &mut Model,
    marked: FxHashSet<FuncId>,
    wanted: &dyn Fn(&Op) -> bool,
) -> Result<(), TooLarge> {
    if marked.is_empty() {
        return Ok(());
    }
    let is_marked = marked.into_iter().map(|id| (id, Some(true))).collect();
    let graphs: Vec<_> =
        model.functions.keys().filter(|&id| model.functions[id].role == FunctionRole::Graph).collect();
    let mut inliner = Inliner { model, is_marked, wanted, copied_ops: 0, calls: 0 };
    for id in graphs {
        let mut function = std::mem::take(&mut inliner.model.functions[id]);
        inliner.specialise_calls(&mut function)?;
        inliner.model.functions[id] = function;
    }
    inline(model, |_| true)
}

impl Inliner<'_> {
    fn is_marked(&mut self, id: FuncId) -> bool {
        if let Some(known) = self.is_marked[id] {
            return known;
        }
        let bodies = self.model.functions[id].ops.values().flat_map(|op| &op.bodies);
        let bodies: Vec<_> = bodies.map(|body| body.function).collect();
        let found = bodies.into_iter().any(|body| self.is_marked(body));
        *self.is_marked[id].insert(found)
    }

    fn is_call(&self, op: &Op) -> bool {
        op.bodies.first().is_some_and(|body| self.model.functions[body.function].name == op.type_name)
    }

    /// Gives each call that is to be inlined a copy of its callee that fits in the caller as it is.
    fn specialise_calls(&mut self, caller: &mut Function) -> Result<(), TooLarge> {
        for op in caller.ops.values_mut() {
            if !(self.is_call(op) && (self.wanted)(op) && self.is_marked(op.bodies[0].function)) {
                continue;
            }
            let callee = &self.model.functions[op.bodies[0].function];
            self.calls += 1;
            let site = Site {
                prefix: format!("{}/inlined_{}/", op.name, self.calls),
                attrs: Attrs(op.attrs.0.iter().chain(&callee.attrs.0).cloned().collect()),
            };
            let is_left_out = |position| op.inputs.get(position).is_none_or(Option::is_none);
            let left_out = callee.inputs.iter().enumerate().filter(|&(position, _)| is_left_out(position));
            let left_out = left_out.map(|(_, &value)| value).collect();
            let mut copy = self.copy(op.bodies[0].function, &site, &left_out)?;
            let results =
                copy.outputs.iter().zip(&op.outputs).filter_map(|(&own, &outer)| Some((own, outer?)));
            let results: Vec<_> = results.collect();
            results.iter().for_each(|&(own, outer)| copy.values[own] = caller.values[outer].clone());
            copy.outputs = results.into_iter().map(|(own, _)| own).collect();
            self.specialise_calls(&mut copy)?;
            op.bodies[0].function = self.model.functions.push(Function { span: Span::default(), ..copy });
            op.type_name = CALL.into();
        }
        Ok(())
    }

    /// A function or a graph within it, with names of its own and the call's attributes filled in.
    fn copy(&mut self, id: FuncId, site: &Site, left_out: &FxHashSet<ValueId>) -> Result<Function, TooLarge> {
        let mut copy = self.model.functions[id].clone();
        self.copied_ops += copy.ops.len();
        if self.copied_ops > MOST_COPIED_OPS {
            return Err(TooLarge);
        }
        copy.values
            .values_mut()
            .for_each(|value| value.name = format_smolstr!("{}{}", site.prefix, value.name));
        for op in copy.ops.values_mut() {
            op.name = format_smolstr!("{}{}", site.prefix, op.name);
            op.inputs.iter_mut().for_each(|input| *input = input.filter(|value| !left_out.contains(value)));
            op.attrs.0.retain_mut(|(_, attr)| match attr {
                Attr::Ref(name) => site.attrs.get(name).map(|given| *attr = given.clone()).is_some(),
                _ => true,
            });
            if self.is_call(op) {
                continue;
            }
            for body in &mut op.bodies {
                let captures = self.model.functions[body.function].captures.iter().copied();
                let pairs = captures.zip(std::mem::take(&mut body.captured));
                let (dropped, kept): (Vec<_>, Vec<_>) =
                    pairs.partition(|(_, outer)| left_out.contains(outer));
                let mut graph =
                    self.copy(body.function, site, &dropped.into_iter().map(|(own, _)| own).collect())?;
                (graph.captures, body.captured) = kept.into_iter().unzip();
                self.specialise_calls(&mut graph)?;
                body.function = self.model.functions.push(graph);
            }
        }
        Ok(copy)
    }
}
