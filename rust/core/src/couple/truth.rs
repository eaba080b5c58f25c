//! Conditions as nodes, with those that are constant folded away.

use smallvec::smallvec;

use crate::graph::{Graph, Node, NodeId};

/// When something holds.
#[derive(Clone, Copy)]
pub enum Truth {
    Never,
    Always,
    /// Where this node of two states is 1.
    Where(NodeId),
}

impl Truth {
    pub fn and(self, other: Self, graph: &mut Graph) -> Self {
        match (self, other) {
            (Self::Never, _) | (_, Self::Never) => Self::Never,
            (Self::Always, only) | (only, Self::Always) => only,
            (Self::Where(a), Self::Where(b)) if a == b => self,
            (Self::Where(a), Self::Where(b)) => Self::Where(
                graph.add(Node::Map { inputs: smallvec![a, b], table: [0, 0, 0, 1].into() }, 2),
            ),
        }
    }

    pub fn not(self, graph: &mut Graph) -> Self {
        match self {
            Self::Never => Self::Always,
            Self::Always => Self::Never,
            Self::Where(node) => Self::Where(
                graph.add(Node::Map { inputs: smallvec![node], table: [1, 0].into() }, 2),
            ),
        }
    }

    /// A node that is 1 where it holds.
    pub fn node(self, graph: &mut Graph) -> NodeId {
        let state = match self {
            Self::Where(node) => return node,
            Self::Never => 0,
            Self::Always => 1,
        };
        graph.add(Node::Map { inputs: smallvec![], table: [state].into() }, 2)
    }
}
