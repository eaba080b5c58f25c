//! Whether an answer depends on how a table's rows are coupled across worlds.
//!
//! It cannot where no term reads a table twice. Otherwise the answer is a ratio of
//! polynomials in the coupling, and it is computed under three: monotone, independent, and
//! an irregular one. If it depends on the coupling at all, those differ, barring coincidence.

use rustc_hash::{FxHashMap, FxHashSet};

use super::reading::{Column, Reading};
use super::request::Request;
use crate::error::{Error, Kind, listing};
use crate::graph::{NodeId, noise};
use crate::job::Job;
use crate::lower::Lowering;
use crate::model::Model;
use crate::syntax::VarId;
use crate::value::Value;
use crate::weight::Scalar;
use crate::wide::Wide;

/// The tables that have copies in several worlds among `nodes`.
pub(crate) fn crossed_among(lowering: &Lowering, nodes: &[NodeId]) -> FxHashSet<VarId> {
    let draws = lowering.graph.draws(nodes);
    let repeated = noise::by_noise(&draws)
        .filter(|copies| copies.len() > 1)
        .map(|copies| copies[0].1.noise.variable);
    repeated.filter(|&var| lowering.model.variables[var].is_table()).collect()
}

/// The tables that some one term of the request reads in several worlds.
pub(crate) fn crossed(lowering: &Lowering, request: &Request) -> FxHashSet<VarId> {
    let job = request.job(lowering);
    let all = crossed_among(lowering, &job.nodes());
    if all.is_empty() || job.targets.len() == 1 {
        return all;
    }
    job.targets
        .chunks(1)
        .flat_map(|targets| crossed_among(lowering, &Job { targets, ..job }.nodes()))
        .collect()
}

pub(crate) fn not_identified(model: &Model, tables: &FxHashSet<VarId>, is_certain: bool) -> Error {
    let mut tables: Vec<_> = tables.iter().copied().collect();
    tables.sort_unstable();
    let tables = listing(tables.into_iter().map(|var| model.name(var)));
    Kind::DependsOnCoupling { tables, is_certain }.into()
}

/// How much cancellation there can be in a request's numbers: 0 where nothing is negative.
pub(super) fn cancellation(request: &Request) -> Wide {
    let numbers =
        || request.terms.iter().flat_map(|term| term.values.iter()).filter_map(Value::wide);
    let larger = |a: Wide, b: Wide| if (b.abs() - a).signed() > 0.0 { b.abs() } else { a };
    if numbers().any(|x| x.signed() < 0.0) {
        numbers().fold(Wide::default(), larger)
    } else {
        Wide::default()
    }
}

/// Whether two readings of one question agree. They may list their cells in different orders.
pub(super) fn agree<S: Scalar>(
    a: &Reading<S>,
    b: &Reading<S>,
    same: impl Fn(&S, &S) -> bool,
) -> bool {
    let (a, b, nothing) = (labelled(a), labelled(b), &S::nothing());
    let within = |a: &FxHashMap<_, &S>, b: &FxHashMap<_, &S>| {
        a.iter().all(|(label, x)| same(x, b.get(label).unwrap_or(&nothing)))
    };
    within(&a, &b) && within(&b, &a)
}

fn labelled<S>(reading: &Reading<S>) -> FxHashMap<(usize, Vec<&Value>), &S> {
    let Reading { numbers, columns, .. } = reading;
    let value = |column: &'_ Column, row: usize| column.codes[row] as usize;
    let labels: Vec<(usize, Vec<&Value>)> = if columns.is_empty() {
        (0..numbers.len()).map(|row| (row, Vec::new())).collect()
    } else if columns.iter().all(|column| column.codes.len() == numbers.len()) {
        (0..numbers.len())
            .map(|row| {
                (0, columns.iter().map(|column| &column.values[value(column, row)]).collect())
            })
            .collect()
    } else {
        columns
            .iter()
            .enumerate()
            .flat_map(|(k, column)| column.values.iter().map(move |value| (k, vec![value])))
            .collect()
    };
    labels.into_iter().zip(numbers).collect()
}
