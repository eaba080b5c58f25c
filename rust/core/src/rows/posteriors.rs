//! A question's answer for each row.

use super::{Batch, LANES, Lanes, Lowered, ON_LANES, Observations, states_of};
use crate::context::Context;
use crate::eliminate::Purpose;
use crate::error::{Kind, Result};
use crate::grid;
use crate::job::Job;
use crate::lower::{Lowering, Term};
use crate::model::Model;
use crate::query::{Column, Question, Request, solve::TINY};
use crate::value::Value;
use crate::weight::Scalar;
use crate::wide::Wide;

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Its numbers are the answer.
    Answered,
    /// It needs a query of its own: to name a fault, to test a coupling, to turn to fractions, or
    /// because its circuit would be too large.
    Left,
    /// It has probability 0.
    Impossible,
}

/// The answers to a question in the distinct rows of some [`Observations`].
#[derive(Default)]
pub struct Posteriors {
    /// For each row, a mean, or a probability for each of the `columns`' rows.
    pub numbers: Vec<f64>,
    /// As in an [`Answer`](crate::Answer).
    pub columns: Vec<Column>,
    /// For each row.
    pub statuses: Vec<Status>,
}

/// How the shares of a tally's cells become numbers.
enum Readout {
    /// The value of each cell. It gives the likeliest value, and the mean's distance from it, so
    /// that the terms of a small difference cancel exactly.
    Centred(Vec<f64>),
    /// The same, but it gives just the mean.
    Mean(Vec<f64>),
    /// It gives the shares of these cells.
    Cells(Vec<usize>),
}

/// How to read one target.
struct Reader {
    readout: Readout,
    /// For each cell, whether it is a fault.
    is_fault: Vec<bool>,
    /// Whether a share matters even if it is too small for a float.
    needs_tiny_weights: bool,
}

impl Question {
    /// The answer given each row. None if every row needs a query of its own, as when the
    /// answer may depend on a coupling that the options do not name.
    pub fn for_rows(
        self,
        model: &Model,
        observations: &Observations,
        context: Context,
    ) -> Result<Option<Posteriors>> {
        let question = self.observing(model, observations.names())?;
        let (lowering, request) =
            match question.lower_coupled(model, &model.parameters, false, context) {
                Err(error) if *error.kind() == Kind::Interrupted => return Err(error),
                // A row's own evidence may well avoid the refusal.
                Err(_) => return Ok(None),
                Ok(lowered) => lowered,
            };
        if question.is_mean() && request.safe_size().is_some() {
            return Ok(None);
        }
        let Some((readers, columns)) = readers(&question, &request, &lowering) else {
            return Ok(None);
        };
        let rows = observations.count();
        let total: usize = readers.iter().map(|reader| reader.readout.width()).sum();
        let width = if question.is_mean() { 2 } else { total };
        context.monitor.reserve(24.0 * rows as f64 * width as f64, "the rows' answers")?;
        let (mut numbers, mut statuses) = (vec![0.0; rows * width], vec![Status::Answered; rows]);

        let (job, states) = (request.job(&lowering), &states_of(observations, &request.columns));
        let mut start = 0;
        for (targets, reader) in job.targets.chunks(1).zip(&readers) {
            let own = reader.readout.width();
            let lowered = Lowered { job: Job { targets, ..job }, states, observations, context };
            lowered.for_each_group(Purpose::Shares, ON_LANES, &mut |group, batch| {
                let (found, verdicts) = match batch.filter(Batch::fits_lanes) {
                    Some(batch) => batch.posteriors(reader)?,
                    None => (Vec::new(), vec![Status::Left; group.rows.len()]),
                };
                for (&row, status) in group.rows.iter().zip(verdicts) {
                    statuses[row as usize] = status.max(statuses[row as usize]);
                }
                for (&row, found) in group.rows.iter().zip(found.chunks(own.max(1))) {
                    let sums = &mut numbers[row as usize * width + start..];
                    sums.iter_mut().zip(found).for_each(|(sum, x)| *sum += x);
                }
                Ok(())
            })?;
            start += if question.is_mean() { 0 } else { own };
        }
        if question.is_mean() {
            let offset = request.offset().map_or(0.0, |offset| float(offset).unwrap_or(f64::NAN));
            numbers = numbers.chunks(2).map(|parts| parts[0] + offset + parts[1]).collect();
            for (mean, status) in numbers.iter().zip(&mut statuses) {
                *status = if mean.is_finite() { *status } else { Status::Left.max(*status) };
            }
        }
        Ok(Some(Posteriors { numbers, columns, statuses }))
    }
}

/// A fault counts as 0, as a row in which it has weight is left.
fn float(value: &Value) -> Option<f64> {
    if value.is_fault() { Some(0.0) } else { value.wide().map(Wide::to_f64) }
}

