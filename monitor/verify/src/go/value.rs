//! What a register or a cell of memory holds, and arithmetic on it.

use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// An index into a program's code.
pub(crate) type Pc = u32;
pub(crate) type FuncId = u32;
/// The number of a type. Identical types have one number.
pub(crate) type Ty = u32;
/// The number of a term. Its operands have lower ones, and 0 is for a value that has none.
pub(crate) type TermId = u32;
/// An index into a state's objects.
pub(crate) type ObjectId = u32;
/// Stands in for the captured values of a function that has none.
pub(crate) const NO_OBJECT: ObjectId = ObjectId::MAX;
/// Arithmetic that goes further from zero gives unknown data, so that counters are finite.
pub(crate) const SMALL: i64 = 10_000;

/// The term of an unknown value: see `witness`. It is no part of the value's identity, so a run
/// that is played again with tags passes through the same states as without.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(crate) struct Tag(pub TermId);

impl PartialEq for Tag {
    fn eq(&self, _: &Tag) -> bool {
        true
    }
}

impl Ord for Tag {
    fn cmp(&self, _: &Tag) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Tag {
    fn partial_cmp(&self, other: &Tag) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Tag {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// What is known of a function that is not in view. Of any other, not even that it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Unread {
    Returns,
    /// It returns a random number, or the time.
    Draws,
    /// Its name says that it may end the run.
    MayExit,
}

/// In memory a struct or an array is its cells, one after another. In a register it is a `Tuple`,
/// unless it has only one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Value {
    Nil,
    Unknown(#[serde(skip)] Tag),
    /// Unknown, but not nil.
    NonNil(#[serde(skip)] Tag),
    /// An unknown length or count, or the counter of a very long loop.
    Uncounted(#[serde(skip)] Tag),
    /// Unknown only because the search gave up following what this instruction computes.
    Widened(Pc),
    /// A cell that the unseen code called here may change at any time.
    Escaped(Pc, #[serde(skip)] Tag),
    Unread(Unread),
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
    pub const UNKNOWN: Value = Value::Unknown(Tag(0));
    pub const NON_NIL: Value = Value::NonNil(Tag(0));
    pub const UNCOUNTED: Value = Value::Uncounted(Tag(0));

    pub fn is_unknown(mut self) -> bool {
        self.tag_mut().is_some() || matches!(self, Value::Widened(_))
    }

    fn tag_mut(&mut self) -> Option<&mut Tag> {
        use Value::{Escaped, NonNil, Uncounted, Unknown};
        let (Unknown(tag) | NonNil(tag) | Uncounted(tag) | Escaped(_, tag)) = self else {
            return None;
        };
        Some(tag)
    }

    pub fn tag(mut self) -> Tag {
        self.tag_mut().copied().unwrap_or_default()
    }

    pub fn tagged(mut self, tag: Tag) -> Value {
        self.tag_mut().into_iter().for_each(|own| *own = tag);
        self
    }

    /// What is computed from this value when it is not known. It keeps the reason.
    pub fn blur(self) -> Value {
        match self {
            Value::Widened(_) | Value::Uncounted(_) => self.tagged(Tag(0)),
            _ => Value::UNKNOWN,
        }
    }

    /// What is computed from two values of which one is not known.
    pub fn blur_with(self, other: Value) -> Value {
        match (self, other) {
            (Value::Uncounted(_), _) | (_, Value::Uncounted(_)) => Value::UNCOUNTED,
            (Value::Unknown(_), _) | (_, Value::Unknown(_)) => Value::UNKNOWN,
            (Value::Widened(_), _) => self,
            _ => other.blur(),
        }
    }

    /// This value in another cell, which unseen code has no hold on.
    pub fn copy(self) -> Value {
        if let Value::Escaped(_, tag) = self { Value::Unknown(tag) } else { self }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
