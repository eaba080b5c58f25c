//! Equations in `any_mechanism(...)`, which give a distribution and do not tie the worlds.
//!
//! Each copy of such a variable passes through a node of its own, which nothing folds or merges.
//! A term that reads two of those nodes would rest on the tie, and is refused.

use super::{Held, Lowering, Term, WorldId};
use crate::error::{Kind, Result};
use crate::graph::{Draw, Node, NodeId, Noise, Rows, UNIT};
use crate::job::Job;
use crate::limits;
use crate::syntax::VarId;
use crate::value::Value;

/// A copy of such a variable.
pub(super) struct Marked {
    var: VarId,
    node: NodeId,
    parents: Vec<Option<Held>>,
}

impl Lowering<'_> {
    /// A variable's copy in a world, on a node of its own.
    pub(super) fn mark_unknown(&mut self, var: VarId, world: WorldId, term: Term) -> Result<Held> {
        if self.unit.is_some() {
            // A single unit has no graph, and all its columns are read together.
            self.unknown.push(Marked { var, node: UNIT, parents: Vec::new() });
            self.refuse_copies(|_| true)?;
        }
        let states = term.values.len();
        if term.constant().is_some() {
            return Ok(Held::Whole(term));
        }
        if states * states > limits::TABLE {
            return Err(Kind::TooLargeToCouple { variable: self.model.name(var).into() }.into());
        }
        let same = (0..states * states).map(|k| Value::from(i64::from(k % (states + 1) == 0)));
        // Worlds that agree on the parents have one copy.
        let parents = self.model.variables[var].parents.iter();
        let parents: Vec<_> = parents.map(|&p| self.worlds.given_evidence(p, world)).collect();
        let twin = self.unknown.iter().position(|m| m.var == var && m.parents == parents);
        let draw = Draw {
            noise: Noise { variable: var, number: usize::MAX - twin.unwrap_or(self.unknown.len()) },
            inputs: term.scope,
            rows: Rows::new(states, same.collect()).into(),
            pick: None,
        };
        let node = self.graph.add(Node::Draw(draw), states);
        if self.unknown.iter().all(|marked| marked.node != node) {
            self.unknown.push(Marked { var, node, parents });
        }
        Ok(Held::Whole(Term::of_node(node, term.values)))
    }

    /// Refuses a job in which one target, with the evidence, reads two copies.
    pub fn check_mechanisms(&self, job: Job) -> Result<()> {
        if self.unknown.len() < 2 {
            return Ok(());
        }
        let alone = job.targets.is_empty().then_some(job.targets);
        job.targets.chunks(1).chain(alone).try_for_each(|targets| {
            let nodes = Job { targets, ..job }.nodes();
            self.refuse_copies(|node| nodes.contains(node))
        })
    }

    fn refuse_copies(&self, is_read: impl Fn(&NodeId) -> bool) -> Result<()> {
        let mut read: Vec<_> =
            self.unknown.iter().filter(|m| is_read(&m.node)).map(|m| m.var).collect();
        read.sort_unstable();
        match read.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(Kind::UnknownMechanism { variable: self.model.name(pair[0]).into() }.into())
            }
            None => Ok(()),
        }
    }
}
