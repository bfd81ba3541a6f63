//! Places a priced model on devices and outlines it into functions.
//!
//! Each function that runs is lowered to one solver problem, callees first. An op with bodies either runs
//! whole on a device, or on the host at the price of its bodies' own placements.

mod annotations;
mod context;
mod describe;
mod error;
mod fixed;
mod inference_type;
mod layout;
mod lower;
mod memory;
mod objective;
mod optimal;
mod pins;
mod request;
mod scope;
mod selection;
mod unaided;
mod whole;

use std::borrow::Cow;

use opsplit_costs::{CostTable, Time};
use opsplit_graph::{Analysis, Model};
use opsplit_plan::{Baselines, ModelSummary, Objective, Plan};

pub use crate::annotations::function_name;
use crate::context::Context;
pub use crate::describe::{assumptions, interval};
pub use crate::error::Error;
pub use crate::inference_type::inference_type;
use crate::layout::Layout;
use crate::memory::Sizes;
use crate::optimal::Limits;
pub use crate::request::{Annotations, Pin, Policy, Request};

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
    // Only the search may rewrite ops. All else is priced on the model as it stands.
    let stock = Context::new(model, analysis, table, request)?;
    let rewritten = if request.no_rewrites { None } else { table.rewritten() };
    let rewriting =
        rewritten.as_ref().map(|table| Context::new(model, analysis, table, request)).transpose()?;
    let searched = rewriting.as_ref().unwrap_or(&stock);

    // A pin that relies on a rewrite rules the baselines out.
    let sizes = Sizes::new(&stock);
    let in_full = |layout: Result<Layout, Error>| {
        let mut layout = whole::priced(&stock, request, layout?)?;
        layout.within_limits &= sizes.fit(&stock, &layout, Objective::Latency);
        Ok::<_, Error>(layout)
    };
    let (host, runtime) = (in_full(fixed::only(&stock, HOST)), in_full(unaided::layout(&stock)));
    let asked = match &request.policy {
        Policy::Optimal => None,
        Policy::Annotated => Some(Cow::Borrowed(host.as_ref().map_err(Error::clone)?)),
        Policy::Runtime => Some(Cow::Borrowed(runtime.as_ref().map_err(Error::clone)?)),
        Policy::Only(device) => Some(Cow::Owned(in_full(fixed::only(&stock, stock.device(device)?))?)),
        Policy::Placement(devices) => Some(Cow::Owned(in_full(fixed::placement(&stock, devices))?)),
    };
    let known: Vec<&Layout> = host.iter().chain(&runtime).chain(asked.as_deref()).collect();
    let search = objective::Search { context: searched, request, sizes: &sizes, known: &known };
    let best = whole::search(searched, request, &known, Limits::Enforced);
    let best = best.and_then(|best| Ok(search.fitted(&best)?.unwrap_or(best)));
    let concurrent = match (&asked, &best) {
        (None, Ok(best)) if request.objective != Objective::Latency => search.concurrent(&best.layout)?,
        _ => None,
    };

    let (chosen, rewrites) = match (asked.as_deref(), &best) {
        (Some(asked), _) => (asked, false),
        (None, Ok(best)) => {
            concurrent.as_ref().map_or((&best.layout, !best.was_known), |layout| (layout, true))
        }
        (None, Err(error)) => return Err(error.clone()),
    };
    // A placement over a limit can cost less than every placement within it.
    let bound = match &best {
        Ok(best) if chosen.within_limits => best.bound,
        _ => whole::search(searched, request, &known, Limits::Ignored)?.bound,
    };
    let bound_for = |objective| search.bound(objective, bound);
    let period_bound =
        (request.objective == Objective::Throughput).then(|| bound_for(request.objective)).transpose()?;
    let bound = if request.objective == Objective::Latency { bound } else { bound_for(Objective::Overlap)? };
    let allowed = |layout: &Layout| layout.within_limits.then_some(layout.total).map(Time::ms);
    let baselines = Baselines {
        best_ms: best.as_ref().ok().and_then(|best| allowed(&best.layout)),
        host_ms: host.as_ref().ok().and_then(allowed),
        runtime_ms: runtime.as_ref().ok().and_then(allowed),
    };
    let rewriting = rewriting.as_ref().filter(|_| rewrites);
    let floors = rewriting.unwrap_or(&stock);
    let charged = whole::table(floors, chosen);
    let charged = charged.as_ref().map(|table| Context::new(model, analysis, table, request)).transpose()?;
    let charged = charged.as_ref().unwrap_or(floors);
    let mut plan = describe::plan(charged, chosen, bound, baselines, summary, request);
    describe::add_schedule(&mut plan, charged, chosen, &sizes, request, period_bound);
    plan.interval = Some(interval(&plan, &table.devices));
    if rewriting.is_some() {
        describe::list_rewrites(&mut plan, &stock);
    }
    Ok(plan)
}
