//! A function's results as a look-up. It gets a text only when the model is saved or shown.

use rustc_hash::FxHashMap;

use super::{Draw, Expr, ExprId, Formula, Key, Lookup, Symbol};
use crate::literal::Literal;
use crate::value::Value;

/// What a function gives on one combination of its inputs.
#[derive(PartialEq)]
pub enum Returned {
    /// It failed.
    Nothing,
    /// A number or a label.
    Value(Value),
    /// Distinct values with their probabilities, to be drawn as by `categorical`.
    Distribution(Vec<(Value, Value)>),
}

impl Returned {
    /// The value and the probability at one place of a draw. A plain value is certain.
    fn outcome(&self, place: usize) -> Option<(&Value, &Value)> {
        match self {
            Self::Value(value) if place == 0 => Some((value, &Value::ONE)),
            Self::Distribution(pairs) => pairs.get(place).map(|(value, p)| (value, p)),
            _ => None,
        }
    }
}

/// A function's results on every combination of its inputs' values.
pub struct Tabulated {
    /// Each input, which is a variable or a parameter, and its distinct values.
    pub inputs: Vec<(String, Vec<Value>)>,
    /// A result for each combination, the last input changing fastest. Not all are failures.
    pub results: Vec<Returned>,
}

impl Tabulated {
    fn key(&self, mut cell: usize) -> Key {
        let mut key = Key::new();
        for (_, values) in self.inputs.iter().rev() {
            key.push(values[cell % values.len()].clone());
            cell /= values.len();
        }
        key.reverse();
        key
    }
}

impl Formula {
    /// The look-up of a function's results. `inputs` are what its inputs' names stand for.
    pub fn tabulated(inputs: Vec<Symbol>, table: &Tabulated) -> Self {
        let mut formula = Self {
            text: "".into(),
            exprs: Default::default(),
            root: ExprId::new(0),
            shares: false,
            any_mechanism: false,
        };
        let index: Vec<_> = inputs.into_iter().map(|name| formula.add(Expr::Name(name))).collect();
        let cells: Vec<_> = (0..table.results.len())
            .filter(|&cell| table.results[cell] != Returned::Nothing)
            .collect();
        let results = || cells.iter().map(|&cell| &table.results[cell]);
        let look_up = |formula: &mut Self, entries: Vec<&Value>| {
            let mut literals = FxHashMap::default();
            let entries: Vec<_> = entries
                .into_iter()
                .map(|entry| {
                    *literals
                        .entry(entry)
                        .or_insert_with(|| formula.add(Expr::Literal(entry.clone())))
                })
                .collect();
            if index.is_empty() {
                return entries[0];
            }
            let keys = cells.iter().map(|&cell| table.key(cell)).collect();
            formula.add(Expr::Lookup(Lookup { index: index.clone(), keys, entries }.into()))
        };
        if !results().any(|result| matches!(result, Returned::Distribution(_))) {
            let values = results().filter_map(|result| result.outcome(0)).map(|(value, _)| value);
            formula.root = look_up(&mut formula, values.collect());
            return formula;
        }
        // One draw serves all the combinations: each of its places looks up a value and a
        // probability. Where a distribution is shorter, it takes another's value, at probability 0.
        let mut pairs = Vec::new();
        while let Some((filler, _)) = results().find_map(|result| result.outcome(pairs.len())) {
            let outcomes = results()
                .map(|result| result.outcome(pairs.len()).unwrap_or((filler, &Value::ZERO)));
            let (values, probabilities): (Vec<_>, Vec<_>) = outcomes.unzip();
            let value = match values.iter().all(|&value| value == filler) {
                true => formula.add(Expr::Literal(filler.clone())),
                false => look_up(&mut formula, values),
            };
            pairs.push((value, look_up(&mut formula, probabilities)));
        }
        formula.root = formula.add(Expr::Draw(0, Draw::Categorical(pairs)));
        formula
    }

    fn add(&mut self, expr: Expr) -> ExprId {
        self.exprs.push_and_get_key((expr, 0..0))
    }

    pub fn is_tabulated(&self) -> bool {
        self.text.is_empty()
    }

    /// The text that parses to this formula. `name` spells a symbol.
    pub fn source(&self, name: &dyn Fn(Symbol) -> String) -> String {
        if self.is_tabulated() { self.write(self.root, name) } else { self.text.to_string() }
    }

    fn write(&self, expr: ExprId, name: &dyn Fn(Symbol) -> String) -> String {
        match &self[expr] {
            Expr::Literal(value) => value.to_string(),
            &Expr::Name(symbol) => name(symbol),
            Expr::Lookup(lookup) => {
                let pairs = lookup.keys.iter().zip(&lookup.entries).map(|(key, &entry)| {
                    format!("{}: {}", Literal::from_iter(key), self.write(entry, name))
                });
                let index = lookup.index.iter().map(|&part| self.write(part, name));
                format!("{{{}}}[{}]", joined(pairs), joined(index))
            }
            Expr::Draw(_, Draw::Categorical(pairs)) => {
                let pair = |&(value, p): &(_, _)| {
                    format!("{}: {}", self.write(value, name), self.write(p, name))
                };
                format!("categorical({{{}}})", joined(pairs.iter().map(pair)))
            }
            _ => unreachable!("a function's results take no other form"),
        }
    }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.reduce(|all, item| all + ", " + &item).unwrap_or_default()
}
