//! `resample`: the network so far is summed for the distribution in each group of units.

use std::rc::Rc;

use dashu_ratio::RBig;

use super::draws::{Draws, Owner};
use super::network::{Network, Set, Term};
use super::number::Number;
use super::{STEPS_PER_SECOND, joint};
use crate::context::Context;
use crate::error::Result;
use crate::options::Coupling;
use crate::value::Value;
use crate::wide::Wide;

/// A subject's distribution in each group, at each setting of the switches.
pub struct Groups {
    /// A place in `rows`.
    pick: Rc<Term>,
    /// The places of the subject's values, with their probabilities.
    rows: Vec<Vec<(Value, Value)>>,
    values: Vec<Option<Value>>,
}

impl Groups {
    /// `terms` are the subject, and then the conditions.
    pub fn new(
        network: &mut Network,
        switches: &[Rc<Term>],
        terms: &[Rc<Term>],
        context: Context,
    ) -> Result<Self> {
        let conditions: Vec<_> = terms[1..].iter().map(|term| with_equal_unified(term)).collect();
        let mut keys = Set::<Vec<Value>>::default();
        let group = network.tabulate(&conditions, |key| {
            let key = key.iter().map(|value| value.cloned()).collect::<Option<_>>()?;
            Some((keys.insert_full(key).0 as i64).into())
        })?;
        let (group, subject) = (network.name(&group), network.name(&terms[0]));
        let scope: Vec<_> = (0..switches.len()).chain([group.scope[0]]).collect();
        let kept = [&scope[..], &subject.scope].concat();
        network.spend(network.cells(&kept))?;

        let (seconds, width) = (network.steps as f64 / STEPS_PER_SECOND, subject.values.len());
        let rows = match context.options.exact {
            true => rows(&joint::<RBig>(network, &kept, seconds, context)?, width),
            false => rows(&joint::<Wide>(network, &kept, seconds, context)?, width),
        };
        let pick = (0..rows.len() as i64).zip(group.values.iter().cycle());
        let values = pick.map(|(row, group)| group.as_ref().map(|_| row.into())).collect();
        Ok(Self { pick: Rc::new(Term { scope, values }), rows, values: subject.values.clone() })
    }

    pub fn draw(
        self,
        network: &mut Network,
        draws: &mut Draws,
        noise: (Owner, usize),
    ) -> Result<Rc<Term>> {
        let row = |pick: &[&Value]| Some(self.rows[pick[0].integer()? as usize].clone());
        let place = draws.read(network, noise, Coupling::Monotone, vec![self.pick.clone()], row)?;
        network.tabulate(&[place], |place| self.values[place[0]?.integer()? as usize].clone())
    }
}

/// The same term, with one spelling for numbers that are equal.
fn with_equal_unified(term: &Term) -> Rc<Term> {
    let mut defined: Vec<_> = term.values.iter().flatten().cloned().collect();
    Value::unify_equal(&mut defined);
    let mut defined = defined.into_iter();
    let values = term.values.iter().map(|value| value.as_ref().and_then(|_| defined.next()));
    Rc::new(Term { scope: term.scope.clone(), values: values.collect() })
}

/// Each row of a joint, divided by its sum. An empty group takes the first value.
fn rows<N: Number>(joint: &[N], width: usize) -> Vec<Vec<(Value, Value)>> {
    let row = |masses: &[N]| {
        let masses: Vec<_> = masses.iter().map(|mass| mass.over(&N::one())).collect();
        let total = masses.iter().fold(RBig::ZERO, |sum, mass| sum + mass);
        let share = |(place, mass): (i64, _)| (place.into(), Value::unbounded(mass / &total));
        match total == RBig::ZERO {
            true => vec![(Value::ZERO, Value::ONE)],
            false => (0..).zip(masses).map(share).collect(),
        }
    };
    joint.chunks(width).map(row).collect()
}
