//! A device whose costs are stated outright: linear formulas by op, or a multiple of another device's.

use opsplit_costs::{Bottleneck, Estimate, Refusal, Source, Time, Work};
use opsplit_graph::{ElementType, Fact, OpKind, OpView};
use opsplit_targets::table::{Count, Like, Row, Table};
use opsplit_targets::{Duration, unknown};
use smol_str::format_smolstr;

use crate::driver::Driver;
use crate::support::{Rules, holds};
use crate::{Kernel, Plugin, Setup};

pub(crate) struct Tabled<'a> {
    table: &'a Table,
    like: Option<(&'a Like, Driver<'a>, Rules<'a>)>,
    kernel_overhead: f64,
}

impl<'a> Tabled<'a> {
    pub fn new(setup: Setup<'a>) -> Result<Self, String> {
        let table = setup.device.table.as_ref().ok_or("the `table` plugin needs a `table` beside it")?;
        if let Some(name) =
            table.rows.values().flat_map(|row| &row.factors).find(|&name| !table.factors.contains_key(name))
        {
            return Err(unknown("factor", name, table.factors.keys().map(String::as_str)));
        }
        let priced = table.like.is_some() || table.otherwise.is_some();
        if setup.host_link.is_none() && !priced {
            return Err("the host runs every op, so its table needs a time for `otherwise`".to_owned());
        }
        let like = table.like.as_ref().map(|like| {
            let other = Driver::new(setup.system, &like.device, setup.dialect, setup.plugins)?;
            other.support().map(|rules| (like, other, rules))
        });
        let like = like.transpose().map_err(|error| error.to_string())?;
        let kernel_overhead = setup.runtime.kernel_overhead.as_ref().map_or(0.0, Duration::seconds);
        Ok(Self { table, like, kernel_overhead })
    }

    fn row(&self, op: OpView) -> Option<&'a Row> {
        self.table.rows.values().find(|row| {
            let is_listed = row.ops.iter().any(|name| name.matches(&op.op().type_name))
                || row.kinds.iter().any(|kind| kind.0 == op.kind())
                || (row.ops.is_empty() && row.kinds.is_empty());
            is_listed && row.when.as_ref().is_none_or(|rule| holds(rule, op))
        })
    }

    fn seconds(&self, kernel: &Kernel) -> f64 {
        let Some(row) = self.row(kernel.op) else {
            return match &self.like {
                Some((like, other, _)) => other.estimate(kernel).time.ms() / 1e3 / like.speed.get(),
                None => self.table.otherwise.as_ref().map_or(0.0, Duration::seconds),
            };
        };
        let terms = row.per.iter().map(|(&what, each)| count(what, kernel) * each.seconds());
        let factors = row.factors.iter().map(|name| &self.table.factors[name]);
        let factor: f64 = factors
            .filter(|factor| holds(&factor.when, kernel.op))
            .map(|factor| factor.times.get())
            .product();
        (row.fixed.as_ref().map_or(0.0, Duration::seconds) + terms.sum::<f64>()) * factor
    }
}

impl Plugin for Tabled<'_> {
    fn check(&self, op: OpView, work: &Work) -> Result<(), Refusal> {
        let type_name = &op.op().type_name;
        match &self.like {
            Some((like, ..)) if like.except.iter().any(|name| name.matches(type_name)) => {
                Err(Refusal(format_smolstr!("{type_name} is among the exceptions (table.like.except)")))
            }
            _ if op.kind() == OpKind::Call || self.row(op).is_some() => Ok(()),
            Some((_, other, rules)) => other.admits(rules, op).and_then(|()| other.check(op, work)),
            None if self.table.otherwise.is_some() => Ok(()),
            None => Err(Refusal(format_smolstr!("no row of the device's table fits this {type_name}"))),
        }
    }

    fn estimate(&self, kernel: &Kernel) -> Estimate {
        // Runtimes inline calls.
        let seconds =
            if kernel.op.kind() == OpKind::Call { 0.0 } else { self.kernel_overhead + self.seconds(kernel) };
        Estimate {
            time: Time::from_seconds(seconds),
            source: Source::Table,
            bottleneck: Bottleneck::Compute,
            usage: None,
        }
    }
}

fn count(what: Count, Kernel { op, work, .. }: &Kernel) -> f64 {
    let is_tensor = |fact: &&Fact| fact.element != ElementType::Opaque;
    let outputs = || op.outputs().map(|fact| fact.elements() as f64).sum();
    match what {
        Count::Mac => work.macs() as f64,
        Count::BiasAdd if !work.matrices.is_empty() && op.operand(2).filter(is_tensor).is_some() => outputs(),
        Count::BiasAdd => 0.0,
        Count::VectorOp => work.vector_ops as f64,
        Count::InputElement => {
            op.inputs().map(|(_, fact)| fact).filter(is_tensor).map(|fact| fact.elements() as f64).sum()
        }
        Count::OutputElement => outputs(),
        Count::Byte => work.bytes() as f64,
    }
}
