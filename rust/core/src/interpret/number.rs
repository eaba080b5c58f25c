//! The numbers that probabilities are summed in: floats, wide floats and fractions.

use dashu_ratio::RBig;

use crate::error::{Kind, Result};
use crate::value::Value;
use crate::wide::Wide;

/// A number as a fraction. An irrational one is rounded.
pub fn fraction(value: &Value) -> Option<RBig> {
    value.exact().or_else(|| value.wide().map(Wide::to_exact))
}

pub trait Number: Clone + Send + Sync {
    /// The time of one operation, with a float's as 1, in a network of this many draws.
    fn cost(draws: usize) -> f64;
    fn of_probability(p: &Value) -> Result<Self>;
    fn of_fraction(x: &RBig) -> Self;
    fn zero() -> Self;
    fn one() -> Self;
    fn is_zero(&self) -> bool;
    fn exceeds(&self, other: &Self) -> bool;
    fn plus(&self, other: &Self) -> Self;
    fn times(&self, other: &Self) -> Self;
    fn over(&self, other: &Self) -> RBig;
}

macro_rules! float {
    ($float:ty, cost: $cost:expr, from_wide: $from_wide:expr) => {
        impl Number for $float {
            fn cost(_: usize) -> f64 {
                $cost
            }
            fn of_probability(p: &Value) -> Result<Self> {
                Ok($from_wide(p.wide().ok_or(Kind::InterpreterUndefined)?))
            }
            fn of_fraction(x: &RBig) -> Self {
                $from_wide(Wide::from(x))
            }
            fn zero() -> Self {
                Self::default()
            }
            fn one() -> Self {
                Self::from(1.0)
            }
            fn is_zero(&self) -> bool {
                Wide::from(*self).signed() == 0.0
            }
            fn exceeds(&self, other: &Self) -> bool {
                Wide::from(*self - *other).signed() > 0.0
            }
            #[inline(always)]
            fn plus(&self, other: &Self) -> Self {
                *self + *other
            }
            #[inline(always)]
            fn times(&self, other: &Self) -> Self {
                *self * *other
            }
            fn over(&self, other: &Self) -> RBig {
                Wide::from(*self / *other).to_exact()
            }
        }
    };
}

float!(f64, cost: 1.0, from_wide: Wide::to_f64);
float!(Wide, cost: 8.0, from_wide: std::convert::identity);

impl Number for RBig {
    /// Each draw adds digits.
    fn cost(draws: usize) -> f64 {
        100.0 + 10.0 * draws as f64
    }
    fn of_probability(p: &Value) -> Result<Self> {
        Ok(p.exact().ok_or(Kind::InterpreterUndefined)?)
    }
    fn of_fraction(x: &RBig) -> Self {
        x.clone()
    }
    fn zero() -> Self {
        Self::ZERO
    }
    fn one() -> Self {
        Self::ONE
    }
    fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }
    fn exceeds(&self, other: &Self) -> bool {
        self > other
    }
    fn plus(&self, other: &Self) -> Self {
        self + other
    }
    fn times(&self, other: &Self) -> Self {
        self * other
    }
    fn over(&self, other: &Self) -> RBig {
        self / other
    }
}
