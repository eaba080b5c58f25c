//! Simplifying a network, until nothing more changes. Its sum stays the same.
//!
//! Each factor is listed by its nonzero entries, and is revised whenever a neighbour changes:
//!
//! - A state that some factor gives no weight is dropped. This is generalised arc consistency,
//!   and it carries evidence and zeros through the network.
//! - A variable with one state left, or an input that makes no difference, leaves the factor.
//! - An output that only renames another variable is replaced by that one everywhere. So the
//!   copies of a variable in two worlds merge where the intervention cannot reach them.
//! - A function that one factor reads is put into that factor, if it gets no wider by that.
//! - A barren factor, whose outputs nothing reads, sums to 1 and is dropped.

use std::collections::VecDeque;

use super::factor::{Factor, Support, Var};
use super::network::Network;
use super::relation::{GONE, Relation};
use crate::error::Result;
use crate::runtime::Monitor;

/// Revising stops once it has read this many times the network's entries.
const MOST_PASSES: usize = 16;

/// Simplifies `network`. The variables with a factor of ones, and those `kept`, are not removed.
pub fn simplify(network: &mut Network, kept: &[Var], monitor: &Monitor) -> Result<()> {
    let mut simplifier = Simplifier::new(network, kept, monitor)?;
    let entries: usize = simplifier.relations.iter().flatten().map(Relation::count).sum();
    let mut allowed = MOST_PASSES * (entries + network.factors.len());
    while let Some(number) = simplifier.queue.pop_front() {
        monitor.check()?;
        simplifier.is_queued[number] = false;
        let Some(relation) = simplifier.relations[number].take() else { continue };
        allowed = allowed.saturating_sub(relation.count() + 1);
        simplifier.relations[number] = simplifier.revise(number, relation);
        if allowed == 0 {
            break;
        }
    }
    simplifier.finish(network, monitor)
}

struct Variable {
    /// For each place in its domain.
    is_possible: Vec<bool>,
    possible: usize,
    is_kept: bool,
    /// The relation that has it as an output.
    source: Option<usize>,
    /// The relations that have had it in their scope, and the number that still do.
    holders: Vec<usize>,
    held: usize,
}

struct Simplifier {
    variables: Vec<Variable>,
    /// By the number of its factor. None for a factor that is gone, or is all ones.
    relations: Vec<Option<Relation>>,
    ones: Vec<(usize, Factor)>,
    queue: VecDeque<usize>,
    is_queued: Vec<bool>,
}

impl Simplifier {
    fn new(network: &mut Network, kept: &[Var], monitor: &Monitor) -> Result<Self> {
        let variable = |length: usize| Variable {
            is_possible: vec![true; length],
            possible: length,
            is_kept: false,
            source: None,
            holders: Vec::new(),
            held: 0,
        };
        let mut variables: Vec<_> = network.domains.iter().map(|d| variable(d.len())).collect();
        kept.iter().for_each(|&var| variables[var].is_kept = true);
        let (mut relations, mut ones) = (Vec::new(), Vec::new());
        for (number, factor) in std::mem::take(&mut network.factors).into_iter().enumerate() {
            monitor.check()?;
            if factor.is_ones() {
                variables[factor.scope[0]].is_kept = true;
                ones.push((number, factor));
                relations.push(None);
                continue;
            }
            factor.outputs().iter().for_each(|&var| variables[var].source = Some(number));
            for &var in &factor.scope {
                variables[var].holders.push(number);
                variables[var].held += 1;
            }
            relations.push(Some(Relation::new(factor, network)));
        }
        let count = relations.len();
        Ok(Self {
            variables,
            relations,
            ones,
            queue: (0..count).collect(),
            is_queued: vec![true; count],
        })
    }

    fn enqueue(&mut self, number: usize) {
        if !std::mem::replace(&mut self.is_queued[number], true) {
            self.queue.push_back(number);
        }
    }

    /// Applies every rule to one relation. None if that removes it.
    fn revise(&mut self, number: usize, mut relation: Relation) -> Option<Relation> {
        self.drop_impossible_records(&mut relation);
        self.drop_unsupported_states(number, &relation);
        if relation.count() == 0 {
            return Some(relation);
        }
        for column in (0..relation.factor.scope.len()).rev() {
            let var = relation.factor.scope[column];
            let Variable { possible, ref is_possible, .. } = self.variables[var];
            let is_input = column < relation.factor.inputs;
            if possible > 1 && is_input && relation.ignores(column, possible, is_possible.len()) {
                let first = relation.records[column];
                relation.retain(|record| record[column] == first);
            } else if possible > 1 && (is_input || !self.merge_renamed(&relation, column)) {
                continue;
            }
            relation.remove_column(column);
            self.release(var);
        }
        let factor = &relation.factor;
        let is_unread = |&var: &Var| !self.variables[var].is_kept && self.variables[var].held == 1;
        let is_barren = relation.is_normalised && factor.outputs().iter().all(is_unread);
        let is_one = factor.scope.is_empty() && factor.entries.are_ones();
        if !is_barren && !is_one {
            return (!self.substitute(&relation)).then_some(relation);
        }
        factor.outputs().iter().for_each(|&var| self.remove(var));
        factor.scope[..factor.inputs].iter().for_each(|&var| self.release(var));
        None
    }

