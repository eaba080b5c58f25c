//! Operators and comparisons, with Python's meaning and exact results.

use std::cmp::Ordering;

use dashu_base::{BitTest, NthRoot, UnsignedAbs};
use dashu_int::UBig;
use dashu_ratio::RBig;

use super::{Outcome, Real, Value, general, symbolic};
use crate::error::Kind;
use crate::limits;
use crate::wide::Wide;

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    BitAnd,
    BitOr,
    BitXor,
    Min,
    Max,
    /// `round(a, b)`.
    Round,
    /// `comb(a, b)`.
    Comb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl Operator {
    /// The result. A fault in an operand passes through.
    #[inline]
    pub fn apply(self, a: &Value, b: &Value) -> Outcome {
        if let (&Value::Small(p, q), &Value::Small(r, s)) = (a, b)
            && let Some(result) = self.on_small((p, q), (r, s))
        {
            return Ok(result);
        }
        self.on_any(a, b)
    }

    /// The common cases in machine words. None for the rest, overflow included.
    #[inline]
    fn on_small(self, (p, q): (i64, i64), (r, s): (i64, i64)) -> Option<Value> {
        let whole = q == 1 && s == 1;
        let (n, d) = match self {
            Self::Add if q == s => (p.checked_add(r)?, q),
            Self::Add => (p.checked_mul(s)?.checked_add(r.checked_mul(q)?)?, q.checked_mul(s)?),
            Self::Subtract => return Self::Add.on_small((p, q), (r.checked_neg()?, s)),
            Self::Multiply => (p.checked_mul(r)?, q.checked_mul(s)?),
            Self::Divide if r != 0 => {
                (p.checked_mul(s * r.signum())?, q.checked_mul(r.checked_abs()?)?)
            }
            Self::FloorDivide if whole && r > 0 => (p.div_euclid(r), 1),
            Self::Remainder if whole && r > 0 => (p.rem_euclid(r), 1),
            Self::BitAnd if whole => (p & r, 1),
            Self::BitOr if whole => (p | r, 1),
            Self::BitXor if whole => (p ^ r, 1),
            Self::Min if whole => (p.min(r), 1),
            Self::Max if whole => (p.max(r), 1),
            _ => return None,
        };
        Some(Value::reduced(n, d))
    }

    /// One of `+ - * /`, as the engines and queries use them.
    pub fn on_wide(self, a: Wide, b: Wide) -> Wide {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            _ => a / b,
        }
    }

    fn on_any(self, a: &Value, b: &Value) -> Outcome {
        if let Some(fault) = [a, b].into_iter().find(|v| v.is_fault()) {
            return Ok(fault.clone());
        }
        let symbolic = matches!(a, Value::Symbolic(_)) || matches!(b, Value::Symbolic(_));
        if matches!(self, Self::Min | Self::Max) && !symbolic {
            // Between numbers that nearly tie, either will do.
            let is_numeric = a.text().is_none() && b.text().is_none();
            let is_lower = if is_numeric {
                a.listing_order(b).is_le()
            } else {
                Comparison::AtMost.holds(a, b)?
            };
            let first = is_lower == (self == Self::Min);
            return Ok(if first { a } else { b }.clone());
        }
        if let Some(text) = [a, b].into_iter().find(|v| v.text().is_some()) {
            return Err(Kind::LabelAsNumber { label: text.into() }.into());
        }
        let (zero, one) = (&Value::ZERO, &Value::ONE);
        match self {
            Self::Divide if Comparison::Equal.holds(b, zero)? => Err(Kind::DivisionByZero.into()),
            Self::Multiply | Self::Divide if a == zero || b == zero => Ok(Value::ZERO),
            Self::Add | Self::Subtract if b == zero => Ok(a.clone()),
            Self::Multiply | Self::Divide | Self::Power if b == one => Ok(a.clone()),
            Self::Add if a == zero => Ok(b.clone()),
            Self::Multiply if a == one => Ok(b.clone()),
            Self::FloorDivide => Self::Divide.apply(a, b)?.floor(),
            Self::Remainder => {
                let whole = Self::Multiply.apply(b, &Self::FloorDivide.apply(a, b)?)?;
                Self::Subtract.apply(a, &whole)
            }
            Self::Round => {
                let scale = Self::Power.apply(&10.into(), &b.whole()?)?;
                Self::Divide.apply(&Self::Multiply.apply(a, &scale)?.round()?, &scale)
            }
            Self::Comb => combinations(&a.natural()?, &b.natural()?),
            Self::BitAnd | Self::BitOr | Self::BitXor => {
                let [a, b] = [a.whole()?, b.whole()?].map(|v| v.exact().unwrap_or_default());
                let (a, b) = (a.numerator(), b.numerator());
                Value::rational(RBig::from(match self {
                    Self::BitAnd => a & b,
                    Self::BitOr => a | b,
                    _ => a ^ b,
                }))
            }
            Self::Power => power(a, b, symbolic),
            _ if symbolic => symbolic::operate(self, a, b),
            _ => match (a.exact(), b.exact()) {
                (Some(a), Some(b)) => Value::rational(match self {
                    Self::Add => a + b,
                    Self::Subtract => a - b,
                    Self::Multiply => a * b,
                    _ => a / b,
                }),
                _ => Real::operate(self, a, b),
            },
        }
    }
}

