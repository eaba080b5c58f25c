//! Adding one block's outputs to the sums.

use std::cell::Cell;

use super::circuit::Wire;
use super::program::{Program, Slot};
use super::synthesis::Outputs;
use super::weighing::Weigher;
use super::{Literal, Planes, VECTOR, Vector};
use crate::job::{Job, Target};
use crate::simd::Backend;
use crate::weight::Weight;

/// With this many bits of `by` changing within a block, it is quicker to go lane by lane.
const SCATTERED: usize = 6;

/// A bit of a state, and what it adds to an index where it is set.
pub type Bit = (Literal, usize);

/// Where a weight goes: a first sum, and how far on for each cell of `by`.
pub type Address = (usize, usize);

/// A target of more than two states, at one setting of the switches.
pub struct View {
    pub bits: Vec<Bit>,
    pub wanted: Vec<bool>,
    pub start: usize,
}

/// The planes that are tallied.
#[derive(Default)]
pub struct Readout {
    pub evidence: Literal,
    pub by: Vec<Bit>,
    /// Planes whose weights are sums as they stand. The first is all ones, for the mass.
    pub literals: Vec<Literal>,
    pub addresses: Vec<Address>,
    pub views: Vec<View>,
}

impl Readout {
    /// What to tally, and the number of sums: the masses, and then each target's weights.
    pub fn new(job: Job, outputs: &Outputs, program: &Program) -> (Self, usize) {
        let literal =
            |wire: Wire| Literal(program.slot(wire), u64::from(wire.is_negated()).wrapping_neg());
        let bits = |wires: &[Wire], stride: usize| {
            wires
                .iter()
                .enumerate()
                .map(|(k, &wire)| (literal(wire), stride << k))
                .collect::<Vec<_>>()
        };
        let mut readout = Readout {
            evidence: literal(outputs.evidence),
            literals: vec![Literal::ALL],
            addresses: vec![(0, 1)],
            ..Readout::default()
        };
        for (k, wires) in outputs.by.iter().enumerate() {
            readout.by.extend(bits(wires, job.graph.cells(&job.by[k + 1..])));
        }
        let cells = job.graph.cells(job.by);
        let mut start = cells;
        for (number, Target { wanted, .. }) in job.targets.iter().enumerate() {
            for wires in outputs.targets[number..].iter().step_by(job.targets.len()) {
                if wires.len() > 1 {
                    readout.views.push(View {
                        bits: bits(wires, 1),
                        wanted: wanted.clone(),
                        start,
                    });
                } else {
                    let bit = wires.first().copied().unwrap_or(Wire::FALSE);
                    for state in (0..wanted.len().min(2)).filter(|&state| wanted[state]) {
                        readout.literals.push(literal(bit.negated_if(state == 0)));
                        readout.addresses.push((start + state, wanted.len()));
                    }
                }
                start += cells * wanted.len();
            }
        }
        (readout, start)
    }

    /// The planes needed for masks.
    pub fn depth(&self) -> usize {
        self.by.len() + self.views.iter().map(|view| view.bits.len()).max().unwrap_or(0)
    }
}

pub struct Block<'a, N> {
    pub readout: &'a Readout,
    pub backend: Backend,
    pub memory: &'a mut [Vector],
    pub length: usize,
    pub weigher: &'a mut Weigher<N>,
    /// The probability of the loops' current steps.
    pub weight: &'a N,
    pub sums: &'a mut [N],
}

