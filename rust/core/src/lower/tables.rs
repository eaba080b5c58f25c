//! Tables to nodes.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{FACTUAL, Lowering, Place, Site, Term, Values, WorldId};
use crate::error::{Error, Kind, Result, Within, listing};
use crate::graph::{Draw, Noise, Rows, Scope, normalise};
use crate::grid;
use crate::literal::Literal;
use crate::model::Table;
use crate::syntax::VarId;
use crate::value::{Operator, Outcome, Value, symbolic};

/// The tables in which each row has a noise of its own. In all others the rows share one.
#[derive(Clone, Default)]
pub struct Uncoupled {
    pub tables: FxHashSet<VarId>,
    /// Whether to tie those noises together again, loosely and in no regular way.
    pub tangled: bool,
}

impl Lowering<'_> {
    /// A table's rows at the current parameter values.
    pub fn table_rows(&mut self, var: VarId, table: &Table) -> Result<Arc<Rows>> {
        if table.formulas.is_empty() {
            return Ok(table.rows.clone());
        }
        let (mut values, states) = (table.rows.values().to_vec(), table.states.len());
        for formulas in table.formulas.chunk_by(|a, b| a.0 / states == b.0 / states) {
            let row = formulas[0].0 / states;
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
        let (noise, mut rows) = (Noise { variable: var, number: 0 }, self.table_rows(var, table)?);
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
        let drawn = match self.uncoupled.tables.contains(&var) {
            true => self.uncouple(&draw, &table.states, place)?,
            false => self.add_draw(draw, table.states.clone()),
        };
        let drawn = self.algebra(place).unless(&faults, drawn)?;
        if drawn.values.is(&table.states) { Ok(drawn) } else { self.settle(&drawn) }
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

    /// The table as a choice among draws, one for each row.
    fn uncouple(&mut self, draw: &Draw, states: &Values, place: Place) -> Result<Term> {
        let mut scope = draw.inputs.clone();
        scope.sort_unstable();
        let settings = grid::project(&scope, &draw.inputs, |node| self.graph.size(node));
        let values =
            settings.into_iter().map(|setting| Value::from(draw.row(setting) as i64)).collect();
        let own_noise = |number| Noise { number, ..draw.noise };
        let mut inputs = Scope::new();
        if self.uncoupled.tangled {
            let rows = Rows::new(2, vec![Value::Small(1, 3), Value::Small(2, 3)]).into();
            let knot = Draw { noise: own_noise(0), inputs: Scope::new(), rows, pick: None };
            inputs
                .push(self.add_draw(knot, [Value::ZERO, Value::ONE].into_iter().collect()).node());
        }
        self.choose(Term { scope, values }, place, |lowering, row| {
            let mut entries = draw.rows.values()[row * states.len()..][..states.len()].to_vec();
            if !inputs.is_empty() {
                entries = tilted(&entries, (draw.noise.variable, row))?;
            }
            let rows = Rows::new(states.len(), entries).into();
            let draw = Draw { noise: own_noise(1 + row), inputs: inputs.clone(), rows, pick: None };
            Ok(lowering.add_draw(draw, states.clone()))
        })
    }
}

/// Gives, for each of `values` by its place, its place among `levels`.
pub fn level_finder<'v>(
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

/// Two rows that mix to `row` in the proportion 1 : 2, tilted in an arbitrary direction.
fn tilted(row: &[Value], seed: (VarId, usize)) -> Outcome<Vec<Value>> {
    use Operator::{Add, Multiply, Subtract};
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let score = |state| {
        let hash =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(((seed.0.index(), seed.1), state));
        Value::reduced((hash % 1021) as i64, 2048)
    };
    let weigh = |sum, (state, p)| Add.apply(&sum, &Multiply.apply(p, &score(state))?);
    let mean = row.iter().enumerate().try_fold(Value::ZERO, weigh)?;
    let tilt = |by: i64, state: usize| {
        let change = Multiply.apply(&by.into(), &Subtract.apply(&score(state), &mean)?)?;
        Multiply.apply(&row[state], &Add.apply(&Value::ONE, &change)?)
    };
    [2, -1].into_iter().flat_map(|by| (0..row.len()).map(move |state| tilt(by, state))).collect()
}
