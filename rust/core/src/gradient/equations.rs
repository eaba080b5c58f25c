//! The backward pass through the equations, along the tape of their arithmetic.
//!
//! It runs in floats. Where the paths from a result to a parameter nearly cancel, as they do in
//! `exp(t) / (1 + exp(t))` for a large t, it runs again on the language's own exact values.

use std::ops::{Add, Div, Mul, Sub};

use crate::error::{Kind, Result};
use crate::runtime::Monitor;
use crate::value::symbolic::{self, Step};
use crate::value::{Function, Operator, Value};
use crate::weight::Scalar;
use crate::wide::Wide;

/// A sum this small beside its terms has fewer than 12 digits left.
const CANCELLED: f64 = 1e-4;

/// The adjoint of each of the tape's leaves, from each place's own adjoint. The result has an
/// entry for each place.
pub fn to_leaves(seeds: Vec<Wide>, monitor: &Monitor) -> Result<Vec<Wide>> {
    let steps = || (0..seeds.len() as u32).map(symbolic::step_at);
    let adjoints = backward(&seeds, |x: Wide| x, monitor)?;
    if !has_rejoining_paths(steps()) {
        return Ok(adjoints);
    }
    let sizes = backward(&seeds, Wide::abs, monitor)?;
    let has_cancelled = |(step, (adjoint, &size)): (Step, (&Wide, &Wide))| {
        let is_small = (adjoint.abs() - size * CANCELLED.into()).signed() < 0.0;
        is_small && matches!(step, Step::Parameter(_))
    };
    if !steps().zip(adjoints.iter().zip(&sizes)).any(has_cancelled) {
        return Ok(adjoints);
    }
    let exact = backward(&seeds, |x: Exact| x, monitor)?;
    // Exact arithmetic gives up on an infinite partial, or past its limit on digits.
    Ok(exact
        .into_iter()
        .zip(adjoints)
        .map(|(exact, float)| exact.0.wide().unwrap_or(float))
        .collect())
}

/// The same in floats alone. Each adjoint is then accurate beside its terms, as an optimiser needs.
pub fn to_leaves_in_floats(seeds: &[Wide], monitor: &Monitor) -> Result<Vec<Wide>> {
    backward(seeds, |x: Wide| x, monitor)
}

/// The derivatives of the value at a place by its operands.
pub fn partials_at(place: u32) -> [f64; 2] {
    let step = symbolic::step_at(place);
    let mut operands = step.operands().map(Wide::at);
    let Some(a) = operands.next() else { return [0.0; 2] };
    partials(&step, Wide::at(place), a, operands.next().unwrap_or(a)).map(Wide::to_f64)
}

/// Whether two operands of some step may read the same leaf. Without that, only the seeds can
/// cancel, and exact arithmetic would not help.
fn has_rejoining_paths(steps: impl Iterator<Item = Step>) -> bool {
    // For each place, two rough tests of its leaves: their range, and their numbers modulo 64.
    let mut leaves: Vec<(usize, usize, u64)> = Vec::new();
    for (place, step) in steps.enumerate() {
        leaves.push(match step {
            Step::Parameter(_) => (place, place, 1 << (place % 64)),
            Step::Unary(_, a) => leaves[a as usize],
            Step::Binary(_, a, b) => {
                let (a, b) = (leaves[a as usize], leaves[b as usize]);
                if a.0.max(b.0) <= a.1.min(b.1) && a.2 & b.2 != 0 {
                    return true;
                }
                (a.0.min(b.0), a.1.max(b.1), a.2 | b.2)
            }
            _ => (usize::MAX, 0, 0),
        });
    }
    false
}

