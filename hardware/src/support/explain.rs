//! Puts a broken rule into words.

use opsplit_targets::support::condition::{
    Expr, Flag, OpProperty, Operand, Part, Property, Relation, Term, Test,
};

use super::evaluate::{Scope, Value};

/// Longer lists are cut short.
const MOST_SHOWN: usize = 8;

/// What `test`, which is false in `scope`, asks for and what the op has instead.
pub(super) fn failure(scope: &Scope, test: &Test) -> String {
    match test {
        Test::All(tests) => {
            let broken = tests.iter().find(|test| scope.holds(test) == Some(false));
            broken.map(|test| failure(scope, test)).unwrap_or_default()
        }
        Test::If(premise, test) => {
            format!("when {}, {}", phrase(scope, premise, Mood::Fact, false), failure(scope, test))
        }
        _ => {
            let demand = phrase(scope, test, Mood::Demand, false);
            let mut terms = Vec::new();
            collect_terms(test, &mut terms);
            let found = terms.iter().filter_map(|&term| Some((name(scope, term), show(&scope.value(term)?))));
            let found: Vec<_> = match &found.collect::<Vec<_>>()[..] {
                [] => return demand,
                [(term, value)] if demand.starts_with(term) && !matches!(test, Test::Any(_)) => {
                    return format!("{demand}, but is {value}");
                }
                found => found.iter().map(|(term, value)| format!("{term} is {value}")).collect(),
            };
            format!("{demand}, but {}", series(found, "and"))
        }
    }
}

#[derive(Clone, Copy)]
enum Mood {
    Fact,
    Demand,
}

fn phrase(scope: &Scope, test: &Test, mood: Mood, negated: bool) -> String {
    let (is, has) = match (mood, negated) {
        (Mood::Fact, false) => ("is", "is present"),
        (Mood::Fact, true) => ("is not", "is absent"),
        (Mood::Demand, false) => ("must be", "must be present"),
        (Mood::Demand, true) => ("must not be", "must be absent"),
    };
    let name = |expr| name(scope, expr);
    match test {
        Test::Is(tensor, flag) => {
            let quality = match flag {
                Flag::Constant => "constant",
                Flag::Stored => "a constant stored in the model",
                Flag::Static => "of a fixed shape",
                Flag::Free => "declared with a free size",
                Flag::Prepared => "known when the runtime prepares the graph",
            };
            format!("{} {is} {quality}", operand(scope, *tensor))
        }
        Test::Has(what) => format!("{} {has}", term(scope, what)),
        Test::Compare(left, relation, right) => {
            let relation = match relation {
                Relation::Equal => "",
                Relation::Unequal => "other than ",
                Relation::Less => "below ",
                Relation::AtMost => "at most ",
                Relation::Greater => "above ",
                Relation::AtLeast => "at least ",
            };
            format!("{} {is} {relation}{}", name(left), name(right))
        }
        Test::Among(subject, choices) => {
            format!("{} {is} {}", name(subject), series(choices.iter().map(name).collect(), "or"))
        }
        Test::Between(subject, low, high) => {
            format!("{} {is} from {} to {}", name(subject), name(low), name(high))
        }
        Test::Not(test) => phrase(scope, test, mood, !negated),
        Test::All(tests) | Test::Any(tests) => {
            let parts = tests.iter().map(|test| match test {
                Test::All(_) | Test::Any(_) | Test::If(..) => {
                    format!("({})", phrase(scope, test, mood, negated))
                }
                _ => phrase(scope, test, mood, negated),
            });
            parts.collect::<Vec<_>>().join(if matches!(test, Test::All(_)) != negated {
                " and "
            } else {
                " or "
            })
        }
        Test::If(premise, test) if negated => {
            format!("{} and {}", phrase(scope, premise, mood, false), phrase(scope, test, mood, true))
        }
        Test::If(premise, test) => {
            format!(
                "when {}, {}",
                phrase(scope, premise, Mood::Fact, false),
                phrase(scope, test, mood, false)
            )
        }
    }
}

