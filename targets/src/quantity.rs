//! Positive quantities with units. Each keeps its spelling, so a system prints as it was written.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::shorten;

/// Base units times `10^exponent * factor`. The exponent is applied in decimal, so that `0.9 TB/s` and
/// `900 GB/s` are the same number.
#[derive(Clone, Copy)]
struct Unit {
    exponent: i32,
    factor: f64,
    per_cycle: bool,
}

impl Unit {
    fn decimal(exponent: i32) -> Self {
        Self { exponent, factor: 1.0, per_cycle: false }
    }

    fn times(self, number: f64) -> f64 {
        format!("{number}e{}", self.exponent).parse().unwrap_or(f64::NAN) * self.factor
    }
}

enum BadUnit {
    Unknown,
    BitsOrBytes,
}

#[derive(Clone, Debug)]
struct Measure {
    value: f64,
    per_cycle: bool,
    text: String,
}

impl PartialEq for Measure {
    fn eq(&self, other: &Self) -> bool {
        (self.value, self.per_cycle) == (other.value, other.per_cycle)
    }
}

/// Splits `1.5e3 GB/s` into its number and what follows.
pub(crate) fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-._eE".contains(c)).unwrap_or(text.len());
    let digits = text[..end].trim_end_matches(['e', 'E']);
    Some((digits.replace('_', "").parse().ok()?, text[digits.len()..].trim_start()))
}

pub(crate) const FACTOR_SIGNS: [&str; 3] = ["x", "X", "×"];

type ReadUnit = fn(&str) -> Result<Unit, BadUnit>;

/// A unit of any quantity, with a number for its kind.
fn any_unit(unit: &str) -> Option<(usize, Unit)> {
    let kinds: [ReadUnit; 5] = [duration_unit, size_unit, bandwidth_unit, frequency_unit, rate_unit];
    let unit: String = unit.split_whitespace().collect();
    kinds.iter().enumerate().find_map(|(kind, read)| Some((kind, read(&unit).ok()?)))
}

/// The number and the unit of a plain number, a percentage, a factor such as `2x`, or a quantity.
pub fn split_figure(text: &str) -> Option<(f64, &str)> {
    match split_number(text).filter(|(number, _)| number.is_finite())? {
        (number, unit) if FACTOR_SIGNS.contains(&unit) => Some((number, FACTOR_SIGNS[0])),
        (number, unit) => (["", "%"].contains(&unit) || any_unit(unit).is_some()).then_some((number, unit)),
    }
}

/// A figure in another unit of its kind: `1 TB/s` in `GB/s` is 1000.
pub fn number_in(text: &str, unit: &str) -> Option<f64> {
    let (number, own) = split_figure(text)?;
    if own == unit {
        return Some(number);
    }
    let ((own_kind, own), (kind, unit)) = (any_unit(own)?, any_unit(unit)?);
    let ratio = Unit { exponent: own.exponent - unit.exponent, factor: own.factor / unit.factor, ..own };
    (own_kind == kind && own.per_cycle == unit.per_cycle).then(|| ratio.times(number))
}

/// A figure in bytes, seconds and operations, for a chip whose cores together run `core_cycles` cycles a second.
pub(crate) fn in_base_units(text: &str, core_cycles: f64) -> Option<f64> {
    let (number, unit) = split_number(text)?;
    let (_, unit) = any_unit(unit)?;
    Some(unit.times(number) * if unit.per_cycle { core_cycles } else { 1.0 })
}

impl Measure {
    fn parse(text: &str, (what, example): (&str, &str), read_unit: ReadUnit) -> Result<Self, String> {
        let shown = shorten(text);
        let form = format!("write {what} as a positive number and a unit, such as \"{example}\"");
        let (number, unit) = split_number(text).ok_or_else(|| format!("`{shown}` is not {what}; {form}"))?;
        if number == 0.0 {
            return Err(format!("`{shown}` is zero; {form}, or unset a key that is optional"));
        } else if number < 0.0 {
            return Err(format!("`{shown}` is negative; {form}"));
        } else if unit.is_empty() {
            return Err(format!("`{shown}` has no unit; {form}"));
        } else if unit.starts_with(|c: char| c == ',' || c.is_ascii_digit()) {
            return Err(format!("`{shown}` is ambiguous; use a point for decimals, and do not group digits"));
        }
        let unit = read_unit(&unit.split_whitespace().collect::<String>()).map_err(|bad| match bad {
            BadUnit::Unknown => format!("`{shown}` does not have the unit of {what}; {form}"),
            BadUnit::BitsOrBytes => format!(
                "`{shown}` could mean bits or bytes; write B for bytes, as in \"{example}\", or bit for bits"
            ),
        })?;
        let value = unit.times(number);
        if !(1e-15..=1e24).contains(&value) {
            return Err(format!("`{shown}` is out of range for {what}"));
        }
        Ok(Self { value, per_cycle: unit.per_cycle, text: text.trim().to_owned() })
    }
}

/// Takes k, M, G, T or P off the front of a unit, as a count of thousands.
fn split_prefix(unit: &str) -> (i32, &str) {
    let position = unit.chars().next().and_then(|c| "kmgtp".find(c.to_ascii_lowercase()));
    position.map_or((0, unit), |index| (index as i32 + 1, &unit[1..]))
}

