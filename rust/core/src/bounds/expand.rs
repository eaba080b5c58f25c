//! A query as a polynomial in the probabilities of events on cells.
//!
//! The draws of the free variables are replaced by fair dice. The engines then give the
//! query's mean for each setting of those dice and of their inputs, which is the
//! coefficient of the event that the cells so picked hold the states so rolled.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Event;
use crate::context::Context;
use crate::couple;
use crate::error::{Error, Kind, Magnitude, Result, listing};
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows, Scope, UNIT};
use crate::job::{Job, Target};
use crate::limits;
use crate::lower::Term;
use crate::model::Model;
use crate::query::{Question, solve};
use crate::syntax::VarId;
use crate::value::Value;
use crate::weight::Scalar;
use crate::wide::Wide;

/// A query's mean as a ratio of two sums over the same monomials. A monomial is the product
/// of the probabilities of one event from each block.
pub struct Expansion {
    /// The tables that the query reads in several worlds, each with its rows. Each is one
    /// more block, after those that were given.
    pub crossed: Vec<(usize, Vec<f64>)>,
    /// Each block's events. The first is empty, and so certain.
    pub events: Vec<Vec<Event>>,
    /// For each monomial, the place of its event in each block.
    pub monomials: Vec<u32>,
    /// For each monomial, its coefficients above and below the line.
    pub coefficients: Vec<[f64; 2]>,
    /// Values that the mean cannot pass, whatever the probabilities.
    pub range: [f64; 2],
}

/// Expands the mean of `text`, leaving free the tables in `blocks` and those that it
/// crosses. With `violation`, the text is an event, and the mean is that of its failing.
pub fn expand(
    model: &Model,
    text: &str,
    given: Option<&str>,
    blocks: &[Vec<usize>],
    violation: bool,
    context: Context,
) -> Result<Expansion> {
    let question = Question::mean(model, text, violation, Vec::new(), given)?;
    let (lowering, request) = question.lower(model, context)?;
    let (graph, job) = (&lowering.graph, request.job(&lowering));

    let places = blocks
        .iter()
        .enumerate()
        .flat_map(|(k, vars)| vars.iter().map(move |&v| (VarId::new(v), k)));
    let mut block_of: FxHashMap<_, _> = places.collect();
    let (tables, mut crossed) = (couple::crossed(model, job, context.monitor)?, Vec::new());
    for (_, draw) in graph.draws(&job.nodes()) {
        let var = draw.noise.variable;
        if tables.contains(&var) && !block_of.contains_key(&var) {
            block_of.insert(var, blocks.len() + crossed.len());
            crossed.push((var.index(), draw.rows.floats().to_vec()));
        }
    }
    let dice = with_dice(graph, &block_of);
    let mut sums = Sums {
        model,
        context,
        graph,
        dice: Job { graph: &dice, ..job },
        block_of,
        events: vec![IndexSet::from_iter([Event::new()]); blocks.len() + crossed.len()],
        monomials: IndexMap::default(),
    };
    if sums.add(&Value::ONE.into(), 1, |one| one)?.is_none() {
        return Err(Kind::ImpossibleEvidence.into());
    }
    let mut range = [0.0; 2];
    for (k, term) in request.terms.iter().enumerate() {
        let value = |x: f64| match violation {
            _ if k < request.checks => 0.0,
            true => 1.0 - x,
            false => x,
        };
        let [low, high] = sums.add(term, 0, value)?.unwrap_or_default();
        range = [range[0] + low, range[1] + high];
    }
    let coefficients: Vec<_> = sums.monomials.values().copied().collect();
    if !coefficients.as_flattened().iter().chain(&range).all(|x| x.is_finite()) {
        return Err(Kind::BoundsOverflow.into());
    }
    Ok(Expansion {
        crossed,
        events: sums.events.into_iter().map(Vec::from_iter).collect(),
        monomials: sums.monomials.into_keys().flatten().collect(),
        coefficients,
        range,
    })
}

/// The same graph, node for node, with a fair die for each draw of a free variable.
fn with_dice(graph: &Graph, free: &FxHashMap<VarId, usize>) -> Graph {
    let mut dice = Graph::new();
    for id in graph.nodes().filter(|&id| id != UNIT) {
        let states = graph.size(id);
        let node = match &graph[id] {
            Node::Draw(Draw { noise, .. }) if free.contains_key(&noise.variable) => {
                Node::Draw(Draw {
                    noise: Noise { number: id.index(), ..*noise },
                    inputs: Scope::new(),
                    rows: Rows::new(states, vec![Value::Small(1, states as i64); states]).into(),
                    pick: None,
                })
            }
            node => node.clone(),
        };
        dice.add(node, states);
    }
    dice
}

