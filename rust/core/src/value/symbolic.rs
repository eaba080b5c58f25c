//! Values that are functions of the swept parameters.
//!
//! A sweep lowers its query once, at one point, and records the arithmetic on a tape.
//! Each comparison of a symbolic value is decided at that point and kept as a guard:
//! the tape holds at every point where all of its guards come out the same.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Comparison, Function, Operator, Outcome, Residue, Value, general};
use crate::error::{Kind, Result};

/// One operation. Its operands are earlier places on the tape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Constant(Value),
    /// The swept parameter of this number.
    Parameter(usize),
    Binary(Operator, u32, u32),
    Unary(Function, u32),
    /// One of the sums of an engine that the tape does not follow step by step.
    Tally(u32),
}

impl Step {
    pub fn operands(&self) -> impl Iterator<Item = u32> + use<> {
        let operands = match *self {
            Self::Binary(_, a, b) => [Some(a), Some(b)],
            Self::Unary(_, a) => [Some(a), None],
            _ => [None, None],
        };
        operands.into_iter().flatten()
    }
}

/// A comparison of two places, and how it came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub comparison: Comparison,
    pub sides: [u32; 2],
    /// None where the two were too close to compare.
    pub held: Option<bool>,
}

#[derive(Default)]
pub struct Tape {
    pub steps: IndexSet<Step, FxBuildHasher>,
    pub guards: IndexSet<Guard, FxBuildHasher>,
    /// The value at the recording's point, for each place that the language can reach.
    values: Vec<Option<Value>>,
    /// The first places' values at a random point, modulo a prime. They are found on demand.
    residues: Vec<Residue>,
    /// The most steps and guards that it may have.
    capacity: usize,
    /// Whether it serves only for derivatives at the recording's point.
    is_local: bool,
}

impl Tape {
    /// Whether a place holds a value of the language, and not a step of an engine.
    pub fn is_in_language(&self, place: u32) -> bool {
        self.values.get(place as usize).is_some_and(Option::is_some)
    }
}

thread_local! {
    // Operations on values take no context, so the tape being recorded belongs to the thread.
    static TAPE: RefCell<Tape> = RefCell::default();
}

/// What unwinds a recording whose tape is full.
struct Full;

/// Runs `work` on a fresh tape, with the swept parameters as symbolic values at `point`. It is
/// refused as soon as the tape outgrows `capacity`.
pub fn record<T>(
    point: &[Value],
    capacity: usize,
    work: impl FnOnce(Vec<Value>) -> Result<T>,
) -> Result<(T, Tape)> {
    let outer = TAPE.replace(Tape { capacity, ..Tape::default() });
    let symbols = point.iter().enumerate().map(|(k, at)| valued(Step::Parameter(k), at.clone()));
    let result = panic::catch_unwind(AssertUnwindSafe(|| work(symbols.collect())));
    let tape = TAPE.replace(outer);
    match result {
        Ok(result) => Ok((result?, tape)),
        Err(payload) if payload.is::<Full>() => Err(Kind::ProgramTooLong.into()),
        Err(payload) => panic::resume_unwind(payload),
    }
}

/// Like [`record`], for work that takes derivatives at `point` and never leaves it.
pub fn record_locally<T>(
    point: &[Value],
    capacity: usize,
    work: impl FnOnce(Vec<Value>) -> Result<T>,
) -> Result<T> {
    let local = |symbols| {
        TAPE.with_borrow_mut(|tape| tape.is_local = true);
        work(symbols)
    };
    Ok(record(point, capacity, local)?.0)
}

/// Whether a formula may stand for any other that has its value and derivatives at this point.
pub(super) fn is_local() -> bool {
    TAPE.with_borrow(|tape| tape.is_local)
}

/// Adds a step unless it is there already, and gives its place.
pub fn push(step: Step) -> u32 {
    TAPE.with_borrow_mut(|tape| {
        // An engine's arithmetic cannot fail, so unwinding is the one way to stop it at once.
        if tape.steps.len() + tape.guards.len() >= tape.capacity {
            panic::resume_unwind(Box::new(Full));
        }
        tape.steps.insert_full(step).0 as u32
    })
}

/// The comparisons that have been decided so far.
pub fn guards() -> Vec<Guard> {
    TAPE.with_borrow(|tape| tape.guards.iter().copied().collect())
}

