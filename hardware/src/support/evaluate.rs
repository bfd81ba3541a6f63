//! Tries a condition on an op.
//!
//! What the op lacks, such as an optional operand or the values of a tensor that is computed at run time, is
//! `None`. A test on it is undecided, and only a rule that is decidedly false refuses an op.

use opsplit_graph::{Attr, ElementType, OpKind, OpView, Quantization, Stage, ValueId};
use opsplit_targets::support::condition::{
    Expr, Flag, Granularity, OpProperty, Operand, Operator, Part, Property, Relation, Side, Term, Test,
};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value<'a> {
    Number(f64),
    Numbers(SmallVec<[f64; 6]>),
    Text(&'a str),
    Type(ElementType),
    Quantized(Granularity),
    Tensor(ValueId),
}

impl Value<'_> {
    fn list(numbers: impl IntoIterator<Item = f64>) -> Self {
        Self::Numbers(numbers.into_iter().collect())
    }

    /// Whether `test` holds of the value or, of a list, of each element.
    fn each(&self, test: impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Numbers(numbers) => numbers.iter().all(|&number| test(&Self::Number(number))),
            single => test(single),
        }
    }
}

/// An op, and the operand that a bare `input`, `output` or `tensor` stands for.
pub(super) struct Scope<'a> {
    op: OpView<'a>,
    current: (Side, usize),
}

impl<'a> Scope<'a> {
    /// One scope for each operand that is present on `side`, or just one.
    pub fn each(op: OpView<'a>, side: Option<Side>) -> impl Iterator<Item = Self> {
        let (inputs, outputs) = match side {
            None => (1, 0),
            Some(Side::Input) => (op.op().inputs.len(), 0),
            Some(Side::Output) => (0, op.op().outputs.len()),
            Some(Side::Tensor) => (op.op().inputs.len(), op.op().outputs.len()),
        };
        let places = (0..inputs).map(|i| (Side::Input, i)).chain((0..outputs).map(|i| (Side::Output, i)));
        let scopes = places.map(move |current| Self { op, current });
        scopes.filter(move |scope| {
            side.is_none_or(|side| scope.tensor(Operand { side, index: None }).is_some())
        })
    }

    pub fn place(&self, operand: Operand) -> (Side, usize) {
        operand.index.map_or(self.current, |index| (operand.side, index as usize))
    }

    pub fn holds(&self, test: &Test) -> Option<bool> {
        match test {
            Test::Is(operand, flag) => self.tensor(*operand).map(|tensor| self.is(tensor, *flag)),
            Test::Has(Term::Attr(name)) => Some(self.op.attr(name).is_some()),
            Test::Has(term) => Some(self.read(term).is_some()),
            Test::Compare(left, relation, right) => {
                Some(relate(&self.value(left)?, *relation, &self.value(right)?))
            }
            Test::Among(subject, choices) => {
                let is_choice = |item: &Value| {
                    choices.iter().filter_map(|choice| self.value(choice)).any(|choice| equal(item, &choice))
                };
                Some(self.value(subject)?.each(is_choice))
            }
            Test::Between(subject, low, high) => {
                let (subject, low, high) = (self.value(subject)?, self.value(low)?, self.value(high)?);
                Some(relate(&subject, Relation::AtLeast, &low) && relate(&subject, Relation::AtMost, &high))
            }
            Test::Not(test) => self.holds(test).map(|holds| !holds),
            Test::All(tests) => self.decided_by(false, tests),
            Test::Any(tests) => self.decided_by(true, tests),
            Test::If(premise, test) => {
                if self.holds(premise)? {
                    self.holds(test)
                } else {
                    Some(true)
                }
            }
        }
    }

