//! Running a program over points, and sorting out those that floats cannot answer.

use super::lanes::{Routine, TILE};
use super::output::{self, Pending};
use super::points::{Points, Subset, spread};
use super::program::{Dependence, Id, Operation, Program};
use super::recording::Recording;
use crate::context::Context;
use crate::error::Result;

/// The most results kept of what depends on one axis of a grid alone.
const HOISTED: usize = 1 << 25;

/// A program, with all that depends on fewer than two parameters computed beforehand.
pub struct Runner<'a> {
    points: &'a Points<'a>,
    recording: &'a Recording,
    routine: Routine<'a>,
    /// For each input of the routine: its values along its parameter's axis, and their stride.
    tables: Vec<(std::borrow::Cow<'a, [f64]>, usize)>,
    /// What the careful route computes.
    places: Vec<u32>,
    chosen: usize,
    context: Context<'a>,
}

impl<'a> Runner<'a> {
    pub fn new(
        points: &'a Points,
        program: &'a Program,
        recording: &'a Recording,
        count: usize,
        chosen: usize,
        context: Context<'a>,
    ) -> Self {
        let is_parameter = |id: Id| matches!(program.operations[id], Operation::Parameter(_));
        let mut operations = vec![0; points.values.len()];
        program.dependence.iter().for_each(|dependence| {
            if let Dependence::One(axis) = *dependence {
                operations[axis] += 1
            }
        });
        let is_hoisted = |id: Id| match program.dependence[id] {
            Dependence::None => true,
            Dependence::One(axis) => {
                2 * points.values[axis].len() <= count
                    && points.values[axis].len() * operations[axis] <= HOISTED
            }
            Dependence::Several => false,
        };
        let results = [&[program.signature, program.alarm][..], &program.outputs].concat();
        let routine =
            Routine::new(program, recording, &results, |id| is_parameter(id) || is_hoisted(id));
        let mut tables = vec![Default::default(); routine.inputs.len()];
        let mut inputs: Vec<_> = routine.inputs.iter().copied().enumerate().collect();
        inputs.sort_by_key(|&(_, id)| program.dependence[id]);
        for inputs in inputs.chunk_by(|a, b| program.dependence[a.1] == program.dependence[b.1]) {
            let (axis, stride) = match program.dependence[inputs[0].1] {
                Dependence::One(axis) => (points.values[axis], points.stride(axis)),
                _ => (&[0.0][..], usize::MAX),
            };
            if let &[(input, id)] = inputs
                && is_parameter(id)
            {
                tables[input] = (axis.into(), stride);
                continue;
            }
            let ids: Vec<_> = inputs.iter().map(|&(_, id)| id).collect();
            let along = Routine::new(program, recording, &ids, is_parameter);
            let (mut tiles, mut columns) =
                (along.tiles(), vec![Vec::with_capacity(axis.len()); ids.len()]);
            for start in (0..axis.len()).step_by(TILE) {
                let part = Subset::Run(0..axis.len()).part(start, TILE);
                tiles[..along.inputs.len()]
                    .iter_mut()
                    .for_each(|tile| spread(axis, 1, &part, &mut tile.0));
                along.run(&mut tiles, context.options.backend);
                columns
                    .iter_mut()
                    .zip(&along.results)
                    .for_each(|(column, &slot)| column.extend(&tiles[slot].0[..part.len()]));
            }
            inputs
                .iter()
                .zip(columns)
                .for_each(|(&(input, _), column)| tables[input] = (column.into(), stride));
        }
        let places = recording.ancestors(
            recording
                .outputs
                .iter()
                .chain(recording.faults.iter().map(|(_, weight)| weight))
                .copied(),
        );
        Self { points, recording, routine, tables, places, chosen, context }
    }

    /// The operands that it reads at each point.
    pub fn length(&self) -> usize {
        self.routine.length()
    }

    /// Fills `outputs`, which start at point `offset`, and gives the points that fail a guard.
    pub fn run(
        &self,
        subset: &Subset,
        offset: usize,
        outputs: &mut [&mut [Pending]],
        seconds: f64,
    ) -> Result<Vec<(u64, usize)>> {
        let Context { options, monitor, .. } = self.context;
        let past_cache =
            size_of::<f64>() * self.points.count() * outputs.len() > output::CACHED_BYTES;
        let (mut tiles, mut left) = (self.routine.tiles(), Vec::new());
        let ([signature, alarm], results) =
            self.routine.results.split_first_chunk().expect("two checks come first");
        for start in (0..subset.len()).step_by(TILE) {
            if start == 0 || seconds > 1e-7 {
                monitor.check()?;
            }
            let part = subset.part(start, TILE);
            let is_plain = options.backend.vectorise(
                #[inline(always)]
                || {
                    for ((values, stride), tile) in self.tables.iter().zip(&mut tiles) {
                        if start == 0 || values.len() > 1 {
                            spread(values, *stride, &part, &mut tile.0);
                        }
                    }
                    self.routine.run(&mut tiles, options.backend);
                    let is_plain = [signature, alarm]
                        .iter()
                        .all(|&&slot| tiles[slot].0.iter().fold(true, |all, &x| all & (x == 0.0)));
                    let (true, Subset::Run(run)) = (is_plain, &part) else { return false };
                    for (output, &slot) in outputs.iter_mut().zip(results) {
                        output::write(
                            &tiles[slot].0[..run.len()],
                            &mut output[run.start - offset..run.end - offset],
                            past_cache,
                        );
                    }
                    true
                },
            );
            for lane in 0..if is_plain { 0 } else { part.len() } {
                let (point, signature) = (part.get(lane), tiles[*signature].0[lane]);
                if signature != 0.0 && point != self.chosen {
                    left.push((signature.to_bits(), point));
                } else if tiles[*alarm].0[lane] == 0.0 {
                    outputs.iter_mut().zip(results).for_each(|(output, &slot)| {
                        _ = output[point - offset].write(tiles[slot].0[lane])
                    });
                } else {
                    monitor.check()?;
                    let careful = self
                        .recording
                        .outputs_at(&self.places, &|parameter| self.points.value(parameter, point));
                    let careful = careful.map_err(|error| error.at(self.points.describe(point)))?;
                    outputs
                        .iter_mut()
                        .zip(careful)
                        .for_each(|(output, x)| _ = output[point - offset].write(x));
                }
            }
        }
        monitor.advance(seconds * subset.len() as f64).map(|()| left)
    }
}
