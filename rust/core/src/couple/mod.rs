//! Couplings: how the copies of a table in several worlds are tied together.
//!
//! The lowering lets all the copies of a table share one noise, which is the monotone
//! coupling. This pass rewrites a job for the independent one, in which each row has a noise
//! of its own. Two copies then agree where they pick the same row, and are independent
//! elsewhere. So a copy needs only one fresh draw, which it uses unless an earlier copy picked
//! its row, and the cost does not grow with the table's rows.

mod random;

pub use random::as_probabilities;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use crate::error::{Kind, Result};
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows, Scope, noise};
use crate::job::{Job, Target};
use crate::model::{Equation, Model, Table};
use crate::runtime::Monitor;
use crate::syntax::VarId;
use crate::{grid, limits};

/// Some tables, in the model's order.
pub type Tables = std::collections::BTreeSet<VarId>;

/// The tables that have several copies among `nodes`, each with its number of copies.
pub fn repeated(model: &Model, graph: &Graph, nodes: &[NodeId]) -> Vec<(VarId, usize)> {
    noise::by_noise(&graph.draws(nodes))
        .map(|copies| (copies[0].1.noise.variable, copies.len()))
        .filter(|&(var, copies)| copies > 1 && model.variables[var].is_table())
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
}

impl Coupled {
    /// The job with the rows of `tables` independent.
    pub fn independent(
        model: &Model,
        job: Job,
        tables: &Tables,
        monitor: &Monitor,
    ) -> Result<Self> {
        Rewriter::new(model, job, monitor, false).rewrite(tables)
    }

    /// The job under a [random](random) coupling of `tables`, to be run modulo the prime.
    pub fn random(model: &Model, job: Job, tables: &Tables, monitor: &Monitor) -> Result<Self> {
        Rewriter::new(model, job, monitor, true).rewrite(tables)
    }

    pub fn targets_mut(&mut self) -> &mut [Target] {
        &mut self.targets
    }

    /// The graph, and the nodes that divide the population in it.
    pub fn into_parts(self) -> (Graph, Vec<NodeId>) {
        (self.graph, self.by)
    }

    pub fn job(&self) -> Job<'_> {
        let Self { graph, evidence, switches, by, targets } = self;
        Job { graph, evidence, switches, by, targets }
    }
}

/// Which of a parent's values a copy sees, for each setting of some nodes.
#[derive(Clone)]
struct Level {
    inputs: Scope,
    table: Vec<u32>,
}

/// A copy of a table: the level of each parent, which picks its row, and its state.
#[derive(Clone)]
struct Copy {
    key: Vec<Level>,
    state: NodeId,
}

/// The nodes rewritten so far.
#[derive(Clone, Default)]
struct Progress {
    renamed: FxHashMap<NodeId, NodeId>,
    /// The values of `renamed`. No two nodes may merge, as a table's axes must differ.
    taken: FxHashSet<NodeId>,
    copies: FxHashMap<VarId, Vec<Copy>>,
}

/// How one table is rewritten.
struct Scheme<'a> {
    table: &'a Table,
    /// With few rows and many copies it is cheaper to draw each of these rows beforehand.
    drawn_first: Option<Vec<usize>>,
    /// Under a random coupling, the node that mixes two sets of rows, and those rows.
    mixture: Option<(NodeId, Arc<Rows>)>,
}

struct Rewriter<'a> {
    model: &'a Model,
    job: Job<'a>,
    monitor: &'a Monitor<'a>,
    is_random: bool,
    graph: Graph,
}

impl<'a> Rewriter<'a> {
    fn new(model: &'a Model, job: Job<'a>, monitor: &'a Monitor<'a>, is_random: bool) -> Self {
        Self { model, job, monitor, is_random, graph: Graph::new() }
    }

