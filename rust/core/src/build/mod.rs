//! From definitions to a checked model.

mod alphabet;
mod format_one;
mod network;
mod orders;

use indexmap::IndexMap;
use typed_index_collections::{TiSlice, TiVec};

use crate::error::{Class, Error, Kind, Result, Within, listing};
use crate::lower::{Detail, Lowering};
use crate::model::{
    Definition, Equation, Model, Table, Tabulator, Variable, Vocabulary, vocabulary,
};
use crate::query;
use crate::runtime::Monitor;
use crate::syntax::{Formula, Symbol, VarId};
use crate::value::Value;

/// A key and a result, in the core and on their way from the caller.
const BYTES_A_SETTING: f64 = 300.0;

impl Model {
    /// Parses and checks a model. A fault that the factual world reaches is refused here.
    pub fn new(
        parameters: Vec<(String, Value)>,
        exogenous: Vec<(String, Definition)>,
        endogenous: Vec<(String, Definition)>,
        monitor: &Monitor,
    ) -> Result<Self> {
        Draft::parse(parameters, exogenous, endogenous, monitor)?.finish(monitor)
    }
}

/// A model whose equations are parsed, and not yet checked.
struct Draft<'a> {
    model: Model,
    /// A causal order.
    order: Vec<VarId>,
    /// The functions, which wait for their inputs' values.
    functions: IndexMap<VarId, Tabulator<'a>>,
}

impl<'a> Draft<'a> {
    fn parse(
        parameters: Vec<(String, Value)>,
        exogenous: Vec<(String, Definition<'a>)>,
        endogenous: Vec<(String, Definition<'a>)>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let hidden = exogenous.len();
        let names = exogenous.iter().chain(&endogenous).enumerate();
        let mut model =
            Model::declare(parameters, names.map(|(var, (name, _))| (&name[..], var < hidden)))?;
        let mut functions = IndexMap::new();
        for (var, (_, definition)) in exogenous.into_iter().chain(endogenous).enumerate() {
            monitor.tick(var)?;
            let var = VarId::new(var);
            let (parents, tabulator) = model
                .define(var, definition, monitor)
                .map_err(|e| model.within(var, e.blaming(Class::Model)))?;
            model.variables[var].parents = parents;
            functions.extend(tabulator.map(|tabulator| (var, tabulator)));
        }
        let order = model.order()?;
        model.inherit_orders(&order)?;
        Ok(Self { model, order, functions })
    }

    fn finish(self, monitor: &Monitor) -> Result<Model> {
        let Self { model, order, mut functions } = self;
        let needed = model.reach(functions.keys().copied(), |variable| &variable.parents);
        let one_world = || {
            let mut lowering = Lowering::new(&model, model.parameters.clone(), monitor);
            lowering.detail = Detail::Support;
            lowering.allow_gates();
            lowering
        };
        // In `free`, each variable may take any of its values, as it may in some world.
        let (mut factual, mut free) = (one_world(), (!functions.is_empty()).then(one_world));
        for &var in &order {
            let variable = &model.variables[var];
            if let (Some(tabulator), Some(free)) = (functions.swap_remove(&var), &mut free) {
                let domains = variable.parents.iter().map(|&parent| free.defined_values(parent));
                let domains: Vec<_> = domains.collect::<Result<_>>()?;
                let settings: f64 = domains.iter().map(|values| values.len() as f64).product();
                // Past the limit on settings, the tabulator refuses in its own words.
                monitor.reserve(settings.min(1e6) * BYTES_A_SETTING, "a callable's table")?;
                let results = tabulator(domains)?;
                model
                    .define(var, Definition::Results(results), monitor)
                    .map_err(|error| model.within(var, error.blaming(Class::Model)))?;
            }
            let words = model
                .check_words(var)
                .map_err(|slip| model.within(var, slip.blaming(Class::Model)))?;
            variable.vocabulary.get_or_init(|| words);
            if let Some(states) = factual.listed_values(var)? {
                variable.states.get_or_init(|| states);
            }
            if let Some(free) = free.as_mut().filter(|_| needed[var]) {
                free.release(var)?;
            }
        }
        query::refuse_reachable_faults(&mut factual, &order)?;
        drop((free, factual));
        Ok(model)
    }
}

impl Model {
    /// A model with names and nothing else.
    fn declare<'n>(
        parameters: Vec<(String, Value)>,
        variables: impl Iterator<Item = (&'n str, bool)>,
    ) -> Result<Self> {
        let count = variables.size_hint().0;
        let names =
            IndexMap::with_capacity_and_hasher(parameters.len() + count, Default::default());
        let mut model = Self {
            names,
            orders: Default::default(),
            parameters: Vec::new(),
            variables: TiVec::with_capacity(count),
        };
        let mut name = |name: String, symbol| match model.names.insert_full(name, symbol) {
            (_, None) => Ok(()),
            (at, _) => {
                let name = model.names.get_index(at).map_or("", |(name, _)| name);
                Err(Error::from(Kind::DefinedTwice { variable: name.into() }))
            }
        };
        for (parameter, value) in parameters {
            if !value.is_rational() {
                return Err(
                    Kind::ParameterNotANumber { value: (&value).into(), name: parameter }.into()
                );
            }
            name(parameter, Symbol::Parameter(model.parameters.len()))?;
            model.parameters.push(value);
        }
        for (variable, exogenous) in variables {
            name(variable.into(), Symbol::Variable(model.variables.next_key()))?;
            model.variables.push(Variable { exogenous, ..Variable::default() });
        }
        Ok(model)
    }

    pub(crate) fn within(&self, var: VarId, error: Error) -> Error {
        error.at(Within::Equation(self.name(var).into()))
    }

    /// Sets an equation, and gives its parents. A function has to wait for their values.
    fn define<'a>(
        &self,
        var: VarId,
        definition: Definition<'a>,
        monitor: &Monitor,
    ) -> Result<(Vec<VarId>, Option<Tabulator<'a>>)> {
        let resolve = |name: &str, only_parameters: Option<&'static str>| match (
            self.resolve(name)?,
            only_parameters,
        ) {
            (Symbol::Variable(_), Some(reader)) => {
                Err(Error::from(Kind::ReadsVariable { name: name.into(), reader }))
            }
            (symbol, _) => Ok(symbol),
        };
        let limit = self.variables[var].exogenous.then_some("an exogenous variable");
        let inputs = |names: &[String]| {
            let mut parents = Vec::new();
            for name in names {
                match resolve(name, limit)? {
                    Symbol::Variable(parent) if !parents.contains(&parent) => parents.push(parent),
                    Symbol::Variable(_) => {
                        return Err(Error::from(Kind::InputTwice { name: name.clone() }));
                    }
                    _ => {
                        return Err(Kind::InputIsParameter { name: name.clone() }.into());
                    }
                }
            }
            Ok(parents)
        };
        let (parents, equation) = match definition {
            Definition::Function(names, tabulator) => {
                return Ok((inputs(&names)?, Some(tabulator)));
            }
            Definition::Results(results) => {
                let inputs = results.inputs.iter().map(|(name, _)| resolve(name, limit));
                let formula = Formula::tabulated(inputs.collect::<Result<_>>()?, &results);
                (formula.variables().collect(), Equation::Formula(formula))
            }
            Definition::Table(spec) => {
                let parents = inputs(&spec.parents)?;
                let mut resolve = |name: &str, _| resolve(name, Some("a table's entry"));
                (parents, Equation::Table(Table::new(spec, &mut resolve, monitor)?))
            }
            Definition::Text(text) => {
                let formula =
                    Formula::parse_equation(&text, &mut |name, _| resolve(name, limit), monitor)?;
                let mut parents: Vec<_> = formula.variables().collect();
                parents.sort_unstable();
                parents.dedup();
                (parents, Equation::Formula(formula))
            }
        };
        self.variables[var].equation.get_or_init(|| equation);
        Ok((parents, None))
    }

