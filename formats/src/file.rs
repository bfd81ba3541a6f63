//! Opens a model file and picks its reader.

use std::{fs::File, path::Path, sync::Arc};

use bytes::Bytes;
use memmap2::Mmap;
use opsplit_graph::{Model, Source};

use crate::error::{Error, Result, bail};
use crate::stored::{Disk, Stored};
use crate::{calls, limits, mlir, onnx, tflite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tflite,
    Onnx,
    Mlir,
}

impl Format {
    /// The format that a file's extension names, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "tflite" => Some(Self::Tflite),
            "onnx" => Some(Self::Onnx),
            "mlir" => Some(Self::Mlir),
            _ => None,
        }
    }
}

/// Reads the model at `path`, in the format that its extension names.
pub fn read(path: &Path) -> Result<Model> {
    only(read_chunks(path)?).map_err(|error| error.in_file(path))
}

/// Reads a model from memory. Its constants are slices of `bytes`.
pub fn read_bytes(bytes: impl Into<Bytes>, format: Format) -> Result<Model> {
    only(read_chunks_bytes(bytes, format)?)
}

/// Like [`read`], with one model for each `// -----` chunk of MLIR text that defines a function.
pub fn read_chunks(path: &Path) -> Result<Vec<Model>> {
    open(path).and_then(parse).map_err(|error| error.in_file(path))
}

/// [`read_chunks`] from memory.
pub fn read_chunks_bytes(bytes: impl Into<Bytes>, format: Format) -> Result<Vec<Model>> {
    parse(Stored { format, bytes: bytes.into(), disk: None, tflite: None })
}

fn parse(stored: Stored) -> Result<Vec<Model>> {
    let (bytes, format) = (stored.bytes.clone(), stored.format);
    if bytes.is_empty() {
        bail!("the file is empty");
    }
    if bytes.starts_with(b"version https://git-lfs") {
        bail!("this is a Git LFS pointer, not the model; fetch it with `git lfs pull`");
    }
    let keeping = |model, stored: Stored| vec![Model { source: Source(Some(Arc::new(stored))), ..model }];
    let models = match format {
        Format::Tflite => {
            let (model, extras) = tflite::read(&bytes)?;
            keeping(model, Stored { tflite: Some(extras), ..stored })
        }
        Format::Onnx => keeping(onnx::read(&bytes)?, stored),
        Format::Mlir => mlir::read_chunks(&bytes)?,
    };
    models.iter().try_for_each(calls::check_nesting)?;
    limits::check_names(&models, bytes.len())?;
    Ok(models)
}

fn only(models: Vec<Model>) -> Result<Model> {
    match <[Model; 1]>::try_from(models) {
        Ok([model]) => Ok(model),
        Err(models) => {
            bail!(
                "the file holds {} modules split by `// -----`, where one is needed (--chunk N picks it)",
                models.len()
            )
        }
    }
}

fn open(path: &Path) -> Result<Stored> {
    let unreadable = |error| Error::new(format_args!("cannot read the file: {error}"));
    let metadata = path.metadata().map_err(unreadable)?;
    if metadata.is_dir() {
        bail!("this is a directory, not a model file");
    }
    let Some(format) = Format::of(path) else {
        bail!("a model's name must end in .tflite, .onnx or .mlir");
    };
    if !metadata.is_file() {
        bail!("this is not a regular file");
    }
    let file = File::open(path).map_err(unreadable)?;
    let map = map(&file).map_err(unreadable)?;
    #[cfg(unix)]
    if format != Format::Mlir {
        expect_sparse_reads(&map);
    }
    let disk = Disk { path: std::path::absolute(path).map_err(unreadable)?, file: file.into() };
    Ok(Stored { format, bytes: Bytes::from_owner(map), disk: Some(disk), tflite: None })
}

/// Keeps the weights between the headers on the disk and out of the process. These are only hints.
#[cfg(unix)]
fn expect_sparse_reads(map: &Mmap) {
    let _ = map.advise(memmap2::Advice::Random);
    // A touch maps the whole block of the page cache around it, up to 2 MB, unless the block crosses the end of
    // a mapped area. A harmless flag on every other stripe splits the map into areas smaller than such blocks.
    #[cfg(target_os = "linux")]
    {
        const MAX_STRIPES: usize = 4096;
        let stripe = (map.len() / MAX_STRIPES + 1).next_multiple_of(192 << 10);
        for start in (stripe..map.len()).step_by(2 * stripe) {
            let _ = map.advise_range(memmap2::Advice::DontDump, start, stripe.min(map.len() - start));
        }
    }
}

#[allow(unsafe_code)]
fn map(file: &File) -> std::io::Result<Mmap> {
    // SAFETY: the map is read-only. As with any runtime that maps a model, the file must not change meanwhile.
    unsafe { Mmap::map(file) }
}
