//! Overrides in microseconds, for studies that try many values of a few keys.

use std::mem::swap;

use opsplit_graph::Dialect;
use serde::Deserialize;

use super::files::{Fault, Files, quoted};
use super::overrides::{self, Override, defaults_to_one};
use super::tree::{Node, Value};
use super::{EXTENDS, Origin, UNSET, inherit};
use crate::quantity::in_base_units;
use crate::{Error, Runtime, Runtimes, System};

/// A system, made ready for overrides of certain keys.
///
/// Most of a system is rules and fusions. Those that no key reaches are left out of the tree that is read
/// again each time, and are handed on from one version of the system to the next.
pub struct Variation {
    root: Node,
    /// The paths below `devices` that `root` lacks.
    handed_on: Vec<Vec<String>>,
    origin: Origin,
}

impl Variation {
    /// `keys` are all that [`Self::apply`] will set and [`Self::number`] will read.
    pub fn new<'k>(system: &System, keys: impl IntoIterator<Item = &'k str>) -> Result<Self, Error> {
        let mut files = Files::default();
        let root = files.add_text(system.to_toml()).and_then(|file| inherit::parse(&files, file));
        let mut root = root.map_err(|fault| files.render(&fault))?;
        remove(&mut root, &["validated"]);

        // A key that makes no sense is reported when it is used.
        let mut reached =
            Vec::from_iter(keys.into_iter().flat_map(|key| overrides::paths(&root, key)).flatten());
        for path in &mut reached {
            path.pop_if(|last| [EXTENDS, UNSET].contains(&last.as_str()));
        }
        let mut handed_on = Vec::new();
        let mut leave_out = |path: &[&str]| {
            let is_reached = reached.iter().any(|key| key.iter().zip(path).all(|(a, b)| a == b));
            if !is_reached && remove(&mut root, path) && !path.ends_with(&["sources"]) {
                handed_on.push(path[1..].iter().map(|&part| part.to_owned()).collect());
            }
        };
        for (name, device) in &system.devices {
            for part in ["table", "sources"] {
                leave_out(&["devices", name, part]);
            }
            for (key, _) in device.runtime.iter() {
                leave_out(&["devices", name, "runtime", key]);
                for part in ["support", "fusions", "fitted", "sources"] {
                    leave_out(&["devices", name, "runtime", key, part]);
                }
            }
        }
        system.links.keys().for_each(|name| leave_out(&["links", name, "sources"]));
        Ok(Self { root, handed_on, origin: system.origin.clone() })
    }

    /// Makes `system` what [`System::with`] would make of the original, apart from the sources of its figures.
    /// It must be a copy of the original, which only this method has changed since.
    pub fn apply(&self, system: &mut System, overrides: &[String]) -> Result<(), Error> {
        let (mut files, mut root) = (Files::default(), self.root.clone());
        let mut read = || {
            files.add_text(String::new())?;
            for text in overrides {
                Override::read(&mut files, &root, text)?.apply(&mut files, &mut root)?;
            }
            System::deserialize(&root)
        };
        let mut new = read().map_err(|fault| Error(fault.message))?;
        self.handed_on.iter().for_each(|path| hand_on(system, &mut new, path));
        let origin = Origin::new(files, root, Some(&self.origin));
        *system = System { origin, allows_programs: system.allows_programs, ..new };
        system.validate()
    }

    /// A figure of a system from [`Self::apply`], in bytes, seconds and operations. A rate is per second for the
    /// whole chip, and a runtime's figure is that for `dialect`.
    pub fn number(&self, system: &System, dialect: Dialect, key: &str) -> Result<f64, Error> {
        let root = system.origin.0.as_deref().map_or(&self.root, |stated| &stated.root);
        let paths = overrides::paths(root, key).map_err(|Fault { message, .. }| Error(message))?;
        let device = |path: &[String]| system.devices.get(path.get(1).filter(|_| path[0] == "devices")?);
        let is_in_use = |path: &&Vec<String>| {
            let runtime = device(path).and_then(|device| device.runtime.pick(dialect));
            paths.len() == 1 || runtime.is_some_and(|(key, _)| key == path[3])
        };
        let number = paths.iter().find(is_in_use).and_then(|path| match root.get(path).map(|n| &n.value) {
            Some(&Value::Int(number)) => Some(number as f64),
            Some(&Value::Float(number)) => Some(number),
            Some(&Value::Bool(flag)) => Some(flag.into()),
            Some(Value::Text(text)) => {
                in_base_units(text, device(path).map_or(0.0, |chip| chip.core_cycles()))
            }
            Some(_) => None,
            None => defaults_to_one(&Vec::from_iter(path.iter().map(String::as_str))).then_some(1.0),
        });
        number.ok_or_else(|| {
            let meant = overrides::nearest_key(root, key).filter(|meant| meant != key);
            let hint = meant.map_or(String::new(), |meant| format!("; did you mean `{meant}`?"));
            Error(format!("{} is not a figure of {}{hint}", quoted(key), system.name))
        })
    }
}

fn remove(root: &mut Node, path: &[&str]) -> bool {
    let Some((last, parents)) = path.split_last() else { return false };
    let parent = parents.iter().try_fold(root, |node, &key| Some(&mut node.table_mut()?.get_mut(key)?.node));
    parent.and_then(|parent| parent.table_mut()?.shift_remove(*last)).is_some()
}

/// No override reaches the path, so both systems have all that leads to it.
fn hand_on(old: &mut System, new: &mut System, path: &[String]) {
    let (Some(old), Some(new)) = (old.devices.get_mut(&path[0]), new.devices.get_mut(&path[0])) else {
        return;
    };
    let Some(key) = path.get(2) else { return swap(&mut old.table, &mut new.table) };
    match (slot(&mut old.runtime, key), slot(&mut new.runtime, key), path.get(3).map(String::as_str)) {
        (Some(old), Some(new), Some("support")) => swap(&mut old.support, &mut new.support),
        (Some(old), Some(new), Some("fusions")) => swap(&mut old.fusions, &mut new.fusions),
        (Some(old), Some(new), Some("fitted")) => swap(&mut old.fitted, &mut new.fitted),
        (old, new, _) => swap(old, new),
    }
}

fn slot<'a>(runtimes: &'a mut Runtimes, key: &str) -> &'a mut Option<Runtime> {
    match key {
        "onnx" => &mut runtimes.onnx,
        "tflite" => &mut runtimes.tflite,
        "stablehlo" => &mut runtimes.stablehlo,
        _ => &mut runtimes.default,
    }
}
