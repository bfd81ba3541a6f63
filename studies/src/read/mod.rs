//! Reads measurements that were taken elsewhere.

mod litert;
mod onnxruntime;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use opsplit_graph::Bindings;
use opsplit_partition::Policy;
use opsplit_targets::System;

use self::table::Row;
use crate::{Case, Error, Profile, Subject};

const EXTENSIONS: [&str; 3] = ["onnx", "tflite", "mlir"];

/// How to find the models that measurements name.
#[derive(Clone, Debug, Default)]
pub struct Lookup {
    /// Left out, models are beside the file that names them.
    pub folder: Option<PathBuf>,
    /// The model of a profile that names none.
    pub model: Option<PathBuf>,
    /// For a measurement that states no sizes.
    pub bindings: Bindings,
}

/// Reads tables and profiles. Repeats of a measurement become one case, with their mean.
pub fn read_cases(files: &[PathBuf], lookup: &Lookup, system: &System) -> Result<Vec<Case>, Error> {
    let mut reader = Reader { lookup, system, subjects: HashMap::new(), cases: IndexMap::new() };
    for file in files {
        let text = text(file)?;
        match profile(&text) {
            Some(profile) => profile
                .and_then(|profile| reader.add_profile(file, profile))
                .map_err(|cause| Error::in_file(file, None, cause))?,
            None => {
                for row in table::read(&text).map_err(|(line, cause)| Error::in_file(file, line, cause))? {
                    reader
                        .add_row(file, &row)
                        .map_err(|cause| Error::in_file(file, Some(row.line), cause))?;
                }
            }
        }
    }
    let finish = |(case, times): (Case, Vec<f64>)| match times.len() {
        0 => case,
        count => Case { ms: times.iter().sum::<f64>() / count as f64, ..case },
    };
    Ok(reader.cases.into_values().map(finish).collect())
}

pub(crate) fn text(path: &Path) -> Result<String, Error> {
    opsplit_text::read(path, opsplit_text::MOST_BYTES).map_err(|cause| Error::in_file(path, None, cause))
}

/// `None` if the text is no profile.
pub(crate) fn profile(text: &str) -> Option<Result<Profile, String>> {
    if text.trim_start().starts_with('[') && text.contains("\"ph\"") {
        Some(onnxruntime::read(text))
    } else {
        text.contains(litert::AVERAGE).then(|| litert::read(text))
    }
}

/// 0 if there are none.
fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers.len().checked_sub(1).map_or(0.0, |last| (numbers[last / 2] + numbers[last.div_ceil(2)]) / 2.0)
}

struct Reader<'a> {
    lookup: &'a Lookup,
    system: &'a System,
    subjects: HashMap<(PathBuf, String), Arc<Subject>>,
    /// By subject and placement, with the times that tables state. Those overrule a profile's, which is inflated.
    cases: IndexMap<(*const Subject, String), (Case, Vec<f64>)>,
}

