//! Finds the ops that each pin names.

use std::collections::hash_map::Entry;

use opsplit_costs::CostTable;
use opsplit_graph::{EntityRef, FuncId, Model, OpId};
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::annotations::{device_label, device_labelled};
use crate::context::{OpRef, device_named};
use crate::{Annotations, Error, Pin, Request};

pub(crate) struct Pins {
    /// With the next two, what they were resolved from.
    asked: Vec<Pin>,
    annotations: Annotations,
    devices: Vec<String>,
    by_op: FxHashMap<OpRef, Pinned>,
}

#[derive(Clone)]
pub(crate) struct Pinned {
    pub device: usize,
    /// The pin, worded for an error message.
    pub origin: std::sync::Arc<str>,
}

impl Pins {
    pub fn resolve(
        model: &Model,
        entry: FuncId,
        table: &CostTable,
        request: &Request,
    ) -> Result<Self, Error> {
        let mut pins = Self {
            asked: request.pins.clone(),
            annotations: request.honoured_annotations().clone(),
            devices: table.devices.iter().map(|device| device.name.clone()).collect(),
            by_op: FxHashMap::default(),
        };
        for pin in &request.pins {
            let device = device_named(table, &pin.device)?;
            let pinned = Pinned { device, origin: format!("the pin `{pin}`").into() };
            for op in select(model, entry, pin)? {
                pins.add(model, op, &pinned)?;
            }
        }
        pins.add_annotations(model, table, request.honoured_annotations())?;
        Ok(pins)
    }

    pub fn are_for(&self, table: &CostTable, request: &Request) -> bool {
        self.asked == request.pins
            && self.annotations == *request.honoured_annotations()
            && table.devices.iter().map(|device| &device.name).eq(&self.devices)
    }

    fn add_annotations(
        &mut self,
        model: &Model,
        table: &CostTable,
        source: &Annotations,
    ) -> Result<(), Error> {
        let mut known = FxHashMap::default();
        for at in every_op(model) {
            let Some((key, label)) = device_label(&model.functions[at.function], at.op_in(model), source)
            else {
                continue;
            };
            let pinned = match known.entry((key, label)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let device = device_labelled(table, label).map_err(|cause| Error::BadAnnotation {
                        op: at.describe(model),
                        cause: cause.into(),
                    })?;
                    let origin = format!("the annotation `{key} = {label}` (see --ignore-annotations)");
                    entry.insert(Pinned { device, origin: origin.into() })
                }
            };
            self.add(model, at, pinned)?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.by_op.is_empty()
    }

    pub fn get(&self, op: OpRef) -> Option<&Pinned> {
        self.by_op.get(&op)
    }

    fn add(&mut self, model: &Model, op: OpRef, pinned: &Pinned) -> Result<(), Error> {
        let first = self.by_op.entry(op).or_insert_with(|| pinned.clone());
        if first.device == pinned.device {
            return Ok(());
        }
        let (first, second) = (first.origin.to_string(), pinned.origin.to_string());
        Err(Error::ConflictingPins { op: op.describe(model), first, second })
    }
}

fn every_op(model: &Model) -> impl Iterator<Item = OpRef> {
    model.functions.iter().flat_map(|(function, body)| body.ops.keys().map(move |op| OpRef { function, op }))
}

/// An op's exact name comes first, so that no name is mistaken for a pattern or a prefix.
pub(crate) fn select(model: &Model, entry: FuncId, pin: &Pin) -> Result<Vec<OpRef>, Error> {
    let ops = || every_op(model);
    let name = |at: OpRef| at.op_in(model).name.as_str();
    let exact: Vec<OpRef> = ops().filter(|&at| name(at) == pin.ops).collect();
    if !exact.is_empty() {
        return Ok(exact);
    }

    let (prefix, rest) = pin.ops.split_once(':').unwrap_or_default();
    let (pattern, matcher, key): (&str, _, &dyn Fn(OpRef) -> _) = match prefix.to_lowercase().as_str() {
        "index" => {
            let op = rest.trim().parse().ok().filter(|&index| index < model.functions[entry].ops.len());
            let found = op.map(|index| vec![OpRef { function: entry, op: OpId::new(index) }]);
            return found.ok_or(Error::UnmatchedPin { pin: pin.to_string(), similar: None });
        }
        "type" => (rest, Letters::AnyCase, &|at| at.op_in(model).type_name.as_str()),
        "function" => (rest, Letters::Exact, &|at| model.functions[at.function].name.as_str()),
        _ => (&pin.ops, Letters::Exact, &name),
    };
    let glob = match matcher {
        Letters::Exact => WildMatch::new(pattern),
        Letters::AnyCase => WildMatch::new_case_insensitive(pattern),
    };
    let found: Vec<OpRef> = ops().filter(|&at| glob.matches(key(at))).collect();
    if found.is_empty() {
        let prefix = &pin.ops[..pin.ops.len() - pattern.len()];
        let similar = opsplit_graph::closest(pattern, ops().map(key)).map(|name| format!("{prefix}{name}"));
        return Err(Error::UnmatchedPin { pin: pin.to_string(), similar });
    }
    Ok(found)
}

enum Letters {
    Exact,
    AnyCase,
}
