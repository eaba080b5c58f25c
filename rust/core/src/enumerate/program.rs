//! An unrolled circuit as lists of operations on vectors, one list for each loop.

use rustc_hash::FxHashMap;

use super::circuit::{A, B, C, Circuit, Gate, Split, Wire, split};
use super::planes::{Slot, VECTOR, Vector};
use crate::simd::Backend;

#[derive(Clone, Copy)]
pub struct Operation {
    pub truth: u8,
    /// They are distinct. An unused one is the last, and is slot 0.
    pub inputs: [Slot; 3],
    pub output: Slot,
    /// Whether anything outside its own list reads the output.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only machine code asks"))]
    pub lasting: bool,
}

/// Where the circuit reads one bit of a source's state, as it is in one vector of a block.
#[derive(Clone, Copy)]
pub struct Input {
    pub bit: usize,
    pub vector: usize,
    pub slot: Slot,
}

/// What must be done again when one digit steps: all that depends on it, and on no faster one.
#[derive(Clone, Default)]
pub struct Level {
    pub inputs: Vec<Input>,
    pub operations: Vec<Operation>,
}

/// Memory holds a plane of zeros, then each output's plane, and then single vectors.
pub struct Program {
    pub levels: Vec<Level>,
    /// The slots that are always all ones.
    pub ones: Vec<Slot>,
    pub slots: Slot,
}

impl Program {
    /// Each of `outputs` has a wire for each of the `length` vectors of a plane.
    pub fn new(circuit: &Circuit, outputs: &[Vec<Wire>], length: usize, levels: usize) -> Self {
        let needed = circuit.needed(outputs.iter().flatten().copied());
        let gates = || circuit.gates.iter().enumerate().filter(|&(place, _)| needed[place]);
        let level = |gate: usize| circuit.level(Wire::of(gate));
        let ones = ((1 + outputs.len()) * length) as Slot;
        let mut this =
            Self { levels: vec![Level::default(); levels], ones: vec![ones], slots: ones + 1 };

        // A gate is computed straight into one of its places in the planes, and copied to the rest.
        let mut slot_of = vec![0; circuit.gates.len()];
        let mut copies = FxHashMap::<usize, Vec<(Slot, bool)>>::default();
        for (&wire, slot) in outputs.iter().flatten().zip(length as Slot..) {
            match wire {
                Wire::FALSE => {}
                Wire::TRUE => this.ones.push(slot),
                _ if !wire.is_negated() && slot_of[wire.gate()] == 0 => slot_of[wire.gate()] = slot,
                _ => copies.entry(wire.gate()).or_default().push((slot, wire.is_negated())),
            }
        }
        let mut lasting: Vec<_> = slot_of.iter().map(|&slot| slot != 0).collect();
        let mut last_reader = vec![0; circuit.gates.len()];
        for (place, gate) in gates() {
            let Gate::Logic { inputs, .. } = gate else {
                lasting[place] = true;
                continue;
            };
            for input in inputs.map(|input| input as usize) {
                last_reader[input] = place;
                lasting[input] |= level(input) != level(place);
            }
        }

        // A value that only its own list reads gives up its slot after its last reader.
        let mut free = vec![Vec::new(); levels];
        for (place, gate) in gates().filter(|&(place, _)| place != 0) {
            let (list, free) = (&mut this.levels[level(place)], &mut free[level(place)]);
            if let Gate::Logic { inputs, .. } = gate {
                let inputs = inputs.iter().map(|&input| input as usize);
                let spent = inputs.filter(|&input| !lasting[input] && last_reader[input] == place);
                free.extend(spent.map(|input| slot_of[input]));
            }
            if slot_of[place] == 0 {
                let reused = if lasting[place] { None } else { free.pop() };
                slot_of[place] = reused.unwrap_or(this.slots);
                this.slots = this.slots.max(slot_of[place] + 1);
            }
            let slot = slot_of[place];
            match *gate {
                Gate::Logic { truth, inputs } => list.operations.push(Operation {
                    truth,
                    inputs: inputs.map(|input| slot_of[input as usize]),
                    output: slot,
                    lasting: lasting[place],
                }),
                Gate::Input { bit, vector, .. } => list.inputs.push(Input { bit, vector, slot }),
                Gate::False => {}
            }
            for &(output, is_negated) in copies.get(&place).into_iter().flatten() {
                let (truth, inputs) = (if is_negated { A ^ B } else { A & B }, [slot, ones, 0]);
                list.operations.push(Operation { truth, inputs, output, lasting: true });
            }
        }
        this
    }
}

