//! The fitted form of the `cpu` and `gpu` models: a kernel's time is a sum of terms, each a time on the bare
//! chip times a multiple that a fit has learnt for that class of kernel.

mod class;
mod cpu;
mod gpu;
mod layout;
mod shape;
mod surroundings;

use opsplit_costs::{Bottleneck, Class, Estimate, Source, Time};
use opsplit_graph::{EntityRef, OpKind, OpView};
use opsplit_targets::{Duration, Fitted, Term};
use smol_str::{SmolStr, format_smolstr};

use self::class::Sort;
pub(crate) use self::cpu::terms as cpu_terms;
pub(crate) use self::gpu::terms as gpu_terms;
pub(crate) use self::surroundings::Surroundings;
use crate::Kernel;
use crate::models::Roofline;

/// One term of a kernel's time.
#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    pub class: SmolStr,
    pub term: Term,
    /// Before the fitted multiple.
    pub seconds: f64,
}

impl Charge {
    /// Whether the runtime spends it between kernels, so that a profile lists it apart.
    pub fn is_between_kernels(&self) -> bool {
        self.class.starts_with(BETWEEN)
    }
}

const BETWEEN: &str = "between";
/// The host runs these, whichever device has the op that waits for them.
const SHAPE_OP_SECONDS: f64 = 0.5e-6;

pub(crate) fn estimate(fitted: &Fitted, charges: &[Charge]) -> Estimate {
    let mut parts = [Bottleneck::Compute, Bottleneck::Memory, Bottleneck::Overhead].map(|part| (part, 0.0));
    for Charge { class, term, seconds } in charges {
        let part = match term {
            Term::Overhead | Term::Upload => 2,
            Term::Cache | Term::Memory | Term::CachedWeights | Term::Weights | Term::Boundary => 1,
            Term::Rereads | Term::Copies | Term::EvictedWeights => 1,
            _ => 0,
        };
        parts[part].1 += seconds * fitted.multiple(class, *term);
    }
    let largest = parts.iter().max_by(|a, b| a.1.total_cmp(&b.1));
    let arithmetic =
        charges.iter().find(|charge| matches!(charge.term, Term::Products | Term::Vector | Term::Results));
    let was_measured = arithmetic.is_none_or(|charge| fitted.0.contains_key(charge.class.as_str()));
    Estimate {
        time: Time::from_seconds(parts.iter().map(|part| part.1).sum()),
        source: if was_measured { Source::Fit } else { Source::Extrapolated },
        usage: None,
        bottleneck: largest.map_or(Bottleneck::Overhead, |part| part.0),
    }
}

/// A kernel's terms, as they are collected.
struct Bill<'a> {
    chip: &'a Roofline<'a>,
    kernel: &'a Kernel<'a>,
    sort: Sort,
    charges: Vec<Charge>,
}

impl<'a> Bill<'a> {
    /// Charges what every chip pays, and has `work` add the arithmetic of a kernel that does any.
    fn of(chip: &'a Roofline<'a>, kernel: &'a Kernel<'a>, work: impl FnOnce(&mut Self)) -> Vec<Charge> {
        let mut bill = Self { chip, kernel, sort: Sort::of(kernel, chip.lanes as u64), charges: Vec::new() };
        let is_inlined = kernel.op.kind() == OpKind::Call;
        if !is_inlined && !Surroundings::of(kernel, kernel.op).is_absorbed {
            bill.add_shared(Term::Overhead, bill.overhead());
            if !matches!(kernel.work.class, Class::View | Class::Control) {
                bill.traffic();
                work(&mut bill);
                bill.followers();
            } else if kernel.work.class == Class::View {
                let bytes = 2.0 * kernel.op.output(0).map_or(0, |fact| fact.bytes()) as f64;
                bill.add_shared(Term::Copies, bytes / chip.bandwidth(bytes));
            }
        }
        kernel.ops().for_each(|op| bill.around(Surroundings::of(kernel, op)));
        bill.charges
    }

    fn charge(&mut self, class: SmolStr, term: Term, seconds: f64) {
        if seconds > 0.0 {
            self.charges.push(Charge { class, term, seconds });
        }
    }

    /// Charges a term to the kernel's own class.
    fn add(&mut self, term: Term, seconds: f64) {
        self.charge(self.sort.class.clone(), term, seconds);
    }

