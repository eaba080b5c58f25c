//! Running a program over points, and sorting out those that it cannot answer.

use std::borrow::Cow;
use std::sync::Mutex;

use super::lanes::{Routine, TILE, Workspace};
use super::output::{self, Pending};
use super::points::{Points, Subset, spread};
use super::program::{Dependence, Id, Operation, Program};
use super::recording::Recording;
use super::results::Answers;
use crate::context::Context;
use crate::error::Result;

/// The most bytes kept of what depends on one axis of a grid alone.
const HOISTED: f64 = 256e6;

/// A point that was not answered. It comes with its signature if it fails a guard, and with
/// none if it needs a query of its own.
pub type Left = (Option<u64>, usize);

/// Where answers go.
pub enum Destination<'a> {
    /// A stretch of each output's array, which starts at the point `offset`.
    Results {
        offset: usize,
        stretches: Vec<&'a mut [Pending]>,
    },
    Apart(&'a mut Answers),
}

impl Destination<'_> {
    #[inline]
    fn write(&mut self, point: usize, values: impl Iterator<Item = f64>) {
        match self {
            Self::Results { offset, stretches } => {
                let outputs = stretches.iter_mut().zip(values);
                outputs.for_each(|(output, x)| _ = output[point - *offset].write(x));
            }
            Self::Apart(answers) => {
                answers.points.push(point);
                answers.values.extend(values);
            }
        }
    }
}

/// A function of one parameter at each of its values, and the points for which each lasts.
type Table<'a> = (Cow<'a, [f64]>, usize);

/// A program, with all that depends on fewer than two parameters hoisted out of its loop.
pub struct Runner<'a> {
    points: &'a Points<'a>,
    pub recording: &'a Recording,
    routine: Routine<'a>,
    /// One for each input of the routine.
    tables: Vec<Table<'a>>,
    /// The places on the tape that the outputs and the faults need.
    places: Vec<u32>,
    /// A point at which the recording is sure to hold, whatever floats make of its guards.
    origin: Option<usize>,
    context: Context<'a>,
    idle: Mutex<Vec<Workspace>>,
    /// The estimated time at each point, and the memory of each thread.
    pub seconds: f64,
    pub bytes: f64,
}

impl<'a> Runner<'a> {
    /// For a run over `count` points.
    pub fn new(
        points: &'a Points,
        program: &'a Program,
        recording: &'a Recording,
        count: usize,
        origin: Option<usize>,
        context: Context<'a>,
    ) -> Result<Self> {
        let is_parameter = |id: Id| matches!(program.operations[id], Operation::Parameter(_));
        let mut bytes = vec![0.0; points.values.len()];
        for &dependence in &program.dependence {
            if let Dependence::One(axis) = dependence {
                bytes[axis] += 8.0 * points.values[axis].len() as f64;
            }
        }
        let is_repeated = |axis: usize| 2 * points.values[axis].len() <= count;
        let wanted: f64 =
            (0..bytes.len()).filter(|&axis| is_repeated(axis)).map(|k| bytes[k]).sum();
        let room = HOISTED.min(context.memory(4.0 * wanted) / 4.0);
        let is_hoisted = |id: Id| match program.dependence[id] {
            Dependence::None => true,
            Dependence::One(axis) => {
                is_repeated(axis) && (wanted <= room || bytes[axis] * bytes.len() as f64 <= room)
            }
            Dependence::Several => false,
        };
        let results =
            [&[program.signature, program.alarm][..], program.outputs.as_flattened()].concat();
        let is_input = |id| is_parameter(id) || is_hoisted(id);
        let routine = Routine::new(program, recording, &results, is_input, context)?;

        let mut tables = vec![Table::default(); routine.inputs.len()];
        let mut inputs: Vec<_> = routine.inputs.iter().copied().enumerate().collect();
        inputs.sort_by_key(|&(_, id)| program.dependence[id]);
        for inputs in inputs.chunk_by(|a, b| program.dependence[a.1] == program.dependence[b.1]) {
            let (axis, stride) = match program.dependence[inputs[0].1] {
                Dependence::One(axis) => (points.values[axis], points.stride(axis)),
                _ => (&[0.0][..], usize::MAX),
            };
            let ids: Vec<_> = inputs.iter().map(|&(_, id)| id).collect();
            let columns = match ids[..] {
                [id] if is_parameter(id) => vec![axis.into()],
                _ => along(&Routine::new(program, recording, &ids, is_parameter, context)?, axis)?,
            };
            for (&(input, _), column) in inputs.iter().zip(columns) {
                tables[input] = (column, stride);
            }
        }
        let faults = recording.faults.iter().map(|&(_, weight)| weight);
        let roots: Vec<_> = recording.outputs.iter().copied().chain(faults).collect();
        let places = recording.needed(&roots, context.monitor)?;
        let (seconds, bytes, idle) = (routine.seconds, routine.bytes, Mutex::default());
        Ok(Self {
            points,
            recording,
            routine,
            tables,
            places,
            origin,
            context,
            idle,
            seconds,
            bytes,
        })
    }

