//! Sharing one query among processes, with the same bits as in one.
//!
//! Every process plans the same query and so finds the same runs, each a fixed tree of
//! chunks. The coordinator hands out branches of that tree. A worker replays the results of the
//! earlier runs, computes its branch of the current one, and stops.

use std::ops::Range;
use std::sync::Mutex;

use crate::error::{Kind, Result};
use crate::job;
use crate::runtime::halves;
use crate::weight::{Encode, Weight};

/// The most levels of the tree that are handed out.
const MOST_DEPTH: u32 = 8;

/// The work that is worth a task of its own.
const TASK_SECONDS: f64 = 0.25;

/// A run's sums, as they travel: one string of bytes each.
pub type Packet = Vec<Vec<u8>>;

/// Given the earlier runs' sums and some branches, it gives each branch's sums.
pub type Dispatch<'a> = dyn Fn(&[Packet], Vec<Range<u64>>) -> Result<Vec<Packet>> + Sync + 'a;

/// A process's part in a shared query.
pub enum Role<'a> {
    /// It hands the work out.
    Coordinator(&'a Dispatch<'a>),
    /// It computes one branch.
    Worker(Range<u64>),
}

/// One process's record of a shared query.
pub struct Distributed<'a> {
    role: Role<'a>,
    /// The sums of the runs so far, and how many of them this process has passed.
    history: Mutex<(Vec<Packet>, usize)>,
}

impl<'a> Distributed<'a> {
    /// A coordinator starts with no history, and a worker with the one that it was sent.
    pub fn new(role: Role<'a>, history: Vec<Packet>) -> Self {
        Self { role, history: Mutex::new((history, 0)) }
    }

    /// A worker's sums, once its query has stopped with [`Kind::Interrupted`].
    pub fn into_branch(self) -> Option<Packet> {
        let (mut history, passed) = self.history.into_inner().ok()?;
        history.pop().filter(|_| passed > history.len() + 1)
    }

    pub(crate) fn is_worker(&self) -> bool {
        matches!(self.role, Role::Worker(_))
    }

    pub(crate) fn sums<N: Weight + Encode>(
        &self,
        chunks: u64,
        seconds: f64,
        local: &dyn Fn(Range<u64>) -> Result<Vec<N>>,
    ) -> Result<Vec<N>> {
        let (history, passed) = &mut *self.history.lock().expect("no run panics");
        let decode =
            |packet: &Packet| packet.iter().map(|bytes| N::decode(bytes)).collect::<Vec<N>>();
        *passed += 1;
        if let Some(packet) = history.get(*passed - 1) {
            return Ok(decode(packet));
        }
        let sums = match &self.role {
            Role::Worker(branch) => local(branch.clone())?,
            Role::Coordinator(dispatch) => {
                let depth = ((seconds / TASK_SECONDS).log2().ceil() as u32).clamp(1, MOST_DEPTH);
                let mut branches = Vec::new();
                fold(0..chunks, depth, &mut |branch| branches.push(branch), &|(), ()| ());
                let mut packets = dispatch(history, branches)?.into_iter();
                fold(
                    0..chunks,
                    depth,
                    &mut |_| decode(&packets.next().unwrap_or_default()),
                    &job::merge,
                )
            }
        };
        history.push(sums.iter().map(N::encode).collect());
        if matches!(self.role, Role::Worker(_)) {
            *passed += 1;
            return Err(Kind::Interrupted.into());
        }
        Ok(sums)
    }
}

/// Combines the branches that lie `depth` levels down the fixed tree over `range`.
fn fold<T>(
    range: Range<u64>,
    depth: u32,
    leaf: &mut impl FnMut(Range<u64>) -> T,
    merge: &impl Fn(T, T) -> T,
) -> T {
    match halves(&range).filter(|_| depth > 0) {
        Some([low, high]) => {
            merge(fold(low, depth - 1, leaf, merge), fold(high, depth - 1, leaf, merge))
        }
        None => leaf(range),
    }
}
