//! Inputs for a model: those that the user gives, and seeded ones for the rest.

use fastrand::Rng;
use opsplit_graph::{
    Analysis, Dialect, ElementType, Instance, Model, OpId, OpKind, OpView, SecondaryMap, ValueId, closest,
};

use crate::{Error, Repeating, Tensor};

#[derive(Clone, Debug)]
pub enum Given {
    Tensor(Tensor),
    /// The value of every element.
    Number(f64),
}

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// In the entry graph's order, at the analysis' sizes.
    pub tensors: Vec<Tensor>,
    /// Each input that was not given, with what it holds.
    pub made_up: Vec<(String, String)>,
}

/// Values that are valid for what a model does with an input.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Values {
    /// Roots, logarithms and scales all accept these.
    Fractions,
    /// From the first number, and below the second.
    Integers(i64, i64),
    All(i64),
}

impl Inputs {
    /// `given` names inputs as the graph or its signature does. An input's values depend on no other input.
    pub fn new(
        model: &Model,
        analysis: &Analysis,
        given: &[(String, Given)],
        seed: u64,
    ) -> Result<Self, Error> {
        let main = &analysis.instances[analysis.main];
        let function = &model.functions[main.function];
        let own_names = function.inputs.iter().map(|&value| (function.values[value].name.clone(), value));
        let names: Vec<_> = own_names.chain(model.entries[analysis.entry].input_aliases.clone()).collect();
        let mut chosen: SecondaryMap<ValueId, Option<&Given>> = SecondaryMap::new();
        for (name, given) in given {
            let fail = |cause| Error::Input { name: format!("input `{name}`"), cause };
            let Some(&(_, value)) = names.iter().find(|(known, _)| known == name) else {
                let hint = closest(name, names.iter().map(|(known, _)| known.as_str()));
                let hint = hint.map(|hint| format!("; did you mean `{hint}`?")).unwrap_or_default();
                return Err(fail(format!("the model has no such input{hint}")));
            };
            if chosen[value].replace(given).is_some() {
                return Err(fail("it is given twice".to_owned()));
            }
        }

        let uses = Uses::of(model, main);
        let (mut seeds, mut inputs) = (Rng::with_seed(seed), Self::default());
        for &value in &function.inputs {
            let (name, fact, mut rng) = (&function.values[value].name, &main.facts[value], seeds.fork());
            let (element, shape) = (fact.element, fact.dims());
            let fail = |cause| Error::Input { name: format!("input `{name}`"), cause };
            let tensor = match chosen[value] {
                _ if Tensor::size_of(element, &[]).is_none() => {
                    return Err(fail(format!("it is of type {element}, and only plain numbers can be fed")));
                }
                Some(Given::Tensor(tensor)) if (tensor.element(), tensor.shape()) != (element, shape) => {
                    let (its_element, its_shape) = (tensor.element(), tensor.shape());
                    return Err(fail(format!(
                        "it is {element} {shape:?}, but was given {its_element} {its_shape:?}"
                    )));
                }
                Some(Given::Tensor(tensor)) => Some(tensor.clone()),
                Some(&Given::Number(number)) => {
                    let stored =
                        Tensor::from_fn(element, &[], || number).and_then(|one| one.numbers().next());
                    if !element.is_float() && stored != Some(number) {
                        return Err(fail(format!("it is of type {element}, which cannot hold {number}")));
                    }
                    Tensor::from_fn(element, shape, || number)
                }
                None => {
                    let values = uses.valid_values(value);
                    inputs.made_up.push((name.to_string(), values.describe()));
                    Tensor::from_fn(element, shape, || values.draw(&mut rng))
                }
            };
            inputs.tensors.push(tensor.ok_or_else(|| fail(format!("{shape:?} does not fit in memory")))?);
        }
        Ok(inputs)
    }

