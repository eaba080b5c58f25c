//! A function's results as a look-up. It gets a text only when the model is saved or shown.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{Expr, ExprId, Formula, Key, Lookup, Symbol};
use crate::literal::Literal;
use crate::value::Value;

/// A function's results on every combination of its inputs' values.
pub struct Tabulated {
    /// Each input, which is a variable or a parameter, and its distinct values.
    pub inputs: Vec<(String, Vec<Value>)>,
    /// A result for each combination, the last input changing fastest. None where it failed,
    /// which is not everywhere.
    pub results: Vec<Option<Value>>,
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
        };
        let index: Vec<_> = inputs.into_iter().map(|name| formula.add(Expr::Name(name))).collect();
        let keys = IndexSet::with_capacity_and_hasher(table.results.len(), Default::default());
        let mut lookup = Lookup { index, keys, entries: Vec::new() };
        let mut literals = FxHashMap::default();
        for (cell, result) in table.results.iter().enumerate() {
            let Some(result) = result else { continue };
            let literal = || formula.add(Expr::Literal(result.clone()));
            lookup.entries.push(*literals.entry(result).or_insert_with(literal));
            lookup.keys.insert(table.key(cell));
        }
        formula.root = match lookup.index.is_empty() {
            true => lookup.entries[0],
            false => formula.add(Expr::Lookup(lookup.into())),
        };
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
            _ => unreachable!("a function's results take no other form"),
        }
    }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.reduce(|all, item| all + ", " + &item).unwrap_or_default()
}
