//! Bit planes: one bit for each configuration of a block.

use super::program::Slot;

/// Words in the widest vector.
pub const VECTOR: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Vector(pub [u64; VECTOR]);

/// A plane, and the word to XOR it with.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Literal(pub Slot, pub u64);

impl Literal {
    pub const ALL: Self = Self(0, u64::MAX);
}

/// Planes of `length` vectors, one after another.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    pub memory: &'a [Vector],
    pub length: usize,
}

impl<'a> Planes<'a> {
    #[inline(always)]
    pub fn of(self, literal: Literal) -> &'a [Vector] {
        &self.memory[literal.0 as usize * self.length..][..self.length]
    }
}
