//! The `opsplit` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    opsplit::cli::run(std::env::args_os()).into()
}
