//! A plan as node data for Model Explorer: each op's time, in its device's colour.

use std::collections::BTreeMap;

use opsplit_plan::{Plan, PlannedOp};
use serde::Serialize;

use crate::palette;

/// By the id of the graph.
#[derive(Clone, Debug, Serialize)]
pub struct NodeData(BTreeMap<String, Graph>);

#[derive(Clone, Debug, Serialize)]
struct Graph {
    name: String,
    results: BTreeMap<String, Node>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    /// A number, so that Model Explorer adds it up for each layer.
    value: f64,
    bg_color: &'static str,
}

/// `ids` gives the ids of an op's graph and node.
pub fn node_data<'a>(plan: &Plan, ids: impl Fn(&PlannedOp) -> Option<(&'a str, String)>) -> NodeData {
    let legend = plan.devices.iter().enumerate();
    let legend = legend.map(|(index, device)| format!("{} {}", device.name, palette::colour_name(index)));
    let name = format!("µs ({})", Vec::from_iter(legend).join(", "));
    let mut graphs = BTreeMap::new();
    for op in &plan.ops {
        let (Some((device, ms)), Some((graph, node))) = (crate::findings::charge(plan, op), ids(op)) else {
            continue;
        };
        let empty = || Graph { name: name.clone(), results: BTreeMap::new() };
        let result = Node { value: (ms * 1e6).round() / 1e3, bg_color: palette::colour(device) };
        graphs.entry(graph.to_owned()).or_insert_with(empty).results.insert(node, result);
    }
    NodeData(graphs)
}
