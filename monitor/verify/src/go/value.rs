//! What a register or a cell of memory holds, and arithmetic on it.

use serde::{Deserialize, Serialize};

/// An index into a program's code.
pub(crate) type Pc = u32;
pub(crate) type FuncId = u32;
/// The number of a type. Identical types have one number.
pub(crate) type Ty = u32;
/// An index into a state's objects.
pub(crate) type ObjectId = u32;
/// Stands in for the captured values of a function that has none.
pub(crate) const NO_OBJECT: ObjectId = ObjectId::MAX;
/// Arithmetic that goes further from zero gives unknown data, so that counters are finite.
pub(crate) const SMALL: i64 = 10_000;

/// In memory a struct or an array is its cells, one after another. In a register it is a `Tuple`,
/// unless it has only one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Value {
    Nil,
    Unknown,
    /// Unknown, but not nil.
    NonNil,
    /// An unknown length or count, or the counter of a very long loop. Nothing remembers how a test
    /// on it went, so a fault that needs several such tests is in doubt.
    Uncounted,
    /// Unknown only because the search gave up following what this instruction computes. The
    /// program decides a test on it, so a fault that needs a guess there is in doubt.
    Widened(Pc),
    /// A cell that the unseen code called here may change at any time.
    Escaped(Pc),
    Bool(bool),
    Int(i64),
    /// A constant, by its number.
    Text(u32),
    /// The word of a lock or the count of a `WaitGroup`. Only inference gives it a name.
    Sync {
        kind: SyncKind,
        word: u32,
        name: u32,
    },
    /// An object, and the first and the number of the cells that it points at.
    Pointer(ObjectId, u16, u16),
    /// A pointer to somewhere among these cells, which hold only data.
    Somewhere(ObjectId, u16, u16),
    /// `start` counts cells, and the others count elements of `width` cells.
    Slice {
        object: ObjectId,
        start: u16,
        len: u16,
        cap: u16,
        width: u16,
    },
    Channel(ObjectId),
    Map(ObjectId),
    Tuple(ObjectId),
    /// A value in an interface: its type, and an object that holds it.
    Boxed(ObjectId, Ty),
    /// An object with the first arguments, and the function.
    Func(ObjectId, FuncId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum SyncKind {
    Mutex,
    RwMutex,
    WaitGroup,
}

impl Value {
    pub fn is_unknown(self) -> bool {
        use Value::{Escaped, NonNil, Uncounted, Unknown, Widened};
        matches!(self, Unknown | NonNil | Uncounted | Widened(_) | Escaped(_))
    }

    /// What is computed from this value when it is not known. It keeps the reason.
    pub fn blur(self) -> Value {
        if let Value::Widened(_) | Value::Uncounted = self { self } else { Value::Unknown }
    }

    /// What is computed from two values of which one is not known.
    pub fn blur_with(self, other: Value) -> Value {
        match (self, other) {
            (Value::Uncounted, _) | (_, Value::Uncounted) => Value::Uncounted,
            (Value::Unknown, _) | (_, Value::Unknown) => Value::Unknown,
            (Value::Widened(_), _) => self,
            _ => other.blur(),
        }
    }

    /// This value in another cell, which unseen code has no hold on.
    pub fn copy(self) -> Value {
        if let Value::Escaped(_) = self { Value::Unknown } else { self }
    }

    pub fn object(mut self) -> Option<ObjectId> {
        self.object_mut().copied()
    }

    pub fn object_mut(&mut self) -> Option<&mut ObjectId> {
        match self {
            Value::Pointer(object, ..)
            | Value::Somewhere(object, ..)
            | Value::Slice { object, .. }
            | Value::Channel(object)
            | Value::Map(object)
            | Value::Tuple(object)
            | Value::Boxed(object, _)
            | Value::Func(object, _) => Some(object).filter(|object| **object != NO_OBJECT),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    AndNot,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
}

impl Arithmetic {
    /// The exact result, if there is one that fits.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Divide => a.checked_div(b),
            Arithmetic::Remainder => a.checked_rem(b),
            Arithmetic::And => Some(a & b),
            Arithmetic::Or => Some(a | b),
            Arithmetic::Xor => Some(a ^ b),
            Arithmetic::AndNot => Some(a & !b),
            Arithmetic::ShiftLeft => a.checked_mul(2_i64.checked_pow(b.try_into().ok()?)?),
            Arithmetic::ShiftRight => a.checked_shr(b.try_into().ok()?),
            Arithmetic::Min => Some(a.min(b)),
            Arithmetic::Max => Some(a.max(b)),
        }
    }
}
