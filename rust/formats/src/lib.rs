//! Readers for BIF, XMLBIF, XDSL and Hugin NET files, and a writer for BIF.
//!
//! A reader knows only its syntax. It hands what it finds to `network` and `table`,
//! which hold the checks and the limits for all formats.
//!
//! ```
//! use exactscm_formats::{Format, read};
//!
//! let text = "variable Coin { type discrete [2] { heads, tails }; }
//!             probability ( Coin ) { table 0.4, 0.6; }";
//! assert_eq!(read(text, Format::Bif)?[0].table, [0.4, 0.6]);
//! # Ok::<(), exactscm_formats::Error>(())
//! ```

#![warn(missing_docs)]

mod bif;
mod error;
mod net;
mod network;
mod scanner;
mod table;
mod xml;

pub use bif::write_bif;
pub use error::Error;

/// A node of a Bayesian network.
#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    /// The name, as the file spells it.
    pub name: String,
    /// The distinct states, in the file's order. There is at least one.
    pub states: Vec<String>,
    /// Indices of other variables, in the order of the table's header.
    pub parents: Vec<usize>,
    /// The first parent runs slowest and the child fastest. The numbers are as
    /// written, and a row is not yet divided by its sum. That is within 0.001 of 1, but
    /// for Hugin's weights.
    pub table: Vec<f64>,
    /// In place of the table, for a noisy-MAX node whose table would be large.
    pub noisy_max: Option<Box<NoisyMax>>,
}

/// Each parent, and the leak, draws a state of the child, which takes the earliest drawn.
#[derive(Debug, Clone, PartialEq)]
pub struct NoisyMax {
    /// For each parent and each of its states, the distribution of its draw.
    pub causes: Vec<Vec<Vec<f64>>>,
    /// The distribution of the leak's draw.
    pub leak: Vec<f64>,
}

/// The syntax of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// The Bayesian Interchange Format.
    Bif,
    /// XMLBIF or XDSL, told apart by the root element.
    Xml,
    /// Hugin's NET language.
    Net,
}

/// The variables of a file, in the order declared. Everything is checked but cycles
/// through two or more variables.
pub fn read(text: &str, format: Format) -> Result<Vec<Variable>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    match format {
        // XMLBIF's root is <BIF>, and such files are often named .bif.
        Format::Bif if text.trim_start().starts_with('<') => xml::read(text),
        Format::Bif => bif::read(text),
        Format::Xml => xml::read(text),
        Format::Net => net::read(text),
    }
    .map_err(|error| error.with_line(text))
}
