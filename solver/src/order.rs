//! Chooses the order in which the search visits units. Its work grows with the results that are open at once.

use std::cmp::Reverse;

use crate::group::Grouper;
use crate::lists::Lists;

/// The narrower of the problem's own order and a depth-first one.
pub(crate) fn narrow_order(grouper: &Grouper) -> Vec<u32> {
    let given: Vec<u32> = (0..grouper.needs.len() as u32).collect();
    let orders = [depth_first(grouper), given];
    orders.into_iter().min_by_key(|order| breadth(grouper.successors, order)).unwrap_or_default()
}

/// The sum, over the steps, of the squared number of units that still have a successor to come.
fn breadth(successors: &Lists, order: &[u32]) -> u128 {
    let mut step_of = vec![0; order.len()];
    (0u32..).zip(order).for_each(|(step, &unit)| step_of[unit as usize] = step);
    let mut closing = vec![0u32; order.len()];
    let (mut open, mut sum) = (0, 0);
    for (step, &unit) in order.iter().enumerate() {
        if let Some(last) = successors.of(unit as usize).map(|next| step_of[next]).max() {
            closing[last as usize] += 1;
            open += 1;
        }
        open -= closing[step];
        sum += u128::from(open).pow(2);
    }
    sum
}

/// Works back from each sink, deepest input first, so that side chains come just before their use.
fn depth_first(grouper: &Grouper) -> Vec<u32> {
    let (successors, units) = (grouper.successors, grouper.needs.len());
    let mut depth = vec![0u32; units];
    for unit in 0..units {
        successors.of(unit).for_each(|next| depth[next] = depth[next].max(depth[unit] + 1));
    }
    let edges = (0..units).flat_map(|unit| successors[unit].iter().map(move |&next| (next, unit as u32)));
    let mut predecessors = Lists::new(units, edges);
    predecessors.sort_each_by_key(|unit| Reverse(depth[unit as usize]));

    let mut walk = Walk {
        successors,
        predecessors: &predecessors,
        waiting: grouper.needs.to_vec(),
        unserved: (0..units).map(|unit| successors[unit].len() as u32).collect(),
        done: vec![false; units],
        order: Vec::with_capacity(units),
        due: Vec::new(),
    };
    let mut stack = Vec::new();
    for sink in (0..units).filter(|&unit| successors[unit].is_empty()) {
        stack.push((sink, predecessors[sink].iter()));
        while let Some((unit, inputs)) = stack.last_mut() {
            if let Some(&input) = inputs.find(|&&input| !walk.done[input as usize]) {
                stack.push((input as usize, predecessors[input as usize].iter()));
            } else {
                walk.visit(*unit);
                stack.pop();
            }
        }
    }
    walk.order
}

struct Walk<'a> {
    successors: &'a Lists,
    predecessors: &'a Lists,
    waiting: Vec<u32>,
    /// How many of each unit's successors are still to come.
    unserved: Vec<u32>,
    done: Vec<bool>,
    order: Vec<u32>,
    due: Vec<usize>,
}

impl Walk<'_> {
    /// Visits a unit, then every ready unit that leaves no more open than before: sinks and last readers.
    fn visit(&mut self, unit: usize) {
        self.due.push(unit);
        while let Some(unit) = self.due.pop() {
            if std::mem::replace(&mut self.done[unit], true) {
                continue;
            }
            self.order.push(unit as u32);
            for input in self.predecessors.of(unit) {
                self.unserved[input] -= 1;
                if self.unserved[input] == 1 {
                    let ready = |&next: &usize| !self.done[next] && self.waiting[next] == 0;
                    self.due.extend(self.successors.of(input).find(ready));
                }
            }
            for next in self.successors.of(unit) {
                self.waiting[next] -= 1;
                let closes = || self.predecessors.of(next).any(|input| self.unserved[input] == 1);
                if self.waiting[next] == 0 && (self.successors[next].is_empty() || closes()) {
                    self.due.push(next);
                }
            }
        }
    }
}
