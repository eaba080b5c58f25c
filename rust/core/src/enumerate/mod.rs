//! The bit-sliced enumerator: it visits every setting of the noise, one setting to a bit.
//!
//! The graph becomes a [`circuit`]. A few sources run along the lanes of a block, and the
//! rest are nested loops, in each of which only the gates that depend on it are run again.

mod circuit;
mod cones;
mod cost;
mod forward_mode;
#[cfg(target_arch = "x86_64")]
mod jit;
mod layout;
#[cfg(target_arch = "x86_64")]
mod permutes;
mod planes;
mod program;
mod sources;
mod synthesis;
mod tally;
mod ternary;
mod weighing;
mod worker;

use std::ops::Range;
use std::sync::Mutex;

use circuit::Circuit;
use cones::Cones;
pub use cost::estimate;
pub use forward_mode::derivatives;
use layout::Layout;
use planes::{Literal, Planes, VECTOR, Vector};
use program::{Program, Slot};
use sources::Sources;
use synthesis::Outputs;
use tally::Readout;
use worker::Worker;

use crate::error::Result;
use crate::job::{self, Cost, Job, Machine, Tally};
use crate::runtime::{self, Monitor};
use crate::simd::Backend;
use crate::weight::Weight;

/// A job, ready to run.
pub struct Enumeration {
    sources: Sources,
    layout: Layout,
    program: Program,
    /// For each digit, machine code if it is hot.
    #[cfg(target_arch = "x86_64")]
    routines: Vec<Option<jit::Routine>>,
    readout: Readout,
    /// The fastest loop in which the evidence or a bit of `by` changes.
    dividing_level: usize,
    /// The first plane that is free for masks.
    masks: Slot,
    /// The sums: the masses, and then each target's weights.
    cells: usize,
    /// Blocks in a chunk. It depends on the job alone, so the bits do not depend on threads.
    chunk: u64,
    seconds: f64,
}

impl Enumeration {
    pub fn new(job: Job, cost: Cost, backend: Backend, monitor: &Monitor) -> Result<Self> {
        let sources = Sources::new(job, monitor)?;
        let is_symbolic: Vec<_> =
            sources.list.iter().map(|source| source.rows.is_symbolic()).collect();
        Self::arranged(job, sources, &is_symbolic, cost, backend, monitor)
    }

    /// Only floats can be weighed with vector instructions, so `is_symbolic` sources are the last
    /// to go into the lanes.
    fn arranged(
        job: Job,
        sources: Sources,
        is_symbolic: &[bool],
        cost: Cost,
        backend: Backend,
        monitor: &Monitor,
    ) -> Result<Self> {
        let fast = layout::fast_sources(job, &sources);
        let mut levels = vec![fast.len(); sources.list.len()];
        fast.iter().enumerate().for_each(|(level, &source)| levels[source] = level);
        let (circuit, mut outputs) = synthesis::synthesise(job, &sources, &levels, monitor)?;
        let circuit = circuit.rebuilt(3, &mut outputs.wires(), |source| levels[source]);

        let layout = lay_out(&circuit, &outputs, &sources, &fast, is_symbolic, cost, backend);
        layout.digits.iter().enumerate().for_each(|(level, digit)| levels[digit.source] = level);
        let blocks = layout.blocks();
        let arity = if backend.name() == "avx2" && blocks >= HOT { 2 } else { 3 };
        let circuit = circuit.rebuilt(arity, &mut outputs.wires(), |source| levels[source]);
        let program =
            Program::new(&circuit, &layout, outputs.wires().into_iter().map(|wire| *wire));

        let (readout, cells) = Readout::new(job, &outputs, &program);

        // Short chunks balance the threads and keep sums accurate, but each has sums to merge.
        let chunk = ((200e-6 * blocks as f64 / cost.seconds) as u64)
            .clamp(1, 1024)
            .max(cells as u64 / 16)
            .min(blocks.div_ceil(2));
        Ok(Self {
            #[cfg(target_arch = "x86_64")]
            routines: compile_hot(&program, &layout, backend),

            dividing_level: outputs.dividing().map(|wire| circuit.level(wire)).min().unwrap_or(0),
            masks: program.slots.end(),
            seconds: cost.seconds,
            sources,
            layout,
            program,
            readout,
            cells,
            chunk,
        })
    }

