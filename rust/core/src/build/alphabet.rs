//! Writing out the alphabetical order, by which format 1 compared labels.
//!
//! Each operand is looked up in a dictionary of ranks, so `Grade <= "B"` becomes
//! `{"A": 0, "B": 1, "C": 2}[Grade] <= 1`. A label that the model gains later has no rank there,
//! and is refused, where `Grade in ["A", "B"]` would quietly leave it out.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::model::{Model, Vocabulary};
use crate::syntax::{Expr, ExprId, Formula, Mode, Span};
use crate::value::{Comparison, Operator, Value};

/// An expression that orders its operands, which may be labels or numbers.
struct Ordering {
    whole: ExprId,
    operands: Vec<ExprId>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One comparison, or a chain of them.
    Comparisons,
    /// A chain whose last operand goes on to an `in`.
    BeforeIn,
    /// `min` or `max`.
    Extreme(Operator),
}

/// The formula with its order of labels written out, or None if it orders none.
pub(super) fn with_ranks(model: &Model, formula: &Formula, mode: Mode) -> Result<Option<Formula>> {
    // Each round rewrites the innermost orderings, so that those around them see their labels.
    let mut latest = None;
    loop {
        let formula = latest.as_ref().unwrap_or(formula);
        let mut edits: Vec<(Span, String)> = Vec::new();
        for ordering in orderings(formula) {
            let span = span(formula, ordering.whole);
            if edits.last().is_none_or(|(inner, _)| inner.end <= span.start) {
                edits.extend(ordering.rewritten(model, formula).map(|text| (span, text)));
            }
        }
        if edits.is_empty() {
            return Ok(latest);
        }
        let text = edited(&formula.text, 0..formula.text.len(), edits);
        let resolve = &mut |name: &str, _| model.resolve(name);
        latest = Some(Formula::parse_ordered(&text, mode, resolve, &model.orders)?);
    }
}

fn span(formula: &Formula, expr: ExprId) -> Span {
    formula.exprs[expr].1.clone()
}

/// A part of a text, with pieces replaced. They are apart, and in order.
fn edited(text: &str, part: Span, edits: impl IntoIterator<Item = (Span, String)>) -> String {
    let (mut result, mut done) = (String::new(), part.start);
    for (piece, new) in edits {
        result.extend([&text[done..piece.start], &new]);
        done = piece.end;
    }
    result + &text[done..part.end]
}

/// Every expression that orders its operands, each after those within it.
fn orderings(formula: &Formula) -> Vec<Ordering> {
    let sides = |link: &ExprId| match formula[*link] {
        Expr::Compare(_, a, b) => Some([a, b]),
        _ => None,
    };
    let orders = |link: &ExprId| {
        let is_equality = |how| matches!(how, Comparison::Equal | Comparison::NotEqual);
        matches!(formula[*link], Expr::Compare(how, ..) if !is_equality(how))
    };
    let (mut found, mut chained) = (Vec::new(), BTreeSet::<ExprId>::new());
    for (whole, (expr, _)) in formula.exprs.iter_enumerated().rev() {
        let links = match expr {
            Expr::Chain(first, rest) if matches!(rest[0].0, Operator::Min | Operator::Max) => {
                let operands = [*first].into_iter().chain(rest.iter().map(|pair| pair.1)).collect();
                found.push(Ordering { whole, operands, kind: Kind::Extreme(rest[0].0) });
                continue;
            }
            Expr::Compare(..) if !chained.contains(&whole) => std::slice::from_ref(&whole),
            // The links of a chain overlap in the text, as the operands of `and` do not.
            Expr::Logic(true, links)
                if links.len() > 1
                    && span(formula, links[1]).start < span(formula, links[0]).end =>
            {
                links
            }
            _ => continue,
        };
        chained.extend(links);
        if links.iter().any(orders) {
            let mut operands: Vec<_> = links.iter().map_while(sides).flatten().collect();
            operands.dedup();
            let kind =
                if operands.len() > links.len() { Kind::Comparisons } else { Kind::BeforeIn };
            found.push(Ordering { whole, operands, kind });
        }
    }
    found.reverse();
    found
}

impl Ordering {
    /// The new text. None if it meets no labels, or would have to write a draw twice.
    fn rewritten(&self, model: &Model, formula: &Formula) -> Option<String> {
        let text = |expr: ExprId| &formula.text[span(formula, expr)];
        let vocabulary = |&operand: &ExprId| Vocabulary::of_formula(model, formula, operand, &[]);
        let known: Vec<_> = self.operands.iter().map(vocabulary).collect();
        if known.len() < 2 || known.iter().any(|each| each.words().is_empty()) {
            return None;
        }
        let words = known.iter().flat_map(Vocabulary::words);
        let words: BTreeMap<_, _> = words.map(|word| (word.text(), word)).collect();
        let labels: Vec<_> = words.into_values().collect();
        let rank = |operand: ExprId| match &formula[operand] {
            Expr::Literal(word) => Some(labels.partition_point(|other| other.text() < word.text())),
            _ => None,
        };
        // A choice among literals may stand where only a literal can.
        if let (Kind::Extreme(operator), Some(ranks)) =
            (self.kind, self.operands.iter().map(|&each| rank(each)).collect::<Option<Vec<_>>>())
        {
            let ranks = ranks.into_iter();
            let chosen = if operator == Operator::Min { ranks.min() } else { ranks.max() };
            return Some(labels[chosen?].to_string());
        }

        let ranks = joined(labels.iter().zip(0..).map(|(word, k)| format!("{word}: {k}")));
        let ranked = self.with_operands(formula, |operand| match rank(operand) {
            Some(rank) => rank.to_string(),
            None => format!("{{{ranks}}}[{}]", text(operand)),
        })?;
        let ranked = match self.kind {
            Kind::Extreme(_) => format!("[{}][{ranked}]", joined(&labels)),
            _ => ranked,
        };
        if !known.iter().all(|each| each.has(&Value::ZERO)) {
            return Some(ranked);
        }
        // The operands may be all numbers too. A plus sign lets only numbers through.
        let plain = self.with_operands(formula, |operand| format!("+({})", text(operand)))?;
        let is_label = format!("({}) in [{}]", text(self.operands[0]), joined(known[0].words()));
        (!draws(formula, self.whole)).then(|| format!("({ranked} if {is_label} else {plain})"))
    }

    /// The text with each operand replaced.
    fn with_operands(&self, formula: &Formula, new: impl Fn(ExprId) -> String) -> Option<String> {
        let mut edits: Vec<_> =
            self.operands.iter().map(|&operand| (span(formula, operand), new(operand))).collect();
        let whole = span(formula, self.whole);
        if self.kind != Kind::BeforeIn {
            return Some(edited(&formula.text, whole, edits));
        }
        let (piece, last) = edits.last_mut()?;
        *last = format!("{last} and {}", &formula.text[piece.clone()]);
        let is_repeatable = !draws(formula, *self.operands.last()?);
        is_repeatable.then(|| format!("({})", edited(&formula.text, whole, edits)))
    }
}

/// Whether a draw stands in an expression's text. Written twice, it would be two draws.
fn draws(formula: &Formula, expr: ExprId) -> bool {
    let text = span(formula, expr);
    formula
        .exprs
        .iter()
        .any(|(expr, at)| matches!(expr, Expr::Draw(..)) && text.contains(&at.start))
}

fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
