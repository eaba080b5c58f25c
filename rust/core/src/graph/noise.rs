//! One noise under several rows: the cells into which their cuts divide [0, 1).
//!
//! A draw takes the state in whose interval a uniform noise falls. Within one cell, every row
//! gives one state, so the cells stand for the noise exactly. They are the response functions of
//! positive probability (Balke and Pearl, 1994).

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Draw, Graph, NodeId, Rows, Scope};
use crate::error::Result;

use crate::runtime::{self, Monitor};
use crate::value::{Comparison, Operator, Value, general};

/// Cuts between two looks at the monitor. One in a far tail may take a millisecond.
const FEW_CUTS: usize = 16;

/// The copies of one draw, each with its node.
pub type Copies<'a> = [(NodeId, &'a Draw)];

/// Splits the result of [`Graph::draws`] by noise.
pub fn by_noise<'a, 'g>(draws: &'a Copies<'g>) -> impl Iterator<Item = &'a Copies<'g>> {
    draws.chunk_by(|(_, a), (_, b)| a.noise == b.noise)
}

/// At most how many cells the noise has. It costs no arithmetic.
pub fn most_cells(copies: &Copies) -> usize {
    let cuts = |(_, draw): &(NodeId, &Draw)| draw.settings() * (draw.rows.states() - 1);
    1 + copies.iter().map(cuts).sum::<usize>()
}

/// How many cells the noise has, or a few more if equal cuts are spelled in different ways.
pub fn count_cells(copies: &Copies, monitor: &Monitor) -> Result<usize> {
    let (rows, _) = picked_cuts(copies, monitor)?;
    Ok(1 + inner_cuts(rows.iter().flatten()).len())
}

/// The distinct cuts strictly between 0 and 1, in order of appearance.
fn inner_cuts<'v>(cuts: impl Iterator<Item = &'v Value>) -> IndexSet<&'v Value, FxBuildHasher> {
    cuts.filter(|&cut| *cut != Value::ZERO && *cut != Value::ONE).collect()
}

/// Lays several rows of cuts over one interval. Gives the length of each cell, and for each row,
/// the number of cells below each of its cuts. Cuts that cannot be told apart are refused.
fn overlay(rows: &[&[Value]], monitor: &Monitor) -> Result<(Vec<Value>, Vec<Vec<usize>>)> {
    let written = inner_cuts(rows.iter().copied().flatten());
    let order = |a: &&Value, b: &&Value| a.concrete().listing_order(&b.concrete());
    let mut rising = written.clone();
    let is_general = written.iter().any(|cut| general::holds(cut));
    if is_general {
        rising = in_decided_order(&written)?;
    } else if written.len() <= FEW_CUTS {
        rising.sort_by(order);
    } else {
        let cuts = Vec::from_iter(written.iter().copied());
        rising = runtime::sorted(&cuts, &order, monitor)?.into_iter().collect();
    }
    let inner = rising.len();
    rising.insert(&Value::ONE);
    let mut lengths = Vec::with_capacity(inner + 1);
    for (cell, &high) in rising.iter().enumerate() {
        if cell % FEW_CUTS == FEW_CUTS - 1 {
            monitor.check()?;
        }
        let low = if cell == 0 { &Value::ZERO } else { rising[cell - 1] };
        let is_moving = [low, high].iter().any(|x| matches!(x, Value::Symbolic(_)));
        if cell > 0 && cell < inner && is_moving && !is_general {
            // Comparing leaves a guard, which tells a sweep that it relies on this order. The sort
            // is stable, so a tie is allowed only between cuts that stay as written.
            let as_written = written.get_index_of(low) < written.get_index_of(high);
            let comparison = if as_written { Comparison::AtMost } else { Comparison::Less };
            comparison.holds(low, high)?;
        }
        lengths.push(Operator::Subtract.apply(high, low)?);
    }
    let below = |cut| rising.get_index_of(cut).map_or(0, |cell| cell + 1);
    Ok((lengths, rows.iter().map(|row| row.iter().map(below).collect()).collect()))
}

/// Sorts cuts on a general tape, whose oracle may decide in ways that no order agrees with.
fn in_decided_order<'v>(
    cuts: &IndexSet<&'v Value, FxBuildHasher>,
) -> Result<IndexSet<&'v Value, FxBuildHasher>> {
    let mut rising: Vec<&Value> = Vec::with_capacity(cuts.len());
    for &cut in cuts {
        let mut place = rising.len();
        while place > 0 && Comparison::Less.holds(cut, rising[place - 1])? {
            place -= 1;
        }
        rising.insert(place, cut);
    }
    Ok(rising.into_iter().collect())
}

