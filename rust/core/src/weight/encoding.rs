//! Weights as bytes, in which they travel between processes.

use dashu_int::UBig;

use super::polynomial::Polynomial;
use crate::wide::Wide;

/// A weight that can travel as bytes.
pub trait Encode {
    fn encode(&self) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Self;
}

impl Encode for f64 {
    fn encode(&self) -> Vec<u8> {
        self.to_le_bytes().into()
    }
    fn decode(bytes: &[u8]) -> Self {
        bytes.first_chunk().map_or(Self::NAN, |&bytes| Self::from_le_bytes(bytes))
    }
}

impl Encode for Wide {
    fn encode(&self) -> Vec<u8> {
        let (mantissa, steps) = self.into_parts();
        [mantissa.encode(), (steps as f64).encode()].concat()
    }
    fn decode(bytes: &[u8]) -> Self {
        Self::new(f64::decode(bytes), f64::decode(&bytes[8..]) as i64)
    }
}

/// A sweep is shared out by its points, so its recording stays where it is made.
impl Encode for Polynomial {
    fn encode(&self) -> Vec<u8> {
        unreachable!("a recording is never sent")
    }
    fn decode(_: &[u8]) -> Self {
        unreachable!("a recording is never sent")
    }
}

impl Encode for UBig {
    fn encode(&self) -> Vec<u8> {
        self.to_le_bytes().into()
    }
    fn decode(bytes: &[u8]) -> Self {
        Self::from_le_bytes(bytes)
    }
}
