//! Products, kept in factors for as long as possible, and the sums that hold them.

use super::{Algebra, MERGED, Term, union};
use crate::error::Result;
use crate::lower::term::{Product, Unexpanded};
use crate::value::{Function, Operator, Value};

/// A short product has at most this many factors that are not constants.
const SHORT: usize = 3;

/// The most cells of a table in which a short product is multiplied out, and a long one.
#[derive(Clone, Copy)]
pub struct Cells {
    pub short: usize,
    pub long: usize,
}

impl Cells {
    pub const ANY: Self = Self { short: usize::MAX, long: usize::MAX };
}

impl Algebra<'_> {
    /// `operator` on two sums. A constant factor is distributed, and any other is only listed.
    pub fn operate(
        &mut self,
        mut left: Unexpanded,
        operator: Operator,
        mut right: Unexpanded,
    ) -> Result<Unexpanded> {
        use Operator::{Add, Divide, Multiply, Subtract};
        // Moving the shorter side keeps a sum that is bracketed to the right linear.
        if operator == Add && left.parts.len() < right.parts.len() / 8 {
            std::mem::swap(&mut left, &mut right);
        }
        if matches!(operator, Add | Subtract) {
            for part in right.parts {
                left.parts.push(self.signed(part, operator)?);
            }
            for mut product in right.products {
                product.factors.extend((operator == Subtract).then(|| Value::from(-1).into()));
                left.products.push(product);
            }
            return Ok(left);
        }
        if operator == Multiply && left.is_scalar() && !right.is_scalar() {
            std::mem::swap(&mut left, &mut right);
        }
        // Constants alone are added first, so that `0.3 * (1 - p)` keeps its factor `1 - p`.
        if matches!(operator, Multiply | Divide) && right.is_scalar() && !left.is_scalar() {
            let scalar = self.total(right.parts)?;
            for part in &mut left.parts {
                let own = std::mem::replace(part, Value::ZERO.into());
                *part = self.apply(operator, own, scalar.clone())?;
            }
            for product in &mut left.products {
                product.factors.push(self.apply(operator, Value::ONE.into(), scalar.clone())?);
            }
            return Ok(left);
        }
        if operator == Multiply {
            return self.multiply(left, right);
        }
        let (left, right) = (self.expand(left)?, self.expand(right)?);
        self.apply(operator, left, right).map(Into::into)
    }

    fn multiply(&mut self, left: Unexpanded, right: Unexpanded) -> Result<Unexpanded> {
        let [mut long, mut short] = match [left.into_product(), right.into_product()] {
            [Err(left), Err(right)] => {
                let pair = [self.expand(left)?, self.expand(right)?];
                let largest = pair.iter().map(|term| term.values.len()).fold(MERGED, usize::max);
                if self.graph.cells(&union(&pair)) <= largest || !pair.iter().all(Term::is_numeric)
                {
                    return self
                        .combine(pair, |[a, b]| Operator::Multiply.apply(a, b))
                        .map(Into::into);
                }
                return Ok(Product { factors: pair.into(), exponent: Vec::new() }.into());
            }
            [Ok(product), Err(other)] | [Err(other), Ok(product)] => {
                let factor = self.expand(other)?;
                let factors = vec![self.signed(factor, Operator::Add)?];
                [product, Product { factors, exponent: Vec::new() }]
            }
            [Ok(left), Ok(right)] => [left, right],
        };
        if long.factors.len() < short.factors.len() {
            std::mem::swap(&mut long, &mut short);
        }
        long.factors.append(&mut short.factors);
        long.exponent.append(&mut short.exponent);
        Ok(long.into())
    }

    /// `exp` of a sum, which is a product.
    pub fn exp(&mut self, exponent: Unexpanded) -> Result<Unexpanded> {
        let exponent = self.expand_products(exponent)?;
        if self.is_small(&exponent) {
            let total = self.total(exponent)?;
            return self.combine([total], |[x]| Function::Exp.apply(x)).map(Into::into);
        }
        Ok(Product { factors: Vec::new(), exponent }.into())
    }

    /// A sum as one term.
    pub fn expand(&mut self, sum: Unexpanded) -> Result<Term> {
        let parts = self.expand_products(sum)?;
        self.total(parts)
    }

    /// The parts of a sum, with each product as one part.
    pub fn expand_products(&mut self, sum: Unexpanded) -> Result<Vec<Term>> {
        Ok(self.expand_within(sum, Cells::ANY)?.parts)
    }

    /// The same sum, with only those products left in factors that would need a larger
    /// table than `most` allows. One with a fault is always expanded.
    pub fn expand_within(&mut self, mut sum: Unexpanded, most: Cells) -> Result<Unexpanded> {
        for product in std::mem::take(&mut sum.products) {
            let terms = || product.factors.iter().chain(&product.exponent);
            let most = match terms().filter(|term| term.constant().is_none()).count() {
                _ if terms().any(Term::has_fault) => usize::MAX,
                ..=SHORT => most.short,
                _ => most.long,
            };
            match self.multiply_out(&product, most)? {
                Some(term) => sum.parts.push(term),
                None => sum.products.push(product),
            }
        }
        Ok(sum)
    }

    /// A product as one term, unless some step would need over `most` cells.
    fn multiply_out(&mut self, product: &Product, most: usize) -> Result<Option<Term>> {
        let mut factors = product.factors.clone();
        if !product.exponent.is_empty() {
            let total = match most {
                usize::MAX => Some(self.total(product.exponent.clone())?),
                _ => self.total_within(product.exponent.clone(), most)?,
            };
            let Some(total) = total else { return Ok(None) };
            factors.push(self.combine([total], |[x]| Function::Exp.apply(x))?);
        }
        let mut result = Term::from(Value::ONE);
        for factor in self.merge_by_scope(factors, Operator::Multiply)? {
            let mut pair = [result, factor];
            self.compress(&mut pair)?;
            let largest = pair.iter().map(|term| term.values.len()).fold(most, usize::max);
            if self.graph.cells(&union(&pair)) > largest {
                return Ok(None);
            }
            let aligned = self.align(&pair)?;
            result = self.tabulate(&aligned, |cell| {
                Operator::Multiply.apply(aligned.value(0, cell), aligned.value(1, cell))
            })?;
        }
        Ok(Some(result))
    }

    /// A product's factors, one for each scope.
    pub fn factors(&mut self, product: Product) -> Result<Vec<Term>> {
        let mut factors = product.factors;
        for part in self.merge_alike(product.exponent)? {
            factors.push(self.combine([part], |[x]| Function::Exp.apply(x))?);
        }
        self.merge_by_scope(factors, Operator::Multiply)
    }
}
