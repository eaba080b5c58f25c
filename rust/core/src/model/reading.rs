//! What callers ask about equations and queries, so that they need not read the text.

use std::collections::BTreeSet;

use super::{Equation, Model};
use crate::error::{Kind, Result};
use crate::syntax::{Draw, Expr, ExprId, Formula, Mode, Outer, Symbol, VarId, quote_name};

impl Model {
    /// Whether a variable has noise of its own: a table, or an equation with a draw.
    pub fn draws(&self, name: &str) -> Result<bool> {
        Ok(match self.variables[self.variable(name)?].equation() {
            Equation::Formula(formula) => formula.draws(),
            Equation::Table(_) => true,
        })
    }

    /// Whether a variable is a table that declares the order of its states.
    pub fn is_ordered(&self, name: &str) -> Result<bool> {
        let equation = self.variables[self.variable(name)?].equation();
        Ok(matches!(equation, Equation::Table(table) if table.ordered))
    }

    /// The parameters that can move the key of any of these variables that is one look-up by
    /// names, as a callable is. Such an equation is known only at the keys that it lists.
    pub fn parameters_behind_keys(&self, names: &[String]) -> Result<Vec<&str>> {
        let mut pending = Vec::new();
        for name in names {
            pending.extend(self.formula(self.variable(name)?).into_iter().flat_map(key_names));
        }
        let (mut variables, mut parameters) = (BTreeSet::new(), BTreeSet::new());
        while let Some(symbol) = pending.pop() {
            match symbol {
                Symbol::Variable(var) if variables.insert(var) => {
                    pending.extend(self.formula(var).into_iter().flat_map(behind_values));
                }
                Symbol::Parameter(number) => _ = parameters.insert(number),
                _ => {}
            }
        }
        Ok(parameters.into_iter().map(|number| self.spell(Symbol::Parameter(number))).collect())
    }

    /// A query's text, in brackets, as read in the world where variables are set to the
    /// given expressions.
    pub fn in_world(&self, text: &str, world: &[(String, String)]) -> Result<String> {
        let spell = |var| quote_name(self.name(var));
        // Any other name is a switch of the question to come.
        let mut resolve = |name: &str, _| Ok(*self.names.get(name).unwrap_or(&Symbol::Switch(0)));
        let mut settings = Vec::with_capacity(world.len());
        for (name, to) in world {
            let value = Formula::parse(to, Mode::Query, &mut resolve)?;
            if value.draws() {
                return Err(value.point(value.root, Kind::DrawInMovedSetting));
            }
            let anywhere = value.in_world(&[], &spell);
            settings.push(Outer { var: self.variable(name)?, to, anywhere });
        }
        Ok(self.parse_query(text, &[])?.in_world(&settings, &spell))
    }

    /// The name of a variable or a parameter.
    pub(super) fn spell(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Variable(var) => self.name(var),
            Symbol::Parameter(number) => self.names.get_index(number).expect("a parameter").0,
            Symbol::Switch(_) => unreachable!("an equation has no switch"),
        }
    }

    pub(crate) fn formula(&self, var: VarId) -> Option<&Formula> {
        match self.variables[var].equation() {
            Equation::Formula(formula) => Some(formula),
            Equation::Table(_) => None,
        }
    }
}

/// The names in the index of a formula that is one dictionary, indexed by names alone.
fn key_names(formula: &Formula) -> Vec<Symbol> {
    let name =
        |&part: &ExprId| if let Expr::Name(name) = formula[part] { Some(name) } else { None };
    // A callable that draws looks up each probability by the same key.
    let root = match &formula[formula.root] {
        Expr::Draw(_, Draw::Categorical(pairs)) => pairs[0].1,
        _ => formula.root,
    };
    match &formula[root] {
        Expr::Lookup(lookup) if !formula.text[formula.exprs[root].1.clone()].starts_with('[') => {
            lookup.index.iter().map(name).collect::<Option<_>>().unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// The names on which a formula's possible values depend, and not only their probabilities.
fn behind_values(formula: &Formula) -> Vec<Symbol> {
    let (mut names, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![formula.root]);
    while let Some(expr) = pending.pop() {
        match &formula[expr] {
            _ if !seen.insert(expr) => {}
            &Expr::Name(name) => names.push(name),
            Expr::Draw(_, Draw::Bernoulli(_)) => {}
            Expr::Draw(_, Draw::Categorical(pairs)) => {
                pending.extend(pairs.iter().map(|pair| pair.0))
            }
            Expr::Draw(_, Draw::Family(family, arguments)) => {
                pending.extend(family.support(arguments))
            }
            other => pending.extend(other.operands()),
        }
    }
    names
}
