//! Refusals, as data: what is wrong, where, and with which value.
//!
//! `kinds.rs` holds every message. Code that meets a refusal on its way up adds what it knows
//! of the place, and the text is put together only when it is shown.

mod excerpt;
mod fields;
mod kinds;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use excerpt::Excerpt;
pub use fields::{Listing, Magnitude, Name};
pub(crate) use fields::{listing, nearest};
pub use kinds::Kind;

use crate::literal::Literal;

/// A result, or a refusal.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The families of refusal. The bindings raise a Python class for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A fault in the equations or in their file.
    Model,
    /// A fault in a query or in its options.
    Query,
    /// The evidence has probability 0.
    ImpossibleEvidence,
    /// The answer depends on how a table's rows are coupled across worlds.
    NotIdentified,
    /// The job is past one of the [`limits`](crate::limits).
    TooLarge,
    /// The caller's observer asked to stop, or its callback failed.
    Interrupted,
}

/// A part of a model or of a question in which a refusal arose.
#[derive(Clone, Debug, PartialEq)]
pub enum Within {
    /// The equation of this variable.
    Equation(Name),
    /// The definition of this variable or parameter, before it is read as an equation.
    Definition(Name),
    /// The row of a table for these values of its parents.
    Row(Literal),
    /// The evidence.
    Evidence,
    /// A role of a report: x, y or w.
    Role(&'static str),
    /// A point of a sweep, or one value of a column.
    Point(Vec<(Name, Literal)>),
}

/// Why there is no answer. It is boxed, so that a result is no larger than a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq)]
struct Parts {
    class: Class,
    kind: Kind,
    /// The innermost first.
    within: Vec<Within>,
    excerpt: Option<Excerpt>,
    inputs: Vec<(Name, Literal)>,
}

impl From<Kind> for Error {
    #[cold]
    fn from(kind: Kind) -> Self {
        let class = kind.class();
        Self(Box::new(Parts { class, kind, within: Vec::new(), excerpt: None, inputs: Vec::new() }))
    }
}

impl Error {
    /// Its family.
    pub fn class(&self) -> Class {
        self.0.class
    }

    /// What is wrong.
    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// The variable in whose equation it arose, or else the one that it is about.
    pub fn variable(&self) -> Option<&str> {
        let owner = self.0.within.iter().find_map(|part| match part {
            Within::Equation(name) | Within::Definition(name) => Some(name),
            _ => None,
        });
        owner.or(self.0.kind.variable()).map(|name| &name.0[..])
    }

    /// The expression at fault, and the bytes of it that are to blame.
    pub fn source_span(&self) -> Option<(&str, Range<usize>)> {
        self.0.excerpt.as_ref().map(|excerpt| (&excerpt.text[..], excerpt.span.clone()))
    }

    /// The same refusal, known to have arisen within `part`.
    pub fn at(mut self, part: Within) -> Self {
        self.0.within.push(part);
        self
    }

    /// The same fault, laid on the model or on the query. Other classes stay as they are.
    pub fn blaming(mut self, class: Class) -> Self {
        if matches!(self.0.class, Class::Model | Class::Query) {
            self.0.class = class;
        }
        self
    }

    /// The same refusal, pointing at some bytes of `text`.
    pub(crate) fn pointing(mut self, text: Arc<str>, span: Range<usize>) -> Self {
        self.0.excerpt = Some(Excerpt { text, span });
        self
    }

    /// The same fault, with the values of the variables that were read.
    pub(crate) fn with_inputs(mut self, inputs: Vec<(Name, Literal)>) -> Self {
        self.0.inputs = inputs;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs = |pairs: &[(Name, Literal)], verb: &str| {
            listing(pairs.iter().map(|(name, value)| format!("{name} {verb} {value}")))
        };
        for part in self.0.within.iter().rev() {
            match part {
                Within::Equation(name) => write!(f, "in the equation of {name}: "),
                Within::Definition(name) => write!(f, "in the definition of {name}: "),
                Within::Row(key) => write!(f, "the row for {key}: "),
                Within::Evidence => write!(f, "in the evidence: "),
                Within::Role(role) => write!(f, "in {role}: "),
                Within::Point(point) => write!(f, "at {}: ", pairs(point, "=")),
            }?;
        }
        write!(f, "{}", self.0.kind)?;
        if !self.0.inputs.is_empty() {
            write!(f, ", where {}", pairs(&self.0.inputs, "is"))?;
        }
        self.0.excerpt.as_ref().map_or(Ok(()), |excerpt| write!(f, "\n{excerpt}"))
    }
}

impl std::error::Error for Error {}

// A fault is a value, and values are keys. No fault holds a NaN.
impl Eq for Error {}

impl Hash for Error {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let span = self.source_span().map(|(_, span)| span);
        (std::mem::discriminant(self.kind()), self.variable(), span).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Run it with `UPDATE_EXPECT=1` after adding a kind, and read the change.
    #[test]
    fn every_kind_has_its_message() {
        let line = |kind: Kind| format!("{:?} {}: {kind}\n", kind.class(), kind.name());
        let all: String = Kind::examples().into_iter().map(line).collect();
        expect_test::expect_file!["messages.txt"].assert_eq(&all);
    }

    #[test]
    fn a_refusal_says_where_from_the_outside_in() {
        let error = Error::from(Kind::DivisionByZero)
            .pointing("2 + p / X".into(), 4..9)
            .with_inputs(vec![("X".into(), Literal::Whole(0.into()))])
            .at(Within::Equation("Y".into()))
            .at(Within::Point(vec![("p".into(), Literal::Decimal(0.5))]));
        let said = "at p = 0.5: in the equation of Y: division by zero, where X is 0";
        assert_eq!(error.to_string(), format!("{said}\n    2 + p / X\n        ^^^^^"));
        assert_eq!((error.variable(), error.class()), (Some("Y"), Class::Model));
    }
}
