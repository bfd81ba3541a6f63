//! The arguments that name a model and fix its sizes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::formats::read_chunks;
use crate::sizes::{shape, size};
use crate::{Bindings, Workload};
use anyhow::{Context, Result, anyhow};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A .tflite, .onnx or .mlir file
    pub model: PathBuf,
    /// Which module to take of MLIR text with several between `// -----` lines, counting from 1
    #[arg(long, value_name = "N", help_heading = "Model")]
    chunk: Option<NonZeroUsize>,
    #[command(flatten)]
    sizes: SizeArgs,
}

#[derive(clap::Args, Default)]
pub struct SizeArgs {
    /// Fix a tensor's shape; nothing after `=` is a scalar
    #[arg(long = "shape", value_name = "NAME=1x3x224x224", value_parser = assignment, help_heading = "Model")]
    pub shapes: Vec<(String, String)>,
    /// Fix a named dimension
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = assignment, help_heading = "Model")]
    pub dims: Vec<(String, String)>,
    /// Fix a loop's trip count
    #[arg(long, value_name = "OP=COUNT", value_parser = assignment, help_heading = "Model")]
    pub trips: Vec<(String, String)>,
    /// The signature to run, if not the first
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    pub entry: Option<String>,
}

impl ModelArgs {
    pub fn open(&self) -> Result<Workload> {
        self.open_with([])
    }

    /// `shapes` count for the tensors that no `--shape` names.
    pub fn open_with(&self, shapes: impl IntoIterator<Item = (String, Vec<u64>)>) -> Result<Workload> {
        let mut bindings = self.sizes.bindings()?;
        let is_named = |name: &String| self.sizes.shapes.iter().any(|(named, _)| named == name);
        bindings.shapes.extend(shapes.into_iter().filter(|(name, _)| !is_named(name)));
        let Some(chunk) = self.chunk else { return Ok(Workload::open(&self.model, &bindings)?) };
        let (name, chunks) =
            (self.model.file_name().unwrap_or_default().display(), read_chunks(&self.model)?);
        let missing = format!("{name} has no chunk {chunk}, only {}", chunks.len());
        let model = chunks.into_iter().nth(chunk.get() - 1).context(missing)?;
        Ok(Workload::new(&name.to_string(), model, &bindings)?)
    }
}

impl SizeArgs {
    pub fn bindings(&self) -> Result<Bindings> {
        Ok(Bindings {
            entry: self.entry.clone(),
            shapes: parsed("--shape", &self.shapes, shape)?,
            dims: parsed("--dim", &self.dims, size)?,
            trips: parsed("--trips", &self.trips, size)?,
        })
    }
}

/// Names can hold `=`, so the value starts after the last one.
pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.rsplit_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn parsed<T>(
    flag: &str,
    given: &[(String, String)],
    parse: fn(&str) -> Result<T, String>,
) -> Result<Vec<(String, T)>> {
    let each = given.iter().map(|(name, value)| {
        Ok((name.clone(), parse(value).map_err(|cause| anyhow!("{flag} {name}={value}: {cause}"))?))
    });
    each.collect()
}
