//! A full disk, a closed pipe and a signal each leave the earlier output, and nothing else.
#![cfg(unix)]

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::cli::Folder;
use crate::export_files::names;

/// The command, after a line of shell that sets the scene.
pub fn after(folder: &Folder, scene: &str, words: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{scene}; exec \"$0\" {words}"), env!("CARGO_BIN_EXE_opsplit")]);
    command.current_dir(folder.path());
    command
}

#[test]
fn a_full_disk_leaves_the_earlier_output() {
    let folder = Folder::new();
    folder.text("plan example.tflite -o plan.json");
    for (words, output) in [
        ("plan example.tflite -o", "out.json"),
        ("plan example.tflite -o", "out.tflite"),
        ("plan example.tflite -o", "out.mlir"),
        ("plan example.tflite --form split -o", "parts"),
        ("opt example.tflite -o", "out.mlir"),
        ("simulate plan.json --requests 100 --trace", "out.json"),
    ] {
        let words = format!("{words} {output}");
        folder.text(&words);
        let state = || (names(&folder, "."), fs::read(folder.path().join(output)).ok());
        let before = state();
        let ended = after(&folder, "ulimit -f 1", &words).output().unwrap();
        let message = String::from_utf8(ended.stderr).unwrap();
        assert!(
            message.starts_with(&format!("error: cannot write {output}: ")) && message.contains("too large"),
            "{message}"
        );
        assert_eq!((ended.status.code(), state()), (Some(1), before), "{words}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_standard_output_is_an_error() {
    let ended = after(&Folder::new(), "exec >/dev/full", "plan example.tflite").output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8(ended.stderr).unwrap().contains("cannot write to standard output"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    for words in [
        "plan example.tflite --ops",
        "inspect example.tflite --json",
        "opt example.tflite",
        "targets",
        "schema plan",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = after(&folder, ":", words).stdout(writer).output().unwrap();
        assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()), "{words}");
    }
}

#[test]
fn a_pipe_is_not_replaced_by_a_file() {
    let folder = Folder::new();
    let ended = after(&folder, "mkfifo out.json", "plan example.tflite -o out.json").output().unwrap();
    assert!(String::from_utf8(ended.stderr).unwrap().contains("neither a file nor a folder"));
    assert!(!folder.path().join("out.json").is_file());
}

/// Signals a command while its draft exists, and gives the signal that ended it.
fn interrupt(folder: &Folder, scene: &str, signal: &str) -> Option<i32> {
    // The trace takes seconds to write.
    let words = "simulate plan.json --requests 100000 --trace trace.json";
    let mut child = after(folder, scene, words).stdout(Stdio::null()).spawn().unwrap();
    while !names(folder, ".").iter().any(|name| name.starts_with(".opsplit-")) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it could be interrupted");
        std::thread::sleep(Duration::from_millis(1));
    }
    let kills = signal.split(' ').map(|signal| format!("kill -s {signal} {};", child.id()));
    assert!(Command::new("sh").args(["-c", &kills.collect::<String>()]).status().unwrap().success());
    child.wait().unwrap().signal()
}

#[test]
fn a_signal_leaves_the_earlier_output_and_no_draft() {
    let folder = Folder::new();
    folder.text("plan example.tflite -o plan.json");
    folder.write("trace.json", "earlier");
    let before = names(&folder, ".");
    // Whatever started the tests may have had them ignore a signal, which the command then ignores too.
    let is_heard = |signal: &str| {
        Command::new("sh").args(["-c", &format!("kill -s {signal} $$")]).status().unwrap().signal()
    };
    let heard =
        ["INT", "TERM", "HUP"].into_iter().filter_map(|signal| Some((":", signal, is_heard(signal)?)));
    for (scene, signals, fatal) in heard.chain([("trap '' HUP", "HUP TERM", 15)]) {
        assert_eq!(interrupt(&folder, scene, signals), Some(fatal), "{signals}");
        assert_eq!((names(&folder, "."), folder.read("trace.json")), (before.clone(), "earlier".into()));
    }
}
