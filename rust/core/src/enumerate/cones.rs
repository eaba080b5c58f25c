//! Which sources each gate depends on (its cone), and so what a layout costs in gates.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::circuit::{Circuit, Gate};
use super::layout::{Digit, Layout, per_step};
use super::sources::Sources;
use super::synthesis::Outputs;

/// Dividing a vector's lanes among cells costs about as much as this many gates.
const DIVIDING: f64 = 12.0;

/// A set of sources, with a bit for each.
pub type Set = u64;

pub struct Cones {
    /// Each source as a set, which is empty if the source has one state.
    sets: Vec<Set>,
    /// The number of states of the source that each bit stands for.
    sizes: Vec<f64>,
    /// Each distinct cone, and the number of gates that have it.
    gates: IndexMap<Set, f64, FxBuildHasher>,
    /// The cone of the wires that divide the lanes among cells.
    dividing: Set,
    outputs: f64,
}

impl Cones {
    pub fn new(circuit: &Circuit, sources: &Sources, outputs: &Outputs) -> Self {
        let (mut sets, mut sizes) = (vec![0; sources.list.len()], Vec::new());
        let moving = (0..sets.len()).filter(|&source| sources.size(source) > 1);
        for (source, bit) in moving.zip(0..Set::BITS) {
            sets[source] = 1 << bit;
            sizes.push(sources.size(source) as f64);
        }
        let mut cones: Vec<Set> = Vec::with_capacity(circuit.gates.len());
        let mut gates = IndexMap::default();
        for gate in &circuit.gates {
            cones.push(match *gate {
                Gate::False => 0,
                Gate::Input { source, .. } => sets[source],
                Gate::Logic { inputs, .. } => {
                    let cone = inputs.iter().fold(0, |cone, &input| cone | cones[input as usize]);
                    *gates.entry(cone).or_default() += 1.0;
                    cone
                }
            });
        }
        let dividing = outputs.dividing().fold(0, |cone, wire| cone | cones[wire.gate()]);
        let outputs = outputs.by.iter().chain(&outputs.targets).flatten().count() as f64;
        Self { sets, sizes, gates, dividing, outputs }
    }

    pub fn set(&self, source: usize) -> Set {
        self.sets[source]
    }

    /// The sources that differ between a block's vectors.
    pub fn unrolled(&self, layout: &Layout) -> Set {
        let digits = layout.digits.iter().filter(|digit| digit.varies_between_vectors());
        digits.fold(0, |set, digit| set | self.sets[digit.source])
    }

    /// Whether the evidence or a cell of `by` depends on a source.
    pub fn divides(&self, source: usize) -> bool {
        self.dividing & self.sets[source] != 0
    }

    /// The number of settings of some sources.
    pub fn settings(&self, mut set: Set) -> f64 {
        let mut settings = 1.0;
        while set != 0 {
            settings *= self.sizes[set.trailing_zeros() as usize];
            set &= set - 1;
        }
        settings
    }

    /// The gates that depend on any of `looping`, and the outputs, once `unrolled` are unrolled.
    pub fn gates(&self, looping: Set, unrolled: Set) -> f64 {
        let gates = self.gates.iter().filter(|&(cone, _)| cone & looping != 0);
        let gates: f64 = gates.map(|(cone, count)| count * self.settings(cone & unrolled)).sum();
        gates + (1.0 + self.outputs) * self.settings(unrolled)
    }

    /// The work for each vector, in gates, at a step of any of `looping`.
    fn work(&self, looping: Set, unrolled: Set) -> f64 {
        let divisions =
            u8::from(self.dividing & looping != 0) + 4 * u8::from(self.dividing & unrolled != 0);
        self.gates(looping, unrolled) / self.settings(unrolled) + f64::from(divisions) * DIVIDING
    }

    /// Puts first the `candidates` that are best to unroll: those that save most work for the
    /// growth of the block, given the source of the `innermost` loop.
    pub fn rank_unrolled(&self, candidates: &mut [usize], innermost: Set, most_vectors: usize) {
        let work = |unrolled: Set| {
            let [own, all] = [innermost, Set::MAX].map(|looping| self.work(looping, unrolled));
            per_step(own, all, self.settings(innermost) as usize)
        };
        let mut unrolled = 0;
        for place in 0..candidates.len() {
            if self.settings(unrolled) >= most_vectors as f64 {
                break;
            }
            let before = work(unrolled);
            candidates[place..].sort_by_cached_key(|&source| {
                let set = self.sets[source];
                let ratio = work(unrolled | set) / before;
                ratio.powf(1.0 / self.settings(set).log2().max(1.0)).to_bits()
            });
            unrolled |= self.sets[candidates[place]];
        }
    }

    /// Puts innermost the loops whose steps cost least.
    pub fn order_loops(&self, layout: &mut Layout) {
        let unrolled = self.unrolled(layout);
        let loops = layout.digits.partition_point(|digit| digit.span == 1);
        let (mut inner, all) = (0, self.work(Set::MAX, unrolled));
        for level in 0..loops.min(6) {
            layout.digits[level..loops].sort_by_cached_key(|digit: &Digit| {
                let own = self.work(inner | self.sets[digit.source], unrolled);
                per_step(own, all, digit.radix).to_bits()
            });
            inner |= self.sets[layout.digits[level].source];
        }
    }
}
