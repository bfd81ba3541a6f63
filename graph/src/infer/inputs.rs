//! Applies the user's entry point, shapes, dimensions and trip counts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{evaluate, variables};
use super::fallback::placeholder;
use super::notes::{flag, join_flags, shape_flag};
use super::step::check_shape;
use crate::dim::{Dim, Doubt, Shape, show};
use crate::fact::Sequence;
use crate::{
    Assumption, Bindings, DeclaredDim, Dialect, ElementType, Entry, Error, Fact, Model, Op, OpKind,
    TensorType, TypeDetail, Value, closest,
};

/// The cap on a length that is guessed from the size of the inputs.
const MAX_TYPICAL_LENGTH: i64 = 1024;
/// How many names an error lists.
const MAX_LISTED: usize = 8;

pub(super) fn choose_entry(model: &Model, bindings: &Bindings) -> Result<usize, Error> {
    let Some(name) = &bindings.entry else { return Ok(0) };
    let names = || model.entries.iter().map(|entry| entry.name.as_str());
    names().position(|own| own == name).ok_or_else(|| lacks("entry point", name, names().collect()))
}

fn lacks(what: &str, name: &str, mut known: Vec<&str>) -> Error {
    let mut seen = FxHashSet::default();
    known.retain(|name| seen.insert(*name));
    let hint = match closest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "it has none".into(),
        None => {
            let more = if known.len() > MAX_LISTED { " and more" } else { "" };
            format!("it has `{}`{more}", known[..known.len().min(MAX_LISTED)].join("`, `"))
        }
    };
    Error::Binding(format!("the model has no {what} `{name}`; {hint}"))
}

fn values(model: &Model) -> impl Iterator<Item = &Value> {
    model.functions.values().flat_map(|function| function.values.values())
}

fn dimensions(model: &Model) -> impl Iterator<Item = &str> {
    values(model).flat_map(|value| named(&value.declared)).flat_map(|(_, name)| with_parts(name))
}

impl Bindings {
    /// Without the sizes whose names only others of `models` have. A name that none has stays, to be an error.
    #[must_use]
    pub fn narrowed_to<'m>(mut self, model: &Model, models: impl Iterator<Item = &'m Model> + Clone) -> Self {
        let keeps = |has: &dyn Fn(&Model) -> bool| has(model) || !models.clone().any(has);
        self.dims.retain(|(name, _)| keeps(&|model| dimensions(model).any(|own| own == name)));
        self.shapes.retain(|(name, _)| {
            keeps(&|model| {
                let aliases = model.entries.iter().flat_map(|entry| &entry.input_aliases);
                let mut names = aliases.map(|(alias, _)| alias).chain(values(model).map(|value| &value.name));
                names.any(|own| own == name)
            })
        });
        self.trips.retain(|(name, _)| {
            keeps(&|model| model.functions.values().flat_map(|f| f.ops.values()).any(|op| op.name == *name))
        });
        self
    }
}

/// The sizes that hold throughout one analysis.
pub(super) struct Sizes<'m> {
    dims: FxHashMap<&'m str, Dim>,
    /// Shapes for tensors other than inputs, and whether each has been used.
    shapes: Vec<(&'m str, &'m [u64], bool)>,
    trips: Vec<(&'m str, u64, bool)>,
    input_names: Vec<&'m str>,
    /// The longest axis of any input, within reason.
    pub typical_length: i64,
}

/// One input of the entry point.
struct Input<'m> {
    value: &'m Value,
    /// That of the tensor or, for a sequence or optional, of its items.
    declared: &'m TensorType,
    given: Option<&'m [u64]>,
    is_optional: bool,
    is_sequence: bool,
}

