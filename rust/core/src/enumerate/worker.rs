//! One thread's walk over blocks: set the inputs, run the gates, and tally the outputs.

use std::cell::Cell;

use super::layout::Digit;
use super::program::interpret;
use super::tally::Block;
use super::weighing::Weigher;
use super::{Enumeration, VECTOR, Vector};
use crate::error::Result;
use crate::job::Machine;
use crate::weight::Weight;

pub struct Worker<'a, N> {
    plan: &'a Enumeration,
    machine: Machine<'a>,
    /// Each digit's probabilities.
    probabilities: &'a [Vec<N>],
    /// The program's planes, its single vectors, and a mask for each bit of an index.
    memory: Vec<Vector>,
    length: usize,
    steps: Vec<usize>,
    /// For each digit, the product of its probability and the slower digits'.
    products: Vec<N>,
    weigher: Weigher<N>,
}

impl<'a, N: Weight> Worker<'a, N> {
    pub fn new(plan: &'a Enumeration, probabilities: &'a [Vec<N>], machine: Machine<'a>) -> Self {
        let (length, digits) = (plan.layout.words() / VECTOR, plan.layout.digits.len());
        Self {
            plan,
            machine,
            probabilities,
            memory: vec![Vector::default(); plan.planes() * length],
            length,
            steps: Vec::new(),
            products: vec![N::one(); digits + 1],
            weigher: Weigher::new(Vec::new(), Vec::new(), machine.backend, false),
        }
    }

    /// The sums over some consecutive blocks.
    pub fn run(&mut self, blocks: std::ops::Range<u64>) -> Result<Vec<N>> {
        let digits = &self.plan.layout.digits;
        let (mut sums, whole) = (vec![N::zero(); self.plan.cells], Cell::new(None));
        let mut rest = blocks.start;
        let step = |digit: &Digit| {
            let step = rest % digit.radix as u64;
            rest /= digit.radix as u64;
            step as usize
        };
        let start: Vec<_> = digits.iter().map(step).collect();
        // What the last run left for the slow digits may still hold.
        let mut moved =
            (0..digits.len()).rfind(|&k| self.steps.get(k) != Some(&start[k])).map_or(0, |k| k + 1);
        if self.steps.is_empty() {
            self.repack(&start);
        }
        let first = std::mem::replace(&mut self.steps, start).is_empty();
        for (turn, block) in blocks.clone().enumerate() {
            if block > blocks.start {
                moved = 1 + self
                    .steps
                    .iter()
                    .zip(digits)
                    .take_while(|(step, digit)| *step + 1 == digit.radix)
                    .count();
                self.steps[..moved - 1].fill(0);
                self.steps[moved - 1] += 1;
            }
            if moved > 0 && digits[moved - 1].span > 1 && !(first && turn == 0) {
                self.weigher.flush(&mut sums);
                self.repack(&self.steps.clone());
            }
            if moved > self.plan.dividing_level {
                whole.set(None);
            }
            (0..moved).rev().for_each(|level| self.advance(level));
            let (readout, backend, length) =
                (&self.plan.readout, self.machine.backend, self.length);
            let (memory, weigher, weight) =
                (&mut self.memory, &mut self.weigher, &self.products[0]);
            Block { readout, backend, memory, length, weigher, weight, sums: &mut sums }
                .tally(self.plan.masks, &whole);
            self.machine.monitor.tick(turn)?;
        }
        self.weigher.flush(&mut sums);
        Ok(sums)
    }

    /// Lays the inner sources' states along the lanes, and builds the weigher for them.
    fn repack(&mut self, steps: &[usize]) {
        let layout = &self.plan.layout;
        let mut factors = layout.used.map(|count| vec![N::one(); count]);
        for (level, digit) in layout.digits.iter().enumerate().filter(|(_, digit)| digit.span > 1) {
            let probabilities = &self.probabilities[level];
            let state = |lane: usize| steps[level] * digit.span + lane / digit.stride % digit.span;
            for (lane, factor) in factors[usize::from(digit.along_words)].iter_mut().enumerate() {
                *factor = probabilities.get(state(lane)).map_or(N::zero(), |p| factor.times(p));
            }
            for (bit, vectors) in &self.plan.program.inputs[level] {
                // A lane without weight repeats a real state, so it can show nothing new.
                let is_set = |lane| (state(lane).min(probabilities.len() - 1) >> bit & 1) as u64;
                let pattern = (0..64).fold(0, |word, lane| word | is_set(lane) << lane);
                let plane = &mut self.memory[vectors.clone()];
                for (k, word) in plane.iter_mut().flat_map(|vector| &mut vector.0).enumerate() {
                    *word = if digit.along_words { is_set(k).wrapping_neg() } else { pattern };
                }
            }
        }
        let [bits, words] = factors;
        self.weigher = Weigher::new(bits, words, self.machine.backend, layout.blocks() > 16);
    }

    /// Takes up a digit's new step.
    #[inline]
    fn advance(&mut self, level: usize) {
        let (step, plan) = (self.steps[level], self.plan);
        if plan.layout.digits[level].span == 1 {
            self.products[level] = self.products[level + 1].times(&self.probabilities[level][step]);
            let memory = &mut self.memory;
            self.machine.backend.vectorise(
                #[inline(always)]
                || {
                    for (bit, vectors) in &plan.program.inputs[level] {
                        let word = (step as u64 >> bit & 1).wrapping_neg();
                        memory[vectors.clone()].fill(Vector([word; VECTOR]));
                    }
                },
            );
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(routine) = &plan.routines[level] {
            return routine.run(&mut self.memory);
        }
        interpret(
            &plan.program.levels[level],
            &mut self.memory,
            &plan.program.slots,
            self.machine.backend,
        );
    }
}
