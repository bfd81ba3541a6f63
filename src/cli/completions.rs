//! `opsplit completions`

use anyhow::Result;
use clap::Command;
use clap_complete::{Generator, Shell};

use super::io;

/// Print a script that completes opsplit's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opsplit completions bash > ~/.opsplit.bash   # and `source ~/.opsplit.bash` in ~/.bashrc
  opsplit completions zsh > ~/.opsplit.zsh     # likewise, after `compinit` in ~/.zshrc")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, whole: Command) -> Result<()> {
    // The generators would offer hidden subcommands too.
    let mut shown = Command::new("opsplit")
        .bin_name("opsplit")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    shown.build();
    io::to_stdout(|out| args.shell.try_generate(&shown, out))
}
