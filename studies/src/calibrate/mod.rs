//! Times small generated networks in a runtime, and fits a system to them.

mod bench;
mod images;
mod layers;
mod net;
mod pace;
mod sequences;
mod suite;
mod whole;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use opsplit_costs::Totals;
use opsplit_graph::Dialect;
use opsplit_partition::Policy;
use opsplit_runtimes::{Loaded, Runtime, Worker};
use opsplit_targets::System;

use self::bench::{Bench, extension};
use self::pace::Paces;
use crate::{Case, Error, Fit, Subject, fit};

/// The device of a system that WebGPU drives.
const GPU: &str = "gpu";
/// The machine's pace is taken this often.
const STRETCH: Duration = Duration::from_millis(120);
/// The share of the budget that is left for the fit.
const FOR_FITTING: f64 = 0.06;
/// A network that the starting system expects to run for longer than this share of the budget is drawn again.
const LONGEST_RUN: f64 = 1.0 / 8000.0;
const MOST_ATTEMPTS: usize = 40;
const MOST_WEIGHT_BYTES: u64 = 160 << 20;
/// The networks that are timed whatever the budget. A runtime that refuses them all is of no use.
const LEAST_NETWORKS: usize = 12;

#[derive(Clone, Debug)]
pub struct Calibration {
    pub runtime: Runtime,
    /// Whether to time the device `gpu` as well as the host.
    pub uses_gpu: bool,
    pub threads: u16,
    /// For timing and fitting together.
    pub budget: Duration,
    /// A folder to leave the networks and their times in, for `opsplit fit`.
    pub keep: Option<PathBuf>,
}

impl Calibration {
    fn dialect(&self) -> Dialect {
        if self.runtime == Runtime::OnnxRuntime { Dialect::Onnx } else { Dialect::Tflite }
    }
}

