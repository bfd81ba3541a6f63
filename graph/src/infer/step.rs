//! Infers one op.

use super::limits::{ITEMS_PER_VISIT, MAX_ELEMENTS, MAX_FOLDED_BYTES, MAX_RANK, folded_bytes};
use super::notes::describe;
use super::state::Touch;
use super::{Engine, Inferred};
use crate::dim::{Dim, Doubt, show};
use crate::fact::Contents;
use crate::rules::{Fault, Node};
use crate::{Class, ElementType, Error, Fact, OpId, OpKind, OpView, Runs, Stage};

/// Why an op could not be inferred.
pub(super) enum Failure {
    /// Its own fault.
    Here(Fault),
    /// That of something in its bodies.
    Within(Error),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Here(fault)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Within(error)
    }
}

/// The end of a sentence about a shape that no tensor can have.
pub(super) fn check_shape(shape: &[Dim]) -> Result<(), String> {
    if shape.len() > MAX_RANK {
        Err(format!("has {} dimensions, and the limit is {MAX_RANK}", shape.len()))
    } else if shape.iter().any(|dim| dim.size < 0) {
        Err(format!("has a negative size in its shape {}", show(shape)))
    } else if shape.iter().fold(Dim::ONE, |product, dim| product * dim.max(1)).size > MAX_ELEMENTS {
        Err(format!("has the shape {}, which overflows the limit of 2^56 elements", show(shape)))
    } else {
        Ok(())
    }
}

impl Engine<'_> {
    pub(super) fn step(
        &mut self,
        inferred: &mut Inferred,
        id: OpId,
        touches: &mut Vec<Touch>,
    ) -> Result<(), Error> {
        let view = inferred.instance.view(self.model, id);
        let notes = &mut inferred.notes;
        let mut node = Node::new(view, self.sizes.typical_length);
        let outcome = if view.kind().class() == Class::Control && !view.op().bodies.is_empty() {
            self.control(&mut node, notes)
        } else {
            self.apply_rule(&mut node).map(|()| Runs::Nothing).map_err(Failure::Here)
        };
        let outcome = outcome.and_then(|runs| Ok(check_results(&node).map(|()| runs)?));
        let (runs, misfit) = match outcome {
            Ok(runs) => (runs, None),
            Err(Failure::Within(error)) => return Err(error),
            Err(Failure::Here(fault)) => {
                node.results.fill(None);
                (Runs::Nothing, excuse(view, fault)?)
            }
        };
        self.complete(&mut node, misfit, notes)?;

        let first_touch = touches.len();
        self.states.track(&mut node, touches);
        let bodies = || runs.instances().map(|body| &self.inferred[body]);
        touches.extend(bodies().flat_map(|body| &body.states).map(|&state| Touch::shared(id, state)));
        let stage = if touches.len() > first_touch || view.kind().has_effects() {
            Stage::Run
        } else {
            bodies().map(|body| body.stage).fold(stage_of_inputs(view, &runs), Stage::max)
        };
        inferred.guesses_trips |= bodies().any(|body| body.guesses_trips);
        let executions = match &runs {
            Runs::All(runs) => runs.iter().fold(1, |sum: u64, run| {
                sum.saturating_add(self.inferred[run.instance].executions.saturating_mul(run.times))
            }),
            _ => 1 + bodies().map(|body| body.executions).max().unwrap_or(0),
        };
        if view.kind() == OpKind::CallOnce {
            self.initialise(view, touches)?;
        }

        self.visit(view.instance.function, (touches.len() - first_touch) / ITEMS_PER_VISIT)?;
        self.folded_bytes += node.results.iter().flatten().map(folded_bytes).sum::<usize>();
        if self.folded_bytes > MAX_FOLDED_BYTES {
            let (op, limit) = (describe(view.function, id), MAX_FOLDED_BYTES >> 20);
            return Err(Error::Limit(format!("at {op}, folded constants pass the limit of {limit} MiB")));
        }

        let Node { results, geometry, .. } = node;
        let (function, instance) =
            (&self.model.functions[inferred.instance.function], &mut inferred.instance);
        for (&value, fact) in function.ops[id].outputs.iter().zip(results) {
            if let (Some(value), Some(fact)) =
                (value.filter(|&value| !function.values[value].is_variable), fact)
            {
                instance.facts[value] = fact;
                instance.facts[value].stage = stage;
            }
        }
        (instance.details[id].stage, instance.details[id].geometry) = (stage, geometry);
        if !matches!(runs, Runs::Nothing) {
            instance.runs[id] = runs;
        }
        inferred.stage = inferred.stage.max(stage);
        inferred.executions = inferred.executions.saturating_add(executions);
        Ok(())
    }

    fn apply_rule(&self, node: &mut Node) -> Result<(), Fault> {
        if let Some(assigned) = self.states.assigned(node) {
            node.has_guessed = assigned.shape_doubt() != Doubt::NONE;
            node.put(0, assigned);
            return Ok(());
        }
        let takes_containers = node.kind().takes_containers();
        if !takes_containers && node.inputs().any(|(_, input)| input.element == ElementType::Opaque) {
            return Err(Fault::Open);
        }
        node.kind().rule()(node)?;
        let view = **node;
        for fact in node.results.iter_mut().flatten() {
            fact.doubt_all(node.doubt);
            // Elements are only as certain as the shapes and settings that placed them.
            if matches!(fact.contents, Contents::Numbers(_) | Contents::Stored(_) | Contents::Splat(_)) {
                let used = view.inputs().filter(|&(index, _)| !view.reads_only_shape(index));
                fact.doubt_contents(Doubt::any(used.map(|(index, input)| {
                    input.shape_doubt()
                        | if view.is_data(index) { Doubt::NONE } else { input.contents_doubt() }
                })));
            }
        }
        Ok(())
    }
}