    /// Answers at the points of `subset`, and gives those that are left.
    pub fn run(&self, subset: &Subset, destination: &mut Destination) -> Result<Vec<Left>> {
        let Context { options, monitor, .. } = self.context;
        let idle = || self.idle.lock().expect("no run panics");
        let taken = idle().pop();
        let mut workspace = taken.unwrap_or_else(|| self.routine.workspace());
        let (&[signature, alarm], results) =
            self.routine.results.split_first_chunk().expect("two checks come first");
        let results = results.as_chunks::<2>().0;
        let past_cache = 8 * self.points.count() * results.len() > output::CACHED_BYTES;
        let mut left = Vec::new();
        for start in (0..subset.len()).step_by(TILE) {
            if start == 0 || self.seconds > 1e-7 {
                monitor.check()?;
            }
            let part = subset.part(start, TILE);
            options.backend.vectorise(
                #[inline(always)]
                || {
                    for ((values, stride), tile) in self.tables.iter().zip(&mut workspace.tiles) {
                        // A tile that lies within one step of an axis, with the last, is as it was.
                        let span = (part.get(0).saturating_sub(TILE), part.get(part.len() - 1));
                        let is_unchanged = matches!(part, Subset::Run(_))
                            && *stride > TILE
                            && span.0 / stride == span.1 / stride;
                        if start == 0 || !(values.len() == 1 || is_unchanged) {
                            spread(values, *stride, &part, &mut tile.0);
                        }
                    }
                },
            );
            self.routine.run(&mut workspace, part.len())?;
            let tiles = &workspace.tiles;
            let is_written = options.backend.vectorise(
                #[inline(always)]
                || {
                    let is_zero =
                        |slot: usize| tiles[slot].0.iter().fold(true, |all, &x| all & (x == 0.0));
                    let is_plain = is_zero(signature) && is_zero(alarm);
                    let (true, Subset::Run(run), Destination::Results { offset, stretches }) =
                        (is_plain, &part, &mut *destination)
                    else {
                        return false;
                    };
                    for (output, &[plus, minus]) in stretches.iter_mut().zip(results) {
                        let output = &mut output[run.start - *offset..run.end - *offset];
                        output::write(
                            [&tiles[plus].0, &tiles[minus].0],
                            output,
                            past_cache,
                            options.backend,
                        );
                    }
                    true
                },
            );
            for lane in 0..if is_written { 0 } else { part.len() } {
                let (point, signature) = (part.get(lane), tiles[signature].0[lane]);
                if signature != 0.0 && Some(point) != self.origin {
                    left.push((Some(signature.to_bits()), point));
                } else if tiles[alarm].0[lane] == 0.0 {
                    let output =
                        |&[plus, minus]: &[usize; 2]| tiles[plus].0[lane] - tiles[minus].0[lane];
                    destination.write(point, results.iter().map(output));
                } else if let Some(outputs) = self.exactly(point)? {
                    destination.write(point, outputs.into_iter());
                } else {
                    left.push((None, point));
                }
            }
        }
        idle().push(workspace);
        monitor.advance(self.seconds * subset.len() as f64).map(|()| left)
    }

    fn exactly(&self, point: usize) -> Result<Option<Vec<f64>>> {
        self.context.monitor.check()?;
        let value = |parameter| self.points.value(parameter, point);
        let outputs = self.recording.outputs_at(&self.places, &value, self.context);
        match outputs {
            Err(error) if self.context.options.gives_nan(&error) => {
                Ok(Some(vec![f64::NAN; self.recording.outputs.len()]))
            }
            _ => outputs.map_err(|error| error.at(self.points.describe(point))),
        }
    }
}

/// Each result of a routine of one parameter, at each value of that parameter.
fn along(routine: &Routine, axis: &[f64]) -> Result<Vec<Cow<'static, [f64]>>> {
    let mut workspace = routine.workspace();
    let mut columns: Vec<_> =
        routine.results.iter().map(|_| Vec::with_capacity(axis.len())).collect();
    for start in (0..axis.len()).step_by(TILE) {
        routine.context.monitor.check()?;
        let part = Subset::Run(0..axis.len()).part(start, TILE);
        for tile in &mut workspace.tiles[..routine.inputs.len()] {
            spread(axis, 1, &part, &mut tile.0);
        }
        routine.run(&mut workspace, part.len())?;
        for (column, &slot) in columns.iter_mut().zip(&routine.results) {
            column.extend(&workspace.tiles[slot].0[..part.len()]);
        }
    }
    Ok(columns.into_iter().map(Cow::from).collect())
}
