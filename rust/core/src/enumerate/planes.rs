//! Bit planes: one bit for each setting of the noise in a block.

/// Words in the widest vector.
pub const VECTOR: usize = 8;

/// The most vectors in a plane. With more, a block would outgrow the first-level cache.
pub const MOST_VECTORS: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Vector(pub [u64; VECTOR]);

/// A vector's place in a worker's memory, which starts with a plane of zeros.
pub type Slot = u32;

/// A plane or its negation.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Literal {
    /// The plane's first vector.
    pub start: Slot,
    /// What each word is XORed with: all zeros, or all ones.
    pub flip: u64,
}

impl Literal {
    /// Every lane.
    pub const ALL: Self = Self { start: 0, flip: u64::MAX };

    pub fn new(start: Slot, is_negated: bool) -> Self {
        Self { start, flip: u64::from(is_negated).wrapping_neg() }
    }

    pub fn negated(self) -> Self {
        Self { flip: !self.flip, ..self }
    }
}

/// A worker's memory, in which a plane is `length` consecutive vectors.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    pub memory: &'a [Vector],
    pub length: usize,
}

impl<'a> Planes<'a> {
    #[inline(always)]
    pub fn of(self, literal: Literal) -> &'a [Vector] {
        &self.memory[literal.start as usize..][..self.length]
    }

    /// One vector of the lanes in which both literals hold.
    #[inline(always)]
    pub fn both(self, [a, b]: [Literal; 2], place: usize) -> Vector {
        let (mut lanes, other) = (self.of(a)[place], &self.of(b)[place]);
        for k in 0..VECTOR {
            lanes.0[k] = (lanes.0[k] ^ a.flip) & (other.0[k] ^ b.flip);
        }
        lanes
    }
}
