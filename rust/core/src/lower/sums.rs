//! Sums, kept in parts for as long as possible: a mean needs only the parts' means, and a
//! threshold on a long sum needs no list of its values.

use dashu_base::Gcd;
use dashu_int::UBig;
use dashu_ratio::RBig;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::term::union;
use super::{Held, Lowering, Place, Site, Term};
use crate::error::{Kind, Result};
use crate::graph::{Node, Scope, Sum};
use crate::limits;
use crate::syntax::{Expr, ExprId, Symbol, deeper};
use crate::value::{Comparison, Operator, Value};

/// A sum with at most this many settings is simply a table.
const TABULATED: usize = 256;

/// A sum of rational parts, as `base + unit × (a total of whole addends)`.
struct Integral {
    inputs: Scope,
    addends: Vec<Vec<u128>>,
    base: RBig,
    unit: RBig,
}

impl Integral {
    fn most(&self) -> u128 {
        self.addends.iter().filter_map(|addends| addends.iter().max()).sum()
    }
}

impl Lowering<'_> {
    /// Terms that add up to the expression.
    pub fn parts(&mut self, site: &mut Site, expr: ExprId) -> Result<Vec<Term>> {
        let (place, formula) = (site.at(expr), site.formula);
        let Expr::Chain(first, rest) = &formula[expr] else {
            return Ok(match self.held(site, expr)? {
                Held::Whole(term) => vec![term],
                Held::Parts(parts) => parts.to_vec(),
            });
        };
        let mut parts = deeper(|| self.parts(site, *first))?;
        if let ([one], Operator::Add | Operator::Subtract) = (&mut parts[..], rest[0].0) {
            *one = self.signed(one.clone(), Operator::Add, site.at(*first))?;
        }
        for &(operator, operand) in rest {
            let right = deeper(|| self.parts(site, operand))?;
            parts = self.operate(parts, operator, right, place)?;
        }
        Ok(parts)
    }

    /// An expression's term, unless it is a variable that is kept in parts.
    pub(super) fn held(&mut self, site: &mut Site, expr: ExprId) -> Result<Held> {
        match &site.formula[expr] {
            &Expr::Name(Symbol::Variable(var)) => self.hold(var, site.world),
            Expr::World(var, settings) => {
                let world = deeper(|| self.world_of(site, settings))?;
                self.hold(*var, world)
            }
            _ => self.term(site, expr).map(Held::Whole),
        }
    }

    /// The term added to 0 or subtracted from it, in which a string is a fault.
    pub(super) fn signed(&mut self, term: Term, sign: Operator, place: Place) -> Result<Term> {
        if sign == Operator::Add && term.values.iter().all(|value| value.text().is_none()) {
            return Ok(term);
        }
        self.combine([term], place, |[x]| sign.apply(&Value::ZERO, x))
    }

    fn operate(
        &mut self,
        mut left: Vec<Term>,
        operator: Operator,
        mut right: Vec<Term>,
        place: Place,
    ) -> Result<Vec<Term>> {
        if matches!(operator, Operator::Add | Operator::Subtract) {
            for part in right {
                left.push(self.signed(part, operator, place)?);
            }
            return Ok(left);
        }
        let is_scalar = |parts: &[Term]| {
            parts.iter().all(|part| part.constant().is_some_and(|value| value.text().is_none()))
        };
        if operator == Operator::Multiply && is_scalar(&left) && !is_scalar(&right) {
            std::mem::swap(&mut left, &mut right);
        }
        let distributes =
            matches!(operator, Operator::Multiply | Operator::Divide) && is_scalar(&right);
        // Constants alone are added first, so that `0.3 * (1 - p)` keeps its factor `1 - p`.
        if left.len() > 1 && (!distributes || union(&left).is_empty()) {
            left = vec![self.total(left, place)?];
        }
        let right = self.total(right, place)?;
        for part in &mut left {
            let operands = [std::mem::replace(part, Value::ZERO.into()), right.clone()];
            *part = self.combine(operands, place, |[a, b]| operator.apply(a, b))?;
        }
        Ok(left)
    }

    /// Adds up the parts that have the same scope.
    pub(super) fn merge_alike(&mut self, parts: Vec<Term>, place: Place) -> Result<Vec<Term>> {
        if parts.len() <= 1 {
            return Ok(parts);
        }
        let mut merged = IndexMap::<Scope, Term, FxBuildHasher>::default();
        for part in parts {
            match merged.get_mut(&part.scope) {
                Some(sum) => *sum = self.add(sum.clone(), part, place)?,
                None => drop(merged.insert(part.scope.clone(), part)),
            }
        }
        Ok(merged.into_values().collect())
    }

    fn add(&mut self, a: Term, b: Term, place: Place) -> Result<Term> {
        self.combine([a, b], place, |[a, b]| Operator::Add.apply(a, b))
    }

    /// A sum has ways of its own to stay small, so it is lifted only for little more than its
    /// largest part costs.
    fn lift_parts(&mut self, parts: &mut [Term]) {
        let largest = parts.iter().map(|part| part.values.len()).max().unwrap_or(0);
        if largest > TABULATED {
            self.lift(parts, 16 * largest);
        }
    }

    fn is_small(&self, parts: &[Term]) -> bool {
        let largest = parts.iter().map(|part| part.values.len()).fold(TABULATED, usize::max);
        self.graph.cells(&union(parts)) <= largest
    }

    /// The sum of parts, as one term.
    pub(super) fn total(&mut self, parts: Vec<Term>, place: Place) -> Result<Term> {
        self.total_within(parts, limits::TABLE, place)?
            .ok_or_else(|| self.locate(place, Kind::SumTooLarge))
    }

    /// The sum of parts, unless it has more than `most` values.
    fn total_within(
        &mut self,
        mut parts: Vec<Term>,
        most: usize,
        place: Place,
    ) -> Result<Option<Term>> {
        if parts.len() == 1 {
            return Ok(parts.pop());
        }
        self.lift_parts(&mut parts);
        if self.is_small(&parts) {
            let mut parts = parts.into_iter();
            let first = parts.next().unwrap_or(Value::ZERO.into());
            let add = |sum, part| {
                let pair = [sum, part];
                let aligned = self.align(&pair, place)?;
                self.tabulate(&aligned, place, |cell| {
                    Operator::Add.apply(aligned.value(0, cell), aligned.value(1, cell))
                })
            };
            return parts.try_fold(first, add).map(Some);
        }
        let (mut rational, rest): (Vec<_>, Vec<_>) =
            self.merge_alike(parts, place)?.into_iter().partition(is_rational);
        if let Some(integral) =
            self.integral(&rational).filter(|integral| integral.inputs.len() > 1)
        {
            let Some(totals) = self.totals(&integral, most)? else { return Ok(None) };
            self.spend(totals.len(), place)?;
            let value = |&total: &u128| {
                Value::unbounded(&integral.base + &integral.unit * UBig::from(total))
            };
            let values = totals.iter().map(value).collect();
            let sum = Sum {
                inputs: integral.inputs,
                addends: integral.addends,
                cuts: totals[1..].to_vec(),
            };
            rational = vec![Term::of_node(self.graph.add(Node::Sum(sum), totals.len()), values)];
        }
        let mut sum = Term::from(Value::ZERO);
        for part in rational.into_iter().chain(rest) {
            if sum.values.len().saturating_mul(part.values.len()) > most {
                sum = self.settle(&sum);
            }
            if self.graph.cells(&union([&sum, &part])) > most.max(part.values.len())
                && most < limits::TABLE
            {
                return Ok(None);
            }
            sum = self.add(sum, part, place)?;
        }
        Ok(Some(sum))
    }

    /// None if a part is not rational, or if the totals would not fit in 127 bits.
    fn integral(&mut self, parts: &[Term]) -> Option<Integral> {
        let (mut inputs, mut rises, mut base) = (Scope::new(), Vec::new(), RBig::ZERO);
        let (mut numerator, mut denominator) = (UBig::ZERO, UBig::ONE);
        for part in parts {
            let part = if part.scope.len() > 1 { &self.settle(part) } else { part };
            let values: Vec<_> = part.values.iter().map(Value::exact).collect::<Option<_>>()?;
            let least = values.iter().min()?.clone();
            let rise: Vec<_> = values.into_iter().map(|value| value - &least).collect();
            base += least;
            for step in rise.iter().filter(|step| !step.is_zero()) {
                numerator = numerator.gcd(step.numerator());
                denominator =
                    &denominator / (&denominator).gcd(step.denominator()) * step.denominator();
            }
            if rise.iter().any(|step| !step.is_zero()) {
                inputs.push(part.node());
                rises.push(rise);
            }
        }
        let unit = RBig::from_parts(numerator.max(UBig::ONE).into(), denominator);
        let most = u128::MAX / 2 / (parts.len() as u128 + 1);
        let whole =
            |step: &RBig| u128::try_from((step / &unit).numerator()).ok().filter(|&n| n <= most);
        let addends =
            rises.iter().map(|rise| rise.iter().map(whole).collect()).collect::<Option<_>>()?;
        Some(Integral { inputs, addends, base, unit })
    }

    /// The totals that can occur, rising, unless there are more than `most`.
    fn totals(&self, integral: &Integral, most: usize) -> Result<Option<Vec<u128>>> {
        // Runs of consecutive totals, so that a sum of many coins costs one step a coin.
        let mut runs = vec![(0, 0)];
        for addends in &integral.addends {
            let mut next: Vec<(u128, u128)> = Vec::new();
            for batch in addends.chunks((limits::TABLE / runs.len()).max(1)) {
                self.monitor.check()?;
                next.extend(
                    batch.iter().flat_map(|add| {
                        runs.iter().map(move |(low, high)| (low + add, high + add))
                    }),
                );
                next.sort();
                next.dedup_by(|later, run| {
                    let joins = later.0 <= run.1 + 1;
                    run.1 = if joins { run.1.max(later.1) } else { run.1 };
                    joins
                });
                if next.iter().map(|(low, high)| high - low + 1).sum::<u128>() > most as u128 {
                    return Ok(None);
                }
            }
            runs = next;
        }
        Ok(Some(runs.into_iter().flat_map(|(low, high)| low..=high).collect()))
    }

    pub(super) fn compare(
        &mut self,
        site: &mut Site,
        comparison: Comparison,
        [a, b]: [ExprId; 2],
        place: Place,
    ) -> Result<Term> {
        let mut both = self.parts(site, a)?;
        let left = both.len();
        both.extend(self.parts(site, b)?);
        self.lift_parts(&mut both);
        let is_small = self.is_small(&both);
        let right = both.split_off(left);
        let sides = [both, right];
        let all = || sides.iter().flatten();
        let is_long = all().count() > 2
            || all().map(|part| part.values.len()).product::<usize>() > limits::LISTED;
        if is_long && all().all(is_rational) && !is_small {
            let difference =
                self.operate(sides[0].clone(), Operator::Subtract, sides[1].clone(), place)?;
            let difference = self.merge_alike(difference, place)?;
            if let Some(integral) = self.integral(&difference) {
                return Ok(self.threshold(integral, comparison));
            }
        }
        let [left, right] = sides;
        let sides = [self.total(left, place)?, self.total(right, place)?];
        self.combine(sides, place, |[a, b]| comparison.apply(a, b))
    }

    /// Whether a sum stands so to 0.
    fn threshold(&mut self, integral: Integral, comparison: Comparison) -> Term {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let (zero, end) = (-&integral.base / &integral.unit, integral.most() + 1);
        let clamp = |total: dashu_int::IBig| {
            u128::try_from(total.max(0.into())).map_or(end, |total| total.min(end))
        };
        let starts = [0, clamp(zero.ceil()), clamp(zero.floor() + 1), end];
        let (mut cuts, mut truths) = (Vec::new(), Vec::new());
        for (band, order) in starts.windows(2).zip([Less, Equal, Greater]) {
            let truth = Value::from(comparison.accepts(order));
            if band[0] < band[1] && truths.last() != Some(&truth) {
                cuts.push(band[0]);
                truths.push(truth);
            }
        }
        if let [always] = &truths[..] {
            return always.clone().into();
        }
        let sum =
            Sum { inputs: integral.inputs, addends: integral.addends, cuts: cuts.split_off(1) };
        Term::of_node(self.graph.add(Node::Sum(sum), truths.len()), truths.into_iter().collect())
    }

    /// A variable, from its formula.
    pub(super) fn equation(&mut self, site: &mut Site) -> Result<Held> {
        let root = site.formula.root;
        let parts = self.parts(site, root)?;
        let kept = (parts.len() > 1 && !parts.iter().any(Term::has_fault)).then(|| parts.clone());
        // A sum that takes in one too long to list is not worth trying to list.
        let is_unlisted =
            |var| matches!(self.held.get(&self.home(var, site.world)), Some(Held::Parts(_)));
        let most = if parts.len() > 8 && site.formula.variables().any(is_unlisted) {
            TABULATED
        } else {
            limits::LISTED
        };
        let Some(kept) = kept else {
            let term = self.total(parts, site.at(root))?;
            return Ok(Held::Whole(self.settle(&term)));
        };
        let (is_long, known) = (!self.is_small(&kept), self.graph.len());
        let Some(term) = self.total_within(parts, most, site.at(root))? else {
            return Ok(Held::Parts(self.unfolded(kept, site.at(root))?.into()));
        };
        let term = self.settle(&term);
        // Only a new node is sure not to be among its own parts.
        if is_long && term.node().index() >= known && term.values.iter().all(Value::is_rational) {
            self.summed.insert(term.node(), (term.values.clone(), kept.into()));
        }
        Ok(Held::Whole(term))
    }
}

fn is_rational(term: &Term) -> bool {
    term.values.iter().all(Value::is_rational)
}
