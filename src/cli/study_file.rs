//! The arguments of `opsplit sweep`, kept as TOML.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Value};

use super::io;
use super::model_args::SizeArgs;
use super::plan_args::PlanArgs;
use super::study_setup::Setup;
use crate::{Axis, Error, Formula, Objective, Pin, Policy, Study};

const VERSION: i64 = 1;

/// Reads a study and the models and systems that it names. Only the caller can allow their programs to start.
pub fn open_study(path: &Path, allow_programs: bool) -> Result<Study> {
    let mut setup = read(path)?;
    setup.planning.allow_programs = allow_programs;
    setup.study()
}

/// Each key is the flag of that name. Paths are relative to the file.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct StudyFile {
    version: i64,
    #[serde(alias = "model", deserialize_with = "list")]
    models: Vec<PathBuf>,
    #[serde(alias = "system", deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    systems: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    set: Vec<String>,
    cost: Option<Spelled<Formula>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rank: bool,
    policy: Option<Spelled<Policy>>,
    objective: Option<Objective>,
    accelerators: Option<u8>,
    rate: Option<f64>,
    placement: Option<PathBuf>,
    profile: Option<PathBuf>,
    #[serde(alias = "pin", deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pins: Vec<Spelled<Pin>>,
    device_attr: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ignore_annotations: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    no_rewrites: bool,
    entry: Option<String>,
    #[serde(alias = "dim", skip_serializing_if = "IndexMap::is_empty")]
    dims: IndexMap<String, Value>,
    #[serde(alias = "shape", skip_serializing_if = "IndexMap::is_empty")]
    shapes: IndexMap<String, Value>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    trips: IndexMap<String, Value>,
    /// Read apart from the rest, by [`axes`].
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    vary: IndexMap<String, Vec<String>>,
}

/// A value that is written as its flag takes it.
struct Spelled<T>(T);

impl<T: Display> Serialize for Spelled<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Spelled<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// One item stands for a list of one.
fn list<'de, D: Deserializer<'de>, T: de::DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        items @ Value::Array(_) => items,
        item => Value::Array(vec![item]),
    };
    items.try_into().map_err(|error: toml::de::Error| de::Error::custom(error.message()))
}

/// Where in the text, and what is wrong there.
type Fault = (Range<usize>, String);

