//! The comparisons on the tape, as borders in the space of the parameters.
//!
//! A model is defined where its probabilities lie in [0, 1], and the like. Each such check left a
//! guard, so the guards bound the region in which a fit may search. Their slopes come from one
//! forward pass.

use std::collections::BTreeMap;

use super::equations::partials_at;
use crate::error::Result;
use crate::runtime::Monitor;
use crate::value::symbolic::{self, Guard, Step};
use crate::value::{Comparison, Operator};

/// A function of the parameters that is not negative where a comparison comes out as it did.
pub struct Border {
    /// Its value at the recording's point.
    pub slack: f64,
    /// The parameters that it reads, by their numbers on the tape, each with its derivative.
    pub slopes: Vec<(usize, f64)>,
    /// Whether those derivatives are the same everywhere.
    pub is_linear: bool,
}

/// The derivatives of a value on the tape.
#[derive(Default)]
struct Slopes {
    by: BTreeMap<usize, f64>,
    is_curved: bool,
}

impl Slopes {
    fn is_constant(&self) -> bool {
        self.by.is_empty() && !self.is_curved
    }

    fn add(&mut self, other: &Self, factor: f64) {
        other.by.iter().for_each(|(&k, slope)| *self.by.entry(k).or_default() += factor * slope);
        self.by.retain(|_, slope| *slope != 0.0);
        self.is_curved |= other.is_curved;
    }
}

/// The borders of the tape that is being recorded.
pub fn borders(monitor: &Monitor) -> Result<Vec<Border>> {
    let guards = symbolic::guards();
    let mut slopes = BTreeMap::<u32, Slopes>::new();
    let mut pending: Vec<_> = guards.iter().flat_map(|guard| guard.sides).collect();
    while let Some(place) = pending.pop() {
        if slopes.insert(place, Slopes::default()).is_none() {
            pending.extend(symbolic::step_at(place).operands());
        }
    }
    for (turn, place) in Vec::from_iter(slopes.keys().copied()).into_iter().enumerate() {
        monitor.tick(turn)?;
        let (step, mut own) = (symbolic::step_at(place), Slopes::default());
        let is_constant = |operand: u32| slopes[&operand].is_constant();
        own.is_curved = match step {
            Step::Binary(Operator::Add | Operator::Subtract, ..) => false,
            Step::Binary(Operator::Multiply, a, b) => !(is_constant(a) || is_constant(b)),
            Step::Binary(Operator::Divide, _, b) => !is_constant(b),
            _ => !step.operands().all(is_constant),
        };
        if let Step::Parameter(number) = step {
            own.by.insert(number, 1.0);
        }
        for (operand, partial) in step.operands().zip(partials_at(place)) {
            own.add(&slopes[&operand], partial);
        }
        slopes.insert(place, own);
    }
    let border = |Guard { comparison, sides: [a, b], held }: Guard| {
        let is_below = match comparison {
            Comparison::Less | Comparison::AtMost => held?,
            Comparison::Greater | Comparison::AtLeast => !held?,
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        let [low, high] = if is_below { [a, b] } else { [b, a] };
        let gap = Operator::Subtract.apply(&symbolic::value_at(high), &symbolic::value_at(low));
        let mut own = Slopes::default();
        own.add(&slopes[&high], 1.0);
        own.add(&slopes[&low], -1.0);
        let (slack, is_linear) = (gap.ok()?.wide()?.to_f64(), !own.is_curved);
        (!own.by.is_empty()).then(|| Border {
            slack,
            slopes: own.by.into_iter().collect(),
            is_linear,
        })
    };
    Ok(guards.into_iter().filter_map(border).collect())
}
