//! Runs the baselines and the searches that a request asks for, and chooses among their layouts.

use std::borrow::Cow;

use opsplit_costs::Time;
use opsplit_plan::{Baselines, Objective};

use crate::context::Context;
use crate::layout::Layout;
use crate::memory::Sizes;
use crate::optimal::Limits;
use crate::{Error, HOST, Policy, Request, fixed, objective, unaided, whole};

pub(crate) struct Decision {
    pub layout: Layout,
    /// Whether the layout is priced with the table's alternatives in place.
    pub is_rewritten: bool,
    pub bound: Time,
    /// Under the throughput objective.
    pub period_bound: Option<Time>,
    pub baselines: Baselines,
}

/// Only the search may rewrite ops, at the prices of `rewriting`. All else is priced on the model as it stands.
pub(crate) fn decide(
    stock: &Context,
    rewriting: Option<&Context>,
    sizes: &Sizes,
    request: &Request,
) -> Result<Decision, Error> {
    let searched = rewriting.unwrap_or(stock);
    // A pin that relies on a rewrite rules the baselines out.
    let in_full = |layout| in_full(stock, sizes, layout);
    let (host, runtime) = (in_full(fixed::only(stock, HOST)), in_full(unaided::layout(stock)));
    let asked = match &request.policy {
        Policy::Optimal => None,
        Policy::Annotated => Some(Cow::Borrowed(host.as_ref().map_err(Error::clone)?)),
        Policy::Runtime => Some(Cow::Borrowed(runtime.as_ref().map_err(Error::clone)?)),
        Policy::Only(device) => Some(Cow::Owned(in_full(fixed::only(stock, stock.device(device)?))?)),
        Policy::Placement(devices) => Some(Cow::Owned(in_full(fixed::placement(stock, devices))?)),
    };
    let known: Vec<&Layout> = host.iter().chain(&runtime).chain(asked.as_deref()).collect();
    let search = objective::Search { context: searched, request, sizes, known: &known };
    let best = whole::search(searched, &known, Limits::Enforced);
    let best = best.and_then(|best| Ok(search.fitted(&best)?.unwrap_or(best)));
    let baselines = Baselines {
        best_ms: best.as_ref().ok().and_then(|best| allowed(&best.layout)),
        host_ms: host.as_ref().ok().and_then(allowed),
        runtime_ms: runtime.as_ref().ok().and_then(allowed),
    };

    let bound = best.as_ref().ok().map(|best| best.bound);
    let (layout, was_searched) = match asked.as_deref() {
        Some(asked) => (asked.clone(), false),
        None => {
            let best = best?;
            let is_serial = request.objective == Objective::Latency;
            let concurrent = if is_serial { None } else { search.concurrent(&best.layout)? };
            concurrent.map_or((best.layout, !best.was_known), |layout| (layout, true))
        }
    };
    // A placement over a limit can cost less than every placement within it.
    let serial = match bound {
        Some(bound) if layout.within_limits => bound,
        _ => whole::search(searched, &known, Limits::Ignored)?.bound,
    };
    let bound_for = |objective| search.bound(objective, serial);
    let period_bound =
        (request.objective == Objective::Throughput).then(|| bound_for(request.objective)).transpose()?;
    let bound = if request.objective == Objective::Latency { serial } else { bound_for(Objective::Overlap)? };
    Ok(Decision { layout, is_rewritten: was_searched && rewriting.is_some(), bound, period_bound, baselines })
}

/// A layout at its whole price, and held to the devices' memories.
pub(crate) fn in_full(
    context: &Context,
    sizes: &Sizes,
    layout: Result<Layout, Error>,
) -> Result<Layout, Error> {
    let mut layout = whole::priced(context, layout?)?;
    layout.within_limits &= sizes.fit(context, &layout, Objective::Latency);
    Ok(layout)
}

/// A layout's time as a baseline.
pub(crate) fn allowed(layout: &Layout) -> Option<f64> {
    layout.within_limits.then_some(layout.total).map(Time::ms)
}
