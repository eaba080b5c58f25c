//! A job as a product of factors over variables.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::error::Result;
use crate::graph::noise::{self, Cells, Copies};
use crate::graph::{self, Node, NodeId, Rows, Sum};
use crate::job::Job;
use crate::runtime::Monitor;
use crate::{grid, limits};

/// A variable's place in its network.
pub type Var = usize;

/// The variables of a factor.
pub type Scope = SmallVec<[Var; 6]>;

pub enum Entries<'g> {
    /// Probabilities. The first `inputs` variables pick a row, and the rest run along it.
    Rows {
        rows: Arc<Rows>,
        pick: Option<Cow<'g, [u32]>>,
        inputs: usize,
    },
    /// 1 where the last variable is this function of the others, and otherwise 0.
    Map(Arc<[u32]>),
    Ones,
}

pub struct Factor<'g> {
    pub scope: Scope,
    pub entries: Entries<'g>,
}

/// The states of a variable that still count.
#[derive(Clone)]
pub struct Domain {
    pub size: usize,
    /// None for all.
    pub kept: Option<Vec<usize>>,
}

impl Domain {
    pub fn len(&self) -> usize {
        self.kept.as_ref().map_or(self.size, Vec::len)
    }

    #[inline]
    pub fn state(&self, place: usize) -> usize {
        self.kept.as_ref().map_or(place, |kept| kept[place])
    }

    pub fn states(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|place| self.state(place))
    }

    fn retain(&mut self, allowed: &[bool]) {
        self.kept = Some(self.states().filter(|&state| allowed[state]).collect());
    }
}

pub struct Network<'g> {
    pub domains: Vec<Domain>,
    /// Each after those that give its inputs.
    pub factors: Vec<Factor<'g>>,
    /// The first variables are these nodes.
    nodes: Vec<NodeId>,
    /// The entries that may still be computed.
    budget: usize,
}

impl<'g> Network<'g> {
    /// None if its tables would have more than `budget` entries.
    pub fn new(job: Job<'g>, budget: usize, monitor: &Monitor) -> Result<Option<Self>> {
        let (graph, nodes) = (job.graph, job.nodes());
        let draws = graph.draws(&nodes);
        let domains =
            nodes.iter().map(|&node| Domain { size: graph.size(node), kept: None }).collect();
        let mut network =
            Self { domains, factors: Vec::with_capacity(nodes.len() + 4), nodes, budget };
        for var in 0..network.nodes.len() {
            let node = network.nodes[var];
            let fits = match &graph[node] {
                Node::Switch(_) => network.push(smallvec![var], Entries::Ones),
                Node::Map { inputs, table } => {
                    network.push(network.scope(inputs, &[var]), Entries::Map(table.clone()))
                }
                Node::Sum(sum) => network.chain(sum, var, monitor)?,
                Node::Draw(draw) => {
                    let start = draws.partition_point(|(_, other)| other.noise < draw.noise);
                    match noise::by_noise(&draws[start..]).next().unwrap_or_default() {
                        [_] => {
                            let (rows, pick, inputs) = (
                                draw.rows.clone(),
                                draw.pick.as_deref().map(Cow::from),
                                draw.inputs.len(),
                            );
                            network.push(
                                network.scope(&draw.inputs, &[var]),
                                Entries::Rows { rows, pick, inputs },
                            )
                        }
                        copies if copies[0].0 == node => network.couple(job, copies, monitor)?,
                        _ => true,
                    }
                }
            };
            if !fits {
                return Ok(None);
            }
        }
        for (node, allowed) in job.evidence {
            let var = network.var(*node);
            network.domains[var].retain(allowed);
        }
        Ok(Some(network))
    }

    pub fn var(&self, node: NodeId) -> Var {
        self.nodes.binary_search(&node).expect("a node of the job")
    }

    fn scope(&self, inputs: &[NodeId], own: &[Var]) -> Scope {
        inputs.iter().map(|&input| self.var(input)).chain(own.iter().copied()).collect()
    }

    pub fn push(&mut self, scope: Scope, entries: Entries<'g>) -> bool {
        self.factors.push(Factor { scope, entries });
        true
    }

