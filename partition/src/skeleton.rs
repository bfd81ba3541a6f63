//! What placement knows of a model whatever its prices: the functions that run, and how their ops are wired.

use opsplit_costs::CostTable;
use opsplit_graph::{Analysis, FuncId, Model, SecondaryMap};

use crate::scope::{Scope, scopes};
use crate::wiring::Wiring;
use crate::{Error, free_sizes};

pub(crate) struct Skeleton<'a> {
    pub model: &'a Model,
    pub analysis: &'a Analysis,
    /// By instance, then by op. It is all that a skeleton takes from a cost table.
    folded: Vec<Vec<bool>>,
    /// Callees before their callers.
    pub scopes: Vec<Scope>,
    /// One for each scope.
    pub wirings: Vec<Wiring>,
    /// The position in `scopes` of each function that runs.
    pub scope_of: SecondaryMap<FuncId, Option<usize>>,
    /// Whether a runtime meets sizes that it does not know at load time.
    pub has_free_sizes: bool,
}

impl<'a> Skeleton<'a> {
    pub fn new(model: &'a Model, analysis: &'a Analysis, table: &CostTable) -> Result<Self, Error> {
        let folded: Vec<_> = table.instances.values().map(|costs| costs.folded.clone()).collect();
        let scopes = scopes(analysis, table)?;
        let wirings = scopes.iter().map(|scope| Wiring::new(model, analysis, &folded, scope)).collect();
        let mut scope_of = SecondaryMap::new();
        scopes.iter().enumerate().for_each(|(index, scope)| scope_of[scope.function] = Some(index));
        let has_free_sizes = free_sizes::has_any(model, analysis);
        Ok(Self { model, analysis, folded, scopes, wirings, scope_of, has_free_sizes })
    }

    /// Over all instances, each of which has prices of its own.
    pub fn tensors(&self) -> usize {
        let each = self.scopes.iter().zip(&self.wirings);
        each.map(|(scope, wiring)| scope.instances.len() * wiring.problem.tensors.len()).sum()
    }

    pub fn fits(&self, table: &CostTable) -> bool {
        table.instances.values().map(|costs| &costs.folded).eq(&self.folded)
    }
}
