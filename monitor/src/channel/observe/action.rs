//! A channel's action as an event, now or later.
//!
//! The event that a checker sees has no `t` and no `at`, which would cost more than checking does.

use crate::channel::link::{Attempt, Link};
use crate::channel::{At, Error, place};
use crate::protocol::action::Kind;
use crate::trace::{Event, Op};
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;

/// A role's name. A short one is copied, since both ends of a channel would write a shared count.
enum Role {
    Short(u8, [u8; 22]),
    Long(Arc<str>),
}

impl Role {
    #[inline]
    fn new(name: &Arc<str>) -> Role {
        let mut bytes = [0; 22];
        let Some(room) = bytes.get_mut(..name.len()) else { return Role::Long(name.clone()) };
        room.copy_from_slice(name.as_bytes());
        Role::Short(name.len() as u8, bytes)
    }

    fn text(&self) -> &str {
        match self {
            // SAFETY: these bytes are a whole `str`. Checking again would cost as much as an LTL step.
            Role::Short(len, bytes) => unsafe {
                str::from_utf8_unchecked(&bytes[..usize::from(*len)])
            },
            Role::Long(name) => name,
        }
    }
}

/// An action kept for later.
pub(super) struct Action {
    kind: Kind,
    ends: [Role; 2],
    label: Option<&'static str>,
    value: Option<Value>,
    pub at: At,
}

impl Action {
    #[inline]
    pub fn new(link: &Link, attempt: &Attempt<'_>) -> Action {
        let Attempt { kind, label, value, at, .. } = *attempt;
        let ends = [Role::new(&link.from), Role::new(&link.to)];
        Action { kind, ends, label, value: value.cloned(), at }
    }

    pub fn event(&self) -> Event<'_> {
        event(self.kind, self.ends.each_ref().map(Role::text), self.label, self.value.as_ref())
    }
}

#[inline(always)]
pub(super) fn event<'a>(
    kind: Kind,
    [from, to]: [&'a str; 2],
    label: Option<&'a str>,
    value: Option<&'a Value>,
) -> Event<'a> {
    let (from, to) = (Cow::Borrowed(from), Cow::Borrowed(to));
    let (label, value) = (label.map(Cow::Borrowed), value.map(Cow::Borrowed));
    Event::new(match kind {
        Kind::Send => Op::Send { from, to, label, value },
        Kind::Sync => Op::Sync { from, to, label, value },
        Kind::Recv => Op::Recv { from, to },
        Kind::Close => Op::Close { from, to },
    })
}

/// Adds to a checker's report the place that it was not told.
#[cold]
pub(super) fn locate(error: &Error, at: At) -> Error {
    Error::new(error.kind(), format!("{error}\nnote: the action is at {}", place(at)))
}
