//! The types of the fields of a [`Kind`](super::Kind), and how each shows in a message.

use std::fmt::{self, Display};

use crate::literal::Literal;

/// The name of a variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(pub String);

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The first few of some items, and a count of the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    shown: Vec<String>,
    more: usize,
}

impl<T: Display> FromIterator<T> for Listing {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter();
        let shown = items.by_ref().take(20).map(|item| item.to_string()).collect();
        let more = match items.size_hint() {
            (least, Some(most)) if least == most => least,
            _ => items.count(),
        };
        Self { shown, more }
    }
}

pub fn listing<T: Display>(items: impl IntoIterator<Item = T>) -> Listing {
    items.into_iter().collect()
}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.shown[..], self.more) {
            ([], _) => f.write_str("none"),
            (shown, 0) => f.write_str(&shown.join(", ")),
            (shown, more) => write!(f, "{} and {more} more", shown.join(", ")),
        }
    }
}

/// A count, by its base-2 logarithm, since it may overflow a float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Magnitude(pub f64);

impl Display for Magnitude {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 < 30.0 { write!(f, "{:.0}", self.0.exp2()) } else { write!(f, "2^{:.0}", self.0) }
    }
}

/// The candidate most like `word`, if any is close.
pub fn nearest<'a>(word: &str, among: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.trim().to_lowercase().chars().take(100).collect::<String>();
    let word = fold(word);
    among
        .map(|other| (strsim::normalized_damerau_levenshtein(&word, &fold(other)), other))
        .filter(|&(likeness, _)| likeness >= 0.5)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, other)| other)
}

/// What a field tells of a refusal, besides its part in the message.
pub trait Field {
    fn value(&self) -> Option<Literal> {
        None
    }

    fn variable(&self) -> Option<&Name> {
        None
    }

    /// For the test of every message.
    #[cfg(test)]
    fn example(field: &'static str) -> Self;
}

/// Implements [`Field`] for a type, from an example and the methods that differ.
macro_rules! field {
    ($type:ty, $example:expr $(, $method:item)?) => {
        impl Field for $type {
            $($method)?

            #[cfg(test)]
            fn example(field: &'static str) -> Self {
                $example(field)
            }
        }
    };
}

field! { Literal, |_| Self::Decimal(1.5), fn value(&self) -> Option<Literal> { Some(self.clone()) } }
field! { String, |name| format!("<{name}>"), fn value(&self) -> Option<Literal> { Some(Literal::Label(self[..].into())) } }
field! { Name, |_| Self::from("Y"), fn variable(&self) -> Option<&Name> { Some(self) } }
field! { &'static str, |name| name }
field! { Listing, |_| listing(["A", "B"]) }
field! { Magnitude, |_| Self(40.0) }
field! { usize, |_| 3 }
field! { f64, |_| 2.5e9 }
field! { bool, |_| true }
