//! A question answered once with symbolic parameters, and that answer at any single point.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::error::{Class, Error, Kind, Result};
use crate::graph::UNIT;
use crate::job::{Job, Tally, Target};
use crate::limits;
use crate::model::Model;
use crate::options::Method;
use crate::planner::Plan;
use crate::query::{Column, Question};
use crate::value::symbolic::{self, Guard, Step, Tape};
use crate::value::{Operator, Outcome, Value};
use crate::weight::Scalar;
use crate::weight::polynomial::Polynomial;
use crate::wide::Wide;

/// Solves a job in polynomials, which writes its arithmetic on the tape.
fn solve(job: Job, context: Context) -> Result<(Vec<Tally<Polynomial>>, Method)> {
    let plan = Plan::new::<Polynomial>(job, context)?;
    let method = plan.summary().0;
    let mut tallies = plan.run::<Polynomial>(context)?;
    // A tape cannot see that p + (1 - p) is 1. Without the targets, such sums never arise.
    let nothing = [Target { node: UNIT, wanted: vec![false], needs_tiny_weights: false }];
    if job.targets.iter().any(|target| target.node != UNIT) {
        let alone =
            Plan::new::<Polynomial>(Job { targets: &nothing, switches: &[], ..job }, context)?
                .run::<Polynomial>(context)?;
        tallies.iter_mut().for_each(|tally| tally.mass.clone_from(&alone[0].mass));
    }
    Ok((tallies, method))
}

/// One output of a sweep: a number of the answer, less another if there is one.
pub type Contrast = (usize, Option<usize>);

pub struct Recording {
    pub tape: Tape,
    /// Places on the tape: of the answer's numbers that are used, and of the outputs.
    pub numbers: Vec<u32>,
    pub outputs: Vec<u32>,
    /// Of the masses that are divided by, and of the weight of each fault.
    pub divisors: Vec<u32>,
    pub faults: Vec<(Error, u32)>,
    /// For a joint distribution, the values that each output is the probability of.
    pub columns: Vec<Column>,
    pub method: Method,
}

impl Recording {
    /// The parameters numbered `swept` are symbolic, and decisions are taken at `point`.
    pub fn new(
        question: &Question,
        model: &Model,
        swept: &[usize],
        point: &[f64],
        contrasts: Option<&[Contrast]>,
        context: Context,
    ) -> Result<Self> {
        let point = point
            .iter()
            .map(|&x| Value::from_f64(x))
            .collect::<Outcome<Vec<_>>>()
            .map_err(|error| error.blaming(Class::Query))?;
        let (recording, tape) = symbolic::record(&point, |symbols| {
            let mut parameters = model.parameters.clone();
            swept.iter().zip(symbols).for_each(|(&number, symbol)| parameters[number] = symbol);
            let (reading, method) =
                question.read_with(model, &parameters, context, |job| solve(job, context))?;
            if reading
                .columns
                .iter()
                .flat_map(|column| &column.values)
                .any(|value| matches!(value, Value::Symbolic(_)))
            {
                return Err(Error::from(Kind::MovingValues));
            }
            let all: Vec<_> = (0..reading.numbers.len()).map(|number| (number, None)).collect();
            let contrasts = contrasts.unwrap_or(&all);
            let place = |number: usize| reading.numbers[number].place();
            let output = |&(plus, minus): &Contrast| {
                let whole = || match &reading.offset {
                    Some(offset) => reading.numbers[plus].plus(offset).place(),
                    None => place(plus),
                };
                minus.map_or_else(whole, |minus| {
                    symbolic::push(Step::Binary(Operator::Subtract, place(plus), place(minus)))
                })
            };
            let used: BTreeSet<_> =
                contrasts.iter().flat_map(|&(plus, minus)| [Some(plus), minus]).flatten().collect();
            let scaled = |mass: &Polynomial| mass.normalised().0.place();
            Ok(Self {
                tape: Tape::default(),
                numbers: used.into_iter().map(place).collect(),
                outputs: contrasts.iter().map(output).collect(),
                divisors: reading
                    .divisors
                    .iter()
                    .filter(|(mass, _)| !mass.is_nothing())
                    .map(|(mass, _)| scaled(mass))
                    .collect(),
                faults: reading
                    .faults
                    .iter()
                    .map(|(error, weight)| (error.clone(), scaled(weight)))
                    .collect(),
                columns: reading.columns,
                method,
            })
        });
        if tape.steps.len() >= limits::TAPE {
            return Err(Kind::ProgramTooLong.into());
        }
        Ok(Self { tape, ..recording? })
    }

    /// The places that `roots` read, and themselves, rising.
    pub fn ancestors(&self, roots: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let (mut pending, mut found): (BTreeSet<_>, Vec<_>) =
            (roots.into_iter().collect(), Vec::new());
        while let Some(place) = pending.pop_last() {
            found.push(place);
            pending.extend(self.tape.steps[place as usize].operands());
        }
        found.reverse();
        found
    }

    /// The values at `point` of `places`, which hold all that they read. The language's own
    /// arithmetic is exact, and the engine's has wide exponents. It stops at an undefined value.
    fn carefully(
        &self,
        places: &[u32],
        point: &dyn Fn(usize) -> f64,
    ) -> Outcome<Vec<(Option<Value>, Wide)>> {
        let mut values: Vec<(Option<Value>, Wide)> = Vec::with_capacity(places.len());
        for &place in places {
            let at = |operand: u32| &values[places.partition_point(|&other| other < operand)];
            let value = |operand: u32| {
                at(operand).0.as_ref().expect("the language reads only its own values")
            };
            let exact = match self.tape.steps[place as usize] {
                Step::Constant(ref value) => value.clone(),
                Step::Parameter(number) => Value::from_f64(point(number))?,
                Step::Binary(operator, a, b) if !self.tape.is_in_language(place) => {
                    values.push((None, operator.on_wide(at(a).1, at(b).1)));
                    continue;
                }
                Step::Binary(operator, a, b) => operator.apply(value(a), value(b))?,
                Step::Unary(function, a) => function.apply(value(a))?,
            };
            values.push((Some(exact.clone()), exact.wide().unwrap_or_default()));
        }
        Ok(values)
    }

    /// Whether a guard comes out at `point` as it did. `places` are its ancestors.
    pub fn passes(&self, guard: &Guard, places: &[u32], point: &dyn Fn(usize) -> f64) -> bool {
        let Ok(values) = self.carefully(places, point) else { return false };
        let [a, b] = guard
            .sides
            .map(|side| values[places.partition_point(|&other| other < side)].0.as_ref());
        a.zip(b).and_then(|(a, b)| guard.comparison.holds(a, b).ok()) == guard.held
    }

    /// The outputs at a point where floats are not to be trusted. `places` are the ancestors
    /// of the outputs and the faults. An output whose evidence is impossible is NaN.
    pub fn outputs_at(&self, places: &[u32], point: &dyn Fn(usize) -> f64) -> Result<Vec<f64>> {
        let values = self.carefully(places, point)?;
        let at = |place: u32| values[places.partition_point(|&other| other < place)].1;
        if let Some((error, _)) = self.faults.iter().find(|(_, weight)| at(*weight).signed() != 0.0)
        {
            return Err(error.clone());
        }
        let outputs: Vec<_> = self.outputs.iter().map(|&output| at(output).to_f64()).collect();
        match outputs.iter().any(|x| x.is_infinite()) {
            true => Err(Kind::SweepOverflows.into()),
            false => Ok(outputs),
        }
    }
}
