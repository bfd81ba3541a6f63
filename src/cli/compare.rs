//! `opsplit compare`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::io;
use super::model_args::SizeArgs;
use super::plan_args::PlanArgs;
use crate::report::{Detail, comparison_text, counted};
use crate::{Gates, Subject, Workload, compare};

/// Set systems, models or saved plans side by side, and fail on a regression
#[derive(clap::Args)]
#[command(
    mut_arg("systems", PlanArgs::several_systems),
    after_help = "Examples:
  opsplit compare model.tflite --system laptop --system android-litert
  opsplit plan model.tflite --system android-litert -o baseline.json
  opsplit compare baseline.json model.tflite --system android-litert --fail-on time,placement"
)]
pub struct Args {
    /// Saved plans (.json), and models to plan on each system. The first is the baseline
    #[arg(required = true, value_name = "PLAN|MODEL")]
    inputs: Vec<PathBuf>,
    /// Exit with status 1 if any plan is worse than the baseline in this
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    fail_on: Vec<Kind>,
    /// How much longer than the baseline a plan may take [default: 0%]
    #[arg(long, value_name = "PERCENT", value_parser = percentage, requires = "fail_on")]
    tolerance: Option<f64>,
    /// List every op that moved
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    planning: PlanArgs,
    #[command(flatten)]
    sizes: SizeArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// It takes longer
    Time,
    /// Ops fall back to the host, or there are more partitions
    Placement,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let is_plan =
        |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let (bindings, scenarios) = (args.sizes.bindings()?, args.planning.scenarios()?);
    let models =
        args.inputs.iter().filter(|path| !is_plan(path)).map(|path| Subject::open(path, bindings.clone()));
    let models = models.collect::<Result<Vec<_>, _>>()?;
    let (has_system, set) = (!args.planning.systems.is_empty(), &args.planning.set);
    ensure!(
        !models.is_empty() || (!has_system && set.is_empty()),
        "saved plans are compared as they are; to plan with --system or --set, name a model"
    );

    let (mut entries, mut unplanned) = (Vec::new(), models.iter());
    for path in &args.inputs {
        let label = path.display().to_string();
        let Some(Subject { name, model, .. }) = (!is_plan(path)).then(|| unplanned.next()).flatten() else {
            let plan = io::read_plan(path)?;
            let system = &plan.system;
            ensure!(
                models.is_empty() || has_system,
                "{label} was planned on {system}; say which system to plan on now, as in --system {system}"
            );
            entries.push((label, Ok(plan)));
            continue;
        };
        let own = bindings.clone().narrowed_to(model, models.iter().map(|other| &other.model));
        let workload = Workload::new(name, model.clone(), &own)?;
        for (system, scenario) in args.planning.system_names().into_iter().zip(&scenarios) {
            let plan = scenario.plan(&workload).map_err(|error| error.headline(name));
            entries.push((
                if args.inputs.len() > 1 { format!("{label} on {system}") } else { system.into() },
                plan,
            ));
        }
    }
    ensure!(
        entries.len() > 1,
        "there is only one plan; name another plan, model or --system to compare it with"
    );

    let gates = Gates {
        slower_by: args.fail_on.contains(&Kind::Time).then(|| args.tolerance.unwrap_or(0.0)),
        placement: args.fail_on.contains(&Kind::Placement),
    };
    let comparison = compare(&entries, gates)?;
    let detail = if args.all { Detail::Ops } else { Detail::Summary };
    io::show(&comparison, json, |comparison| comparison_text(comparison, detail))?;
    match comparison.regressions.len() {
        0 => Ok(()),
        count => bail!("{} against {}", counted(count, "regression"), entries[0].0),
    }
}

/// The sign is needed, since 0.5 could be a share or a percentage.
fn percentage(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage with its sign, such as 5%")
}