    fn drop_impossible_records(&self, relation: &mut Relation) {
        let masks: Vec<_> =
            relation.factor.scope.iter().map(|&var| &self.variables[var].is_possible).collect();
        if masks.iter().all(|mask| !mask.contains(&false)) {
            return;
        }
        let (inputs, mut loses_weight) = (relation.factor.inputs, false);
        relation.retain(|record| {
            let impossible = masks.iter().zip(record).position(|(mask, at)| !mask[*at as usize]);
            loses_weight |= impossible.is_some_and(|column| column >= inputs);
            impossible.is_none()
        });
        relation.is_normalised &= !loses_weight;
    }

    fn drop_unsupported_states(&mut self, number: usize, relation: &Relation) {
        for (column, &var) in relation.factor.scope.iter().enumerate() {
            let variable = &mut self.variables[var];
            let mut is_seen = vec![false; variable.is_possible.len()];
            relation.iter().for_each(|record| is_seen[record[column] as usize] = true);
            let seen = is_seen.iter().filter(|&&is_seen| is_seen).count();
            if seen < variable.possible {
                (variable.is_possible, variable.possible) = (is_seen, seen);
                let holders = variable.holders.clone();
                holders.into_iter().filter(|&other| other != number).for_each(|n| self.enqueue(n));
            }
        }
    }

    /// Notes that one relation no longer holds `var`, which may leave its source barren.
    fn release(&mut self, var: Var) {
        self.variables[var].held -= 1;
        if let Variable { held: 1, source: Some(source), .. } = self.variables[var] {
            self.enqueue(source);
        }
    }

    /// Leaves a variable that nothing holds with one state, so that summing over it does nothing.
    fn remove(&mut self, var: Var) {
        let variable = &mut self.variables[var];
        variable.is_possible.fill(false);
        (variable.is_possible[0], variable.possible, variable.source) = (true, 1, None);
    }

    /// If the output in `column` renames another column, puts that one in its place in all other
    /// relations. Says whether it did.
    fn merge_renamed(&mut self, relation: &Relation, column: usize) -> bool {
        let scope = &relation.factor.scope;
        let (old, variable) = (scope[column], &self.variables[scope[column]]);
        // Every possible state occurs here, so a function between two equal counts is one to one.
        let renaming = |other: usize| {
            let is_alike = self.variables[scope[other]].possible == variable.possible;
            let may_merge = other != column && is_alike && !variable.is_kept;
            let table =
                may_merge.then(|| relation.function(column, other, variable.is_possible.len()));
            Some((scope[other], table??))
        };
        let Some((new, table)) = (0..scope.len()).find_map(renaming) else { return false };
        for number in std::mem::take(&mut self.variables[old].holders) {
            let Some(reader) = &mut self.relations[number] else { continue };
            let Some(at) = reader.column(old) else { continue };
            let twin = reader.column(new);
            reader.retain(|record| {
                record[at] = table[record[at] as usize];
                record[at] != GONE && twin.is_none_or(|twin| record[twin] == record[at])
            });
            if let Some(twin) = twin {
                reader.is_normalised &= twin < reader.factor.inputs;
                reader.remove_column(at);
            } else {
                reader.factor.scope[at] = new;
                self.variables[new].holders.push(number);
                self.variables[new].held += 1;
            }
            self.enqueue(number);
        }
        self.remove(old);
        true
    }

    /// If `function` is one, and has one reader, puts it into that reader. Says whether it did.
    fn substitute(&mut self, function: &Relation) -> bool {
        let (&[var], true) = (function.factor.outputs(), function.factor.entries.are_ones()) else {
            return false;
        };
        let Variable { held: 2, is_kept: false, holders, .. } = &self.variables[var] else {
            return false;
        };
        let reads = |reader: &Relation| reader.column(var).is_some();
        let number =
            holders.iter().find(|&&number| self.relations[number].as_ref().is_some_and(reads));
        let Some(&number) = number else { return false };
        let reader = self.relations[number].as_mut().expect("it was just found");
        let before = reader.factor.scope.clone();
        if !reader.compose(function, |var| self.variables[var].is_possible.len()) {
            return false;
        }
        for &input in &function.factor.scope[..function.factor.inputs] {
            match before.contains(&input) {
                true => self.release(input),
                false => self.variables[input].holders.push(number),
            }
        }
        self.remove(var);
        self.enqueue(number);
        true
    }

    /// Gives the network its factors back, with the places numbered anew.
    fn finish(self, network: &mut Network, monitor: &Monitor) -> Result<()> {
        let mut renumbered = Vec::with_capacity(self.variables.len());
        for (variable, domain) in self.variables.iter().zip(&mut network.domains) {
            let (mut allowed, mut places) = (vec![false; domain.size], vec![GONE; domain.len()]);
            let possible = (0..domain.len()).filter(|&place| variable.is_possible[place]);
            for (new, place) in possible.enumerate() {
                (allowed[domain.state(place)], places[place]) = (true, new as u32);
            }
            domain.retain(&allowed);
            renumbered.push(places);
        }
        let mut ones = self.ones.into_iter().peekable();
        for (number, relation) in self.relations.into_iter().enumerate() {
            monitor.check()?;
            network.factors.extend(ones.next_if(|&(at, _)| at == number).map(|(_, ones)| ones));
            let Some(mut relation) = relation else { continue };
            let tables: Vec<_> =
                relation.factor.scope.iter().map(|&var| &renumbered[var]).collect();
            relation.retain(|record| {
                tables.iter().zip(record).all(|(table, place)| {
                    *place = table[*place as usize];
                    *place != GONE
                })
            });
            relation.records.shrink_to_fit();
            let support = Support::Listed(relation.records);
            network.factors.push(Factor { support, ..relation.factor });
        }
        if network.is_impossible() {
            network.factors.retain(Factor::is_ones);
        }
        Ok(())
    }
}
