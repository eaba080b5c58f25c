//! Draws to nodes.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Lowering, Place, Site, Term, Values};
use crate::error::Result;
use crate::graph::{self, Node, Noise, Rows, Scope, normalise};

use crate::syntax::Draw;
use crate::value::{Outcome, Value, bernoulli_row, range_of};

impl Lowering<'_> {
    pub(super) fn draw(
        &mut self,
        site: &mut Site,
        number: usize,
        draw: &Draw,
        place: Place,
    ) -> Result<Term> {
        let noise = Noise { variable: site.owner.expect("only equations draw"), number };
        match draw {
            &Draw::Bernoulli(p) => {
                let values = Values::Many([Value::ONE, Value::ZERO].into());
                let mut p = [self.term(site, p)?];
                self.drawn(noise, &mut p, values, place, |row| {
                    bernoulli_row(&row[0]).map(|both| row.clone_from_slice(&both))
                })
            }
            Draw::Categorical(pairs) => {
                let mut probabilities =
                    pairs.iter().map(|&(_, p)| self.term(site, p)).collect::<Result<Vec<_>>>()?;
                let numbers = (0..pairs.len() as i64).map(Value::from).collect();
                let branch = self.drawn(noise, &mut probabilities, numbers, place, normalise)?;
                self.choose(branch, place, |lowering, branch| lowering.term(site, pairs[branch].0))
            }
            Draw::Family(family, arguments) => {
                let arguments = arguments
                    .iter()
                    .map(|&argument| self.term(site, argument))
                    .collect::<Result<_>>()?;
                self.family(noise, *family, arguments, place)
            }
            &Draw::Range([start, stop, step]) => {
                let ends =
                    [self.term(site, start)?, self.term(site, stop)?, self.term(site, step)?];
                let mut ranges = IndexSet::<_, FxBuildHasher>::default();
                let which = self.algebra(place).combine(ends, |ends| {
                    match ends.into_iter().find(|end| end.is_fault()) {
                        Some(fault) => Ok(fault.clone()),
                        None => Ok(Value::from(ranges.insert_full(range_of(ends)?).0 as i64)),
                    }
                })?;
                self.choose(which, place, |lowering, which| {
                    let (start, step, length) = ranges[which];
                    lowering.algebra(place).spend(length)?;
                    let rows =
                        Rows::new(length, vec![Value::Small(1, length as i64); length]).into();
                    let values = (0..length as i64)
                        .map(|k| start.wrapping_add(k.wrapping_mul(step)).into())
                        .collect();
                    Ok(lowering.add_draw(
                        graph::Draw { noise, inputs: Scope::new(), rows, pick: None },
                        values,
                    ))
                })
            }
        }
    }

    /// A draw whose rows start as the values of `probabilities`, and are then made whole by `finish`.
    fn drawn(
        &mut self,
        noise: Noise,
        probabilities: &mut [Term],
        values: Values,
        place: Place,
        finish: impl Fn(&mut [Value]) -> Outcome<()>,
    ) -> Result<Term> {
        let mut algebra = self.algebra(place);
        algebra.compress(probabilities)?;
        let (aligned, states) = (algebra.align(probabilities)?, values.len());
        algebra.spend(aligned.cells.saturating_mul(states) / 2)?;
        let mut entries = vec![Value::ZERO; aligned.cells * states];
        let faults = algebra.tabulate(&aligned, |cell| {
            let row = &mut entries[cell * states..][..states];
            (0..probabilities.len())
                .for_each(|state| row[state] = aligned.value(state, cell).clone());
            let outcome = match row.iter().find(|p| p.is_fault()) {
                Some(fault) => Ok(fault.clone()),
                None => finish(row).map(|()| Value::ZERO),
            };
            if outcome != Ok(Value::ZERO) {
                // Any distribution will do here, as the fault takes the draw's place.
                row.fill(Value::ZERO);
                row[0] = Value::ONE;
            }
            outcome
        })?;
        let draw = graph::Draw {
            noise,
            inputs: aligned.scope,
            rows: Rows::new(states, entries).into(),
            pick: None,
        };
        let drawn = self.add_draw(draw, values);
        self.algebra(place).unless(&faults, drawn)
    }

    pub(super) fn add_draw(&mut self, draw: graph::Draw, values: Values) -> Term {
        match &values[..] {
            [only] => only.clone().into(),
            _ => Term::of_node(self.graph.add(Node::Draw(draw), values.len()), values),
        }
    }
}
