//! Running some of a program's operations on a tile of points.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::elementary::{exp, log};
use super::program::{Id, Operation, Program};
use super::recording::Recording;
use crate::simd::Backend;
use crate::value::symbolic::Step;
use crate::value::{Function, Operator};

/// Points at a time. The slots in use should fit the first-level cache.
pub const TILE: usize = 128;

/// Lanes of a linear sum that stay in registers.
const GROUP: usize = 32;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Tile(pub [f64; TILE]);

/// The operations between some inputs and some results, with a slot for each value.
pub struct Routine<'p> {
    program: &'p Program,
    recording: &'p Recording,
    /// The operations that the caller fills in. Input k has slot k.
    pub inputs: Vec<Id>,
    /// Each operation, its operands' slots, and its own.
    steps: Vec<(Id, SmallVec<[usize; 4]>, usize)>,
    /// The slot of each result.
    pub results: Vec<usize>,
    slots: usize,
}

impl<'p> Routine<'p> {
    pub fn new(
        program: &'p Program,
        recording: &'p Recording,
        results: &[Id],
        is_input: impl Fn(Id) -> bool,
    ) -> Self {
        // For each operation that is needed, the last to read it.
        let mut last: FxHashMap<Id, Id> = results.iter().map(|&id| (id, Id::MAX)).collect();
        let (mut inputs, mut computed) = (Vec::new(), Vec::new());
        for id in (0..results.iter().max().map_or(0, |id| id + 1)).rev() {
            if last.contains_key(&id) && is_input(id) {
                inputs.push(id);
            } else if last.contains_key(&id) {
                computed.push(id);
                program.operations[id]
                    .operands()
                    .into_iter()
                    .for_each(|operand| _ = last.entry(operand).or_insert(id));
            }
        }
        let mut slot_of: FxHashMap<Id, usize> = inputs.iter().copied().zip(0..).collect();
        let (mut steps, mut free, mut slots) = (Vec::new(), Vec::new(), inputs.len());
        for &id in computed.iter().rev() {
            let mut operands = program.operations[id].operands();
            let slot = free.pop().unwrap_or(slots);
            slots = slots.max(slot + 1);
            steps.push((id, operands.iter().map(|operand| slot_of[operand]).collect(), slot));
            slot_of.insert(id, slot);
            operands.sort_unstable();
            operands.dedup();
            free.extend(
                operands
                    .iter()
                    .filter(|&operand| last[operand] == id)
                    .map(|operand| slot_of[operand])
                    .filter(|&slot| slot >= inputs.len()),
            );
        }
        Self {
            program,
            recording,
            results: results.iter().map(|id| slot_of[id]).collect(),
            inputs,
            steps,
            slots,
        }
    }

    pub fn tiles(&self) -> Vec<Tile> {
        vec![Tile([0.0; TILE]); self.slots]
    }

    /// Its operations, counting each operand.
    pub fn length(&self) -> usize {
        self.steps.iter().map(|(_, operands, _)| operands.len()).sum::<usize>()
            + self.inputs.len()
            + self.results.len()
    }

    pub fn run(&self, tiles: &mut [Tile], backend: Backend) {
        backend.vectorise(
            #[inline(always)]
            || {
                for (id, operands, slot) in &self.steps {
                    let (before, [result, after @ ..]) = tiles.split_at_mut(*slot) else { return };
                    let (before, after) = (&*before, &*after);
                    let operand = |k: usize| {
                        &before.get(operands[k]).unwrap_or_else(|| &after[operands[k] - slot - 1]).0
                    };
                    self.apply(*id, operand, &mut result.0);
                }
            },
        )
    }

