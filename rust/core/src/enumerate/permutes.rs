//! Weighing floats with AVX-512, where one permute looks up the same nibble of eight words.
//!
//! A first pass adds up a plane's words that are all ones, and puts its vectors in a queue.
//! Once that is full, a second pass looks up the vectors that have a mixed word. Which vectors
//! those are is hard to predict, so neither pass branches on it.

use std::arch::x86_64::*;

use fearless_simd::{Avx512, SimdInto, f64x8, u8x64, u64x8};
use seq_macro::seq;

use super::planes::{Literal, MOST_VECTORS, Planes, VECTOR, Vector};
use super::words::subset_sums;

/// The most vectors that can wait. After them lies an empty one, which fills the last group.
const QUEUE: usize = 192;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Floats([f64; VECTOR]);

/// Vectors as bytes, so that a load can start within one and reach into the next.
#[repr(align(64))]
struct Bytes([[u8; 64]; QUEUE + 2]);

pub struct Permutes {
    simd: Avx512,
    /// For each nibble of a word, the sums of its subsets.
    nibbles: [[Floats; 2]; 16],
    /// The weight of a word that is all ones.
    full: f64,
    /// The high half of a product with these is a shift by one, two or three nibbles. Shifts
    /// proper would compete with the permutes for the same units.
    shifts: [i16; 3],
    /// For each vector of a plane, its words' factors.
    factors: [Floats; MOST_VECTORS],
    /// For each place in the queue: the plane that it belongs to and its position there, its
    /// lanes, and a bit for each of its words that is mixed.
    owners: [[u8; 2]; QUEUE + 1],
    lanes: Bytes,
    mixed: [u8; QUEUE + 1],
    /// For each waiting plane, its weight so far, by the words' places in a vector.
    totals: [Floats; QUEUE + 1],
    waiting: usize,
}

impl Permutes {
    pub fn new(simd: Avx512, bits: &[f64], words: &[f64]) -> Self {
        let vector = |floats: &[f64], number: usize| {
            Floats(std::array::from_fn(|k| floats.get(number * VECTOR + k).copied().unwrap_or(0.0)))
        };
        let nibbles = std::array::from_fn(|nibble| {
            let sums: [f64; 16] = subset_sums(bits.get(4 * nibble..).unwrap_or_default());
            [0, 1].map(|half| vector(&sums, half))
        });
        let length = words.len().div_ceil(VECTOR);
        Self {
            simd,
            nibbles,
            full: nibbles.iter().map(|[_, high]| high.0[VECTOR - 1]).sum(),
            shifts: [1 << 12, 1 << 8, 1 << 4],
            factors: std::array::from_fn(|position| vector(words, position)),
            owners: std::array::from_fn(|place| [(place / length) as u8, (place % length) as u8]),
            lanes: Bytes([[0; 64]; QUEUE + 2]),
            mixed: [0; QUEUE + 1],
            totals: [Floats::default(); QUEUE + 1],
            waiting: 0,
        }
    }

    /// Takes in the lanes in which both literals hold, and says whether there is room for more.
    pub fn enqueue(&mut self, planes: Planes, literals: [Literal; 2]) -> bool {
        enqueue(self.simd, self, planes, literals);
        (self.waiting + 1) * planes.length <= QUEUE
    }

    /// The weight of each plane taken in since the last call.
    pub fn weigh(&mut self) -> impl Iterator<Item = f64> {
        look_up(self.simd, self);
        self.totals[..std::mem::take(&mut self.waiting)].iter().map(|total| total.0[0])
    }
}

#[inline(always)]
fn as_floats(simd: Avx512, vector: __m512d) -> Floats {
    Floats(SimdInto::<f64x8<_>, _>::simd_into(vector, simd).into())
}

#[inline(always)]
fn load(simd: Avx512, floats: &Floats) -> __m512d {
    SimdInto::<f64x8<_>, _>::simd_into(floats.0, simd).into()
}

#[inline(always)]
fn load_bytes(simd: Avx512, bytes: &[u8]) -> __m512i {
    let bytes = *bytes.first_chunk::<64>().expect("there is a whole vector");
    SimdInto::<u8x64<_>, _>::simd_into(bytes, simd).into()
}

