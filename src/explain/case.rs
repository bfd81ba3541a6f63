//! A plan under study, and the means to plan it again with a change.

use opsplit_costs::CostTable;
use opsplit_formats::Format;
use opsplit_graph::{Bindings, EntityRef, FuncId, FunctionRole, Model, OpId, OpView};
use opsplit_plan::{Advice, AdviceKind, Objective, Plan, PlanTotals, Sizes};
use opsplit_report::counted;
use rayon::prelude::*;

use super::change::Change;
use crate::{Planner, Scenario, Workload};

pub(super) const HOST: usize = 0;

/// The share of the time that a change must save to be advised.
const WORTHWHILE: f64 = 0.02;
/// One kind of advice tries as many changes as hold this many ops in all, within the bounds below.
const OPS_PER_TRIAL: usize = 150_000;
const FEWEST_TRIES: usize = 2;
const MOST_TRIES: usize = 16;
/// For a search that anneals.
const MOST_SLOW_TRIES: usize = 4;
/// How many names a sentence lists.
const MOST_NAMES: usize = 4;

pub(super) struct Case<'a> {
    pub workload: &'a Workload,
    pub scenario: &'a Scenario,
    pub table: &'a CostTable,
    pub plan: &'a Plan,
    /// For each of the plan's ops that runs: the position of its device.
    pub placement: Vec<Option<u16>>,
    /// What the objective makes least.
    pub ms: f64,
    /// How many changes one kind of advice may try.
    pub tries: usize,
}

impl<'a> Case<'a> {
    pub fn new(workload: &'a Workload, scenario: &'a Scenario, table: &'a CostTable, plan: &'a Plan) -> Self {
        let ops: usize = workload.analysis().instances.values().map(|instance| instance.order.len()).sum();
        let most = if is_annealed(scenario, table) { MOST_SLOW_TRIES } else { MOST_TRIES };
        let tries = (OPS_PER_TRIAL / ops.max(1)).clamp(FEWEST_TRIES, most);
        let placement = plan.totals().placement;
        Self { workload, scenario, table, plan, placement, ms: plan.objective_ms(), tries }
    }

