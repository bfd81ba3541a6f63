//! Times 10,000 hardware points on two threads: `cargo bench --bench sweep [-- MODEL]`.
//!
//! Without a model it takes a generated ResNet-50. A sample of the points is then planned afresh, and must agree.

use std::error::Error;
use std::num::NonZeroUsize;
use std::time::Instant;

use cpu_time::ProcessTime;
use opsplit::graph::ElementType::F32;
use opsplit::graph::{Builder, Dialect, ValueId};
use opsplit::{Bindings, Request, Scenario, Study, Subject, System, Workload};

const TARGET_SECONDS: f64 = 3.0;
const SYSTEM: &str = "laptop";
/// Wide enough that either device wins somewhere.
const AXES: [&str; 4] = [
    "gpu.memory.bandwidth=0.1x..10x:log10",
    "gpu.cores=8..512:log10",
    "gpu.runtime.launch=10us..10ms:log10",
    "links.gpu.bandwidth=0.1x..10x:log10",
];

fn conv(b: &mut Builder, x: ValueId, [inputs, outputs]: [u64; 2], side: u64, stride: i64) -> ValueId {
    let (filter, bias) = (b.weight(F32, &[outputs, inputs, side, side]), b.weight(F32, &[outputs]));
    b.op("Conv", &[x, filter, bias]).attr("strides", [stride; 2]).attr("pads", [side as i64 / 2; 4]).output()
}

fn resnet50() -> Subject {
    let mut b = Builder::new(Dialect::Onnx);
    let relu = |b: &mut Builder, x| b.op("Relu", &[x]).output();
    let mut x = b.input("image", F32, &[1, 3, 224, 224]);
    x = conv(&mut b, x, [3, 64], 7, 2);
    x = relu(&mut b, x);
    x = b
        .op("MaxPool", &[x])
        .attr("kernel_shape", [3, 3])
        .attr("strides", [2, 2])
        .attr("pads", [1; 4])
        .output();
    let mut channels = 64;
    for (width, blocks) in [(64, 3), (128, 4), (256, 6), (512, 3)] {
        for block in 0..blocks {
            let stride = if block == 0 && width > 64 { 2 } else { 1 };
            let mut y = conv(&mut b, x, [channels, width], 1, 1);
            y = relu(&mut b, y);
            y = conv(&mut b, y, [width, width], 3, stride);
            y = relu(&mut b, y);
            y = conv(&mut b, y, [width, 4 * width], 1, 1);
            if block == 0 {
                x = conv(&mut b, x, [channels, 4 * width], 1, stride);
            }
            x = b.op("Add", &[x, y]).output();
            (x, channels) = (relu(&mut b, x), 4 * width);
        }
    }
    x = b.op("GlobalAveragePool", &[x]).output();
    x = b.op("Flatten", &[x]).output();
    let (weights, bias) = (b.weight(F32, &[channels, 1000]), b.weight(F32, &[1000]));
    x = b.op("Gemm", &[x, weights, bias]).output();
    Subject { name: "a generated ResNet-50".into(), model: b.finish(&[x]), bindings: Bindings::default() }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (start, cpu_start) = (Instant::now(), ProcessTime::now());
    let subject = match std::env::args().skip(1).find(|word| word != "--bench") {
        Some(path) => Subject::open(path, Bindings::default())?,
        None => resnet50(),
    };
    let study = Study {
        models: vec![subject.clone()],
        scenarios: vec![Scenario::new(System::load(SYSTEM, &[])?, Request::default())],
        axes: AXES.into_iter().map(str::parse).collect::<Result<_, _>>()?,
        threads: NonZeroUsize::new(2),
        ..Study::default()
    };
    let sweep = study.run(|_, _| true)?;
    let (seconds, cpu) = (start.elapsed().as_secs_f64(), cpu_start.elapsed().as_secs_f64());

    let workload = Workload::new(&subject.name, subject.model, &subject.bindings)?;
    for point in sweep.points.iter().step_by(97) {
        let values = sweep.axes.iter().zip(&point.at);
        let overrides = Vec::from_iter(values.map(|(axis, &at)| format!("{}={}", axis.key, axis.values[at])));
        let fresh = workload.plan(&System::load(SYSTEM, &overrides)?, &Request::default())?;
        if point.outcome != Some(fresh.totals().into()) {
            return Err(format!("{overrides:?} differs from a fresh plan").into());
        }
    }
    let points = sweep.points.iter().filter(|point| point.outcome.is_some()).count();
    let (name, each_ms) = (subject.name, cpu * 1e3 / points as f64);
    println!("{points} points for {name} in {seconds:.2} s, at {each_ms:.3} ms of CPU each");
    if seconds < TARGET_SECONDS {
        Ok(())
    } else {
        Err(format!("over the target of {TARGET_SECONDS} s").into())
    }
}
