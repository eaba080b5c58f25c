//! Chains of operators. Sums are passed on in parts and products in factors, and are made one
//! table only where they must be.

use super::algebra::{Cells, TABULATED};
use super::conditionals::REORDERED;
use super::gates::IN_A_MEAN;
use super::term::Unexpanded;
use super::{Detail, Held, Lowering, Site, Term};
use crate::error::Result;
use crate::limits;
use crate::syntax::{Expr, ExprId, Symbol, VarId, deeper};
use crate::value::{Function, Operator};

impl Lowering<'_> {
    /// Terms whose means add up to the mean of an expression, which must be a number.
    pub fn numeric_parts(&mut self, site: &mut Site, expr: ExprId) -> Result<Vec<Term>> {
        let (sum, place) = (self.unexpanded(site, expr)?, site.at(expr));
        let may_gate = self.detail == Detail::Simplified && self.gates.is_some();
        let mut algebra = self.algebra(place);
        let sum = algebra.expand_within(sum, if may_gate { IN_A_MEAN } else { Cells::ANY })?;
        let parts = sum.parts.into_iter().map(|part| algebra.signed(part, Operator::Add));
        let mut parts: Vec<_> = parts.collect::<Result<_>>()?;
        for product in sum.products {
            parts.push(self.gated_mean(product, place)?);
        }
        self.algebra(place).unfolded(parts)
    }

    /// A variable, from its formula or its mechanism.
    pub(super) fn equation(&mut self, site: &mut Site, root: ExprId) -> Result<Held> {
        let sum = self.unexpanded(site, root)?;
        // Listing is not worth trying where it failed as the model was built, or for a long sum
        // that takes in another.
        let is_unlisted = |var| matches!(self.worlds.get(var, site.world), Some(Held::Unlisted(_)));
        let has_failed = |var: VarId| self.model.variables[var].states.get().is_none();
        let is_hopeless = (self.detail != Detail::Support && site.owner.is_some_and(has_failed))
            || (sum.parts.len() > 8 && site.formula.variables().any(is_unlisted));
        let most = if is_hopeless { TABULATED } else { limits::LISTED };
        let mut algebra = self.algebra(site.at(root));
        let mut sum = algebra.expand_within(sum, Cells { short: limits::TABLE, long: most })?;
        if sum.products.is_empty() {
            return algebra.hold_sum(sum.parts, most);
        }
        if sum.parts.iter().any(Term::has_fault) {
            let parts = algebra.expand_products(sum)?;
            return algebra.hold_sum(parts, most);
        }
        sum.parts = algebra.merge_alike(sum.parts)?;
        Ok(Held::Unlisted(sum.into()))
    }

    /// Terms that add up to the expression.
    pub(super) fn parts(&mut self, site: &mut Site, expr: ExprId) -> Result<Vec<Term>> {
        let sum = self.unexpanded(site, expr)?;
        self.algebra(site.at(expr)).expand_products(sum)
    }

    /// An expression as a sum of terms and products.
    pub(super) fn unexpanded(&mut self, site: &mut Site, expr: ExprId) -> Result<Unexpanded> {
        let (place, formula) = (site.at(expr), site.formula);
        let (first, rest) = match &formula[expr] {
            Expr::Chain(first, rest) => (*first, rest),
            &Expr::Call(Function::Exp, exponent) => {
                let exponent = deeper(|| self.unexpanded(site, exponent))?;
                return self.algebra(place).exp(exponent);
            }
            _ => {
                return Ok(match self.held(site, expr)? {
                    Held::Whole(term) => term.into(),
                    Held::Unlisted(sum) => Unexpanded::clone(&sum),
                });
            }
        };
        if let Some(operator) = commuting_operator(&formula[expr]) {
            return self.reduce(site, expr, operator).map(Into::into);
        }
        let mut sum = deeper(|| self.unexpanded(site, first))?;
        if let ([one], Operator::Add | Operator::Subtract) = (&mut sum.parts[..], rest[0].0) {
            *one = self.algebra(site.at(first)).signed(one.clone(), Operator::Add)?;
        }
        for &(operator, operand) in rest {
            let right = deeper(|| self.unexpanded(site, operand))?;
            sum = self.algebra(place).operate(sum, operator, right)?;
        }
        Ok(sum)
    }

    /// A maximum, a minimum or a bitwise operation. A long one becomes a chain of running results
    /// that follows the graph.
    fn reduce(&mut self, site: &mut Site, expr: ExprId, operator: Operator) -> Result<Term> {
        let (formula, mut operands, mut pending) = (site.formula, Vec::new(), vec![expr]);
        // Brackets around bitwise operations are kept, as each group of three is one gate of the
        // enumerator's. An expression that others share is lowered once, as a whole.
        let opens_brackets = matches!(operator, Operator::Min | Operator::Max) && !formula.shares;
        while let Some(next) = pending.pop() {
            match &formula[next] {
                chain @ Expr::Chain(first, rest)
                    if commuting_operator(chain) == Some(operator)
                        && (next == expr || opens_brackets) =>
                {
                    pending.extend(rest.iter().rev().map(|link| link.1).chain([*first]));
                }
                _ => operands.push(self.term(site, next)?),
            }
        }
        if operands.len() >= REORDERED && operands.iter().all(Term::is_rational) {
            operands.sort_by(Term::graph_order);
        }
        let (mut algebra, mut operands) = (self.algebra(site.at(expr)), operands.into_iter());
        let first = operands.next().expect("a chain has operands");
        operands.try_fold(first, |so_far, operand| algebra.apply(operator, so_far, operand))
    }

    /// An expression's term, unless it is a variable with too many values to list.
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
}

/// The one operator of a chain, if it is other than `+` and `*`, and any order will do for it.
fn commuting_operator(expr: &Expr) -> Option<Operator> {
    use Operator::{BitAnd, BitOr, BitXor, Max, Min};
    let Expr::Chain(_, rest) = expr else { return None };
    let operator = rest[0].0;
    let commutes = matches!(operator, Min | Max | BitAnd | BitOr | BitXor);
    (commutes && rest.iter().all(|link| link.0 == operator)).then_some(operator)
}
