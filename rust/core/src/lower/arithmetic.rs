//! Chains of operators. A sum is passed on in parts, and is added up only where it must be.

use super::algebra::TABULATED;
use super::term::union;
use super::{Held, Lowering, Place, Site, Term};
use crate::error::Result;
use crate::limits;
use crate::syntax::{Expr, ExprId, Symbol, deeper};
use crate::value::{Operator, Value};

impl Lowering<'_> {
    /// Terms whose means add up to the mean of an expression, which must be a number.
    pub fn numeric_parts(&mut self, site: &mut Site, expr: ExprId) -> Result<Vec<Term>> {
        let parts = self.parts(site, expr)?;
        let mut algebra = self.algebra(site.at(expr));
        let parts = parts.into_iter().map(|part| algebra.signed(part, Operator::Add));
        let parts = parts.collect::<Result<_>>()?;
        algebra.unfolded(parts)
    }

    /// A variable, from its formula.
    pub(super) fn equation(&mut self, site: &mut Site) -> Result<Held> {
        let root = site.formula.root;
        let parts = self.parts(site, root)?;
        // A sum that takes in one too long to list is not worth trying to list.
        let is_unlisted = |var| matches!(self.worlds.get(var, site.world), Some(Held::Parts(_)));
        let is_hopeless = parts.len() > 8 && site.formula.variables().any(is_unlisted);
        let most = if is_hopeless { TABULATED } else { limits::LISTED };
        self.algebra(site.at(root)).hold_sum(parts, most)
    }

    /// Terms that add up to the expression.
    pub fn parts(&mut self, site: &mut Site, expr: ExprId) -> Result<Vec<Term>> {
        let (place, formula) = (site.at(expr), site.formula);
        let Expr::Chain(first, rest) = &formula[expr] else {
            return Ok(match self.held(site, expr)? {
                Held::Whole(term) => vec![term],
                Held::Parts(parts) => parts.to_vec(),
            });
        };
        let mut parts = deeper(|| self.parts(site, *first))?;
        if let ([one], Operator::Add | Operator::Subtract) = (&mut parts[..], rest[0].0) {
            *one = self.algebra(site.at(*first)).signed(one.clone(), Operator::Add)?;
        }
        for &(operator, operand) in rest {
            let right = deeper(|| self.parts(site, operand))?;
            parts = self.operate(parts, operator, right, place)?;
        }
        Ok(parts)
    }

    /// An expression's term, unless it is a variable that is kept in parts.
    pub(super) fn held(&mut self, site: &mut Site, expr: ExprId) -> Result<Held> {
        match &site.formula[expr] {
            &Expr::Name(Symbol::Variable(var)) => self.hold(var, site.world),
            Expr::World(var, settings) => {
                let world = deeper(|| self.world_of(site, settings))?;
                self.hold(*var, world)
            }
            _ => self.term(site, expr).map(Held::Whole),
        }
    }

    /// `operator` on two sums of parts. A constant factor is distributed over the parts.
    fn operate(
        &mut self,
        mut left: Vec<Term>,
        operator: Operator,
        mut right: Vec<Term>,
        place: Place,
    ) -> Result<Vec<Term>> {
        let mut algebra = self.algebra(place);
        if matches!(operator, Operator::Add | Operator::Subtract) {
            for part in right {
                left.push(algebra.signed(part, operator)?);
            }
            return Ok(left);
        }
        let is_scalar = |parts: &[Term]| {
            parts.iter().all(|part| part.constant().is_some_and(|value| value.text().is_none()))
        };
        if operator == Operator::Multiply && is_scalar(&left) && !is_scalar(&right) {
            std::mem::swap(&mut left, &mut right);
        }
        let distributes =
            matches!(operator, Operator::Multiply | Operator::Divide) && is_scalar(&right);
        // Constants alone are added first, so that `0.3 * (1 - p)` keeps its factor `1 - p`.
        if left.len() > 1 && (!distributes || union(&left).is_empty()) {
            left = vec![algebra.total(left)?];
        }
        let right = algebra.total(right)?;
        for part in &mut left {
            let own = std::mem::replace(part, Value::ZERO.into());
            *part = algebra.apply(operator, own, right.clone())?;
        }
        Ok(left)
    }
}