#[inline(always)]
fn as_bytes(simd: Avx512, vector: __m512i) -> [u8; 64] {
    SimdInto::<u8x64<_>, _>::simd_into(vector, simd).into()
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
    fn enqueue(simd: Avx512, this: &mut Permutes, planes: Planes, literals: [Literal; 2]) {
        let bits = |vector: &Vector, literal: Literal| {
            let vector = SimdInto::<u64x8<_>, _>::simd_into(vector.0, simd).into();
            _mm512_xor_si512(vector, _mm512_set1_epi64(literal.flip as i64))
        };
        // The plane of zeros need not take up the cache.
        let [a, b] = if literals[0] == Literal::ALL { [literals[1]; 2] } else { literals };
        let (first, second, start) = (planes.of(a), planes.of(b), this.waiting * planes.length);
        let lanes = &mut this.lanes.0[start..][..planes.length];
        let mixed = &mut this.mixed[start..][..planes.length];
        let factors = &this.factors[..planes.length];
        // Two sums take turns, to hide the latency of adding.
        let (mut full, mut other) = (_mm512_setzero_pd(), _mm512_setzero_pd());
        for place in 0..planes.length {
            let both = _mm512_and_si512(bits(&first[place], a), bits(&second[place], b));
            let is_full = _mm512_cmpeq_epi64_mask(both, _mm512_set1_epi64(-1));
            mixed[place] = _mm512_mask_test_epi64_mask(!is_full, both, both);
            lanes[place] = as_bytes(simd, both);
            let sum = _mm512_mask_add_pd(full, is_full, full, load(simd, &factors[place]));
            (full, other) = (other, sum);
        }
        let total = _mm512_mul_pd(_mm512_add_pd(full, other), _mm512_set1_pd(this.full));
        this.totals[this.waiting] = as_floats(simd, total);
        this.waiting += 1;
    }
);

/// The number of each place in the queue.
const PLACES: [u8; QUEUE] = seq!(PLACE in 0..192 { [#(PLACE,)*] });

fearless_simd::kernel!(
    /// Leaves each plane's weight first in its total.
    fn look_up(simd: Avx512, this: &mut Permutes) {
        let (mut places, mut count) = ([QUEUE as u8; QUEUE + 64], 0);
        let empty = _mm512_set1_epi8(QUEUE as i8);
        for (mixed, numbers) in
            this.mixed.as_chunks::<64>().0.iter().zip(PLACES.as_chunks::<64>().0)
        {
            let mixed = _mm512_test_epi8_mask(load_bytes(simd, mixed), load_bytes(simd, mixed));
            let listed = _mm512_mask_compress_epi8(empty, mixed, load_bytes(simd, numbers));
            places[count..][..64].copy_from_slice(&as_bytes(simd, listed));
            count += mixed.count_ones() as usize;
        }
        let [one, two, three] = this.shifts;
        let shifts = [_mm512_set1_epi16(one), _mm512_set1_epi16(two), _mm512_set1_epi16(three)];
        // A plane's vectors are together in the queue, so its running sum stays in a register.
        let (mut running, mut last) = (_mm512_setzero_pd(), u8::MAX);
        let offset = |quarter: usize| 2 * quarter;
        // Four vectors are looked up side by side, so that they share the loads of each table.
        for group in &places.as_chunks::<4>().0[..count.div_ceil(4)] {
            let place = |k: usize| usize::from(group[k]).min(QUEUE);
            // The tables fill more than the registers, so the compiler must not hoist their loads.
            let nibbles = std::hint::black_box(&this.nibbles).as_chunks::<4>().0;
            let mut sums = [_mm512_setzero_pd(); 4];
            seq!(QUARTER in 0..4 { seq!(K in 0..4 {
                let bytes = &this.lanes.0[place(K)..][..2].as_flattened()[offset(QUARTER)..];
                let lowest = load_bytes(simd, bytes);
                let entry = |nibble: usize, index| {
                    let [low, high] = &nibbles[QUARTER][nibble];
                    _mm512_permutex2var_pd(load(simd, low), index, load(simd, high))
                };
                let two = _mm512_add_pd(entry(0, lowest), entry(1, high_halves(lowest, shifts[0])));
                let third = entry(2, high_halves(lowest, shifts[1]));
                let more = _mm512_add_pd(third, entry(3, high_halves(lowest, shifts[2])));
                let four = _mm512_add_pd(two, more);
                sums[K] = match QUARTER { 0 => four, _ => _mm512_add_pd(sums[K], four) };
            }); });
            seq!(K in 0..4 {
                let [owner, position] = this.owners[place(K)];
                let factors = load(simd, &this.factors[usize::from(position) % MOST_VECTORS]);
                let total = &mut this.totals[usize::from(owner).min(QUEUE)];
                let is_new = u8::from(owner != last).wrapping_neg();
                let before = _mm512_mask_mov_pd(running, is_new, load(simd, total));
                running = _mm512_mask3_fmadd_pd(sums[K], factors, before, this.mixed[place(K)]);
                (*total, last) = (as_floats(simd, running), owner);
            });
        }
        for total in &mut this.totals[..this.waiting] {
            total.0[0] = _mm512_reduce_add_pd(load(simd, total));
        }
        this.mixed.fill(0);
    }
);
