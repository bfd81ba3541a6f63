//! What every policy starts from: where each op may run, and at what price.

use opsplit_costs::{CostTable, Refusal, Time};
use opsplit_graph::{Analysis, EntityRef, FuncId, InstanceId, Model, Op, OpId, OpView, Runs, SecondaryMap};
use opsplit_solver::Prepared;

use crate::pins::Pins;
use crate::scope::{Scope, bodies};
use crate::skeleton::Skeleton;
use crate::wiring::Wiring;
use crate::{Error, HOST, lower};

pub(crate) struct Context<'a> {
    pub skeleton: &'a Skeleton<'a>,
    pub model: &'a Model,
    pub analysis: &'a Analysis,
    pub scopes: &'a [Scope],
    pub wirings: &'a [Wiring],
    pub scope_of: &'a SecondaryMap<FuncId, Option<usize>>,
    pub table: &'a CostTable,
    pub pins: &'a Pins,
    /// By scope, then by instance.
    pub problems: Vec<Vec<Prepared>>,
    /// By device: one execution of a body that runs wholly there, or an op in it that the device refuses.
    whole: SecondaryMap<InstanceId, Vec<Result<Time, Refused<'a>>>>,
    /// By device: an op that is pinned there, in the function or in one that it runs.
    pinned_inside: SecondaryMap<FuncId, Vec<Option<OpRef>>>,
    /// For a body whose op is pinned to the host: that op.
    held_by: SecondaryMap<FuncId, Option<OpRef>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct OpRef {
    pub function: FuncId,
    pub op: OpId,
}

#[derive(Clone, Copy)]
pub(crate) struct Refused<'a> {
    pub op: OpRef,
    pub constraint: &'a Refusal,
}

/// Why an op may not go to a device.
#[derive(Clone, Copy)]
pub(crate) enum Obstacle<'a> {
    Refused(Refused<'a>),
    /// This op, which is the op itself, one inside it or one that runs it, is pinned elsewhere.
    Pinned(OpRef),
    /// The op is in a body that the host runs, and touches a variable.
    HostState,
}

impl OpRef {
    pub fn op_in(self, model: &Model) -> &Op {
        &model.functions[self.function].ops[self.op]
    }

    pub fn describe(self, model: &Model) -> String {
        let Op { name, type_name, .. } = self.op_in(model);
        let graph = match self.function.index() {
            0 => String::new(),
            _ => format!(" in `{}`", model.functions[self.function].name),
        };
        format!("op {} `{name}` ({type_name}){graph}", self.op.index())
    }
}

/// The device of just that name, or else one whose name differs only in letter case.
pub fn position_of_device<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let found = names.clone().position(|known| known == name);
    found.or_else(|| names.position(|known| known.eq_ignore_ascii_case(name)))
}

pub(crate) fn device_named(table: &CostTable, name: &str) -> Result<usize, Error> {
    let names = || table.devices.iter().map(|device| device.name.as_str());
    position_of_device(names(), name).ok_or_else(|| {
        let known = names().map(str::to_owned).collect();
        Error::UnknownDevice { name: name.to_owned(), system: table.system.clone(), known }
    })
}

/// The time that an op spends in its bodies. An `If` costs its dearer branch.
pub(crate) fn in_bodies<T: Ord + std::iter::Sum + std::ops::Mul<u64, Output = T>, E>(
    runs: &Runs,
    mut once: impl FnMut(InstanceId) -> Result<T, E>,
) -> Result<T, E> {
    let each = bodies(runs).map(|body| Ok(once(body.instance)? * body.times));
    match runs {
        Runs::OneOf(_) => Ok(each.collect::<Result<Vec<T>, E>>()?.into_iter().max().into_iter().sum()),
        _ => each.sum(),
    }
}

impl<'a> Context<'a> {
    /// The skeleton must fit the table.
    pub fn new(skeleton: &'a Skeleton<'a>, pins: &'a Pins, table: &'a CostTable) -> Self {
        let Skeleton { model, analysis, scopes, wirings, scope_of, .. } = skeleton;
        let mut context = Self {
            skeleton,
            model,
            analysis,
            scopes,
            wirings,
            scope_of,
            table,
            pins,
            problems: Vec::new(),
            whole: SecondaryMap::new(),
            pinned_inside: SecondaryMap::new(),
            held_by: SecondaryMap::new(),
        };
        (0..scopes.len() - 1).for_each(|index| context.summarise_body(index));
        (0..scopes.len()).rev().for_each(|index| context.hold_bodies(index));
        context.problems = scopes
            .iter()
            .zip(wirings)
            .map(|(scope, wiring)| lower::problems(&context, scope, wiring))
            .collect();
        context
    }

    /// The same model and pins, at other times on the same devices.
    pub fn repriced<'b>(&'b self, table: &'b CostTable) -> Context<'b> {
        Context::new(self.skeleton, self.pins, table)
    }

    pub fn main(&self) -> &Scope {
        &self.scopes[self.scopes.len() - 1]
    }

    pub fn devices(&self) -> std::ops::Range<usize> {
        0..self.table.devices.len()
    }

    pub fn device(&self, name: &str) -> Result<usize, Error> {
        device_named(self.table, name)
    }

