//! The figures of a system that a fit may change.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use opsplit_graph::Dialect;
use opsplit_targets::{Fitted, Multiple, Runtimes, System, Term};
use smol_str::SmolStr;
use strum::VariantArray;

use super::prior;
use super::solve::{Unknowns, Variable};
use crate::Error;

/// How far, as logarithms, figures are expected to lie from where the fit starts: one that has a key, all of a
/// device's terms together, and a class's or a term's departure from the class above.
const KEY_FREEDOM: f64 = 1.5;
const DEVICE_FREEDOM: f64 = 1.5;
const CLASS_FREEDOM: f64 = 0.25;
const TERM_FREEDOM: f64 = 0.25;
/// The most that a key is multiplied by.
const MOST_LOG: f64 = 8.0;

/// A device, a class of its kernels, and one of that class's terms or all of them.
type Name<T> = (usize, SmolStr, T);

pub(super) struct Parameters {
    /// Where every variable is 0.
    start: System,
    dialect: Dialect,
    /// The first factors.
    pub keys: Vec<String>,
    /// The factors after them.
    terms: IndexSet<Name<Term>>,
    variables: IndexMap<Name<Option<Term>>, usize>,
    pub unknowns: Unknowns,
}

impl Parameters {
    /// `keys`, or else every term and overhead of the devices in `used`.
    pub fn new(
        base: &System,
        dialect: Dialect,
        used: &BTreeSet<String>,
        keys: &[String],
    ) -> Result<Self, Error> {
        let mut start = base.clone();
        let keys = if keys.is_empty() { usual(&mut start, dialect, used)? } else { keys.to_vec() };
        let mut unknowns = Unknowns::default();
        for key in &keys {
            unknowns.factors.push(vec![unknowns.variables.len()]);
            unknowns.variables.push(Variable { freedom: KEY_FREEDOM, most: most_log(&start, key)? });
        }
        Ok(Self { start, dialect, keys, terms: IndexSet::new(), variables: IndexMap::new(), unknowns })
    }

    /// The factor of a term, which also follows the same term of each class above its own.
    pub fn factor(&mut self, device: usize, class: &str, term: Term) -> usize {
        let (index, is_new) = self.terms.insert_full((device, class.into(), term));
        if is_new {
            let names = Fitted::lineage(class).flat_map(|class| [(class, None), (class, Some(term))]);
            let path = names.map(|(class, term)| {
                *self.variables.entry((device, class.into(), term)).or_insert_with(|| {
                    let freedom = match term {
                        None if class == Fitted::ALL => DEVICE_FREEDOM,
                        None => CLASS_FREEDOM,
                        Some(_) => TERM_FREEDOM,
                    };
                    self.unknowns.variables.push(Variable { freedom, most: f64::INFINITY });
                    self.unknowns.variables.len() - 1
                })
            });
            let path = path.collect();
            self.unknowns.factors.push(path);
        }
        self.keys.len() + index
    }

    pub fn system(&self, values: &[f64]) -> Result<System, Error> {
        let scaled = self.keys.iter().zip(values).map(|(key, log)| times(key, log.exp()));
        let mut system = self.start.with(&scaled.collect::<Vec<_>>())?;
        let names: Vec<_> = system.devices_host_first().map(|(name, _)| name.to_owned()).collect();
        for (device, name) in names.iter().enumerate() {
            let runtime = system.devices[name].runtime.pick_mut(self.dialect);
            if let Some(fitted) = runtime.and_then(|runtime| runtime.fitted.as_mut()) {
                *fitted = self.table(device, fitted, values);
            }
        }
        Ok(system)
    }

