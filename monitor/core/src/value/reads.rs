//! Which parts of which messages a specification reads.

use super::{NUMBER, as_omitted, marked, omitted};
use serde_json::Value;
use std::borrow::Cow;

/// The most items of an array that a report could show.
const SHOWN: usize = 128;

/// A step into a value: an item of an array, or a field of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Key<'a> {
    Index(usize),
    Name(Cow<'a, str>),
}

/// The parts of messages that a checker reads. A session takes no others from a message, unless it
/// records, and no report shows them.
///
/// ```
/// use protoll_monitor::Reads;
///
/// let mut ids = Reads::item("Login", 0);
/// ids.add(&Reads::item("Logout", 0));
/// assert_ne!(ids, Reads::NOTHING);
/// ```
// A tree, whose first level is the label. Of a node with nothing below it, only the shape is read:
// whether there is a value, and how many items it has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    is_whole: bool,
    /// Each includes what `others` reads.
    parts: Vec<(Key<'static>, Reads)>,
    others: Option<Box<Reads>>,
}

pub(super) static ALL: Reads = Reads::ALL;

impl Reads {
    /// No part of any message.
    pub const NOTHING: Reads = Reads { is_whole: false, parts: Vec::new(), others: None };
    /// The whole value of every message.
    pub const ALL: Reads = Reads { is_whole: true, parts: Vec::new(), others: None };

    /// One field of the messages with this label, which have several.
    pub fn item(label: &str, index: usize) -> Reads {
        Reads::ALL.under(Some(Key::Index(index))).labelled(Some(label))
    }

    /// Also reads what `other` does.
    pub fn add(&mut self, other: &Reads) {
        if self.is_whole || other.is_whole {
            return *self = Reads::ALL;
        }
        for (key, _) in &other.parts {
            if !self.parts.iter().any(|own| own.0 == *key) {
                self.parts.push((key.clone(), self.others.as_deref().cloned().unwrap_or_default()));
            }
        }
        for (key, own) in &mut self.parts {
            other.part(key).inspect(|part| own.add(part));
        }
        other.others.as_ref().inspect(|others| self.others.get_or_insert_default().add(others));
    }

    /// Reads this much of the part at `key`, or with `None` of every part.
    #[doc(hidden)]
    #[must_use]
    pub fn under(self, key: Option<Key<'static>>) -> Reads {
        match key {
            Some(key) => Reads { parts: vec![(key, self)], ..Reads::NOTHING },
            None => Reads { others: Some(Box::new(self)), ..Reads::NOTHING },
        }
    }

    /// Reads this much of the messages with `label`, or with `None` of all.
    #[doc(hidden)]
    #[must_use]
    pub fn labelled(self, label: Option<&str>) -> Reads {
        self.under(label.map(|label| Key::Name(label.to_owned().into())))
    }

    /// What it reads of the part at `key`, if anything.
    #[doc(hidden)]
    #[inline]
    pub fn part(&self, key: &Key<'_>) -> Option<&Reads> {
        if self.is_whole {
            return Some(self);
        }
        self.parts.iter().find(|part| part.0 == *key).map(|part| &part.1).or(self.others.as_deref())
    }

    /// What it reads of a message with `label`, if anything.
    #[doc(hidden)]
    #[inline]
    pub fn of(&self, label: Option<&str>) -> Option<&Reads> {
        self.part(&Key::Name(label.unwrap_or_default().into()))
    }

    #[doc(hidden)]
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// What a report may show of a message's value.
    #[doc(hidden)]
    pub fn shown(&self, label: Option<&str>, value: Option<&Value>) -> Option<Value> {
        Some(self.of(label)?.mask(value?)).filter(|value| as_omitted(value).is_none())
    }

    fn mask(&self, value: &Value) -> Value {
        let unread = || omitted("not read");
        let part = |key, value| self.part(&key).map(|reads| reads.mask(value));
        match value {
            Value::Array(items) => {
                let items = items.iter().take(SHOWN).enumerate();
                items.map(|(at, item)| part(Key::Index(at), item).unwrap_or_else(unread)).collect()
            }
            _ if self.is_whole => value.clone(),
            Value::Object(fields) if as_omitted(value).or(marked(value, NUMBER)).is_none() => {
                let fields = fields.iter();
                fields
                    .filter_map(|(name, it)| Some((name, part(Key::Name(name.into()), it)?)))
                    .collect()
            }
            _ => unread(),
        }
    }

    /// What was left out of `value` although it is read, if anything was.
    #[doc(hidden)]
    pub fn omission<'v>(&self, value: &'v Value) -> Option<&'v str> {
        let within = |key, value| self.part(&key)?.omission(value);
        match value {
            Value::Array(items) => (0..).zip(items).find_map(|(at, it)| within(Key::Index(at), it)),
            Value::Object(fields) => as_omitted(value).or_else(|| {
                fields.iter().find_map(|(name, it)| within(Key::Name(name.into()), it))
            }),
            _ => None,
        }
    }
}
