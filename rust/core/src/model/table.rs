//! Conditional probability tables.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::error::{Kind, Result, Within, listing};
use crate::graph::{Rows, normalise};
use crate::syntax::{Formula, Mode, Resolver};
use crate::value::Value;
use crate::value::Values;

/// An entry of a table, as a user gives it.
#[derive(Clone, Debug)]
pub enum Probability {
    /// A number.
    Number(Value),
    /// An expression over the parameters.
    Text(String),
}

/// A table, as a user gives it.
#[derive(Clone, Debug)]
pub struct TableSpec {
    /// The names of the parents.
    pub parents: Vec<String>,
    /// The variable's values.
    pub states: Vec<Value>,
    /// Whether `<` follows the order of the states, where they are labels.
    pub ordered: bool,
    /// The parents' values, with a probability for each state.
    pub rows: Vec<(Vec<Value>, Vec<Probability>)>,
}

pub(crate) struct Table {
    pub states: Values,
    pub ordered: bool,
    /// For each parent, the values that the rows name.
    pub levels: Vec<Values>,
    /// Each row's cell in the grid of levels, unless the rows are that grid, in order.
    pub cells: Option<IndexSet<usize, FxBuildHasher>>,
    /// A row that has formulas holds zeros in their places, and is not normalised.
    pub rows: Arc<Rows>,
    /// The entries that read parameters.
    pub formulas: Vec<(usize, Formula)>,
}

impl Table {
    pub fn new(spec: TableSpec, resolve: &mut Resolver) -> Result<Self> {
        let TableSpec { parents, states, ordered, rows } = spec;
        if states.is_empty() || rows.is_empty() {
            return Err(Kind::EmptyTable.into());
        }
        if states.iter().collect::<FxHashSet<_>>().len() < states.len() {
            return Err(Kind::StateTwice { states: listing(&states) }.into());
        }
        let mut levels = vec![IndexSet::<_, FxBuildHasher>::default(); parents.len()];
        let (mut values, mut formulas) =
            (Vec::with_capacity(rows.len() * states.len()), Vec::new());
        for (key, row) in &rows {
            let place = || Within::Row(key.iter().collect());
            if key.len() != parents.len() || row.len() != states.len() {
                return Err(Kind::RowShape {
                    key: key.iter().collect(),
                    parents: listing(&parents),
                }
                .into());
            }
            levels.iter_mut().zip(key).for_each(|(levels, value)| _ = levels.insert(value));
            let (start, earlier) = (values.len(), formulas.len());
            for entry in row {
                values.push(match entry {
                    Probability::Number(p) => p.clone(),
                    Probability::Text(text) => {
                        let formula = Formula::parse(text, Mode::Equation, resolve);
                        formulas.push((values.len(), formula.map_err(|error| error.at(place()))?));
                        Value::ZERO
                    }
                });
            }
            if formulas.len() == earlier {
                normalise(&mut values[start..]).map_err(|error| error.at(place()))?;
            }
        }
        let Some(grid) = levels.iter().try_fold(1usize, |cells, l| cells.checked_mul(l.len()))
        else {
            return Err(Kind::TooManySettings.into());
        };
        let mut cells = IndexSet::default();
        for (key, _) in &rows {
            let level =
                |(levels, value): (&IndexSet<_, _>, _)| (levels.len(), levels.get_index_of(&value));
            let cell =
                levels.iter().zip(key).map(level).fold(0, |at, (n, k)| at * n + k.unwrap_or(0));
            if !cells.insert(cell) {
                return Err(Kind::RowTwice { key: key.iter().collect() }.into());
            }
        }
        Ok(Self {
            levels: levels
                .into_iter()
                .map(|levels| levels.into_iter().cloned().collect())
                .collect(),
            cells: Some(cells).filter(|cells| !cells.iter().copied().eq(0..grid)),
            rows: Rows::new(states.len(), values).into(),
            states: states.into_iter().collect(),
            ordered,
            formulas,
        })
    }

    /// The row for a cell of the grid of levels.
    pub fn row(&self, cell: usize) -> Option<usize> {
        self.cells.as_ref().map_or(Some(cell), |cells| cells.get_index_of(&cell))
    }

    /// The place among its levels of one parent's value in a row.
    pub fn level(&self, row: usize, parent: usize) -> usize {
        let cell = self.cells.as_ref().map_or(row, |cells| cells[row]);
        let stride: usize = self.levels[parent + 1..].iter().map(|levels| levels.len()).product();
        cell / stride % self.levels[parent].len()
    }

    /// The parents' values in a row.
    pub fn key(&self, row: usize) -> Vec<Value> {
        let mut cell = self.cells.as_ref().map_or(row, |cells| cells[row]);
        let mut key = vec![Value::ZERO; self.levels.len()];
        for (value, levels) in key.iter_mut().zip(&self.levels).rev() {
            (*value, cell) = (levels[cell % levels.len()].clone(), cell / levels.len());
        }
        key
    }

    pub fn spec(&self, parents: Vec<String>) -> TableSpec {
        let mut entries: Vec<_> =
            self.rows.values().iter().cloned().map(Probability::Number).collect();
        for (entry, formula) in &self.formulas {
            entries[*entry] = Probability::Text(formula.text.to_string());
        }
        let rows = entries.chunks(self.states.len()).enumerate();
        let rows = rows.map(|(row, entries)| (self.key(row), entries.to_vec())).collect();
        TableSpec { parents, states: self.states.to_vec(), ordered: self.ordered, rows }
    }
}
