//! A program: operations on lanes of floats, each of which knows the parameters that it reads.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::rounding::Rule;
use crate::value::{Function, Operator};

/// The most parameters in a logistic that is computed from a factor for each, and the greatest
/// size of a factor's exponent. Their product then neither overflows nor underflows.
const FACTORS: usize = 3;
pub const FACTOR_EXPONENT: f64 = 150.0;

/// An operation's place in its program.
pub type Id = usize;

pub type Operands = SmallVec<[Id; 5]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A float's bits.
    Constant(u64),
    Parameter(usize),
    Binary(Operator, Id, Id),
    Unary(Function, Id),
    /// A sum of multiples, added from the left. Each coefficient is a float's bits.
    Linear(Vec<(u64, Id)>),
    /// exp(-c x) for a coefficient c, or NaN if the exponent is large.
    Factor(u64, Id),
    /// The logistic of a constant plus multiples of parameters, from these coefficients. Its
    /// operands are each multiple's factor, and then the parameters.
    Logistic(u64, Vec<u64>, Operands),
    /// The error of a value. The other operands are the two that it came from, each with its
    /// own error.
    Error(Rule, [Id; 5]),
    /// The value at a place on the tape, computed exactly where its float is not sound. Its
    /// operands are that float, its error, and the parameters that it reads.
    Refined(u32, Operands),
    /// 0 where the guard of this number passes, and otherwise a number that is its own.
    /// Its operands are the two sides, the gap that floats cannot resolve, and the parameters.
    Guard(usize, Operands),
    /// 1 where the first is smaller in size than the second, and otherwise 0. The flag says
    /// whether 0 counts as small.
    IsBelow(Id, Id, bool),
    /// Weighs the recording's enumeration under these probabilities.
    Weigh(Operands),
    /// One of the sums that such an operation found.
    Tally(u32, Id),
}

impl Operation {
    pub fn operands(&self) -> Operands {
        match self {
            Self::Constant(_) | Self::Parameter(_) => smallvec![],
            &Self::Binary(_, a, b) | &Self::IsBelow(a, b, _) => smallvec![a, b],
            &Self::Unary(_, a) | &Self::Factor(_, a) | &Self::Tally(_, a) => smallvec![a],
            Self::Linear(terms) => terms.iter().map(|&(_, term)| term).collect(),
            &Self::Error(_, operands) => operands.into(),
            Self::Logistic(.., all)
            | Self::Refined(_, all)
            | Self::Guard(_, all)
            | Self::Weigh(all) => all.clone(),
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

impl Dependence {
    fn with(self, other: Self) -> Self {
        if self == other || self.min(other) == Self::None { self.max(other) } else { Self::Several }
    }
}

#[derive(Default)]
pub struct Program {
    pub operations: IndexSet<Operation, FxBuildHasher>,
    pub dependence: Vec<Dependence>,
    /// Each output is the first less the second.
    pub outputs: Vec<[Id; 2]>,
    /// 0 where every guard passes. Points with the same sum fail the same guards.
    pub signature: Id,
    /// 0 where the outputs can be trusted.
    pub alarm: Id,
    /// For each operation that may compute exactly, the places on the tape that this takes.
    pub exact_places: FxHashMap<Id, Vec<u32>>,
}

impl Program {
    pub fn add(&mut self, operation: Operation) -> Id {
        let own = match operation {
            Operation::Parameter(number) => Dependence::One(number),
            _ => Dependence::None,
        };
        let operands = operation.operands().into_iter();
        let dependence = operands.fold(own, |all, operand| all.with(self.dependence[operand]));
        let (id, new) = self.operations.insert_full(operation);
        if new {
            self.dependence.push(dependence);
        }
        id
    }

    pub fn constant(&mut self, x: f64) -> Id {
        self.add(Operation::Constant(x.to_bits()))
    }

    pub fn linear(&mut self, terms: impl IntoIterator<Item = (f64, Id)>) -> Id {
        let terms: Vec<_> = terms.into_iter().map(|(factor, id)| (factor.to_bits(), id)).collect();
        if terms.is_empty() { self.constant(0.0) } else { self.add(Operation::Linear(terms)) }
    }

    /// A sum in which the terms of each dependence are added first, and so hoisted together.
    pub fn sum(&mut self, mut terms: Vec<Id>) -> Id {
        terms.sort_by_key(|&term| self.dependence[term]);
        let groups = terms.chunk_by(|&a, &b| self.dependence[a] == self.dependence[b]);
        let groups: Vec<_> = groups.collect();
        let sum = |group: &&[Id]| (1.0, self.linear(group.iter().map(|&term| (1.0, term))));
        let sums: Vec<_> = groups.iter().map(sum).collect();
        self.linear(sums)
    }

    /// A function of one value. The logistic of a sum over several parameters is taken from a
    /// product of exponentials, as each of those can be hoisted to its own axis.
    pub fn unary(&mut self, function: Function, argument: Id) -> Id {
        let (mut constant, mut terms) = (0.0, Vec::new());
        let is_factored = function == Function::Logistic
            && self.dependence[argument] == Dependence::Several
            && self.flatten(argument, 1.0, &mut constant, &mut terms, &mut 32)
            && terms.len() <= FACTORS
            && constant.abs() <= FACTOR_EXPONENT;
        if !is_factored {
            return self.add(Operation::Unary(function, argument));
        }
        let (coefficients, parameters): (Vec<_>, Vec<_>) = terms.iter().copied().unzip();
        let factors = terms.into_iter().map(|(bits, x)| self.add(Operation::Factor(bits, x)));
        let operands = factors.chain(parameters).collect();
        self.add(Operation::Logistic(constant.to_bits(), coefficients, operands))
    }

    /// Adds `scale` times a value to a constant and to multiples of parameters. False if it is
    /// no such sum, or takes more than so many `steps` to tell.
    fn flatten(
        &self,
        id: Id,
        scale: f64,
        constant: &mut f64,
        terms: &mut Vec<(u64, Id)>,
        steps: &mut usize,
    ) -> bool {
        let Some(fewer) = steps.checked_sub(1) else { return false };
        *steps = fewer;
        let mut part = |id, factor: f64| self.flatten(id, scale * factor, constant, terms, steps);
        match self.operations[id] {
            Operation::Linear(ref parts) => {
                return parts.iter().all(|&(bits, id)| part(id, f64::from_bits(bits)));
            }
            Operation::Binary(Operator::Subtract, a, b) => return part(a, 1.0) && part(b, -1.0),
            Operation::Constant(bits) => *constant += scale * f64::from_bits(bits),
            Operation::Parameter(_) => terms.push((scale.to_bits(), id)),
            _ => return false,
        }
        true
    }

    /// A binary step, as part of a linear sum where that rounds just as the separate steps
    /// would. Each operand says whether nothing else reads it.
    pub fn binary(
        &mut self,
        operator: Operator,
        [(a, only_a), (b, only_b)]: [(Id, bool); 2],
    ) -> Id {
        let one = 1f64.to_bits();
        let dependence = self.dependence[a].with(self.dependence[b]);
        let operation = match (operator, &self.operations[a], &self.operations[b]) {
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
        };
        self.add(operation)
    }
}
