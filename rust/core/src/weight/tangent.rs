//! A weight with its derivatives by a few others, which is how the enumerator differentiates.

use std::borrow::Cow;

use super::Weight;
use crate::graph::Rows;

#[derive(Clone)]
pub struct Tangent<N> {
    pub value: N,
    /// Those past the end are 0.
    pub derivatives: Vec<N>,
}

impl<N: Weight> Tangent<N> {
    pub fn constant(value: N) -> Self {
        Self { value, derivatives: Vec::new() }
    }

    /// The weight that derivative `number` is taken by.
    pub fn variable(value: N, number: usize) -> Self {
        Self {
            value,
            derivatives: (0..=number)
                .map(|k| if k == number { N::one() } else { N::zero() })
                .collect(),
        }
    }

    /// A weight with one derivative.
    pub fn along(value: N, derivative: N) -> Self {
        Self { value, derivatives: vec![derivative] }
    }

    pub fn first_derivative(&self) -> N {
        self.derivatives.first().cloned().unwrap_or_else(N::zero)
    }

    #[inline]
    fn add_derivatives(&mut self, derivatives: &[N], factor: &N) {
        if self.derivatives.len() < derivatives.len() {
            self.derivatives.resize(derivatives.len(), N::zero());
        }
        self.derivatives
            .iter_mut()
            .zip(derivatives)
            .for_each(|(sum, derivative)| sum.add_product(derivative, factor));
    }
}

impl<N: Weight> Weight for Tangent<N> {
    const COST: f64 = 3.0 * N::COST;
    const BYTES: f64 = 64.0 * N::BYTES;

    fn zero() -> Self {
        Self::constant(N::zero())
    }
    fn one() -> Self {
        Self::constant(N::one())
    }
    fn is_zero(&self) -> bool {
        self.value.is_zero() && self.derivatives.iter().all(N::is_zero)
    }
    fn add(&mut self, other: &Self) {
        self.add_product(other, &Self::one());
    }
    fn times(&self, other: &Self) -> Self {
        let mut product = Self::zero();
        product.add_product(self, other);
        product
    }
    #[inline]
    fn add_product(&mut self, a: &Self, b: &Self) {
        self.value.add_product(&a.value, &b.value);
        self.add_derivatives(&a.derivatives, &b.value);
        self.add_derivatives(&b.derivatives, &a.value);
    }
    fn table(rows: &Rows) -> Cow<'_, [Self]> {
        N::table(rows).iter().cloned().map(Self::constant).collect()
    }
    fn as_float(&self) -> Option<f64> {
        self.value.as_float().filter(|_| self.derivatives.is_empty())
    }
    fn from_float(x: f64) -> Self {
        Self::constant(N::from_float(x))
    }
}
