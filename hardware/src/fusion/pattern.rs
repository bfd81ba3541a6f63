//! Formulas over op kinds, such as `mul(x, sigmoid(x))`.

use opsplit_graph::{OpId, OpKind, OpView, ValueId};
use smallvec::SmallVec;
use winnow::Parser;
use winnow::ascii::multispace0;
use winnow::combinator::{alt, delimited, separated, separated_pair};
use winnow::error::EmptyError;
use winnow::token::take_while;

use super::Free;
use crate::folding::is_weight;
use crate::kinds::Kinds;

/// Bounds the recursion of parsing and matching.
const MOST_TERMS: usize = 64;
/// Bounds the search through the orders of commutative operands.
const MOST_TRIES: u32 = 1024;

pub(super) struct Pattern {
    last: Call,
}

struct Call {
    kinds: Kinds,
    /// The leading data operands; any others can be anything.
    operands: Vec<Term>,
}

enum Term {
    Anything,
    Constant,
    /// The same value wherever the name appears.
    Named(String, Box<Term>),
    Call(Box<Call>),
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.matches(['(', ',', '=']).count() > MOST_TERMS {
            return Err(format!("a pattern has at most {MOST_TERMS} terms"));
        }
        let form = "a pattern is op kinds applied to operands, such as `mul(x, sigmoid(x))`";
        let syntax = syntax.parse(text).map_err(|_| form)?;
        match syntax.compile()? {
            Term::Call(last) => Ok(Self { last: *last }),
            _ => Err(form.to_owned()),
        }
    }

    /// The ops that spell the formula and end in `last`, in topological order.
    pub fn find(&self, last: OpView, free: &Free) -> Option<Vec<OpId>> {
        if !self.last.kinds.contains(last.kind()) {
            return None;
        }
        let mut search =
            Search { free, last, names: SmallVec::new(), ops: SmallVec::new(), tries: 0, found: None };
        search.call(&self.last, last, None);
        search.found
    }
}

enum Syntax<'t> {
    Word(&'t str),
    Named(&'t str, Box<Syntax<'t>>),
    Call(Vec<&'t str>, Vec<Syntax<'t>>),
}

fn word<'t>(input: &mut &'t str) -> Result<&'t str, EmptyError> {
    delimited(multispace0, take_while(1.., |c: char| c.is_alphanumeric() || c == '_'), multispace0)
        .parse_next(input)
}

fn syntax<'t>(input: &mut &'t str) -> Result<Syntax<'t>, EmptyError> {
    let operands = delimited('(', separated(0.., syntax, ','), (multispace0, ')', multispace0));
    alt((
        (separated(1.., word, '|'), operands).map(|(kinds, operands)| Syntax::Call(kinds, operands)),
        separated_pair(word, '=', syntax).map(|(name, term)| Syntax::Named(name, Box::new(term))),
        word.map(Syntax::Word),
    ))
    .parse_next(input)
}

impl Syntax<'_> {
    fn compile(self) -> Result<Term, String> {
        Ok(match self {
            Self::Word("_") => Term::Anything,
            Self::Word("const") => Term::Constant,
            Self::Word(name) => Term::Named(name.to_owned(), Box::new(Term::Anything)),
            Self::Named(name, term) => Term::Named(name.to_owned(), Box::new(term.compile()?)),
            Self::Call(kinds, operands) => Term::Call(Box::new(Call {
                kinds: Kinds::parse(&kinds).map_err(|mistake| mistake.message)?,
                operands: operands.into_iter().map(Self::compile).collect::<Result<_, _>>()?,
            })),
        })
    }
}

/// What is left to match: terms against the values beside them, and then the rest.
struct Goals<'p, 'g> {
    terms: &'p [Term],
    values: &'g [ValueId],
    rest: Option<&'g Goals<'p, 'g>>,
}

/// A backtracking search. Each method says whether the whole pattern matched, and undoes its choices if not.
struct Search<'p, 'a> {
    free: &'a Free<'a>,
    last: OpView<'a>,
    names: SmallVec<[(&'p str, ValueId); 4]>,
    ops: SmallVec<[OpId; 16]>,
    tries: u32,
    found: Option<Vec<OpId>>,
}

impl<'p> Search<'p, '_> {
    fn call(&mut self, call: &'p Call, op: OpView, rest: Option<&Goals<'p, '_>>) -> bool {
        self.tries += 1;
        if self.tries > MOST_TRIES || !call.kinds.contains(op.kind()) {
            return false;
        }
        let operand = |nth| *op.op().inputs.get(op.operand_position(nth)?)?;
        let Some(mut values) = (0..call.operands.len()).map(operand).collect::<Option<SmallVec<[_; 4]>>>()
        else {
            return false;
        };
        self.ops.push(op.id);
        let mut matches = self.goals(Some(&Goals { terms: &call.operands, values: &values, rest }));
        if !matches
            && values.len() == 2
            && matches!(op.kind(), OpKind::Add | OpKind::Mul | OpKind::Max | OpKind::Min)
        {
            values.reverse();
            matches = self.goals(Some(&Goals { terms: &call.operands, values: &values, rest }));
        }
        self.ops.pop();
        matches
    }

    fn goals(&mut self, goals: Option<&Goals<'p, '_>>) -> bool {
        match goals {
            None => self.finish(),
            Some(Goals { terms: [term, terms @ ..], values: [value, values @ ..], rest }) => {
                self.term(term, *value, Some(&Goals { terms, values, rest: *rest }))
            }
            Some(exhausted) => self.goals(exhausted.rest),
        }
    }

    fn term(&mut self, term: &'p Term, value: ValueId, rest: Option<&Goals<'p, '_>>) -> bool {
        match term {
            Term::Anything => self.goals(rest),
            Term::Constant => is_weight(self.last, value, self.free.accepted.folded) && self.goals(rest),
            Term::Call(call) => {
                let producer = self.last.instance.producer(value).and_then(|op| self.free.get(op));
                producer.is_some_and(|producer| self.call(call, producer, rest))
            }
            Term::Named(name, term) => {
                let is_consistent = self.names.iter().all(|&(known, bound)| known != name || bound == value);
                self.names.push((name, value));
                let matches = is_consistent && self.term(term, value, rest);
                self.names.pop();
                matches
            }
        }
    }

    fn finish(&mut self) -> bool {
        let flow = self.free.accepted.flow;
        let mut ops = self.ops.to_vec();
        ops.sort_unstable_by_key(|&op| flow.position(op));
        ops.dedup();
        self.found = (ops.len() > 1 && flow.is_closed(&ops)).then_some(ops);
        self.found.is_some()
    }
}
