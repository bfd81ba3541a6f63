//! Prices each group of ops as one kernel, and shares out what that saves.

use opsplit_costs::{Estimate, Fusion, Refusal, Time};
use opsplit_graph::{EntityRef, Instance, Model};
use smallvec::SmallVec;

use super::Fused;
use crate::driver::Driver;
use crate::fitted::Surroundings;
use crate::{Context, Kernel};

/// One instance on one device.
pub(crate) struct Savings<'a> {
    pub model: &'a Model,
    pub instance: &'a Instance,
    pub driver: &'a Driver<'a>,
    pub device: usize,
    pub model_weight_bytes: u64,
    pub surroundings: &'a [Surroundings],
}

impl Savings<'_> {
    /// `estimates` are of each op alone. Where a fitted kernel is slower than its parts, which does not keep the
    /// runtime from fusing them, its last op is charged the difference. `watch` is shown each kernel.
    pub fn list(
        &self,
        kernels: &[Fused],
        estimates: &mut [Result<Estimate, Refusal>],
        fusions: &mut Vec<Fusion>,
        mut watch: impl FnMut(&Kernel),
    ) {
        let &Self { model, instance, driver, device, model_weight_bytes, surroundings } = self;
        // By op: the time that it has not shed yet.
        let mut left: Vec<Time> =
            estimates.iter().map(|alone| alone.as_ref().map_or(Time::ZERO, |alone| alone.time)).collect();
        for Fused { members, main, work, formula } in kernels {
            let context = Context { members, formula: formula.as_deref(), surroundings };
            let kernel = Kernel { op: instance.view(model, *main), work, model_weight_bytes, context };
            watch(&kernel);
            let apart: Time = members.iter().map(|op| left[op.index()]).sum();
            let mut saving = apart - driver.estimate(&kernel).time;
            if saving <= Time::ZERO && !driver.is_fitted() {
                continue;
            }
            let mut ops: Vec<_> = members.iter().map(|&op| (op, Time::ZERO)).collect();
            if saving <= Time::ZERO {
                let (last, surcharge) = (members[members.len() - 1].index(), Time::ZERO - saving);
                left[last] += surcharge;
                estimates[last].iter_mut().for_each(|estimate| estimate.time += surcharge);
            } else {
                // The op that does most sheds last, so that it ends up with the kernel's time.
                let mut order: SmallVec<[_; 16]> = ops.iter_mut().rev().collect();
                order.sort_by_key(|(op, _)| op == main);
                for (op, shed) in order {
                    let left = &mut left[op.index()];
                    *shed = saving.min(*left);
                    (*left, saving) = (*left - *shed, saving - *shed);
                }
            }
            fusions.push(Fusion { device, ops });
        }
    }
}