    /// Valid inputs for runs whose outputs do not matter.
    pub fn repeating(model: &Model, analysis: &Analysis) -> Result<Vec<Repeating>, Error> {
        let main = &analysis.instances[analysis.main];
        let (function, uses, mut rng) =
            (&model.functions[main.function], Uses::of(model, main), Rng::with_seed(0));
        let input = |&value: &ValueId| {
            let (fact, values) = (&main.facts[value], uses.valid_values(value));
            Repeating::from_fn(fact.element, fact.dims(), || values.draw(&mut rng)).ok_or_else(|| {
                Error::Input {
                    name: format!("input `{}`", function.values[value].name),
                    cause: "only plain numbers can be fed".to_owned(),
                }
            })
        };
        function.inputs.iter().map(input).collect()
    }
}

impl Values {
    fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Fractions => rng.f32().into(),
            Self::Integers(first, end) => rng.i64(first..end) as f64,
            Self::All(number) => number as f64,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Fractions => "random from 0 to 1".to_owned(),
            Self::Integers(first, end) => format!("random from {first} to {}", end - 1),
            Self::All(number) => format!("all {number}"),
        }
    }
}

/// The least of the sizes that a value must fit, directly or through ops that only pass its elements on.
#[derive(Clone, Copy, Default)]
struct Limits {
    /// Of the tables that it indexes.
    rows: Option<u64>,
    /// Of the sequences whose length it gives.
    steps: Option<u64>,
}

impl Limits {
    fn tighten(&mut self, other: Self) {
        let least = |a: Option<u64>, b| a.into_iter().chain(b).min();
        *self = Self { rows: least(self.rows, other.rows), steps: least(self.steps, other.steps) };
    }

    /// What an op itself asks of an input.
    fn of(op: OpView, input: usize) -> Self {
        let size = |tensor: usize, axis: i64| {
            let dims = op.operand(tensor)?.dims();
            dims.get(usize::try_from(if axis < 0 { axis + dims.len() as i64 } else { axis }).ok()?).copied()
        };
        let rows = |rows| Self { rows, steps: None };
        match op.kind() {
            OpKind::Gather | OpKind::GatherElements if op.operand_position(1) == Some(input) => {
                rows(size(0, op.attr_int("axis").or(op.attr_int("gather_axis")).unwrap_or(0)))
            }
            OpKind::GatherNd if input == 1 => {
                rows(op.input(0).and_then(|table| table.dims().iter().min().copied()))
            }
            OpKind::EmbedLayerNorm if input < 2 => rows(size(2 + 2 * input, 0)),
            OpKind::Lstm | OpKind::Gru | OpKind::Rnn if op.dialect() == Dialect::Onnx && input == 4 => {
                Self { rows: None, steps: size(0, op.attr_int("layout").unwrap_or(0)) }
            }
            _ => Self::default(),
        }
    }
}

struct Uses<'a> {
    model: &'a Model,
    main: &'a Instance,
    limits: SecondaryMap<ValueId, Limits>,
}

impl<'a> Uses<'a> {
    fn of(model: &'a Model, main: &'a Instance) -> Self {
        let mut uses = Self { model, main, limits: SecondaryMap::new() };
        main.order.iter().rev().for_each(|&op| uses.note(op));
        uses
    }

    fn note(&mut self, op: OpId) {
        use OpKind::*;
        let view = self.main.view(self.model, op);
        let mut later = Limits::default();
        view.op().writes().for_each(|output| later.tighten(self.limits[output]));
        for (position, input) in view.op().inputs.iter().enumerate() {
            let &Some(input) = input else { continue };
            let is_passed_on = match view.kind() {
                Concat | Stack => true,
                Identity | Cast | Reshape | Flatten | Squeeze | Unsqueeze | Transpose | Expand | Tile
                | Slice | StridedSlice | Split | Unstack | Gather => {
                    view.operand_position(0) == Some(position)
                }
                _ => false,
            };
            self.limits[input].tighten(if is_passed_on { later } else { Limits::of(view, position) });
        }
    }

