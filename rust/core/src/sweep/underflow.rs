//! How small the engines' inputs may be before one of their steps can underflow.
//!
//! Let t be at most 1, and at most the size of each input that is not 0. Then each step is
//! either exactly 0 or at least c tᵈ, for a constant c and a degree d that the tape determines.

use super::recording::Recording;
use crate::value::Operator;
use crate::value::symbolic::Step;

/// The natural logarithm of the least size at which a float has all its digits, with a margin.
const LOG_NORMAL: f64 = -660.0;

/// The logarithm of c, and d. A step that is always 0 has an infinite c.
#[derive(Clone, Copy)]
struct Floor(f64, f64);

impl Floor {
    fn times(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }
}

/// The least t at which none of `places` underflows. It is above 1 if there is none.
pub fn least_safe_input(recording: &Recording, places: &[u32]) -> f64 {
    let tape = &recording.tape;
    let mut floors = vec![Floor(0.0, 1.0); tape.steps.len()];
    let (mut of_tallies, mut log_least) = (None, LOG_NORMAL);
    let mut require = |floor @ Floor(log_factor, degree): Floor| {
        log_least = log_least.max((LOG_NORMAL - log_factor) / degree);
        floor
    };
    for &place in places {
        let at = |operand: u32| floors[operand as usize];
        floors[place as usize] = match tape.steps[place as usize] {
            Step::Constant(ref value) => {
                let size = value.wide().unwrap_or_default().abs();
                Floor(if size.signed() == 0.0 { f64::INFINITY } else { size.ln() }, 0.0)
            }
            _ if tape.is_in_language(place) => continue,
            Step::Binary(operator, a, b) => match (operator, require(at(a)), require(at(b))) {
                (Operator::Multiply, a, b) => require(a.times(b)),
                (Operator::Divide, a, _) => a,
                (_, a, b) => a.plus(b),
            },
            // A tally is a sum of products, each of one probability from every source.
            _ => *of_tallies.get_or_insert_with(|| {
                let sources =
                    recording.enumerated.iter().flat_map(|(job, places)| job.by_source(places));
                let sources = sources.filter_map(|source| {
                    source.iter().map(|&probability| at(probability)).reduce(Floor::plus)
                });
                sources.fold(Floor(0.0, 0.0), |product, source| require(product.times(source)))
            }),
        };
    }
    log_least.exp()
}
