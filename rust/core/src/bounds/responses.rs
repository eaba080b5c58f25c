//! A block's response functions, as the columns of a linear program.
//!
//! A column is a choice, and its variable is the probability of making it. What flows into
//! a node must flow out, and one unit flows out of the root. Every such flow is a mixture of
//! response functions, so the program is exact. Pricing, for column generation, is a shortest
//! path through the choices.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::compile::{Choice, Problem, compile};
use super::{Cell, Event};
use crate::error::{Kind, Result};
use crate::limits;
use crate::runtime::Monitor;

/// All the allowed response functions on the cells that some events read.
pub struct Responses {
    cells: Vec<Cell>,
    events: usize,
    /// A node's choices are consecutive, and come after those of its children.
    choices: Vec<Choice>,
    /// The node of each choice.
    owners: Vec<u32>,
}

/// Some columns of the linear program. The rows are the events, and then the nodes.
#[derive(Default)]
pub struct SparseMatrix {
    /// Each entry's column, by its place among those asked for.
    pub columns: Vec<u32>,
    /// Each entry's row.
    pub rows: Vec<u32>,
    /// 1 for an event that is made true and for the choice's node, and -1 for a child.
    pub values: Vec<f64>,
}

/// A mixture of response functions.
pub struct Functions {
    /// The cells that matter.
    pub cells: Vec<Cell>,
    /// Each function's weight.
    pub weights: Vec<f64>,
    /// For each function, the state of each cell.
    pub states: Vec<u32>,
}

impl Responses {
    /// `sizes` has each variable's number of states. None if `forbidden` leaves no function.
    pub fn new(
        events: &[Event],
        forbidden: &[Event],
        sizes: &[u32],
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let mut cells = IndexSet::<Cell, FxBuildHasher>::default();
        let mut literal = |&(var, row, state): &_| (cells.insert_full((var, row)).0 as u32, state);
        let all = events.iter().chain(forbidden);
        let literals = Vec::from_iter(all.map(|event| event.iter().map(&mut literal).collect()));
        let shapes = Vec::from_iter(cells.iter().map(|&(var, _)| (var, sizes[var as usize])));
        let problem = Problem { events: &literals, forbidden: events.len(), cells: &shapes };
        Ok(compile(&problem, monitor)?.map(|nodes| Self {
            cells: cells.into_iter().collect(),
            events: events.len(),
            owners: (0..).zip(&nodes).flat_map(|(node, own)| vec![node; own.len()]).collect(),
            choices: nodes.into_iter().flatten().collect(),
        }))
    }

    /// The number of columns.
    pub fn choices(&self) -> usize {
        self.choices.len()
    }

    /// The number of nodes. The last is the root.
    pub fn nodes(&self) -> usize {
        self.owners.last().map_or(0, |&root| root as usize + 1)
    }

    /// The entries of some columns, column by column.
    pub fn columns(&self, wanted: &[u32]) -> SparseMatrix {
        let mut found = SparseMatrix::default();
        let row_of = |&node: &u32| self.events as u32 + node;
        for (column, &k) in (0..).zip(wanted) {
            let Choice { events, children, .. } = &self.choices[k as usize];
            found.rows.extend(events.iter().copied().chain([row_of(&self.owners[k as usize])]));
            found.values.resize(found.rows.len(), 1.0);
            found.rows.extend(children.iter().map(row_of));
            found.values.resize(found.rows.len(), -1.0);
            found.columns.resize(found.rows.len(), column);
        }
        found
    }

    /// The least cost of any response function, which pays for each event that it makes
    /// true; and the columns of the cheapest function through each of up to `most` choices,
    /// of those that cost less than `below`.
    pub fn price(&self, costs: &[f64], below: f64, most: usize) -> (f64, Vec<u32>) {
        let root = self.nodes() - 1;
        let mut best = vec![(f64::INFINITY, 0); root + 1];
        let mut totals = Vec::with_capacity(self.choices.len());
        for (k, (choice, &node)) in self.choices.iter().zip(&self.owners).enumerate() {
            let own: f64 = choice.events.iter().map(|&event| costs[event as usize]).sum();
            totals.push(choice.children.iter().fold(own, |sum, &c| sum + best[c as usize].0));
            if totals[k] < best[node as usize].0 {
                best[node as usize] = (totals[k], k);
            }
        }
        let least = best[root].0;
        if least >= below {
            return (least, Vec::new());
        }
        // For each node, the cheapest function through it, and the choice that leads there.
        let mut through = vec![(f64::INFINITY, None); root + 1];
        through[root].0 = least;
        let mut cheap = Vec::new();
        for (k, (choice, &node)) in self.choices.iter().zip(&self.owners).enumerate().rev() {
            let cost = through[node as usize].0 + (totals[k] - best[node as usize].0);
            if cost < below {
                cheap.push((cost, k));
                for &child in &choice.children {
                    if cost < through[child as usize].0 {
                        through[child as usize] = (cost, Some(k));
                    }
                }
            }
        }
        if cheap.len() > most {
            cheap.select_nth_unstable_by(most, |a, b| a.0.total_cmp(&b.0));
            cheap.truncate(most);
        }
        let mut chosen = IndexSet::<_, FxBuildHasher>::from_iter([best[root].1]);
        chosen.extend(cheap.iter().map(|&(_, k)| k));
        let mut next = 0;
        while let Some(&k) = chosen.get_index(next) {
            chosen.extend(self.choices[k].children.iter().map(|&child| best[child as usize].1));
            chosen.extend(through[self.owners[k] as usize].1);
            next += 1;
        }
        (least, chosen.into_iter().map(|k| k as u32).collect())
    }

    /// Splits a flow along some columns into whole response functions.
    pub fn functions(&self, columns: &[u32], flows: &[f64]) -> Result<Functions> {
        let mut left = vec![Vec::new(); self.nodes()];
        for (&k, &flow) in columns.iter().zip(flows).filter(|(_, flow)| **flow > 0.0) {
            left[self.owners[k as usize] as usize].push((k as usize, flow));
        }
        // The smallest flow is taken first, so that rounding ends up in the largest.
        left.iter_mut().for_each(|flows| flows.sort_by(|a, b| b.1.total_cmp(&a.1)));
        let mut found =
            Functions { cells: self.cells.clone(), weights: Vec::new(), states: Vec::new() };
        while let Some(&(first, _)) = left[self.nodes() - 1].last() {
            let (mut path, mut next, mut weight) = (vec![first], 0, f64::INFINITY);
            while let Some(&k) = path.get(next) {
                let own = self.owners[k] as usize;
                let onward = self.choices[k].children.iter().map(|&c| left[c as usize].last());
                let Some(onward) = onward.collect::<Option<Vec<_>>>() else {
                    // Rounding left a trace of flow with nowhere to go.
                    (path, weight) = (vec![k], 0.0);
                    left[own].pop();
                    break;
                };
                path.extend(onward.into_iter().map(|&(k, _)| k));
                weight = left[own].last().map_or(0.0, |&(_, flow)| weight.min(flow));
                next += 1;
            }
            if weight == 0.0 {
                continue;
            }
            let start = found.states.len();
            if start + self.cells.len() > limits::TABLE {
                return Err(Kind::WitnessTooLarge.into());
            }
            found.weights.push(weight);
            found.states.resize(start + self.cells.len(), 0);
            for k in path {
                for &(cell, state) in &self.choices[k].settings {
                    found.states[start + cell as usize] = state;
                }
                left[self.owners[k] as usize].pop_if(|(_, flow)| {
                    *flow -= weight;
                    *flow <= 0.0
                });
            }
        }
        Ok(found)
    }
}