fn check_results(node: &Node) -> Result<(), Fault> {
    for fact in node.results.iter().flatten() {
        let items = fact.sequence().map_or(std::slice::from_ref(fact), |sequence| &sequence.items);
        for item in items {
            check_shape(&item.shape()).map_err(|cause| Fault::Unfit(format!("its output {cause}")))?;
        }
    }
    Ok(())
}

/// Lets a fault pass if an assumption may have caused it, and returns what to tell the user.
fn excuse(op: OpView, fault: Fault) -> Result<Option<String>, Error> {
    match fault {
        Fault::Open => Ok(None),
        Fault::Unfit(cause) if op.inputs().any(|(_, input)| input.is_assumed()) => Ok(Some(cause)),
        Fault::Broken(cause) if op.inputs().any(|(_, input)| input.rank_doubt.is_assumed()) => {
            Ok(Some(cause))
        }
        Fault::Unfit(cause) | Fault::Broken(cause) => {
            Err(Error::Shape(format!("{} cannot run: {cause}", describe(op.function, op.id))))
        }
    }
}

pub(super) fn stage_of_inputs(op: OpView, runs: &Runs) -> Stage {
    let stage = |(index, input): (usize, &Fact)| {
        let is_settled = op.reads_only_shape(index) && (input.is_static() || op.kind() == OpKind::Cast);
        match op.kind() {
            OpKind::Cast if is_settled => Stage::Constant,
            _ if is_settled => input.stage.min(Stage::Shape),
            _ => input.stage,
        }
    };
    match (op.kind(), runs) {
        // What a callee or a known branch does with its arguments shows in its own stage.
        (OpKind::Call, Runs::All(_)) => Stage::Constant,
        (OpKind::If | OpKind::Case, Runs::All(_)) => op.inputs().take(1).map(stage).max().unwrap_or_default(),
        (kind, _) if kind.class() == Class::Control => Stage::Run,
        _ if op.drops_at_random() => Stage::Run,
        _ => op.inputs().map(stage).max().unwrap_or(Stage::Constant),
    }
}
