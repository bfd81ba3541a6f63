//! A problem that is asked about many times.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::check::{check_valid, price_valid};
use crate::group::{Dependencies, Grouper};
use crate::solve::{group_with, solve_valid};
use crate::validate::validate;
use crate::{Bill, CheckError, Device, Error, Fusion, Partition, Problem, Solution, Tensor, Unit};

/// A problem that is validated and indexed at most once. Its methods are the functions of the same names.
#[derive(Clone, Debug)]
pub struct Prepared {
    problem: Problem,
    verdict: OnceLock<Result<(), Error>>,
    dependencies: Arc<OnceLock<Dependencies>>,
}

impl From<Problem> for Prepared {
    fn from(problem: Problem) -> Self {
        Self { problem, verdict: OnceLock::new(), dependencies: Arc::default() }
    }
}

impl Deref for Prepared {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.problem
    }
}

impl Prepared {
    /// The same wiring at other prices, which shares this one's index. `copy` is asked about each tensor in turn.
    ///
    /// # Panics
    ///
    /// If the number of units differs.
    pub fn repriced(
        &self,
        devices: Vec<Device>,
        units: Vec<Unit>,
        fusions: Vec<Fusion>,
        mut copy: impl FnMut(usize) -> SmallVec<[i64; 4]>,
    ) -> Self {
        assert_eq!(units.len(), self.units.len(), "the wiring is of another number of units");
        let tensor = |(index, wired): (usize, &Tensor)| Tensor {
            readers: SmallVec::from_slice(&wired.readers),
            copy: copy(index),
            ..*wired
        };
        let tensors = self.tensors.iter().enumerate().map(tensor).collect();
        let (order, together) = (self.order.clone(), self.together.clone());
        Self {
            problem: Problem { devices, units, tensors, order, together, fusions },
            verdict: OnceLock::new(),
            dependencies: self.dependencies.clone(),
        }
    }

    /// The answer is never worse than any of `starts` that is feasible.
    pub fn solve(&self, starts: &[&[Partition]]) -> Result<Solution, Error> {
        solve_valid(self.valid()?, &self.grouper(), starts)
    }

    pub fn group(&self, placement: &[usize]) -> Result<Vec<Partition>, Error> {
        Ok(group_with(self.valid()?, &self.grouper(), placement))
    }

    pub fn price(&self, partitions: &[Partition]) -> Result<Bill, CheckError> {
        price_valid(self.valid()?, partitions)
    }

    pub fn check(&self, solution: &Solution) -> Result<Bill, CheckError> {
        check_valid(self.valid()?, solution)
    }

    fn valid(&self) -> Result<&Problem, Error> {
        self.verdict.get_or_init(|| validate(self)).clone().map(|()| &self.problem)
    }

    fn grouper(&self) -> Grouper<'_> {
        Grouper::new(self, self.dependencies.get_or_init(|| Dependencies::of(self)))
    }
}
