//! Lists, tuples, dictionaries and ranges are not values. The forms that take them are
//! rewritten here as they are parsed, so that nothing later meets one.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::parser::Parser;
use super::{Draw, Expr, ExprId, Key, Lookup, deeper, key_literal};
use crate::error::{Error, Kind, Result};
use crate::limits;
use crate::value::{Comparison, Function, Operator, Value};

impl Parser<'_, '_> {
    pub(super) fn refuse<T>(&self, expr: ExprId, error: impl Into<Error>) -> Result<T> {
        Err(self.fault(&self.exprs[expr].1, error))
    }

    /// `expr`, if it is a single value whichever way its look-ups and conditions go.
    pub(super) fn scalar(&self, expr: ExprId) -> Result<ExprId> {
        let check = |&result: &ExprId| deeper(|| self.scalar(result)).map(drop);
        match &self.exprs[expr].0 {
            Expr::List(_) | Expr::Dict(_) | Expr::Range(_) => {
                self.refuse(expr, Kind::ExpectedSingleValue)?
            }
            Expr::Lookup(lookup) => lookup.entries.iter().try_for_each(check)?,
            Expr::Cases(arms, last) => {
                arms.iter().map(|arm| &arm.1).chain([last]).try_for_each(check)?
            }
            _ => {}
        }
        Ok(expr)
    }

    /// The items of a tuple, or a single value as a tuple of one.
    pub(super) fn components(&self, expr: ExprId) -> Result<Vec<ExprId>> {
        match &self.exprs[expr].0 {
            Expr::List(items) => items.iter().map(|&item| self.scalar(item)).collect(),
            _ => Ok(vec![self.scalar(expr)?]),
        }
    }

    /// Applies `rewrite` to the container that `expr` is, or to each that it may choose.
    pub(super) fn within(
        &mut self,
        expr: ExprId,
        start: usize,
        rewrite: &mut dyn FnMut(&mut Self, ExprId) -> Result<ExprId>,
    ) -> Result<ExprId> {
        if !matches!(self.exprs[expr].0, Expr::Lookup(_) | Expr::Cases(..)) {
            return rewrite(self, expr);
        }
        if self.exprs.len() > limits::REWRITTEN + 2 * self.text.len() {
            return Err(Kind::LookupsExpand.into());
        }
        self.shares = true;
        let mut choice = self.exprs[expr].0.clone();
        let results: Vec<&mut ExprId> = match &mut choice {
            Expr::Lookup(lookup) => lookup.entries.iter_mut().collect(),
            Expr::Cases(arms, last) => {
                arms.iter_mut().map(|arm| &mut arm.1).chain([last]).collect()
            }
            _ => Vec::new(),
        };
        for result in results {
            *result = deeper(|| self.within(*result, start, rewrite))?;
        }
        Ok(self.add(choice, start))
    }

    pub(super) fn subscript(
        &mut self,
        base: ExprId,
        index: ExprId,
        start: usize,
    ) -> Result<ExprId> {
        let index = self.components(index)?;
        self.within(base, start, &mut |parser, container| match &parser.exprs[container].0 {
            Expr::List(entries) if index.len() == 1 => {
                let keys = (0..entries.len() as i64).map(|k| Key::from_iter([k.into()])).collect();
                let lookup = Lookup { index: index.clone(), keys, entries: entries.clone() };
                Ok(parser.add(Expr::Lookup(lookup.into()), start))
            }
            Expr::List(_) => parser.refuse(container, Kind::ListIndexedByTuple),
            Expr::Dict(pairs) => parser.look_up(&pairs.clone(), &index, start),
            _ => parser.refuse(container, Kind::NotIndexable),
        })
    }

