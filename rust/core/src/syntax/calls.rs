//! The functions and draws of the language: their names, and what each call becomes.

use super::families::signature;
use super::parser::Parser;
use super::{Draw, Expr, ExprId, Mode, Span, Use};
use crate::error::{Kind, Result, nearest};
use crate::value::{Family, Function, Operator};

/// What a name means where it is called.
#[derive(Clone, Copy)]
enum Callee {
    Unary(Function),
    Round,
    Comb,
    Clip,
    Extreme(Operator),
    Range,
    Draw,
    Family(Family),
    Resample,
}

const CALLEES: &[(&str, Callee)] = &[
    ("abs", Callee::Unary(Function::Abs)),
    ("min", Callee::Extreme(Operator::Min)),
    ("max", Callee::Extreme(Operator::Max)),
    ("clip", Callee::Clip),
    ("round", Callee::Round),
    ("floor", Callee::Unary(Function::Floor)),
    ("ceil", Callee::Unary(Function::Ceil)),
    ("comb", Callee::Comb),
    ("exp", Callee::Unary(Function::Exp)),
    ("log", Callee::Unary(Function::Log)),
    ("sqrt", Callee::Unary(Function::Sqrt)),
    ("logistic", Callee::Unary(Function::Logistic)),
    ("logit", Callee::Unary(Function::Logit)),
    ("normal_cdf", Callee::Unary(Function::NormalCdf)),
    ("range", Callee::Range),
    ("bernoulli", Callee::Draw),
    ("categorical", Callee::Draw),
    ("uniform", Callee::Draw),
    ("binomial", Callee::Family(Family::Binomial)),
    ("poisson", Callee::Family(Family::Poisson)),
    ("normal", Callee::Family(Family::Normal)),
    ("softmax", Callee::Family(Family::Softmax)),
    ("resample", Callee::Resample),
];

/// The names that other languages and libraries use, with ours.
const SYNONYMS: &[(&str, &str)] = &[
    ("expit", "logistic"),
    ("sigmoid", "logistic"),
    ("invlogit", "logistic"),
    ("inv_logit", "logistic"),
    ("plogis", "logistic"),
    ("qlogis", "logit"),
    ("pnorm", "normal_cdf"),
    ("Phi", "normal_cdf"),
    ("ndtr", "normal_cdf"),
    ("ln", "log"),
    ("choose", "comb"),
    ("clamp", "clip"),
];

fn callee(name: &str) -> Option<Callee> {
    CALLEES.iter().find(|(known, _)| *known == name).map(|&(_, callee)| callee)
}

pub(super) fn is_function(name: &str) -> bool {
    callee(name).is_some()
}

/// The names of a function's arguments, if it takes them by name.
pub(super) fn argument_names(name: &str) -> Option<&'static [&'static str]> {
    if let Callee::Family(family) = callee(name)? { Some(signature(family).1) } else { None }
}

impl Parser<'_, '_> {
    /// A call whose name and opening bracket have been taken.
    pub(super) fn call(&mut self, name: &str, span: &Span) -> Result<ExprId> {
        let Some(callee) = callee(name) else {
            let kind = self.unknown_function(name);
            return Err(self.fault(span, kind));
        };
        if matches!(callee, Callee::Draw | Callee::Family(_)) && !self.may_draw {
            return Err(self.fault(span, Kind::DrawInQuery));
        }
        if matches!(callee, Callee::Resample) && self.mode == Mode::Equation {
            return Err(self.fault(span, Kind::ResampleInEquation));
        }
        if let Callee::Family(family) = callee {
            return self.family(family, span.start);
        }
        let ((arguments, _), start) = (self.items(")")?, span.start);
        match (callee, &arguments[..]) {
            (Callee::Unary(function), &[x]) => {
                Ok(self.add(Expr::Call(function, self.scalar(x)?), start))
            }
            (Callee::Round, &[x]) => {
                Ok(self.add(Expr::Call(Function::Round, self.scalar(x)?), start))
            }
            (Callee::Round, [_, _]) => self.reduce(Operator::Round, arguments, start),
            (Callee::Comb, [_, _]) => self.reduce(Operator::Comb, arguments, start),
            (Callee::Extreme(operator), _) => self.reduce(operator, arguments, start),
            (Callee::Clip, &[x, low, high]) => {
                let raised = self.reduce(Operator::Max, vec![x, low], start)?;
                self.reduce(Operator::Min, vec![raised, high], start)
            }
            (Callee::Range, [_] | [_, _] | [_, _, _]) => self.range(&arguments, start),
            (Callee::Draw, &[argument]) => self.draw(name, argument, start),
            (Callee::Resample, [_, ..]) => {
                let arguments = arguments.iter().map(|&a| self.scalar(a)).collect::<Result<_>>()?;
                Ok(self.add(Expr::Draw(start, Draw::Resample(arguments)), start))
            }
            _ => {
                let kind = Kind::ArgumentCount { function: name.into(), count: arguments.len() };
                Err(self.fault(&(start..self.end), kind))
            }
        }
    }

    fn unknown_function(&mut self, name: &str) -> Kind {
        let names = || CALLEES.iter().map(|&(name, _)| name);
        let synonym = SYNONYMS.iter().find(|(other, _)| *other == name).map(|&(_, ours)| ours);
        match synonym.or_else(|| nearest(name, names())) {
            _ if self.is_known(name) => Kind::UnnamedSetting { variable: name.into() },
            _ if name == "do" => Kind::DoNotation,
            Some(near) => Kind::MisspeltFunction { name: name.into(), near },
            None => Kind::UnknownFunction {
                name: name.into(),
                known: names().collect::<Vec<_>>().join(", "),
            },
        }
    }

    pub(super) fn is_known(&mut self, name: &str) -> bool {
        (self.resolve)(name, Use::Read).is_ok()
    }
}
