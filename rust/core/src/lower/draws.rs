//! Draws to nodes.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Lowering, Place, Site, Term, Values};
use crate::error::{Error, Kind, Result};
use crate::graph::{self, Node, Noise, Rows, Scope, normalise};
use crate::limits;
use crate::syntax::Draw;
use crate::value::{Comparison, Operator, Outcome, Value, symbolic};

/// The row of `bernoulli(p)`: noise below `p` gives the first state, which is 1.
pub fn bernoulli_row(p: &Value) -> Outcome<[Value; 2]> {
    let complement = Operator::Subtract.apply(&Value::ONE, p)?;
    if !symbolic::is_probability(p)
        && (Comparison::Less.holds(p, &Value::ZERO)?
            || Comparison::Less.holds(&complement, &Value::ZERO)?)
    {
        return Err(Kind::NotAProbability { value: p.into() }.into());
    }
    Ok([p.clone(), complement])
}

/// The first value of a range, its step, and its length.
pub fn range_of(ends: [&Value; 3]) -> Outcome<(i64, i64, usize)> {
    let whole = |end: &Value| {
        end.whole()?.integer().ok_or_else(|| Error::from(Kind::RangeTooWide { end: end.into() }))
    };
    let (start, stop, step) = (whole(ends[0])?, whole(ends[1])?, whole(ends[2])?);
    let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
    if span <= 0 {
        return Err(Kind::EmptyRange { ends: ends.into_iter().collect() }.into());
    }
    let length = (span as u128).div_ceil(step.unsigned_abs().into());
    Ok((start, step, length.min(limits::TABLE as u128 * (1 << 40)) as usize))
}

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
