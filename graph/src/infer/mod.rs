//! Shape inference: walks each function once for every set of arguments that it is called with.

mod carried;
mod control;
mod declared;
mod expression;
mod fallback;
mod inputs;
mod limits;
mod loops;
mod notes;
mod order;
mod rehearsal;
mod state;
mod step;
mod trips;

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::declared::as_declared;
use self::inputs::Sizes;
use self::limits::{BYTES_PER_VISIT, ITEMS_PER_VISIT, MAX_EXECUTIONS, MAX_EXPANSION};
pub use self::limits::{MAX_NESTING, MAX_RANK};
use self::notes::{Note, Topic};
use self::order::Schedule;
pub use self::order::topological_order;
use self::state::States;
use crate::dim::Shape;
use crate::fact::Contents;
use crate::{
    Analysis, Attrs, Bindings, DeclaredDim, Error, Fact, FuncId, Instance, InstanceId, Model, Runs, Stage,
    Value,
};

/// How many of the latest instances at the same arguments are searched for one with the same attributes.
const MAX_VARIANTS: usize = 16;

/// Infers the type, shape and stage of every value that a run of the chosen entry point computes.
pub fn infer(model: &Model, bindings: &Bindings) -> Result<Analysis, Error> {
    let entry = inputs::choose_entry(model, bindings)?;
    let mut assumptions = Vec::new();
    let (sizes, mut arguments) = Sizes::bind(model, &model.entries[entry], bindings, &mut assumptions)?;
    let stored: usize = model.functions.values().map(limits::visits).sum();
    let mut engine = Engine {
        model,
        sizes,
        schedules: SecondaryMap::new(),
        inferred: PrimaryMap::new(),
        memo: FxHashMap::default(),
        stack: Vec::new(),
        states: States::default(),
        visits: 0,
        visit_limit: MAX_EXPANSION + 4 * stored,
        rehearsed: 0,
        folded_bytes: 0,
    };
    arguments.iter_mut().for_each(|argument| engine.states.adopt(argument));
    let main = engine.call(model.entries[entry].function, arguments, &Attrs::default())?;
    engine.sizes.check_all_used(model)?;

    let kept = engine.keep_reachable(main);
    assumptions.extend(notes::merge(model, kept.iter().rev().flat_map(|inferred| &inferred.notes)));
    let instances: PrimaryMap<_, _> = kept.into_iter().map(|inferred| inferred.instance).collect();
    let main = InstanceId::from_u32(instances.len() as u32 - 1);
    Ok(Analysis { instances, main, entry, assumptions })
}

struct Engine<'m> {
    model: &'m Model,
    sizes: Sizes<'m>,
    schedules: SecondaryMap<FuncId, Option<Rc<Schedule>>>,
    /// Every instance so far, including those that only served to explore a loop.
    inferred: PrimaryMap<InstanceId, Inferred>,
    memo: FxHashMap<(FuncId, Vec<Fact>), Vec<InstanceId>>,
    stack: Vec<FuncId>,
    states: States,
    /// Ops and values inferred so far.
    visits: usize,
    visit_limit: usize,
    /// The visits spent on running loops trip by trip.
    rehearsed: usize,
    folded_bytes: usize,
}

/// An instance with what its callers need to know of it.
struct Inferred {
    instance: Instance,
    /// The latest stage of any op or output.
    stage: Stage,
    /// The variables and tables that it touches, each once.
    states: Vec<usize>,
    executions: u64,
    notes: Vec<Note>,
    /// Whether a trip count is a guess, here or in a body.
    guesses_trips: bool,
}

