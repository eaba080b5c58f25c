//! A question answered once with symbolic parameters, which leaves its arithmetic on a tape.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, BinaryHeap};

use super::Sweep;
use super::pointwise::PointCost;
use crate::enumerate::{self, BATCH, Enumeration, Reweighing};
use crate::error::{Class, Error, Kind, Result};
use crate::graph::UNIT;
use crate::job::{Job, Tally, Target};
use crate::limits;
use crate::options::Method;
use crate::planner::Plan;
use crate::query::{Column, Recorded, solve};
use crate::runtime::Monitor;
use crate::value::symbolic::{self, Step, Tape};
use crate::value::{Operator, Value};
use crate::weight::Scalar;
use crate::weight::polynomial::Polynomial;
use crate::wide::Wide;

/// Seconds to record and compile one step, and the bytes that this takes.
const STEP: f64 = 0.3e-6;
pub const STEP_BYTES: f64 = 300.0;

/// Seconds to run one step of a long program at one point.
const REPLAY: f64 = 0.2e-9;

/// A recording this quick, in seconds, is always allowed to finish.
pub const QUICK: f64 = 1e-3;

/// The seconds that a trial may take for each point.
const TRIAL: f64 = 50e-6;

/// One output of a sweep: a number of the answer, less another if there is one.
pub type Contrast = (usize, Option<usize>);

/// A compiled enumeration, and the places on the tape of the probabilities that it reads.
type Enumerated = (Reweighing, Vec<u32>);

pub struct Recording {
    pub tape: Tape,
    /// Places on the tape: of the answer's numbers that are used, and of the outputs.
    pub numbers: Vec<u32>,
    pub outputs: Vec<u32>,
    /// Of the masses that are divided by, each with a constant factor that was taken out of it.
    pub divisors: Vec<(u32, Wide)>,
    /// Of the weight of each fault.
    pub faults: Vec<(Error, u32)>,
    /// Of pairs of weights. The numbers are well centred where no second is below its first.
    pub conditions: Vec<[u32; 2]>,
    /// What the tape's [`Step::Tally`]s come from, if it has any.
    pub enumerated: Option<Enumerated>,
    /// For a joint distribution, the values that each output is the probability of.
    pub columns: Vec<Column>,
    pub method: Method,
    /// The estimated time that it took beyond a query at one point.
    pub seconds: f64,
}

/// Runs the engines for one recording, within its allowance.
struct Recorder<'a> {
    sweep: &'a Sweep<'a>,
    /// None in a trial.
    point: Option<PointCost>,
    /// The points that the recording is for, and the seconds that they would take one by one.
    points: f64,
    allowance: f64,
    seconds: Cell<f64>,
    enumerated: OnceCell<Enumerated>,
}

