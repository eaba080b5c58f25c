//! Writing a sweep's results. That takes about as long as computing them, so they are written
//! once, with no zeros first, and past the cache.

use std::mem::MaybeUninit;

use crate::simd::Backend;

/// A result that may not have been written yet.
pub type Pending = MaybeUninit<f64>;

/// Results smaller than this, in all, are better left in the cache for their reader.
pub const CACHED_BYTES: usize = 16 << 20;

/// Writes each of `plus` less the same of `minus`. The writer must call [`flush`] before another
/// thread reads `to`.
#[inline(always)]
pub fn write([plus, minus]: [&[f64]; 2], to: &mut [Pending], past_cache: bool, backend: Backend) {
    let (plus, minus) = (&plus[..to.len()], &minus[..to.len()]);
    #[cfg(target_arch = "x86_64")]
    if past_cache && to.len().is_multiple_of(8) && to.as_ptr().addr().is_multiple_of(64) {
        use std::arch::x86_64::*;
        let (plus, minus, lines) =
            (plus.as_chunks::<8>().0, minus.as_chunks::<8>().0, to.as_chunks_mut::<8>().0);
        for k in 0..lines.len() {
            let (a, b, line) =
                (plus[k].as_ptr(), minus[k].as_ptr(), lines[k].as_mut_ptr().cast::<f64>());
            // SAFETY: each points at eight floats, and the last is aligned to their size. SSE2 is
            // always there, and a back end exists only on a machine that has its instructions.
            unsafe {
                if let Backend::Avx512(_) = backend {
                    _mm512_stream_pd(line, _mm512_sub_pd(_mm512_loadu_pd(a), _mm512_loadu_pd(b)));
                    continue;
                }
                for at in [0, 2, 4, 6] {
                    let difference = _mm_sub_pd(_mm_loadu_pd(a.add(at)), _mm_loadu_pd(b.add(at)));
                    _mm_stream_pd(line.add(at), difference);
                }
            }
        }
        return;
    }
    let _ = (past_cache, backend);
    for k in 0..to.len() {
        to[k].write(plus[k] - minus[k]);
    }
}

/// Orders this thread's writes past the cache before whatever it does next.
pub fn flush() {
    // SAFETY: SSE is always there.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
