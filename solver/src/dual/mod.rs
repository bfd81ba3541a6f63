//! The lower bound: dual ascent on a relaxation whose costs all lie on nodes and edges.
//!
//! A copy's price is shared among its readers, a fusion's saving among its edges, and launches are charged
//! where a path changes device. Message passing then moves cost between nodes and edges, which changes no
//! placement's total, until the sum of their minima is high.

mod launches;
mod passes;
mod shares;

use crate::certificate::{Certificate, Pair};
use crate::net::{NEVER, Net, ORIGIN};
pub(crate) use launches::{Headroom, Launches};
pub(crate) use shares::{Shares, share};

pub(crate) struct Dual<'a> {
    net: &'a Net<'a>,
    pub launches: Launches,
    pub shares: Shares,
    /// At `(edge * devices + from) * devices + to`: copies and savings, without launches.
    tables: Vec<i64>,
    /// By edge and device of its later end. After a backward pass, the cost that the end moved onto the
    /// edge; after a forward pass, the cost that the edge offers back.
    ahead: Vec<i64>,
    /// By edge and device of its earlier end: the least that the edge and what lies beyond it cost.
    behind: Vec<i64>,
    /// Each node's part of the bound.
    pub floors: Vec<i64>,
    /// A placement that the last forward pass read off, by node.
    pub decoded: Vec<usize>,
    pub bound: i64,
    /// Whether this round moves the shares. Every other round gains as much as every round.
    reshares: bool,
}

impl<'a> Dual<'a> {
    pub fn new(net: &'a Net<'a>) -> Self {
        let devices = net.devices;
        let mut tables = vec![0; net.edges.len() * devices * devices];
        for (table, edge) in tables.chunks_mut(devices * devices).zip(&net.edges) {
            if edge.together {
                table.fill(NEVER);
                table.iter_mut().step_by(devices + 1).for_each(|same| *same = 0);
            }
        }
        for credit in &net.credits {
            let device = net.problem.fusions[credit.fusion as usize].device;
            tables[(credit.pair as usize * devices + device) * devices + device] -= credit.amount;
        }
        let mut dual = Self {
            net,
            launches: Launches::new(net),
            shares: Shares::equal(net, &mut tables),
            tables,
            ahead: vec![0; net.edges.len() * devices],
            behind: vec![0; net.edges.len() * devices],
            floors: vec![0; net.nodes()],
            decoded: vec![0; net.nodes()],
            bound: 0,
            reshares: false,
        };
        dual.backward();
        dual
    }

    /// One round of ascent. With `headroom`, it also adjusts the prices of the limits.
    pub fn ascend(&mut self, headroom: Option<&Headroom>) {
        self.forward();
        self.reshares ^= true;
        self.launches.add_dearest_path(self.net, &self.decoded);
        if let Some(headroom) = headroom {
            self.launches.adjust_surcharges(self.net, &self.decoded, headroom);
        }
        self.backward();
    }

    /// The least that an edge adds beyond the floors, with its earlier end on `device`.
    pub fn beyond(&self, edge: usize, device: usize) -> i64 {
        self.behind[edge * self.net.devices + device]
    }

    /// Whether every placement but this one, by node, costs more than `gap` above the bound.
    ///
    /// Each edge adds to the bound what it costs over its least. So it is enough that a node cannot be the first to
    /// differ without one of its incoming edges adding that much.
    pub fn rules_out_all_but(&self, placement: &[usize], gap: i64) -> bool {
        let (net, d) = (self.net, self.net.devices);
        let mut costs = vec![0; d];
        (1..net.nodes()).all(|node| {
            let allowed = || (0..d).filter(|&device| net.costs_of(node)[device] < NEVER);
            allowed().filter(|&other| other != placement[node]).all(|other| {
                net.incoming(node).any(|edge| {
                    let from = net.edges[edge].from as usize;
                    self.launches.tolls(edge, &mut costs);
                    if from != ORIGIN {
                        costs[placement[from]] = 0;
                    }
                    let table = &self.tables[(edge * d + placement[from]) * d..][..d];
                    let cost = |device: usize| costs[device] + table[device] + self.ahead[edge * d + device];
                    allowed().any(|device| cost(other) - cost(device) > gap)
                })
            })
        })
    }

    pub fn certificate(&self) -> Certificate {
        let net = self.net;
        let pairs = net.edges.iter().zip(&self.launches.paths_along).map(|(edge, &paths)| Pair {
            from: net.unit(edge.from as usize),
            to: net.units[edge.to as usize - 1],
            paths,
            together: edge.together,
        });
        Certificate {
            bound: self.bound,
            pairs: pairs.collect(),
            potentials: self.ahead.clone(),
            reads: net.reads.clone(),
            weights: self.shares.weights.clone(),
            credits: net.credits.clone(),
            paths: self.launches.paths,
            surcharges: self.launches.surcharges.clone(),
        }
    }
}