impl<N: Weight> Block<'_, N> {
    /// Planes from `spare` on are free for masks. `whole` is the cell that every lane lies in:
    /// it is set if there is one, and is good until the planes that divide the lanes change.
    #[inline]
    pub fn tally(&mut self, spare: Slot, whole: &Cell<Option<usize>>) {
        if let Some(cell) = whole.get() {
            return self.cell(Literal::ALL, cell, spare);
        }
        let Readout { evidence, by, literals, views, .. } = self.readout;
        if !self.meets(Literal::ALL, *evidence)[1] {
            return;
        }
        let open =
            || by.iter().filter(|&&(bit, _)| self.meets(*evidence, bit) == [true, true]).count();
        if by.len() >= SCATTERED && literals.len() == 1 && views.is_empty() && open() >= SCATTERED {
            self.scatter();
        } else {
            self.divide(*evidence, by, 0, spare, &|block, mask, cell, spare| {
                whole.set((mask == Literal::ALL).then_some(cell));
                block.cell(mask, cell, spare)
            });
        }
    }

    /// Adds each lane's weight to the mass of its cell.
    fn scatter(&mut self) {
        let (Readout { evidence, by, .. }, [bits, words]) = (self.readout, &self.weigher.factors);
        let planes = Planes { memory: self.memory, length: self.length };
        self.backend.vectorise(
            #[inline(always)]
            || {
                for (number, factor) in words.iter().enumerate() {
                    let word = |literal: Literal| {
                        planes.of(literal)[number / VECTOR].0[number % VECTOR] ^ literal.1
                    };
                    let mut cells = [[0; 32]; 2];
                    for &(bit, step) in by {
                        for (cells, half) in
                            cells.iter_mut().zip([word(bit) as u32, (word(bit) >> 32) as u32])
                        {
                            for (lane, cell) in cells.iter_mut().enumerate() {
                                *cell += if half & 1 << lane != 0 { step as u32 } else { 0 };
                            }
                        }
                    }
                    let (factor, allowed) = (factor.times(self.weight), word(*evidence));
                    for (lane, (&cell, bit)) in cells.as_flattened().iter().zip(bits).enumerate() {
                        if allowed >> lane & 1 == 1 {
                            self.sums[cell as usize].add_product(&factor, bit);
                        }
                    }
                }
            },
        );
    }

    #[inline]
    fn cell(&mut self, mask: Literal, cell: usize, spare: Slot) {
        let Readout { literals, addresses, views, .. } = self.readout;
        let known = usize::from(mask == Literal::ALL);
        if mask == Literal::ALL {
            self.sums[cell].add_product(self.weight, &self.weigher.full);
        }
        self.add(mask, &literals[known..], |k| {
            addresses[known + k].0 + cell * addresses[known + k].1
        });
        for View { bits, wanted, start } in views {
            self.divide(mask, bits, 0, spare, &|block, mask, state, _| {
                if wanted[state] {
                    block.add(mask, &[Literal::ALL], |_| start + cell * wanted.len() + state);
                }
            });
        }
    }

    #[inline]
    fn add(&mut self, mask: Literal, literals: &[Literal], address: impl Fn(usize) -> usize) {
        let planes = Planes { memory: self.memory, length: self.length };
        self.weigher.weigh(planes, mask, literals, address, self.weight, self.sums);
    }

    /// Splits the lanes of `mask` by `bits`, and visits each part that has any with its index.
    fn divide(
        &mut self,
        mask: Literal,
        bits: &[Bit],
        mut index: usize,
        spare: Slot,
        visit: &impl Fn(&mut Self, Literal, usize, Slot),
    ) {
        for (k, &(bit, step)) in bits.iter().enumerate() {
            let [clear, set] = self.meets(mask, bit);
            if clear && set {
                for (bit, index) in [(Literal(bit.0, !bit.1), index), (bit, index + step)] {
                    let part = self.narrow(mask, bit, spare);
                    self.divide(part, &bits[k + 1..], index, spare + 1, visit);
                }
                return;
            }
            index += usize::from(set) * step;
        }
        visit(self, mask, index, spare);
    }

    /// Whether `bit` is ever clear within `mask`, and whether it is ever set.
    #[inline]
    fn meets(&self, mask: Literal, bit: Literal) -> [bool; 2] {
        if bit.0 == 0 {
            return [bit != Literal::ALL, bit == Literal::ALL];
        }
        let planes = Planes { memory: self.memory, length: self.length };
        self.backend.vectorise(
            #[inline(always)]
            || {
                let (mut clear, mut set) = ([0; VECTOR], [0; VECTOR]);
                for (masks, bits) in planes.of(mask).iter().zip(planes.of(bit)) {
                    for k in 0..VECTOR {
                        clear[k] |= (masks.0[k] ^ mask.1) & !(bits.0[k] ^ bit.1);
                        set[k] |= (masks.0[k] ^ mask.1) & (bits.0[k] ^ bit.1);
                    }
                    // Keeps the compiler to whole vectors, where it would gather across them.
                    std::hint::black_box(());
                }
                let any = |words: [u64; VECTOR]| words.iter().fold(0, |all, word| all | word) != 0;
                [any(clear), any(set)]
            },
        )
    }

    /// The lanes of `mask` in which `bit` is set, in plane `spare` if they need one.
    #[inline]
    fn narrow(&mut self, mask: Literal, bit: Literal, spare: Slot) -> Literal {
        if mask == Literal::ALL {
            return bit;
        }
        let (memory, narrowed) = self.memory.split_at_mut(spare as usize * self.length);
        let planes = Planes { memory, length: self.length };
        self.backend.vectorise(
            #[inline(always)]
            || {
                for ((narrowed, masks), bits) in
                    narrowed.iter_mut().zip(planes.of(mask)).zip(planes.of(bit))
                {
                    for k in 0..VECTOR {
                        narrowed.0[k] = (masks.0[k] ^ mask.1) & (bits.0[k] ^ bit.1);
                    }
                    std::hint::black_box(());
                }
            },
        );
        Literal(spare, 0)
    }
}
