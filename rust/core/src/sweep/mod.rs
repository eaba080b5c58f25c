//! Sweeps: one question at many parameter values.
//!
//! The question is [recorded](recording) at one point, and the recording is run on lanes of
//! points. Those at which one of its guards comes out otherwise are grouped by the guards
//! that they fail, and each group gets a recording of its own.

mod elementary;
mod lanes;
mod output;
mod points;
mod program;
mod recording;
mod runner;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use output::Pending;
pub use points::Points;
use points::Subset;
use program::Program;
pub use recording::Contrast;
use recording::Recording;
use runner::Runner;

use crate::context::Context;
use crate::error::{Class, Kind, Result};
use crate::limits;
use crate::model::Model;
use crate::options::Method;
use crate::query::Question;
use crate::value::Value;

/// Points are grouped this many at a time, which bounds the working memory.
const BATCH: usize = 1 << 21;

/// Points in one thread's task.
const TASK: usize = 1 << 13;

/// Seconds for one operand of one operation at one point.
const OPERAND: f64 = 0.15e-9;

/// The answer to a question at each of some points.
pub struct Swept {
    /// Each output at every point. It is NaN where its evidence is impossible.
    pub outputs: Vec<Vec<f64>>,
    /// For a joint distribution, the values that each output is the probability of.
    pub labels: Vec<Vec<Value>>,
    /// The engine that wrote the first recording.
    pub method: Method,
}

struct Sweep<'a> {
    question: &'a Question,
    model: &'a Model,
    points: &'a Points<'a>,
    swept: Vec<usize>,
    /// The greatest size of each parameter.
    largest: Vec<f64>,
    contrasts: Option<&'a [Contrast]>,
    context: Context<'a>,
    /// By the output's number, or by its values.
    outputs: IndexMap<Vec<Value>, Box<[Pending]>, FxBuildHasher>,
    method: Option<Method>,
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
        let swept = points.names.iter().map(|name| model.parameter(name)).collect::<Result<_>>()?;
        // As whole numbers, the bits of sizes keep their order, and NaN comes above infinity.
        let largest = |values: &&[f64]| {
            context.options.backend.vectorise(
                #[inline(always)]
                || values.iter().map(|x| x.abs().to_bits()).max(),
            )
        };
        let largest: Vec<_> = points
            .values
            .iter()
            .map(|values| largest(values).map_or(f64::NAN, f64::from_bits))
            .collect();
        for (name, largest) in points.names.iter().zip(&largest) {
            if !largest.is_finite() {
                return Err(Kind::NothingToSweep { name: name.clone() }.into());
            }
        }
        let context = Context { distributed: None, ..context };
        let mut sweep = Sweep {
            question: self,
            model,
            points,
            swept,
            largest,
            contrasts,
            context,
            outputs: IndexMap::default(),
            method: None,
        };
        sweep.reserve(1)?;
        let mut first = None;
        for start in (0..points.count()).step_by(BATCH) {
            let batch = Subset::Run(start..points.count().min(start + BATCH));
            if first.is_none() {
                first = Some(sweep.record(&batch)?);
            }
            let mut groups = sweep.run(first.as_ref().expect("it was just recorded"), &batch)?;
            while let Some(group) = groups.pop() {
                let group = Subset::Listed(&group);
                let recording = sweep.record(&group)?;
                groups.extend(sweep.run(&recording, &group)?);
            }
        }
        // SAFETY: each point has been in a group whose recording held there. That wrote every
        // output, or in a joint distribution every output that does not stay 0.
        let written = |(label, output): (_, Box<[Pending]>)| {
            (label, unsafe { output.assume_init() }.into_vec())
        };
        let (labels, mut outputs): (Vec<_>, Vec<_>) =
            sweep.outputs.into_iter().map(written).unzip();
        if self.is_joint() {
            mark_impossible(&mut outputs);
        }
        Ok(Swept { outputs, labels, method: sweep.method.unwrap_or(Method::Eliminate) })
    }
}

/// A point at which a distribution has no mass at all is one of impossible evidence.
fn mark_impossible(outputs: &mut [Vec<f64>]) {
    for point in 0..outputs.first().map_or(0, Vec::len) {
        if !outputs.iter().any(|output| output[point] > 0.0) {
            outputs.iter_mut().for_each(|output| output[point] = f64::NAN);
        }
    }
}

