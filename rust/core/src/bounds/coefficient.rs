//! The two kinds of number in which a query is expanded.

use std::cmp::Ordering;

use dashu_ratio::RBig;

use crate::context::Context;
use crate::error::{Kind, Result};
use crate::job::{Job, Tally};
use crate::query::{Numbers, solve};
use crate::weight::Scalar;
use crate::wide::Wide;

pub(super) trait Coefficient: Scalar {
    /// The weights of a job's one target.
    fn tally(job: Job, context: Context) -> Result<Tally<Self>>;
    fn order(&self, other: &Self) -> Ordering;
    /// The absolute value.
    fn size(&self) -> Self;
    /// The numbers as a caller takes them.
    fn numbers(numbers: Vec<Self>) -> Result<Numbers>;
}

impl Coefficient for Wide {
    fn tally(job: Job, context: Context) -> Result<Tally<Self>> {
        Ok(solve::in_floats(job, true, context)?.0.remove(0))
    }
    fn order(&self, other: &Self) -> Ordering {
        (*self - *other).signed().partial_cmp(&0.0).unwrap_or(Ordering::Equal)
    }
    fn size(&self) -> Self {
        self.abs()
    }
    /// One that a float cannot hold is refused, since as 0 it would make a rare event impossible.
    fn numbers(numbers: Vec<Self>) -> Result<Numbers> {
        let float = |x: Self| match x.to_f64() {
            float if float.is_normal() || x.is_nothing() => Ok(float),
            _ => Err(Kind::BoundsOverflow.into()),
        };
        numbers.into_iter().map(float).collect::<Result<_>>().map(Numbers::Floats)
    }
}

impl Coefficient for RBig {
    fn tally(job: Job, context: Context) -> Result<Tally<Self>> {
        Ok(solve::in_fractions(job, context)?.0.remove(0))
    }
    fn order(&self, other: &Self) -> Ordering {
        self.cmp(other)
    }
    fn size(&self) -> Self {
        if *self < Self::ZERO { -self } else { self.clone() }
    }
    fn numbers(numbers: Vec<Self>) -> Result<Numbers> {
        Ok(Numbers::Exact(numbers))
    }
}
