//! The `opsplit` command.

mod calibrate;
mod calibrate_runtime;
mod compare;
mod completions;
mod explain;
mod export;
mod fit;
pub mod flags;
mod inspect;
mod io;
mod launcher;
mod model_args;
mod opt;
mod plan;
mod plan_args;
mod progress;
mod run;
mod runtime_args;
mod schema;
mod simulate;
mod solve;
mod study_file;
mod study_setup;
mod sweep;
mod targets;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

pub use self::io::read_plan;
pub use self::launcher::Launcher;
pub use self::study_file::open_study;

/// Decides where each op of a model should run, and says what that will cost.
#[derive(Parser)]
#[command(version, bin_name = "opsplit")]
#[command(after_help = "Examples:
  opsplit inspect model.tflite
  opsplit plan model.tflite --system android-litert
  opsplit help plan

Exit status: 0 done, 1 bad input or no feasible plan, 2 bad usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document and nothing else
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Plan(plan::Args),
    Explain(explain::Args),
    Export(export::Args),
    Run(run::Args),
    Sweep(sweep::Args),
    Compare(compare::Args),
    Inspect(inspect::Args),
    Targets(targets::Args),
    Opt(opt::Args),
    Calibrate(calibrate::Args),
    Simulate(simulate::Args),
    Fit(fit::Args),
    Solve(solve::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(name = crate::runtimes::SUBCOMMAND, hide = true)]
    Worker,
}

/// What a main thread has on Linux and macOS. The limits on nesting are set for it.
pub const STACK_BYTES: usize = 8 << 20;

/// Runs the command on these words, of which the first is its name, and gives its exit status.
pub fn run(words: Vec<OsString>, launcher: &Launcher) -> u8 {
    if !cfg!(windows) {
        return dispatch(words, launcher);
    }
    // There, a main thread has an eighth of that.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || dispatch(words, launcher)).expect("a thread can start");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn dispatch(words: Vec<OsString>, launcher: &Launcher) -> u8 {
    let Cli { command, json } = Cli::parse_from(words);
    crate::draft::remove_on_interrupt();
    let outcome = match command {
        Command::Plan(args) => plan::run(args, json),
        Command::Explain(args) => explain::run(args, json),
        Command::Export(args) => export::run(args, json),
        Command::Compare(args) => compare::run(args, json),
        Command::Run(args) => run::run(args, json, launcher),
        Command::Sweep(args) => sweep::run(args, json),
        Command::Inspect(args) => inspect::run(args, json),
        Command::Targets(args) => targets::run(args, json),
        Command::Opt(_) if json => Cli::command()
            .error(ErrorKind::ArgumentConflict, "`opt` prints MLIR, so it takes no --json")
            .exit(),
        Command::Opt(args) => opt::run(args),
        Command::Calibrate(args) => calibrate::run(args, json, launcher),
        Command::Simulate(args) => simulate::run(args, json),
        Command::Fit(args) => fit::run(args, json),
        Command::Solve(args) => solve::run(args, json),
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
        Command::Worker => Err(crate::runtimes::serve().into()),
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            io::report(&error);
            1
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_shows_an_example_of_itself() {
        let mut cli = Cli::command().disable_help_subcommand(true);
        cli.build();
        for command in cli.get_subcommands().filter(|command| !command.is_hide_set()) {
            let (name, help) = (command.get_name(), command.clone().render_long_help().to_string());
            let examples = help.split_once("Examples:").unwrap_or_default().1;
            assert!(examples.contains(&format!("  opsplit {name}")), "{name} has no example");
        }
    }
}
