//! Groups placed units into partitions, and prices the result for the search.

use std::sync::OnceLock;

use crate::lists::Lists;
use crate::order::narrow_order;
use crate::{Fusion, Partition, Problem};

/// A valid plan, which may exceed the partition limits.
#[derive(Clone)]
pub(crate) struct Plan {
    /// The device of each partition, in run order.
    sequence: Vec<usize>,
    /// The partition of each unit.
    stage: Vec<u32>,
    pub total: i64,
    pub exceeds_limits: bool,
    off_host: usize,
}

impl Plan {
    /// Lower is better: within the limits, then cheap, then in few partitions, then on the host.
    pub fn merit(&self) -> impl Ord + use<> {
        (self.exceeds_limits, self.total, self.sequence.len(), self.off_host)
    }

    pub fn steps(&self) -> usize {
        self.sequence.len()
    }

    pub fn count_on(&self, device: usize) -> usize {
        self.sequence.iter().filter(|&&other| other == device).count()
    }

    pub fn partitions(&self) -> Vec<Partition> {
        let members = Lists::new(self.sequence.len(), self.stage.iter().copied().zip(0..));
        let partition = |(stage, &device): (usize, _)| Partition { device, units: members[stage].to_vec() };
        self.sequence.iter().enumerate().map(partition).collect()
    }
}

/// What follows from a problem's wiring, whatever its prices.
#[derive(Debug)]
pub(crate) struct Dependencies {
    successors: Lists,
    needs: Vec<u32>,
    narrow_order: OnceLock<Vec<u32>>,
}

impl Dependencies {
    pub fn of(problem: &Problem) -> Self {
        let mut needs = vec![0; problem.units.len()];
        problem.dependencies().for_each(|(_, later)| needs[later as usize] += 1);
        Self {
            successors: Lists::new(needs.len(), problem.dependencies()),
            needs,
            narrow_order: OnceLock::new(),
        }
    }
}

pub(crate) struct Grouper<'a> {
    problem: &'a Problem,
    pub successors: &'a Lists,
    /// How many dependencies each unit has.
    pub needs: &'a [u32],
    narrow_order: &'a OnceLock<Vec<u32>>,
}

impl<'a> Grouper<'a> {
    pub fn new(problem: &'a Problem, dependencies: &'a Dependencies) -> Self {
        let Dependencies { successors, needs, narrow_order } = dependencies;
        Self { problem, successors, needs, narrow_order }
    }

