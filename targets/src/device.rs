//! A device: a chip, and the runtimes that drive it.

use std::borrow::Cow;
use std::num::NonZeroU32;

use indexmap::IndexMap;
use opsplit_graph::ElementType;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::VariantArray;

use crate::table::Table;
use crate::tpu::{Array, Tile};
use crate::{Bandwidth, Frequency, Program, Rate, Runtimes, Size, Sources, unknown};

pub type Rates = IndexMap<Element, Rate>;

/// A chip, and the runtimes that drive it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Device {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The cost model: `cpu`, `gpu`, `tpu`, `table`, `external`, or a plugin that the calling program registers.
    pub plugin: String,
    /// With `rates` and `memory`, it is needed by every plugin but `table` and `external`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<Frequency>,
    /// The cores that the runtime uses: CPU threads, GPU shader cores or TPU TensorCores.
    #[serde(default = "one")]
    pub cores: NonZeroU32,
    /// The results that one core must have in hand to be fully busy: a CPU's vector width, a GPU core's
    /// threads in flight, or the elements in a TPU's vector register.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub lanes: NonZeroU32,
    /// Peak rates of matrix products and convolutions, by element type. A multiply-add is two operations.
    /// `2 TFLOP/s` is for the whole chip; `32 FLOP/cycle` is for one core, and follows `clock` and `cores`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub rates: Rates,
    /// Peak rates of all other arithmetic, by element type. Left out, they are half of `rates`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub vector_rates: Rates,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub array: Option<Array>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// For the `table` plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    /// For the `external` plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
    /// Settings for a plugin that is not built in.
    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub parameters: toml::Table,
    /// The conditions in which `opsplit calibrate` measured the chip. With any, plans name probes as the source
    /// of its times.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub probed: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Sources::is_empty")]
    pub sources: Sources,
    pub runtime: Runtimes,
}

pub(crate) fn one() -> NonZeroU32 {
    NonZeroU32::MIN
}

fn is_one(count: &NonZeroU32) -> bool {
    *count == one()
}

impl Device {
    /// One of this device's rates, in operations per second for the whole chip.
    pub fn per_second(&self, rate: &Rate) -> f64 {
        rate.per_second(self.core_cycles())
    }

    /// The cycles that all its cores run in a second.
    pub(crate) fn core_cycles(&self) -> f64 {
        self.hertz() * f64::from(self.cores.get())
    }

    /// Zero for a device without a clock.
    pub fn hertz(&self) -> f64 {
        self.clock.as_ref().map_or(0.0, Frequency::hertz)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// Peak bandwidth of the memory that holds the device's tensors.
    pub bandwidth: Bandwidth,
    /// A limit on the weights and activations that a plan puts on the device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Size>,
    /// For the `tpu` plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile: Option<Tile>,
    /// Room that weights share with one op's activations. The other weights cross the link on every run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter_cache: Option<Size>,
    /// By a name of the writer's choice.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub caches: IndexMap<String, Cache>,
}

/// One level of cache, summed over the cores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    pub size: Size,
    pub bandwidth: Bandwidth,
}

/// An element type by name: `f32`, `bf16`, `i8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element(pub ElementType);

impl Element {
    fn names() -> impl Iterator<Item = &'static str> {
        ElementType::VARIANTS.iter().map(Into::into)
    }
}

impl Serialize for Element {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.into())
    }
}

impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        // One spelling only: tables merge by key, so `F32` would not replace an inherited `f32`.
        let found = ElementType::VARIANTS.iter().find(|&element| <&str>::from(element) == name);
        found.map(|&element| Self(element)).ok_or_else(|| {
            let short = name.to_lowercase().replace("loat", "").replace("fp", "f").replace("uint", "u");
            let short = short.replace("int", "i");
            let meant = Self::names().find(|&known| known == short);
            de::Error::custom(match meant {
                Some(meant) => format!("unknown element type `{name}`; did you mean `{meant}`?"),
                None => unknown("element type", &name, Self::names()),
            })
        })
    }
}

impl JsonSchema for Element {
    fn schema_name() -> Cow<'static, str> {
        "Element".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": Self::names().collect::<Vec<_>>() })
    }
}
