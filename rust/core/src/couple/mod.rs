//! Couplings: how the copies of a table in several worlds are tied together.
//!
//! The lowering lets all the copies of a table share one noise, which is the monotone
//! coupling. This pass rewrites a job for the others.

mod gumbel;
mod random;
mod rewrite;
mod truth;

use std::collections::{BTreeMap, BTreeSet};

pub use random::as_probabilities;
pub use truth::Truth;

use crate::error::Result;
use crate::graph::{Graph, NodeId, noise};
use crate::job::{Job, Target};
use crate::model::Model;
use crate::runtime::Monitor;
use crate::syntax::VarId;

/// Some tables, in the model's order.
pub type Tables = BTreeSet<VarId>;

/// How the different rows of a table are tied.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Independent,
    Gumbel,
    /// At [random], for a run modulo the prime.
    Random,
}

/// The rule for each table that is not to stay monotone.
pub type Rules = BTreeMap<VarId, Rule>;

/// The tables that have several copies among `nodes`, each with its number of copies.
pub fn repeated(model: &Model, graph: &Graph, nodes: &[NodeId]) -> Vec<(VarId, usize)> {
    noise::by_noise(&graph.draws(nodes))
        .map(|copies| (copies[0].1.noise.variable, copies.len()))
        .filter(|&(var, copies)| copies > 1 && model.is_table(var))
        .collect()
}

/// The tables that some one target, with the evidence, reads in several worlds. The coupling
/// of any other cannot matter.
pub fn crossed(model: &Model, job: Job, monitor: &Monitor) -> Result<Tables> {
    let among = |job: Job| repeated(model, job.graph, &job.nodes()).into_iter().map(|(var, _)| var);
    let all: Tables = among(job).collect();
    if job.targets.len() == 1 {
        return Ok(all);
    }
    // The last targets tend to read most, and so to end the search soonest.
    let (mut found, mut rest) = (Tables::new(), job.targets.chunks(1).rev());
    while found.len() < all.len()
        && let Some(targets) = rest.next()
    {
        monitor.check()?;
        found.extend(among(Job { targets, ..job }));
    }
    Ok(found)
}

/// A job under another coupling. Its tallies have the shapes of the original's.
pub struct Coupled {
    graph: Graph,
    evidence: Vec<(NodeId, Vec<bool>)>,
    switches: Vec<NodeId>,
    by: Vec<NodeId>,
    targets: Vec<Target>,
    /// Nodes that are 1 where a table under the Gumbel coupling is read in a third row. The job
    /// is right only if none can be.
    pub third_rows: Vec<(VarId, NodeId)>,
}

impl Coupled {
    pub fn new(model: &Model, job: Job, rules: &Rules, monitor: &Monitor) -> Result<Self> {
        rewrite::Rewriter { model, job, monitor, graph: Graph::new(), third_rows: Vec::new() }
            .rewrite(rules)
    }

    pub fn targets_mut(&mut self) -> &mut [Target] {
        &mut self.targets
    }

    /// The graph, and the nodes that divide the population in it.
    pub fn into_parts(self) -> (Graph, Vec<NodeId>) {
        (self.graph, self.by)
    }

    pub fn job(&self) -> Job<'_> {
        let Self { graph, evidence, switches, by, targets, .. } = self;
        Job { graph, evidence, switches, by, targets }
    }
}
