//! Recursion as deep as the input, with no overflow of the stack.

/// Runs one level of a recursion, on a fresh stack if this one runs low.
#[inline]
pub(crate) fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, work)
}
