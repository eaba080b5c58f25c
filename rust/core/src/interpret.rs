//! A plain interpreter, for checking the engines. It shares the parser and the arithmetic
//! of values with them, and nothing after that.
//!
//! It walks the equations with each noise known to lie in an interval. Where a draw's cut
//! falls inside that interval, the case splits in two.

use dashu_ratio::RBig;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::error::{Kind, Result, Within};
use crate::graph::{Noise, Rows, normalise};
use crate::lower::{bernoulli_row, find_key, range_of};
use crate::model::{Equation, Model, Switch, Table};
use crate::query::{Numbers, Question, floats};
use crate::runtime::Monitor;
use crate::syntax::{Draw, Expr, ExprId, Formula, Key, Symbol, VarId, deeper};
use crate::value::{Function, Operator, Value};
use crate::weight::Scalar;
use crate::wide::Wide;

/// The means of some expressions, with tables coupled monotonically. None where that takes
/// more than `steps` steps, or meets a fault.
pub fn interpret(
    model: &Model,
    texts: &[String],
    exact: bool,
    steps: usize,
    monitor: &Monitor,
) -> Result<Option<Numbers>> {
    let formulas =
        texts.iter().map(|text| model.parse_query(text, &[])).collect::<Result<Vec<_>>>()?;
    let mut walk = Walk::new(model, steps, monitor);
    let numbers = match exact {
        true => formulas
            .iter()
            .map(|formula| walk.mean::<RBig>(formula))
            .collect::<Option<_>>()
            .map(Numbers::Exact)
            .map(Ok),
        false => formulas
            .iter()
            .map(|formula| walk.mean::<Wide>(formula))
            .collect::<Option<_>>()
            .map(floats),
    };
    monitor.check().and(numbers.transpose())
}

/// An expression over one name, at each of its `values`.
pub fn evaluate(text: &str, switch: Switch, context: Context) -> Result<Vec<f64>> {
    const CHUNK: usize = 4096;
    let model = &Model::new(Vec::new(), Vec::new(), Vec::new(), context.monitor)?;
    let (formula, (name, values)) =
        (model.parse_query(text, std::slice::from_ref(&switch))?, &switch);
    let chunk = |values: &[Value]| {
        let mut walk = Walk::new(model, usize::MAX, context.monitor);
        let number = |value: &Value| {
            walk.switch = Some(value.clone());
            let number = walk
                .value((&formula, VarId::new(0), 0), formula.root)
                .and_then(|result| result.wide());
            number.map(Wide::to_f64).filter(|x| x.is_finite()).ok_or_else(|| {
                // The walk keeps no reasons, and a query for this one value gives them.
                let asked = Question::mean(
                    model,
                    text,
                    false,
                    vec![(name.clone(), vec![value.clone()])],
                    None,
                );
                let error = asked.and_then(|question| question.answer(model, context)).err();
                error.map_or(Kind::Interrupted.into(), |error| {
                    error.at(Within::Point(vec![(name[..].into(), value.into())]))
                })
            })
        };
        values.iter().map(number).collect::<Result<Vec<_>>>()
    };
    let chunks: Vec<_> =
        context.monitor.run(context.options.threads, 1e-7 * values.len() as f64, |parallel| {
            Ok(if parallel {
                values.par_chunks(CHUNK).map(chunk).collect()
            } else {
                values.chunks(CHUNK).map(chunk).collect()
            })
        })?;
    Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// The interval in which each noise met so far lies.
type Case = FxHashMap<Noise, [Value; 2]>;

/// The variables that a world sets, and those computed in it so far.
type World = FxHashMap<VarId, Value>;

struct Walk<'a> {
    model: &'a Model,
    monitor: &'a Monitor<'a>,
    steps: usize,
    switch: Option<Value>,
    case: Case,
    pending: Vec<Case>,
    /// Each with its settings. The first is the factual world.
    worlds: Vec<(Vec<(VarId, Value)>, World)>,
}

/// A formula, whose equation it is, and the world that it is read in.
type Site<'f> = (&'f Formula, VarId, usize);

impl<'a> Walk<'a> {
    fn new(model: &'a Model, steps: usize, monitor: &'a Monitor<'a>) -> Self {
        Self {
            model,
            monitor,
            steps,
            switch: None,
            case: Case::default(),
            pending: Vec::new(),
            worlds: Vec::new(),
        }
    }

    fn mean<S: Scalar>(&mut self, formula: &Formula) -> Option<S> {
        self.pending = vec![Case::default()];
        let mut is_whole = true;
        let mean = S::total(std::iter::from_fn(|| {
            (self.case, self.worlds) = (self.pending.pop()?, vec![Default::default()]);
            let term = self.weighted(formula);
            is_whole = term.is_some();
            term
        }));
        is_whole.then_some(mean)
    }

    /// The formula's value in the current case, times the probability of that case.
    fn weighted<S: Scalar>(&mut self, formula: &Formula) -> Option<S> {
        let value = S::from_value(&self.value((formula, VarId::new(0), 0), formula.root)?)?;
        self.case.values().try_fold(value, |product, [low, high]| {
            Some(product.scaled(&S::from_value(&Operator::Subtract.apply(high, low).ok()?)?))
        })
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.checked_sub(steps)?;
        self.monitor.tick(self.steps).ok()
    }

    fn variable(&mut self, var: VarId, world: usize) -> Option<Value> {
        if let Some(value) = self.worlds[world].1.get(&var) {
            return Some(value.clone());
        }
        let value = match self.model.variables[var].equation() {
            Equation::Formula(formula) => self.value((formula, var, world), formula.root)?,
            Equation::Table(table) => deeper(|| self.table(var, table, world))?,
        };
        self.worlds[world].1.insert(var, value.clone());
        Some(value)
    }