impl Engine<'_> {
    /// Infers a function on its inputs followed by its captures.
    fn call(&mut self, function: FuncId, arguments: Vec<Fact>, attrs: &Attrs) -> Result<InstanceId, Error> {
        let stored = &self.model.functions[function];
        let passed = arguments.len() + stored.outputs.len();
        self.visit(function, passed / ITEMS_PER_VISIT + attrs.bytes() / BYTES_PER_VISIT)?;
        let key = (function, arguments);
        let mut known = self.memo.get(&key).into_iter().flatten().rev().take(MAX_VARIANTS);
        if let Some(&id) = known.find(|&&id| self.inferred[id].instance.attrs == *attrs) {
            return Ok(id);
        }
        let name = &stored.name;
        if self.stack.contains(&function) {
            return Err(Error::Structure(format!("function `{name}` calls itself")));
        }
        if self.stack.len() > MAX_NESTING {
            return Err(Error::Limit(format!("function `{name}` is nested more than {MAX_NESTING} deep")));
        }
        self.visit(function, limits::visits(stored))?;
        self.stack.push(function);
        let inferred = self.instantiate(function, &key.1, attrs);
        self.stack.pop();
        let inferred = inferred?;
        if inferred.executions > MAX_EXECUTIONS {
            return Err(Error::Limit(format!(
                "one run of `{name}` executes more than the limit of {MAX_EXECUTIONS} ops"
            )));
        }
        let id = self.inferred.push(inferred);
        self.memo.entry(key).or_default().push(id);
        Ok(id)
    }

    fn visit(&mut self, function: FuncId, visits: usize) -> Result<(), Error> {
        self.visits += visits;
        if self.visits <= self.visit_limit {
            return Ok(());
        }
        let (name, limit) = (&self.model.functions[function].name, self.visit_limit);
        Err(Error::Limit(format!(
            "at `{name}`, the model's functions expand past the limit of {limit} ops and values"
        )))
    }

    fn instantiate(&mut self, id: FuncId, arguments: &[Fact], attrs: &Attrs) -> Result<Inferred, Error> {
        let function = &self.model.functions[id];
        let schedule = self.schedule(id)?;
        let mut instance = Instance::new(self.model, id, &schedule, attrs);
        for (value_id, value) in &function.values {
            let mut fact = stored_fact(value)?;
            if value.is_variable {
                fact.stage = Stage::Run;
                fact.contents = Contents::Handle(self.states.tensor(id, value_id));
            }
            instance.facts.push(fact);
        }
        for (&value, argument) in function.inputs.iter().chain(&function.captures).zip(arguments) {
            if !function.values[value].is_variable {
                instance.facts[value] = argument.clone();
            }
        }

        let mut inferred = Inferred {
            instance,
            stage: Stage::Constant,
            states: Vec::new(),
            executions: 0,
            notes: Vec::new(),
            guesses_trips: false,
        };
        let mut touches = Vec::new();
        for &op in &schedule.order {
            self.step(&mut inferred, op, &mut touches)?;
        }
        inferred.guesses_trips |= inferred.notes.iter().any(|note| note.topic == Topic::Trips);
        inferred.states = state::order_effects(&mut inferred.instance, &touches);
        let outputs = function.outputs.iter().map(|&value| inferred.instance.facts[value].stage);
        inferred.stage = outputs.fold(inferred.stage, Stage::max);
        Ok(inferred)
    }

    fn schedule(&mut self, function: FuncId) -> Result<Rc<Schedule>, Error> {
        if let Some(schedule) = &self.schedules[function] {
            return Ok(schedule.clone());
        }
        Ok(self.schedules[function].insert(Rc::new(Schedule::of(self.model, function)?)).clone())
    }

    fn outputs(&self, id: InstanceId) -> Vec<Fact> {
        let instance = &self.inferred[id].instance;
        self.model.functions[instance.function]
            .outputs
            .iter()
            .map(|&value| instance.facts[value].clone())
            .collect()
    }

    /// The instances that `main` runs, renumbered, with `main` last.
    fn keep_reachable(self, main: InstanceId) -> Vec<Inferred> {
        let mut reached = FxHashSet::from_iter([main]);
        for (id, inferred) in self.inferred.iter().rev() {
            if reached.contains(&id) {
                reached.extend(inferred.instance.runs.values().flat_map(Runs::instances));
            }
        }
        let mut renumbered = FxHashMap::default();
        let mut kept = Vec::new();
        for (id, mut inferred) in self.inferred.into_iter().filter(|(id, _)| reached.contains(id)) {
            for runs in inferred.instance.runs.values_mut() {
                match runs {
                    Runs::Nothing => {}
                    Runs::All(runs) => {
                        runs.iter_mut().for_each(|run| run.instance = renumbered[&run.instance])
                    }
                    Runs::OneOf(branches) => {
                        branches.iter_mut().for_each(|branch| *branch = renumbered[branch])
                    }
                }
            }
            renumbered.insert(id, InstanceId::from_u32(kept.len() as u32));
            kept.push(inferred);
        }
        kept
    }
}

impl Instance {
    /// With no facts yet.
    fn new(model: &Model, function: FuncId, schedule: &Schedule, attrs: &Attrs) -> Self {
        Self {
            function,
            order: schedule.order.clone(),
            facts: PrimaryMap::with_capacity(model.functions[function].values.len()),
            runs: SecondaryMap::new(),
            effect_order: Vec::new(),
            state_groups: Vec::new(),
            dialect: model.dialect,
            attrs: attrs.clone(),
            details: schedule.details.clone(),
            producers: schedule.producers.clone(),
        }
    }
}

/// A constant or variable as stored. Other values get their facts from arguments and ops.
fn stored_fact(value: &Value) -> Result<Fact, Error> {
    let declared = &value.declared;
    if value.data.is_none() && !value.is_variable {
        return Ok(Fact::new(declared.element, &[]));
    }
    let size = |dim: &DeclaredDim| dim.fixed().or(fallback::placeholder(dim)).unwrap_or(1.into());
    let shape: Shape = declared.shape.iter().flatten().map(size).collect();
    step::check_shape(&shape).map_err(|cause| Error::Shape(format!("tensor `{}` {cause}", value.name)))?;
    Ok(match &value.data {
        Some(data) => Fact::constant(declared, &shape, data),
        None => Fact::new(declared.element, &shape),
    })
}
