//! Weighing with AVX-512, where one permute looks up the same nibble of eight words.
//!
//! The planes of a few blocks are put into a queue, and then looked up in one long loop.

use std::arch::x86_64::*;

use fearless_simd::{Avx512, SimdInto, f64x8, u8x64, u64x8};

use super::layout::MOST_VECTORS;
use super::weighing::subset_sums;
use super::{Literal, Planes, VECTOR, Vector};

/// Vectors looked up side by side, to hide each step's latency.
const ABREAST: usize = 4;

/// Room for every vector of every plane, and for a last group's spare places.
const QUEUE: usize = Permutes::PLANES * MOST_VECTORS + ABREAST;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Floats([f64; VECTOR]);

/// Vectors as bytes, so that a load can start within one.
#[repr(align(64))]
struct Queue([[u8; 64]; QUEUE + 1]);

pub struct Permutes {
    simd: Avx512,
    /// For each nibble of a word, the sums of its subsets.
    nibbles: [[Floats; 2]; 16],
    /// For each vector, its words' factors.
    factors: [Floats; MOST_VECTORS],
    /// For each subset of the vectors, its weight if they are all ones.
    ones: Vec<f64>,
    /// The high half of a product with these is a shift by one, two or three nibbles. Shifts
    /// proper would compete with the permutes for the same units.
    shifts: [i16; 3],
    /// For each plane put, its vectors that are all ones.
    certain: [u8; Self::PLANES],
    planes: usize,
    /// The vectors that need looking up, and for each its plane and its place in it.
    queue: Queue,
    owners: [u16; QUEUE],
    queued: usize,
}

impl Permutes {
    /// The most planes that can wait.
    pub const PLANES: usize = 24;

    pub fn new(simd: Avx512, mut bits: Vec<f64>, words: &[f64]) -> Self {
        bits.resize(64, 0.0);
        let vector = |floats: &[f64], number: usize| {
            Floats(std::array::from_fn(|k| floats.get(number * VECTOR + k).copied().unwrap_or(0.0)))
        };
        let nibbles = std::array::from_fn(|nibble| {
            let sums = subset_sums(&bits[4 * nibble..][..4]);
            [0, 1].map(|half| vector(&sums, half))
        });
        let (factors, word) =
            (std::array::from_fn(|number| vector(words, number)), bits.iter().sum::<f64>());
        Self {
            simd,
            nibbles,
            factors,
            ones: subset_sums(&factors.map(|factors: Floats| factors.0.iter().sum::<f64>() * word)),
            shifts: [1 << 12, 1 << 8, 1 << 4],
            certain: Default::default(),
            planes: 0,
            queue: Queue([[0; 64]; QUEUE + 1]),
            owners: [0; QUEUE],
            queued: 0,
        }
    }

    /// Takes in the lanes of `mask` in each literal, as one plane each.
    #[inline]
    pub fn enqueue(&mut self, planes: Planes, mask: Literal, literals: &[Literal]) {
        enqueue(self.simd, self, planes, mask, literals);
    }

    /// The weight of each plane taken in since the last call.
    pub fn weigh(&mut self) -> [f64; Self::PLANES] {
        weigh(self.simd, self)
    }
}

#[inline(always)]
fn load(simd: Avx512, floats: &Floats) -> __m512d {
    SimdInto::<f64x8<_>, _>::simd_into(floats.0, simd).into()
}

