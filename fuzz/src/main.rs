//! One libFuzzer binary for every reader; `READER` picks which. `docs/fuzzing.md` says how to run it.

#![no_main]

mod harness;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

use fastrand::Rng;
use harness::{Reader, Rig};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static READER: LazyLock<Reader> = LazyLock::new(|| {
    let name = env::var("READER").unwrap_or_default();
    name.parse().expect("READER must be tflite, onnx, mlir, target, problem or plan")
});
static RIG: LazyLock<Rig> = LazyLock::new(Rig::new);

/// The input under way, and the places that have panicked.
static FINDINGS: Mutex<(Vec<u8>, BTreeSet<String>)> = Mutex::new((Vec::new(), BTreeSet::new()));

fn folder(kind: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(kind).join(READER.to_string());
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn start() {
    for (number, seed) in RIG.seeds(*READER).iter().enumerate() {
        fs::write(folder("corpus").join(format!("seed-{number}")), seed).unwrap();
    }
    // Builds are slow, so one run can gather many faults: the first input for each place that panics.
    if env::var_os("KEEP_GOING").is_some() {
        panic::set_hook(Box::new(|panic| {
            let place = panic.location().unwrap().to_string().replace(['/', '\\', ':'], "-");
            let (input, seen) = &mut *FINDINGS.lock().unwrap();
            if seen.insert(place.clone()) {
                eprintln!("{panic}");
                fs::write(folder("artifacts").join(format!("panic{place}")), input).unwrap();
            }
        }));
    }
}

fuzz_target!(init: start(), |input: &[u8]| {
    FINDINGS.lock().unwrap().0 = input.to_vec();
    // Without `KEEP_GOING`, libFuzzer's own hook ends the process first.
    let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| RIG.exercise(*READER, input)));
});

fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    let rng = &mut Rng::with_seed(seed.into());
    let mutate = || (rng.u8(..4) > 0).then(|| harness::mutate(*READER, &buffer[..length], rng)).flatten();
    match panic::catch_unwind(panic::AssertUnwindSafe(mutate)) {
        Ok(Some(mutant)) if mutant.len() <= most.min(buffer.len()) => {
            buffer[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        _ => fuzzer_mutate(buffer, length, most),
    }
});
