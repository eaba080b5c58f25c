//! Handing the declared orders of labels down from tables to the equations that read them.

use crate::error::{Class, Result};
use crate::model::{Equation, Model};
use crate::syntax::{Formula, Mode, VarId};

impl Model {
    /// Parses again, in `causal` order, each equation that reads an ordered variable.
    pub(super) fn inherit_orders(&mut self, causal: &[VarId]) -> Result<()> {
        for &var in causal {
            let variable = &self.variables[var];
            let reads_order =
                || variable.parents.iter().any(|parent| self.orders.contains_key(parent));
            let orders = match variable.equation.get() {
                // Numbers keep their own order.
                Some(Equation::Table(table))
                    if table.ordered && table.states.iter().any(|s| s.text().is_some()) =>
                {
                    vec![table.states.clone()]
                }
                Some(Equation::Formula(formula)) if !self.orders.is_empty() && reads_order() => {
                    let resolve = &mut |name: &str, _| self.resolve(name);
                    let formula = Formula::parse_ordered(
                        &formula.text,
                        Mode::Equation,
                        resolve,
                        &self.orders,
                    )
                    .map_err(|error| self.within(var, error.blaming(Class::Model)))?;
                    let orders = formula.orders(&self.orders);
                    self.variables[var].equation = Equation::Formula(formula).into();
                    orders
                }
                _ => continue,
            };
            if !orders.is_empty() {
                self.orders.insert(var, orders);
            }
        }
        Ok(())
    }
}