impl Recorder<'_> {
    /// Counts `seconds` of recording, unless those and `more` to come are past the allowance.
    fn spend(&self, seconds: f64, more: f64) -> Result<()> {
        self.seconds.update(|spent| spent + seconds);
        if seconds + more > self.allowance { Err(Kind::ProgramTooLong.into()) } else { Ok(()) }
    }

    fn solve(&self, job: Job) -> Result<(Vec<Tally<Polynomial>>, Method)> {
        let Sweep { question, context, .. } = *self.sweep;
        let draws = job.graph.draws(&job.nodes());
        let symbolic = draws.iter().filter(|(_, draw)| draw.rows.is_symbolic()).count();
        let share = symbolic as f64 / draws.len() as f64;
        if symbolic == 0 {
            let (tallies, method) = solve::in_floats(job, question.needs_every_cell(), context)?;
            return Ok((
                tallies.into_iter().map(|t| t.map(Polynomial::of_number)).collect(),
                method,
            ));
        }
        // Polynomials take far longer than floats, and even to plan for them may be too long.
        self.spend(0.0, 8.0 * self.point.map_or(0.0, |point| point.engine.seconds))?;
        if let Some(tallies) = self.by_reweighing(job)? {
            return Ok((tallies, Method::Enumerate));
        }
        let (mut tallies, method) = self.by_polynomials(job, share)?;
        // A tape cannot see that p + (1 - p) is 1. Without the targets, such sums never arise.
        if job.targets.iter().any(|target| target.node != UNIT) {
            let nothing = [Target { node: UNIT, wanted: vec![false], needs_tiny_weights: false }];
            let alone =
                self.by_polynomials(Job { targets: &nothing, switches: &[], ..job }, share)?.0;
            tallies.iter_mut().for_each(|tally| tally.mass.clone_from(&alone[0].mass));
        }
        Ok((tallies, method))
    }

    fn by_polynomials(
        &self,
        job: Job,
        symbolic_share: f64,
    ) -> Result<(Vec<Tally<Polynomial>>, Method)> {
        let plan = Plan::new::<Polynomial>(job, self.sweep.context)?;
        let (method, cost) = plan.summary();
        // Either estimate may be far out, so the limit on the tape's length decides too.
        match method {
            Method::Eliminate => {
                // With a quarter of the draws symbolic, nearly every product becomes a step.
                let steps = cost.log_work.exp2() * (4.0 * symbolic_share).min(1.0);
                self.spend(cost.seconds / 4.0, 2.0 * steps * (STEP + REPLAY * self.points))?
            }
            // The enumerator's counts the recordings for other orders of cuts, too.
            Method::Enumerate => {
                let point = self.point.ok_or(Kind::ProgramTooLong)?;
                self.spend(cost.seconds.min(4.0 * point.engine.seconds), 0.0)?
            }
        }
        Ok((plan.run(self.sweep.context)?, method))
    }

    /// Leaves the engine's work off the tape, if so many probabilities move that this is best.
    fn by_reweighing(&self, job: Job) -> Result<Option<Vec<Tally<Polynomial>>>> {
        let context = self.sweep.context;
        let is_asked = context.options.method.is_some();
        if self.point.is_none_or(|point| point.method != Method::Enumerate) {
            return Ok(None);
        }
        let Some(cost) = enumerate::reweighing_cost(job, self.points, is_asked, context.monitor)?
        else {
            return Ok(None);
        };
        let batches = (self.points / BATCH as f64).ceil();
        self.spend(cost.seconds, batches * BATCH as f64 * Reweighing::seconds(cost))?;
        let (reweighing, probabilities) = Reweighing::new::<Polynomial>(job, cost, context)?;
        let probabilities = probabilities.iter().map(Polynomial::place).collect();
        let sum = |index| Polynomial::of_place(symbolic::push(Step::Tally(index as u32)));
        let sums = (0..reweighing.sums()).map(sum).collect();
        _ = self.enumerated.set((reweighing, probabilities));
        Ok(Some(Enumeration::tallies(job, sums)))
    }
}

impl Recording {
    /// Records with the decisions of one point, in the hope of answering `points` in all. It
    /// is refused as too large if answering those one by one would be quicker.
    ///
    /// A trial plans nothing in floats first. It takes on only what is sure to pay, and may not
    /// hold even at its own point.
    pub fn new(sweep: &Sweep, point: usize, points: f64, is_trial: bool) -> Result<Self> {
        let Sweep { question, model, context, .. } = *sweep;
        let cost = (!is_trial).then(|| sweep.point());
        let each = cost.map_or(TRIAL, |cost| cost.seconds);
        let allowance = QUICK + (points * each).min(limits::SECONDS);
        let steps = (allowance / STEP).min(limits::TAPE as f64);
        let steps = steps.min(context.memory(steps * STEP_BYTES) / STEP_BYTES) as usize;
        let (seconds, enumerated) = Default::default();
        let recorder = Recorder { sweep, point: cost, points, allowance, seconds, enumerated };
        let (recording, tape) = symbolic::record(&sweep.values_at(point)?, steps, |symbols| {
            let parameters = sweep.parameters(symbols);
            let solve = |job: Job| recorder.solve(job);
            Self::of(question.record(model, &parameters, context, is_trial, solve)?, sweep)
        })
        .map_err(|error| sweep.locate(error, point))?;
        let seconds = recorder.seconds.get() + STEP * tape.steps.len() as f64;
        Ok(Self { tape, enumerated: recorder.enumerated.into_inner(), seconds, ..recording })
    }

