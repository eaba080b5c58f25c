//! A factor as a list of its nonzero entries, in which form it is simplified.

use super::factor::{Factor, Support, Var};
use super::network::Network;
use super::sparse::field_bits;

/// A function is put into its reader if that then has at most this many times the larger's records.
const MOST_GROWTH: usize = 2;

/// In a table from old places to new ones, a place that is gone.
pub const GONE: u32 = u32::MAX;

/// A factor while it is revised. Its records are those of [`Support::Listed`].
pub struct Relation {
    pub factor: Factor,
    pub records: Vec<u32>,
    /// Whether it still sums to 1 over its outputs, for each setting of its inputs.
    pub is_normalised: bool,
}

impl Relation {
    pub fn new(factor: Factor, network: &Network) -> Self {
        let (domains, scope) = (&network.domains, &factor.scope);
        // The offset of an entry serves to pack all its places into one number.
        let bits = |var: Var| field_bits(domains[var].len());
        let shift =
            |var: Var| scope.iter().take_while(|&&v| v != var).map(|&v| bits(v)).sum::<u32>();
        let widths: Vec<_> = scope.iter().map(|&var| bits(var)).collect();
        let mut records = Vec::with_capacity(factor.count(domains) as usize * (scope.len() + 1));
        factor.visit(
            domains,
            |var| [1 << shift(var), 0],
            |entry, [mut packed, _]| {
                if !factor.entries.is_zero(entry) {
                    for width in &widths {
                        records.push((packed & ((1 << width) - 1)) as u32);
                        packed >>= width;
                    }
                    records.push(entry as u32);
                }
            },
        );
        let is_normalised = factor.outputs().iter().all(|&var| !domains[var].is_observed);
        Self {
            factor: Factor { support: Support::Listed(Vec::new()), ..factor },
            records,
            is_normalised,
        }
    }

    fn width(&self) -> usize {
        self.factor.scope.len() + 1
    }

    pub fn count(&self) -> usize {
        self.records.len() / self.width()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> + Clone {
        self.records.chunks_exact(self.width())
    }

    pub fn column(&self, var: Var) -> Option<usize> {
        self.factor.scope.iter().position(|&other| other == var)
    }

    /// Keeps the records for which `keep`, which may change them, says so.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut [u32]) -> bool) {
        let (width, mut end) = (self.width(), 0);
        for start in (0..self.records.len()).step_by(width) {
            if keep(&mut self.records[start..start + width]) {
                if end < start {
                    self.records.copy_within(start..start + width, end);
                }
                end += width;
            }
        }
        self.records.truncate(end);
    }

    pub fn remove_column(&mut self, column: usize) {
        let (width, mut at) = (self.width(), 0);
        self.records.retain(|_| {
            let stays = at != column;
            at = if at + 1 == width { 0 } else { at + 1 };
            stays
        });
        self.factor.scope.remove(column);
        self.factor.inputs -= usize::from(column < self.factor.inputs);
    }

    /// Whether the records for each of a column's `states` are alike in everything else.
    pub fn ignores(&self, column: usize, states: usize, places: usize) -> bool {
        if !self.count().is_multiple_of(states) {
            return false;
        }
        let (first, last) = (self.records[column], self.width() - 1);
        let model: Vec<_> = self.iter().filter(|record| record[column] == first).collect();
        let mut matched = vec![0; places];
        model.len() * states == self.count()
            && self.iter().all(|record| {
                let matched = &mut matched[record[column] as usize];
                *matched += 1;
                model.get(*matched - 1).is_some_and(|other| {
                    let entries = (record[last] as usize, other[last] as usize);
                    (0..last).all(|k| k == column || record[k] == other[k])
                        && self.factor.entries.are_same(entries.0, entries.1)
                })
            })
    }

    /// The place in column `to` for each of the `places` in column `from`, if that decides it.
    pub fn function(&self, from: usize, to: usize, places: usize) -> Option<Vec<u32>> {
        let mut table = vec![GONE; places];
        for record in self.iter() {
            let earlier = std::mem::replace(&mut table[record[from] as usize], record[to]);
            if earlier != GONE && earlier != record[to] {
                return None;
            }
        }
        Some(table)
    }

    /// Replaces the input that `function` gives by the function's own inputs, unless that makes
    /// this wider or much longer. Says whether it did. `places` gives a variable's number of places.
    pub fn compose(&mut self, function: &Self, places: impl Fn(Var) -> usize) -> bool {
        let (theirs, ours) = (&function.factor.scope, &self.factor.scope);
        let (shared, added): (Vec<_>, Vec<_>) =
            (0..theirs.len()).partition(|&k| ours.contains(&theirs[k]));
        let is_circular = self.factor.outputs().iter().any(|var| theirs.contains(var));
        if is_circular || added.len() + ours.len() - 1 > ours.len().max(theirs.len()) {
            return false;
        }
        let column = |k: usize| self.column(theirs[k]).expect("it is shared");
        let (columns, replaced): (Vec<_>, _) =
            (shared.iter().map(|&k| column(k)).collect(), column(theirs.len() - 1));
        let sizes: Vec<_> = shared.iter().map(|&k| places(theirs[k])).collect();
        let setting = |record: &[u32], columns: &[usize]| {
            columns.iter().zip(&sizes).fold(0, |cell, (&k, size)| cell * size + record[k] as usize)
        };
        let mut sorted: Vec<_> =
            self.iter().map(|record| (setting(record, &columns), record)).collect();
        sorted.sort_by_key(|&(setting, _)| setting);
        let width = self.width() + added.len() - 1;
        let most = MOST_GROWTH * self.count().max(function.count()) * width;
        let mut records = Vec::new();
        for given in function.iter() {
            let wanted = setting(given, &shared);
            let from = &sorted[sorted.partition_point(|&(setting, _)| setting < wanted)..];
            for (_, record) in from.iter().take_while(|&&(setting, _)| setting == wanted) {
                records.extend(added.iter().map(|&k| given[k]));
                records.extend_from_slice(&record[..replaced]);
                records.extend_from_slice(&record[replaced + 1..]);
            }
            if records.len() > most {
                return false;
            }
        }
        self.records = records;
        self.factor.scope.remove(replaced);
        self.factor.scope.insert_many(0, added.iter().map(|&k| theirs[k]));
        self.factor.inputs = self.factor.inputs + added.len() - 1;
        self.is_normalised &= function.is_normalised;
        true
    }
}
