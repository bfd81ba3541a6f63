//! Seeded problems that use every feature.

use fastrand::Rng;
use opsplit_solver::{Device, Fusion, Memory, Problem, Room, Tensor, Unit, Weight};

pub fn problem(rng: &mut Rng, units: u32, devices: usize) -> Problem {
    let (launch, copy) = ([0, 10, 60][rng.usize(..3)], [0, 20, 100][rng.usize(..3)]);
    let device = |index| Device {
        launch: rng.i64(0..=launch),
        max_partitions: (index > 0 && rng.u8(..3) == 0).then(|| rng.u32(1..=2)),
    };
    let mut problem = Problem { devices: (0..devices).map(device).collect(), ..Problem::default() };
    for _ in 0..units {
        let cost = |device| {
            (device == 0 || rng.u8(..6) > 0).then(|| rng.i64(0..=if device == 0 { 200 } else { 100 }))
        };
        problem.units.push(Unit { cost: (0..devices).map(cost).collect() });
    }
    for producer in std::iter::once(None).chain((0..units).map(Some)) {
        let later = producer.map_or(0..units, |unit| unit + 1..units.min(unit + 5));
        let readers = if later.is_empty() { 0 } else { [0, 1, 1, 2, 2][rng.usize(..5)] };
        problem.tensors.push(Tensor {
            producer,
            readers: (0..readers).map(|_| rng.u32(later.clone())).collect(),
            is_output: producer.is_some() && (readers == 0 || rng.u8(..8) == 0),
            copy: (0..devices * devices).map(|_| rng.i64(0..=copy)).collect(),
        });
    }
    let later = rng.u32(1..units);
    let pair = (rng.u32(..later), later);
    match rng.u8(..4) {
        0 => problem.order.push(pair),
        1 => problem.together.push(vec![pair.0, pair.1]),
        _ => {}
    }
    let successors =
        Vec::from_iter(problem.dependencies().filter(|edge| edge.0 == pair.0).map(|edge| edge.1));
    if let [only] = successors[..] {
        let device = rng.usize(..devices);
        let saving = problem.units[only as usize].cost[device].unwrap_or(0);
        problem.fusions.push(Fusion { device, units: vec![pair.0, only], saving });
    }
    problem
}

pub fn memory(rng: &mut Rng, problem: &Problem, is_limited: bool) -> Memory {
    let units = problem.units.len() as u32;
    let room = |device| Room {
        capacity: (is_limited && (device > 0 || rng.u8(..3) == 0))
            .then(|| rng.u64(40..70 * u64::from(units))),
        streams_beyond: (rng.u8(..8) == 0).then_some(30),
    };
    let rooms = (0..problem.devices.len()).map(room).collect();
    let weight =
        |unit| Weight { bytes: rng.u64(..100), readers: [unit, rng.u32(..units)][..rng.usize(1..=2)].into() };
    Memory {
        rooms,
        weights: (0..units).map(weight).collect(),
        tensor_bytes: problem.tensors.iter().map(|_| rng.u64(..30)).collect(),
        views: Vec::new(),
        scratch: vec![(rng.u32(..units), rng.u64(..30))],
    }
}