    fn fresh(&mut self, size: usize) -> Var {
        self.domains.push(Domain { size, kept: None });
        self.domains.len() - 1
    }

    fn afford(&mut self, entries: usize) -> bool {
        self.budget.checked_sub(entries).map(|left| self.budget = left).is_some()
    }

    /// A new variable that equals `var`, for an output that stands twice.
    pub fn copy(&mut self, var: Var) -> Var {
        let size = self.domains[var].size;
        let copy = self.fresh(size);
        self.push(smallvec![var, copy], Entries::Map((0..size as u32).collect()));
        copy
    }

    /// Ties the copies of one draw: by their joint table, or if that is the larger, by
    /// making their noise a variable.
    fn couple(&mut self, job: Job, copies: &Copies, monitor: &Monitor) -> Result<bool> {
        let (nodes, mut inputs): (graph::Scope, graph::Scope) =
            (copies.iter().map(|&(node, _)| node).collect(), graph::Scope::new());
        copies.iter().for_each(|(_, draw)| inputs.extend_from_slice(&draw.inputs));
        inputs.sort_unstable();
        inputs.dedup();
        let inputs = job.graph.determining_scope(inputs.clone(), usize::MAX).unwrap_or(inputs);
        let joint = job.graph.cells(&inputs).saturating_mul(job.graph.cells(&nodes));
        let apart = copies
            .iter()
            .map(|(_, draw)| draw.settings())
            .sum::<usize>()
            .saturating_mul(noise::most_cells(copies));
        // In a nested world, one copy may read another.
        let is_nested = inputs.iter().any(|input| nodes.contains(input));
        let (settings, most) =
            (job.graph.cells(&inputs), (self.budget / EXACT_COST).min(limits::TABLE * 4));
        if !is_nested
            && settings <= limits::TABLE * 8
            && joint <= apart.saturating_mul(job.graph.size(nodes[0]))
        {
            if !self.afford(settings) {
                return Ok(false);
            }
            if let Some((rows, pick)) = noise::joint(job.graph, copies, &inputs, most, monitor)? {
                self.budget = self.budget.saturating_sub(rows.count() * rows.states() * EXACT_COST);
                let scope = self.scope(&[&inputs[..], &nodes].concat(), &[]);
                return Ok(self.push(
                    scope,
                    Entries::Rows {
                        rows: rows.into(),
                        pick: Some(pick.into()),
                        inputs: inputs.len(),
                    },
                ));
            }
            if most < limits::TABLE * 4 {
                return Ok(false);
            }
        }
        if !self.afford(noise::most_cells(copies).saturating_mul(EXACT_COST)) {
            return Ok(false);
        }
        let cells = Cells::new(copies, monitor)?;
        let noise = self.fresh(cells.count());
        self.push(
            smallvec![noise],
            Entries::Rows { rows: cells.lengths.clone(), pick: None, inputs: 0 },
        );
        for (copy, &(node, draw)) in copies.iter().enumerate() {
            if !self.afford(draw.settings().saturating_mul(cells.count())) {
                return Ok(false);
            }
            self.push(
                self.scope(&draw.inputs, &[noise, self.var(node)]),
                Entries::Map(cells.table(copy).into()),
            );
        }
        Ok(true)
    }

    /// A sum as a chain of running totals. Totals whose outcome is settled are merged.
    fn chain(&mut self, sum: &Sum, output: Var, monitor: &Monitor) -> Result<bool> {
        let largest = |addends: &Vec<u128>| addends.iter().copied().max().unwrap_or_default();
        let mut to_come: u128 = sum.addends.iter().map(largest).sum();
        let (mut totals, mut running) = (vec![0], self.fresh(1));
        for (step, (&input, addends)) in sum.inputs.iter().zip(&sum.addends).enumerate() {
            monitor.check()?;
            let entries = totals.len().saturating_mul(addends.len());
            if entries > limits::TABLE * 4 || !self.afford(entries) {
                return Ok(false);
            }
            to_come -= largest(addends);
            let merged = |total: u128| match sum.cuts.len() <= Sum::BANDS {
                true if sum.state(total) == sum.state(total + to_come) => {
                    sum.state(total).checked_sub(1).map_or(0, |cut| sum.cuts[cut])
                }
                _ => total,
            };
            let reached: Vec<_> = addends
                .iter()
                .flat_map(|add| totals.iter().map(move |total| merged(total + add)))
                .collect();
            let is_last = step + 1 == sum.inputs.len();
            let table = if is_last {
                reached.iter().map(|&total| sum.state(total) as u32).collect()
            } else {
                let run = totals.len();
                totals.clone_from(&reached);
                totals.sort();
                totals.dedup();
                places(&reached, run, &totals)
            };
            let next = if is_last { output } else { self.fresh(totals.len()) };
            self.push(self.scope(&[input], &[running, next]), Entries::Map(table));
            running = next;
        }
        Ok(true)
    }