    /// `decisive` if any test comes out so; otherwise its opposite, unless a test is undecided.
    fn decided_by(&self, decisive: bool, tests: &[Test]) -> Option<bool> {
        let mut outcome = Some(!decisive);
        for test in tests {
            match self.holds(test) {
                Some(holds) if holds == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }

    pub fn value<'b>(&'b self, expr: &'b Expr) -> Option<Value<'b>> {
        Some(match expr {
            Expr::Number(number) => Value::Number(*number),
            Expr::Numbers(numbers) => Value::list(numbers.iter().copied()),
            Expr::Text(text) => Value::Text(text),
            Expr::Type(element) => Value::Type(*element),
            Expr::Quantized(granularity) => Value::Quantized(*granularity),
            Expr::Term(term, part) => select(self.read(term)?, *part)?,
            Expr::Arithmetic(left, operator, right) => match (self.value(left)?, self.value(right)?) {
                (Value::Number(a), Value::Number(b)) => Value::Number(apply(a, *operator, b)),
                (Value::Numbers(a), Value::Number(b)) => {
                    Value::list(a.iter().map(|&a| apply(a, *operator, b)))
                }
                (Value::Number(a), Value::Numbers(b)) => {
                    Value::list(b.iter().map(|&b| apply(a, *operator, b)))
                }
                _ => return None,
            },
        })
    }

    fn read(&self, term: &Term) -> Option<Value<'a>> {
        let op = self.op.op();
        Some(match term {
            Term::Op(property) => Value::Number(match property {
                OpProperty::Version => op.version as usize,
                OpProperty::Inputs => op.inputs.iter().flatten().count(),
                OpProperty::Outputs => op.writes().count(),
                OpProperty::RuntimeInputs => {
                    op.inputs.iter().flatten().filter(|&&v| !self.is_stored(v)).count()
                }
            } as f64),
            Term::Attr(name) => match self.op.attr(name)? {
                Attr::Text(text) => Value::Text(text),
                Attr::Ints(ints) => Value::list(ints.iter().map(|&int| int as f64)),
                Attr::Floats(floats) => Value::list(floats.iter().copied()),
                other => Value::Number(other.as_float()?),
            },
            Term::Tensor(operand) => Value::Tensor(self.tensor(*operand)?),
            Term::Of(operand, property) => self.property(self.tensor(*operand)?, *property)?,
        })
    }

    fn property(&self, tensor: ValueId, property: Property) -> Option<Value<'a>> {
        let fact = &self.op.instance.facts[tensor];
        let quantization = || self.op.function.values[tensor].declared.quantization.as_deref();
        Some(match property {
            Property::Type if fact.element == ElementType::Unknown => return None,
            Property::Type => Value::Type(fact.element),
            Property::Rank => Value::Number(fact.dims().len() as f64),
            Property::Shape => Value::list(fact.dims().iter().map(|&size| size as f64)),
            Property::Elements => Value::Number(fact.elements() as f64),
            Property::Bytes => Value::Number(fact.bytes() as f64),
            Property::Values => Value::list(fact.floats()?),
            Property::Quantization => Value::Quantized(match quantization() {
                None => Granularity::None,
                Some(Quantization::Affine { scales, .. }) if scales.len() > 1 => Granularity::PerAxis,
                Some(Quantization::Affine { .. }) => Granularity::PerTensor,
                Some(Quantization::Blockwise { .. }) => Granularity::Blockwise,
            }),
            Property::ZeroPoint => match quantization()? {
                Quantization::Affine { zero_points, .. } => {
                    Value::list(zero_points.iter().map(|&z| z as f64))
                }
                Quantization::Blockwise { .. } => return None,
            },
        })
    }

    fn tensor(&self, operand: Operand) -> Option<ValueId> {
        match self.place(operand) {
            (Side::Output, index) => *self.op.op().outputs.get(index)?,
            (_, index) => *self.op.op().inputs.get(index)?,
        }
    }

    fn is(&self, tensor: ValueId, flag: Flag) -> bool {
        let fact = &self.op.instance.facts[tensor];
        match flag {
            Flag::Constant => fact.stage == Stage::Constant,
            Flag::Stored => self.is_stored(tensor),
            Flag::Static => fact.is_static(),
            Flag::Free => {
                let declared = &self.op.function.values[tensor].declared;
                declared.shape.is_some() && !declared.is_fixed()
            }
            Flag::Prepared => self.is_prepared(tensor),
        }
    }

