//! The weight of a bit plane: the sum of the probabilities of the lanes in which it is set.
//!
//! A lane's probability is its word's factor times its bit's. So a word is weighed by
//! looking up its nibbles or bytes in tables of sums, and not bit by bit. A vector that is
//! all zeros or all ones needs no look-up, and the layout tries to make those common.

#[cfg(target_arch = "x86_64")]
use super::permutes::Permutes;
use super::{Literal, Planes, VECTOR, Vector};
use crate::simd::Backend;
use crate::weight::Weight;

enum Tables<N> {
    #[cfg(target_arch = "x86_64")]
    /// With the sum that each waiting plane goes to, and its factor.
    Permutes(Box<Permutes>, Vec<(usize, N)>),
    /// The table for each byte of a word, and the words' factors.
    Bytes(Box<[[f64; 256]; 8]>, Vec<f64>),
    /// The bits looked up at once, the tables for those that have weight, and the words' factors.
    Any(usize, Vec<Vec<N>>, Vec<N>),
}

pub struct Weigher<N> {
    tables: Tables<N>,
    /// The weight of each vector if it is all ones, and of the whole plane.
    ones: Vec<N>,
    pub full: N,
    /// The factors of the bits and of the words.
    pub factors: [Vec<N>; 2],
}

/// For each subset of `weights`, numbered in binary, its sum.
pub fn subset_sums<N: Weight>(weights: &[N]) -> Vec<N> {
    let mut sums = Vec::with_capacity(1 << weights.len());
    sums.push(N::zero());
    for weight in weights {
        let half = sums.len();
        sums.extend_from_within(..);
        sums[half..].iter_mut().for_each(|sum| sum.add(weight));
    }
    sums
}

impl<N: Weight> Weigher<N> {
    /// From the factors of the bits and of the words that have weight. Larger tables are
    /// built if they will serve `many` blocks.
    pub fn new(bits: Vec<N>, words: Vec<N>, backend: Backend, many: bool) -> Self {
        let (word, factors) = (N::sum(&bits), [bits.clone(), words.clone()]);
        let ones: Vec<_> = words.chunks(VECTOR).map(|words| N::sum(words).times(&word)).collect();
        let floats = |weights: &[N]| weights.iter().map(N::as_float).collect::<Option<Vec<_>>>();
        let tables = match (floats(&bits).zip(floats(&words)), backend) {
            #[cfg(target_arch = "x86_64")]
            (Some((bits, words)), Backend::Avx512(simd)) => {
                Tables::Permutes(Permutes::new(simd, bits, &words).into(), Vec::new())
            }
            (Some((bits, words)), _) if many => {
                let mut bytes = Box::new([[0.0; 256]; 8]);
                for (table, bits) in bytes.iter_mut().zip(bits.chunks(8)) {
                    table
                        .iter_mut()
                        .zip(subset_sums(bits).iter().cycle())
                        .for_each(|(entry, sum)| *entry = *sum);
                }
                Tables::Bytes(bytes, words)
            }
            _ => {
                let width = if many { 8 } else { 4 };
                Tables::Any(width, bits.chunks(width).map(subset_sums).collect(), words)
            }
        };
        Self { tables, full: N::sum(&ones), ones, factors }
    }

    /// Adds `factor` times the weight of the lanes of `mask` in each literal to the sum at that
    /// literal's `address`, now or by the next [`Self::flush`].
    #[inline]
    pub fn weigh(
        &mut self,
        planes: Planes,
        mask: Literal,
        literals: &[Literal],
        address: impl Fn(usize) -> usize,
        factor: &N,
        sums: &mut [N],
    ) {
        #[cfg(target_arch = "x86_64")]
        if matches!(self.tables, Tables::Permutes(..)) {
            for (literals, start) in
                literals.chunks(Permutes::PLANES).zip((0..).step_by(Permutes::PLANES))
            {
                if matches!(&self.tables, Tables::Permutes(_, waiting) if waiting.len() + literals.len() > Permutes::PLANES)
                {
                    self.flush(sums);
                }
                let Tables::Permutes(permutes, waiting) = &mut self.tables else { return };
                permutes.enqueue(planes, mask, literals);
                waiting
                    .extend((start..start + literals.len()).map(|k| (address(k), factor.clone())));
            }
            return;
        }
        let Self { tables, ones, .. } = self;
        for (place, &literal) in literals.iter().enumerate() {
            let mut total = N::zero();
            for (number, (masks, bits)) in
                planes.of(mask).iter().zip(planes.of(literal)).enumerate()
            {
                let lanes = Vector(std::array::from_fn(|k| {
                    (masks.0[k] ^ mask.1) & (bits.0[k] ^ literal.1)
                }));
                match lanes
                    .0
                    .iter()
                    .fold((0, u64::MAX), |(any, all), word| (any | word, all & word))
                {
                    (0, _) => {}
                    (_, u64::MAX) => total.add(&ones[number]),
                    _ => total.add(&tables.look_up(&lanes, number * VECTOR)),
                }
            }
            sums[address(place)].add_product(factor, &total);
        }
    }

