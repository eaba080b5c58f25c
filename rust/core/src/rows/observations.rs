//! A table of evidence: its distinct rows, packed into words and grouped by their gaps.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::context::Context;
use crate::error::Result;
use crate::runtime::Monitor;
use crate::value::Value;

/// A pattern of gaps with this many distinct rows gets its own circuit. Rarer ones share one.
const OWN_CIRCUIT: usize = 2048;

/// For each row, the place of its value among a column's levels, or -1 for a gap.
#[derive(Clone, Copy)]
pub enum Codes<'a> {
    /// For a column of few levels.
    Narrow(&'a [i8]),
    /// For any column.
    Wide(&'a [i32]),
}

/// A column, and the bits of a row that hold its code plus 1.
struct Field {
    name: String,
    levels: Vec<Value>,
    word: usize,
    shift: u32,
    mask: u64,
}

/// Distinct rows that run on one circuit.
pub struct Group {
    pub rows: Vec<u32>,
    /// The columns that any of them has, each with whether some other lacks it.
    pub seen: Vec<(usize, bool)>,
    /// The rows of each pattern of gaps follow one another. These are their counts.
    patterns: Vec<usize>,
}

impl Group {
    pub fn is_pool(&self) -> bool {
        self.patterns.len() > 1
    }
}

/// Rows of evidence, ready for any model that has their columns as variables.
pub struct Observations {
    fields: Vec<Field>,
    /// For each word of a row, that word of each distinct row.
    words: Vec<Vec<u64>>,
    count: usize,
    groups: Vec<Group>,
}

impl Observations {
    /// From each column's name, levels and codes. It also gives each row's number among the
    /// distinct ones, which are numbered in order of appearance.
    ///
    /// # Panics
    /// If a column has fewer than `rows` codes.
    pub fn new(
        columns: Vec<(String, Vec<Value>, Codes)>,
        rows: usize,
        context: Context,
    ) -> Result<(Self, Vec<u32>)> {
        let (monitor, backend) = (context.monitor, context.options.backend);
        let (mut fields, mut all_codes, mut word, mut shift) = (Vec::new(), Vec::new(), 0, 0);
        for (name, levels, codes) in columns {
            let bits = (levels.len().max(1)).ilog2() + 1;
            if shift + bits > u64::BITS {
                (word, shift) = (word + 1, 0);
            }
            fields.push(Field { name, levels, word, shift, mask: (1 << bits) - 1 });
            all_codes.push(codes);
            shift += bits;
        }
        let width = word + 1;
        monitor.reserve(rows as f64 * (16 * width + 48) as f64, "the rows")?;
        let (mut packed, mut has_gaps) = (vec![0; rows * width], vec![false; fields.len()]);
        // A block of rows stays in the cache while each column adds its bits.
        const BLOCK: usize = 512;
        let mut block = vec![[0; BLOCK]; width];
        for (number, out) in packed.chunks_mut(BLOCK * width).enumerate() {
            monitor.tick(number)?;
            let stretch = number * BLOCK..number * BLOCK + out.len() / width;
            block.fill([0; BLOCK]);
            for ((field, codes), has_gaps) in fields.iter().zip(&all_codes).zip(&mut has_gaps) {
                let words = &mut block[field.word];
                *has_gaps |= backend.vectorise(
                    #[inline(always)]
                    || match codes {
                        Codes::Narrow(codes) => pack(&codes[stretch.clone()], field.shift, words),
                        Codes::Wide(codes) => pack(&codes[stretch.clone()], field.shift, words),
                    },
                );
            }
            for (k, words) in block.iter().enumerate() {
                out[k..].iter_mut().step_by(width).zip(words).for_each(|(to, &word)| *to = word);
            }
        }
        // Most rows fit one word, which is quicker to hash and to compare than a slice.
        let (words, numbers): (Vec<Vec<u64>>, _) = if width == 1 {
            let (distinct, numbers) = numbered(packed.iter().copied(), monitor)?;
            (vec![distinct], numbers)
        } else {
            let (distinct, numbers) = numbered(packed.chunks(width), monitor)?;
            ((0..width).map(|k| distinct.iter().map(|row| row[k]).collect()).collect(), numbers)
        };
        let mut this = Self { fields, count: words[0].len(), words, groups: Vec::new() };
        this.groups = this.grouped(&has_gaps, monitor)?;
        Ok((this, numbers))
    }

    fn grouped(&self, has_gaps: &[bool], monitor: &Monitor) -> Result<Vec<Group>> {
        let gappy: Vec<_> = (0..has_gaps.len()).filter(|&column| has_gaps[column]).collect();
        if gappy.is_empty() {
            let all = Vec::from_iter(0..self.count as u32);
            return Ok(Vec::from_iter((self.count > 0).then(|| self.group([&all[..]]))));
        }
        let mut patterns =
            IndexMap::<smallvec::SmallVec<[u64; 2]>, Vec<u32>, FxBuildHasher>::default();
        for row in 0..self.count as u32 {
            monitor.tick(row as usize)?;
            let gap = |bits, &column: &usize| bits << 1 | u64::from(self.code(row, column) == 0);
            let pattern = gappy.chunks(64).map(|columns| columns.iter().fold(0, gap)).collect();
            patterns.entry(pattern).or_default().push(row);
        }
        let (common, rare): (Vec<_>, Vec<_>) =
            patterns.values().map(Vec::as_slice).partition(|rows| rows.len() >= OWN_CIRCUIT);
        let pool = (!rare.is_empty()).then(|| self.group(rare));
        Ok(common.into_iter().map(|rows| self.group([rows])).chain(pool).collect())
    }

    /// The group of the rows of some patterns.
    fn group<'r>(&self, patterns: impl IntoIterator<Item = &'r [u32]>) -> Group {
        let patterns: Vec<_> = patterns.into_iter().collect();
        let seen = |column: usize| {
            let is_gap = |rows: &&[u32]| self.code(rows[0], column) == 0;
            (!patterns.iter().all(is_gap)).then(|| (column, patterns.iter().any(is_gap)))
        };
        Group {
            rows: patterns.concat(),
            seen: (0..self.fields.len()).filter_map(seen).collect(),
            patterns: patterns.iter().map(|rows| rows.len()).collect(),
        }
    }

    /// The number of distinct rows.
    pub fn count(&self) -> usize {
        self.count
    }

    pub(super) fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// A group for each of a pool's patterns.
    pub(super) fn parts<'a>(&'a self, pool: &'a Group) -> impl Iterator<Item = Group> + 'a {
        let mut rest = &pool.rows[..];
        pool.patterns.iter().filter_map(move |&count| Some(self.group([rest.split_off(..count)?])))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| &field.name[..])
    }

    pub(super) fn levels(&self) -> impl Iterator<Item = &[Value]> {
        self.fields.iter().map(|field| &field.levels[..])
    }

    /// 0 for a gap, and otherwise 1 more than the place of the level.
    fn code(&self, row: u32, column: usize) -> u64 {
        let Field { word, shift, mask, .. } = self.fields[column];
        self.words[word][row as usize] >> shift & mask
    }

    /// Fills a register for each column that a group has seen, with the codes of some rows. The
    /// last row fills any spare lanes.
    #[inline(always)]
    pub(super) fn unpack<const L: usize>(&self, group: &Group, rows: &[u32], to: &mut [[u32; L]]) {
        let (mut words, mut loaded) = ([0; L], usize::MAX);
        for (&(column, _), register) in group.seen.iter().zip(to) {
            let Field { word, shift, mask, .. } = self.fields[column];
            if std::mem::replace(&mut loaded, word) != word {
                for (lane, own) in words.iter_mut().enumerate() {
                    *own = self.words[word][rows[lane.min(rows.len() - 1)] as usize];
                }
            }
            for (code, word) in register.iter_mut().zip(words) {
                *code = (word >> shift & mask) as u32;
            }
        }
    }
}

/// The distinct rows in order of appearance, and each row's number among them.
fn numbered<R: Copy + Hash + Eq>(
    rows: impl ExactSizeIterator<Item = R>,
    monitor: &Monitor,
) -> Result<(Vec<R>, Vec<u32>)> {
    let mut known = FxHashMap::with_capacity_and_hasher(rows.len().min(1 << 14), FxBuildHasher);
    let (mut distinct, mut numbers) = (Vec::new(), Vec::with_capacity(rows.len()));
    for (turn, row) in rows.enumerate() {
        if turn % (1 << 14) == 0 {
            monitor.check()?;
        }
        numbers.push(*known.entry(row).or_insert_with(|| {
            distinct.push(row);
            distinct.len() as u32 - 1
        }));
    }
    Ok((distinct, numbers))
}

/// Adds codes to words, and says whether there was a gap.
#[inline(always)]
fn pack<T: Copy + Into<i32>>(codes: &[T], shift: u32, words: &mut [u64]) -> bool {
    let mut signs = 0;
    for (word, &code) in words.iter_mut().zip(codes) {
        signs |= code.into();
        *word |= u64::from((code.into() + 1) as u32) << shift;
    }
    signs < 0
}
