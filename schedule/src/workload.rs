//! The throughput workloads of Tarnawski et al. (NeurIPS 2020), in their own format and by their own rules.

use std::collections::{BTreeMap, BTreeSet};

use opsplit_plan::Objective;
use opsplit_solver::{Device, Memory, Problem, Room, Tensor, Unit, Weight, check_size};
use serde::Deserialize;

use crate::balance::{Transport, balance};
use crate::file::{Answer, AnswerPartition};
use crate::{Job, MOST_DEVICES, bound, check};

const NS_PER_MS: f64 = 1e6;
/// Sums of times and of sizes stay exact in a float below this.
const MOST: f64 = (1_u64 << 53) as f64;

#[derive(Deserialize)]
pub(crate) struct Workload {
    #[serde(rename = "maxFPGAs")]
    accelerators: usize,
    #[serde(rename = "maxCPUs")]
    cores: usize,
    #[serde(rename = "maxSizePerFPGA")]
    capacity: f64,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: u32,
    cpu_latency: f64,
    fpga_latency: f64,
    size: f64,
    supported_on_fpga: Flag,
    color_class: Option<i64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(untagged, expecting = "a flag must be true, false, 0 or 1")]
enum Flag {
    Bool(bool),
    Number(u8),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Edge {
    source_id: u32,
    dest_id: u32,
    cost: f64,
}

fn ns(ms: f64) -> i64 {
    (ms * NS_PER_MS).round() as i64
}

impl Node {
    fn cost(&self, device: usize) -> Option<i64> {
        match self.supported_on_fpga {
            _ if device == 0 => Some(ns(self.cpu_latency)),
            Flag::Bool(false) | Flag::Number(0) => None,
            _ => Some(ns(self.fpga_latency)),
        }
    }
}

impl Workload {
    pub fn solve(&self) -> Result<Answer, String> {
        self.validate()?;
        let order = self.order()?;
        let (problem, memory) = self.lower(&order);
        let job = Job { problem: &problem, memory: &memory, waits: None };
        let work = (320_000 * job.units()).min(80_000_000);
        let placement = balance(&job, Transport::Blocking, work)
            .ok_or("a node that no accelerator supports needs a CPU, but maxCPUs is 0")?;
        let device_of = order.iter().map(|node| node.id).zip(placement).collect();
        let total_ns = self.period(&device_of)?;
        let (lower_bound_ns, weights) = bound::load(&job);
        if lower_bound_ns > total_ns.min(check::load_bound(&job, &weights)) {
            return Err("the bound failed its check, which is a bug in opsplit".to_owned());
        }
        let partitions = (0..job.devices()).map(|device| AnswerPartition {
            device: device.checked_sub(1).map_or("cpu".to_owned(), |index| format!("acc{index}")),
            ops: device_of.iter().filter(|&(_, &at)| at == device).map(|(&id, _)| id).collect(),
        });
        let partitions = partitions.filter(|partition| !partition.ops.is_empty()).collect();
        Ok(Answer::new(Objective::Throughput, total_ns, lower_bound_ns, lower_bound_ns, partitions))
    }

    fn validate(&self) -> Result<(), String> {
        if self.accelerators >= MOST_DEVICES || self.cores > 1 {
            return Err(format!("maxFPGAs must be below {MOST_DEVICES}, and maxCPUs 0 or 1"));
        }
        check_size(self.nodes.len(), 1 + self.accelerators).map_err(|error| error.to_string())?;
        let times = self.nodes.iter().flat_map(|node| [node.cpu_latency, node.fpga_latency]);
        let times = times.chain(self.edges.iter().map(|edge| edge.cost)).map(|ms| ms * NS_PER_MS);
        let figures = times.chain(self.nodes.iter().map(|node| node.size));
        if figures.clone().any(|figure| figure < 0.0) || self.capacity < 0.0 {
            return Err("a latency, cost or size is negative".to_owned());
        }
        if figures.sum::<f64>() >= MOST {
            return Err("the times in nanoseconds and the sizes must add up to less than 2^53".to_owned());
        }
        Ok(())
    }

