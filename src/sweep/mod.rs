//! What-if studies: plans over a grid of systems and sizes, and what the grid shows.

mod axis;
mod crossover;
mod formula;
mod grid;
mod pareto;
mod range;
mod rank;
mod runner;

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use opsplit_graph::{Bindings, Model};
use opsplit_plan::{Objective, Sweep};

pub use self::axis::Axis;
pub use self::formula::Formula;
use self::runner::Runner;
use crate::{Error, Scenario, Workload};

const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Each model, on each scenario, at each combination of the axes' values.
///
/// ```
/// use opsplit::{Bindings, Request, Scenario, Study, Subject, System};
///
/// let study = Study {
///     models: vec![Subject::open("examples/keypoints.tflite", Bindings::default())?],
///     scenarios: vec![Scenario::new(System::load("android-litert", &[])?, Request::default())],
///     axes: vec!["gpu.cores=1..8".parse()?, "links.gpu.bandwidth=1x,4x".parse()?],
///     ..Study::default()
/// };
/// assert_eq!(study.run(|_, _| true)?.points.len(), 16);
/// # Ok::<(), opsplit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Study {
    pub models: Vec<Subject>,
    pub scenarios: Vec<Scenario>,
    pub axes: Vec<Axis>,
    /// What a point's hardware costs, for Pareto fronts.
    pub cost: Option<Formula>,
    /// Whether to rank the systems' parameters. A study without axes always does.
    pub rank: bool,
    /// Left out, one for each core. The result does not depend on it.
    pub threads: Option<NonZeroUsize>,
}

/// A model whose sizes a study may vary.
#[derive(Clone, Debug)]
pub struct Subject {
    pub name: String,
    pub model: Model,
    /// An axis of the same name wins. A name that only the study's other models have is ignored.
    pub bindings: Bindings,
}

impl Subject {
    pub fn open(path: impl AsRef<Path>, bindings: Bindings) -> Result<Self, Error> {
        let (name, model) = Workload::read(path.as_ref())?;
        Ok(Self { name, model, bindings })
    }
}

impl Study {
    pub const MOST_POINTS: usize = 1_000_000;
    pub const MOST_AXES: usize = 32;

    /// Plans every point. One that cannot be planned keeps its reason; it is an error only if none can.
    ///
    /// `progress` takes the points that are done and their total, on the calling thread, twenty times a second.
    /// By returning `false` it stops the study with [`Error::Cancelled`].
    pub fn run(&self, mut progress: impl FnMut(usize, usize) -> bool) -> Result<Sweep, Error> {
        let runner = &Runner::new(self)?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(0, NonZeroUsize::get).min(1024))
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|cause| Error::Study(format!("cannot start the study's threads: {cause}")))?;
        let mut goes_on = || {
            if runner.is_cancelled() || !progress(runner.done.load(Relaxed), runner.grid.len()) {
                runner.cancelled.store(true, Relaxed);
            }
            !runner.is_cancelled()
        };
        if !goes_on() {
            return Err(Error::Cancelled);
        }
        let sweep = pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(self.sweep(runner))));
            loop {
                match receiver.recv_timeout(PROGRESS_EVERY) {
                    Err(RecvTimeoutError::Timeout) => _ = goes_on(),
                    outcome => break outcome.ok(),
                }
            }
        });
        sweep.filter(|_| goes_on()).unwrap_or(Err(Error::Cancelled))
    }

    /// Takes the count of models times systems, and of each axis's values.
    pub(crate) fn check_size(subjects: usize, axes: &[usize]) -> Result<(), Error> {
        let points = axes.iter().fold(subjects as f64, |points, &values| points * values as f64);
        let (count, what, limit) = match () {
            _ if axes.len() > Self::MOST_AXES => (axes.len() as f64, "axes", Self::MOST_AXES),
            _ if points > Self::MOST_POINTS as f64 => (points, "points", Self::MOST_POINTS),
            _ => return Ok(()),
        };
        Err(Error::Study(format!("the study comes to {count} {what}, and the limit is {limit}")))
    }

    fn sweep(&self, runner: &Runner) -> Result<Sweep, Error> {
        let (grid, points) = (&runner.grid, runner.plan_grid());
        if runner.is_cancelled() {
            return Err(Error::Cancelled);
        } else if points.iter().all(|point| point.outcome.is_none()) {
            return Err(runner.first_failure());
        }
        let first = &self.scenarios[0];
        Ok(Sweep {
            version: Sweep::VERSION,
            models: self.models.iter().map(|subject| subject.name.clone()).collect(),
            systems: self.scenarios.iter().map(|scenario| scenario.system.name.clone()).collect(),
            objective: first.rate.map_or(first.request.objective, |_| Objective::Throughput),
            axes: grid.axes.clone(),
            cost: self.cost.as_ref().map(Formula::to_string),
            crossovers: crossover::find(runner, &points),
            rankings: if self.rank || self.axes.is_empty() { rank::rank(runner)? } else { Vec::new() },
            fronts: pareto::fronts(grid, &points),
            points,
        })
    }
}
