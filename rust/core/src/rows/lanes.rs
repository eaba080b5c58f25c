//! Running a circuit on `L` rows side by side, forwards for its weights and backwards for their
//! derivatives. Each loop over the lanes compiles to vector instructions.

use std::ops::{Add, Mul};

use crate::circuit::{Circuit, Gate, GateId, IMPOSSIBLE, Key};

/// In a table up to this long, comparing the key with each place beats a look-up for each lane.
const SHORT: usize = 4;

/// A float, of the usual range or a wide one.
pub trait Number: Copy + Default + Add<Output = Self> + Mul<Output = Self> {}

impl<N: Copy + Default + Add<Output = N> + Mul<Output = N>> Number for N {}

pub struct Lanes<'c, N, const L: usize> {
    circuit: &'c Circuit,
    entries: &'c [N],
    /// The columns' codes, and then what the decoders find.
    pub registers: Vec<[u32; L]>,
    keys: Vec<[u32; L]>,
    values: Vec<[N; L]>,
    /// Whether each row holds a value that cannot occur.
    is_impossible: [bool; L],
    /// Of the gates and of the entries. Both are empty until the first backward pass.
    adjoints: Vec<[N; L]>,
    by_entry: Vec<N>,
}

impl<'c, N: Number, const L: usize> Lanes<'c, N, L> {
    /// `entries` are the circuit's, as this kind of number.
    pub fn new(circuit: &'c Circuit, entries: &'c [N], columns: usize) -> Self {
        let mut this = Self {
            circuit,
            entries,
            registers: vec![[0; L]; columns + circuit.decoders.len()],
            keys: vec![[0; L]; circuit.keys.len()],
            values: vec![[N::default(); L]; circuit.gates.len()],
            is_impossible: [false; L],
            adjoints: Vec::new(),
            by_entry: Vec::new(),
        };
        this.evaluate(0..circuit.constants);
        this
    }

    #[inline(always)]
    pub fn value(&self, gate: GateId) -> &[N; L] {
        &self.values[gate as usize]
    }

    /// Runs on the rows in the columns' registers, and gives the sum of each one's outputs.
    #[inline(always)]
    pub fn forward(&mut self) -> [N; L] {
        let circuit = self.circuit;
        let columns = self.registers.len() - circuit.decoders.len();
        self.is_impossible = [false; L];
        for (number, decoder) in circuit.decoders.iter().enumerate() {
            let key = index(&decoder.key, &self.registers);
            let mut places = look_up(&decoder.places, &key);
            for (place, is_impossible) in places.iter_mut().zip(&mut self.is_impossible) {
                *is_impossible |= *place == IMPOSSIBLE;
                *place = if *place == IMPOSSIBLE { 0 } else { *place };
            }
            self.registers[columns + number] = places;
        }
        for (own, key) in self.keys.iter_mut().zip(&circuit.keys) {
            *own = index(key, &self.registers);
        }
        self.evaluate(circuit.constants..circuit.gates.len());
        let mut mass = [N::default(); L];
        for &(_, gate) in &circuit.outputs {
            mass.iter_mut().zip(self.value(gate)).for_each(|(sum, &x)| *sum = *sum + x);
        }
        for (sum, is_impossible) in mass.iter_mut().zip(self.is_impossible) {
            *sum = if is_impossible { N::default() } else { *sum };
        }
        mass
    }

    /// Whether the last run found a value that cannot occur, so that its 0 is no underflow.
    pub fn is_impossible(&self, lane: usize) -> bool {
        self.is_impossible[lane]
    }

    #[inline(always)]
    fn evaluate(&mut self, gates: std::ops::Range<usize>) {
        let circuit = self.circuit;
        for id in gates {
            self.values[id] = match &circuit.gates[id] {
                &Gate::Entry { key, start } => {
                    let table = &self.entries[start as usize..][..circuit.keys[key as usize].count];
                    look_up(table, &self.keys[key as usize])
                }
                Gate::Sum(products) => {
                    let mut sum = [N::default(); L];
                    for &[a, b] in circuit.terms(products) {
                        add_product(&mut sum, self.value(a), self.value(b));
                    }
                    sum
                }
            };
        }
    }

