//! A random coupling of a table's rows, modulo the prime.
//!
//! Each row p gets a random direction d, which sums to 0 and is 0 where p is. With probability
//! 1/3 the rows are independent draws from p + 2d, and otherwise from p − d, so each keeps its
//! own distribution. The joint distribution of some rows is then the independent one, plus a
//! multiple of the product of the directions for each set of two or more of them. Those
//! products span every way in which a coupling can differ from the independent one.

use std::sync::Arc;

use dashu_int::UBig;
use dashu_ratio::RBig;

use crate::error::Result;
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows, Scope};
use crate::runtime::Monitor;
use crate::value::{Residue, Value};
use crate::weight::Weight;

/// A node that chooses between the two sets of rows, and both sets, one after the other.
pub fn mixture(graph: &mut Graph, draw: &Draw, monitor: &Monitor) -> Result<(NodeId, Arc<Rows>)> {
    let (states, entries) = (draw.rows.states(), Residue::table(&draw.rows));
    monitor.reserve(200.0 * entries.len() as f64, "the test of a table's couplings")?;
    let mut values = Vec::with_capacity(2 * entries.len());
    for step in [2, -1].map(Residue::from) {
        for (row, chances) in entries.chunks(states).enumerate() {
            monitor.tick(row)?;
            let mut moved = chances.to_vec();
            let mut support = (0..states).filter(|&state| !draw.rows.is_zero(row * states + state));
            let first = support.next().expect("a row sums to 1");
            for state in support {
                let change = step * Residue::arbitrary((draw.noise, row, state));
                (moved[state], moved[first]) = (moved[state] + change, moved[first] - change);
            }
            values.extend(as_probabilities(&moved));
        }
    }
    let noise = Noise { number: usize::MAX, ..draw.noise };
    let rows = Rows::new(2, vec![Value::Small(1, 3), Value::Small(2, 3)]).into();
    let mixer = graph.add(Node::Draw(Draw { noise, inputs: Scope::new(), rows, pick: None }), 2);
    Ok((mixer, Rows::new(states, values).into()))
}

/// The same draw from the set of rows that `mixer` chooses.
pub fn mixed(draw: Draw, mixer: NodeId, rows: &Arc<Rows>) -> Draw {
    let picked = |first: usize| {
        (0..draw.settings()).map({
            let draw = &draw;
            move |setting| (first + draw.row(setting)) as u32
        })
    };
    Draw {
        noise: draw.noise,
        inputs: [mixer].into_iter().chain(draw.inputs.iter().copied()).collect(),
        rows: rows.clone(),
        pick: Some(picked(0).chain(picked(draw.rows.count())).collect()),
    }
}

/// Real probabilities that have these residues, so that the engines see an ordinary row. The
/// residues sum to 1, so dividing whole numbers that have them by their sum changes none.
pub fn as_probabilities(row: &[Residue]) -> Vec<Value> {
    let total: UBig = row.iter().map(|p| u128::from(p.least_whole())).sum::<u128>().into();
    row.iter()
        .map(|p| Value::unbounded(RBig::from_parts(p.least_whole().into(), total.clone())))
        .collect()
}
