//! A query as a polynomial in the probabilities of events on cells.
//!
//! Each draw of a free variable is replaced by a uniform one. The engines then give the query's
//! mean for each setting of those draws and of their inputs. That is the coefficient of the event
//! that the cells which the inputs pick hold the states which were drawn.

use dashu_ratio::RBig;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Event;
use super::coefficient::Coefficient;
use crate::context::Context;
use crate::couple;
use crate::error::{Error, Kind, Magnitude, Result, listing};
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows, Scope, UNIT};
use crate::job::{Job, Target};
use crate::limits;
use crate::model::Model;
use crate::planner::Plan;
use crate::query::{Numbers, Question, solve};
use crate::syntax::VarId;
use crate::value::Value;
use crate::wide::Wide;

/// A query's mean as a ratio of two sums over the same monomials. A monomial is the product
/// of the probabilities of one event from each block.
pub struct Expansion {
    /// The tables that the query reads in several worlds, each with its rows. Each is one
    /// more block, after those that were given.
    pub crossed: Vec<(usize, Numbers)>,
    /// Each block's events. The first is empty, and so certain.
    pub events: Vec<Vec<Event>>,
    /// For each monomial, the place of its event in each block.
    pub monomials: Vec<u32>,
    /// For each monomial: its coefficient in the numerator, that in the denominator, and the
    /// first as it would be if nothing cancelled.
    pub coefficients: Numbers,
    /// Two values that the ratio cannot pass, whatever the probabilities.
    pub range: Numbers,
    /// The mean is the ratio plus this, which would otherwise cost floats their digits.
    pub offset: RBig,
}

/// The most cases or table entries, and the longest run in floats, that are quick in fractions.
const FEW_CASES: usize = 1 << 14;
const FEW_SECONDS: f64 = 0.01;

/// Expands the mean of `text`, leaving free the tables in `blocks` and those that it
/// crosses. With `violation`, the text is an event, and the mean is that of its failing. With
/// `exact`, the numbers are fractions wherever they are rational and that is quick.
pub fn expand(
    model: &Model,
    text: &str,
    given: Option<&str>,
    blocks: &[Vec<usize>],
    violation: bool,
    exact: bool,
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
            crossed.push((var.index(), entries(&draw.rows, exact)?));
        }
    }
    let uniform = with_uniform_draws(graph, &block_of);
    let job = Job { graph: &uniform, ..job };
    let mut expander = Expander {
        model,
        context,
        graph,
        job,
        block_of,
        events: vec![IndexSet::from_iter([Event::new()]); blocks.len() + crossed.len()],
    };
    let mut offset = RBig::ZERO;
    let mut terms = vec![(UNIT, vec![Value::ONE])];
    for (k, term) in request.terms.iter().enumerate() {
        let centre =
            if violation || k < request.checks { RBig::ZERO } else { centre(&term.values) };
        let value = |x: &Value| match x.exact() {
            _ if x.is_fault() => x.clone(),
            _ if k < request.checks => Value::ZERO,
            Some(x) if violation => Value::unbounded(RBig::ONE - x),
            Some(x) => Value::unbounded(x - &centre),
            None => x.clone(),
        };
        terms.push((term.node(), term.values.iter().map(value).collect()));
        offset += centre;
    }
    let (monomials, coefficients, range) = match exact && expander.suits_fractions(&terms) {
        true => expander.polynomial::<RBig>(&terms)?,
        false => expander.polynomial::<Wide>(&terms)?,
    };
    let events = expander.events.into_iter().map(Vec::from_iter).collect::<Vec<_>>();
    // Python holds each cell of an event as a tuple, and each event several times.
    let bytes = events.iter().flatten().map(|event| 400 + 100 * event.len()).sum::<usize>();
    context.monitor.reserve(bytes as f64, "the query's events")?;
    Ok(Expansion { crossed, events, monomials, coefficients, range, offset })
}

/// A table's entries.
fn entries(rows: &Rows, exact: bool) -> Result<Numbers> {
    let count = rows.count() * rows.states();
    if exact && rows.is_rational() && count <= FEW_CASES {
        return RBig::numbers(rows.values().iter().filter_map(Value::exact).collect());
    }
    Wide::numbers((0..count).map(|entry| rows.wide(entry)).collect())
}

/// The number nearest to 0 in the span of some rational values. Otherwise 0.
fn centre(values: &[Value]) -> RBig {
    let numbers = values.iter().filter(|x| !x.is_fault()).map(Value::exact);
    let numbers = numbers.collect::<Option<Vec<_>>>().unwrap_or_default();
    match (numbers.iter().min(), numbers.iter().max()) {
        (Some(least), Some(most)) => RBig::ZERO.clamp(least.clone(), most.clone()),
        _ => RBig::ZERO,
    }
}

/// The same graph, node for node, with a uniform draw for each draw of a free variable.
fn with_uniform_draws(graph: &Graph, free: &FxHashMap<VarId, usize>) -> Graph {
    let mut uniform = Graph::new();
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
        uniform.add(node, states);
    }
    uniform
}

/// A node, and the query's value in each of its states.
type ValuedNode = (NodeId, Vec<Value>);

/// The coefficients of each monomial so far.
type Monomials<S> = IndexMap<Vec<u32>, [S; 3], FxBuildHasher>;

/// What the terms of one query share.
struct Expander<'a> {
    model: &'a Model,
    context: Context<'a>,
    graph: &'a Graph,
    /// The query's job, on the graph with uniform draws.
    job: Job<'a>,
    block_of: FxHashMap<VarId, usize>,
    events: Vec<IndexSet<Event, FxBuildHasher>>,
}

