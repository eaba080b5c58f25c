//! Terms: an expression's value for each setting of a few nodes.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Lowering, Place};
use crate::error::{Kind, Magnitude, Result};
use crate::graph::{Node, NodeId, Scope, UNIT};
use crate::value::{Outcome, Value, Values};
use crate::{grid, limits, runtime};

/// Terms merge freely up to this many cells: one gate of three inputs.
const MERGED: usize = 8;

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
}

pub(super) fn union<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Scope {
    let mut scope = Scope::new();
    terms.into_iter().for_each(|term| scope.extend_from_slice(&term.scope));
    scope.sort_unstable();
    scope.dedup();
    scope
}

/// Several terms over one scope.
pub(super) struct Aligned<'t> {
    pub scope: Scope,
    pub cells: usize,
    terms: &'t [Term],
    /// For each term, its own cell under each of the scope's. Empty if that is plain.
    own: SmallVec<[Vec<usize>; 3]>,
}

impl<'t> Aligned<'t> {
    #[inline]
    pub fn value(&self, term: usize, cell: usize) -> &'t Value {
        match &self.terms[term].values {
            Values::One(value) => value,
            Values::Many(values) => &values[self.own[term].get(cell).copied().unwrap_or(cell)],
        }
    }
}

impl Lowering<'_> {
    /// Counts a new table against the limits.
    pub(super) fn spend(&mut self, cells: usize, place: Place) -> Result<()> {
        let before = self.spent;
        self.spent = before.saturating_add(cells);
        let (size, limit) = match cells > limits::TABLE {
            true => (cells, limits::TABLE),
            false => (self.spent, self.most_spent()),
        };
        if size > limit {
            let entries = Magnitude((size as f64).log2());
            return Err(self.locate(place, Kind::TablesTooLarge { entries, limit }));
        }
        if before >> 14 == self.spent >> 14 { Ok(()) } else { self.monitor.check() }
    }

    /// The system is asked about its memory only once the tables are large.
    fn most_spent(&self) -> usize {
        let by_memory = || (runtime::default_memory() / (2 * size_of::<Value>()) as f64) as usize;
        if self.spent < limits::TABLE {
            limits::ALL_TABLES
        } else {
            *self.affordable.get_or_init(|| by_memory().min(limits::ALL_TABLES))
        }
    }

    /// Lines terms up over the union of their scopes, as they are.
    pub(super) fn align<'t>(&mut self, terms: &'t [Term], place: Place) -> Result<Aligned<'t>> {
        let scope = union(terms);
        let cells = self.graph.cells(&scope);
        self.spend(cells, place)?;
        let mut own = SmallVec::new();
        for term in terms {
            own.push(if term.scope.is_empty() || term.scope == scope {
                Vec::new()
            } else {
                self.spend(cells, place)?;
                grid::project(&scope, &term.scope, |node| self.graph.size(node))
            });
        }
        Ok(Aligned { scope, cells, terms, own })
    }

    /// Gives operands nodes of their own, the largest first, where that shrinks their union.
    pub(super) fn compress(&mut self, terms: &mut [Term]) {
        if terms.iter().all(|term| term.values.len() <= 2) {
            return;
        }

        let mut cells = self.graph.cells(&union(&*terms));
        let mut order: SmallVec<[usize; 4]> = (0..terms.len()).collect();
        order.sort_by_key(|&k| std::cmp::Reverse(terms[k].values.len()));
        // Past a few operands, trying each against all the others would be quadratic.
        for k in order.into_iter().take(16) {
            if cells <= MERGED || terms.iter().any(|term| term.values.len() == cells) {
                return;
            }
            let settled = self.settle(&terms[k]);
            let original = std::mem::replace(&mut terms[k], settled);
            match self.graph.cells(&union(&*terms)) {
                fewer if fewer < cells || cells > limits::TABLE => cells = fewer,
                _ => terms[k] = original,
            }
        }
        self.lift(terms, usize::MAX);
    }

    /// Puts all of `terms` over one scope, if one of at most `most` cells has far fewer than theirs.
    pub(super) fn lift(&mut self, terms: &mut [Term], most: usize) {
        // A small gain is not worth tying the result to nodes further back.
        let scope = union(&*terms);
        let most = most.min(self.graph.cells(&scope) / 4);
        let Some(scope) = self.graph.lifted(scope, most) else { return };
        for term in terms.iter_mut().filter(|term| term.constant().is_none()) {
            let cells = self.graph.determined(&term.scope, &scope);
            self.spent += cells.len();
            *term = Term {
                scope: scope.clone(),
                values: cells.into_iter().map(|cell| term.values[cell].clone()).collect(),
            };
        }
    }

    /// `operation` on each cell of terms that are aligned already.
    pub(super) fn tabulate(
        &mut self,
        aligned: &Aligned,
        place: Place,
        mut operation: impl FnMut(usize) -> Outcome,
    ) -> Result<Term> {
        let mut faults = 0;
        let mut stopped = Ok(());
        let values = (0..aligned.cells).map(|cell| {
            if cell % 256 == 255 && stopped.is_ok() {
                stopped = self.monitor.check();
            }
            if stopped.is_err() {
                return Value::ZERO;
            }
            operation(cell)
                .unwrap_or_else(|why| self.fault(place, why, (&aligned.scope, cell), &mut faults))
        });
        let values = values.collect();
        stopped.map(|()| Term { scope: aligned.scope.clone(), values })
    }

    /// `operation` on the values of some terms.
    pub(super) fn combine<const N: usize>(
        &mut self,
        mut terms: [Term; N],
        place: Place,
        mut operation: impl FnMut([&Value; N]) -> Outcome,
    ) -> Result<Term> {
        if N > 1 {
            self.compress(&mut terms);
        }
        let aligned = self.align(&terms, place)?;
        self.tabulate(&aligned, place, |cell| {
            operation(std::array::from_fn(|k| aligned.value(k, cell)))
        })
    }

    /// The same values on at most one node, with a state for each distinct value.
    pub fn settle(&mut self, term: &Term) -> Term {
        match &term.values[..] {
            [one] => return one.clone().into(),
            [a, b] if a != b && term.scope.len() == 1 => return term.clone(),
            _ => {}
        }
        let mut distinct: IndexSet<&Value, FxBuildHasher> = term.values.iter().collect();
        if distinct.len() == 1 {
            return distinct[0].clone().into();
        }
        if distinct.len() == term.values.len() && term.scope.len() == 1 {
            return term.clone();
        }
        self.spent += 2 * distinct.len();
        distinct.sort_by(|a, b| a.listing_order(b));
        let state = |value| distinct.get_index_of(value).unwrap_or_default() as u32;
        let (mut inputs, mut table) = (term.scope.clone(), term.values.iter().map(state).collect());
        self.drop_idle_inputs(&mut inputs, &mut table);
        if let [input] = inputs[..]
            && table.len() == distinct.len()
        {
            return Term::of_node(
                input,
                table.iter().map(|&s| distinct[s as usize].clone()).collect(),
            );
        }
        let node = self.graph.add(Node::Map { inputs, table: table.into() }, distinct.len());
        Term::of_node(node, distinct.into_iter().cloned().collect())
    }

    /// Removes the axes along which a table does not change.
    pub(super) fn drop_idle_inputs(&self, inputs: &mut Scope, table: &mut Vec<u32>) {
        let mut stride = 1;
        for axis in (0..inputs.len()).rev() {
            let block = stride * self.graph.size(inputs[axis]);
            if table.chunks(block).all(|block| block[stride..] == block[..block.len() - stride]) {
                *table = table.chunks(block).flat_map(|block| &block[..stride]).copied().collect();
                inputs.remove(axis);
            } else {
                stride = block;
            }
        }
    }
}
