//! CPU time of each stage on a generated model, at sizes a factor of ten apart: `cargo bench --bench scaling`.

use cpu_time::ProcessTime;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect, Model};
use opsplit::tac::{Options, Pass};
use opsplit::{Bindings, Request, System, Workload};

/// Residual blocks. Every hundredth op is one that GPUs refuse, and every tensor is large enough to be worth one.
fn model(ops: usize) -> Model {
    const SHAPE: [u64; 4] = [1, 512, 512, 64];
    let mut b = Builder::new(Dialect::Tflite);
    let mut recent = [b.input("x", F32, &SHAPE); 2];
    for op in 0..ops {
        let op = match op % 100 {
            99 => b.op("CUSTOM:Unknown", &recent[1..]),
            step if step % 2 == 0 => b.op("TANH", &recent[1..]),
            _ => b.op("ADD", &recent),
        };
        recent = [recent[1], op.output_as(F32, &SHAPE)];
    }
    b.finish(&recent[1..])
}

/// Microseconds of CPU an op at each size, by stage.
#[derive(Default)]
struct Stages(Vec<(&'static str, Vec<f64>)>);

impl Stages {
    fn time<T>(&mut self, stage: &'static str, ops: usize, work: impl FnOnce() -> T) -> T {
        let start = ProcessTime::now();
        let result = work();
        let each = start.elapsed().as_secs_f64() * 1e6 / ops as f64;
        match self.0.iter_mut().find(|(known, _)| *known == stage) {
            Some((_, times)) => times.push(each),
            None => self.0.push((stage, vec![each])),
        }
        result
    }
}

fn main() -> anyhow::Result<()> {
    let system = System::load("laptop", &["gpu.runtime.tflite.max_partitions=1000000".to_owned()])?;
    let mut stages = Stages::default();
    for ops in [10_000, 100_000, 1_000_000] {
        let mut source = model(ops);
        let copy = source.clone();
        let workload =
            stages.time("Infer shapes", ops, || Workload::new("generated", copy, &Bindings::default()))?;
        let table = stages.time("Price", ops, || workload.price(&system))?;
        let plan = stages.time("Place", ops, || workload.place(&table, &Request::default()))?;
        let mut copy = source.clone();
        stages.time("Outline the plan", ops, || {
            opsplit::passes::outline_plan(&mut copy, &plan, |_, op| [op])
        })?;
        for (stage, pass) in [("`opt`'s annotate", Pass::Annotate), ("`opt`'s outline", Pass::Outline)] {
            stages.time(stage, ops, || pass.run(&mut source, &system, &Options::default()))?;
        }
    }
    println!("| Microseconds an op | 10,000 ops | 100,000 | 1,000,000 |\n|---|---|---|---|");
    for (stage, times) in stages.0 {
        println!("| {stage} |{}", String::from_iter(times.iter().map(|each| format!(" {each:.1} |"))));
    }
    Ok(())
}