/// Runs operations one by one.
pub fn interpret(operations: &[Operation], memory: &mut [Vector], backend: Backend) {
    backend.vectorise(
        #[inline(always)]
        || {
            for operation in operations {
                let [a, b, c] = operation.inputs;
                let inputs = [&memory[a as usize], &memory[b as usize], &memory[c as usize]];
                memory[operation.output as usize] = seq_macro::seq!(HALF in 0..128 {
                    match operation.truth >> 1 {
                        #(HALF => apply::<HALF>(inputs),)*
                        _ => unreachable!(),
                    }
                });
            }
        },
    )
}

/// A gate gives 0 for all zeros, so its truth table is even: twice `HALF`.
#[inline(always)]
fn apply<const HALF: u8>([a, b, c]: [&Vector; 3]) -> Vector {
    let mut result = Vector::default();
    for word in 0..VECTOR {
        let inputs = [a.0[word], b.0[word], c.0[word]];
        let Split { pivot, negated, base, change } = const { split(2 * HALF) };
        let pivot = if negated { !inputs[pivot] } else { inputs[pivot] };
        result.0[word] = of_two(base, inputs) ^ pivot & of_two(change, inputs);
    }
    result
}

/// A function that reads at most two of the inputs. With `truth` known, it folds to one step.
#[inline(always)]
fn of_two(truth: u8, [a, b, c]: [u64; 3]) -> u64 {
    macro_rules! among {
        ($($x:ident $y:ident $X:ident $Y:ident),*) => {$(
            if truth == $X { return $x }
            if truth == !$X { return !$x }
            if truth == $X ^ $Y { return $x ^ $y }
            if truth == !($X ^ $Y) { return !($x ^ $y) }
            if truth == $X & $Y { return $x & $y }
            if truth == $X & !$Y { return $x & !$y }
            if truth == !$X & $Y { return !$x & $y }
            if truth == !$X & !$Y { return !($x | $y) }
            if truth == $X | $Y { return $x | $y }
            if truth == $X | !$Y { return $x | !$y }
            if truth == !$X | $Y { return !$x | $y }
            if truth == !$X | !$Y { return !($x & $y) }
        )*};
    }
    among!(a b A B, b c B C, c a C A);
    if truth == 0 { 0 } else { u64::MAX }
}

#[cfg(test)]
pub mod tests {
    use rand_xoshiro::SplitMix64;
    use rand_xoshiro::rand_core::{Rng, SeedableRng};

    use super::*;

    /// The program of a random circuit, and a memory that holds random inputs for it.
    pub fn random_program(seed: u64, gates: usize, arity: usize) -> (Vec<Operation>, Vec<Vector>) {
        let mut random = SplitMix64::seed_from_u64(seed);
        let mut circuit = Circuit::new(arity);
        let mut wires: Vec<_> = (0..20).map(|source| circuit.input(source, 0, 0, 0)).collect();
        while circuit.gates.len() < gates {
            let inputs = [(); 3].map(|()| wires[random.next_u32() as usize % wires.len()]);
            let wire = circuit.gate(random.next_u32() as u8, inputs);
            wires.extend((wire.gate() != 0).then_some(wire));
        }
        let outputs: Vec<_> = wires.iter().rev().step_by(4).map(|&wire| vec![wire]).collect();
        let mut program = Program::new(&circuit, &outputs, 1, 1);
        let mut memory = vec![Vector::default(); program.slots as usize];
        program.ones.iter().for_each(|&slot| memory[slot as usize].0.fill(u64::MAX));
        for input in &program.levels[0].inputs {
            memory[input.slot as usize].0.fill_with(|| random.next_u64());
        }
        (program.levels.remove(0).operations, memory)
    }

    /// The results that outlive a list of operations.
    pub fn results(operations: &[Operation], memory: &[Vector]) -> Vec<[u64; VECTOR]> {
        let lasting = operations.iter().filter(|operation| operation.lasting);
        lasting.map(|operation| memory[operation.output as usize].0).collect()
    }

    #[test]
    fn every_back_end_computes_every_gate() {
        let plane = |truth: u8| Vector([u64::from_ne_bytes([truth; 8]); VECTOR]);
        for backend in Backend::available() {
            for truth in (0..=255).step_by(2) {
                let mut memory = [A, B, C, 0].map(plane);
                let operations = [Operation { truth, inputs: [0, 1, 2], output: 3, lasting: true }];
                interpret(&operations, &mut memory, backend);
                assert_eq!(results(&operations, &memory), [plane(truth).0]);
            }
        }
    }

    #[test]
    #[ignore = "benchmark"]
    fn bench_interpreter() {
        let (operations, mut memory) = random_program(0, 500, 3);
        for backend in Backend::available() {
            let name = format!("interpreted gates, {}", backend.name());
            crate::bench::rate(&name, operations.len() as f64, "gates", || {
                interpret(&operations, &mut memory, backend)
            });
        }
    }
}