    fn check_words(&self, var: VarId) -> Result<Vocabulary> {
        Ok(match self.variables[var].equation() {
            Equation::Table(table) => Vocabulary::of_values(&table.states),
            Equation::Formula(formula) => {
                vocabulary::check(self, formula, &[])?;
                Vocabulary::of_formula(self, formula, formula.root, &[])
            }
        })
    }

    /// Finds each variable's children and rank, and gives a causal order.
    fn order(&mut self) -> Result<Vec<VarId>> {
        let count = self.variables.len();
        for var in self.variables.keys() {
            for place in 0..self.variables[var].parents.len() {
                let parent = self.variables[var].parents[place];
                self.variables[parent].children.push(var);
            }
        }
        let mut waiting: TiVec<VarId, _> =
            self.variables.iter().map(|variable| variable.parents.len()).collect();
        let mut order: Vec<_> = self.variables.keys().filter(|&var| waiting[var] == 0).collect();
        for rank in 0..count {
            let Some(&var) = order.get(rank) else { return Err(self.cycle(&waiting)) };
            self.variables[var].rank = rank;
            for &child in &self.variables[var].children {
                waiting[child] -= 1;
                if waiting[child] == 0 {
                    order.push(child);
                }
            }
        }
        Ok(order)
    }

    /// Each variable that still waits has a parent that does, so a walk upwards must loop.
    fn cycle(&self, waiting: &TiSlice<VarId, usize>) -> Error {
        let stuck = |var: &VarId| waiting[*var] > 0;
        let mut path = indexmap::IndexSet::new();
        let mut next = waiting.keys().find(stuck);
        while let Some(var) = next.filter(|&var| path.insert(var)) {
            next = self.variables[var].parents.iter().copied().find(stuck);
        }
        let cycle: Vec<_> = path.into_iter().skip_while(|&var| Some(var) != next).collect();
        let after = |place: usize| cycle[(place + 1) % cycle.len()];
        let reads = cycle
            .iter()
            .enumerate()
            .map(|(k, &var)| format!("{} reads {}", self.name(var), self.name(after(k))));
        let mut error = Error::from(Kind::Cycle { reads: listing(reads) });
        if let Some(Equation::Formula(formula)) = self.variables[cycle[0]].equation.get() {
            let read = |expr: &_| matches!(formula[*expr], crate::syntax::Expr::Name(Symbol::Variable(var)) if var == after(0));
            error = formula.point(formula.exprs.keys().find(read).unwrap_or(formula.root), error);
        }
        error
    }
}
