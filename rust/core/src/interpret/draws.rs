//! What a draw means: one uniform noise, shared by all worlds, cut in the order of a row.
//!
//! A draw that one world reads is a node with the row as its distribution. Its copy in another
//! world is a node too, distributed as it is given the earlier ones: the noise is then known to lie
//! in their intervals, which the new row cuts again.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::network::{Network, Set, Term};
use crate::error::{Kind, Result};
use crate::options::Coupling;
use crate::syntax::VarId;
use crate::value::{Comparison, Operator, Value};

/// The longest range that is listed.
const LONGEST: i128 = 1 << 20;

/// Distinct outcomes with their probabilities, in the order in which they cut the noise.
pub type Row = Vec<(Value, Value)>;

/// The rows that a draw takes, by the values of its inputs.
struct Law {
    /// A place in `inputs` and `rows`.
    pick: Rc<Term>,
    inputs: Set<Vec<Option<Value>>>,
    /// None where the draw is undefined.
    rows: Vec<Option<Row>>,
}

/// A draw as one world reads it.
struct Reading {
    inputs: Vec<Rc<Term>>,
    law: Law,
    outcome: Rc<Term>,
}

/// The text that a draw stands in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Equation(VarId),
    /// A query, by its number.
    Query(usize),
}

/// The draws so far, each by its text and its number there.
#[derive(Default)]
pub struct Draws(FxHashMap<(Owner, usize), Vec<Reading>>);

impl Draws {
    /// The outcome of a draw whose row is a function of `inputs`.
    pub fn read(
        &mut self,
        network: &mut Network,
        noise: (Owner, usize),
        coupling: Coupling,
        inputs: Vec<Rc<Term>>,
        mut row_of: impl FnMut(&[&Value]) -> Option<Row>,
    ) -> Result<Rc<Term>> {
        let readings = self.0.entry(noise).or_default();
        if let Some(same) = readings.iter().find(|reading| reading.inputs == inputs) {
            return Ok(same.outcome.clone());
        }
        let law = Law::new(network, &inputs, |values| {
            row_of(&values.iter().map(Option::as_ref).collect::<Option<Vec<_>>>()?)
        })?;
        let outcome = match &readings[..] {
            [] => law.node(network),
            earlier => law.given(network, earlier, coupling)?.node(network),
        };
        readings.push(Reading { inputs, law, outcome: outcome.clone() });
        Ok(outcome)
    }
}

impl Law {
    fn new(
        network: &mut Network,
        terms: &[Rc<Term>],
        mut row_of: impl FnMut(&[Option<Value>]) -> Option<Row>,
    ) -> Result<Self> {
        let mut inputs = Set::<Vec<_>>::default();
        let pick = network.tabulate(terms, |values| {
            let (place, _) =
                inputs.insert_full(values.iter().map(|value| value.cloned()).collect());
            Some((place as i64).into())
        })?;
        let mut rows = Vec::new();
        for values in &inputs {
            let mut row = row_of(values);
            network.spend(4 + 2 * row.as_ref().map_or(0, Vec::len))?;
            row.iter_mut().for_each(|row| row.retain(|(_, p)| p != &Value::ZERO));
            rows.push(row);
        }
        Ok(Self { pick, inputs, rows })
    }

    fn node(&self, network: &mut Network) -> Rc<Term> {
        let mut outcomes = Set::default();
        let mut state = |outcome: Option<&Value>| outcomes.insert_full(outcome.cloned()).0;
        let numbered = |row: &Option<Row>| match row {
            Some(row) => row.iter().map(|(outcome, p)| (state(Some(outcome)), p.clone())).collect(),
            None => vec![(state(None), Value::ONE)],
        };
        let rows = self.rows.iter().map(numbered).collect();
        let picks = self.pick.values.iter().map(place).collect();
        network.add(&self.pick.scope, picks, rows, outcomes.into_iter().collect())
    }

