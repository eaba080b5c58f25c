//! A recording as operations on lanes of floats, each placed where it runs least often.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::recording::Recording;
use crate::value::symbolic::Step;
use crate::value::{Function, Operator};

/// Floats cannot order two numbers this close, relative to the sizes that they came from.
const TIE: f64 = 1e-13;

/// A number this small, relative to the sizes that it came from, has lost too many digits.
const CANCELLED: f64 = 1e-4;

/// An operation's place in its program.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A float's bits.
    Constant(u64),
    Parameter(usize),
    Binary(Operator, Id, Id),
    Unary(Function, Id),
    /// A sum of multiples, added from the left. Each coefficient is a float's bits.
    Linear(Vec<(u64, Id)>),
    /// 0 where the guard of this number passes, and otherwise a number that is its own.
    /// Its operands are the two sides, the gap that floats cannot resolve, and the parameters.
    Guard(usize, SmallVec<[Id; 4]>),
    /// 0 where the first is above the second, and otherwise 1.
    NotAbove(Id, Id),
}

impl Operation {
    pub fn operands(&self) -> SmallVec<[Id; 4]> {
        match self {
            Self::Constant(_) | Self::Parameter(_) => smallvec![],
            &Self::Binary(_, a, b) | &Self::NotAbove(a, b) => smallvec![a, b],
            &Self::Unary(_, a) => smallvec![a],
            Self::Linear(terms) => terms.iter().map(|&(_, term)| term).collect(),
            Self::Guard(_, operands) => operands.clone(),
        }
    }
}

/// Which parameters an operation depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dependence {
    None,
    One(usize),
    Several,
}

#[derive(Default)]
pub struct Program {
    pub operations: IndexSet<Operation, FxBuildHasher>,
    pub dependence: Vec<Dependence>,
    pub outputs: Vec<Id>,
    /// 0 where every guard passes. Points with the same sum fail the same guards.
    pub signature: Id,
    /// 0 where the outputs can be trusted.
    pub alarm: Id,
    /// Each guard's ancestors on the tape.
    pub guard_places: Vec<Vec<u32>>,
}

impl Program {
    /// `largest` bounds the size of each parameter.
    pub fn new(recording: &Recording, largest: &[f64]) -> Self {
        let (tape, ill_conditioned) = (&recording.tape, ill_conditioned(recording, largest));
        let checked = || {
            recording
                .divisors
                .iter()
                .chain(&ill_conditioned)
                .copied()
                .chain(tape.guards.iter().flat_map(|guard| guard.sides))
        };
        let roots = || {
            recording
                .outputs
                .iter()
                .chain(&recording.numbers)
                .chain(recording.faults.iter().map(|(_, weight)| weight))
                .copied()
                .chain(checked())
        };
        let places = recording.ancestors(roots());
        let mut uses = vec![0; tape.steps.len()];
        places
            .iter()
            .flat_map(|&place| tape.steps[place as usize].operands())
            .chain(roots())
            .for_each(|place| uses[place as usize] += 1);

        let (mut this, mut ids) = (Self::default(), vec![0; tape.steps.len()]);
        for &place in &places {
            let id = |operand: u32| ids[operand as usize];
            let operation = match tape.steps[place as usize] {
                Step::Constant(ref value) => {
                    Operation::Constant(value.wide().unwrap_or_default().to_f64().to_bits())
                }
                Step::Parameter(number) => Operation::Parameter(number),
                Step::Unary(function, a) => Operation::Unary(function, id(a)),
                Step::Binary(operator, a, b) => {
                    this.fused(operator, [a, b].map(|k| (id(k), uses[k as usize] == 1)))
                }
            };
            ids[place as usize] = this.add(operation);
        }
        let id = |place: &u32| ids[*place as usize];
        this.outputs = recording.outputs.iter().map(id).collect();

        let mut sizes = FxHashMap::default();
        for place in recording.ancestors(checked()) {
            let size = this.size(&tape.steps[place as usize], id(&place), |operand| {
                (id(&operand), sizes[&operand])
            });
            sizes.insert(place, size);
        }
        let mut failures = Vec::new();
        for (number, guard) in tape.guards.iter().enumerate() {
            let is_decimal = |&side: &u32| match &tape.steps[side as usize] {
                Step::Constant(value) => value.is_rational() && value.decimal().is_some(),
                step => matches!(step, Step::Parameter(_)),
            };
            // Floats order the decimals that they print as, so those never tie falsely.
            let tie = match guard.sides.iter().all(is_decimal) {
                true => this.constant(-1.0),
                false => this.linear(guard.sides.iter().map(|side| (TIE, sizes[side]))),
            };
            let places = recording.ancestors(guard.sides);
            let parameters = places
                .iter()
                .filter(|&&place| matches!(tape.steps[place as usize], Step::Parameter(_)))
                .map(id);
            let operands = guard.sides.iter().map(id).chain([tie]).chain(parameters).collect();
            failures.push(this.add(Operation::Guard(number, operands)));
            this.guard_places.push(places);
        }
        this.signature = this.sum(failures);

        // Infinity and NaN are the numbers whose product with 0 is not 0.
        let mut alarms =
            vec![this.linear(recording.numbers.iter().map(|number| (0.0, id(number))))];
        for divisor in &recording.divisors {
            let tiny = this.constant(1e-250);
            let least = this.linear([(1.0, tiny), (CANCELLED, sizes[divisor])].into_iter());
            alarms.push(this.add(Operation::NotAbove(id(divisor), least)));
        }
        for place in &ill_conditioned {
            let (one, own) =
                (this.constant(1.0), this.add(Operation::Unary(Function::Abs, id(place))));
            let (scale, error) = (
                this.add(Operation::Binary(Operator::Max, one, own)),
                this.linear([(CANCELLED, sizes[place])].into_iter()),
            );
            alarms.push(this.add(Operation::NotAbove(scale, error)));
        }
        alarms.extend(
            recording
                .faults
                .iter()
                .map(|(_, weight)| this.add(Operation::Unary(Function::Abs, id(weight))))
                .collect::<Vec<_>>(),
        );
        this.alarm = this.sum(alarms);
        this
    }

