//! Ball arithmetic in floats: each result carries a bound on its own relative error.
//!
//! The bounds are of the first order, which is enough while errors are small. A result with a
//! large one is computed again with more digits (`precise.rs`).

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::wide::Wide;

/// A bound on the relative error of one operation.
pub const ROUNDING: f64 = f64::EPSILON;

/// A float, and how far off it may be.
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    pub centre: Wide,
    /// Relative to the centre. Infinite where rounded terms cancel to 0.
    pub error: f64,
}

impl Ball {
    pub fn exact(centre: impl Into<Wide>) -> Self {
        Self { centre: centre.into(), error: 0.0 }
    }

    /// A result that is rounded once more, after its operands pass on `inherited`.
    pub fn rounded(centre: impl Into<Wide>, inherited: f64) -> Self {
        let error = if inherited.is_nan() { f64::INFINITY } else { inherited + ROUNDING };
        Self { centre: centre.into(), error }
    }

    pub fn float(self) -> f64 {
        self.centre.to_f64()
    }

    /// Whether the ball lies clear of 0, so that its sign is known.
    pub fn is_signed(self) -> bool {
        self.error < 0.5 && self.centre.signed() != 0.0
    }

    /// The tighter of two balls around one number.
    pub fn or(self, other: Self) -> Self {
        if other.error < self.error { other } else { self }
    }

    pub fn exp(self) -> Self {
        // Past the clamp the result is out of range anyway. `Wide::exp` squares its error.
        let t = self.float().clamp(-1e7, 1e7);
        Self::rounded(Wide::exp(t), t.abs() * (self.error + ROUNDING / 256.0))
    }

    /// `exp(self) - 1`, for a small argument.
    pub fn exp_m1(self) -> Self {
        let t = self.float();
        let centre = if t.is_normal() { t.exp_m1().into() } else { self.centre };
        Self::rounded(centre, (1.0 + t.abs()) * self.error)
    }

    /// For a positive argument.
    pub fn ln(self) -> Self {
        let log = if self.float().is_normal() { self.float().ln() } else { self.centre.ln() };
        Self::rounded(log, self.error / log.abs() + ROUNDING)
    }

    /// `ln(1 + self)`, for an argument between -1/2 and 1/2.
    pub fn ln_1p(self) -> Self {
        let t = self.float();
        Self::rounded(if t.is_normal() { t.ln_1p().into() } else { self.centre }, 2.0 * self.error)
    }

    /// The chance that a standard normal draw exceeds the size of this number.
    pub fn normal_tail(self) -> Self {
        let x = self.float().abs().min(4e3);
        let centre = if x < 37.0 {
            (0.5 * libm::erfc(x * std::f64::consts::FRAC_1_SQRT_2)).into()
        } else {
            // Past where floats underflow: the asymptotic series, 26.2.12 of Abramowitz and Stegun.
            let series =
                (1..9).rev().fold(1.0, |rest, k| 1.0 - f64::from(2 * k - 1) / (x * x) * rest);
            Wide::exp(-0.5 * x * x) * (series / (x * std::f64::consts::TAU.sqrt())).into()
        };
        Self::rounded(centre, (1.0 + x * x) * (self.error + ROUNDING) + 4.0 * ROUNDING)
    }
}

impl Add for Ball {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        let sum = self.centre + other.centre;
        let part = |ball: Self| match ball.error {
            0.0 => 0.0,
            error => error * (ball.centre / sum).to_f64().abs(),
        };
        if sum.signed() == 0.0 {
            let error = if self.error + other.error == 0.0 { 0.0 } else { f64::INFINITY };
            return Self { centre: sum, error };
        }
        Self::rounded(sum, part(self) + part(other))
    }
}

impl Neg for Ball {
    type Output = Self;
    fn neg(self) -> Self {
        Self { centre: -self.centre, ..self }
    }
}

impl Sub for Ball {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Ball {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self::rounded(self.centre * other.centre, self.error + other.error)
    }
}

impl Div for Ball {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        Self::rounded(self.centre / other.centre, self.error + other.error)
    }
}
