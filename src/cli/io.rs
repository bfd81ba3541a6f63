//! The command's files and streams.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use crate::report::printable;
use crate::{Plan, output, text};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::ser::CompactFormatter;

pub fn read_text(path: &Path) -> Result<String> {
    text::read(path, text::MOST_BYTES).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_plan(path: &Path) -> Result<Plan> {
    Plan::from_json(&read_text(path)?).with_context(|| path.display().to_string())
}

/// Prints a result as JSON, or as `text` words it.
pub fn show<T: Serialize>(result: &T, json: bool, text: impl FnOnce(&T) -> String) -> Result<()> {
    if json { to_stdout(|out| output::json(out, result, CompactFormatter)) } else { print(&text(result)) }
}

pub fn print(text: &str) -> Result<()> {
    to_stdout(|out| out.write_all(text.as_bytes()))
}

/// A reader that stops early, as `head` does, is not an error.
pub fn to_stdout(write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn report(error: &anyhow::Error) {
    let message = format!("{error:#}");
    let lines: Vec<_> = message.trim_start_matches("error: ").lines().map(printable).collect();
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
}

/// A remark that is no part of the result.
pub fn note(text: &str) {
    remark(&format!("note: {}\n", printable(text)));
}

pub fn remark(lines: &str) {
    let _ = io::stderr().write_all(lines.as_bytes());
}
