//! Small jobs for the unit tests of the engines and the planner, with their true answers.
//!
//! Every probability is a number of quarters, so sums of floats are exact.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::context::Context;
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows};
use crate::job::{Job, Machine, Target};
use crate::options::Options;
use crate::runtime::Monitor;
use crate::simd::Backend;
use crate::syntax::VarId;
use crate::value::Value;

pub fn with_context<T>(options: &Options, run: impl FnOnce(Context) -> T) -> T {
    run(Context { options, monitor: &Monitor::silent(), distributed: None })
}

pub fn machine<'a>(monitor: &'a Monitor) -> Machine<'a> {
    Machine { monitor, backend: Backend::default(), parallel: false }
}

pub struct Case {
    pub graph: Graph,
    pub evidence: Vec<(NodeId, Vec<bool>)>,
    pub by: Vec<NodeId>,
    pub targets: Vec<Target>,
}

impl Case {
    pub fn new() -> Self {
        Self { graph: Graph::new(), evidence: Vec::new(), by: Vec::new(), targets: Vec::new() }
    }

    pub fn job(&self) -> Job<'_> {
        let Self { graph, evidence, by, targets } = self;
        Job { graph, evidence, switches: &[], by, targets }
    }

    /// A draw from the noise of `variable`, with a row of `quarters` for each setting of `inputs`.
    pub fn draw(&mut self, variable: usize, inputs: &[NodeId], quarters: &[i64]) -> NodeId {
        let states = quarters.len() / self.graph.cells(inputs);
        let rows =
            Rows::new(states, quarters.iter().map(|&n| Value::reduced(n, 4)).collect()).into();
        let noise = Noise { variable: VarId::new(variable), number: 0 };
        self.graph.add(Node::Draw(Draw { noise, inputs: inputs.into(), rows, pick: None }), states)
    }

    pub fn map(&mut self, inputs: &[NodeId], table: &[u32], states: usize) -> NodeId {
        self.graph.add(Node::Map { inputs: inputs.into(), table: table.into() }, states)
    }

    pub fn ask(&mut self, node: NodeId) {
        let wanted = vec![true; self.graph.size(node)];
        self.targets.push(Target { node, wanted, needs_tiny_weights: false });
    }

    /// Random draws, some sharing one of five noises, and random functions, under some evidence.
    pub fn random(seed: u64, targets: usize) -> Self {
        let mut random = SplitMix64::seed_from_u64(seed);
        let mut below = |count: usize| random.next_u32() as usize % count;
        let (mut case, mut nodes) = (Self::new(), Vec::new());
        for step in 0..14 {
            let mut inputs: Vec<_> =
                (0..step.min(1 + below(3))).map(|_| nodes[below(step)]).collect();
            inputs.sort_unstable();
            inputs.dedup();
            let (settings, variable) =
                (case.graph.cells(&inputs), if step < 4 { step } else { below(12) });
            let states = 2 + variable % 2;
            nodes.push(if variable < 5 {
                let mut quarters = vec![0; settings * states];
                (0..4 * settings).for_each(|k| quarters[k / 4 * states + below(states)] += 1);
                case.draw(variable, &inputs, &quarters)
            } else {
                let table: Vec<_> = (0..settings).map(|_| below(states) as u32).collect();
                case.map(&inputs, &table, states)
            });
        }
        for _ in 0..below(3) {
            let node = nodes[below(nodes.len())];
            let ruled_out = below(case.graph.size(node));
            case.evidence
                .push((node, (0..case.graph.size(node)).map(|s| s != ruled_out).collect()));
        }
        case.by.extend((below(2) == 0).then(|| nodes[below(nodes.len())]));
        nodes.iter().rev().take(targets).for_each(|&node| case.ask(node));
        case
    }

    /// Infection on a square grid in two worlds, in one of which a neighbour of the source is
    /// immune. Few settings of a row of it can occur.
    pub fn contagion(side: usize) -> Self {
        let mut case = Self::new();
        let source = case.draw(0, &[], &[1, 3]);
        let mut ill = vec![[Some(source); 2]];
        for cell in 1..side * side {
            let mut states = [None; 2];
            let neighbours = [cell.checked_sub(side), (cell % side > 0).then(|| cell - 1)];
            for (link, from) in neighbours.into_iter().flatten().enumerate() {
                let is_open = case.draw(2 * cell + link, &[], &[1, 3]);
                for (state, from) in
                    states.iter_mut().zip(ill[from]).take(if cell == 1 { 1 } else { 2 })
                {
                    let Some(from) = from else { continue };
                    *state = Some(match *state {
                        None => case.map(&[from, is_open], &[0, 0, 0, 1], 2),
                        Some(other) => {
                            case.map(&[other, from, is_open], &[0, 0, 0, 1, 1, 1, 1, 1], 2)
                        }
                    });
                }
            }
            ill.push(states);
        }
        let [factual, other] = ill[side * side - 1].map(Option::unwrap);
        case.evidence.push((factual, vec![false, true]));
        case.ask(other);
        case
    }

    /// Each target's weights, one after another, from every setting of five noises.
    pub fn truth(&self) -> Vec<f64> {
        let (job, graph) = (self.job(), &self.graph);
        let mut weights: Vec<_> = self.targets.iter().map(|t| vec![0.0; job.cells(t)]).collect();
        for noises in 0..1 << 10 {
            let mut states: Vec<usize> = Vec::new();
            let cell = |states: &[usize], nodes: &[NodeId]| {
                nodes.iter().fold(0, |cell, &node| cell * graph.size(node) + states[node.index()])
            };
            for node in graph.nodes() {
                let setting = cell(&states, graph[node].inputs());
                states.push(match &graph[node] {
                    Node::Map { table, .. } => table[setting] as usize,
                    Node::Draw(Draw { noise, rows, .. }) => {
                        let mut left = f64::from(noises >> (2 * noise.variable.index()) & 3) / 4.0;
                        let row = &rows.floats()[setting * rows.states()..];
                        let is_reached = |p: &f64| {
                            left -= p;
                            left < 0.0
                        };
                        row.iter().position(is_reached).unwrap()
                    }
                    _ => unreachable!("a case has draws and functions"),
                });
            }
            if self.evidence.iter().all(|(node, allowed)| allowed[states[node.index()]]) {
                for (weights, target) in weights.iter_mut().zip(&self.targets) {
                    weights[cell(&states, &[&self.by[..], &[target.node]].concat())] +=
                        1.0 / 1024.0;
                }
            }
        }
        weights.concat()
    }
}