/// The number of steps so far.
pub(super) fn length() -> u32 {
    TAPE.with_borrow(|tape| tape.steps.len() as u32)
}

pub fn step_at(place: u32) -> Step {
    TAPE.with_borrow(|tape| tape.steps[place as usize].clone())
}

/// A new leaf, beside the parameters, for a gradient to be taken by.
pub fn leaf(value: Value) -> u32 {
    let step = Step::Parameter(TAPE.with_borrow(|tape| tape.steps.len()));
    operand(&valued(step, value)).0
}

/// The value at the recording's point of a constant, or of one of the language's places.
pub fn value_at(place: u32) -> Value {
    if general::is_on() {
        let cause = "the values of a draw, or the groups of resample, move with a parameter";
        general::abandon(Kind::NoClosedForm { cause });
    }
    TAPE.with_borrow(|tape| match &tape.steps[place as usize] {
        Step::Constant(value) => value.clone(),
        _ => tape.values[place as usize].clone().expect("a value of the language"),
    })
}

/// Makes the steps that an engine has put on the tape values of the language, to compute on with.
pub fn evaluate_engine_steps() -> Result<()> {
    for place in 0..length() {
        if !TAPE.with_borrow(|tape| tape.is_in_language(place))
            && let step @ Step::Binary(operator, a, b) = step_at(place)
        {
            valued(step, operator.apply(&value_at(a), &value_at(b))?);
        }
    }
    Ok(())
}

/// A place's value at a random point, where functions have arbitrary values. What holds
/// there holds at every point.
pub(super) fn residue_at(place: u32) -> Residue {
    TAPE.with_borrow_mut(|Tape { steps, residues, .. }| {
        while residues.len() <= place as usize {
            let at = |operand: u32| residues[operand as usize];
            residues.push(match steps[residues.len()] {
                Step::Constant(ref value) => value.residue().unwrap_or_default(),
                Step::Parameter(number) => Residue::arbitrary(("parameter", number)),
                Step::Binary(operator, a, b) => at(a).operate(operator, at(b)),
                Step::Unary(function, a) => Residue::arbitrary((function, at(a))),
                Step::Tally(index) => Residue::arbitrary(("tally", index)),
            });
        }
        residues[place as usize]
    })
}

fn valued(step: Step, value: Value) -> Value {
    let place = push(step);
    TAPE.with_borrow_mut(|tape| {
        tape.values.resize(tape.steps.len(), None);
        tape.values[place as usize] = Some(value);
    });
    Value::Symbolic(place)
}

/// A number's place on the tape, and its value at the recording's point.
fn operand(number: &Value) -> (u32, Value) {
    match number {
        &Value::Symbolic(place) => (place, value_at(place)),
        _ => (push(Step::Constant(number.clone())), number.clone()),
    }
}

/// The number at one of the language's places.
fn number_at(place: u32) -> Value {
    if let Step::Constant(value) = step_at(place) { value } else { Value::Symbolic(place) }
}

pub fn operate(operator: Operator, a: &Value, b: &Value) -> Outcome {
    if general::is_on() {
        let step = Step::Binary(operator, general::place(a), general::place(b));
        return Ok(Value::Symbolic(push(step)));
    }
    let ((a, x), (b, y)) = (operand(a), operand(b));
    if operator == Operator::Subtract
        && let Some(difference) = without_cancelling(a, b)
    {
        return Ok(difference);
    }
    Ok(valued(Step::Binary(operator, a, b), operator.apply(&x, &y)?))
}

/// `a - b` in a form that subtracts nothing, where algebra gives one. In floats, a small
/// difference or complement would lose its digits, and have to be computed again at each point.
fn without_cancelling(a: u32, b: u32) -> Option<Value> {
    match (step_at(a), step_at(b)) {
        (Step::Constant(Value::ZERO), Step::Binary(Operator::Subtract, zero, x)) if zero == a => {
            Some(number_at(x))
        }
        (Step::Constant(Value::ZERO), _) => None,
        (Step::Constant(Value::ONE), Step::Unary(function, x)) if is_symmetric_cdf(function) => {
            call(function, &Value::Symbolic(x).negated().ok()?).ok()
        }
        (Step::Constant(Value::ONE), Step::Binary(Operator::Divide, part, whole)) => {
            Operator::Divide.apply(&without(whole, part, DEPTH)?, &number_at(whole)).ok()
        }
        _ => without(a, b, DEPTH)
            .or_else(|| Operator::Subtract.apply(&Value::ZERO, &without(b, a, DEPTH)?).ok()),
    }
}

