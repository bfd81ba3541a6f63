//! Files and folders that appear whole or not at all, and never in place of an input.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use opsplit_formats::{Format, MlirOptions, WriteOptions, Written, source_files, write_mlir};
use opsplit_graph::Model;
use opsplit_plan::Manifest;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

use crate::Error;
use crate::draft::Draft;
use crate::export::spell_calls;

/// A file or folder to write.
pub struct Output {
    path: PathBuf,
    /// Those that exist, with links resolved.
    inputs: Vec<PathBuf>,
}

impl Output {
    /// A path that leads to one of `inputs`, or to a folder that holds one, is refused.
    pub fn new(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let inputs = inputs.iter().filter_map(|input| input.as_ref().canonicalize().ok()).collect();
        let output = Self { path: path.components().collect(), inputs };
        output.spare_inputs(path, &[]).map_err(|cause| output.failure(cause))?;
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_extension(&self, wanted: &str) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    }

    pub fn write_with(
        &self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<(), Error> {
        write_atomically(&self.path, write).map_err(|cause| Error::Output { path: self.path.clone(), cause })
    }

    pub fn write_json(&self, value: &impl Serialize) -> Result<(), Error> {
        self.write_with(|out| json(out, value, PrettyFormatter::new()))
    }

    /// Writes a model in the format that the extension names. Outlined calls are spelled as that format does.
    pub fn write_model(&self, mut model: Model, options: &WriteOptions) -> Result<Written, Error> {
        let sources = source_files(&model);
        self.spare_inputs(&self.path, &sources).map_err(|cause| self.failure(cause))?;
        if Format::of(&self.path) == Some(Format::Mlir) {
            return self
                .write_with(|out| write_mlir(&model, out, MlirOptions::default()))
                .map(|()| Written::default());
        }
        self.attempt(|draft| {
            spell_calls(&mut model).map_err(io::Error::other)?;
            let mut written =
                opsplit_formats::write(&model, &draft.new, options).map_err(io::Error::other)?;
            let mut moves = Vec::new();
            if let Some(data) = &mut written.data_file {
                let target = self.path.with_added_extension("data");
                self.spare_inputs(&target, &sources)?;
                if target.symlink_metadata().is_ok() {
                    self.check_is_earlier_data(&target)?;
                    // The old model goes first, so that no model ever stands beside another's weights.
                    moves.push((self.path.clone(), draft.old.clone()));
                    moves.push((target.clone(), draft.old.with_added_extension("data")));
                }
                moves.push((std::mem::replace(data, target.clone()), target));
            }
            moves.push((draft.new.clone(), self.path.clone()));
            draft.finish(&moves).map(|()| written)
        })
    }

    /// Has `fill` write a folder. It can replace an empty one, or one that holds only an earlier export.
    pub(crate) fn write_folder<T>(
        &self,
        sources: &[PathBuf],
        fill: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, Error> {
        self.attempt(|draft| {
            self.spare_inputs(&self.path, sources)?;
            let replaces = self.path.symlink_metadata().is_ok();
            if replaces {
                self.check_is_earlier_folder()?;
            }
            fs::create_dir(&draft.new)?;
            let result = fill(&draft.new)?;
            let aside = replaces.then(|| (self.path.clone(), draft.old.clone()));
            let moves: Vec<_> = aside.into_iter().chain([(draft.new.clone(), self.path.clone())]).collect();
            draft.finish(&moves).map(|()| result)
        })
    }

    pub(crate) fn failure(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        Error::Output { path: self.path.clone(), cause: io::Error::other(cause) }
    }

    fn attempt<T>(&self, write: impl FnOnce(&Draft) -> io::Result<T>) -> Result<T, Error> {
        let outcome = Draft::beside(&self.path).and_then(|draft| write(&draft));
        outcome.map_err(|cause| Error::Output { path: self.path.clone(), cause })
    }

    fn spare_inputs(&self, path: &Path, more: &[PathBuf]) -> io::Result<()> {
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        let more = more.iter().filter_map(|input| input.canonicalize().ok());
        let Some(input) = self.inputs.iter().cloned().chain(more).find(|input| input.starts_with(&real))
        else {
            return Ok(());
        };
        Err(io::Error::other(match () {
            _ if input != real => format!("it holds the input {}", input.display()),
            _ if path == self.path => "it is one of the inputs".to_owned(),
            _ => format!("its data file {} is one of the inputs", path.display()),
        }))
    }

    /// The user named the model, but not its data file. That is only replaced with a model that uses it.
    fn check_is_earlier_data(&self, data: &Path) -> io::Result<()> {
        let (earlier, data_path) = (opsplit_formats::read(&self.path), std::path::absolute(data)?);
        if data.is_file() && earlier.is_ok_and(|earlier| source_files(&earlier).contains(&data_path)) {
            return Ok(());
        }
        Err(io::Error::other(format!("{} is in the way of its data file", data.display())))
    }

    fn check_is_earlier_folder(&self) -> io::Result<()> {
        if !self.path.symlink_metadata()?.is_dir() {
            return Err(io::Error::other("it exists, and is not a folder"));
        }
        let manifest = fs::read(self.path.join(Manifest::FILE_NAME)).ok();
        let manifest = manifest.and_then(|text| serde_json::from_slice::<Manifest>(&text).ok());
        let listed = manifest.into_iter().flat_map(|manifest| {
            let files =
                manifest.parts.into_iter().flat_map(|part| part.data_file.into_iter().chain([part.file]));
            files.chain([Manifest::FILE_NAME.to_owned()])
        });
        let listed: rustc_hash::FxHashSet<_> = listed.collect();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name();
            if !entry.file_type()?.is_file() || name.to_str().is_none_or(|name| !listed.contains(name)) {
                let name = name.display();
                return Err(io::Error::other(format!(
                    "it holds {name}, which is not from an earlier export"
                )));
            }
        }
        Ok(())
    }
}

pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let draft = Draft::beside(path)?;
    write_file(&draft.new, write)?;
    draft.finish(&[(draft.new.clone(), path.to_owned())])
}

pub(crate) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, File::create_new(path)?);
    write(&mut out)?;
    out.flush()
}

pub(crate) fn json(out: &mut impl Write, value: &impl Serialize, layout: impl Formatter) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, layout))?;
    out.write_all(b"\n")
}
