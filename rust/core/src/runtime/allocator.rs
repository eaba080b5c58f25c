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

/// Whether a block's pages are to go back to the system as it is freed.
#[inline(always)]
fn is_released(size: usize) -> bool {
    /// The least block that is worth a system call.
    const LARGE: usize = 1 << 18;
    cfg!(target_os = "linux") && size >= LARGE && FRUGAL.load(Relaxed) > 0
}

/// Gives the system the whole pages within a block, if it [`is_released`].
///
/// # Safety
///
/// The caller owns the block, and no longer needs its contents.
#[cfg(target_os = "linux")]
#[inline(always)]
unsafe fn release(block: *mut u8, size: usize) {
    use rustix::mm::{Advice, madvise};
    /// A multiple of every system's page.
    const UNIT: usize = 1 << 16;
    if is_released(size) {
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
    // Allocators round a middling block up to one of four sizes in each doubling.
    let size = match size {
        1024..0x80000 => size.next_multiple_of(1 << (size.ilog2() - 2)),
        _ => size,
    };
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

// SAFETY: every block comes from the inner allocator, and goes back to it with the same layout.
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
        if size > layout.size() && is_released(layout.size()) {
            // The inner allocator would keep the old block's pages.
            // SAFETY: the caller vouches for the new size, and the two blocks are distinct.
            unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size());
                    self.dealloc(block, layout);
                }
                return moved;
            }
        }
        let moved = unsafe { self.0.realloc(block, layout, size) };
        if !moved.is_null() {
            discount(block, layout.size());
        }
        count(moved, size)
    }
}
