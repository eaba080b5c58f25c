//! Questions, and what they ask of the engines.

use crate::error::{Error, Kind, Magnitude, Result, Within, listing};
use crate::graph::NodeId;
use crate::job::{Job, Target};
use crate::limits;
use crate::lower::{FACTUAL, Held, Lowering, Site, Term};
use crate::model::{Model, Switch};
use crate::syntax::{Expr, ExprId, Formula, Symbol, VarId};
use crate::value::Value;
use crate::value::Values;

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
        Ok(Self { form, given: given.transpose()? })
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
        Ok(Self { form: Form::Nested { x, levels, y, w }, given: None })
    }

    /// Lowers the question.
    pub(crate) fn request(&self, lowering: &mut Lowering) -> Result<Request> {
        let mut request = Request::default();
        if let Some(given) = &self.given {
            request.observe(lowering, given)?;
        }
        let terms = match &self.form {
            Form::Mean { formula, is_event, switches } => {
                request.switches = switches
                    .iter()
                    .map(|(_, values)| lowering.switch(values.iter().cloned().collect()).node())
                    .collect();
                let site = &mut Site::query(formula, FACTUAL);
                match is_event {
                    true => vec![lowering.event(site, formula.root)?],
                    false => lowering.numeric_parts(site, formula.root)?,
                }
            }
            Form::Nested { x, levels, y, w } => {
                let levels: Values = levels.iter().cloned().collect();
                let [direct, mediated] = [(); 2].map(|()| lowering.switch(levels.clone()));
                request.switches = vec![direct.node(), mediated.node()];
                let natural = lowering.variable(*x, FACTUAL)?;
                let group = |value: &Value| match value.is_fault() {
                    true => value.clone(),
                    false => (levels
                        .iter()
                        .position(|level| value.matches_key(level) == Ok(true))
                        .unwrap_or(2) as i64)
                        .into(),
                };
                let groups = Term {
                    values: natural.values.iter().map(group).collect(),
                    scope: natural.scope,
                };
                request.by.push(lowering.settle(&groups));
                let inner = lowering.world(vec![(*x, Held::Whole(mediated))]);
                let held = w.iter().map(|&var| Ok((var, lowering.hold(var, inner)?)));
                let settings =
                    held.chain([Ok((*x, Held::Whole(direct)))]).collect::<Result<_>>()?;
                let site = &mut Site::query(y, lowering.world(settings));
                lowering.numeric_parts(site, y.root).map_err(|error| error.at(Within::Role("y")))?
            }
            Form::Joint(formulas) => {
                for formula in formulas {
                    let term = lowering.term(&mut Site::query(formula, FACTUAL), formula.root)?;
                    request.by.push(lowering.settle(&term));
                }
                vec![Value::ZERO.into()]
            }
            Form::Marginals(vars) => {
                vars.iter().map(|&var| lowering.variable(var, FACTUAL)).collect::<Result<_>>()?
            }
        };
        let is_mean = !matches!(self.form, Form::Marginals(_));
        for term in terms {
            request.add(lowering.settle(&term), |value| !is_mean || *value != Value::ZERO);
        }
        request.finish(lowering)
    }
}

/// A question as nodes.
#[derive(Default)]
pub(crate) struct Request {
    evidence: Vec<(NodeId, Vec<bool>)>,
    switches: Vec<NodeId>,
    /// Terms on at most one node each, and the distinct nodes among them.
    pub by: Vec<Term>,
    pub cells: Vec<NodeId>,
    /// A term for each target. The first `checks` matter only for their faults.
    pub terms: Vec<Term>,
    pub targets: Vec<Target>,
    pub checks: usize,
}

impl Request {
    pub fn job<'a>(&'a self, lowering: &'a Lowering) -> Job<'a> {
        Job {
            graph: &lowering.graph,
            evidence: &self.evidence,
            switches: &self.switches,
            by: &self.cells,
            targets: &self.targets,
        }
    }

    pub fn add(&mut self, term: Term, wanted: impl Fn(&Value) -> bool) {
        let needs_tiny_weights = term
            .values
            .iter()
            .any(|value| value.is_fault() || value.wide().is_some_and(|x| x.to_f64().abs() > 1e20));
        self.targets.push(Target {
            needs_tiny_weights,
            node: term.node(),
            wanted: term.values.iter().map(wanted).collect(),
        });
        self.terms.push(term);
    }

    /// Adds a term that must be defined, but whose values are not wanted.
    pub fn check(&mut self, term: Term) {
        self.add(term, Value::is_fault);
        self.checks += 1;
    }

    /// Takes in the evidence a clause at a time, causes first, so each can simplify the next.
    fn observe(&mut self, lowering: &mut Lowering, given: &Formula) -> Result<()> {
        let (mut clauses, mut pending) = (Vec::new(), vec![given.root]);
        while let Some(expr) = pending.pop() {
            match &given[expr] {
                Expr::Logic(true, operands) => pending.extend(operands.iter().rev()),
                _ => clauses.push(expr),
            }
        }
        let mut ranks = Vec::with_capacity(given.exprs.len());
        for (expr, _) in &given.exprs {
            let rank = |var: VarId| 2 * lowering.model.variables[var].rank;
            ranks.push(match *expr {
                Expr::Name(Symbol::Variable(var)) => rank(var),
                Expr::World(var, _) => rank(var) + 1,
                _ => expr
                    .operands()
                    .into_iter()
                    .map(|operand: ExprId| ranks[operand.index()])
                    .max()
                    .unwrap_or(0),
            });
        }
        clauses.sort_by_key(|&clause| ranks[clause.index()]);
        let site = &mut Site::query(given, FACTUAL);
        for clause in clauses {
            let term = if clause == given.root {
                lowering.event(site, clause)?
            } else {
                lowering.condition(site, clause)?
            };
            let term = if term.scope.len() > 1 { lowering.settle(&term) } else { term };
            let allowed: Vec<_> = term.values.iter().map(|value| *value != Value::ZERO).collect();
            let mut states = (0..allowed.len()).filter(|&state| allowed[state]);
            if let (Some(only), None, None) = (states.next(), states.next(), term.constant()) {
                lowering.observe(term.node(), only);
            }
            self.evidence.push((term.node(), allowed));
            if term.has_fault() {
                self.check(term);
            }
        }
        Ok(())
    }

    fn finish(mut self, lowering: &Lowering) -> Result<Self> {
        let nodes: indexmap::IndexSet<_, rustc_hash::FxBuildHasher> =
            self.by.iter().map(Term::node).collect();
        self.cells = nodes.into_iter().collect();
        let bits = |node: &NodeId| (lowering.graph.size(*node) as f64).log2();
        let job = self.job(lowering);
        if let Some(target) = self.targets.iter().find(|target| job.cells(target) > limits::JOINT) {
            let bits =
                self.cells.iter().chain(&self.switches).chain([&target.node]).map(bits).sum();
            return Err(Kind::JointTooLarge { cells: Magnitude(bits) }.into());
        }
        if self.targets.is_empty() {
            self.check(Value::ZERO.into());
        }
        Ok(self)
    }
}