    fn rewrite(mut self, tables: &Tables) -> Result<Coupled> {
        let (job, nodes) = (self.job, self.job.nodes());
        // A copy comes to read all the earlier ones. With more than two worlds each target is
        // rewritten apart, so that it reads none of another target's.
        let is_twin = repeated(self.model, job.graph, &nodes).iter().all(|&(_, count)| count == 2);
        let groups = job.targets.chunks(if is_twin { job.targets.len().max(1) } else { 1 });
        let mut most_copies = FxHashMap::default();
        for targets in groups.clone().chain([&[][..]]) {
            self.monitor.check()?;
            for (var, count) in repeated(self.model, job.graph, &Job { targets, ..job }.nodes()) {
                let most = most_copies.entry(var).or_insert(count);
                *most = count.max(*most);
            }
        }
        let mut schemes = FxHashMap::default();
        for copies in noise::by_noise(&job.graph.draws(&nodes)) {
            let var = copies[0].1.noise.variable;
            if tables.contains(&var) {
                schemes.insert(var, self.scheme(copies, most_copies[&var])?);
            }
        }

        let mut shared = Progress::default();
        self.advance(&mut shared, Job { targets: &[], ..job }, &schemes)?;
        let mut targets = Vec::with_capacity(job.targets.len());
        for group in groups {
            let mut own = shared.clone();
            self.advance(&mut own, Job { targets: group, ..job }, &schemes)?;
            targets
                .extend(group.iter().map(|t| Target { node: own.renamed[&t.node], ..t.clone() }));
        }
        let renamed = |node: &NodeId| shared.renamed[node];
        Ok(Coupled {
            graph: self.graph,
            evidence: job.evidence.iter().map(|(node, ok)| (renamed(node), ok.clone())).collect(),
            switches: job.switches.iter().map(renamed).collect(),
            by: job.by.iter().map(renamed).collect(),
            targets,
        })
    }

