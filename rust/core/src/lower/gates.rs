//! Long products as chains of Bernoulli draws, so that a noisy-OR costs one step a cause.
//!
//! A product of n factors can have 2ⁿ values. But a probability and a mean are both linear in each
//! factor. So a factor f can be replaced by a *gate*: a fresh draw that is 1 with probability f,
//! after scaling. The product of the gates is 0 or 1, and needs no large table. For
//! `bernoulli(1 - (1 - q₁A₁)(1 - q₂A₂)…)` the gates are the inhibitors of the noisy-OR (Pearl, 1988,
//! "Probabilistic Reasoning in Intelligent Systems", section 4.3.2).
//!
//! That keeps a draw's distribution. Its copies in several worlds must also keep their joint
//! distribution, which one shared noise fixes. With probabilities `a + C·Dₖ`, where only `Dₖ` differs
//! among the copies, some copies are all 1 with probability `a + C·min Dₖ`. This is linear in C too,
//! so the factors that all copies have in common can be gated, and no others. Which copies meet is
//! known only once the query is lowered. So all factors are gated at first, and the query is lowered
//! again if copies meet that differ in their gates.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::algebra::Cells;
use super::draws::BERNOULLI_VALUES;
use super::resample::Resampling;
use super::term::{Product, Unexpanded};
use super::{Lowering, Place, Term, Worlds};
use crate::error::Result;
use crate::graph::{Draw, NodeId, Noise, Rows, noise};
use crate::job::Job;
use crate::limits;
use crate::value::{Comparison, Function, Operator, Outcome, Value, bernoulli_row, general};

/// The products in a probability that are multiplied out, and not gated.
pub const IN_A_PROBABILITY: Cells = Cells { short: 1 << 16, long: 1 << 10 };

/// The same in a mean. There a gate is noise that the enumerator would otherwise not have to visit.
pub const IN_A_MEAN: Cells = Cells { short: limits::TABLE, long: 1 << 14 };

/// A draw's noise is numbered by its place in the text, so the gates' numbers count down.
const FIRST_GATE: usize = usize::MAX;

/// A gate's place among those made so far.
type Gate = usize;

/// For some draws, the only gates that they may still use.
pub type Restrictions = FxHashMap<Noise, FxHashSet<Gate>>;

#[derive(Default)]
pub struct Gates {
    /// Each gate, by the draw that it serves and the factor that it stands for.
    all: IndexSet<(Noise, Term), FxBuildHasher>,
    /// The draws that read gates.
    gated: FxHashMap<NodeId, Gated>,
    allowed: Restrictions,
}

/// A copy of a draw, whose probability is `offset` plus a product.
#[derive(PartialEq)]
struct Gated {
    offset: Term,
    gates: FxHashSet<Gate>,
}

