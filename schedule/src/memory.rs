//! What a plan keeps on each device.

use opsplit_plan::Objective;
use opsplit_solver::{Partition, Room};
use smallvec::SmallVec;

use crate::Job;
use crate::staging::Staging;

/// One device's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The weights that stay on it.
    pub weights: u64,
    pub streamed: u64,
    /// The most that is live at once.
    pub activations: u64,
}

impl Usage {
    pub fn excess(&self, room: &Room) -> u64 {
        let used = self.weights.saturating_add(self.activations);
        room.capacity.map_or(0, |capacity| used.saturating_sub(capacity))
    }
}

/// Each device's memory under a valid plan, whose partitions run their units in ascending order.
///
/// In sequence, a copy is made just before the first partition that needs it. Devices that work at once keep no
/// common order, so under `overlap` both ends of a copy are held throughout. A pipeline holds two of every tensor
/// that leaves its partition: one being written and one being read.
pub fn usage(job: &Job, objective: Objective, partitions: &[Partition]) -> Vec<Usage> {
    staged_usage(job, objective, &Staging::new(job.units(), partitions))
}

/// Whether any plan could overflow a device.
pub(crate) fn can_overflow(job: &Job) -> bool {
    let memory = job.memory;
    let weights = memory
        .weights
        .iter()
        .map(|weight| weight.bytes)
        .chain(memory.scratch.iter().map(|&(_, bytes)| bytes));
    let all = weights
        .chain(memory.tensor_bytes.iter().map(|bytes| bytes.saturating_mul(2)))
        .fold(0, u64::saturating_add);
    memory.rooms.iter().any(|room| room.capacity.is_some_and(|capacity| capacity < all))
}

/// Bytes that a device holds from one position in the run until another.
#[derive(Clone, Copy, Default)]
struct Buffer {
    device: usize,
    from: usize,
    until: usize,
    bytes: i128,
}

pub(crate) fn staged_usage(job: &Job, objective: Objective, staging: &Staging) -> Vec<Usage> {
    let (memory, units) = (job.memory, job.units());
    // Each unit's position in the run, and each partition's first.
    let mut first = vec![0; staging.device.len() + 1];
    staging.step.iter().for_each(|&step| first[step + 1] += 1);
    (1..first.len()).for_each(|step| first[step] += first[step - 1]);
    let mut next = first.clone();
    let position: Vec<usize> = (staging.step.iter())
        .map(|&step| {
            next[step] += 1;
            next[step] - 1
        })
        .collect();

    let mut changes = vec![0_i128; job.devices() * (units + 2)];
    let mut hold = |device: usize, from: usize, until: usize, bytes: i128| {
        changes[device * (units + 2) + from] += bytes;
        changes[device * (units + 2) + until + 1] -= bytes;
    };
    // By tensor, where there are views: its buffer on the device that makes it.
    let mut buffers =
        vec![Buffer::default(); if memory.views.is_empty() { 0 } else { job.problem.tensors.len() }];
    for (index, (tensor, &bytes)) in job.problem.tensors.iter().zip(&memory.tensor_bytes).enumerate() {
        if tensor.producer.is_none() && tensor.readers.is_empty() {
            continue;
        }
        let made = tensor.producer.map_or(0, |unit| position[unit as usize]);
        let home = tensor.producer.map_or(0, |unit| staging.device_of(unit));
        // Each holder, with the first and last positions at which it holds the tensor.
        let mut holders = SmallVec::<[(usize, usize, usize); 4]>::from_elem((home, made, made), 1);
        let step_of = |unit: u32| staging.step[unit as usize];
        let reads = (tensor.readers.iter())
            .map(|&unit| (staging.device_of(unit), first[step_of(unit)], position[unit as usize]));
        for (device, needed, read) in reads.chain(tensor.is_output.then_some((0, units, units))) {
            match holders.iter_mut().find(|holder| holder.0 == device) {
                Some(holder) if device == home => holder.2 = holder.2.max(read),
                Some(holder) => *holder = (device, holder.1.min(needed), holder.2.max(read)),
                None => holders.push((device, needed, read)),
            }
        }
        holders[0].2 = holders[1..].iter().map(|holder| holder.1).fold(holders[0].2, usize::max);
        let leaves = || {
            tensor.is_output
                || tensor.readers.iter().any(|&unit| Some(step_of(unit)) != tensor.producer.map(step_of))
        };
        for &(device, from, until) in &holders {
            let (from, until, bytes) = match objective {
                Objective::Overlap if holders.len() > 1 => (0, units, bytes.into()),
                Objective::Throughput if leaves() => (0, units, 2 * i128::from(bytes)),
                _ => (from, until, bytes.into()),
            };
            match buffers.get_mut(index).filter(|_| device == home) {
                Some(buffer) => *buffer = Buffer { device, from, until, bytes },
                None => hold(device, from, until, bytes),
            }
        }
    }
    let made_in =
        |tensor: usize| job.problem.tensors[tensor].producer.map(|unit| staging.step[unit as usize]);
    for &(view, source) in
        memory.views.iter().rev().filter(|&&(view, source)| made_in(view) == made_in(source))
    {
        let (view, source) = (std::mem::take(&mut buffers[view]), &mut buffers[source]);
        source.from = source.from.min(view.from);
        (source.until, source.bytes) = (source.until.max(view.until), source.bytes.max(view.bytes));
    }
    buffers.into_iter().for_each(|Buffer { device, from, until, bytes }| hold(device, from, until, bytes));
    for &(unit, bytes) in &memory.scratch {
        hold(staging.device_of(unit), position[unit as usize], position[unit as usize], bytes.into());
    }

    let mut weights = vec![(0_u64, usize::MAX); job.devices()];
    for (index, weight) in memory.weights.iter().enumerate() {
        for &reader in &weight.readers {
            let (bytes, last) = &mut weights[staging.device_of(reader)];
            if std::mem::replace(last, index) != index {
                *bytes = bytes.saturating_add(weight.bytes);
            }
        }
    }
    let usage = |((changes, (bytes, _)), room): ((&[i128], (u64, usize)), &Room)| {
        let (_, peak) =
            changes.iter().fold((0, 0), |(live, peak), change| (live + change, peak.max(live + change)));
        let weights = bytes.min(room.streams_beyond.unwrap_or(u64::MAX));
        Usage { weights, streamed: bytes - weights, activations: u64::try_from(peak).unwrap_or(u64::MAX) }
    };
    changes.chunks(units + 2).zip(weights).zip(&memory.rooms).map(usage).collect()
}
