//! The Gumbel-max coupling of two rows (Oberst and Sontag, 2019).
//!
//! Each state has a standard Gumbel noise, and a row p picks the state whose noise plus log pᵢ is
//! greatest. For two rows p and q the joint distribution is rational. Put the states in rising
//! order of pᵢ / qᵢ, and let gᵢ = Σₖ max(pₖ qᵢ, pᵢ qₖ). A unit in state i under p stays there
//! under q with probability qᵢ / gᵢ. Otherwise it moves to an earlier state j, with probability
//! qⱼ times the sum of (p_b q_a − p_a q_b) / (g_a g_b) over the neighbours a, b from j to i.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::error::{Kind, Result};
use crate::graph::{Draw, Graph, NodeId, Rows, Scope};
use crate::grid;
use crate::runtime::Monitor;
use crate::value::Operator::{Add, Divide, Multiply, Subtract};
use crate::value::{Comparison, Value, general};

/// The inputs of a copy that is drawn given the first one, whose state is `seen`.
pub fn inputs(first: &Draw, seen: NodeId, second: &Draw) -> Scope {
    let mut inputs: Scope = first.inputs.iter().chain(&second.inputs).copied().collect();
    inputs.push(seen);
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}

/// The draw of `second`, given the row that `first` picked and its state.
pub fn given(
    graph: &Graph,
    first: &Draw,
    seen: NodeId,
    second: &Draw,
    monitor: &Monitor,
) -> Result<Draw> {
    let (inputs, states) = (inputs(first, seen, second), graph.size(seen));
    let project = |part: &[NodeId]| grid::project(&inputs, part, |node| graph.size(node));
    let mut pairs = IndexSet::<_, FxBuildHasher>::default();
    let settings = project(&first.inputs).into_iter().zip(project(&second.inputs));
    let pick = settings.zip(project(&[seen])).map(|((a, b), state)| {
        (pairs.insert_full((first.row(a), second.row(b))).0 * states + state) as u32
    });
    let pick = Some(pick.collect());
    let entries = pairs.len() as f64 * (states as f64).powi(2);
    monitor.reserve(entries * size_of::<Value>() as f64, "the Gumbel coupling of a table")?;
    let row = |row: usize| &first.rows.values()[row * states..][..states];
    let mut values = Vec::with_capacity(entries as usize);
    for (a, b) in pairs {
        monitor.check()?;
        match a == b {
            true => {
                values.extend((0..states * states).map(|k| Value::from(k / states == k % states)))
            }
            false => values.extend(transitions(row(a), row(b))?),
        }
    }
    Ok(Draw { noise: second.noise, inputs, rows: Rows::new(states, values).into(), pick })
}

/// For each state under `p`, the distribution of the state under `q`.
fn transitions(p: &[Value], q: &[Value]) -> Result<Vec<Value>> {
    if p.iter().chain(q).any(general::holds) {
        let cause = "a table under the Gumbel coupling reads a parameter";
        return Err(Kind::NoClosedForm { cause }.into());
    }
    let states = p.len();
    // Only the ratio of each pair counts below. Where both are 0, it is that in which they
    // would grow, so that a derivative has something to follow.
    let mut ratios = Vec::with_capacity(states);
    for (p, q) in p.iter().zip(q) {
        let is_zero = |x| Comparison::Equal.holds(x, &Value::ZERO);
        ratios.push(match is_zero(p)? && is_zero(q)? {
            true => (
                Value::from(*p != Value::ZERO || *q == Value::ZERO),
                Value::from(*q != Value::ZERO),
            ),
            false => (p.clone(), q.clone()),
        });
    }
    let cross = |a: usize, b: usize| Multiply.apply(&ratios[a].0, &ratios[b].1);
    let mut order: Vec<usize> = Vec::with_capacity(states);
    for state in 0..states {
        let mut place = order.len();
        while place > 0
            && Comparison::Less
                .holds(&cross(state, order[place - 1])?, &cross(order[place - 1], state)?)?
        {
            place -= 1;
        }
        order.insert(place, state);
    }
    // In this order, each maximum in g is q's term up to the state itself, and p's after it.
    let total = |row: &[Value], states: &[usize]| {
        states.iter().try_fold(Value::ZERO, |sum, &k| Add.apply(&sum, &row[k]))
    };
    let g = (0..states).map(|place| {
        let ((so_far, rest), (up, down)) = (order.split_at(place + 1), &ratios[order[place]]);
        Add.apply(
            &Multiply.apply(up, &total(q, so_far)?)?,
            &Multiply.apply(down, &total(p, rest)?)?,
        )
    });
    let g = g.collect::<Result<Vec<_>>>()?;
    let steps = order.windows(2).zip(g.windows(2)).map(|(pair, g)| {
        let gap = Subtract.apply(&cross(pair[1], pair[0])?, &cross(pair[0], pair[1])?)?;
        Divide.apply(&gap, &Multiply.apply(&g[0], &g[1])?)
    });
    let steps = steps.collect::<Result<Vec<_>>>()?;

    let mut table = vec![Value::ZERO; states * states];
    for (place, &from) in order.iter().enumerate() {
        table[from * states + from] = Divide.apply(&ratios[from].1, &g[place])?;
        let mut sum = Value::ZERO;
        for (&to, step) in order[..place].iter().zip(&steps[..place]).rev() {
            sum = Add.apply(&sum, step)?;
            table[from * states + to] = Multiply.apply(&q[to], &sum)?;
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(numerators: [i64; 4], denominator: i64) -> [Value; 4] {
        numerators.map(|n| Value::reduced(n, denominator))
    }

    #[test]
    fn a_state_keeps_its_place_or_moves_to_one_that_gained() {
        let table = transitions(&row([5, 5, 6, 4], 20), &row([0, 1, 1, 2], 4)).unwrap();
        assert_eq!(table[4..8], row([0, 10, 0, 3], 13));
        assert_eq!(table[12..], row([0, 0, 0, 1], 1));
    }
}