/// A reader for each target, and the labels of the probabilities that they give. None if a tally
/// is too large, or a mean is of labels.
fn readers(
    question: &Question,
    request: &Request,
    lowering: &Lowering,
) -> Option<(Vec<Reader>, Vec<Column>)> {
    let (mut readers, mut columns) = (Vec::new(), Vec::new());
    let size = |node| lowering.graph.size(node);
    let job = request.job(lowering);
    for (term, target) in request.terms.iter().zip(job.targets) {
        if job.cells(target) > ON_LANES {
            return None;
        }
        // Each labelling term, with the stride of its states among the cells.
        let stride = |term: &Term| grid::stride(&request.cells, term.node(), size).max(1);
        let labels: Vec<_> = match question.is_joint() {
            true => request.by.iter().map(|term| (term, stride(term))).collect(),
            false => vec![(term, 1)],
        };
        let state =
            |&(term, stride): &(&Term, usize), cell: usize| cell / stride % term.values.len();
        let cells = 0..job.cells(target);
        let is_fault =
            |cell| labels.iter().any(|label| label.0.values[state(label, cell)].is_fault());
        let is_fault: Vec<_> = cells.clone().map(is_fault).collect();
        let readout = if question.is_mean() {
            let values = term.values.iter().map(float).collect::<Option<_>>()?;
            let may_cancel = request.terms.len() > 1 || request.offset().is_some();
            if may_cancel { Readout::Centred(values) } else { Readout::Mean(values) }
        } else {
            let defined: Vec<_> = cells.filter(|&cell| !is_fault[cell]).collect();
            columns.extend(labels.iter().map(|label| {
                let codes = defined.iter().map(|&cell| state(label, cell) as u32).collect();
                Column::new(&label.0.values, codes)
            }));
            Readout::Cells(defined)
        };
        let needs_tiny_weights = target.needs_tiny_weights || is_fault.contains(&true);
        readers.push(Reader { readout, is_fault, needs_tiny_weights });
    }
    Some((readers, columns))
}

impl Readout {
    fn width(&self) -> usize {
        if let Self::Cells(cells) = self { cells.len() } else { 2 }
    }
}

impl Reader {
    /// Writes one row's numbers, from the share of each cell.
    #[inline(always)]
    fn read(&self, shares: &[f64], numbers: &mut [f64]) -> Status {
        let mean = |values: &[f64], centre: f64| -> f64 {
            shares.iter().zip(values).map(|(share, value)| share * (value - centre)).sum()
        };
        match &self.readout {
            Readout::Mean(values) => numbers[1] = mean(values, 0.0),
            Readout::Centred(values) => {
                let centre =
                    shares.iter().position(|&share| share > 0.5).map_or(0.0, |k| values[k]);
                numbers.copy_from_slice(&[centre, mean(values, centre)]);
            }
            Readout::Cells(cells) => {
                numbers.iter_mut().zip(cells).for_each(|(x, &k)| *x = shares[k])
            }
        }
        let is_met = |(&is_fault, &share): (&bool, &f64)| is_fault && share > 0.0;
        match self.needs_tiny_weights && self.is_fault.iter().zip(shares).any(is_met) {
            true => Status::Left,
            false => Status::Answered,
        }
    }
}

impl Batch<'_> {
    /// Each row's numbers, and its status.
    fn posteriors(&self, reader: &Reader) -> Result<(Vec<f64>, Vec<Status>)> {
        let (circuit, width) = (&self.circuit, reader.readout.width());
        let may_underflow = circuit.log_least < TINY.ln();
        let work = |rows: &[u32]| {
            let columns = self.group.seen.len();
            let mut lanes = Lanes::<f64, LANES>::new(circuit, &self.floats, columns);
            let mut wide = None;
            let (mut numbers, mut statuses) = (vec![0.0; rows.len() * width], Vec::new());
            let mut shares = vec![0.0; reader.is_fault.len()];
            for tile in rows.chunks(LANES) {
                self.context.monitor.tick(statuses.len() / LANES)?;
                let masses = self.forward(&mut lanes, tile);
                for (lane, (&row, mass)) in tile.iter().zip(masses).enumerate() {
                    let weights =
                        circuit.outputs.iter().map(|&(k, gate)| (k, lanes.value(gate)[lane]));
                    let status = if lanes.is_impossible(lane) {
                        Status::Impossible
                    } else if may_underflow && weights.clone().any(|(_, weight)| weight < TINY) {
                        let wide = wide
                            .get_or_insert_with(|| Lanes::new(circuit, &circuit.entries, columns));
                        self.wide_shares(wide, row, reader, &mut shares)
                    } else if mass == 0.0 {
                        Status::Impossible
                    } else {
                        weights.for_each(|(cell, weight)| shares[cell] = weight / mass);
                        Status::Answered
                    };
                    let own = &mut numbers[statuses.len() * width..][..width];
                    statuses.push(if status == Status::Answered {
                        reader.read(&shares, own)
                    } else {
                        status
                    });
                }
            }
            Ok((numbers, statuses))
        };
        self.share_out(work, |(mut numbers, mut statuses), (more, others)| {
            numbers.extend(more);
            statuses.extend(others);
            (numbers, statuses)
        })
    }

    /// Finds one row's shares with wide exponents.
    fn wide_shares(
        &self,
        lanes: &mut Lanes<Wide, 1>,
        row: u32,
        reader: &Reader,
        shares: &mut [f64],
    ) -> Status {
        let mass = self.forward_wide(lanes, row);
        if mass.is_nothing() {
            return Status::Impossible;
        }
        let mut status = Status::Answered;
        for &(cell, gate) in &self.circuit.outputs {
            let [weight] = *lanes.value(gate);
            shares[cell] = (weight / mass).to_f64();
            if reader.needs_tiny_weights && shares[cell] < TINY && !weight.is_nothing() {
                status = Status::Left;
            }
        }
        status
    }
}
