//! What the compiled engine needs of a message, found without building its value.

use super::compiled::OTHER_LABEL;
use super::expr::Expr;
use super::terms::LabelId;
use crate::Message;
use serde_json::Value;

/// What the protocol needs of one message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digest {
    pub(super) label: LabelId,
    /// Which of the fields below are known.
    pub(super) probe: Probe,
    /// How many items the value has, or `u16::MAX` for more.
    pub(super) length: u16,
    pub(super) key: i64,
}

/// What a digest finds out beside the label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    Nothing,
    /// The key, which is the whole value.
    Whole,
    /// The length of the value, which is an array.
    Length,
    /// That length, and the key, which is this item.
    Item(u8),
}

impl Probe {
    /// The probe that finds a key in this `part` of the message, if there is one.
    pub(super) fn of(part: &Expr) -> Option<Probe> {
        match part {
            Expr::Message => Some(Probe::Whole),
            Expr::Part(whole, index) if **whole == Expr::Message => match &**index {
                Expr::Const(index) => Some(Probe::Item(index.as_u64()?.try_into().ok()?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The probe that finds all that both do, if there is one.
    pub(super) fn and(self, other: Probe) -> Option<Probe> {
        match (self, other) {
            (Probe::Nothing, both) | (both, Probe::Nothing) => Some(both),
            (Probe::Length, both @ Probe::Item(_)) | (both @ Probe::Item(_), Probe::Length) => {
                Some(both)
            }
            _ => (self == other).then_some(self),
        }
    }
}

impl Default for Digest {
    fn default() -> Digest {
        Digest::of_label(OTHER_LABEL)
    }
}

impl Digest {
    #[inline]
    pub(super) fn of_label(label: LabelId) -> Digest {
        Digest { label, probe: Probe::Nothing, length: 0, key: 0 }
    }

    #[inline]
    pub(super) fn of_message<M: Message + ?Sized>(
        label: LabelId,
        probe: Probe,
        message: &M,
    ) -> Digest {
        let item = match probe {
            Probe::Nothing => return Digest::of_label(label),
            Probe::Whole => None,
            Probe::Length => message.item(usize::MAX),
            Probe::Item(index) => message.item(index.into()),
        };
        match item {
            Some((length, key)) => Digest::new(label, probe, length, key.as_ref()),
            None => Digest::of_value(label, probe, message.value().as_ref()),
        }
    }

    #[inline]
    pub(super) fn of_value(label: LabelId, probe: Probe, value: Option<&Value>) -> Digest {
        match (probe, value) {
            (Probe::Whole, key) => Digest::new(label, probe, 0, key),
            (Probe::Length, Some(Value::Array(items))) => {
                Digest::new(label, probe, items.len(), None)
            }
            (Probe::Item(index), Some(Value::Array(items))) => {
                Digest::new(label, probe, items.len(), items.get(usize::from(index)))
            }
            _ => Digest::of_label(label),
        }
    }

    /// A key that is no small integer is left to the path that has the value.
    #[inline]
    fn new(label: LabelId, probe: Probe, length: usize, key: Option<&Value>) -> Digest {
        let length = length.try_into().unwrap_or(u16::MAX);
        match key.and_then(Value::as_i64).or((probe == Probe::Length).then_some(0)) {
            Some(key) => Digest { label, probe, length, key },
            None => Digest::of_label(label),
        }
    }
}
