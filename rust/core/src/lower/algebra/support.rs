//! Leaving out the values that a variable takes only where a draw has probability 0.
//!
//! In `S - I`, with `I = binomial(S, p)`, the cells in which I is above S cannot occur. Their values
//! would be states all the same, and each step of a process would add more.

use super::{Algebra, Term};
use crate::error::Result;
use crate::graph::{Draw, Node, NodeId, Scope};
use crate::grid;

/// The sizes of table for which this is worth doing.
const WORTHWHILE: std::ops::RangeInclusive<usize> = 64..=1 << 20;

impl Algebra<'_> {
    /// The draws in `scope` that have zeros, and an input that is in `scope` too.
    fn limited_draws<'s>(&'s self, scope: &'s Scope) -> impl Iterator<Item = (NodeId, &'s Draw)> {
        scope.iter().filter_map(|&node| {
            let Node::Draw(draw) = &self.graph[node] else { return None };
            let is_linked = draw.inputs.iter().any(|input| scope.contains(input));
            (is_linked && draw.rows.has_zeros()).then_some((node, draw))
        })
    }

    /// Whether a table over `scope` may have cells that [`Self::on_support`] can leave out.
    pub(super) fn has_impossible_cells(&self, scope: &Scope) -> bool {
        WORTHWHILE.contains(&self.graph.cells(scope)) && self.limited_draws(scope).next().is_some()
    }

    /// The same term, with the value of a possible cell in each impossible one.
    pub(super) fn on_support(&self, term: Term) -> Result<Term> {
        let size = |node| self.graph.size(node);
        let mut possible = vec![true; term.values.len()];
        for (node, draw) in self.limited_draws(&term.scope) {
            // The states that some row allows, for each setting of the inputs in scope.
            let mut axes: Scope =
                draw.inputs.iter().copied().filter(|input| term.scope.contains(input)).collect();
            let states = size(node);
            let mut allowed = vec![false; self.graph.cells(&axes) * states];
            for (setting, seen) in grid::project(&draw.inputs, &axes, size).into_iter().enumerate()
            {
                self.monitor.tick(setting)?;
                for (state, allowed) in allowed[seen * states..][..states].iter_mut().enumerate() {
                    *allowed |= !draw.rows.is_zero(draw.row(setting) * states + state);
                }
            }
            axes.push(node);
            for (possible, cell) in possible.iter_mut().zip(grid::project(&term.scope, &axes, size))
            {
                *possible &= allowed[cell];
            }
        }
        let stand_in = possible.iter().position(|&is| is).unwrap_or(0);
        let value = |cell| term.values[if possible[cell] { cell } else { stand_in }].clone();
        Ok(Term { values: self.collect(possible.len(), value)?, scope: term.scope })
    }
}