    fn look_up(
        &mut self,
        pairs: &[(ExprId, ExprId)],
        index: &[ExprId],
        start: usize,
    ) -> Result<ExprId> {
        let keys = IndexSet::with_capacity_and_hasher(pairs.len(), Default::default());
        let mut lookup = Lookup { index: index.to_vec(), keys, entries: Vec::new() };
        let mut computed = Vec::new();
        for &(key, entry) in pairs {
            let parts = self.components(key)?;
            if parts.len() != index.len() {
                let (has, needs) = (parts.len(), index.len());
                return self.refuse(key, Kind::KeyLength { has, needs });
            }
            match parts.iter().map(|&part| self.literal(part).cloned()).collect::<Option<Key>>() {
                Some(values) if computed.is_empty() => {
                    if let (place, false) = lookup.keys.insert_full(values) {
                        let repeated = key_literal(&lookup.keys[place]);
                        return self.refuse(key, Kind::KeyTwice { key: repeated });
                    }
                    lookup.entries.push(entry);
                }
                _ => computed.push((self.all_equal(index, &parts, start), entry)),
            }
        }
        let listed = self.add(Expr::Lookup(lookup.into()), start);
        self.shares |= !computed.is_empty();
        // As in Python, of two computed keys that turn out equal the later one counts.
        computed.reverse();
        Ok(if computed.is_empty() {
            listed
        } else {
            self.add(Expr::Cases(computed, listed), start)
        })
    }

    fn all_equal(&mut self, left: &[ExprId], right: &[ExprId], start: usize) -> ExprId {
        let equal = |(&a, &b)| self.add(Expr::Compare(Comparison::Equal, a, b), start);
        let links: Vec<_> = left.iter().zip(right).map(equal).collect();
        if let [one] = links[..] { one } else { self.add(Expr::Logic(true, links), start) }
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        start: usize,
    ) -> Result<ExprId> {
        let is_tuple = |expr: ExprId| matches!(self.exprs[expr].0, Expr::List(_));
        let equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if !(equality && is_tuple(left) && is_tuple(right)) {
            let sides = [self.scalar(left)?, self.scalar(right)?];
            let ranks = if equality { None } else { self.ranks(&sides)? };
            let sides = ranks.as_deref().unwrap_or(&sides);
            let expr = Expr::Compare(comparison, sides[0], sides[1]);
            return Ok(self.add(expr, start));
        }
        let (ours, theirs) = (self.components(left)?, self.components(right)?);
        if ours.len() != theirs.len() {
            return self.refuse(right, Kind::TupleLengths);
        }
        let same = self.all_equal(&ours, &theirs, start);
        Ok(if comparison == Comparison::Equal {
            same
        } else {
            self.add(Expr::Call(Function::Not, same), start)
        })
    }

    pub(super) fn membership(
        &mut self,
        item: ExprId,
        among: ExprId,
        start: usize,
    ) -> Result<ExprId> {
        self.within(among, start, &mut |parser, container| {
            let options = match parser.exprs[container].0.clone() {
                Expr::List(items) => items,
                Expr::Dict(pairs) => pairs.iter().map(|&(key, _)| key).collect(),
                Expr::Range(ends) => return parser.in_range(parser.scalar(item)?, ends, start),
                _ => {
                    return parser.refuse(container, Kind::NotAContainer);
                }
            };
            let literals = options
                .iter()
                .map(|&option| parser.literal(option).cloned())
                .collect::<Option<FxHashSet<_>>>();
            // The comparisons are written out either way, since those are checked for slips.
            let equal = |option| parser.compare(Comparison::Equal, item, option, start);
            let tests: Vec<_> = options.into_iter().map(equal).collect::<Result<_>>()?;
            let among = literals.filter(|_| !tests.is_empty()).map(|set| Expr::Among(item, set));
            Ok(parser.add(among.unwrap_or(Expr::Logic(false, tests)), start))
        })
    }

    /// `item` is a whole number of steps from the start, and fewer than reach the stop.
    fn in_range(
        &mut self,
        item: ExprId,
        [from, stop, step]: [ExprId; 3],
        start: usize,
    ) -> Result<ExprId> {
        let [zero, one] = [Value::ZERO, Value::ONE].map(|v| self.add(Expr::Literal(v), start));
        let [taken, all] = [item, stop].map(|end| {
            self.folded(end, vec![(Operator::Subtract, from), (Operator::Divide, step)], start)
        });
        let fraction = self.folded(taken, vec![(Operator::Remainder, one)], start);
        let tests = [
            Expr::Compare(Comparison::AtLeast, taken, zero),
            Expr::Compare(Comparison::Less, taken, all),
            Expr::Compare(Comparison::Equal, fraction, zero),
        ];
        let tests = tests.map(|test| self.add(test, start)).to_vec();
        Ok(self.add(Expr::Logic(true, tests), start))
    }

