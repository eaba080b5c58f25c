//! A recording's values at a single point, where floats cannot be trusted.
//!
//! The language's arithmetic is done as a point query does it, and the engines' with wide
//! exponents. Each function takes the `places` that it needs, rising, with all that they read.

use super::recording::Recording;
use super::rounding::{HUGE, TINY};
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::value::symbolic::{Guard, Step};
use crate::value::{Outcome, Value};
use crate::wide::Wide;

/// Gives each parameter's value, by its number.
pub type Point<'a> = &'a dyn Fn(usize) -> f64;

/// The position of a place among `places`.
fn position(places: &[u32], place: u32) -> usize {
    places.partition_point(|&other| other < place)
}

impl Recording {
    /// The values of those `places` that are the language's. It stops at one that is undefined.
    fn values(&self, places: &[u32], point: Point) -> Outcome<Vec<Value>> {
        let mut values: Vec<Value> = Vec::with_capacity(places.len());
        for &place in places {
            let at = |operand: u32| &values[position(places, operand)];
            values.push(match self.tape.steps[place as usize] {
                Step::Constant(ref value) => value.clone(),
                Step::Parameter(number) => Value::from_f64(point(number))?,
                Step::Binary(operator, a, b) if self.tape.is_in_language(place) => {
                    operator.apply(at(a), at(b))?
                }
                Step::Unary(function, a) => function.apply(at(a))?,
                _ => Value::ZERO,
            });
        }
        Ok(values)
    }

    /// Whether a guard comes out as it did in the recording.
    pub fn passes(&self, guard: &Guard, places: &[u32], point: Point) -> bool {
        let Ok(values) = self.values(places, point) else { return false };
        let [a, b] = guard.sides.map(|side| &values[position(places, side)]);
        guard.comparison.holds(a, b).ok() == guard.held
    }

    /// The value of the last of `places`, or NaN if no float will do for it.
    pub fn refined(&self, places: &[u32], point: Point) -> f64 {
        let value = self.values(places, point).ok().and_then(|mut values| values.pop());
        match value.and_then(|value| value.wide()) {
            Some(x) if x.signed() != 0.0 && x.to_f64().abs() < TINY => TINY,
            Some(x) if x.to_f64().abs() <= HUGE => x.to_f64(),
            _ => f64::NAN,
        }
    }

    /// The outputs, with NaN where the evidence is impossible. None where a value is undefined:
    /// only a query at the point can tell whether that has any weight.
    pub fn outputs_at(
        &self,
        places: &[u32],
        point: Point,
        context: Context,
    ) -> Result<Option<Vec<f64>>> {
        let Ok(values) = self.values(places, point) else { return Ok(None) };
        let (mut wides, mut tallies) = (Vec::<Wide>::with_capacity(places.len()), Vec::new());
        for (&place, value) in places.iter().zip(values) {
            context.monitor.tick(wides.len())?;
            let at = |operand: u32| wides[position(places, operand)];
            wides.push(match (&self.tape.steps[place as usize], &self.enumerated) {
                (&Step::Binary(operator, a, b), _) if !self.tape.is_in_language(place) => {
                    operator.on_wide(at(a), at(b))
                }
                (&Step::Tally(index), Some((reweighing, probabilities))) => {
                    if tallies.is_empty() {
                        let probabilities: Vec<_> = probabilities.iter().map(|&p| at(p)).collect();
                        tallies = reweighing.run(&probabilities, context)?;
                    }
                    tallies[index as usize]
                }
                _ => value.wide().unwrap_or_default(),
            });
        }
        let at = |place: u32| wides[position(places, place)];
        if let Some((error, _)) = self.faults.iter().find(|(_, weight)| at(*weight).signed() != 0.0)
        {
            return Err(error.clone());
        }
        floats(self.outputs.iter().map(|&output| at(output))).map(Some)
    }
}

/// The outputs as floats, unless one is too large for that.
pub fn floats(outputs: impl Iterator<Item = Wide>) -> Result<Vec<f64>> {
    let outputs: Vec<_> = outputs.map(Wide::to_f64).collect();
    match outputs.iter().any(|x| x.is_infinite()) {
        true => Err(Kind::SweepOverflows.into()),
        false => Ok(outputs),
    }
}
