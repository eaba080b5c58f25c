//! Weights as polynomials in the swept parameters' functions, so that running an engine once
//! writes the program for every point. All that does not depend on a parameter folds away.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::{Scalar, Weight, Wide};
use crate::graph::Rows;
use crate::value::symbolic::{self, Step};
use crate::value::{Operator, Real, Value};

/// A longer sum is put on the tape, and goes on as one term.
const TERMS: usize = 16;

/// In place of a place on the tape: the number 1.
const UNIT: u32 = u32::MAX;

/// Places on the tape, rising, each with its coefficient.
#[derive(Clone, Default)]
pub struct Polynomial(SmallVec<[(u32, Wide); 2]>);

fn constant(x: Wide) -> u32 {
    symbolic::push(Step::Constant(Real::opaque(x)))
}

fn product(a: u32, b: u32) -> u32 {
    if a.max(b) == UNIT {
        a.min(b)
    } else {
        symbolic::push(Step::Binary(Operator::Multiply, a.min(b), a.max(b)))
    }
}

impl Polynomial {
    pub fn of_place(place: u32) -> Self {
        Self(smallvec![(place, 1.0.into())])
    }

    pub fn of_number(x: Wide) -> Self {
        Self(if x.signed() == 0.0 { smallvec![] } else { smallvec![(UNIT, x)] })
    }

    pub fn as_number(&self) -> Option<Wide> {
        match self.0[..] {
            [] => Some(Wide::default()),
            [(UNIT, x)] => Some(x),
            _ => None,
        }
    }

    /// Puts the polynomial on the tape.
    pub fn place(&self) -> u32 {
        let term = |&(place, x): &(u32, Wide)| match place {
            UNIT => constant(x),
            _ if x.to_f64() == 1.0 => place,
            _ => symbolic::push(Step::Binary(Operator::Multiply, constant(x), place)),
        };
        let add = |sum, term| symbolic::push(Step::Binary(Operator::Add, sum, term));
        self.0.iter().rev().map(term).reduce(add).unwrap_or_else(|| constant(Wide::default()))
    }

    /// The same with its largest coefficient taken out, and that coefficient. So a
    /// factor of 10⁻⁸⁰⁰ stays in wide arithmetic until it cancels.
    pub fn normalised(&self) -> (Self, Wide) {
        let larger = |a: Wide, b: Wide| if (b.abs() - a.abs()).signed() > 0.0 { b } else { a };
        let scale = self.0.iter().map(|&(_, x)| x).reduce(larger).unwrap_or(1.0.into());
        (Self(self.0.iter().map(|&(place, x)| (place, x / scale)).collect()), scale)
    }

    fn collapsed(&self) -> Self {
        let (unit, scale) = self.normalised();
        Self(smallvec![(unit.place(), scale)])
    }

    fn add_term(&mut self, place: u32, x: Wide) {
        match self.0.binary_search_by_key(&place, |&(place, _)| place) {
            Ok(at) => self.0[at].1 = self.0[at].1 + x,
            Err(at) => self.0.insert(at, (place, x)),
        }
    }
}

impl Weight for Polynomial {
    const COST: f64 = 200.0;
    const BYTES: f64 = 200.0;
    const IS_SYMBOLIC: bool = true;

    fn zero() -> Self {
        Self::default()
    }

    fn one() -> Self {
        Self::of_number(1.0.into())
    }

    fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|&(place, x)| self.add_term(place, x));
        if self.0.len() > TERMS {
            *self = self.collapsed();
        }
    }

    fn times(&self, other: &Self) -> Self {
        if self.0.len().min(other.0.len()) > 1 && self.0.len() * other.0.len() > TERMS {
            return self.collapsed().times(&other.collapsed());
        }
        let mut result = Self::default();
        for &(a, x) in &self.0 {
            other.0.iter().for_each(|&(b, y)| result.add_term(product(a, b), x * y));
        }
        result
    }

    fn table(rows: &Rows) -> Cow<'_, [Self]> {
        match rows.is_symbolic() {
            true => rows.values().iter().map(|p| Self::from_value(p).unwrap_or_default()).collect(),
            false => Wide::table(rows).iter().copied().map(Self::of_number).collect(),
        }
    }

    fn as_float(&self) -> Option<f64> {
        self.as_number()?.as_float()
    }

    fn from_float(x: f64) -> Self {
        Self::of_number(x.into())
    }
}

impl Scalar for Polynomial {
    fn from_value(value: &Value) -> Option<Self> {
        let &Value::Symbolic(place) = value else { return value.wide().map(Self::of_number) };
        // In `0.3 * (1 - p)`, the factor `1 - p` is likely to be shared.
        if let Step::Binary(Operator::Multiply, a, b) = symbolic::step_at(place) {
            for (factor, rest) in [(a, b), (b, a)] {
                if let Step::Constant(factor) = symbolic::step_at(factor) {
                    return Some(Self(smallvec![(rest, factor.wide()?)]));
                }
            }
        }
        Some(Self::of_place(place))
    }

    fn nothing() -> Self {
        Self::default()
    }

    fn is_nothing(&self) -> bool {
        self.0.is_empty()
    }

    fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone();
        sum.add(other);
        sum
    }

    fn scaled(&self, factor: &Self) -> Self {
        self.times(factor)
    }

    fn over(&self, total: &Self) -> Self {
        let (divisor, scale) = total.normalised();
        let scaled = Self(self.0.iter().map(|&(place, x)| (place, x / scale)).collect());
        match divisor.0[..] {
            [] => Self::of_number(f64::NAN.into()),
            [(UNIT, _)] => scaled,
            _ => Self::of_place(symbolic::push(Step::Binary(
                Operator::Divide,
                scaled.place(),
                divisor.place(),
            ))),
        }
    }
}
