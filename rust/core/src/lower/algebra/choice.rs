//! Choosing among terms, as conditionals and look-ups do.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Algebra, Term, union};
use crate::error::Result;
use crate::graph::Scope;
use crate::limits;
use crate::value::{Comparison, Value};

/// A choice among terms is one table up to this many cells, and beyond it a chain of steps.
const CHOSEN_AT_ONCE: usize = 4096;

/// A table of states takes an eighth of the memory of a table of values, so it may be larger.
const STATES: usize = 8 * limits::TABLE;

/// The numbers of the options that an index can give.
pub type Options = IndexSet<i64, FxBuildHasher>;

impl Algebra<'_> {
    /// `yes` where `condition` is 1 and `no` where it is 0. Its faults pass through.
    pub fn select(&mut self, condition: Term, yes: Term, no: Term) -> Result<Term> {
        let mut terms = [condition, yes, no];
        self.compress(&mut terms)?;
        if self.graph.cells(&union(&terms)) > CHOSEN_AT_ONCE
            && let Some(chosen) = self.select_states(&terms)?
        {
            return Ok(chosen);
        }
        let aligned = self.align(&terms)?;
        self.tabulate(&aligned, |cell| {
            let chosen = match *aligned.value(0, cell) {
                Value::ONE => 1,
                Value::ZERO => 2,
                _ => 0,
            };
            Ok(aligned.value(chosen, cell).clone())
        })
    }

    /// The same as a node, made from the operands' states without a table of values. None unless
    /// they stand on three different nodes, and the condition is always defined.
    fn select_states(&mut self, terms: &[Term; 3]) -> Result<Option<Term>> {
        let [condition, yes, no] = terms;
        let inputs: Scope = terms.iter().flat_map(|term| term.scope.iter().copied()).collect();
        let cells = self.graph.cells(&inputs);
        let are_apart = terms.iter().all(|term| term.scope.len() == 1) && union(terms).len() == 3;
        let is_binary = condition.values.len() == 2
            && [Value::ZERO, Value::ONE].iter().all(|truth| condition.values.contains(truth));
        if !are_apart || !is_binary || cells > STATES.min(8 * self.ledger.largest) {
            return Ok(None);
        }
        self.spend(cells / 8)?;
        let both: Vec<_> = yes.values.iter().chain(no.values.iter()).cloned().collect();
        let (distinct, places) = self.distinct(&both)?;
        let (values, states) = self.number_states(&distinct, places)?;
        let (when_yes, when_no) = states.split_at(yes.values.len());
        let mut table = Vec::with_capacity(cells);
        for truth in condition.values.iter() {
            for &state in when_yes {
                match *truth {
                    Value::ONE => table.resize(table.len() + when_no.len(), state),
                    _ => table.extend_from_slice(when_no),
                }
            }
        }
        Ok(Some(self.map(inputs, table, values)))
    }

    /// The option whose number `index` gives. `terms` are the options, in the order of `numbers`.
    pub fn choose(&mut self, index: Term, numbers: &Options, mut terms: Vec<Term>) -> Result<Term> {
        // A fault in the index has no number, and passes through.
        let slot = |value: &Value| numbers.get_index_of(&value.integer()?);
        if terms.iter().all(|term| term.constant().is_some()) {
            let chosen = |value| slot(value).map_or(value, |k| &terms[k].values[0]).clone();
            let values = index.values.iter().map(chosen).collect();
            return Ok(Term { values, scope: index.scope });
        }
        let last = terms.len();
        terms.push(index);
        if self.graph.cells(&union(&terms)) <= CHOSEN_AT_ONCE {
            self.compress(&mut terms)?;
            let aligned = self.align(&terms)?;
            return self.tabulate(&aligned, |cell| {
                let chosen = slot(aligned.value(last, cell)).unwrap_or(last);
                Ok(aligned.value(chosen, cell).clone())
            });
        }
        let index = self.settle(&terms[last])?;
        let mut result = terms[0].clone();
        for (&number, option) in numbers.iter().zip(terms).skip(1) {
            let is_chosen =
                self.combine([index.clone()], |[at]| Comparison::Equal.apply(at, &number.into()))?;
            result = self.select(is_chosen, option, result)?;
        }
        self.unless(&index, result)
    }
}
