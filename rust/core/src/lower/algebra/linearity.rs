//! Taking a variable that is a sum apart again, where only its mean or another sum needs it.

use std::sync::Arc;

use super::{Algebra, Term, union};
use crate::error::Result;
use crate::lower::term::{Held, Unexpanded};
use crate::value::{Operator, Value, Values};

/// A node's values as a variable, and the parts that add up to them.
pub struct Summed {
    totals: Values,
    parts: Arc<[Term]>,
}

impl Algebra<'_> {
    /// A variable that is the sum of `parts`: a node if it has at most `most` values, and
    /// otherwise the parts.
    pub fn hold_sum(&mut self, parts: Vec<Term>, most: usize) -> Result<Held> {
        if parts.len() <= 3 && self.has_impossible_cells(&union(&parts)) {
            let total = self.tabulate_sum(parts)?;
            let total = self.on_support(total)?;
            return self.settle(&total).map(Held::Whole);
        }
        if parts.len() == 1 || parts.iter().any(Term::has_fault) {
            let total = self.total(parts)?;
            return self.settle(&total).map(Held::Whole);
        }
        let (is_long, nodes_before) = (!self.is_small(&parts), self.graph.len());
        let Some(total) = self.total_within(parts.clone(), most)? else {
            let parts = self.unfolded(parts)?;
            return Ok(Held::Unlisted(Unexpanded { parts, products: Vec::new() }.into()));
        };
        let total = self.settle(&total)?;
        // Only a new node is sure not to be among its own parts.
        if is_long && total.node().index() >= nodes_before && total.is_rational() {
            let summed = Summed { totals: total.values.clone(), parts: parts.into() };
            self.ledger.sums.insert(total.node(), summed);
        }
        Ok(Held::Whole(total))
    }

    /// The same sum, with each part that is itself a sum taken apart.
    pub fn unfolded(&mut self, parts: Vec<Term>) -> Result<Vec<Term>> {
        let (mut pending, mut whole) = (self.merge_alike(parts)?, Vec::new());
        if self.ledger.sums.is_empty() {
            return Ok(pending);
        }
        while !pending.is_empty() {
            self.monitor.check()?;
            let mut unfolded = Vec::new();
            for part in pending {
                match self.unfold(&part) {
                    Some(parts) => unfolded.extend(parts),
                    None => whole.push(part),
                }
            }
            pending = self.merge_alike(unfolded)?;
        }
        self.merge_alike(whole)
    }

    /// The parts of a term that is `base + slope × S`, for a variable S that is a sum.
    fn unfold(&self, term: &Term) -> Option<Vec<Term>> {
        use Operator::{Add, Divide, Multiply, Subtract};
        let [node] = term.scope[..] else { return None };
        let Summed { totals, parts } =
            self.ledger.sums.get(&node).filter(|_| term.is_rational())?;
        // The first two states fix the line, and all the others must lie on it.
        let rise = |values: &Values| Subtract.apply(&values[1], &values[0]).ok();
        let slope = Divide.apply(&rise(&term.values)?, &rise(totals)?).ok()?;
        let scaled = |value: &Value| Multiply.apply(&slope, value).ok();
        let base = Subtract.apply(&term.values[0], &scaled(&totals[0])?).ok()?;
        for (total, value) in totals.iter().zip(term.values.iter()) {
            Add.apply(&base, &scaled(total)?).ok().filter(|on_line| on_line == value)?;
        }
        let part = |part: &Term| {
            let values = part.values.iter().map(scaled).collect::<Option<_>>()?;
            Some(Term { scope: part.scope.clone(), values })
        };
        parts.iter().map(part).chain([Some(base.into())]).collect()
    }
}
