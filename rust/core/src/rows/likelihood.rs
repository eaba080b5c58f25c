//! The logarithm of the probability of some rows, and its derivatives by the parameters.
//!
//! A backward pass over the circuit gives the derivative by each probability that it reads, and
//! the tape takes those back to the parameters, as in any [gradient](crate::gradient).

use super::{Batch, LANES, Lanes, Lowered, Observations, states_of};
use crate::context::Context;
use crate::eliminate::Purpose;
use crate::error::{Kind, Result};
use crate::gradient::{self, Border};
use crate::job;
use crate::limits;
use crate::model::Model;
use crate::query::{self, Question};
use crate::value::{Value, symbolic};
use crate::weight::Scalar;
use crate::wide::Wide;

/// A row less likely than this is run again with wide exponents.
const UNLIKELY: f64 = 1e-200;

/// The likelihood of some rows at one point.
#[derive(Default)]
pub struct Likelihood {
    /// The sum of each possible row's weight times the logarithm of its probability.
    pub logarithm: f64,
    /// Its derivative by each of the varied parameters.
    pub gradient: Vec<f64>,
    /// The first distinct row that has weight, and probability 0.
    pub impossible: Option<u32>,
    /// If asked for, the comparisons that the model made of the varied parameters.
    pub borders: Vec<Border>,
}

/// What some rows add.
#[derive(Default)]
struct Part {
    logarithm: f64,
    /// The derivative by each of the circuit's symbols.
    adjoints: Vec<Wide>,
    impossible: Option<u32>,
}

impl Observations {
    /// The likelihood under a weight for each distinct row, where some parameters are `varied` to
    /// other values. It is refused if the model is undefined there.
    ///
    /// # Panics
    /// If there are fewer weights than distinct rows.
    pub fn likelihood(
        &self,
        model: &Model,
        weights: &[f64],
        varied: &[(String, Value)],
        with_borders: bool,
        context: Context,
    ) -> Result<Likelihood> {
        let question = Question::joint(model, &[], None)?.observing(model, self.names())?;
        let point: Vec<_> = varied.iter().map(|(_, value)| value.clone()).collect();
        let at_point = |symbols: Vec<Value>| {
            let mut parameters = model.parameters.clone();
            for ((name, _), symbol) in varied.iter().zip(&symbols) {
                parameters[model.parameter(name)?] = symbol.clone();
            }
            let (mut lowering, request) =
                question.lower_coupled(model, &parameters, false, context)?;
            if !varied.is_empty() {
                let all: Vec<_> = model.variables.keys().collect();
                query::refuse_reachable_faults(&mut lowering, &all)?;
            }
            let (job, states) = (request.job(&lowering), &states_of(self, &request.columns));
            let (mut found, mut adjoints) = (Likelihood::default(), Vec::new());
            let lowered = Lowered { job, states, observations: self, context };
            lowered.for_each_group(Purpose::Likelihood, limits::CIRCUIT, &mut |_, batch| {
                let batch = batch.ok_or(Kind::CircuitTooLarge)?;
                let part = batch.likelihood(weights)?;
                found.logarithm += part.logarithm;
                found.impossible = earlier(found.impossible, part.impossible);
                let places = batch.circuit.symbols.iter().map(|&(_, place)| place);
                adjoints.extend(places.zip(part.adjoints));
                Ok(())
            })?;
            found.gradient = gradient::by_parameters(adjoints, symbols.len(), context.monitor)?;
            if with_borders {
                found.borders = gradient::borders(context.monitor)?;
            }
            Ok(found)
        };
        symbolic::record_locally(&point, limits::TAPE, at_point)
    }
}

fn earlier(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    a.into_iter().chain(b).min()
}

impl Batch<'_> {
    fn likelihood(&self, weights: &[f64]) -> Result<Part> {
        let work = |rows: &[u32]| {
            let mut part = Part::default();
            part.adjoints.resize(self.circuit.symbols.len(), Wide::default());
            match self.fits_lanes() {
                true => {
                    let unlikely = self.add_in_floats(&mut part, rows, weights)?;
                    self.add_wide(&mut part, &unlikely, weights)?;
                }
                false => self.add_wide(&mut part, rows, weights)?,
            }
            Ok(part)
        };
        self.share_out(work, |a, b| Part {
            logarithm: a.logarithm + b.logarithm,
            adjoints: job::merge(a.adjoints, b.adjoints),
            impossible: earlier(a.impossible, b.impossible),
        })
    }

    /// Adds the rows that floats can hold, and gives the others.
    fn add_in_floats(&self, part: &mut Part, rows: &[u32], weights: &[f64]) -> Result<Vec<u32>> {
        let mut lanes = Lanes::new(&self.circuit, &self.floats, self.group.seen.len());
        let mut unlikely = Vec::new();
        for (turn, tile) in rows.chunks(LANES).enumerate() {
            self.context.monitor.tick(turn)?;
            let (masses, mut seeds, mut sum) = (self.forward(&mut lanes, tile), [0.0; LANES], 0.0);
            for ((&row, mass), seed) in tile.iter().zip(masses).zip(&mut seeds) {
                if mass < UNLIKELY {
                    unlikely.push(row);
                    continue;
                }
                sum += weights[row as usize] * mass.ln();
                *seed = weights[row as usize] / mass;
            }
            part.logarithm += sum;
            if !self.circuit.symbols.is_empty() {
                self.context.options.backend.vectorise(
                    #[inline(always)]
                    || lanes.backward(seeds),
                );
            }
        }
        self.add_derivatives(part, lanes.into_derivatives());
        Ok(unlikely)
    }

    fn add_wide(&self, part: &mut Part, rows: &[u32], weights: &[f64]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut lanes = Lanes::new(&self.circuit, &self.circuit.entries, self.group.seen.len());
        for &row in rows.iter().filter(|&&row| weights[row as usize] > 0.0) {
            self.context.monitor.check()?;
            let (mass, weight) = (self.forward_wide(&mut lanes, row), weights[row as usize]);
            if mass.is_nothing() {
                part.impossible = earlier(part.impossible, Some(row));
                continue;
            }
            part.logarithm += weight * mass.ln();
            if !self.circuit.symbols.is_empty() {
                lanes.backward([Wide::from(weight) / mass]);
            }
        }
        self.add_derivatives(part, lanes.into_derivatives());
        Ok(())
    }

    fn add_derivatives<N: Copy + Into<Wide>>(&self, part: &mut Part, by_entry: Vec<N>) {
        for (sum, &(entry, _)) in part.adjoints.iter_mut().zip(&self.circuit.symbols) {
            *sum = by_entry.get(entry as usize).map_or(*sum, |&x| *sum + x.into());
        }
    }
}
