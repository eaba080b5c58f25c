//! The weight of a bit plane: the sum of the probabilities of the lanes in which it is set.
//!
//! A lane's probability is its word's factor times its bit's. So a word is weighed by looking
//! up its nibbles or bytes in tables of sums, and not bit by bit. A word that is all zeros or
//! all ones needs no look-up, and the layout tries to make those common.

#[cfg(target_arch = "x86_64")]
use super::permutes::Permutes;
use super::planes::{Literal, Planes, VECTOR};
use super::words::{Floats, Limbs, Words};
use crate::simd::Backend;
use crate::weight::Weight;

enum Tables<N> {
    /// With the sum that each waiting plane goes to, and its factor.
    #[cfg(target_arch = "x86_64")]
    Permutes(Box<Permutes>, Vec<(usize, N)>),
    Floats(Floats, Box<Words>),
    Whole(Limbs, Box<Words>),
    Any(Generic<N>, Box<Words>),
}

pub struct Weigher<N> {
    tables: Tables<N>,
    backend: Backend,
    /// The weight of all the lanes.
    all: N,
    /// The factors of the bits and of the words.
    pub factors: [Vec<N>; 2],
}

/// Tables for any kind of number.
struct Generic<N> {
    /// The bits looked up at once, and for each such part of a word, the sums of its subsets.
    width: usize,
    parts: Vec<Vec<N>>,
    /// The weight of a word that is all ones, and each vector's sum of factors.
    word: N,
    vectors: Vec<N>,
}

impl<N: Weight> Generic<N> {
    fn subset_sums(weights: &[N]) -> Vec<N> {
        let mut sums = vec![N::zero(); 1 << weights.len()];
        for (bit, weight) in weights.iter().enumerate() {
            for subset in 0..1 << bit {
                sums[subset | 1 << bit] = sums[subset].clone();
                sums[subset | 1 << bit].add(weight);
            }
        }
        sums
    }

    #[inline(always)]
    fn weigh(&self, words: &Words, factors: &[N]) -> N {
        let mut full = N::zero();
        for (place, &bits) in words.full().iter().enumerate() {
            if bits == u8::MAX {
                full.add(&self.vectors[place]);
                continue;
            }
            let mut bits = bits;
            while bits != 0 {
                if let Some(factor) = factors.get(place * VECTOR + bits.trailing_zeros() as usize) {
                    full.add(factor);
                }
                bits &= bits - 1;
            }
        }
        let mut total = full.times(&self.word);
        words.for_each_mixed(
            #[inline(always)]
            |number, mut word| {
                let Some(factor) = factors.get(number) else { return };
                let mut sum = N::zero();
                for part in &self.parts {
                    sum.add(&part[word as usize & (part.len() - 1)]);
                    word >>= self.width;
                }
                total.add_product(&sum, factor);
            },
        );
        total
    }
}

/// Both lists of factors as another kind of number, if each factor is one.
fn convert<'a, N, T>(
    [bits, words]: &'a [Vec<N>; 2],
    convert: impl Fn(&'a N) -> Option<T> + Copy,
) -> Option<(Vec<T>, Vec<T>)> {
    let all = |factors: &'a [N]| factors.iter().map(convert).collect::<Option<_>>();
    Some((all(bits)?, all(words)?))
}

impl<N: Weight> Weigher<N> {
    /// From the factors of the bits and of the words that have weight. Larger tables are
    /// built if they will serve `many` vectors.
    pub fn new(factors: [Vec<N>; 2], backend: Backend, many: bool) -> Self {
        let [bits, words] = &factors;
        let word = N::sum(bits);
        let vectors: Vec<_> = words.chunks(VECTOR).map(N::sum).collect();
        let all = N::sum(&vectors).times(&word);
        let tables = match (convert(&factors, N::as_float), convert(&factors, N::as_whole), backend)
        {
            #[cfg(target_arch = "x86_64")]
            (Some((bits, words)), _, Backend::Avx512(simd)) => {
                Tables::Permutes(Permutes::new(simd, &bits, &words).into(), Vec::new())
            }
            (Some((bits, words)), ..) if many => {
                Tables::Floats(Floats::new(&bits, words), Box::default())
            }
            (_, Some((bits, words)), _) if many => {
                Tables::Whole(Limbs::new(&bits, &words), Box::default())
            }
            _ => {
                let width = if many { 8 } else { 4 };
                let parts = bits.chunks(width).map(Generic::subset_sums).collect();
                Tables::Any(Generic { width, parts, word, vectors }, Box::default())
            }
        };
        Self { tables, backend, all, factors }
    }

