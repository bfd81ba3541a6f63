//! A problem that is asked about many times.

use std::ops::Deref;
use std::sync::OnceLock;

use crate::check::{check_valid, price_valid};
use crate::group::{Dependencies, Grouper};
use crate::solve::{group_with, solve_valid};
use crate::validate::validate;
use crate::{Bill, CheckError, Error, Partition, Problem, Solution};

/// A problem that is validated and indexed at most once. Its methods are the functions of the same names.
#[derive(Clone, Debug)]
pub struct Prepared {
    problem: Problem,
    verdict: OnceLock<Result<(), Error>>,
    dependencies: OnceLock<Dependencies>,
}

impl From<Problem> for Prepared {
    fn from(problem: Problem) -> Self {
        Self { problem, verdict: OnceLock::new(), dependencies: OnceLock::new() }
    }
}

impl Deref for Prepared {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.problem
    }
}

impl Prepared {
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
