//! Takes any bytes through a reader and on through all that follows it. The test suite runs this too.

mod mutate_model;
mod mutate_text;
#[path = "../../../formats/tests/formats/samples.rs"]
mod samples;
mod seeds;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::{fs, io};

use fastrand::Rng;
use opsplit::formats::{Format, MlirOptions, WriteOptions, read_chunks_bytes, write_mlir};
use opsplit::graph::{DeclaredDim, Model};
use opsplit::report::{self, Detail};
use opsplit::schedule::{Stream, simulate};
use opsplit::{Bindings, Form, Objective, Output, Plan, Policy, Request, Scenario, System, Workload, tac};
use tempfile::TempDir;

const OBJECTIVES: [Objective; 4] =
    [Objective::Latency, Objective::Latency, Objective::Overlap, Objective::Throughput];

#[derive(Clone, Copy, Debug, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Reader {
    Tflite,
    Onnx,
    Mlir,
    Target,
    Problem,
    Plan,
}

/// A change that keeps the file's structure, as changes to bytes seldom do.
pub fn mutate(reader: Reader, input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    match reader {
        Reader::Tflite => mutate_model::mutate(input, Format::Tflite, rng),
        Reader::Onnx => mutate_model::mutate(input, Format::Onnx, rng),
        _ => Some(mutate_text::mutate(str::from_utf8(input).ok()?, rng)?.into()),
    }
}

/// The sound inputs that a damaged one is used with.
pub struct Rig {
    folder: TempDir,
    tac: System,
    systems: Vec<System>,
    /// Their files are in the folder.
    workloads: Vec<Workload>,
    sound_plan: Plan,
}

impl Rig {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let open = |(name, bytes): (&str, Vec<u8>)| {
            fs::write(folder.path().join(name), bytes).unwrap();
            Workload::open(folder.path().join(name), &Bindings::default()).unwrap()
        };
        let workloads: Vec<_> = seeds::MODELS.into_iter().zip(seeds::models()).map(open).collect();
        let systems = seeds::systems();
        let sound_plan = workloads[0].plan(&systems[0], &Request::default()).unwrap();
        Self { sound_plan, folder, tac: System::load("tac", &[]).unwrap(), systems, workloads }
    }

    /// Says whether the input got past its reader. Its hash picks the system, the request and the output.
    pub fn exercise(&self, reader: Reader, input: &[u8]) -> bool {
        let mut hasher = DefaultHasher::new();
        input.hash(&mut hasher);
        let rng = &mut Rng::with_seed(hasher.finish());
        let text = str::from_utf8(input).unwrap_or_default();
        let outcome = match reader {
            Reader::Tflite => self.models(input, Format::Tflite, rng),
            Reader::Onnx => self.models(input, Format::Onnx, rng),
            Reader::Mlir => self.models(input, Format::Mlir, rng),
            Reader::Target => self.target(text, rng),
            Reader::Problem => problem(text, rng),
            Reader::Plan => self.saved_plan(text, rng),
        };
        outcome.is_some()
    }

    fn models(&self, input: &[u8], format: Format, rng: &mut Rng) -> Option<()> {
        let models = worded(read_chunks_bytes(input.to_vec(), format))?;
        let mut model = rng.choice(models)?;
        if rng.u8(..8) == 0 {
            let options = tac::Options::default();
            let _ = tac::Pass::PIPELINE
                .iter()
                .try_for_each(|pass| worded(pass.run(&mut model, &self.tac, &options)).map(drop));
            worded(write_mlir(&model, &mut io::sink(), MlirOptions::default()));
            return Some(());
        }
        let (name, bindings) = (format!("model.{format:?}"), bind(&model, rng));
        if let Some(workload) = worded(Workload::new(&name, model, &bindings)) {
            report::inspection_text(&workload.inspect(), Detail::Summary);
            self.plan(&workload, rng.choice(&self.systems)?, rng);
        }
        Some(())
    }

    fn target(&self, text: &str, rng: &mut Rng) -> Option<()> {
        let system = worded(System::from_toml(text.to_owned()))?;
        worded(opsplit::hardware::check(&system));
        if rng.u8(..8) == 0 {
            System::from_toml(system.to_toml()).expect("a printed system can be read");
        }
        self.plan(rng.choice(&self.workloads)?, &system, rng);
        Some(())
    }

    fn plan(&self, workload: &Workload, system: &System, rng: &mut Rng) -> Option<()> {
        let device = rng.choice(system.devices.keys())?.clone();
        let policy = rng.choice([Policy::Optimal, Policy::Optimal, Policy::Runtime, Policy::Only(device)])?;
        let request = Request { policy, objective: rng.choice(OBJECTIVES)?, ..Request::default() };
        let plan = worded(workload.plan(system, &request))?;
        assert!(plan.predicted_ms.is_finite() && plan.predicted_ms >= 0.0, "{} ms", plan.predicted_ms);
        if rng.u8(..8) == 0 {
            Plan::from_json(&serde_json::to_string(&plan).unwrap()).expect("a saved plan can be read");
        }
        if rng.u8(..16) == 0 {
            // The page, with its explanation and advice.
            worded(Scenario::new(system.clone(), request).html(workload, &plan));
        }
        show(&plan, rng);
        self.export(workload, &plan, rng)
    }

    fn saved_plan(&self, text: &str, rng: &mut Rng) -> Option<()> {
        let plan = worded(Plan::from_json(text))?;
        show(&plan, rng);
        if rng.u8(..4) == 0 {
            report::plan_html(&plan, &Default::default(), None);
            let entries = [("a".into(), Ok(plan.clone())), ("b".into(), Ok(self.sound_plan.clone()))];
            worded(opsplit::compare(&entries, Default::default()))
                .map(|comparison| report::comparison_text(&comparison, Detail::Ops));
        }
        let name = seeds::MODELS.iter().find(|&&name| name == plan.model.name).unwrap_or(&seeds::MODELS[0]);
        if let Some(workload) = worded(Workload::open_for(self.folder.path().join(name), &plan)) {
            self.export(&workload, &plan, rng);
        }
        Some(())
    }

    fn export(&self, workload: &Workload, plan: &Plan, rng: &mut Rng) -> Option<()> {
        let own = format!("out.{}", plan.model.name.rsplit('.').next()?);
        let (name, form) = rng.choice([
            ("out.mlir", None),
            (&own, None),
            (&own, Some(Form::Outlined)),
            ("parts", Some(Form::Split)),
        ])?;
        let output = worded(Output::new(&self.folder.path().join(name), &[""; 0]))?;
        let form = worded(workload.form_for(&output, form))?;
        report::export_text(&worded(workload.export(plan, form, &output, &WriteOptions::default()))?);
        Some(())
    }
}

