//! The joint table of the copies of a draw, for rational probabilities.
//!
//! Copies that share a noise take a pair of states with the probability that the noise falls in
//! both their intervals, so each entry is the distance between two cuts. All the cuts are ranked
//! once. A table is then made by merging lists of ranks, and its entries become fractions only if
//! a query needs those.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use dashu_ratio::RBig;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::factor::{Domain, Var, cells};
use crate::error::Result;
use crate::graph::noise::Copies;
use crate::graph::{Graph, Rows, Scope};
use crate::runtime::Monitor;
use crate::value::Value;
use crate::weight::Weight;

/// The binary places of a cut in fixed point.
const PLACES: usize = 127;

/// A distance of fewer units in the last place than this would lose digits in fixed point.
const PRECISE: u128 = 1 << 64;

/// Distances between cuts of [0, 1].
pub struct Lengths {
    /// Rising, from 0 to 1.
    cuts: Vec<RBig>,
    /// The ranks of the two ends of each.
    pub ends: Vec<[u32; 2]>,
    floats: Vec<f64>,
    exact: OnceLock<Rows>,
}

impl Lengths {
    /// All of them, as one row of fractions.
    pub fn exact(&self) -> &Rows {
        let length = |&ends| Value::unbounded(distance(&self.cuts, ends));
        // Impossible evidence may leave none, and a row cannot be of no states.
        let states = self.ends.len().max(1);
        self.exact.get_or_init(|| Rows::new(states, self.ends.iter().map(length).collect()))
    }

    pub fn weights<N: Weight>(&self) -> Cow<'_, [N]> {
        let is_float = N::one().as_float().is_some();
        match is_float && self.floats.iter().all(|length| length.is_normal()) {
            true => self.floats.iter().map(|&length| N::from_float(length)).collect(),
            false => N::table(self.exact()),
        }
    }
}

fn distance(cuts: &[RBig], [low, high]: [u32; 2]) -> RBig {
    &cuts[high as usize] - &cuts[low as usize]
}

/// A factor's records, as [`Support::Listed`](super::factor::Support::Listed) has them, and their
/// entries. None if the records would have more than `most` numbers.
///
/// `inputs` are nodes that determine the copies' rows. `scope` has their variables, and then those
/// of the copies.
pub fn joint(
    (graph, copies, inputs): (&Graph, &Copies, &Scope),
    (domains, scope): (&[Domain], &[Var]),
    most: usize,
    monitor: &Monitor,
) -> Result<Option<(Vec<u32>, Lengths)>> {
    let (input_vars, outputs) = scope.split_at(inputs.len());
    let picks = Picks::new((graph, copies, inputs), &cells(domains, input_vars), monitor)?;
    let place_of = |&var: &Var| {
        let mut places = vec![None; domains[var].size];
        domains[var].states().zip(0..).for_each(|(state, place)| places[state] = Some(place));
        places
    };
    let places: Vec<_> = outputs.iter().map(place_of).collect();

    // Each distinct list of rows has a run of tails: the copies' places, and the entry.
    let mut runs = FxHashMap::<SmallVec<[u32; 4]>, Range<usize>>::default();
    let (mut tails, mut ends, mut records) = (Vec::new(), Vec::new(), Vec::new());
    let mut setting: SmallVec<[u32; 8]> = smallvec![0; inputs.len()];
    for turn in 0..picks.rows[0].len() {
        monitor.tick(turn)?;
        let run = runs
            .entry(picks.rows.iter().map(|rows| rows[turn]).collect())
            .or_insert_with_key(|rows| {
                let start = tails.len();
                overlay(
                    rows.iter().map(|&row| &picks.ranks[row as usize][..]).collect(),
                    |states, between| {
                        let found =
                            states.iter().zip(&places).map(|(&state, places)| places[state]);
                        if found.clone().all(|place| place.is_some()) {
                            tails.extend(found.flatten().chain([ends.len() as u32]));
                            ends.push(between);
                        }
                    },
                );
                start..tails.len()
            });
        for tail in tails[run.clone()].chunks(outputs.len() + 1) {
            records.extend_from_slice(&setting);
            records.extend_from_slice(tail);
        }
        if records.len() > most {
            return Ok(None);
        }
        for (place, &var) in setting.iter_mut().zip(input_vars).rev() {
            *place = (*place + 1) % domains[var].len() as u32;
            if *place > 0 {
                break;
            }
        }
    }

    let Picks { cuts, fixed, .. } = picks;
    let float = |&[low, high]: &[u32; 2]| match fixed[high as usize] - fixed[low as usize] {
        units if units >= PRECISE => units as f64 / (1u128 << PLACES) as f64,
        _ => distance(&cuts, [low, high]).to_f64().value(),
    };
    let floats = ends.iter().map(float).collect();
    Ok(Some((records, Lengths { cuts, ends, floats, exact: OnceLock::new() })))
}

