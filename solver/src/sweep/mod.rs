//! The search: dynamic programming along the nodes, over what is still open.
//!
//! States go when another dominates them, or when the bound shows that they cannot beat the best plan. If
//! no more than the allowed width are ever left, the search was exhaustive; otherwise it was a beam search.

mod apply;
mod dominance;
mod frontier;
mod moves;
mod state;

use std::cell::OnceCell;

use crate::dual::Dual;
use crate::lookahead::Lookahead;
use crate::net::{Net, ORIGIN};
use dominance::dominates;
use frontier::{Frontier, Index};
use moves::Move;
use state::{Choice, Generation, Place, State};

/// Sets of devices are 64-bit words.
const MAX_DEVICES: usize = 64;
const MAX_WINDOW: usize = 48;

#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// How many states to keep while the search may still be exhaustive.
    pub width: usize,
    /// How many to keep once it cannot.
    pub beam: usize,
    /// How many partitions to remember in order, where the bound's paths do not ask for more.
    pub window: usize,
    /// Whether to forbid joining a partition before the window. That overprices some plans, so it proves
    /// nothing, but all the plans that it finds are within the limits.
    pub is_strict: bool,

    /// The work allowed, in slots read. The width narrows to stay within it.
    pub work: u64,
}

pub(crate) struct Outcome {
    /// The device of each unit, and the number of its partition.
    pub found: Option<(Vec<usize>, Vec<u32>)>,
    /// No plan costs less than this or the ceiling. `i64::MAX` means that no plan is under the ceiling.
    pub bound: i64,
}

/// What all the sweeps of one problem share.
pub(crate) struct Sweeper<'a> {
    net: &'a Net<'a>,
    index: OnceCell<Index>,
    pub lookaheads: Vec<Lookahead>,
}

struct Sweep<'a> {
    net: &'a Net<'a>,
    dual: &'a Dual<'a>,
    lookaheads: &'a [Lookahead],
    effort: Effort,
    ceiling: i64,
    frontier: Frontier,
    /// By device of the current node: what its outgoing edges add to `rest`.
    onward: Vec<i64>,
    /// By position in the window of the state being extended: the price of the partitions after it, and
    /// the dual's paths that go on from it.
    by_position: Vec<(i64, u32)>,
    moves: Vec<Move>,
    /// The least estimate of a state that was dropped only for lack of room.
    lost: i64,
    spent: u64,
}

impl<'a> Sweeper<'a> {
    pub fn new(net: &'a Net<'a>) -> Self {
        Self { net, index: OnceCell::new(), lookaheads: Lookahead::all(net) }
    }

    /// Looks for the best plan that costs no more than `ceiling`.
    pub fn run(&self, dual: &Dual, effort: Effort, ceiling: i64) -> Outcome {
        let net = self.net;
        let given_up = Outcome { found: None, bound: i64::MIN };
        if net.devices > MAX_DEVICES {
            return given_up;
        }
        let index = self.index.get_or_init(|| Index::new(net));
        let mut sweep = Sweep {
            net,
            dual,
            lookaheads: &self.lookaheads,
            effort,
            ceiling,
            frontier: Frontier::new(net),
            onward: vec![0; net.devices],
            by_position: Vec::new(),
            moves: Vec::new(),
            lost: if effort.is_strict { i64::MIN } else { i64::MAX },
            spent: 0,
        };
        sweep.frontier.advance(net, index, dual, ORIGIN);
        let mut current = Generation::default();
        *current.draft() = State {
            rest: dual.bound,
            places: vec![Place::default()],
            flags: vec![0; sweep.frontier.flags.count],
            counts: vec![0; net.limits.len()],
            ..State::default()
        };
        current.count = 1;
        let (mut next, mut trail) = (Generation::default(), vec![Choice::default()]);
        for node in 1..net.nodes() {
            sweep.frontier.advance(net, index, dual, node);
            for (device, onward) in sweep.onward.iter_mut().enumerate() {
                *onward = net.outgoing.of(node).map(|edge| dual.beyond(edge, device)).sum();
            }
            sweep.moves.clear();
            (0..).zip(current.states()).for_each(|(parent, state)| sweep.list_moves(state, parent));
            sweep.select(current.states(), trail.len() - current.count, &mut next);
            std::mem::swap(&mut current, &mut next);
            trail.extend(current.states().iter().map(|state| state.choice));
            if current.count == 0 {
                break;
            }
            if sweep.spent > 2 * effort.work {
                return given_up;
            }
        }
        let ends = (trail.len() - current.count..).zip(current.states());
        let best = ends.min_by_key(|(_, state)| (state.cost, state.clutter));
        Outcome {
            found: best.map(|(entry, _)| retrace(net, &trail, entry)),
            bound: best.map_or(i64::MAX, |(_, state)| state.cost).min(sweep.lost),
        }
    }
}

