//! Variable elimination: it multiplies factors and sums variables out, one at a time.

mod contract;
mod network;
mod order;
mod pass;
mod schedule;
mod search;

use std::ops::Range;

use indexmap::IndexMap;
use network::{Domain, Entries, Network, Var};
use pass::Pass;
use schedule::Schedule;
use search::search;
use smallvec::smallvec;

use crate::error::Result;
use crate::job::{self, Cost, Job, Machine, Tally};
use crate::limits;
use crate::runtime::{self, Monitor};
use crate::value::Value;
use crate::weight::Weight;

/// Seconds to build one entry of a table.
const BUILD: f64 = 8e-9;

/// A job, ready to run. With several targets it has no switches and no `by`, and one pass
/// backwards gives all their marginals.
pub struct Elimination<'g> {
    network: Network<'g>,
    schedule: Schedule,
    /// The axes of the result; or with several targets, each one's variable.
    outputs: Vec<Var>,
    is_backward: bool,
    /// So that the tables fit in memory, these variables take only so many states at a time.
    sliced: IndexMap<Var, usize>,
    pub cost: Cost,
}

/// What planning may spend.
pub struct Allowance<'a> {
    /// Bytes. It is asked only where they may run short.
    pub memory: &'a dyn Fn(f64) -> f64,
    /// The time of the best other way, beyond which a plan is of no use.
    pub rival: &'a dyn Fn() -> Result<f64>,
    pub monitor: &'a Monitor<'a>,
}

impl<'g> Elimination<'g> {
    /// A plan; or where there is none worth finishing, a lower bound on its cost.
    pub fn new<N: Weight>(job: Job<'g>, allowance: &Allowance) -> Result<Result<Self, Cost>> {
        let hopeless = |work: f64, seconds: f64| {
            Ok(Err(Cost { seconds, log_work: work.log2(), memory: work, slices: 1.0 }))
        };
        let mut network = Network::new(job, 1 << 14, allowance.monitor)?;
        if network.is_none() {
            let budget = ((allowance.rival)()? / BUILD).min(limits::ALL_TABLES as f64);
            network = Network::new(job, budget as usize, allowance.monitor)?;
            if network.is_none() {
                return hopeless(budget, f64::INFINITY);
            }
        }
        let mut network = network.expect("it was built");
        let is_backward = job.targets.len() > 1;
        let mut outputs = Vec::new();
        for node in
            job.switches.iter().chain(job.by).copied().chain(job.targets.iter().map(|t| t.node))
        {
            let var = network.var(node);
            if is_backward {
                network.push(smallvec![var], Entries::Ones);
            }
            outputs.push(if !is_backward && outputs.contains(&var) {
                network.copy(var)
            } else {
                var
            });
        }
        let kept = if is_backward { &[][..] } else { &outputs };
        let schedule = match search::<N>(&mut network, kept, allowance)? {
            Ok(schedule) => schedule,
            Err(work) => return hopeless(work, (work * 1e-9).max(2.0 * (allowance.rival)()?)),
        };
        let mut plan = Self {
            network,
            schedule,
            outputs,
            is_backward,
            sliced: IndexMap::new(),
            cost: Cost::default(),
        };
        plan.fit::<N>(is_backward, allowance.memory, allowance.monitor)?;
        Ok(Ok(plan))
    }

