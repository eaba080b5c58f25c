//! Derivatives by every parameter at once, in reverse mode.
//!
//! Three stages are differentiated, last first: the query's ratios of the tallies (on the
//! tape), the engine (by its own backward pass), and the equations (on the tape again).

use crate::context::Context;
use crate::eliminate::Elimination;
use crate::enumerate;
use crate::error::{Kind, Result};
use crate::job::{Job, Tally};
use crate::lower::Lowering;
use crate::model::Model;
use crate::planner::Plan;
use crate::query::{Question, Request, solve};
use crate::sweep::Contrast;
use crate::value::symbolic::{self, Step};
use crate::value::{Function, Operator, Value};
use crate::weight::polynomial::Polynomial;
use crate::weight::{Float, Scalar};
use crate::wide::Wide;

/// The derivatives of one number.
pub struct Gradient {
    /// By each parameter, in the model's order.
    pub parameters: Vec<f64>,
    /// If asked for: each table that the number reads, with the partial derivative by each
    /// entry, row by row. Only their differences within a row have meaning.
    pub tables: Vec<(String, Vec<f64>)>,
}

impl Question {
    /// At a kink or a step, it is the derivative of the branch that the equations take there.
    pub fn gradient(
        &self,
        model: &Model,
        (plus, minus): Contrast,
        by_entries: bool,
        context: Context,
    ) -> Result<Gradient> {
        if context.options.exact {
            return Err(Kind::ExactGradient.into());
        }
        let context = Context { distributed: None, ..context };
        let differentiate = |parameters: Vec<Value>| {
            let (lowering, request) =
                self.lower_coupled(model, &parameters, by_entries, context)?;
            let job = request.job(&lowering);
            let (tallies, _) = solve::in_floats(job, self.needs_every_cell(), context)?;
            self.refuse_undefined(model, &self.reading(&request, &lowering, &tallies)?)?;
            let may_underflow =
                tallies[0].mass.iter().any(|mass| !mass.is_nothing() && mass.to_f64() < 1e-100);
            let mut adjoints = Adjoints::default();
            let seeds = adjoints.of_tallies(self, &request, &lowering, tallies, (plus, minus))?;
            if may_underflow {
                adjoints.of_rows::<Wide>(job, seeds, context)?
            } else {
                adjoints.of_rows::<f64>(job, seeds, context)?
            };
            adjoints.propagate();
            let of = |values: &[Value]| {
                values.iter().map(|value| adjoints.of(value)).collect::<Result<Vec<_>>>()
            };
            let tables = lowering
                .varied
                .iter()
                .flatten()
                .map(|(&var, rows)| Ok((model.name(var).into(), of(rows.values())?)));
            Ok(Gradient { parameters: of(&parameters)?, tables: tables.collect::<Result<_>>()? })
        };
        symbolic::record(&model.parameters, differentiate).0
    }
}

/// For each place on the tape, the derivative by it that has not yet been passed on.
#[derive(Default)]
struct Adjoints(Vec<Wide>);

impl Adjoints {
    fn add(&mut self, place: u32, adjoint: Wide) {
        self.0.resize(self.0.len().max(place as usize + 1), Wide::default());
        self.0[place as usize] = self.0[place as usize] + adjoint;
    }

    fn at(&self, place: u32) -> Wide {
        self.0.get(place as usize).copied().unwrap_or_default()
    }

    fn of(&self, leaf: &Value) -> Result<f64> {
        let adjoint =
            if let &Value::Symbolic(place) = leaf { self.at(place).to_f64() } else { 0.0 };
        let infinite = || Kind::InfiniteDerivative.into();
        Some(adjoint).filter(|adjoint| adjoint.is_finite()).ok_or_else(infinite)
    }

