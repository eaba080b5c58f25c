//! Sweeps: one question at many parameter values.
//!
//! The question is [recorded](recording) at one point, and the recording is compiled to a
//! [program] that runs on lanes of points. As in a tracing compiler, each comparison that the
//! recording relied on is a guard. Points that fail are grouped by the guards that they fail,
//! and each group gets a recording of its own. Points for which a recording would cost more
//! than it saves are answered [one by one](pointwise).

mod compile;
mod elementary;
mod exact;
mod lanes;
mod output;
mod points;
mod pointwise;
mod program;
mod recording;
mod results;
mod rounding;
mod runner;
mod schedule;
mod underflow;

use std::sync::OnceLock;

use rayon::prelude::*;

pub use points::Points;
use pointwise::PointCost;
pub use recording::Contrast;
use results::Results;
use schedule::Scheduler;

use crate::context::Context;
use crate::error::{Class, Error, Kind, Result};
use crate::model::Model;
use crate::options::Method;
use crate::query::Question;
use crate::value::Value;

/// So few points repay neither a recording nor an estimate of its cost.
const FEW: f64 = 3.0;

/// The answer to a question at each of some points.
pub struct Swept {
    /// Each output at every point. It is NaN where its evidence is impossible.
    pub outputs: Vec<Vec<f64>>,
    /// For a joint distribution, the values that each output is the probability of.
    pub labels: Vec<Vec<Value>>,
    /// The engine that gave the first answers.
    pub method: Method,
}

/// What every part of a sweep reads.
struct Sweep<'a> {
    question: &'a Question,
    model: &'a Model,
    points: &'a Points<'a>,
    /// For each swept parameter: its number in the model, and its least and greatest values.
    swept: Vec<usize>,
    extremes: Vec<[f64; 2]>,
    contrasts: Option<&'a [Contrast]>,
    context: Context<'a>,
    point: OnceLock<PointCost>,
}

impl Question {
    /// The outputs are the `contrasts` of the answer's numbers, or else those numbers.
    pub fn sweep(
        &self,
        model: &Model,
        points: &Points,
        contrasts: Option<&[Contrast]>,
        context: Context,
    ) -> Result<Swept> {
        if context.options.exact {
            return Err(Kind::ExactSweep.into());
        }
        let context = Context { distributed: None, ..context };
        let sweep = Sweep {
            question: self,
            model,
            points,
            swept: points.names.iter().map(|name| model.parameter(name)).collect::<Result<_>>()?,
            extremes: points.extremes(context.options.backend)?,
            contrasts,
            context,
            point: OnceLock::new(),
        };
        let outputs = contrasts.map_or(1, <[_]>::len);
        // The caller keeps a copy of the points with the results.
        let numbers = points.values.iter().map(|values| values.len() as f64).sum::<f64>()
            + points.count() as f64 * outputs as f64;
        context.monitor.reserve(8.0 * numbers, "the sweep's results")?;
        let results = Results::new(points.count(), self.is_joint(), context.monitor);
        Scheduler::new(&sweep, results).answer()
    }
}

impl Sweep<'_> {
    /// Whether a recording is worth thinking of. A distribution always gets one, as that shows
    /// whether its values move.
    fn may_record(&self) -> bool {
        self.points.total > FEW || self.question.is_joint()
    }

    /// The cost of a query at the middle point, which stands for all.
    fn point(&self) -> PointCost {
        let Self { question, model, context, .. } = *self;
        let estimate = || {
            let middle = self.parameters(self.values_at(self.points.count() / 2).ok()?);
            question.with_job(model, &middle, context, |job| PointCost::new(job, context)).ok()
        };
        // A refusal is left to the routes that answer, which know what it means.
        *self.point.get_or_init(|| {
            self.may_record().then(estimate).flatten().unwrap_or(PointCost::UNKNOWN)
        })
    }

    /// The swept parameters at a point, as the decimals that they print as.
    fn values_at(&self, point: usize) -> Result<Vec<Value>> {
        let value = |parameter| Value::from_f64(self.points.value(parameter, point));
        let values: Result<_> = (0..self.swept.len()).map(value).collect();
        values.map_err(|error| error.blaming(Class::Query))
    }

    /// All of the model's parameters, with these values for the swept ones.
    fn parameters(&self, values: Vec<Value>) -> Vec<Value> {
        let mut parameters = self.model.parameters.clone();
        self.swept.iter().zip(values).for_each(|(&number, value)| parameters[number] = value);
        parameters
    }

    /// What each output is, for an answer of so many numbers.
    fn contrasts(&self, numbers: usize) -> impl Iterator<Item = Contrast> {
        let lone = (0..if self.contrasts.is_some() { 0 } else { numbers }).map(|k| (k, None));
        self.contrasts.into_iter().flatten().copied().chain(lone)
    }

    /// Makes a fault in the model say at which point it arose.
    fn locate(&self, error: Error, point: usize) -> Error {
        if error.class() == Class::Model { error.at(self.points.describe(point)) } else { error }
    }

    /// Whether each core can hold `bytes` at once.
    fn fits_on_every_core(&self, bytes: f64) -> bool {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let options = self.context.options;
        (bytes < 1e6 && options.memory.is_none()) || {
            let all = 2.0 * bytes * options.threads.unwrap_or_else(cores) as f64;
            all <= self.context.memory(all)
        }
    }

    /// Does each task, on all cores if they take long enough in all and `bytes` fit on each.
    fn each<T: Send, R: Send>(
        &self,
        tasks: Vec<T>,
        seconds: f64,
        bytes: f64,
        work: impl Fn(T) -> Result<R> + Send + Sync,
    ) -> Result<Vec<R>> {
        let is_shared = tasks.len() > 1 && self.fits_on_every_core(bytes);
        let threads = if is_shared { self.context.options.threads } else { Some(1) };
        self.context.monitor.run(threads, seconds, |parallel| {
            if !parallel {
                return tasks.into_iter().map(work).collect();
            }
            // The refusal is that of the first task that has one, whichever ends first.
            let done: Vec<_> = tasks.into_par_iter().with_max_len(64).map(work).collect();
            done.into_iter().collect()
        })
    }
}
