//! Irrational numbers, to a float's precision, with what it takes to compare them honestly.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Function, Operator, Outcome, Residue, Value};
use crate::error::Kind;
use crate::limits;
use crate::literal::Literal;
use crate::wide::Wide;

/// A generous bound on the relative error of one operation.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// A number is refused once its error may pass this, relative to its size or to 1.
const ACCURACY: f64 = 1e-9;

/// A number known to within an error.
#[derive(Clone, Copy, Debug)]
pub struct Real {
    pub(super) value: Wide,
    /// 1 less the value, so that `1 - logistic(40)` keeps all its digits.
    complement: Wide,
    /// A bound on the error of the smaller of those two.
    error: Wide,
    /// The same arithmetic modulo a prime, with an arbitrary result for each function.
    pub(super) fingerprint: Residue,
}

fn smaller(a: Wide, b: Wide) -> Wide {
    if (a.abs() - b.abs()).signed() < 0.0 { a.abs() } else { b.abs() }
}

impl Real {
    /// `inherited` is the error that the operands pass on.
    fn new(value: Wide, complement: Option<Wide>, inherited: Wide, fingerprint: Residue) -> Self {
        let rounded = complement.map_or(value.abs(), |complement| smaller(value, complement));
        let complement = complement.unwrap_or(Wide::from(1.0) - value);
        Self { value, complement, error: inherited + rounded * ROUNDING.into(), fingerprint }
    }

    /// A number that is known only as a float.
    pub(crate) fn opaque(value: Wide) -> Value {
        let (mantissa, steps) = value.into_parts();
        Value::Real(Arc::new(Self::new(
            value,
            None,
            Wide::default(),
            Residue::arbitrary((mantissa.to_bits(), steps)),
        )))
    }

    pub(super) fn of(number: &Value) -> Outcome<Self> {
        if let Value::Real(real) = number {
            return Ok(**real);
        }
        let value = number.wide().ok_or_else(|| Kind::NotANumber { value: number.into() })?;
        let complement = Operator::Subtract.apply(&Value::ONE, number)?.wide();
        Ok(Self::new(value, complement, Wide::default(), number.residue().unwrap_or_default()))
    }

    pub(super) fn into_value(self) -> Outcome {
        for (whole, gap) in [(0, self.value), (1, self.complement)] {
            if self.fingerprint == Residue::new(whole) && self.is_within_error(gap) {
                return Ok((whole as i64).into());
            }
        }
        let allowed = if self.value.to_f64().abs() > 1.0 { self.value.abs() } else { 1.0.into() }
            * ACCURACY.into();
        let is_in_range = |x: Wide| x.signed() == 0.0 || x.abs().ln().abs() < limits::LOGARITHM;
        match is_in_range(self.value) && is_in_range(self.complement) {
            true if (self.error - allowed).signed() > 0.0 => Err(Kind::Cancellation.into()),
            true => Ok(Value::Real(Arc::new(self))),
            false => Err(Kind::BeyondRange.into()),
        }
    }

    fn is_within_error(self, gap: Wide) -> bool {
        (self.error - gap.abs()).signed() >= 0.0
    }

    /// A bound on the error of the value itself.
    fn slack(self) -> Wide {
        self.error + self.value.abs() * ROUNDING.into()
    }

    fn is_near_one(self) -> bool {
        self.complement.to_f64().abs() < 0.5
    }

    pub(super) fn minus(self, other: Self) -> Self {
        let value = match self.is_near_one() && other.is_near_one() {
            true => other.complement - self.complement,
            false => self.value - other.value,
        };
        Self::new(
            value,
            Some(self.complement + other.value),
            self.error + other.error,
            self.fingerprint - other.fingerprint,
        )
    }

    /// One of `+ - * /`.
    pub(super) fn operate(self, operator: Operator, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        let (value, inherited, fingerprint) = match operator {
            Operator::Subtract => return self.minus(other),
            Operator::Add => {
                (a + b, self.slack() + other.slack(), self.fingerprint + other.fingerprint)
            }
            Operator::Multiply => (
                a * b,
                self.slack() * b.abs() + other.slack() * a.abs(),
                self.fingerprint * other.fingerprint,
            ),
            _ => (
                a / b,
                (self.slack() + other.slack() * (a / b).abs()) / b.abs(),
                self.fingerprint / other.fingerprint,
            ),
        };
        Self::new(value, None, inherited, fingerprint)
    }