/// `_mm512_mulhi_epu16`, which the compiler would widen into five instructions within a loop.
#[inline]
#[target_feature(enable = "avx512bw")]
fn high_halves(a: __m512i, b: __m512i) -> __m512i {
    let product;
    // SAFETY: it reads and writes only these registers, and the function has its feature.
    unsafe {
        std::arch::asm!(
            "vpmulhuw {}, {}, {}",
            lateout(zmm_reg) product, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    product
}

fearless_simd::kernel!(
    /// Which vectors are constant is hard to predict, so there is no branch on it.
    #[inline]
    fn enqueue(
        simd: Avx512,
        this: &mut Permutes,
        planes: Planes,
        mask: Literal,
        literals: &[Literal],
    ) {
        let bits = |vector: &Vector| SimdInto::<u64x8<_>, _>::simd_into(vector.0, simd).into();
        let (mut queued, first) = (this.queued, this.planes);
        for (plane, &literal) in (first..).zip(literals) {
            let [masking, flip] =
                [_mm512_set1_epi64(mask.1 as i64), _mm512_set1_epi64(literal.1 as i64)];
            let mut certain = 0;
            let mut take = |place: usize, lanes: __m512i| {
                let is_full = _mm512_cmpneq_epi64_mask(lanes, _mm512_set1_epi64(-1)) == 0;
                let is_empty = _mm512_test_epi64_mask(lanes, lanes) == 0;
                this.queue.0[queued] = SimdInto::<u8x64<_>, _>::simd_into(lanes, simd).into();
                this.owners[queued] = ((plane << 8) | place) as u16;
                queued += usize::from(is_full == is_empty);
                certain |= u8::from(is_full) << place;
            };
            match (mask, <&[Vector; MOST_VECTORS]>::try_from(planes.of(literal))) {
                (Literal::ALL, Ok(tapped)) => {
                    for (place, tapped) in tapped.iter().enumerate() {
                        take(place, _mm512_xor_si512(bits(tapped), flip));
                    }
                }
                _ => {
                    for (place, (masks, tapped)) in
                        planes.of(mask).iter().zip(planes.of(literal)).enumerate()
                    {
                        take(
                            place,
                            _mm512_and_si512(
                                _mm512_xor_si512(bits(masks), masking),
                                _mm512_xor_si512(bits(tapped), flip),
                            ),
                        );
                    }
                }
            }
            this.certain[plane] = certain;
        }
        (this.queued, this.planes) = (queued, first + literals.len());
    }
);

fearless_simd::kernel!(
    fn weigh(simd: Avx512, this: &mut Permutes) -> [f64; Permutes::PLANES] {
        let queued = std::mem::take(&mut this.queued);
        this.planes = 0;
        this.owners[queued..][..ABREAST - 1].fill((Permutes::PLANES << 8) as u16);
        let [one, two, three] = this.shifts;
        let shifts = [_mm512_set1_epi16(one), _mm512_set1_epi16(two), _mm512_set1_epi16(three)];

        // A plane's vectors are together in the queue, so its running sum stays in a register.
        let mut looked_up = [_mm512_setzero_pd(); Permutes::PLANES + 1];
        let (mut running, mut last) = (_mm512_setzero_pd(), 0);
        let groups = &this.owners.as_chunks::<ABREAST>().0[..queued.div_ceil(ABREAST)];
        for (number, owners) in groups.iter().enumerate() {
            let group = this.queue.0[number * ABREAST..][..=ABREAST].as_flattened();
            let mut sums = [_mm512_setzero_pd(); ABREAST];
            for (quarter, nibbles) in this.nibbles.as_chunks::<4>().0.iter().enumerate() {
                for (k, sum) in sums.iter_mut().enumerate() {
                    let bytes = group[64 * k + 2 * quarter..].first_chunk::<64>();
                    let bytes = *bytes.expect("the queue has a spare vector");
                    let lowest = SimdInto::<u8x64<_>, _>::simd_into(bytes, simd).into();
                    let entry = |nibble: usize, index| {
                        let [low, high] = &nibbles[nibble];
                        _mm512_permutex2var_pd(load(simd, low), index, load(simd, high))
                    };
                    let higher = |k: usize| entry(k, high_halves(lowest, shifts[k - 1]));
                    let two = _mm512_add_pd(entry(0, lowest), higher(1));
                    let four = _mm512_add_pd(two, _mm512_add_pd(higher(2), higher(3)));
                    *sum = if quarter == 0 { four } else { _mm512_add_pd(*sum, four) };
                }
            }
            for (sum, owner) in sums.into_iter().zip(owners) {
                let [plane, place] = owner.to_be_bytes();
                let carried = _mm512_maskz_mov_pd(u8::from(plane == last).wrapping_neg(), running);
                let factors = load(simd, &this.factors[usize::from(place) % MOST_VECTORS]);
                (running, last) = (_mm512_fmadd_pd(sum, factors, carried), plane);
                looked_up[usize::from(plane)] = running;
            }
        }

        // Eight sums across lanes at once, by halving three times.

        let two = |k: usize| {
            let (a, b) = (looked_up[k], looked_up[k + 1]);
            _mm512_add_pd(_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b))
        };
        let halves = |a, b| {
            _mm512_add_pd(_mm512_shuffle_f64x2::<0x88>(a, b), _mm512_shuffle_f64x2::<0xDD>(a, b))
        };
        let mut weights = [0.0; Permutes::PLANES];
        for (eight, k) in weights.as_chunks_mut().0.iter_mut().zip((0..).step_by(VECTOR)) {
            let all = halves(halves(two(k), two(k + 2)), halves(two(k + 4), two(k + 6)));
            *eight = SimdInto::<f64x8<_>, _>::simd_into(all, simd).into();
        }
        for (weight, &certain) in weights.iter_mut().zip(&this.certain) {
            *weight += this.ones[usize::from(certain)];
        }
        weights
    }
);