    /// `count` is the most copies that one target reads.
    fn scheme(&mut self, copies: &noise::Copies, count: usize) -> Result<Scheme<'a>> {
        let (node, first) = copies[0];
        let Equation::Table(table) = self.model.variables[first.noise.variable].equation() else {
            unreachable!("only tables are coupled")
        };
        let picked = copies.iter().flat_map(|(_, draw)| (0..draw.settings()).map(|s| draw.row(s)));
        let mut rows: Vec<_> = picked.collect();
        rows.sort_unstable();
        rows.dedup();
        // In bits: a draw for each row, against one for each copy and a test for each pair.
        let bits = (self.job.graph.size(node) as f64).log2();
        let pairs = count * (count - 1) / 2;
        let is_by_row = rows.len() as f64 * bits <= count as f64 * bits + pairs as f64;
        let mixture = match self.is_random {
            true => Some(random::mixture(&mut self.graph, first, self.monitor)?),
            false => None,
        };
        Ok(Scheme { table, drawn_first: is_by_row.then_some(rows), mixture })
    }

    /// Rewrites the nodes of `job` that `progress` lacks.
    fn advance(
        &mut self,
        progress: &mut Progress,
        job: Job,
        schemes: &FxHashMap<VarId, Scheme>,
    ) -> Result<()> {
        for (turn, &old) in job.nodes().iter().enumerate() {
            if progress.renamed.contains_key(&old) {
                continue;
            }
            self.monitor.tick(turn)?;
            let (mut node, states) = (job.graph[old].clone(), job.graph.size(old));
            node.inputs_mut().iter_mut().for_each(|input| *input = progress.renamed[input]);
            let mut new = match node {
                Node::Draw(draw) if schemes.contains_key(&draw.noise.variable) => {
                    let var = draw.noise.variable;
                    self.copy(draw, &schemes[&var], progress.copies.entry(var).or_default())?
                }
                node => self.graph.add(node, states),
            };
            while !progress.taken.insert(new) {
                let table = (0..states as u32).collect();
                new = self.graph.add(Node::Map { inputs: smallvec![new], table }, states);
            }
            progress.renamed.insert(old, new);
        }
        Ok(())
    }

    /// One more copy: the state of any earlier one that picks the same row, or a fresh draw.
    fn copy(&mut self, draw: Draw, scheme: &Scheme, earlier: &mut Vec<Copy>) -> Result<NodeId> {
        if let Some(rows) = scheme.drawn_first.as_ref().filter(|_| earlier.is_empty()) {
            for &row in rows {
                let one_row =
                    Draw { inputs: Scope::new(), pick: Some(vec![row as u32]), ..draw.clone() };
                let key = self.key(&one_row, scheme.table);
                earlier.push(Copy { key, state: self.fresh(one_row, scheme, earlier.len()) });
            }
        }
        let (key, var) = (self.key(&draw, scheme.table), draw.noise.variable);
        let mut state =
            scheme.drawn_first.is_none().then(|| self.fresh(draw, scheme, earlier.len()));
        for other in earlier.iter() {
            self.monitor.check()?;
            state = match (self.same_row(&key, &other.key, var)?, state) {
                (Truth::Never, _) => state,
                (Truth::Where(is_same), Some(otherwise)) if otherwise != other.state => {
                    Some(self.select(is_same, other.state, otherwise, var)?)
                }
                _ => Some(other.state),
            };
        }
        let state = state.expect("each row that a copy can pick was drawn");
        if scheme.drawn_first.is_none() {
            earlier.push(Copy { key, state });
        }
        Ok(state)
    }

    /// A draw that shares its noise with no other copy.
    fn fresh(&mut self, draw: Draw, scheme: &Scheme, number: usize) -> NodeId {
        let states = draw.rows.states();
        let mut draw = Draw { noise: Noise { number, ..draw.noise }, ..draw };
        if let Some((mixer, rows)) = &scheme.mixture {
            draw = random::mixed(draw, *mixer, rows);
        }
        self.graph.add(Node::Draw(draw), states)
    }

    fn key(&self, draw: &Draw, table: &Table) -> Vec<Level> {
        let level = |parent| {
            let levels = (0..draw.settings()).map(|s| table.level(draw.row(s), parent) as u32);
            let (mut inputs, mut table) = (draw.inputs.clone(), levels.collect());
            self.graph.drop_idle_inputs(&mut inputs, &mut table);
            Level { inputs, table }
        };
        (0..table.levels.len()).map(level).collect()
    }

    /// Whether two copies pick the same row. Asking one parent at a time keeps the tables small.
    fn same_row(&mut self, a: &[Level], b: &[Level], var: VarId) -> Result<Truth> {
        let mut so_far = None;
        for (a, b) in a.iter().zip(b) {
            let mut inputs: Scope = a.inputs.iter().chain(&b.inputs).copied().collect();
            inputs.sort_unstable();
            inputs.dedup();
            self.afford(&inputs, var)?;
            let [left, right] =
                [a, b].map(|level| grid::project(&inputs, &level.inputs, |n| self.graph.size(n)));
            let table: Arc<[u32]> = left
                .into_iter()
                .zip(right)
                .map(|(i, j)| (a.table[i] == b.table[j]).into())
                .collect();
            if !table.contains(&1) {
                return Ok(Truth::Never);
            }
            if table.contains(&0) {
                let equal = self.graph.add(Node::Map { inputs, table }, 2);
                so_far =
                    Some(so_far.map_or(equal, |earlier| both(&mut self.graph, earlier, equal)));
            }
        }
        Ok(so_far.map_or(Truth::Always, Truth::Where))
    }

    /// `then` where the condition holds, and `otherwise` elsewhere.
    fn select(
        &mut self,
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
        var: VarId,
    ) -> Result<NodeId> {
        let (inputs, states): (Scope, _) =
            (smallvec![condition, then, otherwise], self.graph.size(then));
        self.afford(&inputs, var)?;
        let pairs = 0..states * states;
        let table = pairs.clone().map(|pair| pair % states).chain(pairs.map(|pair| pair / states));
        Ok(self.graph.add(Node::Map { inputs, table: table.map(|s| s as u32).collect() }, states))
    }

    fn afford(&self, inputs: &[NodeId], var: VarId) -> Result<()> {
        match self.graph.cells(inputs) {
            cells if cells <= limits::TABLE * 4 => Ok(()),
            _ => Err(Kind::TooLargeToCouple { variable: self.model.name(var).into() }.into()),
        }
    }
}

/// When something holds.
enum Truth {
    Never,
    Always,
    /// Where this node is 1.
    Where(NodeId),
}

/// The conjunction of two nodes of two states each.
pub fn both(graph: &mut Graph, a: NodeId, b: NodeId) -> NodeId {
    match a == b {
        true => a,
        false => graph.add(Node::Map { inputs: smallvec![a, b], table: [0, 0, 0, 1].into() }, 2),
    }
}