    /// LiteRT works out shapes early, and what a few kinds of op make of them and of stored constants.
    fn is_prepared(&self, tensor: ValueId) -> bool {
        use OpKind::*;
        /// A longer calculation gets the benefit of the doubt.
        const MOST_VALUES: usize = 256;
        let mut pending = vec![tensor];
        for _ in 0..MOST_VALUES {
            let Some(value) = pending.pop() else { break };
            match self.op.instance.producer(value).map(|id| OpView { id, ..self.op }) {
                None if self.op.instance.facts[value].stage == Stage::Run => return false,
                None => {}
                Some(producer) => match producer.kind() {
                    Constant | Shape | Rank => {}
                    BroadcastShapes | Concat | Gather | Mul | Range | ReduceProd | Reshape | StridedSlice
                    | Tile => {
                        pending.extend(producer.op().reads().take(MOST_VALUES));
                    }
                    _ => return false,
                },
            }
        }
        true
    }

    fn is_stored(&self, tensor: ValueId) -> bool {
        match self.op.instance.producer(tensor).map(|id| OpView { id, ..self.op }) {
            None => self.op.function.values[tensor].data.is_some(),
            Some(producer) => producer.kind() == OpKind::Constant || producer.widens_stored_half(),
        }
    }
}

fn select(value: Value, part: Part) -> Option<Value> {
    let Value::Numbers(numbers) = &value else { return (part == Part::Whole).then_some(value) };
    let length = numbers.len() as i64;
    let from_start = |position: i32| i64::from(position) + if position < 0 { length } else { 0 };
    let bound =
        |position: Option<i32>, open: i64| position.map_or(open, from_start).clamp(0, length) as usize;
    Some(match part {
        Part::Whole => value,
        Part::At(position) => Value::Number(*numbers.get(usize::try_from(from_start(position)).ok()?)?),
        Part::Slice(start, end) => {
            Value::list(numbers.get(bound(start, 0)..bound(end, length)).unwrap_or_default().iter().copied())
        }
    })
}

fn apply(a: f64, operator: Operator, b: f64) -> f64 {
    match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::Remainder => a.rem_euclid(b),
    }
}

/// Two lists are equal as wholes, and ordered element by element. A list stands to a single value as each
/// of its elements does.
fn relate(left: &Value, relation: Relation, right: &Value) -> bool {
    let singles = |left: &Value, right: &Value| match (relation, left, right) {
        (Relation::Equal, ..) => equal(left, right),
        (Relation::Unequal, ..) => !equal(left, right),
        (Relation::Less, Value::Number(a), Value::Number(b)) => a < b && !equal(left, right),
        (Relation::AtMost, Value::Number(a), Value::Number(b)) => a < b || equal(left, right),
        (Relation::Greater, Value::Number(a), Value::Number(b)) => a > b && !equal(left, right),
        (Relation::AtLeast, Value::Number(a), Value::Number(b)) => a > b || equal(left, right),
        _ => false,
    };
    match (left, right) {
        (Value::Numbers(_), Value::Numbers(_)) if relation == Relation::Unequal => {
            !relate(left, Relation::Equal, right)
        }
        (Value::Numbers(a), Value::Numbers(b)) => {
            a.len() == b.len()
                && a.iter().zip(b).all(|(&a, &b)| singles(&Value::Number(a), &Value::Number(b)))
        }
        _ => left.each(|left| right.each(|right| singles(left, right))),
    }
}

fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        // Models store fractions in single precision, where 0.1 is not the 0.1 of a rule.
        (Value::Number(a), Value::Number(b)) if a.fract() != 0.0 => *a as f32 == *b as f32,
        (Value::Text(a), Value::Text(b)) => a.eq_ignore_ascii_case(b),
        _ => left == right,
    }
}
