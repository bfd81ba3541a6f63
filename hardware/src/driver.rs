//! One device with its plugin and its runtime's data, ready to answer for ops.

use opsplit_costs::{Class, DeviceCosts, Estimate, Refusal, Source, Time, Unaided, Work};
use opsplit_graph::{Dialect, ElementType, Fact, Instance, Model, OpView, Stage};
use opsplit_rewrites::Rewrite;
use opsplit_targets::{Element, Error, Form, Runtime, Runtimes, Spread, System};

use crate::fitted::{self, Charge, Surroundings};
use crate::folding::{Folding, is_weight};
use crate::fusion::FusionRules;
use crate::kinds::Mistake;
use crate::support::Rules;
use crate::{Kernel, Plugin, Plugins, Setup};

pub(crate) struct Driver<'a> {
    pub name: &'a str,
    system: &'a System,
    /// The runtime's key in the device's table.
    key: &'static str,
    pub runtime: &'a Runtime,
    pub plugin: Box<dyn Plugin + 'a>,
    lanes: u64,
    pub is_host: bool,
    capacity: Option<u64>,
}

impl<'a> Driver<'a> {
    pub fn new(
        system: &'a System,
        name: &'a str,
        dialect: Dialect,
        plugins: &'a Plugins,
    ) -> Result<Self, Error> {
        let device = &system.devices[name];
        let Some((key, runtime)) = device.runtime.pick(dialect) else {
            let known: Vec<_> = device.runtime.iter().map(|(key, _)| key).collect();
            return Err(Error::new(format!(
                "device `{name}` of system `{}` has no runtime for {} models, only for {}; convert the model, \
                 pick another system, or add [devices.{name}.runtime.{1}] in a file that extends this one",
                system.name,
                Runtimes::key(dialect),
                known.join(" and "),
            )));
        };
        let setup =
            Setup { device, runtime, host_link: system.link(&system.host, name), system, dialect, plugins };
        Ok(Self {
            name,
            system,
            key,
            runtime,
            plugin: plugins
                .make(setup)
                .map_err(|message| system.error_at(&["devices", name, "plugin"], &message))?,
            lanes: device.lanes.get().into(),
            is_host: name == system.host,
            capacity: device
                .memory
                .as_ref()
                .and_then(|memory| Some(memory.capacity.as_ref()?.bytes() as u64)),
        })
    }

