//! The calls `binomial`, `poisson`, `normal` and `softmax`.

use super::parser::Parser;
use super::{Draw, Expr, ExprId};
use crate::error::{Kind, Result};
use crate::value::Family;

/// A family's name, its arguments' names, and how a call is written.
pub(super) fn signature(family: Family) -> (&'static str, &'static [&'static str], &'static str) {
    match family {
        Family::Binomial => {
            ("binomial", &["n", "p"], "a count and a probability, as in binomial(10, 0.3)")
        }
        Family::Poisson => (
            "poisson",
            &["rate", "max"],
            "a rate and its greatest value, as in poisson(2.5, max=10)",
        ),
        Family::Normal | Family::NormalOnRange => (
            "normal",
            &["mean", "sd", "values"],
            "a mean, a standard deviation and the values to round to, as in normal(0, 1, values=range(-3, 4))",
        ),
        Family::Softmax => ("softmax", &["scores"], "{value: score, ...}"),
    }
}

impl Parser<'_, '_> {
    /// A call whose name and opening bracket have been taken.
    pub(super) fn family(&mut self, family: Family, start: usize) -> Result<ExprId> {
        let (draw, names, needs) = signature(family);
        let misuse =
            |parser: &Self| parser.fault(&(start..parser.end), Kind::DrawArguments { draw, needs });
        let arguments = self.named_arguments(names)?.ok_or_else(|| misuse(self))?;
        let (&last, leading) = arguments.split_last().expect("each family has an argument");
        let leading =
            leading.iter().map(|&argument| self.scalar(argument)).collect::<Result<Vec<_>>>()?;
        // Its place in the text tells a draw from every other.
        let drawn = |parser: &mut Self, family, rest: &[ExprId]| {
            parser.add(Expr::Draw(start, Draw::Family(family, [&leading, rest].concat())), start)
        };
        if matches!(family, Family::Binomial | Family::Poisson) {
            let last = self.scalar(last)?;
            return Ok(drawn(self, family, &[last]));
        }
        self.within(last, start, &mut |parser, container| match (
            family,
            parser.exprs[container].0.clone(),
        ) {
            (Family::Normal, Expr::Range(ends)) => Ok(drawn(parser, Family::NormalOnRange, &ends)),
            (Family::Normal, Expr::List(values)) if !values.is_empty() => {
                let values = parser.components(container)?;
                Ok(drawn(parser, family, &values))
            }
            (Family::Softmax, Expr::Dict(pairs)) if !pairs.is_empty() => {
                parser.check_outcomes(&pairs)?;
                let (values, scores): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
                let (values, place) =
                    (parser.add(Expr::List(values), start), drawn(parser, family, &scores));
                parser.subscript(values, place, start)
            }
            _ => Err(misuse(parser)),
        })
    }
}
