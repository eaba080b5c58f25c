//! From the engines' tallies to the numbers that were asked for.

use super::centring;
use super::question::{Form, Question};
use super::request::Request;
use crate::error::{Error, Kind, Result};

use crate::grid;
use crate::job::Tally;
use crate::lower::{Lowering, Term};
use crate::value::Value;
use crate::weight::Scalar;
use crate::wide::Wide;

/// Divisions between two looks at the monitor. One of long fractions takes milliseconds.
const DIVISIONS: usize = 64;

/// A column of a table: distinct values, and for each row a place among them.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The distinct values.
    pub values: Vec<Value>,
    /// Each row's value, by its place.
    pub codes: Vec<u32>,
}

pub(crate) struct Reading<S> {
    pub numbers: Vec<S>,
    /// What is still to be added to each number. Nested means keep a large offset apart, as
    /// their differences are wanted. It comes as a number, and as the value that it rounds.
    pub offset: Option<(S, Value)>,
    /// What each number is the probability of. For marginals, the columns follow one another.
    pub columns: Vec<Column>,
    /// The masses that the numbers were divided by, each with what it means if that is 0.
    pub divisors: Vec<(S, Option<usize>)>,
    /// The faults that have weight, with that weight.
    pub faults: Vec<(Error, S)>,
}

fn sum<'a, S: Scalar + 'a>(numbers: impl Iterator<Item = &'a S>) -> S {
    S::total(numbers.cloned())
}

/// The faults among a term's states, with their weights in a table that ends with those states.
pub(super) fn faults_of<S: Scalar>(
    term: &Term,
    weights: &[S],
    stride: usize,
) -> impl Iterator<Item = (Error, S)> {
    term.values.iter().enumerate().filter_map(move |(state, value)| {
        let Value::Fault(error) = value else { return None };
        let weight = sum(weights.chunks(stride).skip(state).step_by(term.values.len()).flatten());
        (!weight.is_nothing()).then(|| (Error::clone(error), weight))
    })
}

pub(super) fn read<S: Scalar>(
    question: &Question,
    request: &Request,
    lowering: &Lowering,
    tallies: &[Tally<S>],
) -> Result<Reading<S>> {
    let Lowering { graph, monitor, .. } = lowering;
    let all = || request.terms.iter().zip(tallies);
    let mass = &tallies[0].mass;
    let stride = |term: &Term| grid::stride(&request.cells, term.node(), |node| graph.size(node));
    let mut reading = Reading {
        numbers: Vec::new(),
        offset: None,
        columns: Vec::new(),
        divisors: vec![(sum(mass.iter()), None)],
        faults: Vec::new(),
    };
    reading.faults.extend(all().flat_map(|(term, tally)| faults_of(term, &tally.weights, 1)));
    reading.faults.extend(request.by.iter().flat_map(|term| faults_of(term, mass, stride(term))));
    let asked = || all().skip(request.checks);
    match &question.form {
        Form::Mean { .. } => reading.numbers = means(asked(), |_| true, number)?,
        Form::Nested { .. } => {
            reading.numbers = means(asked(), |_| true, number)?;
            for group in 0..2 {
                let within = |cell| request.is_in_group(cell, group);
                reading.numbers.extend(means(asked(), within, number)?);
                reading.divisors.push((
                    sum((0..mass.len()).filter(|&cell| within(cell)).map(|cell| &mass[cell])),
                    Some(group),
                ));
            }
        }
        Form::Joint(_) => {
            let faulty: Vec<_> = request.by.iter().filter(|term| term.has_fault()).collect();
            let is_defined = |cell: usize| {
                faulty
                    .iter()
                    .all(|term| !term.values[cell / stride(term) % term.values.len()].is_fault())
            };
            // A cell's number fits 32 bits, as `limits::JOINT` does.
            let is_listed =
                |&cell: &u32| !mass[cell as usize].is_nothing() && is_defined(cell as usize);
            let listed = || (0..mass.len() as u32).filter(is_listed);
            let row_bytes = 4 * (1 + request.by.len()) + size_of::<S>() + size_of::<f64>();
            let row_bytes = row_bytes + reading.divisors[0].0.digit_bytes();
            let bytes = listed().map(|cell| row_bytes + mass[cell as usize].digit_bytes());
            monitor.reserve(bytes.sum::<usize>() as f64, "the distribution")?;
            let cells: Vec<_> = listed().collect();
            reading.numbers.reserve_exact(cells.len());
            for some in cells.chunks(DIVISIONS) {
                monitor.check()?;
                let total = &reading.divisors[0].0;
                reading.numbers.extend(some.iter().map(|&cell| mass[cell as usize].over(total)));
            }
            for term in &request.by {
                monitor.check()?;
                let (stride, states) = (stride(term).max(1) as u32, term.values.len() as u32);
                let codes = cells.iter().map(|cell| cell / stride % states).collect();
                reading.columns.push(Column::new(&term.values, codes));
            }
        }
        Form::Marginals(_) => {
            for (term, Tally { mass, weights }) in asked() {
                let states: Vec<_> =
                    (0..weights.len()).filter(|&state| !term.values[state].is_fault()).collect();
                for some in states.chunks(DIVISIONS) {
                    let before = reading.numbers.len();
                    reading.numbers.extend(some.iter().map(|&state| weights[state].over(&mass[0])));
                    if before / DIVISIONS < reading.numbers.len() / DIVISIONS {
                        monitor.check()?;
                    }
                }
                reading.columns.push(Column::new(
                    &term.values,
                    states.into_iter().map(|state| state as u32).collect(),
                ));
            }
        }
    }
    if let Some(offset) = &request.offset {
        let value = number(&offset.value)?;
        match question.form {
            Form::Nested { .. } if offset.is_large => {
                reading.offset = Some((value, offset.value.clone()))
            }
            _ => reading.numbers.iter_mut().for_each(|mean| *mean = mean.plus(&value)),
        }
    }
    Ok(reading)
}

