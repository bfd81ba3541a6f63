//! The texts that a system is read from, and errors that point into them.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::error::shorten;
use crate::{Error, catalogue, unknown};

const MOST_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 10_000;

pub(super) type FileId = u32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub file: FileId,
    start: u32,
    end: u32,
}

impl Place {
    pub fn new(file: FileId, span: Range<usize>) -> Self {
        Self { file, start: span.start as u32, end: span.end as u32 }
    }
}

/// An error whose place is not yet spelled out.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Fault {
    pub place: Option<Place>,
    pub message: String,
    /// Whether a key is unknown or missing, as opposed to a value being wrong.
    pub is_about_keys: bool,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), is_about_keys: false }
    }

    pub fn at(place: Place, message: impl Into<String>) -> Self {
        Self::new(message).or_at(place)
    }

    /// The innermost place wins.
    pub fn or_at(mut self, place: Place) -> Self {
        self.place.get_or_insert(place);
        self
    }
}

#[derive(PartialEq)]
enum Location {
    BuiltIn(&'static str),
    /// Canonical, where the system can say.
    Disk(PathBuf),
    CommandLine,
}

struct Text {
    location: Location,
    label: String,
    text: Cow<'static, str>,
    /// The `extends` that brought it in.
    included_at: Option<Place>,
}

#[derive(Default)]
pub(super) struct Files {
    texts: Vec<Text>,
    bytes: u64,
}

impl Files {
    pub fn text(&self, file: FileId) -> &str {
        &self.texts[file as usize].text
    }

    pub fn folder(&self, file: FileId) -> Option<&Path> {
        match &self.texts[file as usize].location {
            Location::Disk(path) => path.parent(),
            _ => None,
        }
    }

    pub fn stem(&self, file: FileId) -> String {
        let text = &self.texts[file as usize];
        match text.location {
            Location::BuiltIn(name) => name.to_owned(),
            _ => Path::new(&text.label).file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    pub fn open_system(&mut self, name_or_path: &str) -> Result<FileId, Fault> {
        let path = Path::new(name_or_path);
        match catalogue::find(name_or_path) {
            Some((name, _)) if name.contains('/') => Err(Fault::new(format!(
                "`{name}` is a part, not a system; use it in `extends` in a system file"
            ))),
            Some(built_in) => self.add_built_in(built_in, None),
            None if path.exists() || path.extension().is_some() || path.components().count() > 1 => {
                self.add_file(path, None)
            }
            None => Err(Fault::new(unknown("system", name_or_path, catalogue::system_names()))),
        }
    }

    /// Opens what `extends` names at `place`: a `.toml` file beside the one that names it, or a built-in.
    pub fn open_extended(&mut self, name: &str, place: Place) -> Result<FileId, Fault> {
        let opened = if Path::new(name).extension().is_some_and(|e| e.eq_ignore_ascii_case("toml")) {
            let beside = Path::new(&self.texts[place.file as usize].label);
            self.add_file(&beside.with_file_name(name), Some(place))
        } else if let Some(built_in) = catalogue::find(name) {
            self.add_built_in(built_in, Some(place))
        } else {
            let message = unknown("built-in target", name, catalogue::FILES.iter().map(|file| file.0));
            Err(Fault::new(format!("{message} (the name of a file ends in .toml)")))
        };
        opened.map_err(|fault| fault.or_at(place))
    }

    pub fn add_override(&mut self, text: &str) -> Result<FileId, Fault> {
        let text = Cow::Owned(text.to_owned());
        self.add(Text { location: Location::CommandLine, label: "--set".into(), text, included_at: None })
    }

    /// A system that is in no file.
    pub fn add_text(&mut self, text: String) -> Result<FileId, Fault> {
        let (label, text) = ("the system".into(), Cow::Owned(text));
        self.add(Text { location: Location::CommandLine, label, text, included_at: None })
    }

    fn add_built_in(
        &mut self,
        file: (&'static str, &'static str),
        at: Option<Place>,
    ) -> Result<FileId, Fault> {
        let (name, text) = file;
        let label = format!("built-in {name}");
        self.add(Text { location: Location::BuiltIn(name), label, text: text.into(), included_at: at })
    }

    fn add_file(&mut self, path: &Path, included_at: Option<Place>) -> Result<FileId, Fault> {
        let label = path.display().to_string();
        let text = opsplit_text::read(path, MOST_BYTES)
            .map_err(|error| Fault::new(format!("cannot read {label}: {error}")))?;
        let location = Location::Disk(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        self.add(Text { location, label, text: text.into(), included_at })
    }

    fn add(&mut self, text: Text) -> Result<FileId, Fault> {
        const DEEPEST: usize = 16;
        self.bytes += text.text.len() as u64;
        let includers = || self.includes(text.included_at).map(|place| &self.texts[place.file as usize]);
        let label = &text.label;
        if includers().any(|includer| includer.location == text.location) {
            return Err(Fault::new(format!("{label} extends itself; remove one `extends` from the cycle")));
        } else if includers().count() > DEEPEST {
            return Err(Fault::new(format!("`extends` is nested more than {DEEPEST} deep")));
        } else if self.bytes > MOST_BYTES || self.texts.len() >= MOST_FILES {
            let limit = format!("{} MiB and {MOST_FILES} files", MOST_BYTES >> 20);
            return Err(Fault::new(format!("{label} takes the system past its limit of {limit}")));
        }
        self.texts.push(text);
        Ok(self.texts.len() as FileId - 1)
    }

    /// `first`, then the `extends` that led to its file, and so on outwards.
    fn includes(&self, first: Option<Place>) -> impl Iterator<Item = Place> {
        std::iter::successors(first, |place| self.texts[place.file as usize].included_at)
    }

    pub fn render(&self, fault: &Fault) -> Error {
        if fault.place.is_none() {
            return Error(fault.message.clone());
        }
        let snippets = self.includes(fault.place).enumerate().map(|(depth, place)| {
            let Text { label, text, .. } = &self.texts[place.file as usize];
            let span =
                text.floor_char_boundary(place.start as usize)..text.ceil_char_boundary(place.end as usize);
            let mark = match depth {
                0 => AnnotationKind::Primary.span(span),
                _ => AnnotationKind::Context.span(span).label("extended here"),
            };
            Snippet::source(text.as_ref()).path(label).annotation(mark)
        });
        // The caller writes `error:` in front.
        let title = Level::ERROR.no_name().primary_title(&fault.message);
        Error(Renderer::plain().render(&[Group::with_title(title).elements(snippets)]))
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", shorten(text))
}
