//! A study as flags or a file state it, before its models and systems are read.

use std::path::PathBuf;

use anyhow::Result;

use super::model_args::SizeArgs;
use super::plan_args::PlanArgs;
use crate::{Axis, Study, Subject};

pub(super) struct Setup {
    pub models: Vec<PathBuf>,
    pub vary: Vec<(String, Vec<String>)>,
    pub cost: Option<String>,
    pub rank: bool,
    pub planning: PlanArgs,
    pub sizes: SizeArgs,
}

impl Setup {
    pub fn study(&self) -> Result<Study> {
        let bindings = self.sizes.bindings()?;
        let subject = |path: &PathBuf| {
            let subject = Subject::open(path, bindings.clone())?;
            let has_twin =
                self.models.iter().any(|other| other != path && other.file_name() == path.file_name());
            Ok(if has_twin { Subject { name: path.display().to_string(), ..subject } } else { subject })
        };
        Ok(Study {
            axes: self.vary.iter().map(|(key, items)| Axis::new(key, items)).collect::<Result<_, _>>()?,
            cost: self.cost.as_deref().map(str::parse).transpose()?,
            scenarios: self.planning.scenarios()?,
            models: self.models.iter().map(subject).collect::<Result<_>>()?,
            rank: self.rank,
            threads: None,
        })
    }

    /// Lays flags over a file's study. Overrides and pins add up, and anything else replaces its like.
    pub fn over(self, file: Self) -> Self {
        fn merged<T>(mut old: Vec<(String, T)>, new: Vec<(String, T)>) -> Vec<(String, T)> {
            old.retain(|(name, _)| new.iter().all(|(other, _)| other != name));
            old.into_iter().chain(new).collect()
        }
        let (new, mut old) = (self.planning, file.planning);
        // Of settings that exclude one another, the flag's counts.
        if new.policy.is_some() || new.placement.is_some() || new.rate.is_some() {
            (old.policy, old.placement, old.rate) = (None, None, None);
        }
        if new.accelerators.is_some() || new.rate.is_some() {
            (old.accelerators, old.rate) = (None, None);
        }
        let planning = PlanArgs {
            systems: if new.systems.is_empty() { old.systems } else { new.systems },
            set: [old.set, new.set].concat(),
            policy: new.policy.or(old.policy),
            objective: new.objective.or(old.objective),
            accelerators: new.accelerators.or(old.accelerators),
            rate: new.rate.or(old.rate),
            placement: new.placement.or(old.placement),
            profile: new.profile.or(old.profile),
            pins: [old.pins, new.pins].concat(),
            device_attr: new.device_attr.or(old.device_attr),
            ignore_annotations: new.ignore_annotations || old.ignore_annotations,
            no_rewrites: new.no_rewrites || old.no_rewrites,
            ..new
        };
        let sizes = SizeArgs {
            shapes: merged(file.sizes.shapes, self.sizes.shapes),
            dims: merged(file.sizes.dims, self.sizes.dims),
            trips: merged(file.sizes.trips, self.sizes.trips),
            entry: self.sizes.entry.or(file.sizes.entry),
        };
        let (vary, cost, rank) =
            (merged(file.vary, self.vary), self.cost.or(file.cost), self.rank || file.rank);
        Self { models: file.models, vary, cost, rank, planning, sizes }
    }
}
