//! Alternates dual ascent and ever wider sweeps, until the gap closes or the work allowed is spent.

use crate::domains::Domains;
use crate::dual::{Dual, Headroom};
use crate::group::{Grouper, Plan};
use crate::net::{NEVER, Net};
use crate::sweep::{Effort, Sweeper};
use crate::{Certificate, Conflict, phases};

/// Some rounds of dual ascent, then a sweep.
#[derive(Clone, Copy)]
struct Stage {
    /// The stage runs only while the gap is more than this part of the total.
    gap: f64,
    rounds: usize,
    width: usize,
    beam: usize,
    window: usize,
    /// The sweep's work for each node.
    work: usize,
}

/// Above this many nodes there is time for only one stage.
const LARGE: usize = 30_000;
/// No sweep of a problem that is not large may do more work than this: about a second's.
const MAX_WORK: usize = 300_000_000;

/// No stage's rounds may read more table entries than this, unless there are only two.
const MAX_ENTRIES: usize = 1_000_000_000;

fn stages(net: &Net) -> Vec<Stage> {
    let nodes = net.nodes();
    if nodes > LARGE {
        let (rounds, beam) = ((2_000_000 / nodes).clamp(14, 64), (600_000 / nodes).clamp(3, 16));
        return vec![Stage { gap: 0.0, rounds, width: 16, beam, window: 6, work: 1000 * beam }];
    }
    // A wide sweep seldom ends in a proof with many devices and nodes, so there it must have a gap to close.
    let gap = if net.devices <= 2 || nodes * net.devices <= 2500 { 0.0 } else { 0.0025 };
    let work = |each: usize| (each * nodes.max(200)).min(MAX_WORK) / nodes;
    vec![
        Stage { gap: 0.0, rounds: 8, width: 16, beam: 4, window: 6, work: work(3000) },
        Stage { gap: 0.0, rounds: 24, width: 128, beam: 8, window: 12, work: work(10_000) },
        Stage { gap, rounds: 64, width: 1024, beam: 16, window: 48, work: work(100_000) },
        Stage { gap: 0.01, rounds: 192, width: 2048, beam: 128, window: 48, work: work(400_000) },
    ]
}

pub(crate) struct Search<'a> {
    net: &'a Net<'a>,
    grouper: &'a Grouper<'a>,
    sweeper: Sweeper<'a>,
    dual: Dual<'a>,
    /// Every unit on its first device, which is the host wherever it can be.
    plain: Plan,
    /// It may exceed the limits, if no plan within them was found.
    pub best: Plan,
    /// `i64::MAX` if there is no plan.
    pub lower_bound: i64,
    pub certificate: Certificate,
    /// Whether every other placement is proven to cost more.
    is_decided: bool,
}

impl<'a> Search<'a> {
    pub fn new(net: &'a Net<'a>, grouper: &'a Grouper<'a>, domains: &Domains) -> Self {
        let placement: Vec<usize> = (0..net.units.len()).filter_map(|unit| domains.first(unit)).collect();
        let plain = grouper.greedy(&placement);
        Self {
            net,
            grouper,
            sweeper: Sweeper::new(net),
            dual: Dual::new(net),
            best: plain.clone(),
            plain,
            lower_bound: i64::MIN,
            certificate: Certificate { bound: i64::MIN, ..Certificate::default() },
            is_decided: false,
        }
    }

    /// A limit that the pins alone break.
    pub fn conflict(&self) -> Option<Conflict> {
        self.sweeper.lookaheads.iter().find_map(|limit| limit.conflict(self.net))
    }

    pub fn offer(&mut self, plan: Plan) {
        if plan.merit() < self.best.merit() {
            self.best = plan;
        }
    }

    /// The best plan that it finds within narrower domains. Its bound says nothing of the whole problem.
    pub fn within(net: &Net, grouper: &Grouper, domains: &Domains) -> Plan {
        let mut search = Search::new(net, grouper, domains);
        if search.conflict().is_none() {
            search.run();
        }
        search.best
    }

