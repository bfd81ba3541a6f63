//! The problem as the bound and the search see it: nodes in visiting order, joined by distinct edges.

use std::ops::Range;

use crate::Problem;
use crate::certificate::{Credit, Read};
use crate::domains::Domains;
use crate::group::{Grouper, Plan};
use crate::lists::Lists;

/// The cost of what is not allowed. Two of these and any real total add without overflow.
pub(crate) const NEVER: i64 = 1 << 61;

/// The node that stands for the start of the run. It is on the host, and produces the inputs.
pub(crate) const ORIGIN: usize = 0;

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub from: u32,
    pub to: u32,
    /// Whether it orders its ends, and no longer path is known to do so already.
    pub precedes: bool,
    /// Whether its ends must share a device.
    pub together: bool,
}

pub(crate) struct Net<'a> {
    pub problem: &'a Problem,
    pub devices: usize,
    /// The unit of each node after the origin.
    pub units: &'a [u32],
    pub node_of: Vec<u32>,
    /// At `node * devices + device`: all that depends on this node's device alone.
    pub costs: Vec<i64>,
    /// Sorted by `to`, then by `from`.
    pub edges: Vec<Edge>,
    first_edge: Vec<u32>,
    pub outgoing: Lists,
    /// Sorted by tensor, then by reader. A read's `pair` is its edge.
    pub reads: Vec<Read>,
    first_read: Vec<u32>,
    /// By node: the tensors that it produces and several others read.
    pub products: Lists,
    /// The savings of the fusions that can be granted, spread over their edges. Sorted by fusion.
    pub credits: Vec<Credit>,
    /// The (device, limit) pairs that could bind.
    pub limits: Vec<(usize, u32)>,
}

impl<'a> Net<'a> {
    pub fn new(problem: &'a Problem, grouper: &Grouper<'a>, domains: &Domains) -> Self {
        let units = grouper.narrow_order();
        let nodes = units.len() + 1;
        let mut node_of = vec![0; units.len()];
        (1..).zip(units).for_each(|(node, &unit)| node_of[unit as usize] = node);
        let (edges, first_edge) = edges(problem, grouper, domains, units, &node_of);
        let read_tensors = (0..).zip(&problem.tensors).filter(|(_, tensor)| tensor.readers.len() > 1);
        let products =
            read_tensors.map(|(at, tensor)| (tensor.producer.map_or(0, |u| node_of[u as usize]), at));
        let limits =
            problem.devices.iter().enumerate().filter_map(|(at, spec)| Some((at, spec.max_partitions?)));
        let mut net = Self {
            problem,
            devices: problem.devices.len(),
            outgoing: Lists::new(nodes, edges.iter().map(|edge| edge.from).zip(0..)),
            products: Lists::new(nodes, products),
            limits: limits.filter(|&(_, limit)| (1..units.len()).contains(&(limit as usize))).collect(),
            costs: Vec::with_capacity(nodes * problem.devices.len()),
            reads: Vec::with_capacity(edges.len()),
            first_read: vec![0],
            credits: Vec::new(),
            units,
            node_of,
            edges,
            first_edge,
        };
        net.add_costs(domains);
        net.add_tensors();
        net.add_fusions(grouper);
        net.drop_implied_precedence();
        net
    }

    pub fn nodes(&self) -> usize {
        self.units.len() + 1
    }

    pub fn unit(&self, node: usize) -> Option<u32> {
        node.checked_sub(1).map(|step| self.units[step])
    }

    pub fn costs_of(&self, node: usize) -> &[i64] {
        &self.costs[node * self.devices..][..self.devices]
    }

    pub fn incoming(&self, node: usize) -> Range<usize> {
        self.first_edge[node] as usize..self.first_edge[node + 1] as usize
    }

    pub fn reads_of(&self, tensor: usize) -> Range<usize> {
        self.first_read[tensor] as usize..self.first_read[tensor + 1] as usize
    }

    /// What a copy for a reader costs. An output's copy to the host is already in its producer's cost.
    pub fn copy_price(&self, tensor: usize, from: usize, to: usize) -> i64 {
        let tensor = &self.problem.tensors[tensor];
        if from == to || (to == 0 && tensor.is_output) { 0 } else { tensor.copy[from * self.devices + to] }
    }

    /// A (device, limit) that the plan exceeds.
    pub fn broken_limit(&self, plan: &Plan) -> Option<(usize, u32)> {
        self.limits.iter().copied().find(|&(device, limit)| plan.count_on(device) > limit as usize)
    }

    /// Reorders values by node into values by unit.
    pub fn by_unit<T: Copy>(&self, by_node: &[T]) -> Vec<T> {
        self.node_of.iter().map(|&node| by_node[node as usize]).collect()
    }

    fn edge_between(&self, from: u32, to: u32) -> u32 {
        let incoming = self.incoming(to as usize);
        (incoming.start + self.edges[incoming].partition_point(|edge| edge.from < from)) as u32
    }

    fn add_costs(&mut self, domains: &Domains) {
        self.costs.extend((0..self.devices).map(|device| if device == 0 { 0 } else { NEVER }));
        for &unit in self.units {
            let offers = self.problem.units[unit as usize].cost.iter().zip(domains.of(unit as usize));
            self.costs.extend(offers.map(|(cost, &allowed)| if allowed { cost.unwrap_or(0) } else { NEVER }));
        }
    }

