//! Rows of evidence: a posterior for each row of a table, and the likelihood of them all.
//!
//! The question is lowered once, for all rows. Equal rows are merged, and the rest are grouped by
//! their gaps ([`observations`]). Each group gets a circuit, which runs on [`lanes`] of rows, and
//! again with wide exponents for a row that is too unlikely for floats.

mod lanes;
mod likelihood;
mod observations;
mod posteriors;

pub(crate) use lanes::Lanes;
pub use likelihood::Likelihood;
use observations::Group;
pub use observations::{Codes, Observations};
pub use posteriors::{Posteriors, Status};

use crate::circuit::Circuit;
use crate::context::Context;
use crate::eliminate::{Observed, Purpose, compile};
use crate::error::{Kind, Result};
use crate::job::Job;
use crate::limits;
use crate::lower::Term;
use crate::runtime;
use crate::value::Value;
use crate::wide::Wide;

/// The rows that run side by side.
const LANES: usize = 32;

/// The most products in a circuit that runs on lanes. Past that its values leave the cache.
const ON_LANES: usize = 1 << 19;

/// Seconds for one gate or product in one row: on lanes, and with wide exponents.
const LANE_SECONDS: f64 = 0.2e-9;
const WIDE_SECONDS: f64 = 5e-9;

/// The seconds that one thread's task should take, and its fewest rows.
const TASK_SECONDS: f64 = 0.5e-3;
const TASK: usize = 8 * LANES;

/// A circuit, and the rows that it is for.
struct Batch<'a> {
    observations: &'a Observations,
    group: &'a Group,
    circuit: Circuit,
    floats: Vec<f64>,
    context: Context<'a>,
}

/// A question's job, and how the rows observe the nodes that its evidence starts with.
#[derive(Clone, Copy)]
struct Lowered<'a> {
    job: Job<'a>,
    /// For each column, the state of each level.
    states: &'a [Vec<Option<usize>>],
    observations: &'a Observations,
    context: Context<'a>,
}

impl Lowered<'_> {
    /// Visits each group of rows with its circuit, or with None if that has over `most` products.
    /// Patterns of gaps that share a circuit are parted if that circuit is large.
    fn for_each_group(
        &self,
        purpose: Purpose,
        most: usize,
        visit: &mut dyn FnMut(&Group, Option<Batch>) -> Result<()>,
    ) -> Result<()> {
        for group in self.observations.groups() {
            let is_pool = group.is_pool();
            let batch = self.batch(group, purpose, if is_pool { ON_LANES } else { most })?;
            if batch.is_some() || !is_pool {
                visit(group, batch)?;
                continue;
            }
            for part in self.observations.parts(group) {
                visit(&part, self.batch(&part, purpose, most)?)?;
            }
        }
        Ok(())
    }

    fn batch<'b>(
        &'b self,
        group: &'b Group,
        purpose: Purpose,
        most: usize,
    ) -> Result<Option<Batch<'b>>> {
        let Self { job, states, observations, context } = *self;
        let evidence: Vec<_> = group.seen.iter().map(|&(k, _)| job.evidence[k].clone()).collect();
        let observed = |&(k, has_gaps): &(usize, bool)| Observed { states: &states[k], has_gaps };
        let columns: Vec<_> = group.seen.iter().map(observed).collect();
        let (job, size) = (Job { evidence: &evidence, ..job }, (group.rows.len(), most));
        Ok(compile(job, &columns, purpose, size, context.monitor)?.map(|circuit| {
            let floats = circuit.entries.iter().map(|entry| entry.to_f64()).collect();
            Batch { observations, group, circuit, floats, context }
        }))
    }
}

impl Batch<'_> {
    fn fits_lanes(&self) -> bool {
        self.circuit.products.len().max(self.circuit.gates.len()) <= ON_LANES
    }

    /// The masses of up to [`LANES`] rows.
    fn forward(&self, lanes: &mut Lanes<f64, LANES>, rows: &[u32]) -> [f64; LANES] {
        self.context.options.backend.vectorise(
            #[inline(always)]
            || {
                self.observations.unpack(self.group, rows, &mut lanes.registers);
                lanes.forward()
            },
        )
    }

    fn forward_wide(&self, lanes: &mut Lanes<Wide, 1>, row: u32) -> Wide {
        self.observations.unpack(self.group, &[row], &mut lanes.registers);
        lanes.forward()[0]
    }

    /// Does `work` on stretches of the rows, on all cores. The results are merged in a fixed
    /// order, so threads change no bit.
    fn share_out<T: Send>(
        &self,
        work: impl Fn(&[u32]) -> Result<T> + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T> {
        let (Context { options, monitor, .. }, rows) = (self.context, &self.group.rows);
        let Circuit { gates, products, entries, decoders, .. } = &self.circuit;
        let steps = (gates.len() + products.len() + 4 * decoders.len() + LANES) as f64;
        let each = steps * if self.fits_lanes() { LANE_SECONDS } else { WIDE_SECONDS };
        let seconds = each * rows.len() as f64;
        if seconds > limits::SECONDS {
            return Err(Kind::RowsTooLong { rows: rows.len(), seconds: each }.into());
        }
        let bytes = if self.fits_lanes() { size_of::<[f64; LANES]>() } else { size_of::<Wide>() };
        monitor.reserve((gates.len() * bytes) as f64, "the circuit's values")?;
        // A task may have to clear a number for each entry.
        let least = if self.fits_lanes() { TASK.max(entries.len() / 16) } else { 1 };
        let size = ((TASK_SECONDS / each) as usize).next_multiple_of(LANES).max(least);
        let task = |number: u64| {
            let rest = &rows[number as usize * size..];
            let rows = &rest[..size.min(rest.len())];
            monitor.advance(each * rows.len() as f64)?;
            work(rows)
        };
        let tasks = rows.len().div_ceil(size) as u64;
        let threads = if tasks == 1 { Some(1) } else { options.threads };
        monitor.run(threads, seconds, |parallel| {
            runtime::reduce(0..tasks, parallel, monitor, &task, &merge)
        })
    }
}

/// For each column, the state of its term that each level is.
fn states_of(observations: &Observations, terms: &[Term]) -> Vec<Vec<Option<usize>>> {
    let column = |(levels, term): (&[Value], &Term)| {
        let exact: rustc_hash::FxHashMap<_, _> = term.values.iter().zip(0..).collect();
        let is_irrational = term.values.iter().any(|value| matches!(value, Value::Real(_)));
        let rounded = |level| term.values.iter().position(|x| x.matches_key(level) == Ok(true));
        let state =
            |level| exact.get(level).copied().or_else(|| is_irrational.then(|| rounded(level))?);
        levels.iter().map(state).collect()
    };
    observations.levels().zip(terms).map(column).collect()
}