    fn add(&mut self, operation: Operation) -> Id {
        let own = if let Operation::Parameter(number) = operation {
            Dependence::One(number)
        } else {
            Dependence::None
        };
        let dependence = operation
            .operands()
            .into_iter()
            .fold(own, |dependence, operand| joined(dependence, self.dependence[operand]));
        let (id, new) = self.operations.insert_full(operation);
        if new {
            self.dependence.push(dependence);
        }
        id
    }

    fn constant(&mut self, x: f64) -> Id {
        self.add(Operation::Constant(x.to_bits()))
    }

    fn linear(&mut self, terms: impl Iterator<Item = (f64, Id)>) -> Id {
        let terms: Vec<_> =
            terms.map(|(coefficient, term)| (coefficient.to_bits(), term)).collect();
        if terms.is_empty() { self.constant(0.0) } else { self.add(Operation::Linear(terms)) }
    }

    /// A sum in which the terms of each dependence are added first, and so hoisted together.
    fn sum(&mut self, mut terms: Vec<Id>) -> Id {
        terms.sort_by_key(|&term| self.dependence[term]);
        let groups: Vec<Vec<_>> = terms
            .chunk_by(|&a, &b| self.dependence[a] == self.dependence[b])
            .map(<[_]>::to_vec)
            .collect();
        let sums: Vec<_> = groups
            .into_iter()
            .map(|group| self.linear(group.into_iter().map(|term| (1.0, term))))
            .collect();
        self.linear(sums.into_iter().map(|sum| (1.0, sum)))
    }

    /// A binary step, as part of a linear sum where that rounds just as the separate steps
    /// would. Each operand says whether nothing else reads it.
    fn fused(&self, operator: Operator, [(a, only_a), (b, only_b)]: [(Id, bool); 2]) -> Operation {
        let one = 1f64.to_bits();
        let dependence = joined(self.dependence[a], self.dependence[b]);
        match (operator, &self.operations[a], &self.operations[b]) {
            (Operator::Multiply, &Operation::Constant(x), _) => Operation::Linear(vec![(x, b)]),
            (Operator::Multiply, _, &Operation::Constant(x)) => Operation::Linear(vec![(x, a)]),
            (Operator::Add, left, right) => {
                let mut terms = match left {
                    Operation::Linear(terms)
                        if only_a
                            && terms.len() < 32
                            && (self.dependence[a] == dependence || terms.len() == 1) =>
                    {
                        terms.clone()
                    }
                    _ => vec![(one, a)],
                };
                terms.push(match right {
                    Operation::Linear(term) if only_b && term.len() == 1 => term[0],
                    _ => (one, b),
                });
                Operation::Linear(terms)
            }
            _ => Operation::Binary(operator, a, b),
        }
    }