impl<'m> Sizes<'m> {
    /// Also returns the entry point's arguments.
    pub fn bind(
        model: &'m Model,
        entry: &'m Entry,
        bindings: &'m Bindings,
        assumptions: &mut Vec<Assumption>,
    ) -> Result<(Self, Vec<Fact>), Error> {
        let function = &model.functions[entry.function];
        let mut inputs: Vec<_> = function.inputs.iter().map(|&id| Input::new(&function.values[id])).collect();
        let own_names = function.inputs.iter().map(|&id| (function.values[id].name.as_str(), id));
        let names: Vec<_> =
            entry.input_aliases.iter().map(|(name, id)| (name.as_str(), *id)).chain(own_names).collect();
        let mut sizes = Self {
            dims: FxHashMap::default(),
            shapes: Vec::new(),
            trips: bindings.trips.iter().map(|(name, trips)| (name.as_str(), *trips, false)).collect(),
            input_names: names.iter().map(|&(name, _)| name).collect(),
            typical_length: 1,
        };
        for (name, shape) in &bindings.shapes {
            let id = names.iter().find(|(own, _)| own == name).map(|&(_, id)| id);
            match function.inputs.iter().position(|&input| Some(input) == id) {
                Some(position) => inputs[position].give(shape, model.dialect)?,
                None => sizes.shapes.push((name, shape, false)),
            }
        }
        // A mistyped name explains a missing size better than the other way round.
        if let Some((name, ..)) =
            sizes.shapes.iter().find(|(name, ..)| values(model).all(|value| value.name != *name))
        {
            return Err(lacks("input", name, sizes.input_names));
        }
        for (name, size) in &bindings.dims {
            if !dimensions(model).any(|own| own == name) {
                return Err(lacks("dimension", name, dimensions(model).collect()));
            }
            let size = Dim::unsigned(*size);
            if sizes.dims.insert(name, size).is_some_and(|earlier| earlier != size) {
                return Err(Error::Binding(format!("dimension `{name}` is given two different sizes")));
            }
        }
        sizes.bind_from_shapes(&inputs)?;
        sizes.assume_batches(&inputs, assumptions);
        let arguments = sizes.arguments(&inputs, model.dialect, assumptions)?;
        let longest = arguments.iter().flat_map(Fact::dims).max().map_or(1, |&size| size as i64);
        sizes.typical_length = longest.clamp(1, MAX_TYPICAL_LENGTH);
        Ok((sizes, arguments))
    }

