//! The JSON format of `opsplit solve`: a problem with the user's own costs in nanoseconds.

use serde::Deserialize;
use smallvec::SmallVec;

use crate::{Conflict, Device, Error, Memory, Problem, Room, Tensor, Unit, Weight, check_size};

const VERSION: u32 = 1;

/// A fault in a problem file, or the reason that it has no plan, in the file's own terms.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

macro_rules! fail {
    ($($cause:tt)+) => {
        return Err(FileError(format!($($cause)+)))
    };
}

/// A parsed problem file. Op `i` is unit `i`.
#[derive(Clone, Debug)]
pub struct ProblemFile {
    pub problem: Problem,
    pub memory: Memory,
    pub device_names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a problem: an object with devices, links, tensors, ops and outputs"
)]
struct RawProblem {
    version: Option<u32>,
    devices: Vec<RawDevice>,
    links: Vec<RawLink>,
    tensors: Vec<RawTensor>,
    ops: Vec<RawOp>,
    outputs: Vec<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a device: an object with name and launch_ns")]
struct RawDevice {
    name: String,
    launch_ns: i64,
    max_partitions: Option<i64>,
    capacity_bytes: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a link: an object with from, to, latency_ns and gb_per_s")]
struct RawLink {
    from: i64,
    to: i64,
    latency_ns: i64,
    gb_per_s: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a tensor: an object with bytes")]
struct RawTensor {
    bytes: i64,
    #[serde(default)]
    constant: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an op: an object with cost_ns, inputs and outputs")]
struct RawOp {
    cost_ns: SmallVec<[Option<i64>; 4]>,
    inputs: SmallVec<[i64; 3]>,
    outputs: SmallVec<[i64; 2]>,
}

impl ProblemFile {
    pub fn parse(text: &str) -> Result<Self, FileError> {
        let raw: RawProblem = serde_json::from_str(text).map_err(|error| {
            FileError(error.to_string().replace("expected i64", "expected a 64-bit integer"))
        })?;
        if let Some(version) = raw.version.filter(|&version| version != VERSION) {
            fail!("version is {version}, but only version {VERSION} can be read");
        }
        let devices = devices(&raw.devices)?;
        check_size(raw.tensors.len(), devices.len()).map_err(|error| FileError(error.to_string()))?;
        let mut tensors = tensors(&raw.tensors, &links(&raw)?)?;
        let units = units(raw.ops, devices.len(), &mut tensors)?;
        for &output in &raw.outputs {
            let tensor = index(output, tensors.len(), "tensor", || "outputs".into())?;
            tensors[tensor].is_output = true;
        }
        let memory = memory(&raw.devices, &raw.tensors, &mut tensors)?;
        let device_names = raw.devices.into_iter().map(|device| device.name).collect();
        Ok(Self { problem: Problem { devices, units, tensors, ..Problem::default() }, memory, device_names })
    }

