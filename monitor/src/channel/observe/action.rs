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

/// An action kept for later, in a form that needs no copy of a text.
pub(super) struct Action {
    kind: Kind,
    ends: [Arc<str>; 2],
    label: Option<&'static str>,
    value: Option<Value>,
    pub at: At,
}

impl Action {
    pub fn new(link: &Link, attempt: &Attempt<'_>) -> Action {
        let Attempt { kind, label, value, at, .. } = *attempt;
        let ends = [link.from.clone(), link.to.clone()];
        Action { kind, ends, label, value: value.cloned(), at }
    }

    pub fn event(&self) -> Event<'_> {
        event(self.kind, [&self.ends[0], &self.ends[1]], self.label, self.value.as_ref())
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
