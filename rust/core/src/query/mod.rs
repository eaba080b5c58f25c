//! Answering a question: lower it, plan it, run it, and read the tallies.

mod centring;
pub(crate) mod coupling;
mod question;
mod reading;
mod recorded;
mod request;
pub(crate) mod resampling;
mod rounding;
pub(crate) mod solve;
mod traced;

use dashu_int::UBig;
use dashu_ratio::RBig;

use question::Form;
pub use question::{Question, Roles};
pub use reading::Column;
pub(crate) use reading::Reading;
pub(crate) use recorded::Recorded;
pub(crate) use request::Request;
pub use traced::Traced;

use crate::context::Context;
use crate::error::{Class, Error, Kind, Result};
use crate::job::{Cost, Job, Tally};
use crate::lower::{Detail, FACTUAL, Lowering};
use crate::model::Model;
use crate::options::{Coupling, Couplings, Method, Options};
use crate::planner::Plan;
use crate::syntax::VarId;
use crate::value::{Residue, Value};
use crate::weight::Scalar;
use crate::wide::Wide;

/// The seconds that may go to ruling out a fault in a model.
const CHECKING: f64 = 1.0;

/// The numbers of an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    /// By default.
    Floats(Vec<f64>),
    /// Under [`Options::exact`]. Also for nested means whose differences floats would lose.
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

/// The numbers of an answer that was asked for in floats.
pub(crate) enum Accurate {
    Floats(Reading<Wide>),
    /// Where floats would have cancelled.
    Fractions(Reading<RBig>),
}

impl Question {
    /// The answer, or why there is none.
    pub fn answer(&self, model: &Model, context: Context) -> Result<Answer> {
        let (reading, method) = if context.options.exact {
            let (lowering, request) =
                self.lower_coupled(model, &model.parameters, false, context)?;
            solve::refuse_irrational(model, request.job(&lowering))?;
            let (tallies, method) = solve::in_fractions(request.job(&lowering), context)?;
            (Accurate::Fractions(self.reading(&request, &lowering, &tallies)?), method)
        } else {
            self.read_accurately(model, &model.parameters, context)?
        };
        let (numbers, columns) = match reading {
            Accurate::Floats(reading) => {
                self.refuse_undefined(model, &reading)?;
                (self.rounded(reading.numbers, reading.offset)?, reading.columns)
            }
            Accurate::Fractions(reading) => {
                self.refuse_undefined(model, &reading)?;
                let offset = reading.offset.map(|(offset, _)| offset).unwrap_or_default();
                let numbers = reading.numbers.into_iter().map(|number| number + &offset);
                match context.options.exact || matches!(self.form, Form::Nested { .. }) {
                    true => (Numbers::Exact(numbers.collect()), reading.columns),
                    false => (floats(numbers.map(|x| Wide::from(&x)).collect())?, reading.columns),
                }
            }
        };
        Ok(Answer { numbers, columns, method })
    }

    /// Floats, unless they would lose the differences between numbers on a large offset.
    fn rounded(&self, mut numbers: Vec<Wide>, offset: Option<(Wide, Value)>) -> Result<Numbers> {
        if let Some((near, offset)) = offset {
            let offset = offset.exact().unwrap_or_else(|| near.to_exact());
            return Ok(Numbers::Exact(numbers.iter().map(|x| x.to_exact() + &offset).collect()));
        }
        if let Form::Mean { is_event: true, .. } | Form::Joint(_) | Form::Marginals(_) = self.form {
            numbers.iter_mut().filter(|p| p.to_f64() > 1.0).for_each(|p| *p = 1.0.into());
        }
        floats(numbers)
    }

    /// The engine that would answer, and its estimated cost.
    pub fn plan(&self, model: &Model, context: Context) -> Result<(Method, Cost)> {
        self.with_job(model, &model.parameters, context, |job| {
            let plan = if context.options.exact { Plan::new::<UBig> } else { Plan::new::<f64> };
            Ok(plan(job, context)?.summary())
        })
    }

    /// Shows the job at some parameter values, without testing whether it needs a coupling.
    pub(crate) fn with_job<T>(
        &self,
        model: &Model,
        parameters: &[Value],
        context: Context,
        look: impl FnOnce(Job) -> Result<T>,
    ) -> Result<T> {
        let coupling = match &context.options.coupling {
            Couplings::Unnamed => Couplings::All(Coupling::Monotone),
            named => named.clone(),
        };
        let options = Options { coupling, ..context.options.clone() };
        let context = Context { options: &options, ..context };
        let (lowering, request) = self.lower_coupled(model, parameters, false, context)?;
        look(request.job(&lowering))
    }

