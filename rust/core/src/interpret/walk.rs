//! Sums a network by visiting every setting of its noise, some thousands at a time.
//!
//! Each random node gets a source: the intervals between all the cuts of its rows. The nodes are
//! then a circuit of the sources. The settings of a few sources lie along the bits of a word, and
//! those of a few more along the words of a plane. The others are counted through like an
//! odometer, and only the gates that read a wheel that has moved are computed again.

use rayon::prelude::*;

use super::circuit::{Bus, Circuit, Gate, TRUE, Wire, digits};
use super::draws::intervals;
use super::network::{Network, Node, Set};
use super::number::Number;
use crate::context::Context;
use crate::error::Result;
use crate::value::{Operator, Value};

/// The most settings along a word, and along a plane.
const WIDTH: usize = 64;

/// The parts that threads share. They are added in order, so threads do not change the sum.
const PARTS: usize = 32;

/// Sources are noted as the bits of a word. This many could never be walked anyway.
const MOST_SOURCES: usize = 48;

/// The times to compile one digit of a cell of a table, to compute a word, and to weigh one.
const COMPILE_SECONDS: f64 = 3e-8;
const GATE_SECONDS: f64 = 3e-10;
const WEIGH_SECONDS: f64 = 5e-9;

/// The most digits of cells that are compiled.
const MOST_COMPILED: f64 = 8e6;

/// The words that one vector instruction may take, on one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Vector([u64; 8]);

pub struct Walk {
    gates: Set<Gate>,
    /// The weight of each state of each source.
    sources: Vec<Vec<Value>>,
    /// For each cell of the joint, the wire that is set in it.
    cells: Vec<Wire>,
    /// The sources along a word and along a plane, and the odometer's wheels, the fastest first.
    in_word: Vec<usize>,
    in_plane: Vec<usize>,
    wheels: Vec<usize>,
    /// For each wheel, the gates that read it or a faster one.
    stale: Vec<Vec<Wire>>,
    seconds: f64,
}

/// A node's noise: the widths of its intervals, and for each row where each of its states ends.
struct Noise {
    widths: Vec<Value>,
    ends: Vec<Vec<usize>>,
}

impl Noise {
    fn of(node: &Node) -> Option<Self> {
        if let [row] = &node.rows[..] {
            let widths = row.iter().map(|(_, p)| p.clone()).collect();
            return Some(Self { widths, ends: vec![(1..=row.len()).collect()] });
        }
        let rows = node.rows.iter().map(|row| intervals(row)).collect::<Option<Vec<_>>>()?;
        let mut cuts: Set<_> = rows.iter().flatten().flatten().collect();
        cuts.sort_by(|a, b| a.listing_order(b));
        let width = |at: usize| Operator::Subtract.apply(cuts[at], cuts[at - 1]).ok();
        let ends =
            |row: &Vec<[Value; 2]>| row.iter().map(|[_, end]| cuts.get_index_of(&end)).collect();
        Some(Self {
            widths: (1..cuts.len()).map(width).collect::<Option<_>>()?,
            ends: rows.iter().map(ends).collect::<Option<_>>()?,
        })
    }
}