fn name(scope: &Scope, expr: &Expr) -> String {
    match expr {
        Expr::Term(what, Part::Whole) => term(scope, what),
        Expr::Term(Term::Of(tensor, Property::Shape), Part::At(axis)) => {
            format!("dimension {axis} of {}", operand(scope, *tensor))
        }
        Expr::Term(what, Part::At(position)) => format!("item {position} of {}", term(scope, what)),
        Expr::Term(what, Part::Slice(start, end)) => {
            let [start, end] = [start, end].map(|bound| bound.map(|b| b.to_string()).unwrap_or_default());
            match what {
                Term::Of(tensor, Property::Shape) => {
                    format!("shape[{start}:{end}] of {}", operand(scope, *tensor))
                }
                _ => format!("part [{start}:{end}] of {}", term(scope, what)),
            }
        }
        Expr::Arithmetic(left, operator, right) => {
            format!("({} {operator} {})", name(scope, left), name(scope, right))
        }
        literal => scope.value(literal).as_ref().map(show).unwrap_or_default(),
    }
}

fn term(scope: &Scope, term: &Term) -> String {
    match term {
        Term::Op(OpProperty::Version) => "the op's version".to_owned(),
        Term::Op(OpProperty::Inputs) => "the number of inputs".to_owned(),
        Term::Op(OpProperty::Outputs) => "the number of outputs".to_owned(),
        Term::Op(OpProperty::RuntimeInputs) => {
            "the number of inputs that are not stored constants".to_owned()
        }
        Term::Attr(name) => format!("attribute {name}"),
        Term::Tensor(tensor) => operand(scope, *tensor),
        Term::Of(tensor, property) => {
            let property = match property {
                Property::Type => "type",
                Property::Rank => "rank",
                Property::Shape => "shape",
                Property::Elements => "element count",
                Property::Bytes => "size in bytes",
                Property::Quantization => "quantization",
                Property::ZeroPoint => "zero point",
                Property::Values => "content",
            };
            format!("the {property} of {}", operand(scope, *tensor))
        }
    }
}

fn operand(scope: &Scope, operand: Operand) -> String {
    let (side, index) = scope.place(operand);
    format!("{side} {index}")
}

fn show(value: &Value) -> String {
    let number =
        |number: f64| if number.fract() == 0.0 { number.to_string() } else { (number as f32).to_string() };
    match value {
        Value::Number(single) => number(*single),
        Value::Numbers(numbers) => {
            let shown: Vec<_> = numbers.iter().copied().take(MOST_SHOWN).map(number).collect();
            format!("[{}{}]", shown.join(", "), if numbers.len() > MOST_SHOWN { ", ..." } else { "" })
        }
        Value::Text(text) => format!("'{}'", text.escape_debug()),
        Value::Type(element) => element.to_string(),
        Value::Quantized(granularity) => granularity.to_string(),
        Value::Tensor(tensor) => tensor.to_string(),
    }
}

/// `a, b or c`
fn series(mut items: Vec<String>, last_joint: &str) -> String {
    match items.pop() {
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} {last_joint} {last}", items.join(", ")),
        None => "one of no choices".to_owned(),
    }
}

/// What a test reads from the op, each once.
fn collect_terms<'a>(test: &'a Test, terms: &mut Vec<&'a Expr>) {
    fn visit<'a>(expr: &'a Expr, terms: &mut Vec<&'a Expr>) {
        match expr {
            Expr::Term(Term::Tensor(_), _) => {}
            Expr::Term(..) if !terms.contains(&expr) => terms.push(expr),
            Expr::Arithmetic(left, _, right) => [left, right].into_iter().for_each(|side| visit(side, terms)),
            _ => {}
        }
    }
    match test {
        Test::Is(..) | Test::Has(_) => {}
        Test::Compare(left, _, right) => [left, right].into_iter().for_each(|expr| visit(expr, terms)),
        Test::Among(subject, choices) => {
            [subject].into_iter().chain(choices).for_each(|expr| visit(expr, terms))
        }
        Test::Between(subject, low, high) => {
            [subject, low, high].into_iter().for_each(|expr| visit(expr, terms))
        }
        Test::Not(test) => collect_terms(test, terms),
        Test::All(tests) | Test::Any(tests) => tests.iter().for_each(|test| collect_terms(test, terms)),
        Test::If(premise, test) => [premise, test].into_iter().for_each(|test| collect_terms(test, terms)),
    }
}
