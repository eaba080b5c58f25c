//! Derivatives by every parameter at once, in reverse mode.
//!
//! A quantity's adjoint is the derivative of the result by it (Griewank and Walther, "Evaluating
//! Derivatives", 2008). Adjoints go back through three stages: the means, as ratios of the
//! tallies; the engine, by its own backward pass; and the equations, along their tape.

mod borders;
mod equations;

pub use borders::Border;
pub(crate) use borders::borders;

use crate::context::Context;
use crate::error::{Kind, Result};
use crate::job::{Job, Tally};
use crate::limits;
use crate::model::Model;
use crate::planner;
use crate::query::{Question, Request, solve};
use crate::runtime::Monitor;
use crate::sweep::Contrast;
use crate::value::symbolic;
use crate::value::{Operator, Value};
use crate::weight::{Float, Scalar, Weight};
use crate::wide::Wide;

/// With a weight below this, the backward pass takes wide exponents, since floats may underflow.
const SMALL_WEIGHT: f64 = 1e-100;

/// The derivatives of one number.
pub struct Gradient {
    /// By each parameter, in the model's order.
    pub parameters: Vec<f64>,
    /// If asked for: each table that the number reads, with the partial derivative by each
    /// entry, row by row. Only their differences within a row have meaning.
    pub tables: Vec<(String, Vec<f64>)>,
}

impl Question {
    /// At a kink or a step, it is the derivative of the branch that the equations take there.
    pub fn gradient(
        &self,
        model: &Model,
        (plus, minus): Contrast,
        by_entries: bool,
        context: Context,
    ) -> Result<Gradient> {
        if context.options.exact {
            return Err(Kind::ExactGradient.into());
        }
        let context = Context { distributed: None, ..context };
        let differentiate = |parameters: Vec<Value>| {
            let (lowering, mut request) =
                self.lower_coupled(model, &parameters, by_entries, context)?;
            lowering.refuse_empty_groups()?;
            let checks = request.checks;
            request.targets_mut()[checks..].iter_mut().for_each(|target| target.wanted.fill(true));
            let job = request.job(&lowering);
            let (tallies, _) = solve::in_floats(job, self.needs_every_cell(), context)?;
            self.refuse_undefined(model, &self.reading(&request, &lowering, &tallies)?)?;

            let mut adjoints = Adjoints::default();
            let zeros = |tally: &Tally<Wide>| tally.clone().map(|_| Wide::default());
            let mut seeds: Vec<_> = tallies.iter().map(zeros).collect();
            for (number, sign) in [(Some(plus), 1.0), (minus, -1.0)] {
                if let Some(number) = number {
                    adjoints.of_mean(&request, &tallies, number, sign.into(), &mut seeds)?;
                }
            }
            let is_small = |x: &Wide| !x.is_nothing() && x.to_f64() < SMALL_WEIGHT;
            match tallies.iter().flat_map(|tally| &tally.weights).any(is_small) {
                true => adjoints.of_rows::<Wide>(job, seeds, context)?,
                false => adjoints.of_rows::<f64>(job, seeds, context)?,
            }
            let adjoints = Adjoints(equations::to_leaves(adjoints.0, context.monitor)?);
            let of = |values: &[Value]| {
                values.iter().map(|value| adjoints.of(value)).collect::<Result<Vec<_>>>()
            };
            let tables = lowering
                .varied
                .iter()
                .flatten()
                .map(|(&var, rows)| Ok((model.name(var).into(), of(rows.values())?)));
            Ok(Gradient { parameters: of(&parameters)?, tables: tables.collect::<Result<_>>()? })
        };
        symbolic::record_locally(&model.parameters, limits::TAPE, differentiate)
    }
}

/// The derivatives by the tape's first `count` places, which are its parameters, from the adjoints
/// of some later ones. They may be infinite.
pub(crate) fn by_parameters(
    seeds: Vec<(u32, Wide)>,
    count: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let mut adjoints = Adjoints(vec![Wide::default(); count]);
    seeds.into_iter().for_each(|(place, adjoint)| adjoints.add(place, adjoint));
    let adjoints = equations::to_leaves_in_floats(&adjoints.0, monitor)?;
    Ok(adjoints[..count].iter().map(|adjoint| adjoint.to_f64()).collect())
}

