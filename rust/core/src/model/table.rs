//! Conditional probability tables.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::error::{Kind, Result, Within, listing};
use crate::graph::{Rows, normalise};
use crate::runtime::Monitor;
use crate::syntax::{Formula, Mode, Resolver};
use crate::value::{Value, Values};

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
    /// The rows, in any order.
    pub rows: Vec<RowSpec>,
}

/// A row of a table, as a user gives it.
#[derive(Clone, Debug)]
pub struct RowSpec {
    /// The parents' values.
    pub key: Vec<Value>,
    /// The places of the states that the row names, rising. None if it names them all.
    pub states: Option<Vec<u32>>,
    /// A probability for each of those states. Any other has probability 0.
    pub entries: Vec<Probability>,
}

impl RowSpec {
    /// The entries that may be above 0, each with the place of its state.
    fn nonzero(&self) -> impl Iterator<Item = (u32, &Probability)> {
        let state = |k: usize| self.states.as_ref().map_or(k as u32, |states| states[k]);
        let entries = self.entries.iter().enumerate().map(move |(k, p)| (state(k), p));
        entries.filter(|(_, p)| !matches!(p, Probability::Number(Value::ZERO)))
    }

    fn fits(&self, parents: usize, states: usize) -> bool {
        let has_its_entries = match &self.states {
            None => self.entries.len() == states,
            Some(named) => {
                named.len() == self.entries.len()
                    && named.is_sorted_by(|a, b| a < b)
                    && named.last().is_none_or(|&last| (last as usize) < states)
            }
        };
        self.key.len() == parents && has_its_entries
    }
}

/// A table of over this many entries is kept sparse, if no row uses over a quarter of its states.
const ALWAYS_DENSE: usize = 1 << 16;

pub(crate) struct Table {
    pub states: Values,
    pub ordered: bool,
    /// For each parent, the values that the rows name.
    pub levels: Vec<Values>,
    /// Each row's cell in the grid of levels, unless the rows are that grid, in order.
    pub cells: Option<IndexSet<usize, FxBuildHasher>>,
    /// A row that has formulas holds zeros in their places, and is not normalised.
    pub rows: Arc<Rows>,
    /// For a sparse table, the state of each entry of `rows`. Each row then holds its nonzero
    /// entries in the order of their states, and is padded with zeros to the width of the longest.
    pub entry_states: Option<Vec<u32>>,
    /// The entries that read parameters.
    pub formulas: Vec<(usize, Formula)>,
}

impl Table {
    pub fn new(spec: TableSpec, resolve: &mut Resolver, monitor: &Monitor) -> Result<Self> {
        let TableSpec { parents, states, ordered, rows } = spec;
        if states.is_empty() || rows.is_empty() {
            return Err(Kind::EmptyTable.into());
        }
        if states.iter().collect::<FxHashSet<_>>().len() < states.len() {
            return Err(Kind::StateTwice { states: listing(&states) }.into());
        }
        if let Some(row) = rows.iter().find(|row| !row.fits(parents.len(), states.len())) {
            let (key, parents) = (row.key.iter().collect(), listing(&parents));
            return Err(Kind::RowShape { key, parents }.into());
        }
        let is_large = rows.len().saturating_mul(states.len()) > ALWAYS_DENSE;
        let sparse_width = is_large
            .then(|| rows.iter().map(|row| row.nonzero().count()).fold(2, usize::max))
            .filter(|width| 4 * width <= states.len());
        let width = sparse_width.unwrap_or(states.len());
        // The engines add a copy in floats.
        let bytes = rows.len() as f64 * width as f64 * (size_of::<Value>() + 8) as f64;
        monitor.reserve(bytes, "its rows")?;
        let mut values = Vec::with_capacity(rows.len() * width);
        let mut entry_states = sparse_width.map(|_| Vec::with_capacity(values.capacity()));
        let mut levels = vec![IndexSet::<_, FxBuildHasher>::default(); parents.len()];
        let mut formulas = Vec::new();
        for (turn, row) in rows.iter().enumerate() {
            if width > 64 { monitor.check() } else { monitor.tick(turn) }?;
            let place = || Within::Row(row.key.iter().collect());
            levels.iter_mut().zip(&row.key).for_each(|(levels, value)| _ = levels.insert(value));
            let (start, earlier) = (values.len(), formulas.len());
            values.resize(start + width, Value::ZERO);
            for (slot, (state, p)) in row.nonzero().enumerate() {
                let entry = start + if sparse_width.is_some() { slot } else { state as usize };
                match p {
                    Probability::Number(p) => values[entry] = p.clone(),
                    Probability::Text(text) => {
                        let formula = Formula::parse(text, Mode::Equation, resolve);
                        formulas.push((entry, formula.map_err(|error| error.at(place()))?));
                    }
                }
            }
            if let Some(states) = &mut entry_states {
                states.extend(row.nonzero().map(|(state, _)| state));
                states.resize(start + width, states.last().copied().unwrap_or(0));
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
        for RowSpec { key, .. } in &rows {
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
            rows: Rows::new(width, values).into(),
            entry_states,
            states: states.into_iter().collect(),
            ordered,
            formulas,
        })
    }

    /// The place among the states of the one that an entry of `rows` is for.
    pub fn state_of(&self, entry: usize) -> usize {
        self.entry_states.as_ref().map_or(entry % self.states.len(), |all| all[entry] as usize)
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
        let width = self.rows.states();
        let row = |(row, entries): (usize, &[Probability])| {
            let states = self.entry_states.as_ref().map(|states| &states[row * width..][..width]);
            // The padding repeats the row's last state.
            let named = states.map(|states| states.chunk_by(u32::eq).map(|run| run[0]));
            let states: Option<Vec<_>> = named.map(Iterator::collect);
            let entries = entries[..states.as_ref().map_or(width, Vec::len)].to_vec();
            RowSpec { key: self.key(row), states, entries }
        };
        let rows = entries.chunks(width).enumerate().map(row).collect();
        TableSpec { parents, states: self.states.to_vec(), ordered: self.ordered, rows }
    }
}
