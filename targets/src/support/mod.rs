//! Which ops a runtime takes, as written in a target file. `docs/support-rules.md` describes the language.

pub mod condition;
mod names;
mod parse;

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::condition::{Side, Test};
pub use self::names::{KindName, TypeName};

/// The ops that a runtime takes, and on which conditions. With nothing set, it takes every known op.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Support {
    /// Where these rules come from, with the version of the runtime that they describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// What happens to a known op that neither `ops` nor `kinds` names.
    pub unlisted: Unlisted,
    /// Rules for every op. A group's or an op's rule of the same name replaces one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub all: Rules,
    /// Sets of rules that an op or a kind takes on with `use = ["NAME"]`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, Rules>,
    /// By format-neutral kind, for ops that `ops` does not name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<KindName, OpSupport>,
    /// By the op's type as its format spells it: `CONV_2D`, `Conv`, `stablehlo.convolution`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ops: BTreeMap<TypeName, OpSupport>,
    /// By op type: a rule whose breach, in the entry graph, keeps the whole file off the device.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub model: BTreeMap<TypeName, Rule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unlisted {
    #[default]
    Accept,
    Refuse,
}

/// Rules by a name of the writer's choice.
pub type Rules = BTreeMap<String, Rule>;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum OpSupport {
    /// `true` accepts the op under the rules in `all`; `false` refuses it.
    Switch(bool),
    /// Accepted when each rule holds.
    When {
        /// Groups whose rules apply too. Of two rules with one name, the later group's counts.
        #[serde(rename = "use", default, skip_serializing_if = "Vec::is_empty")]
        groups: Vec<String>,
        #[serde(flatten)]
        rules: Rules,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Rule {
    /// `true` lifts an inherited rule of this name; `false` never holds.
    Switch(bool),
    /// Such as `input.rank <= 4`.
    Holds(#[schemars(with = "String")] Condition),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    text: String,
    pub test: Test,
    /// The test must hold of each operand on this side.
    pub each: Option<Side>,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (test, each) = parse::parse(text).map_err(|cause| format!("in this condition, {cause}"))?;
        Ok(Self { text: text.to_owned(), test, each })
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

// Both are read by hand because serde's untagged enums hide the cause and the place of an error.
impl<'de> Deserialize<'de> for OpSupport {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl<'de> Visitor<'de> for Reader {
            type Value = OpSupport;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("true, false or a table of rules such as { rank = \"input.rank <= 4\" }")
            }

            fn visit_bool<E>(self, accepted: bool) -> Result<OpSupport, E> {
                Ok(OpSupport::Switch(accepted))
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<OpSupport, A::Error> {
                let (mut groups, mut rules) = (Vec::new(), Rules::new());
                while let Some(name) = map.next_key::<String>()? {
                    if name == "use" {
                        groups = map.next_value()?;
                    } else {
                        rules.insert(name, map.next_value()?);
                    }
                }
                Ok(OpSupport::When { groups, rules })
            }
        }
        deserializer.deserialize_any(Reader)
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl Visitor<'_> for Reader {
            type Value = Rule;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a condition such as \"input.rank <= 4\", or true to lift the rule")
            }

            fn visit_bool<E>(self, holds: bool) -> Result<Rule, E> {
                Ok(Rule::Switch(holds))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Rule, E> {
                text.parse().map(Rule::Holds).map_err(E::custom)
            }
        }
        deserializer.deserialize_any(Reader)
    }
}