/// For each place on the tape, its adjoint.
#[derive(Default)]
struct Adjoints(Vec<Wide>);

impl Adjoints {
    fn add(&mut self, place: u32, adjoint: Wide) {
        self.0.resize(self.0.len().max(place as usize + 1), Wide::default());
        self.0[place as usize] = self.0[place as usize] + adjoint;
    }

    fn of(&self, leaf: &Value) -> Result<f64> {
        let &Value::Symbolic(place) = leaf else { return Ok(0.0) };
        let adjoint = self.0.get(place as usize).map_or(0.0, |adjoint| adjoint.to_f64());
        if adjoint.is_finite() { Ok(adjoint) } else { Err(Kind::InfiniteDerivative.into()) }
    }

    /// Adds the adjoints of one of the answer's means: to its values, and to `seeds` for its
    /// weights. A weight's is its value less the mean, over the mass. Both are measured from
    /// the likeliest value, so that neither a large offset nor a near certainty cancels.
    fn of_mean(
        &mut self,
        request: &Request,
        tallies: &[Tally<Wide>],
        number: usize,
        adjoint: Wide,
        seeds: &mut [Tally<Wide>],
    ) -> Result<()> {
        let (mut spread, safe_size) = (Wide::default(), request.safe_size());
        let terms = request.terms.iter().zip(tallies).zip(seeds);
        for ((term, tally), seeds) in terms.skip(request.checks) {
            // The means go by group, the whole population first, and then by setting.
            let (cells, states) = (tally.mass.len(), term.values.len());
            let settings = tally.weights.len() / (cells * states);
            let group = (number / settings).checked_sub(1);
            let within =
                (0..cells).filter(|&cell| group.is_none_or(|k| request.is_in_group(cell, k)));
            let starts: Vec<_> =
                within.map(|cell| (number % settings * cells + cell) * states).collect();

            let weight =
                |state| Wide::total(starts.iter().map(|start| tally.weights[start + state]));
            let weights: Vec<_> = (0..states).map(weight).collect();
            let mass = Wide::total(weights.iter().copied());
            let likelier =
                |a: usize, b: usize| if (weights[b] - weights[a]).signed() > 0.0 { b } else { a };
            let centre = term.values[(0..states).fold(0, likelier)].concrete();
            let rise = |value: &Value| {
                Ok(Operator::Subtract.apply(&value.concrete(), &centre)?.wide().unwrap_or_default())
            };
            let rises = term.values.iter().map(rise).collect::<Result<Vec<_>>>()?;
            let parts = || weights.iter().zip(&rises).map(|(&weight, &rise)| weight * rise / mass);
            let mean = Wide::total(parts());
            spread = spread + Wide::total(parts().map(Wide::abs));
            for (state, value) in term.values.iter().enumerate() {
                for start in &starts {
                    seeds.weights[start + state].add(&(adjoint * (rises[state] - mean) / mass));
                }
                if let &Value::Symbolic(place) = value {
                    self.add(place, adjoint * weights[state] / mass);
                }
            }
        }
        match safe_size {
            Some(safe) if (spread - safe).signed() > 0.0 => Err(Kind::MeanCancels.into()),
            _ => Ok(()),
        }
    }

    /// Takes the derivatives by the tallies back to the probabilities that the engines read.
    fn of_rows<N: Float>(
        &mut self,
        job: Job,
        seeds: Vec<Tally<Wide>>,
        context: Context,
    ) -> Result<()> {
        let seeds: Vec<_> = seeds.into_iter().map(|seed| seed.map(N::from_wide)).collect();
        for (place, adjoint) in planner::adjoints(job, &seeds, context)? {
            self.add(place, adjoint.into_wide());
        }
        Ok(())
    }
}
