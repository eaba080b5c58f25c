//! Compiling a recording to a program, with the checks that say where floats fail.
//!
//! The engines only add and multiply numbers of one sign, so their results are as accurate as
//! their inputs, unless they underflow. Those inputs come from the language's arithmetic, which
//! may cancel. So each carries a [bound on its error](rounding), and is computed again exactly
//! at the points where it has lost its leading digits.

use rustc_hash::FxHashMap;

use super::program::{Id, Operands, Operation, Program};
use super::recording::Recording;
use super::rounding::{self, HUGE, Range, Rule, TIE, TINY};
use super::underflow;
use crate::error::Result;
use crate::runtime::Monitor;
use crate::value::symbolic::Step;
use crate::value::{Function, Operator, Value};
use crate::wide::Wide;

/// A weight above this has lost nothing that matters to underflow.
const SAFE_WEIGHT: f64 = 1e-250;

/// The most steps of a program that is called short.
const SHORT: usize = 1 << 11;

/// A value of the language, in floats.
#[derive(Clone, Copy)]
struct Rounded {
    value: Id,
    error: Id,
    range: Range,
}

struct Compiler<'a> {
    program: Program,
    recording: &'a Recording,
    /// For each place on the tape, how many times it is read.
    uses: Vec<u32>,
    language: FxHashMap<u32, Rounded>,
    /// For each place, the operation by which an engine's step reads it, once there is one.
    ids: Vec<Option<Id>>,
    /// The places of the language that the engines read.
    inputs: Vec<u32>,
    weighing: Option<Id>,
    /// The ranges of the engines' steps. They spare a few checks, which tells only in a short program.
    ranges: FxHashMap<u32, Range>,
}

impl Program {
    /// `extremes` has the least and the greatest value of each parameter.
    pub fn new(recording: &Recording, extremes: &[[f64; 2]], monitor: &Monitor) -> Result<Self> {
        let tape = &recording.tape;
        let weights = || recording.weights();
        let sides =
            tape.guards.iter().flat_map(|guard| guard.sides).chain(recording.conditions.concat());
        let roots: Vec<_> =
            weights().chain(recording.outputs.iter().copied()).chain(sides).collect();
        let places = recording.needed(&roots, monitor)?;
        let mut uses = vec![0; tape.steps.len()];
        let reads = places.iter().flat_map(|&place| tape.steps[place as usize].operands());
        for (turn, place) in reads.chain(roots).enumerate() {
            monitor.tick(turn)?;
            uses[place as usize] += 1;
        }
        let mut compiler = Compiler {
            program: Self::default(),
            recording,
            uses,
            language: FxHashMap::default(),
            ids: vec![None; tape.steps.len()],
            inputs: Vec::new(),
            weighing: None,
            ranges: FxHashMap::default(),
        };
        for (turn, &place) in places.iter().enumerate() {
            monitor.tick(turn)?;
            if tape.is_in_language(place) {
                compiler.language_step(place, extremes);
            } else if !matches!(tape.steps[place as usize], Step::Constant(_)) {
                compiler.engine_step(place);
                if let (true, &Step::Binary(operator, a, b)) =
                    (places.len() <= SHORT, &tape.steps[place as usize])
                {
                    let range =
                        Range::of(Rule::Binary(operator), compiler.range(a), compiler.range(b));
                    compiler.ranges.insert(place, range);
                }
            }
        }
        let outputs = recording.outputs.iter().map(|&output| compiler.output(output)).collect();
        let guard = |number| monitor.tick(number).map(|()| compiler.guard(number));
        let failures = (0..tape.guards.len()).map(guard).collect::<Result<Vec<_>>>()?;
        let mut failures: Vec<_> = failures.into_iter().flatten().collect();
        for sides in &recording.conditions {
            if compiler.range(sides[0]).is_below(compiler.range(sides[1])) {
                continue;
            }
            let [low, high] = sides.map(|side| compiler.read(side));
            failures.push(compiler.program.add(Operation::IsBelow(high, low, true)));
        }
        let signature = compiler.program.sum(failures);
        let alarm = compiler.alarm(&places);
        Ok(Self { outputs, signature, alarm, ..compiler.program })
    }
}

