//! From a name or path to a system: read, follow `extends`, apply overrides, deserialise.

mod decode;
mod files;
mod inherit;
mod overrides;
mod tree;
mod variation;

use std::fmt;
use std::sync::Arc;

use opsplit_graph::Dialect;
use serde::Deserialize;

use crate::{Error, Runtimes, System, catalogue};
use files::{Fault, FileId, Files, Place};
use overrides::Override;
use tree::{Node, Value};
pub use variation::Variation;

pub(crate) const VERSION: i64 = 1;
pub(crate) const EXTENDS: &str = "extends";
pub(crate) const UNSET: &str = "unset";

/// The text that a system came from, kept so that later errors can point into it.
#[derive(Clone, Default)]
pub(crate) struct Origin(Option<Arc<Stated>>);

struct Stated {
    files: Files,
    root: Node,
    /// Of the system that overrides made this one from. It answers for all that is in [`BASE`].
    earlier: Option<Origin>,
}

/// The first file, which is a printout of the earlier system if there is one.
const BASE: FileId = 0;

impl Origin {
    fn new(files: Files, root: Node, earlier: Option<&Self>) -> Self {
        Self(Some(Arc::new(Stated { files, root, earlier: earlier.cloned() })))
    }

    fn find(&self, key: &[&str]) -> Option<(&Files, Place)> {
        let Stated { files, root, earlier } = self.0.as_deref()?;
        match (earlier, root.place_of(key)) {
            (Some(earlier), Place { file: BASE, .. }) => earlier.find(key),
            (_, place) => Some((files, place)),
        }
    }

    pub(crate) fn folder_of(&self, key: &[&str]) -> Option<&std::path::Path> {
        let (files, place) = self.find(key)?;
        files.folder(place.file)
    }

    pub(crate) fn error_at(&self, key: &[&str], message: &str) -> Error {
        match self.find(key) {
            Some((files, place)) => files.render(&Fault::at(place, message)),
            None => Error(format!("{}: {message}", key.join("."))),
        }
    }
}

/// Two systems are equal wherever they were read from.
impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Origin")
    }
}

pub(crate) fn load(name_or_path: &str, overrides: &[String], only: Option<Dialect>) -> Result<System, Error> {
    // Whatever a user wrote is read in full, so that a mistake in it shows with any model.
    let is_ours =
        catalogue::find(name_or_path).is_some() && !overrides.iter().any(|text| text.contains("runtime"));
    open(|files| files.open_system(name_or_path), overrides, only.filter(|_| is_ours), None)
}

pub(crate) fn from_text(text: String) -> Result<System, Error> {
    open(|files| files.add_text(text), &[], None, None)
}

pub(crate) fn changed(base: &System, overrides: &[String]) -> Result<System, Error> {
    let system = open(|files| files.add_text(base.to_toml()), overrides, None, Some(&base.origin))?;
    Ok(System { allows_programs: base.allows_programs, ..system })
}

fn open(
    first: impl FnOnce(&mut Files) -> Result<FileId, Fault>,
    overrides: &[String],
    only: Option<Dialect>,
    earlier: Option<&Origin>,
) -> Result<System, Error> {
    let mut files = Files::default();
    let (system, root) = (first(&mut files).and_then(|file| read(&mut files, file, overrides, only)))
        .map_err(|fault| files.render(&fault))?;
    let system = System { origin: Origin::new(files, root, earlier), ..system };
    system.validate()?;
    Ok(system)
}

fn read(
    files: &mut Files,
    file: FileId,
    overrides: &[String],
    only: Option<Dialect>,
) -> Result<(System, Node), Fault> {
    let mut stated = inherit::parse(files, file)?;
    if let Some(dialect) = only {
        keep_one_runtime(&mut stated, Runtimes::key(dialect));
    }
    let mut root = inherit::lay_over(files, None, stated)?;
    // A file that changes a system is another system: it has its own name, and nobody has validated it.
    let place = root.place;
    if let Some(table) = root.table_mut() {
        table.retain(|key, entry| entry.key.file == file || !["name", "validated"].contains(&key.as_str()));
        let name = Node { place, value: Value::Text(files.stem(file)) };
        table.entry("name".to_owned()).or_insert(tree::Entry { key: place, node: name });
        if !overrides.is_empty() {
            table.shift_remove("validated");
        }
    }

    let mut hints = Vec::new();
    for text in overrides {
        let change = Override::read(files, &root, text)?;
        hints.extend(change.hint(&root));
        change.apply(files, &mut root)?;
    }
    let system = System::deserialize(&root).map_err(|fault| overrides::explain(fault, &hints))?;
    Ok((system, root))
}

/// Drops the other runtimes of each device that has one under `key`, before their files are read.
fn keep_one_runtime(system: &mut Node, key: &str) {
    let devices = system.table_mut().and_then(|system| system.get_mut("devices")?.node.table_mut());
    for device in devices.into_iter().flat_map(|devices| devices.values_mut()) {
        let runtimes = device.node.table_mut().and_then(|device| device.get_mut("runtime")?.node.table_mut());
        if let Some(runtimes) = runtimes.filter(|runtimes| runtimes.contains_key(key)) {
            runtimes.retain(|other, _| other == key);
        }
    }
}
