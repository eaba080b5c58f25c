//! Writing an elimination out as a [`Circuit`].
//!
//! It follows the steps of a schedule with gates in the place of numbers. A tensor lists only the
//! cells that can have weight, so the circuit has no gate for what is impossible in every row.

use smallvec::{SmallVec, smallvec};

use super::factor::{Domain, Entries, Factor, Support, Var, cells};
use super::network::Network;
use super::order::Interactions;
use super::schedule::{Builder, Schedule};
use crate::circuit::{Circuit, Decoder, Gate, GateId, IMPOSSIBLE, Key, ONE};
use crate::error::Result;
use crate::graph::NodeId;
use crate::grid;
use crate::job::Job;
use crate::limits;
use crate::runtime::Monitor;
use crate::value::Value;
use crate::wide::Wide;

/// Greedy orders are tried until their effort passes this share of the products of all the rows,
/// or until there are so many.
const SEARCH_SHARE: f64 = 0.002;
const MOST_ORDERS: u64 = 64;

/// The bytes that a product or an entry takes while the circuit is written.
const WRITING_BYTES: f64 = 64.0;

/// How the rows observe one node of a job's evidence.
pub struct Observed<'a> {
    /// For each level of the column, the node's state, if it has that one.
    pub states: &'a [Option<usize>],
    pub has_gaps: bool,
}

/// What a circuit is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The tally's shares. A factor that is common to all its cells is left out, if it is never 0.
    Shares,
    /// The probability of each row.
    Likelihood,
    /// Drawing units. Every factor gets gates, even one whose entries are all 1.
    Sampling,
}

/// The cells that can have weight, each by its offset and with its gate.
type Tensor = Vec<(u64, GateId)>;

/// The circuit for a job of one target, whose evidence starts with the nodes that `columns`
/// observe. It is to run on so many `rows`. None if it has more than `most` products.
pub fn compile(
    job: Job,
    columns: &[Observed],
    purpose: Purpose,
    (rows, most): (usize, usize),
    monitor: &Monitor,
) -> Result<Option<Circuit>> {
    let Some(mut network) = Network::new(job, limits::CIRCUIT, monitor)? else { return Ok(None) };
    if network.is_impossible() {
        return Ok(Some(Circuit::default()));
    }
    let observed = job.evidence[..columns.len()].iter().map(|(node, _)| node);
    let nodes = observed.chain(job.by).chain([&job.targets[0].node]);
    let mut vars: Vec<_> = nodes.map(|&node| network.var(node)).collect();
    network.make_distinct(&mut vars);
    let (observed, kept) = vars.split_at(columns.len());

    let mut compiler = Compiler {
        registers: vec![None; network.domains.len()],
        network,
        columns: columns.len(),
        purpose,
        most,
        circuit: Circuit::default(),
        is_positive: Vec::new(),
        monitor,
    };
    for (number, (&var, column)) in observed.iter().zip(columns).enumerate() {
        compiler.observe(number, var, column);
    }
    if purpose != Purpose::Sampling {
        compiler.determine(kept);
    }
    let Some(schedule) = compiler.schedule(kept, rows)? else { return Ok(None) };
    let Some(last) = compiler.follow(&schedule, &job.nodes())? else { return Ok(None) };
    let (places, mut circuit) = (cells(&compiler.network.domains, kept), compiler.circuit);
    circuit.outputs = last.into_iter().map(|(cell, gate)| (places[cell as usize], gate)).collect();
    circuit.prune();
    Ok(Some(circuit))
}

struct Compiler<'a> {
    network: Network,
    /// For each variable that a row determines, the register of its place.
    registers: Vec<Option<u32>>,
    columns: usize,
    purpose: Purpose,
    most: usize,
    circuit: Circuit,
    /// For each gate, whether it is sure to be above 0 in every row.
    is_positive: Vec<bool>,
    monitor: &'a Monitor<'a>,
}

