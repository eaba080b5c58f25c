//! The kernels: a product of two tensors, summed over some axes.
//!
//! Each entry adds its terms in one fixed order, however the work is tiled or shared out.

use std::borrow::Cow;

use rayon::prelude::*;
use smallvec::SmallVec;

use crate::error::Result;
use crate::grid;
use crate::job::Machine;
use crate::weight::Weight;

/// Products in a step too small to prepare for, and in one task of a large step.
const TINY: usize = 512;
const TASK: usize = 1 << 15;

/// A plain sum of more terms than this may lose over four digits, so it is compensated.
pub const LONG: usize = 1 << 14;

/// The most entries in a tile, which stays in the first-level cache.
const TILE: usize = 1024;

/// A loop: its length, and its stride in each of two tensors.
#[derive(Clone, Copy)]
pub struct Axis {
    pub length: usize,
    pub strides: [usize; 2],
}

/// Nested loops, the last innermost.
#[derive(Clone, Default)]
pub struct Loops(SmallVec<[Axis; 8]>);

impl Loops {
    /// Adds an inner loop, as part of the last if the two run on from each other.
    pub fn push(&mut self, axis: Axis) {
        match self.0.last_mut() {
            Some(last) if last.strides == axis.strides.map(|stride| stride * axis.length) => {
                *last = Axis { length: last.length * axis.length, strides: axis.strides };
            }
            _ => self.0.push(axis),
        }
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|axis| axis.length).product()
    }

    /// The two offsets at one turn of the loops.
    #[inline(always)]
    fn at(&self, mut turn: usize) -> [usize; 2] {
        let mut offsets = [0; 2];
        for axis in self.0.iter().rev() {
            let step;
            (turn, step) = (turn / axis.length, turn % axis.length);
            offsets = [offsets[0] + step * axis.strides[0], offsets[1] + step * axis.strides[1]];
        }
        offsets
    }

    fn offsets(&self, tensor: usize) -> Vec<usize> {
        grid::offsets(self.0.iter().map(|axis| grid::steps(axis.length, axis.strides[tensor])))
    }

    /// Takes off inner loops until they make `least` turns, but not past `most`, or one loop.
    fn split_inner(&mut self, least: usize, most: usize) -> Self {
        let (mut keep, mut turns) = (self.0.len(), 1);
        while keep > 0 && turns < least && (turns == 1 || turns * self.0[keep - 1].length <= most) {
            keep -= 1;
            turns *= self.0[keep].length;
        }
        Self(self.0.drain(keep..).collect())
    }
}

/// Calls `visit` with the two offsets at each turn.
#[inline]
pub fn walk(axes: &[Axis], [a, b]: [usize; 2], visit: &mut impl FnMut(usize, usize)) {
    match axes {
        [] => visit(a, b),
        [Axis { length, strides }] => {
            (0..*length).for_each(|k| visit(a + k * strides[0], b + k * strides[1]))
        }
        [Axis { length, strides }, inner @ ..] => {
            (0..*length).for_each(|k| walk(inner, [a + k * strides[0], b + k * strides[1]], visit));
        }
    }
}

/// How a tensor runs along a tile of the result.
enum Along {
    Constant,
    Contiguous,
    Scattered(Vec<usize>),
}

