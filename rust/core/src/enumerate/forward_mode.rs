//! Derivatives of an enumeration, in forward mode: each weight carries its derivatives along.

use super::Enumeration;
use super::arrangement::Wishes;
use super::sources::Sources;
use crate::context::Context;
use crate::error::Result;
use crate::job::{Cost, Job, Tally};
use crate::value::Value;
use crate::weight::{Tangent, Weight};

/// The derivative of the sum of `seeds` times the tally, by each symbolic probability.
///
/// Sources in the loops carry their derivatives along at little cost, and those in the lanes
/// do not. So there are two runs, each with half of the symbolic sources in the loops.
pub fn derivatives<N: Weight>(
    job: Job,
    cost: Cost,
    seeds: &Tally<N>,
    context: Context,
) -> Result<Vec<(u32, N)>> {
    let Context { options, monitor, .. } = context;
    let mut found = Vec::new();
    for half in 0..2 {
        let sources = Sources::new(job, monitor)?;
        let (mut active, mut count) = (Vec::new(), 0);
        for source in &sources.list {
            count += usize::from(source.rows.is_symbolic());
            active.push(source.rows.is_symbolic() && count % 2 == half);
        }
        if !active.contains(&true) {
            continue;
        }
        let (seconds, backend, is_symbolic) =
            (cost.seconds, options.backend, &|source: usize| active[source]);
        let wishes = Wishes { seconds, backend, is_symbolic, repeats: 1.0 };
        let plan = Enumeration::arranged(job, sources, &wishes, monitor)?;
        let (mut places, mut probabilities) = (Vec::new(), Vec::new());
        for digit in &plan.layout.digits {
            let source = &plan.sources.list[digit.source];
            let tangent = |(p, entry): (N, usize)| match active[digit.source]
                .then(|| &source.rows.values()[entry])
            {
                Some(&Value::Symbolic(place)) => {
                    places.push(place);
                    Tangent::variable(p, places.len() - 1)
                }
                _ => Tangent::constant(p),
            };
            probabilities.push(
                source.probabilities().into_iter().zip(source.entries()).map(tangent).collect(),
            );
        }
        let sums = context.launch::<N, _>(cost.seconds, |machine| {
            plan.run_with(&probabilities, 0..plan.chunks(), machine)
        })?;
        let mut total = Tangent::zero();
        for (sum, seed) in sums.iter().zip(seeds.mass.iter().chain(&seeds.weights)) {
            total.add_product(sum, &Tangent::constant(seed.clone()));
        }
        found.extend(places.into_iter().zip(total.derivatives));
    }
    Ok(found)
}