/// The levels of a sum that are searched for a term.
const DEPTH: usize = 4;

/// The rest of a sum, if one of its terms is `term`.
fn without(sum: u32, term: u32, depth: usize) -> Option<Value> {
    if sum == term {
        return Some(Value::ZERO);
    }
    let Step::Binary(operator @ (Operator::Add | Operator::Subtract), a, b) = step_at(sum) else {
        return None;
    };
    let depth = depth.checked_sub(1)?;
    match without(a, term, depth) {
        Some(rest) => operator.apply(&rest, &number_at(b)).ok(),
        None if operator == Operator::Add => {
            operator.apply(&number_at(a), &without(b, term, depth)?).ok()
        }
        None => None,
    }
}

/// Whether a function is that of a distribution in which 1 - F(x) is F(-x).
fn is_symmetric_cdf(function: Function) -> bool {
    matches!(function, Function::Logistic | Function::NormalCdf)
}

pub fn call(function: Function, argument: &Value) -> Outcome {
    if general::is_on() {
        return Ok(Value::Symbolic(push(Step::Unary(function, general::place(argument)))));
    }
    let (place, x) = operand(argument);
    Ok(valued(Step::Unary(function, place), function.apply(&x)?))
}

pub fn decide(comparison: Comparison, left: &Value, right: &Value) -> Outcome<bool> {
    if general::is_on() {
        return Ok(general::decide(comparison, left, right));
    }
    let ((a, x), (b, y)) = (operand(left), operand(right));
    let outcome = comparison.holds(&x, &y);
    let held = outcome.clone().ok();
    // Two sides that are equal at every point would have to be compared exactly at every point.
    let is_identity =
        || Operator::Subtract.apply(left, right).is_ok_and(|gap| constant_value(&gap).is_some());
    if a != b && !(x == y && is_identity()) {
        TAPE.with_borrow_mut(|tape| tape.guards.insert(Guard { comparison, sides: [a, b], held }));
    }
    outcome
}

/// Whether a number is known to lie in [0, 1] at every point, and so needs no guard.
///
/// On a general tape any symbolic one passes. Where it does not lie there, either the query is
/// undefined, or its row is summed out or has no weight.
pub fn is_probability(number: &Value) -> bool {
    general::holds(number)
        || matches!(number, &Value::Symbolic(place) if matches!(step_at(place), Step::Unary(function, _) if is_symmetric_cdf(function)))
}

/// A sum's value, if its symbolic terms cancel, as in `0.3*(1 - p) + p + 0.7*(1 - p)`.
pub fn constant_value(number: &Value) -> Option<Value> {
    let &Value::Symbolic(root) = number else { return Some(number.clone()) };
    if general::is_on() {
        return None;
    }
    let mut pending = std::collections::BTreeMap::from([(root, Value::ONE)]);
    while let Some((place, weight)) = pending.pop_last() {
        let mut pass = |to: u32, factor: &Value| {
            let sum = pending.entry(to).or_insert(Value::ZERO);
            *sum =
                Operator::Add.apply(sum, &Operator::Multiply.apply(&weight, factor).ok()?).ok()?;
            Some(())
        };
        match step_at(place) {
            _ if weight == Value::ZERO => {}
            Step::Constant(_) => {}
            Step::Binary(Operator::Add, a, b) => pass(a, &Value::ONE).and(pass(b, &Value::ONE))?,
            Step::Binary(Operator::Subtract, a, b) => {
                pass(a, &Value::ONE).and(pass(b, &(-1).into()))?
            }
            Step::Binary(operator, a, b) => match (operator, step_at(a), step_at(b)) {
                (Operator::Multiply, Step::Constant(c), _) => pass(b, &c)?,
                (Operator::Multiply, _, Step::Constant(c)) => pass(a, &c)?,
                (Operator::Divide, _, Step::Constant(c)) => {
                    pass(a, &Operator::Divide.apply(&Value::ONE, &c).ok()?)?
                }
                _ => return None,
            },
            _ => return None,
        }
    }
    Some(value_at(root))
}