impl Walk {
    /// None if it is past `seconds` or the memory. All of `kept` but the last two are switches.
    pub fn plan(
        network: &Network,
        nodes: &[usize],
        kept: &[usize],
        cost: f64,
        seconds: f64,
    ) -> Result<Option<Self>> {
        let switches = &kept[..kept.len() - 2];
        let longest = |&node: &usize| network.nodes[node].rows.iter().map(Vec::len).max();
        let least: f64 = nodes.iter().filter_map(longest).map(|states| states as f64).product();
        let random = nodes.iter().filter(|&&node| network.nodes[node].is_random()).count();
        if random > MOST_SOURCES || least / WIDTH as f64 * WEIGH_SECONDS * cost > seconds {
            return Ok(None);
        }

        let mut allowed = (seconds / COMPILE_SECONDS).min(MOST_COMPILED);
        allowed -= network.cells(kept) as f64 * 16.0;
        let (mut circuit, mut sources, mut pinned) = (Circuit::new(), Vec::new(), 0);
        let mut buses = vec![Bus::default(); network.nodes.len()];
        for &at in nodes {
            network.monitor.check()?;
            let node = &network.nodes[at];
            let noise = match node.is_random() {
                true => Noise::of(node),
                false => Some(Noise { widths: vec![Value::ONE], ends: Vec::new() }),
            };
            let Some(Noise { widths, ends }) = noise else { return Ok(None) };
            allowed -= node.picks.len() as f64 * (widths.len() * digits(node.states)) as f64;
            if allowed < 0.0 {
                return Ok(None);
            }
            let noise = circuit.source(sources.len(), widths.len());
            if node.is_random() {
                sources.push(widths);
                pinned += usize::from(switches.contains(&at));
            }
            let inputs: Vec<_> = node.parents.iter().map(|&p| &buses[p]).chain([&noise]).collect();
            let bus = circuit.table(&inputs, node.states, |states| {
                let (&interval, parents) = states.split_last().expect("the noise is an input");
                let cell =
                    parents.iter().zip(&inputs).fold(0, |cell, (s, bus)| cell * bus.states + s);
                let row = node.picks[cell];
                let place =
                    ends.get(row).map_or(0, |ends| ends.partition_point(|&end| end <= interval));
                node.rows[row][place].0
            });
            buses[at] = bus;
        }
        let mut cells = vec![TRUE];
        for bus in kept.iter().map(|&node| &buses[node]) {
            let pairs =
                cells.iter().flat_map(|&cell| (0..bus.states).map(move |state| (cell, state)));
            cells = pairs.map(|(cell, state)| circuit.and_is(cell, bus, state)).collect();
        }

        let mut walk = Self::arrange(circuit.gates, sources, cells, pinned);
        // At any one setting of the switches, the cells of the others are empty.
        let weighed = (walk.cells.len() / network.cells(switches)) as f64;
        walk.seconds = walk.estimate(weighed, cost);
        let bytes = (walk.gates.len() * walk.vectors() * size_of::<Vector>() * PARTS) as f64;
        Ok((walk.seconds <= seconds && bytes <= network.monitor.memory(bytes)).then_some(walk))
    }

    /// Puts the sources that most gates read inside a plane, and turns the least read fastest.
    /// The first `pinned` sources must be wheels.
    fn arrange(
        gates: Set<Gate>,
        sources: Vec<Vec<Value>>,
        cells: Vec<Wire>,
        pinned: usize,
    ) -> Self {
        let mut reads: Vec<u64> = Vec::new();
        for gate in &gates {
            reads.push(match *gate {
                Gate::Constant(_) => 0,
                Gate::Digit { source, .. } => 1 << source,
                Gate::Multiplexer { select, low, high } => reads[select] | reads[low] | reads[high],
            });
        }
        let mut wheels: Vec<_> = (0..sources.len()).collect();
        wheels.sort_by_cached_key(|source| {
            reads.iter().filter(|&read| read >> source & 1 == 1).count()
        });
        // A power of two wastes none of a word, so those are offered first.
        let mut take = |offers: &[fn(usize) -> bool]| {
            let (mut taken, mut settings) = (Vec::new(), 1);
            for suits in offers {
                for at in (0..wheels.len()).rev() {
                    let states = sources[wheels[at]].len();
                    if wheels[at] >= pinned && suits(states) && settings * states <= WIDTH {
                        settings *= states;
                        taken.push(wheels.remove(at));
                    }
                }
            }
            taken
        };
        let (in_word, in_plane) = (take(&[usize::is_power_of_two, |_| true]), take(&[|_| true]));
        let mut moved = 0;
        let stale = |wheel: &usize| {
            moved |= 1 << wheel;
            (0..gates.len()).filter(|&wire| reads[wire] & moved != 0).collect()
        };
        let stale = wheels.iter().map(stale).collect();
        Self { gates, sources, cells, in_word, in_plane, wheels, stale, seconds: 0.0 }
    }

