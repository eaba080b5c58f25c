//! How to run a query.

use std::collections::BTreeMap;

use crate::error::{Class, Error};
use crate::simd::Backend;

/// One of the two engines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Visit every setting of the noise.
    Enumerate,
    /// Sum variables out one at a time.
    Eliminate,
}

/// How the rows of a table share noise across worlds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coupling {
    /// One noise, cut in the order of the variable's states.
    Monotone,
    /// A noise for each row.
    Independent,
    /// A Gumbel noise for each state, added to the logarithm of its probability. The greatest wins.
    Gumbel,
}

/// The couplings that a query names. It is refused if its answer depends on one that it does not.
#[derive(Clone, Debug, Default)]
pub enum Couplings {
    /// None.
    #[default]
    Unnamed,
    /// One for every table.
    All(Coupling),
    /// One for each of some tables, by name.
    ByTable(BTreeMap<String, Coupling>),
}

impl Couplings {
    pub(crate) fn of(&self, table: &str) -> Option<Coupling> {
        match self {
            Self::Unnamed => None,
            Self::All(coupling) => Some(*coupling),
            Self::ByTable(named) => named.get(table).copied(),
        }
    }

    /// Whether every table is named to be monotone.
    pub(crate) fn is_monotone(&self) -> bool {
        matches!(self, Self::All(Coupling::Monotone))
    }
}

/// The options of a query. `None` leaves the choice to the core.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Fractions instead of floats.
    pub exact: bool,
    /// The engine. By default, the cheaper.
    pub method: Option<Method>,
    /// How the rows of tables are tied across worlds.
    pub coupling: Couplings,
    /// Whether a sweep gives NaN, and no refusal, at a point where the model is undefined.
    pub undefined_is_nan: bool,
    /// By default, all cores.
    pub threads: Option<usize>,
    /// Bytes for tables. By default, half of what the process may use.
    pub memory: Option<f64>,
    /// The vector instructions.
    pub backend: Backend,
}

impl Options {
    /// Whether a refusal at a sweep's point only means that its outputs are NaN.
    pub(crate) fn gives_nan(&self, error: &Error) -> bool {
        self.undefined_is_nan && error.class() == Class::Model
    }
}