    /// Puts the outputs on the tape.
    fn of(Recorded { reading, method, conditions }: Recorded, sweep: &Sweep) -> Result<Self> {
        let mut labels = reading.columns.iter().flat_map(|column| &column.values);
        if labels.any(|value| matches!(value, Value::Symbolic(_))) {
            return Err(Kind::MovingValues.into());
        }
        let mut numbers = BTreeSet::new();
        let mut place = |number: &Polynomial| {
            let place = number.place();
            numbers.insert(place);
            place
        };
        let output = |(plus, minus): Contrast| match (minus, &reading.offset) {
            (Some(minus), _) => {
                let [a, b] = [plus, minus].map(|k| place(&reading.numbers[k]));
                symbolic::push(Step::Binary(Operator::Subtract, a, b))
            }
            (None, Some((offset, _))) => place(&reading.numbers[plus].plus(offset)),
            (None, None) => place(&reading.numbers[plus]),
        };
        let outputs = sweep.contrasts(reading.numbers.len()).map(output).collect();
        let condition = |[low, high]: [Polynomial; 2]| {
            let scale = Polynomial::of_number(high.normalised().1);
            [low, high].map(|side| side.over(&scale).place())
        };
        let normalised = |weight: &Polynomial| {
            let (rest, scale) = weight.normalised();
            (rest.place(), scale)
        };
        let divisors = reading.divisors.iter().filter(|(mass, _)| !mass.is_nothing());
        let faults = reading.faults.into_iter();
        Ok(Self {
            tape: Tape::default(),
            numbers: numbers.into_iter().collect(),
            outputs,
            divisors: divisors.map(|(mass, _)| normalised(mass)).collect(),
            faults: faults.map(|(error, weight)| (error, normalised(&weight).0)).collect(),
            conditions: conditions.into_iter().map(condition).collect(),
            enumerated: None,
            columns: reading.columns,
            method,
            seconds: 0.0,
        })
    }

    /// The places of the numbers, the divisors and the faults' weights.
    pub fn weights(&self) -> impl Iterator<Item = u32> {
        let divisors = self.divisors.iter().map(|&(mass, _)| mass);
        self.numbers.iter().copied().chain(divisors).chain(self.faults.iter().map(|&(_, w)| w))
    }

    /// The places of the probabilities that the enumeration reads.
    pub fn probabilities(&self) -> &[u32] {
        self.enumerated.as_ref().map_or(&[], |(_, probabilities)| probabilities)
    }

    /// The places that `roots` read, and themselves, rising. It goes over the whole tape.
    pub fn needed(&self, roots: &[u32], monitor: &Monitor) -> Result<Vec<u32>> {
        let mut is_needed = vec![false; self.tape.steps.len()];
        roots.iter().for_each(|&root| is_needed[root as usize] = true);
        let (mut found, mut probabilities) = (Vec::new(), self.probabilities());
        for (place, step) in self.tape.steps.iter().enumerate().rev() {
            monitor.tick(place)?;
            if is_needed[place] {
                found.push(place as u32);
                let is_tally = matches!(step, Step::Tally(_));
                let inputs = if is_tally { std::mem::take(&mut probabilities) } else { &[] };
                step.operands()
                    .chain(inputs.iter().copied())
                    .for_each(|k| is_needed[k as usize] = true);
            }
        }
        found.reverse();
        Ok(found)
    }

    /// The same for some of the language's places, which read only a few others.
    pub fn ancestors(&self, roots: &[u32]) -> Vec<u32> {
        let (mut pending, mut found) = (BinaryHeap::from(roots.to_vec()), Vec::new());
        while let Some(place) = pending.pop() {
            if found.last() != Some(&place) {
                found.push(place);
                pending.extend(self.tape.steps[place as usize].operands());
            }
        }
        found.reverse();
        found
    }
}

/// None for a refusal that is only the recording's. Queries at the points may still answer: they
/// need less memory, can turn to fractions, and judge a coupling at each point by itself.
pub fn unless_declined<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.class(), Class::TooLarge | Class::NotIdentified) => Ok(None),
        Err(error) if *error.kind() == Kind::MeanCancels => Ok(None),
        result => result.map(Some),
    }
}
