//! Sums a network by bucket elimination (Dechter, 1999), on dense tables and in a greedy order.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::network::Network;
use super::number::Number;
use crate::error::Result;

/// The time that one cell of a product takes, in floats.
const CELL_SECONDS: f64 = 5e-9;

/// A node with more neighbours than this cannot be summed out yet, and is not scored.
const MOST_NEIGHBOURS: usize = 40;

/// An order in which to sum nodes out.
pub struct Contraction {
    order: Vec<usize>,
    pub seconds: f64,
}

/// How the next node is chosen.
#[derive(Clone, Copy)]
enum Greed {
    /// The smallest product.
    MinWeight,
    /// The fewest new edges, each weighted by its ends' states.
    MinFill,
}

struct Factor<N> {
    scope: Vec<usize>,
    entries: Vec<N>,
}

impl Contraction {
    /// The better of two orders, unless both are past `seconds` or the memory.
    pub fn plan(
        network: &Network,
        nodes: &[usize],
        kept: &[usize],
        cost: f64,
        seconds: f64,
    ) -> Result<Option<Self>> {
        let mut best: Option<Self> = None;
        for greed in [Greed::MinWeight, Greed::MinFill] {
            let limit = best.as_ref().map_or(seconds, |plan| plan.seconds);
            let cell_seconds = CELL_SECONDS * cost;
            let found = order(network, nodes, kept, greed, limit / cell_seconds)?;
            if let Some((order, work, stored)) = found {
                let bytes = stored * 8.0 * cost.sqrt();
                if bytes <= network.monitor.memory(bytes) {
                    best = Some(Self { order, seconds: work * cell_seconds });
                }
            }
        }
        Ok(best)
    }

    pub fn run<N: Number>(
        &self,
        network: &Network,
        nodes: &[usize],
        kept: &[usize],
    ) -> Result<Vec<N>> {
        // A factor waits in the bucket of its first node to go. The last bucket is for the rest.
        let last = self.order.len();
        let mut turn = vec![last; network.nodes.len()];
        self.order.iter().enumerate().for_each(|(at, &node)| turn[node] = at);
        let bucket = |factor: &Factor<N>| factor.scope.iter().map(|&node| turn[node]).min();
        let mut buckets: Vec<Vec<Factor<N>>> = (0..=last).map(|_| Vec::new()).collect();
        for &node in nodes {
            network.monitor.check()?;
            let factor = Factor::of(network, node)?;
            buckets[bucket(&factor).unwrap_or(last)].push(factor);
        }
        for (at, &node) in self.order.iter().enumerate() {
            network.monitor.check()?;
            let factors = std::mem::take(&mut buckets[at]);
            let scope: BTreeSet<_> = factors.iter().flat_map(|f| &f.scope).copied().collect();
            let scope = scope.into_iter().filter(|&each| each != node).collect();
            let factor = Factor::product(network, &factors, scope, Some(node))?;
            buckets[bucket(&factor).unwrap_or(last)].push(factor);
        }
        Ok(Factor::product(network, &buckets[last], kept.into(), None)?.entries)
    }
}

impl<N: Number> Factor<N> {
    /// A node's distribution given its parents.
    fn of(network: &Network, at: usize) -> Result<Self> {
        let node = &network.nodes[at];
        let mut entries = vec![N::zero(); node.picks.len() * node.states];
        for (cell, &pick) in node.picks.iter().enumerate() {
            network.monitor.tick(cell)?;
            for (state, p) in &node.rows[pick] {
                entries[cell * node.states + state] = N::of_probability(p)?;
            }
        }
        Ok(Self { scope: node.parents.iter().copied().chain([at]).collect(), entries })
    }

    /// The product of some factors over `scope`, with one more node summed out.
    fn product(
        network: &Network,
        factors: &[Self],
        scope: Vec<usize>,
        summed: Option<usize>,
    ) -> Result<Self> {
        let scopes: Vec<_> = factors.iter().map(|factor| &factor.scope[..]).collect();
        let stride = |scope: &&[usize]| summed.map_or(0, |node| network.stride(scope, node));
        let strides: Vec<_> = scopes.iter().map(stride).collect();
        let states = network.cells(summed.as_slice());
        let mut entries = Vec::with_capacity(network.cells(&scope));
        network.visit(&scope, &scopes, |places| {
            let product = |state: usize| {
                let each = factors.iter().zip(places).zip(&strides);
                each.fold(N::one(), |product, ((factor, place), stride)| {
                    product.times(&factor.entries[place + state * stride])
                })
            };
            entries.push((0..states).fold(N::zero(), |sum, state| sum.plus(&product(state))));
        })?;
        Ok(Self { scope, entries })
    }
}

/// An order, the cells that it computes, and the cells that it stores. None past `most` cells.
fn order(
    network: &Network,
    nodes: &[usize],
    kept: &[usize],
    greed: Greed,
    most: f64,
) -> Result<Option<(Vec<usize>, f64, f64)>> {
    let size = |node: usize| network.nodes[node].states as f64;
    let mut neighbours = vec![BTreeSet::new(); network.nodes.len()];
    let join = |neighbours: &mut [BTreeSet<usize>], clique: &[usize]| {
        for &a in clique {
            neighbours[a].extend(clique.iter().filter(|&&b| b != a));
        }
    };
    let mut stored = network.cells(kept) as f64;
    join(&mut neighbours, kept);
    for &at in nodes {
        let node = &network.nodes[at];
        join(&mut neighbours, &[&node.parents[..], &[at]].concat());
        stored += node.picks.len() as f64 * size(at);
    }
    let score = |neighbours: &[BTreeSet<usize>], node: usize| {
        let around = &neighbours[node];
        let score = match greed {
            _ if around.len() > MOST_NEIGHBOURS => f64::INFINITY,
            Greed::MinWeight => size(node) * around.iter().map(|&a| size(a)).product::<f64>(),
            Greed::MinFill => {
                let pairs = around.iter().flat_map(|&a| around.range(..a).map(move |&b| (a, b)));
                let new = pairs.filter(|(a, b)| !neighbours[*a].contains(b));
                new.fold(0.0, |fill, (a, b)| fill + size(a) * size(b))
            }
        };
        // The bits of floats that are not negative rise as the floats do.
        Reverse((score.to_bits(), node))
    };
    let mut is_left = vec![false; network.nodes.len()];
    nodes.iter().for_each(|&node| is_left[node] = !kept.contains(&node));
    let mut queue: BinaryHeap<_> = nodes.iter().map(|&node| score(&neighbours, node)).collect();
    let (mut order, mut work) = (Vec::new(), stored);
    while let Some(entry @ Reverse((_, node))) = queue.pop() {
        if !is_left[node] {
            continue;
        }
        let now = score(&neighbours, node);
        if now < entry {
            queue.push(now);
            continue;
        }
        network.monitor.tick(order.len())?;
        let around: Vec<_> = std::mem::take(&mut neighbours[node]).into_iter().collect();
        let cells = network.cells(&around) as f64;
        (work, stored) = (work + cells * size(node), stored + cells);
        if work > most {
            return Ok(None);
        }
        around.iter().for_each(|&a| _ = neighbours[a].remove(&node));
        join(&mut neighbours, &around);
        queue.extend(around.iter().map(|&a| score(&neighbours, a)));
        is_left[node] = false;
        order.push(node);
    }
    Ok((work <= most).then_some((order, work, stored)))
}