    /// Adds the weights that still wait.
    pub fn flush(
        &mut self,
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused))] sums: &mut [N],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Tables::Permutes(permutes, waiting) = &mut self.tables {
            for ((address, factor), weight) in waiting.drain(..).zip(permutes.weigh()) {
                sums[address].add_product(&factor, &N::from_float(weight));
            }
        }
    }
}

impl<N: Weight> Tables<N> {
    /// The weight of the vector that starts at word `start`.
    #[inline]
    fn look_up(&self, lanes: &Vector, start: usize) -> N {
        match self {
            Self::Bytes(tables, factors) => {
                let weigh = |(word, factor): (&u64, &f64)| {
                    let entry = |k: usize| tables[k][usize::from(word.to_le_bytes()[k])];
                    let pair = |k: usize| entry(k) + entry(k + 1);
                    factor * ((pair(0) + pair(2)) + (pair(4) + pair(6)))
                };
                N::from_float(lanes.0.iter().zip(&factors[start..]).map(weigh).sum())
            }
            Self::Any(width, tables, factors) => {
                let mut total = N::zero();
                for (word, factor) in
                    lanes.0.iter().zip(&factors[start..]).filter(|(word, _)| **word != 0)
                {
                    let mut sum = N::zero();
                    for (table, at) in tables.iter().zip((0..).step_by(*width)) {
                        sum.add(&table[(word >> at) as usize & (table.len() - 1)]);
                    }
                    total.add_product(&sum, factor);
                }
                total
            }
            #[cfg(target_arch = "x86_64")]
            Self::Permutes(..) => unreachable!("it weighs whole planes"),
        }
    }
}

#[cfg(test)]
mod tests {
    use dashu_int::UBig;

    use super::*;

    const LENGTH: usize = 5;

    fn weights<N: Weight>(
        memory: &[Vector],
        literals: &[Literal],
        backend: Backend,
        many: bool,
        of: fn(u64) -> N,
    ) -> Vec<N> {
        let mut weigher =
            Weigher::new((1..=54).map(of).collect(), (1..=36).map(of).collect(), backend, many);
        let mut found = vec![N::zero(); literals.len()];
        weigher.weigh(
            Planes { memory, length: LENGTH },
            Literal(0, 0),
            literals,
            |k| k,
            &N::one(),
            &mut found,
        );
        weigher.flush(&mut found);
        found
    }

    #[test]
    fn every_back_end_weighs_as_a_plain_loop_does() {
        let word = |k: usize| match k / VECTOR % LENGTH {
            1 => u64::MAX,
            3 if k >= VECTOR * LENGTH => 0,
            _ => (k as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15),
        };
        let memory: Vec<_> = (0..3 * LENGTH)
            .map(|v| Vector(std::array::from_fn(|k| word(VECTOR * v + k))))
            .collect();
        let literals: Vec<_> =
            (0..31).map(|k| Literal(k % 3, u64::from(k % 2).wrapping_neg())).collect();
        let plainly = |literal: &Literal| {
            let is_set = |w: usize, b: usize| {
                (word(w) & (word(literal.0 as usize * VECTOR * LENGTH + w) ^ literal.1)) >> b & 1
            };
            (0..36)
                .flat_map(|w| (0..54).map(move |b| is_set(w, b) * ((w + 1) * (b + 1)) as u64))
                .sum::<u64>()
        };
        for (backend, many) in
            Backend::available().flat_map(|backend| [(backend, false), (backend, true)])
        {
            let floats = weights(&memory, &literals, backend, many, |n| n as f64);
            assert!(floats.into_iter().eq(literals.iter().map(|literal| plainly(literal) as f64)));
            let whole = weights(&memory, &literals, backend, many, UBig::from);
            assert!(
                whole.into_iter().eq(literals.iter().map(|literal| UBig::from(plainly(literal))))
            );
        }
    }
}
