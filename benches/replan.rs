//! Times planning again after a device is throttled: 1,000 ops on two devices, with no reading or pricing.

use std::error::Error;
use std::hint::black_box;

use cpu_time::ProcessTime;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect};
use opsplit::{Bindings, Planner, Request, Scenario, System, Workload};

const TARGET_MS: f64 = 2.0;

/// Residual blocks of five ops and varied widths.
fn network() -> Result<Workload, opsplit::Error> {
    let (mut b, mut rng) = (Builder::new(Dialect::Onnx), fastrand::Rng::with_seed(1));
    let mut x = b.input("x", F32, &[128, 256]);
    for _ in 0..200 {
        let width = 16 << rng.u32(..8);
        let (up, down) = (b.weight(F32, &[256, width]), b.weight(F32, &[width, 256]));
        let wide = b.op("MatMul", &[x, up]).output();
        let active = b.op(["Relu", "Tanh", "Softsign", "Sigmoid"][rng.usize(..4)], &[wide]).output();
        let narrow = b.op("MatMul", &[active, down]).output();
        let sum = b.op("Add", &[x, narrow]).output();
        x = b.op("Softmax", &[sum]).output();
    }
    Workload::new("residual", b.finish(&[x]), &Bindings::default())
}

fn median_ms<T>(mut work: impl FnMut() -> Result<T, opsplit::Error>) -> Result<f64, opsplit::Error> {
    let mut times = Vec::new();
    for _ in 0..101 {
        let start = ProcessTime::now();
        black_box(work()?);
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn main() -> Result<(), Box<dyn Error>> {
    let workload = network()?;
    let scenario = Scenario::new(System::load("laptop", &[])?, Request::default());
    let mut planner = Planner::new(&workload);
    let table = planner.price(&scenario)?;
    let mut slowest = 0.0_f64;
    println!("| GPU slower by | Partitions | Whole plan, ms | Totals, ms |\n|---|---|---|---|");
    for factor in [1.0, 2.0, 4.0, 8.0] {
        let throttled = || {
            let mut throttled = table.clone();
            throttled.throttle(1, factor);
            throttled
        };
        let whole = median_ms(|| planner.place(&scenario, &throttled()))?;
        let totals = median_ms(|| planner.totals(&scenario, &throttled()))?;
        let plan = planner.place(&scenario, &throttled())?;
        let partitions = plan.partitions.len();
        println!("| {factor} | {partitions} | {whole:.2} | {totals:.2} |");
        slowest = slowest.max(whole);
    }
    if slowest < TARGET_MS { Ok(()) } else { Err(format!("over the target of {TARGET_MS} ms").into()) }
}