    pub fn narrow_order(&self) -> &'a [u32] {
        self.narrow_order.get_or_init(|| narrow_order(self))
    }

    /// The best of the groupings that start on each device and then follow the lowest ready unit.
    /// With two devices nothing else is free to choose, so this is the best there is.
    pub fn greedy(&self, placement: &[usize]) -> Plan {
        let mut firsts = vec![false; self.problem.devices.len()];
        for (&device, &needs) in placement.iter().zip(self.needs) {
            firsts[device] |= needs == 0;
        }
        let plans = (0..firsts.len()).filter(|&first| firsts[first]).map(|first| {
            let leads = |unit: usize| placement[unit] == first && self.needs[unit] == 0;
            self.follow(placement, |unit| if leads(unit) { 0 } else { unit as u32 + 1 })
        });
        plans.min_by_key(Plan::merit).unwrap_or_else(|| self.follow(placement, |_| 0))
    }

    /// A grouping of a valid plan's placement that is no worse than the plan.
    pub fn regroup(&self, partitions: &[Partition]) -> Plan {
        let (mut placement, mut stages) = (vec![0; self.needs.len()], vec![0; self.needs.len()]);
        for (stage, partition) in (0..).zip(partitions) {
            for &unit in &partition.units {
                (placement[unit as usize], stages[unit as usize]) = (partition.device, stage);
            }
        }
        self.follow(&placement, |unit| stages[unit])
    }

    /// Repeatedly picks the device of the ready unit of lowest rank, and takes all that it can then run.
    /// If the ranks are the partition numbers of a valid plan, the result is no worse than that plan.
    pub fn follow(&self, placement: &[usize], rank: impl Fn(usize) -> u32) -> Plan {
        let (sequence, stage) = match sole_device(placement) {
            Some(device) => (vec![device], vec![0; placement.len()]),
            None => self.stages(placement, rank),
        };
        self.priced(placement, sequence, stage)
    }

    fn stages(&self, placement: &[usize], rank: impl Fn(usize) -> u32) -> (Vec<usize>, Vec<u32>) {
        let devices = self.problem.devices.len();
        let mut waiting = self.needs.to_vec();
        let mut ready = vec![Vec::new(); devices];
        let mut lowest = vec![u32::MAX; devices];
        for unit in (0..placement.len()).filter(|&unit| waiting[unit] == 0) {
            ready[placement[unit]].push(unit);
            lowest[placement[unit]] = lowest[placement[unit]].min(rank(unit));
        }
        let (mut sequence, mut stage) = (Vec::new(), vec![0; placement.len()]);
        while let Some(device) = (0..devices).filter(|&d| !ready[d].is_empty()).min_by_key(|&d| lowest[d]) {
            while let Some(unit) = ready[device].pop() {
                stage[unit] = sequence.len() as u32;
                for next in self.successors.of(unit) {
                    waiting[next] -= 1;
                    if waiting[next] == 0 {
                        ready[placement[next]].push(next);
                        lowest[placement[next]] = lowest[placement[next]].min(rank(next));
                    }
                }
            }
            lowest[device] = u32::MAX;
            sequence.push(device);
        }
        self.gather_fusions(placement, &mut sequence, &mut stage);
        (sequence, stage)
    }

    fn priced(&self, placement: &[usize], sequence: Vec<usize>, stage: Vec<u32>) -> Plan {
        let launches: i64 = sequence.iter().map(|&device| self.problem.devices[device].launch).sum();
        let off_host = placement.iter().filter(|&&device| device != 0).count();
        let mut plan = Plan {
            sequence,
            stage,
            total: launches + self.placed_cost(placement),
            exceeds_limits: false,
            off_host,
        };
        let mut limits = self.problem.devices.iter().map(|device| device.max_partitions).enumerate();
        plan.exceeds_limits =
            limits.any(|(device, limit)| limit.is_some_and(|limit| plan.count_on(device) > limit as usize));
        plan
    }

    fn granted(&self, placement: &[usize]) -> impl Iterator<Item = &Fusion> {
        let whole =
            |fusion: &&Fusion| fusion.units.iter().all(|&unit| placement[unit as usize] == fusion.device);
        self.problem.fusions.iter().filter(whole)
    }

    /// Delays the members of each granted fusion to its last unit's partition. Nothing else waits for them.
    fn gather_fusions(&self, placement: &[usize], sequence: &mut Vec<usize>, stage: &mut [u32]) {
        let mut granted: Vec<&[u32]> = self.granted(placement).map(|fusion| &fusion.units[..]).collect();
        if granted.is_empty() {
            return;
        }
        granted.sort_by_key(|units| std::cmp::Reverse(units.last()));
        for units in granted {
            let last = stage[units[units.len() - 1] as usize];
            units.iter().for_each(|&unit| stage[unit as usize] = last);
        }
        // That can empty a partition, whose neighbours may then merge.
        let mut renumbered = vec![None; sequence.len()];
        stage.iter().for_each(|&old| renumbered[old as usize] = Some(0));
        let mut kept = Vec::new();
        for (new, &device) in renumbered.iter_mut().zip(sequence.iter()).filter(|(new, _)| new.is_some()) {
            if kept.last() != Some(&device) {
                kept.push(device);
            }
            *new = Some(kept.len() as u32 - 1);
        }
        stage.iter_mut().for_each(|old| *old = renumbered[*old as usize].unwrap_or_default());
        *sequence = kept;
    }

    /// Everything but the launches.
    fn placed_cost(&self, placement: &[usize]) -> i64 {
        let devices = self.problem.devices.len();
        let costs = self.problem.units.iter().zip(placement).filter_map(|(unit, &device)| unit.cost[device]);
        let mut total = costs.sum::<i64>() - self.granted(placement).map(|fusion| fusion.saving).sum::<i64>();
        let mut holds = vec![usize::MAX; devices];
        for (index, tensor) in self.problem.tensors.iter().enumerate() {
            let from = tensor.producer.map_or(0, |unit| placement[unit as usize]);
            holds[from] = index;
            let mut deliver = |to: usize| {
                if std::mem::replace(&mut holds[to], index) != index {
                    total += tensor.copy[from * devices + to];
                }
            };
            tensor.readers.iter().for_each(|&unit| deliver(placement[unit as usize]));
            if tensor.is_output {
                deliver(0);
            }
        }
        total
    }
}

pub(crate) fn sole_device(placement: &[usize]) -> Option<usize> {
    placement.first().copied().filter(|first| placement.iter().all(|other| other == first))
}
