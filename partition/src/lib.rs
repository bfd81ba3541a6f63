//! Places a priced model on devices and outlines it into functions.
//!
//! Each function that runs is lowered to one solver problem, callees first. An op with bodies either runs
//! whole on a device, or on the host at the price of its bodies' own placements.

mod annotations;
mod context;
mod decision;
mod describe;
mod error;
mod fixed;
mod free_sizes;
mod inference_type;
mod layout;
mod lower;
mod memory;
mod names;
mod objective;
mod optimal;
mod pins;
mod request;
mod scope;
mod selection;
mod skeleton;
mod unaided;
mod whole;
mod wiring;

use opsplit_costs::CostTable;
use opsplit_graph::{Analysis, Model};
use opsplit_plan::{ModelSummary, Plan, PlanTotals};

pub use crate::annotations::function_name;
use crate::context::Context;
pub use crate::context::position_of_device;
use crate::decision::Decision;
use crate::describe::Decided;
pub use crate::describe::{assumptions, interval};
pub use crate::error::Error;
pub use crate::inference_type::inference_type;
use crate::memory::Sizes;
pub use crate::names::FunctionNames;
use crate::pins::Pins;
pub use crate::request::{Annotations, Pin, Policy, Request};
use crate::skeleton::Skeleton;

/// The first device of every cost table.
const HOST: usize = 0;

/// Places the model as the request asks, beside the baselines and a lower bound.
pub fn plan(
    model: &Model,
    analysis: &Analysis,
    table: &CostTable,
    summary: ModelSummary,
    request: &Request,
) -> Result<Plan, Error> {
    Placer::new(model, analysis).plan(table, summary, request)
}

/// Places one model on many cost tables. It works out the model's wiring and sizes again only if they fold
/// other ops, and its plans equal those of [`plan`].
pub struct Placer<'a> {
    model: &'a Model,
    analysis: &'a Analysis,
    skeleton: Option<Skeleton<'a>>,
    /// Of `skeleton`.
    sizes: Option<Sizes>,
    /// With the shape arithmetic that a placement sends off the host.
    unfolded: Option<Skeleton<'a>>,
    pins: Option<Pins>,
}

impl<'a> Placer<'a> {
    pub fn new(model: &'a Model, analysis: &'a Analysis) -> Self {
        Self { model, analysis, skeleton: None, sizes: None, unfolded: None, pins: None }
    }

    pub fn plan(
        &mut self,
        table: &CostTable,
        summary: ModelSummary,
        request: &Request,
    ) -> Result<Plan, Error> {
        self.decide(table, request, |decided| describe::plan(decided, summary.clone()))
    }

    /// The totals of [`Self::plan`], without the time that it takes to describe each op.
    pub fn totals(&mut self, table: &CostTable, request: &Request) -> Result<PlanTotals, Error> {
        self.decide(table, request, describe::totals)
    }

    fn decide<T>(
        &mut self,
        table: &CostTable,
        request: &Request,
        describe: impl Fn(&Decided) -> T,
    ) -> Result<T, Error> {
        let entry = self.analysis.instances[self.analysis.main].function;
        let known = self.pins.take().filter(|pins| pins.are_for(table, request));
        let pins =
            self.pins.insert(known.map_or_else(|| Pins::resolve(self.model, entry, table, request), Ok)?);
        let skeleton = match self.skeleton.take().filter(|skeleton| skeleton.fits(table)) {
            Some(known) => self.skeleton.insert(known),
            None => {
                self.sizes = None;
                self.skeleton.insert(Skeleton::new(self.model, self.analysis, table)?)
            }
        };
        opsplit_solver::check_size(skeleton.tensors(), table.devices.len())?;
        let stock = &Context::new(skeleton, pins, table);
        let sizes = self.sizes.get_or_insert_with(|| Sizes::new(stock));
        sizes.set_rooms(table);
        let rewritten = if request.no_rewrites { None } else { table.rewritten() };
        let rewriting = rewritten.as_ref().map(|table| stock.repriced(table));

        let describe = |stock: &Context, floors: &Context, sizes: &Sizes, decision: &Decision| {
            let charged = whole::table(floors, &decision.layout);
            let charged = charged.as_ref().map(|table| stock.repriced(table));
            describe(&Decided {
                context: charged.as_ref().unwrap_or(floors),
                stock,
                decision,
                sizes,
                request,
            })
        };

        let mut decision = decision::decide(stock, rewriting.as_ref(), sizes, request)?;
        let (subject, kept) = ((self.model, self.analysis), &mut self.unfolded);
        free_sizes::as_run(subject, kept, stock, &Policy::Runtime, |_, _, layout| {
            decision.baselines.runtime_ms = decision::allowed(&layout);
        })?;
        let as_run = free_sizes::as_run(subject, kept, stock, &request.policy, |context, sizes, layout| {
            decision.layout = layout;
            describe(context, context, sizes, &decision)
        })?;
        let floors = rewriting.as_ref().filter(|_| decision.is_rewritten).unwrap_or(stock);
        Ok(as_run.unwrap_or_else(|| describe(stock, floors, sizes, &decision)))
    }
}