    /// Slices until the tables fit in memory, or until that is no use, and finds the cost.
    pub fn fit<N: Weight>(
        &mut self,
        remember: bool,
        memory: &dyn Fn(f64) -> f64,
        monitor: &Monitor,
    ) -> Result<()> {
        let (kept, passes) = (
            if self.is_backward { 0 } else { self.outputs.len() },
            if remember { 3.0 } else { 1.0 },
        );
        let cost = |schedule: &Schedule, slices: f64| Cost {
            seconds: (schedule.seconds + schedule.avoidable_seconds() * (N::COST - 1.0))
                * passes
                * slices,
            log_work: (schedule.products * slices).log2(),
            memory: N::BYTES * (schedule.peak + if remember { schedule.total } else { 0.0 }),
            slices,
        };
        self.cost = cost(&self.schedule, self.pieces().map(|pieces| pieces as f64).product());
        while self.cost.memory > memory(self.cost.memory) && self.cost.seconds <= limits::SECONDS {
            monitor.check()?;
            let mut lengths: Vec<_> = self.network.domains.iter().map(Domain::len).collect();
            self.sliced.iter().for_each(|(&var, &length)| lengths[var] = length);
            // The variables under the largest tables are tried, each with half of its states.
            let halve = |var: Var| {
                let (mut lengths, all) = (lengths.clone(), self.network.domains[var].len());
                let before = all.div_ceil(lengths[var]) as f64;
                lengths[var] = lengths[var].div_ceil(2);
                let schedule =
                    Schedule::new(&self.network, self.schedule.vars.clone(), kept, &lengths);
                let cost =
                    cost(&schedule, self.cost.slices / before * all.div_ceil(lengths[var]) as f64);
                let saved = (self.cost.memory / cost.memory).ln();
                (
                    saved / ((cost.seconds / self.cost.seconds).ln().max(0.0) + 0.1),
                    var,
                    lengths[var],
                    schedule,
                    cost,
                )
            };
            let tries = if self.schedule.steps.len() > 2000 { 1 } else { 6 };
            let candidates = self.schedule.heaviest(kept, &lengths).into_iter().take(tries).rev();
            let Some((_, var, length, schedule, cost)) =
                candidates.map(halve).max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                break;
            };
            self.sliced.insert(var, length);
            (self.schedule, self.cost) = (schedule, cost);
        }
        Ok(())
    }

    /// Into how many pieces each sliced variable's states fall.
    fn pieces(&self) -> impl Iterator<Item = u64> {
        self.sliced
            .iter()
            .map(|(&var, &length)| self.network.domains[var].len().div_ceil(length) as u64)
    }

    /// The leaves of the tree in which the slices are added.
    pub fn chunks(&self) -> u64 {
        self.pieces().product::<u64>().max(1)
    }

    /// Makes slices where there are none, along an axis of the result: that changes no bit.
    pub fn divide(&mut self) {
        if self.sliced.is_empty() && !self.is_backward {
            let length = |var: Var| self.network.domains[var].len();
            self.sliced.extend(
                self.outputs
                    .iter()
                    .find(|&&var| length(var) > 1)
                    .map(|&var| (var, length(var).div_ceil(2))),
            );
        }
    }

    /// The sums over some slices.
    pub fn run<N: Weight>(&self, slices: Range<u64>, machine: Machine) -> Result<Vec<N>> {
        let sizes = self.outputs.iter().map(|&var| self.network.domains[var].size);
        let cells = if self.is_backward { sizes.sum() } else { sizes.product() };
        if self.network.domains.iter().any(|domain| domain.len() == 0) {
            return Ok(vec![N::zero(); cells]);
        }
        let leaf = |slice: u64| {
            let domains = self.domains(slice);
            let mut pass = Pass::<N>::new(&self.network, &self.schedule, &domains, machine);
            let result = pass.forward(self.is_backward)?;
            if !self.is_backward && result.len() == cells {
                return Ok(result);
            }
            let mut sums = vec![N::zero(); cells];
            if !self.is_backward {
                network::cells(&domains, &self.outputs)
                    .into_iter()
                    .zip(result)
                    .for_each(|(cell, x)| sums[cell] = x);
                return Ok(sums);
            }
            // A marginal is the derivative by a factor of ones on its variable.
            let first = self.network.factors.len() - self.outputs.len();
            let slopes = pass.backward(vec![N::one()], |factor| factor >= first)?;
            let mut start = 0;
            for (&var, slope) in self.outputs.iter().zip(slopes.into_iter().skip(first)) {
                domains[var].states().zip(slope).for_each(|(state, x)| sums[start + state] = x);
                start += domains[var].size;
            }
            Ok(sums)
        };
        // One slice at a time, as each may fill the memory. Its steps run in parallel.
        runtime::reduce(slices, false, machine.monitor, &leaf, &job::merge)
    }

    /// The derivative of the sum of `seeds` times the tally, by each symbolic probability.
    pub fn adjoints<N: Weight>(&self, seeds: &Tally<N>, machine: Machine) -> Result<Vec<(u32, N)>> {
        let mut weights = seeds.weights.clone();
        let states = self.network.domains[self.outputs[self.outputs.len() - 1]].size;
        for (cell, seed) in weights.chunks_mut(states).zip(&seeds.mass) {
            cell.iter_mut().for_each(|weight| weight.add(seed));
        }
        let symbolic = |factor: usize| match &self.network.factors[factor].entries {
            Entries::Rows { rows, .. } if rows.is_symbolic() => Some(rows.values()),
            _ => None,
        };
        let mut found = rustc_hash::FxHashMap::<u32, N>::default();
        for slice in 0..self.chunks() {
            let domains = self.domains(slice);
            let mut pass = Pass::<N>::new(&self.network, &self.schedule, &domains, machine);
            pass.forward(true)?;
            let seed = network::cells(&domains, &self.outputs)
                .into_iter()
                .map(|cell| weights[cell].clone())
                .collect();
            for (factor, slopes) in
                pass.backward(seed, |factor| symbolic(factor).is_some())?.into_iter().enumerate()
            {
                let Some(values) = symbolic(factor) else { continue };
                pass.visit_rows(factor, |entry, offset| {
                    if let Value::Symbolic(place) = values[entry] {
                        found.entry(place).or_insert_with(N::zero).add(&slopes[offset]);
                    }
                });
            }
        }
        Ok(found.into_iter().collect())
    }

    fn domains(&self, mut slice: u64) -> std::borrow::Cow<'_, [Domain]> {
        let mut domains = std::borrow::Cow::from(&self.network.domains);
        for ((&var, &length), pieces) in self.sliced.iter().zip(self.pieces()) {
            let domain = &mut domains.to_mut()[var];
            domain.kept = Some(
                domain.states().skip((slice % pieces) as usize * length).take(length).collect(),
            );
            slice /= pieces;
        }
        domains
    }

    pub fn tallies<N: Weight>(job: Job, sums: Vec<N>) -> Vec<Tally<N>> {
        let mut sums = sums.into_iter();
        let tally = |target: &job::Target| {
            let weights: Vec<_> = sums.by_ref().take(job.cells(target)).collect();

            Tally {
                mass: weights
                    .chunks(target.wanted.len())
                    .take(job.graph.cells(job.by))
                    .map(N::sum)
                    .collect(),
                weights,
            }
        };
        job.targets.iter().map(tally).collect()
    }
}