    pub fn device_name(&self, device: usize) -> &'a str {
        &self.plan.devices[device].name
    }

    /// Every op that is not folded, once for each instance of its function.
    pub fn running(&self) -> impl Iterator<Item = OpView<'a>> + use<'a> {
        let (model, table) = (self.workload.model(), self.table);
        self.workload.analysis().instances.iter().flat_map(move |(id, instance)| {
            instance.views(model).filter(move |op| !table.instances[id].folded[op.id.index()])
        })
    }

    /// An op's position in the plan. Those in ONNX functions have none.
    pub fn position(&self, function: FuncId, op: OpId) -> Option<usize> {
        (self.workload.model().functions[function].role == FunctionRole::Graph)
            .then(|| self.plan.ops.partition_point(|planned| planned.graph < function.index()) + op.index())
    }

    pub fn unchanged(&self) -> Change {
        Change::new(self.scenario.clone(), self.workload.model().dialect)
    }

    /// `None` if the change leaves no plan.
    pub fn replan(&self, change: &Change) -> Option<PlanTotals> {
        totals(self.workload, &change.scenario)
    }

    /// As [`Self::replan`], for a change that leaves the prices alone or that was made to them.
    pub fn replan_on(&self, table: &CostTable, change: &Change) -> Option<PlanTotals> {
        Planner::new(self.workload).totals(&change.scenario, table).ok()
    }

    /// A changed model at the same sizes. It need not keep the names of its dimensions.
    pub fn analysed(&self, model: Model) -> Option<Workload> {
        let Sizes { shapes, mut dims, trips } = self.plan.model.sizes.clone().unwrap_or_default();
        if !model.functions[self.workload.analysis().instances[self.workload.analysis().main].function]
            .has_free_sizes()
        {
            dims.clear();
        }
        let bindings = Bindings { entry: Some(self.plan.model.entry.clone()), shapes, dims, trips };
        Workload::new(self.workload.name(), model, &bindings).ok()
    }

    /// The advice to make a change that gives this time, if that is worth it.
    pub fn advice(&self, kind: AdviceKind, after_ms: f64, text: String) -> Option<Advice> {
        advice(kind, self.ms, after_ms, text)
    }

    /// Leaves out the items that bring little of what all of them gain. `all` is the plan with all.
    pub fn those_that_matter<T: Clone + Send + Sync>(
        &self,
        items: Vec<T>,
        all: PlanTotals,
        replan: impl Fn(&[T]) -> Option<PlanTotals> + Sync,
    ) -> (Vec<T>, PlanTotals) {
        /// The share of the gain that those left out may take with them.
        const LOST: f64 = 0.15;

        if !(2..=self.tries).contains(&items.len()) {
            return (items, all);
        }
        let without = |left_out: usize| {
            let others = [&items[..left_out], &items[left_out + 1..]].concat();
            replan(&others).map_or(self.ms, |fewer| fewer.objective_ms)
        };
        let times: Vec<f64> = (0..items.len()).into_par_iter().map(without).collect();
        let mut order = Vec::from_iter(0..items.len());
        order.sort_by(|&a, &b| times[b].total_cmp(&times[a]));

        // Any set without an item that is needed falls short too.
        let most_ms = all.objective_ms + LOST * (self.ms - all.objective_ms);
        let needed = times.iter().filter(|&&ms| ms > most_ms).count();
        let enough = (needed.max(1)..items.len()).into_par_iter().find_map_first(|count| {
            let mut kept = order[..count].to_vec();
            kept.sort_unstable();
            let kept = Vec::from_iter(kept.into_iter().map(|index| items[index].clone()));
            replan(&kept).filter(|fewer| fewer.objective_ms <= most_ms).map(|fewer| (kept, fewer))
        });
        enough.unwrap_or((items, all))
    }

    /// The command that writes a model in which the runtime follows a plan.
    pub fn export_command(&self) -> &'static str {
        match self.workload.binary_format() {
            Some(Format::Tflite) => "`plan --form split -o`",
            _ => "`plan -o`",
        }
    }
}

/// Whether a plan takes the search that anneals, which is far slower than the serial solver.
pub(super) fn is_annealed(scenario: &Scenario, table: &CostTable) -> bool {
    scenario.request.objective != Objective::Latency || scenario.rate.is_some() || table.caches.len() > 1
}

pub(super) fn totals(workload: &Workload, scenario: &Scenario) -> Option<PlanTotals> {
    let mut planner = Planner::new(workload);
    let table = planner.price(scenario).ok()?;
    planner.totals(scenario, &table).ok()
}

pub(super) fn is_worthwhile(before_ms: f64, after_ms: f64) -> bool {
    after_ms < before_ms * (1.0 - WORTHWHILE)
}

/// `None` unless the change is worthwhile.
pub(super) fn advice(kind: AdviceKind, before_ms: f64, after_ms: f64, text: String) -> Option<Advice> {
    is_worthwhile(before_ms, after_ms).then(|| Advice {
        kind,
        text,
        caveat: None,
        before_ms,
        after_ms,
        saved_ms: before_ms - after_ms,
        subjects: Vec::new(),
        flags: Vec::new(),
    })
}

/// `a, b and c`, or `a, b, c and 4 more nouns`.
pub(super) fn series(names: &[impl AsRef<str>], noun: &str) -> String {
    let mut shown: Vec<_> = names.iter().take(MOST_NAMES).map(|name| name.as_ref().to_owned()).collect();
    if names.len() > MOST_NAMES {
        shown[MOST_NAMES - 1] = counted(names.len() + 1 - MOST_NAMES, &format!("more {noun}"));
    }
    match shown.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}
