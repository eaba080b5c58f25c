//! Keeping the digits of a mean whose terms would cancel.
//!
//! Floats lose an effect of 0.001 on an outcome near 10¹², and `2 - A - B` where A and B are
//! nearly always 1. So each term is moved by one of its own values, in exact arithmetic, and
//! what was taken off is added back as one constant.

use crate::job::Tally;
use crate::lower::Term;
use crate::value::{Operator, Value, Values};
use crate::weight::Scalar;
use crate::wide::Wide;

/// An offset of this many times a term's range costs three digits of a difference.
pub const LARGE: f64 = 1e3;

/// The complement of such a probability has lost five digits.
pub const ALL_BUT_SURE: f64 = 1.0 - 1e-5;

/// In floats, a mean of this many times the step between its values may be off by 10⁻⁹ steps.
pub const CANCELLING: f64 = 1e7;

/// Means of values up to this size are right to 10⁻¹⁴ in floats, whatever their steps.
const MODEST: f64 = 100.0;

/// Values that were computed in floats may differ by this share of their size, and be meant as one.
const NOISE: f64 = 2.0 * f64::EPSILON;

/// What centring took off some terms.
pub struct Offset {
    pub value: Value,
    /// Whether adding it back in floats would lose digits of a difference between two means.
    pub is_large: bool,
}

/// The states of a term's least and greatest values, with those values. None if any is symbolic.
fn ends(term: &Term) -> Option<[(usize, f64); 2]> {
    let mut ends: Option<[(usize, f64); 2]> = None;
    for (state, value) in term.values.iter().enumerate().filter(|(_, value)| !value.is_fault()) {
        let own = (state, value.wide()?.to_f64());
        let [low, high] = ends.unwrap_or([own; 2]);
        ends =
            Some([if own.1 < low.1 { own } else { low }, if own.1 > high.1 { own } else { high }]);
    }
    ends
}

/// Centres terms whose means are to be added up, if that keeps digits.
pub fn centre(terms: &mut Vec<Term>) -> Option<Offset> {
    let ends: smallvec::SmallVec<[_; 4]> = terms.iter().map(ends).collect();
    let known = || ends.iter().flatten().map(|[low, high]| (low.1, high.1));
    let from_zero = known().map(|(low, high)| 0f64.clamp(low, high).abs()).fold(0.0, f64::max);
    let varying = terms.iter().zip(&ends).filter(|(term, _)| term.values.len() > 1);
    let ranges = varying.filter_map(|(_, ends)| ends.map(|[low, high]| high.1 - low.1));
    let is_large = from_zero > LARGE * ranges.fold(f64::INFINITY, f64::min);

    // Where the whole sum keeps one sign, every term can be given that sign, and none cancels.
    let (least, most) = known().fold((0.0, 0.0), |(a, b), (low, high)| (a + low, b + high));
    let is_mixed = known().any(|(low, _)| low < 0.0) && known().any(|(_, high)| high > 0.0);
    let common_end = match ends.iter().all(Option::is_some) && is_mixed {
        true if least >= 0.0 => Some(0),
        true if most <= 0.0 => Some(1),
        _ => None,
    };
    if !is_large && common_end.is_none() {
        return None;
    }
    let mut offset = Value::ZERO;
    for (term, ends) in terms.iter_mut().zip(&ends) {
        let centre = match (ends, common_end) {
            (Some(ends), Some(end)) => ends[end].0,
            (Some([low, _]), _) if low.1 > 0.0 => low.0,
            (Some([_, high]), _) if high.1 < 0.0 => high.0,
            _ => continue,
        };
        take_off(term, centre, &mut offset);
    }
    // A constant has gone into the offset, and needs no run of an engine.
    if terms.iter().any(|term| term.values.len() > 1) {
        terms.retain(|term| term.values[..] != [Value::ZERO]);
    }
    Some(Offset { value: offset, is_large })
}

/// Moves the value of one of a term's states into `offset`, unless the arithmetic refuses.
pub fn take_off(term: &mut Term, state: usize, offset: &mut Value) {
    let centre = &term.values[state];
    let moved = |value: &Value| match value.is_fault() {
        true => Some(value.clone()),
        false => Operator::Subtract.apply(value, centre).ok(),
    };
    let values: Option<Values> = term.values.iter().map(moved).collect();
    if let (Some(values), Ok(sum)) = (values, Operator::Add.apply(offset, centre)) {
        (term.values, *offset) = (values, sum);
    }
}

/// The state that a term takes all but surely, at each setting of the switches, if it has one.
/// Differences of such means lie in the rare states, whose weights floats have lost.
pub fn dominant_state(term: &Term, Tally { mass, weights }: &Tally<Wide>) -> Option<usize> {
    let states = term.values.len();
    let total = Wide::total(mass.iter().copied());
    let dominates = |&state: &usize| {
        weights.chunks(mass.len() * states).all(|cells| {
            let weight = Wide::total(cells.iter().skip(state).step_by(states).copied());
            (weight / total).to_f64() > ALL_BUT_SURE
        })
    };
    (0..states).filter(|_| states > 1 && !total.is_nothing()).find(dominates)
}

/// The size past which a mean of centred terms cancels too much for floats, if they can reach it.
///
/// No one centre suits values such as 0, 10¹² and 10¹² + 1. Their typical step shows that, or
/// else a least step that is far smaller than chance would leave among so many values.
pub fn safe_size(terms: &[Term]) -> Option<Wide> {
    let numbers = |term: &Term| -> Vec<f64> {
        term.values.iter().filter_map(|value| Some(value.concrete().wide()?.to_f64())).collect()
    };
    let is_irrational = |value: &Value| matches!(value.concrete(), Value::Real(_));
    let is_huge =
        |value: &Value| value.concrete().wide().is_some_and(|x| x.to_f64().abs() > MODEST);
    if !terms.iter().any(|term| term.values.iter().any(is_huge)) {
        return None;
    }
    let (mut steps, mut reach) = (Vec::new(), 0.0);
    for mut values in terms.iter().map(numbers) {
        values.sort_unstable_by(f64::total_cmp);
        steps.extend(values.windows(2).map(|pair| pair[1] - pair[0]));
        reach += values.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    }
    steps.sort_unstable_by(f64::total_cmp);
    let typical = steps.get(steps.len().checked_sub(1)? / 2)?;
    let count = steps.len() as f64;
    // Fractions cannot help with irrational values, and a step in a float's last places is noise.
    let is_rational = terms.iter().all(|term| !term.values.iter().any(is_irrational));
    let is_meant = |&&step: &&f64| is_rational && (step == 0.0 || step > NOISE * reach);
    let least = steps.iter().find(is_meant).map_or(f64::INFINITY, |step| step * count);
    let floor = if is_rational { MODEST } else { CANCELLING };
    let safe = (CANCELLING * typical.min(least) * count).max(floor);
    (reach > safe).then(|| safe.into())
}
