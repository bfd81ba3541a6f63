//! The `opsplit` command.

use std::process::ExitCode;

use opsplit::cli::{Launcher, run};

fn main() -> ExitCode {
    // Windows' shells leave `*.onnx` for the program to expand.
    run(wild::args_os().collect(), &Launcher::default()).into()
}
