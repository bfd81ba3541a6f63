//! `--set KEY=VALUE`: one more layer over a system.

use opsplit_graph::closest;

use super::UNSET;
use super::files::{Fault, FileId, Files, Place, quoted};
use super::inherit::lay_over;
use super::tree::{Entry, Node, Table, Value};
use crate::quantity::{FACTOR_SIGNS, split_number};
use crate::{Runtimes, unknown};

const SYSTEM_KEYS: [&str; 7] = ["name", "description", "validated", "host", "form", "devices", "links"];
const DEEPEST: usize = 16;

/// An existing key that an override may have meant, in case its own turns out to be unknown.
pub(super) struct Hint {
    file: FileId,
    message: String,
}

pub(super) fn explain(fault: Fault, hints: &[Hint]) -> Fault {
    let hint =
        hints.iter().find(|hint| fault.is_about_keys && fault.place.is_some_and(|p| p.file == hint.file));
    match hint {
        Some(hint) => Fault { message: hint.message.clone(), ..fault },
        None => fault,
    }
}

pub(super) struct Override<'a> {
    key: &'a str,
    value: &'a str,
    key_place: Place,
    value_place: Place,
    paths: Vec<Vec<String>>,
}

impl<'a> Override<'a> {
    pub fn read(files: &mut Files, root: &Node, text: &'a str) -> Result<Self, Fault> {
        let file = files.add_override(text)?;
        let Some((key, value)) =
            text.split_once('=').filter(|(key, value)| !key.trim().is_empty() && !value.trim().is_empty())
        else {
            let message = "an override is KEY=VALUE, such as gpu.memory.bandwidth=2x";
            return Err(Fault::at(Place::new(file, 0..text.len()), message));
        };
        let key_place = Place::new(file, 0..key.len());
        let value_place = Place::new(file, key.len() + 1..text.len());
        let (key, value) = (key.trim(), value.trim());
        let paths = paths(root, key).map_err(|fault| fault.or_at(key_place))?;
        Ok(Self { key, value, key_place, value_place, paths })
    }

    pub fn hint(&self, root: &Node) -> Option<Hint> {
        // A key of another device is no correction of one that this device merely leaves at its default.
        let same_owner = |meant: &String| {
            let owner = meant.split('.').next().unwrap_or_default();
            root.get(&["devices", owner]).is_none()
                || self.paths.first().and_then(|path| path.get(1)).is_none_or(|device| device == owner)
        };
        let is_new = self.paths.iter().all(|path| root.get(path).is_none());
        let meant = is_new.then(|| nearest_key(root, self.key)).flatten().filter(same_owner)?;
        let message = format!("unknown key {}; did you mean `{meant}`?", quoted(self.key));
        Some(Hint { file: self.key_place.file, message })
    }

    pub fn apply(&self, files: &mut Files, root: &mut Node) -> Result<(), Fault> {
        let Self { key, value, key_place, value_place, .. } = *self;
        let factor = split_number(value).filter(|(_, unit)| FACTOR_SIGNS.contains(unit));
        let one = Node { place: value_place, value: Value::Int(1) };
        let mut is_used = false;
        for path in &self.paths {
            let mut path: Vec<&str> = path.iter().map(String::as_str).collect();
            let new_value = match (root.get(&path), factor) {
                (Some(old), Some((factor, _))) => scale(old, factor, value_place)?,
                (None, Some((factor, _))) if defaults_to_one(&path) => scale(&one, factor, value_place)?,
                (None, _) if factor.is_some() || value == UNSET => continue,
                _ if value == UNSET => {
                    let last = path.len() - 1;
                    let dropped = std::mem::replace(&mut path[last], UNSET);
                    Node { place: key_place, value: Value::Text(dropped.to_owned()) }
                }
                (old, _) => literal(value, old, value_place),
            };
            let layer = self.layer(files, root, &path, new_value)?;
            *root = lay_over(files, Some(root.take()), layer)?;
            is_used = true;
        }
        if is_used {
            return Ok(());
        }
        let absent =
            || format!("{} is not set in this system, so it takes only a value of its own", quoted(key));
        Err(Fault::at(key_place, self.hint(root).map_or_else(absent, |hint| hint.message)))
    }

    /// A tree that holds `value` at `path`. Lists do not merge, so one on the way is copied whole.
    fn layer(&self, files: &mut Files, root: &Node, path: &[&str], value: Node) -> Result<Node, Fault> {
        let place = self.key_place;
        path.iter().enumerate().rev().try_fold(value, |node, (depth, &key)| {
            let Some(Value::Array(items)) = root.get(&path[..depth]).map(|parent| &parent.value) else {
                let table = Table::from([(key.to_owned(), Entry { key: place, node })]);
                return Ok(Node { place, value: Value::Table(table) });
            };
            let (mut items, count) = (items.clone(), items.len());
            let item =
                key.parse().ok().and_then(|position: usize| items.get_mut(position)).ok_or_else(|| {
                    let list = quoted(path[depth - 1]);
                    let choices = "change one by its position, counting from 0, or give the whole list";
                    Fault::at(place, format!("{list} is a list of {count} items; {choices}"))
                })?;
            *item = lay_over(files, Some(item.take()), node)?;
            Ok(Node { place, value: Value::Array(items) })
        })
    }
}

/// Whether a key that is left out counts as 1.
pub(super) fn defaults_to_one(path: &[&str]) -> bool {
    matches!(
        path,
        ["devices", _, "cores" | "lanes"]
            | ["devices", _, "array", "count" | "load_speed"]
            | ["devices", _, "runtime", _, "efficiency", _]
    )
}

