//! The ids that Model Explorer's ONNX adapter gives nodes.
//!
//! It names nodes that lack a name or repeat one, draws an `If`'s branches inside its graph, and shows other bodies
//! as graphs of their own.

use opsplit_graph::{FuncId, FunctionRole, Model, SecondaryMap, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbers::{graph, node};
use super::wire::{self, Field};

/// By function: the id of the graph that shows it, and that of each of its nodes.
pub(crate) type Ids = SecondaryMap<FuncId, (String, Vec<String>)>;

pub(crate) fn explorer_ids(model: &Model, file: &[u8]) -> Ids {
    let mut walk = Walk { model, file, suffixes: FxHashMap::default(), ids: Ids::new() };
    let main = model.entries[0].function;
    let function = &model.functions[main];
    let name = walk.stored_name(function.span, graph::NAME, &function.name).unwrap_or("<main>");
    walk.graph(main, name, "");
    walk.ids
}

struct Walk<'a> {
    model: &'a Model,
    file: &'a [u8],
    /// The last number put after each name, in any graph.
    suffixes: FxHashMap<&'a str, usize>,
    ids: Ids,
}

impl<'a> Walk<'a> {
    /// `known`, unless the reader had to make that name up.
    fn stored_name(&self, span: Span, number: u32, known: &'a str) -> Option<&'a str> {
        let stored = self.file.get(span.start..span.end).and_then(Field::parse);
        Some(stored.map_or(known, |field| wire::text(field.payload, number))).filter(|name| !name.is_empty())
    }

    fn graph(&mut self, function: FuncId, shown_in: &str, prefix: &str) {
        let mut taken = FxHashSet::default();
        let mut nodes = Vec::new();
        for op in self.model.functions[function].ops.values() {
            let wanted = self.stored_name(op.span, node::NAME, &op.name).unwrap_or("node");
            let mut name = wanted.to_owned();
            while !taken.insert(name.clone()) {
                name = format!(
                    "{wanted}_{}",
                    self.suffixes.entry(wanted).and_modify(|last| *last += 1).or_insert(1)
                );
            }
            let id = format!("{prefix}{name}");
            for (body, branch) in op.bodies.iter().zip(["then_branch", "else_branch"]) {
                match self.model.functions[body.function].role {
                    FunctionRole::Library => {}
                    _ if op.type_name == "If" => {
                        self.graph(body.function, shown_in, &format!("{id}/{branch}/"))
                    }
                    _ => self.graph(body.function, &format!("{id}/body"), ""),
                }
            }
            nodes.push(id);
        }
        self.ids[function] = (shown_in.to_owned(), nodes);
    }
}
