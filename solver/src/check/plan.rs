//! Validates a plan and prices it from the problem's definition.

use super::CheckError;
use crate::validate::validate;
use crate::{Partition, Problem};

/// What a plan costs, item by item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bill {
    /// The units' costs, less the savings of `fusions`, plus `copies`, plus `launches`.
    pub total: i64,
    /// The time of all the launches.
    pub launches: i64,
    /// Indices of the fusions granted: those whose units share a partition on their device.
    pub fusions: Vec<usize>,
    /// By tensor, then by destination.
    pub copies: Vec<Transfer>,
    pub exceeded: Vec<Excess>,
}

/// One copy of a tensor between devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub tensor: usize,
    pub from: usize,
    pub to: usize,
    pub price: i64,
}

/// A device with more partitions than its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excess {
    pub device: usize,
    pub limit: u32,
    pub partitions: usize,
}

/// Validates and prices partitions in run order. An exceeded limit is reported in the bill, not as an error.
pub fn price(problem: &Problem, partitions: &[Partition]) -> Result<Bill, CheckError> {
    validate(problem)?;
    price_valid(problem, partitions)
}

pub(crate) fn price_valid(problem: &Problem, partitions: &[Partition]) -> Result<Bill, CheckError> {
    let steps = steps(problem, partitions)?;
    let step = |unit: u32| steps[unit as usize];
    let device = |unit: u32| partitions[step(unit)].device;

    let mut total = 0;
    for (unit, spec) in (0..).zip(&problem.units) {
        total += spec.cost[device(unit)].ok_or(CheckError::NotAllowed { unit, device: device(unit) })?;
    }
    let in_order = |earlier, later| {
        if step(earlier) <= step(later) { Ok(()) } else { Err(CheckError::OutOfOrder { earlier, later }) }
    };
    problem.order.iter().try_for_each(|&(earlier, later)| in_order(earlier, later))?;
    let apart = |group: &Vec<u32>| group.iter().any(|&unit| device(unit) != device(group[0]));
    if let Some(group) = problem.together.iter().position(apart) {
        return Err(CheckError::Apart { group });
    }

    let (mut copies, mut wanted) = (Vec::new(), Vec::new());
    for (index, tensor) in problem.tensors.iter().enumerate() {
        let from = tensor.producer.map_or(0, device);
        for &reader in &tensor.readers {
            tensor.producer.map_or(Ok(()), |producer| in_order(producer, reader))?;
            if device(reader) != from {
                wanted.push(device(reader));
            }
        }
        if tensor.is_output && from != 0 {
            wanted.push(0);
        }
        if wanted.is_empty() {
            continue;
        }
        wanted.sort_unstable();
        wanted.dedup();
        for to in wanted.drain(..) {
            copies.push(Transfer {
                tensor: index,
                from,
                to,
                price: tensor.copy[from * problem.devices.len() + to],
            });
        }
    }

    let mut fusions = Vec::new();
    for (index, fusion) in problem.fusions.iter().enumerate() {
        let first = fusion.units[0];
        if device(first) == fusion.device && fusion.units.iter().all(|&unit| step(unit) == step(first)) {
            fusions.push(index);
            total -= fusion.saving;
        }
    }

    let launches = partitions.iter().map(|partition| problem.devices[partition.device].launch).sum();
    total += launches + copies.iter().map(|copy| copy.price).sum::<i64>();
    Ok(Bill { total, launches, fusions, copies, exceeded: exceeded(problem, partitions) })
}

/// The position of each unit's partition.
fn steps(problem: &Problem, partitions: &[Partition]) -> Result<Vec<usize>, CheckError> {
    const UNPLACED: usize = usize::MAX;
    let mut steps = vec![UNPLACED; problem.units.len()];
    for (partition, Partition { device, units }) in partitions.iter().enumerate() {
        let in_range = units.last().is_some_and(|&last| (last as usize) < steps.len());
        if *device >= problem.devices.len() || !in_range || !units.is_sorted() {
            return Err(CheckError::BadPartition { partition });
        }
        for &unit in units {
            if std::mem::replace(&mut steps[unit as usize], partition) != UNPLACED {
                return Err(CheckError::Repeated { unit });
            }
        }
    }
    match steps.iter().position(|&step| step == UNPLACED) {
        Some(unit) => Err(CheckError::Missing { unit: unit as u32 }),
        None => Ok(steps),
    }
}

fn exceeded(problem: &Problem, plan: &[Partition]) -> Vec<Excess> {
    let excess = |(device, spec): (usize, &crate::Device)| {
        let limit = spec.max_partitions?;
        let partitions = plan.iter().filter(|partition| partition.device == device).count();
        (partitions > limit as usize).then_some(Excess { device, limit, partitions })
    };
    problem.devices.iter().enumerate().filter_map(excess).collect()
}