    fn estimate(&self, weighed: f64, cost: f64) -> f64 {
        let (mut turns, mut gates) = (1.0, (PARTS * self.gates.len()) as f64);
        for (&wheel, stale) in self.wheels.iter().zip(&self.stale).rev() {
            let states = self.sources[wheel].len() as f64;
            gates += turns * (states - 1.0) * stale.len() as f64;
            turns *= states;
        }
        // Going from one gate or cell to the next costs about as much as a vector does.
        let words = (8 * (self.vectors() + 1)) as f64;
        let weighing = (turns * weighed * words + 2048.0) * WEIGH_SECONDS * cost;
        (gates + turns * self.cells.len() as f64) * words * GATE_SECONDS + weighing
    }

    fn settings(&self, sources: &[usize]) -> usize {
        sources.iter().map(|&source| self.sources[source].len()).product()
    }

    /// The vectors in a plane.
    fn vectors(&self) -> usize {
        self.settings(&self.in_plane).div_ceil(8)
    }

    /// Writes the states of some sources at their setting of this number, the first fastest.
    fn decode(&self, sources: &[usize], mut setting: usize, states: &mut [usize]) {
        for &source in sources {
            let size = self.sources[source].len();
            (states[source], setting) = (setting % size, setting / size);
        }
    }

    pub fn run<N: Number>(&self, context: Context) -> Result<Vec<N>> {
        let numbers = |source: &Vec<Value>| source.iter().map(N::of_probability).collect();
        let sources: Vec<Vec<N>> = self.sources.iter().map(numbers).collect::<Result<_>>()?;
        let weight = |among: &[usize], states: &[usize]| {
            among
                .iter()
                .fold(N::one(), |weight, &source| weight.times(&sources[source][states[source]]))
        };
        // Places past the last setting weigh nothing.
        let weights = |among: &[usize]| {
            let (mut weights, mut states) = (vec![N::zero(); WIDTH], vec![0; sources.len()]);
            for (setting, each) in weights.iter_mut().enumerate().take(self.settings(among)) {
                self.decode(among, setting, &mut states);
                *each = weight(among, &states);
            }
            weights
        };
        let in_plane = Weights::new(&weights(&self.in_word), weights(&self.in_plane));

        let (turns, vectors) = (self.settings(&self.wheels), self.vectors());
        let everything: Vec<_> = (0..self.gates.len()).collect();
        let part = |part: usize| {
            let mut sums = vec![N::zero(); self.cells.len()];
            let (mut planes, mut states) = (self.first_planes(), vec![0; sources.len()]);
            let range = turns * part / PARTS..turns * (part + 1) / PARTS;
            for turn in range.clone() {
                context.monitor.check()?;
                self.decode(&self.wheels, turn, &mut states);
                // The wheels that have just gone round stand at 0.
                let moved = self.wheels.iter().position(|&wheel| states[wheel] != 0);
                let stale =
                    moved.filter(|_| turn > range.start).map_or(&everything, |at| &self.stale[at]);
                context.options.backend.vectorise(
                    #[inline(always)]
                    || self.compute(stale, &states, &mut planes),
                );
                let weight = weight(&self.wheels, &states);
                for (sum, &cell) in sums.iter_mut().zip(&self.cells) {
                    let plane = &planes[cell * vectors..][..vectors];
                    if plane.iter().any(|vector| vector.0 != [0; 8]) {
                        *sum = sum.plus(&weight.times(&in_plane.of(plane)));
                    }
                }
            }
            Ok(sums)
        };
        let parts: Vec<Vec<N>> = context.monitor.run(
            context.options.threads,
            self.seconds,
            |parallel| match parallel {
                true => (0..PARTS).into_par_iter().map(part).collect(),
                false => (0..PARTS).map(part).collect(),
            },
        )?;
        let total = |cell: usize| parts.iter().fold(N::zero(), |sum, part| sum.plus(&part[cell]));
        Ok((0..self.cells.len()).map(total).collect())
    }

