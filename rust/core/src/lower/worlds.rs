//! Parallel worlds, and what they share.
//!
//! A world is a set of interventions. All worlds read the same noise, so a variable that no
//! intervention reaches is the factual one, and is stored once. For two worlds this is the twin
//! network of Balke and Pearl (1994), "Probabilistic evaluation of counterfactual queries". Copies
//! that an intervention reaches but does not change are merged too, since equal nodes of the graph
//! are one node. That is the node merging of Shpitser and Pearl (2007), "What counterfactuals can
//! be tested".

use rustc_hash::{FxBuildHasher, FxHashMap};
use typed_index_collections::TiVec;

use super::Held;
use crate::graph::NodeId;
use crate::index::typed_index;
use crate::model::Model;
use crate::syntax::VarId;

typed_index! {
    /// A world's place among those met so far.
    pub struct WorldId, "w"
}

/// The world in which nothing is set.
pub const FACTUAL: WorldId = WorldId::new(0);

/// The variables that a world sets, sorted, each with its new value.
pub type Interventions = Vec<(VarId, Held)>;

#[derive(Default)]
struct World {
    /// Whether its interventions can reach each variable.
    reached: TiVec<VarId, bool>,
    /// The variables set so far.
    set: Interventions,
}

pub struct Worlds {
    all: TiVec<WorldId, World>,
    /// The worlds that set only values. One with mechanisms is not known by its values until it
    /// has been lowered.
    by_values: FxHashMap<Interventions, WorldId>,
    /// The copies of variables lowered so far, each under the world that owns it.
    copies: FxHashMap<(WorldId, VarId), Held>,
    /// The nodes that the evidence leaves one state. Later terms read them as constants,
    /// which is how `Y(X=1)` given `X == 1` comes to be the same node as `Y`.
    observed: FxHashMap<NodeId, usize>,
}

impl Worlds {
    /// The factual world alone, with nothing lowered.
    pub fn new(model: &Model) -> Self {
        Self {
            all: TiVec::from_iter([World::default()]),
            by_values: FxHashMap::default(),
            copies: FxHashMap::with_capacity_and_hasher(
                model.variables.len().min(56),
                FxBuildHasher,
            ),
            observed: FxHashMap::default(),
        }
    }

    pub fn find(&self, interventions: &Interventions) -> Option<WorldId> {
        if interventions.is_empty() {
            Some(FACTUAL)
        } else {
            self.by_values.get(interventions).copied()
        }
    }

    /// Lets `find` find a world.
    pub fn remember(&mut self, interventions: Interventions, world: WorldId) {
        self.by_values.insert(interventions, world);
    }

    /// Adds a world that intervenes on `vars`. The caller then sets each of them.
    pub fn add(&mut self, model: &Model, vars: impl Iterator<Item = VarId>) -> WorldId {
        let reached = model.reach(vars, |variable| &variable.children);
        self.all.push_and_get_key(World { reached, set: Vec::new() })
    }

    pub fn set(&mut self, var: VarId, world: WorldId, to: Held) {
        self.all[world].set.push((var, to.clone()));
        self.store(var, world, to);
    }

    pub fn interventions(&self, world: WorldId) -> &[(VarId, Held)] {
        &self.all[world].set
    }

    /// The world whose copy of `var` serves in `world`.
    pub fn owner(&self, var: VarId, world: WorldId) -> WorldId {
        if world != FACTUAL && self.all[world].reached[var] { world } else { FACTUAL }
    }

    /// A variable in a world, if it has been lowered.
    pub fn get(&self, var: VarId, world: WorldId) -> Option<&Held> {
        self.copies.get(&(self.owner(var, world), var))
    }

    /// The same, as a constant if the evidence fixes it.
    pub fn given_evidence(&self, var: VarId, world: WorldId) -> Option<Held> {
        let held = self.get(var, world)?;
        if let Held::Whole(term) = held
            && let Some(&state) = self.observed.get(&term.node())
        {
            return Some(Held::Whole(term.values[state].clone().into()));
        }
        Some(held.clone())
    }

    pub fn store(&mut self, var: VarId, world: WorldId, held: Held) {
        self.copies.insert((self.owner(var, world), var), held);
    }

    /// The number of copies lowered so far.
    pub fn copies(&self) -> usize {
        self.copies.len()
    }

    pub fn observe(&mut self, node: NodeId, state: usize) {
        self.observed.insert(node, state);
    }
}