    /// This law among the units in which other worlds' readings had each of their outcomes.
    fn given(
        &self,
        network: &mut Network,
        earlier: &[Reading],
        coupling: Coupling,
    ) -> Result<Self> {
        if coupling == Coupling::Gumbel && earlier.len() > 1 {
            return Err(Kind::InterpreterUndefined.into());
        }
        let longest = |law: &Self| law.rows.iter().flatten().map(Vec::len).max().unwrap_or(1);
        let (mut terms, mut cases, mut cuts) = (vec![self.pick.clone()], self.rows.len(), 0);
        for Reading { law, outcome, .. } in earlier {
            terms.extend([law.pick.clone(), outcome.clone()]);
            cases = cases.saturating_mul(law.rows.len()).saturating_mul(longest(law));
            cuts += longest(law);
        }
        let each = if coupling == Coupling::Gumbel { 8 * longest(self) } else { 1 };
        network.spend(cases.saturating_mul(cuts + longest(self)).saturating_mul(each))?;

        Self::new(network, &terms, |values| {
            let own = place(&values[0]);
            let row = self.rows[own].as_ref()?;
            let mut noise = [Value::ZERO, Value::ONE];
            for (Reading { law, .. }, values) in earlier.iter().zip(values[1..].chunks(2)) {
                let other = place(&values[0]);
                let is_seen = |(outcome, _): &(Value, _)| Some(outcome) == values[1].as_ref();
                // A reading that is undefined, or cannot be as it is supposed to be, tells nothing.
                let Some(other_row) = &law.rows[other] else { continue };
                let Some(seen) = other_row.iter().position(is_seen) else { continue };
                if self.inputs[own] == law.inputs[other] {
                    return Some(vec![(other_row[seen].0.clone(), Value::ONE)]);
                }
                match coupling {
                    Coupling::Monotone => {
                        let known = overlap(&noise, &intervals(other_row)?[seen])?;
                        noise = known.unwrap_or(noise);
                    }
                    Coupling::Independent => {}
                    Coupling::Gumbel => return super::gumbel::given(row, other_row, seen),
                }
            }
            if coupling == Coupling::Monotone { within(row, &noise) } else { Some(row.clone()) }
        })
    }
}

/// A term's value that is a place in a list.
fn place(value: &Option<Value>) -> usize {
    value.as_ref().and_then(Value::integer).expect("a place is a whole number") as usize
}

/// Each outcome's interval of the noise. Irrational ends are not rounded.
pub fn intervals<T>(row: &[(T, Value)]) -> Option<Vec<[Value; 2]>> {
    let mut low = Value::ZERO;
    let interval = |(at, (_, p)): (usize, &(T, Value))| {
        let high =
            if at + 1 == row.len() { Value::ONE } else { Operator::Add.apply(&low, p).ok()? };
        Some([std::mem::replace(&mut low, high.clone()), high])
    };
    row.iter().enumerate().map(interval).collect()
}

/// The interval that two share, if they share one.
fn overlap([a, b]: &[Value; 2], [c, d]: &[Value; 2]) -> Option<Option<[Value; 2]>> {
    let (start, end) = (if is_less(a, c)? { c } else { a }, if is_less(d, b)? { d } else { b });
    Some(is_less(start, end)?.then(|| [start.clone(), end.clone()]))
}

/// A row's distribution, given that the noise lies in an interval.
fn within(row: &Row, noise: &[Value; 2]) -> Option<Row> {
    let width = |[low, high]: &[Value; 2]| Operator::Subtract.apply(high, low).ok();
    let (whole, mut shares) = (width(noise)?, Row::new());
    for ((outcome, _), interval) in row.iter().zip(&intervals(row)?) {
        if let Some(part) = overlap(interval, noise)? {
            shares.push((outcome.clone(), Operator::Divide.apply(&width(&part)?, &whole).ok()?));
        }
    }
    Some(shares)
}

pub fn is_less(a: &Value, b: &Value) -> Option<bool> {
    Comparison::Less.holds(a, b).ok()
}

/// Noise below `p` gives 1.
pub fn bernoulli(p: &Value) -> Option<Row> {
    let rest = Operator::Subtract.apply(&Value::ONE, p).ok()?;
    let is_valid = !is_less(p, &Value::ZERO)? && !is_less(&rest, &Value::ZERO)?;
    is_valid.then(|| vec![(Value::ONE, p.clone()), (Value::ZERO, rest)])
}

/// Outcomes 0, 1 and so on, with these probabilities divided by their sum.
pub fn categorical(weights: &[&Value]) -> Option<Row> {
    let add = |sum, &p: &&Value| match is_less(p, &Value::ZERO)? {
        true => None,
        false => Operator::Add.apply(&sum, p).ok(),
    };
    let sum = weights.iter().try_fold(Value::ZERO, add)?;
    let share = |(k, p): (i64, &&Value)| match sum == Value::ONE {
        true => Some((k.into(), (*p).clone())),
        false => Some((k.into(), Operator::Divide.apply(p, &sum).ok()?)),
    };
    (0..).zip(weights).map(share).collect()
}

/// The members of `range(start, stop, step)`, all alike.
pub fn uniform(ends: &[&Value]) -> Option<Row> {
    let whole = |at: usize| ends[at].integer().map(i128::from);
    let (start, stop, step) = (whole(0)?, whole(1)?, whole(2)?);
    let length = (stop - start + step - step.signum()).checked_div(step)?;
    let member = |k| (((start + k * step) as i64).into(), Value::Small(1, length as i64));
    (1..=LONGEST).contains(&length).then(|| (0..length).map(member).collect())
}
