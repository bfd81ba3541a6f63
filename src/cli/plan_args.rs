//! The arguments that say how to plan.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::plan::Objective;
use crate::studies::Profile;
use crate::{Annotations, Form, Pin, Plan, Policy, Request, Scenario, System, Workload, targets};
use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction};

use super::io;

#[derive(clap::Args, Default)]
pub struct PlanArgs {
    /// A built-in system (see `opsplit targets`) or a TOML file [default: laptop]
    #[arg(long = "system", action = ArgAction::Set, value_name = "NAME|FILE")]
    pub systems: Vec<String>,
    /// Change a field of the system, to a value or by a factor such as 2x
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Let the system start the programs that its `external` devices name. They run with all your rights
    #[arg(long)]
    pub allow_programs: bool,
    /// optimal (the default), annotated (as the model's annotations say), runtime (what it would do unaided) or only:DEVICE
    #[arg(long)]
    pub policy: Option<Policy>,
    /// What to make least [default: latency]
    #[arg(long, value_parser = objective(), ignore_case = true)]
    pub objective: Option<Objective>,
    /// Plan for this many accelerators: the system's own, then copies of its first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..64))]
    pub accelerators: Option<u8>,
    /// Plan a pipeline that gives this many results a second, with as few accelerators as it can
    #[arg(long, value_name = "PER_SECOND", value_parser = rate, conflicts_with_all = ["accelerators", "policy", "placement"])]
    pub rate: Option<f64>,
    /// Price this placement: a JSON array with a device name for each op of the main graph
    #[arg(long, value_name = "FILE", conflicts_with = "policy")]
    pub placement: Option<PathBuf>,
    /// Take the host's times from an ONNX Runtime profile or a LiteRT benchmark log, for the ops that it covers
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// Hold ops on a device. OPS is a name, a pattern with * and ?, type:NAME, function:NAME or index:N
    #[arg(long = "pin", value_name = "OPS=DEVICE")]
    pub pins: Vec<Pin>,
    /// Read device annotations from this attribute, not from tac.device or layer_ann
    #[arg(long, value_name = "NAME")]
    pub device_attr: Option<String>,
    /// Do not take the model's device annotations as pins
    #[arg(long, conflicts_with = "device_attr")]
    pub ignore_annotations: bool,
    /// Do not rewrite ops to win them for a device, so that the plan holds for the model as it is
    #[arg(long)]
    pub no_rewrites: bool,
    #[arg(skip)]
    pub form: Option<targets::Form>,
}

impl PlanArgs {
    /// Plans for this form, whatever the system's own.
    pub fn deploy_as(&mut self, form: Form) {
        self.form = Some(if form == Form::Split { targets::Form::Split } else { targets::Form::Single });
    }

    /// For the commands that take `--system` more than once.
    pub fn several_systems(system: Arg) -> Arg {
        let help = "A built-in system (see `opsplit targets`) or a TOML file; repeat it for several [default: laptop]";
        system.action(ArgAction::Append).help(help)
    }

    /// Never empty.
    pub fn system_names(&self) -> Vec<&str> {
        let default = self.systems.is_empty().then_some(System::DEFAULT);
        self.systems.iter().map(String::as_str).chain(default).collect()
    }

    /// One for each system, for models of any format.
    pub fn scenarios(&self) -> Result<Vec<Scenario>> {
        self.system_names().into_iter().map(|name| self.scenario_on(System::load(name, &self.set)?)).collect()
    }

    /// The files that these arguments name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.systems.iter().map(PathBuf::from).chain(self.placement.clone()).chain(self.profile.clone())
    }

    pub fn plan(self, workload: &Workload) -> Result<Plan> {
        Ok(self.scenario(workload)?.plan(workload)?)
    }

    pub fn scenario(self, workload: &Workload) -> Result<Scenario> {
        self.scenario_on(System::load_for(workload.model().dialect, self.system_names()[0], &self.set)?)
    }

    /// With a system that stands for `--system` and `--set`.
    pub fn scenario_on(&self, mut system: System) -> Result<Scenario> {
        system.form = self.form.unwrap_or(system.form);
        system.allows_programs = self.allow_programs;
        let policy =
            self.placement.as_deref().map_or(Ok(self.policy.clone().unwrap_or_default()), placement)?;
        let annotations = match self.device_attr.clone() {
            _ if self.ignore_annotations => Annotations::Ignored,
            name => name.map_or(Annotations::Usual, Annotations::Named),
        };
        let objective = self.objective.unwrap_or_default();
        let request = Request {
            policy,
            objective,
            pins: self.pins.clone(),
            annotations,
            no_rewrites: self.no_rewrites,
            ..Request::default()
        };
        ensure!(
            self.rate.is_none() || self.objective.is_none_or(|asked| asked == Objective::Throughput),
            "--rate plans for throughput, not {objective}"
        );
        let profile = self.profile.as_deref().map(Profile::read).transpose()?.map(Arc::new);
        let accelerators = self.accelerators.map(usize::from);
        Ok(Scenario { system, request, profile, accelerators, rate: self.rate })
    }
}

fn placement(path: &Path) -> Result<Policy> {
    let devices = serde_json::from_str(&io::read_text(path)?)
        .with_context(|| format!("{} is not a JSON array of device names", path.display()))?;
    Ok(Policy::Placement(devices))
}

pub fn objective() -> impl TypedValueParser<Value = Objective> {
    let values = [
        PossibleValue::new("latency").help("The time of one run, with partitions in sequence"),
        PossibleValue::new("overlap").help("The time of one run, with devices and links working at once"),
        PossibleValue::new("throughput").help("The time between results in a pipeline"),
    ];
    PossibleValuesParser::new(values).try_map(|name| name.parse())
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate: &f64| (1e-9..=1e12).contains(rate))
        .ok_or("expected a positive number, from 1e-9 to 1e12")
}