/// For each turn of `kept`, the sum over `summed` of the product of the two tensors.
pub fn contract<N: Weight>(
    tensors: [&[N]; 2],
    mut kept: Loops,
    mut summed: Loops,
    machine: Machine,
) -> Result<Vec<N>> {
    let (entries, terms) = (kept.count(), summed.count());
    if entries * terms <= TINY || terms > LONG {
        let (mut result, mut stopped) = (Vec::with_capacity(entries), Ok(()));
        walk(&kept.0, [0, 0], &mut |a, b| {
            let (mut sum, mut carry) = (N::zero(), N::zero());
            if terms <= LONG {
                walk(&summed.0, [a, b], &mut |a, b| {
                    sum.add_product(&tensors[0][a], &tensors[1][b])
                });
            } else if stopped.is_ok() {
                walk(&summed.0, [a, b], &mut |a, b| {
                    sum.add_carrying(&tensors[0][a].times(&tensors[1][b]), &mut carry)
                });
                stopped = machine.monitor.check();
            }
            result.push(sum);
        });
        return stopped.map(|()| result);
    }
    let is_plain =
        |axis: &Axis| axis.length >= 32 && axis.strides.iter().all(|&stride| stride <= 1);
    let tile =
        kept.split_inner(if kept.0.last().is_some_and(is_plain) { 2 } else { 128 }, 4 * TILE);
    let width = tile.count();
    let mut prepare = |side: usize| -> (Cow<[N]>, Along) {
        let tensor = tensors[side];
        if tile.0.iter().all(|axis| axis.strides[side] == 0) {
            return (tensor.into(), Along::Constant);
        }
        let mut own = Loops::default();
        tile.0.iter().for_each(|axis| own.push(Axis { strides: [axis.strides[side], 0], ..*axis }));
        if let [Axis { strides: [1, _], .. }] = own.0[..] {
            return (tensor.into(), Along::Contiguous);
        }
        // A small tensor is spread over the tile once, so that the inner loop never gathers.
        let offsets = tile.offsets(side);
        let span = offsets[width - 1] + 1;
        let outside = || kept.0.iter().chain(&summed.0);
        let spread = tensor.len() / span * width;
        if spread * 2 > entries * terms
            || spread > entries.max(1 << 16)
            || outside().any(|axis| axis.strides[side] % span != 0)
        {
            return (tensor.into(), Along::Scattered(offsets));
        }
        kept.0
            .iter_mut()
            .chain(&mut summed.0)
            .for_each(|axis| axis.strides[side] = axis.strides[side] / span * width);
        let mut wide = Vec::with_capacity(spread);
        tensor
            .chunks(span)
            .for_each(|row| wide.extend(offsets.iter().map(|&offset| row[offset].clone())));
        (wide.into(), Along::Contiguous)
    };
    let sides = [prepare(0), prepare(1)];
    let inner = summed.split_inner(TILE, 4 * TILE);
    let kernel = Kernel {
        sides: &sides,
        inner: [inner.offsets(0), inner.offsets(1)],
        kept: &kept,
        outer: &summed,
        width,
    };
    let mut result = vec![N::zero(); entries];
    let most = ((TASK as f64 / N::COST.sqrt()) as usize / terms).max(1);
    let share = if width > most.max(TILE) { most.max(TILE) } else { most.next_multiple_of(width) };
    let task = |(number, sums): (usize, &mut [N])| {
        machine.backend.vectorise(
            #[inline(always)]
            || kernel.fill(number * share, sums),
        );
        machine.monitor.check()
    };
    if machine.parallel && entries > 2 * share {
        result.par_chunks_mut(share).enumerate().try_for_each(task)?;
    } else {
        result.chunks_mut(share).enumerate().try_for_each(task)?;
    }
    Ok(result)
}

struct Kernel<'a, N: Clone> {
    sides: &'a [(Cow<'a, [N]>, Along); 2],
    /// The summed loops: the inner as lists of offsets, and the rest.
    inner: [Vec<usize>; 2],
    outer: &'a Loops,
    /// The loops over tiles, and a tile's entries.
    kept: &'a Loops,
    width: usize,
}