impl Compiler<'_> {
    /// The length of a variable's axis. One that the row determines has none.
    fn length(&self, var: Var) -> usize {
        if self.registers[var].is_some() { 1 } else { self.network.domains[var].len() }
    }

    fn decode(&mut self, var: Var, decoder: Decoder) {
        self.registers[var] = Some((self.columns + self.circuit.decoders.len()) as u32);
        self.circuit.decoders.push(decoder);
    }

    /// Ties a variable to a column. With gaps it is still summed over, and the row determines a
    /// new variable instead, which either equals it or has one more state for a gap.
    fn observe(&mut self, number: usize, mut var: Var, column: &Observed) {
        let states: Vec<_> = self.network.domains[var].states().collect();
        let gap = states.len() as u32;
        let place = |state: &Option<usize>| {
            state
                .and_then(|state| states.binary_search(&state).ok())
                .map_or(IMPOSSIBLE, |p| p as u32)
        };
        let first = if column.has_gaps { gap } else { IMPOSSIBLE };
        let places: Vec<_> = [first].into_iter().chain(column.states.iter().map(place)).collect();
        if column.has_gaps {
            let seen = self.network.domains.len();
            self.network.domains.push(Domain::full(states.len() + 1));
            self.registers.push(None);
            let records = (0..gap).flat_map(|place| [place, place, 0, place, gap, 0]).collect();
            self.network.factors.push(Factor {
                scope: smallvec![var, seen],
                inputs: 1,
                entries: Entries::Ones,
                support: Support::Listed(records),
                declared: 0,
            });
            var = seen;
        }
        let key = Key { strides: smallvec![(number as u32, 1)], count: places.len() };
        self.decode(var, Decoder { key, places });
    }

    /// The key over those of a factor's variables that the row determines, and those variables.
    fn key(&self, factor: &Factor) -> (Key, SmallVec<[Var; 6]>) {
        let length = |var: Var| self.network.domains[var].len();
        let mut known = factor.scope.clone();
        known.retain(|&mut var| self.registers[var].is_some() && length(var) > 1);
        let count = known.iter().fold(1, |count: usize, &var| count.saturating_mul(length(var)));
        let stride =
            |&var: &Var| Some((self.registers[var]?, grid::stride(&known, var, length) as u32));
        (Key { strides: known.iter().filter_map(stride).collect(), count }, known)
    }

    /// A function of what the row determines is determined too, and needs no factor.
    fn determine(&mut self, kept: &[Var]) {
        for factor in std::mem::take(&mut self.network.factors) {
            let output = factor.scope[factor.scope.len() - 1];
            let is_determined = matches!(factor.support, Support::Function(_))
                && factor.entries.are_ones()
                && self.length(output) > 1
                && !kept.contains(&output)
                && factor.scope[..factor.inputs].iter().all(|&var| self.length(var) == 1);
            if !is_determined {
                self.network.factors.push(factor);
                continue;
            }
            let ((key, known), domains) = (self.key(&factor), &self.network.domains);
            let mut places = vec![IMPOSSIBLE; key.count];
            let strides = |var| {
                [grid::stride(&known, var, |var| domains[var].len()), usize::from(var == output)]
            };
            factor.visit(domains, strides, |_, [at, place]| places[at] = place as u32);
            self.decode(output, Decoder { key, places });
        }
    }

    /// The best of some greedy orders. None if its tensors' cells cannot even be numbered.
    fn schedule(&self, kept: &[Var], rows: usize) -> Result<Option<Schedule>> {
        let lengths: Vec<_> = (0..self.registers.len()).map(|var| self.length(var)).collect();
        let graph = Interactions::new(&self.network, kept, &lengths);
        let (mut best, mut work, mut effort) = (None, f64::INFINITY, 0.0);
        for attempt in 0..MOST_ORDERS {
            let order = graph.clone().greedy(attempt, work, self.monitor)?;
            effort += order.effort + lengths.len() as f64;
            if order.is_finished {
                (best, work) = (Some(order.vars), order.work);
            }
            if effort > SEARCH_SHARE * work * rows.max(1 << 10) as f64 {
                break;
            }
        }
        let builder = Builder::new(&self.network, kept, &lengths);
        let schedule = best.map(|order| Schedule::of_order(builder, &order));
        Ok(schedule.filter(|schedule| schedule.sizes.iter().all(|&size| size < 4e18)))
    }

    /// The schedule's last tensor, or None once the circuit is too large.
    fn follow(&mut self, schedule: &Schedule, nodes: &[NodeId]) -> Result<Option<Tensor>> {
        let vars = |tensor: usize| -> SmallVec<[Var; 6]> {
            schedule.axes[tensor].iter().map(|&axis| schedule.vars[axis]).collect()
        };
        let key = self.circuit.keys.insert_full(Key { count: 1, ..Key::default() }).0 as u32;
        self.push(Gate::Entry { key, start: 0 }, true);
        self.circuit.entries.push(1.0.into());
        self.circuit.outcomes.push(SmallVec::new());

        let mut tensors = Vec::with_capacity(schedule.axes.len());
        for (number, factor) in std::mem::take(&mut self.network.factors).iter().enumerate() {
            let Some(tensor) = self.load(factor, &vars(number), nodes)? else { return Ok(None) };
            tensors.push(self.reduced(tensor, &vars(number)));
        }
        tensors.push(vec![(0, ONE)]);
        for (step, result) in schedule.results() {
            let operands = [step.left, step.right].map(|tensor| match tensor == schedule.one() {
                true => (vec![(0, ONE)], SmallVec::new()),
                false => (std::mem::take(&mut tensors[tensor]), vars(tensor)),
            });
            let Some(tensor) = self.multiply(operands, &vars(result))? else { return Ok(None) };
            tensors.push(self.reduced(tensor, &vars(result)));
        }
        Ok(tensors.pop())
    }

    fn push(&mut self, gate: Gate, is_positive: bool) -> GateId {
        self.circuit.gates.push(gate);
        self.is_positive.push(is_positive);
        self.is_positive.len() as GateId - 1
    }

    /// A positive number changes no share.
    fn reduced(&self, tensor: Tensor, axes: &[Var]) -> Tensor {
        match (self.purpose, &tensor[..], axes) {
            (Purpose::Shares, &[(_, gate)], []) if self.is_positive[gate as usize] => {
                vec![(0, ONE)]
            }
            _ => tensor,
        }
    }

    /// A factor as a tensor over `axes`. Each cell gets a table with an entry for each key.
    fn load(&mut self, factor: &Factor, axes: &[Var], nodes: &[NodeId]) -> Result<Option<Tensor>> {
        let ((key, known), domains) = (self.key(factor), &self.network.domains);
        let (count, length) = (key.count, |var: Var| domains[var].len());
        if count > limits::CIRCUIT {
            return Ok(None);
        }
        self.monitor.reserve(factor.count(domains) * WRITING_BYTES, "the circuit")?;
        let mut listed = Vec::new();
        let strides = |var| [grid::stride(axes, var, length), grid::stride(&known, var, length)];
        factor.visit(domains, strides, |entry, [cell, at]| {
            if !factor.entries.is_zero(entry) {
                listed.push((cell, at, entry));
            }
        });
        listed.sort_by_key(|&(cell, ..)| cell);
        let by_cell = || listed.chunk_by(|a, b| a.0 == b.0);
        let added = by_cell().count().saturating_mul(count);
        if self.circuit.entries.len().saturating_add(added) > limits::CIRCUIT {
            return Ok(None);
        }
        self.monitor.reserve(added as f64 * WRITING_BYTES, "the circuit")?;

        let weights = factor.entries.weights::<Wide>();
        let values = factor.entries.symbolic().map(|rows| rows.values());
        let (circuit, is_for_sampling) = (&mut self.circuit, self.purpose == Purpose::Sampling);
        let (key, mut least) = (circuit.keys.insert_full(key).0 as u32, Wide::from(1.0));
        let mut tensor = Tensor::new();
        for entries in by_cell() {
            let (cell, start) = (entries[0].0, circuit.entries.len());
            if weights.is_none() && entries.len() == count && !is_for_sampling {
                tensor.push((cell as u64, ONE));
                continue;
            }
            circuit.entries.resize(start + count, Wide::default());
            for &(_, at, entry) in entries {
                let weight = weights.as_ref().map_or(1.0.into(), |weights| weights[entry]);
                circuit.entries[start + at] = weight;
                if weight.signed() > 0.0 && (weight - least).signed() < 0.0 {
                    least = weight;
                }
                if let Some(&Value::Symbolic(place)) = values.map(|values| &values[entry]) {
                    circuit.symbols.push(((start + at) as u32, place));
                }
            }
            if is_for_sampling {
                let outcome = |&var: &Var| {
                    let place = cell.checked_div(grid::stride(axes, var, length)).unwrap_or(0);
                    Some((*nodes.get(var)?, domains[var].state(place % length(var)) as u32))
                };
                circuit.outcomes.push(factor.outputs().iter().filter_map(outcome).collect());
            }
            tensor.push((cell as u64, circuit.gates.len() as GateId));
            circuit.gates.push(Gate::Entry { key, start: start as u32 });
            self.is_positive.push(circuit.entries[start..].iter().all(|x| x.signed() > 0.0));
        }
        circuit.log_least += least.ln();
        Ok(Some(tensor))
    }

    /// The product of two tensors, each with its axes, summed over those that `axes` lacks.
    fn multiply(
        &mut self,
        [(left, left_axes), (right, right_axes)]: [(Tensor, SmallVec<[Var; 6]>); 2],
        axes: &[Var],
    ) -> Result<Option<Tensor>> {
        let length = |var: Var| self.length(var);
        let mut shared = left_axes.clone();
        shared.retain(|var| right_axes.contains(var));
        // Each cell by its offsets: among the shared axes, and in the result.
        let split = |tensor: Tensor, own: &[Var], skipped: &[Var]| {
            let strides = |&var: &Var| {
                let result =
                    if skipped.contains(&var) { 0 } else { grid::stride(axes, var, length) };
                [length(var), grid::stride(&shared, var, length), result].map(|n| n as u64)
            };
            let strides: SmallVec<[_; 6]> = own.iter().rev().map(strides).collect();
            let offsets = |(mut cell, gate): (u64, GateId)| {
                let (mut common, mut result) = (0, 0);
                for &[length, in_shared, in_result] in &strides {
                    common += cell % length * in_shared;
                    result += cell % length * in_result;
                    cell /= length;
                }
                (common, result, gate)
            };
            tensor.into_iter().map(offsets).collect::<Vec<_>>()
        };
        let (left, mut right) = (split(left, &left_axes, &[]), split(right, &right_axes, &shared));
        right.sort_by_key(|&(common, ..)| common);
        let partners = |common: u64| {
            let rest = &right[right.partition_point(|cell| cell.0 < common)..];
            &rest[..rest.partition_point(|cell| cell.0 == common)]
        };
        let count: usize = left.iter().map(|&(common, ..)| partners(common).len()).sum();
        if self.circuit.products.len() + count > self.most {
            return Ok(None);
        }
        self.monitor.check()?;
        self.monitor.reserve(count as f64 * WRITING_BYTES, "the circuit")?;
        let mut products = Vec::with_capacity(count);
        for &(common, offset, a) in &left {
            products.extend(partners(common).iter().map(|&(_, more, b)| (offset + more, [a, b])));
        }
        products.sort_by_key(|&(cell, _)| cell);
        let sum = |terms: &[(u64, [GateId; 2])]| match *terms {
            [(cell, [ONE, gate] | [gate, ONE])] => (cell, gate),
            _ => {
                let is_positive = |(_, pair): &(u64, [GateId; 2])| {
                    pair.iter().all(|&gate| self.is_positive[gate as usize])
                };
                let (is_positive, all) =
                    (terms.iter().any(is_positive), &mut self.circuit.products);
                let start = all.len() as u32;
                all.extend(terms.iter().map(|&(_, pair)| pair));
                let gate = Gate::Sum(start..all.len() as u32);
                (terms[0].0, self.push(gate, is_positive))
            }
        };
        Ok(Some(products.chunk_by(|a, b| a.0 == b.0).map(sum).collect()))
    }
}
