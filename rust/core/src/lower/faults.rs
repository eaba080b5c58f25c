//! Saying where an expression is undefined.

use std::sync::Arc;

use indexmap::IndexSet;

use super::worlds::Worlds;
use super::{FACTUAL, Held, WorldId};
use crate::error::{Class, Error, Kind, Name};
use crate::graph::{Graph, NodeId};
use crate::grid;
use crate::literal::Literal;
use crate::model::Model;
use crate::syntax::{ExprId, Formula, VarId};
use crate::value::{Value, Values};

/// One step describes this many faults. Later ones share a message, and so a state.
const DESCRIBED: usize = 16;

/// Where an operation stands.
#[derive(Clone, Copy)]
pub struct Place<'f> {
    pub text: Option<(&'f Formula, ExprId)>,
    /// The variable whose equation it is in. None in a query.
    pub owner: Option<VarId>,
    pub world: WorldId,
}

impl Place<'_> {
    /// A query as a whole.
    pub const QUERY: Self = Self { text: None, owner: None, world: FACTUAL };

    pub fn variable(var: VarId, world: WorldId) -> Self {
        Self { text: None, owner: Some(var), world }
    }
}

/// Adds a place to the refusals and the faults that arise there.
#[derive(Clone, Copy)]
pub struct Locator<'l> {
    pub model: &'l Model,
    pub worlds: &'l Worlds,
    pub place: Place<'l>,
}

/// The faults met so far in one table.
#[derive(Default)]
pub struct FaultLog {
    count: usize,
    blamed: Option<Class>,
    /// The fault that stands for all those past the first few.
    rest: Option<Value>,
}

impl Locator<'_> {
    pub fn locate(&self, error: impl Into<Error>) -> Error {
        let error = match self.place.text {
            Some((formula, expr)) => formula.point(expr, error),
            None => error.into(),
        };
        match self.place.owner {
            Some(var) => self.model.within(var, error),
            None => error,
        }
    }

    /// The fault in one cell of a table over some nodes.
    pub fn fault(
        &self,
        why: Error,
        graph: &Graph,
        cell: (&[NodeId], usize),
        log: &mut FaultLog,
    ) -> Value {
        let blamed = *log.blamed.get_or_insert_with(|| self.blamed());
        let fault = |error: Error| Value::Fault(Arc::new(self.locate(error.blaming(blamed))));
        log.count += 1;
        if log.count <= DESCRIBED {
            return fault(why.with_inputs(self.inputs(graph, cell)));
        }
        log.rest.get_or_insert_with(|| fault(Kind::UndefinedSomewhere.into())).clone()
    }

    /// An equation is not to blame for a value that a query made up.
    fn blamed(&self) -> Class {
        let is_made_up = |(var, to): &(VarId, Held)| {
            let (Held::Whole(term), Some(states)) = (to, self.model.variables[*var].states.get())
            else {
                return false;
            };
            !is_subset(&term.values, states)
        };
        let interventions = self.worlds.interventions(self.place.world);
        if self.place.owner.is_none() || interventions.iter().any(is_made_up) {
            Class::Query
        } else {
            Class::Model
        }
    }

    /// The values, in one cell, of the variables that are read here.
    fn inputs(&self, graph: &Graph, (scope, cell): (&[NodeId], usize)) -> Vec<(Name, Literal)> {
        let Place { text, owner, world } = self.place;
        let read: IndexSet<VarId> = match owner {
            Some(var) => self.model.variables[var].parents.iter().copied().collect(),
            None => text.into_iter().flat_map(|(formula, _)| formula.variables()).collect(),
        };
        let known = read.into_iter().filter_map(|var| {
            let Held::Whole(term) = self.worlds.get(var, world)? else { return None };
            let state = match grid::stride(scope, term.node(), |node| graph.size(node)) {
                0 if term.constant().is_some() && owner.is_some() => 0,
                0 => return None,
                stride => cell / stride % term.values.len(),
            };
            Some((self.model.name(var).into(), (&term.values[state]).into()))
        });
        known.collect()
    }
}

fn is_subset(values: &Values, states: &Values) -> bool {
    let states: rustc_hash::FxHashSet<_> = states.iter().collect();
    values.iter().all(|value| states.contains(value))
}