    pub fn view(&self, instance: InstanceId, id: OpId) -> OpView<'a> {
        let instance = &self.analysis.instances[instance];
        OpView { function: &self.model.functions[instance.function], instance, id }
    }

    #[inline]
    pub fn is_folded(&self, instance: InstanceId, op: OpId) -> bool {
        self.table.instances[instance].folded[op.index()]
    }

    /// The bodies that an op runs in one instance; none where it is folded.
    #[inline]
    pub fn runs(&self, instance: InstanceId, op: OpId) -> &'a Runs {
        if self.is_folded(instance, op) {
            &Runs::Nothing
        } else {
            &self.analysis.instances[instance].runs[op]
        }
    }

    /// The functions that an op runs, in any instance of its scope.
    pub fn callees(&self, scope: &Scope, op: OpId) -> impl Iterator<Item = FuncId> {
        let runs = scope.instances.iter().flat_map(move |&(instance, _)| bodies(self.runs(instance, op)));
        runs.map(|body| self.analysis.instances[body.instance].function)
    }

    /// The op's own time on a device, unfused and without its bodies.
    #[inline]
    pub fn own_time(&self, instance: InstanceId, op: OpId, device: usize) -> Result<Time, Refused<'a>> {
        let function = self.analysis.instances[instance].function;
        match self.table.instances[instance].op(op, device) {
            _ if self.is_folded(instance, op) => Ok(Time::ZERO),
            Ok(estimate) => Ok(estimate.time),
            Err(constraint) => Err(Refused { op: OpRef { function, op }, constraint }),
        }
    }

    /// The op's time on a device, unfused, with its bodies wholly there too.
    #[inline]
    pub fn whole_time(&self, instance: InstanceId, op: OpId, device: usize) -> Result<Time, Refused<'a>> {
        let own = self.own_time(instance, op, device)?;
        match self.runs(instance, op) {
            Runs::Nothing => Ok(own),
            runs => Ok(own + in_bodies(runs, |body| self.whole[body][device])?),
        }
    }

    /// What keeps an op off a device, in any instance of its scope.
    pub fn obstacle(&self, scope: &Scope, op: OpId, device: usize) -> Option<Obstacle<'a>> {
        let at = OpRef { function: scope.function, op };
        let pinned = self.pins.get(at);
        if pinned.is_some_and(|pin| pin.device != device) {
            return Some(Obstacle::Pinned(at));
        }
        if device == HOST {
            return None;
        }
        let mut times = scope.instances.iter().map(|&(instance, _)| self.whole_time(instance, op, device));
        if let Some(refused) = times.find_map(Result::err) {
            return Some(Obstacle::Refused(refused));
        }
        if !self.pins.is_empty() {
            let inside =
                self.callees(scope, op).flat_map(|callee| self.pinned_inside[callee].iter().enumerate());
            let mut elsewhere = inside.filter_map(|(to, op)| op.filter(|_| to != device));
            if let Some(op) = elsewhere.next().or(self.held_by[scope.function].filter(|_| pinned.is_none())) {
                return Some(Obstacle::Pinned(op));
            }
        }
        (scope.touches_state[op] && scope.function != self.main().function).then_some(Obstacle::HostState)
    }

    /// Says why an op may not go to a device.
    pub fn explain(&self, scope: &Scope, op: OpId, device: usize) -> Option<String> {
        let (at, name) = (OpRef { function: scope.function, op }, &self.table.devices[device].name);
        Some(match self.obstacle(scope, op, device)? {
            Obstacle::Refused(Refused { op, constraint }) => {
                format!("{name} refuses {}: {}", op.describe(self.model), constraint.0)
            }
            Obstacle::Pinned(op) => {
                let origin = self.pins.get(op).map_or("a pin", |pin| &pin.origin);
                format!("{origin} keeps {} off {name}", op.describe(self.model))
            }
            Obstacle::HostState => {
                format!("{} touches a variable in a body that the host runs", at.describe(self.model))
            }
        })
    }

    fn summarise_body(&mut self, index: usize) {
        let scope = &self.scopes[index];
        for &(instance, _) in &scope.instances {
            let on = |device| {
                let fusions = self.table.instances[instance].fusions.iter();
                let shed = fusions.filter(|fusion| fusion.device == device).flat_map(|fusion| &fusion.ops);
                let ops = scope.units.iter().map(|&op| self.whole_time(instance, op, device));
                Ok(ops.sum::<Result<Time, _>>()? - shed.map(|&(_, time)| time).sum())
            };
            let whole = self.devices().map(on).collect();
            self.whole[instance] = whole;
        }
        let mut pinned = vec![None; self.devices().len()];
        for &op in &scope.units {
            let at = OpRef { function: scope.function, op };
            let own = self.pins.get(at).map(|pin| (pin.device, Some(at)));
            let inside = self
                .callees(scope, op)
                .flat_map(|callee| self.pinned_inside[callee].iter().copied().enumerate());
            for (device, op) in own.into_iter().chain(inside) {
                pinned[device] = pinned[device].or(op);
            }
        }
        self.pinned_inside[scope.function] = pinned;
    }

    fn hold_bodies(&mut self, index: usize) {
        let scope = &self.scopes[index];
        let mut held = Vec::new();
        for op in self.wirings[index].callers.iter().map(|&unit| scope.units[unit]) {
            let at = OpRef { function: scope.function, op };
            let holder = match self.pins.get(at) {
                Some(pin) => (pin.device == HOST).then_some(at),
                None => self.held_by[scope.function],
            };
            held.extend(
                holder
                    .into_iter()
                    .flat_map(|holder| self.callees(scope, op).map(move |callee| (callee, holder))),
            );
        }
        for (callee, holder) in held {
            self.held_by[callee] = Some(holder);
        }
    }
}
