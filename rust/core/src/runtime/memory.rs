//! The memory that one call may take: `memory=`, or by default half of what the process has left.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::allocator::{self, Frugality};
use super::system;

/// Any process can spare this many bytes, so the system is not asked about fewer.
const SMALL: f64 = 32e6;

/// Plans aim at the budget. A call is stopped once it is over by this share, or by this many
/// bytes if that is more.
const MARGIN_SHARE: f64 = 0.1;
const MARGIN_BYTES: f64 = 8e6;

/// The share of the process's room that a call gets by default, and that it never passes. The
/// rest is for what grows between two checks, and for the caller's copy of the answer.
const DEFAULT_SHARE: f64 = 0.5;
const MOST_SHARE: f64 = 0.75;

/// Once a call needs this share of its budget, what it frees goes back to the system at once.
const TIGHT_SHARE: f64 = 0.2;

/// The calls that have started in this process, and those that have ended.
static STARTED: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

/// A call's budget when `memory=` is not given, in bytes.
pub fn default_memory() -> f64 {
    steady(DEFAULT_SHARE * system::room()).max(SMALL)
}

/// Rounds down to four binary digits, so that a little more or less in use changes no plan.
fn steady(bytes: f64) -> f64 {
    f64::from_bits(bytes.to_bits() & (u64::MAX << (f64::MANTISSA_DIGITS - 4)))
}

/// One call's account of memory.
pub(super) struct Budget {
    /// The user's `memory=`.
    pub stated: Option<f64>,
    /// The bytes in use when the call began.
    before: f64,
    /// The process's room when the call began. It is looked up only if it may matter.
    room: OnceLock<f64>,
    /// The count of calls started, this one included, unless another was still running.
    number: Option<usize>,
    frugality: OnceLock<Frugality>,
}

impl Budget {
    pub fn new() -> Self {
        let earlier = STARTED.fetch_add(1, Relaxed);
        let number = (earlier == ENDED.load(Relaxed)).then_some(earlier + 1);
        Self {
            stated: None,
            before: allocator::live(),
            room: OnceLock::new(),
            number,
            frugality: OnceLock::new(),
        }
    }

    fn used(&self) -> f64 {
        (allocator::live() - self.before).max(0.0)
    }

    /// The allocator counts for the whole process, and so also for calls that overlap this one.
    fn is_alone(&self) -> bool {
        self.number == Some(STARTED.load(Relaxed))
    }

    /// The bytes in use, rounded down to steps within the margin, so that plans seldom vary.
    pub fn held(&self) -> f64 {
        let used = self.used();
        if used <= MARGIN_BYTES || !self.is_alone() {
            return 0.0;
        }
        let step = MARGIN_SHARE / 2.0 * self.allowed(f64::INFINITY);
        (used / step).floor() * step
    }

    fn room(&self) -> f64 {
        *self.room.get_or_init(|| system::room() + self.used())
    }

    /// The bytes that a plan may count on, given that it would like `wanted`.
    pub fn allowed(&self, wanted: f64) -> f64 {
        match self.stated {
            Some(stated) => stated,
            None if wanted <= SMALL => SMALL,
            None => steady(DEFAULT_SHARE * self.room()).max(SMALL),
        }
    }

    /// The bytes that the call would need with `more`, and its limit, if they are past it.
    #[inline]
    pub fn overrun(&self, more: f64) -> Option<(f64, f64)> {
        let all = self.used() + more;
        if all <= MARGIN_BYTES {
            return None;
        }
        let own = if self.is_alone() { all } else { more };
        let allowed = self.allowed(own);
        if own > TIGHT_SHARE * allowed && (self.stated.is_some() || own > SMALL) {
            self.frugality.get_or_init(Frugality::begin);
        }
        if own > allowed + (MARGIN_SHARE * allowed).max(MARGIN_BYTES) {
            return Some((own, allowed));
        }
        (all > SMALL && all > MOST_SHARE * self.room()).then(|| (all, MOST_SHARE * self.room()))
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        ENDED.fetch_add(1, Relaxed);
    }
}
