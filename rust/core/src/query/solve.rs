//! Solving a job in floats or in fractions.

use dashu_int::UBig;
use dashu_ratio::RBig;

use crate::context::Context;
use crate::error::{Kind, Result};
use crate::graph::Node;
use crate::graph::noise::{self, Copies};
use crate::job::{Job, Tally, Target};
use crate::model::Model;
use crate::options::Method;
use crate::planner::Plan;
use crate::weight::Scalar;
use crate::wide::Wide;

/// Evidence likelier than this loses nothing that matters to underflow in floats.
const LIKELY: f64 = 1e-20;
/// A weight below this may have lost digits to underflow.
const FAINT: f64 = 1e-280;

/// Whether two answers are the same but for rounding, given how much may have cancelled.
type Sameness<S> = fn(&S, &S, Wide) -> bool;

/// A kind of number in which a job can be solved.
pub(crate) trait Solve: Scalar {
    /// `by_cell` says that each cell's mass matters, however small it is.
    fn solve(
        model: &Model,
        job: Job,
        by_cell: bool,
        context: Context,
    ) -> Result<(Vec<Tally<Self>>, Method)>;

    /// None for a kind of number whose answers cannot be compared.
    const SAME: Option<Sameness<Self>>;
}

impl Solve for Wide {
    /// In floats, and again with wide exponents if those may have underflowed.
    fn solve(
        _: &Model,
        job: Job,
        by_cell: bool,
        context: Context,
    ) -> Result<(Vec<Tally<Self>>, Method)> {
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
            let is_faint = |&x: &f64| x < FAINT;
            let matters =
                divisor < LIKELY || target.needs_tiny_weights || wanted.clone().all(is_faint);
            matters && mass.iter().chain(wanted).any(is_faint)
        };
        if tallies.iter().zip(job.targets).any(is_doubtful) && may_underflow(job) {
            return Ok((Plan::new::<Self>(job, context)?.run(context)?, method));
        }
        Ok((tallies.into_iter().map(|tally| tally.map(Self::from)).collect(), method))
    }

    const SAME: Option<Sameness<Self>> = Some(|&a, &b, cancellation| {
        let slack = (a.abs() + b.abs()) * 1e-13.into() + cancellation * 1e-14.into();
        (slack - (a - b).abs()).signed() >= 0.0
    });
}

/// Whether any setting of the noise can be faint. Copies of a draw cut their noise anywhere.
fn may_underflow(job: Job) -> bool {
    let least = |copies: &Copies| {
        let [(_, draw)] = copies else { return 0.0 };
        let entries =
            draw.rows.floats().iter().enumerate().filter(|&(entry, _)| !draw.rows.is_zero(entry));
        entries.fold(1.0, |least: f64, (_, &p)| least.min(p))
    };
    noise::by_noise(&job.graph.draws(&job.nodes())).map(least).product::<f64>() < FAINT
}

impl Solve for RBig {
    fn solve(
        model: &Model,
        job: Job,
        _: bool,
        context: Context,
    ) -> Result<(Vec<Tally<Self>>, Method)> {
        for node in job.nodes() {
            if let Node::Draw(draw) = &job.graph[node]
                && !draw.rows.is_rational()
            {
                let name = model.name(draw.noise.variable);
                return Err(Kind::IrrationalProbabilities { variable: name.into() }.into());
            }
        }
        let plan = Plan::new::<UBig>(job, context)?;
        let method = plan.summary().0;
        Ok((
            plan.run::<UBig>(context)?.into_iter().map(|tally| tally.map(Self::from)).collect(),
            method,
        ))
    }

    const SAME: Option<Sameness<Self>> = Some(|a, b, _| a == b);
}
