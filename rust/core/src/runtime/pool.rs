//! The thread pool, which each process keeps from one call to the next.

use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The last pool used, if it suits. None where the system will not start threads.
pub(super) fn pool(threads: Option<usize>) -> Option<Arc<ThreadPool>> {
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
