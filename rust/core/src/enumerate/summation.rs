//! The sums of an enumeration: each plane's weight, times the probability of its block.

use super::layout::{Layout, WORD};
use super::planes::{Literal, Planes, VECTOR};
use super::tally::{Bit, Sink};
use super::weighing::Weigher;
use crate::simd::Backend;
use crate::weight::Weight;

/// With more vectors than this in all, large tables for weighing repay their building.
const MANY_VECTORS: u64 = 128;

pub struct Summation<'a, N> {
    layout: &'a Layout,
    backend: Backend,
    /// Each digit's probabilities.
    probabilities: &'a [Vec<N>],
    /// For each digit, the product of its probability and the slower digits'.
    products: Vec<N>,
    /// None before the first block.
    weigher: Option<Weigher<N>>,
    pub sums: Vec<N>,
}

impl<'a, N: Weight> Summation<'a, N> {
    pub fn new(layout: &'a Layout, probabilities: &'a [Vec<N>], backend: Backend) -> Self {
        let products = vec![N::one(); layout.digits.len() + 1];
        Self { layout, backend, probabilities, products, weigher: None, sums: Vec::new() }
    }

    /// Brings the sums up to date.
    pub fn flush(&mut self) {
        self.weigher.iter_mut().for_each(|weigher| weigher.flush(&mut self.sums));
    }

    /// The factors of a word's bits, and of a block's words.
    fn factors(&self, steps: &[usize]) -> [Vec<N>; 2] {
        let mut digits: Vec<_> = self.layout.digits.iter().enumerate().collect();
        digits.sort_by_key(|(_, digit)| digit.stride);
        let mut factors = [vec![N::one()], vec![N::one()]];
        for (level, digit) in digits.into_iter().filter(|(_, digit)| digit.span > 1) {
            let side = &mut factors[usize::from(digit.along_words)];
            let factor = |lane: usize| {
                let probability = self.probabilities[level].get(digit.state(steps[level], lane));
                probability.map_or(N::zero(), |p| side[lane % digit.stride].times(p))
            };
            *side = (0..digit.stride * digit.span).map(factor).collect();
        }
        factors
    }
}

impl<N: Weight> Sink for Summation<'_, N> {
    fn enter(&mut self, steps: &[usize], moved: usize) {
        let digits = &self.layout.digits[..moved];
        if self.weigher.is_none() || digits.last().is_some_and(|slowest| slowest.span > 1) {
            let many = self.layout.blocks() * self.layout.vectors() as u64 > MANY_VECTORS;
            self.flush();
            self.weigher = Some(Weigher::new(self.factors(steps), self.backend, many));
        }
        for level in (0..moved).rev().filter(|&level| digits[level].span == 1) {
            let probability = &self.probabilities[level][steps[level]];
            self.products[level] = self.products[level + 1].times(probability);
        }
    }

    fn add(&mut self, planes: Planes, literals: [Literal; 2], address: usize) {
        let weigher = self.weigher.as_mut().expect("a block was entered");
        weigher.add(planes, literals, &self.products[0], address, &mut self.sums);
    }

    fn scatter(&mut self, planes: Planes, evidence: Literal, by: &[Bit]) {
        let [bits, words] = &self.weigher.as_ref().expect("a block was entered").factors;
        self.backend.vectorise(
            #[inline(always)]
            || {
                for (number, factor) in words.iter().enumerate() {
                    let word = |literal: Literal| {
                        planes.of(literal)[number / VECTOR].0[number % VECTOR] ^ literal.flip
                    };
                    let mut cells = [[0; WORD / 2]; 2];
                    for &(bit, step) in by {
                        let halves = [word(bit) as u32, (word(bit) >> 32) as u32];
                        for (cells, half) in cells.iter_mut().zip(halves) {
                            for (lane, cell) in cells.iter_mut().enumerate() {
                                *cell += if half & 1 << lane != 0 { step as u32 } else { 0 };
                            }
                        }
                    }
                    let (factor, allowed) = (factor.times(&self.products[0]), word(evidence));
                    for (lane, (&cell, bit)) in cells.as_flattened().iter().zip(bits).enumerate() {
                        if allowed >> lane & 1 == 1 {
                            self.sums[cell as usize].add_product(&factor, bit);
                        }
                    }
                }
            },
        );
    }
}