    /// The derivative of the contrast by each tally.
    fn of_tallies(
        &mut self,
        question: &Question,
        request: &Request,
        lowering: &Lowering,
        tallies: Vec<Tally<Wide>>,
        (plus, minus): Contrast,
    ) -> Result<Vec<Tally<Wide>>> {
        let leaves: Vec<_> = tallies
            .into_iter()
            .map(|tally| tally.map(|x| symbolic::leaf(crate::value::Real::opaque(x))))
            .collect();
        let polynomials: Vec<_> =
            leaves.iter().map(|tally| tally.clone().map(Polynomial::of_place)).collect();
        let numbers = question.reading(request, lowering, &polynomials)?.numbers;
        for (number, sign) in [(Some(plus), 1.0), (minus, -1.0)] {
            number.into_iter().for_each(|number| self.add(numbers[number].place(), sign.into()));
        }
        self.propagate();
        Ok(leaves.into_iter().map(|tally| tally.map(|leaf| self.at(leaf))).collect())
    }

    /// Takes the derivatives by the tallies back to the probabilities that the engines read.
    fn of_rows<N: Float>(
        &mut self,
        job: Job,
        seeds: Vec<Tally<Wide>>,
        context: Context,
    ) -> Result<()> {
        for (targets, seeds) in job.targets.chunks(1).zip(seeds) {
            let (job, seeds) = (Job { targets, ..job }, seeds.map(N::from_wide));
            let mut run = Plan::new::<N>(job, context)?.runs.swap_remove(0);
            if let Some(elimination) = &mut run.elimination {
                Elimination::fit::<N>(
                    elimination,
                    true,
                    &|wanted| context.memory(wanted),
                    context.monitor,
                )?;
                run.cost = elimination.cost;
            }
            run.refusal(context).map_or(Ok(()), Err)?;
            let adjoints = match &run.elimination {
                Some(elimination) => context.launch::<N, _>(run.cost.seconds, |machine| {
                    elimination.adjoints(&seeds, machine)
                })?,
                None => enumerate::derivatives(job, run.cost, &seeds, context)?,
            };
            adjoints.into_iter().for_each(|(place, adjoint)| self.add(place, adjoint.into_wide()));
        }
        Ok(())
    }

    /// Passes every derivative down to the leaves.
    fn propagate(&mut self) {
        let values = symbolic::wide_values();
        for place in (0..self.0.len()).rev() {
            let (step, adjoint, value) =
                (symbolic::step_at(place as u32), self.0[place], values[place]);
            if adjoint.is_nothing() || step.operands().next().is_none() {
                continue;
            }
            self.0[place] = Wide::default();
            let operand = |k| {
                step.operands().nth(k).map_or(Wide::default(), |operand| values[operand as usize])
            };
            let partials = partials(&step, value, operand(0), operand(1));
            let moving = step.operands().zip(partials).filter(|(_, partial)| !partial.is_nothing());
            moving.for_each(|(operand, partial)| self.add(operand, adjoint * partial));
        }
    }
}

/// The derivatives of a step's `value` by its operands `a` and `b`.
fn partials(step: &Step, value: Wide, a: Wide, b: Wide) -> [Wide; 2] {
    let (zero, one) = (Wide::default(), Wide::from(1.0));
    let first_if = |first: bool| if first { [one, zero] } else { [zero, one] };
    match step {
        Step::Binary(Operator::Add, ..) => [one, one],
        Step::Binary(Operator::Subtract, ..) => [one, -one],
        Step::Binary(Operator::Multiply, ..) => [b, a],
        Step::Binary(Operator::Divide, ..) => [one / b, -value / b],
        Step::Binary(Operator::Min, ..) => first_if((a - b).signed() <= 0.0),
        Step::Binary(Operator::Max, ..) => first_if((a - b).signed() >= 0.0),
        Step::Binary(..) if a.is_nothing() => [b * 0f64.powf(b.to_f64() - 1.0).into(), zero],
        Step::Binary(..) => [b * value / a, value * a.abs().ln().into()],
        Step::Unary(Function::Exp, _) => [value, zero],
        Step::Unary(Function::Log, _) => [one / a, zero],
        Step::Unary(Function::NormalCdf, _) => {
            [Wide::exp(-0.5 * a.to_f64().powi(2)) / std::f64::consts::TAU.sqrt().into(), zero]
        }
        Step::Unary(Function::Logistic, _) => {
            [value / (one + Wide::exp(a.to_f64().clamp(-1e6, 1e6))), zero]
        }
        _ => [if a.signed() < 0.0 { -one } else { one }, zero],
    }
}