    /// Charges a term that the kernels of a family share.
    fn add_shared(&mut self, term: Term, seconds: f64) {
        self.charge(self.sort.family.into(), term, seconds);
    }

    fn overhead(&self) -> f64 {
        self.chip.runtime.kernel_overhead.as_ref().map_or(1e-6, Duration::seconds)
    }

    /// The time of this many cycles, shared among the cores.
    fn cycles(&self, cycles: f64) -> f64 {
        cycles / (self.chip.hertz() * self.chip.cores)
    }

    fn products(&self, macs: f64) -> f64 {
        2.0 * macs / self.chip.matrix_peak(self.kernel.work.element)
    }

    fn vector(&self, operations: f64) -> f64 {
        operations / self.chip.vector_peak(self.kernel.work.element)
    }

    /// Activations were written just before. Weights were last read a whole run ago.
    fn traffic(&mut self) {
        let work = self.kernel.work;
        let activations = work.input_bytes as f64 + work.output_bytes as f64;
        let [cache, memory] = self.chip.fetch_seconds(activations, activations);
        self.add_shared(Term::Cache, cache);
        self.add_shared(Term::Memory, memory);
        let between_uses = activations + self.kernel.model_weight_bytes.max(work.weight_bytes) as f64;
        let [cache, memory] = self.chip.fetch_seconds(work.weight_bytes as f64, between_uses);
        self.add_shared(Term::CachedWeights, cache);
        self.add_shared(Term::Weights, memory);
        let written = Surroundings::of(self.kernel, self.kernel.op).written_bytes as f64;
        let [near, far] = self.chip.fetch_seconds(work.weight_bytes as f64, between_uses + 2.0 * written);
        self.add_shared(Term::EvictedWeights, near + far - cache - memory);
    }

    /// The activations that run inside a convolution or product. Constant scales and offsets are in its weights.
    fn followers(&mut self) {
        let kernel = self.kernel;
        let is_activation = |op: &OpView| {
            use OpKind::*;
            op.kind().class() == Class::Elementwise
                && !matches!(op.kind(), Add | Mul | Div | BatchNorm | Relu | Quantize | Dequantize)
        };
        for op in kernel.ops().filter(|op| !kernel.work.matrices.is_empty() && is_activation(op)) {
            let operations =
                op.output(0).map_or(0, |fact| fact.elements()) as f64 * op.kind().effort() as f64;
            self.charge(format_smolstr!("fused/{}", op.kind()), Term::Vector, self.vector(operations));
        }
    }

    fn around(&mut self, around: Surroundings) {
        for (name, tensors) in [("to_layout", around.to_layout), ("from_layout", around.from_layout)] {
            let class = || format_smolstr!("{BETWEEN}/layout/{name}");
            if tensors.count > 0 {
                self.charge(class(), Term::Vector, tensors.bytes as f64 / 4.0 / self.float_vector_peak());
                let [cache, memory] =
                    self.chip.fetch_seconds(2.0 * tensors.bytes as f64, 2.0 * tensors.bytes as f64);
                let overhead = f64::from(tensors.count) * self.overhead();
                for (term, seconds) in
                    [(Term::Overhead, overhead), (Term::Cache, cache), (Term::Memory, memory)]
                {
                    self.charge(format_smolstr!("{BETWEEN}/layout"), term, seconds);
                }
            }
        }
        if around.boundary_bytes > 0 {
            let seconds = around.boundary_bytes as f64 / self.chip.memory.bandwidth.bytes_per_second();
            self.charge(format_smolstr!("{BETWEEN}/boundary"), Term::Boundary, seconds);
        }
        if around.shape_ops > 0 {
            let class = format_smolstr!("{BETWEEN}/shapes");
            self.charge(class.clone(), Term::Overhead, f64::from(around.shape_ops) * SHAPE_OP_SECONDS);
            self.charge(class, Term::Upload, f64::from(around.uploads) * self.chip.link_latency);
        }
    }

    fn float_vector_peak(&self) -> f64 {
        self.chip.vector_peak(opsplit_graph::ElementType::F32)
    }
}

impl Surroundings {
    fn of(kernel: &Kernel, op: OpView) -> Self {
        kernel.context.surroundings.get(op.id.index()).copied().unwrap_or_default()
    }
}