/// Passes every adjoint down, with `adjust` applied to each seed and each partial derivative.
fn backward<T: Number>(seeds: &[Wide], adjust: fn(T) -> T, monitor: &Monitor) -> Result<Vec<T>> {
    let mut adjoints: Vec<_> = seeds.iter().map(|&seed| adjust(seed.into())).collect();
    for place in (0..adjoints.len()).rev() {
        monitor.tick(place)?;
        let (step, adjoint) = (symbolic::step_at(place as u32), adjoints[place].clone());
        let mut operands = step.operands().map(T::at);
        let Some(a) = operands.next().filter(|_| adjoint.rounded().signed() != 0.0) else {
            continue;
        };
        let partials =
            partials(&step, T::at(place as u32), a.clone(), operands.next().unwrap_or(a));
        for (operand, partial) in step.operands().zip(partials) {
            if !partial.rounded().is_nothing() {
                let own = &mut adjoints[operand as usize];
                *own = own.clone() + adjoint.clone() * adjust(partial);
            }
        }
    }
    Ok(adjoints)
}

/// The derivatives of a step's `value` by its operands `a` and `b`.
fn partials<T: Number>(step: &Step, value: T, a: T, b: T) -> [T; 2] {
    let number = |x: f64| T::from(x.into());
    let (zero, one) = (number(0.0), number(1.0));
    let first_if = |first: bool| [first, !first].map(|is_taken| number(f64::from(is_taken)));
    match step {
        Step::Binary(Operator::Add, ..) => [one.clone(), one],
        Step::Binary(Operator::Subtract, ..) => [one, number(-1.0)],
        Step::Binary(Operator::Multiply, ..) => [b, a],
        Step::Binary(Operator::Divide, ..) => [one / b.clone(), zero - value / b],
        Step::Binary(Operator::Min, ..) => first_if((a - b).rounded().signed() <= 0.0),
        Step::Binary(Operator::Max, ..) => first_if((a - b).rounded().signed() >= 0.0),
        // The other operator on a tape is the power.
        Step::Binary(..) if a.rounded().is_nothing() => {
            [b.clone() * number(0f64.powf(b.rounded().to_f64() - 1.0)), zero]
        }
        Step::Binary(..) => [b * value.clone() / a.clone(), value * a.log_of_size()],
        Step::Unary(Function::Exp, _) => [value, zero],
        Step::Unary(Function::Log, _) => [one / a, zero],
        Step::Unary(Function::Logistic, _) => [value / (one + a.exp()), zero],
        Step::Unary(Function::NormalCdf, _) => {
            [(a.clone() * a / number(-2.0)).exp() / number(std::f64::consts::TAU.sqrt()), zero]
        }
        _ => [if a.rounded().signed() < 0.0 { number(-1.0) } else { one }, zero],
    }
}

/// What the pass computes in.
trait Number:
    Clone
    + From<Wide>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// The value at a place on the tape.
    fn at(place: u32) -> Self;
    fn rounded(&self) -> Wide;
    fn exp(self) -> Self;
    fn log_of_size(self) -> Self;
}

impl Number for Wide {
    fn at(place: u32) -> Self {
        symbolic::value_at(place).wide().unwrap_or_default()
    }
    fn rounded(&self) -> Wide {
        *self
    }
    fn exp(self) -> Self {
        Self::exp(self.to_f64().clamp(-1e6, 1e6))
    }
    fn log_of_size(self) -> Self {
        self.abs().ln().into()
    }
}

/// A value of the language, which is a fault once an operation has been refused.
#[derive(Clone)]
struct Exact(Value);

impl Exact {
    fn of(result: Result<Value>) -> Self {
        Self(result.unwrap_or_else(|error| Value::Fault(error.into())))
    }
}

impl From<Wide> for Exact {
    fn from(x: Wide) -> Self {
        Self::of(match x.signed().is_finite() {
            true => Value::rational(x.to_exact()),
            false => Err(Kind::InfiniteDerivative.into()),
        })
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $Operator:ident),*) => {$(
        impl $Trait for Exact {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self::of(Operator::$Operator.apply(&self.0, &other.0))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl Number for Exact {
    fn at(place: u32) -> Self {
        Self(symbolic::value_at(place))
    }
    fn rounded(&self) -> Wide {
        self.0.wide().unwrap_or(f64::NAN.into())
    }
    fn exp(self) -> Self {
        Self::of(Function::Exp.apply(&self.0))
    }
    fn log_of_size(self) -> Self {
        Self::of(Function::Abs.apply(&self.0).and_then(|size| Function::Log.apply(&size)))
    }
}
