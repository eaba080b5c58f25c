//! Opening a model of format 1, so that it keeps the answers that it had.
//!
//! That format ordered labels by the [alphabet](super::alphabet). And a callable that read an
//! irrational value was saved under the float that was computed for it, which could have fewer
//! right digits than today's. So such a look-up gains today's keys, each with its nearest's entry.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Draft, alphabet};
use crate::error::{Class, Result};
use crate::lower::{Detail, Lowering};
use crate::model::{Definition, Equation, Model};
use crate::runtime::Monitor;
use crate::syntax::{Expr, ExprId, Formula, Key, Lookup, Mode, Symbol, VarId, key_literal};
use crate::value::{Function, Operator, Value};

/// The error that format 1 allowed an irrational value: relative above 1, and absolute below.
const ROUNDED: f64 = 1e-9;

impl Model {
    /// The equations of a model of format 1 that need a new text, with that text. `outcome`
    /// is its role y, which is rewritten in place.
    pub fn migrate(
        parameters: Vec<(String, Value)>,
        exogenous: Vec<(String, Definition)>,
        endogenous: Vec<(String, Definition)>,
        outcome: &mut Option<String>,
        monitor: &Monitor,
    ) -> Result<Vec<(String, String)>> {
        let Draft { mut model, order, .. } =
            Draft::parse(parameters, exogenous, endogenous, monitor)?;
        let mut changed = Vec::new();
        for &var in &order {
            monitor.check()?;
            let ranked = model.rank_labels(var);
            if ranked.map_err(|error| model.within(var, error.blaming(Class::Model)))? {
                changed.push(var);
            }
        }
        // One callable's results may be what the next one reads.
        loop {
            let texts = match model.with_new_keys(&order, monitor) {
                Ok(texts) if !texts.is_empty() => texts,
                // A callable's inputs could be listed, so this look-up was written by hand.
                Err(error) if error.class() != Class::TooLarge => return Err(error),
                _ => break,
            };
            for (var, text) in texts {
                model.variables[var].equation.take();
                model.define(var, Definition::Text(text), monitor)?;
                changed.push(var);
            }
        }
        if let Some(text) = outcome {
            // A role is checked only when it is used, so one that is wrong stays as it is.
            let resolve = &mut |name: &str, _| model.resolve(name);
            let ranked = Formula::parse_ordered(text, Mode::Query, resolve, &model.orders)
                .and_then(|y| alphabet::with_ranks(&model, &y, Mode::Query));
            if let Ok(Some(ranked)) = ranked {
                *text = ranked.text.to_string();
            }
        }
        let named = |var| Some((model.name(var).into(), model.formula(var)?.text.to_string()));
        Ok(changed.into_iter().filter_map(named).collect())
    }

    /// Writes out the order of labels in one equation. False if it orders none.
    fn rank_labels(&mut self, var: VarId) -> Result<bool> {
        let ranked = |formula| alphabet::with_ranks(self, formula, Mode::Equation);
        let ranked = self.formula(var).map(ranked).transpose()?.flatten();
        let is_changed = ranked.is_some();
        if let Some(formula) = ranked {
            self.variables[var].equation = Equation::Formula(formula).into();
        }
        self.variables[var].vocabulary = self.check_words(var)?.into();
        Ok(is_changed)
    }

    /// The saved callables that lack some of today's keys, each with a text that has them.
    fn with_new_keys(&self, order: &[VarId], monitor: &Monitor) -> Result<Vec<(VarId, String)>> {
        let sources = order.iter().filter(|&&var| self.formula(var).is_some_and(may_be_irrational));
        let is_below = self.reach(sources.copied(), |variable| &variable.children);
        let callable = |var| self.formula(var).filter(|_| is_below[var]).and_then(Callable::of);
        let callables = order.iter().copied().filter(|&var| callable(var).is_some());
        let needed = self.reach(callables, |variable| &variable.parents);
        let (mut free, mut texts) =
            (Lowering::new(self, self.parameters.clone(), monitor), Vec::new());
        free.detail = Detail::Support;
        free.allow_gates();
        for &var in order.iter().filter(|&&var| needed[var]) {
            if let Some(callable) = callable(var) {
                texts.extend(callable.with_new_keys(&mut free)?.map(|text| (var, text)));
            }
            free.release(var)?;
        }
        Ok(texts)
    }
}

