//! Showing that a number is 0 by the laws of exponents and logarithms.
//!
//! A fingerprint knows only `+ - * /`, so it misses `exp(a) * exp(b) == exp(a + b)`. Here each
//! number gets several residues: its value modulo a prime P = 2Q + 1, its value modulo Q, and its
//! logarithm modulo Q. The squares modulo P form a group of order Q, so raising one of them to the
//! second residue turns sums into products, as `exp` does (Gonnet, 1984, "Determining equivalence
//! of expressions in random polynomial time"). What no law fixes is random. So numbers that share
//! any one residue are equal, and each may take on the other's.
//!
//! It is slower than a fingerprint, and is asked only once many digits have cancelled.

use std::hash::Hash;
use std::ops::{Add, Div, Mul, Sub};

use dashu_base::Signed;
use dashu_int::UBig;
use dashu_ratio::RBig;
use rustc_hash::FxHashMap;

use super::estimate::factors;
use super::real::Origin;
use super::{Function, Operator, Residue, Value};
use crate::stack::deeper;

/// One less than a multiple of 8 and of each prime up to 43, so those have roots modulo P and Q.
const Q: u64 = 4_291_145_716_787_769_839;
const P: u64 = 2 * Q + 1;

/// A number modulo the prime `M`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Modulo<const M: u64>(u64);

#[derive(Clone, Copy)]
struct Signature {
    value: Modulo<P>,
    /// The value again, for where it is an exponent.
    exponent: Modulo<Q>,
    /// The logarithm of its size.
    log: Modulo<Q>,
    /// The value of its exponential, so that `exp(x + log(2))` is twice `exp(x)`.
    exp: Modulo<P>,
}

/// Something that only equal numbers share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    Fingerprint(Residue),
    Value(Modulo<P>),
    Exponent(Modulo<Q>),
    Log { log: Modulo<Q>, is_negative: bool },
}

/// Whether the laws show that the result of an operation is 0.
pub(super) fn is_zero(origin: &Origin) -> bool {
    let Signature { value, exponent, .. } = Walk::default().origin(origin);
    value.0 == 0 || exponent.0 == 0
}

/// The signatures of the numbers met so far.
#[derive(Default)]
struct Walk(FxHashMap<Mark, Signature>);

impl Walk {
    fn number(&mut self, number: &Value) -> Signature {
        let Value::Real(real) = number else {
            let fraction = number.exact().unwrap_or_default();
            return self.unified(Signature::of_fraction(&fraction), fraction.is_negative());
        };
        let mark = Mark::Fingerprint(real.estimate.fingerprint);
        if let Some(&known) = self.0.get(&mark) {
            return known;
        }
        // A number such as `exp(2 * log(3))` can take on a decimal's signature only if that is met.
        if let Some(decimal) = real.near_decimal() {
            self.number(&decimal);
        }
        let own = deeper(|| self.origin(&real.origin));
        let signature = self.unified(own, real.wide().signed() < 0.0);
        self.0.insert(mark, signature);
        signature
    }

    /// The signature of an earlier number that this one equals, or else its own.
    fn unified(&mut self, own: Signature, is_negative: bool) -> Signature {
        let Signature { value, exponent, log, .. } = own;
        let marks = [Mark::Value(value), Mark::Exponent(exponent), Mark::Log { log, is_negative }];
        let signature = marks.iter().find_map(|mark| self.0.get(mark)).copied().unwrap_or(own);
        marks.into_iter().for_each(|mark| _ = self.0.entry(mark).or_insert(signature));
        signature
    }

    fn origin(&mut self, origin: &Origin) -> Signature {
        match origin {
            Origin::Float(x) => Signature::of_fraction(&x.to_exact()),
            Origin::Binary(operator, a, b) => {
                let (x, y) = (self.number(a), self.number(b));
                match (operator, a.integer(), b.integer()) {
                    (Operator::Power, _, Some(times)) => Signature {
                        log: x.log * y.exponent,
                        ..Signature::new(x.value.power(times), x.exponent.power(times))
                    },
                    (Operator::Power, ..) => {
                        let log = x.log * y.exponent;
                        match (a, b) {
                            (&Value::Small(n, d), &Value::Small(times, 2)) => {
                                let value = (Modulo::root(n) / Modulo::root(d)).power(times);
                                let exponent = (Modulo::root(n) / Modulo::root(d)).power(times);
                                Signature { log, ..Signature::new(value, exponent) }
                            }
                            _ => Signature::positive(raised(log), log),
                        }
                    }
                    (Operator::Multiply, Some(times), _) => {
                        Signature { exp: y.exp.power(times), ..x.operate(*operator, y) }
                    }
                    (Operator::Multiply, _, Some(times)) => {
                        Signature { exp: x.exp.power(times), ..x.operate(*operator, y) }
                    }
                    _ => x.operate(*operator, y),
                }
            }
            Origin::Unary(function, argument) => {
                let (x, one) = (self.number(argument), Signature::of_fraction(&RBig::ONE));
                match function {
                    Function::Exp => Signature::positive(x.exp, x.exponent),
                    Function::Log => {
                        let value = Modulo::random((function, x.log));
                        Signature { exp: x.value, ..Signature::new(value, x.log) }
                    }
                    Function::Logistic => {
                        let odds = self.unified(Signature::positive(x.exp, x.exponent), false);
                        odds.operate(Operator::Divide, one.operate(Operator::Add, odds))
                    }
                    // A distribution function for which F(-x) = 1 - F(x).
                    _ => {
                        let size = (function, x.value * x.value);
                        let upper = Signature::new(Modulo::random(size), Modulo::random(size));
                        match argument.listing_order(&Value::ZERO).is_lt() {
                            true => one.operate(Operator::Subtract, upper),
                            false => upper,
                        }
                    }
                }
            }
        }
    }
}

