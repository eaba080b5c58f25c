//! The stated limits. Past one, the answer is a refusal. `docs/limits.md` lists them.

/// Levels of brackets, operators or worlds in one expression.
pub const NESTING: usize = 10_000;
/// Entries that rewriting nested look-ups may add to one expression.
pub const REWRITTEN: usize = 1 << 20;
/// Bytes of text that the sums of one formula unroll to.
pub const UNROLLED: usize = 1 << 23;
/// Bits in the numerator or the denominator of a value.
pub const NUMBER_BITS: usize = 1 << 16;
/// The size of the natural logarithm of an irrational value.
pub const LOGARITHM: f64 = 500_000.0;
/// The relative error of an irrational value.
pub const ACCURACY: f64 = 1e-12;
/// Bits with which an irrational value is computed where floats do not reach that.
pub const PRECISION: usize = 3072;
/// Entries in the table of one step of an equation, and so values of one variable.
pub const TABLE: usize = 1 << 22;
/// Values of one `binomial`, `poisson` or `normal` draw.
pub const OUTCOMES: usize = 1 << 14;
/// Entries in all the tables of one query, if memory allows.
pub const ALL_TABLES: usize = 1 << 27;
/// Cells in a joint distribution.
pub const JOINT: usize = 1 << 27;
/// The cost model's estimate of one run, in seconds on one core.
pub const SECONDS: f64 = 3600.0;
/// Settings of the free variables and their parents in one term of a query for bounds.
pub const CASES: usize = 1 << 20;
/// Steps in merging the response functions of one block.
pub const MERGING: usize = 1 << 26;
/// Operations in the program of a sweep or a gradient.
pub const TAPE: usize = 1 << 25;
/// Operations in the program of a closed form.
pub const CLOSED_FORM: usize = 1 << 20;
/// Values of a sum that are listed as a variable's states. A larger sum is kept in parts.
pub const LISTED: usize = 1 << 16;
/// Products, and entries, in the circuit of a likelihood or of a sample given evidence.
pub const CIRCUIT: usize = 1 << 24;