    pub(crate) fn is_joint(&self) -> bool {
        matches!(self.form, Form::Joint(_))
    }

    pub(crate) fn is_mean(&self) -> bool {
        matches!(self.form, Form::Mean { .. })
    }

    pub(crate) fn needs_every_cell(&self) -> bool {
        matches!(self.form, Form::Nested { .. } | Form::Joint(_))
    }

    /// Lowers the question as it is written: its terms are not centred, and the copies of each
    /// table share one noise.
    pub(crate) fn lower<'a>(
        &self,
        model: &'a Model,
        context: Context<'a>,
    ) -> Result<(Lowering<'a>, Request)> {
        let mut lowering = Lowering::new(model, model.parameters.clone(), context.monitor);
        lowering.detail = Detail::AsWritten;
        let request = self.request(&mut lowering, false)?;
        lowering.check_mechanisms(request.job(&lowering))?;
        Ok((lowering, request))
    }

    /// Lowers the question for an engine. It is refused if it needs a coupling, and the options
    /// name none. With `by_entries`, each entry of each table is a leaf of the tape.
    pub(crate) fn lower_coupled<'a>(
        &self,
        model: &'a Model,
        parameters: &[Value],
        by_entries: bool,
        context: Context<'a>,
    ) -> Result<(Lowering<'a>, Request)> {
        let mut lowering = Lowering::new(model, parameters.to_vec(), context.monitor);
        lowering.exact = context.options.exact;
        lowering.varied = by_entries.then(Default::default);
        lowering.couplings = Some(&context.options.coupling);
        lowering.detail = match self.form {
            _ if by_entries => Detail::AsWritten,
            Form::Joint(_) | Form::Marginals(_) => Detail::AllStates,
            Form::Mean { .. } | Form::Nested { .. } => Detail::Simplified,
        };
        resampling::prepare(&mut lowering, self.formulas(), context);
        let mut request = self.request(&mut lowering, true)?;
        lowering.check_mechanisms(request.job(&lowering))?;
        if !self.columns.is_empty() {
            // Whether a coupling matters depends on the evidence, so it is tested row by row.
            coupling::refuse_unnamed(model, request.job(&lowering), context)?;
        }
        let numbers = |tallies: &[Tally<Residue>]| {
            let Reading { mut numbers, faults, .. } = self.reading(&request, &lowering, tallies)?;
            // Some couplings may avoid a fault that others meet.
            let mass = Residue::total(tallies[0].mass.iter().copied());
            numbers.extend(faults.iter().map(|(_, weight)| weight.over(&mass)));
            Ok(numbers)
        };
        request.coupled = coupling::settle(model, request.job(&lowering), &numbers, context)?;
        Ok((lowering, request))
    }

    /// The numbers at some parameter values, to a float's accuracy.
    pub(crate) fn read_accurately(
        &self,
        model: &Model,
        parameters: &[Value],
        context: Context,
    ) -> Result<(Accurate, Method)> {
        let (lowering, mut request) = self.lower_coupled(model, parameters, false, context)?;
        let in_floats = |job: Job| solve::in_floats(job, self.needs_every_cell(), context);
        let (mut tallies, method) = in_floats(request.job(&lowering))?;
        let subtracts = match self.form {
            Form::Mean { .. } => request.terms.len() > request.checks + 1,
            Form::Nested { .. } => true,
            Form::Joint(_) | Form::Marginals(_) => false,
        };
        if subtracts && request.recentre(&tallies) {
            tallies = in_floats(request.job(&lowering))?.0;
        }
        let reading = self.reading(&request, &lowering, &tallies)?;
        if !reading::has_cancelled(self, &request, &reading, &tallies) {
            return Ok((Accurate::Floats(reading), method));
        }
        let in_fractions = || {
            let (tallies, method) = solve::in_fractions(request.job(&lowering), context)?;
            Ok((Accurate::Fractions(self.reading(&request, &lowering, &tallies)?), method))
        };
        in_fractions().map_err(|error: Error| match error.class() {
            Class::Query | Class::TooLarge => Kind::MeanCancels.into(),
            _ => error,
        })
    }

    pub(crate) fn reading<S: Scalar>(
        &self,
        request: &Request,
        lowering: &Lowering,
        tallies: &[Tally<S>],
    ) -> Result<Reading<S>> {
        reading::read(self, request, lowering, tallies)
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