/// Visits each interval into which some rows together cut [0, 1), with each row's state there. A
/// row is given by the ranks of its states' upper ends.
fn overlay(rows: SmallVec<[&[u32]; 4]>, mut visit: impl FnMut(&[usize], [u32; 2])) {
    let (mut states, mut low): (SmallVec<[usize; 4]>, _) = (smallvec![0; rows.len()], 0);
    let top = rows[0][rows[0].len() - 1];
    while low < top {
        let mut high = top;
        for (state, row) in states.iter_mut().zip(&rows) {
            while row[*state] <= low {
                *state += 1;
            }
            high = high.min(row[*state]);
        }
        visit(&states, [low, high]);
        low = high;
    }
}

/// The rows that the copies pick, with their cuts ranked.
struct Picks {
    /// For each copy, its row in each setting. Equal rows have one number.
    rows: Vec<Vec<u32>>,
    /// For each row, the ranks of its states' upper ends.
    ranks: Vec<Vec<u32>>,
    /// By rank: the cuts, and the same rounded down to fixed point.
    cuts: Vec<RBig>,
    fixed: Vec<u128>,
}

impl Picks {
    /// `settings` are cells of a table over `inputs`.
    fn new(
        (graph, copies, inputs): (&Graph, &Copies, &Scope),
        settings: &[usize],
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut values = IndexSet::<_, FxBuildHasher>::from_iter([Value::ZERO, Value::ONE]);
        let mut distinct = IndexSet::<Vec<u32>, FxBuildHasher>::default();
        let mut known = FxHashMap::<*const Rows, Vec<Option<u32>>>::default();
        let mut rows = Vec::new();
        for (_, draw) in copies {
            let known = known.entry(&*draw.rows).or_insert_with(|| vec![None; draw.rows.count()]);
            let own = graph.determined(&draw.inputs, inputs);
            let mut picked = Vec::with_capacity(settings.len());
            for row in settings.iter().map(|&setting| draw.row(own[setting])) {
                if known[row].is_none() {
                    monitor.check()?;
                    let ends = draw.rows.cuts(row)?.into_iter().chain([Value::ONE]);
                    let ends = ends.map(|cut| values.insert_full(cut).0 as u32).collect();
                    known[row] = Some(distinct.insert_full(ends).0 as u32);
                }
                picked.extend(known[row]);
            }
            rows.push(picked);
        }

        let keyed = |(value, number): (Value, usize)| {
            monitor.tick(number)?;
            let cut = value.exact().expect("the rows are rational");
            let scaled = (cut.numerator().clone().into_parts().1 << PLACES) / cut.denominator();
            Ok((u128::try_from(scaled).expect("a cut is at most 1"), cut, number))
        };
        let mut sorted = values.into_iter().zip(0..).map(keyed).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable();
        let mut rank_of = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&(.., number), rank)| rank_of[number] = rank);
        let ranked = |row: Vec<u32>| row.into_iter().map(|cut| rank_of[cut as usize]).collect();
        let (fixed, cuts) = sorted.into_iter().map(|(fixed, cut, _)| (fixed, cut)).unzip();
        Ok(Self { rows, ranks: distinct.into_iter().map(ranked).collect(), cuts, fixed })
    }
}
