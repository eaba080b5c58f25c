//! Tables to nodes.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Detail, FACTUAL, Lowering, Place, Site, Term, Values, WorldId};
use crate::error::{Error, Kind, Result, Within, listing};
use crate::graph::{Draw, Node, Noise, Rows, Scope, normalise};
use crate::grid;
use crate::literal::Literal;
use crate::model::Table;
use crate::options::Coupling;
use crate::syntax::VarId;
use crate::value::{Value, symbolic};

impl Lowering<'_> {
    /// A table's rows at the current parameter values, with an entry for every state.
    pub fn full_rows(&mut self, var: VarId, table: &Table) -> Result<Arc<Rows>> {
        let (rows, states) = (self.stored_rows(var, table)?, table.states.len());
        if table.entry_states.is_none() {
            return Ok(rows);
        }
        let count = rows.count() * states;
        self.algebra(Place::variable(var, FACTUAL)).reserve(2 * count * size_of::<Value>())?;
        let mut values = vec![Value::ZERO; count];
        for (entry, p) in rows.values().iter().enumerate().filter(|(_, p)| **p != Value::ZERO) {
            values[entry / rows.states() * states + table.state_of(entry)] = p.clone();
        }
        Ok(Rows::new(states, values).into())
    }

    /// The same, with only the entries that the table stores.
    fn stored_rows(&mut self, var: VarId, table: &Table) -> Result<Arc<Rows>> {
        if table.formulas.is_empty() {
            return Ok(table.rows.clone());
        }
        let (mut values, states) = (table.rows.values().to_vec(), table.rows.states());
        for formulas in table.formulas.chunk_by(|a, b| a.0 / states == b.0 / states) {
            let row = formulas[0].0 / states;
            self.monitor.tick(row)?;
            let refuse = |why: Error| {
                self.model.within(var, why.at(Within::Row(table.key(row).iter().collect())))
            };
            for (entry, formula) in formulas {
                values[*entry] = match self
                    .term(&mut Site::new(formula, Some(var), FACTUAL), formula.root)?
                    .constant()
                {
                    Some(Value::Fault(error)) => return Err(Error::clone(error)),
                    Some(p) => p.clone(),
                    None => return Err(refuse(Kind::DrawInTable.into())),
                };
            }
            normalise(&mut values[row * states..][..states]).map_err(refuse)?;
        }
        Ok(Rows::new(states, values).into())
    }

    pub(super) fn table(&mut self, var: VarId, table: &Table, world: WorldId) -> Result<Term> {
        let place = Place::variable(var, world);
        let mut parents = SmallVec::<[Term; 4]>::new();
        for &parent in &self.model.variables[var].parents {
            parents.push(self.variable(parent, world)?);
        }
        let mut inputs = Scope::new();
        for &node in parents.iter().flat_map(|parent| &parent.scope) {
            if !inputs.contains(&node) {
                inputs.push(node);
            }
        }
        let noise = Noise { variable: var, number: 0 };
        // Gumbel noise belongs to a state, which a place among a row's entries does not tell.
        let coupling = || self.couplings?.of(self.model.name(var));
        let is_sparse = table.entry_states.is_some()
            && self.detail != Detail::AsWritten
            && coupling() != Some(Coupling::Gumbel);
        let mut rows =
            if is_sparse { self.stored_rows(var, table)? } else { self.full_rows(var, table)? };
        if let Some(varied) = &mut self.varied {
            let leaves =
                rows.values().iter().map(|p| Value::Symbolic(symbolic::leaf(p.concrete())));
            let leaves = varied
                .entry(var)
                .or_insert_with(|| Rows::new(rows.states(), leaves.collect()).into());
            rows = leaves.clone();
        }
        let mut draw = Draw { noise, inputs, rows, pick: None };
        let as_listed =
            parents.iter().zip(&table.levels).all(|(parent, levels)| parent.values.is(levels));
        let mut faults = Term::from(Value::ZERO);
        if !(as_listed && draw.inputs.len() == parents.len() && table.cells.is_none()) {
            faults = self.pick_rows(&mut draw, table, &parents, place)?;
        }
        let drawn = match is_sparse {
            true => self.sparse_draw(draw, table, place)?,
            false => self.fold_table(draw, &table.states),
        };
        let drawn = self.algebra(place).unless(&faults, drawn)?;
        if faults.has_fault() { self.settle(&drawn) } else { Ok(drawn) }
    }

    /// A sparse table as two nodes. A draw picks one of its row's stored entries, and a map gives
    /// that entry's state. The entries are in the order of the states, so the cuts are the same.
    fn sparse_draw(&mut self, draw: Draw, table: &Table, place: Place) -> Result<Term> {
        let width = draw.rows.states();
        let entries = |setting| draw.row(setting) * width..(draw.row(setting) + 1) * width;
        self.algebra(place)
            .reserve(draw.settings().saturating_mul(2 * width * size_of::<u32>()))?;
        let states =
            (0..draw.settings()).flat_map(entries).map(|entry| table.state_of(entry) as u32);
        let (states, mut inputs): (Arc<[u32]>, _) = (states.collect(), draw.inputs.clone());
        if let Some(slot) = self.unit {
            return Ok(table.states[states[slot(&draw)] as usize].clone().into());
        }
        inputs.push(self.graph.add(Node::Draw(draw), width));
        let node = self.graph.add(Node::Map { inputs, table: states }, table.states.len());
        Ok(Term::of_node(node, table.states.clone()))
    }

    /// Finds the row for each setting of the parents, and gives the faults of those with none.
    fn pick_rows(
        &mut self,
        draw: &mut Draw,
        table: &Table,
        parents: &[Term],
        place: Place,
    ) -> Result<Term> {
        const MISSING: usize = 1 << 56;
        let settings = self.graph.cells(&draw.inputs);
        self.algebra(place).spend(settings)?;
        let mut axes: Vec<_> =
            draw.inputs.iter().map(|&node| vec![0; self.graph.size(node)]).collect();
        let (mut base, mut stride) = (0, 1);
        for (parent, levels) in parents.iter().zip(&table.levels).rev() {
            let level_of = level_finder(levels, &parent.values);
            let axis = draw.inputs.iter().position(|&node| node == parent.node());
            let offsets = axis.map_or(std::slice::from_mut(&mut base), |axis| &mut axes[axis]);
            for (state, offset) in offsets.iter_mut().enumerate() {
                *offset = level_of(state)
                    .map_or(MISSING, |level| (*offset + level * stride).min(MISSING));
            }
            stride *= levels.len();
        }
        let cells = grid::offsets(axes.into_iter().map(Vec::into_iter));
        let row = |cell: &usize| table.row(Some(cell + base).filter(|&cell| cell < MISSING)?);
        let mut pick = cells.iter().map(|cell| row(cell).unwrap_or(0) as u32).collect();
        let mut faults = Term::from(Value::ZERO);
        if cells.iter().any(|cell| row(cell).is_none()) {
            let keys = (0..table.rows.count()).map(|row| Literal::from_iter(&table.key(row)));
            let no_row = Error::from(Kind::MissingRow { keys: listing(keys) });
            let aligned = self.algebra(place).align(parents)?;
            let own = grid::project(&aligned.scope, &draw.inputs, |node| self.graph.size(node));
            faults = self.algebra(place).tabulate(&aligned, |cell| {
                let mut key = (0..parents.len()).map(|parent| aligned.value(parent, cell));
                match row(&cells[own[cell]]) {
                    Some(_) => Ok(Value::ZERO),
                    None => {
                        key.find(|value| value.is_fault()).cloned().ok_or_else(|| no_row.clone())
                    }
                }
            })?;
        }
        self.graph.drop_idle_inputs(&mut draw.inputs, &mut pick);
        draw.pick = Some(pick).filter(|pick| !pick.iter().copied().eq(0..draw.rows.count() as u32));
        Ok(faults)
    }
}

/// Gives, for each of `values` by its place, its place among `levels`.
fn level_finder<'v>(
    levels: &'v Values,
    values: &'v Values,
) -> impl Fn(usize) -> Option<usize> + 'v {
    let same = values.is(levels);
    let many = !same && levels.len().min(values.len()) > 16;
    let index: FxHashMap<_, _> =
        levels.iter().zip(0..).take(if many { usize::MAX } else { 0 }).collect();
    move |state| match &values[state] {
        _ if same => Some(state),
        Value::Fault(_) => None,
        value @ (Value::Real(_) | Value::Symbolic(_)) => index
            .get(&value.as_key())
            .copied()
            .or_else(|| levels.iter().position(|level| value.matches_key(level) == Ok(true))),
        value if many => index.get(value).copied(),
        value => levels.iter().position(|level| level == value),
    }
}
