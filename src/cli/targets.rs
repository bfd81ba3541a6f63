//! `opsplit targets`

use crate::System;
use crate::report::Align::Left;
use crate::report::table;
use crate::targets::{Listing, catalogue};
use anyhow::Result;
use serde::Serialize;

use super::io;

/// List the built-in systems, or print one as TOML to save and edit
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit targets
  opsplit targets laptop > mine.toml
  opsplit targets mine.toml --set gpu.memory.bandwidth=2x")]
pub struct Args {
    /// A built-in system, or a file to check and print with everything that it extends
    #[arg(value_name = "NAME|FILE")]
    system: Option<String>,
    /// Change a field first
    #[arg(long, value_name = "KEY=VALUE", requires = "system")]
    set: Vec<String>,
}

#[derive(Serialize)]
struct Catalogue {
    systems: Vec<Listing>,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let Some(name) = args.system else {
        return io::show(&Catalogue { systems: catalogue()? }, json, listing);
    };
    let system = System::load(&name, &args.set)?;
    crate::hardware::check(&system)?;
    io::show(&system, json, System::to_toml)
}

fn listing(catalogue: &Catalogue) -> String {
    let rows = catalogue.systems.iter().map(|system| {
        let costs = if system.validated.is_some() { "validated" } else { "spec sheets" };
        vec![system.name.clone(), system.devices.join(", "), costs.to_owned(), system.description.clone()]
    });
    table(&[("system", Left), ("devices", Left), ("costs", Left), ("", Left)], rows) + "\n"
}
