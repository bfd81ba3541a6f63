//! The child process, seen from its parent.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Instant;

use super::Config;
use super::protocol::{FOLDER_VARIABLE, PROGRESS, REPLIED};
use crate::Adapter;
use crate::drivers::adapter_in_log;

const LONGEST_LINE: u64 = 1000;
const KEPT_LINES: usize = 6;
/// The starts of lines that LiteRT prints when all is well.
const ROUTINE: [&str; 5] =
    ["INFO", "I0000", "WARNING: [npu_registry", "WARNING: Logging before", "Warning: max"];

pub struct Process {
    child: Child,
    lines: Receiver<String>,
    /// The last lines that the runtime printed for this request, other than routine ones.
    log: VecDeque<String>,
    /// The one that the runtime said it chose.
    pub adapter: Option<Adapter>,
}

/// Why no reply came. The process is of no further use.
pub enum Stop {
    Exited(String),
    Silent,
    SoftwareAdapter(String),
}

impl Process {
    pub fn start(config: &Config, folder: &Path) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&config.program);
        command.args(&config.arguments).env(FOLDER_VARIABLE, folder).env("ORT_DISABLE_TELEMETRY", "1");
        // The plugin then lists a software adapter, so that the driver can refuse it by name.
        command.env("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");
        // Ctrl-C then ends only the parent, and the worker lives to remove the folder.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
        }
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (sender, lines) = mpsc::sync_channel(1024);
        std::thread::spawn(move || forward_lines(reader, &sender));
        Ok(Self { child, lines, log: VecDeque::new(), adapter: None })
    }

    /// Announces a request, and waits for the reply to be announced.
    pub fn ring(&mut self, config: &Config) -> Result<(), Stop> {
        self.log.clear();
        // If this fails the worker is dead, and its output ends.
        let _ = self.child.stdin.as_mut().expect("piped").write_all(b"\n");
        let mut since = Instant::now();
        loop {
            let left = config.timeout.checked_sub(since.elapsed()).ok_or(Stop::Silent)?;
            match self.lines.recv_timeout(left) {
                Ok(line) if line == REPLIED => return Ok(()),
                Ok(line) if line == PROGRESS => since = Instant::now(),
                Ok(line) => self.note(line, config)?,
                Err(RecvTimeoutError::Timeout) => return Err(Stop::Silent),
                Err(RecvTimeoutError::Disconnected) => return Err(Stop::Exited(self.end())),
            }
        }
    }

    fn note(&mut self, line: String, config: &Config) -> Result<(), Stop> {
        if let Some(adapter) = adapter_in_log(&line) {
            if adapter.is_software && !config.allow_software_gpu {
                return Err(Stop::SoftwareAdapter(adapter.name));
            }
            self.adapter = Some(adapter);
        }
        if !line.is_empty() && !ROUTINE.iter().any(|start| line.starts_with(start)) {
            self.log.drain(..self.log.len().saturating_sub(KEPT_LINES - 1));
            self.log.push_back(line);
        }
        Ok(())
    }

    /// Indented lines to append to a message.
    pub fn log(&self) -> String {
        self.log.iter().map(|line| format!("\n  {line}")).collect()
    }

    /// How the process ended. One that is already dying keeps its own status.
    fn end(&mut self) -> String {
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

fn forward_lines(pipe: PipeReader, lines: &SyncSender<String>) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    while matches!(pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line), Ok(1..))
        && lines.send(String::from_utf8_lossy(&line).trim().to_owned()).is_ok()
    {
        line.clear();
    }
}
