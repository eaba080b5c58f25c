//! Bounds on the rounding error of the language's arithmetic, when it is done in floats.
//!
//! An error is counted in units of a float's precision, so a number that has only been rounded
//! once has an error of its own size. [`error`] carries such a bound through one step at one
//! point: a running error analysis (Higham, "Accuracy and Stability of Numerical Algorithms",
//! section 3.3). [`Range`] does the same for all the points at once, in interval arithmetic.
//! Its bounds are never the smaller, so it may spare a check without changing any result.

use super::elementary::normal_cdf;
use crate::value::{Function, Operator};

/// Floats cannot order two numbers that are closer than this times their error.
pub const TIE: f64 = 1e-13;

/// A number below this times its error has fewer than 12 digits left.
const CANCELLED: f64 = 1e-4;

/// The error of a result that has underflowed.
const UNDERFLOW: f64 = 1e-290;

/// Stands for any number that is too small for floats, but is not 0.
pub const TINY: f64 = f64::MIN_POSITIVE;

/// A larger number could lift a weight that has underflowed into view.
pub const HUGE: f64 = 1e20;

/// How a number was computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// From a decimal.
    Rounded,
    Binary(Operator),
    Unary(Function),
}

/// A number and its error, which is 0 only if the number is exactly 0.
pub type Inexact = (f64, f64);

/// The error of `value`, which came from `a` and `b` by a rule.
#[inline(always)]
pub fn error(rule: Rule, value: f64, (a, da): Inexact, (b, db): Inexact) -> f64 {
    let own = value.abs();
    let underflow = |is_possible: bool| if is_possible { UNDERFLOW } else { 0.0 };
    match rule {
        Rule::Rounded => own + underflow(value != 0.0),
        Rule::Binary(Operator::Add | Operator::Subtract) => da + db + own,
        Rule::Binary(Operator::Multiply) => {
            let inherited = da * (b.abs() + f64::EPSILON * db) + db * a.abs();
            inherited + own + underflow((da != 0.0) & (db != 0.0))
        }
        Rule::Binary(Operator::Divide) => (da + db * own) / b.abs() + own + underflow(da != 0.0),
        Rule::Binary(Operator::Min | Operator::Max) => {
            // The operand that is not taken counts only where it nearly ties.
            let (x, y) = (da - (value - a).abs() / TIE, db - (value - b).abs() / TIE);
            (if x > y { x } else { y }) + 0.0 * (da + db)
        }
        // A power of exactly 0 is exact. One of a base that has cancelled to 0 gets NaN.
        Rule::Binary(_) if da == 0.0 && b.abs() > TIE * db => 0.0,
        Rule::Binary(_) => own * (da / a.abs() * b.abs() + db * log_size(a) + 1.0) + UNDERFLOW,
        Rule::Unary(Function::Abs) => da,
        Rule::Unary(Function::Log) => da / a.abs() + 2.0 * own,
        Rule::Unary(Function::Logistic) => own * (da * (1.0 - own) + 2.0) + UNDERFLOW,
        Rule::Unary(Function::NormalCdf) => own * (da * (a.abs() + 1.0) + 2.0) + UNDERFLOW,
        Rule::Unary(_) => own * (da + 2.0) + UNDERFLOW,
    }
}

/// At least the size of the natural logarithm of `x`, from its exponent.
#[inline(always)]
fn log_size(x: f64) -> f64 {
    (f64::from((x.abs().to_bits() >> 52) as i32) - 1023.0).abs() + 1.0
}

/// Whether a number has kept its leading digits, and is of a size that floats can work with.
#[inline(always)]
pub fn is_sound((value, error): Inexact) -> bool {
    (value.abs() >= CANCELLED * error) & (value.abs() <= HUGE)
}

/// Whether a number that is not sound has only underflowed.
pub fn has_underflowed((_, error): Inexact) -> bool {
    error < 1e5 * UNDERFLOW
}

/// What holds of a number at every point.
#[derive(Clone, Copy)]
pub struct Range {
    low: f64,
    high: f64,
    /// Bounds on its error, and on its error over its size.
    absolute: f64,
    relative: f64,
}