    fn valid_values(&self, input: ValueId) -> Values {
        let element = self.main.facts[input].element;
        let is_quantized =
            self.model.functions[self.main.function].values[input].declared.quantization.is_some();
        let magnitude = |bits: u64| 1_i64 << bits.min(62);
        let (first, end) = match element {
            ElementType::U8 | ElementType::U16 | ElementType::U32 | ElementType::U64 => {
                (0, magnitude(element.bits()))
            }
            _ => (-magnitude(element.bits() - 1), magnitude(element.bits() - 1)),
        };
        match self.limits[input] {
            _ if element.is_float() => Values::Fractions,
            _ if element == ElementType::Bool => Values::All(1),
            Limits { rows: Some(rows), .. } => Values::Integers(0, rows.clamp(1, end as u64) as i64),
            Limits { steps: Some(steps), .. } => Values::All(steps as i64),
            _ if is_quantized || element.bits() == 8 => Values::Integers(first, end),
            // One is a mask that keeps everything, and is valid as a length or a count.
            _ => Values::All(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use ElementType::{F32, I32, I64, U8};
    use opsplit_graph::{Bindings, Builder, infer};

    use super::*;

    fn inputs(given: &[(&str, Given)], seed: u64) -> Result<Inputs, Error> {
        let mut b = Builder::new(Dialect::Onnx);
        let (ids, mask) = (b.input("ids", I32, &[200]), b.input("mask", I64, &[200, 1]));
        let (lengths, image) = (b.input("lengths", I32, &[1]), b.input("image", U8, &[4]));
        let sound = b.input("sound", F32, &[7, 1, 3]);
        let wide = b.op("Cast", &[ids]).attr("to", 7).output();
        let (long, short) = (b.weight(F32, &[90, 8]), b.weight(F32, &[8, 5]));
        let rows = b.op("Gather", &[long, ids]).output();
        let columns = b.op("Gather", &[short, wide]).attr("axis", -1).output();
        let weights = [&[1, 2, 3][..], &[1, 2, 2], &[1, 4]].map(|dims| b.weight(F32, dims));
        let states =
            b.op("RNN", &[&[sound], &weights[..], &[lengths]].concat()).attr("hidden_size", 2).output();
        let model = b.finish(&[rows, columns, states, mask, image]);
        let given: Vec<_> = given.iter().map(|(name, given)| (name.to_string(), given.clone())).collect();
        Inputs::new(&model, &infer(&model, &Bindings::default()).unwrap(), &given, seed)
    }

    #[test]
    fn integers_are_valid_for_their_use() {
        let made = inputs(&[], 1).unwrap();
        let words: Vec<_> = made.made_up.iter().map(|(_, words)| words.as_str()).collect();
        assert_eq!(
            words,
            ["random from 0 to 4", "all 1", "all 7", "random from 0 to 255", "random from 0 to 1"]
        );
        let ids: std::collections::BTreeSet<_> = made.tensors[0].numbers().map(|id| id as i64).collect();
        assert_eq!(Vec::from_iter(ids), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn the_seed_alone_decides_an_input() {
        let sound = |given, seed| inputs(given, seed).unwrap().tensors.remove(4);
        assert_eq!(sound(&[], 1), sound(&[("ids", Given::Number(3.0))], 1));
        assert_ne!(sound(&[], 1), sound(&[], 2));
    }

    #[test]
    fn an_input_that_does_not_fit_is_refused() {
        let floats = Given::Tensor(Tensor::from_fn(F32, &[4], || 0.0).unwrap());
        for (name, given, message) in [
            ("imag", Given::Number(0.0), "input `imag`: the model has no such input; did you mean `image`?"),
            ("image", Given::Number(256.0), "input `image`: it is of type u8, which cannot hold 256"),
            ("image", floats, "input `image`: it is u8 [4], but was given f32 [4]"),
        ] {
            assert_eq!(inputs(&[(name, given)], 0).unwrap_err().to_string(), message);
        }
    }
}