/// `Gb` is gigabits only where `lone_b_is_bit`, and only in that exact case: `gb` is as often bytes.
fn data_unit(unit: &str, lone_b_is_bit: bool) -> Result<Unit, BadUnit> {
    let (thousands, rest) = split_prefix(unit);
    let binary = rest.strip_prefix(['i', 'I']).filter(|_| thousands > 0);
    let bytes = match binary.unwrap_or(rest) {
        "B" => 1.0,
        "b" if lone_b_is_bit && unit.starts_with(char::is_uppercase) => 0.125,
        "b" => return Err(BadUnit::BitsOrBytes),
        word => match word.to_lowercase().as_str() {
            "byte" | "bytes" => 1.0,
            "bit" | "bits" => 0.125,
            _ => return Err(BadUnit::Unknown),
        },
    };
    Ok(match binary {
        Some(_) => Unit { factor: bytes * 1024f64.powi(thousands), ..Unit::decimal(0) },
        None => Unit { factor: bytes, ..Unit::decimal(3 * thousands) },
    })
}

fn size_unit(unit: &str) -> Result<Unit, BadUnit> {
    data_unit(unit, false)
}

fn bandwidth_unit(unit: &str) -> Result<Unit, BadUnit> {
    let without = |endings: &[&str]| endings.iter().find_map(|ending| unit.strip_suffix(ending));
    match (without(&["/s", "/sec", "ps"]), without(&["/S", "/SEC", "PS"])) {
        (Some(data), _) => data_unit(data, true),
        // Text in capitals has lost the difference between b and B.
        (_, Some(data)) if data.ends_with('B') => Err(BadUnit::BitsOrBytes),
        (_, Some(data)) => data_unit(data, true),
        _ => Err(BadUnit::Unknown),
    }
}

fn duration_unit(unit: &str) -> Result<Unit, BadUnit> {
    // The micro sign and the Greek letter look alike.
    Ok(Unit::decimal(match unit.to_lowercase().as_str() {
        "s" => 0,
        "ms" => -3,
        "us" | "\u{b5}s" | "\u{3bc}s" => -6,
        "ns" => -9,
        "ps" => -12,
        _ => return Err(BadUnit::Unknown),
    }))
}

fn frequency_unit(unit: &str) -> Result<Unit, BadUnit> {
    let (thousands, rest) = split_prefix(unit);
    if rest.eq_ignore_ascii_case("hz") { Ok(Unit::decimal(3 * thousands)) } else { Err(BadUnit::Unknown) }
}

fn rate_unit(unit: &str) -> Result<Unit, BadUnit> {
    let unit = unit.to_lowercase();
    let (thousands, rest) = if unit.starts_with("mac") { (0, unit.as_str()) } else { split_prefix(&unit) };
    let (noun, per_cycle) = match rest.split_once('/') {
        Some((noun, "cycle")) => (noun, true),
        Some((noun, "s" | "sec")) => (noun, false),
        None if rest.ends_with('s') => (rest, false),
        _ => return Err(BadUnit::Unknown),
    };
    let factor = match noun.strip_suffix('s').unwrap_or(noun) {
        "flop" | "op" => 1.0,
        "mac" => 2.0,
        _ => return Err(BadUnit::Unknown),
    };
    Ok(Unit { exponent: 3 * thousands, factor, per_cycle })
}

/// Reads a number as text too, so that it gets the message about a missing unit.
pub(crate) struct TextVisitor<T>(pub &'static str, pub std::marker::PhantomData<T>);

impl<T: FromStr<Err = String>> de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a value such as {}", self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $what:literal, $example:literal, $read_unit:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(Measure);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                Measure::parse(text, ($what, $example), $read_unit).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(&self.0.text)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.0.text)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(TextVisitor(concat!('"', $example, '"'), Default::default()))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "examples": [$example] })
            }
        }
    };
}

quantity!(Size, "a size", "8 MiB", size_unit);
quantity!(Bandwidth, "a bandwidth", "900 GB/s", bandwidth_unit);
quantity!(Duration, "a time", "50 us", duration_unit);
quantity!(Frequency, "a frequency", "1.5 GHz", frequency_unit);
quantity!(
    /// Arithmetic operations, either per second for a whole chip or per cycle for one core.
    Rate, "a rate", "2 TFLOP/s", rate_unit
);

impl Size {
    pub fn bytes(&self) -> f64 {
        self.0.value
    }
}

impl Bandwidth {
    pub fn bytes_per_second(&self) -> f64 {
        self.0.value
    }
}

impl Duration {
    pub fn seconds(&self) -> f64 {
        self.0.value
    }
}

impl Frequency {
    pub fn hertz(&self) -> f64 {
        self.0.value
    }
}

impl Rate {
    /// For a chip whose cores together run `core_cycles` cycles a second.
    pub(crate) fn per_second(&self, core_cycles: f64) -> f64 {
        if self.0.per_cycle { self.0.value * core_cycles } else { self.0.value }
    }
}

/// A share of a peak: above 0 and at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Fraction(#[schemars(range(min = 0, max = 1))] f64);

impl Fraction {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl Default for Fraction {
    fn default() -> Self {
        Self(1.0)
    }
}

impl FromStr for Fraction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = match split_number(text) {
            Some((share, "")) => share,
            Some((percent, "%")) => percent / 100.0,
            _ => f64::NAN,
        };
        if (1e-9..=1.0).contains(&share) {
            return Ok(Self(share));
        }
        Err(format!("`{}` is not a share above 0 and at most 1; write one such as 0.6", shorten(text)))
    }
}

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor("0.6", Default::default()))
    }
}
