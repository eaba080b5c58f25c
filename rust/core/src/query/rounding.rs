//! What a formula needs to know of a mean besides its float: how far that may be off, and a
//! residue that shows exact ties.

use super::Question;
use crate::context::Context;
use crate::error::Result;
use crate::model::Model;
use crate::planner::Plan;
use crate::value::{Residue, Value};

impl Question {
    /// The size of the numbers that a mean adds up. Its rounding error is in proportion.
    pub fn magnitude(&self, model: &Model, context: Context) -> Result<f64> {
        let (_, request) = self.lower_coupled(model, &model.parameters, false, context)?;
        let size = |value: &Value| value.wide().map_or(0.0, |x| x.to_f64().abs());
        let terms = request.terms[request.checks..].iter();
        let sizes = terms.map(|term| term.values.iter().map(size).fold(0.0, f64::max));
        Ok(sizes.chain(request.offset.iter().map(|offset| size(&offset.value))).sum())
    }

    /// A mean modulo this process's prime, and that prime. Means that algebra shows to be equal
    /// have equal residues, even where they are irrational.
    pub fn residue(&self, model: &Model, context: Context) -> Result<(u64, u64)> {
        let context = Context { distributed: None, ..context };
        let (lowering, request) = self.lower_coupled(model, &model.parameters, false, context)?;
        let tallies = Plan::new::<Residue>(request.job(&lowering), context)?.run(context)?;
        let reading = self.reading::<Residue>(&request, &lowering, &tallies)?;
        Ok((reading.numbers[0].least_whole(), (Residue::ZERO - Residue::ONE).least_whole() + 1))
    }
}
