//! The cost model: the time and memory of a schedule, in some kind of weight.
//!
//! With dense tables both are known beforehand. With sparse ones they depend on how many entries
//! are nonzero, which shows only as the steps run, so the steps to come are forecast from those so far.

use std::cell::OnceCell;

use super::network::Network;
use super::schedule::{Schedule, Step};
use crate::graph::Rows;
use crate::job::Cost;
use crate::weight::Weight;

/// A run forwards and backwards costs this many forward ones.
const BOTH_WAYS: f64 = 3.0;

/// The digits of weights are reckoned only if the cells of all tensors, times the factors, are more.
const DIGITS_MATTER: f64 = 1e6;

/// The bytes of a network that a plan need not count, as the limit on memory has a margin.
pub const UNCOUNTED_BYTES: f64 = 4e6;

/// Seconds in a sparse step: for the step, for an entry of the larger table, for one of the
/// smaller, and for a product apart from its arithmetic.
const JOIN_SECONDS: f64 = 2e-6;
const STREAMED_SECONDS: f64 = 3e-9;
const INDEXED_SECONDS: f64 = 15e-9;
const PAIR_SECONDS: f64 = 3.5e-9;

/// Seconds for the arithmetic of one product in floats, outside a vectorised loop.
const ARITHMETIC_SECONDS: f64 = 0.5e-9;

/// Seconds for each entry of a sparse result that has to be sorted.
const SORTING_SECONDS: f64 = 12e-9;

/// Seconds for each nonzero entry of a table that changes between dense and sparse.
pub const CONVERSION_SECONDS: f64 = 15e-9;

/// A sparse step takes about this many products for each entry of its larger table or its result.
const USUAL_PRODUCTS: f64 = 2.0;

/// A forecast goes by this many of the latest tensors.
const LATEST: usize = 24;

/// What the cost model knows of a kind of [`Weight`].
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub cost: f64,
    pub bytes: f64,
    growth: Option<fn(&Rows) -> f64>,
}

impl Arithmetic {
    pub fn of<N: Weight>() -> Self {
        Self { cost: N::COST, bytes: N::BYTES, growth: N::GROWTH }
    }
}

/// Seconds for one product in a sparse step, in weights that cost as much as `cost` floats.
pub fn pair_seconds(cost: f64) -> f64 {
    PAIR_SECONDS + ARITHMETIC_SECONDS * cost
}

/// Seconds for a sparse step on tables with so many entries.
pub fn sparse_seconds([a, b]: [f64; 2], products: f64, cost: f64) -> f64 {
    JOIN_SECONDS
        + STREAMED_SECONDS * a.max(b)
        + INDEXED_SECONDS * a.min(b)
        + pair_seconds(cost) * products
}

/// Seconds to sort the `entries` of a sparse step's result. They come out sorted if the axes that
/// the smaller operand adds are the last.
pub fn sorting_seconds(schedule: &Schedule, larger: usize, result: usize, entries: f64) -> f64 {
    let is_added = |axis: &usize| !schedule.axes[larger].contains(axis);
    if schedule.axes[result].iter().is_sorted_by_key(is_added) {
        0.0
    } else {
        SORTING_SECONDS * entries
    }
}

/// The bytes of one weight in each tensor of a schedule.
pub struct WeightBytes {
    least: f64,
    /// Empty where weights do not grow.
    growth: Vec<f64>,
}

impl WeightBytes {
    pub fn fixed(bytes: f64) -> Self {
        Self { least: bytes, growth: Vec::new() }
    }

    pub fn of(&self, tensor: usize) -> f64 {
        self.least + self.growth.get(tensor).unwrap_or(&0.0)
    }
}

/// Prices the schedules of one network.
pub struct Costing {
    pub arithmetic: Arithmetic,
    /// Whether a backward pass follows, for which every tensor is kept.
    pub is_two_way: bool,
    /// The bytes that each factor adds to a product.
    growth: OnceCell<Vec<f64>>,
}

impl Costing {
    pub fn new(arithmetic: Arithmetic, is_two_way: bool) -> Self {
        Self { arithmetic, is_two_way, growth: OnceCell::new() }
    }

    pub fn passes(&self) -> f64 {
        if self.is_two_way { BOTH_WAYS } else { 1.0 }
    }

