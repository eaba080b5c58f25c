//! A general tape: one that is recorded at no point, for a closed form.
//!
//! An [`Oracle`] decides each comparison of a symbolic value, and its owner records again for every
//! other way in which they can come out. Whatever would need a value at a point is refused.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use rustc_hash::FxHashMap;

use super::real::Origin;
use super::symbolic::{self, Step};
use super::{Comparison, Value};
use crate::error::{Error, Kind, Result};
use crate::stack::deeper;

/// A step's name, the places of its operands, and a leaf's rational or parameter's number.
pub type Operation = (String, Vec<u32>, Option<Value>);

/// Gets the steps that it has not yet seen, and says whether the named comparison holds between
/// two places. None stops the recording.
pub type Oracle = Box<dyn FnMut(Vec<Operation>, String, [u32; 2]) -> Option<bool>>;

struct Recording {
    oracle: Oracle,
    /// The steps that the oracle has seen.
    seen: u32,
    /// The places of the irrational constants.
    reals: FxHashMap<Value, u32>,
}

thread_local! {
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

fn with<T>(look: impl FnOnce(&mut Recording) -> T) -> T {
    RECORDING.with_borrow_mut(|recording| look(recording.as_mut().expect("a general tape")))
}

/// Whether this thread's tape is a general one.
pub fn is_on() -> bool {
    RECORDING.with_borrow(Option::is_some)
}

/// Whether a value is a place on a general tape.
pub fn holds(value: &Value) -> bool {
    matches!(value, Value::Symbolic(_)) && is_on()
}

/// Runs `work` on a general tape, with a symbol for each of `parameters` that is a number. Also
/// gives the steps that the oracle has not seen.
pub fn record<T>(
    parameters: &[Value],
    capacity: usize,
    oracle: Oracle,
    work: impl FnOnce(Vec<Value>) -> Result<T>,
) -> Result<(T, Vec<Operation>)> {
    let symbol = |(number, value): (usize, &Value)| match value.text() {
        Some(_) => value.clone(),
        None => Value::Symbolic(symbolic::push(Step::Parameter(number))),
    };
    let whole = |_| Ok((work(parameters.iter().enumerate().map(symbol).collect())?, unseen()));
    let outer = RECORDING.replace(Some(Recording { oracle, seen: 0, reals: Default::default() }));
    let result = panic::catch_unwind(AssertUnwindSafe(|| symbolic::record(&[], capacity, whole)));
    RECORDING.set(outer);
    match result.map_err(|payload| payload.downcast::<Error>()) {
        Ok(result) => Ok(result?.0),
        Err(Ok(error)) => Err(*error),
        Err(Err(payload)) => panic::resume_unwind(payload),
    }
}

/// Ends the recording. An error that was returned would become a fault, as if the model were
/// undefined there.
pub fn abandon(error: impl Into<Error>) -> ! {
    panic::resume_unwind(Box::new(error.into()))
}

fn unseen() -> Vec<Operation> {
    let describe = |place| {
        let step = symbolic::step_at(place);
        let (name, leaf) = match &step {
            Step::Constant(value) => ("Constant".into(), Some(value.clone())),
            &Step::Parameter(number) => ("Parameter".into(), Some((number as i64).into())),
            Step::Binary(operator, ..) => (format!("{operator:?}"), None),
            Step::Unary(function, _) => (format!("{function:?}"), None),
            Step::Tally(_) => unreachable!("a general tape follows every step"),
        };
        (name, step.operands().collect(), leaf)
    };
    let end = symbolic::length();
    (with(|recording| std::mem::replace(&mut recording.seen, end))..end).map(describe).collect()
}

/// A number's place. An irrational one is written out as the operations that gave it.
pub fn place(number: &Value) -> u32 {
    let real = match number {
        &Value::Symbolic(place) => return place,
        Value::Real(real) => real,
        _ => return symbolic::push(Step::Constant(number.clone())),
    };
    if let Some(known) = with(|recording| recording.reals.get(number).copied()) {
        return known;
    }
    let found = symbolic::push(deeper(|| match &real.origin {
        Origin::Binary(operator, a, b) => Step::Binary(*operator, place(a), place(b)),
        Origin::Unary(function, a) => Step::Unary(*function, place(a)),
        Origin::Float(_) => abandon(Kind::NoClosedForm { cause: "a number is only a float" }),
    }));
    with(|recording| recording.reals.insert(number.clone(), found));
    found
}

pub(super) fn decide(comparison: Comparison, left: &Value, right: &Value) -> bool {
    let (sides, steps) = ([place(left), place(right)], unseen());
    with(|recording| (recording.oracle)(steps, format!("{comparison:?}"), sides))
        .unwrap_or_else(|| abandon(Kind::Interrupted))
}
