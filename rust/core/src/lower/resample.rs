//! `resample(e, c1, c2, ...)`: a fresh draw from the distribution of `e` given the `c`s.
//!
//! That distribution is the answer to a smaller query on the graph as it stands. So the lowering
//! pauses, has an engine compute it, and goes on with an ordinary draw that has those rows. This
//! gives the randomised interventions of VanderWeele, Vansteelandt and Robins (2014), "Effect
//! decomposition in the presence of an exposure-induced mediator-outcome confounder".

use rustc_hash::FxHashMap;

use super::{Lowering, Place, Term};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::graph::{Node, NodeId, Noise, Scope, UNIT};
use crate::grid;
use crate::job::{Job, Target};
use crate::model::Model;
use crate::value::{Comparison, Operator, Value};

/// Gives the weights of a job's one target, as values of the language.
pub type Solver = fn(&Model, Job, Context) -> Result<Vec<Value>>;

pub struct Resampling<'a> {
    solve: Solver,
    context: Context<'a>,
    /// The joint distributions computed so far, each over its nodes.
    pub(super) joints: FxHashMap<Scope, Vec<Value>>,
    /// The refusal for a gradient, if a group is empty only at these values of the parameters.
    no_derivative: Option<Error>,
}

impl Resampling<'_> {
    /// Forgets what was found, for a query that is lowered again.
    pub(super) fn forget(&mut self) {
        self.joints.clear();
        self.no_derivative = None;
    }
}

impl<'a> Lowering<'a> {
    /// Lets the query resample. It must come before any evidence, which is then not folded in.
    pub fn allow_resampling(&mut self, solve: Solver, context: Context<'a>) {
        let joints = FxHashMap::default();
        self.resampling = Some(Resampling { solve, context, joints, no_derivative: None });
    }

    /// Refuses a gradient that would need the distribution within an empty group.
    pub fn refuse_empty_groups(&self) -> Result<()> {
        self.resampling.as_ref().and_then(|r| r.no_derivative.clone()).map_or(Ok(()), Err)
    }

    pub(super) fn resample(
        &mut self,
        noise: Noise,
        subject: &Term,
        conditions: &[Term],
        place: Place,
    ) -> Result<Term> {
        if self.resampling.is_none() {
            return Err(self.algebra(place).locator.locate(Kind::ResampleInBounds));
        }
        let subject = self.algebra(place).settle(subject)?;
        let groups = conditions.iter().map(|condition| self.groups(condition, place));
        let groups = groups.collect::<Result<Vec<_>>>()?;
        // A switch is no part of the population: each of its settings has a distribution of its own.
        let read = self.graph.ancestors(groups.iter().chain([&subject]).map(Term::node));
        let switches = read.into_iter().filter(|&node| matches!(self.graph[node], Node::Switch(_)));
        let mut inputs: Scope =
            switches.chain(groups.iter().flat_map(|g| g.scope.clone())).collect();
        inputs.sort_unstable();
        inputs.dedup();

        let mut drawn = subject.clone();
        if subject.constant().is_none() && !inputs.contains(&subject.node()) {
            let axes: Scope = inputs.iter().copied().chain([subject.node()]).collect();
            let mut entries = self.joint(axes, place)?;
            for row in entries.chunks_mut(subject.values.len()) {
                self.monitor.check()?;
                self.divide_by_mass(row, place)?;
            }
            drawn = self.fold_draw(noise, inputs, entries, subject.values);
        }
        groups.iter().try_fold(drawn, |drawn, group| self.algebra(place).unless(group, drawn))
    }

    /// A condition on one node, with a state for each set of values that are equal. Irrational and
    /// symbolic numbers may be so without being written alike.
    fn groups(&mut self, condition: &Term, place: Place) -> Result<Term> {
        let mut algebra = self.algebra(place);
        let term = algebra.settle(condition)?;
        if !term.values.iter().any(|x| matches!(x, Value::Real(_) | Value::Symbolic(_))) {
            return Ok(term);
        }
        let mut values = term.values.to_vec();
        let at_point: Vec<_> = values.iter().map(Value::concrete).collect();
        let mut rising = algebra.listing_order(&Vec::from_iter(&at_point))?;
        rising.retain(|&state| at_point[state].wide().is_some());
        for pair in rising.windows(2) {
            let (low, high) = (&values[pair[0]], &values[pair[1]]);
            // Both are asked, so that a sweep knows that it relies on this order.
            let holds = |c: Comparison| c.holds(low, high).map_err(|e| algebra.locator.locate(e));
            if !holds(Comparison::Less)? && holds(Comparison::Equal)? {
                values[pair[1]] = low.clone();
            }
        }
        algebra.settle(&Term { scope: term.scope, values: values.into_iter().collect() })
    }

    /// A table over `axes` that, at each setting of the switches among them, is in proportion to
    /// the joint distribution of the others.
    fn joint(&mut self, axes: Scope, place: Place) -> Result<Vec<Value>> {
        let cells = self.graph.cells(&axes);
        self.algebra(place).spend(cells)?;
        let resampling = self.resampling.as_mut().expect("the caller has checked");
        if let Some(joint) = resampling.joints.get(&axes) {
            return Ok(joint.clone());
        }
        // Only a target may read a switch, so the nodes that do are joined into one.
        let graph = &mut self.graph;
        let is_switch = |node: &NodeId| matches!(graph[*node], Node::Switch(_));
        let (switches, random): (Scope, Scope) = axes.iter().copied().partition(is_switch);
        let (switched, by): (Scope, Scope) =
            random.into_iter().partition(|&node| graph.ancestors([node]).iter().any(is_switch));
        let states = graph.cells(&switched);
        let node = match switched[..] {
            [] => UNIT,
            [one] => one,
            _ => {
                let table = (0..states as u32).collect();
                graph.add(Node::Map { inputs: switched.clone(), table }, states)
            }
        };
        let targets = &[Target { node, wanted: vec![true; states], needs_tiny_weights: true }];
        let job = Job { graph, evidence: &[], switches: &switches, by: &by, targets };
        let weights = (resampling.solve)(self.model, job, resampling.context)?;

        let solved = [&switches[..], &by, &switched].concat();
        let places = grid::project(&axes, &solved, |node| graph.size(node));
        let joint: Vec<_> = places.into_iter().map(|cell| weights[cell].clone()).collect();
        resampling.joints.insert(axes, joint.clone());
        Ok(joint)
    }

    /// Turns the weights of one group into its distribution.
    fn divide_by_mass(&mut self, row: &mut [Value], place: Place) -> Result<()> {
        let mass = row.iter().try_fold(Value::ZERO, |sum, p| Operator::Add.apply(&sum, p))?;
        if !Comparison::Equal.holds(&mass, &Value::ZERO)? {
            return row
                .iter_mut()
                .try_for_each(|p| Operator::Divide.apply(p, &mass).map(|q| *p = q));
        }
        if mass != Value::ZERO {
            let refusal = self.algebra(place).locator.locate(Kind::EmptyGroupInGradient);
            self.resampling.iter_mut().for_each(|r| r.no_derivative = Some(refusal.clone()));
        }
        // No unit is in this group, so any distribution will do.
        row.fill(Value::ZERO);
        row[0] = Value::ONE;
        Ok(())
    }
}
