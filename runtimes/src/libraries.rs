//! Finds the runtimes' libraries, without loading them.

use std::cell::OnceCell;
use std::env::{self, consts};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Error;

/// Libraries that the user names. The others are looked for in the active Python environment.
#[derive(Clone, Debug, Default)]
pub struct Libraries {
    /// Left out, `ORT_DYLIB_PATH` is tried first.
    pub onnxruntime: Option<PathBuf>,
    /// ONNX Runtime's WebGPU plugin.
    pub webgpu_plugin: Option<PathBuf>,
    /// Its accelerator lies in the same folder.
    pub litert: Option<PathBuf>,
    /// Folders of Python packages to look in before the active environment's.
    pub packages: Vec<PathBuf>,
}

/// A library as `pip` installs it.
struct Wheel {
    what: &'static str,
    package: &'static str,
    folder: &'static str,
    stem: &'static str,
    flag: &'static str,
}

const ONNXRUNTIME: Wheel = Wheel {
    what: "ONNX Runtime",
    package: "onnxruntime",
    folder: "onnxruntime/capi",
    stem: "onnxruntime",
    flag: "--onnxruntime",
};
const WEBGPU_PLUGIN: Wheel = Wheel {
    what: "ONNX Runtime's WebGPU plugin",
    package: "onnxruntime-ep-webgpu",
    folder: "onnxruntime_ep_webgpu",
    stem: "onnxruntime_providers_webgpu",
    flag: "--webgpu-plugin",
};
const LITERT: Wheel = Wheel {
    what: "LiteRT",
    package: "ai-edge-litert",
    folder: "ai_edge_litert",
    stem: "LiteRt",
    flag: "--litert",
};

pub(crate) struct Finder {
    named: Libraries,
    /// Python is asked once, and only if a library is not named.
    packages: OnceCell<Option<Packages>>,
}

struct Packages {
    python: String,
    folders: Vec<PathBuf>,
}

impl Finder {
    pub fn new(named: Libraries) -> Self {
        Self { named, packages: OnceCell::new() }
    }

    pub fn onnxruntime(&self) -> Result<PathBuf, Error> {
        match (&self.named.onnxruntime, env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty())) {
            (None, Some(path)) => existing(Path::new(&path), "ORT_DYLIB_PATH"),
            (named, _) => self.find(named.as_deref(), &ONNXRUNTIME),
        }
    }

    /// One that was installed together with `onnxruntime` comes before the active environment's.
    pub fn webgpu_plugin(&self, onnxruntime: &Path) -> Result<PathBuf, Error> {
        let sibling = || WEBGPU_PLUGIN.within(onnxruntime.ancestors().nth(3)?);
        self.find(self.named.webgpu_plugin.clone().or_else(sibling).as_deref(), &WEBGPU_PLUGIN)
    }

    pub fn litert(&self) -> Result<PathBuf, Error> {
        self.find(self.named.litert.as_deref(), &LITERT)
    }

    fn find(&self, named: Option<&Path>, wheel: &Wheel) -> Result<PathBuf, Error> {
        if let Some(path) = named {
            return existing(path, wheel.flag);
        }
        if let Some(path) = self.named.packages.iter().find_map(|folder| wheel.within(folder)) {
            return Ok(path);
        }
        let packages = self.packages.get_or_init(Packages::of_active_python);
        let mut folders = packages.iter().flat_map(|packages| &packages.folders);
        folders.find_map(|folder| wheel.within(folder)).ok_or_else(|| Error::NotInstalled {
            what: wheel.what,
            place: match packages {
                Some(packages) => format!("among the packages of {}", packages.python),
                None => "and neither was Python".to_owned(),
            },
            package: wheel.package,
            flag: wheel.flag,
        })
    }
}

fn existing(path: &Path, origin: &'static str) -> Result<PathBuf, Error> {
    let absolute = std::path::absolute(path).ok().filter(|path| path.is_file());
    absolute.ok_or_else(|| Error::NoLibrary { path: path.to_owned(), origin })
}

impl Wheel {
    /// A version may stand before the extension, as on macOS, or after it, as on Linux.
    fn within(&self, packages: &Path) -> Option<PathBuf> {
        let files = packages.join(self.folder).read_dir().ok()?.flatten();
        let matching = files.filter(|file| {
            let name = file.file_name().to_string_lossy().into_owned();
            let mut pieces = name.split('.');
            let stem = pieces.next().map(|stem| stem.trim_start_matches("lib"));
            stem == Some(self.stem) && pieces.any(|piece| piece == consts::DLL_EXTENSION)
        });
        matching.map(|file| file.path()).max()
    }
}

impl Packages {
    fn of_active_python() -> Option<Self> {
        // It imports nothing from the current folder, which may hold anybody's files.
        const SCRIPT: &str =
            "import sys; sys.stdout.buffer.write('\\n'.join([sys.executable] + sys.path).encode())";
        let in_environment = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
        let activated = env::var_os("VIRTUAL_ENV").map(|folder| Path::new(&folder).join(in_environment));
        activated.into_iter().chain(["python3".into(), "python".into()]).find_map(|python| {
            let answer = Command::new(python).args(["-c", SCRIPT]).stdin(Stdio::null()).output().ok()?;
            let text = String::from_utf8(answer.stdout).ok().filter(|_| answer.status.success())?;
            let mut lines = text.lines();
            let python = lines.next()?.to_owned();
            Some(Self {
                python,
                folders: lines.map(PathBuf::from).filter(|path| path.is_absolute()).collect(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_found_where_pip_puts_them() {
        let site = tempfile::tempdir().unwrap();
        let install = |name: String| {
            let path = site.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, "").unwrap();
            path
        };
        let extension = consts::DLL_EXTENSION;
        let runtime = install(format!("onnxruntime/capi/libonnxruntime.{extension}.1.32.0"));
        install(format!("onnxruntime/capi/libonnxruntime_providers_shared.{extension}"));
        install("onnxruntime/capi/onnxruntime.py".to_owned());
        let plugin = install(format!("onnxruntime_ep_webgpu/onnxruntime_providers_webgpu.{extension}"));
        let packages = Packages { python: "my-python".to_owned(), folders: vec![site.path().to_owned()] };
        let finder = Finder { named: Libraries::default(), packages: Some(packages).into() };

        assert_eq!(finder.find(None, &ONNXRUNTIME).unwrap(), runtime);
        let without_python = Finder { named: Libraries::default(), packages: None.into() };
        assert_eq!(without_python.webgpu_plugin(&runtime).unwrap(), plugin);
        assert_eq!(
            finder.litert().unwrap_err().to_string(),
            "LiteRT was not found among the packages of my-python; install it with \
             `pip install ai-edge-litert`, or name its library with --litert"
        );
    }
}
