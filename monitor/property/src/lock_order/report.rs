//! What a deadlock report holds, and its wording.

use super::claim::{Claim, Resource};
use crate::name::Name;
use crate::source::printable;
use serde::Serialize;
use std::fmt;

/// Whether the threads of a cycle were all waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Deadlock {
    /// This run got through, and another schedule may not.
    Possible,
    /// Each thread of the cycle waits for the next.
    Actual,
}

/// What one edge of a cycle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WaitKind {
    /// The thread holds one lock and requests another.
    Lock,
    /// It waits to write, which keeps new readers out. `holds` and `requests` are that one lock.
    Writer,
    /// It holds a lock and waits on the condition variable `requests`.
    Wait,
    /// It needs a lock before it notifies the condition variable `holds`.
    Notify,
}

/// One edge of a cycle: a thread that held one lock and asked for another.
///
/// ```
/// use protoll_monitor::property::lock_order::{Deadlock, LockOrderMonitor, WaitKind};
/// use protoll_monitor::{Checker, trace::{Event, Op}};
///
/// let mut locks = LockOrderMonitor::new();
/// let _ = locks.step(&Event::new(Op::acquire("p", "a", false, false)));
/// let _ = locks.step(&Event::new(Op::request("p", "a", false, false)));
/// assert_eq!(locks.cycle()[0].to_string(), "event 2: p holds a and requests a");
/// assert_eq!((locks.deadlock(), locks.cycle()[0].kind), (Some(Deadlock::Actual), WaitKind::Lock));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// The thread.
    pub thread: String,
    /// The lock that it held.
    pub holds: String,
    /// Whether it held that lock for reading.
    pub holds_shared: bool,
    /// Where it took that lock, as `file:line`.
    pub holds_at: Option<String>,
    /// The lock that it asked for, which the next thread of the cycle held.
    pub requests: String,
    /// Whether it asked to read.
    pub requests_shared: bool,
    /// Where it asked, as `file:line`.
    pub requests_at: Option<String>,
    /// The number, from 1, of the event at which it asked.
    pub event: u64,
    /// What kind of edge it is.
    pub kind: WaitKind,
}

impl Wait {
    pub(super) fn new(thread: &Name, held: &Claim, requested: &Claim, event: u64) -> Wait {
        Wait {
            thread: thread.to_string(),
            holds: held.name.to_string(),
            holds_shared: held.shared,
            holds_at: held.at.as_ref().map(Name::to_string),
            requests: requested.name.to_string(),
            requests_shared: requested.shared,
            requests_at: requested.at.as_ref().map(Name::to_string),
            event,
            kind: match (held.kind, requested.kind) {
                (Resource::Queue, _) => WaitKind::Writer,
                (Resource::Condvar, _) => WaitKind::Notify,
                (_, Resource::Condvar) => WaitKind::Wait,
                _ => WaitKind::Lock,
            },
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lock = |name: &str, shared: bool, at: &Option<String>| {
            let mode = if shared { " for reading" } else { "" };
            let at = at.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
            format!("{name}{mode}{at}")
        };
        let holds = lock(&self.holds, self.holds_shared, &self.holds_at);
        let requests = lock(&self.requests, self.requests_shared, &self.requests_at);
        let what = match self.kind {
            WaitKind::Lock => format!("holds {holds} and requests {requests}"),
            WaitKind::Writer => format!("requests {requests} for writing, ahead of new readers"),
            WaitKind::Wait => format!("holds {holds} and waits on {requests}"),
            WaitKind::Notify => format!("needs {requests} before it can notify {holds}"),
        };
        f.write_str(&printable(&format!("event {}: {} {what}", self.event, self.thread)))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Cycle {
    pub deadlock: Deadlock,
    pub waits: Vec<Wait>,
    /// False if something that the monitor has merged or forgotten may rule it out.
    pub is_certain: bool,
}

impl Cycle {
    pub fn actual(waits: Vec<Wait>) -> Cycle {
        Cycle { deadlock: Deadlock::Actual, waits, is_certain: true }
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.waits.len();
        let has = |kind| self.waits.iter().any(|wait| wait.kind == kind);
        let in_a_cycle = format!("{count} locks are taken in a cycle");
        let (possible, help) = if has(WaitKind::Wait) {
            let cause =
                "a thread waits on a condition variable, and holds a lock that the notifier needs";
            (cause, "release the other locks before the wait")
        } else if has(WaitKind::Writer) {
            let help =
                "read a lock once, and take it in the same order as other locks even for reading";
            ("a reader can queue behind a writer that waits for a reader", help)
        } else {
            (&*in_a_cycle, "take these locks in the same order in every thread")
        };
        match self.deadlock {
            _ if !self.is_certain => {
                write!(f, "{possible}, but the monitor has had to forget what may rule this out")
            }
            _ if count == 1 => write!(f, "actual deadlock: a thread requests a lock that it holds"),
            Deadlock::Actual => write!(f, "actual deadlock: {count} threads wait for each other"),
            Deadlock::Possible => write!(f, "possible deadlock: {possible}"),
        }?;
        self.waits.iter().try_for_each(|wait| write!(f, "\n  {wait}"))?;
        if count > 1 {
            write!(f, "\nhelp: {help}")?;
        }
        if self.deadlock == Deadlock::Possible {
            f.write_str(
                "\nhelp: if the end of a `std::thread::scope` keeps these threads apart, ",
            )?;
            f.write_str("use `Session::scope`, whose end is seen")?;
        }
        Ok(())
    }
}
