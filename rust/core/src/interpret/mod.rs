//! The plain interpreter: a second way to the numbers, for `verify`.
//!
//! It shares the parser and the arithmetic of single values with the product, and nothing of
//! `lower`, the planner or the engines. What a draw means is written here afresh.
//!
//! ```text
//! equations, draws → network → walk | contract → means
//! ```
//!
//! The equations become a twin network (Balke and Pearl, 1994): a Bayesian network with a copy
//! of each variable for each world in which its inputs differ. That is summed by whichever of
//! two methods is expected to be quicker. Both know their cost before they start.

mod circuit;
mod contract;
mod draws;
mod equations;
mod families;
mod gumbel;
mod network;
mod number;
mod resample;
mod walk;

use dashu_ratio::RBig;
use rayon::prelude::*;

use crate::context::Context;
use crate::error::{Kind, Result, Within};
use crate::model::{Model, Switch};
use crate::options::Method;
use crate::query::Question;
use crate::value::{Operator, Value};
use crate::wide::Wide;
use contract::Contraction;
use equations::Interpreter;
use network::Network;
use number::{Number, fraction};
use walk::Walk;

/// The steps of building a network that take about a second, and the most that may be taken.
const STEPS_PER_SECOND: f64 = 1e7;
const MOST_STEPS: f64 = 1e7;

/// Floats may have underflowed on the way to a probability or a mean below this.
const TINY: f64 = 1e-140;

/// The mean of `outcome` given each of some events, at each setting of the switches.
///
/// The settings change fastest, and among them the last switch. Without `exact`, a mean is an
/// exact value of the outcome plus a rounded mean distance from it, so a large offset costs no
/// digits. It is refused at once if it is expected to take over `seconds` on one core.
pub fn interpret(
    model: &Model,
    outcome: &str,
    events: &[String],
    switches: &[Switch],
    seconds: f64,
    context: Context,
) -> Result<Vec<RBig>> {
    let steps = (seconds * STEPS_PER_SECOND).min(MOST_STEPS) as usize;
    let mut interpreter = Interpreter::new(model, switches, steps, context);
    let mut term = |text: &str| interpreter.query(&model.parse_query(text, switches)?);
    let outcome = term(outcome)?;
    let events = events.iter().map(|text| term(text)).collect::<Result<Vec<_>>>()?;

    // One node says which of the events hold, as a string of 0s and 1s.
    let mut network = interpreter.network;
    let which = network.tabulate(&events, |holds| {
        let digit =
            |value: &Option<&Value>| value.map(|v| if v == &Value::ZERO { '0' } else { '1' });
        Some(Value::Text(holds.iter().map(digit).collect::<Option<String>>()?.into()))
    })?;
    let (which, outcome) = (network.name(&which), network.name(&outcome));
    let kept: Vec<_> = (0..switches.len()).chain([which.scope[0], outcome.scope[0]]).collect();
    let table = Means { which: &which.values, outcome: &outcome.values, events: events.len() };

    if context.options.exact {
        return table.read(&joint::<RBig>(&network, &kept, seconds, context)?);
    }
    let masses = joint::<f64>(&network, &kept, seconds, context)?;
    if table.is_clear_of_underflow(&masses) {
        return table.read(&masses.into_iter().map(Wide::from).collect::<Vec<_>>());
    }
    table.read(&joint::<Wide>(&network, &kept, seconds, context)?)
}

/// The joint distribution of the `kept` nodes. `method=` may choose how it is summed.
fn joint<N: Number>(
    network: &Network,
    kept: &[usize],
    seconds: f64,
    context: Context,
) -> Result<Vec<N>> {
    let allows = |method| context.options.method.is_none_or(|chosen| chosen == method);
    let nodes = network.ancestors(kept);
    let cost = N::cost(nodes.iter().filter(|&&node| network.nodes[node].is_random()).count());
    let contraction = match allows(Method::Eliminate) {
        true => Contraction::plan(network, &nodes, kept, cost, seconds)?,
        false => None,
    };
    let to_beat = contraction.as_ref().map_or(seconds, |plan| plan.seconds);
    if allows(Method::Enumerate)
        && let Some(walk) = Walk::plan(network, &nodes, kept, cost, to_beat)?
    {
        return walk.run(context);
    }
    contraction.ok_or(Kind::InterpreterTooSlow)?.run(network, &nodes, kept)
}

/// The layout of a joint: by setting, then by which events hold, then by outcome.
struct Means<'a> {
    which: &'a [Option<Value>],
    outcome: &'a [Option<Value>],
    events: usize,
}