impl Lowering<'_> {
    /// Lets long products be gated. The caller must then heed [`Self::clashes`], unless it reads
    /// one world only.
    pub fn allow_gates(&mut self) {
        self.gates.get_or_insert_default();
    }

    /// `bernoulli(p)` by gates. None unless p holds a long product, and is sure to lie in [0, 1].
    pub(super) fn gated_bernoulli(
        &mut self,
        noise: Noise,
        p: &Unexpanded,
        place: Place,
    ) -> Result<Option<Term>> {
        let ([product], Some(_)) = (&p.products[..], &self.gates) else { return Ok(None) };
        let (product, gates) = self.gate_product(noise, product.clone(), false, place)?;
        if gates.is_empty() {
            return Ok(None);
        }
        let mut algebra = self.algebra(place);
        let offset = algebra.total(p.parts.clone())?;
        let offset = algebra.settle(&offset)?;
        let product = algebra.settle(&product)?;
        let p = algebra.apply(Operator::Add, offset.clone(), product)?;
        let mut entries = Vec::with_capacity(2 * p.values.len());
        for (turn, p) in p.values.iter().enumerate() {
            algebra.tick(turn)?;
            match bernoulli_row(p) {
                // A general tape does not test a row, and this one must be sound.
                Ok(row) if !p.is_fault() && !general::holds(p) => entries.extend(row),
                _ => return Ok(None),
            }
        }
        // It stays a draw even if its rows are certain, as that is how its copies are found.
        let draw = Draw { noise, inputs: p.scope, rows: Rows::new(2, entries).into(), pick: None };
        let drawn = self.add_draw(draw, BERNOULLI_VALUES.into_iter().collect());
        self.gates.get_or_insert_default().gated.insert(drawn.node(), Gated { offset, gates });
        Ok(Some(drawn))
    }

    /// A term that has the mean of `product`, whatever else is given.
    pub(super) fn gated_mean(&mut self, product: Product, place: Place) -> Result<Term> {
        // These noises belong to no variable of the model.
        let noise = Noise { variable: self.model.variables.next_key(), number: 0 };
        Ok(self.gate_product(noise, product, true, place)?.0)
    }

    /// The product with gates in the place of the factors that may have one, and those gates.
    fn gate_product(
        &mut self,
        owner: Noise,
        product: Product,
        may_be_negative: bool,
        place: Place,
    ) -> Result<(Term, FxHashSet<Gate>)> {
        let (mut plain, mut drawn, mut used) = (Vec::new(), Vec::new(), FxHashSet::default());
        for factor in self.algebra(place).factors(product)? {
            self.monitor.check()?;
            let gates = self.gates.get_or_insert_default();
            let gate = gates.all.insert_full((owner, factor.clone())).0;
            let is_allowed = gates.allowed.get(&owner).is_none_or(|some| some.contains(&gate));
            // A closed form would need a case for the sign and the size of each value.
            let is_allowed = is_allowed && !factor.values.iter().any(general::holds);
            let is_wanted = is_allowed && factor.constant().is_none() && !factor.has_fault();
            let chances = is_wanted.then(|| Chances::of(&factor).ok()).flatten();
            let Some(chances) = chances.filter(|chances| may_be_negative || !chances.is_signed)
            else {
                plain.push(factor);
                continue;
            };
            let mut algebra = self.algebra(place);
            algebra.spend(factor.values.len())?;
            let mut entries = Vec::with_capacity(2 * factor.values.len());
            for (turn, value) in factor.values.iter().enumerate() {
                algebra.tick(turn)?;
                chances.push_row(value, &mut entries)?;
            }
            let noise = Noise { number: FIRST_GATE - gate, ..owner };
            let values = [1, 0, -1][..2 + usize::from(chances.is_signed)].iter();
            let values = values.map(|&value| Value::from(value)).collect();
            drawn.push(self.fold_draw(noise, factor.scope, entries, values));
            plain.push(chances.scale.into());
            used.insert(gate);
        }
        if used.is_empty() && !may_be_negative {
            return Ok((Value::ZERO.into(), used));
        }
        let mut algebra = self.algebra(place);
        let mut multiply =
            |factors| algebra.expand(Product { factors, exponent: Vec::new() }.into());
        let (plain, drawn) = (multiply(plain)?, multiply(drawn)?);
        let drawn = algebra.settle(&drawn)?;
        Ok((algebra.apply(Operator::Multiply, plain, drawn)?, used))
    }

    /// The draws whose copies meet in a target of `job` and differ in their gates, each with the
    /// gates that those copies have in common.
    pub fn clashes(&self, job: Job) -> Result<Restrictions> {
        let mut found = Restrictions::default();
        let Some(gates) = self.gates.as_ref().filter(|gates| !gates.gated.is_empty()) else {
            return Ok(found);
        };
        gates.find_clashes(job, &mut found);
        if !found.is_empty() && job.targets.len() > 1 {
            found.clear();
            for targets in job.targets.chunks(1) {
                self.monitor.check()?;
                gates.find_clashes(Job { targets, ..job }, &mut found);
            }
        }
        for by in self.resampling.iter().flat_map(|resampling| resampling.joints.keys()) {
            gates.find_clashes(Job { evidence: &[], by, targets: &[], ..job }, &mut found);
        }
        Ok(found)
    }

    /// Forgets all worlds, so that the query can be lowered again with fewer gates.
    pub fn restart(&mut self, restrictions: Restrictions) {
        self.gates.get_or_insert_default().allowed.extend(restrictions);
        self.worlds = Worlds::new(self.model);
        self.switches.clear();
        self.resampling.iter_mut().for_each(Resampling::forget);
    }
}

impl Gates {
    fn find_clashes(&self, job: Job, found: &mut Restrictions) {
        for copies in noise::by_noise(&job.graph.draws(&job.nodes())) {
            let gated = || copies.iter().map(|(node, _)| self.gated.get(node));
            let Some(first) = gated().flatten().next() else { continue };
            if gated().all(|copy| copy == Some(first)) {
                continue;
            }
            let common = found.entry(copies[0].1.noise).or_insert_with(|| first.gates.clone());
            for copy in gated() {
                let copy = copy.filter(|copy| copy.offset == first.offset);
                common.retain(|gate| copy.is_some_and(|copy| copy.gates.contains(gate)));
            }
        }
    }
}

/// How a factor's values become the probabilities of a gate.
struct Chances {
    /// The factor is this times the gate's mean.
    scale: Value,
    /// Whether the factor can be negative, so that the gate has the third value -1.
    is_signed: bool,
}

impl Chances {
    fn of(factor: &Term) -> Outcome<Self> {
        let (mut scale, mut is_signed, mut is_symbolic) = (Value::ZERO, false, false);
        for value in factor.values.iter() {
            is_signed |= Comparison::Less.holds(value, &Value::ZERO)?;
            is_symbolic |= matches!(value, Value::Symbolic(_));
            scale = Operator::Max.apply(&scale, &Function::Abs.apply(value)?)?;
        }
        // A sweep's program is shorter if it does not divide.
        let fits = |value| Comparison::AtMost.holds(value, &Value::ONE) == Ok(true);
        if scale == Value::ZERO || (is_symbolic && !is_signed && factor.values.iter().all(fits)) {
            scale = Value::ONE;
        }
        Ok(Self { scale, is_signed })
    }

    /// Adds the probabilities of 1, 0 and perhaps -1 where the factor is `value`.
    fn push_row(&self, value: &Value, entries: &mut Vec<Value>) -> Outcome<()> {
        let is_negative = self.is_signed && Comparison::Less.holds(value, &Value::ZERO)?;
        let size = if is_negative { value.negated()? } else { value.clone() };
        let open = Operator::Divide.apply(&size, &self.scale)?;
        let shut = Operator::Subtract.apply(&Value::ONE, &open)?;
        match (self.is_signed, is_negative) {
            (false, _) => entries.extend([open, shut]),
            (true, false) => entries.extend([open, shut, Value::ZERO]),
            (true, true) => entries.extend([Value::ZERO, shut, open]),
        }
        Ok(())
    }
}
