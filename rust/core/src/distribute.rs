//! Sharing one query among processes, with the same bits as in one.
//!
//! Every process plans the same query and so finds the same runs, each a fixed tree of
//! chunks. The leader hands out branches of that tree. A helper replays the results of the
//! earlier runs, computes its branch of the current one, and stops.

use std::ops::Range;
use std::sync::Mutex;

use dashu_int::UBig;

use crate::error::{Error, Result};
use crate::job;
use crate::runtime::halves;
use crate::weight::Weight;
use crate::weight::polynomial::Polynomial;
use crate::wide::Wide;

/// The most levels of the tree that are handed out, and the seconds worth a task of their own.
const DEPTH: u32 = 8;
const TASK: f64 = 0.25;

/// A run's sums, as they travel: one string of bytes each.
pub type Packet = Vec<Vec<u8>>;

/// Given the earlier runs' sums and some branches, it gives each branch's sums.
pub type Dispatch<'a> = dyn Fn(&[Packet], Vec<Range<u64>>) -> Result<Vec<Packet>> + Sync + 'a;

/// A process's part in a shared query.
pub enum Role<'a> {
    /// It hands the work out.
    Leader(&'a Dispatch<'a>),
    /// It computes one branch.
    Helper(Range<u64>),
}

/// One process's record of a shared query.
pub struct Relay<'a> {
    role: Role<'a>,
    /// The sums of the runs so far, and how many of them this process has passed.
    history: Mutex<(Vec<Packet>, usize)>,
}

impl<'a> Relay<'a> {
    /// A leader starts with no history, and a helper with the one that it was sent.
    pub fn new(role: Role<'a>, history: Vec<Packet>) -> Self {
        Self { role, history: Mutex::new((history, 0)) }
    }

    /// A helper's sums, once its query has stopped with [`Error::Interrupted`].
    pub fn into_branch(self) -> Option<Packet> {
        let (mut history, passed) = self.history.into_inner().ok()?;
        history.pop().filter(|_| passed > history.len() + 1)
    }

    pub(crate) fn sums<N: Weight + Portable>(
        &self,
        chunks: u64,
        seconds: f64,
        local: &dyn Fn(Range<u64>) -> Result<Vec<N>>,
    ) -> Result<Vec<N>> {
        let (history, passed) = &mut *self.history.lock().expect("no run panics");
        let unpack =
            |packet: &Packet| packet.iter().map(|bytes| N::unpack(bytes)).collect::<Vec<N>>();
        *passed += 1;
        if let Some(packet) = history.get(*passed - 1) {
            return Ok(unpack(packet));
        }
        let sums = match &self.role {
            Role::Helper(branch) => local(branch.clone())?,
            Role::Leader(dispatch) => {
                let depth = ((seconds / TASK).log2().ceil() as u32).clamp(1, DEPTH);
                let mut branches = Vec::new();
                fold(0..chunks, depth, &mut |branch| branches.push(branch), &|(), ()| ());
                let mut packets = dispatch(history, branches)?.into_iter();
                fold(
                    0..chunks,
                    depth,
                    &mut |_| unpack(&packets.next().unwrap_or_default()),
                    &job::merge,
                )
            }
        };
        history.push(sums.iter().map(N::pack).collect());
        if matches!(self.role, Role::Helper(_)) {
            *passed += 1;
            return Err(Error::Interrupted);
        }
        Ok(sums)
    }
}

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

/// A weight that can travel as bytes.
pub trait Portable {
    fn pack(&self) -> Vec<u8>;
    fn unpack(bytes: &[u8]) -> Self;
}

impl Portable for f64 {
    fn pack(&self) -> Vec<u8> {
        self.to_le_bytes().into()
    }
    fn unpack(bytes: &[u8]) -> Self {
        bytes.first_chunk().map_or(Self::NAN, |&bytes| Self::from_le_bytes(bytes))
    }
}

impl Portable for Wide {
    fn pack(&self) -> Vec<u8> {
        let (mantissa, steps) = self.into_parts();
        [mantissa.pack(), (steps as f64).pack()].concat()
    }
    fn unpack(bytes: &[u8]) -> Self {
        Self::new(f64::unpack(bytes), f64::unpack(&bytes[8..]) as i64)
    }
}

/// A sweep is shared out by its points, so its recording stays where it is made.
impl Portable for Polynomial {
    fn pack(&self) -> Vec<u8> {
        unreachable!("a sweep has no relay")
    }
    fn unpack(_: &[u8]) -> Self {
        unreachable!("a sweep has no relay")
    }
}

impl Portable for UBig {
    fn pack(&self) -> Vec<u8> {
        self.to_le_bytes().into()
    }
    fn unpack(bytes: &[u8]) -> Self {
        Self::from_le_bytes(bytes)
    }
}
