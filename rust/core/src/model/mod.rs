//! A structural causal model: named parameters, and an equation for each variable.

mod definition;
mod estimand;
mod mechanisms;
mod outline;
mod reading;
mod table;
pub(crate) mod vocabulary;

use std::sync::OnceLock;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use typed_index_collections::{TiVec, ti_vec};

pub use definition::{Definition, Tabulator};
pub use estimand::Estimand;
pub(crate) use table::Table;
pub use table::{Probability, RowSpec, TableSpec};
pub(crate) use vocabulary::Vocabulary;

use crate::error::{Class, Kind, Result, listing, nearest};

use crate::syntax::{Formula, Mode, Orders, Symbol, VarId, quote_name};
use crate::value::Value;
use crate::value::Values;

/// Parsed and checked equations.
pub struct Model {
    /// The parameters' names and then the variables', each in the order written.
    pub(crate) names: IndexMap<String, Symbol, FxBuildHasher>,
    pub(crate) parameters: Vec<Value>,
    pub(crate) orders: Orders,
    pub(crate) variables: TiVec<VarId, Variable>,
}

/// The cells are filled in causal order while the model is built, as each needs its parents'.
#[derive(Default)]
pub(crate) struct Variable {
    pub exogenous: bool,
    pub parents: Vec<VarId>,
    pub children: Vec<VarId>,
    /// Its place in a causal order.
    pub rank: usize,
    pub equation: OnceLock<Equation>,
    pub vocabulary: OnceLock<Vocabulary>,
    /// Empty for a sum with too many values to list.
    pub states: OnceLock<Values>,
}

pub(crate) enum Equation {
    Formula(Formula),
    Table(Table),
}

impl Variable {
    pub fn equation(&self) -> &Equation {
        self.equation.get().expect("parents are built before their children")
    }

    pub fn is_table(&self) -> bool {
        matches!(self.equation(), Equation::Table(_))
    }

    pub fn states(&self) -> Option<&[Value]> {
        self.states.get().map(|states| &states[..])
    }
}

/// A free index of a query: a new name, and the values that it runs over.
pub type Switch = (String, Vec<Value>);

impl Model {
    pub(crate) fn name(&self, var: VarId) -> &str {
        self.names
            .get_index(self.parameters.len() + var.index())
            .expect("a variable of this model")
            .0
    }

    /// Whether a noise's owner is a table. A query's own draws belong to no variable.
    pub(crate) fn is_table(&self, owner: VarId) -> bool {
        self.variables.get(owner).is_some_and(Variable::is_table)
    }

    /// The parameters and their values, in the order written.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.names.keys().map(String::as_str).zip(&self.parameters)
    }

    /// The names of the exogenous variables, or of the endogenous, in the order written.
    pub fn variables(&self, exogenous: bool) -> impl Iterator<Item = &str> {
        let of_kind = move |&var: &VarId| self.variables[var].exogenous == exogenous;
        self.variables.keys().filter(of_kind).map(|var| self.name(var))
    }

    pub(crate) fn resolve(&self, name: &str) -> Result<Symbol> {
        self.names.get(name).copied().ok_or_else(|| {
            let all = || self.names.keys().map(String::as_str);
            let is_word = |word: &&str| all().any(|name| self.may_be(name, word));
            match (Some(name).filter(is_word), nearest(name, all())) {
                (Some(_), _) => Kind::UnquotedLabel { name: name.into() },
                (_, Some(near)) => Kind::MisspeltName { name: name.into(), near: near.into() },
                _ => Kind::UnknownName { name: name.into(), known: listing(all()) },
            }
            .into()
        })
    }

    fn may_be(&self, name: &str, word: &str) -> bool {
        let Symbol::Variable(var) = self.names[name] else { return false };
        let word = Value::Text(word.into());
        self.variables[var].vocabulary.get().is_some_and(|words| words.has(&word))
    }

    pub(crate) fn variable(&self, name: &str) -> Result<VarId> {
        match self.resolve(name)? {
            Symbol::Variable(var) => Ok(var),
            _ => Err(Kind::NotAVariable { name: name.into() }.into()),
        }
    }

    pub(crate) fn parameter(&self, name: &str) -> Result<usize> {
        match self.resolve(name)? {
            Symbol::Parameter(number) => Ok(number),
            _ => Err(Kind::NotAParameter { variable: name.into() }.into()),
        }
    }

    /// The variables that an equation reads.
    pub fn parents(&self, name: &str) -> Result<Vec<&str>> {
        Ok(self.variables[self.variable(name)?].parents.iter().map(|&var| self.name(var)).collect())
    }

    /// The values that a variable may take. Some may have probability 0.
    pub fn states(&self, name: &str) -> Result<Vec<Value>> {
        let too_many = || Kind::TooManyStates { variable: name.into() };
        let states = self.variables[self.variable(name)?].states().ok_or_else(too_many)?;
        let mut states: Vec<_> = states.iter().filter(|state| !state.is_fault()).cloned().collect();
        if !self.variables[self.variable(name)?].is_table() {
            states.sort_by(Value::listing_order);
        }
        Ok(states)
    }

    /// What builds this variable again.
    pub fn definition(&self, name: &str) -> Result<Definition<'static>> {
        let variable = &self.variables[self.variable(name)?];
        Ok(match variable.equation() {
            Equation::Formula(formula) => {
                Definition::Text(formula.source(&|name| quote_name(self.spell(name))))
            }
            Equation::Table(table) => Definition::Table(
                table.spec(self.parents(name)?.into_iter().map(Into::into).collect()),
            ),
        })
    }

    /// Marks `roots` and all that can be reached from them along `next`.
    pub(crate) fn reach(
        &self,
        roots: impl IntoIterator<Item = VarId>,
        next: impl Fn(&Variable) -> &[VarId],
    ) -> TiVec<VarId, bool> {
        let mut reached: TiVec<VarId, _> = ti_vec![false; self.variables.len()];
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(var) = pending.pop() {
            if !std::mem::replace(&mut reached[var], true) {
                pending.extend(next(&self.variables[var]));
            }
        }
        reached
    }

    /// The variables on directed paths from `x` to `y`, in causal order.
    pub fn mediators(&self, x: &str, y: &str) -> Result<Vec<&str>> {
        let (x, y) = (self.variable(x)?, self.variable(y)?);
        let (below, above) = (self.reach([x], |v| &v.children), self.reach([y], |v| &v.parents));
        let between = |&var: &VarId| below[var] && above[var] && var != x && var != y;
        let mut found: Vec<_> = self.variables.keys().filter(between).collect();
        found.sort_by_key(|&var| self.variables[var].rank);
        Ok(found.into_iter().map(|var| self.name(var)).collect())
    }

    /// A query's text, parsed and checked for slips. A switch hides a name of the model's.
    pub(crate) fn parse_query(&self, text: &str, switches: &[Switch]) -> Result<Formula> {
        let mut resolve = |name: &str, usage| {
            let switch = switches.iter().position(|(switch, _)| switch == name);
            let switch = switch.filter(|_| usage == crate::syntax::Use::Read);
            switch.map_or_else(|| self.resolve(name), |number| Ok(Symbol::Switch(number)))
        };
        let mut formula = Formula::parse_ordered(text, Mode::Query, &mut resolve, &self.orders)?;
        self.order_mechanisms(&mut formula)?;
        vocabulary::check(self, &formula, switches).map_err(|slip| slip.blaming(Class::Query))?;
        Ok(formula)
    }
}
