//! One run of a schedule over given domains, forwards and, for derivatives, backwards.

use super::contract::{Axis, LONG, Loops, apply, contract};
use super::network::{Domain, Entries, Network, Scope, Var, cells};
use super::schedule::Schedule;
use crate::error::Result;
use crate::grid;
use crate::job::Machine;
use crate::weight::Weight;

pub struct Pass<'a, N> {
    network: &'a Network<'a>,
    schedule: &'a Schedule,
    domains: &'a [Domain],
    machine: Machine<'a>,
    tensors: Vec<Vec<N>>,
}

impl<'a, N: Weight> Pass<'a, N> {
    pub fn new(
        network: &'a Network,
        schedule: &'a Schedule,
        domains: &'a [Domain],
        machine: Machine<'a>,
    ) -> Self {
        Self { network, schedule, domains, machine, tensors: vec![Vec::new(); schedule.axes.len()] }
    }

    fn length(&self, axis: usize) -> usize {
        self.domains[self.schedule.vars[axis]].len()
    }

    fn size(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| self.length(axis)).product()
    }

    /// The stride of a variable in a tensor over `axes`.
    fn stride(&self, axes: &[usize], var: Var) -> usize {
        let place = axes.iter().position(|&axis| self.schedule.vars[axis] == var);
        place.map_or(0, |place| self.size(&axes[place + 1..]))
    }

    /// For each setting of `vars` that counts, its offset in a tensor over `axes`.
    fn offsets(&self, axes: &[usize], vars: &[Var]) -> Vec<usize> {
        grid::offsets(
            vars.iter().map(|&var| grid::steps(self.domains[var].len(), self.stride(axes, var))),
        )
    }

    /// Calls `visit` with each entry of a factor's rows that counts, and its offset in the tensor.
    pub fn visit_rows(&self, factor: usize, mut visit: impl FnMut(usize, usize)) {
        let (axes, factor) = (&self.schedule.axes[factor], &self.network.factors[factor]);
        let Entries::Rows { rows, pick, inputs } = &factor.entries else { return };
        let (inputs, outputs) = factor.scope.split_at(*inputs);
        let (states, places) = (cells(self.domains, outputs), self.offsets(axes, outputs));
        for (setting, base) in
            cells(self.domains, inputs).into_iter().zip(self.offsets(axes, inputs))
        {
            let start =
                pick.as_ref().map_or(setting, |pick| pick[setting] as usize) * rows.states();
            states
                .iter()
                .zip(&places)
                .for_each(|(state, place)| visit(start + state, base + place));
        }
    }

    /// For each row of a function that counts, its offset in each of two tensors.
    fn function_rows(&self, factor: usize, tensors: [&[usize]; 2]) -> Vec<[usize; 2]> {
        let factor = &self.network.factors[factor];
        let (Entries::Map(table), Some((&output, inputs))) =
            (&factor.entries, factor.scope.split_last())
        else {
            unreachable!("only a function is applied")
        };
        let mut place_of = vec![None; self.domains[output].size];
        self.domains[output]
            .states()
            .enumerate()
            .for_each(|(place, state)| place_of[state] = Some(place));
        let strides = tensors.map(|axes| self.stride(axes, output));
        let [a, b] = tensors.map(|axes| self.offsets(axes, inputs));
        let row = |((setting, a), b): ((usize, usize), usize)| {
            place_of[table[setting] as usize]
                .map(|place| [a + place * strides[0], b + place * strides[1]])
        };
        cells(self.domains, inputs).into_iter().zip(a).zip(b).filter_map(row).collect()
    }

    fn load(&mut self, tensor: usize) {
        if tensor > self.network.factors.len() {
            return;
        }
        let axes = &self.schedule.axes[tensor];
        let entries =
            self.network.factors.get(tensor).map_or(&Entries::Ones, |factor| &factor.entries);
        let mut data = vec![
            if matches!(entries, Entries::Ones) { N::one() } else { N::zero() };
            self.size(axes)
        ];
        match entries {
            Entries::Ones => {}
            Entries::Map(_) => self
                .function_rows(tensor, [axes, &[]])
                .iter()
                .for_each(|row| data[row[0]] = N::one()),
            Entries::Rows { rows, .. } => {
                let table = N::table(rows);
                self.visit_rows(tensor, |entry, offset| data[offset] = table[entry].clone());
            }
        }
        self.tensors[tensor] = data;
    }

    fn loops(&self, axes: impl Iterator<Item = usize>, tensors: [&[usize]; 2]) -> Loops {
        let mut loops = Loops::default();
        for axis in axes {
            let strides = tensors.map(|axes| grid::stride(axes, axis, |axis| self.length(axis)));
            loops.push(Axis { length: self.length(axis), strides });
        }
        loops
    }

    /// `data`, a tensor over `axes`, times tensor `other`, summed down to `result`.
    fn multiply(
        &self,
        (data, axes): (&[N], &[usize]),
        other: usize,
        sparse: bool,
        result: &[usize],
    ) -> Result<Vec<N>> {
        let others = &self.schedule.axes[other][..];
        if sparse {
            // By the whole table, so that slices of the result round as the whole does.
            let is_long = matches!(&self.network.factors[other].entries, Entries::Map(table) if table.len() > LONG);
            let rest = self.loops(
                result.iter().copied().filter(|axis| !others.contains(axis)),
                [axes, result],
            );
            return apply(
                data,
                &self.function_rows(other, [axes, result]),
                rest,
                self.size(result),
                is_long,
                self.machine,
            );
        }
        let mut summed: Scope =
            axes.iter().chain(others).copied().filter(|axis| !result.contains(axis)).collect();
        summed.sort_unstable();
        summed.dedup();
        let (kept, summed) = (
            self.loops(result.iter().copied(), [axes, others]),
            self.loops(summed.into_iter(), [axes, others]),
        );
        contract([data, &self.tensors[other]], kept, summed, self.machine)
    }

    /// The last tensor. With `remember`, the others stay for [`Self::backward`].
    pub fn forward(&mut self, remember: bool) -> Result<Vec<N>> {
        let Schedule { axes, steps, .. } = self.schedule;
        for (step, result) in steps.iter().zip(axes.len() - steps.len()..) {
            self.load(step.left);
            if !step.sparse {
                self.load(step.right);
            }
            let left = (&self.tensors[step.left][..], &axes[step.left][..]);
            self.tensors[result] = self.multiply(left, step.right, step.sparse, &axes[result])?;
            if !remember {
                (self.tensors[step.left], self.tensors[step.right]) = Default::default();
            }
            if step.seconds * N::COST > 1e-6 || result % 64 == 0 {
                self.machine.monitor.advance(step.seconds * N::COST)?;
            }
        }
        Ok(self.tensors.pop().unwrap_or_default())
    }

    /// For each `wanted` factor, the derivative by its tensor of the last tensor times `seed`.
    pub fn backward(
        &mut self,
        seed: Vec<N>,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Vec<N>>> {
        let Schedule { axes, steps, .. } = self.schedule;
        let factors = self.network.factors.len();
        let mut needed: Vec<_> = (0..factors).map(wanted).chain([false]).collect();
        steps.iter().for_each(|step| needed.push(needed[step.left] || needed[step.right]));
        let mut slopes = vec![Vec::new(); axes.len() - 1];
        slopes.push(seed);
        for (step, result) in steps.iter().zip(factors + 1..axes.len()).rev() {
            let slope = std::mem::take(&mut slopes[result]);
            for (own, other, sparse) in
                [(step.left, step.right, step.sparse), (step.right, step.left, false)]
            {
                if needed[own] {
                    slopes[own] =
                        self.multiply((&slope, &axes[result]), other, sparse, &axes[own])?;
                }
            }
            self.machine.monitor.advance(2.0 * step.seconds * N::COST)?;
        }
        slopes.truncate(factors);
        Ok(slopes)
    }
}