    fn table(&mut self, var: VarId, table: &Table, world: usize) -> Option<Value> {
        let mut cell = 0;
        for (&parent, levels) in self.model.variables[var].parents.iter().zip(&table.levels) {
            let value = self.variable(parent, world)?;
            cell = cell * levels.len()
                + levels.iter().position(|level| value.matches_key(level) == Ok(true))?;
        }
        let entries =
            table.row(cell)? * table.states.len()..(table.row(cell)? + 1) * table.states.len();
        let mut row = table.rows.values()[entries.clone()].to_vec();
        for (entry, formula) in table.formulas.iter().filter(|(entry, _)| entries.contains(entry)) {
            row[entry - entries.start] = self.value((formula, var, world), formula.root)?;
        }
        normalise(&mut row).ok()?;
        Some(table.states[self.draw(Noise { variable: var, number: 0 }, row)?].clone())
    }

    /// The state of a draw in this case, which is narrowed until there is only one.
    fn draw(&mut self, noise: Noise, row: Vec<Value>) -> Option<usize> {
        self.spend(4 * row.len())?;
        let cuts = Rows::new(row.len(), row).cuts(0).ok()?;
        let [low, high] = self.case.get(&noise).cloned().unwrap_or([Value::ZERO, Value::ONE]);
        let state = cuts.partition_point(|cut| cut.listing_order(&low).is_le());
        if let Some(cut) = cuts.get(state).filter(|cut| cut.listing_order(&high).is_lt()) {
            self.spend(self.case.len())?;
            self.case.insert(noise, [cut.clone(), high]);
            self.pending.push(self.case.clone());
            self.case.insert(noise, [low, cut.clone()]);
        }
        Some(state)
    }

    fn holds(&mut self, site: Site, expr: ExprId) -> Option<bool> {
        Some(Function::Truth.apply(&self.value(site, expr)?).ok()? == Value::ONE)
    }

    fn value(&mut self, site: Site, expr: ExprId) -> Option<Value> {
        self.spend(1)?;
        deeper(|| self.compute(site, expr))
    }

    fn compute(&mut self, site: Site, expr: ExprId) -> Option<Value> {
        match &site.0[expr] {
            Expr::Literal(value) => Some(value.clone()),
            &Expr::Name(Symbol::Parameter(number)) => Some(self.model.parameters[number].clone()),
            Expr::Name(Symbol::Switch(_)) => self.switch.clone(),
            &Expr::Name(Symbol::Variable(var)) => self.variable(var, site.2),
            Expr::World(var, settings) => {
                let settings = settings
                    .iter()
                    .map(|&(set, to)| Some((set, self.value(site, to)?)))
                    .collect::<Option<Vec<_>>>()?;
                let world =
                    self.worlds.iter().position(|(known, _)| *known == settings).unwrap_or_else(
                        || {
                            self.worlds.push((settings.clone(), settings.into_iter().collect()));
                            self.worlds.len() - 1
                        },
                    );
                self.variable(*var, world)
            }
            &Expr::Call(function, argument) => function.apply(&self.value(site, argument)?).ok(),
            Expr::Chain(first, rest) => {
                let first = self.value(site, *first)?;
                rest.iter().try_fold(first, |a, &(operator, b)| {
                    operator.apply(&a, &self.value(site, b)?).ok()
                })
            }
            &Expr::Compare(comparison, a, b) => {
                comparison.apply(&self.value(site, a)?, &self.value(site, b)?).ok()
            }
            Expr::Among(item, set) => self.value(site, *item)?.is_among(set).ok(),
            Expr::Logic(all, operands) => {
                for &operand in operands {
                    if self.holds(site, operand)? != *all {
                        return Some((!all).into());
                    }
                }
                Some((*all).into())
            }
            Expr::Cases(arms, otherwise) => {
                for &(condition, result) in arms {
                    if self.holds(site, condition)? {
                        return self.value(site, result);
                    }
                }
                self.value(site, *otherwise)
            }
            Expr::Lookup(lookup) => {
                let key = lookup
                    .index
                    .iter()
                    .map(|&part| self.value(site, part))
                    .collect::<Option<Key>>()?;
                self.value(site, lookup.entries[find_key(lookup, &key).ok()?])
            }
            Expr::Draw(number, draw) => {
                self.drawn(site, Noise { variable: site.1, number: *number }, draw)
            }
            _ => None,
        }
    }

    fn drawn(&mut self, site: Site, noise: Noise, draw: &Draw) -> Option<Value> {
        match draw {
            &Draw::Bernoulli(p) => {
                let row = bernoulli_row(&self.value(site, p)?).ok()?;
                Some((self.draw(noise, row.into())? == 0).into())
            }
            Draw::Categorical(pairs) => {
                let mut row =
                    pairs.iter().map(|&(_, p)| self.value(site, p)).collect::<Option<Vec<_>>>()?;
                normalise(&mut row).ok()?;
                let state = self.draw(noise, row)?;
                self.value(site, pairs[state].0)
            }
            &Draw::Range([start, stop, step]) => {
                let (start, step, length) = range_of([
                    &self.value(site, start)?,
                    &self.value(site, stop)?,
                    &self.value(site, step)?,
                ])
                .ok()?;
                self.spend(length)?;
                let state = self.draw(noise, vec![Value::Small(1, length as i64); length])?;
                Some((start + state as i64 * step).into())
            }
        }
    }
}