    /// A plane for each gate, with those of the constants and the sources inside a plane filled.
    fn first_planes(&self) -> Vec<Vector> {
        let mut planes = vec![Vector([0; 8]); self.gates.len() * self.vectors()];
        let mut states = vec![0; self.sources.len()];
        for (gate, plane) in self.gates.iter().zip(planes.chunks_mut(self.vectors())) {
            let Gate::Digit { source, digit } = *gate else {
                plane.fill(Vector([u64::from(*gate == Gate::Constant(true)) * u64::MAX; 8]));
                continue;
            };
            let mut digit_at = |among: &[usize], setting: usize| {
                self.decode(among, setting, &mut states);
                (states[source] >> digit & 1) as u64
            };
            if self.in_word.contains(&source) {
                let word = (0..WIDTH).map(|bit| digit_at(&self.in_word, bit) << bit).sum();
                plane.fill(Vector([word; 8]));
            } else if self.in_plane.contains(&source) {
                for (at, word) in plane.iter_mut().flat_map(|vector| &mut vector.0).enumerate() {
                    *word = digit_at(&self.in_plane, at) * u64::MAX;
                }
            }
        }
        planes
    }

    #[inline(always)]
    fn compute(&self, wires: &[Wire], states: &[usize], planes: &mut [Vector]) {
        let vectors = self.vectors();
        for &wire in wires {
            let (inputs, rest) = planes.split_at_mut(wire * vectors);
            let plane = &mut rest[..vectors];
            match self.gates[wire] {
                Gate::Multiplexer { select, low, high } => {
                    let select = &inputs[select * vectors..][..vectors];
                    let low = &inputs[low * vectors..][..vectors];
                    let high = &inputs[high * vectors..][..vectors];
                    for at in 0..vectors {
                        let (select, mut word, high) = (select[at].0, low[at].0, high[at].0);
                        for k in 0..8 {
                            word[k] ^= select[k] & (word[k] ^ high[k]);
                        }
                        plane[at] = Vector(word);
                    }
                }
                Gate::Digit { source, digit } if self.wheels.contains(&source) => {
                    plane.fill(Vector([(states[source] >> digit & 1) as u64 * u64::MAX; 8]));
                }
                _ => {}
            }
        }
    }
}

/// The weights of the settings in a plane.
struct Weights<N> {
    /// For each byte of a word, the summed weight of each pattern of its bits.
    bytes: Box<[[N; 256]; 8]>,
    words: Vec<N>,
}

impl<N: Number> Weights<N> {
    fn new(bits: &[N], words: Vec<N>) -> Self {
        let patterns = |bits: &[N]| {
            let mut sums: [N; 256] = std::array::from_fn(|_| N::zero());
            for byte in 1..256usize {
                let lowest = byte.trailing_zeros();
                sums[byte] = sums[byte - (1 << lowest)].plus(&bits[lowest as usize]);
            }
            sums
        };
        Self { bytes: Box::new(std::array::from_fn(|at| patterns(&bits[8 * at..]))), words }
    }

    /// The total weight of the bits that are set.
    fn of(&self, plane: &[Vector]) -> N {
        let mut total = N::zero();
        for (vector, weights) in plane.iter().zip(self.words.chunks(8)) {
            for (word, weight) in vector.0.iter().zip(weights) {
                let bytes = word.to_le_bytes();
                let of = |at: usize| &self.bytes[at][usize::from(bytes[at])];
                let low = of(0).plus(of(1)).plus(&of(2).plus(of(3)));
                let high = of(4).plus(of(5)).plus(&of(6).plus(of(7)));
                total = total.plus(&low.plus(&high).times(weight));
            }
        }
        total
    }
}
