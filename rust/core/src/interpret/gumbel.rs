//! Gumbel-max for two rows p and q (Oberst and Sontag, 2019), by integration.
//!
//! Both rows pick i with probability 1 / Σₖ max(pₖ/pᵢ, qₖ/qᵢ). For j ≠ i, let r be the ratio of
//! the exponential noises of j and i. Then p picks i and q picks j with probability ∫ dr / h(r)²,
//! from pⱼ/pᵢ up to qⱼ/qᵢ, where h(r) = 1 + r + Σₖ max(pₖ/pᵢ, r·qₖ/qⱼ) over the other states.

use super::draws::{Row, is_less};
use super::network::Set;
use crate::value::Operator::{self, Add, Divide, Max, Multiply, Subtract};
use crate::value::Value;

fn apply(a: &Value, operator: Operator, b: &Value) -> Option<Value> {
    operator.apply(a, b).ok()
}

/// The distribution of the outcome under `q`, given that the outcome under `p` is the one at `seen`.
/// Neither row lists an outcome of probability 0.
pub fn given(q: &Row, p: &Row, seen: usize) -> Option<Row> {
    // The outcomes of p keep their places.
    let outcomes: Set<_> = p.iter().chain(q).map(|(outcome, _)| outcome).collect();
    let mut pairs = vec![[Value::ZERO, Value::ZERO]; outcomes.len()];
    for (side, row) in [p, q].into_iter().enumerate() {
        for (outcome, chance) in row {
            pairs[outcomes.get_index_of(outcome)?][side] = chance.clone();
        }
    }
    let share = |(outcome, _): &(Value, Value)| {
        let joint = match outcomes.get_index_of(outcome)? {
            to if to == seen => stays(&pairs, seen)?,
            to => moves(&pairs, seen, to)?,
        };
        Some((outcome.clone(), apply(&joint, Divide, &p[seen].1)?))
    };
    q.iter().map(share).collect()
}

fn stays(pairs: &[[Value; 2]], i: usize) -> Option<Value> {
    let [p_i, q_i] = &pairs[i];
    let add = |sum, [p_k, q_k]: &[Value; 2]| {
        apply(&sum, Add, &apply(&apply(p_k, Divide, p_i)?, Max, &apply(q_k, Divide, q_i)?)?)
    };
    apply(&Value::ONE, Divide, &pairs.iter().try_fold(Value::ZERO, add)?)
}

/// The integral above. Between two corners h is a line, so the integral over that piece is its
/// width divided by the product of h's values at both ends.
fn moves(pairs: &[[Value; 2]], i: usize, j: usize) -> Option<Value> {
    let ([p_i, q_i], [p_j, q_j]) = (&pairs[i], &pairs[j]);
    // No upper end means that it is infinite.
    let high = if *q_i == Value::ZERO { None } else { Some(apply(q_j, Divide, q_i)?) };
    let low = apply(p_j, Divide, p_i)?;
    let is_below_high = |r: &Value| high.as_ref().map_or(Some(true), |high| is_less(r, high));
    if !is_below_high(&low)? {
        return Some(Value::ZERO);
    }
    let (mut height, mut slope) = (apply(&Value::ONE, Add, &low)?, Value::ONE);
    // Where the slope rises, and by how much.
    let mut corners = Vec::new();
    for (_, [p_k, q_k]) in pairs.iter().enumerate().filter(|&(k, _)| k != i && k != j) {
        let (level, rise) = (apply(p_k, Divide, p_i)?, apply(q_k, Divide, q_j)?);
        height = apply(&height, Add, &apply(&level, Max, &apply(&low, Multiply, &rise)?)?)?;
        if rise == Value::ZERO {
            continue;
        }
        let corner = apply(&level, Divide, &rise)?;
        if !is_less(&low, &corner)? {
            slope = apply(&slope, Add, &rise)?;
        } else if is_below_high(&corner)? {
            corners.push((corner, rise));
        }
    }
    corners.sort_by(|a, b| a.0.listing_order(&b.0));
    let (mut r, mut integral) = (low, Value::ZERO);
    for (end, rise) in corners.into_iter().chain(high.clone().map(|high| (high, Value::ZERO))) {
        let width = apply(&end, Subtract, &r)?;
        let next = apply(&height, Add, &apply(&slope, Multiply, &width)?)?;
        integral =
            apply(&integral, Add, &apply(&width, Divide, &apply(&height, Multiply, &next)?)?)?;
        (r, height, slope) = (end, next, apply(&slope, Add, &rise)?);
    }
    match high {
        Some(_) => Some(integral),
        None => {
            apply(&integral, Add, &apply(&Value::ONE, Divide, &apply(&height, Multiply, &slope)?)?)
        }
    }
}