    fn charge(&mut self, node: u32, device: usize, amount: i64) {
        let cost = &mut self.costs[node as usize * self.devices + device];
        if *cost < NEVER {
            *cost += amount;
        }
    }

    fn add_tensors(&mut self) {
        let mut edges = Vec::new();
        for (index, tensor) in (0..).zip(&self.problem.tensors) {
            let producer = tensor.producer.map_or(0, |unit| self.node_of[unit as usize]);
            if tensor.is_output {
                (1..self.devices)
                    .for_each(|from| self.charge(producer, from, tensor.copy[from * self.devices]));
            }
            edges.extend(
                tensor.readers.iter().map(|&unit| self.edge_between(producer, self.node_of[unit as usize])),
            );
            edges.sort_unstable();
            edges.dedup();
            self.reads.extend(edges.drain(..).map(|pair| Read { tensor: index, pair }));
            self.first_read.push(self.reads.len() as u32);
        }
    }

    fn add_fusions(&mut self, grouper: &Grouper) {
        for (index, fusion) in (0..).zip(&self.problem.fusions) {
            let possible =
                |&unit: &u32| self.costs_of(self.node_of[unit as usize] as usize)[fusion.device] < NEVER;
            if fusion.saving == 0 || !fusion.units.iter().all(possible) {
                continue;
            }
            let inner = &fusion.units[..fusion.units.len() - 1];
            if inner.is_empty() {
                self.charge(self.node_of[fusion.units[0] as usize], fusion.device, -fusion.saving);
            }
            let mut left = fusion.saving;
            for (done, &unit) in inner.iter().enumerate() {
                let next = grouper.successors[unit as usize][0];
                let pair = self.edge_between(self.node_of[unit as usize], self.node_of[next as usize]);
                let amount = left / (inner.len() - done) as i64;
                self.credits.push(Credit { fusion: index, pair, amount });
                left -= amount;
            }
        }
    }

    /// A transitive reduction in linear time. It follows up to 64 open nodes, and keeps the others' edges.
    fn drop_implied_precedence(&mut self) {
        let mut bit_of = vec![0u64; self.nodes()];
        let mut ancestors = [0u64; 65];
        let mut taken = 0u64;
        let index = |bit: u64| bit.trailing_zeros() as usize;
        for node in 1..self.nodes() {
            let (mut direct, mut indirect, mut freed) = (0, 0, 0);
            for edge in self.incoming(node) {
                let Edge { from, precedes, .. } = self.edges[edge];
                let bit = bit_of[from as usize];
                if precedes {
                    direct |= bit;
                    indirect |= ancestors[index(bit)];
                }
                if self.outgoing[from as usize].last() == Some(&(edge as u32)) {
                    freed |= bit;
                }
            }
            for edge in self.incoming(node) {
                let edge = &mut self.edges[edge];
                edge.precedes &= bit_of[edge.from as usize] & indirect == 0;
            }
            let highest = 64 - taken.leading_zeros() as usize;
            ancestors[..highest].iter_mut().for_each(|set| *set &= !freed);
            taken &= !freed;
            if taken != u64::MAX && !self.outgoing[node].is_empty() {
                bit_of[node] = 1 << taken.trailing_ones();
                taken |= bit_of[node];
                ancestors[index(bit_of[node])] = (direct | indirect) & !freed;
            }
        }
    }
}

/// The distinct edges, and where each node's incoming ones begin.
fn edges(
    problem: &Problem,
    grouper: &Grouper,
    domains: &Domains,
    units: &[u32],
    node_of: &[u32],
) -> (Vec<Edge>, Vec<u32>) {
    let node = |unit: u32| node_of[unit as usize];
    let inputs = problem.tensors.iter().filter(|tensor| tensor.producer.is_none());
    let from_origin = inputs.flat_map(|tensor| tensor.readers.iter().map(|&reader| (node(reader), 0)));
    let dependencies = problem.dependencies().map(|(earlier, later)| (node(later), node(earlier)));
    let sources = Lists::new(units.len() + 1, dependencies.chain(from_origin));

    let (mut edges, mut first_edge) = (Vec::new(), vec![0, 0]);
    let mut latest_member = vec![0; units.len()];
    let mut incoming = Vec::new();
    for (to, unit) in (1..).zip(units.iter().map(|&unit| unit as usize)) {
        let edge = |from, precedes, together| Edge { from, to, precedes, together };
        incoming.extend(sources[to as usize].iter().map(|&from| edge(from, from != 0, false)));
        if grouper.needs[unit] == 0 {
            incoming.push(edge(0, true, false));
        }
        let partner = std::mem::replace(&mut latest_member[domains.leader[unit] as usize], to);
        if partner != 0 && domains.of(unit).iter().filter(|&&allowed| allowed).count() > 1 {
            incoming.push(edge(partner, false, true));
        }
        incoming.sort_unstable_by_key(|edge| edge.from);
        edges.extend(incoming.chunk_by(|a, b| a.from == b.from).map(|same| {
            edge(same[0].from, same.iter().any(|edge| edge.precedes), same.iter().any(|edge| edge.together))
        }));
        incoming.clear();
        first_edge.push(edges.len() as u32);
    }
    (edges, first_edge)
}
