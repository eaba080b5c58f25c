//! The rows of the usual families, each by its textbook formula.

use super::draws::{Row, uniform};
use crate::value::Operator::{self, Add, Comb, Divide, Multiply, Power, Subtract};
use crate::value::{Comparison, Family, Function, Value};

/// The most values of a count that are listed.
const MOST: i64 = 2000;

fn apply(a: &Value, operator: Operator, b: &Value) -> Option<Value> {
    operator.apply(a, b).ok()
}

fn is_negative(number: &Value) -> bool {
    Comparison::Less.holds(number, &Value::ZERO) != Ok(false)
}

/// None where the draw is undefined, or too long.
pub fn row(family: Family, arguments: &[&Value]) -> Option<Row> {
    let count = |count: &Value| count.integer().filter(|count| (0..=MOST).contains(count));
    match (family, arguments) {
        (Family::Binomial, [n, p]) => binomial(count(n)?, p),
        (Family::Poisson, [rate, most]) if !is_negative(rate) => poisson(rate, count(most)?),
        (Family::Normal, [mean, sd, values @ ..]) => {
            normal(mean, sd, values.iter().map(|&value| value.clone()).collect())
        }
        (Family::NormalOnRange, [mean, sd, ends @ ..]) => {
            normal(mean, sd, uniform(ends)?.into_iter().map(|(value, _)| value).collect())
        }
        (Family::Softmax, scores) => softmax(scores),
        _ => None,
    }
}

fn binomial(n: i64, p: &Value) -> Option<Row> {
    let q = apply(&Value::ONE, Subtract, p).filter(|q| !is_negative(q) && !is_negative(p))?;
    let mass = |k: i64| {
        let powers =
            apply(&apply(p, Power, &k.into())?, Multiply, &apply(&q, Power, &(n - k).into())?)?;
        Some((k.into(), apply(&apply(&n.into(), Comb, &k.into())?, Multiply, &powers)?))
    };
    (0..=n).map(mass).collect()
}

fn poisson(rate: &Value, most: i64) -> Option<Row> {
    let none = Function::Exp.apply(&apply(&Value::ZERO, Subtract, rate)?).ok()?;
    let (mut row, mut factorial, mut rest) = (Row::new(), Value::ONE, Value::ONE);
    for k in 0..most {
        factorial = apply(&factorial, Multiply, &k.max(1).into())?;
        let mass =
            apply(&none, Multiply, &apply(&apply(rate, Power, &k.into())?, Divide, &factorial)?)?;
        rest = apply(&rest, Subtract, &mass)?;
        row.push((k.into(), mass));
    }
    row.push((most.into(), rest));
    Some(row)
}

fn normal(mean: &Value, sd: &Value, mut values: Vec<Value>) -> Option<Row> {
    values.sort_by(Value::listing_order);
    let (mut row, mut below) = (Row::new(), Value::ZERO);
    for (k, value) in values.iter().enumerate().filter(|_| !is_negative(sd)) {
        let up_to = match values.get(k + 1) {
            Some(next) => {
                let midway = apply(&apply(value, Add, next)?, Divide, &2.into())?;
                Function::NormalCdf
                    .apply(&apply(&apply(&midway, Subtract, mean)?, Divide, sd)?)
                    .ok()?
            }
            None => Value::ONE,
        };
        row.push((value.clone(), apply(&up_to, Subtract, &below)?));
        below = up_to;
    }
    Some(row).filter(|row| !row.is_empty())
}

fn softmax(scores: &[&Value]) -> Option<Row> {
    // Measured from the first, scores that differ by a constant give the very same row.
    let weight = |score: &&Value| Function::Exp.apply(&apply(score, Subtract, scores[0])?).ok();
    let weights = scores.iter().map(weight).collect::<Option<Vec<_>>>()?;
    super::draws::categorical(&weights.iter().collect::<Vec<_>>())
}