    pub fn run(&mut self) {
        // A plan within the limits, on two devices, fits in this many partitions.
        let sequence = 2 * self.net.limits.iter().map(|&(_, limit)| limit as usize).sum::<usize>() + 1;
        let stages = stages(self.net);
        for (at, &Stage { gap, rounds, width, beam, window, work }) in stages.iter().enumerate() {
            if at > 0 && self.is_within(gap) {
                // The sweep alone may have proved a limit's cost, which the checker could not then confirm.
                let is_uncertified = self.certificate.bound < self.best.total - self.best.total / 100;
                if at == 1 && is_uncertified && self.lower_bound < i64::MAX {
                    self.ascend(rounds, true);
                }
                break;
            }
            // The limits may not bind at all, so the first stage leaves them to the sweep, if others follow.
            self.ascend(rounds, at > 0 || stages.len() == 1);
            // Even without a gap the sweep breaks ties, but none is left where one partition is best.
            if self.is_decided
                || (self.is_within(0.0) && self.best.steps() <= 1 && self.is_feasible(&self.best))
            {
                break;
            }
            let work = work as u64 * self.net.nodes() as u64;
            self.sweep(Effort { width, beam, window: window.max(sequence), is_strict: false, work });
            if at == 1.min(stages.len() - 1) && !self.net.limits.is_empty() && !self.is_within(0.0) {
                self.try_phases();
            }
        }
    }

    fn try_phases(&mut self) {
        let net = self.net;
        let Some((placement, bound)) = phases::solve(net.problem) else { return };
        let is_allowed = |(&node, &device): (&u32, &usize)| net.costs_of(node as usize)[device] < NEVER;
        let is_whole = |group: &Vec<u32>| {
            group.windows(2).all(|pair| placement[pair[0] as usize] == placement[pair[1] as usize])
        };
        if net.node_of.iter().zip(&placement).all(is_allowed) && net.problem.together.iter().all(is_whole) {
            self.offer(self.grouper.greedy(&placement));
        }
        self.lower_bound = self.lower_bound.max(bound);
    }

    /// Whether the gap is at most this part of the total, or there is proven to be no plan.
    pub fn is_within(&self, part: f64) -> bool {
        self.ceiling().saturating_sub(self.lower_bound) <= (part * self.best.total as f64) as i64
    }

    fn is_feasible(&self, plan: &Plan) -> bool {
        self.net.broken_limit(plan).is_none()
    }

    /// The cost of the best plan within the limits.
    fn ceiling(&self) -> i64 {
        if self.is_feasible(&self.best) { self.best.total } else { i64::MAX }
    }

    fn ascend(&mut self, rounds: usize, prices_limits: bool) {
        let entries = self.net.edges.len() * self.net.devices.pow(2);
        let rounds = rounds.min(MAX_ENTRIES / entries.max(1)).max(2);
        for round in 1..=rounds {
            if self.is_decided || self.dual.bound >= self.ceiling() {
                break;
            }
            self.dual.ascend(prices_limits.then(|| self.headroom()).as_ref());
            // An easy problem's gap closes at once, but only a plan can show that.
            if round == 2 || round == rounds || (self.net.devices == 2 && round.is_power_of_two()) {
                self.read_off_plan();
            }
        }
        if self.dual.bound > self.certificate.bound {
            self.certificate = self.dual.certificate();
            self.lower_bound = self.lower_bound.max(self.dual.bound);
        }
    }

    fn read_off_plan(&mut self) {
        let plan = self.grouper.greedy(&self.net.by_unit(&self.dual.decoded));
        let gap = plan.total - self.dual.bound;
        // On two devices no other grouping is better. A wider gap would leave the checker too little to verify.
        self.is_decided = self.net.devices == 2
            && self.is_feasible(&plan)
            && gap <= plan.total / 10_000
            && self.dual.rules_out_all_but(&self.dual.decoded, gap);
        if self.is_decided {
            self.lower_bound = plan.total;
        }
        self.offer(plan);
    }

    fn headroom(&self) -> Headroom {
        let bound = self.dual.bound.max(self.certificate.bound);
        let guess = self.best.total.max(bound + bound.abs() / 8);
        // A surcharge lowers the price of a plan that leaves partitions unused, and the bound with it.
        let most =
            |&(device, limit): &(usize, u32)| match i64::from(limit) - self.plain.count_on(device) as i64 {
                unused if unused > 0 && self.is_feasible(&self.plain) => (self.plain.total - bound) / unused,
                _ => i64::MAX,
            };
        Headroom { gap: guess.min(self.ceiling()) - bound, most: self.net.limits.iter().map(most).collect() }
    }

    fn sweep(&mut self, effort: Effort) {
        let ceiling = self.ceiling();
        let outcome = self.sweeper.run(&self.dual, effort, ceiling);
        self.lower_bound = self.lower_bound.max(outcome.bound.min(ceiling));
        let Some((placement, stages)) = outcome.found else { return };
        let plan = self.grouper.follow(&placement, |unit| stages[unit]);
        let overran = !self.is_feasible(&plan);
        self.offer(plan);
        if overran && !effort.is_strict {
            self.sweep(Effort { is_strict: true, ..effort });
        }
    }
}