impl<'a> Expander<'a> {
    fn suits_fractions(&self, terms: &[ValuedNode]) -> bool {
        let cases = |term| self.graph.cells(&Vec::from_iter(self.free_draws(&target(term)).1));
        let is_rational = |x: &Value| x.is_rational() || x.is_fault();
        terms.iter().all(|(_, values)| values.iter().all(is_rational))
            && terms.iter().map(cases).fold(0, usize::saturating_add) <= FEW_CASES
            && solve::refuse_irrational(self.model, self.job).is_ok()
            && Plan::new::<f64>(self.job, self.context)
                .is_ok_and(|plan| plan.summary().1.seconds <= FEW_SECONDS)
    }

    /// The monomials, their coefficients and the range. The first term is the denominator.
    fn polynomial<S: Coefficient>(
        &mut self,
        terms: &[ValuedNode],
    ) -> Result<(Vec<u32>, Numbers, Numbers)> {
        let mut monomials = Monomials::<S>::default();
        if self.add(&terms[0], true, &mut monomials)?.is_none() {
            return Err(Kind::ImpossibleEvidence.into());
        }
        let mut range = [S::nothing(), S::nothing()];
        for term in &terms[1..] {
            if let Some([low, high]) = self.add(term, false, &mut monomials)? {
                range = [range[0].plus(&low), range[1].plus(&high)];
            }
        }
        let (ids, coefficients): (Vec<_>, Vec<_>) = monomials.into_iter().unzip();
        Ok((ids.concat(), S::numbers(coefficients.into_flattened())?, S::numbers(range.into())?))
    }

    /// The free draws that a target or the evidence reads, and those nodes with their inputs.
    fn free_draws(
        &self,
        targets: &[Target],
    ) -> (Vec<(NodeId, &'a Draw)>, IndexSet<NodeId, FxBuildHasher>) {
        let mut draws = self.graph.draws(&Job { graph: self.graph, targets, ..self.job }.nodes());
        draws.retain(|(_, draw)| self.block_of.contains_key(&draw.noise.variable));
        let read = draws.iter().flat_map(|(node, draw)| draw.inputs.iter().chain([node]));
        let by = read.copied().collect();
        (draws, by)
    }

    /// Adds a term's mean to the numerator or the denominator. Gives the least and the greatest
    /// value that occur, or None if nothing agrees with the evidence.
    fn add<S: Coefficient>(
        &mut self,
        term: &ValuedNode,
        is_denominator: bool,
        monomials: &mut Monomials<S>,
    ) -> Result<Option<[S; 2]>> {
        let (graph, targets) = (self.graph, &target(term));
        let (draws, by) = self.free_draws(targets);
        let axes = Vec::from_iter(by.iter().copied());
        self.refuse_large(&axes, &draws)?;

        let tally = S::tally(Job { by: &axes, targets, ..self.job }, self.context)?;
        let number = |x: &Value| S::from_value(x).unwrap_or_else(S::nothing);
        let values = Vec::from_iter(term.1.iter().map(number));
        // The uniform draws' own probability is no part of a coefficient.
        let settings: i64 = draws.iter().map(|&(node, _)| graph.size(node) as i64).product();
        let unit = number(&settings.into()).over(&S::total(tally.mass.iter().cloned()));
        let (mut at, mut event) = (vec![0; axes.len()], Event::new());
        let mut occurs = vec![false; values.len()];
        for (cell, weights) in tally.weights.chunks(values.len()).enumerate() {
            self.context.monitor.tick(cell)?;
            if tally.mass[cell].is_nothing() {
                continue;
            }
            let mut rest = cell;
            for (state, &node) in at.iter_mut().zip(&axes).rev() {
                (*state, rest) = (rest % graph.size(node), rest / graph.size(node));
            }
            let state_of = |node| at[by.get_index_of(&node).unwrap_or_default()];
            if !drawn_event(graph, &draws, state_of, &mut event) {
                continue;
            }
            let (mut sum, mut size) = (S::nothing(), S::nothing());
            for (state, weight) in weights.iter().enumerate().filter(|(_, w)| !w.is_nothing()) {
                if let Value::Fault(error) = &term.1[state] {
                    return Err(Error::clone(error));
                }
                occurs[state] = true;
                let part = values[state].scaled(weight).scaled(&unit);
                (sum, size) = (sum.plus(&part), size.plus(&part.size()));
            }
            if !size.is_nothing() {
                let monomial = self.monomial(&event);
                let [numerator, denominator, whole] =
                    monomials.entry(monomial).or_insert_with(|| [(); 3].map(|()| S::nothing()));
                if is_denominator {
                    *denominator = denominator.plus(&sum);
                } else {
                    (*numerator, *whole) = (numerator.plus(&sum), whole.plus(&size));
                }
            }
        }
        let found = || values.iter().zip(&occurs).filter(|(_, occurs)| **occurs).map(|(x, _)| x);
        let ends = found().min_by(|a, b| a.order(b)).zip(found().max_by(|a, b| a.order(b)));
        Ok(ends.map(|(low, high)| [low.clone(), high.clone()]))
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

/// Asks the engines for every state of a term, however rare.
fn target((node, values): &ValuedNode) -> [Target; 1] {
    [Target { needs_tiny_weights: true, node: *node, wanted: vec![true; values.len()] }]
}

/// Writes the event that the draws show. False if it has a state of probability 0, or two
/// states in one cell.
fn drawn_event(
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
