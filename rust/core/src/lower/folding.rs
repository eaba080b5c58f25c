//! Folding what is certain out of a draw, before it becomes a node.
//!
//! A draw whose rows are all certain is a function of its inputs, or a constant. An input that
//! changes nothing is dropped, and so is a state that no row allows. Nodes are made causes first,
//! so each sees its inputs already folded, and one pass reaches the fixed point.

use super::{Detail, Lowering, Place, Term};
use crate::graph::{Draw, Node, NodeId, Noise, Rows, Scope};
use crate::grid;
use crate::value::{Operator, Value, Values};

/// An observed draw of more states than this is worth coarsening.
const FEW_STATES: usize = 8;

impl Lowering<'_> {
    /// The draw of an equation, from its rows for each setting of `inputs`.
    pub(super) fn fold_draw(
        &mut self,
        noise: Noise,
        mut inputs: Scope,
        mut entries: Vec<Value>,
        mut values: Values,
    ) -> Term {
        // Equal rows under one noise are the same draw.
        self.graph.drop_idle_inputs(&mut inputs, &mut entries);
        let states = values.len();
        if self.detail == Detail::Simplified && entries.contains(&Value::ZERO) {
            let certain = |row: &[Value]| row.iter().position(|p| *p == Value::ONE);
            let function = entries.chunks(states).map(|row| Some(values[certain(row)?].clone()));
            if let Some(values) = function.collect() {
                return Term { scope: inputs, values };
            }
            let is_possible =
                |state: usize| entries[state..].iter().step_by(states).any(|p| *p != Value::ZERO);
            let possible: Vec<_> = (0..states).filter(|&state| is_possible(state)).collect();
            let kept = |row: &[Value]| -> Vec<_> {
                possible.iter().map(|&state| row[state].clone()).collect()
            };
            if possible.len() < states {
                entries = entries.chunks(states).flat_map(kept).collect();
                values = kept(&values).into_iter().collect();
            }
        }
        let rows = Rows::new(values.len(), entries).into();
        self.add_draw(Draw { noise, inputs, rows, pick: None }, values)
    }

    /// The draw of a table. Two equal rows of a table are not one draw unless they are certain,
    /// since the table does not say how they are coupled. A coupling also needs all copies to have
    /// the same states and the table's own row numbers, so impossible states are only noted.
    pub(super) fn fold_table(&mut self, mut draw: Draw, states: &Values) -> Term {
        let rows = draw.rows.clone();
        let is_noted = |input| self.possible.contains_key(input);
        if self.detail != Detail::Simplified
            || self.defers_tables
            || !(rows.has_zeros() || draw.inputs.iter().any(is_noted))
        {
            return self.add_draw(draw, states.clone());
        }
        // What each setting gives: a state for certain, or past the states, a row.
        let count = states.len() as u32;
        let outcome = |row| rows.certain_state(row).unwrap_or(count + row as u32);
        let mut outcomes: Vec<_> = (0..draw.settings()).map(|s| outcome(draw.row(s))).collect();
        let possible_setting = self.overwrite_impossible(&draw.inputs, &mut outcomes);
        let mut inputs = draw.inputs.clone();
        self.graph.drop_idle_inputs(&mut inputs, &mut outcomes);

        let possible = possible_states(&rows, &outcomes);
        if outcomes.iter().all(|&outcome| outcome < count) {
            return self.function(inputs, outcomes, states, &possible);
        }
        if inputs.len() < draw.inputs.len() {
            // Each idle input is held at a possible state.
            let size = |node| self.graph.size(node);
            let axis = |(&input, &held): (_, &usize)| {
                let kept = if inputs.contains(&input) { 0..size(input) } else { held..held + 1 };
                let stride = grid::stride(&draw.inputs, input, size);
                kept.map(move |state| state * stride)
            };
            let settings = grid::offsets(draw.inputs.iter().zip(&possible_setting).map(axis));
            draw.pick = Some(settings.into_iter().map(|s| draw.row(s) as u32).collect());
            draw.inputs = inputs;
        }
        let term = self.add_draw(draw, states.clone());
        if possible.contains(&false) {
            self.possible.insert(term.node(), possible);
        }
        term
    }

    /// The evidence that a wide draw took `state`, as evidence on a copy with three states: below
    /// it, that one, and above it. It says as much about the noise, and its joint distribution with
    /// the draw's copies in other worlds is far smaller.
    pub fn coarsened(&mut self, node: NodeId, state: usize) -> Option<(NodeId, Vec<bool>)> {
        let Node::Draw(draw) = &self.graph[node] else { return None };
        let states = draw.rows.states();
        if states <= FEW_STATES || draw.settings() > 1 || self.model.is_table(draw.noise.variable) {
            return None;
        }
        let row = &draw.rows.values()[draw.row(0) * states..][..states];
        let total = |part: &[Value]| {
            part.iter().try_fold(Value::ZERO, |sum, p| Operator::Add.apply(&sum, p)).ok()
        };
        let (below, above) = (total(&row[..state])?, total(&row[state + 1..])?);
        let rows = Rows::new(3, vec![below, row[state].clone(), above]).into();
        let copy = Draw { noise: draw.noise, inputs: Scope::new(), rows, pick: None };
        Some((self.graph.add(Node::Draw(copy), 3), vec![false, true, false]))
    }

    /// Gives each impossible state of an input the entries of its first possible one, so that it
    /// cannot keep the input from being idle. Returns those first states.
    fn overwrite_impossible(&self, inputs: &Scope, table: &mut [u32]) -> Vec<usize> {
        let first_possible = |&input| {
            let Some(possible) = self.possible.get(&input) else { return 0 };
            let first = possible.iter().position(|&is| is).unwrap_or(0);
            let stride = grid::stride(inputs, input, |node| self.graph.size(node));
            for block in table.chunks_mut(stride * possible.len()) {
                for state in (0..possible.len()).filter(|&state| !possible[state]) {
                    block.copy_within(first * stride..(first + 1) * stride, state * stride);
                }
            }
            first
        };
        inputs.iter().map(first_possible).collect()
    }

    /// A table of states as a term, which has only those that occur.
    fn function(
        &mut self,
        inputs: Scope,
        mut table: Vec<u32>,
        states: &Values,
        occurs: &[bool],
    ) -> Term {
        let mut values = states.clone();
        if occurs.contains(&false) {
            let kept: Vec<_> = (0..).zip(occurs).filter(|(_, is)| **is).map(|(k, _)| k).collect();
            table.iter_mut().for_each(|state| *state = kept.partition_point(|k| k < state) as u32);
            values = kept.iter().map(|&state| states[state as usize].clone()).collect();
        }
        self.algebra(Place::QUERY).map(inputs, table, values)
    }
}

/// Whether any of the outcomes, each a state or past the states a row, allows each state.
fn possible_states(rows: &Rows, outcomes: &[u32]) -> Vec<bool> {
    let states = rows.states();
    let (mut possible, mut missing) = (vec![false; states], states);
    for &outcome in outcomes {
        let row = (outcome as usize).checked_sub(states);
        let candidates = row.map_or(outcome as usize..outcome as usize + 1, |_| 0..states);
        for state in candidates {
            if !possible[state] && row.is_none_or(|row| !rows.is_zero(row * states + state)) {
                possible[state] = true;
                missing -= 1;
            }
        }
        if missing == 0 {
            break;
        }
    }
    possible
}