    /// Adds `factor` times the weight of the lanes in which both literals hold to the sum at
    /// `address`, now or by the next [`Self::flush`].
    pub fn add(
        &mut self,
        planes: Planes,
        literals: [Literal; 2],
        factor: &N,
        address: usize,
        sums: &mut [N],
    ) {
        let weight = match &mut self.tables {
            _ if literals == [Literal::ALL; 2] => self.all.clone(),
            #[cfg(target_arch = "x86_64")]
            Tables::Permutes(permutes, waiting) => {
                waiting.push((address, factor.clone()));
                if !permutes.enqueue(planes, literals) {
                    self.flush(sums);
                }
                return;
            }
            Tables::Floats(floats, words) => {
                words.read(planes, literals, self.backend);
                N::from_float(floats.weigh(words))
            }
            Tables::Whole(limbs, words) => {
                words.read(planes, literals, self.backend);
                N::from_whole(limbs.weigh(words))
            }
            Tables::Any(generic, words) => {
                words.read(planes, literals, self.backend);
                self.backend.vectorise(
                    #[inline(always)]
                    || generic.weigh(words, &self.factors[1]),
                )
            }
        };
        sums[address].add_product(factor, &weight);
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

#[cfg(test)]
mod tests {
    use dashu_int::UBig;
    use rand_xoshiro::SplitMix64;
    use rand_xoshiro::rand_core::{Rng, SeedableRng};

    use super::super::planes::{MOST_VECTORS, Vector};
    use super::*;

    /// Two planes after one of zeros. Half of the vectors are constant, and some other words.
    fn memory(length: usize) -> Vec<Vector> {
        let mut random = SplitMix64::seed_from_u64(length as u64);
        let mut memory = vec![Vector::default(); 3 * length];
        for vector in &mut memory[length..] {
            let kind = random.next_u32() % 4;
            vector.0.fill_with(|| match if kind < 2 { kind } else { random.next_u32() % 6 } {
                0 => 0,
                1 => u64::MAX,
                _ => random.next_u64(),
            });
        }
        memory
    }

    /// Checks every way of weighing, with lanes whose factors are `factor(1)`, `factor(2)`, ...
    fn check<N: Weight + PartialEq>(factor: impl Fn(u64) -> N + Copy) {
        for (length, bits, words) in [(1, 5, 1), (5, 54, 36), (MOST_VECTORS, 64, 256)] {
            let memory = memory(length);
            let planes = Planes { memory: &memory, length };
            let [a, b] = [1, 2].map(|plane| Literal::new((plane * length) as u32, false));
            let factors = [bits, words].map(|count| (1..=count).map(factor).collect::<Vec<_>>());
            let plainly = |literals: [Literal; 2]| {
                let mut sum = N::zero();
                let words = (0..length).flat_map(|place| planes.both(literals, place).0);
                for (word, factor) in words.zip(&factors[1]) {
                    let set = factors[0].iter().enumerate().filter(|(k, _)| word >> k & 1 == 1);
                    set.for_each(|(_, bit)| sum.add_product(bit, factor));
                }
                sum
            };
            let cases = [[Literal::ALL; 2], [Literal::ALL, a], [a, b.negated()]];
            let expected = cases.map(plainly);
            for (backend, many) in Backend::available().flat_map(|b| [(b, false), (b, true)]) {
                let mut weigher = Weigher::new(factors.clone(), backend, many);
                let mut found = vec![N::zero(); 24];
                for address in 0..found.len() {
                    weigher.add(planes, cases[address % 3], &N::one(), address, &mut found);
                }
                weigher.flush(&mut found);
                let agrees = found.chunks(3).all(|found| found == expected);
                assert!(agrees, "{length} vectors on {backend:?}");
            }
        }
    }

    #[test]
    fn every_back_end_weighs_as_a_plain_loop_does() {
        check(|n| n as f64);
        check(UBig::from);
        check(|n| UBig::from(u64::MAX - n));
        check(|n| UBig::from(n).pow(23));
    }

    #[test]
    #[ignore = "benchmark"]
    fn bench_weighing() {
        fn bench<N: Weight>(kind: &str, backend: Backend, factor: fn(u64) -> N) {
            let memory = memory(MOST_VECTORS);
            let planes = Planes { memory: &memory, length: MOST_VECTORS };
            let factors = [64, 256].map(|count| (1..=count).map(factor).collect());
            let mut weigher = Weigher::new(factors, backend, true);
            let literals = [Literal::ALL, Literal::new(MOST_VECTORS as u32, false)];
            let name = format!("weighing {kind}, {}", backend.name());
            let sums = &mut [N::zero()];
            crate::bench::rate(&name, 64.0 * 256.0, "lanes", || {
                weigher.add(planes, literals, &N::one(), 0, sums)
            });
        }
        for backend in Backend::available() {
            bench("floats", backend, |n| n as f64);
            bench("whole numbers", backend, UBig::from);
        }
    }
}
