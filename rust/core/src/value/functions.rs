//! Functions of one value. A result that is rational stays exact.

use dashu_base::Signed;
use dashu_int::UBig;
use rustc_hash::FxHashSet;

use super::{Comparison, Operator, Outcome, Real, Value, general, symbolic};
use crate::error::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Not,
    /// 0 or 1, as a condition reads the value.
    Truth,
    Abs,
    Round,
    Floor,
    Ceil,
    Exp,
    Log,
    Sqrt,
    Logistic,
    Logit,
    NormalCdf,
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
            (Self::Floor, _) => x.floor(),
            (Self::Ceil, _) => x.negated()?.floor()?.negated(),
            (Self::Logit, _) => x.logit(),
            (Self::Sqrt, _) => Operator::Power.apply(x, &Value::Small(1, 2)),
            (Self::Log, _) if Comparison::AtMost.holds(x, zero)? => {
                Err(Kind::NoLogarithm { value: x.into() }.into())
            }
            (_, Value::Symbolic(_)) => symbolic::call(self, x),
            (Self::Abs, _) => Operator::Max.apply(x, &x.negated()?),
            (Self::Exp, &Value::ZERO) => Ok(Value::ONE),
            (Self::Log, &Value::ONE) => Ok(Value::ZERO),
            (Self::Logistic | Self::NormalCdf, &Value::ZERO) => Ok(Value::Small(1, 2)),

            _ => Real::call(self, x),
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
        Self::from_f64(real.wide().to_f64()).unwrap_or_else(|_| self.clone())
    }

    /// Whether this value finds `key`. A key with all the digits of a float is a rounded one,
    /// such as a saved callable has, and its last digits depend on how it was computed.
    pub(crate) fn matches_key(&self, key: &Self) -> Outcome<bool> {
        if let Self::Real(real) = self
            && let Some(x) = key.decimal().filter(|&x| real.may_round_to(x))
            && (self.as_key() == *key || format!("{x:.13e}").parse() != Ok(x))
        {
            return Ok(true);
        }
        Ok(self == key || Comparison::Equal.holds(self, key)?)
    }

    /// The logarithm of a probability's odds.
    fn logit(&self) -> Outcome {
        if let Some(argument) = Real::argument_of(Function::Logistic, self) {
            return Ok(argument.clone());
        }
        let complement = Operator::Subtract.apply(&Self::ONE, self)?;
        if Comparison::AtMost.holds(self, &Self::ZERO)?
            || Comparison::AtMost.holds(&complement, &Self::ZERO)?
        {
            return Err(Kind::NoLogit { value: self.into() }.into());
        }
        Function::Log.apply(&Operator::Divide.apply(self, &complement)?)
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
        if general::holds(self) {
            return symbolic::call(Function::Floor, self);
        }
        let floor = match self.concrete() {
            Self::Real(real) => real.rough_floor()?,
            here => here.exact().ok_or_else(|| Kind::NotANumber { value: self.into() })?.floor(),
        };
        let floor = Self::rational(floor.into())?;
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

    /// This value, if it is an integer and not negative.
    pub(crate) fn natural(&self) -> Outcome<UBig> {
        let (whole, _) = self.whole()?.exact().unwrap_or_default().into_parts();
        match whole.is_negative() {
            true => Err(Kind::NegativeCount { value: self.into() }.into()),
            false => Ok(whole.into_parts().1),
        }
    }

    /// This value, if it is an integer.
    pub(crate) fn whole(&self) -> Outcome {
        if self.integer().is_some() {
            return Ok(self.clone());
        }
        if general::holds(self) {
            let cause = "a count, a range or an operation on whole numbers reads a parameter";
            general::abandon(Kind::NoClosedForm { cause });
        }
        let floor = self.floor()?;
        if Comparison::Equal.holds(self, &floor)? {
            Ok(floor)
        } else {
            Err(Kind::NotWhole { value: self.into() }.into())
        }
    }
}