    /// A power with a positive exponent, which is `whole` if the base is negative.
    pub(super) fn power(self, exponent: Self, whole: Option<i64>) -> Self {
        let (x, y) = (self.value, exponent.value.to_f64());
        let plain = if y == 0.5 { x.to_f64().sqrt() } else { x.to_f64().powf(y) };
        let fingerprint = whole
            .map_or(Residue::arbitrary((self.fingerprint, exponent.fingerprint)), |n| {
                self.fingerprint.power(n as u64)
            });
        if x.signed() == 0.0 {
            return Self::new(x, None, self.error.to_f64().powf(y).into(), fingerprint);
        }
        let value = if plain.is_normal() && x.to_f64().is_normal() {
            plain.into()
        } else {
            let size = Wide::exp((x.abs().ln() * y).clamp(-1e6, 1e6));
            if x.signed() < 0.0 && y % 2.0 == 1.0 { -size } else { size }
        };
        let relative =
            self.slack() / x.abs() * y.into() + exponent.slack() * x.abs().ln().abs().into();
        Self::new(value, None, relative * value.abs(), fingerprint)
    }

    /// `exp`, `log` or `logistic`.
    pub(super) fn call(self, function: Function) -> Self {
        let (t, one) = (self.value.to_f64().clamp(-1e6, 1e6), Wide::from(1.0));
        let fingerprint = Residue::arbitrary((function, self.fingerprint));
        match function {
            Function::Exp => Self::new(
                Wide::exp(t),
                (t < 1.0).then(|| (-t.exp_m1()).into()),
                Wide::exp(t) * self.slack(),
                fingerprint,
            ),
            Function::Log if self.is_near_one() => Self::new(
                (-self.complement.to_f64()).ln_1p().into(),
                None,
                self.error / self.value,
                fingerprint,
            ),
            Function::Log => {
                Self::new(self.value.ln().into(), None, self.slack() / self.value, fingerprint)
            }
            _ => {
                let [value, complement] = [t, -t].map(|t| one / (one + Wide::exp(-t)));
                let mirrored =
                    Residue::ONE - Residue::arbitrary((function, Residue::ZERO - self.fingerprint));
                Self::new(
                    value,
                    Some(complement),
                    value * complement * self.slack(),
                    if t < 0.0 { mirrored } else { fingerprint },
                )
            }
        }
    }

    /// The logarithm of `numerator / denominator`, known as a sum of logarithms of primes, so
    /// that `log(8) / log(2)` is seen to be 3.
    pub(super) fn as_log_of(self, numerator: u64, denominator: u64) -> Self {
        let log = |mut rest: u64| {
            let (mut sum, mut factor) = (Residue::ZERO, 2);
            while rest > 1 {
                factor = if factor > 1000 || factor * factor > rest { rest } else { factor };
                if rest.is_multiple_of(factor) {
                    (sum, rest) =
                        (sum + Residue::arbitrary((Function::Log, factor)), rest / factor);
                } else {
                    factor += 1;
                }
            }
            sum
        };
        Self { fingerprint: log(numerator) - log(denominator), ..self }
    }

    /// The order of the two as they were rounded.
    pub(super) fn rough_order(self, other: Self) -> Ordering {
        let sign = |gap: Wide| gap.signed().total_cmp(&0.0);
        sign(self.value - other.value).then(sign(other.complement - self.complement))
    }

    /// The order of two numbers, unless rounding may have decided it.
    pub(super) fn order(self, other: Self) -> Outcome<Ordering> {
        let gap = self.minus(other);
        if !gap.is_within_error(gap.value) {
            return Ok(gap.value.signed().total_cmp(&0.0));
        }
        if self.fingerprint == other.fingerprint {
            return Ok(Ordering::Equal);
        }
        let [left, right] = [self, other].map(|side| Literal::Decimal(side.value.to_f64()));
        Err(Kind::TooClose { left, right }.into())
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.order(*other) == Ok(Ordering::Equal)
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}
