//! Terms: an expression's value for each setting of a few nodes.

use std::sync::Arc;

use crate::graph::{NodeId, Scope, UNIT};
use crate::value::{Value, Values};

/// A row-major table of values. Its scope is sorted, and empty for a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub scope: Scope,
    pub values: Values,
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        Self { scope: Scope::new(), values: Values::One(value) }
    }
}

impl Term {
    pub fn of_node(node: NodeId, values: Values) -> Self {
        Self { scope: Scope::from_slice(&[node]), values }
    }

    pub fn constant(&self) -> Option<&Value> {
        self.scope.is_empty().then(|| &self.values[0])
    }

    /// The node of a term that has at most one.
    pub fn node(&self) -> NodeId {
        debug_assert!(self.scope.len() <= 1);
        self.scope.first().copied().unwrap_or(UNIT)
    }

    pub fn has_fault(&self) -> bool {
        self.values.iter().any(Value::is_fault)
    }

    pub(super) fn is_rational(&self) -> bool {
        self.values.iter().all(Value::is_rational)
    }
}

/// The nodes that any of `terms` reads, sorted.
pub(super) fn union<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Scope {
    let mut scope = Scope::new();
    terms.into_iter().for_each(|term| scope.extend_from_slice(&term.scope));
    scope.sort_unstable();
    scope.dedup();
    scope
}

/// The form in which a world holds a variable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Held {
    /// A term on at most one node.
    Whole(Term),
    /// The parts of a sum with too many values to list.
    Parts(Arc<[Term]>),
}