/// `progress` is told the share that is done, and what is being timed.
pub fn calibrate(
    base: &System,
    calibration: &Calibration,
    worker: &Worker,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<Fit, Error> {
    calibration.keep.as_deref().map(make_empty_folder).transpose()?;
    let Timings { timed, mut refused, paces, loaded } = time_networks(base, calibration, worker, progress)?;
    let has_gpu_times = timed.iter().any(|(case, _)| case.policy == Policy::Runtime);
    if let Some((_, error)) = refused.pop_if(|_| timed.is_empty() || calibration.uses_gpu && !has_gpu_times) {
        return Err(error);
    }
    progress("fitting", 1.0);

    let (timings, factors) = (timed.len(), paces.factors());
    // The reference runs on the host, so it says nothing of a GPU's pace.
    let settled = timed.into_iter().filter_map(|(case, stretch)| match case.policy {
        Policy::Only(_) => Some(Case { ms: case.ms * factors[stretch]?, ..case }),
        _ => Some(case),
    });
    let cases: Vec<_> = settled.collect();
    let (disturbed, [fast, slow]) = (timings - cases.len(), paces.range());
    let mut conditions = conditions(calibration, &loaded);
    conditions.extend([
        format!("Of {timings} timings of generated networks, {disturbed} were disturbed and dropped."),
        format!(
            "A fixed network took {:.3} ms, and mostly {fast:.2} to {slow:.2} times that.",
            paces.usual()
        ),
    ]);
    if disturbed * 2 > timings {
        conditions.push("The machine's pace was unsteady; calibrate again when it is idle.".to_owned());
    }
    if let Some((case, error)) = refused.first() {
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        conditions.push(format!(
            "The runtime refused {} more, the first being {}: {cause}.",
            refused.len(),
            case.subject.name
        ));
    }
    if let Some(folder) = &calibration.keep {
        keep(folder, calibration.runtime, &cases)?;
    }
    let mut fit = fit(base, &cases, &[], conditions)?;
    if let Some(runtime) = fit.system.devices[&base.host].runtime.pick_mut(calibration.dialect()) {
        runtime.spread = runtime.spread.map(|spread| paces.widen(spread));
    }
    Ok(fit)
}

struct Timings {
    /// Each with its stretch between two paces.
    timed: Vec<(Case, usize)>,
    refused: Vec<(Case, Error)>,
    paces: Paces,
    loaded: Loaded,
}

fn time_networks(
    base: &System,
    calibration: &Calibration,
    worker: &Worker,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<Timings, Error> {
    let (start, bench) = (Instant::now(), Bench { worker, calibration });
    let spent = || start.elapsed().as_secs_f64() / calibration.budget.as_secs_f64() / (1.0 - FOR_FITTING);
    let reference = Case {
        subject: suite::reference(calibration.dialect())?.into(),
        policy: Policy::Only(base.host.clone()),
        label: base.host.clone(),
        ms: 0.0,
        profile: None,
    };
    let (pace, mut seen) = bench.time(&reference)?;
    let (mut timed, mut refused, mut paces, mut paced) = (Vec::new(), Vec::new(), vec![pace], Instant::now());
    for position in (0..).take_while(|&position| position < LEAST_NETWORKS || spent() < 1.0) {
        for case in cases(base, calibration, position)? {
            progress(&case.subject.name, spent().min(1.0));
            match bench.time(&case) {
                Ok((ms, loaded)) => {
                    seen.adapter = loaded.adapter.or(seen.adapter);
                    timed.push((Case { ms, ..case }, paces.len() - 1));
                }
                Err(error) if is_refusal(&error) => refused.push((case, error)),
                Err(error) => return Err(error),
            }
            if paced.elapsed() >= STRETCH {
                paces.push(bench.time(&reference)?.0);
                paced = Instant::now();
            }
        }
    }
    paces.push(bench.time(&reference)?.0);
    Ok(Timings { timed, refused, paces: Paces(paces), loaded: seen })
}

/// Whether the runtime failed on one network, and may yet run others.
fn is_refusal(error: &Error) -> bool {
    use opsplit_runtimes::Error::{Crashed, Failed};
    matches!(error, Error::Runtime(Failed { .. } | Crashed { .. }))
}

/// One network of a size that the budget allows, under each placement to time; none if no such size is found.
fn cases(base: &System, calibration: &Calibration, position: usize) -> Result<Vec<Case>, Error> {
    let dialect = calibration.dialect();
    let longest_ms = 1e3 * calibration.budget.as_secs_f64() * LONGEST_RUN;
    for attempt in 0..MOST_ATTEMPTS {
        let subject = Arc::new(suite::network(dialect, position, attempt)?);
        let table = subject.price(base)?;
        let mut placements = vec![(base.host.clone(), Policy::Only(base.host.clone()))];
        if calibration.uses_gpu {
            placements.push((GPU.to_owned(), Policy::Runtime));
            // LiteRT cannot be told where to cut.
            placements.extend(
                (dialect == Dialect::Onnx && position % 2 == 1).then(|| split(base, &subject, position)),
            );
        }
        let case = |(label, policy)| {
            let ms = subject.place(&table, &policy)?.compute_ms;
            Ok(Case { subject: subject.clone(), policy, label, ms, profile: None })
        };
        let cases = placements.into_iter().map(case).collect::<Result<Vec<_>, Error>>()?;
        let weight_bytes = Totals::of(&subject.model, &subject.analysis).total.parameter_bytes;
        if weight_bytes <= MOST_WEIGHT_BYTES && cases.iter().all(|case| case.ms <= longest_ms) {
            return Ok(cases);
        }
    }
    Ok(Vec::new())
}

/// Leaves one stretch of ops on the host, or several.
fn split(base: &System, subject: &Subject, position: usize) -> (String, Policy) {
    let mut rng = fastrand::Rng::with_seed(position as u64);
    let ops = subject.model.functions[subject.model.entries[0].function].ops.len();
    let (stretch, first) = (rng.usize(ops.div_ceil(6)..=ops.div_ceil(2)), rng.usize(..2));
    let device = |op: usize| if (op / stretch) % 2 == first { GPU } else { &base.host }.to_owned();
    ("split".to_owned(), Policy::Placement((0..ops).map(device).collect()))
}

fn conditions(calibration: &Calibration, loaded: &Loaded) -> Vec<String> {
    let version = loaded.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let threads = if calibration.threads == 1 { "thread" } else { "threads" };
    let runtime = format!("{}{version}, {} {threads}.", calibration.runtime, calibration.threads);
    let adapter = loaded.adapter.iter().map(|adapter| match adapter.is_software {
        true => format!(
            "WebGPU on {}, a software adapter whose times say nothing about a real GPU.",
            adapter.name
        ),
        false => format!("WebGPU on {}.", adapter.name),
    });
    [runtime].into_iter().chain(adapter).collect()
}

fn make_empty_folder(folder: &Path) -> Result<(), Error> {
    let entries = std::fs::create_dir_all(folder).and_then(|()| folder.read_dir());
    match entries.map_err(|cause| Error::in_file(folder, None, cause))?.next() {
        Some(_) => Err(Error::in_file(folder, None, "the folder is not empty")),
        None => Ok(()),
    }
}

/// Writes the networks without their weights, and `times.jsonl`.
fn keep(folder: &Path, runtime: Runtime, cases: &[Case]) -> Result<(), Error> {
    let mut lines = String::new();
    for Case { subject, policy, label, ms, .. } in cases {
        let name = format!("{}.{}", subject.network, extension(runtime));
        if !folder.join(&name).exists() {
            opsplit_formats::write(&subject.model, &folder.join(&name), &Default::default())?;
        }
        let asked = if let Policy::Placement(devices) = policy { Some(devices) } else { None };
        lines += &format!(
            "{}\n",
            serde_json::json!({ "model": name, "placement": label, "asked": asked, "ms": ms })
        );
    }
    let path = folder.join("times.jsonl");
    std::fs::write(&path, lines).map_err(|cause| Error::in_file(&path, None, cause))
}
