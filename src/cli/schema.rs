//! `opsplit schema`

use crate::{Inspection, Manifest, Plan};
use anyhow::Result;
use schemars::schema_for;

use super::io;

/// Print the JSON Schema of a file format
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit schema system > system.schema.json")]
pub struct Args {
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    /// What `plan --json` prints
    Plan,
    /// What `explain MODEL --json` prints
    Explanation,
    /// What `explain MODEL OP --json` prints
    OpsExplanation,
    /// What `inspect --json` prints
    Inspection,
    /// The manifest.json of `--form split`
    Manifest,
    /// What `run --json` prints
    Run,
    /// What `sweep --json` prints
    Sweep,
    /// What `compare --json` prints
    Comparison,
    /// System files, for editors that complete TOML
    System,
}

pub fn run(args: Args) -> Result<()> {
    let schema = match args.format {
        Format::Plan => serde_json::to_string_pretty(&schema_for!(Plan))?,
        Format::Explanation => serde_json::to_string_pretty(&schema_for!(crate::Explanation))?,
        Format::OpsExplanation => serde_json::to_string_pretty(&schema_for!(crate::OpsExplanation))?,
        Format::Inspection => serde_json::to_string_pretty(&schema_for!(Inspection))?,
        Format::Manifest => serde_json::to_string_pretty(&schema_for!(Manifest))?,
        Format::Run => serde_json::to_string_pretty(&schema_for!(crate::RunReport))?,
        Format::Sweep => serde_json::to_string_pretty(&schema_for!(crate::plan::Sweep))?,
        Format::Comparison => serde_json::to_string_pretty(&schema_for!(crate::plan::Comparison))?,
        Format::System => crate::targets::json_schema(),
    };
    io::print(&format!("{}\n", schema.trim_end()))
}
