//! Greedy orders of elimination, on the interaction graph.
//!
//! Min-size takes next the variable that leaves the smallest table, and min-fill the one that adds
//! the fewest links among its neighbours. Noise in the scores gives further orders to choose from,
//! as in Kask, Gelfand, Otten and Dechter, "Pushing the power of stochastic greedy ordering
//! schemes for inference in graphical models" (2011).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use smallvec::SmallVec;

use super::factor::Var;
use super::network::Network;
use crate::error::Result;
use crate::runtime::Monitor;

/// Past this many neighbours a variable cannot be summed out, so its fill is not counted.
const CROWDED: usize = 48;

/// Past a table of 2 to this power, an order is not worth finishing.
const HOPELESS_BITS: f32 = 62.0;

/// The attempts go through these values of [`Heuristic::size_weight`], and these levels of noise.
const SIZE_WEIGHTS: [Option<f32>; 4] = [None, Some(0.01), Some(0.3), Some(1.0)];
const NOISE_LEVELS: [f32; 3] = [0.2, 0.5, 1.0];

/// The bits that a noise of 1 adds to a score under min-size.
const NOISE_BITS: f32 = 3.0;

/// Scores are rounded to this many steps a unit, so that rounding errors break no ties.
const SCORE_STEPS: f32 = 256.0;

/// The effort of scoring a variable, where that of looking up a link is 1.
const SCORING_EFFORT: f64 = 8.0;

/// The fill of a variable that has too many neighbours.
const CROWDED_FILL: f32 = 1e9;

#[derive(Clone)]
struct Vertex {
    /// Sorted. Those already eliminated stay listed, since a hub's list is long to shift.
    neighbours: SmallVec<[u32; 8]>,
    degree: usize,
    /// Base-2 logarithms: of its states, and of the table that eliminating it leaves.
    bits: f32,
    table: f32,
    gone: bool,
    kept: bool,
}

/// The interaction graph, which links the variables that share a factor.
#[derive(Clone)]
pub struct Interactions(Vec<Vertex>);

pub struct Order {
    pub vars: Vec<Var>,
    /// The products to sum, roughly. A lower bound, if the order is unfinished.
    pub work: f64,
    pub is_finished: bool,
    /// The steps that finding it took.
    pub effort: f64,
}

impl Interactions {
    pub fn new(network: &Network, kept: &[Var], lengths: &[usize]) -> Self {
        let vertex = |states: usize| Vertex {
            neighbours: SmallVec::new(),
            degree: 0,
            bits: (states as f32).log2(),
            table: 0.0,
            gone: states <= 1,
            kept: false,
        };
        let mut this = Self(lengths.iter().copied().map(vertex).collect());
        kept.iter().for_each(|&var| this.0[var].kept = true);
        for factor in &network.factors {
            for (k, &a) in factor.scope.iter().enumerate() {
                for &b in &factor.scope[..k] {
                    if !this.0[a].gone && !this.0[b].gone {
                        this.link(a, b);
                    }
                }
            }
        }
        this
    }

    /// Joins two variables, and says whether they were apart.
    fn link(&mut self, a: Var, b: Var) -> bool {
        for (from, to) in [(a, b), (b, a)] {
            let Err(place) = self.0[from].neighbours.binary_search(&(to as u32)) else {
                return false;
            };
            let bits = self.0[to].bits;
            let vertex = &mut self.0[from];
            vertex.neighbours.insert(place, to as u32);
            (vertex.degree, vertex.table) = (vertex.degree + 1, vertex.table + bits);
        }
        true
    }

    fn living(&self, var: Var) -> impl Iterator<Item = Var> {
        self.0[var]
            .neighbours
            .iter()
            .map(|&other| other as Var)
            .filter(|&other| !self.0[other].gone)
    }

    /// The links that eliminating `var` would add, each weighed by the bits of its ends.
    fn fill(&self, var: Var, effort: &mut f64) -> f32 {
        if self.0[var].degree > CROWDED {
            return CROWDED_FILL + self.0[var].table;
        }
        let around: SmallVec<[Var; CROWDED]> = self.living(var).collect();
        *effort += (around.len() * around.len()) as f64 / 2.0;
        let mut fill = 0.0;
        for (k, &a) in around.iter().enumerate() {
            let apart = around[..k].iter().filter(|&&b| !self.are_linked(a, b));
            fill += apart.map(|&b| self.0[a].bits * self.0[b].bits).sum::<f32>();
        }
        fill
    }

