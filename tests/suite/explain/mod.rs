//! `opsplit explain`. Each figure is checked against a plan that is made apart from it.

mod advice;
mod models;
mod ops;
mod situations;

use opsplit::formats::fixtures;
use opsplit::graph::{Dialect, Model};
use opsplit::plan::{Advice, AdviceKind};
use opsplit::{Explanation, OpsExplanation, Plan};

use crate::cli::Folder;
use crate::common::assert_close;

/// A model in a file, and the flags to plan it with.
struct Subject {
    folder: Folder,
    file: &'static str,
    flags: String,
}

impl Subject {
    fn new(model: &Model, flags: &str) -> Self {
        let folder = Folder::new();
        let (file, bytes) = match model.dialect {
            Dialect::Onnx => ("m.onnx", fixtures::onnx(model)),
            _ => ("m.tflite", fixtures::tflite(model)),
        };
        folder.write(file, bytes);
        Self { folder, file, flags: flags.to_owned() }
    }

    fn words(&self, command: &str, more: &str) -> String {
        format!("{command} {} {} {more}", self.file, self.flags).trim().to_owned()
    }

    #[track_caller]
    fn plan(&self, more: &str) -> Plan {
        serde_json::from_value(self.folder.json(&self.words("plan", more))).unwrap()
    }

    #[track_caller]
    fn ms(&self, more: &str) -> f64 {
        self.plan(more).objective_ms()
    }

    #[track_caller]
    fn text(&self, command: &str, more: &str) -> String {
        self.folder.text(&self.words(command, more))
    }

    /// Checks what holds of every explanation: its order, and that its flags give its figures.
    #[track_caller]
    fn explain(&self) -> Explanation {
        let explanation: Explanation =
            serde_json::from_value(self.folder.json(&self.words("explain", ""))).unwrap();
        assert_close(explanation.plan_ms, self.ms(""));
        assert!(explanation.advice.is_sorted_by(|a, b| a.saved_ms >= b.saved_ms));
        for advice in &explanation.advice {
            assert!(advice.saved_ms > 0.0, "{advice:?}");
            assert_close(advice.after_ms + advice.saved_ms, advice.before_ms);
            let replaces_own = advice.kind == AdviceKind::UsePlan && self.flags.contains("--policy");
            if !advice.flags.is_empty() && !replaces_own {
                assert_close(advice.after_ms, self.ms(&advice.flags.join(" ")));
            }
        }
        explanation
    }

    #[track_caller]
    fn explain_ops(&self, selector: &str) -> OpsExplanation {
        serde_json::from_value(self.folder.json(&self.words("explain", selector))).unwrap()
    }
}

fn find(explanation: &Explanation, kind: AdviceKind) -> Option<&Advice> {
    explanation.advice.iter().find(|advice| advice.kind == kind)
}

#[track_caller]
fn advised(explanation: &Explanation, kind: AdviceKind) -> &Advice {
    find(explanation, kind).unwrap_or_else(|| panic!("no {kind:?} in {:#?}", explanation.advice))
}

fn on_device(plan: &Plan, device: &str) -> Vec<usize> {
    (0..plan.ops.len()).filter(|&op| plan.ops[op].device.as_deref() == Some(device)).collect()
}