impl Compiler<'_> {
    fn constant_at(&self, place: u32) -> Option<Wide> {
        let Step::Constant(value) = &self.recording.tape.steps[place as usize] else { return None };
        value.wide()
    }

    /// The range of a place as the engines read it.
    fn range(&self, place: u32) -> Range {
        match (self.constant_at(place), self.language.get(&place)) {
            (Some(x), _) => Range::between([x.to_f64(); 2]),
            (_, Some(own)) if own.range.is_sound() => own.range,
            _ => self.ranges.get(&place).copied().unwrap_or(Range::UNKNOWN),
        }
    }

    fn rounded(&mut self, place: u32) -> Rounded {
        let Some(x) = self.constant_at(place) else { return self.language[&place] };
        let float = x.to_f64();
        let size = if x.signed() == 0.0 { 0.0 } else { float.abs().max(TINY) };
        let error = rounding::error(Rule::Rounded, size, (0.0, 0.0), (0.0, 0.0));
        let [value, error] = [float, error].map(|x| self.program.constant(x));
        Rounded { value, error, range: Range::between([float; 2]) }
    }

    /// Each value gets an operation for its error, which is run only if a check reads it.
    fn language_step(&mut self, place: u32, extremes: &[[f64; 2]]) {
        let (rule, value, [a, b]) = match self.recording.tape.steps[place as usize] {
            Step::Parameter(number) => {
                let value = self.program.add(Operation::Parameter(number));
                let own = Rounded { value, error: value, range: Range::between(extremes[number]) };
                (Rule::Rounded, value, [own; 2])
            }
            Step::Unary(function, a) => {
                let a = self.rounded(a);
                (Rule::Unary(function), self.program.unary(function, a.value), [a; 2])
            }
            Step::Binary(operator, a, b) => {
                let operands = [self.rounded(a), self.rounded(b)];
                let only = [a, b].map(|operand| self.uses[operand as usize] == 1);
                let value =
                    self.program.binary(operator, [0, 1].map(|k| (operands[k].value, only[k])));
                (Rule::Binary(operator), value, operands)
            }
            Step::Constant(_) | Step::Tally(_) => return,
        };
        let error =
            self.program.add(Operation::Error(rule, [value, a.value, a.error, b.value, b.error]));
        let range = if rule == Rule::Rounded { a.range } else { Range::of(rule, a.range, b.range) };
        self.language.insert(place, Rounded { value, error, range });
    }

    fn engine_step(&mut self, place: u32) {
        let id = match self.recording.tape.steps[place as usize] {
            Step::Binary(operator, a, b) => match (operator, self.constant_at(a)) {
                // A factor too small for a float may multiply a large sum, so it goes in two steps.
                (Operator::Multiply, Some(factor)) if factor.to_f64().abs() < TINY => {
                    let other = self.read(b);
                    let scaled = self.program.linear([(TINY, other)]);
                    self.program.linear([((factor / TINY.into()).to_f64(), scaled)])
                }
                _ => {
                    let operands = [a, b].map(|k| (self.read(k), self.uses[k as usize] == 1));
                    self.program.binary(operator, operands)
                }
            },
            Step::Tally(index) => {
                let weighing = self.weighing.unwrap_or_else(|| {
                    let probabilities = self.recording.probabilities().iter();
                    let operands = probabilities.map(|&place| self.read(place)).collect();
                    self.program.add(Operation::Weigh(operands))
                });
                self.weighing = Some(weighing);
                self.program.add(Operation::Tally(index, weighing))
            }
            _ => unreachable!("an engine only adds, multiplies and divides"),
        };
        self.ids[place as usize] = Some(id);
    }

    /// A place as an engine's step reads it: with its leading digits, at every point.
    fn read(&mut self, place: u32) -> Id {
        if let Some(id) = self.ids[place as usize] {
            return id;
        }
        let id = if let Some(x) = self.constant_at(place) {
            self.program.constant(x.to_f64())
        } else {
            self.inputs.push(place);
            match self.language[&place] {
                Rounded { value, range, .. } if range.is_sound() => value,
                Rounded { value, error, .. } => {
                    self.exact(&[place], &[value, error], |all| Operation::Refined(place, all))
                }
            }
        };
        self.ids[place as usize] = Some(id);
        id
    }

    /// An output as a difference, which is taken as it is written.
    fn output(&mut self, place: u32) -> [Id; 2] {
        let tape = &self.recording.tape;
        match tape.steps[place as usize] {
            Step::Binary(Operator::Subtract, a, b) if !tape.is_in_language(place) => {
                [self.read(a), self.read(b)]
            }
            _ => [self.read(place), self.program.constant(0.0)],
        }
    }

    /// Adds an operation that may compute `roots` exactly, and so also reads their parameters.
    fn exact(
        &mut self,
        roots: &[u32],
        operands: &[Id],
        make: impl Fn(Operands) -> Operation,
    ) -> Id {
        let places = self.recording.ancestors(roots);
        let steps = &self.recording.tape.steps;
        let parameters =
            places.iter().filter(|&&k| matches!(steps[k as usize], Step::Parameter(_)));
        let parameters = parameters.map(|place| self.language[place].value);
        let id = self.program.add(make(operands.iter().copied().chain(parameters).collect()));
        self.program.exact_places.insert(id, places);
        id
    }

    /// The operation that marks where a guard fails, unless it passes at every point.
    fn guard(&mut self, number: usize) -> Option<Id> {
        let tape = &self.recording.tape;
        let sides = tape.guards[number].sides;
        let [a, b] = sides.map(|side| self.rounded(side));
        if a.range.is_below(b.range) || b.range.is_below(a.range) {
            return None;
        }
        let is_decimal = |&side: &u32| match &tape.steps[side as usize] {
            Step::Constant(value) => value.is_rational() && Value::decimal(value).is_some(),
            step => matches!(step, Step::Parameter(_)),
        };
        // Floats order the decimals that they print as, so those never tie falsely.
        let tie = match sides.iter().all(is_decimal) {
            true => self.program.constant(0.0),
            false => self.program.linear([(TIE, a.error), (TIE, b.error)]),
        };
        Some(self.exact(&sides, &[a.value, b.value, tie], |all| Operation::Guard(number, all)))
    }

    /// Not 0 where a result is not finite, a fault has weight, or underflow may matter.
    fn alarm(&mut self, places: &[u32]) -> Id {
        let recording = self.recording;
        // Infinity and NaN are the numbers whose product with 0 is not 0.
        let results =
            recording.numbers.iter().chain(recording.divisors.iter().map(|(mass, _)| mass));
        let results: Vec<_> = results.filter(|&&place| !self.range(place).is_finite()).collect();
        let results: Vec<_> = results.into_iter().map(|&place| (0.0, self.read(place))).collect();
        let mut alarms = vec![self.program.linear(results)];
        for &(_, weight) in &recording.faults {
            let weight = self.read(weight);
            alarms.push(self.program.add(Operation::Unary(Function::Abs, weight)));
        }
        if let Some(has_small_input) = self.has_small_input(places) {
            let has_small_weight = self.has_small_weight(places);
            let both = Operation::Binary(Operator::Multiply, has_small_input, has_small_weight);
            alarms.push(self.program.add(both));
        }
        self.program.sum(alarms)
    }

    /// Not 0 where an input is so small that some step may underflow. None if that is nowhere.
    fn has_small_input(&mut self, places: &[u32]) -> Option<Id> {
        let least = underflow::least_safe_input(self.recording, places);
        if least > 1.0 {
            return Some(self.program.constant(1.0));
        }
        let mut flags = Vec::new();
        for place in std::mem::take(&mut self.inputs) {
            let range = self.language[&place].range;
            if !(range.is_sound() && range.least() > 2.0 * least) {
                let (input, least) = (self.read(place), self.program.constant(least));
                flags.push(self.program.add(Operation::IsBelow(input, least, false)));
            }
        }
        (!flags.is_empty()).then(|| self.program.sum(flags))
    }

    /// Not 0 where a result comes from so little weight that what has underflowed may matter.
    /// In terms of probability that is never above 10⁻³⁰⁰, but a large value may multiply it.
    fn has_small_weight(&mut self, places: &[u32]) -> Id {
        let recording = self.recording;
        let constants = places.iter().filter_map(|&place| self.constant_at(place));
        let largest = constants.fold(HUGE, |largest, x| largest.max(x.to_f64().abs()));
        let mut mass = self.program.constant(1.0);
        for &(divisor, scale) in &recording.divisors {
            let divisor = self.read(divisor);
            let own = self.program.linear([(scale.to_f64(), divisor)]);
            mass = self.program.add(Operation::Binary(Operator::Min, mass, own));
        }
        let safe = self.program.constant(SAFE_WEIGHT * (largest / HUGE));
        let least = self.program.add(Operation::Binary(Operator::Divide, safe, mass));
        let mut flags = vec![self.program.add(Operation::IsBelow(mass, safe, true))];
        for &place in recording.numbers.iter().chain(recording.faults.iter().map(|(_, w)| w)) {
            if self.constant_at(place).is_none() {
                let result = self.read(place);
                flags.push(self.program.add(Operation::IsBelow(result, least, true)));
            }
        }
        self.program.sum(flags)
    }
}
