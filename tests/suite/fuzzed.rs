//! The fuzz targets, on their seeds and a few mutants of each. `findings.rs` has what longer runs found.

#[path = "../../fuzz/src/harness/mod.rs"]
mod harness;

use fastrand::Rng;

use harness::{Reader, Rig, mutate};

const MUTANTS: u64 = 40;

#[test]
fn seeds_are_read_and_their_mutants_survived() {
    let rig = Rig::new();
    for reader in [Reader::Tflite, Reader::Onnx, Reader::Mlir, Reader::Target, Reader::Problem, Reader::Plan]
    {
        let seeds = rig.seeds(reader);
        let read = |seed: u64| {
            let rng = &mut Rng::with_seed(seed);
            mutate(reader, rng.choice(&seeds)?, rng).filter(|mutant| rig.exercise(reader, mutant))
        };
        assert!((0..MUTANTS).filter_map(read).count() > 0, "no mutant got past the {reader} reader");
    }
}
