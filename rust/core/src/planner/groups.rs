//! Groups of targets that can share a run without making it wider.
//!
//! Targets in one world read one copy of each draw, so they cost together about what the largest
//! costs alone. A target in another world would bring second copies, and so starts another group.

use rustc_hash::FxHashSet;

use crate::error::Result;
use crate::graph::{Node, NodeId, Noise, noise};
use crate::job::Job;
use crate::runtime::Monitor;

/// A target is offered to this many of the latest groups.
const OPEN_GROUPS: usize = 32;

/// What some targets read, beyond what the evidence and the cells do.
#[derive(Default)]
struct Reach {
    nodes: FxHashSet<NodeId>,
    noises: FxHashSet<Noise>,
}

impl Reach {
    /// Takes in what `target` reads, unless that has another copy of a draw that is here already.
    fn admit(&mut self, job: Job, common: &[NodeId], target: NodeId) -> bool {
        let (mut new, mut pending) = (Self::default(), vec![target]);
        while let Some(node) = pending.pop() {
            if self.nodes.contains(&node)
                || common.binary_search(&node).is_ok()
                || !new.nodes.insert(node)
            {
                continue;
            }
            if let Node::Draw(draw) = &job.graph[node] {
                if self.noises.contains(&draw.noise) {
                    return false;
                }
                new.noises.insert(draw.noise);
            }
            pending.extend(job.graph[node].inputs());
        }
        self.nodes.extend(new.nodes);
        self.noises.extend(new.noises);
        true
    }
}

/// The numbers of the targets in each group, rising.
pub fn groups(job: Job, monitor: &Monitor) -> Result<Vec<Vec<usize>>> {
    if noise::by_noise(&job.graph.draws(&job.nodes())).all(|copies| copies.len() == 1) {
        return Ok(vec![(0..job.targets.len()).collect()]);
    }
    let common = Job { targets: &[], ..job }.nodes();
    let (mut groups, mut reaches) = (Vec::<Vec<usize>>::new(), Vec::<Reach>::new());
    // The last targets tend to read most, and so to show soonest what world a group is in.
    for (number, target) in job.targets.iter().enumerate().rev() {
        monitor.check()?;
        let mut open = (groups.len().saturating_sub(OPEN_GROUPS)..groups.len()).rev();
        if let Some(group) = open.find(|&group| reaches[group].admit(job, &common, target.node)) {
            groups[group].push(number);
            continue;
        }
        if let Some(closed) = groups.len().checked_sub(OPEN_GROUPS) {
            reaches[closed] = Reach::default();
        }
        let mut reach = Reach::default();
        reach.admit(job, &common, target.node);
        reaches.push(reach);
        groups.push(vec![number]);
    }
    groups.iter_mut().for_each(|group| group.reverse());
    Ok(groups)
}
