//! A question answered with its parameters as symbols, as a straight-line program.

use super::{Question, solve};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::limits;
use crate::model::Model;
use crate::options::{Method, Options};
use crate::value::Value;
use crate::value::general::{self, Operation, Oracle};
use crate::weight::Scalar;
use crate::weight::formal::Formal;

/// An answer as places in a program. It holds wherever the oracle's decisions do, no divisor is 0,
/// and no fault has weight.
pub struct Traced {
    /// Means, or probabilities.
    pub numbers: Vec<u32>,
    /// The mass of the evidence, and then of each group of nested means.
    pub divisors: Vec<u32>,
    /// The weight of each fault, and the variable in whose equation it arose.
    pub faults: Vec<(u32, Option<String>)>,
    /// For a joint distribution, the values of its expressions.
    pub labels: Vec<Value>,
}

impl Question {
    /// The answer, and the steps of its program that the oracle has not seen.
    pub fn trace(
        &self,
        model: &Model,
        oracle: Oracle,
        context: Context,
    ) -> Result<(Traced, Vec<Operation>)> {
        // Elimination writes crossing cuts with `min`. The enumerator needs each order of them.
        let method = context.options.method.or(Some(Method::Eliminate));
        let options = Options { exact: true, method, threads: Some(1), ..context.options.clone() };
        let context = Context { options: &options, distributed: None, ..context };
        general::record(&model.parameters, limits::CLOSED_FORM, oracle, |parameters| {
            let (lowering, request) = self.lower_coupled(model, &parameters, false, context)?;
            let tallies = solve::formally(request.job(&lowering), context)?;
            let reading = self.reading(&request, &lowering, &tallies)?;
            let labels: Vec<_> = reading.columns.into_iter().flat_map(|c| c.values).collect();
            if labels.iter().any(general::holds) {
                let cause = "a sum runs over values that move with a parameter";
                return Err(Kind::NoClosedForm { cause }.into());
            }
            let offset = reading.offset.map_or_else(Formal::nothing, |(offset, _)| offset);
            let fault = |(error, weight): &(Error, Formal)| {
                (weight.place(), error.variable().map(Into::into))
            };
            Ok(Traced {
                numbers: reading.numbers.iter().map(|x| x.plus(&offset).place()).collect(),
                divisors: reading.divisors.iter().map(|(mass, _)| mass.place()).collect(),
                faults: reading.faults.iter().map(fault).collect(),
                labels,
            })
        })
        .map_err(|error| match error.kind() {
            Kind::ProgramTooLong => Kind::ClosedFormTooLong.into(),
            _ => error,
        })
    }
}
