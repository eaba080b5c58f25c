//! Whether an answer depends on how a table's rows are coupled across worlds.
//!
//! It cannot where no term reads a table twice. Otherwise the answer is a ratio N / D, and both
//! are linear in each table's coupling. With N₀ and D₀ their values under the independent
//! coupling, the answer is the same under all couplings exactly if N·D₀ − N₀·D is zero as a
//! polynomial. That is tested at a random coupling, modulo a random prime, so it needs no
//! tolerance.
//!
//! A difference proves dependence. Agreement is wrong with a chance below (n + b) / 2⁶², where
//! the query reads n draws and b is the binary digits of a coefficient of that polynomial.

use crate::context::Context;
use crate::couple::{self, Coupled, Tables};
use crate::error::{Class, Error, Kind, Result, listing};
use crate::graph::{Draw, Graph, Node, NodeId, Noise, Rows};
use crate::job::{Job, Tally, Target};
use crate::model::Model;
use crate::options::{Coupling, Options};
use crate::planner::Plan;
use crate::value::{Residue, Value};

/// The test may take this many seconds, and so many times those of the query itself. Both are
/// counted as if in floats.
const ALLOWANCE: (f64, f64) = (1.0, 10.0);

/// From a job's tallies, the numbers that must not depend on the coupling.
pub(super) type Numbers<'a> = dyn Fn(&[Tally<Residue>]) -> Result<Vec<Residue>> + 'a;

/// The job under the coupling that the options name, or None if it stands as it is.
///
/// Where they name none, it is refused unless all couplings agree. The independent one then
/// serves, because evidence that is possible under any is possible under it.
pub(super) fn settle(
    model: &Model,
    job: Job,
    numbers: &Numbers,
    context: Context,
) -> Result<Option<Coupled>> {
    if context.options.coupling == Some(Coupling::Monotone) {
        return Ok(None);
    }
    let tables = couple::crossed(model, job, context.monitor)?;
    if tables.is_empty() {
        return Ok(None);
    }
    // A worker is only given a query that its coordinator has tested.
    let is_worker = context.distributed.is_some_and(|link| link.is_worker());
    if context.options.coupling.is_some() || is_worker {
        return Coupled::independent(model, job, &tables, context.monitor).map(Some);
    }
    match test(model, job, &tables, numbers, context) {
        Ok(Verdict::Free(independent)) => Ok(Some(*independent)),
        Ok(Verdict::Depends) => Err(not_identified(model, &tables, true)),
        Err(error) if error.class() != Class::TooLarge => Err(error),
        Ok(Verdict::TooCostly) | Err(_) => Err(not_identified(model, &tables, false)),
    }
}

enum Verdict {
    /// With the job under the independent coupling.
    Free(Box<Coupled>),
    Depends,
    TooCostly,
}

fn test(
    model: &Model,
    job: Job,
    tables: &Tables,
    numbers: &Numbers,
    context: Context,
) -> Result<Verdict> {
    // Only the thread that records a sweep can read its symbolic probabilities.
    let is_symbolic = job.graph.draws(&job.nodes()).iter().any(|(_, draw)| draw.rows.is_symbolic());
    let threads = if is_symbolic { Some(1) } else { context.options.threads };
    let options = Options { method: None, threads, ..context.options.clone() };
    let context = Context { options: &options, distributed: None, ..context };

    let seconds = |job: Job| Ok::<_, Error>(Plan::new::<f64>(job, context)?.summary().1.seconds);
    let is_costly = |coupled: &Coupled| {
        let needed = seconds(coupled.job())?;
        Ok::<_, Error>(needed > ALLOWANCE.0 && needed > ALLOWANCE.0 + ALLOWANCE.1 * seconds(job)?)
    };
    let run =
        |coupled: &Coupled| numbers(&Plan::new::<Residue>(coupled.job(), context)?.run(context)?);
    let independent = Coupled::independent(model, job, tables, context.monitor)?;
    if is_costly(&independent)? {
        return Ok(Verdict::TooCostly);
    }
    let random = Coupled::random(model, job, tables, context.monitor)?;
    Ok(match is_costly(&random)? {
        true => Verdict::TooCostly,
        false if run(&random)? == run(&independent)? => Verdict::Free(independent.into()),
        false => Verdict::Depends,
    })
}

fn not_identified(model: &Model, tables: &Tables, is_certain: bool) -> Error {
    let tables = listing(tables.iter().map(|&var| model.name(var)));
    Kind::DependsOnCoupling { tables, is_certain }.into()
}

/// A graph from which to sample some nodes together, and those nodes in it.
///
/// Their joint distribution may be far too large to compare. So each node gets a coin with a
/// random chance for each of its states, and the test is on the chance that all the coins show
/// 1. That is a polynomial whose coefficients are the joint distribution.
pub(crate) fn for_sampling(
    model: &Model,
    mut graph: Graph,
    nodes: Vec<NodeId>,
    context: Context,
) -> Result<(Graph, Vec<NodeId>)> {
    let tables = couple::repeated(model, &graph, &graph.ancestors(nodes.iter().copied()));
    if tables.is_empty() {
        return Ok((graph, nodes));
    }
    let mut distinct = nodes.clone();
    distinct.sort_unstable();
    distinct.dedup();
    if context.options.coupling.is_none() {
        // The coins' noises belong to no variable of the model.
        let (variable, mut all) = (model.variables.next_key(), None);
        for (number, &node) in distinct.iter().enumerate() {
            let coin = coin(&mut graph, node, Noise { variable, number });
            all = Some(all.map_or(coin, |earlier| couple::both(&mut graph, earlier, coin)));
        }
        let node = all.expect("a node reads the table");
        let targets = &[Target { node, wanted: vec![false, true], needs_tiny_weights: false }];
        let job = Job { graph: &graph, evidence: &[], switches: &[], by: &[], targets };
        let chance =
            |tallies: &[Tally<Residue>]| Ok(vec![tallies[0].weights[1] / tallies[0].mass[0]]);
        settle(model, job, &chance, context)?;
    }
    if context.options.coupling != Some(Coupling::Independent) {
        return Ok((graph, nodes));
    }
    let job = Job { graph: &graph, evidence: &[], switches: &[], by: &distinct, targets: &[] };
    let tables = tables.into_iter().map(|(var, _)| var).collect();
    let (graph, renamed) = Coupled::independent(model, job, &tables, context.monitor)?.into_parts();
    let rename = |node| renamed[distinct.partition_point(|&other| other < node)];
    Ok((graph, nodes.into_iter().map(rename).collect()))
}

/// A coin whose chance is a random residue for each state of `node`.
fn coin(graph: &mut Graph, node: NodeId, noise: Noise) -> NodeId {
    let row = |state| {
        let chance = Residue::arbitrary((noise, state));
        couple::as_probabilities(&[Residue::ONE - chance, chance])
    };
    let values: Vec<Value> = (0..graph.size(node)).flat_map(row).collect();
    let rows = Rows::new(2, values).into();
    graph.add(Node::Draw(Draw { noise, inputs: [node].into_iter().collect(), rows, pick: None }), 2)
}