    pub fn support(&self) -> Result<Rules<'a>, Error> {
        let rules = self.runtime.support.as_ref().map_or_else(|| Ok(Rules::default()), Rules::new);
        rules.map_err(|mistake| self.locate("support", mistake))
    }

    pub fn folding(&self) -> Result<Folding, Error> {
        Folding::new(&self.runtime.folding).map_err(|mistake| self.locate("folding", mistake))
    }

    pub fn fusions(&self) -> Result<FusionRules, Error> {
        FusionRules::new(&self.runtime.fusions).map_err(|mistake| self.locate("fusions", mistake))
    }

    fn locate(&self, table: &str, Mistake { key: below, message }: Mistake) -> Error {
        let path = ["devices", self.name, "runtime", self.key, table].into_iter();
        self.system.error_at(&Vec::from_iter(path.chain(below.iter().map(String::as_str))), &message)
    }

    pub fn costs(&self) -> DeviceCosts {
        use opsplit_targets::Unaided as Stated;
        DeviceCosts {
            name: self.name.to_owned(),
            runtime: self.runtime.name.clone(),
            launch: self
                .runtime
                .launch
                .as_ref()
                .map_or(Time::ZERO, |launch| Time::from_seconds(launch.seconds())),
            max_partitions: self.runtime.max_partitions.map(Into::into),
            capacity: self.capacity,
            spread: self.runtime.spread.map(Spread::get),
            folds_only_fixed_sizes: self.runtime.folding.only_fixed_sizes,
            unaided: match self.runtime.unaided {
                Stated::AllSupported => Unaided::AllSupported,
                Stated::AllButShapeCalculations => Unaided::AllButShapeCalculations,
                Stated::TwoRounds => Unaided::TwoRounds,
                Stated::LargestPartitions => Unaided::LargestPartitions,
                Stated::FirstPartitions => Unaided::FirstPartitions,
            },
        }
    }

    pub fn rewrites(&self) -> impl Iterator<Item = Rewrite> {
        self.runtime.rewrites.iter().map(|name| name.0)
    }

    /// Whether one op can keep the runtime from taking the others: it gets the model as one file.
    pub fn gets_whole_model(&self) -> bool {
        !self.is_host && self.system.form == Form::Single
    }

    /// Whether the runtime takes an op, by its [`Self::support`].
    pub fn admits(&self, rules: &Rules, op: OpView) -> Result<(), Refusal> {
        if self.is_host { Ok(()) } else { rules.check(op) }
    }

    /// Whether the chip takes an op.
    pub fn check(&self, op: OpView, work: &Work) -> Result<(), Refusal> {
        if self.is_host { Ok(()) } else { self.plugin.check(op, work) }
    }

    pub fn estimate(&self, kernel: &Kernel) -> Estimate {
        let fitted = self.runtime.fitted.as_ref();
        let estimate = match fitted.and_then(|fitted| Some((fitted, self.plugin.charges(kernel)?))) {
            Some((fitted, charges)) => fitted::estimate(fitted, &charges),
            None if self.runtime.spread.is_some() => {
                Estimate { source: Source::Fit, ..self.plugin.estimate(kernel) }
            }
            None => self.plugin.estimate(kernel),
        };
        if kernel.work.class == Class::Unknown {
            Estimate { source: Source::Assumed, ..estimate }
        } else {
            estimate
        }
    }

    /// The terms of a kernel's time; none unless the runtime is fitted term by term.
    pub fn charges(&self, kernel: &Kernel) -> Vec<Charge> {
        self.runtime.fitted.as_ref().and_then(|_| self.plugin.charges(kernel)).unwrap_or_default()
    }

    pub fn is_fitted(&self) -> bool {
        self.runtime.fitted.is_some()
    }

    pub fn surroundings(&self, model: &Model, instance: &Instance, folded: &[bool]) -> Vec<Surroundings> {
        Surroundings::of_every_op(self.runtime, self.lanes, model, instance, folded)
    }

    /// An op's work in the types that this runtime computes in.
    pub fn work(&self, op: OpView, folded: &[bool]) -> Work {
        let mut work = Work::of(op);
        if !self.runtime.computes_in.is_empty() {
            let inputs = |is_run| {
                op.inputs().map(|(_, fact)| fact).filter(move |fact| (fact.stage == Stage::Run) == is_run)
            };
            work.element = self.computed_as(work.element);
            work.input_bytes = self.rescale(work.input_bytes, inputs(true));
            work.weight_bytes = self.rescale(work.weight_bytes, inputs(false));
            work.output_bytes = self.rescale(work.output_bytes, op.outputs());
        }
        // A constant that is computed on every run is no weight.
        for value in op.op().inputs.iter().flatten().filter(|&&value| !is_weight(op, value, folded)) {
            let fact = &op.instance.facts[*value];
            if fact.stage != Stage::Run {
                let bytes = self.stored_bytes(fact).min(work.weight_bytes);
                work.weight_bytes -= bytes;
                work.input_bytes = work.input_bytes.saturating_add(bytes);
            }
        }
        work
    }

    pub fn computed_as(&self, element: ElementType) -> ElementType {
        self.runtime.computes_in.get(&Element(element)).map_or(element, |computed| computed.0)
    }

    pub fn stored_bytes(&self, fact: &Fact) -> u64 {
        (fact.bytes() as f64 * self.computed_as(fact.element).bits() as f64 / fact.element.bits() as f64)
            as u64
    }

    /// `bytes`, which are all or part of `facts`, as this runtime stores them.
    fn rescale<'f>(&self, bytes: u64, facts: impl Iterator<Item = &'f Fact>) -> u64 {
        let sizes = facts.map(|fact| (fact.bytes() as f64, self.stored_bytes(fact) as f64));
        let (stated, stored) = sizes.fold((0.0, 0.0), |sums, sizes| (sums.0 + sizes.0, sums.1 + sizes.1));
        if stated == 0.0 { bytes } else { (bytes as f64 * stored / stated) as u64 }
    }
}
