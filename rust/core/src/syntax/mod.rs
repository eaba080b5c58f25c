//! The model language: one syntax, Python's, for equations, queries and evidence.

mod calls;
mod containers;
mod families;
mod lexer;
mod orders;
mod parser;
mod spelling;
mod tabulated;
mod terms;
mod worlds;

use std::ops::{Index, Range};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;
use typed_index_collections::TiVec;

pub(crate) use orders::Orders;
pub use spelling::quote_name;
pub use tabulated::{Returned, Tabulated};
pub use terms::{Expectation, Part};
pub(crate) use worlds::Outer;

pub(crate) use crate::stack::deeper;

use crate::error::{Class, Error, Result};
use crate::index::typed_index;
use crate::literal::Literal;
use crate::runtime::Monitor;
use crate::value::{Comparison, Family, Function, Operator, Value};

typed_index! {
    /// A variable of a model, exogenous or endogenous, by its place in the order written.
    pub struct VarId, "v"
}

typed_index! {
    /// An expression's place in its formula. Its operands come before it.
    pub(crate) struct ExprId, "e"
}

/// The bytes of the text that an expression covers.
pub(crate) type Span = Range<usize>;

/// One key of a look-up: a value, or a tuple of them.
pub(crate) type Key = SmallVec<[Value; 3]>;

/// A key as users write it: a tuple only where it has several parts.
pub(crate) fn key_literal(key: &[Value]) -> Literal {
    if let [one] = key { one.into() } else { key.iter().collect() }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symbol {
    Variable(VarId),
    Parameter(usize),
    Switch(usize),
}

/// How a name is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    /// As `Y` in `Y(X=1)`.
    InWorld,
    /// As `X` in `Y(X=1)`.
    Set,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Literal(Value),
    Name(Symbol),
    /// A variable in the world where others are set.
    World(VarId, Vec<Intervention>),
    Call(Function, ExprId),
    /// Operators applied from the left. A long sum is flat, so it needs no deep stack.
    Chain(ExprId, Vec<(Operator, ExprId)>),
    Compare(Comparison, ExprId, ExprId),
    /// Whether a value is one of some literals.
    Among(ExprId, FxHashSet<Value>),
    /// `and` where the flag is set, and otherwise `or`.
    Logic(bool, Vec<ExprId>),
    /// Conditions with their results, and the result where none holds.
    Cases(Vec<(ExprId, ExprId)>, ExprId),
    Lookup(Box<Lookup>),
    /// A draw, with the number of its noise within the formula.
    Draw(usize, Draw),
    /// A list, tuple or set. It stands only inside the forms above while they are parsed.
    List(Vec<ExprId>),
    /// Likewise a dictionary.
    Dict(Vec<(ExprId, ExprId)>),
    /// Likewise `range`, with its start, stop and step.
    Range([ExprId; 3]),
}

/// `X=e` or `X := e`, in the brackets of a world.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Intervention {
    pub var: VarId,
    pub to: ExprId,
    /// With `:=`, the expression is a mechanism: it replaces the variable's equation, and so is read
    /// in the new world. With `=`, it is read outside the brackets.
    pub is_mechanism: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    pub index: Vec<ExprId>,
    pub keys: IndexSet<Key, FxBuildHasher>,
    pub entries: Vec<ExprId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Draw {
    Bernoulli(ExprId),
    /// Values with their probabilities.
    Categorical(Vec<(ExprId, ExprId)>),
    Range([ExprId; 3]),
    /// One of the usual families, with its arguments.
    Family(Family, Vec<ExprId>),
    /// From the distribution of the first expression, among the units that agree on the others.
    Resample(Vec<ExprId>),
}

impl Expr {
    /// The expressions whose values this one hands on unchanged, if it is a choice among some.
    pub fn choices(&self) -> Vec<ExprId> {
        match self {
            Self::Cases(arms, last) => arms.iter().map(|arm| arm.1).chain([*last]).collect(),
            Self::Lookup(lookup) => lookup.entries.clone(),
            Self::Draw(_, Draw::Categorical(pairs)) => pairs.iter().map(|pair| pair.0).collect(),
            Self::Draw(_, Draw::Resample(arguments)) => vec![arguments[0]],
            _ => Vec::new(),
        }
    }