    /// Puts the solver's reason in the file's terms.
    pub fn explain(&self, error: &Error) -> FileError {
        let within = |device: usize, limit| {
            format!("keeps device {:?} within its max_partitions of {limit}", self.device_names[device])
        };
        FileError(match *error {
            Error::Infeasible(Conflict::Limit { device, limit, unit }) => {
                let cause = unit.map(|op| format!(": ops[{op}] runs nowhere else, and needs one more"));
                format!("no plan {}{}", within(device, limit), cause.unwrap_or_default())
            }
            Error::NotFound { device, limit } => {
                format!("no plan was found that {}, though one may exist", within(device, limit))
            }
            _ => error.to_string(),
        })
    }
}

fn index(value: i64, count: usize, kind: &str, place: impl Fn() -> String) -> Result<usize, FileError> {
    match usize::try_from(value) {
        Ok(index) if index < count => Ok(index),
        _ => fail!("{} names {kind} {value}, but the file lists {count}, numbered from 0", place()),
    }
}

fn non_negative(value: i64, place: impl Fn() -> String) -> Result<i64, FileError> {
    if value < 0 {
        fail!("{} is {value}, but cannot be negative", place());
    }
    Ok(value)
}

fn devices(raw: &[RawDevice]) -> Result<Vec<Device>, FileError> {
    if raw.is_empty() {
        fail!("devices is empty, but must list at least the host");
    }
    let mut named = std::collections::BTreeMap::new();
    let device = |(at, device): (usize, _)| {
        let &RawDevice { ref name, launch_ns, max_partitions, .. } = device;
        if name.trim().is_empty() {
            fail!("devices[{at}].name is empty");
        }
        if let Some(first) = named.insert(name, at) {
            fail!("devices[{first}] and devices[{at}] are both named {name:?}");
        }
        let limit =
            max_partitions.map(|limit| non_negative(limit, || format!("devices[{at}].max_partitions")));
        Ok(Device {
            launch: non_negative(launch_ns, || format!("devices[{at}].launch_ns"))?,
            max_partitions: limit.transpose()?.map(|limit| u32::try_from(limit).unwrap_or(u32::MAX)),
        })
    };
    raw.iter().enumerate().map(device).collect()
}

/// The link at `from * devices + to`; `None` from a device to itself.
fn links(raw: &RawProblem) -> Result<Vec<Option<&RawLink>>, FileError> {
    let count = raw.devices.len();
    let mut links = std::collections::BTreeMap::new();
    for (at, link) in raw.links.iter().enumerate() {
        let from = index(link.from, count, "device", || format!("links[{at}].from"))?;
        let to = index(link.to, count, "device", || format!("links[{at}].to"))?;
        non_negative(link.latency_ns, || format!("links[{at}].latency_ns"))?;
        if link.gb_per_s <= 0 {
            fail!("links[{at}].gb_per_s is {}, but must be positive", link.gb_per_s);
        }
        if from == to {
            fail!("links[{at}] joins device {from} to itself");
        }
        if links.insert((from, to), link).is_some() {
            fail!("links[{at}] repeats the link from device {from} to device {to}");
        }
    }
    let link = |(from, to): (usize, usize)| match links.get(&(from, to)) {
        None if from != to => {
            let (source, target) = (&raw.devices[from].name, &raw.devices[to].name);
            fail!("links has no entry from device {from} ({source:?}) to device {to} ({target:?})")
        }
        link => Ok(link.copied()),
    };
    (0..count).flat_map(|from| (0..count).map(move |to| (from, to))).map(link).collect()
}

fn tensors(raw: &[RawTensor], links: &[Option<&RawLink>]) -> Result<Vec<Tensor>, FileError> {
    let mut tensors = Vec::with_capacity(raw.len());
    for (at, tensor) in raw.iter().enumerate() {
        let bytes = non_negative(tensor.bytes, || format!("tensors[{at}].bytes"))?;
        let price = |link: &RawLink| link.latency_ns.saturating_add(bytes / link.gb_per_s);
        tensors.push(Tensor {
            copy: links.iter().map(|link| link.map_or(0, price)).collect(),
            ..Tensor::default()
        });
    }
    Ok(tensors)
}

/// Takes the constants' readers out of `tensors`, as constants are never copied during a run.
fn memory(devices: &[RawDevice], raw: &[RawTensor], tensors: &mut [Tensor]) -> Result<Memory, FileError> {
    let mut memory = Memory::default();
    for (at, device) in devices.iter().enumerate() {
        let capacity = device
            .capacity_bytes
            .map(|bytes| non_negative(bytes, || format!("devices[{at}].capacity_bytes")));
        memory
            .rooms
            .push(Room { capacity: capacity.transpose()?.map(i64::unsigned_abs), streams_beyond: None });
    }
    for (at, (raw, tensor)) in raw.iter().zip(tensors).enumerate() {
        let bytes = raw.bytes.unsigned_abs();
        if raw.constant {
            if let Some(op) = tensor.producer {
                fail!("tensors[{at}] is a constant, but ops[{op}] produces it");
            }
            memory.weights.push(Weight { bytes, readers: std::mem::take(&mut tensor.readers) });
        }
        memory.tensor_bytes.push(bytes);
    }
    Ok(memory)
}

fn units(ops: Vec<RawOp>, devices: usize, tensors: &mut [Tensor]) -> Result<Vec<Unit>, FileError> {
    let mut units = Vec::with_capacity(ops.len());
    for (at, op) in (0u32..).zip(ops) {
        if op.cost_ns.len() != devices {
            fail!(
                "ops[{at}].cost_ns needs one entry for each of {devices} devices, but has {}",
                op.cost_ns.len()
            );
        }
        if op.cost_ns.iter().all(Option::is_none) {
            fail!("ops[{at}] can run on no device: every entry of its cost_ns is null");
        }
        for (device, cost) in op.cost_ns.iter().enumerate() {
            non_negative(cost.unwrap_or(0), || format!("ops[{at}].cost_ns[{device}]"))?;
        }
        for &input in &op.inputs {
            let tensor = index(input, tensors.len(), "tensor", || format!("ops[{at}].inputs"))?;
            let readers = &mut tensors[tensor].readers;
            if readers.last() != Some(&at) {
                readers.push(at);
            }
        }
        for &output in &op.outputs {
            let tensor = index(output, tensors.len(), "tensor", || format!("ops[{at}].outputs"))?;
            let tensor = &mut tensors[tensor];
            if let Some(first) = tensor.producer.replace(at) {
                fail!("tensor {output} is produced twice: by ops[{first}] and by ops[{at}]");
            }
            if let Some(reader) = tensor.readers.first() {
                fail!(
                    "ops[{reader}] reads tensor {output} before ops[{at}] produces it: \
                     ops must be in a topological order, with no cycle"
                );
            }
        }
        units.push(Unit { cost: op.cost_ns });
    }
    Ok(units)
}