impl Range {
    pub const UNKNOWN: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
        absolute: f64::INFINITY,
        relative: f64::INFINITY,
    };

    /// The range of decimals between two ends.
    pub fn between(ends: [f64; 2]) -> Self {
        Self::new(&ends, f64::INFINITY, 0.0)
    }

    /// From the extremes of a result, and two bounds on the error that it inherits.
    fn new(extremes: &[f64], absolute: f64, relative: f64) -> Self {
        let low = extremes.iter().copied().fold(f64::INFINITY, f64::min);
        let high = extremes.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let values = Self { low, high, ..Self::UNKNOWN };
        let (least, most) = (values.least(), values.most());
        let absolute = absolute.min(relative * most) + 2.0 * most + UNDERFLOW;
        let relative = (relative + 2.0 + UNDERFLOW / least).min(absolute / least);
        match extremes.iter().all(|x| x.is_finite()) && absolute.is_finite() {
            true => Self { low, high, absolute, relative },
            false => Self::UNKNOWN,
        }
    }

    /// The least size of the number. It is never -0, whose reciprocal would be negative.
    pub fn least(self) -> f64 {
        self.low.max(-self.high).max(0.0).abs()
    }

    fn most(self) -> f64 {
        self.high.abs().max(self.low.abs())
    }

    /// Whether [`is_sound`] holds at every point.
    pub fn is_sound(self) -> bool {
        2.0 * CANCELLED * self.relative < 1.0 && 2.0 * self.most() < HUGE
    }

    pub fn is_finite(self) -> bool {
        (2.0 * self.most()).is_finite()
    }

    /// Whether it is below another number at every point, and they never nearly tie.
    pub fn is_below(self, other: Self) -> bool {
        other.low - self.high > 2.0 * TIE * (self.absolute + other.absolute)
    }

    /// The range of a rule's result. A function takes no notice of `b`.
    pub fn of(rule: Rule, a: Self, b: Self) -> Self {
        let corners = |f: fn(f64, f64) -> f64| {
            [f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)]
        };
        let ends = |f: fn(f64) -> f64| [f(a.low), f(a.high)];
        let (unbounded, both) = (f64::INFINITY, a.absolute + b.absolute);
        let sum = |b: Self| {
            let have_one_sign = a.low.min(b.low) >= 0.0 || a.high.max(b.high) <= 0.0;
            let relative = if have_one_sign { a.relative.max(b.relative) } else { unbounded };
            Self::new(&[a.low + b.low, a.high + b.high], both, relative)
        };
        match rule {
            _ if !both.is_finite() => Self::UNKNOWN,
            Rule::Binary(Operator::Add) => sum(b),
            Rule::Binary(Operator::Subtract) => sum(Self { low: -b.high, high: -b.low, ..b }),
            Rule::Binary(Operator::Multiply) => {
                let absolute =
                    a.absolute * (b.most() + f64::EPSILON * b.absolute) + b.absolute * a.most();
                let relative = a.relative * (1.0 + f64::EPSILON * b.relative) + b.relative;
                Self::new(&corners(|a, b| a * b), absolute, relative)
            }
            Rule::Binary(Operator::Divide) if b.least() > 0.0 => {
                let absolute = (a.absolute + b.relative * a.most()) / b.least();
                Self::new(&corners(|a, b| a / b), absolute, a.relative + b.relative)
            }
            Rule::Binary(Operator::Min) => Self::new(&corners(f64::min), both, unbounded),
            Rule::Binary(Operator::Max) => Self::new(&corners(f64::max), both, unbounded),
            Rule::Binary(Operator::Power) if a.low > 0.0 => {
                let log = log_size(a.low).max(log_size(a.high));
                Self::new(&corners(f64::powf), unbounded, a.relative * b.most() + b.absolute * log)
            }
            Rule::Unary(Function::Abs) => Self { low: a.least(), high: a.most(), ..a },
            Rule::Unary(Function::Log) => Self::new(&ends(f64::ln), a.relative, unbounded),
            Rule::Unary(Function::Exp) if a.high < 700.0 => {
                Self::new(&ends(f64::exp), unbounded, a.absolute)
            }
            Rule::Unary(Function::Logistic) => {
                Self::new(&ends(|t| 1.0 / (1.0 + (-t).exp())), unbounded, a.absolute)
            }
            Rule::Unary(Function::NormalCdf) => {
                Self::new(&ends(normal_cdf), unbounded, a.absolute * (a.most() + 1.0))
            }
            _ => Self::UNKNOWN,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::SplitMix64;
    use rand_xoshiro::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_range_bounds_each_of_its_points() {
        use {Function::*, Operator::*};
        type Apply = fn(f64, f64) -> f64;
        let rules: [(Rule, Apply); 12] = [
            (Rule::Unary(NormalCdf), |a, _| normal_cdf(a)),
            (Rule::Binary(Add), |a, b| a + b),
            (Rule::Binary(Subtract), |a, b| a - b),
            (Rule::Binary(Multiply), |a, b| a * b),
            (Rule::Binary(Divide), |a, b| a / b),
            (Rule::Binary(Min), f64::min),
            (Rule::Binary(Max), f64::max),
            (Rule::Binary(Power), f64::powf),
            (Rule::Unary(Abs), |a, _| a.abs()),
            (Rule::Unary(Log), |a, _| a.ln()),
            (Rule::Unary(Exp), |a, _| a.exp()),
            (Rule::Unary(Logistic), |a, _| 1.0 / (1.0 + (-a).exp())),
        ];
        let (mut random, mut sound) = (SplitMix64::seed_from_u64(0), 0);
        let mut uniform = || f64::from(random.next_u32()) / 4_294_967_296.0;
        for _ in 0..2000 {
            let mut numbers = Vec::new();
            for _ in 0..3 {
                let (low, width) = (6.0 * uniform() - 2.0, uniform());
                let x = low + width * uniform();
                let own = error(Rule::Rounded, x, (0.0, 0.0), (0.0, 0.0));
                numbers.push(((x, own), Range::between([low, low + width])));
            }
            for _ in 0..5 {
                let [a, b] = [(); 2].map(|()| numbers[(uniform() * numbers.len() as f64) as usize]);
                let (rule, apply) = rules[(uniform() * 12.0) as usize];
                let value = apply(a.0.0, b.0.0);
                let (own, range) = (error(rule, value, a.0, b.0), Range::of(rule, a.1, b.1));
                if range.absolute.is_finite() {
                    assert!((range.low..=range.high).contains(&value), "{rule:?}");
                    assert!(own <= 1.001 * range.absolute, "{rule:?}");
                    assert!(!range.is_sound() || is_sound((value, own)), "{rule:?}");
                }
                sound += usize::from(range.is_sound());
                numbers.push(((value, own), range));
            }
        }
        assert!(sound > 5000, "only {sound} ranges say anything");
    }
}