    /// States the classes above those that were measured too, so that kernels of other classes follow them.
    fn table(&self, device: usize, old: &Fitted, values: &[f64]) -> Fitted {
        let seen = self.terms.iter().filter(|name| name.0 == device);
        let seen = seen.flat_map(|(_, class, term)| Fitted::lineage(class).map(|class| (class, *term)));
        let stated = old.0.iter().flat_map(|(class, terms)| terms.keys().map(|&term| (class.as_str(), term)));
        let general = Term::VARIANTS.iter().filter(|&&term| is_fitted(term)).map(|&term| (Fitted::ALL, term));
        let mut new = Fitted::default();
        for (class, term) in seen.chain(stated).chain(general).collect::<BTreeSet<_>>() {
            let names = Fitted::lineage(class)
                .flat_map(|class| [None, Some(term)].map(|term| (device, class.into(), term)));
            let log: f64 = names.filter_map(|name| values.get(*self.variables.get(&name)?)).sum();
            let multiple = Multiple::near(old.multiple(class, term) * log.exp());
            new.0.entry(class.to_owned()).or_default().insert(term, multiple);
        }
        new
    }
}

/// An upload follows the link's latency, which is fitted itself.
pub(super) fn is_fitted(term: Term) -> bool {
    term != Term::Upload
}

/// An override that multiplies a key, by a factor short enough to leave a readable figure and never rounded up.
pub(super) fn times(key: &str, factor: f64) -> String {
    let unit = 10_f64.powi(factor.log10().floor() as i32 - 3);
    format!("{key}={:.3e}x", (factor / unit + 1e-9).floor() * unit)
}

/// The logarithm of the most that a key can be multiplied by, as an efficiency cannot pass 1.
fn most_log(system: &System, key: &str) -> Result<f64, Error> {
    system.with(&[times(key, 0.5)])?;
    let allows = |log: f64| system.with(&[times(key, log.exp())]).is_ok();
    let (mut low, mut high) = (0.0, MOST_LOG);
    if allows(high) {
        return Ok(high);
    }
    while high - low > 1e-3 {
        let middle = (low + high) / 2.0;
        *(if allows(middle) { &mut low } else { &mut high }) = middle;
    }
    Ok(low)
}

/// Prepares the used devices for a fit of all their figures, and returns the keys among those.
fn usual(system: &mut System, dialect: Dialect, used: &BTreeSet<String>) -> Result<Vec<String>, Error> {
    let mut keys = Vec::new();
    let small = "5 us".parse().ok();
    for (name, device) in system.devices.iter_mut().filter(|(name, _)| used.contains(*name)) {
        let format = device.runtime.pick(dialect).map_or(Runtimes::key(dialect), |(format, _)| format);
        let Some(runtime) = device.runtime.pick_mut(dialect) else { continue };
        let mut fields = vec!["launch"];
        runtime.launch = runtime.launch.take().or(small.clone());
        match device.plugin.to_lowercase().as_str() {
            plugin @ ("cpu" | "gpu") => runtime.fitted = Some(prior::table(plugin, runtime)),
            "tpu" => {
                fields.extend(runtime.kernel_overhead.as_ref().map(|_| "kernel_overhead"));
                fields.extend(["matmul", "conv", "depthwise", "vector", "memory"]);
            }
            other => {
                return Err(Error::Fit(format!(
                    "name the keys to fit for the `{other}` plugin, with --parameter"
                )));
            }
        }
        keys.extend(fields.into_iter().map(|field| {
            let table = if ["launch", "kernel_overhead"].contains(&field) { "" } else { "efficiency." };
            format!("devices.{name}.runtime.{format}.{table}{field}")
        }));
    }
    for (name, link) in &mut system.links {
        if link.between.iter().all(|end| used.contains(end) || *end == system.host) {
            link.latency = link.latency.take().or(small.clone());
            link.reverse_latency = link.reverse_latency.take().or(link.latency.clone());
            link.reverse_bandwidth.get_or_insert(link.bandwidth.clone());
            let fields = ["bandwidth", "latency", "reverse_bandwidth", "reverse_latency"];
            keys.extend(fields.map(|field| format!("links.\"{name}\".{field}")));
        }
    }
    Ok(keys)
}