impl Sweep<'_> {
    /// Refuses results that would not fit in memory.
    fn reserve(&self, outputs: usize) -> Result<()> {
        let bytes = 8.0
            * self.points.count() as f64
            * outputs.max(self.contrasts.map_or(0, <[_]>::len)) as f64;
        if bytes <= self.context.result_memory(bytes) {
            return Ok(());
        }
        Err(Kind::ResultsTooLarge { points: self.points.count(), bytes }.into())
    }

    /// Records at the middle point, so that steps along one axis halve the points left.
    fn record(&mut self, subset: &Subset) -> Result<(Recording, usize)> {
        let chosen = subset.get(subset.len() / 2);
        let point: Vec<_> =
            (0..self.swept.len()).map(|parameter| self.points.value(parameter, chosen)).collect();
        let recording = Recording::new(
            self.question,
            self.model,
            &self.swept,
            &point,
            self.contrasts,
            self.context,
        );
        let recording = recording.map_err(|error| {
            if error.class() == Class::Model {
                error.at(self.points.describe(chosen))
            } else {
                error
            }
        })?;
        self.method.get_or_insert(recording.method);
        Ok((recording, chosen))
    }

    /// The place among the results of each of a recording's outputs.
    fn claim(&mut self, recording: &Recording) -> Result<Vec<usize>> {
        let label = |output: usize| match &recording.columns[..] {
            [] => vec![Value::from(output as i64)],
            columns => columns
                .iter()
                .map(|column| column.values[column.codes[output] as usize].clone())
                .collect(),
        };
        let labels: Vec<_> = (0..recording.outputs.len()).map(label).collect();
        self.reserve(
            self.outputs.len()
                + labels.iter().filter(|label| !self.outputs.contains_key(*label)).count(),
        )?;
        let (count, is_joint) = (self.points.count(), self.question.is_joint());
        let place = |label| {
            let entry = self.outputs.entry(label);
            let place = entry.index();
            entry.or_insert_with(|| {
                if is_joint {
                    vec![Pending::zeroed(); count].into()
                } else {
                    Box::new_uninit_slice(count)
                }
            });
            place
        };
        Ok(labels.into_iter().map(place).collect())
    }

    /// Answers at the points of `subset` where the recording holds, and groups the rest.
    fn run(
        &mut self,
        (recording, chosen): &(Recording, usize),
        subset: &Subset,
    ) -> Result<Vec<Vec<usize>>> {
        let places = self.claim(recording)?;
        let program = Program::new(recording, &self.largest);
        let runner =
            Runner::new(self.points, &program, recording, subset.len(), *chosen, self.context);
        let seconds = OPERAND * runner.length() as f64;
        if seconds * self.points.count() as f64 > limits::SECONDS {
            return Err(Kind::SweepTooLong { points: self.points.count(), seconds }.into());
        }
        // Each task gets the stretch of every output that its points lie in.
        let mut all: Vec<_> =
            self.outputs.values_mut().map(|output| Some(&mut output[..])).collect();
        let mut rests: Vec<_> = places.iter().filter_map(|&place| all[place].take()).collect();
        let (mut tasks, mut offset) = (Vec::new(), 0);
        for start in (0..subset.len()).step_by(TASK) {
            let part = subset.part(start, TASK);
            let end = part.get(part.len() - 1) + 1;
            let stretches: Vec<_> =
                rests.iter_mut().filter_map(|rest| rest.split_off_mut(..end - offset)).collect();
            tasks.push((part, std::mem::replace(&mut offset, end), stretches));
        }
        let task = |(part, offset, mut stretches): (Subset, usize, Vec<&mut [Pending]>)| {
            let left = runner.run(&part, offset, &mut stretches, seconds);
            output::flush();
            left
        };
        let left: Vec<Result<Vec<_>>> = self.context.monitor.run(
            self.context.options.threads,
            seconds * subset.len() as f64,
            |parallel| {
                Ok(if parallel {
                    tasks.into_par_iter().map(task).collect()
                } else {
                    tasks.into_iter().map(task).collect()
                })
            },
        )?;
        let mut groups = IndexMap::<u64, Vec<usize>, FxBuildHasher>::default();
        for points in left {
            points?
                .into_iter()
                .for_each(|(signature, point)| groups.entry(signature).or_default().push(point));
        }
        Ok(groups.into_values().rev().collect())
    }
}
