//! Typed indices, so that a node cannot be taken for a variable, an expression or a world.

/// Declares an index type, which keys a [`TiVec`](typed_index_collections::TiVec) and prints
/// as its prefix and its number.
macro_rules! typed_index {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $visibility struct $name(u32);

        impl $name {
            /// The index of the item at this position.
            #[inline]
            pub const fn new(position: usize) -> Self {
                assert!(position <= u32::MAX as usize, "the limits keep every list shorter");
                Self(position as u32)
            }

            /// The item's position, from 0.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<usize> for $name {
            #[inline]
            fn from(position: usize) -> Self {
                Self::new(position)
            }
        }

        impl From<$name> for usize {
            #[inline]
            fn from(id: $name) -> Self {
                id.index()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    };
}

pub(crate) use typed_index;
