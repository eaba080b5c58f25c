//! Choosing the sources that run along a vector, by ternary simulation.
//!
//! An output that is constant over a vector costs nothing to weigh. So the circuit is run on
//! random settings in a logic of 0, 1 and "either", with some sources set to "either". A greedy
//! search keeps the sources that least often leave an output undecided.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::circuit::{Circuit, Gate, Wire};
use super::planes::{VECTOR, Vector};
use super::sources::Sources;
use super::synthesis::Outputs;
use crate::simd::Backend;

/// Seconds for one gate in one round of trials.
const GATE: f64 = 8e-9;

struct Trials<'a> {
    circuit: &'a Circuit,
    outputs: &'a Outputs,
    backend: Backend,
    /// Each input's bit in each trial.
    sampled: Vec<Vector>,
    /// For each gate, the trials in which it may be 0, and those in which it may be 1.
    may: Vec<[Vector; 2]>,
}

impl Trials<'_> {
    /// How many vectors would need weighing, were the `open` sources to run along them.
    fn cost(&mut self, open: &[usize]) -> u32 {
        let Self { circuit, outputs, sampled, may, .. } = self;
        self.backend.vectorise(
            #[inline(always)]
            || {
                for (place, gate) in circuit.gates.iter().enumerate() {
                    may[place] = match *gate {
                        Gate::Input { source, .. } if open.contains(&source) => {
                            [Vector([u64::MAX; VECTOR]); 2]
                        }
                        Gate::Logic { truth, inputs } => {
                            let (a, b, c) = (
                                &may[inputs[0] as usize],
                                &may[inputs[1] as usize],
                                &may[inputs[2] as usize],
                            );
                            let mut gives = [Vector::default(); 2];
                            for row in 0..8 {
                                let one = u64::from(truth >> row & 1).wrapping_neg();
                                for k in 0..VECTOR {
                                    let reached =
                                        a[row >> 2].0[k] & b[row >> 1 & 1].0[k] & c[row & 1].0[k];
                                    gives[0].0[k] |= reached & !one;
                                    gives[1].0[k] |= reached & one;
                                }
                            }
                            gives
                        }
                        _ => [Vector(sampled[place].0.map(|word| !word)), sampled[place]],
                    };
                }
                let either = |wires: &mut dyn Iterator<Item = Wire>, k: usize| {
                    wires.fold(0, |any, wire| {
                        any | may[wire.gate()][0].0[k] & may[wire.gate()][1].0[k]
                    })
                };
                let mut cost = 0;
                for k in 0..VECTOR {
                    let split = either(&mut outputs.dividing(), k);
                    cost += 2 * split.count_ones() * (outputs.targets.len() as u32 + 1);
                    cost += outputs
                        .targets
                        .iter()
                        .map(|wires| (either(&mut wires.iter().copied(), k) & !split).count_ones())
                        .sum::<u32>();
                }
                cost
            },
        )
    }
}

/// Puts the best `candidates` for a vector first, as far as `seconds` of search can tell.
/// Gives whether there was time for any.
pub fn rank(
    circuit: &Circuit,
    outputs: &Outputs,
    sources: &Sources,
    candidates: &mut [usize],
    seconds: f64,
    backend: Backend,
) -> bool {
    let mut rounds = (seconds / (GATE * circuit.gates.len() as f64)) as usize;
    if rounds < 2 * candidates.len() {
        return false;
    }
    let sampled = |gate: &Gate| {
        let Gate::Input { source, bit, .. } = *gate else { return Vector::default() };
        let (mut random, size) =
            (SplitMix64::seed_from_u64(source as u64), sources.size(source) as u64);
        let mut state = || (u64::from(random.next_u32()) * size) >> 32;
        Vector(std::array::from_fn(|_| {
            (0..64).fold(0, |word, lane| word | (state() >> bit & 1) << lane)
        }))
    };
    let (sampled, may) = (
        circuit.gates.iter().map(sampled).collect(),
        vec![Default::default(); circuit.gates.len()],
    );
    let mut trials = Trials { circuit, outputs, backend, sampled, may };
    let lanes = |chosen: &[usize]| {
        chosen.iter().map(|&source| sources.size(source) as f64).product::<f64>()
    };
    // Each pass moves the best of the rest to place `chosen`, and sorts the others behind it.
    let mut pass = |candidates: &mut [usize], chosen: usize| {
        rounds = rounds.checked_sub(candidates.len() - chosen)?;
        let mut open = candidates[..=chosen].to_vec();
        candidates[chosen..].sort_by_cached_key(|&source| {
            open[chosen] = source;
            trials.cost(&open)
        });
        Some(())
    };
    let mut chosen = 0;
    while chosen < candidates.len() && lanes(&candidates[..chosen]) < (64 * VECTOR) as f64 {
        if pass(candidates, chosen).is_none() {
            return true;
        }
        chosen += 1;
    }
    // Then each choice in turn is thought over again, in the light of the others.
    for _ in 0..chosen {
        candidates[..chosen].rotate_left(1);
        if pass(candidates, chosen - 1).is_none() {
            break;
        }
    }
    true
}
