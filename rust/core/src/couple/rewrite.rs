//! Rewriting a job's graph, so that each copy of a table is drawn given the earlier ones.
//!
//! Two copies agree where they pick the same row. So a copy needs only one fresh draw, which it
//! uses unless an earlier copy picked its row, and the cost does not grow with the table's rows.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::{Coupled, Rule, Rules, Truth, gumbel, random, repeated};
use crate::error::{Kind, Result};
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows, Scope, noise};
use crate::job::{Job, Target};
use crate::model::{Equation, Model, Table};
use crate::runtime::Monitor;
use crate::syntax::VarId;
use crate::{grid, limits};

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
    /// Under the Gumbel coupling: its draw, and where it picks a row that no earlier copy did.
    draw: Option<(Draw, Truth)>,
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
    rule: Rule,
    table: &'a Table,
    /// With few rows and many copies it is cheaper to draw each of these rows beforehand.
    drawn_first: Option<Vec<usize>>,
    /// Under a random coupling, the node that mixes two sets of rows, and those rows.
    mixture: Option<(NodeId, Arc<Rows>)>,
}

pub struct Rewriter<'a> {
    pub model: &'a Model,
    pub job: Job<'a>,
    pub monitor: &'a Monitor<'a>,
    pub graph: Graph,
    pub third_rows: Vec<(VarId, NodeId)>,
}

impl<'a> Rewriter<'a> {
    pub fn rewrite(mut self, rules: &Rules) -> Result<Coupled> {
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
            if let Some(&rule) = rules.get(&var) {
                schemes.insert(var, self.scheme(rule, copies, most_copies[&var])?);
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
            third_rows: self.third_rows,
        })
    }

    /// `count` is the most copies that one target reads.
    fn scheme(&mut self, rule: Rule, copies: &noise::Copies, count: usize) -> Result<Scheme<'a>> {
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
        let is_by_row =
            rule != Rule::Gumbel && rows.len() as f64 * bits <= count as f64 * bits + pairs as f64;
        let mixture = match rule == Rule::Random {
            true => Some(random::mixture(&mut self.graph, first, self.monitor)?),
            false => None,
        };
        Ok(Scheme { rule, table, drawn_first: is_by_row.then_some(rows), mixture })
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
                    let (scheme, earlier) =
                        (&schemes[&var], progress.copies.entry(var).or_default());
                    match scheme.rule {
                        Rule::Gumbel => self.gumbel_copy(draw, scheme, earlier)?,
                        Rule::Independent | Rule::Random => self.copy(draw, scheme, earlier)?,
                    }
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
                earlier.push(Copy {
                    key,
                    state: self.fresh(one_row, scheme, earlier.len()),
                    draw: None,
                });
            }
        }
        let (key, var) = (self.key(&draw, scheme.table), draw.noise.variable);
        let mut state =
            scheme.drawn_first.is_none().then(|| self.fresh(draw, scheme, earlier.len()));
        for other in earlier.iter() {
            self.monitor.check()?;
            state = match (self.same_row(&key, &other.key, var)?, state) {
                (Truth::Never, _) => state,
                (_, None) => Some(other.state),
                (is_same, Some(otherwise)) => {
                    Some(self.select(is_same, other.state, otherwise, var)?)
                }
            };
        }
        let state = state.expect("each row that a copy can pick was drawn");
        if scheme.drawn_first.is_none() {
            earlier.push(Copy { key, state, draw: None });
        }
        Ok(state)
    }

    /// One more copy, drawn given the first. That is exact while the copies pick two rows at most.
    fn gumbel_copy(
        &mut self,
        draw: Draw,
        scheme: &Scheme,
        earlier: &mut Vec<Copy>,
    ) -> Result<NodeId> {
        let (key, var) = (self.key(&draw, scheme.table), draw.noise.variable);
        let (mut fresh, mut is_new) = (draw.clone(), Truth::Always);
        if let Some(Copy { draw: Some((first, _)), state, .. }) = earlier.first() {
            self.afford(&gumbel::inputs(first, *state, &draw), var)?;
            fresh = gumbel::given(&self.graph, first, *state, &draw, self.monitor)?;
        }
        let mut state = self.fresh(fresh, scheme, earlier.len());
        for (k, other) in earlier.iter().enumerate() {
            let is_same = self.same_row(&key, &other.key, var)?;
            is_new = is_same.not(&mut self.graph).and(is_new, &mut self.graph);
            if k > 0 {
                state = self.select(is_same, other.state, state, var)?;
            }
        }
        for (_, was_new) in earlier.iter().skip(1).filter_map(|other| other.draw.as_ref()) {
            let is_third = is_new.and(*was_new, &mut self.graph);
            if !matches!(is_third, Truth::Never) {
                self.third_rows.push((var, is_third.node(&mut self.graph)));
            }
        }
        earlier.push(Copy { key, state, draw: Some((draw, is_new)) });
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
        let mut so_far = Truth::Always;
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
                so_far = so_far.and(Truth::Where(equal), &mut self.graph);
            }
        }
        Ok(so_far)
    }

    /// `then` where the condition holds, and `otherwise` elsewhere.
    fn select(
        &mut self,
        condition: Truth,
        then: NodeId,
        otherwise: NodeId,
        var: VarId,
    ) -> Result<NodeId> {
        let condition = match condition {
            Truth::Where(node) if then != otherwise => node,
            Truth::Never => return Ok(otherwise),
            _ => return Ok(then),
        };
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
