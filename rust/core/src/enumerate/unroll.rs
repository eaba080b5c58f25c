//! A circuit written out once for each vector of a block.
//!
//! A source that runs across a block's vectors is a constant within each of them. So each
//! vector computes a cofactor of the circuit, in which those constants fold away. Equal gates
//! are one gate, so a gate is computed only once for each setting of the sources that it reads.

use rustc_hash::FxHashMap;

use super::circuit::{Circuit, Gate, Wire};
use super::layout::{Digit, Layout};
use super::planes::VECTOR;
use crate::error::Result;
use crate::runtime::Monitor;

/// The unrolled circuit, and for each of the `outputs` its wire in each vector.
pub fn unroll(
    circuit: &Circuit,
    outputs: &[Wire],
    layout: &Layout,
    monitor: &Monitor,
) -> Result<(Circuit, Vec<Vec<Wire>>)> {
    let levels: FxHashMap<_, _> = layout.digits.iter().map(|digit| digit.source).zip(0..).collect();
    let mut unrolled = Circuit::new(circuit.arity);
    let mut planes = vec![Vec::new(); outputs.len()];
    // Each gate's wire in the current vector, and whether that differs from the last vector's.
    let mut wires = vec![Wire::FALSE; circuit.gates.len()];
    let mut has_changed = vec![false; circuit.gates.len()];
    for vector in 0..layout.vectors() {
        for (place, gate) in circuit.gates.iter().enumerate() {
            monitor.tick(place)?;
            let wire = match *gate {
                Gate::False => Wire::FALSE,
                Gate::Input { source, bit, .. } => {
                    let level = levels[&source];
                    input(&mut unrolled, &layout.digits[level], bit, vector, level)
                }
                Gate::Logic { truth, inputs }
                    if vector == 0 || inputs.iter().any(|&input| has_changed[input as usize]) =>
                {
                    unrolled.cofactor(truth, inputs.map(|input| wires[input as usize]))
                }
                Gate::Logic { .. } => wires[place],
            };
            has_changed[place] = wire != wires[place];
            wires[place] = wire;
        }
        for (plane, output) in planes.iter_mut().zip(outputs) {
            plane.push(wires[output.gate()].negated_if(output.is_negated()));
        }
    }
    Ok((unrolled, planes))
}

/// One bit of a digit's state in one vector: a constant, or the input of the first vector that
/// has the same states.
fn input(circuit: &mut Circuit, digit: &Digit, bit: usize, vector: usize, level: usize) -> Wire {
    if !digit.varies_between_vectors() {
        return circuit.input(digit.source, bit, 0, level);
    }
    let states = |vector: usize| -> [usize; VECTOR] {
        std::array::from_fn(|word| digit.state(0, vector * VECTOR + word))
    };
    let own = states(vector);
    let is_set = own.map(|state| state >> bit & 1 == 1);
    if digit.radix == 1 && is_set == [is_set[0]; VECTOR] {
        return Wire::FALSE.negated_if(is_set[0]);
    }
    let first = (0..vector).find(|&earlier| states(earlier) == own).unwrap_or(vector);
    circuit.input(digit.source, bit, first, level)
}