/// The polynomial, while its terms are added.
struct Sums<'a> {
    model: &'a Model,
    context: Context<'a>,
    graph: &'a Graph,
    dice: Job<'a>,
    block_of: FxHashMap<VarId, usize>,
    events: Vec<IndexSet<Event, FxBuildHasher>>,
    monomials: IndexMap<Vec<u32>, [f64; 2], FxBuildHasher>,
}

impl Sums<'_> {
    /// Adds the mean of `value` of a term to one side of the line. Gives the least and the
    /// greatest value that occur, or None if nothing agrees with the evidence.
    fn add(
        &mut self,
        term: &Term,
        side: usize,
        value: impl Fn(f64) -> f64,
    ) -> Result<Option<[f64; 2]>> {
        let graph = self.graph;
        let states = term.values.len();
        let targets =
            &[Target { needs_tiny_weights: true, node: term.node(), wanted: vec![true; states] }];
        let mut draws = graph.draws(&Job { graph, targets, ..self.dice }.nodes());
        draws.retain(|(_, draw)| self.block_of.contains_key(&draw.noise.variable));
        let read = draws.iter().flat_map(|(node, draw)| draw.inputs.iter().chain([node]));
        let by: IndexSet<NodeId, FxBuildHasher> = read.copied().collect();
        let axes = Vec::from_iter(by.iter().copied());
        self.refuse_large(&axes, &draws)?;

        let job = Job { by: &axes, targets, ..self.dice };
        let tally = solve::in_floats(job, true, self.context)?.0.remove(0);
        let rolls = draws.iter().map(|&(node, _)| graph.size(node) as f64).product::<f64>();
        let total = tally.mass.iter().fold(Wide::nothing(), |sum, mass| sum.plus(mass));
        let (mut range, mut at, mut event) = (None, vec![0; axes.len()], Event::new());
        for (cell, weights) in tally.weights.chunks(states).enumerate() {
            self.context.monitor.tick(cell)?;
            if tally.mass[cell].is_nothing() {
                continue;
            }
            let mut rest = cell;
            for (state, &node) in at.iter_mut().zip(&axes).rev() {
                (*state, rest) = (rest % graph.size(node), rest / graph.size(node));
            }
            let state_of = |node| at[by.get_index_of(&node).unwrap_or_default()];
            if !rolled(graph, &draws, state_of, &mut event) {
                continue;
            }
            let mut coefficient = 0.0;
            for (weight, x) in weights.iter().zip(&*term.values).filter(|(w, _)| !w.is_nothing()) {
                if let Value::Fault(error) = x {
                    return Err(Error::clone(error));
                }
                let x = value(x.wide().unwrap_or_default().to_f64());
                let [low, high]: [f64; 2] = range.unwrap_or([x; 2]);
                range = Some([low.min(x), high.max(x)]);
                coefficient += x * rolls * weight.over(&total).to_f64();
            }
            if coefficient != 0.0 {
                let monomial = self.monomial(&event);
                self.monomials.entry(monomial).or_default()[side] += coefficient;
            }
        }
        Ok(range)
    }

    /// An event as one event in each block.
    fn monomial(&mut self, event: &Event) -> Vec<u32> {
        let place = |(block, events): (usize, &mut IndexSet<_, _>)| {
            let own =
                event.iter().filter(|(var, ..)| self.block_of[&VarId::new(*var as usize)] == block);
            events.insert_full(own.copied().collect()).0 as u32
        };
        self.events.iter_mut().enumerate().map(place).collect()
    }

    fn refuse_large(&self, axes: &[NodeId], draws: &[(NodeId, &Draw)]) -> Result<()> {
        if self.graph.cells(axes) <= limits::CASES {
            return Ok(());
        }
        let bits = axes.iter().map(|&node| (self.graph.size(node) as f64).log2()).sum();
        let mut names = Vec::from_iter(draws.iter().map(|d| self.model.name(d.1.noise.variable)));
        names.dedup();
        Err(Kind::TooManyCases { cases: Magnitude(bits), variables: listing(names) }.into())
    }
}

/// Writes the event that the dice show. False if it has a state of probability 0, or two
/// states in one cell.
fn rolled(
    graph: &Graph,
    draws: &[(NodeId, &Draw)],
    state_of: impl Fn(NodeId) -> usize,
    event: &mut Event,
) -> bool {
    event.clear();
    for &(node, draw) in draws {
        let setting =
            draw.inputs.iter().fold(0, |at, &input| at * graph.size(input) + state_of(input));
        let (row, state) = (draw.row(setting), state_of(node));
        if draw.rows.is_zero(row * draw.rows.states() + state) {
            return false;
        }
        event.push((draw.noise.variable.index() as u32, row as u32, state as u32));
    }
    event.sort_unstable();
    event.dedup();
    event.windows(2).all(|pair| (pair[0].0, pair[0].1) != (pair[1].0, pair[1].1))
}
