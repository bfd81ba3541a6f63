//! SSA names, and the functions and regions that are being read.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use opsplit_graph::{Body, EntityRef, FuncId, Function, PrimaryMap, TensorType, Value, ValueId};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use crate::error::{Error, Result};
use crate::limits::{Budget, MAX_NESTING, value_bytes};

/// `%name` or `%name#index`, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub name: &'a str,
    pub index: u32,
    pub at: usize,
}

#[derive(Clone, Copy)]
struct Binding {
    depth: u32,
    /// `None` stands for an operand left out.
    first: Option<ValueId>,
    count: u32,
}

struct Scope<'a> {
    id: FuncId,
    captured: Vec<ValueId>,
    /// The stand-in for each captured value.
    stand_ins: FxHashMap<ValueId, ValueId>,
    /// The names bound here, except numbers in an outermost scope, which are all cleared at once.
    names: Vec<(&'a str, Option<Binding>)>,
}

pub(super) struct Scopes<'a> {
    budget: Rc<Budget>,
    pub functions: PrimaryMap<FuncId, Function>,
    open: Vec<Scope<'a>>,
    /// `%0`, `%1`, ...: most names, found without hashing.
    numbered: Vec<Option<Binding>>,
    named: FxHashMap<&'a str, Binding>,
}

fn number(name: &str) -> Option<usize> {
    let digits = &name.as_bytes()[1..];
    let is_plain = digits.len() <= 8 && (digits.len() == 1 || digits[0] != b'0');
    let digit =
        |number: usize, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + usize::from(byte - b'0'));
    is_plain.then(|| digits.iter().try_fold(0, digit))?
}

impl<'a> Scopes<'a> {
    pub fn new(budget: Rc<Budget>) -> Self {
        let (functions, open, numbered, named) = Default::default();
        Self { budget, functions, open, numbered, named }
    }

    pub fn open(&mut self, at: usize) -> Result<FuncId> {
        self.budget.charge(2 * size_of::<Function>())?;
        if self.open.len() > MAX_NESTING {
            return Err(Error::at(at, format_args!("regions nest more than {MAX_NESTING} deep")));
        }
        let name = match self.open.first() {
            Some(root) => format_smolstr!("region_{}", self.functions.len() - root.id.index()),
            None => SmolStr::default(),
        };
        let id = self.functions.push(Function { name, ..Default::default() });
        self.open.push(Scope {
            id,
            captured: Vec::new(),
            stand_ins: FxHashMap::default(),
            names: Vec::new(),
        });
        Ok(id)
    }

    pub fn close(&mut self) -> Body {
        let scope = self.open.pop().expect("a scope is open");
        for (name, shadowed) in scope.names.into_iter().rev() {
            self.set(name, shadowed);
        }
        if self.open.is_empty() {
            self.numbered.clear();
        }
        Body { function: scope.id, captured: scope.captured }
    }

    pub fn id(&self) -> FuncId {
        self.open.last().expect("a scope is open").id
    }

    pub fn function(&mut self) -> &mut Function {
        let id = self.id();
        &mut self.functions[id]
    }

    pub fn push_value(&mut self, name: SmolStr, declared: TensorType) -> ValueId {
        self.function().values.push(Value { name, declared, ..Default::default() })
    }

    pub fn push_input(&mut self, name: &'a str, at: usize, declared: TensorType) -> Result<ValueId> {
        let value = self.push_value(SmolStr::new(&name[1..]), declared);
        self.function().inputs.push(value);
        self.bind(name, at, Some(value), 1).map(|()| value)
    }

    /// Names `count` consecutive values. A region may reuse a name of the function around it.
    pub fn bind(&mut self, name: &'a str, at: usize, first: Option<ValueId>, count: u32) -> Result<()> {
        self.budget.charge(name.len().saturating_mul(count as usize))?;
        let depth = self.open.len() - 1;
        let shadowed = self.get(name);
        if shadowed.is_some_and(|shadowed| shadowed.depth as usize == depth) {
            return Err(Error::at(at, format_args!("`{name}` is defined twice")));
        }
        let is_numbered = self.set(name, Some(Binding { depth: depth as u32, first, count }));
        if depth > 0 || !is_numbered {
            self.open[depth].names.push((name, shadowed));
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<Binding> {
        let numbered = number(name).and_then(|number| *self.numbered.get(number)?);
        numbered.or_else(|| self.named.get(name).copied())
    }

    /// Says whether the name went into the table of numbers.
    fn set(&mut self, name: &'a str, binding: Option<Binding>) -> bool {
        const MAX_GAP: usize = 256;
        let is_near = |&number: &usize| number <= self.numbered.len() + MAX_GAP;
        let slot = number(name).filter(is_near).filter(|_| !self.named.contains_key(name));
        match (slot, binding) {
            (Some(number), _) => {
                self.numbered.resize(self.numbered.len().max(number + 1), None);
                self.numbered[number] = binding;
            }
            (None, Some(binding)) => drop(self.named.insert(name, binding)),
            (None, None) => drop(self.named.remove(name)),
        }
        slot.is_some()
    }

    /// Changes the type of a value of the open function, and of the outer values that it stands for.
    pub fn retype(&mut self, mut value: ValueId, declared: TensorType) {
        for scope in self.open.iter().rev() {
            let function = &mut self.functions[scope.id];
            function.values[value].declared = declared.clone();
            match function.captures.binary_search(&value) {
                Ok(index) => value = scope.captured[index],
                Err(_) => break,
            }
        }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Finds a value, and captures it in each region between its definition and here.
    pub fn resolve(&mut self, Use { name, index, at }: Use) -> Result<Option<ValueId>> {
        let Some(Binding { depth, first, count }) = self.get(name) else {
            return Err(Error::at(at, format_args!("nothing before this defines `{name}`")));
        };
        if index >= count {
            return Err(Error::at(
                at,
                format_args!("`{name}` has {count} results, so `#{index}` is not one"),
            ));
        }
        let Some(first) = first else { return Ok(None) };
        let mut value = ValueId::new(first.index() + index as usize);
        for depth in depth as usize + 1..self.open.len() {
            let owner = self.open[depth - 1].id;
            let Scope { id, captured, stand_ins, .. } = &mut self.open[depth];
            value = match stand_ins.entry(value) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(slot) => {
                    let stand_in = self.functions[owner].values[value].clone();
                    self.budget.charge(value_bytes(&stand_in.declared))?;
                    let function = &mut self.functions[*id];
                    let stand_in = function.values.push(Value { is_variable: false, ..stand_in });
                    function.captures.push(stand_in);
                    captured.push(value);
                    *slot.insert(stand_in)
                }
            };
        }
        Ok(Some(value))
    }
}
