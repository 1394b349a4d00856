//! The picture of who waits for what, as data and as text.

use crate::error::{At, place};
use protoll_core::source::printable;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, ops::Deref, panic::Location};

/// Every call of a session that waits with no time limit, oldest first. It is a slice of [`Wait`]s,
/// and displays as one line for each. Made by [`Session::waits`](crate::Session::waits).
#[derive(Clone, Debug)]
pub struct Waits(pub(crate) Option<Vec<Wait>>);

/// One call that waits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wait {
    /// The role that makes the call. For a lock, a condition variable or a join, the thread.
    pub who: Arc<str>,
    /// The thread that is blocked, or `None` for a task.
    pub thread: Option<Arc<str>>,
    /// The other roles that this thread or task plays.
    pub also_plays: Vec<Arc<str>>,
    /// What would end the wait, and the name of that role, lock or thread. A select has several.
    pub wants: Vec<(WaitKind, Arc<str>)>,
    /// The locks that it holds and that somebody waits for, with where it took each.
    pub holds: Vec<(Arc<str>, &'static Location<'static>)>,
    /// Where the call is.
    pub at: &'static Location<'static>,
    /// How long it has waited.
    pub waited: Duration,
    /// Whether it is a future that has been woken, and not polled since.
    pub is_woken: bool,
    /// Whether it is part of a suspected deadlock, or waits for one.
    pub is_stuck: bool,
}

/// What a call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitKind {
    /// Room in a channel, or the receiver at a rendezvous.
    Send,
    /// Room in a mailbox.
    Mailbox,
    /// A message.
    Receive,
    /// A reply.
    Reply,
    /// A `Mutex` or an `RwLock`.
    Lock,
    /// A notification.
    Condvar,
    /// The end of a thread.
    Join,
}

impl Wait {
    /// Its line in a report, which leaves out how long it has waited.
    pub(super) fn line(&self) -> String {
        let want = |(kind, name): &(WaitKind, Arc<str>)| match kind {
            WaitKind::Send => format!("to send to {name}"),
            WaitKind::Mailbox => format!("for room in the mailbox of {name}"),
            WaitKind::Receive => format!("to receive from {name}"),
            WaitKind::Reply => format!("for a reply from {name}"),
            WaitKind::Lock => format!("for the lock {name}"),
            WaitKind::Condvar => format!("on the condition variable {name}"),
            WaitKind::Join => format!("for the end of {name}"),
        };
        let wants = self.wants.iter().map(want).collect::<Vec<_>>().join(", or ");
        let mut line = format!("{} waits {wants}, at {}", self.who, place(self.at));
        if let Some(thread) = self.thread.as_ref().filter(|&thread| *thread != self.who) {
            line += &format!(", on {thread}");
        }
        if !self.also_plays.is_empty() {
            line += &format!(", and also plays {}", self.also_plays.join(", "));
        }
        let hold = |(lock, at): &(Arc<str>, At)| format!("; it holds {lock} ({})", place(at));
        line.extend(self.holds.iter().map(hold));
        if self.is_woken {
            line += "; it has been woken, but its future is not polled";
        }
        printable(&line).into()
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stuck = if self.is_stuck { " (stuck)" } else { "" };
        write!(f, "for {:.1?}{stuck}: {}", self.waited, self.line())
    }
}

impl Deref for Waits {
    type Target = [Wait];

    fn deref(&self) -> &[Wait] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_deref() {
            None => f.write_str("waits are unknown: build the session with `detect_deadlocks()`"),
            Some([]) => f.write_str("nobody waits"),
            Some(waits) => {
                f.write_str(&Vec::from_iter(waits.iter().map(Wait::to_string)).join("\n"))
            }
        }
    }
}
