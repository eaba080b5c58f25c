//! Answering a question: lower it, plan it, run it, and read the tallies.

pub(crate) mod coupling;
mod reading;
mod request;
mod solve;

use dashu_int::UBig;
use dashu_ratio::RBig;
use rustc_hash::FxHashSet;

pub use reading::Column;
pub(crate) use reading::Reading;
use request::Form;
pub(crate) use request::Request;
pub use request::{Question, Roles};
pub(crate) use solve::Solve;

use crate::context::Context;
use crate::error::{Class, Error, Kind, Result};
use crate::job::{Cost, Tally};
use crate::lower::{FACTUAL, Lowering, Uncoupled};
use crate::model::Model;
use crate::options::{Coupling, Method, Options};
use crate::planner::Plan;
use crate::syntax::VarId;
use crate::value::Value;
use crate::weight::Scalar;
use crate::wide::Wide;

/// The seconds that may go to ruling out a fault in a model, or a dependence on coupling.
const CHECKING: f64 = 1.0;

/// The numbers of an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    /// By default.
    Floats(Vec<f64>),
    /// Under [`Options::exact`].
    Exact(Vec<RBig>),
}

/// The answer to a [`Question`].
#[derive(Clone, Debug)]
pub struct Answer {
    /// Means, or probabilities.
    pub numbers: Numbers,
    /// For a joint distribution, each expression's value in each cell of positive
    /// probability. For marginals, each variable's values, and the numbers run through all.
    pub columns: Vec<Column>,
    /// The engine that did most of the work.
    pub method: Method,
}

impl Question {
    /// The answer, or why there is none.
    pub fn answer(&self, model: &Model, context: Context) -> Result<Answer> {
        fn finish<S: Solve>(
            question: &Question,
            model: &Model,
            context: Context,
            numbers: fn(Vec<S>) -> Result<Numbers>,
        ) -> Result<Answer> {
            let (reading, method) = question.read::<S>(model, &model.parameters, context)?;
            question.refuse_undefined(model, &reading)?;
            let mut numbers = numbers(reading.numbers)?;
            if let (
                Numbers::Floats(floats),
                Form::Mean { is_event: true, .. } | Form::Joint(_) | Form::Marginals(_),
            ) = (&mut numbers, &question.form)
            {
                floats.iter_mut().for_each(|p| *p = p.min(1.0));
            }
            Ok(Answer { numbers, columns: reading.columns, method })
        }
        match context.options.exact {
            true => finish(self, model, context, |numbers| Ok(Numbers::Exact(numbers))),
            false => finish(self, model, context, floats),
        }
    }

    /// The engine that would answer, and its estimated cost.
    pub fn plan(&self, model: &Model, context: Context) -> Result<(Method, Cost)> {
        let options = Options {
            coupling: context.options.coupling.or(Some(Coupling::Monotone)),
            ..context.options.clone()
        };
        let (lowering, request) = self.lower_coupled(
            model,
            &model.parameters,
            false,
            Context { options: &options, ..context },
        )?;
        let plan = if context.options.exact { Plan::new::<UBig> } else { Plan::new::<f64> };
        Ok(plan(request.job(&lowering), context)?.summary())
    }

    pub(crate) fn is_joint(&self) -> bool {
        matches!(self.form, Form::Joint(_))
    }

    pub(crate) fn needs_every_cell(&self) -> bool {
        matches!(self.form, Form::Nested { .. } | Form::Joint(_))
    }

