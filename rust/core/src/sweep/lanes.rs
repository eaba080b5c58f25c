//! Running some of a program's operations on a tile of points, one point to a lane.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::elementary::{exp, log, normal_cdf};
use super::exact::Point;
use super::program::{self, FACTOR_EXPONENT, Id, Operation, Program};
use super::recording::Recording;
use super::rounding::{self, Rule, TINY};
use crate::context::Context;
use crate::enumerate::{BATCH, Batch, Reweighing};
use crate::error::Result;
use crate::value::symbolic::Step;
use crate::value::{Function, Operator};

/// Points at a time. The slots in use should fit the first-level cache.
pub const TILE: usize = 128;

/// Lanes of a linear sum that stay in registers.
const GROUP: usize = 32;

/// Seconds at one point for one operand of an operation.
const OPERAND: f64 = 0.15e-9;

/// Operations between two checks for an interruption.
const STRETCH: usize = 1 << 12;

type Lanes = [f64; TILE];

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Tile(pub Lanes);

/// One thread's memory for a routine.
pub struct Workspace {
    /// One for each slot.
    pub tiles: Vec<Tile>,
    /// The sums of the recording's enumeration.
    tallies: Vec<Tile>,
}

/// An operation's operands, among the tiles before and after its result's.
#[derive(Clone, Copy)]
struct Operands<'t> {
    before: &'t [Tile],
    after: &'t [Tile],
    slots: &'t [usize],
}

impl<'t> Operands<'t> {
    #[inline(always)]
    fn get(self, k: usize) -> &'t Lanes {
        match self.before.get(self.slots[k]) {
            Some(tile) => &tile.0,
            None => &self.after[self.slots[k] - self.before.len() - 1].0,
        }
    }

    /// Those from number `first` on. Slow paths take this list, so the rest stays in registers.
    #[inline(always)]
    fn from(self, first: usize) -> Vec<&'t Lanes> {
        let mut list = Vec::with_capacity(self.slots.len());
        for k in first..self.slots.len() {
            list.push(self.get(k));
        }
        list
    }
}

/// The operations between some inputs and some results, with a slot for each value.
pub struct Routine<'p> {
    program: &'p Program,
    recording: &'p Recording,
    pub context: Context<'p>,
    /// The operations that the caller fills in. Input k has slot k.
    pub inputs: Vec<Id>,
    /// Each operation, its operands' slots, and its own.
    steps: Vec<(Id, program::Operands, usize)>,
    /// The slot of each result.
    pub results: Vec<usize>,
    slots: usize,
    /// The estimated time at each point, and the size of a workspace.
    pub seconds: f64,
    pub bytes: f64,
}

impl<'p> Routine<'p> {
    pub fn new(
        program: &'p Program,
        recording: &'p Recording,
        results: &[Id],
        is_input: impl Fn(Id) -> bool,
        context: Context<'p>,
    ) -> Result<Self> {
        // For each operation that is needed, the last to read it.
        let mut last_reader = vec![None; results.iter().max().map_or(0, |id| id + 1)];
        results.iter().for_each(|&id| last_reader[id] = Some(Id::MAX));
        let (mut inputs, mut computed) = (Vec::new(), Vec::new());
        for id in (0..last_reader.len()).rev() {
            if last_reader[id].is_some() && is_input(id) {
                inputs.push(id);
            } else if last_reader[id].is_some() {
                context.monitor.tick(computed.len())?;
                computed.push(id);
                for operand in program.operations[id].operands() {
                    last_reader[operand].get_or_insert(id);
                }
            }
        }
        let mut slot_of = vec![0; last_reader.len()];
        inputs.iter().enumerate().for_each(|(slot, &id)| slot_of[id] = slot);
        let (mut steps, mut free, mut slots) = (Vec::new(), Vec::new(), inputs.len());
        let (mut seconds, mut bytes) = (OPERAND * (inputs.len() + results.len()) as f64, 0.0);
        for &id in computed.iter().rev() {
            context.monitor.tick(steps.len())?;
            let operands = program.operations[id].operands();
            slot_of[id] = free.pop().unwrap_or(slots);
            slots = slots.max(slot_of[id] + 1);
            steps.push((
                id,
                operands.iter().map(|&operand| slot_of[operand]).collect(),
                slot_of[id],
            ));
            seconds += OPERAND * operands.len() as f64;
            if let (Operation::Weigh(_), Some((reweighing, _))) =
                (&program.operations[id], &recording.enumerated)
            {
                seconds += Reweighing::seconds(reweighing.cost);
                bytes += reweighing.cost.memory * BATCH as f64
                    + (reweighing.sums() * size_of::<Tile>()) as f64;
            }
            for operand in operands {
                let is_spent = last_reader[operand].take_if(|reader| *reader == id).is_some();
                free.extend(
                    Some(slot_of[operand]).filter(|&slot| is_spent && slot >= inputs.len()),
                );
            }
        }
        bytes += (slots * size_of::<Tile>()) as f64;
        context.monitor.reserve(bytes, "the sweep's program")?;
        let results = results.iter().map(|&id| slot_of[id]).collect();
        Ok(Self { program, recording, context, inputs, steps, results, slots, seconds, bytes })
    }

