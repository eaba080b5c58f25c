//! A Bayesian network, and tables of values over its nodes.

use std::cmp::Ordering;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::error::{Kind, Result};
use crate::runtime::Monitor;
use crate::value::Value;

/// A table of up to this many cells is not worth shrinking.
const SMALL: usize = 64;

pub type Set<T> = IndexSet<T, FxBuildHasher>;

/// A node has numbered states. Its parents come before it.
pub struct Node {
    pub parents: Vec<usize>,
    pub states: usize,
    /// For each setting of the parents, the last changing fastest, a place in `rows`.
    pub picks: Vec<usize>,
    /// Distributions: the states that can occur, each with its probability.
    pub rows: Vec<Vec<(usize, Value)>>,
}

impl Node {
    pub fn is_random(&self) -> bool {
        self.rows.iter().any(|row| row.len() > 1)
    }
}

/// An expression's value at each setting of some nodes, or None where it is undefined.
#[derive(PartialEq, Eq, Hash)]
pub struct Term {
    /// Rising. The last changes fastest in `values`.
    pub scope: Vec<usize>,
    pub values: Vec<Option<Value>>,
}

impl Term {
    pub fn constant(value: Option<Value>) -> Rc<Self> {
        Rc::new(Self { scope: Vec::new(), values: vec![value] })
    }
}

pub struct Network<'a> {
    pub nodes: Vec<Node>,
    /// The steps of work that are left, each about one cell of a table.
    pub steps: usize,
    pub monitor: &'a Monitor<'a>,
}

impl Network<'_> {
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.checked_sub(steps).ok_or(Kind::InterpreterTooSlow)?;
        self.monitor.check()
    }

    /// Adds a node whose states stand for `values`.
    pub fn add(
        &mut self,
        parents: &[usize],
        picks: Vec<usize>,
        rows: Vec<Vec<(usize, Value)>>,
        values: Vec<Option<Value>>,
    ) -> Rc<Term> {
        self.nodes.push(Node { parents: parents.into(), states: values.len(), picks, rows });
        Rc::new(Term { scope: vec![self.nodes.len() - 1], values })
    }

    /// The number of settings of some nodes, or `usize::MAX` if there are more.
    pub fn cells(&self, scope: &[usize]) -> usize {
        scope.iter().fold(1, |cells, &node| cells.saturating_mul(self.nodes[node].states))
    }

    /// How far apart a table over `scope` holds the states of a node: 0 if it does not read it.
    pub fn stride(&self, scope: &[usize], node: usize) -> usize {
        scope.iter().position(|&each| each == node).map_or(0, |at| self.cells(&scope[at + 1..]))
    }

    /// Goes through the settings of `scope` in order, giving the place of each in some tables.
    pub fn visit(
        &self,
        scope: &[usize],
        tables: &[&[usize]],
        mut each: impl FnMut(&[usize]),
    ) -> Result<()> {
        let strides = |&node: &usize| tables.iter().map(|table| self.stride(table, node)).collect();
        let strides: Vec<Vec<usize>> = scope.iter().map(strides).collect();
        let (mut states, mut places) = (vec![0; scope.len()], vec![0; tables.len()]);
        for cell in 0..self.cells(scope) {
            self.monitor.tick(cell)?;
            each(&places);
            for axis in (0..scope.len()).rev() {
                let moves = places.iter_mut().zip(&strides[axis]);
                if states[axis] + 1 < self.nodes[scope[axis]].states {
                    states[axis] += 1;
                    moves.for_each(|(place, stride)| *place += stride);
                    break;
                }
                moves.for_each(|(place, stride)| *place -= stride * states[axis]);
                states[axis] = 0;
            }
        }
        Ok(())
    }

    /// A function of some terms.
    pub fn tabulate(
        &mut self,
        terms: &[Rc<Term>],
        mut function: impl FnMut(&[Option<&Value>]) -> Option<Value>,
    ) -> Result<Rc<Term>> {
        let (mut terms, mut scope) = (terms.to_vec(), joint_scope(terms));
        if scope.len() > 1 && self.cells(&scope) > SMALL {
            terms = terms.iter().map(|term| self.shrink(term)).collect::<Result<_>>()?;
            scope = joint_scope(&terms);
        }
        self.spend(self.cells(&scope).saturating_add(4).saturating_mul(terms.len().div_ceil(2)))?;
        let scopes: Vec<_> = terms.iter().map(|term| &term.scope[..]).collect();
        let (mut values, mut operands) = (Vec::with_capacity(self.cells(&scope)), Vec::new());
        self.visit(&scope, &scopes, |places| {
            operands.clear();
            operands.extend(terms.iter().zip(places).map(|(term, &at)| term.values[at].as_ref()));
            values.push(function(&operands));
        })?;
        Ok(Rc::new(Term { scope, values }))
    }

    /// A term as a node of its own, if that at least halves its table.
    pub fn shrink(&mut self, term: &Rc<Term>) -> Result<Rc<Term>> {
        self.spend(term.values.len())?;
        Ok(match term.values.iter().collect::<Set<_>>().len() {
            1 => Term::constant(term.values[0].clone()),
            distinct if 2 * distinct <= term.values.len() => self.name(term),
            _ => term.clone(),
        })
    }

    /// A term as a node of its own. Its states rise, which keeps the circuits of sums small.
    pub fn name(&mut self, term: &Term) -> Rc<Term> {
        let mut values: Set<_> = term.values.iter().collect();
        values.sort_by(|a, b| match (a, b) {
            (Some(a), Some(b)) => a.listing_order(b),
            (None, None) => Ordering::Equal,
            _ => b.is_some().cmp(&a.is_some()),
        });
        let picks = term.values.iter().filter_map(|value| values.get_index_of(&value)).collect();
        let rows = (0..values.len()).map(|state| vec![(state, Value::ONE)]).collect();
        self.add(&term.scope, picks, rows, values.into_iter().cloned().collect())
    }

    /// Some nodes and their ancestors, rising.
    pub fn ancestors(&self, of: &[usize]) -> Vec<usize> {
        let mut needed = vec![false; self.nodes.len()];
        of.iter().for_each(|&node| needed[node] = true);
        for node in (0..needed.len()).rev() {
            if needed[node] {
                self.nodes[node].parents.iter().for_each(|&parent| needed[parent] = true);
            }
        }
        (0..needed.len()).filter(|&node| needed[node]).collect()
    }
}

fn joint_scope(terms: &[Rc<Term>]) -> Vec<usize> {
    let mut scope: Vec<_> = terms.iter().flat_map(|term| &term.scope).copied().collect();
    scope.sort_unstable();
    scope.dedup();
    scope
}
