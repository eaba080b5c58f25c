//! Floats with an exponent that cannot underflow: 10⁻⁸⁰⁰ is not 0.

use std::ops::{Add, Div, Mul, Neg, Sub};

use dashu_base::BitTest;
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

/// One step of the exponent, in bits. A product of two mantissas stays a normal float.
const STEP: i64 = 500;
const UP: f64 = f64::from_bits(((1023 + STEP) as u64) << 52);
const DOWN: f64 = 1.0 / UP;

/// `mantissa × 2^(500 × steps)`. In the usual range it rounds as `f64` does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wide {
    mantissa: f64,
    steps: i64,
}

impl Wide {
    #[inline]
    pub(crate) fn new(mut mantissa: f64, mut steps: i64) -> Self {
        while mantissa.abs() < DOWN {
            if mantissa == 0.0 {
                return Self::default();
            }
            (mantissa, steps) = (mantissa * UP, steps - 1);
        }
        while mantissa.abs() >= UP && mantissa.is_finite() {
            (mantissa, steps) = (mantissa * DOWN, steps + 1);
        }
        Self { mantissa, steps }
    }

    pub(crate) fn into_parts(self) -> (f64, i64) {
        (self.mantissa, self.steps)
    }

    /// `mantissa × 2^bits`.
    pub(crate) fn shifted(mantissa: f64, bits: i64) -> Self {
        Self::new(mantissa * 2f64.powi((bits % STEP) as i32), bits / STEP)
    }

    /// The nearest float, which may be 0 or infinite.
    #[inline]
    pub fn to_f64(self) -> f64 {
        let factor = if self.steps < 0 { DOWN } else { UP };
        (0..self.steps.abs().min(5)).fold(self.mantissa, |x, _| x * factor)
    }

    /// A float of the same sign.
    pub fn signed(self) -> f64 {
        self.mantissa
    }

    /// The absolute value.
    pub fn abs(self) -> Self {
        Self { mantissa: self.mantissa.abs(), ..self }
    }

    /// The natural logarithm.
    pub fn ln(self) -> f64 {
        self.mantissa.ln() + self.steps as f64 * UP.ln()
    }

    /// The exponential function.
    pub fn exp(x: f64) -> Self {
        // Halve until a float can hold the result, and square it back.
        if x.abs() < 700.0 {
            return x.exp().into();
        }
        let root = Self::exp(x / 2.0);
        root * root
    }

    /// The same number as a fraction.
    pub fn to_exact(self) -> RBig {
        let mantissa = RBig::try_from(self.mantissa).expect("a finite mantissa");
        let scale = RBig::from(UBig::ONE << (self.steps.abs() * STEP) as usize);
        if self.steps < 0 { mantissa / scale } else { mantissa * scale }
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(x: f64) -> Self {
        Self::new(x, 0)
    }
}

impl From<&RBig> for Wide {
    fn from(x: &RBig) -> Self {
        let bits = x.numerator().bit_len() as i64 - x.denominator().bit_len() as i64;
        if bits.abs() < STEP {
            return x.to_f64().value().into();
        }
        let scale = RBig::from(IBig::ONE << bits.unsigned_abs() as usize);
        let mantissa = if bits < 0 { x * scale } else { x / scale };
        Self::shifted(mantissa.to_f64().value(), bits)
    }
}

impl Add for Wide {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        if self.steps == other.steps {
            return Self::new(self.mantissa + other.mantissa, self.steps);
        }
        let (low, high) = if self.steps < other.steps { (self, other) } else { (other, self) };
        if high.mantissa == 0.0 {
            return low;
        }
        let aligned = Self { steps: low.steps - high.steps, ..low }.to_f64();
        Self::new(high.mantissa + aligned, high.steps)
    }
}

impl Neg for Wide {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.mantissa, self.steps)
    }
}

impl Sub for Wide {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.steps + other.steps)
    }
}

impl Div for Wide {
    type Output = Self;
    #[inline]
    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.steps - other.steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiny_products_keep_their_ratio() {
        let power = |x: f64| (0..4).fold(Wide::from(1.0), |p, _| p * x.into());
        let (a, b) = (power(1e-200), power(2e-200));
        assert_eq!(a.to_f64(), 0.0);
        assert!(((b / (a + b)).to_f64() - 16.0 / 17.0).abs() < 1e-15);
        assert_eq!((Wide::from(&a.to_exact()) / a).to_f64(), 1.0);
        assert!((Wide::exp(-5000.0).ln() + 5000.0).abs() < 1e-11);
    }
}