    /// The expressions that this one reads.
    pub fn operands(&self) -> Vec<ExprId> {
        let flat = |pairs: &[(ExprId, ExprId)]| pairs.iter().flat_map(|&(a, b)| [a, b]).collect();
        match self {
            Self::Literal(_) | Self::Name(_) => Vec::new(),
            Self::World(_, settings) => settings.iter().map(|setting| setting.to).collect(),
            &Self::Call(_, a) | &Self::Among(a, _) | &Self::Draw(_, Draw::Bernoulli(a)) => vec![a],
            Self::Chain(first, rest) => rest.iter().map(|&(_, b)| b).chain([*first]).collect(),
            &Self::Compare(_, a, b) => vec![a, b],
            Self::Logic(_, items)
            | Self::List(items)
            | Self::Draw(_, Draw::Family(_, items) | Draw::Resample(items)) => items.clone(),
            Self::Cases(arms, otherwise) => [flat(arms), vec![*otherwise]].concat(),
            Self::Lookup(lookup) => [&lookup.index[..], &lookup.entries].concat(),
            Self::Dict(pairs) | Self::Draw(_, Draw::Categorical(pairs)) => flat(pairs),
            Self::Range(ends) | Self::Draw(_, Draw::Range(ends)) => ends.to_vec(),
        }
    }
}

/// A parsed text, with its names resolved.
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    /// Empty for a function's results.
    pub text: Arc<str>,
    pub exprs: TiVec<ExprId, (Expr, Span)>,
    pub root: ExprId,
    /// Whether an expression may be an operand of several, as the middle of `a < b < c` is.
    pub shares: bool,
    /// Whether it stands in `any_mechanism(...)`, and so gives only a distribution.
    pub any_mechanism: bool,
}

/// Whether a text is an equation, or a query, which may name worlds and draws only in those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Equation,
    Query,
}

impl Mode {
    /// Where a fault in such a text is laid.
    fn class(self) -> Class {
        match self {
            Self::Equation => Class::Model,
            Self::Query => Class::Query,
        }
    }
}

/// Says what a name stands for, or why it cannot be used so.
pub(crate) type Resolver<'a> = dyn FnMut(&str, Use) -> Result<Symbol> + 'a;

impl Formula {
    pub fn parse(text: &str, mode: Mode, resolve: &mut Resolver) -> Result<Self> {
        Self::parse_ordered(text, mode, resolve, &Orders::default())
    }

    /// An equation, which may be long enough to need interrupting.
    pub fn parse_equation(text: &str, resolve: &mut Resolver, monitor: &Monitor) -> Result<Self> {
        let orders = Orders::default();
        let mut parser = parser::Parser::new(text, Mode::Equation, resolve, &orders);
        parser.monitor = Some(monitor);
        parser.formula()
    }

    /// As `parse`, where some variables take labels that have an order.
    pub fn parse_ordered(
        text: &str,
        mode: Mode,
        resolve: &mut Resolver,
        orders: &Orders,
    ) -> Result<Self> {
        parser::Parser::new(text, mode, resolve, orders).formula()
    }

    /// A refusal that points at `expr`.
    pub fn point(&self, expr: ExprId, error: impl Into<Error>) -> Error {
        match self.is_tabulated() {
            true => error.into(),
            false => error.into().pointing(self.text.clone(), self.exprs[expr].1.clone()),
        }
    }

    pub fn draws(&self) -> bool {
        self.exprs.iter().any(|(expr, _)| matches!(expr, Expr::Draw(..)))
    }

    pub fn resamples(&self) -> bool {
        self.exprs.iter().any(|(expr, _)| matches!(expr, Expr::Draw(_, Draw::Resample(_))))
    }

    /// The variables that the formula reads, with repeats.
    pub fn variables(&self) -> impl Iterator<Item = VarId> {
        self.exprs.iter().filter_map(|(expr, _)| match *expr {
            Expr::Name(Symbol::Variable(var)) | Expr::World(var, _) => Some(var),
            _ => None,
        })
    }
}

impl Index<ExprId> for Formula {
    type Output = Expr;
    fn index(&self, expr: ExprId) -> &Expr {
        &self.exprs[expr].0
    }
}

/// The distinct names that a query's text reads or sets, in order of appearance.
pub fn names_in(text: &str) -> Result<Vec<String>> {
    let mut names = IndexSet::<String, FxBuildHasher>::default();
    let mut note = |name: &str, _| Ok(Symbol::Variable(names.insert_full(name.into()).0.into()));
    Formula::parse(text, Mode::Query, &mut note)?;
    Ok(names.into_iter().collect())
}
