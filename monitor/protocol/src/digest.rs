//! What the compiled engine needs of a message, found without building its value.

use super::expr::Expr;
use super::terms::{LabelId, OTHER_LABEL};
use crate::Message;
use serde_json::Value;

/// What the protocol needs of one message. It is two words, so that it is copied whole.
#[derive(Clone, Copy, Debug)]
pub struct Digest {
    /// The label, the length and the probe, from the lowest bits up.
    packed: u64,
    pub(super) key: i64,
}

/// What a digest finds out beside the label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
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
        Digest { packed: label.into(), key: 0 }
    }

    #[inline(always)]
    pub(super) fn of_parts(label: LabelId, probe: Probe, length: u16, key: i64) -> Digest {
        let probe = match probe {
            Probe::Nothing => 0,
            Probe::Whole => 1,
            Probe::Length => 2,
            Probe::Item(index) => 3 + u64::from(index),
        };
        Digest { packed: u64::from(label) | u64::from(length) << 32 | probe << 48, key }
    }

    #[inline(always)]
    pub(super) fn label(&self) -> LabelId {
        self.packed as LabelId
    }

    /// How many items the value has, or `u16::MAX` for more.
    #[inline(always)]
    pub(super) fn length(&self) -> u16 {
        (self.packed >> 32) as u16
    }

    /// Which of the length and the key are known.
    #[inline(always)]
    pub(super) fn probe(&self) -> Probe {
        match self.packed >> 48 {
            0 => Probe::Nothing,
            1 => Probe::Whole,
            2 => Probe::Length,
            item => Probe::Item((item - 3) as u8),
        }
    }

    /// The digest of a message, unless its value must be built for that.
    #[inline(always)]
    pub(super) fn of_message(
        label: LabelId,
        probe: Probe,
        message: &impl Message,
    ) -> Option<Digest> {
        let index = match probe {
            Probe::Nothing => return Some(Digest::of_label(label)),
            Probe::Whole => return Some(Digest::new(label, probe, Some((0, message.integer()?)))),
            Probe::Length => usize::MAX,
            Probe::Item(index) => index.into(),
        };
        Some(Digest::new(label, probe, Some(message.item(index)?)))
    }

    /// Whether two messages with no values are known not to have different keys.
    #[inline]
    pub fn agrees_with(&self, other: &Digest) -> bool {
        let has_key = |digest: &Digest| matches!(digest.probe(), Probe::Whole | Probe::Item(_));
        self.key == other.key || !has_key(self) || !has_key(other)
    }

    /// A value with this digest, for a report on a message whose own value was never built.
    pub(super) fn outline(&self) -> Option<Value> {
        let item = |at| {
            if self.probe() == Probe::Item(at as u8) && at < 256 {
                self.key.into()
            } else {
                Value::Null
            }
        };
        match self.probe() {
            Probe::Nothing => None,
            Probe::Whole => Some(self.key.into()),
            Probe::Length | Probe::Item(_) => Some((0..self.length()).map(item).collect()),
        }
    }

    #[inline]
    pub(super) fn of_value(label: LabelId, probe: Probe, value: Option<&Value>) -> Digest {
        let found = match probe {
            Probe::Nothing => None,
            Probe::Whole => Some((0, value.and_then(Value::as_i64))),
            Probe::Length => item(value, usize::MAX),
            Probe::Item(index) => item(value, index.into()),
        };
        Digest::new(label, probe, found)
    }

    /// From a length and a key. A key that is no small integer is left to the path that has the value.
    #[inline(always)]
    fn new(label: LabelId, probe: Probe, found: Option<(usize, Option<i64>)>) -> Digest {
        match found {
            Some((length, key)) if key.is_some() || probe == Probe::Length => {
                let length = length.try_into().unwrap_or(u16::MAX);
                Digest::of_parts(label, probe, length, key.unwrap_or(0))
            }
            _ => Digest::of_label(label),
        }
    }
}

/// As [`Message::item`].
fn item(value: Option<&Value>, index: usize) -> Option<(usize, Option<i64>)> {
    let items = value?.as_array()?;
    Some((items.len(), items.get(index).and_then(Value::as_i64)))
}
