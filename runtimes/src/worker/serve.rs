//! The child process, seen from inside.

use std::collections::HashMap;
use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::protocol::{self, Reply, Request};
use crate::drivers::{Chain, Driver, SoftwareAdapter, Stock};
use crate::{Repeating, Tensor, Times, Timing};

/// Progress is reported no more often, so that the parent's waking does not disturb short runs.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// Serves the [`crate::Worker`] that started this process, and ends the process when that worker is gone.
/// It returns only with an error.
pub fn serve() -> io::Error {
    serve_with(Stock::default())
}

pub(super) fn serve_with(driver: impl Driver) -> io::Error {
    let is_ours = |folder: &PathBuf| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(protocol::FOLDER_PREFIX))
    };
    let Some(folder) = std::env::var_os(protocol::FOLDER_VARIABLE).map(PathBuf::from).filter(is_ours) else {
        return io::Error::other("a worker is started by `opsplit run`, not by hand");
    };
    let (bell, rings) = mpsc::channel();
    let watched = folder.clone();
    // This thread sees the parent go even while a runtime hangs.
    std::thread::spawn(move || {
        while matches!(io::stdin().read_exact(&mut [0]), Ok(())) && bell.send(()).is_ok() {}
        leave(&watched)
    });
    let mut server = Server { driver, sessions: HashMap::new() };
    for () in rings {
        let answer =
            protocol::collect(&folder).map_err(Into::into).and_then(|request| server.answer(request));
        let reply = answer.unwrap_or_else(|error| match error.downcast() {
            Ok(SoftwareAdapter(name)) => Reply::SoftwareAdapter(name),
            Err(error) => Reply::Failed(format!("{error:#}")),
        });
        if let Err(error) = protocol::post(&folder, &reply) {
            return error;
        }
        announce(protocol::REPLIED);
    }
    leave(&folder)
}

#[allow(unsafe_code)]
fn leave(folder: &Path) -> ! {
    unsafe extern "C" {
        /// Unlike `exit`, it runs none of the runtimes' destructors, which can hang.
        safe fn _exit(status: c_int) -> !;
    }
    let _ = std::fs::remove_dir_all(folder);
    _exit(0)
}

/// One write, on a line of its own whatever a runtime has printed before.
fn announce(marker: &str) {
    let _ = io::stderr().write_all(format!("\n{marker}\n").as_bytes());
}

struct Server<D> {
    driver: D,
    sessions: HashMap<u64, Chain>,
}

impl<D: Driver> Server<D> {
    fn answer(&mut self, request: Request) -> Result<Reply> {
        Ok(match request {
            Request::Load { session, job, setup } => {
                let (chain, loaded) = Chain::load(&mut self.driver, &job, &setup)?;
                self.sessions.insert(session, chain);
                Reply::Loaded(loaded)
            }
            Request::Run { session, inputs, timing } => {
                let (outputs, times) = run(self.session(session)?, &inputs, timing)?;
                Reply::Ran { outputs, times }
            }
            Request::Clock { session, inputs, timing } => {
                let inputs: Option<Vec<_>> = inputs.iter().map(Repeating::in_full).collect();
                let inputs = inputs.context("an input is too large")?;
                Reply::Ran {
                    outputs: Vec::new(),
                    times: run(self.session(session)?, &inputs, Some(timing))?.1,
                }
            }
            Request::Profile { session } => Reply::Profiles(self.session(session)?.profiles()?),
            Request::Unload { session } => {
                self.sessions.remove(&session);
                Reply::Unloaded
            }
        })
    }

    fn session(&mut self, id: u64) -> Result<&mut Chain> {
        self.sessions.get_mut(&id).context("the model was lost in an earlier crash")
    }
}

fn run(
    chain: &mut Chain,
    inputs: &[Tensor],
    timing: Option<Timing>,
) -> Result<(Vec<Option<Tensor>>, Option<Times>)> {
    let mut reported = Instant::now();
    let mut report = || {
        if reported.elapsed() >= PROGRESS_INTERVAL {
            announce(protocol::PROGRESS);
            reported = Instant::now();
        }
    };
    let outputs = chain.run(inputs)?;
    report();
    let times = timing.map(|timing| timing.measure(|| chain.repeat(inputs), report));
    Ok((outputs, times.transpose()?))
}