    fn planes(&self) -> usize {
        self.masks as usize + self.readout.depth()
    }

    /// The leaves of the tree in which the sums are added.
    pub fn chunks(&self) -> u64 {
        self.layout.blocks().div_ceil(self.chunk)
    }

    /// The sums over some chunks.
    pub fn run<N: Weight>(&self, chunks: Range<u64>, machine: Machine) -> Result<Vec<N>> {
        let probabilities: Vec<_> = self
            .layout
            .digits
            .iter()
            .map(|digit| self.sources.list[digit.source].probabilities())
            .collect();
        self.run_with(&probabilities, chunks, machine)
    }

    fn run_with<N: Weight>(
        &self,
        probabilities: &[Vec<N>],
        chunks: Range<u64>,
        machine: Machine,
    ) -> Result<Vec<N>> {
        let idle = Mutex::new(Vec::new());
        let idle = || idle.lock().expect("no worker panics");
        let leaf = |chunk: u64| {
            let taken = idle().pop();
            let mut worker = taken.unwrap_or_else(|| Worker::new(self, probabilities, machine));
            let sums = worker
                .run(chunk * self.chunk..self.layout.blocks().min((chunk + 1) * self.chunk))?;
            idle().push(worker);
            machine.monitor.advance(self.seconds / self.chunks() as f64).map(|()| sums)
        };
        runtime::reduce(chunks, machine.parallel, machine.monitor, &leaf, &job::merge)
    }

    pub fn tallies<N: Weight>(job: Job, sums: Vec<N>) -> Vec<Tally<N>> {
        let mut sums = sums.into_iter();
        let mass: Vec<_> = sums.by_ref().take(job.graph.cells(job.by)).collect();
        let tally = |target| Tally {
            mass: mass.clone(),
            weights: sums.by_ref().take(job.cells(target)).collect(),
        };
        job.targets.iter().map(tally).collect()
    }
}

/// Chooses the sources along a vector, those across a block's vectors, and the order of the rest.
fn lay_out(
    circuit: &Circuit,
    outputs: &Outputs,
    sources: &Sources,
    fast: &[usize],
    is_symbolic: &[bool],
    cost: Cost,
    backend: Backend,
) -> Layout {
    // The fast sources go into a vector only if they suit it best.
    let slow = (0..sources.list.len()).filter(|source| !fast.contains(source));
    let mut ranked: Vec<_> = slow.chain(fast.iter().skip(1).rev().copied()).collect();
    let chosen =
        ternary::rank(circuit, outputs, sources, &mut ranked, SEARCH_SHARE * cost.seconds, backend);
    let cones = Cones::new(circuit, sources, outputs.dividing());
    if chosen > 0 {
        cones.rank_across(&mut ranked[chosen..], fast);
    }
    ranked.sort_by_key(|&source| is_symbolic[source]);
    let plain = ranked.partition_point(|&source| !is_symbolic[source]);
    let fills_a_word =
        ranked[..plain].iter().map(|&source| sources.size(source) as f64).product::<f64>() >= 64.0;
    let mut layout =
        layout::pack(sources, fast, &ranked, if fills_a_word { plain } else { ranked.len() });
    cones.order_loops(&mut layout);
    layout
}

/// The share of a run that may go to choosing the sources along a vector.
const SEARCH_SHARE: f64 = 0.01;

/// A list of operations that runs this often is worth compiling.
const HOT: u64 = 48;

#[cfg(target_arch = "x86_64")]
fn compile_hot(program: &Program, layout: &Layout, backend: Backend) -> Vec<Option<jit::Routine>> {
    let mut runs = layout.blocks();
    let routine = |(level, digit): (&program::Level, &layout::Digit)| {
        let is_hot = runs >= HOT && level.iter().any(|operations| !operations.is_empty());
        runs /= digit.radix as u64;
        is_hot.then(|| jit::Routine::compile(level, &program.slots, backend))?
    };
    program.levels.iter().zip(&layout.digits).map(routine).collect()
}
