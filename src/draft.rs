//! The hidden folder in which an output is written. It goes when the work ends, fails or is interrupted.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// The drafts that exist. Whoever makes, finishes or removes one holds the lock throughout.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static HANDLES_SIGNALS: AtomicBool = AtomicBool::new(false);

fn folders() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has Ctrl-C and the like remove the drafts before they end the process. Signals belong to the program, so
/// only the command asks for this.
pub(crate) fn remove_on_interrupt() {
    HANDLES_SIGNALS.store(true, Ordering::Relaxed);
}

/// Holds what is being written, and what that replaces.
pub(crate) struct Draft {
    folder: PathBuf,
    /// Named like the output, since a model refers to its data file by name.
    pub new: PathBuf,
    pub old: PathBuf,
}

impl Draft {
    pub fn beside(path: &Path) -> io::Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::Error::other("the path must end in a name"));
        };
        if !parent.join(".").is_dir() {
            return Err(io::Error::other(format!("there is no folder {}", parent.display())));
        }
        // A move would put a file in the place of a device or a pipe.
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Err(io::Error::other("it exists, and is neither a file nor a folder"));
        }
        if HANDLES_SIGNALS.load(Ordering::Relaxed) {
            static WATCH: Once = Once::new();
            // Without a handler, outputs are still whole or absent.
            WATCH.call_once(|| drop(watch()));
        }
        let mut folders = folders();
        let folder = tempfile::Builder::new().prefix(".opsplit-").tempdir_in(parent)?.keep();
        folders.push(folder.clone());
        let old = folder.join(if name == "old" { "older" } else { "old" });
        Ok(Self { new: folder.join(name), old, folder })
    }

    /// Makes every move, or takes back those that were made. An interrupt waits for it.
    pub fn finish(&self, moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
        let _held = folders();
        for (done, (from, to)) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from))?;
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut folders = folders();
        folders.retain(|folder| *folder != self.folder);
        remove(&self.folder);
    }
}

/// An interrupted writer may still be adding files.
fn remove(folder: &Path) {
    const TRIES: usize = 100;
    let has_grown =
        || fs::remove_dir_all(folder).is_err_and(|error| error.kind() == ErrorKind::DirectoryNotEmpty);
    (0..TRIES).all(|_| has_grown());
}

/// Keeps the lock, so that nothing is made or moved before the process ends.
fn remove_all_for_good() {
    let folders = folders();
    folders.iter().for_each(|folder| remove(folder));
    std::mem::forget(folders);
}

#[cfg(unix)]
fn watch() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

    // The thread comes first: a handler that nobody listens to would swallow Ctrl-C.
    let mut signals = signal_hook::iterator::Signals::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new().spawn(move || {
        // Past a limit on file size the write then fails, as on a full disk.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            remove_all_for_good();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    let mut watched = [SIGHUP, SIGINT, SIGTERM, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal));
    watched.try_for_each(|signal| handle.add_signal(signal))
}

/// As under `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn watch() -> io::Result<()> {
    let stop = || {
        remove_all_for_good();
        std::process::exit(130)
    };
    ctrlc::set_handler(stop).map_err(io::Error::other)
}
