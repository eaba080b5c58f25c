//! From equations to terms: each expression is computed at every setting of what it reads.
//!
//! Every branch is computed, reached or not. An undefined value is None, and matters only if it
//! comes out with positive probability.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::draws::{self, Draws, Owner};
use super::network::{Network, Set, Term};
use super::resample::Groups;
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::model::{Equation, Model, Switch, Table};
use crate::options::Coupling;
use crate::syntax::{Draw, Expr, ExprId, Formula, Intervention, Key, Symbol, VarId, deeper};
use crate::value::{Function, Value};

type Interventions = Vec<(VarId, Rc<Term>)>;

pub struct Interpreter<'a> {
    pub network: Network<'a>,
    model: &'a Model,
    context: Context<'a>,
    /// The network's first nodes. Each of their states has weight 1.
    switches: Vec<Rc<Term>>,
    /// The values that each world sets, and a number of its own if it has mechanisms. The first is
    /// the factual world.
    worlds: Set<(Interventions, usize)>,
    in_world: FxHashMap<(VarId, usize), Rc<Term>>,
    /// A variable is the same in all worlds in which its parents are.
    by_parents: FxHashMap<(VarId, Vec<Rc<Term>>), Rc<Term>>,
    draws: Draws,
    queries: usize,
}

/// A formula, whose it is, and the world that it is read in.
#[derive(Clone, Copy)]
struct Site<'f> {
    formula: &'f Formula,
    owner: Owner,
    world: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a Model, switches: &[Switch], steps: usize, context: Context<'a>) -> Self {
        let mut network = Network { nodes: Vec::new(), steps, monitor: context.monitor };
        let root = |(_, values): &Switch| {
            let row = (0..values.len()).map(|state| (state, Value::ONE)).collect();
            network.add(&[], vec![0], vec![row], values.iter().cloned().map(Some).collect())
        };
        let switches = switches.iter().map(root).collect();
        Self {
            network,
            model,
            context,
            switches,
            worlds: [(Vec::new(), 0)].into_iter().collect(),
            in_world: FxHashMap::default(),
            by_parents: FxHashMap::default(),
            draws: Draws::default(),
            queries: 0,
        }
    }

    pub fn query(&mut self, formula: &Formula) -> Result<Rc<Term>> {
        self.queries += 1;
        self.term(Site { formula, owner: Owner::Query(self.queries), world: 0 }, formula.root)
    }

    /// A variable in a world. Its ancestors go first, without recursion, as chains can be long.
    fn variable(&mut self, wanted: VarId, world: usize) -> Result<Rc<Term>> {
        let mut pending = vec![wanted];
        while let Some(var) = pending.pop() {
            let known = |var: VarId| self.in_world.get(&(var, world)).cloned();
            if known(var).is_some() {
                continue;
            }
            let parents = &self.model.variables[var].parents;
            let Some(inputs) = parents.iter().map(|&p| known(p)).collect::<Option<Vec<_>>>() else {
                pending.push(var);
                pending.extend(parents);
                continue;
            };
            self.network.spend(4 + inputs.iter().map(|term| term.values.len()).sum::<usize>())?;
            let key = (var, inputs);
            if !self.by_parents.contains_key(&key) {
                let term = match self.model.variables[var].equation() {
                    Equation::Formula(formula) => self
                        .term(Site { formula, owner: Owner::Equation(var), world }, formula.root)?,
                    Equation::Table(table) => self.table(var, table, &key.1)?,
                };
                self.by_parents.insert(key.clone(), self.network.shrink(&term)?);
            }
            self.in_world.insert((var, world), self.by_parents[&key].clone());
        }
        Ok(self.in_world[&(wanted, world)].clone())
    }

    fn table(&mut self, var: VarId, table: &Table, parents: &[Rc<Term>]) -> Result<Rc<Term>> {
        let width = table.rows.states();
        self.network.spend(2 * width * table.rows.count())?;
        let mut entries = table.rows.values().to_vec();
        for (entry, formula) in &table.formulas {
            entries[*entry] =
                self.query(formula)?.values[0].clone().ok_or(Kind::InterpreterUndefined)?;
        }
        let keys: Set<Key> = (0..table.rows.count()).map(|row| table.key(row).into()).collect();
        let row = self.network.tabulate(parents, |values| find(&keys, values))?;
        let read = |row: &[&Value]| {
            let first = row[0].integer()? as usize * width;
            let shares = draws::categorical(&entries[first..][..width].iter().collect::<Vec<_>>())?;
            let states = (first..).map(|entry| table.states[table.state_of(entry)].clone());
            Some(states.zip(shares).map(|(state, (_, p))| (state, p)).collect())
        };
        // A report that names no coupling is the same under all of them.
        let coupling = self.context.options.coupling.of(self.model.name(var));
        let (noise, coupling) = ((Owner::Equation(var), 0), coupling.unwrap_or(Coupling::Monotone));
        self.draws.read(&mut self.network, noise, coupling, vec![row], read)
    }

    /// The number of the world that some settings make.
    fn world(&mut self, site: Site, settings: &[Intervention]) -> Result<usize> {
        let (mechanisms, values): (Vec<Intervention>, _) =
            settings.iter().partition(|s| s.is_mechanism);
        let terms = self.terms(site, values.iter().map(|value| value.to))?;
        let values: Vec<_> = values.iter().map(|value| value.var).zip(terms).collect();
        let number = if mechanisms.is_empty() { 0 } else { self.worlds.len() };
        let (world, _) = self.worlds.insert_full((values.clone(), number));
        self.in_world.extend(values.into_iter().map(|(var, to)| ((var, world), to)));
        // They come causes first. Until one is in place, its variable has its own equation.
        for Intervention { var, to, .. } in mechanisms {
            let to = self.term(Site { world, ..site }, to)?;
            self.in_world.insert((var, world), self.network.shrink(&to)?);
        }
        Ok(world)
    }

    /// A function that is undefined wherever an operand is.
    fn apply<const N: usize>(
        &mut self,
        terms: &[Rc<Term>; N],
        function: impl Fn([&Value; N]) -> Option<Value>,
    ) -> Result<Rc<Term>> {
        self.network.tabulate(terms, |values| {
            let mut operands = [&Value::ZERO; N];
            for (operand, value) in operands.iter_mut().zip(values) {
                *operand = (*value)?;
            }
            function(operands)
        })
    }

    /// `then` where a condition holds, and `otherwise` where it does not.
    fn branch(&mut self, [condition, then, otherwise]: [Rc<Term>; 3]) -> Result<Rc<Term>> {
        let holds = self.apply(&[condition], |[value]| Function::Truth.apply(value).ok())?;
        self.network.tabulate(&[holds, then, otherwise], |values| {
            values[if values[0]? == &Value::ONE { 1 } else { 2 }].cloned()
        })
    }

    /// The one of `choices` at the place that `index` gives.
    fn choose(&mut self, index: Rc<Term>, choices: Vec<Rc<Term>>) -> Result<Rc<Term>> {
        let index = [index];
        // One pass serves all the constants, and leaves the other places to be filled.
        let mut chosen = self.apply(&index, |[at]| {
            let choice = &choices[at.integer()? as usize];
            choice.values[0].clone().filter(|_| choice.scope.is_empty())
        })?;
        for (at, choice) in (0i64..).zip(choices).filter(|(_, choice)| !choice.scope.is_empty()) {
            let is_here = self.apply(&index, |[k]| Some((k == &at.into()).into()))?;
            chosen = self.branch([is_here, choice, chosen])?;
        }
        Ok(chosen)
    }

    fn terms(
        &mut self,
        site: Site,
        exprs: impl IntoIterator<Item = ExprId>,
    ) -> Result<Vec<Rc<Term>>> {
        exprs.into_iter().map(|expr| self.term(site, expr)).collect()
    }

    fn term(&mut self, site: Site, expr: ExprId) -> Result<Rc<Term>> {
        self.network.spend(1)?;
        deeper(|| self.compute(site, expr))
    }

    fn compute(&mut self, site: Site, expr: ExprId) -> Result<Rc<Term>> {
        match &site.formula[expr] {
            Expr::Literal(value) => Ok(Term::constant(Some(value.clone()))),
            &Expr::Name(Symbol::Parameter(number)) => {
                Ok(Term::constant(Some(self.model.parameters[number].clone())))
            }
            &Expr::Name(Symbol::Switch(number)) => Ok(self.switches[number].clone()),
            &Expr::Name(Symbol::Variable(var)) => self.variable(var, site.world),
            Expr::World(var, settings) => {
                let world = self.world(site, settings)?;
                self.variable(*var, world)
            }
            &Expr::Call(function, argument) => {
                let argument = self.term(site, argument)?;
                self.apply(&[argument], |[x]| function.apply(x).ok())
            }
            Expr::Chain(first, rest) => {
                rest.iter().try_fold(self.term(site, *first)?, |a, &(operator, b)| {
                    let b = self.term(site, b)?;
                    self.apply(&[a, b], |[a, b]| operator.apply(a, b).ok())
                })
            }
            &Expr::Compare(comparison, a, b) => {
                let sides = [self.term(site, a)?, self.term(site, b)?];
                self.apply(&sides, |[a, b]| comparison.apply(a, b).ok())
            }
            Expr::Among(item, set) => {
                let item = self.term(site, *item)?;
                self.apply(&[item], |[item]| item.is_among(set).ok())
            }
            &Expr::Logic(is_and, ref operands) => {
                let [no, yes] = [false, true].map(|truth| Term::constant(Some(truth.into())));
                let last = if is_and { yes.clone() } else { no.clone() };
                operands.iter().rev().try_fold(last, |rest, &operand| {
                    let operand = self.term(site, operand)?;
                    let (then, otherwise) =
                        if is_and { (rest, no.clone()) } else { (yes.clone(), rest) };
                    self.branch([operand, then, otherwise])
                })
            }
            Expr::Cases(arms, otherwise) => arms.iter().rev().try_fold(
                self.term(site, *otherwise)?,
                |rest, &(condition, then)| {
                    let terms = [self.term(site, condition)?, self.term(site, then)?, rest];
                    self.branch(terms)
                },
            ),
            Expr::Lookup(lookup) => {
                let parts = self.terms(site, lookup.index.iter().copied())?;
                let index = self.network.tabulate(&parts, |key| find(&lookup.keys, key))?;
                let entries = self.terms(site, lookup.entries.iter().copied())?;
                self.choose(index, entries)
            }
            Expr::Draw(number, draw) => self.draw(site, *number, draw),
            Expr::List(_) | Expr::Dict(_) | Expr::Range(_) => {
                unreachable!("these stand only while a text is parsed")
            }
        }
    }

    fn draw(&mut self, site: Site, number: usize, draw: &Draw) -> Result<Rc<Term>> {
        let inputs = match draw {
            Draw::Bernoulli(p) => vec![*p],
            Draw::Categorical(pairs) => pairs.iter().map(|&(_, p)| p).collect(),
            Draw::Range(ends) => ends.to_vec(),
            Draw::Family(_, arguments) => arguments.clone(),
            Draw::Resample(arguments) => {
                let terms = self.terms(site, arguments.iter().copied())?;
                let law = Groups::new(&mut self.network, &self.switches, &terms, self.context)?;
                return law.draw(&mut self.network, &mut self.draws, (site.owner, number));
            }
        };
        let row_of = |inputs: &[&Value]| match draw {
            Draw::Bernoulli(_) => draws::bernoulli(inputs[0]),
            Draw::Categorical(_) => draws::categorical(inputs),
            Draw::Range(_) => draws::uniform(inputs),
            Draw::Family(family, _) => super::families::row(*family, inputs),
            Draw::Resample(_) => None,
        };
        let inputs = self.terms(site, inputs)?;
        let noise = (site.owner, number);
        let outcome =
            self.draws.read(&mut self.network, noise, Coupling::Monotone, inputs, row_of)?;
        let Draw::Categorical(pairs) = draw else { return Ok(outcome) };
        let values = self.terms(site, pairs.iter().map(|&(value, _)| value))?;
        self.choose(outcome, values)
    }
}

/// The place of a key. An irrational number finds the decimal that it prints as, or its equal.
fn find(keys: &Set<Key>, values: &[Option<&Value>]) -> Option<Value> {
    let key = values.iter().map(|value| value.map(Value::as_key)).collect::<Option<Key>>()?;
    let is_irrational = values.iter().any(|value| matches!(value, Some(Value::Real(_))));
    let equals = |listed: &Key| {
        let is_same = |(a, b): (&&Value, _)| a.matches_key(b).is_ok_and(|same| same);
        values.iter().flatten().zip(listed).all(is_same)
    };
    let place =
        keys.get_index_of(&key).or_else(|| is_irrational.then(|| keys.iter().position(equals))?);
    place.map(|place| (place as i64).into())
}