    /// Depth first, so that a node comes just before its first reader and branches stay in one piece.
    fn order(&self) -> Result<Vec<&Node>, String> {
        let mut position = BTreeMap::new();
        for (at, node) in self.nodes.iter().enumerate() {
            if position.insert(node.id, at).is_some() {
                return Err(format!("two nodes have the id {}", node.id));
            }
        }
        let (mut inputs, mut readers) = (vec![Vec::new(); self.nodes.len()], vec![0; self.nodes.len()]);
        for (at, edge) in self.edges.iter().enumerate() {
            let find = |id| {
                position
                    .get(&id)
                    .copied()
                    .ok_or_else(|| format!("edges[{at}] names node {id}, which is not listed"))
            };
            let source = find(edge.source_id)?;
            inputs[find(edge.dest_id)?].push(source);
            readers[source] += 1;
        }
        let mut ready = Vec::from_iter((0..self.nodes.len()).filter(|&node| readers[node] == 0));
        let mut order = Vec::new();
        while let Some(node) = ready.pop() {
            order.push(&self.nodes[node]);
            let mut sources = inputs[node].clone();
            sources.sort_by_key(|&source| inputs[source].is_empty());
            for source in sources {
                readers[source] -= 1;
                ready.extend((readers[source] == 0).then_some(source));
            }
        }
        order.reverse();
        if order.len() < self.nodes.len() { Err("the edges form a cycle".to_owned()) } else { Ok(order) }
    }

    fn lower(&self, order: &[&Node]) -> (Problem, Memory) {
        let devices = 1 + self.accelerators;
        let mut problem = Problem { devices: vec![Device::default(); devices], ..Problem::default() };
        problem.devices[0].max_partitions = (self.cores == 0).then_some(0);
        let room =
            |device| Room { capacity: (device > 0).then_some(self.capacity as u64), streams_beyond: None };
        let mut memory = Memory {
            rooms: (0..devices).map(room).collect(),
            tensor_bytes: vec![0; order.len()],
            ..Memory::default()
        };
        let (mut unit_of, mut classes) = (BTreeMap::new(), BTreeMap::<i64, Vec<u32>>::new());
        for (unit, node) in (0..).zip(order) {
            unit_of.insert(node.id, unit);
            problem.units.push(Unit { cost: (0..devices).map(|device| node.cost(device)).collect() });
            problem.tensors.push(Tensor { producer: Some(unit), ..Tensor::default() });
            memory
                .weights
                .push(Weight { bytes: node.size.ceil() as u64, readers: [unit].into_iter().collect() });
            node.color_class.into_iter().for_each(|class| classes.entry(class).or_default().push(unit));
        }
        for edge in &self.edges {
            let tensor = &mut problem.tensors[unit_of[&edge.source_id] as usize];
            tensor.readers.push(unit_of[&edge.dest_id]);
            tensor.copy = vec![ns(edge.cost); devices * devices].into();
        }
        problem.together = classes.into_values().collect();
        (problem, memory)
    }

    /// Checks a placement against the file itself, and gives its largest load.
    fn period(&self, device_of: &BTreeMap<u32, usize>) -> Result<i64, String> {
        let (mut loads, mut sizes) = (vec![0; 1 + self.accelerators], vec![0.0; 1 + self.accelerators]);
        let mut class_device = BTreeMap::new();
        for node in &self.nodes {
            let device = device_of[&node.id];
            let is_apart =
                node.color_class.is_some_and(|class| *class_device.entry(class).or_insert(device) != device);
            let cost = node.cost(device).filter(|_| !is_apart);
            loads[device] +=
                cost.ok_or_else(|| format!("node {} is misplaced, which is a bug in opsplit", node.id))?;
            sizes[device] += node.size;
        }
        let excess: f64 = sizes[1..].iter().map(|size| (size - self.capacity).max(0.0)).sum();
        if excess > 0.0 {
            return Err(format!(
                "no plan was found that fits maxSizePerFPGA: the closest is {excess} bytes over"
            ));
        }
        let mut paid = BTreeSet::new();
        for edge in &self.edges {
            let ends = [device_of[&edge.source_id], device_of[&edge.dest_id]];
            for device in ends.into_iter().filter(|&device| device != 0 && ends[0] != ends[1]) {
                loads[device] += if paid.insert((edge.source_id, device)) { ns(edge.cost) } else { 0 };
            }
        }
        Ok(loads.into_iter().max().unwrap_or(0))
    }
}
