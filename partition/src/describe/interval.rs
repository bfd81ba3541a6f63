//! How far the clock may be from a plan's time.

use opsplit_costs::{DeviceCosts, Source};
use opsplit_plan::{Interval, Plan};

use super::charges::Charges;
use crate::context::Context;

/// How far costs from spec sheets lay from nine in ten measurements, on the machine in `docs/calibration.md`.
const SPEC_SHEET_SPREAD: f64 = 4.0;

/// A device's errors all lean the same way, so each part of the plan brings its device's whole spread.
pub fn interval(plan: &Plan, devices: &[DeviceCosts], unmeasured_ms: Option<f64>) -> Interval {
    let (total_ms, baselines) = (plan.predicted_ms, &plan.baselines);
    let spread = |name: &str| {
        devices
            .iter()
            .find(|device| device.name == name)
            .and_then(|device| device.spread)
            .unwrap_or(SPEC_SHEET_SPREAD)
    };
    let sum = |power| plan.time_by_device().map(|(device, ms)| ms * spread(device).powi(power)).sum::<f64>();
    // Parts that overlap add up to more than the plan's time.
    let [low_ms, high_ms] = [-1, 1].map(|power| {
        if sum(0) <= 0.0 {
            return total_ms;
        }
        let share = (unmeasured_ms.unwrap_or(0.0) / sum(0)).min(1.0);
        total_ms * ((1.0 - share) * (sum(power) / sum(0)) + share * SPEC_SHEET_SPREAD.powi(power))
    });
    let rivals = [("host", baselines.host_ms), ("runtime", baselines.runtime_ms)];
    let close = rivals.into_iter().filter(|(_, ms)| ms.is_some_and(|ms| total_ms < ms && ms <= high_ms));
    let uncalibrated = devices.iter().filter(|device| device.spread.is_none());
    Interval {
        low_ms,
        high_ms,
        uncalibrated: uncalibrated.map(|device| device.name.clone()).collect(),
        unmeasured_ms,
        inside_noise: close.map(|(name, _)| name.to_owned()).collect(),
    }
}

/// What the main graph's plan charges for ops that a fitted device could only guess at.
pub(super) fn unmeasured_ms(context: &Context, main: &Charges) -> Option<f64> {
    let costs = &context.table.instances[context.analysis.main];
    let units = context.main().units.iter().zip(&main.devices).enumerate();
    let guessed = units.filter(|&(_, (&op, &device))| {
        let source = costs.op(op, device).as_ref().map(|estimate| estimate.source);
        context.table.devices[device].spread.is_some()
            && matches!(source, Ok(Source::Extrapolated | Source::Assumed))
    });
    Some(guessed.map(|(unit, _)| main.charged(unit)).sum()).filter(|&ms| ms > 0.0)
}
