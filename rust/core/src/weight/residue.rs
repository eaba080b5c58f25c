//! Weights modulo a prime, for the test of whether an answer depends on a coupling.

use std::borrow::Cow;

use super::{Encode, Scalar, Weight};
use crate::graph::Rows;
use crate::value::{Residue, Value};

impl Weight for Residue {
    const COST: f64 = 10.0;
    const BYTES: f64 = 8.0;

    fn zero() -> Self {
        Self::ZERO
    }
    fn one() -> Self {
        Self::ONE
    }
    fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }
    #[inline]
    fn add(&mut self, other: &Self) {
        *self = *self + *other;
    }
    #[inline]
    fn times(&self, other: &Self) -> Self {
        *self * *other
    }
    fn table(rows: &Rows) -> Cow<'_, [Self]> {
        let residue = |p: &Value| p.residue().expect("a probability is a number");
        let mut entries: Vec<_> = rows.values().iter().map(residue).collect();
        // A gradient's entries are free symbols, so a row's last is made to complete it.
        for row in entries.chunks_mut(rows.states()).filter(|_| rows.is_symbolic()) {
            let total = <Self as Weight>::sum(row);
            if let Some(last) = row.iter_mut().rfind(|p| **p != Self::ZERO) {
                *last = *last + Self::ONE - total;
            }
        }
        entries.into()
    }
    fn as_float(&self) -> Option<f64> {
        None
    }
    fn from_float(_: f64) -> Self {
        unreachable!("no residue is a float")
    }
}

impl Scalar for Residue {
    fn from_value(value: &Value) -> Option<Self> {
        value.residue()
    }
    fn nothing() -> Self {
        Self::ZERO
    }
    fn is_nothing(&self) -> bool {
        *self == Self::ZERO
    }
    fn plus(&self, other: &Self) -> Self {
        *self + *other
    }
    fn scaled(&self, factor: &Self) -> Self {
        *self * *factor
    }
    fn over(&self, total: &Self) -> Self {
        *self / *total
    }
}

/// Each process has its own prime, so residues stay where they are made.
impl Encode for Residue {
    fn encode(&self) -> Vec<u8> {
        unreachable!("the test of couplings is not distributed")
    }
    fn decode(_: &[u8]) -> Self {
        unreachable!("the test of couplings is not distributed")
    }
}
