//! The harness of the kernels' benchmarks, which `make bench-kernels` runs.
//!
//! A benchmark is an ignored test beside its kernel, with a name that starts with `bench_`.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// How long one benchmark repeats its work.
const DURATION: Duration = Duration::from_millis(300);

/// Prints the best time of `work`, and its rate, given that it handles `count` of `unit`.
pub fn rate<T>(name: &str, count: f64, unit: &str, mut work: impl FnMut() -> T) {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < DURATION {
        let before = Instant::now();
        black_box(work());
        best = best.min(before.elapsed());
    }
    println!("{name:52} {best:>10.2?} {:>10.2e} {unit}/s", count / best.as_secs_f64());
}