impl Sweep<'_> {
    /// Makes the most promising moves, and keeps the results that no other dominates.
    /// The parents' entries in the trail begin at `first_entry`.
    fn select(&mut self, parents: &[State], first_entry: usize, kept: &mut Generation) {
        let (net, width) = (self.net, self.affordable_width());
        // Estimates compare states poorly across their use of the limits, so each use keeps a few more.
        let most = if net.limits.is_empty() { width } else { 4 * width + 4 };
        self.moves.sort_unstable_by_key(|way| (way.estimate, way.cost, way.parent, way.device, way.position));
        let mut steps = self.moves.len() as u64 + 1;
        kept.count = 0;
        for way in &self.moves {
            let is_loss = way.floor() < self.lost;
            if kept.count >= most && !is_loss {
                continue;
            }
            self.apply(&parents[way.parent as usize], first_entry as u32 + way.parent, way, kept.draft());
            steps += 2;
            let mut beats = |cheap: &State, dear: &State| {
                steps += u64::from(cheap.cost <= dear.cost);
                cheap.cost <= dear.cost && dominates(net, &self.frontier, cheap, dear)
            };
            let (others, new) = kept.with_draft();
            let is_rare = || others.iter().filter(|other| other.is_like(new)).count() <= width / 8;
            let has_room = others.len() < width || (others.len() < most && is_rare());
            if !(has_room || is_loss) || others.iter().any(|other| beats(other, new)) {
                continue;
            }
            if has_room {
                kept.adopt_draft(beats);
            } else {
                self.lost = way.floor();
            }
        }
        self.spent += steps * (self.frontier.size() as u64 + 8);
    }

    /// The full width while the work is on schedule, and less when it is ahead of it.
    fn affordable_width(&self) -> usize {
        let Effort { width, beam, work, .. } = self.effort;
        let width = if self.lost < self.ceiling { beam } else { width };
        let progress = self.frontier.step.node as f64 / self.net.nodes() as f64;
        let left = (work as f64 * (0.5 + 0.5 * progress) - self.spent as f64).max(0.0);
        let each = (self.frontier.size() + 8) * self.net.devices;
        (((left / each as f64).sqrt() / 4.0) as usize).clamp(1, width)
    }
}

/// Follows the trail back from a final state, and replays its choices.
fn retrace(net: &Net, trail: &[Choice], mut entry: usize) -> (Vec<usize>, Vec<u32>) {
    let mut choices = vec![Choice::default(); net.nodes()];
    for choice in choices.iter_mut().skip(1).rev() {
        *choice = trail[entry];
        entry = choice.parent as usize;
    }
    // Partitions are named by the node that opened them.
    let (mut sequence, mut partition) = (Vec::new(), vec![0; net.nodes()]);
    for (node, choice) in choices.iter().enumerate().skip(1) {
        let end = sequence.len() - usize::from(choice.followed_by);
        if choice.opens {
            sequence.insert(end, node);
        }
        partition[node] = sequence[end - usize::from(!choice.opens)];
    }
    let mut number = vec![0; net.nodes()];
    (0..).zip(sequence).for_each(|(at, opener)| number[opener] = at);
    let of_node =
        |&node: &u32| (usize::from(choices[node as usize].device), number[partition[node as usize]]);
    net.node_of.iter().map(of_node).unzip()
}