/// A term's value as a number. A fault counts as 0, as it is refused if it has any weight.
fn number<S: Scalar>(value: &Value) -> Result<S> {
    match value {
        Value::Fault(_) => Ok(S::nothing()),
        _ => {
            S::from_value(value).ok_or_else(|| Kind::IrrationalValue { value: value.into() }.into())
        }
    }
}

/// Whether floats may have lost the digits of a mean, or of a difference between nested means.
pub(super) fn has_cancelled(
    question: &Question,
    request: &Request,
    reading: &Reading<Wide>,
    tallies: &[Tally<Wide>],
) -> bool {
    let is_nested = match question.form {
        Form::Mean { is_event: false, .. } => false,
        Form::Nested { .. } => true,
        _ => return false,
    };
    let Some(safe) = centring::safe_size(&request.terms[request.checks..]) else { return false };
    // The means of the values' sizes, which is what rounding errors grow with.
    let sizes = |within: &dyn Fn(usize) -> bool| {
        let asked = request.terms.iter().zip(tallies).skip(request.checks);
        means(asked, within, |value| number(value).map(Wide::abs)).unwrap_or_default()
    };
    let exceeds = |size: Wide, limit: Wide| (size - limit).signed() > 0.0;
    let mut overall = sizes(&|_| true);
    if is_nested {
        overall.extend((0..2).flat_map(|group| sizes(&|cell| request.is_in_group(cell, group))));
        return overall.into_iter().any(|size| exceeds(size, safe));
    }
    let is_lost =
        |(size, mean): (Wide, &Wide)| exceeds(size, safe) && exceeds(size, mean.abs() * 1e3.into());
    overall.into_iter().zip(&reading.numbers).any(is_lost)
}

/// For each setting of the switches, the sum of the terms' means over the cells `within`.
fn means<'a, S: Scalar + 'a>(
    terms: impl Iterator<Item = (&'a Term, &'a Tally<S>)>,
    within: impl Fn(usize) -> bool,
    number: impl Fn(&Value) -> Result<S>,
) -> Result<Vec<S>> {
    let mut means = Vec::new();
    for (term, Tally { mass, weights }) in terms {
        let values = term.values.iter().map(&number).collect::<Result<Vec<S>>>()?;
        let cells = || (0..mass.len()).filter(|&cell| within(cell));
        let total = sum(cells().map(|cell| &mass[cell]));
        let settings = weights.chunks(mass.len() * values.len());
        means.resize(settings.len(), S::nothing());
        for (mean, weights) in means.iter_mut().zip(settings) {
            let products =
                cells().flat_map(|cell| weights[cell * values.len()..].iter().zip(&values));
            let products = products.filter(|(_, value)| !value.is_nothing());
            let moment = S::total(products.map(|(weight, value)| weight.scaled(value)));
            *mean = mean.plus(&moment.over(&total));
        }
    }
    Ok(means)
}

impl Column {
    /// `codes` are states of a term with these values. Faults are left out, so no code may be one.
    pub(crate) fn new(states: &[Value], mut codes: Vec<u32>) -> Self {
        if states.iter().any(Value::is_fault) {
            let (mut places, mut kept) = (Vec::with_capacity(states.len()), 0);
            for state in states {
                places.push(kept);
                kept += u32::from(!state.is_fault());
            }
            codes.iter_mut().for_each(|code| *code = places[*code as usize]);
        }
        Self { values: states.iter().filter(|state| !state.is_fault()).cloned().collect(), codes }
    }
}
