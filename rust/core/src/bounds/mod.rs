//! What bounds need of the core. The linear programs are built and solved in Python.
//!
//! A *cell* is one row of one variable's table, and a response function gives each cell a
//! state. [`expand`] writes a query as a polynomial in the probabilities of [`Event`]s on
//! cells. [`Responses`] holds a block's response functions, merged as far as some events
//! allow, and prices them.

mod coefficient;
mod compile;
mod expand;
mod responses;

pub use expand::{Expansion, expand};
pub use responses::{Functions, Responses, SparseMatrix};

/// A variable, by its place in the model, and a row of its table.
pub type Cell = (u32, u32);

/// That some cells hold some states: each variable, row and state, sorted.
pub type Event = Vec<(u32, u32, u32)>;