pub(super) fn is_study(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub(super) fn read(path: &Path) -> Result<Setup> {
    let text = io::read_text(path)?;
    let file = parse(&text).map_err(|(span, cause)| {
        let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("{}:{line}: {cause}", path.display())
    })?;
    file.check().with_context(|| path.display().to_string())?;

    let beside = |name: &Path| path.parent().unwrap_or(path).join(name);
    let system =
        |name: String| if is_file(&name) { beside(name.as_ref()).display().to_string() } else { name };
    let sizes = |sizes: IndexMap<String, Value>| {
        let text = |size: Value| size.as_str().map_or_else(|| size.to_string(), str::to_owned);
        sizes.into_iter().map(|(name, size)| (name, text(size))).collect()
    };
    Ok(Setup {
        models: file.models.iter().map(|model| beside(model)).collect(),
        vary: file.vary.into_iter().collect(),
        cost: file.cost.map(|cost| cost.0.to_string()),
        rank: file.rank,
        planning: PlanArgs {
            systems: file.systems.into_iter().map(system).collect(),
            set: file.set,
            policy: file.policy.map(|policy| policy.0),
            objective: file.objective,
            accelerators: file.accelerators,
            rate: file.rate,
            placement: file.placement.as_deref().map(beside),
            profile: file.profile.as_deref().map(beside),
            pins: file.pins.into_iter().map(|pin| pin.0).collect(),
            device_attr: file.device_attr,
            ignore_annotations: file.ignore_annotations,
            no_rewrites: file.no_rewrites,
            ..PlanArgs::default()
        },
        sizes: SizeArgs {
            shapes: sizes(file.shapes),
            dims: sizes(file.dims),
            trips: sizes(file.trips),
            entry: file.entry,
        },
    })
}

/// The text of a file at `path` that reads back as `setup`.
pub(super) fn text(setup: &Setup, path: &Path) -> Result<String> {
    let folder = path.parent().unwrap_or(path).join(".").canonicalize()?;
    let relative = |name: &Path| {
        let real = name
            .parent()
            .unwrap_or(name)
            .join(".")
            .canonicalize()?
            .join(name.file_name().unwrap_or_default());
        anyhow::Ok(pathdiff::diff_paths(&real, &folder).unwrap_or(real))
    };
    let system = |name: &String| match is_file(name) {
        true => Ok(Path::new(".").join(relative(name.as_ref())?).display().to_string()),
        false => Ok(name.clone()),
    };
    let sizes = |sizes: &[(String, String)]| {
        let value = |size: &String| size.parse().map_or_else(|_| size.as_str().into(), Value::Integer);
        sizes.iter().map(|(name, size)| (name.clone(), value(size))).collect()
    };
    let planning = &setup.planning;
    Ok(toml::to_string(&StudyFile {
        version: VERSION,
        models: setup.models.iter().map(|model| relative(model)).collect::<Result<_>>()?,
        systems: planning.systems.iter().map(system).collect::<Result<_>>()?,
        set: planning.set.clone(),
        cost: setup.cost.as_deref().map(str::parse).transpose()?.map(Spelled),
        rank: setup.rank,
        policy: planning.policy.clone().map(Spelled),
        objective: planning.objective,
        accelerators: planning.accelerators,
        rate: planning.rate,
        placement: planning.placement.as_deref().map(relative).transpose()?,
        profile: planning.profile.as_deref().map(relative).transpose()?,
        pins: planning.pins.iter().cloned().map(Spelled).collect(),
        device_attr: planning.device_attr.clone(),
        ignore_annotations: planning.ignore_annotations,
        no_rewrites: planning.no_rewrites,
        entry: setup.sizes.entry.clone(),
        dims: sizes(&setup.sizes.dims),
        shapes: sizes(&setup.sizes.shapes),
        trips: sizes(&setup.sizes.trips),
        vary: setup.vary.iter().cloned().collect(),
    })?)
}

/// No built-in system has a dot or a folder in its name.
fn is_file(system: &str) -> bool {
    system.contains(['.', '/', '\\'])
}

fn parse(text: &str) -> Result<StudyFile, Fault> {
    let fault = |error: toml::de::Error| (error.span().unwrap_or_default(), error.message().to_owned());
    let mut document = DeTable::parse(text).map_err(|error| {
        let (span, cause) = fault(error);
        let line = text[..text.floor_char_boundary(span.end)].lines().last().unwrap_or_default();
        let value = line.split_once('=').map_or("", |(_, value)| value.trim_start_matches([' ', '[']));
        let is_figure = value.starts_with(|first: char| first.is_ascii_digit());
        let hint = if is_figure { "; ranges, quantities and factors need quotes" } else { "" };
        (span, format!("invalid TOML: {cause}{hint}"))
    })?;
    // First, since a later version may have other keys.
    let version = document.get_ref().get("version");
    match version.and_then(|version| version.get_ref().as_integer()?.as_str().parse().ok()) {
        Some(VERSION) => {}
        Some(newer @ VERSION..) => {
            let cause = format!(
                "this study has version {newer}, and this opsplit reads up to {VERSION}; upgrade opsplit"
            );
            return Err((version.map_or(0..0, Spanned::span), cause));
        }
        _ => {
            return Err((
                version.map_or(0..0, Spanned::span),
                format!("a study starts with `version = {VERSION}`"),
            ));
        }
    }
    let mut vary = Vec::new();
    if let Some(table) = document.get_mut().remove("vary") {
        axes(text, &table, &[], &mut vary)?;
    }
    vary.sort_by_key(|axis| axis.start);
    let mut file = StudyFile::deserialize(toml::Deserializer::from(document)).map_err(fault)?;
    for Stated { start, key, items, .. } in vary {
        if file.vary.insert(key.clone(), items).is_some() {
            return Err((start..start, format!("`{key}` is varied twice")));
        }
    }
    Ok(file)
}

/// An axis, and where the text states it.
struct Stated {
    start: usize,
    key: String,
    items: Vec<String>,
    count: usize,
}

/// Collects each axis. A key's dots may be inside quotes or outside, and values keep their spelling.
fn axes(text: &str, value: &Spanned<DeValue>, path: &[&str], found: &mut Vec<Stated>) -> Result<(), Fault> {
    let spelling = |item: &Spanned<DeValue>| match item.get_ref() {
        DeValue::String(own) => own.to_string(),
        DeValue::Integer(number) if number.radix() == 10 => number.as_str().to_owned(),
        _ => text[item.span()].to_owned(),
    };
    let items = match value.get_ref() {
        DeValue::Table(table) => {
            return table
                .iter()
                .try_for_each(|(key, inner)| axes(text, inner, &[path, &[key.get_ref()]].concat(), found));
        }
        _ if path.is_empty() => {
            return Err((value.span(), "`vary` is a table of keys and their values".to_owned()));
        }
        DeValue::Array(items) => items.iter().map(spelling).collect(),
        _ => Vec::from_iter(Axis::items(&spelling(value)).into_iter().map(str::to_owned)),
    };
    // Such as the op in `support.ops."stablehlo.sort"`.
    let is_name = |depth: usize, part: &str| depth > 0 && part.contains('.');
    let parts = path.iter().enumerate().map(|(depth, &part)| match is_name(depth, part) {
        true => format!("\"{part}\""),
        false => part.to_owned(),
    });
    let key = Vec::from_iter(parts).join(".");
    let fault = |error: Error| (value.span(), error.to_string());
    let count = Axis::new(&key, &items).map_err(fault)?.count();
    found.push(Stated { start: value.span().start, key, items, count });
    Study::check_size(1, &Vec::from_iter(found.iter().map(|axis| axis.count))).map_err(fault)
}

impl StudyFile {
    /// What the command line's parser checks of flags.
    fn check(&self) -> Result<()> {
        ensure!(!self.models.is_empty(), "the study names no model; add `models = [\"model.onnx\"]`");
        ensure!(self.accelerators.is_none_or(|count| count < 64), "`accelerators` is at most 63");
        ensure!(self.rate.is_none_or(|rate| rate.is_normal() && rate > 0.0), "`rate` is a positive number");
        let choices = [self.rate.is_some(), self.policy.is_some(), self.placement.is_some()];
        ensure!(
            choices.iter().filter(|&&is_made| is_made).count() < 2,
            "`rate`, `policy` and `placement` exclude one another"
        );
        ensure!(
            self.rate.is_none() || self.accelerators.is_none(),
            "`rate` chooses the number of accelerators"
        );
        Ok(())
    }
}