    /// With `by_entries`, each entry of each table is a leaf of the tape.
    pub(crate) fn lower<'a>(
        &self,
        model: &'a Model,
        parameters: &[Value],
        uncoupled: Uncoupled,
        by_entries: bool,
        context: Context<'a>,
    ) -> Result<(Lowering<'a>, Request)> {
        let mut lowering = Lowering::new(model, parameters.to_vec(), context.monitor);
        (lowering.uncoupled, lowering.varied) = (uncoupled, by_entries.then(Default::default));
        let request = self.request(&mut lowering)?;
        Ok((lowering, request))
    }

    /// Lowers under the coupling that the options name. It refuses if they should name one.
    pub(crate) fn lower_coupled<'a>(
        &self,
        model: &'a Model,
        parameters: &[Value],
        by_entries: bool,
        context: Context<'a>,
    ) -> Result<(Lowering<'a>, Request)> {
        let monotone = self.lower(model, parameters, Uncoupled::default(), by_entries, context)?;
        let tables = coupling::crossed(&monotone.0, &monotone.1);
        self.couple(monotone, tables, parameters, context)
    }

    /// From a monotone lowering in which `tables` cross worlds, to the coupling named.
    fn couple<'a>(
        &self,
        monotone: (Lowering<'a>, Request),
        tables: FxHashSet<VarId>,
        parameters: &[Value],
        context: Context<'a>,
    ) -> Result<(Lowering<'a>, Request)> {
        let (model, by_entries) = (monotone.0.model, monotone.0.varied.is_some());
        match context.options.coupling {
            _ if tables.is_empty() => Ok(monotone),
            Some(Coupling::Monotone) => Ok(monotone),
            Some(Coupling::Independent) => self.lower(
                model,
                parameters,
                Uncoupled { tables, tangled: false },
                by_entries,
                context,
            ),
            None => Err(coupling::not_identified(model, &tables, false)),
        }
    }

    /// The numbers at some parameter values, once it is settled how tables are coupled.
    pub(crate) fn read<S: Solve>(
        &self,
        model: &Model,
        parameters: &[Value],
        context: Context,
    ) -> Result<(Reading<S>, Method)> {
        let solve = |(lowering, request): &(Lowering, Request)| {
            let (tallies, method) =
                S::solve(model, request.job(lowering), self.needs_every_cell(), context)?;
            Ok((self.reading(request, lowering, &tallies)?, method))
        };
        let monotone = self.lower(model, parameters, Uncoupled::default(), false, context)?;
        let tables = coupling::crossed(&monotone.0, &monotone.1);
        let is_open = !tables.is_empty() && context.options.coupling.is_none();
        let Some(same) = S::SAME.filter(|_| is_open) else {
            return solve(&self.couple(monotone, tables, parameters, context)?);
        };
        let doubt = || coupling::not_identified(model, &tables, false);
        let seconds = |(lowering, request): &(Lowering, Request)| {
            Ok::<_, Error>(Plan::new::<f64>(request.job(lowering), context)?.summary().1.seconds)
        };
        let affordable = CHECKING + 10.0 * seconds(&monotone)?.min(CHECKING);
        let uncoupled = |tangled| {
            let lowered = self.lower(
                model,
                parameters,
                Uncoupled { tables: tables.clone(), tangled },
                false,
                context,
            )?;
            if seconds(&lowered)? > affordable { Err(doubt()) } else { solve(&lowered) }
        };
        let unless_large = |result: Result<_>| {
            result.map_err(|error| if error.class() == Class::TooLarge { doubt() } else { error })
        };
        // The costlier goes first, so that a refusal is quick.
        let mut other = unless_large(uncoupled(false))?.0;
        let (first, method) = unless_large(solve(&monotone))?;
        let cancellation = coupling::cancellation(&monotone.1);
        let is_defined = |reading: &Reading<S>| self.refuse_undefined(model, reading).is_ok();
        for tangled in [false, true] {
            if tangled {
                other = unless_large(uncoupled(true))?.0;
            }
            let agrees = match (is_defined(&first), is_defined(&other)) {
                (true, true) => coupling::agree(&first, &other, |a, b| same(a, b, cancellation)),
                (first, other) => first == other,
            };
            if !agrees {
                return Err(coupling::not_identified(model, &tables, true));
            }
        }
        Ok((first, method))
    }

    pub(crate) fn reading<S: Scalar>(
        &self,
        request: &Request,
        lowering: &Lowering,
        tallies: &[Tally<S>],
    ) -> Result<Reading<S>> {
        reading::read(self, request, &lowering.graph, tallies)
    }

    pub(crate) fn refuse_undefined<S: Scalar>(
        &self,
        model: &Model,
        reading: &Reading<S>,
    ) -> Result<()> {
        if let Some((error, _)) = reading.faults.first() {
            return Err(error.clone());
        }
        let Some(&(_, group)) = reading.divisors.iter().find(|(mass, _)| mass.is_nothing()) else {
            return Ok(());
        };
        Err(match (&self.form, group, &self.given) {
            (Form::Nested { x, levels, .. }, Some(group), _) => {
                let (variable, value) = (model.name(*x).into(), (&levels[group]).into());
                Kind::EmptyGroup { variable, value, group }.into()
            }
            (.., Some(given)) => given.point(given.root, Kind::ImpossibleEvidence),
            _ => Kind::ImpossibleEvidence.into(),
        })
    }
}

pub(crate) fn floats(numbers: Vec<Wide>) -> Result<Numbers> {
    let floats: Vec<_> = numbers.into_iter().map(Wide::to_f64).collect();
    match floats.iter().all(|x| x.is_finite()) {
        true => Ok(Numbers::Floats(floats)),
        false => Err(Kind::AnswerOverflows.into()),
    }
}

/// Refuses a model whose factual world meets a fault. Where that is costly to tell, each
/// query still finds the faults that bear on it.
pub(crate) fn refuse_reachable_faults(lowering: &mut Lowering, order: &[VarId]) -> Result<()> {
    let mut request = Request::default();
    let mut seen = rustc_hash::FxHashSet::default();
    for &var in order {
        let values = lowering.listed_values(var)?;
        let new = values
            .iter()
            .flat_map(|values| values.iter())
            .filter(|value| value.is_fault() && seen.insert(Value::clone(value)));
        if new.count() > 0 {
            request.check(lowering.variable(var, FACTUAL)?);
        }
    }
    if request.targets.is_empty() {
        return Ok(());
    }
    let context =
        Context { options: &Options::default(), monitor: lowering.monitor, distributed: None };
    let job = request.job(lowering);
    if Plan::new::<f64>(job, context)?.summary().1.seconds > CHECKING {
        return Ok(());
    }
    let tallies = Plan::new::<Wide>(job, context)?.run::<Wide>(context)?;
    let mut faults = request
        .terms
        .iter()
        .zip(&tallies)
        .flat_map(|(term, tally)| reading::faults_of(term, &tally.weights, 1));
    faults.next().map_or(Ok(()), |(error, _)| Err(error))
}
