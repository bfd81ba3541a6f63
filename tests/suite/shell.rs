//! The command among a shell's conventions: completions and colour.

use std::process::Command;

use crate::cli::Folder;

#[test]
fn completions_offer_commands_and_flags_but_not_the_worker() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "PowerShell", "elvish"] {
        let script = folder.text(&format!("completions {shell}"));
        assert!(["calibrate", "allow-programs", "json"].iter().all(|word| script.contains(word)), "{shell}");
        assert!(!script.contains(opsplit::runtimes::SUBCOMMAND), "{shell}");
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_a_value() {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(opsplit plan --objective th) COMP_CWORD=3
        _opsplit opsplit th --objective
        echo "${COMPREPLY[*]}""#;
    let output = Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_opsplit")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "throughput\n");
}

#[test]
fn no_color_wins_over_forced_colour() {
    let is_coloured = |words: &[&str], no_color: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opsplit"));
        let output =
            command.args(words).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap();
        output.stdout.iter().chain(&output.stderr).any(|&byte| byte == 0x1b)
    };
    assert!(is_coloured(&["--help"], ""));
    let plan = ["plan", "examples/keypoints.tflite"];
    for words in [&["--help"][..], &["plan", "--wrong"], &["targets", "laptop", "--set", "gpu=1"], &plan] {
        assert!(!is_coloured(words, "1"), "{words:?}");
    }
}