impl Means<'_> {
    /// The mass of each outcome together with an event, for each event and setting.
    fn laws<N: Number>(&self, joint: &[N]) -> Vec<Vec<N>> {
        let width = self.outcome.len();
        let law = |event: usize, setting: &[N]| {
            let mut law = vec![N::zero(); width];
            for (which, masses) in self.which.iter().zip(setting.chunks(width)) {
                if which.as_ref().and_then(Value::text).is_some_and(|t| &t[event..=event] == "1") {
                    law.iter_mut().zip(masses).for_each(|(sum, mass)| *sum = sum.plus(mass));
                }
            }
            law
        };
        let settings = || joint.chunks(self.which.len() * width);
        (0..self.events).flat_map(|event| settings().map(move |each| law(event, each))).collect()
    }

    /// Whether every event has mass, and one of them has it on two outcomes.
    fn is_clear_of_underflow(&self, joint: &[f64]) -> bool {
        let seen = |law: &Vec<f64>| law.iter().filter(|&&mass| mass > TINY).count();
        let counts: Vec<_> = self.laws(joint).iter().map(seen).collect();
        !counts.contains(&0) && (self.outcome.len() == 1 || counts.iter().any(|&count| count > 1))
    }

    fn read<N: Number>(&self, joint: &[N]) -> Result<Vec<RBig>> {
        let width = self.outcome.len();
        let is_undefined = |cell: usize| self.which[cell / width % self.which.len()].is_none();
        if joint.iter().enumerate().any(|(cell, mass)| is_undefined(cell) && !mass.is_zero()) {
            return Err(Kind::InterpreterUndefined.into());
        }
        let likeliest = |a: usize, b: usize| if joint[b].exceeds(&joint[a]) { b } else { a };
        let usual =
            (0..joint.len()).reduce(likeliest).and_then(|k| self.outcome[k % width].as_ref());
        let values: Vec<_> = self.outcome.iter().map(|v| measured(v.as_ref()?, usual)).collect();
        let mean = |law: &Vec<N>| {
            let likeliest =
                (0..width).reduce(|a, b| if law[b].exceeds(&law[a]) { b } else { a })?;
            let origin = values[likeliest].as_ref()?;
            let (mut total, mut distance) = (N::zero(), N::zero());
            for (value, mass) in values.iter().zip(law).filter(|(_, mass)| !mass.is_zero()) {
                total = total.plus(mass);
                distance = distance.plus(&N::of_fraction(&(value.as_ref()? - origin)).times(mass));
            }
            (!total.is_zero()).then(|| origin + distance.over(&total))
        };
        let means: Option<_> = self.laws(joint).iter().map(mean).collect();
        Ok(means.ok_or(Kind::InterpreterUndefined)?)
    }
}

/// A value as a fraction. One that is near the `usual` value is measured from that, since
/// rounding two irrational values would lose their difference.
fn measured(value: &Value, usual: Option<&Value>) -> Option<RBig> {
    let from_usual = |usual: &Value| {
        let gap = Operator::Subtract.apply(value, usual).ok()?;
        let is_near = (gap.wide()? / value.wide()?).to_f64().abs() < 1e-3;
        is_near.then(|| Some(fraction(usual)? + fraction(&gap)?))?
    };
    let is_rounded = |usual: &&Value| !(usual.is_rational() && value.is_rational());
    usual.filter(is_rounded).and_then(from_usual).or_else(|| fraction(value))
}

/// An expression over one name, at each of its `values`.
pub fn evaluate(text: &str, switch: Switch, context: Context) -> Result<Vec<f64>> {
    const CHUNK: usize = 4096;
    let model = &Model::new(Vec::new(), Vec::new(), Vec::new(), context.monitor)?;
    let formula = model.parse_query(text, std::slice::from_ref(&switch))?;
    if formula.resamples() {
        return Err(Kind::ResampleInOutcome.into());
    }
    let (name, values) = &switch;
    // The interpreter keeps no reasons, and a query for the one value gives them.
    let refusal = |value: &Value| {
        let alone = vec![(name.clone(), vec![value.clone()])];
        let asked = Question::mean(model, text, false, alone, None);
        let error = asked.and_then(|question| question.answer(model, context)).err();
        let error = error.unwrap_or(Kind::InterpreterUndefined.into());
        error.at(Within::Point(vec![(name[..].into(), value.into())]))
    };
    let chunk = |values: &[Value]| {
        let switches = [(name.clone(), values.to_vec())];
        let term = Interpreter::new(model, &switches, usize::MAX, context).query(&formula)?;
        let number = |(value, result): (_, &Option<Value>)| {
            let number = result.as_ref().and_then(Value::wide).map(Wide::to_f64);
            number.filter(|x| x.is_finite()).ok_or_else(|| refusal(value))
        };
        // A constant has one value for all.
        values.iter().zip(term.values.iter().cycle()).map(number).collect::<Result<Vec<_>>>()
    };
    let chunks: Vec<_> =
        context.monitor.run(context.options.threads, 1e-7 * values.len() as f64, |parallel| {
            Ok(if parallel {
                values.par_chunks(CHUNK).map(chunk).collect()
            } else {
                values.chunks(CHUNK).map(chunk).collect()
            })
        })?;
    Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
