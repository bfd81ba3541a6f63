//! The multiples that a fit starts from.

use opsplit_targets::{Fitted, Multiple, Runtime, Term};
use strum::VariantArray;

/// Which of a runtime's kernels are slow for their work depends more on its code than on the chip. So a calibration
/// on one CPU lets a few timings from another go a long way.
const ONNX_RUNTIME_CPU: &str = include_str!("onnxruntime-cpu.toml");

/// The runtime's own table if it has one, and else what is known of its kernels.
pub(super) fn table(plugin: &str, runtime: &Runtime) -> Fitted {
    let mut table = match (&runtime.fitted, plugin, runtime.name.as_str()) {
        (Some(own), ..) => own.clone(),
        (None, "cpu", "ONNX Runtime") => {
            toml::from_str(ONNX_RUNTIME_CPU).expect("the built-in table is valid")
        }
        _ => Fitted::default(),
    };
    let all = table.0.entry(Fitted::ALL.to_owned()).or_default();
    for &term in Term::VARIANTS.iter().filter(|term| term.is_optional()) {
        all.entry(term).or_insert(Multiple::near(term.typical()));
    }
    table
}
