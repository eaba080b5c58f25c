//! Solving a job in floats or in fractions.

use dashu_int::UBig;
use dashu_ratio::RBig;

use crate::context::Context;
use crate::error::{Kind, Result};
use crate::graph::noise::{self, Copies};
use crate::job::{Job, Tally, Target};
use crate::model::Model;
use crate::options::Method;
use crate::planner::Plan;
use crate::weight::formal::Formal;
use crate::wide::Wide;

/// Evidence likelier than this loses nothing that matters to underflow in floats.
const LIKELY: f64 = 1e-20;
/// A weight below this may have lost digits to underflow.
pub const TINY: f64 = 1e-280;

/// Solves in floats, and again with wide exponents if those may have underflowed. `by_cell`
/// says that each cell's mass matters, however small it is.
pub fn in_floats(job: Job, by_cell: bool, context: Context) -> Result<(Vec<Tally<Wide>>, Method)> {
    let plan = Plan::new::<f64>(job, context)?;
    let method = plan.summary().0;
    let tallies = plan.run::<f64>(context)?;
    let is_doubtful = |(Tally { mass, weights }, target): (&Tally<f64>, &Target)| {
        let divisor =
            if by_cell { mass.iter().copied().fold(1.0, f64::min) } else { mass.iter().sum() };
        let wanted = weights
            .iter()
            .zip(target.wanted.iter().cycle())
            .filter(|(_, wanted)| **wanted)
            .map(|(x, _)| x);
        let is_tiny = |&x: &f64| x < TINY;
        let matters = divisor < LIKELY || target.needs_tiny_weights || wanted.clone().all(is_tiny);
        matters && mass.iter().chain(wanted).any(is_tiny)
    };
    if tallies.iter().zip(job.targets).any(is_doubtful) && may_underflow(job) {
        return Ok((Plan::new::<Wide>(job, context)?.run(context)?, method));
    }
    Ok((tallies.into_iter().map(|tally| tally.map(Wide::from)).collect(), method))
}

/// Whether any setting of the noise can have a tiny weight. Copies of a draw cut their noise
/// anywhere, so theirs always can.
fn may_underflow(job: Job) -> bool {
    let least = |copies: &Copies| {
        let [(_, draw)] = copies else { return 0.0 };
        let entries =
            draw.rows.floats().iter().enumerate().filter(|&(entry, _)| !draw.rows.is_zero(entry));
        entries.fold(1.0, |least: f64, (_, &p)| least.min(p))
    };
    noise::by_noise(&job.graph.draws(&job.nodes())).map(least).product::<f64>() < TINY
}

/// Solves with no rounding, but that of irrational probabilities.
pub fn in_fractions(job: Job, context: Context) -> Result<(Vec<Tally<RBig>>, Method)> {
    let plan = Plan::new::<UBig>(job, context)?;
    let method = plan.summary().0;
    let tallies = plan.run::<UBig>(context)?;
    Ok((tallies.into_iter().map(|tally| tally.map(RBig::from)).collect(), method))
}

/// Solves on a general tape.
pub fn formally(job: Job, context: Context) -> Result<Vec<Tally<Formal>>> {
    Plan::new::<Formal>(job, context)?.run(context)
}

/// Refuses a job that has no answer in fractions.
pub fn refuse_irrational(model: &Model, job: Job) -> Result<()> {
    match job.graph.draws(&job.nodes()).iter().find(|(_, draw)| !draw.rows.is_rational()) {
        // A query's own draws, and the gates of its products, belong to no variable.
        Some((_, draw)) if draw.noise.variable == model.variables.next_key() => {
            Err(Kind::IrrationalFactor.into())
        }
        Some((_, draw)) => {
            let variable = model.name(draw.noise.variable).into();
            Err(Kind::IrrationalProbabilities { variable }.into())
        }
        None => Ok(()),
    }
}
