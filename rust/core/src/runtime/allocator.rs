//! An allocator that knows how much of its memory is in use.
//!
//! Counting every block would slow small queries, so it counts the page boundaries that lie
//! within live blocks. That is exact to a page for a large block, and right on average for small
//! ones, few of which hold a boundary.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const PAGE: usize = 4096;

/// Pages in use now, and at most so far.
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// The number of [`Frugality`]s that are alive.
static FRUGAL: AtomicUsize = AtomicUsize::new(0);

/// While one is alive, the pages of a large block go back to the system as it is freed. Otherwise
/// the inner allocator keeps them for a while, which is quicker, but may double the resident size.
pub(super) struct Frugality(());

impl Frugality {
    pub fn begin() -> Self {
        FRUGAL.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Frugality {
    fn drop(&mut self) {
        FRUGAL.fetch_sub(1, Relaxed);
    }
}

/// Gives the system the whole pages within a large block, if a [`Frugality`] is alive.
///
/// # Safety
///
/// The caller owns the block, and no longer needs its contents.
#[cfg(target_os = "linux")]
#[inline(always)]
unsafe fn release(block: *mut u8, size: usize) {
    use rustix::mm::{Advice, madvise};
    /// A multiple of every system's page, and the least block that is worth a system call.
    const UNIT: usize = 1 << 16;
    const LARGE: usize = 1 << 19;
    if size >= LARGE && FRUGAL.load(Relaxed) > 0 {
        let skipped = block.addr().next_multiple_of(UNIT) - block.addr();
        let length = (size - skipped) / UNIT * UNIT;
        // SAFETY: the pages lie within the block. They stay mapped, and read as zeros.
        _ = unsafe { madvise(block.add(skipped).cast(), length, Advice::LinuxDontNeed) };
    }
}

/// Wraps a program's global allocator, so that a [`Monitor`](super::Monitor) can stop a call that
/// outgrows its memory. Without it, only what a call reserves beforehand is checked.
pub struct Counting<A>(pub A);

/// The bytes in use.
pub(super) fn live() -> f64 {
    (LIVE.load(Relaxed) * PAGE) as f64
}

/// The most bytes that were ever in use.
pub(super) fn peak() -> f64 {
    (PEAK.load(Relaxed) * PAGE) as f64
}

#[inline(always)]
fn boundaries(block: *mut u8, size: usize) -> usize {
    (block.addr() % PAGE + size) / PAGE
}

#[inline(always)]
fn count(block: *mut u8, size: usize) -> *mut u8 {
    let pages = boundaries(block, size);
    if pages > 0 && !block.is_null() {
        let live = LIVE.fetch_add(pages, Relaxed) + pages;
        if live > PEAK.load(Relaxed) {
            PEAK.store(live, Relaxed);
        }
    }
    block
}

#[inline(always)]
fn discount(block: *mut u8, size: usize) {
    let pages = boundaries(block, size);
    if pages > 0 {
        LIVE.fetch_sub(pages, Relaxed);
    }
}

// SAFETY: every call goes to the inner allocator unchanged, and its result comes back unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        discount(block, layout.size());
        unsafe {
            #[cfg(target_os = "linux")]
            release(block, layout.size());
            self.0.dealloc(block, layout);
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let moved = unsafe { self.0.realloc(block, layout, size) };
        if !moved.is_null() {
            discount(block, layout.size());
        }
        count(moved, size)
    }
}
