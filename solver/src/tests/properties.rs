//! The solver against brute force and the checker.

use fastrand::Rng;

use super::oracle::Oracle;
use super::random;
use crate::domains::Domains;
use crate::dual::{Dual, Headroom};
use crate::group::{Dependencies, Grouper};
use crate::net::Net;
use crate::sweep::{Effort, Sweeper};
use crate::{Error, Options, Problem, Stop, check, group, price, solve};

/// `OPSPLIT_SEEDS=100` runs a hundred times as many cases.
fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    let times = std::env::var("OPSPLIT_SEEDS").map_or(1, |times| times.parse().unwrap());
    (0..count * times).map(|seed| (seed, Rng::with_seed(seed)))
}

fn tiny(rng: &mut Rng) -> Problem {
    let (devices, most) = [(1, 4), (2, 11), (2, 11), (3, 7), (3, 7), (4, 6), (5, 5)][rng.usize(..7)];
    let (units, reach) = (rng.u32(0..=most).max(rng.u32(0..=most)), rng.u32(1..6));
    random::problem(rng, units, devices, reach)
}

#[test]
fn tiny_problems_are_solved_exactly_or_proven_infeasible() {
    let (mut feasible, mut infeasible) = (0, 0);
    for (seed, mut rng) in seeds(750) {
        let problem = tiny(&mut rng);
        match (solve(&problem, &Options::default()), Oracle::new(&problem).optimum()) {
            (Ok(solution), Some(optimum)) => {
                let found = (solution.total, solution.lower_bound, solution.stop);
                assert_eq!(found, (optimum, optimum, Stop::Optimal), "seed {seed}");
                check(&problem, &solution).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                feasible += 1;
            }
            (Err(Error::Infeasible(_)), None) => infeasible += 1,
            (found, optimum) => panic!("seed {seed}: {found:?}, but the optimum is {optimum:?}"),
        }
    }
    assert!(feasible > 500 && infeasible > 25, "{feasible} feasible, {infeasible} infeasible");
}

/// Small problems never fill the real widths and windows, so this shrinks them. No bound may be above
/// `total`, which some plan costs, and no plan below `bound`.
fn starve_sweeps(seed: u64, rng: &mut Rng, problem: &Problem, bound: i64, total: i64) {
    let dependencies = Dependencies::of(problem);
    let grouper = Grouper::new(problem, &dependencies);
    let net = Net::new(problem, &grouper, &Domains::new(problem).unwrap());
    let (sweeper, mut dual) = (Sweeper::new(&net), Dual::new(&net));
    for _ in 0..8 {
        assert!(dual.bound <= total, "seed {seed}");
        let (width, window, is_strict) = (1 << rng.u8(..7), rng.usize(1..4), rng.u8(..4) == 0);
        let effort = Effort { width, beam: width, window, is_strict, work: 1 << 40 };
        let outcome = sweeper.run(&dual, effort, if rng.bool() { total } else { i64::MAX });
        assert!(outcome.bound <= total, "seed {seed}");
        if let Some((placement, stages)) = outcome.found {
            let plan = grouper.follow(&placement, |unit| stages[unit]);
            assert!(if plan.exceeds_limits { !is_strict } else { plan.total >= bound }, "seed {seed}");
        }
        dual.ascend(Some(&Headroom { gap: total / 2, most: vec![i64::MAX; net.limits.len()] }));
    }
}

#[test]
fn starved_sweeps_keep_their_bounds_valid() {
    for (seed, mut rng) in seeds(400) {
        let problem = tiny(&mut rng);
        if let Some(optimum) = Oracle::new(&problem).optimum() {
            starve_sweeps(seed, &mut rng, &problem, optimum, optimum);
        }
    }
}

#[test]
fn grouping_is_cheapest_and_keeps_the_limits_if_it_can() {
    for (seed, mut rng) in seeds(400) {
        let (units, devices) = (rng.u32(0..12), rng.usize(1..5));
        let problem = Problem { together: Vec::new(), ..random::problem(&mut rng, units, devices, 5) };
        let placement = random::placement(&mut rng, &problem);
        let partitions = group(&problem, &placement);
        assert!(
            partitions.iter().all(|part| part.units.iter().all(|&u| placement[u as usize] == part.device))
        );
        let (bill, oracle) = (price(&problem, &partitions).unwrap(), Oracle::new(&problem));
        let within = oracle.launches(&placement, true);
        assert_eq!(bill.exceeded.is_empty(), within.is_some(), "seed {seed}");
        assert_eq!(Some(bill.launches), within.or(oracle.launches(&placement, false)), "seed {seed}");
        assert_eq!(Some(bill.total - bill.launches), oracle.placed(&placement), "seed {seed}");
    }
}

#[test]
fn larger_problems_pass_the_checker_and_never_lose_to_a_start() {
    let mut solved = 0;
    for (seed, mut rng) in seeds(12) {
        let (units, devices, reach) = (rng.u32(15..30), rng.usize(2..5), rng.u32(1..4));
        let problem = random::problem(&mut rng, units, devices, reach);
        let mut starts: Vec<_> =
            (0..4).map(|_| group(&problem, &random::placement(&mut rng, &problem))).collect();
        starts.push(Vec::new());
        let bills = starts.iter().filter_map(|start| price(&problem, start).ok());
        let best_start = bills.filter(|bill| bill.exceeded.is_empty()).map(|bill| bill.total).min();
        match solve(&problem, &Options { starts }) {
            Ok(solution) => {
                check(&problem, &solution).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                assert!(best_start.is_none_or(|start| solution.total <= start), "seed {seed}");
                starve_sweeps(seed, &mut rng, &problem, solution.lower_bound, solution.total);
                solved += 1;
            }
            Err(error) => {
                assert!(
                    matches!(error, Error::Infeasible(_)) && best_start.is_none(),
                    "seed {seed}: {error}"
                );
            }
        }
    }
    assert!(solved > 6);
}

#[test]
fn three_phases_bound_a_single_partition_and_are_exact_without_groups() {
    let mut exact = 0;
    for (seed, mut rng) in seeds(300) {
        let (units, reach) = (rng.u32(2..10), rng.u32(1..6));
        let mut problem = random::problem(&mut rng, units, 2, reach);
        (problem.devices[0].max_partitions, problem.devices[1].max_partitions) = (None, Some(1));
        let Some(optimum) = Oracle::new(&problem).optimum() else { continue };
        let (placement, bound) = crate::phases::solve(&problem).unwrap();
        assert!(bound <= optimum, "seed {seed}");
        if problem.together.is_empty() {
            let bill = price(&problem, &group(&problem, &placement)).unwrap();
            assert_eq!((bill.total, bound, bill.exceeded), (optimum, optimum, Vec::new()), "seed {seed}");
            exact += 1;
        }
    }
    assert!(exact > 50, "{exact}");
}
