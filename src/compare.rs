//! Sets plans beside a baseline, and finds where they are worse.

use indexmap::IndexMap;
use opsplit_plan::{
    Compared, ComparedPlan, Comparison, MovedOps, Objective, Plan, PlannedOp, Regression, RegressionKind,
};
use opsplit_report::{counted, time};
use rustc_hash::FxHashMap;

use crate::Error;

/// Which changes for the worse count as regressions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gates {
    /// Taking longer than the baseline by more than this share of it: 0.05 is 5%.
    pub slower_by: Option<f64>,
    /// Ops that fall back to the host, more partitions, or a device that overflows.
    pub placement: bool,
}

/// Each entry is a label, with a plan or the reason that there is none. The first plan is the baseline.
pub fn compare(entries: &[(String, Result<Plan, String>)], gates: Gates) -> Result<Comparison, Error> {
    let is_gated = gates.slower_by.is_some() || gates.placement;
    let candidates = if is_gated { &entries[..entries.len().min(1)] } else { entries };
    let Some(baseline) = candidates.iter().find_map(|(_, plan)| plan.as_ref().ok()) else {
        let reason = entries.first().and_then(|(_, plan)| plan.clone().err());
        return Err(Error::Study(reason.unwrap_or_else(|| "there is nothing to compare".to_owned())));
    };
    let mut comparison =
        Comparison { version: Comparison::VERSION, entries: Vec::new(), regressions: Vec::new() };
    for (entry, (label, plan)) in entries.iter().enumerate() {
        let mut regress = |kind, text| comparison.regressions.push(Regression { entry, kind, text });
        match plan {
            Ok(plan) => {
                if let Some(allowed) = gates.slower_by {
                    let slower = slower(baseline, plan, allowed).map_err(|cause| format!("{label} {cause}"));
                    slower
                        .map_err(Error::Study)?
                        .into_iter()
                        .for_each(|text| regress(RegressionKind::Time, text));
                }
                if gates.placement {
                    worse_placed(baseline, plan).for_each(|text| regress(RegressionKind::Placement, text));
                }
            }
            Err(reason) if is_gated => regress(RegressionKind::NoPlan, format!("has no plan: {reason}")),
            Err(_) => {}
        }
        comparison.entries.push(Compared {
            label: label.clone(),
            plan: plan.as_ref().ok().map(|plan| beside(baseline, plan)),
            error: plan.as_ref().err().cloned(),
        });
    }
    Ok(comparison)
}

fn beside(baseline: &Plan, plan: &Plan) -> ComparedPlan {
    let mut moves = IndexMap::<_, MovedOps>::new();
    for (before, op) in matched(baseline, plan) {
        let Some(to) = op.device.as_ref().filter(|&to| Some(to) != before) else { continue };
        let refused = before.and_then(|from| op.refused.get_key_value(from)).or(op.refused.first_key_value());
        let group = moves.entry((&op.r#type, before, to)).or_insert_with(|| MovedOps {
            r#type: op.r#type.clone(),
            from: before.cloned(),
            to: to.clone(),
            ops: Vec::new(),
            refused: refused.map(|(device, why)| format!("{device}: {why}")),
        });
        group.ops.push(op.name.clone());
    }
    let mut moves = Vec::from_iter(moves.into_values());
    moves.sort_by_key(|group| std::cmp::Reverse(group.ops.len()));
    ComparedPlan {
        model: plan.model.clone(),
        system: plan.system.clone(),
        objective: objective(plan),
        outcome: plan.totals().into(),
        ratio: Some(plan.objective_ms() / baseline.objective_ms()).filter(|ratio| ratio.is_finite()),
        moves,
    }
}

/// Each op, with its device in the baseline. Ops are the same if their types and names are, and their turn
/// among such ops, so that a model which was exported again still compares.
fn matched<'a>(
    baseline: &'a Plan,
    plan: &'a Plan,
) -> impl Iterator<Item = (Option<&'a String>, &'a PlannedOp)> {
    let mut devices = FxHashMap::<_, Vec<_>>::default();
    for op in baseline.ops.iter().rev() {
        devices.entry((&op.r#type, &op.name)).or_default().push(op.device.as_ref());
    }
    plan.ops.iter().map(move |op| (devices.get_mut(&(&op.r#type, &op.name)).and_then(Vec::pop).flatten(), op))
}

fn objective(plan: &Plan) -> Objective {
    plan.schedule.as_ref().map_or(Objective::Latency, |schedule| schedule.objective)
}

fn slower(baseline: &Plan, plan: &Plan, allowed: f64) -> Result<Option<String>, String> {
    /// Sums of the same times differ in their last digits.
    const ROUNDING: f64 = 1e-9;
    if objective(plan) != objective(baseline) {
        let (own, wanted) = (objective(plan), objective(baseline));
        return Err(format!(
            "is planned for {own} and the baseline for {wanted}, so their times do not compare"
        ));
    }
    let (before, now) = (baseline.objective_ms(), plan.objective_ms());
    Ok((now > before * (1.0 + allowed + ROUNDING)).then(|| {
        let more =
            if before > 0.0 { format!(", {:.2}% more", (now / before - 1.0) * 100.0) } else { String::new() };
        format!("takes {} against {}{more}", time(now), time(before))
    }))
}

fn worse_placed(baseline: &Plan, plan: &Plan) -> impl Iterator<Item = String> {
    let is_host =
        |plan: &Plan, device: &String| plan.devices.first().is_some_and(|host| host.name == *device);
    let on_host =
        |plan: &Plan, op: &PlannedOp| op.device.as_ref().is_some_and(|device| is_host(plan, device));
    let [hosted_before, hosted] =
        [baseline, plan].map(|plan| plan.ops.iter().filter(|op| on_host(plan, op)).count());
    let [parts_before, parts] = [baseline, plan].map(|plan| {
        plan.partitions.len() + plan.bodies.iter().map(|body| body.partitions.len()).sum::<usize>()
    });
    let fell_back = matched(baseline, plan)
        .filter(|&(before, op)| on_host(plan, op) && before.is_some_and(|device| !is_host(baseline, device)))
        .count();
    // A baseline that is all on the host has nothing to lose.
    let was_accelerated = baseline.ops.iter().any(|op| op.device.is_some() && !on_host(baseline, op));

    let host = if fell_back > 0 {
        Some(format!("has {} back on the host", counted(fell_back, "op")))
    } else {
        (was_accelerated && hosted > hosted_before)
            .then(|| format!("runs {} on the host against {hosted_before}", counted(hosted, "op")))
    };
    // More partitions are a fair price for taking ops off the host.
    let split = (parts > parts_before && hosted >= hosted_before && was_accelerated)
        .then(|| format!("has {parts} partitions against {parts_before}"));
    let overflows = (baseline.fits() && !plan.fits()).then(|| "no longer fits in memory".to_owned());
    [host, split, overflows].into_iter().flatten()
}
