//! A plan as the page's scripts read it. Devices are positions, and times are milliseconds.

use std::collections::{BTreeMap, HashMap, HashSet};

use opsplit_plan::{Anatomy, Explanation, InferenceType, OpState, Partition, Plan, Transfer, Usage};
use serde::Serialize;

use crate::findings::device_position;
use crate::{palette, units};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    devices: Vec<Device<'a>>,
    graph_names: &'a BTreeMap<usize, String>,
    /// The entry graph, then the bodies that the host runs.
    graphs: Vec<Graph<'a>>,
    ops: Vec<Op<'a>>,
    tasks: Vec<Task<'a>>,
    stranded: &'a [usize],
}

#[derive(Serialize)]
struct Device<'a> {
    name: &'a str,
    colour: &'static str,
}

#[derive(Serialize)]
struct Graph<'a> {
    index: usize,
    runs: u64,
    partitions: Vec<Node<'a>>,
    edges: Vec<Edge<'a>>,
}

#[derive(Serialize)]
struct Node<'a> {
    name: &'a str,
    device: Option<usize>,
    r#type: InferenceType,
    ms: f64,
    launch: f64,
    size: usize,
    /// Positions in `ops`; none for the body of an ONNX function, whose ops a plan does not list.
    ops: Vec<usize>,
}

/// Between places in the run order: 0 is the graph's inputs, then come its partitions, and last its outputs.
#[derive(Default, Serialize)]
struct Edge<'a> {
    from: usize,
    to: usize,
    tensors: Vec<&'a str>,
    /// Of the copies among them.
    bytes: u64,
    ms: f64,
}

/// What is empty is left out, since there can be very many.
#[derive(Serialize)]
struct Op<'a> {
    name: &'a str,
    r#type: &'a str,
    graph: usize,
    index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle: Option<OpState>,
    device: Option<usize>,
    /// By device.
    costs: Vec<Option<f64>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    refused: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    rewrites: &'a BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    fused: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(flatten)]
    work: Option<Work<'a>>,
}

#[derive(Serialize)]
struct Work<'a> {
    reads: &'a [usize],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    bodies: &'a [usize],
    result: Option<String>,
    runs: u64,
    operations: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct Task<'a> {
    name: &'a str,
    device: Option<usize>,
    from: Option<usize>,
    start: f64,
    ms: f64,
    slack: f64,
}

pub(super) fn of<'a>(plan: &'a Plan, anatomy: &'a Anatomy, explanation: Option<&'a Explanation>) -> Data<'a> {
    let devices = plan.devices.iter().enumerate();
    let entry = graph(plan, plan.model.graph, 1, Some(0), &plan.partitions, &plan.transfers);
    let bodies = plan.bodies.iter().map(|body| {
        graph(plan, body.graph, body.runs, plan.first_op(body.graph), &body.partitions, &body.transfers)
    });
    let tasks = plan.schedule.iter().flat_map(|schedule| &schedule.tasks).map(|task| Task {
        name: &task.name,
        device: device_position(plan, &task.device),
        from: task.from.as_ref().and_then(|name| device_position(plan, name)),
        start: task.start_ms,
        ms: task.duration_ms,
        slack: task.slack_ms,
    });
    Data {
        devices: devices
            .map(|(index, device)| Device { name: &device.name, colour: palette::colour(index) })
            .collect(),
        graph_names: &anatomy.graphs,
        graphs: [entry].into_iter().chain(bodies).collect(),
        ops: (0..plan.ops.len()).map(|position| op(plan, anatomy, position)).collect(),
        tasks: tasks.collect(),
        stranded: explanation.map_or(&[], |explanation| &explanation.stranded),
    }
}

fn op<'a>(plan: &'a Plan, anatomy: &'a Anatomy, position: usize) -> Op<'a> {
    let op = &plan.ops[position];
    let cost = |device: &opsplit_plan::Device| op.cost_ms.get(&device.name).copied().flatten();
    Op {
        name: &op.name,
        r#type: &op.r#type,
        graph: op.graph,
        index: op.index,
        idle: Some(op.state).filter(|&state| state != OpState::Runs),
        device: op.device.as_ref().and_then(|name| device_position(plan, name)),
        costs: plan.devices.iter().map(cost).collect(),
        refused: &op.refused,
        rewrites: &op.needs_rewrites,
        pinned: op.pinned,
        fused: op.fused_with,
        usage: op.usage,
        work: anatomy.ops.get(position).map(|op| Work {
            reads: &op.producers,
            bodies: &op.bodies,
            result: op.result.as_ref().map(|(element, dims)| format!("{element} {}", units::shape(dims))),
            runs: op.runs,
            operations: op.operations as u64,
            bytes: op.bytes as u64,
        }),
    }
}

/// `first` turns the partitions' ops into positions.
fn graph<'a>(
    plan: &Plan,
    index: usize,
    runs: u64,
    first: Option<usize>,
    partitions: &'a [Partition],
    transfers: &'a [Transfer],
) -> Graph<'a> {
    let nodes = partitions.iter().map(|part| Node {
        name: &part.name,
        device: device_position(plan, &part.device),
        r#type: part.inference_type,
        ms: part.cost_ms,
        launch: part.launch_ms,
        size: part.ops.len(),
        ops: first.iter().flat_map(|first| part.ops.iter().map(move |op| first + op)).collect(),
    });
    Graph { index, runs, partitions: nodes.collect(), edges: edges(partitions, transfers) }
}

fn edges<'a>(partitions: &'a [Partition], transfers: &'a [Transfer]) -> Vec<Edge<'a>> {
    let outputs = partitions.len() + 1;
    let tensors = |list: fn(&Partition) -> &Vec<String>| {
        let places = partitions.iter().zip(1..);
        places.flat_map(move |(part, place)| list(part).iter().map(move |tensor| (tensor.as_str(), place)))
    };
    let writers: HashMap<&str, usize> = tensors(|part| &part.outputs).collect();
    let read: HashSet<&str> = tensors(|part| &part.inputs).map(|(tensor, _)| tensor).collect();
    let unread = tensors(|part| &part.outputs).filter(|(tensor, _)| !read.contains(tensor));
    let uses = tensors(|part| &part.inputs).chain(unread.map(|(tensor, _)| (tensor, outputs)));
    let copies = transfers
        .iter()
        .map(|copy| ((copy.tensor.as_str(), copy.before.map_or(outputs, |at| at + 1)), Some(copy)));

    let mut edges = BTreeMap::new();
    let mut listed = HashSet::new();
    for ((tensor, to), copy) in uses.map(|used| (used, None)).chain(copies) {
        let from = writers.get(tensor).copied().unwrap_or(0);
        let edge = edges.entry((to, from)).or_insert(Edge { from, to, ..Edge::default() });
        if listed.insert((tensor, to)) {
            edge.tensors.push(tensor);
        }
        if let Some(copy) = copy {
            edge.bytes = edge.bytes.saturating_add(copy.bytes);
            edge.ms += copy.cost_ms;
        }
    }
    edges.into_values().collect()
}
