//! A system: devices, the links between them, and a host.

use indexmap::IndexMap;
use opsplit_graph::Dialect;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::load::{self, Origin, VERSION};
use crate::{Bandwidth, Device, Duration, Error, unknown};

/// Where figures come from, by key: `"memory.bandwidth" = "..."`. A table's key covers all that is in it.
pub type Sources = IndexMap<String, String>;

/// Devices, the links between them, and a host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct System {
    /// Left out, it is the file's name.
    pub name: String,
    /// One line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The measurements that this system's costs were validated against. It is not inherited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validated: Option<String>,
    /// The device that holds the model's inputs and outputs, and runs whatever the others refuse.
    pub host: String,
    #[serde(default)]
    pub form: Form,
    /// By name, in the order that the runtime prefers them.
    pub devices: IndexMap<String, Device>,
    /// By a name of the writer's choice. Every device needs a link to the host.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub links: IndexMap<String, Link>,
    /// Whether `external` devices may start their programs. Only the caller can set it, never a file.
    #[serde(skip)]
    pub allows_programs: bool,
    #[serde(skip)]
    pub(crate) origin: Origin,
}

/// How a system deploys a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// One model. A tensor is copied once to each device, and the runtimes' partition limits apply.
    #[default]
    Single,
    /// One file per partition, each of which takes its inputs from the host and returns its outputs there.
    Split,
}

pub fn is_device_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// Carries tensors both ways between two devices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub between: [String; 2],
    /// In one direction, as achieved.
    pub bandwidth: Bandwidth,
    /// Paid by each copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Duration>,
    /// From the second device to the first, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse_bandwidth: Option<Bandwidth>,
    /// From the second device to the first, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse_latency: Option<Duration>,
    #[serde(default, skip_serializing_if = "Sources::is_empty")]
    pub sources: Sources,
}

impl System {
    /// The built-in system for users who name none.
    pub const DEFAULT: &str = "laptop";

    /// Loads a built-in system or a file, and applies overrides such as `gpu.memory.bandwidth=4x`.
    pub fn load(name_or_path: &str, overrides: &[String]) -> Result<Self, Error> {
        load::load(name_or_path, overrides, None)
    }

    /// Reads a system that is in no file. It can extend only built-in parts.
    pub fn from_toml(text: String) -> Result<Self, Error> {
        load::from_text(text)
    }

    /// As [`Self::load`], but quicker: the system may lack its runtimes for other dialects.
    pub fn load_for(dialect: Dialect, name_or_path: &str, overrides: &[String]) -> Result<Self, Error> {
        load::load(name_or_path, overrides, Some(dialect))
    }

    /// A file that stands alone, and loads to an equal system.
    pub fn to_toml(&self) -> String {
        let body = toml::to_string(self).expect("a system holds only what TOML can express");
        format!("version = {VERSION}\n{body}")
    }

    /// This system with overrides such as `gpu.memory.bandwidth=4x`. To try many, use a [`crate::Variation`].
    pub fn with(&self, overrides: &[String]) -> Result<Self, Error> {
        load::changed(self, overrides)
    }

    /// The text of another system's file, with what this one adds or changes written into it. It can extend only
    /// built-in parts.
    pub fn to_toml_over(&self, base: &str) -> Result<String, Error> {
        let table = |system: &Self| toml::Table::try_from(system).expect("a system is a table");
        let old = table(&Self::from_toml(base.to_owned())?);
        let mut file: toml::Table = base.parse().expect("it has just been loaded");
        state_changes(&mut file, table(self), &old);
        file.retain(|key, _| !["name", "version"].contains(&key));
        Ok(format!("version = {VERSION}\n{file}"))
    }

    pub fn devices_host_first(&self) -> impl Iterator<Item = (&str, &Device)> {
        let others = self.devices.iter().filter(|&(name, _)| *name != self.host);
        let host = self.devices.get_key_value(&self.host);
        host.into_iter().chain(others).map(|(name, device)| (name.as_str(), device))
    }

    /// The direct link between two devices.
    pub fn link(&self, a: &str, b: &str) -> Option<&Link> {
        self.links.values().find(|link| link.between == [a, b] || link.between == [b, a])
    }

    /// An error that points at the line which set `key`, such as `["devices", "gpu", "plugin"]`. An element
    /// of an array is named by its position.
    pub fn error_at(&self, key: &[&str], message: &str) -> Error {
        self.origin.error_at(key, message)
    }