    #[inline(always)]
    fn apply<'t>(
        &self,
        id: Id,
        operand: impl Fn(usize) -> &'t [f64; TILE],
        result: &mut [f64; TILE],
    ) {
        macro_rules! each {
            (|$a:ident $(, $b:ident)?| $value:expr) => {{
                let $a = operand(0);
                $(let $b = operand(1);)?
                for (lane, result) in result.iter_mut().enumerate() {
                    let $a = $a[lane];
                    $(let $b = $b[lane];)?
                    *result = $value;
                }
            }};
        }
        match &self.program.operations[id] {
            &Operation::Constant(bits) => result.fill(f64::from_bits(bits)),
            Operation::Binary(Operator::Add, ..) => each!(|a, b| a + b),
            Operation::Binary(Operator::Subtract, ..) => each!(|a, b| a - b),
            Operation::Binary(Operator::Multiply, ..) => each!(|a, b| a * b),
            Operation::Binary(Operator::Divide, ..) => each!(|a, b| a / b),
            // Unlike `f64::min`, these keep a NaN, which the alarm then sees.
            Operation::Binary(Operator::Min, ..) => {
                each!(|a, b| if (a < b) | a.is_nan() { a } else { b })
            }
            Operation::Binary(Operator::Max, ..) => {
                each!(|a, b| if (a > b) | a.is_nan() { a } else { b })
            }
            &Operation::Binary(_, _, exponent) => match self.program.operations[exponent] {
                Operation::Constant(bits) if f64::from_bits(bits) == 0.5 => each!(|a| a.sqrt()),
                Operation::Constant(bits) if f64::from_bits(bits) == 2.0 => each!(|a| a * a),
                _ => each!(|a, b| a.powf(b)),
            },
            Operation::Unary(Function::Exp, _) => each!(|a| exp(a)),
            Operation::Unary(Function::Log, _) => each!(|a| log(a)),
            Operation::Unary(Function::Logistic, _) => each!(|a| 1.0 / (1.0 + exp(-a))),
            Operation::Unary(Function::NormalCdf, _) => {
                each!(|a| 0.5 * libm::erfc(-a * std::f64::consts::FRAC_1_SQRT_2))
            }
            Operation::Unary(..) => each!(|a| a.abs()),
            Operation::NotAbove(..) => each!(|a, b| if a > b { 0.0 } else { 1.0 }),
            Operation::Linear(terms) => {
                for (group, result) in result.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                    let mut sums = [0.0; GROUP];
                    for (k, &(coefficient, _)) in terms.iter().enumerate() {
                        let (coefficient, term) = (
                            f64::from_bits(coefficient),
                            &operand(k).as_chunks::<GROUP>().0[group],
                        );
                        for lane in 0..GROUP {
                            sums[lane] += coefficient * term[lane];
                        }
                    }
                    *result = sums;
                }
            }
            Operation::Guard(number, operands) => {
                let guard = &self.recording.tape.guards[*number];
                // Whole numbers of 32 bits, so that their sums are exact.
                let mark = f64::from(SplitMix64::seed_from_u64(*number as u64).next_u32() | 1);
                let [below, equal, above] = [-1, 0, 1].map(|sign| {
                    if Some(guard.comparison.accepts(sign.cmp(&0))) == guard.held {
                        0.0
                    } else {
                        mark
                    }
                });
                each!(|a, b| if a < b {
                    below
                } else if a > b {
                    above
                } else {
                    equal
                });
                let (a, b, tie) = (operand(0), operand(1), operand(2));
                let is_clear = |lane: usize| (a[lane] - b[lane]).abs() > tie[lane];
                if !(0..TILE).fold(true, |all, lane| all & is_clear(lane)) {
                    let parameters: Vec<_> = (3..operands.len()).map(&operand).collect();
                    self.break_ties(*number, &parameters, &is_clear, mark, result);
                }
            }
            Operation::Parameter(_) => unreachable!("a parameter is an input"),
        }
    }

    /// Decides a guard exactly in the lanes where floats cannot.
    #[cold]
    fn break_ties(
        &self,
        number: usize,
        parameters: &[&[f64; TILE]],
        is_clear: &dyn Fn(usize) -> bool,
        mark: f64,
        result: &mut [f64; TILE],
    ) {
        let (tape, places) = (&self.recording.tape, &self.program.guard_places[number]);
        let read = |&place: &u32| {
            if let Step::Parameter(number) = tape.steps[place as usize] {
                Some(number)
            } else {
                None
            }
        };
        let read: Vec<_> = places.iter().filter_map(read).collect();
        let mut last: Option<usize> = None;
        for lane in (0..TILE).filter(|&lane| !is_clear(lane)) {
            let point = |number| {
                read.iter()
                    .position(|&known| known == number)
                    .map_or(f64::NAN, |k| parameters[k][lane])
            };
            result[lane] = match last
                .replace(lane)
                .filter(|&last| parameters.iter().all(|values| values[last] == values[lane]))
            {
                Some(same) => result[same],
                None if self.recording.passes(&tape.guards[number], places, &point) => 0.0,
                None => mark,
            };
        }
    }
}
