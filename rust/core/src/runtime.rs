//! Threads, memory, progress and interruption.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Kind, Result};

const POLL: Duration = Duration::from_millis(50);

/// Below this estimate, waking threads costs more than they save.
const WORTH_THREADS: f64 = 300e-6;

/// Hears the share of the work done, on the caller's thread, and says whether to go on.
pub type Observer<'a> = dyn Fn(f64) -> bool + Sync + 'a;

/// The link between a running job and its caller.
pub struct Monitor<'a> {
    observer: &'a Observer<'a>,
    caller: ThreadId,
    polled: Mutex<Instant>,
    stopped: AtomicBool,
    /// Estimated nanoseconds of work: announced, and finished.
    expected: AtomicU64,
    done: AtomicU64,
}

impl<'a> Monitor<'a> {
    /// A monitor for jobs that this thread starts.
    pub fn new(observer: &'a Observer<'a>) -> Self {
        let (caller, polled) = (thread::current().id(), Mutex::new(Instant::now()));
        Self { observer, caller, polled, stopped: false.into(), expected: 0.into(), done: 0.into() }
    }

    /// A monitor that never stops a job.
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

    /// Fails once the caller has asked to stop.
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
        if self.stopped.load(Relaxed) { Err(Kind::Interrupted.into()) } else { Ok(()) }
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

/// The last pool used, if it suits. None where the system will not start threads.
fn pool(threads: Option<usize>) -> Option<Arc<ThreadPool>> {
    type Kept = (u32, Option<usize>, Arc<ThreadPool>);
    static KEPT: Mutex<Option<Kept>> = Mutex::new(None);
    let build =
        || ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build().ok().map(Arc::new);
    // Never wait: after `fork`, the thread that held the lock is gone.
    let Ok(mut kept) = KEPT.try_lock() else { return build() };
    let process = std::process::id();
    match kept.take() {
        Some((owner, size, pool)) if (owner, size) == (process, threads) => {
            *kept = Some((owner, size, pool));
        }
        stale => {
            // A pool from before `fork` has no threads to shut down.
            std::mem::forget(stale.filter(|&(owner, ..)| owner != process));
            *kept = Some((process, threads, build()?));
        }
    }
    kept.as_ref().map(|(.., pool)| pool.clone())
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

/// Half of the memory that this process may use, in bytes.
pub fn default_memory() -> f64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let most = system.cgroup_limits().map_or(system.total_memory(), |group| group.total_memory);
    #[cfg(unix)]
    let most = {
        use rustix::process::{Resource, getrlimit};
        [Resource::As, Resource::Data]
            .into_iter()
            .filter_map(|r| getrlimit(r).current)
            .fold(most, u64::min)
    };
    most as f64 / 2.0
}
