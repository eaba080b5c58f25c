//! One enumeration, weighed under many sets of probabilities.
//!
//! The truth tables do not depend on the probabilities of the noise. So where a sweep moves only
//! those, the circuit is compiled once, and each pass over its truth tables weighs them for a
//! [`Batch`] of points together.

use std::borrow::Cow;

use super::Enumeration;
use super::arrangement::Wishes;
use super::sources::Sources;
use crate::context::Context;
use crate::error::Result;
use crate::graph::Rows;
use crate::job::{Cost, Job};
use crate::weight::Weight;

/// Points in a batch. With more, the tables for weighing would outgrow the second-level cache.
pub const BATCH: usize = 32;

/// What one point of a batch takes, as a share of an enumeration of its own.
pub const SHARE: f64 = 0.25;

/// The enumerations that a sweep is taken to last, for the effort that goes into the layout.
const REPEATS: f64 = 50.0;

pub struct Reweighing {
    plan: Enumeration,
    /// That of one enumeration in floats.
    pub cost: Cost,
}

impl Reweighing {
    /// The compiled job, and the probabilities that it reads, source by source.
    pub fn new<N: Weight>(job: Job, cost: Cost, context: Context) -> Result<(Self, Vec<N>)> {
        let (seconds, backend) = (cost.seconds, context.options.backend);
        let wishes = Wishes { seconds, repeats: REPEATS, backend, is_symbolic: &|_| false };
        let sources = Sources::new(job, context.monitor)?;
        let plan = Enumeration::arranged(job, sources, &wishes, context.monitor)?;
        let probabilities = plan.probabilities().concat();
        Ok((Self { plan, cost }, probabilities))
    }

    /// The estimated time at each point of a batch.
    pub fn seconds(cost: Cost) -> f64 {
        SHARE * cost.seconds
    }

    /// The number of sums.
    pub fn sums(&self) -> usize {
        self.plan.readout.sums
    }

    /// Divides a list with an item for each probability by their sources.
    pub fn by_source<'a, T>(&self, mut items: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        let sizes =
            self.plan.layout.digits.iter().map(|digit| self.plan.sources.size(digit.source));
        sizes.filter_map(move |size| items.split_off(..size))
    }

    /// The sums under some probabilities.
    pub fn run<N: Weight>(&self, probabilities: &[N], context: Context) -> Result<Vec<N>> {
        let probabilities: Vec<_> = self.by_source(probabilities).map(<[_]>::to_vec).collect();
        context.launch::<N, _>(self.cost.seconds, |machine| {
            self.plan.run_with(&probabilities, 0..self.plan.chunks(), machine)
        })
    }
}

/// A weight at each of some points.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Batch(pub [f64; BATCH]);

impl Weight for Batch {
    const COST: f64 = SHARE * BATCH as f64;
    const BYTES: f64 = size_of::<Self>() as f64;

    #[inline(always)]
    fn zero() -> Self {
        Self([0.0; BATCH])
    }
    fn one() -> Self {
        Self([1.0; BATCH])
    }
    fn is_zero(&self) -> bool {
        self.0 == [0.0; BATCH]
    }
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        for point in 0..BATCH {
            self.0[point] += other.0[point];
        }
    }
    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        let mut product = *self;
        for point in 0..BATCH {
            product.0[point] *= other.0[point];
        }
        product
    }
    fn table(rows: &Rows) -> Cow<'_, [Self]> {
        rows.floats().iter().map(|&p| Self::from_float(p)).collect()
    }
    fn as_float(&self) -> Option<f64> {
        None
    }
    fn from_float(x: f64) -> Self {
        Self([x; BATCH])
    }
}
