//! Checks a problem once, so that the rest of the solver can index and add freely.

use crate::lists::Lists;
use crate::{Error, Fusion, Problem};

/// No plan costs this much, which leaves room in 64 bits for the bound's sums.
pub(crate) const MAX_TOTAL: i64 = 1 << 58;

macro_rules! require {
    ($holds:expr, $($cause:tt)+) => {
        if !$holds {
            return Err(Error::Malformed(format!($($cause)+)));
        }
    };
}

pub(crate) fn validate(problem: &Problem) -> Result<(), Error> {
    let (devices, units) = (problem.devices.len(), problem.units.len());
    let exists = |unit: &u32| (*unit as usize) < units;
    require!(devices > 0, "it has no device");
    for (index, device) in problem.devices.iter().enumerate() {
        require!(device.launch >= 0, "device {index} has a negative launch time");
    }
    for (index, unit) in problem.units.iter().enumerate() {
        require!(unit.cost.len() == devices, "unit {index} does not have one cost for each device");
        require!(unit.cost.iter().flatten().all(|&cost| cost >= 0), "unit {index} has a negative cost");
    }
    for (index, tensor) in problem.tensors.iter().enumerate() {
        require!(tensor.copy.len() == devices * devices, "tensor {index} lacks a price for each device pair");
        require!(tensor.copy.iter().all(|&price| price >= 0), "tensor {index} has a negative price");
        let is_wired = tensor.producer.iter().all(exists) && tensor.readers.iter().all(exists);
        require!(is_wired, "tensor {index} names a unit that does not exist");
    }
    problem.dependencies().try_for_each(|(earlier, later)| {
        require!(earlier < later, "unit {later} depends on unit {earlier}, which does not come before it");
        require!(exists(&later), "an order edge names unit {later}, which does not exist");
        Ok(())
    })?;
    for (index, group) in problem.together.iter().enumerate() {
        require!(group.iter().all(exists), "group {index} names a unit that does not exist");
    }
    if !problem.fusions.is_empty() {
        let successors = Lists::new(units, problem.dependencies());
        for (index, fusion) in problem.fusions.iter().enumerate() {
            validate_fusion(problem, &successors, index, fusion)?;
        }
    }
    if dearest_total(problem) >= i128::from(MAX_TOTAL) { Err(Error::TooLarge) } else { Ok(()) }
}

fn validate_fusion(
    problem: &Problem,
    successors: &Lists,
    index: usize,
    fusion: &Fusion,
) -> Result<(), Error> {
    let Fusion { device, units, saving } = fusion;
    require!(*device < problem.devices.len(), "fusion {index} names a device that does not exist");
    require!(units.is_sorted_by(|a, b| a < b), "the units of fusion {index} are not ascending");
    let Some((&last, inner)) = units.split_last() else {
        return Err(Error::Malformed(format!("fusion {index} is empty")));
    };
    require!((last as usize) < problem.units.len(), "fusion {index} names a unit that does not exist");
    for &unit in inner {
        let next = &successors[unit as usize];
        require!(!next.is_empty(), "unit {unit} does not lead to the last unit of fusion {index}");
        let inside = next.iter().all(|successor| units.binary_search(successor).is_ok());
        require!(inside, "unit {unit} of fusion {index} has a successor outside it");
    }
    require!(*saving >= 0, "fusion {index} has a negative saving");
    let cost: Option<i128> =
        units.iter().map(|&unit| problem.units[unit as usize].cost[*device].map(i128::from)).sum();
    let affordable = cost.is_none_or(|cost| i128::from(*saving) <= cost);
    require!(affordable, "fusion {index} saves more than its units cost");
    Ok(())
}

/// At least the sum of the sizes of all the terms in any plan's total.
fn dearest_total(problem: &Problem) -> i128 {
    fn most<'a>(times: impl Iterator<Item = &'a i64>) -> i128 {
        times.max().map_or(0, |&time| time.into())
    }
    let launch = most(problem.devices.iter().map(|device| &device.launch));
    let units = problem.units.iter().map(|unit| launch + most(unit.cost.iter().flatten()));
    let copies =
        problem.tensors.iter().map(|tensor| most(tensor.copy.iter()) * problem.devices.len() as i128);
    let savings = problem.fusions.iter().map(|fusion| i128::from(fusion.saving));
    launch + units.chain(copies).chain(savings).sum::<i128>()
}
