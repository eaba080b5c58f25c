//! Functions of one value. A result that is rational stays exact.

use rustc_hash::FxHashSet;

use super::{Comparison, Operator, Outcome, Real, Value, symbolic};
use crate::error::Kind;
use crate::wide::Wide;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Not,
    /// 0 or 1, as a condition reads the value.
    Truth,
    Abs,
    Round,
    Exp,
    Log,
    Sqrt,
    Logistic,
}

impl Function {
    /// The result. A fault passes through.
    pub fn apply(self, x: &Value) -> Outcome {
        let zero = &Value::ZERO;
        match (self, x) {
            (_, Value::Fault(_)) => Ok(x.clone()),
            (_, Value::Text(_)) => Err(Kind::LabelAsCondition { label: x.into() }.into()),
            (Self::Not, _) => Comparison::Equal.apply(x, zero),
            (Self::Truth, _) => Comparison::NotEqual.apply(x, zero),
            (Self::Round, _) => x.round(),
            (Self::Sqrt, _) => Operator::Power.apply(x, &Value::Small(1, 2)),
            (Self::Log, _) if Comparison::AtMost.holds(x, zero)? => {
                Err(Kind::NoLogarithm { value: x.into() }.into())
            }
            (_, Value::Symbolic(_)) => symbolic::call(self, x),
            (Self::Abs, _) => Operator::Max.apply(x, &x.negated()?),
            (Self::Exp, &Value::ZERO) => Ok(Value::ONE),
            (Self::Log, &Value::ONE) => Ok(Value::ZERO),
            (Self::Logistic, &Value::ZERO) => Ok(Value::Small(1, 2)),
            (Self::Log, &Value::Small(n, d)) => {
                Real::of(x)?.call(self).as_log_of(n as u64, d as u64).into_value()
            }
            _ => Real::of(x)?.call(self).into_value(),
        }
    }
}

impl Value {
    pub(crate) fn negated(&self) -> Outcome {
        Operator::Multiply.apply(&(-1).into(), self)
    }

    /// The key that this value finds in a look-up. An irrational number has no literal, so
    /// it finds the decimal that it prints as.
    pub(crate) fn as_key(&self) -> Self {
        let Self::Real(real) = self else { return self.clone() };
        Self::from_f64(real.value.to_f64()).unwrap_or_else(|_| self.clone())
    }

    pub(crate) fn matches_key(&self, key: &Self) -> Outcome<bool> {
        if self.as_key() == *key { Ok(true) } else { Comparison::Equal.holds(self, key) }
    }

    /// 0 or 1, for whether the value is in a set of rationals and strings.
    pub(crate) fn is_among(&self, set: &FxHashSet<Self>) -> Outcome {
        match self {
            Self::Fault(_) => Ok(self.clone()),
            Self::Real(_) | Self::Symbolic(_) => set
                .iter()
                .try_fold(false, |found, other| Ok(found || Comparison::Equal.holds(self, other)?))
                .map(Self::from),
            _ => Ok(set.contains(self).into()),
        }
    }

    /// The greatest integer that is at most this number.
    pub(crate) fn floor(&self) -> Outcome {
        let here = self.concrete();
        let exact = here.exact().or_else(|| here.wide().map(Wide::to_exact));
        let exact = exact.ok_or_else(|| Kind::NotANumber { value: self.into() })?;
        let floor = Self::rational(exact.floor().into())?;
        if !self.is_rational() {
            // These comparisons refuse a near tie, and tell a sweep where this floor holds.
            if Comparison::Less.holds(self, &floor)? {
                return Operator::Subtract.apply(&floor, &Self::ONE);
            }
            let next = Operator::Add.apply(&floor, &Self::ONE)?;
            if !Comparison::Less.holds(self, &next)? {
                return Ok(next);
            }
        }
        Ok(floor)
    }

    /// The nearest integer, and the even one at a tie.
    pub(crate) fn round(&self) -> Outcome {
        let raised = Operator::Add.apply(self, &Self::Small(1, 2))?;
        let nearest = raised.floor()?;
        if !Comparison::Equal.holds(&raised, &nearest)? {
            return Ok(nearest);
        }
        Operator::Subtract.apply(&nearest, &Operator::Remainder.apply(&nearest, &2.into())?)
    }

    /// This value, if it is an integer.
    pub(crate) fn whole(&self) -> Outcome {
        if self.integer().is_some() {
            return Ok(self.clone());
        }
        let floor = self.floor()?;
        if Comparison::Equal.holds(self, &floor)? {
            Ok(floor)
        } else {
            Err(Kind::NotWhole { value: self.into() }.into())
        }
    }
}
