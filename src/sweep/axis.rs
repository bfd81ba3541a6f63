//! Something to vary, and the values that it takes.

use std::str::FromStr;

use opsplit_graph::Bindings;
use opsplit_plan::{AxisKind, SweptAxis};
use opsplit_targets::{number_in, split_figure};
use rustc_hash::FxHashSet;

use super::{Study, range};
use crate::{Error, sizes};

pub(super) const ACCELERATORS: &str = "accelerators";
const MOST_ACCELERATORS: u64 = 63;

/// Written `KEY=VALUES`, with commas between the values and ranges.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(super) target: Target,
    pub(super) swept: SweptAxis,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    Field,
    Dim(String),
    Shape(String),
    Trips(String),
    Accelerators,
}

impl Axis {
    /// `key` is one that `--set` takes, `dim.NAME`, `shape.NAME`, `trips.OP` or `accelerators`. An item is a value,
    /// or a range such as `1..8`, `16..512:16`, `1x..8x:x2`, `1GHz..2GHz:lin5` or `1GB/s..1TB/s:log20`.
    pub fn new(key: &str, items: &[impl AsRef<str>]) -> Result<Self, Error> {
        let key = key.trim();
        Self::read(key, items).map_err(|cause| Error::Study(format!("cannot vary `{key}`: {cause}")))
    }

    fn read(key: &str, items: &[impl AsRef<str>]) -> Result<Self, String> {
        let own = |name: &str| name.trim_matches('"').to_owned();
        let (target, kind) = match key.split_once('.') {
            Some(("dim" | "dims", name)) => (Target::Dim(own(name)), AxisKind::Size),
            Some(("shape" | "shapes", name)) => (Target::Shape(own(name)), AxisKind::Size),
            Some(("trips", name)) => (Target::Trips(own(name)), AxisKind::Size),
            None if key == ACCELERATORS => (Target::Accelerators, AxisKind::Accelerators),
            None if !["host", "form"].contains(&key) => {
                return Err(format!(
                    "write `dim.{key}` for a dimension, or a key such as `gpu.cores`; for several systems, repeat --system"
                ));
            }
            _ => (Target::Field, AxisKind::Field),
        };
        let mut values = Vec::new();
        for item in items {
            values.extend(range::expand(item.as_ref().trim())?);
            if values.len() > Study::MOST_POINTS {
                return Err(format!("it has more than {} values", Study::MOST_POINTS));
            }
        }
        let mut seen = FxHashSet::default();
        values.retain(|value| seen.insert(value.clone()));
        values.iter().try_for_each(|value| target.check(value))?;

        let unit = split_figure(values.first().ok_or("it has no values")?).map_or("", |(_, unit)| unit);
        let numbers: Option<Vec<_>> = values.iter().map(|value| number_in(value, unit)).collect();
        let unit = if numbers.is_some() { unit.to_owned() } else { String::new() };
        Ok(Self { target, swept: SweptAxis { key: key.to_owned(), kind, values, numbers, unit } })
    }

    pub(crate) fn count(&self) -> usize {
        self.swept.values.len()
    }

    /// Splits `VALUES` at the commas that are outside brackets and quotes.
    pub(crate) fn items(values: &str) -> Vec<&str> {
        let (mut depth, mut quote) = (0_usize, None);
        let items = values.split(|letter| {
            match (letter, quote) {
                ('"' | '\'', None) => quote = Some(letter),
                (_, Some(open)) => quote = quote.filter(|_| letter != open),
                ('(' | '[' | '{', _) => depth += 1,
                (')' | ']' | '}', _) => depth = depth.saturating_sub(1),
                _ => {}
            }
            letter == ',' && depth == 0 && quote.is_none()
        });
        items.map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    /// A field's values can hold `=`, as a support rule does, and so can a name in a model.
    pub(crate) fn key_and_values(text: &str) -> Result<(&str, &str), Error> {
        let is_size = Self::read(text, &["1"]).is_ok_and(|axis| axis.swept.kind == AxisKind::Size);
        let parts = if is_size { text.rsplit_once('=') } else { text.split_once('=') };
        parts.ok_or_else(|| Error::Study(format!("`{text}` is not KEY=VALUES, such as gpu.cores=1,2,4")))
    }

    /// If it is a size, gives that this value.
    pub(super) fn bind(&self, value: &str, bindings: &mut Bindings) -> Result<(), String> {
        fn set<T>(given: &mut Vec<(String, T)>, name: &str, value: T) {
            given.retain(|(other, _)| other != name);
            given.push((name.to_owned(), value));
        }
        match &self.target {
            Target::Dim(name) => set(&mut bindings.dims, name, sizes::size(value)?),
            Target::Shape(name) => set(&mut bindings.shapes, name, sizes::shape(value)?),
            Target::Trips(name) => set(&mut bindings.trips, name, sizes::size(value)?),
            Target::Field | Target::Accelerators => {}
        }
        Ok(())
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, values) = Self::key_and_values(text)?;
        Self::new(key, &Self::items(values))
    }
}

impl Target {
    fn check(&self, value: &str) -> Result<(), String> {
        if let [b'0', b'0'..=b'9', ..] = value.as_bytes() {
            return Err(format!(
                "`{value}` looks like the end of a number; commas separate values, not digits"
            ));
        }
        match self {
            Self::Field => Ok(()),
            Self::Shape(_) => sizes::shape(value).map(drop),
            Self::Accelerators if sizes::size(value)? > MOST_ACCELERATORS => {
                Err(format!("{value} is more than the limit of {MOST_ACCELERATORS}"))
            }
            _ => sizes::size(value).map(drop),
        }
    }
}
