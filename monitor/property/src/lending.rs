//! What the monitors that lend [`Share`](protoll_core::Share)s have in common.
//!
//! A share takes only the usual step. Whatever starts or decides something is left to the whole
//! monitor, which explains it as ever.

use crate::trace::{Event, Op};
use serde_json::Value;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Send,
    Recv,
    Close,
}

/// A send, receive or close, as the role that does it sees it.
pub(super) struct OwnAction<'a> {
    pub direction: Direction,
    pub peer: &'a str,
    pub label: Option<&'a str>,
    pub value: Option<&'a Value>,
}

impl<'a> OwnAction<'a> {
    /// `None` for other events, and for a receive that does not show its message.
    #[inline(always)]
    pub fn of(event: &'a Event<'_>) -> Option<OwnAction<'a>> {
        let (direction, peer, label, value) = match &event.op {
            Op::Send { to, label, value, .. } => {
                (Direction::Send, to, label.as_deref(), value.as_deref())
            }
            Op::Recv { from, .. } => {
                let message = event.received.as_ref()?;
                (Direction::Recv, from, Some(&*message.label), message.value.as_deref())
            }
            Op::Close { to, .. } => (Direction::Close, to, None, None),
            _ => return None,
        };
        Some(OwnAction { direction, peer, label, value })
    }
}

/// The thread of an event that may make it wait for a lock, or end such a wait.
#[inline(always)]
pub(super) fn locker<'e>(op: &'e Op<'_>) -> Option<&'e str> {
    match op {
        Op::Request { by, .. } | Op::Acquire { by, .. } | Op::Release { by, .. } => Some(by),
        Op::Wait { by, .. } | Op::Notify { by, .. } => Some(by),
        _ => None,
    }
}

/// Where a monitor's shares are left for it. A share takes its own address out first, or the two
/// would keep each other alive.
pub(super) struct Returns<T>(Arc<Mutex<Vec<T>>>);

impl<T> Returns<T> {
    /// The same place, for a share to keep.
    pub fn address(&self) -> Returns<T> {
        Returns(self.0.clone())
    }

    pub fn leave(&self, share: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(share);
    }

    pub fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop()
    }
}

impl<T> Default for Returns<T> {
    fn default() -> Self {
        Returns(Arc::default())
    }
}

/// The clone of a monitor has lent nothing, so it gets a place of its own.
impl<T> Clone for Returns<T> {
    fn clone(&self) -> Self {
        Returns::default()
    }
}

impl<T> fmt::Debug for Returns<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Returns")
    }
}