    /// The folder of the file that set `key`; `None` for a built-in or an override.
    pub fn folder_of(&self, key: &[&str]) -> Option<&std::path::Path> {
        self.origin.folder_of(key)
    }

    /// Checks what refers to something else.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        const MOST_DEVICES: usize = 256;
        if self.devices.len() > MOST_DEVICES {
            return Err(self.error_at(&["devices"], &format!("a system has at most {MOST_DEVICES} devices")));
        }
        let check_device = |key: &[&str], name: &str| match self.devices.contains_key(name) {
            true => Ok(()),
            false => {
                Err(self.error_at(key, &unknown("device", name, self.devices.keys().map(String::as_str))))
            }
        };
        check_device(&["host"], &self.host)?;

        let mut joined = IndexMap::new();
        for (name, Link { between: [a, b], .. }) in &self.links {
            check_device(&["links", name, "between", "0"], a)?;
            check_device(&["links", name, "between", "1"], b)?;
            let fail = |message: String| Err(self.error_at(&["links", name, "between"], &message));
            if a == b {
                return fail(format!("link `{name}` joins `{a}` to itself"));
            } else if let Some(earlier) = joined.insert((a.min(b), a.max(b)), name) {
                return fail(format!("links `{earlier}` and `{name}` both join `{a}` and `{b}`; keep one"));
            }
        }

        for (name, device) in &self.devices {
            let is_plugin = |plugin: &str| device.plugin.eq_ignore_ascii_case(plugin);
            let (host, is_chip) = (&self.host, !is_plugin("table") && !is_plugin("external"));
            let like = |name: &&String| Some(&self.devices.get(*name)?.table.as_ref()?.like.as_ref()?.device);
            let likenesses = || std::iter::successors(like(&name), like);
            if let Some(other) = like(&name) {
                check_device(&["devices", name, "table", "like", "device"], other)?;
            }
            let fault = if !is_device_name(name) {
                "needs a name of letters, digits, `_` and `-`".to_owned()
            } else if is_chip && device.clock.is_none() {
                "has no clock; add one such as `clock = \"1 GHz\"`".to_owned()
            } else if is_chip && device.memory.is_none() {
                "has no memory; add one such as `memory.bandwidth = \"50 GB/s\"`".to_owned()
            } else if likenesses().nth(self.devices.len()).is_some() {
                "is, through `table.like`, like itself or a device that is".to_owned()
            } else if like(&name).is_some_and(|other| self.devices[other].program.is_some()) {
                "cannot be like a device that a program prices".to_owned()
            } else if is_chip && device.rates.is_empty() {
                "has no rates; add one such as `rates.f32 = \"2 TFLOP/s\"`".to_owned()
            } else if device.runtime.iter().next().is_none() {
                "has no runtime; add one such as `runtime.default.name = \"my runtime\"`".to_owned()
            } else if name != host && self.link(host, name).is_none() {
                format!(
                    "has no link to the host; add [links.{name}] with `between = [\"{host}\", \"{name}\"]`"
                )
            } else {
                continue;
            };
            return Err(self.error_at(&["devices", name], &format!("device `{name}` {fault}")));
        }
        Ok(())
    }
}

fn state_changes(file: &mut toml::Table, new: toml::Table, old: &toml::Table) {
    let dropped: Vec<_> =
        old.keys().filter(|&key| key != "sources" && !new.contains_key(key)).cloned().collect();
    if !dropped.is_empty() {
        file.retain(|key, _| !dropped.iter().any(|dropped| dropped == key));
        file.insert(load::UNSET.to_owned(), dropped.into());
    }
    for (key, value) in new.into_iter().filter(|(key, value)| old.get(key) != Some(value)) {
        let mut before = old.get(&key).and_then(toml::Value::as_table).cloned();
        // A figure that changes loses its inherited source by itself.
        if let (Some(old), Some(new), "sources") = (&mut before, value.as_table(), key.as_str()) {
            old.retain(|figure, _| new.contains_key(figure));
        }
        match (file.entry(key).or_insert(toml::Table::new().into()), value, before) {
            (toml::Value::Table(stated), toml::Value::Table(new), Some(old)) => {
                state_changes(stated, new, &old)
            }
            (stated, value, _) => *stated = value,
        }
    }
}
