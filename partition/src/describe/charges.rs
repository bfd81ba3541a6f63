//! Each op's device and share of the time.

use opsplit_graph::{FuncId, OpId, SecondaryMap};

use crate::HOST;
use crate::context::Context;
use crate::layout::{Layout, Placed};
use crate::scope::Scope;

/// One scope's ops, by unit.
pub(super) struct Charges {
    pub devices: Vec<usize>,
    /// At `unit * device_count + device`: milliseconds for one execution, averaged over the scope's instances.
    ms: Vec<Option<f64>>,
    device_count: usize,
    /// The first op of the kernel that the unit is fused into.
    pub fused_with: Vec<Option<OpId>>,
}

/// By scope, then by unit. A body that the host never runs is wholly on the device of an op that runs it.
pub(super) fn devices_of_every_scope(context: &Context, layout: &Layout) -> Vec<Vec<usize>> {
    let mut all = vec![Vec::new(); context.scopes.len()];
    layout.run_by_host(context).for_each(|(index, placed)| all[index].clone_from(&placed.devices));
    let mut caller_device = SecondaryMap::<FuncId, usize>::new();
    for ((scope, wiring), devices) in context.scopes.iter().zip(context.wirings).zip(&mut all).rev() {
        devices.resize(scope.units.len(), caller_device[scope.function]);
        for &unit in &wiring.callers {
            context
                .callees(scope, scope.units[unit])
                .for_each(|callee| caller_device[callee] = devices[unit]);
        }
    }
    all
}

impl Charges {
    pub fn of_every_scope(context: &Context, layout: &Layout) -> Vec<Self> {
        let mut placed = vec![None; context.scopes.len()];
        layout.run_by_host(context).for_each(|(index, found)| placed[index] = Some(found));
        let each = context.scopes.iter().zip(placed).zip(devices_of_every_scope(context, layout));
        each.map(|((scope, placed), devices)| Self::new(context, layout, scope, placed, devices)).collect()
    }

    fn new(
        context: &Context,
        layout: &Layout,
        scope: &Scope,
        placed: Option<&Placed>,
        devices: Vec<usize>,
    ) -> Self {
        let step = |unit: usize| placed.map_or(0, |placed| placed.steps[unit]);
        let mut fused_with = vec![None; scope.units.len()];
        let device_count = context.devices().len();
        let mut ms = vec![Some(0.0); device_count * scope.units.len()];
        for (&(instance, _), share) in scope.instances.iter().zip(scope.shares()) {
            let time = |op, device| match device {
                HOST => {
                    let bodies = layout.bodies_on_host(context.runs(instance, op))?;
                    Some(context.own_time(instance, op, HOST).ok()? + bodies.total)
                }
                _ => context.whole_time(instance, op, device).ok(),
            };
            let mut times = Vec::with_capacity(ms.len());
            scope.units.iter().for_each(|&op| times.extend(context.devices().map(|device| time(op, device))));

            for fusion in &context.table.instances[instance].fusions {
                let members =
                    || fusion.ops.iter().filter_map(|&(op, shed)| Some((scope.unit_of[op]? as usize, shed)));
                let first_step = members().map(|(unit, _)| step(unit)).next();
                let granted = members()
                    .all(|(unit, _)| devices[unit] == fusion.device && Some(step(unit)) == first_step);
                for (position, (unit, shed)) in members().enumerate() {
                    if granted || devices[unit] != fusion.device {
                        let time = &mut times[unit * device_count + fusion.device];
                        *time = time.map(|time| time - shed);
                    }
                    if granted && position > 0 {
                        fused_with[unit] = Some(fusion.ops[0].0);
                    }
                }
            }
            for (mean, time) in ms.iter_mut().zip(&times) {
                *mean = mean.zip(*time).map(|(mean, time)| mean + time.ms() * share);
            }
        }
        Self { devices, ms, device_count, fused_with }
    }

    /// By device.
    pub fn ms(&self, unit: usize) -> &[Option<f64>] {
        &self.ms[unit * self.device_count..][..self.device_count]
    }

    /// What the plan charges for a unit.
    pub fn charged(&self, unit: usize) -> f64 {
        self.ms(unit)[self.devices[unit]].unwrap_or_default()
    }
}