/// The ways to choose `k` of `n` things.
fn combinations(n: &UBig, k: &UBig) -> Outcome {
    if k > n {
        return Ok(Value::ZERO);
    }
    let (fewer, mut ways, mut chosen) = (k.clone().min(n - k), UBig::ONE, UBig::ZERO);
    // After j steps the count is at least 2^j, so the limit on digits ends a long loop.
    while chosen < fewer && ways.bit_len() <= limits::NUMBER_BITS {
        ways *= n - &chosen;
        chosen += 1u8;
        ways /= &chosen;
    }
    Value::rational(ways.into())
}

fn power(base: &Value, exponent: &Value, symbolic: bool) -> Outcome {
    if general::holds(exponent) {
        let zero = &Value::ZERO;
        return match Comparison::Equal.holds(base, zero)?
            && Comparison::Less.holds(exponent, zero)?
        {
            true => Err(Kind::DivisionByZero.into()),
            false => symbolic::operate(Operator::Power, base, exponent),
        };
    }
    if Comparison::Less.holds(exponent, &Value::ZERO)? {
        let positive = Operator::Power.apply(base, &exponent.negated()?)?;
        return Operator::Divide.apply(&Value::ONE, &positive);
    }
    if exponent.integer().is_none() && Comparison::Less.holds(base, &Value::ZERO)? {
        let whole = exponent.whole().ok().filter(|whole| whole.integer().is_some());
        let whole =
            whole.ok_or_else(|| Kind::NotReal { base: base.into(), exponent: exponent.into() })?;
        return Operator::Power.apply(base, &whole);
    }
    if exponent == &Value::ZERO || base == &Value::ONE {
        return Ok(Value::ONE);
    }
    if symbolic {
        return symbolic::operate(Operator::Power, base, exponent);
    }
    if let (Some(x), &Value::Small(times, degree)) = (base.exact(), exponent)
        && let Some(root) = rational_root(&x, degree as usize)
    {
        let bits = root.numerator().unsigned_abs().bit_len().max(root.denominator().bit_len());
        if (bits - 1).saturating_mul(times as usize) > limits::NUMBER_BITS {
            return Err(Kind::TooManyDigits.into());
        }
        // A power of a fraction in lowest terms is in lowest terms, so this needs no gcd.
        return Value::rational(root.pow(times as isize));
    }
    if base == &Value::ZERO {
        Ok(Value::ZERO)
    } else {
        Real::operate(Operator::Power, base, exponent)
    }
}

fn rational_root(x: &RBig, degree: usize) -> Option<RBig> {
    if degree == 1 || x.is_zero() {
        return Some(x.clone());
    }
    let root = |n: &UBig| match n.bit_len() {
        1 => Some(UBig::ONE),
        bits if bits < degree => None,
        _ => Some(NthRoot::nth_root(n, degree)).filter(|root| &root.pow(degree) == n),
    };
    Some(RBig::from_parts(root(&x.numerator().unsigned_abs())?.into(), root(x.denominator())?))
}

impl Comparison {
    /// Whether the comparison holds between two things in this order.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    /// Whether it holds between two values, neither of which is a fault.
    #[inline]
    pub fn holds(self, a: &Value, b: &Value) -> Outcome<bool> {
        let order = match (a, b) {
            (Value::Small(..) | Value::Big(_), Value::Small(..) | Value::Big(_)) => {
                a.listing_order(b)
            }
            (Value::Text(_), _) | (_, Value::Text(_)) => {
                return match self {
                    Self::Equal | Self::NotEqual => Ok((a == b) == (self == Self::Equal)),
                    _ if a.text().and(b.text()).is_some() => Err(Kind::UnorderedLabels.into()),
                    _ => Err(Kind::LabelBesideNumber { left: a.into(), right: b.into() }.into()),
                };
            }
            (Value::Symbolic(_), _) | (_, Value::Symbolic(_)) => {
                return symbolic::decide(self, a, b);
            }
            _ => Real::order(a, b)?,
        };
        Ok(self.accepts(order))
    }

    /// 0 or 1. A fault in an operand passes through.
    #[inline]
    pub fn apply(self, a: &Value, b: &Value) -> Outcome {
        match [a, b].into_iter().find(|v| v.is_fault()) {
            Some(fault) => Ok(fault.clone()),
            None => self.holds(a, b).map(Value::from),
        }
    }
}
