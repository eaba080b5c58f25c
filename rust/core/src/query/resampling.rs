//! The distributions that `resample` draws from, as values of the language.

use dashu_base::BitTest;
use dashu_int::UBig;
use dashu_ratio::RBig;

use super::{coupling, solve};
use crate::context::Context;
use crate::error::Result;
use crate::graph::Rows;
use crate::job::{Job, Tally};
use crate::lower::Lowering;
use crate::model::Model;
use crate::planner::Plan;
use crate::syntax::Formula;
use crate::value::{Real, Residue, Value, general, symbolic};
use crate::weight::Scalar;
use crate::weight::polynomial::Polynomial;
use crate::wide::Wide;

/// Fractions keep ties exact, so they are used if they take under this many seconds, and have at
/// most so many binary digits. Along a chain of resampling the digits would double at each step.
const QUICK: f64 = 1e-3;
const SHORT: usize = 512;

/// Readies a lowering for the texts of a question, if any of them resamples.
pub(crate) fn prepare<'a, 'f>(
    lowering: &mut Lowering<'a>,
    formulas: impl IntoIterator<Item = &'f Formula>,
    context: Context<'a>,
) {
    if formulas.into_iter().any(Formula::resamples) {
        // Each process of an executor needs all the rows.
        lowering.allow_resampling(weights, Context { distributed: None, ..context });
    }
}

/// The weights of a job's one target. They are refused if they need a coupling that is not named.
fn weights(model: &Model, job: Job, context: Context) -> Result<Vec<Value>> {
    let shares = |tallies: &[Tally<Residue>]| {
        let mass = Residue::total(tallies[0].mass.iter().copied());
        Ok(tallies[0].weights.iter().map(|weight| weight.over(&mass)).collect())
    };
    let coupled = coupling::settle(model, job, &shares, context)?;
    let job = coupled.as_ref().map_or(job, |coupled| coupled.job());
    let draws = job.graph.draws(&job.nodes());
    let any = |is: fn(&Rows) -> bool| draws.iter().any(|(_, draw)| is(&draw.rows));

    if general::is_on() {
        let weights = solve::formally(job, context)?.swap_remove(0).weights;
        return Ok(weights.into_iter().map(|weight| weight.0).collect());
    }
    if any(Rows::is_symbolic) {
        let tallies = Plan::new::<Polynomial>(job, context)?.run::<Polynomial>(context)?;
        return on_tape(&tallies[0].weights);
    }
    let is_quick = || Plan::new::<UBig>(job, context).is_ok_and(|p| p.summary().1.seconds < QUICK);
    if context.options.exact || (!any(|rows| !rows.is_rational()) && is_quick()) {
        solve::refuse_irrational(model, job)?;
        let Tally { mass, weights } = solve::in_fractions(job, context)?.0.swap_remove(0);
        let mass = RBig::total(mass.into_iter());
        let shares: Vec<_> = weights.into_iter().map(|weight| weight / &mass).collect();
        if context.options.exact || shares.iter().all(|p| p.denominator().bit_len() <= SHORT) {
            return shares.into_iter().map(Value::rational).collect();
        }
    }
    let (tallies, _) = solve::in_floats(job, true, context)?;
    Ok(tallies[0].weights.iter().copied().map(of_float).collect())
}

fn of_float(x: Wide) -> Value {
    if x.is_nothing() { Value::ZERO } else { Real::opaque(x) }
}

/// Polynomials in the parameters, as symbolic values.
fn on_tape(weights: &[Polynomial]) -> Result<Vec<Value>> {
    let value = |weight: &Polynomial| {
        weight.as_number().map_or_else(|| Value::Symbolic(weight.place()), of_float)
    };
    let values = weights.iter().map(value).collect();
    symbolic::evaluate_engine_steps().map(|()| values)
}
