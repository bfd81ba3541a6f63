//! An accelerator that gets one partition, as three devices without a limit: the host before it, the accelerator,
//! and the host after it.
//!
//! A surcharge on launches bounds such a plan poorly on a wide graph, where a partition can avoid most paths. Here
//! the limit is a high price on every step back, which each edge sees by itself.

use smallvec::SmallVec;

use crate::validate::MAX_TOTAL;
use crate::{Device, Fusion, Prepared, Problem, Tensor, Unit};

/// By phase. The last in time is device 0, since outputs end there.
const DEVICE: [usize; 3] = [0, 1, 0];
const TURN: [u8; 3] = [2, 1, 0];
const BEFORE: usize = 2;

/// A placement, which may break the problem's groups, and a checked bound on every plan within the limit.
///
/// Each such plan is a plan of the three phases at no higher cost, whatever the price of a step back.
pub(crate) fn solve(problem: &Problem) -> Option<(Vec<usize>, i64)> {
    let [host, Device { launch, max_partitions: Some(1) }] = problem.devices[..] else { return None };
    let step_back = MAX_TOTAL / 8 / (problem.tensors.len() + problem.order.len()).max(1) as i64;
    let prices = |copy: &[i64], is_input: bool| {
        let price = |from: usize, to: usize| match (DEVICE[from], DEVICE[to]) {
            _ if !is_input && TURN[to] < TURN[from] => step_back,
            (from, to) if from == to => 0,
            (from, to) => copy[from * 2 + to],
        };
        SmallVec::from_iter((0..9).map(|pair| price(pair / 3, pair % 3)))
    };
    let data = (problem.tensors.iter())
        .map(|tensor| Tensor { copy: prices(&tensor.copy, tensor.producer.is_none()), ..tensor.clone() });
    let order = problem.order.iter().map(|&(earlier, later)| Tensor {
        producer: Some(earlier),
        readers: [later][..].into(),
        is_output: false,
        copy: prices(&[0; 4], false),
    });
    let on_host = problem.fusions.iter().filter(|fusion| fusion.device == 0);
    let early = on_host.map(|fusion| Fusion { device: BEFORE, ..fusion.clone() });
    let unit = |unit: &Unit| Unit { cost: DEVICE.iter().map(|&device| unit.cost[device]).collect() };
    let phased = Prepared::from(Problem {
        devices: [host.launch, launch, host.launch]
            .map(|launch| Device { launch, max_partitions: None })
            .into(),
        units: problem.units.iter().map(unit).collect(),
        tensors: data.chain(order).collect(),
        fusions: problem.fusions.iter().cloned().chain(early).collect(),
        ..Problem::default()
    });

    let solution = phased.solve(&[]).ok()?;
    phased.check(&solution).ok()?;
    let mut placement = vec![0; problem.units.len()];
    for partition in &solution.partitions {
        partition.units.iter().for_each(|&unit| placement[unit as usize] = DEVICE[partition.device]);
    }
    Some((placement, solution.lower_bound))
}
