//! A sweep's results: an array for each output, which groups of points fill in any order.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::output::Pending;
use crate::error::Result;
use crate::query::Column;
use crate::runtime::Monitor;
use crate::value::Value;

/// The values that an output of a joint distribution is the probability of.
pub type Label = Vec<Value>;

/// The outputs at some points, apart from the results.
#[derive(Default)]
pub struct Answers {
    pub points: Vec<usize>,
    /// Each output's label. It is empty unless they are those of a joint distribution.
    pub labels: Vec<Label>,
    /// For each point, each output.
    pub values: Vec<f64>,
}

/// The rows of a joint distribution's columns.
pub fn labels(columns: &[Column], monitor: &Monitor) -> Result<Vec<Label>> {
    /// What a row and each of its values come to, with their copies and the caller's objects.
    const ROW_BYTES: usize = 800;
    const VALUE_BYTES: usize = 140;
    let value = |column: &Column, row: usize| column.values[column.codes[row] as usize].clone();
    let rows = 0..columns.first().map_or(0, |column| column.codes.len());
    let bytes = rows.len() * (ROW_BYTES + VALUE_BYTES * columns.len());
    monitor.reserve(bytes as f64, "an array for each value of the distribution")?;
    Ok(rows.map(|row| columns.iter().map(|column| value(column, row)).collect()).collect())
}

pub struct Results<'a> {
    points: usize,
    is_joint: bool,
    /// By their labels, or else by their numbers.
    outputs: IndexMap<Label, Box<[Pending]>, FxBuildHasher>,
    monitor: &'a Monitor<'a>,
}

impl<'a> Results<'a> {
    pub fn new(points: usize, is_joint: bool, monitor: &'a Monitor) -> Self {
        Self { points, is_joint, outputs: IndexMap::default(), monitor }
    }

    fn reserve(&self, outputs: usize) -> Result<()> {
        self.monitor.reserve(8.0 * self.points as f64 * outputs as f64, "the sweep's results")
    }

    /// The arrays of `count` outputs, which are made if they are new.
    pub fn claim(&mut self, labels: &[Label], count: usize) -> Result<Vec<&mut [Pending]>> {
        if !self.is_joint {
            self.reserve(count - self.outputs.len())?;
            for number in self.outputs.len()..count {
                self.outputs
                    .insert(vec![(number as i64).into()], Box::new_uninit_slice(self.points));
            }
            return Ok(self.outputs.values_mut().map(|output| &mut output[..]).collect());
        }
        self.reserve(labels.iter().filter(|label| !self.outputs.contains_key(*label)).count())?;
        let mut places = Vec::with_capacity(count);
        for label in labels {
            self.monitor.check()?;
            let entry = self.outputs.entry(label.clone());
            places.push(entry.index());
            entry.or_insert_with(|| vec![Pending::zeroed(); self.points].into());
        }
        let mut all: Vec<_> =
            self.outputs.values_mut().map(|output| Some(&mut output[..])).collect();
        Ok(places.into_iter().filter_map(|place| all[place].take()).collect())
    }

    pub fn write(&mut self, answers: &Answers) -> Result<()> {
        let Some(count @ 1..) = answers.values.len().checked_div(answers.points.len()) else {
            return Ok(());
        };
        let mut outputs = self.claim(&answers.labels, count)?;
        for (&point, values) in answers.points.iter().zip(answers.values.chunks(count)) {
            outputs.iter_mut().zip(values).for_each(|(output, &x)| _ = output[point].write(x));
        }
        Ok(())
    }

    /// The labels and the arrays.
    ///
    /// # Safety
    /// Unless they are those of a joint distribution, every output was written at every point.
    pub unsafe fn finish(self) -> Result<(Vec<Label>, Vec<Vec<f64>>)> {
        // SAFETY: a joint distribution's arrays start as zeros, and the caller vouches for the rest.
        let written = |(label, output): (_, Box<[Pending]>)| {
            (label, unsafe { output.assume_init() }.into_vec())
        };
        let (labels, mut outputs): (Vec<_>, Vec<Vec<f64>>) =
            self.outputs.into_iter().map(written).unzip();
        // A point at which a distribution has no mass at all is one of impossible evidence.
        for point in 0..if self.is_joint { self.points } else { 0 } {
            self.monitor.tick(point)?;
            if !outputs.iter().any(|output| output[point] > 0.0) {
                outputs.iter_mut().for_each(|output| output[point] = f64::NAN);
            }
        }
        Ok((labels, outputs))
    }
}
