//! Values as users see them: in a message, in the text of an equation, and in Python.

use std::fmt;
use std::sync::Arc;

use dashu_int::IBig;
use dashu_ratio::RBig;

/// A value as users see it. It displays as the language writes it.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// A whole number.
    Whole(IBig),
    /// A decimal that a float prints as, or the float nearest to an irrational number.
    Decimal(f64),
    /// Any other rational.
    Fraction(RBig),
    /// A string.
    Label(Arc<str>),
    /// The key of a look-up, or the parents' values in a row of a table.
    Tuple(Vec<Literal>),
    /// The result of a fault.
    Undefined,
}

impl<T: Into<Self>> FromIterator<T> for Literal {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        Self::Tuple(parts.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(n) => write!(f, "{n}"),
            Self::Decimal(x) => write!(f, "{x:?}"),
            Self::Fraction(x) => write!(f, "{x}"),
            Self::Label(text) => {
                f.write_str("\"")?;
                for c in text.chars() {
                    match c {
                        '"' | '\\' => write!(f, "\\{c}")?,
                        _ if c.is_control() => write!(f, "\\x{:02x}", u32::from(c))?,
                        _ => write!(f, "{c}")?,
                    }
                }
                f.write_str("\"")
            }
            Self::Tuple(parts) => {
                let parts: Vec<_> = parts.iter().map(Self::to_string).collect();
                write!(f, "({})", parts.join(", "))
            }
            Self::Undefined => f.write_str("undefined"),
        }
    }
}