    /// A bound on a step's rounding error, in units of a float's precision, to first order.
    /// `operand` gives an operand and its own bound.
    fn size(&mut self, step: &Step, id: Id, operand: impl Fn(u32) -> (Id, Id)) -> Id {
        use Operator::{Add, Divide, Multiply};
        let own = self.add(Operation::Unary(Function::Abs, id));
        let mut abs = |id| self.add(Operation::Unary(Function::Abs, id));
        let operands: SmallVec<[_; 2]> =
            step.operands().map(&operand).map(|(id, size)| (abs(id), size)).collect();
        let log = matches!(step, Step::Binary(Operator::Power, ..)).then(|| {
            let tiny = self.constant(1e-100);
            let base = self.add(Operation::Binary(Operator::Max, operands[0].0, tiny));
            let log = self.add(Operation::Unary(Function::Log, base));
            (base, self.add(Operation::Unary(Function::Abs, log)))
        });
        let one = self.constant(1.0);
        let mut op = |operator, a, b| self.add(Operation::Binary(operator, a, b));
        let inherited = match (step, &operands[..], log) {
            (Step::Binary(Multiply, ..), &[(a, da), (b, db)], _) => {
                [op(Multiply, da, b), op(Multiply, db, a)]
            }
            (Step::Binary(Divide, ..), &[(_, da), (b, db)], _) => {
                let scaled = op(Multiply, db, own);
                [op(Divide, da, b), op(Divide, scaled, b)]
            }
            (_, &[(_, da), (b, db)], Some((a, log))) => {
                // Not `own`, which is 0 where the base has cancelled to 0.
                let power = op(Operator::Power, a, b);
                let (relative, by_base, by_exponent) =
                    (op(Divide, da, a), op(Multiply, power, b), op(Multiply, own, log));
                [op(Multiply, relative, by_base), op(Multiply, db, by_exponent)]
            }
            (_, &[(_, da), (_, db)], _) => [da, db],
            (Step::Unary(Function::Log, _), &[(a, da)], _) => [op(Divide, da, a), own],
            (Step::Unary(Function::Abs, _), &[(_, da)], _) => return da,
            (Step::Unary(Function::Logistic, _), &[(_, da)], _) => {
                let rest = op(Operator::Subtract, one, own);
                let slope = op(Multiply, own, rest);
                [op(Multiply, da, slope), own]
            }
            (Step::Unary(Function::NormalCdf, _), &[(a, da)], _) => {
                // The density is at most 1 + |a| times the distribution function.
                let steepness = op(Add, one, a);
                let slope = op(Multiply, own, steepness);
                [op(Multiply, da, slope), own]
            }
            (_, &[(_, da)], _) => [op(Multiply, da, own), own],
            _ => return own,
        };
        let inherited = op(Add, inherited[0], inherited[1]);
        op(Add, inherited, own)
    }
}

/// The values of the language that the outputs use, and whose rounding error may be large at
/// some point. The bounds are above those of [`Program::size`], so a point gets the same bits
/// among any others.
fn ill_conditioned(recording: &Recording, largest: &[f64]) -> Vec<u32> {
    let tape = &recording.tape;
    let (mut bounds, mut used) = (FxHashMap::<u32, [f64; 2]>::default(), recording.numbers.clone());
    for place in recording.ancestors(recording.numbers.iter().copied()) {
        let step = &tape.steps[place as usize];
        let operands: SmallVec<[_; 2]> =
            step.operands().filter_map(|operand| bounds.get(&operand).copied()).collect();
        let [size, inherited] = match (step, &operands[..]) {
            (Step::Constant(value), _) => [value.wide().unwrap_or_default().to_f64().abs(), 0.0],
            _ if !tape.is_in_language(place) => {
                used.extend(step.operands());
                continue;
            }
            (&Step::Parameter(number), _) => [largest[number], 0.0],
            (Step::Binary(Operator::Multiply, ..), &[[a, da], [b, db]]) => [a * b, da * b + db * a],
            (Step::Binary(Operator::Divide, _, by), &[[a, da], [b, _]])
                if matches!(tape.steps[*by as usize], Step::Constant(_)) =>
            {
                [a / b, (da + a) / b]
            }
            (
                Step::Binary(Operator::Divide | Operator::Power, ..)
                | Step::Unary(Function::Log, _),
                _,
            ) => [f64::MAX; 2],
            (_, &[[a, da], [b, db]]) => [a + b, da + db],
            (Step::Unary(Function::Logistic, _), &[[_, da]]) => [1.0, da + 1.0],
            (Step::Unary(Function::NormalCdf, _), &[[a, da]]) => [1.0, da * (1.0 + a) + 1.0],
            (Step::Unary(Function::Exp, _), &[[a, da]]) => [a.exp(), (da + 1.0) * a.exp()],
            (_, operands) => operands.first().copied().unwrap_or_default(),
        };
        bounds.insert(place, [size, size + inherited]);
    }
    let is_sure = |&[_, error]: &[f64; 2]| 2.0 * CANCELLED * error < 1.0;
    used.retain(|&place| tape.is_in_language(place) && !bounds.get(&place).is_some_and(is_sure));
    used.sort_unstable();
    used.dedup();
    used
}

fn joined(a: Dependence, b: Dependence) -> Dependence {
    if a == b || a.min(b) == Dependence::None { a.max(b) } else { Dependence::Several }
}
