//! Lists of values.

use std::ops::Deref;
use std::sync::Arc;

use super::Value;

/// A list of values that is cheap to copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Values {
    One(Value),
    Many(Arc<[Value]>),
}

impl Values {
    /// Whether the two are equal, if that is known without reading them.
    pub fn is(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Many(a), Self::Many(b)) if Arc::ptr_eq(a, b))
    }
}

impl Deref for Values {
    type Target = [Value];
    #[inline]
    fn deref(&self) -> &[Value] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

impl FromIterator<Value> for Values {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut values = values.into_iter();
        match values.size_hint() {
            (1, Some(1)) => Self::One(values.next().expect("one value")),
            _ => match values.collect::<Arc<[Value]>>() {
                one if one.len() == 1 => Self::One(one[0].clone()),
                many => Self::Many(many),
            },
        }
    }
}
