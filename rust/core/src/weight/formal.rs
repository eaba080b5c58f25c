//! Weights as exact expressions in the parameters, on a [general] tape.

use std::borrow::Cow;

use super::{Encode, Scalar, Weight};
use crate::graph::Rows;
use crate::value::symbolic::{self, Step};
use crate::value::{Operator, Value, general};

/// A rational, or a place on the tape.
#[derive(Clone)]
pub struct Formal(pub Value);

impl Formal {
    fn new(number: &Value) -> Self {
        match number.is_rational() {
            true => Self(number.clone()),
            false => Self(Value::Symbolic(general::place(number))),
        }
    }

    fn apply(&self, operator: Operator, other: &Self) -> Self {
        Self(operator.apply(&self.0, &other.0).unwrap_or_else(|error| general::abandon(error)))
    }

    pub fn place(&self) -> u32 {
        general::place(&self.0)
    }
}

impl Weight for Formal {
    const COST: f64 = 1000.0;
    const BYTES: f64 = 200.0;
    const IS_SYMBOLIC: bool = true;

    fn zero() -> Self {
        Self(Value::ZERO)
    }
    fn one() -> Self {
        Self(Value::ONE)
    }
    fn is_zero(&self) -> bool {
        self.0 == Value::ZERO
    }
    fn add(&mut self, other: &Self) {
        *self = self.plus(other);
    }
    fn times(&self, other: &Self) -> Self {
        self.apply(Operator::Multiply, other)
    }
    fn table(rows: &Rows) -> Cow<'_, [Self]> {
        rows.values().iter().map(Self::new).collect()
    }
    fn as_float(&self) -> Option<f64> {
        None
    }
    fn from_float(_: f64) -> Self {
        unreachable!("no formal weight is a float")
    }
}

impl Scalar for Formal {
    fn from_value(value: &Value) -> Option<Self> {
        value.text().is_none().then(|| Self::new(value))
    }
    fn nothing() -> Self {
        Self::zero()
    }
    fn is_nothing(&self) -> bool {
        self.is_zero()
    }
    fn plus(&self, other: &Self) -> Self {
        self.apply(Operator::Add, other)
    }
    fn scaled(&self, factor: &Self) -> Self {
        self.times(factor)
    }
    /// It asks the oracle nothing: where a mass is 0, the query has no answer to get wrong.
    fn over(&self, total: &Self) -> Self {
        let step = Step::Binary(Operator::Divide, self.place(), total.place());
        Self(Value::Symbolic(symbolic::push(step)))
    }
}

/// A tape belongs to its thread.
impl Encode for Formal {
    fn encode(&self) -> Vec<u8> {
        unreachable!("a closed form is not distributed")
    }
    fn decode(_: &[u8]) -> Self {
        unreachable!("a closed form is not distributed")
    }
}
