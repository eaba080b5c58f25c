//! Saying where an expression is undefined.

use std::sync::Arc;

use super::{Held, Lowering, WorldId};
use crate::error::{Class, Error, Kind, Name};
use crate::graph::NodeId;
use crate::grid;
use crate::literal::Literal;
use crate::syntax::{ExprId, Formula, VarId};
use crate::value::Value;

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
    pub fn variable(var: VarId, world: WorldId) -> Self {
        Self { text: None, owner: Some(var), world }
    }
}

impl Lowering<'_> {
    pub(super) fn locate(&self, place: Place, error: impl Into<Error>) -> Error {
        let error = match place.text {
            Some((formula, expr)) => formula.point(expr, error),
            None => error.into(),
        };
        match place.owner {
            Some(var) => self.model.within(var, error),
            None => error,
        }
    }

    /// The fault in one cell of a table. `count` is the number so far in that table.
    pub(super) fn fault(
        &self,
        place: Place,
        why: Error,
        cell: (&[NodeId], usize),
        count: &mut usize,
    ) -> Value {
        *count += 1;
        let error = match *count > DESCRIBED {
            true => Kind::UndefinedSomewhere.into(),
            false => why.with_inputs(self.circumstances(place, cell)),
        };
        // An equation is not to blame for a value that a query made up.
        let is_new = |(var, to): &(VarId, Held)| {
            let Held::Whole(term) = to else { return false };
            let states = self.model.variables[*var].states();
            states.is_some_and(|states| term.values.iter().any(|value| !states.contains(value)))
        };
        let settings =
            self.worlds.get_index(place.world.index()).map_or(&[][..], |(settings, _)| settings);
        let by_query = place.owner.is_none() || settings.iter().any(is_new);
        let blamed = if by_query { Class::Query } else { Class::Model };
        Value::Fault(Arc::new(self.locate(place, error.blaming(blamed))))
    }

    /// The values, in one cell, of the variables that are read at `place`.
    fn circumstances(
        &self,
        place: Place,
        (scope, cell): (&[NodeId], usize),
    ) -> Vec<(Name, Literal)> {
        let read = match (place.owner, place.text) {
            (Some(var), _) => self.model.variables[var].parents.clone(),
            (_, text) => {
                let variables = text.into_iter().flat_map(|(formula, _)| formula.variables());
                variables.collect::<indexmap::IndexSet<_>>().into_iter().collect()
            }
        };
        let known = read.into_iter().filter_map(|var| {
            let Held::Whole(term) = self.held.get(&self.home(var, place.world))? else {
                return None;
            };
            let state = match grid::stride(scope, term.node(), |node| self.graph.size(node)) {
                0 if term.constant().is_some() && place.owner.is_some() => 0,
                0 => return None,
                stride => cell / stride % term.values.len(),
            };
            Some((self.model.name(var).into(), (&term.values[state]).into()))
        });
        known.collect()
    }
}
