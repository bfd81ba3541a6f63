//! The integer placement solver of opsplit, with its bound and checker.

pub mod certificate;
mod check;
mod domains;
mod dual;
mod error;
pub mod file;
mod group;
mod lists;
mod lookahead;
mod net;
mod order;
mod phases;
mod prepared;
mod problem;
mod search;
mod size;
mod solve;
mod sweep;
#[cfg(test)]
mod tests;
mod validate;

pub use certificate::Certificate;
pub use check::{Bill, CheckError, Excess, Transfer, check, price};
pub use error::{Conflict, Error};
pub use prepared::Prepared;
pub use problem::{Device, Fusion, Memory, Partition, Problem, Room, Tensor, Unit, Weight};
pub use size::{TooManyPrices, check_size};
pub use solve::{Options, Solution, Stop, group, solve};
