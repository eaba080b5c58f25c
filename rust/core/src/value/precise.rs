//! Computing an irrational number again, with as many digits as it needs.
//!
//! The operations that gave it run in arbitrary precision, each with a bound on its relative
//! error, at rising precision until that bound is small. No number of digits shows that a result
//! is 0, but the laws of exponents may (`identities.rs`), and for one made of fractions and roots a
//! separation bound does (`separation.rs`).

use std::sync::Mutex;

use dashu_float::round::mode::HalfEven;
use dashu_int::IBig;

use super::real::Origin;
use super::{Function, Operator, Outcome, Value, identities, separation};
use crate::error::Kind;
use crate::limits;
use crate::stack::deeper;
use crate::wide::Wide;

type Float = dashu_float::FBig<HalfEven>;

/// The precisions that are tried, in bits.
const PRECISIONS: [usize; 3] = [limits::PRECISION / 24, limits::PRECISION / 6, limits::PRECISION];

#[derive(Clone, Debug)]
struct Precise {
    centre: Float,
    /// A bound on the absolute error.
    radius: Wide,
    bits: usize,
}

/// The most digits of a number that have been computed.
#[derive(Debug, Default)]
pub struct Cache(Mutex<Option<Box<Precise>>>);

fn wide(x: &Float) -> Wide {
    let (significand, exponent) = x.clone().with_precision(53).value().into_repr().into_parts();
    Wide::shifted(significand.to_f64().value(), exponent as i64)
}

fn float(whole: impl Into<IBig>, bits: usize) -> Float {
    Float::from(whole.into()).with_precision(bits).value()
}

impl Precise {
    /// A result that is rounded a few more times, after its operands pass on `inherited`.
    fn new(centre: Float, inherited: Wide, bits: usize) -> Self {
        let rounding = wide(&centre).abs() * Wide::shifted(1.0, 4 - bits as i64);
        Self { centre, radius: inherited.abs() + rounding, bits }
    }

    /// Whether it has a float's digits to spare, as bounds of the first order need.
    fn is_sharp(&self) -> bool {
        (wide(&self.centre).abs() - self.radius * Wide::shifted(1.0, 64)).signed() > 0.0
    }
}

/// The float nearest to a number, or None if the number is 0.
pub(super) fn nearest(origin: &Origin) -> Outcome<Option<Wide>> {
    let mut least_size = None;
    for bits in PRECISIONS {
        let Some(found) = compute(origin, bits)? else { continue };
        if found.is_sharp() {
            return Ok(Some(wide(&found.centre)));
        }
        if least_size.is_none() && identities::is_zero(origin) {
            return Ok(None);
        }
        let most = (wide(&found.centre).abs() + found.radius).ln();
        if most < *least_size.get_or_insert_with(|| separation::least_log(origin)) {
            return Ok(None);
        }
    }
    Err(Kind::Cancellation.into())
}

/// The floor of something within 1/4 of a number.
pub(super) fn rough_floor(origin: &Origin) -> Outcome<IBig> {
    for bits in PRECISIONS {
        if let Some(found) = compute(origin, bits)?.filter(|found| found.radius.to_f64() < 0.25) {
            return Ok(found.centre.floor().to_int().value());
        }
    }
    Err(Kind::TooManyDigits.into())
}

/// An operand, unless this precision leaves it blurred.
fn operand(number: &Value, bits: usize) -> Outcome<Option<Precise>> {
    let Value::Real(real) = number else {
        let (numerator, denominator) = number.exact().unwrap_or_default().into_parts();
        let quotient = float(numerator, bits) / float(denominator, bits);
        return Ok(Some(Precise::new(quotient, Wide::default(), bits)));
    };
    let known = || real.known.0.lock().expect("nothing panics under this lock");
    if let Some(found) = known().as_deref().filter(|found| found.bits >= bits) {
        return Ok(Some(Precise::new(
            found.centre.clone().with_precision(bits).value(),
            found.radius,
            bits,
        )));
    }
    let found = deeper(|| compute(&real.origin, bits))?.filter(Precise::is_sharp);
    if let Some(found) = &found {
        *known() = Some(found.clone().into());
    }
    Ok(found)
}

