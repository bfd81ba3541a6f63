//! The JSON that a program reads and writes. `docs/plugins.md` is its manual.

use indexmap::IndexMap;
use opsplit_costs::{Bottleneck, Estimate, Matrix, Refusal, Source, Time, Work};
use opsplit_graph::{Attr, Dialect, EntityRef, InstanceId, OpView, Stage, ValueId};
use opsplit_targets::Runtimes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: u32 = 1;
/// A day.
const MOST_NS: f64 = 86_400e9;

#[derive(Serialize)]
pub(super) struct Request<'a> {
    version: u32,
    device: &'a str,
    format: &'static str,
    parameters: &'a toml::Table,
    ops: Vec<Question<'a>>,
}

#[derive(Serialize)]
pub(super) struct Question<'a> {
    /// One function at one set of argument types.
    graph: usize,
    name: &'a str,
    r#type: &'a str,
    kind: String,
    attributes: IndexMap<&'a str, Value>,
    inputs: Vec<Option<Tensor<'a>>>,
    outputs: Vec<Option<Tensor<'a>>>,
    /// Each as `[count, m, n, k]`.
    products: Vec<[u64; 4]>,
    macs: u64,
    vector_ops: u64,
    input_bytes: u64,
    weight_bytes: u64,
    output_bytes: u64,
}

#[derive(Serialize)]
struct Tensor<'a> {
    /// Unique in its graph.
    id: usize,
    dtype: &'static str,
    shape: &'a [u64],
    constant: bool,
}

impl<'a> Request<'a> {
    pub fn new(
        device: &'a str,
        dialect: Dialect,
        parameters: &'a toml::Table,
        ops: Vec<Question<'a>>,
    ) -> Self {
        Self { version: VERSION, device, format: Runtimes::key(dialect), parameters, ops }
    }

    pub fn to_json(&self) -> Result<Vec<u8>, String> {
        serde_json::to_vec(self).map_err(|error| format!("could not be asked: {error}"))
    }
}

impl<'a> Question<'a> {
    pub fn new(instance: InstanceId, op: OpView<'a>, work: &Work) -> Self {
        let tensor = |value: &Option<ValueId>| {
            let (id, fact) = value.map(|value| (value.index(), &op.instance.facts[value]))?;
            Some(Tensor {
                id,
                dtype: fact.element.into(),
                shape: fact.dims(),
                constant: fact.stage != Stage::Run,
            })
        };
        let stored = op.op();
        let names = stored.attrs.0.iter().map(|(name, _)| name.as_str());
        Self {
            graph: instance.index(),
            name: &stored.name,
            r#type: &stored.type_name,
            kind: op.kind().to_string(),
            attributes: names.filter_map(|name| Some((name, plain(op.attr(name)?)?))).collect(),
            inputs: stored.inputs.iter().map(tensor).collect(),
            outputs: stored.outputs.iter().map(tensor).collect(),
            products: work.matrices.iter().map(|&Matrix { count, m, n, k }| [count, m, n, k]).collect(),
            macs: work.macs(),
            vector_ops: work.vector_ops,
            input_bytes: work.input_bytes,
            weight_bytes: work.weight_bytes,
            output_bytes: work.output_bytes,
        }
    }
}

/// `None` for tensors and raw bytes.
fn plain(attribute: &Attr) -> Option<Value> {
    Some(match attribute {
        Attr::Int(number) => json!(number),
        Attr::Float(number) => json!(number),
        Attr::Text(text) => json!(text.as_str()),
        Attr::Ints(numbers) => json!(numbers),
        Attr::Floats(numbers) => json!(numbers),
        Attr::Texts(texts) => texts.iter().map(|text| text.as_str()).collect(),
        Attr::Tensor(_) | Attr::Bytes(_) | Attr::Ref(_) => return None,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    ns: Option<f64>,
    refused: Option<String>,
}

/// One for each of `ops` questions. An error continues "the program ...".
pub(super) fn answers(reply: &[u8], ops: usize) -> Result<Vec<Result<Estimate, Refusal>>, String> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object")]
    struct Header {
        version: u32,
    }
    #[derive(Deserialize)]
    struct Reply {
        ops: Vec<Answer>,
    }

    let reply = opsplit_text::decode(reply).map_err(|_| "did not answer in UTF-8")?;
    if reply.trim_ascii().is_empty() {
        return Err("ended without an answer".to_owned());
    }
    let malformed = |error: serde_json::Error| {
        let cause: String = error.to_string().chars().take(200).collect();
        format!("did not answer with a JSON object of `version` and `ops`: {}", cause.escape_debug())
    };
    let Header { version } = serde_json::from_str(&reply).map_err(malformed)?;
    if version != VERSION {
        return Err(format!(
            "answered in version {version} of the protocol, and this opsplit speaks {VERSION}"
        ));
    }
    let Reply { ops: answers } = serde_json::from_str(&reply).map_err(malformed)?;
    if answers.len() != ops {
        return Err(format!("was asked about {ops} ops, and answered for {}", answers.len()));
    }
    let read = |(index, answer)| match answer {
        Answer { ns: Some(ns), refused: None } if (0.0..=MOST_NS).contains(&ns) => Ok(Ok(Estimate {
            time: Time::from_seconds(ns / 1e9),
            source: Source::Program,
            bottleneck: Bottleneck::Compute,
            usage: None,
        })),
        Answer { ns: Some(ns), refused: None } => {
            Err(format!("gave ops[{index}] {ns:e} ns; a time is from 0 to a day"))
        }
        Answer { ns: None, refused: Some(reason) } => Ok(Err(Refusal(reason.into()))),
        _ => Err(format!("must give ops[{index}] either `ns` or `refused`")),
    };
    answers.into_iter().enumerate().map(read).collect()
}
