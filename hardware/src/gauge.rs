//! An op's work as one device sees it, for a roofline.

use opsplit_costs::Work;
use opsplit_graph::{Dialect, OpView};
use opsplit_targets::{Error, System};

use crate::Plugins;
use crate::driver::Driver;

pub struct Gauge<'a>(Driver<'a>);

impl Plugins {
    /// One for each device, the host's first.
    pub fn gauges<'a>(&'a self, system: &'a System, dialect: Dialect) -> Result<Vec<Gauge<'a>>, Error> {
        let gauge = |(name, _)| Driver::new(system, name, dialect, self).map(Gauge);
        system.devices_host_first().map(gauge).collect()
    }
}

impl Gauge<'_> {
    /// In the types that the device computes in. `folded` is by op, as in the cost table.
    pub fn work(&self, op: OpView, folded: &[bool]) -> Work {
        self.0.work(op, folded)
    }
}