    pub fn weight_bytes(&self, network: &Network, schedule: &Schedule) -> WeightBytes {
        let mut bytes = WeightBytes::fixed(self.arithmetic.bytes);
        if let Some(growth) = self.arithmetic.growth
            && schedule.sizes.iter().sum::<f64>() * network.factors.len() as f64 > DIGITS_MATTER
        {
            let of_factors = network.factors.iter().map(|f| f.entries.rows().map_or(0.0, growth));
            bytes.growth.extend(self.growth.get_or_init(|| of_factors.collect()));
            bytes.growth.push(0.0);
            for step in &schedule.steps {
                bytes.growth.push(bytes.growth[step.left] + bytes.growth[step.right]);
            }
        }
        bytes
    }

    /// The most bytes that are held at once, if each tensor takes `bytes`.
    pub fn peak(
        &self,
        network: &Network,
        schedule: &Schedule,
        bytes: impl Fn(usize) -> f64,
    ) -> f64 {
        let (mut held, mut peak, mut total, one) = (0.0, 0.0f64, 0.0, schedule.one());
        for (step, result) in schedule.results() {
            let (mut loaded, mut freed) = (0.0, 0.0);
            for tensor in [step.left, step.right] {
                if tensor > one {
                    freed += bytes(tensor);
                } else if step.is_applied && tensor == step.right {
                    let entries =
                        schedule.sizes[tensor] * network.factors[tensor].density(&network.domains);
                    loaded += entries * size_of::<[usize; 3]>() as f64;
                } else {
                    loaded += bytes(tensor);
                }
            }
            peak = peak.max(held + loaded + bytes(result));
            held += bytes(result) - freed;
            total += loaded + bytes(result);
        }
        peak + if self.is_two_way { total } else { 0.0 } + own_bytes(network)
    }

    /// The cost of running `schedule` for each of some slices, with dense tables.
    pub fn dense(&self, network: &Network, schedule: &Schedule, slices: f64) -> Cost {
        let bytes = self.weight_bytes(network, schedule);
        let seconds =
            schedule.seconds + schedule.avoidable_seconds() * (self.arithmetic.cost - 1.0);
        Cost {
            seconds: seconds * self.passes() * slices,
            log_work: (schedule.products * slices).log2(),
            memory: self
                .peak(network, schedule, |tensor| schedule.sizes[tensor] * bytes.of(tensor)),
            slices,
        }
    }
}

/// The bytes of the network itself that count against the limit on memory.
pub fn own_bytes(network: &Network) -> f64 {
    (network.bytes() - UNCOUNTED_BYTES).max(0.0)
}

/// The nonzero entries of each tensor, of which those `known` have been counted.
///
/// A table's entries tend to grow as a power of its cells. The power is taken from the fullest of
/// the latest tensors. If `is_cautious`, the cells by which a tensor is wider than that one count
/// with the square root of the power. No tensor has more entries than its step has products.
pub fn forecast_entries(schedule: &Schedule, known: &[f64], is_cautious: bool) -> Vec<f64> {
    let latest = (schedule.one() + 1..known.len()).rev().take(LATEST);
    let fullest = latest.max_by(|&a, &b| known[a].total_cmp(&known[b]));
    let (found, seen) =
        fullest.map_or((2.0, 2.0), |t| (known[t].max(2.0), schedule.sizes[t].max(2.0)));
    let power = found.ln() / seen.ln();
    let beyond = if is_cautious { power.sqrt() } else { power };
    let mut entries = known.to_vec();
    for (step, result) in schedule.results().filter(|&(_, result)| result >= known.len()) {
        let size = schedule.sizes[result];
        let usual = size.min(seen).powf(power) * (size / seen).max(1.0).powf(beyond);
        let operands = [entries[step.left], entries[step.right]];
        entries
            .push(usual.min(products(schedule, step, operands).max(operands[0]).max(operands[1])));
    }
    entries
}

/// The products in a sparse step on operands with so many entries, were their zeros unrelated.
pub fn products(schedule: &Schedule, step: &Step, [left, right]: [f64; 2]) -> f64 {
    left / schedule.sizes[step.left] * right / schedule.sizes[step.right] * step.cells
}

/// Seconds for the steps from the one that makes tensor `first`, each dense or sparse as is quicker.
pub fn forecast_seconds(schedule: &Schedule, entries: &[f64], first: usize, cost: f64) -> f64 {
    let seconds = |(step, result): (&Step, usize)| {
        let operands = [entries[step.left], entries[step.right]];
        let most = operands[0].max(operands[1]).max(entries[result]);
        let products = products(schedule, step, operands).max(USUAL_PRODUCTS * most);
        let larger = if operands[0] < operands[1] { step.right } else { step.left };
        let sorting = sorting_seconds(schedule, larger, result, entries[result]);
        (sparse_seconds(operands, products, cost) + sorting).min(step.seconds_at(cost))
    };
    schedule.results().filter(|&(_, result)| result >= first).map(seconds).sum()
}