/// The full paths that a key stands for. `gpu.` is short for `devices.gpu.`, and `runtime.launch` for
/// `launch` in each of the device's runtimes.
pub(super) fn paths(root: &Node, key: &str) -> Result<Vec<Vec<String>>, Fault> {
    let mut in_quotes = false;
    let parts = key.split(|c| {
        in_quotes ^= c == '"';
        c == '.' && !in_quotes
    });
    let mut path: Vec<String> = parts.map(|part| part.trim().trim_matches('"').to_owned()).collect();
    if path.len() > DEEPEST || path.iter().any(String::is_empty) {
        return Err(Fault::new(format!("{} is not a key such as gpu.memory.bandwidth", quoted(key))));
    }

    let devices = || root.child("devices").and_then(Node::table).into_iter().flat_map(Table::keys);
    if !SYSTEM_KEYS.contains(&path[0].as_str()) {
        if !devices().any(|name| *name == path[0]) {
            return Err(Fault::new(match nearest_key(root, key) {
                Some(meant) => format!("unknown key {}; did you mean `{meant}`?", quoted(key)),
                None => unknown("device or key", &path[0], devices().map(String::as_str).chain(SYSTEM_KEYS)),
            }));
        }
        path.insert(0, "devices".to_owned());
    }

    let is_for_each_runtime = path.len() > 3
        && path[0] == "devices"
        && path[2] == "runtime"
        && !Runtimes::KEYS.contains(&path[3].as_str());
    match root.get(&path[..path.len().min(3)]).and_then(Node::table).filter(|_| is_for_each_runtime) {
        Some(runtimes) => Ok(runtimes
            .keys()
            .map(|key| [&path[..3], std::slice::from_ref(key), &path[3..]].concat())
            .collect()),
        None => Ok(vec![path]),
    }
}

/// A TOML value, or else bare text. Where a list is wanted, commas separate its items.
fn literal(text: &str, old: Option<&Node>, place: Place) -> Node {
    let read = |text: &str| {
        // Python and spreadsheets spell these with capitals.
        let text = ["true", "false"].into_iter().find(|flag| flag.eq_ignore_ascii_case(text)).unwrap_or(text);
        Node::parse_value(text, place).unwrap_or(Node { place, value: Value::Text(text.into()) })
    };
    match old.map(|old| &old.value) {
        Some(Value::Array(_)) if !text.starts_with('[') => {
            Node { place, value: Value::Array(text.split(',').map(str::trim).map(read).collect()) }
        }
        _ => read(text),
    }
}

/// Multiplies a number, a quantity or a table of them.
fn scale(old: &Node, factor: f64, place: Place) -> Result<Node, Fault> {
    if !(factor > 0.0 && factor.is_finite()) {
        return Err(Fault::at(place, "a factor is a positive number, such as 2x or 0.5x"));
    }
    // Twelve digits hide the binary rounding of a product such as 0.1 x 3.
    let times = |number: f64| format!("{:.11e}", number * factor).parse().unwrap_or(f64::NAN);
    let value = match &old.value {
        Value::Int(number) if times(*number as f64).fract() == 0.0 => {
            Value::Int(times(*number as f64) as i64)
        }
        Value::Int(number) => Value::Float(times(*number as f64)),
        Value::Float(number) => Value::Float(times(*number)),
        Value::Text(text) if let Some((number, unit)) = split_number(text) => {
            Value::Text(format!("{} {unit}", times(number)))
        }
        Value::Table(table) => {
            let scaled = table.iter().map(|(key, entry)| {
                Ok((key.clone(), Entry { key: place, node: scale(&entry.node, factor, place)? }))
            });
            Value::Table(scaled.collect::<Result<_, Fault>>()?)
        }
        _ => return Err(Fault::at(place, "only numbers, quantities and tables of them can be multiplied")),
    };
    Ok(Node { place, value })
}

/// The existing key, in its short form, that is most like `key`.
pub(super) fn nearest_key(root: &Node, key: &str) -> Option<String> {
    let mut keys = Vec::new();
    short_keys(root, &mut Vec::new(), &mut keys);
    let key = key.strip_prefix("devices.").unwrap_or(key);
    let wanted: Vec<&str> = key.split('.').collect();
    // Each part that was typed must resemble a part of the key, and the last part its last.
    let resembles = |part: &str, parts: &[&str]| closest(part, parts.iter().copied()).is_some();
    let fits = |parts: &&Vec<&str>| {
        wanted.iter().all(|part| resembles(part, parts))
            && resembles(wanted[wanted.len() - 1], &parts[parts.len() - 1..])
    };
    let misses = |parts: &[&str], wanted: &[&str]| {
        wanted.iter().filter(|typed| !parts.iter().any(|part| part.eq_ignore_ascii_case(typed))).count()
    };
    let distance = |parts: &&Vec<&str>| {
        let spelling = strsim::levenshtein(key, &parts.join("."));
        (misses(&parts[..1], &wanted[..1]), misses(parts, &wanted), parts.len(), spelling)
    };
    let best = keys.iter().filter(fits).min_by_key(distance);
    best.map(|parts| parts.join("."))
}

fn short_keys<'a>(node: &'a Node, path: &mut Vec<&'a str>, keys: &mut Vec<Vec<&'a str>>) {
    for (key, entry) in node.table().into_iter().flatten().filter(|(key, _)| *key != "sources") {
        path.push(key);
        match path[..] {
            ["devices", device, "runtime", _, ref rest @ ..] if !rest.is_empty() => {
                keys.push([&[device, "runtime"], rest].concat());
                keys.push(path[1..].to_vec());
            }
            ["devices", _, ..] => keys.push(path[1..].to_vec()),
            _ => keys.push(path.clone()),
        }
        short_keys(&entry.node, path, keys);
        path.pop();
    }
}
