//! Searches past the serial solver: within the devices' memory, and for devices that work at once.
//!
//! Only the entry graph is searched. The bodies that the host runs stay on it, unless they are pinned elsewhere.

use std::borrow::Cow;

use opsplit_costs::{Layer, Time};
use opsplit_plan::Objective;
use opsplit_schedule::{Job, lower_bound, optimise};
use opsplit_solver::Prepared;

use crate::context::Context;
use crate::layout::Layout;
use crate::memory::Sizes;
use crate::optimal::Best;
use crate::{Error, HOST, Request, fixed, lower, whole};

pub(crate) struct Search<'a> {
    pub context: &'a Context<'a>,
    pub request: &'a Request,
    pub sizes: &'a Sizes,
    /// Layouts to start from.
    pub known: &'a [&'a Layout],
}

/// A schedule cannot show a host task that uses other devices from inside, so such a layout runs in sequence.
pub(crate) fn has_bodies_off_host(context: &Context, layout: &Layout) -> bool {
    let mut bodies = layout.run_by_host(context).skip(1).flat_map(|(_, placed)| &placed.partitions);
    bodies.any(|partition| partition.device != HOST)
}

/// The entry graph's problem, with its bodies as a layout has them.
pub(crate) fn entry_problem<'a>(context: &'a Context, layout: &Layout) -> Cow<'a, Prepared> {
    let body_time = |body| layout.prices[body].map(|price| price.total);
    match lower::with_bodies(context, context.scopes.len() - 1, body_time) {
        Cow::Borrowed(problems) => Cow::Borrowed(&problems[0]),
        Cow::Owned(mut problems) => Cow::Owned(problems.swap_remove(0)),
    }
}

impl Search<'_> {
    /// The best serial plan that fits, given the best one whatever its memory.
    pub fn fitted(&self, best: &Best) -> Result<Option<Best>, Error> {
        if self.sizes.fit(self.context, &best.layout, Objective::Latency) {
            return Ok(self.spread(best));
        }
        let found = self.search(&best.layout, Objective::Latency);
        let bound = match &found {
            Ok((_, _, bound)) if !self.has_bodies() => best.bound.max(*bound),
            _ => best.bound,
        };
        let rival = self.known.iter().filter(|rival| rival.within_limits).min_by_key(|rival| rival.total);
        match rival.filter(|rival| !found.as_ref().is_ok_and(|(layout, ..)| layout.total <= rival.total)) {
            Some(&rival) => Ok(Some(Best { layout: rival.clone(), bound, was_known: true })),
            None => Ok(Some(Best { layout: found?.0, bound, was_known: false })),
        }
    }

    /// A better serial plan over several parameter caches. On its floors, the solver sees no use in a second one.
    fn spread(&self, best: &Best) -> Option<Best> {
        let may_gain = self.context.table.caches.len() > 1 && best.bound < best.layout.total;
        let (layout, ..) = may_gain.then(|| self.search(&best.layout, Objective::Latency).ok())??;
        (layout.total < best.layout.total).then_some(Best { layout, bound: best.bound, was_known: false })
    }

    /// The best layout for the request's objective, or `None` to keep the serial one.
    pub fn concurrent(&self, serial: &Layout) -> Result<Option<Layout>, Error> {
        let found = self.search(serial, self.request.objective);
        let stays_serial = has_bodies_off_host(self.context, serial)
            || !self.sizes.fit(self.context, serial, self.request.objective);
        if stays_serial && !found.as_ref().is_ok_and(|&(_, value, _)| value < serial.total) {
            return Ok(None);
        }
        Ok(Some(found?.0))
    }

    /// What no layout beats under an objective, given what none beats in sequence.
    pub fn bound(&self, objective: Objective, serial: Time) -> Result<Time, Error> {
        let problem = entry_problem(self.context, &fixed::only(self.context, HOST)?);
        let job = Job { problem: &problem, memory: self.sizes.main(), waits: None };
        let bound = Time(lower_bound(&job, objective).map_err(|error| self.explain(error))?);
        Ok(if self.has_bodies() { bound.min(serial) } else { bound })
    }

    fn has_bodies(&self) -> bool {
        self.context.scopes.len() > 1
    }

    /// A layout that fits, its value and a bound.
    fn search(&self, serial: &Layout, objective: Objective) -> Result<(Layout, Time, Time), Error> {
        let (context, entry) = (self.context, self.context.scopes.len() - 1);
        let mut layout = fixed::only(context, HOST)?;
        let problem = entry_problem(context, &layout);
        let starts =
            self.known.iter().chain([&serial]).filter_map(|layout| layout.placed[entry].as_ref().ok());
        let starts =
            starts.map(|placed| placed.partitions.clone()).filter(|start| problem.price(start).is_ok());

        let waits = |placement: &[usize]| self.waits(placement);
        let job = Job {
            problem: &problem,
            memory: self.sizes.main(),
            waits: if context.table.caches.is_empty() { None } else { Some(&waits) },
        };
        let outcome =
            optimise(&job, objective, &Vec::from_iter(starts)).map_err(|error| self.explain(error))?;
        if let Ok(placed) = &mut layout.placed[entry] {
            placed.partitions = outcome.partitions;
        }
        let layout = whole::priced(context, layout.repeated(context)?)?;

        // The search does not see a body that is pinned off the host.
        let objective = if has_bodies_off_host(context, &layout) { Objective::Latency } else { objective };
        let report = self.sizes.report(context, &layout, objective);
        let excess = Vec::from_iter(
            report.iter().map(|device| device.excess_bytes()).enumerate().filter(|&(_, bytes)| bytes > 0),
        );
        if !excess.is_empty() {
            return Err(self.explain(opsplit_schedule::Error::DoesNotFit { excess }));
        }
        let value = if objective == Objective::Latency { layout.total } else { Time(outcome.value) };
        Ok((layout, value, Time(outcome.lower_bound)))
    }

    /// What the entry graph's units wait for weights that their device's cache cannot hold.
    fn waits(&self, placement: &[usize]) -> Vec<(u32, i64)> {
        let (main, unit_of) = (self.context.analysis.main, &self.context.main().unit_of);
        let waits = self.context.table.caches.iter().flat_map(|cache| {
            let is_there = |unit: u32| placement[unit as usize] == cache.device;
            cache.waits(|layer: &Layer| layer.instance == main && unit_of[layer.op].is_some_and(is_there))
        });
        waits.filter_map(|wait| Some((unit_of[wait.op]?, wait.time.0))).collect()
    }

    fn explain(&self, error: opsplit_schedule::Error) -> Error {
        match error {
            opsplit_schedule::Error::DoesNotFit { excess } => {
                let named =
                    |(device, bytes): (usize, u64)| (self.context.table.devices[device].name.clone(), bytes);
                Error::DoesNotFit { excess: excess.into_iter().map(named).collect() }
            }
            other => Error::Schedule(other),
        }
    }
}