fn problem(text: &str, rng: &mut Rng) -> Option<()> {
    let answer = worded(opsplit::schedule::file::answer(text, rng.choice(OBJECTIVES)?))?;
    assert!((0..=answer.total_ns).contains(&answer.lower_bound_ns), "{answer:?}");
    Some(())
}

/// The views of a plan, and a replay of its schedule.
fn show(plan: &Plan, rng: &mut Rng) -> Option<()> {
    report::plan_text(plan, rng.choice([Detail::Summary, Detail::Summary, Detail::Ops])?);
    let schedule = plan.schedule.as_ref()?;
    let requests = NonZeroUsize::new(rng.usize(1..4))?;
    let stream = Stream { requests, in_flight: None, interval_ms: rng.bool().then_some(1.0) };
    let replay = worded(simulate(schedule, &stream))?;
    report::simulation_text(&replay);
    report::trace_events(schedule, &replay).for_each(drop);
    Some(())
}

/// Gives a size, now and then an extreme one, to the free dimensions of the inputs.
fn bind(model: &Model, rng: &mut Rng) -> Bindings {
    let main = &model.functions[model.entries[0].function];
    let size = rng.choice([1, 2, 3, 8, 8, 64, 0, 1 << 31, i64::MAX as u64]).unwrap();
    let shapes = main.inputs.iter().filter_map(|&input| {
        let value = &main.values[input];
        let dims = value.declared.shape.as_ref()?.iter();
        let sizes = dims.map(|dim| if let DeclaredDim::Fixed(fixed) = dim { *fixed } else { size });
        Some((value.name.to_string(), sizes.collect()))
    });
    Bindings { shapes: shapes.filter(|_| rng.u8(..8) > 0).collect(), ..Bindings::default() }
}

/// Any error will do, except one from the product's checks on itself.
fn worded<T>(outcome: Result<T, impl ToString>) -> Option<T> {
    outcome
        .map_err(|error| assert!(!error.to_string().contains("a bug in opsplit"), "{}", error.to_string()))
        .ok()
}