/// The joint distribution of rows that share a noise, in whatever order their cuts fall. The
/// chance that each is at most some state is the least of those states' cuts, and differences
/// along each axis give the probabilities.
fn overlaps(rows: &[&[Value]], joint: &mut [Value]) -> Result<()> {
    let least = |a: &Value, b: &Value| match (a, b) {
        (&Value::ONE, other) | (other, &Value::ONE) => Ok(other.clone()),
        (&Value::ZERO, _) | (_, &Value::ZERO) => Ok(Value::ZERO),
        _ if a == b => Ok(a.clone()),
        _ => Operator::Min.apply(a, b),
    };
    // Copies that read one row have its cuts in order, so their least state stands for all.
    let first = |row| rows.iter().position(|other| other == row).expect("one of the rows");
    let firsts: Vec<_> = rows.iter().map(first).collect();
    for (entry, below) in joint.iter_mut().enumerate() {
        let (mut lowest, mut rest) = (vec![usize::MAX; rows.len()], entry);
        for (row, &first) in rows.iter().zip(&firsts).rev() {
            lowest[first] = lowest[first].min(rest % (row.len() + 1));
            rest /= row.len() + 1;
        }
        let mut cuts = rows.iter().zip(lowest).filter_map(|(row, state)| row.get(state));
        *below = cuts.try_fold(Value::ONE, |so_far, cut| least(&so_far, cut))?;
    }
    let mut stride = 1;
    for states in rows.iter().rev().map(|row| row.len() + 1) {
        for entry in (0..joint.len()).rev().filter(|entry| entry / stride % states > 0) {
            joint[entry] = match joint[entry] == joint[entry - stride] {
                true => Value::ZERO,
                false => Operator::Subtract.apply(&joint[entry], &joint[entry - stride])?,
            };
        }
        stride *= states;
    }
    Ok(())
}

/// The distinct rows of cuts, and for each copy the one that each of its settings picks.
type Picked = (IndexSet<Vec<Value>, FxBuildHasher>, Vec<Vec<usize>>);

fn picked_cuts(copies: &Copies, monitor: &Monitor) -> Result<Picked> {
    let mut distinct = IndexSet::default();
    let mut picks = Vec::new();
    for (_, draw) in copies {
        let pick = |setting| {
            if draw.rows.states() > FEW_CUTS { monitor.check() } else { monitor.tick(setting) }?;
            Ok(distinct.insert_full(draw.rows.cuts(draw.row(setting))?).0)
        };
        picks.push((0..draw.settings()).map(pick).collect::<Result<_>>()?);
    }
    Ok((distinct, picks))
}

/// A noise as a finite variable, of which each copy of its draw is a function.
pub struct Cells {
    /// The probability of each cell, as one row.
    pub lengths: Arc<Rows>,
    below: Vec<Vec<usize>>,
    picks: Vec<Vec<usize>>,
}

impl Cells {
    pub fn new(copies: &Copies, monitor: &Monitor) -> Result<Self> {
        let (cuts, picks) = picked_cuts(copies, monitor)?;
        let rows: Vec<_> = cuts.iter().map(Vec::as_slice).collect();
        let (lengths, below) = overlay(&rows, monitor)?;
        Ok(Self { lengths: Rows::new(lengths.len(), lengths).into(), below, picks })
    }

    pub fn count(&self) -> usize {
        self.lengths.states()
    }

    /// The state of one copy, for each setting of its inputs and then each cell.
    pub fn table(&self, copy: usize) -> Vec<u32> {
        let states =
            |&row: &usize| (0..self.count()).map(move |cell| state(&self.below[row], cell));
        self.picks[copy].iter().flat_map(states).map(|state| state as u32).collect()
    }
}

fn state(below: &[usize], cell: usize) -> usize {
    below.partition_point(|&cells| cells <= cell)
}

/// The joint distributions of the copies' states, and the one for each setting of `inputs`.
/// None if they would have more than `most` entries.
pub fn joint(
    graph: &Graph,
    copies: &Copies,
    inputs: &Scope,
    most: usize,
    monitor: &Monitor,
) -> Result<Option<(Rows, Vec<u32>)>> {
    let (cuts, picks) = picked_cuts(copies, monitor)?;
    let states = graph.cells(&copies.iter().map(|&(node, _)| node).collect::<Scope>());
    // Each copy in turn refines the lists of rows that the settings pick.
    let (mut lists, mut pick) = (vec![Vec::new()], vec![0; graph.cells(inputs)]);
    for ((_, draw), own) in copies.iter().zip(&picks) {
        let mut longer = IndexSet::<_, FxBuildHasher>::default();
        let settings = graph.determined(&draw.inputs, inputs);
        for (turn, (list, setting)) in pick.iter_mut().zip(settings).enumerate() {
            monitor.tick(turn)?;
            *list = longer.insert_full((*list, own[setting])).0 as u32;
            if longer.len().saturating_mul(states) > most {
                return Ok(None);
            }
        }
        lists = longer
            .into_iter()
            .map(|(list, row)| [&lists[list as usize][..], &[&cuts[row][..]]].concat())
            .collect();
    }
    monitor
        .reserve((lists.len() * states * size_of::<Value>()) as f64, "the joint rows of a draw")?;
    let mut values = vec![Value::ZERO; lists.len() * states];
    for (turn, (row, list)) in values.chunks_mut(states).zip(lists).enumerate() {
        monitor.tick(turn)?;
        if list.iter().copied().flatten().any(general::holds) {
            overlaps(&list, row)?;
            continue;
        }
        let (lengths, below) = overlay(&list, monitor)?;
        for (cell, length) in lengths.into_iter().enumerate() {
            let entry =
                below.iter().fold(0, |at, below| at * (below.len() + 1) + state(below, cell));
            row[entry] = Operator::Add.apply(&row[entry], &length)?;
        }
    }
    Ok(Some((Rows::new(states, values), pick)))
}
