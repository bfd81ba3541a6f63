//! Does work away from the interpreter, so that other threads run and Ctrl-C is heard.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// With the id of the process that made it. rayon's global pool would hang in a forked child, which lacks its
/// threads. It is locked only under the GIL, so never during a fork.
static POOL: Mutex<Option<(u32, ThreadPool)>> = Mutex::new(None);

/// After an interrupt the work goes on unseen, so it should write no file.
pub fn interruptibly<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    wait(py, work, || {
        // The next call is not to wait for this one. A dropped pool's threads end with their work.
        py.check_signals().inspect_err(|_| *POOL.lock().unwrap_or_else(PoisonError::into_inner) = None)
    })
}

/// An interrupt is raised afterwards.
pub fn to_the_end<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    wait(py, work, || Ok(()))
}

fn wait<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
    meanwhile: impl Fn() -> PyResult<()>,
) -> PyResult<T> {
    let (sender, mut receiver) = channel();
    spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work))))?;
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(outcome) => return outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            Err(RecvTimeoutError::Timeout) => meanwhile()?,
            Err(RecvTimeoutError::Disconnected) => unreachable!("the work always answers"),
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> PyResult<()> {
    let (mut held, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    // A parent's pool may hold locks that nobody here will release.
    std::mem::forget(held.take_if(|(owner, _)| *owner != process));
    let (_, pool) = match held.take() {
        Some(own) => held.insert(own),
        None => {
            let pool = ThreadPoolBuilder::new().stack_size(opsplit::cli::STACK_BYTES).build();
            held.insert((process, pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?))
        }
    };
    pool.spawn(work);
    Ok(())
}