    /// The first input to give a name a size decides it for the inputs without a shape.
    fn bind_from_shapes(&mut self, inputs: &[Input<'m>]) -> Result<(), Error> {
        let explicit = self.dims.clone();
        for input in inputs {
            let Some(given) = input.given else { continue };
            for (axis, name) in named(input.declared) {
                let size = Dim::unsigned(given[axis]);
                if let Some(other) = explicit.get(name).filter(|&&other| other != size) {
                    let input = &input.value.name;
                    return Err(Error::Binding(format!(
                        "--dim makes `{name}` {other}, but the --shape of `{input}` makes it {size}"
                    )));
                }
                self.dims.entry(name).or_insert(size);
            }
        }
        Ok(())
    }

    fn assume_batches(&mut self, inputs: &[Input<'m>], assumptions: &mut Vec<Assumption>) {
        // Whether each unbound name only ever leads a shape, and whether it leads one with more axes.
        let mut places = FxHashMap::<&str, (bool, bool)>::default();
        let mut names = Vec::new();
        for input in inputs.iter().filter(|input| input.given.is_none()) {
            for (axis, whole) in named(input.declared).filter(|(_, name)| !self.dims.contains_key(name)) {
                for name in variables(whole).into_iter().filter(|name| !self.dims.contains_key(name)) {
                    let (only_leads, leads_more) = places.entry(name).or_insert_with(|| {
                        names.push(name);
                        (true, false)
                    });
                    *only_leads &= axis == 0;
                    *leads_more |= input.declared.shape.as_ref().is_some_and(|shape| shape.len() > 1);
                }
            }
        }
        for name in names {
            let lower = name.to_lowercase();
            let is_length = ["seq", "len", "time", "frame", "token", "step", "node", "edge"]
                .iter()
                .any(|word| lower.contains(word));
            if lower.contains("batch") || !is_length && places[name] == (true, true) {
                self.dims.insert(name, Dim::ONE.doubted(Doubt::ASSUMED));
                let text = format!("the batch dimension `{name}` is not fixed; took 1");
                assumptions.push(Assumption { text, flag: Some(flag("dim", name, "N")) });
            }
        }
    }

    fn arguments(
        &self,
        inputs: &[Input],
        dialect: Dialect,
        assumptions: &mut Vec<Assumption>,
    ) -> Result<Vec<Fact>, Error> {
        let (mut arguments, mut missing, mut assumed) = (Vec::new(), Vec::new(), Vec::new());
        for input in inputs {
            let name = &input.value.name;
            let shape = match self.shape(input, dialect) {
                Ok((shape, is_assumed)) => {
                    assumed.extend(is_assumed.then(|| (name, shape.clone())));
                    shape
                }
                Err(flags) => {
                    missing.extend(flags.into_iter().map(|flag| (name, flag)));
                    continue;
                }
            };
            check_shape(&shape).map_err(|cause| Error::Binding(format!("input `{name}` {cause}")))?;
            let mut fact = Fact::new(input.declared.element, &shape);

            if input.given.is_none() && (input.declared.shape.is_none() || input.is_optional) {
                fact.rank_doubt = Doubt::ASSUMED;
            }
            if input.given.is_none() && input.is_optional {
                let text = format!("input `{name}` is optional; took it to be given");
                assumptions.push(Assumption { text, flag: Some(shape_flag(name, &shape)) });
            }
            if input.is_sequence {
                fact = Sequence::like(Some(fact), Dim::ONE.doubted(Doubt::GUESS));
                assumptions.push(Assumption {
                    text: format!("input `{name}` is a sequence; took it to hold one tensor"),
                    flag: None,
                });
            }
            arguments.push(fact);
        }
        if let Some((first, _)) = missing.first() {
            let mut seen = FxHashSet::default();
            let flags: Vec<_> =
                missing.iter().map(|(_, flag)| flag.as_str()).filter(|flag| seen.insert(*flag)).collect();
            return Err(Error::Binding(format!(
                "the size of input `{first}` is not fixed; add {}",
                flags.join(" ")
            )));
        }
        if let Some((first, shape)) = assumed.first() {
            let others = if assumed.len() > 1 {
                format!(" and {} more like it", assumed.len() - 1)
            } else {
                String::new()
            };
            let choice = if dialect == Dialect::Tflite { "the stored shape" } else { "a batch of 1" };
            let text =
                format!("input `{first}`{others}: the size is not fixed; took {choice}, {}", show(shape));
            let flags: Vec<_> = assumed.iter().map(|(name, shape)| shape_flag(name, shape)).collect();
            assumptions.push(Assumption { text, flag: join_flags(&flags) });
        }
        Ok(arguments)
    }

    /// An input's shape and whether an unnamed size in it was assumed, or else the flags that it needs.
    fn shape(&self, input: &Input, dialect: Dialect) -> Result<(Shape, bool), Vec<String>> {
        let name = &input.value.name;
        if let Some(given) = input.given {
            return Ok((given.iter().copied().map(Dim::unsigned).collect(), false));
        }
        let Some(dims) = &input.declared.shape else {
            let is_shapeless = input.is_sequence
                || matches!(input.declared.element, ElementType::Opaque | ElementType::Resource);
            // Older TFLite files store a scalar as they do a tensor of unknown rank.
            return if dialect == Dialect::Tflite || is_shapeless {
                Ok((Shape::new(), !is_shapeless))
            } else {
                Err(vec![flag("shape", name, "AxBxC")])
            };
        };
        let is_unnamed = |dim: &DeclaredDim| matches!(dim, DeclaredDim::Free { .. });
        let size = |(axis, dim): (usize, &DeclaredDim)| {
            let batch = (axis == 0 && dims.len() > 1 && is_unnamed(dim)).then_some(Dim::ONE);
            self.resolve(dim).or(placeholder(dim).or(batch).map(|dim| dim.doubted(Doubt::ASSUMED)))
        };
        let sizes: Vec<_> = dims.iter().enumerate().map(size).collect();
        if let Some(shape) = sizes.iter().copied().collect() {
            return Ok((shape, dims.iter().any(is_unnamed)));
        }
        let open = || dims.iter().zip(&sizes).filter(|(_, size)| size.is_none()).map(|(dim, _)| dim);
        if open().any(is_unnamed) {
            let pattern: Vec<_> =
                sizes.iter().map(|size| size.map_or("N".into(), |size| size.to_string())).collect();
            return Err(vec![flag("shape", name, &pattern.join("x"))]);
        }
        let unbound = |whole| {
            let parts: Vec<_> =
                variables(whole).into_iter().filter(|name| !self.dims.contains_key(name)).collect();
            if parts.is_empty() { vec![whole] } else { parts }
        };
        Err(open().filter_map(name_of).flat_map(unbound).map(|name| flag("dim", name, "N")).collect())
    }

    /// A declared size that is fixed, or follows from the bound names.
    pub fn resolve(&self, dim: &DeclaredDim) -> Option<Dim> {
        dim.fixed().or_else(|| evaluate(name_of(dim)?, |name| self.dims.get(name).copied()))
    }

    pub fn take_shape(&mut self, tensor: &str) -> Option<&'m [u64]> {
        let matches = self.shapes.iter_mut().filter(|(name, ..)| *name == tensor);
        matches.fold(None, |_, (_, shape, is_used)| {
            *is_used = true;
            Some(*shape)
        })
    }

    pub fn take_trips(&mut self, op: &str) -> Option<u64> {
        let matches = self.trips.iter_mut().filter(|(name, ..)| *name == op);
        matches.fold(None, |_, (_, trips, is_used)| {
            *is_used = true;
            Some(*trips)
        })
    }

    pub fn check_all_used(&self, model: &Model) -> Result<(), Error> {
        if let Some((name, ..)) = self.shapes.iter().find(|(.., is_used)| !is_used) {
            let inputs = self.input_names.iter().take(MAX_LISTED).copied().collect::<Vec<_>>().join("`, `");
            return Err(Error::Binding(format!(
                "--shape cannot set `{name}`: its shape is not assumed, and it is not an input of this entry point (`{inputs}`)"
            )));
        }
        if let Some((name, ..)) = self.trips.iter().find(|(.., is_used)| !is_used) {
            let ops = model.functions.values().flat_map(|function| function.ops.values());
            let is_loop = |op: &&Op| {
                matches!(OpKind::of(model.dialect, &op.type_name), Some(OpKind::Loop | OpKind::While))
            };
            let loops: Vec<_> = ops.filter(is_loop).map(|op| op.name.as_str()).collect();
            if !loops.contains(name) {
                return Err(lacks("loop", name, loops));
            }
        }
        Ok(())
    }
}

impl<'m> Input<'m> {
    fn new(value: &'m Value) -> Self {
        let mut input =
            Self { value, declared: &value.declared, given: None, is_optional: false, is_sequence: false };
        if let Some(TypeDetail::Optional(held)) = input.declared.detail.as_deref() {
            (input.declared, input.is_optional) = (held, true);
        }
        if let Some(TypeDetail::Item(item)) = input.declared.detail.as_deref() {
            (input.declared, input.is_sequence) = (item, true);
        }
        input
    }

