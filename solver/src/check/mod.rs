//! The independent checker. It shares no logic with the search or the bound.

mod bound;
mod plan;

pub(crate) use bound::certified_bound;
pub(crate) use plan::price_valid;
pub use plan::{Bill, Excess, Transfer, price};

use crate::validate::validate;
use crate::{Error, Problem, Solution, Stop};

/// What is wrong with a plan or its bound.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Problem(#[from] Error),
    #[error("partition {partition} is empty, out of order, or names a device or unit that does not exist")]
    BadPartition { partition: usize },
    #[error("unit {unit} is in no partition")]
    Missing { unit: u32 },
    #[error("unit {unit} is placed twice")]
    Repeated { unit: u32 },
    #[error("unit {unit} is on device {device}, which may not run it")]
    NotAllowed { unit: u32, device: usize },
    #[error("unit {later} runs before unit {earlier}, which it depends on")]
    OutOfOrder { earlier: u32, later: u32 },
    #[error("the units of group {group} are on different devices")]
    Apart { group: usize },
    #[error("device {} has {} partitions, over its limit of {}", .0.device, .0.partitions, .0.limit)]
    OverLimit(Excess),
    #[error("the plan costs {actual}, not {claimed}")]
    WrongTotal { claimed: i64, actual: i64 },
    #[error("the lower bound does not hold up: {0}")]
    BadBound(&'static str),
}

/// Verifies a solution: its plan, the partition limits, its total and the certificate of its bound.
pub fn check(problem: &Problem, solution: &Solution) -> Result<Bill, CheckError> {
    validate(problem)?;
    check_valid(problem, solution)
}

pub(crate) fn check_valid(problem: &Problem, solution: &Solution) -> Result<Bill, CheckError> {
    let bill = price_valid(problem, &solution.partitions)?;
    if let Some(&excess) = bill.exceeded.first() {
        return Err(CheckError::OverLimit(excess));
    }
    if bill.total != solution.total {
        return Err(CheckError::WrongTotal { claimed: solution.total, actual: bill.total });
    }
    ensure(solution.lower_bound <= solution.total, "it is above the plan's total")?;
    let closed = solution.lower_bound == solution.total;
    ensure(closed == (solution.stop == Stop::Optimal), "it contradicts the reason for stopping")?;
    let certificate = &solution.certificate;
    let proven = certified_bound(problem, certificate)?;
    ensure(i128::from(certificate.bound) <= proven, "the certificate proves less than it claims")?;
    ensure(certificate.bound <= solution.lower_bound, "it is below its own certificate")?;
    Ok(bill)
}

fn ensure(holds: bool, otherwise: &'static str) -> Result<(), CheckError> {
    if holds { Ok(()) } else { Err(CheckError::BadBound(otherwise)) }
}
