//! Equations as users give them.

use super::TableSpec;
use crate::error::Result;
use crate::syntax::Tabulated;
use crate::value::Value;

/// Gives a function's results, from the values that each of its inputs can take in any world.
pub type Tabulator<'a> = Box<dyn FnOnce(Vec<Vec<Value>>) -> Result<Tabulated> + 'a>;

/// An equation, as a user gives it.
pub enum Definition<'a> {
    /// An expression of the language.
    Text(String),
    /// A conditional probability table.
    Table(TableSpec),
    /// The names of a function's inputs, and what tabulates it.
    Function(Vec<String>, Tabulator<'a>),
    /// A function's results.
    Results(Tabulated),
}
