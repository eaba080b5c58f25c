//! Exact counterfactuals for finite structural causal models.
//!
//! ```text
//! text ─syntax→ model ─lower→ graph ─planner→ enumerate | eliminate ─query→ numbers
//! ```
//!
//! ```
//! use exactscm_core::{Definition, Model, Monitor, Numbers, Options, Question, Context};
//!
//! let monitor = Monitor::silent();
//! let equations = [("X", "bernoulli(0.5)"), ("Y", "bernoulli(0.25 + 0.5*X)")];
//! let equations = equations.map(|(name, text)| (name.into(), Definition::Text(text.into())));
//! let model = Model::new(vec![], vec![], equations.into(), &monitor)?;
//!
//! let necessity = Question::mean(&model, "Y(X=0) == 0", true, vec![], Some("X and Y"))?;
//! let context = Context { options: &Options::default(), monitor: &monitor, distributed: None };
//! assert_eq!(necessity.answer(&model, context)?.numbers, Numbers::Floats(vec![2.0 / 3.0]));
//! # Ok::<(), exactscm_core::Error>(())
//! ```

#![warn(missing_docs)]

#[cfg(test)]
mod bench;
pub mod bounds;
mod build;
mod circuit;
mod context;
mod couple;
mod distribute;
mod eliminate;
mod enumerate;
mod error;
mod gradient;
mod graph;
mod grid;
mod index;
mod interpret;
mod job;
pub mod limits;
mod literal;
mod lower;
mod model;
mod options;
mod planner;
mod query;
mod rows;
mod runtime;
mod sample;
mod simd;
mod stack;
mod sweep;
mod syntax;
mod value;
mod weight;
mod wide;

pub use context::Context;
pub use dashu_int::{IBig, UBig};
pub use dashu_ratio::RBig;
pub use distribute::{Dispatch, Distributed, Packet, Role};
pub use error::{Class, Error, Kind, Listing, Magnitude, Name, Result, Within};
pub use exactscm_formats::Format;
pub use gradient::{Border, Gradient};
pub use interpret::{evaluate, interpret};
pub use job::Cost;
pub use literal::Literal;
pub use model::{Definition, Estimand, Model, Probability, RowSpec, Switch, TableSpec, Tabulator};
pub use options::{Coupling, Couplings, Method, Options};
pub use query::{Answer, Column, Numbers, Question, Roles, Traced};
pub use rows::{Codes, Likelihood, Observations, Posteriors, Status};
pub use runtime::{Counting, Monitor, Observer, default_memory};
pub use sample::sample;
pub use simd::Backend;
pub use sweep::{Contrast, Points, Swept};
pub use syntax::{Expectation, Part, Returned, Tabulated, names_in, quote_name};
pub use value::Value;
pub use value::general::{Operation, Oracle};
