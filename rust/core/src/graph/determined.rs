//! Nodes that are functions of the same few nodes.
//!
//! Two columns of one table of people, `Income[Row]` and `Debt[Row]`, have far more pairs of
//! values than there are rows. A table over such nodes is better built over the nodes that
//! determine them.

use rustc_hash::FxHashMap;

use super::{Graph, Node, NodeId, Scope};
use crate::{grid, limits};

/// A scope with fewer cells than this is left as it is.
const WORTHWHILE: usize = 4096;

/// The most nodes that are traced back to their inputs.
const STEPS: usize = 32;

impl Graph {
    /// A smaller scope that determines `scope`, if there is one of at most `most` cells.
    pub fn determining_scope(&self, mut scope: Scope, most: usize) -> Option<Scope> {
        let (mut fewest, mut best) = (self.cells(&scope), None);
        if fewest <= WORTHWHILE {
            return None;
        }
        for _ in 0..STEPS {
            let is_function =
                |&node: &NodeId| matches!(self[node], Node::Map { .. } | Node::Sum(_));
            let Some(latest) = scope.iter().rposition(is_function) else { break };
            let node = scope.remove(latest);
            scope.extend_from_slice(self[node].inputs());
            scope.sort_unstable();
            scope.dedup();

            let cells = self.cells(&scope);
            if cells < fewest && cells <= most.min(limits::TABLE) {
                (fewest, best) = (cells, Some(scope.clone()));
            }
        }
        best
    }

    /// For each cell of `scope`, the cell of a table over `nodes`, which it determines.
    pub fn determined(&self, nodes: &[NodeId], scope: &Scope) -> Vec<usize> {
        match nodes.iter().all(|node| scope.contains(node)) {
            true => grid::project(scope, nodes, |node| self.size(node)),
            false => self.cells_of(nodes, scope, &mut FxHashMap::default()),
        }
    }

    fn cells_of(
        &self,
        nodes: &[NodeId],
        scope: &Scope,
        known: &mut FxHashMap<NodeId, Vec<usize>>,
    ) -> Vec<usize> {
        let mut cells = vec![0; self.cells(scope)];
        for &node in nodes {
            if !known.contains_key(&node) {
                let states = self.states_of(node, scope, known);
                known.insert(node, states);
            }
            cells
                .iter_mut()
                .zip(&known[&node])
                .for_each(|(cell, state)| *cell = *cell * self.size(node) + state);
        }
        cells
    }

    fn states_of(
        &self,
        node: NodeId,
        scope: &Scope,
        known: &mut FxHashMap<NodeId, Vec<usize>>,
    ) -> Vec<usize> {
        match &self[node] {
            Node::Map { inputs, table } if !scope.contains(&node) => self
                .cells_of(inputs, scope, known)
                .into_iter()
                .map(|cell| table[cell] as usize)
                .collect(),
            Node::Sum(sum) if !scope.contains(&node) => {
                let mut totals = vec![0; self.cells(scope)];
                for (&input, addends) in sum.inputs.iter().zip(&sum.addends) {
                    let states = self.cells_of(&[input], scope, known);
                    totals
                        .iter_mut()
                        .zip(states)
                        .for_each(|(total, state)| *total += addends[state]);
                }
                totals.into_iter().map(|total| sum.state(total)).collect()
            }
            _ => grid::project(scope, &[node], |node| self.size(node)),
        }
    }
}
