//! The software that drives a chip: what it takes, folds and fuses, and what it costs to call.

use std::num::NonZeroU32;
use std::str::FromStr;

use indexmap::IndexMap;
use opsplit_graph::Dialect;
use opsplit_rewrites::Rewrite;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;

use crate::quantity::TextVisitor;
use crate::support::Support;
use crate::tpu::Compiler;
use crate::{Duration, Element, Fitted, Fraction, Layout, Size, Sources, Spread, unknown};

/// A device's runtimes, by the kind of model that they run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runtimes {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub onnx: Option<Runtime>,
    /// For `.tflite` files and the `tfl` dialect of MLIR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tflite: Option<Runtime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stablehlo: Option<Runtime>,
    /// For a model that none of the others is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Runtime>,
}

impl Runtimes {
    pub(crate) const KEYS: [&str; 4] = ["onnx", "tflite", "stablehlo", "default"];

    /// Each runtime, with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Runtime)> {
        let runtimes = [&self.onnx, &self.tflite, &self.stablehlo, &self.default];
        Self::KEYS.into_iter().zip(runtimes).filter_map(|(key, runtime)| Some((key, runtime.as_ref()?)))
    }

    /// The runtime for a dialect, to change.
    pub fn pick_mut(&mut self, dialect: Dialect) -> Option<&mut Runtime> {
        let own = match dialect {
            Dialect::Onnx => &mut self.onnx,
            Dialect::Tflite => &mut self.tflite,
            Dialect::StableHlo => &mut self.stablehlo,
        };
        own.as_mut().or(self.default.as_mut())
    }

    /// The key that names a dialect.
    pub fn key(dialect: Dialect) -> &'static str {
        match dialect {
            Dialect::Onnx => "onnx",
            Dialect::Tflite => "tflite",
            Dialect::StableHlo => "stablehlo",
        }
    }

    /// The runtime for a dialect, with its key.
    pub fn pick(&self, dialect: Dialect) -> Option<(&'static str, &Runtime)> {
        self.iter().find(|&(key, _)| key == Self::key(dialect) || key == "default")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    /// As a person would say it: `LiteRT`.
    pub name: String,
    /// Paid by each partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Duration>,
    /// Paid by each kernel, that is by each op or fused group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_overhead: Option<Duration>,
    /// For the `tpu` plugin: the instructions of one kernel, which cross the host link on every run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Size>,
    /// For the `tpu` plugin: a kernel's first block in and last block out, which it cannot compute beside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unhidden_traffic: Option<Size>,
    /// For the `tpu` plugin, in place of `fusions` and `rewrites`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler: Option<Compiler>,
    /// The most partitions that the runtime gives the device in one graph.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_partitions: Option<NonZeroU32>,
    #[serde(default)]
    pub unaided: Unaided,
    /// The rewrites that a plan may use to win an op for the device, or to make it cheaper there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<RewriteName>,
    /// What is computed once, before the first run. The host's runtime decides this for the whole model.
    #[serde(default)]
    pub folding: Folding,
    /// Element types that the runtime computes and stores in another type, such as `f32 = "f16"`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub computes_in: IndexMap<Element, Element>,
    #[serde(default, skip_serializing_if = "Efficiency::is_ideal")]
    pub efficiency: Efficiency,
    /// The runtime's own order of an image's elements. Only fitted costs charge for changing to and from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// How far measurements that a fit did not see lie from the predictions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
    /// Written by `opsplit fit`. The `cpu` and `gpu` plugins then use it in place of `efficiency`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitted: Option<Fitted>,
    #[serde(default, skip_serializing_if = "Sources::is_empty")]
    pub sources: Sources,
    /// By a name of the writer's choice. Where two match, the earlier wins.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub fusions: IndexMap<String, FusionRule>,
    /// The ops that the runtime takes. Left out, it takes every known op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub support: Option<Support>,
}

/// One of the rewrites in `docs/rewrites.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(into = "String")]
#[schemars(extend("enum" = Rewrite::VARIANTS))]
pub struct RewriteName(#[schemars(with = "String")] pub Rewrite);

impl FromStr for RewriteName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.parse().map(Self).map_err(|_| unknown("rewrite", name, Rewrite::VARIANTS.iter().copied()))
    }
}

/// Through a visitor, so that an error points at the name and not at its whole list.
impl<'de> Deserialize<'de> for RewriteName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor("\"sub_to_add\"", Default::default()))
    }
}

impl From<RewriteName> for String {
    fn from(name: RewriteName) -> Self {
        name.0.to_string()
    }
}

/// How a runtime picks a device's ops when nobody plans for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unaided {
    /// Every op that the device supports.
    #[default]
    AllSupported,
    /// Every supported op, except for small shape calculations that start from the host.
    AllButShapeCalculations,
    /// That, and then the same again among the ops that are left.
    TwoRounds,
    /// The partitions with most ops, up to the limit.
    LargestPartitions,
    /// The first partitions in data-flow order, up to the limit.
    FirstPartitions,
}

/// Which ops are folded, of those whose results follow from constants and known shapes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Folding {
    /// Op kinds. Left out, every kind folds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<String>>,
    /// Op kinds that run even on constants.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    /// Whether the runtime knows only the sizes that the file fixes. It then repeats the rest of the shape
    /// arithmetic on every run, and a placement that sends that to another device pays for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_fixed_sizes: bool,
}

/// The share of the chip's peak that the runtime's kernels reach on large operands. Each defaults to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Efficiency {
    /// Matrix products, attention and recurrent layers.
    pub matmul: Fraction,
    pub conv: Fraction,
    pub depthwise: Fraction,
    /// All other arithmetic.
    pub vector: Fraction,
    /// Of the bandwidth of memory and caches.
    pub memory: Fraction,
    /// For the `tpu` plugin: how much of the shorter of its matrix and vector work a kernel hides behind the other.
    pub overlap: Fraction,
}

impl Efficiency {
    fn is_ideal(&self) -> bool {
        *self == Self::default()
    }
}

/// Ops that run as one kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum FusionRule {
    /// An op and the ops that follow it. Any prefix of the chain fuses too.
    Chain(Chain),
    /// Spellings of a formula that fuses whole or not at all, such as `Mul(x, Sigmoid(x))`.
    Patterns(Vec<String>),
    /// Op kinds that run on integers, as one kernel with the Dequantize ops before them and the Quantize
    /// op after them.
    Quantized(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chain {
    /// The op kinds that start the chain.
    pub first: Vec<String>,
    /// What may follow, in this order. Any step may be skipped.
    pub then: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub kinds: Vec<String>,
    /// Whether the op's other operands must be constants.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub constant: bool,
    /// Whether the step may be taken again and again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat: bool,
}