    fn give(&mut self, shape: &'m [u64], dialect: Dialect) -> Result<(), Error> {
        let name = &self.value.name;
        if self.given.replace(shape).is_some_and(|earlier| earlier != shape) {
            return Err(Error::Binding(format!("input `{name}` is given two different shapes")));
        }
        let Some(dims) = &self.declared.shape else { return Ok(()) };
        // LiteRT can resize any axis of an input; other runtimes only the free ones.
        let fits = |(dim, &size): (&DeclaredDim, &u64)| {
            dialect == Dialect::Tflite || dim.fixed().is_none_or(|fixed| fixed == Dim::unsigned(size))
        };
        if dims.len() == shape.len() && dims.iter().zip(shape).all(fits) {
            return Ok(());
        }
        let spell = |dim: &DeclaredDim| {
            dim.fixed().map_or(name_of(dim).unwrap_or("?").into(), |size| size.to_string())
        };
        let declared = dims.iter().map(spell).collect::<Vec<String>>().join(", ");
        Err(Error::Binding(format!(
            "input `{name}` is declared as [{declared}], so it cannot have the shape {shape:?}"
        )))
    }
}

fn name_of(dim: &DeclaredDim) -> Option<&str> {
    if let DeclaredDim::Named(name) = dim { Some(name) } else { None }
}

/// The named axes of a type.
fn named(declared: &TensorType) -> impl Iterator<Item = (usize, &str)> {
    declared.shape.iter().flatten().enumerate().filter_map(|(axis, dim)| Some((axis, name_of(dim)?)))
}

fn with_parts(name: &str) -> impl Iterator<Item = &str> {
    variables(name).into_iter().chain([name])
}
