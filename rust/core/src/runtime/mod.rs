//! Threads, memory, progress and interruption.

mod allocator;
mod memory;
mod pool;
mod system;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

pub use allocator::Counting;
use memory::Budget;
pub use memory::default_memory;
use pool::pool;

use crate::error::{Kind, Result};

/// How often the caller's observer hears from a running job.
const POLL: Duration = Duration::from_millis(50);

/// Below this estimate, waking threads costs more than they save.
const WORTH_THREADS: f64 = 300e-6;

/// Hears the share of the work done, on the caller's thread, and says whether to go on.
pub type Observer<'a> = dyn Fn(f64) -> bool + Sync + 'a;

/// The link between a running job and its caller: progress, interruption and the limit on memory.
pub struct Monitor<'a> {
    observer: &'a Observer<'a>,
    caller: ThreadId,
    polled: Mutex<Instant>,
    stopped: AtomicBool,
    /// Estimated nanoseconds of work: announced, and finished.
    expected: AtomicU64,
    done: AtomicU64,
    budget: Budget,
}

impl<'a> Monitor<'a> {
    /// A monitor for jobs that this thread starts.
    pub fn new(observer: &'a Observer<'a>) -> Self {
        let (caller, polled) = (thread::current().id(), Mutex::new(Instant::now()));
        let (stopped, expected, done) = Default::default();
        Self { observer, caller, polled, stopped, expected, done, budget: Budget::new() }
    }

    /// The same, held to `bytes` of memory if they are given.
    pub fn with_memory(mut self, bytes: Option<f64>) -> Self {
        self.budget.stated = bytes;
        self
    }

    /// The bytes that a plan may count on, given that it would like `wanted`.
    pub(crate) fn memory(&self, wanted: f64) -> f64 {
        self.budget.allowed(wanted)
    }

    /// Roughly the bytes that the call holds, for a plan to allow for. It is 0 unless they matter.
    pub(crate) fn held(&self) -> f64 {
        self.budget.held()
    }

    /// Refuses unless `bytes` more fit beside what the call already holds. Call it before a large
    /// allocation, with `what` as the subject of the message. [`Self::check`] catches slow growth.
    pub fn reserve(&self, bytes: f64, what: &'static str) -> Result<()> {
        let Some((needed, allowed)) = self.budget.overrun(bytes) else { return Ok(()) };
        Err(match self.budget.stated == Some(allowed) {
            true => Kind::PastStatedMemory { what, needed, allowed },
            false => Kind::PastFreeMemory { what, needed, allowed },
        }
        .into())
    }

    /// A monitor that reports no progress, and never interrupts.
    pub fn silent() -> Self {
        Self::new(&|_| true)
    }

    pub(crate) fn expect(&self, seconds: f64) {
        self.expected.fetch_add((seconds * 1e9) as u64, Relaxed);
    }

    pub(crate) fn advance(&self, seconds: f64) -> Result<()> {
        self.done.fetch_add((seconds * 1e9) as u64, Relaxed);
        self.check()
    }

    /// [`Self::check`], at one in many turns of a quick loop.
    #[inline]
    pub(crate) fn tick(&self, turn: usize) -> Result<()> {
        if turn % 256 == 255 { self.check() } else { Ok(()) }
    }

    /// Fails once the caller has asked to stop, or the call has outgrown its memory.
    pub(crate) fn check(&self) -> Result<()> {
        if thread::current().id() == self.caller
            && let Ok(mut polled) = self.polled.try_lock()
            && polled.elapsed() >= POLL
            && !self.stopped.load(Relaxed)
        {
            *polled = Instant::now();
            let share = self.done.load(Relaxed) as f64 / self.expected.load(Relaxed).max(1) as f64;
            self.stopped.store(!(self.observer)(share.min(1.0)), Relaxed);
        }
        if self.stopped.load(Relaxed) {
            return Err(Kind::Interrupted.into());
        }
        self.reserve(0.0, "the work")
    }

    /// Runs `work`, telling it whether it is on a thread pool. This thread keeps polling.
    pub(crate) fn run<T: Send>(
        &self,
        threads: Option<usize>,
        seconds: f64,
        work: impl FnOnce(bool) -> Result<T> + Send,
    ) -> Result<T> {
        self.expect(seconds);
        if seconds < WORTH_THREADS || threads == Some(1) || rayon::current_thread_index().is_some()
        {
            return work(false);
        }
        let Some(pool) = pool(threads) else { return work(false) };
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(true))));
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return self.check().and(result),
                    Err(mpsc::RecvTimeoutError::Timeout) => drop(self.check()),
                    // The work panicked, and the scope passes that on.
                    Err(_) => return Err(Kind::Interrupted.into()),
                }
            }
        })
    }
}

/// Refuses unless the process can spare `bytes`, for work that may have no [`Monitor`].
pub(crate) fn spare(bytes: f64, what: &'static str) -> Result<()> {
    let allowed = default_memory();
    match bytes <= allowed {
        true => Ok(()),
        false => Err(Kind::PastFreeMemory { what, needed: bytes, allowed }.into()),
    }
}

/// A stable sort that can be interrupted, for items that are slow to compare.
pub(crate) fn sorted<T: Copy>(
    items: &[T],
    order: &impl Fn(&T, &T) -> std::cmp::Ordering,
    monitor: &Monitor,
) -> Result<Vec<T>> {
    const AT_ONCE: usize = 32;
    let mut all = Vec::with_capacity(items.len());
    if items.len() <= AT_ONCE {
        all.extend(items);
        all.sort_by(order);
        return Ok(all);
    }
    let (low, high) = items.split_at(items.len() / 2);
    let (low, high) = (sorted(low, order, monitor)?, sorted(high, order, monitor)?);
    let (mut low, mut high) = (&low[..], &high[..]);
    while let ([a, ..], [b, ..]) = (low, high) {
        if all.len().is_multiple_of(AT_ONCE) {
            monitor.check()?;
        }
        let first = if order(a, b).is_le() { &mut low } else { &mut high };
        all.extend(first.split_off_first());
    }
    all.extend(low.iter().chain(high));
    Ok(all)
}

/// Combines `leaf` over `range` in a fixed tree, so that threads cannot change the bits.
pub(crate) fn reduce<T: Send>(
    range: std::ops::Range<u64>,
    parallel: bool,
    monitor: &Monitor,
    leaf: &(impl Fn(u64) -> Result<T> + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> Result<T> {
    monitor.check()?;
    let Some([low, high]) = halves(&range) else { return leaf(range.start) };
    let half = |range| move || reduce(range, parallel, monitor, leaf, merge);
    if parallel {
        let (low, high) = rayon::join(half(low), half(high));
        Ok(merge(low?, high?))
    } else {
        Ok(merge(half(low)()?, half(high)()?))
    }
}

/// The two branches of the fixed tree over `range`.
pub(crate) fn halves(range: &std::ops::Range<u64>) -> Option<[std::ops::Range<u64>; 2]> {
    let middle = range.start.midpoint(range.end);
    (middle > range.start).then_some([range.start..middle, middle..range.end])
}
