//! What a question asks of the engines.

use super::centring::{self, Offset};
use super::question::{Form, Question};
use crate::couple::Coupled;
use crate::error::{Kind, Magnitude, Result, Within};
use crate::graph::NodeId;
use crate::job::{Job, Tally, Target};
use crate::limits;
use crate::lower::{FACTUAL, Held, Lowering, Site, Term};
use crate::syntax::{Expr, ExprId, Formula, Symbol, VarId};
use crate::value::{Value, Values};
use crate::wide::Wide;

/// The most nodes with which a report leaves its tables unfolded.
const SMALL_GRAPH: usize = 256;

impl Question {
    /// Lowers the question. With `centres`, a mean's terms may be [centred](centring).
    pub(super) fn request(&self, lowering: &mut Lowering, centres: bool) -> Result<Request> {
        lowering.allow_gates();
        // A report on a small network is quicker than folding its tables would be.
        lowering.defers_tables = matches!(self.form, Form::Nested { .. });
        loop {
            let request = self.request_once(lowering, centres)?;
            let clashes = lowering.clashes(request.job(lowering))?;
            let must_fold = lowering.defers_tables
                && lowering.graph.len() > SMALL_GRAPH
                && lowering.model.variables.iter().any(|variable| variable.is_table());
            if must_fold || !clashes.is_empty() {
                lowering.defers_tables = false;
                lowering.restart(clashes);
                continue;
            }
            if lowering.graph.has_long_sum() {
                let nodes = request.job(lowering).nodes();
                lowering.graph.order_sums(&nodes);
            }
            return Ok(request);
        }
    }

    fn request_once(&self, lowering: &mut Lowering, centres: bool) -> Result<Request> {
        let mut request = Request::default();
        for &var in &self.columns {
            request.watch(lowering, var)?;
        }
        if let Some(given) = &self.given {
            request.observe(lowering, given)?;
        }
        let mut terms = match &self.form {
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
                request.by.push(lowering.settle(&groups)?);
                let inner = lowering.world(vec![(*x, Held::Whole(mediated))])?;
                let held = w.iter().map(|&var| Ok((var, lowering.hold(var, inner)?)));
                let settings =
                    held.chain([Ok((*x, Held::Whole(direct)))]).collect::<Result<_>>()?;
                let site = &mut Site::query(y, lowering.world(settings)?);
                lowering.numeric_parts(site, y.root).map_err(|error| error.at(Within::Role("y")))?
            }
            Form::Joint(formulas) => {
                for formula in formulas {
                    let term = lowering.term(&mut Site::query(formula, FACTUAL), formula.root)?;
                    request.by.push(lowering.settle(&term)?);
                }
                vec![Value::ZERO.into()]
            }
            Form::Marginals(vars) => {
                vars.iter().map(|&var| lowering.variable(var, FACTUAL)).collect::<Result<_>>()?
            }
        };
        if centres && matches!(self.form, Form::Mean { is_event: false, .. } | Form::Nested { .. })
        {
            request.offset = centring::centre(&mut terms);
        }
        let is_mean = !matches!(self.form, Form::Marginals(_));
        for term in terms {
            request.add(lowering.settle(&term)?, |value| !is_mean || *value != Value::ZERO);
        }
        request.finish(lowering)
    }
}

/// A question as nodes.
#[derive(Default)]
pub(crate) struct Request {
    evidence: Vec<(NodeId, Vec<bool>)>,
    /// The variables that rows observe. The evidence starts with their nodes.
    pub columns: Vec<Term>,
    switches: Vec<NodeId>,
    /// Terms on at most one node each, and the distinct nodes among them.
    pub by: Vec<Term>,
    pub cells: Vec<NodeId>,
    /// A term for each target. The first `checks` matter only for their faults.
    pub terms: Vec<Term>,
    pub targets: Vec<Target>,
    pub checks: usize,
    /// What was taken off the terms of a mean.
    pub(super) offset: Option<Offset>,
    /// The job, if it had to be rewritten for the coupling of its tables.
    pub(super) coupled: Option<Coupled>,
}

impl Request {
    pub fn job<'a>(&'a self, lowering: &'a Lowering) -> Job<'a> {
        if let Some(coupled) = &self.coupled {
            return coupled.job();
        }
        Job {
            graph: &lowering.graph,
            evidence: &self.evidence,
            switches: &self.switches,
            by: &self.cells,
            targets: &self.targets,
        }
    }

    /// Centres each term that is all but constant on its usual value. True if there was one.
    pub(super) fn recentre(&mut self, tallies: &[Tally<Wide>]) -> bool {
        let mut is_changed = false;
        for (k, tally) in tallies.iter().enumerate().skip(self.checks) {
            let term = &self.terms[k];
            let state = centring::dominant_state(term, tally);
            if let Some(state) = state.filter(|&state| term.values[state] != Value::ZERO) {
                self.centre_on(k, state);
                is_changed = true;
            }
        }
        is_changed
    }

    /// Moves the value of one state of term `k` into the offset.
    pub(super) fn centre_on(&mut self, k: usize, state: usize) {
        let offset = self.offset.get_or_insert(Offset { value: Value::ZERO, is_large: true });
        offset.is_large = true;
        centring::take_off(&mut self.terms[k], state, &mut offset.value);
        let wanted = self.terms[k].values.iter().map(|value| *value != Value::ZERO).collect();
        self.targets_mut()[k].wanted = wanted;
    }

    /// What is to be added to the mean of the terms.
    pub fn offset(&self) -> Option<&Value> {
        self.offset.as_ref().map(|offset| &offset.value)
    }

    /// The targets that the engines will see.
    pub fn targets_mut(&mut self) -> &mut [Target] {
        self.coupled.as_mut().map_or(&mut self.targets[..], Coupled::targets_mut)
    }

    /// The size past which a mean cancels too much for floats, if it can reach that.
    pub fn safe_size(&self) -> Option<Wide> {
        centring::safe_size(&self.terms[self.checks..])
    }

    /// Whether a cell of `by` lies in one of the two groups of nested means.
    pub fn is_in_group(&self, cell: usize, group: usize) -> bool {
        self.by[0].values[cell] == Value::from(group as i64)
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

    /// Adds a variable as evidence that allows all its states, for each row to narrow down.
    fn watch(&mut self, lowering: &mut Lowering, var: VarId) -> Result<()> {
        let mut term = lowering.variable(var, FACTUAL)?;
        if term.values.iter().any(|value| matches!(value, Value::Symbolic(_))) {
            term.values = term.values.iter().map(Value::concrete).collect();
            term = lowering.settle(&term)?;
        }
        self.evidence.push((term.node(), vec![true; term.values.len()]));
        self.columns.push(term);
        Ok(())
    }

    /// Abduction: conditions on the evidence. It goes a clause at a time, causes first, so that
    /// each can simplify the next.
    pub fn observe(&mut self, lowering: &mut Lowering, given: &Formula) -> Result<()> {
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
            let term = if term.scope.len() > 1 { lowering.settle(&term)? } else { term };
            let allowed: Vec<_> = term.values.iter().map(|value| *value != Value::ZERO).collect();
            let mut states = (0..allowed.len()).filter(|&state| allowed[state]);
            let mut coarser = None;
            if let (Some(only), None, None) = (states.next(), states.next(), term.constant()) {
                lowering.observe(term.node(), only);
                coarser = lowering.coarsened(term.node(), only);
            }
            self.evidence.push(coarser.unwrap_or((term.node(), allowed)));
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
