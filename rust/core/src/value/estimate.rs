//! The quick arithmetic of irrational numbers: floats with error bounds, and a fingerprint.

use std::cmp::Ordering;

use super::ball::Ball;
use super::{Function, Operator, Outcome, Residue, Value};
use crate::error::Kind;

/// What is known of a number without more digits.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: Ball,
    /// 1 less the value, so that `1 - p` keeps its digits where p is near 1.
    pub complement: Ball,
    /// The same arithmetic modulo a prime, with an arbitrary result for each function. Numbers
    /// that algebra shows to be equal share it.
    pub fingerprint: Residue,
}

impl Estimate {
    /// `complement` gives a second route to that, and is asked only where the first cancels.
    pub fn new(value: Ball, fingerprint: Residue, complement: impl FnOnce() -> Ball) -> Self {
        let plain = Ball::exact(1.0) - value;
        let complement = if plain.float().abs() < 0.5 { plain.or(complement()) } else { plain };
        Self { value, complement, fingerprint }
    }

    pub fn of(number: &Value) -> Outcome<Self> {
        let ball = |number: &Value| match *number {
            Value::Small(n, 1) if n.unsigned_abs() >> 53 == 0 => Some(Ball::exact(n as f64)),
            _ => number.wide().map(|centre| Ball::rounded(centre, 0.0)),
        };
        if let Value::Real(real) = number {
            return Ok(real.estimate);
        }
        let value = ball(number).ok_or_else(|| Kind::NotANumber { value: number.into() })?;
        Ok(Self::new(value, number.residue().unwrap_or_default(), || {
            let exact = Operator::Subtract.apply(&Value::ONE, number).ok();
            exact.as_ref().and_then(ball).unwrap_or(Ball::exact(1.0) - value)
        }))
    }

    fn is_near_one(self) -> bool {
        self.complement.float().abs() < 0.5
    }

    fn minus(self, other: Self) -> Ball {
        let plain = self.value - other.value;
        let is_cancelling = self.is_near_one() && other.is_near_one();
        if is_cancelling { (other.complement - self.complement).or(plain) } else { plain }
    }

    /// The order of two numbers, unless rounding may have decided it.
    pub fn order(self, other: Self) -> Option<Ordering> {
        let gap = self.minus(other);
        match gap.is_signed() {
            true => Some(gap.centre.signed().total_cmp(&0.0)),
            false => (self.fingerprint == other.fingerprint).then_some(Ordering::Equal),
        }
    }

    /// One of `+ - * /`.
    pub fn operate(self, operator: Operator, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        let (not_a, not_b) = (self.complement, other.complement);
        let fingerprint = self.fingerprint.operate(operator, other.fingerprint);
        match operator {
            Operator::Add => Self::new(a + b, fingerprint, || (not_a - b).or(not_b - a)),
            Operator::Subtract => Self::new(self.minus(other), fingerprint, || not_a + b),
            Operator::Multiply => Self::new(a * b, fingerprint, || not_a + a * not_b),
            _ => Self::new(a / b, fingerprint, || other.minus(self) / b),
        }
    }

    /// A power with a positive exponent, which is `whole` if the base is negative.
    pub fn power(self, exponent: Self, whole: Option<i64>) -> Self {
        let fingerprint = match whole {
            Some(times) => self.fingerprint.power(times as u64),
            None => self.fingerprint.operate(Operator::Power, exponent.fingerprint),
        };
        let (x, y) = (self.value.float(), exponent.value.float());
        let is_negative = self.value.centre.signed() < 0.0;
        let log = || exponent.value * if is_negative { (-self.value).ln() } else { self.ln() };
        let plain = if y == 0.5 { x.abs().sqrt() } else { x.abs().powf(y) };
        let size = match plain.is_normal() && x.is_normal() && y < 64.0 {
            true => {
                Ball::rounded(plain, y * self.value.error + plain.ln().abs() * exponent.value.error)
            }
            false => log().exp(),
        };
        let is_odd = whole.is_some_and(|times| times % 2 == 1);
        Self::new(if is_negative && is_odd { -size } else { size }, fingerprint, || -log().exp_m1())
    }

    fn ln(self) -> Ball {
        let plain = self.value.ln();
        if self.is_near_one() { (-self.complement).ln_1p().or(plain) } else { plain }
    }

    /// `exp`, `log`, `logistic` or `normal_cdf`.
    pub fn call(self, function: Function) -> Self {
        let (t, one) = (self.value, Ball::exact(1.0));
        let is_negative = t.centre.signed() < 0.0;
        // Distribution functions for which F(-t) = 1 - F(t).
        let symmetric = |function: Function| match is_negative {
            true => Residue::ONE - Residue::arbitrary((function, Residue::ZERO - self.fingerprint)),
            false => Residue::arbitrary((function, self.fingerprint)),
        };
        match function {
            Function::Exp => {
                // As the odds of the logistic, so that one written by hand is seen to equal it.
                let p = symmetric(Function::Logistic);
                Self::new(t.exp(), p / (Residue::ONE - p), || -t.exp_m1())
            }
            Function::Log => {
                let log = self.ln();
                Self::new(log, Residue::arbitrary((function, self.fingerprint)), || one - log)
            }
            Function::Logistic => {
                Self::new(one / (one + (-t).exp()), symmetric(function), || one / (one + t.exp()))
            }
            _ => {
                let tail = t.normal_tail();
                let (below, above) =
                    if is_negative { (tail, one - tail) } else { (one - tail, tail) };
                Self::new(below, symmetric(function), || above)
            }
        }
    }

    /// The logarithm of `numerator / denominator`, known as a sum of logarithms of primes, so
    /// that `log(8) / log(2)` is seen to be 3.
    pub fn as_log_of(self, numerator: u64, denominator: u64) -> Self {
        let log = |whole| {
            let logs = factors(whole).map(|factor| Residue::arbitrary((Function::Log, factor)));
            logs.fold(Residue::ZERO, |sum, log| sum + log)
        };
        Self { fingerprint: log(numerator) - log(denominator), ..self }
    }
}

/// The prime factors of a number up to 1,000, with repeats, and then whatever is left.
pub(super) fn factors(mut rest: u64) -> impl Iterator<Item = u64> {
    let mut factor = 2;
    std::iter::from_fn(move || {
        (rest > 1).then(|| {
            while !rest.is_multiple_of(factor) {
                factor = if factor >= 1000 || factor * factor > rest { rest } else { factor + 1 };
            }
            rest /= factor;
            factor
        })
    })
}