/// What stands for `exp`. Its base is a random square, and so no power of a fraction.
fn raised(exponent: Modulo<Q>) -> Modulo<P> {
    Modulo::random(Function::Exp).power(2 * exponent.0 as i64)
}

impl Signature {
    /// A number of whose logarithm nothing is known.
    fn new(value: Modulo<P>, exponent: Modulo<Q>) -> Self {
        let log = Modulo::random((Function::Abs, value * value));
        Self { value, exponent, log, exp: raised(exponent) }
    }

    /// A positive number that is known by its logarithm.
    fn positive(value: Modulo<P>, log: Modulo<Q>) -> Self {
        Self { log, ..Self::new(value, Modulo::random((Function::Exp, log))) }
    }

    fn of_fraction(x: &RBig) -> Self {
        let log = |whole: &UBig| match u64::try_from(whole) {
            Ok(small @ 1..) => factors(small).map(Modulo::random).fold(Modulo(0), Add::add),
            _ => Modulo::random(whole),
        };
        let log = log(&x.numerator().clone().into_parts().1) - log(x.denominator());
        Self { log, ..Self::new(Modulo::of_fraction(x), Modulo::of_fraction(x)) }
    }

    /// One of `+ - * /`.
    fn operate(self, operator: Operator, other: Self) -> Self {
        let Self { value: a, exponent: b, log, exp } = self;
        let Self { value: c, exponent: d, .. } = other;
        match operator {
            Operator::Add => Self { exp: exp * other.exp, ..Self::new(a + c, b + d) },
            Operator::Subtract => Self { exp: exp / other.exp, ..Self::new(a - c, b - d) },
            Operator::Multiply => Self { log: log + other.log, ..Self::new(a * c, b * d) },
            _ => Self { log: log - other.log, ..Self::new(a / c, b / d) },
        }
    }
}

impl<const M: u64> Modulo<M> {
    /// It is the same for equal keys.
    fn random(key: impl Hash) -> Self {
        Self(Residue::arbitrary((M, key)).least_whole() % M)
    }

    fn of_fraction(x: &RBig) -> Self {
        let size = Self(x.numerator().clone().into_parts().1 % M) / Self(x.denominator() % M);
        if x.is_negative() { Self(0) - size } else { size }
    }

    /// The square root of a positive number, with its squares taken out. That of a prime is a true
    /// root where there is one, so that `2 / sqrt(2)` is seen to be `sqrt(2)`.
    fn root(whole: i64) -> Self {
        let of_factor = |factor: u64| match Self(factor % M).power(M as i64 / 4 + 1) {
            root if factor < 1000 && root * root == Self(factor) => root,
            _ => Self::random((Function::Sqrt, factor)),
        };
        let factors: Vec<_> = factors(whole as u64).collect();
        factors.chunk_by(|a, b| a == b).fold(Self(1), |root, equal| {
            let (factor, count) = (equal[0], equal.len() as i64);
            root * Self(factor % M).power(count / 2) * of_factor(factor).power(count % 2)
        })
    }

    /// By Fermat's little theorem, an exponent counts only modulo M - 1.
    fn power(self, exponent: i64) -> Self {
        let exponent = exponent.rem_euclid(M as i64 - 1);
        let bits = (0..i64::BITS - exponent.leading_zeros()).rev();
        bits.fold(Self(1), |x, bit| if exponent >> bit & 1 == 1 { x * x * self } else { x * x })
    }
}

impl<const M: u64> Add for Modulo<M> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0) % M)
    }
}

impl<const M: u64> Sub for Modulo<M> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + Self(M - other.0)
    }
}

impl<const M: u64> Mul for Modulo<M> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self((u128::from(self.0) * u128::from(other.0) % u128::from(M)) as u64)
    }
}

impl<const M: u64> Div for Modulo<M> {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        if other.0 == 1 { self } else { self * other.power(-1) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_moduli_are_prime() {
        assert!([super::P, super::Q].into_iter().all(primal_check::miller_rabin));
    }
}
