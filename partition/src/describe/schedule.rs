//! A layout's tasks in time, and its memory.

use opsplit_costs::Time;
use opsplit_plan::{Assumption, Objective, Plan};
use opsplit_schedule::{Job, Labels, Timeline};

use super::Decided;
use crate::Policy;
use crate::objective::{entry_problem, has_bodies_off_host};

impl Decided<'_> {
    /// What the layout is scheduled for, and why if that is not what was asked.
    pub(super) fn objective(&self) -> (Objective, Option<&'static str>) {
        let (&Self { context, sizes, request, .. }, layout) = (self, &self.decision.layout);
        if request.objective == Objective::Latency {
            (Objective::Latency, None)
        } else if has_bodies_off_host(context, layout) {
            (Objective::Latency, Some("a loop, branch or call that the host runs uses another device"))
        } else if request.policy == Policy::Optimal && !sizes.fit(context, layout, request.objective) {
            (Objective::Latency, Some("the buffers for devices to work at once do not fit"))
        } else {
            (request.objective, None)
        }
    }

    /// Whether the schedule takes just what the checker billed.
    pub(super) fn is_plain_sequence(&self) -> bool {
        self.request.objective == Objective::Latency && !self.request.through_host
    }
}

pub(super) fn timed<T>(decided: &Decided, read: impl FnOnce(Timeline) -> T) -> T {
    let (problem, placed) =
        (entry_problem(decided.context, &decided.decision.layout), decided.decision.layout.entry());
    let job = Job { problem: &problem, memory: decided.sizes.main(), waits: None };
    let timeline = if decided.request.through_host { Timeline::through_host } else { Timeline::new };
    read(timeline(&job, decided.objective().0, &placed.partitions, &placed.bills[0]))
}

/// Completes a plan that was described in sequence.
pub(super) fn add_schedule(plan: &mut Plan, decided: &Decided) {
    let &Decided { context, decision, sizes, .. } = decided;
    let (objective, obstacle) = decided.objective();
    let values = &context.model.functions[context.main().function].values;
    let labels = Labels {
        device: &|device| context.table.devices[device].name.clone(),
        partition: &|step| plan.partitions[step].name.clone(),
        tensor: &|tensor| values[context.wirings[context.scopes.len() - 1].values[tensor]].name.to_string(),
        per_ms: Time::from_seconds(1e-3).0 as f64,
    };
    let mut schedule = timed(decided, |timeline| timeline.schedule(&labels));
    schedule.period_bound_ms = decision.period_bound.map(Time::ms);

    plan.predicted_ms = schedule.latency_ms;
    plan.optimal = plan.predicted_ms == plan.lower_bound_ms;
    plan.memory = sizes.report(context, &decision.layout, objective);
    plan.schedule = Some(schedule);
    let texts = obstacle.map(|obstacle| format!("the plan runs in sequence, because {obstacle}"));
    plan.assumptions.extend(texts.map(|text| Assumption { text, flag: None }));
}
