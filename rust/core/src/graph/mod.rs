//! The world graph: one node for each distinct random variable that a query needs.
//!
//! A node has numbered states and no values; a [`Term`](crate::lower::Term) gives them
//! values. Equal nodes are one node, so worlds share all that they do not change.

mod determined;
mod frontier;
pub mod noise;
mod rows;
mod show;

use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use typed_index_collections::{TiVec, ti_vec};

pub use rows::{Rows, normalise};

use crate::index::typed_index;
use crate::syntax::VarId;

typed_index! {
    /// A node's place in the graph. Its inputs come before it.
    pub struct NodeId, "n"
}

/// The axes of a row-major table.
pub type Scope = SmallVec<[NodeId; 6]>;

/// The node with one state, which stands under every constant.
pub const UNIT: NodeId = NodeId::new(0);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A free index, with its number: the engines answer for each of its states.
    Switch(usize),
    Draw(Draw),
    /// The state for each setting of the inputs.
    Map {
        inputs: Scope,
        table: Arc<[u32]>,
    },
    Sum(Sum),
}

/// A uniform noise, which all the copies of one draw in different worlds share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Noise {
    pub variable: VarId,
    pub number: usize,
}

/// The state in whose interval the noise falls, in the row that the inputs pick.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draw {
    pub noise: Noise,
    pub inputs: Scope,
    pub rows: Arc<Rows>,
    /// The row for each setting of the inputs, unless they correspond one to one.
    pub pick: Option<Vec<u32>>,
}

impl Draw {
    pub fn row(&self, setting: usize) -> usize {
        self.pick.as_ref().map_or(setting, |pick| pick[setting] as usize)
    }

    pub fn settings(&self) -> usize {
        self.pick.as_ref().map_or(self.rows.count(), Vec::len)
    }
}

impl Hash for Draw {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.noise, &self.inputs, self.row(0)).hash(state);
    }
}

/// The number of `cuts` that a total reaches. It keeps a long sum from becoming a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sum {
    pub inputs: Scope,
    /// For each input, what each of its states adds.
    pub addends: Vec<Vec<u128>>,
    /// In rising order.
    pub cuts: Vec<u128>,
}

impl Sum {
    /// With more cuts than this, the cuts are all the totals above 0 that can occur.
    pub const BANDS: usize = 2;

    pub fn state(&self, total: u128) -> usize {
        self.cuts.partition_point(|&cut| cut <= total)
    }
}

impl Node {
    pub fn inputs(&self) -> &[NodeId] {
        match self {
            Self::Switch(_) => &[],
            Self::Draw(Draw { inputs, .. })
            | Self::Map { inputs, .. }
            | Self::Sum(Sum { inputs, .. }) => inputs,
        }
    }

    pub fn inputs_mut(&mut self) -> &mut [NodeId] {
        match self {
            Self::Switch(_) => &mut [],
            Self::Draw(Draw { inputs, .. })
            | Self::Map { inputs, .. }
            | Self::Sum(Sum { inputs, .. }) => inputs,
        }
    }
}

pub struct Graph {
    nodes: IndexSet<Node, FxBuildHasher>,
    sizes: TiVec<NodeId, usize>,
    /// The roots last given to [`Self::ancestors`], and its answer. Each stage of a query asks again.
    last_walk: Mutex<[Vec<NodeId>; 2]>,
}

impl Graph {
    pub fn new() -> Self {
        let nodes = IndexSet::with_capacity_and_hasher(28, FxBuildHasher);
        let mut graph =
            Self { nodes, sizes: TiVec::with_capacity(28), last_walk: Mutex::default() };
        graph.add(Node::Map { inputs: Scope::new(), table: [0].into() }, 1);
        graph
    }

    pub fn add(&mut self, node: Node, states: usize) -> NodeId {
        let (id, new) = self.nodes.insert_full(node);
        if new {
            self.sizes.push(states);
        }
        id.into()
    }

    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// Every node, inputs first.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.len()).map(NodeId::new)
    }

    /// A node's number of states.
    pub fn size(&self, node: NodeId) -> usize {
        self.sizes[node]
    }

    /// The cells of a table over `scope`, or the largest number if they are more.
    pub fn cells(&self, scope: &[NodeId]) -> usize {
        scope.iter().fold(1, |cells, &node| cells.saturating_mul(self.sizes[node]))
    }

    /// Removes the inputs along which a table over them does not change. A cell may hold a row of
    /// several entries.
    pub fn drop_idle_inputs<T: Clone + PartialEq>(&self, inputs: &mut Scope, table: &mut Vec<T>) {
        let mut stride = table.len() / self.cells(inputs);
        for axis in (0..inputs.len()).rev() {
            let block = stride * self.size(inputs[axis]);
            // A block is constant along the axis if shifting it by one step changes nothing.
            if table.chunks(block).all(|block| block[stride..] == block[..block.len() - stride]) {
                *table = table.chunks(block).flat_map(|block| &block[..stride]).cloned().collect();
                inputs.remove(axis);
            } else {
                stride = block;
            }
        }
    }

    /// `roots` and all that they read, inputs first.
    pub fn ancestors(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let roots: Vec<_> = roots.into_iter().collect();
        let [last_roots, found] = &mut *self.last_walk.lock().expect("no walk panics");
        if roots != *last_roots {
            (*found, *last_roots) = (self.walk_back(&roots), roots);
        }
        found.clone()
    }

    fn walk_back(&self, roots: &[NodeId]) -> Vec<NodeId> {
        let mut seen: TiVec<NodeId, _> = ti_vec![false; self.len()];
        let mut found = Vec::with_capacity(self.len().min(64));
        let mut visit = |found: &mut Vec<NodeId>, node: NodeId| {
            if !std::mem::replace(&mut seen[node], true) {
                found.push(node);
            }
        };
        roots.iter().for_each(|&root| visit(&mut found, root));
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            self[node].inputs().iter().for_each(|&input| visit(&mut found, input));
            next += 1;
        }
        found.sort_unstable();
        found
    }

    /// The draws among `nodes`, with the copies that share a noise side by side.
    pub fn draws(&self, nodes: &[NodeId]) -> Vec<(NodeId, &Draw)> {
        let mut draws = Vec::with_capacity(nodes.len());
        for &node in nodes {
            if let Node::Draw(draw) = &self[node] {
                draws.push((node, draw));
            }
        }
        draws.sort_unstable_by_key(|&(node, draw)| (draw.noise, node));
        draws
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;
    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}
