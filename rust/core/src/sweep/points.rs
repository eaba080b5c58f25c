//! The points of a sweep: a full grid, or a list.

use std::ops::Range;

use super::lanes::TILE;
use crate::error::{Kind, Result, Within};
use crate::literal::Literal;
use crate::simd::Backend;

/// Values for some parameters.
pub struct Points<'a> {
    /// The parameters' names.
    pub names: &'a [String],
    /// For each, its values.
    pub values: Vec<&'a [f64]>,
    /// Whether the points are every combination of those, the last parameter changing
    /// fastest. Otherwise they are the rows of those columns.
    pub is_grid: bool,
    /// If these are one task's share of a sweep, the number of points in all of it. Every task
    /// then chooses the route that the whole would.
    pub total: f64,
}

/// Some of the points, by their numbers.
#[derive(Clone)]
pub(super) enum Subset<'a> {
    Run(Range<usize>),
    /// Rising.
    Listed(&'a [usize]),
}

impl Subset<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.len(),
            Self::Listed(numbers) => numbers.len(),
        }
    }

    pub fn get(&self, place: usize) -> usize {
        match self {
            Self::Run(run) => run.start + place,
            Self::Listed(numbers) => numbers[place],
        }
    }

    pub fn part(&self, start: usize, most: usize) -> Self {
        let end = self.len().min(start + most);
        match self {
            Self::Run(run) => Self::Run(run.start + start..run.start + end),
            Self::Listed(numbers) => Self::Listed(&numbers[start..end]),
        }
    }
}

impl Points<'_> {
    pub(super) fn count(&self) -> usize {
        let lengths = self.values.iter().map(|values| values.len());
        if self.is_grid {
            lengths.fold(1, usize::saturating_mul)
        } else {
            lengths.min().unwrap_or(0)
        }
    }

    /// Each parameter's least and greatest values, which must be finite.
    pub(super) fn extremes(&self, backend: Backend) -> Result<Vec<[f64; 2]>> {
        // Whole numbers in the order of the floats, with NaN at the ends. It is its own inverse.
        let key = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
        let extremes = |(name, values): (&String, &&[f64])| {
            let keys = backend.vectorise(
                #[inline(always)]
                || {
                    let keys = values.iter().map(|x| key(x.to_bits() as i64));
                    keys.fold([i64::MAX, i64::MIN], |[low, high], x| [low.min(x), high.max(x)])
                },
            );
            let extremes = keys.map(|x| f64::from_bits(key(x) as u64));
            match extremes.iter().all(|x| x.is_finite()) {
                true => Ok(extremes),
                false => Err(Kind::NothingToSweep { name: name.clone() }.into()),
            }
        };
        self.names.iter().zip(&self.values).map(extremes).collect()
    }

    /// The points for which a parameter keeps each of its values.
    pub(super) fn stride(&self, parameter: usize) -> usize {
        if self.is_grid {
            self.values[parameter + 1..].iter().map(|values| values.len()).product()
        } else {
            1
        }
    }

    pub(super) fn value(&self, parameter: usize, point: usize) -> f64 {
        let values = self.values[parameter];
        values[point / self.stride(parameter) % values.len()]
    }

    pub(super) fn describe(&self, point: usize) -> Within {
        let value = |k| Literal::Decimal(self.value(k, point));
        Within::Point(
            self.names.iter().enumerate().map(|(k, name)| (name[..].into(), value(k))).collect(),
        )
    }
}

/// Writes a function of one parameter at each point of `subset`. `values` has one entry for
/// each value of the parameter. Lanes left over repeat the first.
#[inline(always)]
pub(super) fn spread(values: &[f64], stride: usize, subset: &Subset, tile: &mut [f64; TILE]) {
    let (mut lanes, spare) = tile.split_at_mut(subset.len());
    spare.fill(values[subset.get(0) / stride % values.len()]);
    let Subset::Run(run) = subset else {
        return lanes
            .iter_mut()
            .enumerate()
            .for_each(|(k, lane)| *lane = values[subset.get(k) / stride % values.len()]);
    };
    let (mut index, mut phase) = (run.start / stride % values.len(), run.start % stride);
    while !lanes.is_empty() {
        let (count, filled) = (
            lanes.len().min(if stride == 1 { values.len() - index } else { stride - phase }),
            lanes,
        );
        let (filled, rest) = filled.split_at_mut(count);
        if stride == 1 {
            filled.copy_from_slice(&values[index..index + count]);
            index = 0;
        } else {
            filled.fill(values[index]);
            (index, phase) = (if index + 1 == values.len() { 0 } else { index + 1 }, 0);
        }
        lanes = rest;
    }
}