    pub(super) fn range(&mut self, arguments: &[ExprId], start: usize) -> Result<ExprId> {
        let (zero, mut ends) = (self.add(Expr::Literal(Value::ZERO), start), Vec::new());
        for &end in arguments {
            if let Some(Err(reason)) = self.literal(end).map(Value::whole) {
                return self.refuse(end, reason);
            }
            // Only a whole number has bits, so this is a fault wherever the end is not one.
            ends.push(self.folded(self.scalar(end)?, vec![(Operator::BitOr, zero)], start));
        }
        if ends.len() == 1 {
            ends.insert(0, zero);
        }
        if ends.len() == 2 {
            ends.push(self.add(Expr::Literal(Value::ONE), start));
        }
        Ok(self.add(Expr::Range([ends[0], ends[1], ends[2]]), start))
    }

    /// `min` or `max` of several values or of one list, or `round` to some places.
    pub(super) fn reduce(
        &mut self,
        operator: Operator,
        arguments: Vec<ExprId>,
        start: usize,
    ) -> Result<ExprId> {
        let values = match arguments[..] {
            [list] => self.components(list)?,
            _ => arguments.iter().map(|&a| self.scalar(a)).collect::<Result<_>>()?,
        };
        if matches!(operator, Operator::Min | Operator::Max)
            && values.len() > 1
            && let Some(ranks) = self.ranks(&values)?
        {
            return Ok(self.extreme_label(operator, &values, &ranks, start));
        }
        match &values[..] {
            [] => Err(self.fault(&(start..start), Kind::NothingToChoose)),
            &[one] => Ok(one),
            [first, rest @ ..] => {
                Ok(self.folded(*first, rest.iter().map(|&next| (operator, next)).collect(), start))
            }
        }
    }

    /// Refuses the pairs of a draw unless each is of single values, and no value stands twice.
    pub(super) fn check_outcomes(&self, pairs: &[(ExprId, ExprId)]) -> Result<()> {
        let mut seen = FxHashSet::default();
        for &(value, weight) in pairs {
            self.scalar(value).and(self.scalar(weight))?;
            if self.literal(value).is_some_and(|value| !seen.insert(value)) {
                return self.refuse(value, Kind::DrawnTwice);
            }
        }
        Ok(())
    }

    pub(super) fn draw(&mut self, name: &str, argument: ExprId, start: usize) -> Result<ExprId> {
        // Its place in the text tells a draw from every other, however alike they look.
        let noise = start;
        if name == "bernoulli" {
            let draw = Draw::Bernoulli(self.scalar(argument)?);
            return Ok(self.add(Expr::Draw(noise, draw), start));
        }
        self.within(argument, start, &mut |parser, container| {
            let draw = match (name, parser.exprs[container].0.clone()) {
                ("categorical", Expr::Dict(pairs)) if !pairs.is_empty() => {
                    parser.check_outcomes(&pairs)?;
                    Draw::Categorical(pairs)
                }
                ("uniform", Expr::List(values))
                    if !values.is_empty()
                        && !parser.text[parser.exprs[container].1.clone()].starts_with('{') =>
                {
                    let share =
                        parser.add(Expr::Literal(Value::Small(1, values.len() as i64)), start);
                    let values = parser.components(container)?;
                    Draw::Categorical(values.into_iter().map(|value| (value, share)).collect())
                }
                ("uniform", Expr::Range(ends)) => Draw::Range(ends),
                ("uniform", _) => {
                    return parser.refuse(
                        container,
                        Kind::DrawArguments {
                            draw: "uniform",
                            needs: "a list of values, or a range",
                        },
                    );
                }
                _ => {
                    return parser.refuse(
                        container,
                        Kind::DrawArguments {
                            draw: "categorical",
                            needs: "{value: probability, ...}",
                        },
                    );
                }
            };
            Ok(parser.add(Expr::Draw(noise, draw), start))
        })
    }
}
