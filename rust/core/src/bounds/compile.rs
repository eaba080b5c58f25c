//! Response functions as a graph of choices.
//!
//! A node chooses the state of one cell. The events that are still open then fall into
//! groups that share no cell, and each group is a node again, the same for all choices that
//! leave it open. A cell that no open event reads is never chosen. So functions that the
//! events cannot tell apart are one path, and independent choices add instead of multiplying.
//! This is an AND/OR search graph (Dechter and Mateescu, "AND/OR search spaces for graphical
//! models", 2007).

use rustc_hash::FxHashMap;

use crate::error::{Kind, Result};
use crate::limits;
use crate::runtime::Monitor;
use crate::syntax::deeper;

/// A cell, by its number, and a state.
pub type Literal = (u32, u32);

/// One way on from a node.
#[derive(Clone, Default)]
pub struct Choice {
    pub settings: Vec<Literal>,
    /// The events that it makes true.
    pub events: Vec<u32>,
    pub children: Vec<u32>,
}

/// Each node's choices. Children come before their parents, and the root is last.
pub type Nodes = Vec<Vec<Choice>>;

pub struct Problem<'a> {
    pub events: &'a [Vec<Literal>],
    /// The events from this one on must be false.
    pub forbidden: usize,
    /// Each cell's variable, which are numbered in causal order, and its number of states.
    pub cells: &'a [(u32, u32)],
}

/// Whose cells to choose first. The best differs with the graph: an instrument of many
/// levels wants the outcome's.
#[derive(Clone, Copy)]
enum Order {
    Causes,
    Effects,
}

const UNSET: u32 = u32::MAX;

/// The nodes, under the order that needs the least work. None if every function is forbidden.
pub fn compile(problem: &Problem, monitor: &Monitor) -> Result<Option<Nodes>> {
    let literals: usize = problem.events.iter().map(Vec::len).sum();
    let mut budget = (1 << 20).max(16 * literals).min(limits::MERGING);
    loop {
        for order in [Order::Causes, Order::Effects] {
            let mut search = Search {
                problem,
                monitor,
                order,
                budget,
                states: vec![UNSET; problem.cells.len()],
                marks: vec![UNSET; problem.cells.len()],
                known: FxHashMap::default(),
                nodes: Vec::new(),
            };
            match search.root() {
                Ok(root) => {
                    return root.map(|root| inlined(search.nodes, root, monitor)).transpose();
                }
                Err(error) if *error.kind() == Kind::MergingTooLong => {}
                Err(error) => return Err(error),
            }
        }
        if budget == limits::MERGING {
            return Err(Kind::MergingTooLong.into());
        }
        budget = (8 * budget).min(limits::MERGING);
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    monitor: &'a Monitor<'a>,
    order: Order,
    budget: usize,
    states: Vec<u32>,
    /// Scratch space, a number a cell, which is left unset.
    marks: Vec<u32>,
    /// The node for some open events followed by their open cells.
    known: FxHashMap<Box<[u32]>, Option<u32>>,
    nodes: Nodes,
}

impl Search<'_> {
    fn root(&mut self) -> Result<Option<Choice>> {
        let all = 0..self.problem.events.len() as u32;
        let (certain, open) = all.partition(|&event| self.literals(event).is_empty());
        self.choice(Vec::new(), certain, open)
    }

    fn literals(&self, event: u32) -> &[Literal] {
        &self.problem.events[event as usize]
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        let before = self.budget;
        self.budget = before.checked_sub(steps).ok_or(Kind::MergingTooLong)?;
        if before >> 18 == self.budget >> 18 { Ok(()) } else { self.monitor.check() }
    }

    /// The choice that makes `events` true and leaves `open` open, if it is allowed.
    fn choice(
        &mut self,
        settings: Vec<Literal>,
        events: Vec<u32>,
        open: Vec<u32>,
    ) -> Result<Option<Choice>> {
        self.spend(32)?;
        if events.iter().any(|&event| event as usize >= self.problem.forbidden) {
            return Ok(None);
        }
        let mut children = Vec::new();
        for group in self.groups(&open)? {
            let Some(child) = deeper(|| self.node(group))? else { return Ok(None) };
            children.push(child);
        }
        Ok(Some(Choice { settings, events, children }))
    }

    /// The open events, in groups that share no open cell. Each lists its events, then
    /// [`UNSET`], then its cells.
    fn groups(&mut self, open: &[u32]) -> Result<Vec<Vec<u32>>> {
        fn leader(leaders: &mut [u32], mut k: usize) -> usize {
            while leaders[k] as usize != k {
                leaders[k] = leaders[leaders[k] as usize];
                k = leaders[k] as usize;
            }
            k
        }
        let mut leaders = Vec::from_iter(0..open.len() as u32);
        let (mut cells, mut steps) = (Vec::new(), 0);
        for (k, &event) in open.iter().enumerate() {
            for &(cell, _) in &self.problem.events[event as usize] {
                steps += 1;
                match self.marks[cell as usize] {
                    _ if self.states[cell as usize] != UNSET => {}
                    UNSET => {
                        self.marks[cell as usize] = k as u32;
                        cells.push(cell);
                    }
                    first => {
                        let [a, b] = [first as usize, k].map(|k| leader(&mut leaders, k));
                        leaders[a.max(b)] = a.min(b) as u32;
                    }
                }
            }
        }
        let (mut groups, mut places) = (Vec::<Vec<u32>>::new(), vec![0; open.len()]);
        for (k, &event) in open.iter().enumerate() {
            let first = leader(&mut leaders, k);
            places[k] = if first == k { groups.len() } else { places[first] };
            groups.resize_with(groups.len().max(places[k] + 1), Vec::new);
            groups[places[k]].push(event);
        }
        groups.iter_mut().for_each(|group| group.push(UNSET));
        for cell in cells {
            let first = std::mem::replace(&mut self.marks[cell as usize], UNSET);
            groups[places[first as usize]].push(cell);
        }
        self.spend(steps).map(|()| groups)
    }

    fn node(&mut self, group: Vec<u32>) -> Result<Option<u32>> {
        if let Some(&node) = self.known.get(&group[..]) {
            return Ok(node);
        }
        let (open, cells) = group.split_at(group.iter().position(|&k| k == UNSET).unwrap_or(0));
        let cell = self.next_cell(open, &cells[1..]);
        let (mut readers, mut others) = (Vec::new(), Vec::new());
        for &event in open {
            match self.literals(event).iter().find(|literal| literal.0 == cell) {
                Some(&(_, state)) => readers.push((state, event)),
                None => others.push(event),
            }
        }
        readers.sort_unstable();
        let mut cases = Vec::from_iter(readers.chunk_by(|a, b| a.0 == b.0).map(|r| (r[0].0, r)));
        // One state stands for all those that no open event names.
        let unnamed = (0..).zip(&cases).find(|&(state, case)| case.0 != state);
        let unnamed = unnamed.map_or(cases.len() as u32, |(state, _)| state);
        cases.extend((unnamed < self.problem.cells[cell as usize].1).then_some((unnamed, &[][..])));

        let mut choices = Vec::new();
        for (state, readers) in cases {
            self.states[cell as usize] = state;
            let is_done = |&event: &u32| {
                self.literals(event).iter().all(|&(cell, _)| self.states[cell as usize] != UNSET)
            };
            let (done, mut open): (_, Vec<_>) = readers.iter().map(|r| r.1).partition(is_done);
            open.extend(&others);
            open.sort();
            choices.extend(self.choice(vec![(cell, state)], done, open)?);
        }
        self.states[cell as usize] = UNSET;
        let node = (!choices.is_empty()).then(|| {
            self.nodes.push(choices);
            self.nodes.len() as u32 - 1
        });
        self.known.insert(group.into(), node);
        Ok(node)
    }

    /// Of the first variable in the order, the cell that the most open events read.
    fn next_cell(&mut self, open: &[u32], cells: &[u32]) -> u32 {
        for &event in open {
            for &(cell, _) in &self.problem.events[event as usize] {
                self.marks[cell as usize] -= u32::from(self.states[cell as usize] == UNSET);
            }
        }
        let rank = |&cell: &u32| {
            let variable = self.problem.cells[cell as usize].0;
            let variable = if matches!(self.order, Order::Causes) { variable } else { !variable };
            (variable, std::mem::replace(&mut self.marks[cell as usize], UNSET), cell)
        };
        cells.iter().map(rank).min().map_or(0, |(.., cell)| cell)
    }
}