    /// A greedy order by the heuristic of this `attempt`. It gives up once its work passes `bound`.
    pub fn greedy(mut self, attempt: u64, bound: f64, monitor: &Monitor) -> Result<Order> {
        let heuristic = Heuristic::new(attempt, self.0.len());
        let vars = Vec::with_capacity(self.0.len());
        let mut order = Order { vars, work: 0.0, is_finished: false, effort: 0.0 };
        let mut scores = vec![0; self.0.len()];
        let mut heap = BinaryHeap::with_capacity(4 * self.0.len());
        let mut stale: Vec<_> = (0..self.0.len()).collect();
        loop {
            for var in stale.drain(..).filter(|&var| !self.0[var].gone && !self.0[var].kept) {
                scores[var] = heuristic.score(&self, var, &mut order.effort);
                heap.push(Reverse((scores[var], var as u32)));
            }
            let Some(Reverse((score, var))) = heap.pop() else { break };
            let var = var as Var;
            if score != scores[var] || self.0[var].gone {
                continue;
            }
            let Vertex { bits, table, .. } = self.0[var];
            order.work += f64::from(bits + table).exp2();
            if order.work > bound || table > HOPELESS_BITS {
                return Ok(order);
            }
            monitor.tick(order.vars.len())?;
            order.vars.push(var);
            order.effort += self.eliminate(var, heuristic.counts_fill(), &mut stale);
        }
        Ok(Order { is_finished: true, ..order })
    }

    /// Removes `var`, and links its neighbours to each other. Fills `stale` with the variables
    /// whose scores that changes, and gives the effort.
    fn eliminate(&mut self, var: Var, counts_fill: bool, stale: &mut Vec<Var>) -> f64 {
        let bits = self.0[var].bits;
        self.0[var].gone = true;
        stale.extend(self.living(var));
        let around = stale.len();
        let mut effort = (around * around) as f64 / 2.0;
        for k in 0..around {
            let vertex = &mut self.0[stale[k]];
            (vertex.degree, vertex.table) = (vertex.degree - 1, vertex.table - bits);
            for j in 0..k {
                let (a, b) = (stale[j], stale[k]);
                if self.link(a, b) && counts_fill {
                    // The link lowers the fill of those next to both of its ends.
                    let (few, many) =
                        if self.0[a].degree < self.0[b].degree { (a, b) } else { (b, a) };
                    stale.extend(self.living(few).filter(|&c| self.are_linked(many, c)));
                    effort += self.0[few].neighbours.len() as f64;
                }
            }
        }
        if stale.len() > around {
            stale.sort_unstable();
            stale.dedup();
        }
        effort
    }

    fn are_linked(&self, a: Var, b: Var) -> bool {
        self.0[a].neighbours.binary_search(&(b as u32)).is_ok()
    }
}

/// How one attempt scores a variable. The lowest score goes first.
struct Heuristic {
    /// The weight of the table's bits beside the fill. None for min-size, which ignores the fill.
    size_weight: Option<f32>,
    /// A random number for each variable. Empty in the first two attempts.
    noise: Vec<f32>,
}

impl Heuristic {
    /// Attempt 0 is min-size, and attempt 1 is min-fill. Later ones mix the two, with noise.
    fn new(attempt: u64, variables: usize) -> Self {
        let mut random = SplitMix64::seed_from_u64(attempt);
        let level = NOISE_LEVELS[attempt as usize % NOISE_LEVELS.len()];
        let draw = |_| level * random.next_u32() as f32 / u32::MAX as f32;
        Self {
            size_weight: SIZE_WEIGHTS[attempt as usize % SIZE_WEIGHTS.len()],
            noise: (0..if attempt < 2 { 0 } else { variables }).map(draw).collect(),
        }
    }

    fn counts_fill(&self) -> bool {
        self.size_weight.is_some()
    }

    /// The score as the bits of a float, which rise with it.
    fn score(&self, graph: &Interactions, var: Var, effort: &mut f64) -> u32 {
        *effort += SCORING_EFFORT;
        let (table, noise) = (graph.0[var].table.max(0.0), self.noise.get(var).unwrap_or(&0.0));
        let score = match self.size_weight {
            None => table + noise * NOISE_BITS,
            Some(weight) => graph.fill(var, effort) * (1.0 + noise) + table * weight,
        };
        (score * SCORE_STEPS).round().to_bits()
    }
}
