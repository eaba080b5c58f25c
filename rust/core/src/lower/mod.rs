//! Lowering: from equations and queries to nodes of the world graph.
//!
//! An undefined result, such as a division by zero, becomes a [`Value::Fault`] and flows
//! on like any value. It is an error only if the engines find it has positive probability.

mod draws;
mod expr;
mod faults;

mod linearity;
mod sums;
mod tables;
mod term;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use typed_index_collections::TiVec;

pub use draws::{bernoulli_row, range_of};
pub use expr::{Site, find_key};
use faults::Place;
pub use tables::Uncoupled;
pub use term::Term;

use crate::value::Values;

use crate::error::Result;
use crate::graph::{Graph, Node, NodeId, Rows};
use crate::index::typed_index;
use crate::model::{Equation, Model};
use crate::runtime::Monitor;
use crate::syntax::VarId;
use crate::value::Value;

typed_index! {
    /// A world's place among those met so far.
    pub struct WorldId, "w"
}

/// The world in which nothing is set.
pub const FACTUAL: WorldId = WorldId::new(0);

/// A variable in a world.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Held {
    /// On at most one node.
    Whole(Term),
    /// A sum with too many values to list.
    Parts(Arc<[Term]>),
}

pub struct Lowering<'a> {
    pub model: &'a Model,
    pub monitor: &'a Monitor<'a>,
    pub graph: Graph,
    /// The tables whose rows do not share one noise.
    pub uncoupled: Uncoupled,
    /// For a gradient by the tables' entries: the rows of those read so far, as leaves of the tape.
    pub varied: Option<IndexMap<VarId, Arc<Rows>, FxBuildHasher>>,
    parameters: Vec<Value>,
    switches: Vec<Term>,
    /// Each world's settings, sorted, and the variables that they can change.
    worlds: IndexMap<Vec<(VarId, Held)>, TiVec<VarId, bool>, FxBuildHasher>,
    held: FxHashMap<(WorldId, VarId), Held>,
    /// The nodes that are long sums.
    summed: FxHashMap<NodeId, linearity::Summed>,
    /// The nodes that the evidence leaves one state. Later terms read them as constants,
    /// which is how `Y(X=1)` given `X == 1` comes to be the same node as `Y`.
    observed: FxHashMap<NodeId, usize>,
    /// Table entries computed so far, and the most that there may be.
    spent: usize,
    affordable: std::cell::OnceCell<usize>,
}

impl<'a> Lowering<'a> {
    pub fn new(model: &'a Model, parameters: Vec<Value>, monitor: &'a Monitor<'a>) -> Self {
        Self {
            model,
            monitor,
            graph: Graph::new(),
            uncoupled: Uncoupled::default(),
            varied: None,
            parameters,
            switches: Vec::new(),
            worlds: IndexMap::from_iter([(Vec::new(), TiVec::new())]),
            held: FxHashMap::with_capacity_and_hasher(model.variables.len().min(56), FxBuildHasher),
            summed: FxHashMap::default(),
            observed: FxHashMap::default(),
            spent: 0,
            affordable: Default::default(),
        }
    }

    /// Adds the next switch.
    pub fn switch(&mut self, values: Values) -> Term {
        let node = self.graph.add(Node::Switch(self.switches.len()), values.len());
        self.switches.push(Term::of_node(node, values));
        self.switches[self.switches.len() - 1].clone()
    }

    /// Notes that the evidence fixes a node.
    pub fn observe(&mut self, node: NodeId, state: usize) {
        self.observed.insert(node, state);
    }

    pub fn world(&mut self, mut settings: Vec<(VarId, Held)>) -> WorldId {
        settings.sort_by_key(|&(var, _)| var);
        if let Some(world) = self.worlds.get_index_of(&settings) {
            return world.into();
        }
        let world = WorldId::new(self.worlds.len());
        for (var, to) in &settings {
            let held = if let Held::Whole(term) = to {
                Held::Whole(self.settle(term))
            } else {
                to.clone()
            };
            self.held.insert((world, *var), held);
        }
        let changed = self.model.reach(settings.iter().map(|&(var, _)| var), |v| &v.children);
        self.worlds.insert(settings, changed);
        world
    }

    /// The world whose copy of `var` serves in `world`.
    fn home(&self, var: VarId, world: WorldId) -> (WorldId, VarId) {
        (if world != FACTUAL && self.worlds[world.index()][var] { world } else { FACTUAL }, var)
    }

    /// Lowers a variable and its ancestors. A chain may be long, so this does not recurse.
    pub fn hold(&mut self, var: VarId, world: WorldId) -> Result<Held> {
        let wanted = self.home(var, world);
        let mut pending = Vec::new();
        if !self.held.contains_key(&wanted) {
            pending.push((wanted, 0));
        }
        while let Some(((world, var), seen)) = pending.pop() {
            let variable = &self.model.variables[var];
            let homes = variable.parents.iter().map(|&parent| self.home(parent, world)).enumerate();
            if let Some((k, parent)) =
                homes.skip(seen).find(|(_, home)| !self.held.contains_key(home))
            {
                pending.extend([((world, var), k + 1), (parent, 0)]);
                continue;
            }
            self.monitor.tick(self.held.len())?;
            let held = match variable.equation() {
                Equation::Table(table) => Held::Whole(self.table(var, table, world)?),
                Equation::Formula(formula) => {
                    self.equation(&mut Site::new(formula, Some(var), world))?
                }
            };
            self.held.insert((world, var), held);
        }
        Ok(match self.held[&wanted].clone() {
            Held::Whole(term) => Held::Whole(match self.observed.get(&term.node()) {
                Some(&state) => term.values[state].clone().into(),
                None => term,
            }),
            parts => parts,
        })
    }

    /// A variable in a world, on at most one node.
    pub fn variable(&mut self, var: VarId, world: WorldId) -> Result<Term> {
        match self.hold(var, world)? {
            Held::Whole(term) => Ok(term),
            Held::Parts(parts) => {
                let total = self.total(parts.to_vec(), Place::variable(var, world))?;
                Ok(self.settle(&total))
            }
        }
    }

    /// A variable's factual values, unless it is a sum with too many to list.
    pub fn listed_values(&mut self, var: VarId) -> Result<Option<Values>> {
        Ok(if let Held::Whole(term) = self.hold(var, FACTUAL)? { Some(term.values) } else { None })
    }

    /// A variable's factual values, without its faults.
    pub fn defined_values(&mut self, var: VarId) -> Result<Vec<Value>> {
        Ok(self.variable(var, FACTUAL)?.values.iter().filter(|v| !v.is_fault()).cloned().collect())
    }

    /// Cuts a variable loose from its equation, as a world might, leaving it its values.
    pub fn release(&mut self, var: VarId) -> Result<()> {
        if let Some(values) = self.listed_values(var)?.filter(|values| values.len() > 1) {
            let free = self.switch(values);
            self.held.insert((FACTUAL, var), Held::Whole(free));
        }
        Ok(())
    }
}
