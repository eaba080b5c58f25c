//! Questions: what is asked, parsed and checked against a model.

use crate::error::{Error, Kind, Result, Within, listing};
use crate::model::{Model, Switch};
use crate::syntax::{Expr, Formula, VarId};
use crate::value::Value;

/// Who is compared, on what, and through which mediators.
pub struct Roles<'a> {
    /// The variable that divides the groups.
    pub x: &'a str,
    /// Its values in the two groups.
    pub levels: [Value; 2],
    /// An expression over one endogenous variable.
    pub y: &'a str,
    /// By default, every variable on a directed path from x to y.
    pub w: Option<&'a [String]>,
}

/// A parsed and checked query.
pub struct Question {
    pub(super) form: Form,
    pub(super) given: Option<Formula>,
    /// The variables that rows of evidence will observe, each row in its own way.
    pub(super) columns: Vec<VarId>,
}

pub(super) enum Form {
    /// The mean at each setting of the switches.
    Mean {
        formula: Formula,
        is_event: bool,
        switches: Vec<Switch>,
    },
    /// E[y(X=a, W=W(X=b))] for a and b among the levels, overall and where X is each level.
    Nested {
        x: VarId,
        levels: [Value; 2],
        y: Formula,
        w: Vec<VarId>,
    },
    Joint(Vec<Formula>),
    Marginals(Vec<VarId>),
}

impl Question {
    fn new(model: &Model, form: Form, given: Option<&str>) -> Result<Self> {
        let given = given
            .map(|text| model.parse_query(text, &[]).map_err(|error| error.at(Within::Evidence)));
        Ok(Self { form, given: given.transpose()?, columns: Vec::new() })
    }

    /// The same question, to be asked of rows that observe these variables.
    pub(crate) fn observing<'n>(
        self,
        model: &Model,
        names: impl Iterator<Item = &'n str>,
    ) -> Result<Self> {
        Ok(Self { columns: names.map(|name| model.variable(name)).collect::<Result<_>>()?, ..self })
    }

    /// The texts that are asked about, and the evidence.
    pub(super) fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let asked = match &self.form {
            Form::Mean { formula, .. } | Form::Nested { y: formula, .. } => {
                std::slice::from_ref(formula)
            }
            Form::Joint(formulas) => formulas,
            Form::Marginals(_) => &[],
        };
        asked.iter().chain(&self.given)
    }

    /// The mean of an expression at each setting of `switches`, the last changing fastest.
    /// An event must be 0 or 1.
    pub fn mean(
        model: &Model,
        text: &str,
        is_event: bool,
        switches: Vec<Switch>,
        given: Option<&str>,
    ) -> Result<Self> {
        if let Some((name, _)) = switches.iter().find(|(_, values)| values.is_empty()) {
            return Err(Kind::EmptySwitch { name: name.clone() }.into());
        }
        Self::new(
            model,
            Form::Mean { formula: model.parse_query(text, &switches)?, is_event, switches },
            given,
        )
    }

    /// The joint distribution of some expressions.
    pub fn joint(model: &Model, texts: &[String], given: Option<&str>) -> Result<Self> {
        Self::new(
            model,
            Form::Joint(
                texts.iter().map(|text| model.parse_query(text, &[])).collect::<Result<_>>()?,
            ),
            given,
        )
    }

    /// The distribution of each endogenous variable.
    pub fn marginals(model: &Model, given: Option<&str>) -> Result<Self> {
        let endogenous = model.variables.keys().filter(|&var| !model.variables[var].exogenous);
        Self::new(model, Form::Marginals(endogenous.collect()), given)
    }

    /// Twelve means of `y(X=a, W=W(X=b))`: overall, and then where X is each level; within
    /// those by a, and then by b.
    pub fn nested(model: &Model, roles: Roles) -> Result<Self> {
        let refuse = |kind: Kind| Err(kind.into());
        let endogenous = |name: &str, role: &'static str| match model
            .variable(name)
            .map_err(|error| error.at(Within::Role(role)))?
        {
            var if model.variables[var].exogenous => {
                Err(Error::from(Kind::ExogenousRole { variable: name.into(), role }))
            }
            var => Ok(var),
        };
        let Roles { levels, .. } = roles;
        let x = endogenous(roles.x, "x")?;
        levels.iter().try_for_each(|level| model.check_state(x, level))?;
        if levels[0] == levels[1] {
            return refuse(Kind::SameGroups { value: (&levels[0]).into() });
        }
        let y = model.parse_query(roles.y, &[]).map_err(|error| error.at(Within::Role("y")))?;
        let mut read: Vec<_> = y.variables().collect();
        read.sort_unstable();
        read.dedup();
        let names_world = y
            .exprs
            .iter()
            .any(|(expr, _)| matches!(expr, Expr::World(_, settings) if !settings.is_empty()));
        let outcome = match read[..] {
            _ if names_world => {
                return refuse(Kind::WorldInOutcome);
            }
            _ if y.resamples() => return refuse(Kind::ResampleInOutcome),
            [one] if one == x => {
                return refuse(Kind::OutcomeIsTreatment { variable: roles.x.into() });
            }
            [one] => endogenous(model.name(one), "y")?,
            [] => {
                return refuse(Kind::OutcomeReadsNone);
            }
            _ => {
                return refuse(Kind::OutcomeReadsSeveral {
                    variables: listing(read.iter().map(|&var| model.name(var))),
                });
            }
        };
        let w = match roles.w {
            // Holding Y's other parents holds all the mediators, as far as Y can tell.
            None => model.variables[outcome]
                .parents
                .iter()
                .copied()
                .filter(|&parent| parent != x)
                .collect(),
            Some(names) => {
                names.iter().map(|name| endogenous(name, "w")).collect::<Result<Vec<_>>>()?
            }
        };
        if let Some(&both) = w.iter().find(|&&var| var == x || var == outcome) {
            return refuse(Kind::MediatorHasRole { variable: model.name(both).into() });
        }
        Ok(Self { form: Form::Nested { x, levels, y, w }, given: None, columns: Vec::new() })
    }
}