/// Joins a choice to those of a child that nothing else leads to, which saves the program a
/// row and a column. It also drops the nodes that the root cannot reach.
fn inlined(mut nodes: Nodes, root: Choice, monitor: &Monitor) -> Result<Nodes> {
    /// A longer choice would cost more to repeat than its row does.
    const SHORT: usize = 48;

    nodes.push(vec![root]);
    let mut parents = vec![0u32; nodes.len()];
    parents[nodes.len() - 1] = 1;
    for (node, choices) in nodes.iter().enumerate().rev() {
        if parents[node] > 0 {
            choices.iter().flat_map(|c| &c.children).for_each(|&c| parents[c as usize] += 1);
        }
    }
    let mut steps = 0;
    for node in (0..nodes.len()).rev() {
        let mut pending = std::mem::take(&mut nodes[node]);
        while let Some(mut choice) = pending.pop().filter(|_| parents[node] > 0) {
            steps += 1;
            monitor.tick(steps)?;
            let is_short = choice.events.len() + choice.children.len() <= SHORT;
            let own = |&k: &usize| is_short && parents[choice.children[k] as usize] == 1;
            let Some(k) = (0..choice.children.len()).find(own) else {
                nodes[node].push(choice);
                continue;
            };
            let child = choice.children.swap_remove(k) as usize;
            // The other children will have a parent for each of this child's choices.
            choice.children.iter().for_each(|&other| parents[other as usize] += 1);
            pending.extend(std::mem::take(&mut nodes[child]).into_iter().map(|mut next| {
                next.settings.extend(&choice.settings);
                next.events.extend(&choice.events);
                next.children.extend(&choice.children);
                next
            }));
        }
    }
    let places = nodes.iter().scan(0, |kept, choices| {
        Some(std::mem::replace(kept, *kept + u32::from(!choices.is_empty())))
    });
    let places = Vec::from_iter(places);
    nodes.retain(|choices| !choices.is_empty());
    for child in nodes.iter_mut().flatten().flat_map(|choice| &mut choice.children) {
        *child = places[*child as usize];
    }
    Ok(nodes)
}
