//! Draws from the usual families, such as `binomial(n, p)`, to nodes.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Lowering, Place, Term};
use crate::error::{Class, Result};
use crate::graph::{Draw, Noise, Rows};
use crate::value::{Family, Outcome, Row, Value};

/// The rows computed so far. The steps of a process often have the same ones.
pub type KnownRows = FxHashMap<(Family, Vec<Value>), Arc<Row>>;

impl Lowering<'_> {
    /// One node, with a row for each distinct setting of the arguments, and as its states all
    /// the values of those rows, rising.
    pub(super) fn family(
        &mut self,
        noise: Noise,
        family: Family,
        mut arguments: Vec<Term>,
        place: Place,
    ) -> Result<Term> {
        let mut algebra = self.algebra(place);
        algebra.compress(&mut arguments)?;
        let aligned = algebra.align(&arguments)?;
        let (mut settings, mut pick) = (IndexSet::<Vec<_>, FxBuildHasher>::default(), Vec::new());
        for cell in 0..aligned.cells {
            algebra.tick(cell)?;
            let setting = (0..arguments.len()).map(|k| aligned.value(k, cell).clone());
            pick.push(settings.insert_full(setting.collect()).0 as u32);
        }
        let mut rows = Vec::with_capacity(settings.len());
        for setting in &settings {
            rows.push(self.family_row(family, setting, place)?);
        }
        let faults = self.algebra(place).tabulate(&aligned, |cell| {
            let setting = pick[cell] as usize;
            match settings[setting].iter().find(|argument| argument.is_fault()) {
                Some(fault) => Ok(fault.clone()),
                None => rows[setting].clone().map(|_| Value::ZERO),
            }
        })?;

        let values = rows.iter().flatten().flat_map(|row| row.iter().map(|(value, _)| value));
        let mut states: IndexSet<_, FxBuildHasher> = values.cloned().collect();
        states.sort_by(|a, b| a.concrete().listing_order(&b.concrete()));
        if states.is_empty() {
            return Ok(faults);
        }
        let defined: Vec<_> = rows.iter().flatten().collect();
        self.algebra(place).spend(defined.len().saturating_mul(states.len()))?;
        let mut entries = vec![Value::ZERO; defined.len() * states.len()];
        for (row, entries) in defined.iter().zip(entries.chunks_mut(states.len())) {
            for (value, p) in row.iter() {
                entries[states.get_index_of(value).expect("a listed value")] = p.clone();
            }
        }
        // Where there is a fault any row will do, as the fault takes the draw's place.
        let mut numbers = 0..;
        let numbers: Vec<u32> = rows
            .iter()
            .map(|row| if row.is_ok() { numbers.next().unwrap_or(0) } else { 0 })
            .collect();
        pick.iter_mut().for_each(|setting| *setting = numbers[*setting as usize]);
        let pick = Some(pick).filter(|pick| pick.len() > defined.len());
        let rows = Rows::new(states.len(), entries).into();
        let draw = Draw { noise, inputs: aligned.scope, rows, pick };
        let drawn = self.add_draw(draw, states.into_iter().collect());
        self.algebra(place).unless(&faults, drawn)
    }

    /// A row, or the fault in its arguments. The outer result is a refusal to go on.
    fn family_row(
        &mut self,
        family: Family,
        arguments: &[Value],
        place: Place,
    ) -> Result<Outcome<Arc<Row>>> {
        if let Some(Value::Fault(fault)) = arguments.iter().find(|argument| argument.is_fault()) {
            return Ok(Err((**fault).clone()));
        }
        let key = (family, arguments.to_vec());
        let row = match self.known_rows.get(&key) {
            Some(row) => row.clone(),
            None => match family.row(arguments, self.exact) {
                Ok(row) => self.known_rows.entry(key).or_insert(row.into()).clone(),
                Err(error) if error.class() == Class::TooLarge => {
                    return Err(self.algebra(place).locator.locate(error));
                }
                Err(fault) => return Ok(Err(fault)),
            },
        };
        self.monitor.check().map(|()| Ok(row))
    }
}
