//! The causal order of the mechanisms in a world, such as `Y(A1 := L1, A0 := L0)`.
//!
//! A mechanism changes its variable's parents, so each such world has a graph of its own.

use rustc_hash::FxHashMap;

use super::Model;
use crate::error::{Kind, Result, listing};
use crate::syntax::{Expr, ExprId, Formula, Intervention, VarId};

impl Model {
    /// Puts the settings of each world in an order in which they can be computed: the values, and
    /// then the mechanisms, causes first. A cycle is refused.
    pub(super) fn order_mechanisms(&self, formula: &mut Formula) -> Result<()> {
        for expr in (0..formula.exprs.len()).map(ExprId::new) {
            if let Expr::World(var, settings) = &formula[expr]
                && settings.iter().any(|setting| setting.is_mechanism)
            {
                formula.exprs[expr].0 = Expr::World(*var, self.in_causal_order(formula, settings)?);
            }
        }
        Ok(())
    }

    /// A depth-first search from each mechanism. A chain may be long, so it does not recurse.
    fn in_causal_order(
        &self,
        formula: &Formula,
        settings: &[Intervention],
    ) -> Result<Vec<Intervention>> {
        let set: FxHashMap<_, _> = settings.iter().map(|&setting| (setting.var, setting)).collect();
        let parents = |var: VarId| {
            let natural = &self.variables[var].parents;
            let Some(mechanism) = set.get(&var) else { return natural.clone() };
            let mut read = formula.read_by(mechanism.to);
            if read.contains(&var) {
                read.retain(|&other| other != var);
                read.extend(natural);
            }
            read
        };
        let mut order: Vec<_> = settings.iter().copied().filter(|s| !s.is_mechanism).collect();
        // For each variable that the search has met, whether it has left it again.
        let mut is_done: FxHashMap<_, _> = order.iter().map(|value| (value.var, true)).collect();
        let mut roots: Vec<_> = settings.iter().rev().map(|setting| setting.var).collect();
        // Each variable on the way from a root, with the parents that are left to visit.
        let mut path: Vec<(VarId, Vec<VarId>)> = Vec::new();
        loop {
            let Some(next) = path.last_mut().map_or(&mut roots, |(_, left)| left).pop() else {
                let Some((var, _)) = path.pop() else { return Ok(order) };
                is_done.insert(var, true);
                order.extend(set.get(&var));
                continue;
            };
            match is_done.get(&next) {
                Some(true) => {}
                Some(false) => {
                    let on_path = path.iter().map(|(var, _)| *var).skip_while(|&var| var != next);
                    let cycle: Vec<_> = on_path.chain([next]).collect();
                    let link = |pair: &[VarId]| {
                        format!("{} reads {}", self.name(pair[0]), self.name(pair[1]))
                    };
                    let blamed = cycle.iter().find_map(|var| set.get(var));
                    let blamed = blamed.expect("the model itself has no cycle");
                    let reads = listing(cycle.windows(2).map(link));
                    return Err(formula.point(blamed.to, Kind::MechanismCycle { reads }));
                }
                None => {
                    is_done.insert(next, false);
                    path.push((next, parents(next)));
                }
            }
        }
    }
}
