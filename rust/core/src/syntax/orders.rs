//! The order of labels. It is declared by a table, and never alphabetical.
//!
//! `G >= "medium"` is rewritten as it is parsed, to compare places in the declared order, so
//! that nothing later needs to know of orders.

use rustc_hash::FxHashMap;
use typed_index_collections::TiSlice;

use super::parser::Parser;
use super::{Draw, Expr, ExprId, Formula, Key, Lookup, Span, Symbol, VarId};
use crate::error::{Kind, Result, listing};
use crate::value::{Comparison, Operator, Value, Values};

/// For each variable that takes its values from ordered tables, their states, rising.
pub type Orders = FxHashMap<VarId, Vec<Values>>;

/// The orders of the variables whose values any of `roots` may hand on unchanged.
fn orders_of(
    exprs: &TiSlice<ExprId, (Expr, Span)>,
    roots: &[ExprId],
    known: &Orders,
) -> Vec<Values> {
    let mut found: Vec<Values> = Vec::new();
    let mut roots = if known.is_empty() { Vec::new() } else { roots.to_vec() };
    let mut pending = roots.clone();
    while let Some(expr) = pending.pop() {
        match &exprs[expr].0 {
            Expr::Name(Symbol::Variable(var)) | Expr::World(var, _) => {
                // A choice may have sorted out the labels, and left numbers to compare as such.
                let is_all_labels = |order: &Values| order.iter().all(|v| v.text().is_some());
                for order in known.get(var).into_iter().flatten() {
                    if !found.contains(order) && (roots.contains(&expr) || is_all_labels(order)) {
                        found.push(order.clone());
                    }
                }
            }
            Expr::Draw(_, Draw::Resample(arguments)) => {
                // It is whatever its subject is, so an order of numbers holds too.
                let is_root = roots.contains(&expr);
                roots.extend(is_root.then_some(arguments[0]));
                pending.push(arguments[0]);
            }
            other => pending.extend(other.choices()),
        }
    }
    found
}

impl Formula {
    /// The orders that the formula's value inherits.
    pub fn orders(&self, known: &Orders) -> Vec<Values> {
        orders_of(&self.exprs, &[self.root], known)
    }
}

impl Parser<'_, '_> {
    /// Each operand's place in the order that they share. None if none of them has an order.
    pub(super) fn ranks(&mut self, operands: &[ExprId]) -> Result<Option<Vec<ExprId>>> {
        let orders = orders_of(&self.exprs, operands, self.orders);
        let Some(order) = orders.iter().max_by_key(|order| order.len()) else { return Ok(None) };
        let agrees = |other: &&Values| {
            let mut rest = order.iter();
            other.iter().all(|label| rest.any(|next| next == label))
        };
        if let Some(other) = orders.iter().find(|other| !agrees(other)) {
            let kind =
                Kind::OrdersDiffer { one: listing(order.iter()), other: listing(other.iter()) };
            return self.refuse(operands[0], kind);
        }
        operands.iter().map(|&operand| self.rank(operand, order)).collect::<Result<_>>().map(Some)
    }

    fn rank(&mut self, operand: ExprId, order: &[Value]) -> Result<ExprId> {
        let start = self.exprs[operand].1.start;
        let place = |k: usize| Expr::Literal((k as i64).into());
        if let Some(label) = self.literal(operand) {
            return match order.iter().position(|other| other == label) {
                Some(k) => Ok(self.add(place(k), start)),
                None => self.refuse(
                    operand,
                    Kind::NotInOrder { value: label.into(), order: listing(order) },
                ),
            };
        }
        let keys = order.iter().map(|label| Key::from_iter([label.clone()])).collect();
        let entries = (0..order.len()).map(|k| self.add(place(k), start)).collect();
        Ok(self.add(Expr::Lookup(Lookup { index: vec![operand], keys, entries }.into()), start))
    }

    /// `min` or `max` of labels: the first of them whose rank is the least, or the greatest.
    pub(super) fn extreme_label(
        &mut self,
        operator: Operator,
        labels: &[ExprId],
        ranks: &[ExprId],
        start: usize,
    ) -> ExprId {
        self.shares = true;
        let rest = ranks[1..].iter().map(|&rank| (operator, rank)).collect();
        let extreme = self.folded(ranks[0], rest, start);
        let arm = |(&rank, &label)| {
            (self.add(Expr::Compare(Comparison::Equal, rank, extreme), start), label)
        };
        let arms = ranks.iter().zip(&labels[..labels.len() - 1]).map(arm).collect();
        self.add(Expr::Cases(arms, labels[labels.len() - 1]), start)
    }
}
