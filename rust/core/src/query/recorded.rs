//! Reading a question with symbolic parameters, centred as a query at each point would be.
//!
//! Whether [centring](super::centring) keeps digits depends on the point. So it is decided at
//! the recording's point, and the recording holds only where the same decision is right.

use super::question::{Form, Question};
use super::request::Request;
use super::{Reading, centring, solve};
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::job::{Job, Tally};
use crate::lower::Term;
use crate::model::Model;
use crate::options::Method;
use crate::value::{Comparison, Function, Operator, Outcome, Value};
use crate::weight::Scalar;
use crate::weight::polynomial::Polynomial;
use crate::wide::Wide;

/// A reading on the tape.
pub struct Recorded {
    pub reading: Reading<Polynomial>,
    pub method: Method,
    /// It is well centred only where the second of each pair is at least the first.
    pub conditions: Vec<[Polynomial; 2]>,
}

impl Question {
    /// It is refused as cancelling where only fractions would keep a mean's digits. With
    /// `is_trial`, it assumes that no state is all but sure, which saves a run in floats.
    pub(crate) fn record(
        &self,
        model: &Model,
        parameters: &[Value],
        context: Context,
        is_trial: bool,
        solve: impl FnOnce(Job) -> Result<(Vec<Tally<Polynomial>>, Method)>,
    ) -> Result<Recorded> {
        let (lowering, mut request) = self.lower_coupled(model, parameters, false, context)?;
        let is_nested = matches!(self.form, Form::Nested { .. });
        let asked = request.checks..request.terms.len();
        if is_nested || matches!(self.form, Form::Mean { is_event: false, .. }) {
            if is_nested || asked.len() > 1 {
                for k in asked.clone() {
                    let centre = large_offset(&request.terms[k])?;
                    centre.into_iter().for_each(|state| request.centre_on(k, state));
                }
            }
            if request.safe_size().is_some() || has_huge_symbols(&request.terms[asked.clone()])? {
                return Err(Kind::MeanCancels.into());
            }
        }
        // For each term that may be all but constant, whether it was centred for that.
        let mut watched = Vec::new();
        if is_nested || (asked.len() > 1 && has_both_signs(&request)) {
            let in_floats = |job| solve::in_floats(job, self.needs_every_cell(), context);
            let tallies = if is_trial { Vec::new() } else { in_floats(request.job(&lowering))?.0 };
            for k in asked {
                let term = &request.terms[k];
                let is_sure = |&state: &usize| {
                    let [weight, bound] =
                        weigh(term, &tallies[k], &[state], centring::ALL_BUT_SURE, |x| x);
                    (weight - bound).signed() > 0.0
                };
                let state = valued_states(term).into_iter().filter(|_| !is_trial).find(is_sure);
                state.into_iter().for_each(|state| request.centre_on(k, state));
                watched.push((k, state.is_some()));
            }
        }
        let (tallies, method) = solve(request.job(&lowering))?;
        let conditions = watched
            .into_iter()
            .flat_map(|(k, is_centred)| conditions(&request.terms[k], &tallies[k], is_centred));
        let conditions = conditions.collect();
        Ok(Recorded { reading: self.reading(&request, &lowering, &tallies)?, method, conditions })
    }
}

fn is_symbolic(value: &Value) -> bool {
    matches!(value, Value::Symbolic(_))
}

/// The greatest size among some numbers.
fn largest(mut numbers: impl Iterator<Item = Outcome>) -> Outcome {
    numbers.try_fold(Value::ZERO, |most, x| Operator::Max.apply(&most, &Function::Abs.apply(&x?)?))
}

/// A state to centre a symbolic term on, if its values are far larger than their range.
fn large_offset(term: &Term) -> Outcome<Option<usize>> {
    let Some(state) = term.values.iter().position(is_symbolic) else { return Ok(None) };
    if term.values.contains(&Value::ZERO) {
        return Ok(None);
    }
    let centre = &term.values[state];
    let numbers = term.values.iter().filter(|value| !value.is_fault());
    let range = largest(numbers.map(|value| Operator::Subtract.apply(value, centre)))?;
    let bound = Operator::Multiply.apply(&range, &Value::from(centring::LARGE as i64))?;
    let is_large = range == Value::ZERO
        || Comparison::Less.holds(&bound, &Function::Abs.apply(centre)?) == Ok(true);
    Ok(is_large.then_some(state))
}

/// Whether a symbolic value is so large that it may hide the steps between the others.
fn has_huge_symbols(terms: &[Term]) -> Outcome<bool> {
    let values = || terms.iter().flat_map(|term| term.values.iter());
    if values().filter(|&value| *value != Value::ZERO).count() < 2 {
        return Ok(false);
    }
    let size = largest(values().filter(|value| is_symbolic(value)).cloned().map(Ok))?;
    Ok(Comparison::Greater.holds(&size, &Value::from(centring::CANCELLING as i64)) != Ok(false))
}

/// Whether the parts of a mean may cancel. A symbolic value may have either sign.
fn has_both_signs(request: &Request) -> bool {
    let values = || request.terms[request.checks..].iter().flat_map(|term| term.values.iter());
    let signs = values().filter_map(Value::wide).map(Wide::signed);
    values().any(is_symbolic) || (signs.clone().any(|x| x < 0.0) && signs.clone().any(|x| x > 0.0))
}

/// The states of a term that add to its mean, unless it is a constant.
fn valued_states(term: &Term) -> Vec<usize> {
    let states = term.values.len();
    (0..states).filter(|&state| states > 1 && term.values[state] != Value::ZERO).collect()
}

/// The weight of some states over all settings of the switches, and a `share` of the whole.
fn weigh<S: Scalar>(
    term: &Term,
    tally: &Tally<S>,
    states: &[usize],
    share: f64,
    number: fn(Wide) -> S,
) -> [S; 2] {
    let cells = tally.weights.chunks(term.values.len());
    let share = share * (cells.len() / tally.mass.len()) as f64;
    let weight = S::total(cells.flat_map(|cell| states.iter().map(|&state| cell[state].clone())));
    [weight, S::total(tally.mass.iter().cloned()).scaled(&number(share.into()))]
}

/// What must hold for a term's centre to suit a point. One that was centred on its usual state
/// must seldom leave it. In any other, no state with a value may be all but sure.
fn conditions(term: &Term, tally: &Tally<Polynomial>, is_centred: bool) -> Vec<[Polynomial; 2]> {
    let weigh = |states: &[usize], share| weigh(term, tally, states, share, Polynomial::of_number);
    let (valued, sure) = (valued_states(term), centring::ALL_BUT_SURE);
    match is_centred {
        true => vec![weigh(&valued, 1.0 - sure)],
        false => valued.iter().map(|&state| weigh(&[state], sure)).collect(),
    }
}
