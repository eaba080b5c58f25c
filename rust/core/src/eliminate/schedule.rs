//! An order of elimination as a list of pairwise contractions, with its cost.

use smallvec::SmallVec;

use super::network::{Entries, Network, Scope, Var};

/// A function with a larger table than this is applied row by row, and never written out.
const SPARSE: f64 = 256.0;

/// One step sums at most this many terms into an entry, which bounds its rounding error.
const TERMS: f64 = 4096.0;

/// Seconds for a step, for each product in it, and for each entry that it loads or writes.
const STEP: f64 = 0.5e-6;
const PRODUCT: f64 = 0.25e-9;
const ENTRY: f64 = 1.2e-9;

/// The product of two tensors, summed over the axes that its result lacks.
pub struct Step {
    pub left: usize,
    pub right: usize,
    /// Whether the right one is a function, to be applied row by row.
    pub sparse: bool,
    pub seconds: f64,
}

/// Tensors are numbered: the network's factors, the number 1, and then the steps' results. An axis is a
/// place in the order, so that what is summed next always changes slowest.
pub struct Schedule {
    /// The variable on each axis.
    pub vars: Vec<Var>,
    /// Each tensor's axes, rising.
    pub axes: Vec<Scope>,
    pub steps: Vec<Step>,
    pub seconds: f64,
    pub products: f64,
    /// Entries alive at once: if each tensor is dropped after use, and if none is.
    pub peak: f64,
    pub total: f64,
}

impl Schedule {
    /// `vars` is the order, and its last `kept` stay. A variable of length 1 gets no axis.
    pub fn new(network: &Network, vars: Vec<Var>, kept: usize, lengths: &[usize]) -> Self {
        let mut axis_of = vec![0; lengths.len()];
        vars.iter().enumerate().for_each(|(axis, &var)| axis_of[var] = axis);
        let (factors, summed) = (network.factors.len(), vars.len() - kept);
        let size =
            |axes: &[usize]| axes.iter().map(|&axis| lengths[vars[axis]] as f64).product::<f64>();
        let mut axes = Vec::with_capacity(2 * factors + 4);
        let mut holders = vec![0; vars.len()];
        let mut buckets = vec![SmallVec::<[usize; 4]>::new(); summed + 1];
        let bucket_of = |axes: &[usize]| axes.first().map_or(summed, |&axis| axis.min(summed));
        for factor in &network.factors {
            let mut own: Scope = factor
                .scope
                .iter()
                .filter(|&&var| lengths[var] > 1)
                .map(|&var| axis_of[var])
                .collect();
            own.sort_unstable();
            own.iter().for_each(|&axis| holders[axis] += 1);
            buckets[bucket_of(&own)].push(axes.len());
            axes.push(own);
        }
        let one = axes.len();
        axes.push(Scope::new());
        // The rows of a function, if it is large enough to be applied by them.
        let rows = |tensor: usize, axes: &[Scope]| {
            let factor = network
                .factors
                .get(tensor)
                .filter(|factor| matches!(factor.entries, Entries::Map(_)))?;
            let all = size(&axes[tensor]);
            (all > SPARSE).then(|| all / lengths[factor.scope[factor.scope.len() - 1]] as f64)
        };
        let mut steps = Vec::with_capacity(factors + 4);
        let (mut seconds, mut products, mut alive, mut peak, mut total) =
            (0.0, 0.0, 0.0, 0.0f64, 0.0);
        for bucket in 0..=summed {
            let mut tensors = std::mem::take(&mut buckets[bucket]);
            let key =
                |&tensor: &usize| (rows(tensor, &axes).is_some(), size(&axes[tensor]).to_bits());
            tensors.sort_by_key(key);
            if tensors.len() == 1 {
                tensors.insert(0, one);
            }
            let Some((&(mut left), rest)) = tensors.split_first() else { continue };
            for &right in rest {
                let (applied, operands) = (rows(right, &axes), [left, right]);
                let mut union: Scope =
                    operands.iter().flat_map(|&tensor| axes[tensor].iter().copied()).collect();
                union.iter().for_each(|&axis| holders[axis] -= 1);
                union.sort_unstable();
                union.dedup();
                let mut work = size(&union);
                let mut terms = 1.0;
                union.retain(|&mut axis| {
                    let length = lengths[vars[axis]] as f64;
                    let may_sum = match applied {
                        Some(_) => axes[right].contains(&axis),
                        None => terms == 1.0 || terms * length <= TERMS,
                    };
                    let stays = axis >= summed || holders[axis] > 0 || !may_sum;
                    terms *= if stays { 1.0 } else { length };
                    stays
                });
                union.iter().for_each(|&axis| holders[axis] += 1);
                let entries = |tensor: usize| {
                    applied.filter(|_| tensor == right).unwrap_or_else(|| size(&axes[tensor]))
                };
                let (mut loaded, mut spent) = (0.0, 0.0);
                for &tensor in &operands {
                    *(if tensor <= one { &mut loaded } else { &mut spent }) += entries(tensor);
                }
                if let Some(rows) = applied {
                    work *= 4.0 * rows / size(&axes[right]);
                }
                let time = STEP + PRODUCT * work + ENTRY * (2.0 * loaded + size(&union));
                (seconds, products, total) =
                    (seconds + time, products + work, total + loaded + size(&union));
                peak = peak.max(alive + loaded + size(&union));
                alive += size(&union) - spent;
                steps.push(Step { left, right, sparse: applied.is_some(), seconds: time });
                left = axes.len();
                axes.push(union);
            }
            if bucket < summed {
                buckets[bucket_of(&axes[left])].push(left);
            }
        }
        Self { vars, axes, steps, seconds, products, peak, total }
    }

    /// The variables that are summed out, those under the largest tables first.
    pub fn heaviest(&self, kept: usize, lengths: &[usize]) -> Vec<Var> {
        let mut under = vec![0.0; self.vars.len()];
        for axes in &self.axes {
            let size: f64 = axes.iter().map(|&axis| lengths[self.vars[axis]] as f64).product();
            axes.iter().for_each(|&axis| under[axis] += size * size);
        }
        let mut axes: Vec<_> =
            (0..self.vars.len() - kept).filter(|&axis| under[axis] > 0.0).collect();
        axes.sort_by(|&a, &b| under[b].total_cmp(&under[a]));
        axes.into_iter().map(|axis| self.vars[axis]).collect()
    }

    /// The time that a better order could save, at most.
    pub fn avoidable_seconds(&self) -> f64 {
        self.seconds - STEP * self.steps.len() as f64
    }
}
