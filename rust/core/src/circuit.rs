//! An arithmetic circuit: an elimination written out as sums of products, to run on many rows.
//!
//! What a row has observed is not summed over. It picks the entries that the circuit starts from,
//! so one circuit serves every row with the same gaps. See Darwiche, "A differential approach to
//! inference in Bayesian networks" (2003).

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::graph::NodeId;
use crate::wide::Wide;

/// A gate's place in its circuit.
pub type GateId = u32;

/// The gate that is always 1.
pub const ONE: GateId = 0;

/// What a [`Decoder`] gives for a row that cannot occur.
pub const IMPOSSIBLE: u32 = u32::MAX;

/// An index into a table, from the numbers that a row holds in its registers. The first registers
/// hold its columns' codes, and each [`Decoder`] fills one more.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Key {
    /// Registers, each with its stride.
    pub strides: SmallVec<[(u32, u32); 4]>,
    /// The length of the table.
    pub count: usize,
}

/// Finds the state of a variable that the row determines.
pub struct Decoder {
    pub key: Key,
    pub places: Vec<u32>,
}

#[derive(Clone)]
pub enum Gate {
    /// The entry that one of the keys picks, among those from `start` on.
    Entry { key: u32, start: u32 },
    /// The sum of some of the products.
    Sum(Range<u32>),
}

#[derive(Default)]
pub struct Circuit {
    pub decoders: Vec<Decoder>,
    pub keys: IndexSet<Key, FxBuildHasher>,
    /// Each reads only earlier ones. The first `constants` are the same in every row.
    pub gates: Vec<Gate>,
    pub constants: usize,
    pub products: Vec<[GateId; 2]>,
    pub entries: Vec<Wide>,
    /// The entries that depend on a parameter, each with its place on the tape.
    pub symbols: Vec<(u32, u32)>,
    /// In a circuit for sampling: for each entry, the states that it gives to nodes.
    pub outcomes: Vec<SmallVec<[(NodeId, u32); 2]>>,
    /// The cells of the job's tally that can have weight, each with its gate.
    pub outputs: Vec<(usize, GateId)>,
    /// The logarithm of a lower bound on every weight that is not 0.
    pub log_least: f64,
}

impl Circuit {
    pub fn terms(&self, products: &Range<u32>) -> &[[GateId; 2]] {
        &self.products[products.start as usize..products.end as usize]
    }

    /// Drops the gates that no output reads, and puts the constant ones first.
    pub fn prune(&mut self) {
        let mut is_read = vec![false; self.gates.len()];
        is_read[ONE as usize] = true;
        self.outputs.iter().for_each(|&(_, gate)| is_read[gate as usize] = true);
        for (id, gate) in self.gates.iter().enumerate().rev() {
            if let (Gate::Sum(products), true) = (gate, is_read[id]) {
                self.terms(products)
                    .as_flattened()
                    .iter()
                    .for_each(|&g| is_read[g as usize] = true);
            }
        }
        let mut is_constant: Vec<bool> = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            is_constant.push(match gate {
                Gate::Entry { key, .. } => self.keys[*key as usize].count == 1,
                Gate::Sum(products) => {
                    self.terms(products).as_flattened().iter().all(|&g| is_constant[g as usize])
                }
            });
        }
        let (mut order, varying): (Vec<_>, Vec<_>) =
            (0..self.gates.len()).filter(|&id| is_read[id]).partition(|&id| is_constant[id]);
        self.constants = order.len();
        order.extend(varying);

        let mut renamed = vec![ONE; self.gates.len()];
        order.iter().zip(0..).for_each(|(&old, new)| renamed[old] = new);
        let (mut keys, mut products) = (IndexSet::default(), Vec::new());
        let moved = |id: usize| match &self.gates[id] {
            &Gate::Entry { key, start } => Gate::Entry {
                key: keys.insert_full(self.keys[key as usize].clone()).0 as u32,
                start,
            },
            Gate::Sum(old) => {
                let start = products.len() as u32;
                products
                    .extend(self.terms(old).iter().map(|pair| pair.map(|g| renamed[g as usize])));
                Gate::Sum(start..products.len() as u32)
            }
        };
        self.gates = order.into_iter().map(moved).collect();
        (self.keys, self.products) = (keys, products);
        self.outputs.iter_mut().for_each(|(_, gate)| *gate = renamed[*gate as usize]);
    }
}
