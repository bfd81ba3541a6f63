//! A changed scenario, with the flags that make the same change.

use opsplit_graph::{Dialect, ElementType};
use opsplit_hardware::Lift;
use opsplit_partition::{Annotations, Pin};
use opsplit_rewrites::Rewrite;
use opsplit_targets::{Element, Form, RewriteName, Runtime, Runtimes};

use crate::Scenario;

#[derive(Clone)]
pub(super) struct Change {
    pub scenario: Scenario,
    dialect: Dialect,
    /// `None` once something has changed that no flag can spell.
    flags: Option<Vec<String>>,
}

impl Change {
    pub fn new(scenario: Scenario, dialect: Dialect) -> Self {
        Self { scenario, dialect, flags: Some(Vec::new()) }
    }

    pub fn flags(&self) -> Vec<String> {
        self.flags.clone().unwrap_or_default()
    }

    pub fn lift(&mut self, device: &str, lift: &Lift) {
        let (entry, rules) =
            (key(lift.entry.as_str()), Vec::from_iter(lift.rules.iter().map(|rule| key(rule))));
        let setting = match rules.as_slice() {
            [] => format!("{entry}=true"),
            [rule] => format!("{entry}.{rule}=true"),
            rules => format!("{entry}={{{}=true}}", rules.join("=true,")),
        };
        self.set(device, &format!("support.ops.{setting}"), |runtime| {
            lift.apply(runtime.support.get_or_insert_default());
        });
        let is_unspellable = |name: &str| name.trim() != name || name.contains(['"', '=', '\\']);
        if is_unspellable(lift.entry.as_str()) || lift.rules.iter().any(|rule| is_unspellable(rule)) {
            self.flags = None;
        }
    }

    /// Has a device compute and store `f32` as another type.
    pub fn compute_in(&mut self, device: &str, element: ElementType) {
        self.set(device, &format!("computes_in.f32={element}"), |runtime| {
            runtime.computes_in.insert(Element(ElementType::F32), Element(element));
        });
    }

    pub fn offer_rewrites(&mut self, device: &str, rewrites: &[Rewrite]) {
        let names: Vec<_> = rewrites.iter().map(|rewrite| format!("\"{rewrite}\"")).collect();
        self.set(device, &format!("rewrites=[{}]", names.join(",")), |runtime| {
            runtime.rewrites = rewrites.iter().copied().map(RewriteName).collect();
        });
    }

    pub fn split_files(&mut self) {
        self.scenario.system.form = Form::Split;
        self.add(&["--set", "form=split"]);
    }

    pub fn pin(&mut self, pin: Pin) {
        // As one word, in case the name starts with a hyphen.
        match pin.ops.starts_with('-') {
            true => self.add(&[&format!("--pin={pin}")]),
            false => self.add(&["--pin", &pin.to_string()]),
        }
        self.scenario.request.pins.push(pin);
    }

    pub fn ignore_annotations(&mut self) {
        self.scenario.request.annotations = Annotations::Ignored;
        self.add(&["--ignore-annotations"]);
    }

    pub fn accelerators(&mut self, count: usize) {
        self.scenario.accelerators = Some(count);
        self.add(&["--accelerators", &count.to_string()]);
    }

    /// Changes the runtime that a device has for the model.
    fn set(&mut self, device: &str, setting: &str, change: impl FnOnce(&mut Runtime)) {
        let runtimes = &mut self.scenario.system.devices[device].runtime;
        let format = runtimes.pick(self.dialect).map_or(Runtimes::key(self.dialect), |(format, _)| format);
        runtimes.pick_mut(self.dialect).map(change);
        self.add(&["--set", &format!("{device}.runtime.{format}.{setting}")]);
    }

    fn add(&mut self, words: &[&str]) {
        self.flags.iter_mut().for_each(|flags| flags.extend(words.iter().map(|&word| word.to_owned())));
    }
}

/// A name as one part of a TOML key.
fn key(name: &str) -> String {
    let is_bare = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if is_bare { name.to_owned() } else { format!("\"{name}\"") }
}