impl Reader<'_> {
    fn add_profile(&mut self, file: &Path, profile: Profile) -> Result<(), String> {
        let named = profile.model.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
        let path = match (&self.lookup.model, named) {
            (Some(path), _) => path.clone(),
            (None, Some(name)) => self.find(file, name)?,
            (None, None) => return Err("the profile does not name its model; add --model FILE".into()),
        };
        let subject = self.subject(path, self.lookup.bindings.clone())?;
        let placement = self.placement_of(&profile);
        self.add(subject, placement, None, Some(profile))
    }

    fn add_row(&mut self, file: &Path, row: &Row) -> Result<(), String> {
        let path = self.find(file, row.get("model").ok_or("the row names no model")?)?;
        let size = |text: &str| text.parse::<u64>().map_err(|_| format!("`{text}` is not a whole number"));
        let mut bindings = self.lookup.bindings.clone();
        if let Some(dims) = row.get("dims") {
            bindings.dims = assignments(dims, size)?;
        }
        if let Some(shapes) = row.get("shapes") {
            bindings.shapes =
                assignments(shapes, |text| text.split_terminator(['x', 'X', '×']).map(size).collect())?;
        }
        let subject = self.subject(path, bindings)?;
        let profile = row.get("profile").map(|name| Profile::read(&file.with_file_name(name)));
        let profile = profile.transpose().map_err(|error| error.to_string())?;
        let placement = match (row.get("asked"), row.get("placement"), &profile) {
            (Some(devices), label, _) => {
                (label.unwrap_or("split").to_owned(), Policy::Placement(self.devices(devices)?))
            }
            (None, Some(word), _) => (word.to_lowercase(), self.policy(word)?),
            (None, None, Some(profile)) => self.placement_of(profile),
            (None, None, None) => {
                return Err(format!("the row has no placement; write one such as `{}`", self.system.host));
            }
        };
        self.add(subject, placement, row.ms()?, profile)
    }

    fn add(
        &mut self,
        subject: Arc<Subject>,
        (label, policy): (String, Policy),
        ms: Option<f64>,
        profile: Option<Profile>,
    ) -> Result<(), String> {
        let profiled =
            profile.as_ref().and_then(|profile| profile.run_ms).filter(|ms| (1e-6..1e9).contains(ms));
        let first_ms = ms.or(profiled).ok_or("it gives no time; a table needs a column `ms`")?;
        let key = (Arc::as_ptr(&subject), format!("{policy:?}"));
        let new = || (Case { subject, policy, label, ms: first_ms, profile: None }, Vec::new());
        let (case, times) = self.cases.entry(key).or_insert_with(new);
        case.profile = profile.or(case.profile.take());
        times.extend(ms);
        Ok(())
    }

    fn find(&self, file: &Path, name: &str) -> Result<PathBuf, String> {
        let folder = self.lookup.folder.as_deref().or(file.parent()).unwrap_or(Path::new(""));
        let stated = folder.join(name);
        if stated.is_file() {
            return Ok(stated);
        }
        let found: Vec<_> = EXTENSIONS
            .iter()
            .map(|end| stated.with_added_extension(end))
            .filter(|path| path.is_file())
            .collect();
        match &found[..] {
            [path] => Ok(path.clone()),
            [] => {
                Err(format!("there is no model {}; give the models' folder with --models", stated.display()))
            }
            [a, b, ..] => {
                Err(format!("`{name}` could be {} or {}; add its extension", a.display(), b.display()))
            }
        }
    }

    fn subject(&mut self, path: PathBuf, mut bindings: Bindings) -> Result<Arc<Subject>, String> {
        bindings.dims.sort();
        let key = (path, format!("{bindings:?}"));
        if let Some(subject) = self.subjects.get(&key) {
            return Ok(subject.clone());
        }
        let model = opsplit_formats::read(&key.0).map_err(|error| error.to_string())?;
        let network = key.0.file_stem().unwrap_or_default().to_string_lossy();
        let subject = Arc::new(Subject::new(&network, model, &bindings).map_err(|error| error.to_string())?);
        self.subjects.insert(key, subject.clone());
        Ok(subject)
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.system.devices.keys().map(String::as_str)
    }

    fn placement_of(&self, profile: &Profile) -> (String, Policy) {
        match profile.uses_accelerator {
            true => ("runtime".to_owned(), Policy::Runtime),
            false => (self.system.host.clone(), Policy::Only(self.system.host.clone())),
        }
    }

    /// A runtime that is asked for its one accelerator makes its own choice of ops.
    fn policy(&self, word: &str) -> Result<Policy, String> {
        match self.names().find(|name| name.eq_ignore_ascii_case(word)) {
            Some(name) if name != self.system.host && self.system.devices.len() == 2 => Ok(Policy::Runtime),
            Some(name) => Ok(Policy::Only(name.to_owned())),
            None => (word.parse().ok().filter(|policy| *policy != Policy::Optimal)).ok_or_else(|| {
                opsplit_targets::unknown("placement", word, self.names().chain(["runtime", "annotated"]))
            }),
        }
    }

    /// A device for each op: names with spaces between them, or their first letters with none.
    fn devices(&self, text: &str) -> Result<Vec<String>, String> {
        let words: Vec<_> = text.split([' ', ',', ';']).filter(|word| !word.is_empty()).collect();
        if words.len() != 1 || self.names().any(|name| name.eq_ignore_ascii_case(text)) {
            return Ok(words.into_iter().map(str::to_owned).collect());
        }
        let device = |letter: char| {
            let starts =
                |name: &&str| name.chars().next().is_some_and(|first| first.eq_ignore_ascii_case(&letter));
            match self.names().filter(starts).collect::<Vec<_>>()[..] {
                [name] => Ok(name.to_owned()),
                _ => Err(format!("`{letter}` in `asked` is not the first letter of exactly one device")),
            }
        };
        text.chars().map(device).collect()
    }
}

/// `batch=1 seq=128`
fn assignments<T>(text: &str, value: impl Fn(&str) -> Result<T, String>) -> Result<Vec<(String, T)>, String> {
    let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let each = text.split([' ', ',', ';']).filter(|item| !item.is_empty()).map(|item| {
        let (name, given) = item.rsplit_once('=').ok_or_else(|| format!("`{item}` is not NAME=SIZE"))?;
        Ok((name.to_owned(), value(given)?))
    });
    each.collect()
}