    pub fn workspace(&self) -> Workspace {
        Workspace { tiles: vec![Tile([0.0; TILE]); self.slots], tallies: vec![] }
    }

    /// Only the first `count` lanes are sure to be computed.
    pub fn run(&self, workspace: &mut Workspace, count: usize) -> Result<()> {
        let Workspace { tiles, tallies } = workspace;
        self.context.options.backend.vectorise(
            #[inline(always)]
            || {
                for (turn, (id, slots, slot)) in self.steps.iter().enumerate() {
                    if turn % STRETCH == STRETCH - 1 {
                        self.context.monitor.check()?;
                    }
                    let (before, [result, after @ ..]) = tiles.split_at_mut(*slot) else { break };
                    let (before, after, slots) = (&*before, &*after, &slots[..]);
                    let operands = Operands { before, after, slots };
                    match self.program.operations[*id] {
                        Operation::Weigh(_) => self.weigh(&operands.from(0), count, tallies)?,
                        Operation::Tally(index, _) => *result = tallies[index as usize],
                        _ => self.apply(*id, operands, count, &mut result.0)?,
                    }
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn apply(&self, id: Id, operands: Operands, count: usize, result: &mut Lanes) -> Result<()> {
        // Computes each lane of the result from the same lane of the first few operands.
        macro_rules! each {
            (|$($name:ident),*| $value:expr) => {{
                let [$($name),*] = std::array::from_fn(#[inline(always)] |k| operands.get(k));
                for lane in 0..TILE {
                    $(let $name = $name[lane];)*
                    result[lane] = $value;
                }
            }};
        }
        // With the rule a constant, each loop is compiled for that rule alone.
        macro_rules! errors {
            ($rule:expr; $($common:expr),*) => {
                $(if $rule == $common {
                    each!(|value, a, da, b, db| rounding::error($common, value, (a, da), (b, db)))
                } else)* {
                    each!(|value, a, da, b, db| rounding::error($rule, value, (a, da), (b, db)))
                }
            };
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
            Operation::Unary(Function::NormalCdf, _) => each!(|a| normal_cdf(a)),
            Operation::Unary(..) => each!(|a| a.abs()),
            &Operation::Factor(coefficient, _) => each!(|a| {
                let exponent = -f64::from_bits(coefficient) * a;
                if exponent.abs() <= FACTOR_EXPONENT { exp(exponent) } else { f64::NAN }
            }),
            Operation::Logistic(constant, coefficients, _) => {
                let constant = f64::from_bits(*constant);
                let odds = exp(-constant);
                match coefficients.len() {
                    2 => each!(|a, b| 1.0 / (1.0 + odds * a * b)),
                    _ => each!(|a, b, c| 1.0 / (1.0 + odds * a * b * c)),
                }
                if result.iter().fold(false, |any, x| any | x.is_nan()) {
                    logistic_directly(
                        constant,
                        coefficients,
                        &operands.from(coefficients.len()),
                        result,
                    );
                }
            }
            &Operation::IsBelow(.., zero_counts) => {
                each!(|a, b| if (a.abs() < b) & (zero_counts | (a != 0.0)) { 1.0 } else { 0.0 })
            }
            Operation::Linear(terms) => linear(
                terms,
                #[inline(always)]
                |k| operands.get(k),
                result,
            ),
            &Operation::Error(rule, _) => errors!(
                rule;
                Rule::Rounded,
                Rule::Binary(Operator::Add),
                Rule::Binary(Operator::Subtract),
                Rule::Binary(Operator::Multiply),
                Rule::Binary(Operator::Divide),
                Rule::Unary(Function::Exp),
                Rule::Unary(Function::Logistic)
            ),
            Operation::Refined(..) => {
                let (value, error) = (operands.get(0), operands.get(1));
                *result = *value;
                let is_sound = |lane: usize| rounding::is_sound((value[lane], error[lane]));
                if !(0..TILE).fold(true, |all, lane| all & is_sound(lane)) {
                    let exactly = |lane: usize, places: &[u32], point: Point| {
                        match rounding::has_underflowed((value[lane], error[lane])) {
                            true => TINY,
                            false => self.recording.refined(places, point),
                        }
                    };
                    self.redo(id, &operands.from(2), &is_sound, &exactly, &mut result[..count])?;
                }
            }
            &Operation::Guard(number, _) => {
                let guard = &self.recording.tape.guards[number];
                // Marks are whole numbers of 32 bits, so that their sums are exact. Points on
                // either side of a tie get different ones, which halves their group.
                let mut random = SplitMix64::seed_from_u64(number as u64);
                let marks = [(); 3].map(|()| f64::from(random.next_u32() | 1));
                let [below, equal, above] = [0, 1, 2].map(|k| {
                    let passes = Some(guard.comparison.accepts(k.cmp(&1))) == guard.held;
                    if passes { 0.0 } else { marks[k] }
                });
                each!(|a, b| if a < b {
                    below
                } else if a > b {
                    above
                } else {
                    equal
                });
                let (a, b, tie) = (operands.get(0), operands.get(1), operands.get(2));
                let is_clear = |lane: usize| (a[lane] - b[lane]).abs() >= tie[lane];
                if !(0..TILE).fold(true, |all, lane| all & is_clear(lane)) {
                    let exactly = |_, places: &[u32], point: Point| {
                        if self.recording.passes(guard, places, point) { 0.0 } else { marks[1] }
                    };
                    self.redo(id, &operands.from(3), &is_clear, &exactly, &mut result[..count])?;
                }
            }
            Operation::Parameter(_) | Operation::Weigh(_) | Operation::Tally(..) => {
                unreachable!("these are not computed lane by lane")
            }
        }
        Ok(())
    }

    /// Computes an operation `exactly` in the lanes where its float is not good.
    #[cold]
    fn redo(
        &self,
        id: Id,
        parameters: &[&Lanes],
        is_good: &dyn Fn(usize) -> bool,
        exactly: &dyn Fn(usize, &[u32], Point) -> f64,
        result: &mut [f64],
    ) -> Result<()> {
        let places = &self.program.exact_places[&id];
        let number = |&place: &u32| match self.recording.tape.steps[place as usize] {
            Step::Parameter(number) => Some(number),
            _ => None,
        };
        let parameters: Vec<_> = places.iter().filter_map(number).zip(parameters).collect();
        let mut last: Option<usize> = None;
        for lane in (0..result.len()).filter(|&lane| !is_good(lane)) {
            let is_repeat =
                |&last: &usize| parameters.iter().all(|(_, all)| all[last] == all[lane]);
            let point = |number: usize| {
                let known = parameters.iter().find(|&&(known, _)| known == number);
                known.map_or(f64::NAN, |(_, all)| all[lane])
            };
            result[lane] = match last.replace(lane).filter(is_repeat) {
                Some(same) => result[same],
                None => exactly(lane, places, &point),
            };
        }
        self.context.monitor.check()
    }

    /// Weighs the recording's enumeration under these probabilities, a batch of points at a time.
    fn weigh(&self, probabilities: &[&Lanes], count: usize, tallies: &mut Vec<Tile>) -> Result<()> {
        let (reweighing, _) = self.recording.enumerated.as_ref().expect("it has tallies");
        tallies.resize(reweighing.sums(), Tile([1.0; TILE]));
        for batch in 0..count.div_ceil(BATCH) {
            let own: Vec<_> =
                probabilities.iter().map(|lanes| Batch(lanes.as_chunks().0[batch])).collect();
            for (tally, sum) in tallies.iter_mut().zip(reweighing.run(&own, self.context)?) {
                tally.0.as_chunks_mut().0[batch] = sum.0;
            }
        }
        Ok(())
    }
}

/// Computes a logistic from its argument, in the lanes where a factor was too large to be had.
#[cold]
fn logistic_directly(
    constant: f64,
    coefficients: &[u64],
    parameters: &[&Lanes],
    result: &mut Lanes,
) {
    for (lane, result) in result.iter_mut().enumerate().filter(|(_, result)| result.is_nan()) {
        let terms = coefficients.iter().zip(parameters);
        let argument = terms.fold(constant, |sum, (&c, x)| sum + f64::from_bits(c) * x[lane]);
        *result = 1.0 / (1.0 + exp(-argument));
    }
}

#[inline(always)]
fn linear<'t>(terms: &[(u64, Id)], operand: impl Fn(usize) -> &'t Lanes, result: &mut Lanes) {
    for (group, result) in result.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
        let mut sums = [0.0; GROUP];
        for (k, &(coefficient, _)) in terms.iter().enumerate() {
            let term = &operand(k).as_chunks::<GROUP>().0[group];
            for lane in 0..GROUP {
                sums[lane] += f64::from_bits(coefficient) * term[lane];
            }
        }
        *result = sums;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Backend;

    #[test]
    #[ignore = "benchmark"]
    fn bench_lanes() {
        let tiles = vec![Tile([0.5; TILE]); 16];
        let (terms, mut result) = (vec![(0.25f64.to_bits(), 0); tiles.len()], Tile([0.0; TILE]));
        for backend in Backend::available() {
            let name = |kernel: &str| format!("{kernel} on a tile, {}", backend.name());
            crate::bench::rate(&name("a linear sum"), (16 * TILE) as f64, "terms", || {
                backend.vectorise(
                    #[inline(always)]
                    || linear(&terms, |k| &tiles[k].0, std::hint::black_box(&mut result.0)),
                )
            });
            crate::bench::rate(&name("exp"), TILE as f64, "points", || {
                backend.vectorise(
                    #[inline(always)]
                    || {
                        let result = std::hint::black_box(&mut result.0);
                        (0..TILE).for_each(|lane| result[lane] = exp(tiles[0].0[lane]));
                    },
                )
            });
        }
    }
}