fn compute(origin: &Origin, bits: usize) -> Outcome<Option<Precise>> {
    Ok(match origin {
        Origin::Float(x) => operand(&Value::unbounded(x.to_exact()), bits)?,
        Origin::Unary(function, x) => operand(x, bits)?.map(|x| call(*function, &x)).transpose()?,
        Origin::Binary(operator, a, b) => {
            let Some(x) = operand(a, bits)? else { return Ok(None) };
            let Some(y) = operand(b, bits)? else { return Ok(None) };
            match operator {
                Operator::Power => Some(power(&x, &y, b)?),
                _ => Some(operate(*operator, &x, &y)),
            }
        }
    })
}

fn operate(operator: Operator, x: &Precise, y: &Precise) -> Precise {
    let (a, b) = (wide(&x.centre).abs(), wide(&y.centre).abs());
    let (centre, inherited) = match operator {
        Operator::Add => (&x.centre + &y.centre, x.radius + y.radius),
        Operator::Subtract => (&x.centre - &y.centre, x.radius + y.radius),
        Operator::Multiply => (&x.centre * &y.centre, x.radius * b + y.radius * a),
        _ => (&x.centre / &y.centre, (x.radius + y.radius * a / b) / b),
    };
    Precise::new(centre, inherited, x.bits)
}

fn power(base: &Precise, exponent: &Precise, written: &Value) -> Outcome<Precise> {
    let is_negative = wide(&base.centre).signed() < 0.0;
    let size = if is_negative { -&base.centre } else { base.centre.clone() };
    if *written == Value::Small(1, 2) {
        let root = size.sqrt();
        return Ok(Precise::new(root.clone(), base.radius / wide(&root), base.bits));
    }
    let log = call(Function::Log, &Precise { centre: size, ..*base })?;
    let power = call(Function::Exp, &operate(Operator::Multiply, exponent, &log))?;
    let is_odd = written.integer().is_some_and(|times| times % 2 == 1);
    Ok(if is_negative && is_odd { Precise { centre: -power.centre, ..power } } else { power })
}

fn call(function: Function, x: &Precise) -> Outcome<Precise> {
    let (t, bits) = (wide(&x.centre), x.bits);
    let log_size = if function == Function::NormalCdf { t * t * 0.5.into() } else { t.abs() };
    if function != Function::Log && log_size.to_f64() > limits::LOGARITHM {
        return Err(Kind::BeyondRange.into());
    }
    let one = float(1, bits);
    let (centre, slope) = match function {
        Function::Log => (x.centre.ln(), Wide::from(1.0) / t),
        Function::Exp => (x.centre.exp(), Wide::exp(t.to_f64())),
        Function::Logistic => (&one / (&one + (-&x.centre).exp()), Wide::exp(-t.to_f64().abs())),
        _ => (normal_cdf(&x.centre, bits), Wide::exp(-log_size.to_f64())),
    };
    // The slope doubles, as a margin for its own change within the ball.
    Ok(Precise::new(centre, x.radius * slope * 2.0.into(), bits))
}

/// By the power series 26.2.11 of Abramowitz and Stegun or, in the far tails, the asymptotic
/// series 26.2.12.
fn normal_cdf(x: &Float, bits: usize) -> Float {
    let half_square = wide(x).to_f64().powi(2) / 2.0;
    let is_far = half_square > bits as f64;
    // The power series cancels in the lower tail, by the factor exp(x²/2).
    let working = bits + 64 + if is_far { 0 } else { (1.5 * half_square) as usize };
    let x = x.clone().with_precision(working).value();
    let (one, two, square) = (float(1, working), float(2, working), &x * &x);
    let density = (-&square / &two).exp() / (Float::pi(working) * &two).sqrt();
    let mut term = if is_far { -&one / &x } else { x.clone() };
    let (mut sum, mut odd) = (term.clone(), 1);
    while (wide(&term) / wide(&sum)).abs().ln() > -(working as f64) * std::f64::consts::LN_2 {
        term = match is_far {
            true => -term * float(odd, working) / &square,
            false => term * &square / float(odd + 2, working),
        };
        (sum, odd) = (sum + &term, odd + 2);
    }
    let base = match (is_far, wide(&x).signed() > 0.0) {
        (false, _) => &one / &two,
        (true, is_positive) => float(i64::from(is_positive), working),
    };
    (base + density * sum).with_precision(bits).value()
}