fn may_be_irrational(formula: &Formula) -> bool {
    formula.exprs.iter().any(|(expr, _)| match expr {
        Expr::Call(Function::Exp | Function::Log | Function::Sqrt | Function::Logistic, _) => true,
        Expr::Chain(_, rest) => rest[0].0 == Operator::Power,
        _ => false,
    })
}

/// A formula in the form in which a callable is saved: a dictionary of literals, indexed by names.
struct Callable<'a> {
    text: &'a str,
    lookup: &'a Lookup,
    inputs: Vec<Symbol>,
    results: Vec<&'a Value>,
}

impl<'a> Callable<'a> {
    fn of(formula: &'a Formula) -> Option<Self> {
        let Expr::Lookup(lookup) = &formula[formula.root] else { return None };
        let name = |&expr: &ExprId| if let Expr::Name(x) = formula[expr] { Some(x) } else { None };
        let value =
            |&expr: &ExprId| if let Expr::Literal(x) = &formula[expr] { Some(x) } else { None };
        Some(Self {
            text: formula.text.strip_prefix('{').filter(|_| !formula.shares)?,
            lookup,
            inputs: lookup.index.iter().map(name).collect::<Option<_>>()?,
            results: lookup.entries.iter().map(value).collect::<Option<_>>()?,
        })
    }

    /// The text with the keys that its inputs find today, unless it has them all.
    fn with_new_keys(&self, free: &mut Lowering) -> Result<Option<String>> {
        let saved = self.lookup.keys.iter().cloned().zip(self.results.iter().copied());
        let mut entries: Vec<(Key, &Value)> = saved.collect();
        for (place, &input) in self.inputs.iter().enumerate() {
            let Symbol::Variable(parent) = input else { continue };
            let keys = self.lookup.keys.iter().map(|key| &key[place]).collect();
            let successors = successors(&keys, &free.defined_values(parent)?);
            for k in 0..entries.len() {
                for new in successors.get(&entries[k].0[place]).into_iter().flatten() {
                    let mut entry = entries[k].clone();
                    entry.0[place] = new.clone();
                    entries.push(entry);
                }
            }
        }
        let added = entries[self.results.len()..].iter();
        let added: String = added.map(|(key, x)| format!("{}: {x}, ", key_literal(key))).collect();
        Ok((!added.is_empty()).then(|| format!("{{{added}{}", self.text)))
    }
}

/// For the saved keys of one input, the missing keys of its values that lie nearest to each.
fn successors<'k>(
    keys: &FxHashSet<&'k Value>,
    values: &[Value],
) -> FxHashMap<&'k Value, FxHashSet<Value>> {
    let float = |value: &Value| value.wide().map(|x| x.to_f64());
    let mut rising: Vec<_> = keys.iter().filter_map(|&key| Some((float(key)?, key))).collect();
    rising.sort_by(|a, b| a.1.listing_order(b.1));
    let exact: FxHashSet<_> = values.iter().collect();
    let mut found = FxHashMap::<_, FxHashSet<_>>::default();
    for value in values {
        let new = value.as_key();
        let Some(x) = float(&new).filter(|_| new.is_rational() && !keys.contains(&new)) else {
            continue;
        };
        let above = rising.partition_point(|&(key, _)| key < x);
        let around = &rising[above.saturating_sub(1)..rising.len().min(above + 1)];
        let gaps = around.iter().map(|&(near, key)| ((near - x).abs(), key));
        if let Some((gap, key)) = gaps.min_by(|a, b| a.0.total_cmp(&b.0))
            && gap <= ROUNDED * x.abs().max(1.0)
            // Two fractions never shared a key.
            && !(value.is_rational() && exact.contains(key))
        {
            found.entry(key).or_default().insert(new);
        }
    }
    found
}
