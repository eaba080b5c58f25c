//! How near to 0 a number made of fractions and roots can be without being 0.
//!
//! Such a number is a quotient of two algebraic integers. Bounds on the sizes of their conjugates
//! follow the operations, and with the product of the roots' degrees they give the least size
//! (Burnikel, Funke, Mehlhorn, Schirra and Schmitt, "A separation bound for real algebraic
//! expressions", 2009). That is how `sqrt(2) * sqrt(3) == sqrt(6)` is proved.

use std::f64::consts::LN_2;

use dashu_base::{BitTest, UnsignedAbs};
use rustc_hash::FxHashMap;

use super::real::Origin;
use super::{Operator, Residue, Value};
use crate::stack::deeper;

/// The natural logarithms of the bounds on a numerator and a denominator.
type Sizes = (f64, f64);

struct Walk {
    /// By fingerprint, so that a root that is written twice counts once.
    known: FxHashMap<Residue, Sizes>,
    degree: f64,
}

/// The logarithm of the least size other than 0. Minus infinity if `exp` or `log` has a part.
pub(super) fn least_log(origin: &Origin) -> f64 {
    let mut walk = Walk { known: FxHashMap::default(), degree: 1.0 };
    let sizes = walk.origin(origin);
    sizes.map_or(f64::NEG_INFINITY, |(above, below)| -1.0 - below - above * (walk.degree - 1.0))
}

impl Walk {
    fn value(&mut self, number: &Value) -> Option<Sizes> {
        let Value::Real(real) = number else {
            let (numerator, denominator) = number.exact()?.into_parts();
            let log = |bits: usize| bits as f64 * LN_2;
            return Some((log(numerator.unsigned_abs().bit_len()), log(denominator.bit_len())));
        };
        if let Some(&sizes) = self.known.get(&real.estimate.fingerprint) {
            return Some(sizes);
        }
        let sizes = deeper(|| self.origin(&real.origin))?;
        self.known.insert(real.estimate.fingerprint, sizes);
        Some(sizes)
    }

    fn origin(&mut self, origin: &Origin) -> Option<Sizes> {
        let Origin::Binary(operator, a, b) = origin else { return None };
        let ((u, l), (v, m)) = (self.value(a)?, self.value(b)?);
        Some(match (operator, b) {
            (Operator::Add | Operator::Subtract, _) => ((u + m).max(v + l) + LN_2, l + m),
            (Operator::Multiply, _) => (u + v, l + m),
            (Operator::Divide, _) => (u + m, l + v),
            (Operator::Power, &Value::Small(times, degree)) => {
                let (times, degree) = (times as f64, degree as f64);
                self.degree *= degree;
                (times * (u + (degree - 1.0) * l) / degree, times * l)
            }
            _ => return None,
        })
    }
}