    /// The entries of all its tables.
    pub fn entries(&self) -> f64 {
        let entries = |factor: &Factor| match &factor.entries {
            Entries::Map(table) => table.len() as f64,
            _ => factor.scope.iter().map(|&var| self.domains[var].size as f64).product(),
        };
        self.factors.iter().map(entries).sum()
    }

    /// Drops the states that no setting of nonzero weight has. It reads every table.
    pub fn propagate(&mut self, monitor: &Monitor) -> Result<()> {
        let forward = 0..self.factors.len();
        for number in forward.clone().chain(forward.rev()) {
            monitor.check()?;
            let Factor { scope, entries } = &self.factors[number];
            let split = match entries {
                Entries::Rows { inputs, .. } => *inputs,
                Entries::Map(_) => scope.len() - 1,
                Entries::Ones => continue,
            };
            let (inputs, outputs) = scope.split_at(split);
            let cells = [inputs, outputs].map(|vars| cells(&self.domains, vars));
            let size = |vars: &[Var]| vars.iter().map(|&var| self.domains[var].size).product();
            let mut seen = [vec![false; size(inputs)], vec![false; size(outputs)]];
            let mut allowed = seen[1].clone();
            cells[1].iter().for_each(|&cell| allowed[cell] = true);
            for &setting in &cells[0] {
                let mut note = |cell: usize| (seen[0][setting], seen[1][cell]) = (true, true);
                match entries {
                    Entries::Rows { rows, pick, .. } => {
                        let start = pick.as_ref().map_or(setting, |pick| pick[setting] as usize)
                            * rows.states();
                        cells[1]
                            .iter()
                            .filter(|&cell| !rows.is_zero(start + cell))
                            .for_each(|&cell| note(cell));
                    }
                    Entries::Map(table) if allowed[table[setting] as usize] => {
                        note(table[setting] as usize)
                    }
                    _ => {}
                }
            }
            for ((vars, seen), cells) in [inputs, outputs].into_iter().zip(&seen).zip(&cells) {
                if cells.iter().all(|&cell| seen[cell]) {
                    continue;
                }
                for &var in vars {
                    let (size, stride) =
                        (self.domains[var].size, grid::stride(vars, var, |v| self.domains[v].size));
                    let blocks = |state| seen.chunks(stride).skip(state).step_by(size);
                    let possible: Vec<_> = (0..size)
                        .map(|state| blocks(state).any(|block| block.contains(&true)))
                        .collect();
                    self.domains[var].retain(&possible);
                }
            }
        }
        Ok(())
    }
}

/// The cells that `domains` leave, in a full table over `vars`.
pub fn cells(domains: &[Domain], vars: &[Var]) -> Vec<usize> {
    let axis = |&var: &Var| {
        let stride = grid::stride(vars, var, |var| domains[var].size);
        domains[var].states().map(move |state| state * stride)
    };
    grid::offsets(vars.iter().map(axis))
}

/// An entry in exact arithmetic costs about this many plain ones.
const EXACT_COST: usize = 8;

/// The place in `sorted` of each item, where the items rise within each `run` of them.
fn places(items: &[u128], run: usize, sorted: &[u128]) -> Arc<[u32]> {
    let mut at = 0;
    let place = |(k, item): (usize, &u128)| {
        if k % run == 0 || sorted[at] < *item && sorted[at + 1] < *item {
            at = sorted.partition_point(|other| other < item);
        }
        at += usize::from(sorted[at] < *item);
        at as u32
    };
    items.iter().enumerate().map(place).collect()
}