    /// Adds the derivatives of the last run's sums, each times its row's seed.
    #[inline(always)]
    pub fn backward(&mut self, seeds: [N; L]) {
        let circuit = self.circuit;
        self.adjoints.resize(circuit.gates.len(), [N::default(); L]);
        self.by_entry.resize(circuit.entries.len(), N::default());
        for &(_, gate) in &circuit.outputs {
            let own = &mut self.adjoints[gate as usize];
            own.iter_mut().zip(seeds).for_each(|(sum, seed)| *sum = *sum + seed);
        }
        // The constant gates gather their adjoints over all runs, and pass them on once.
        self.pass_down(circuit.constants..circuit.gates.len());
    }

    /// The derivative by each entry, over all the backward passes. It is empty if there was none.
    pub fn into_derivatives(mut self) -> Vec<N> {
        self.pass_down(0..self.circuit.constants.min(self.adjoints.len()));
        self.by_entry
    }

    #[inline(always)]
    fn pass_down(&mut self, gates: std::ops::Range<usize>) {
        let circuit = self.circuit;
        for id in gates.rev() {
            let adjoint = std::mem::replace(&mut self.adjoints[id], [N::default(); L]);
            match &circuit.gates[id] {
                &Gate::Entry { key, start } => {
                    let count = circuit.keys[key as usize].count;
                    let table = &mut self.by_entry[start as usize..][..count];
                    scatter(table, &self.keys[key as usize], &adjoint);
                }
                Gate::Sum(products) => {
                    for &[a, b] in circuit.terms(products) {
                        let (a, b) = (a as usize, b as usize);
                        add_product(&mut self.adjoints[a], &adjoint, &self.values[b]);
                        add_product(&mut self.adjoints[b], &adjoint, &self.values[a]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_product<N: Number, const L: usize>(sum: &mut [N; L], a: &[N; L], b: &[N; L]) {
    let mut result = *sum;
    for lane in 0..L {
        result[lane] = result[lane] + a[lane] * b[lane];
    }
    *sum = result;
}

#[inline(always)]
fn index<const L: usize>(key: &Key, registers: &[[u32; L]]) -> [u32; L] {
    let mut index = [0; L];
    for &(register, stride) in &key.strides {
        let places = &registers[register as usize];
        index.iter_mut().zip(places).for_each(|(at, place)| *at += place * stride);
    }
    index
}

#[inline(always)]
fn look_up<T: Copy, const L: usize>(table: &[T], index: &[u32; L]) -> [T; L] {
    let mut found = [table[0]; L];
    if table.len() <= SHORT {
        for (place, &entry) in table.iter().enumerate().skip(1) {
            for lane in 0..L {
                found[lane] = if index[lane] == place as u32 { entry } else { found[lane] };
            }
        }
    } else {
        // Clamping spares a check of bounds in each lane.
        let last = table.len() - 1;
        found.iter_mut().zip(index).for_each(|(own, &at)| *own = table[last.min(at as usize)]);
    }
    found
}

/// Adds each lane's number to its place in a table.
#[inline(always)]
fn scatter<N: Number, const L: usize>(table: &mut [N], index: &[u32; L], numbers: &[N; L]) {
    if table.len() > SHORT || L < 8 {
        for (&at, &x) in index.iter().zip(numbers) {
            table[at as usize] = table[at as usize] + x;
        }
        return;
    }
    for (place, entry) in table.iter_mut().enumerate() {
        let mut sums = [N::default(); 8];
        for (index, numbers) in index.as_chunks::<8>().0.iter().zip(numbers.as_chunks::<8>().0) {
            for lane in 0..8 {
                let x = if index[lane] == place as u32 { numbers[lane] } else { N::default() };
                sums[lane] = sums[lane] + x;
            }
        }
        let [a, b, c, d, e, f, g, h] = sums;
        *entry = *entry + (((a + e) + (c + g)) + ((b + f) + (d + h)));
    }
}
