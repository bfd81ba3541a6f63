//! A placement problem. Times are non-negative integers, all in one unit.

use smallvec::SmallVec;

/// Minimise unit times, less fusion savings, plus copies, plus a launch for each partition.
///
/// Device 0 is the host. Partitions run in sequence, and need not be connected.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    pub devices: Vec<Device>,
    /// In a topological order.
    pub units: Vec<Unit>,
    pub tensors: Vec<Tensor>,
    /// Pairs of units (earlier, later) that must run in that order, though no data passes.
    pub order: Vec<(u32, u32)>,
    /// Groups of units that must share a device.
    pub together: Vec<Vec<u32>>,
    pub fusions: Vec<Fusion>,
}

impl Problem {
    /// Each (earlier, later) pair of units that data or an order edge joins. Pairs may repeat.
    pub fn dependencies(&self) -> impl Iterator<Item = (u32, u32)> + Clone + '_ {
        let produced = self.tensors.iter().filter_map(|tensor| Some((tensor.producer?, &tensor.readers)));
        produced
            .flat_map(|(producer, readers)| readers.iter().map(move |&reader| (producer, reader)))
            .chain(self.order.iter().copied())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Device {
    pub launch: i64,
    pub max_partitions: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// By device; `None` where the unit may not run.
    pub cost: SmallVec<[Option<i64>; 4]>,
}

/// Copied once to each other device that reads it, from its producer's.
#[derive(Clone, Debug, Default)]
pub struct Tensor {
    /// `None` if it starts on the host.
    pub producer: Option<u32>,
    pub readers: SmallVec<[u32; 4]>,
    /// Whether it must end on the host.
    pub is_output: bool,
    /// The price of a copy, at `from * devices + to`.
    pub copy: SmallVec<[i64; 4]>,
}

/// Time saved when all of `units` are on `device`. They then share a partition.
///
/// Every unit but the last has a successor, and all of its successors are in the group. One device's fusions
/// are disjoint, or prefixes of one another; the savings of all that are granted add up, and never to more
/// than their units cost.
#[derive(Clone, Debug)]
pub struct Fusion {
    pub device: usize,
    /// Ascending.
    pub units: Vec<u32>,
    pub saving: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub device: usize,
    /// Ascending.
    pub units: Vec<u32>,
}

/// What a problem's plans keep in memory. [`solve`](crate::solve) ignores it; `opsplit-schedule` does not.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// By device.
    pub rooms: Vec<Room>,
    /// By tensor.
    pub tensor_bytes: Vec<u64>,
    pub weights: Vec<Weight>,
    /// Tensors (view, source) that share a buffer if one partition makes both. A source's own entry comes first.
    pub views: Vec<(usize, usize)>,
    /// Units that need this many bytes beyond their operands while they run.
    pub scratch: Vec<(u32, u64)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Room {
    pub capacity: Option<u64>,
    /// The device keeps at most this many bytes of weights, and streams the rest.
    pub streams_beyond: Option<u64>,
}

/// A constant, which stays on every device that runs one of its readers.
#[derive(Clone, Debug, Default)]
pub struct Weight {
    pub bytes: u64,
    pub readers: SmallVec<[u32; 4]>,
}