impl<N: Weight> Kernel<'_, N> {
    /// Computes the result's entries from `start` on.
    #[inline(always)]
    fn fill(&self, mut start: usize, mut rest: &mut [N]) {
        let mut gathered = [Vec::new(), Vec::new()];
        while !rest.is_empty() {
            let (base, column) = (self.kept.at(start / self.width), start % self.width);
            let sums;
            (sums, rest) = rest.split_at_mut((self.width - column).min(TILE).min(rest.len()));
            start += sums.len();
            for turn in 0..self.outer.count() {
                let outer = self.outer.at(turn);
                let (base, all) = ([base[0] + outer[0], base[1] + outer[1]], sums.len());
                let done = self.in_registers::<32>(base, column, sums);
                let done = done + self.in_registers::<8>(base, column + done, &mut sums[done..]);
                if done == all {
                    continue;
                }
                let (column, sums) = (column + done, &mut sums[done..]);
                for (&a, &b) in self.inner[0].iter().zip(&self.inner[1]) {
                    let [left, right] = &mut gathered;
                    let a = self.row(0, base[0] + a, column, sums.len(), left);
                    let b = self.row(1, base[1] + b, column, sums.len(), right);
                    match (a, b) {
                        ([a], [b]) => sums.iter_mut().for_each(|sum| sum.add_product(a, b)),
                        ([a], row) | (row, [a]) => {
                            let a = a.clone();
                            sums.iter_mut().zip(row).for_each(|(sum, b)| sum.add_product(&a, b));
                        }
                        _ => sums
                            .iter_mut()
                            .zip(a)
                            .zip(b)
                            .for_each(|((sum, a), b)| sum.add_product(a, b)),
                    }
                }
            }
        }
    }

    /// Adds the inner terms to as many whole groups of `LANES` sums as there are, each held in
    /// registers meanwhile, and gives the number done. Heavier numbers gain nothing by it.
    #[inline(always)]
    fn in_registers<const LANES: usize>(
        &self,
        base: [usize; 2],
        column: usize,
        sums: &mut [N],
    ) -> usize {
        let (first, second, is_constant) = match (&self.sides[0].1, &self.sides[1].1) {
            _ if N::COST > 1.0 => return 0,
            (Along::Contiguous, Along::Contiguous) => (0, 1, false),
            (Along::Contiguous, Along::Constant) => (0, 1, true),
            (Along::Constant, Along::Contiguous) => (1, 0, true),
            _ => return 0,
        };
        let groups = sums.as_chunks_mut::<LANES>().0;
        for (number, group) in groups.iter_mut().enumerate() {
            let at = column + number * LANES;
            let rows = &self.sides[first].0[base[first] + at..];
            let others = &self.sides[second].0[base[second] + if is_constant { 0 } else { at }..];
            let mut sums = group.clone();
            for (&a, &b) in self.inner[first].iter().zip(&self.inner[second]) {
                let row = &rows[a..][..LANES];
                if is_constant {
                    let factor = &others[b];
                    (0..LANES).for_each(|lane| sums[lane].add_product(&row[lane], factor));
                } else {
                    let other = &others[b..][..LANES];
                    (0..LANES).for_each(|lane| sums[lane].add_product(&row[lane], &other[lane]));
                }
            }
            *group = sums;
        }
        groups.len() * LANES
    }

    /// One tensor's entries under part of a tile, or its one entry if it is constant there.
    #[inline(always)]
    fn row<'r>(
        &'r self,
        side: usize,
        base: usize,
        column: usize,
        count: usize,
        buffer: &'r mut Vec<N>,
    ) -> &'r [N] {
        let (tensor, along) = &self.sides[side];
        match along {
            Along::Constant => &tensor[base..=base],
            Along::Contiguous => &tensor[base + column..][..count],
            Along::Scattered(offsets) => {
                let tensor = &tensor[base..];
                buffer.clear();
                buffer.extend(
                    offsets[column..][..count].iter().map(|&offset| tensor[offset].clone()),
                );
                buffer
            }
        }
    }
}

/// The product of a tensor and a function. Each of the function's `rows` is an offset in the
/// tensor and one in the result, and `rest` loops over the axes that it does not have.
pub fn apply<N: Weight>(
    tensor: &[N],
    rows: &[[usize; 2]],
    mut rest: Loops,
    entries: usize,
    is_long: bool,
    machine: Machine,
) -> Result<Vec<N>> {
    let mut result = vec![N::zero(); entries];
    let mut carries = vec![N::zero(); if is_long { entries } else { 0 }];
    let inner = rest.split_inner(64, TILE);
    let run = match inner.0[..] {
        _ if is_long => None,
        [] => Some(1),
        [Axis { length, strides: [1, 1] }] => Some(length),
        _ => None,
    };
    let offsets =
        if run.is_none() { [inner.offsets(0), inner.offsets(1)] } else { Default::default() };
    let batch = ((TASK as f64 / N::COST) as usize / inner.count()).max(1);
    for turn in 0..rest.count() {
        let base = rest.at(turn);
        for (number, rows) in rows.chunks(batch).enumerate() {
            machine.monitor.tick(if rows.len() == batch { 255 } else { turn + number })?;
            machine.backend.vectorise(
                #[inline(always)]
                || {
                    for row in rows {
                        let (from, to) =
                            (&tensor[base[0] + row[0]..], &mut result[base[1] + row[1]..]);
                        match run {
                            Some(1) => to[0].add(&from[0]),
                            Some(length) => {
                                to[..length].iter_mut().zip(from).for_each(|(sum, x)| sum.add(x))
                            }
                            None if is_long => {
                                offsets[0].iter().zip(&offsets[1]).for_each(|(&a, &b)| {
                                    to[b]
                                        .add_carrying(&from[a], &mut carries[base[1] + row[1] + b]);
                                })
                            }
                            None => offsets[0]
                                .iter()
                                .zip(&offsets[1])
                                .for_each(|(&a, &b)| to[b].add(&from[a])),
                        }
                    }
                },
            );
        }
    }
    Ok(result)
}
