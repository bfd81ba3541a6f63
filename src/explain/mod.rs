//! Why a plan is as it is, and what would make it faster. Every figure is that of a real plan.

mod case;
mod change;
mod moves;
mod op;
mod precision;
mod refusals;
mod remedies;
mod scaling;
mod shapes;
mod support;
mod verdict;

use opsplit_costs::CostTable;
use opsplit_plan::{Advice, Explanation, Objective, OpsExplanation, Plan};
use rayon::prelude::*;

use self::case::{Case, is_annealed};
use self::refusals::Refusals;
use self::support::Trials;
use crate::{Error, Scenario, Workload};

/// The sources of advice that need only the case.
const ADVISERS: [fn(&Case) -> Vec<Advice>; 7] = [
    remedies::taken_rewrites,
    remedies::drop_pins,
    remedies::split_files,
    shapes::fix_dynamic,
    shapes::fold_arithmetic,
    precision::half,
    precision::int8,
];

impl Scenario {
    /// The verdict, the refusals and the advice for a plan that this scenario made.
    pub fn explain(&self, workload: &Workload, plan: &Plan) -> Result<Explanation, Error> {
        let scenario = self.settled(plan);
        let table = scenario.price(workload)?;
        let case = &Case::new(workload, &scenario, &table, plan);
        let refusals = &Refusals::of(case);
        let general = || ADVISERS.par_iter().flat_map_iter(|adviser| adviser(case)).collect::<Vec<_>>();
        let ((trials, scaling), (general, (rewrites, judged))) = rayon::join(
            || rayon::join(|| Trials::run(case, refusals), || scaling::counts(case)),
            || {
                rayon::join(general, || {
                    rayon::join(|| remedies::more_rewrites(case, refusals), || verdict::judge(case))
                })
            },
        );
        let (verdict, deployment) = judged?;

        // Of two ways to the same time, the one that opsplit can take itself comes first.
        let advice = general.into_iter().chain(rewrites).chain(deployment);
        let mut advice: Vec<_> =
            advice.chain(scaling::advice(case, &scaling)).chain(trials.advice()).collect();
        advice.sort_by(|a, b| b.saved_ms.total_cmp(&a.saved_ms));
        Ok(Explanation {
            version: Explanation::VERSION,
            model: plan.model.clone(),
            system: plan.system.clone(),
            objective: scenario.request.objective,
            plan_ms: case.ms,
            verdict,
            refusals: trials.refused_ops(),
            stranded: trials.stranded(),
            unrefused_ms: trials.unrefused_ms(),
            advice,
            scaling,
        })
    }

    /// Why some ops are where this scenario's plan has them, and what moving them would cost. `ops` is a
    /// selector, as in a [`crate::Pin`].
    pub fn explain_ops(&self, workload: &Workload, plan: &Plan, ops: &str) -> Result<OpsExplanation, Error> {
        let scenario = self.settled(plan);
        op::explain(&Case::new(workload, &scenario, &scenario.price(workload)?, plan), ops)
    }

    /// What the refused ops cost a plan that was made on `table`, if that is worth a line in its summary.
    ///
    /// It plans once more at most, and not where that is slow: for another objective than latency, over
    /// several parameter caches, or with plugins that are programs.
    pub fn headline(&self, workload: &Workload, table: &CostTable, plan: &Plan) -> Option<Advice> {
        if plan.refusals.is_empty() || is_annealed(self, table) || self.system.allows_programs {
            return None;
        }
        let case = Case::new(workload, self, table, plan);
        support::headline(&case, &Refusals::of(&case))
    }

    /// With the number of accelerators that a rate led to, so that every re-plan has as many.
    fn settled(&self, plan: &Plan) -> Self {
        let mut settled = self.clone();
        if settled.rate.take().is_some() {
            settled.request.objective = Objective::Throughput;
            settled.accelerators = Some(plan.devices.len() - 1);
        }
        settled
    }
}
