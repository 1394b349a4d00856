//! What a deadlock report holds, and its wording.

use serde::Serialize;
use std::fmt;

/// Whether the threads of a cycle were all waiting.
///
/// ```
/// use protoll_monitor::property::lock_order::{Deadlock, LockOrderMonitor};
/// use protoll_monitor::{Checker, trace::{Event, Op}};
///
/// let mut locks = LockOrderMonitor::new();
/// let _ = locks.step(&Event::new(Op::acquire("p", "a", false, false)));
/// let _ = locks.step(&Event::new(Op::request("p", "a", false, false)));
/// assert_eq!(locks.deadlock(), Some(Deadlock::Actual));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Deadlock {
    /// This run got through, and another schedule may not.
    Possible,
    /// Each thread of the cycle waits for the next.
    Actual,
}

/// One edge of a cycle: a thread that held one lock and asked for another.
///
/// ```
/// use protoll_monitor::property::lock_order::LockOrderMonitor;
/// use protoll_monitor::{Checker, trace::{Event, Op}};
///
/// let mut locks = LockOrderMonitor::new();
/// let _ = locks.step(&Event::new(Op::acquire("p", "a", false, false)));
/// let _ = locks.step(&Event::new(Op::request("p", "a", false, false)));
/// assert_eq!(locks.cycle()[0].to_string(), "event 2: p holds a and requests a");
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
        write!(f, "event {}: {} holds {holds} and requests {requests}", self.event, self.thread)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Cycle {
    pub deadlock: Deadlock,
    pub waits: Vec<Wait>,
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.waits.len();
        match self.deadlock {
            _ if count == 1 => write!(f, "actual deadlock: a thread requests a lock that it holds"),
            Deadlock::Actual => write!(f, "actual deadlock: {count} threads wait for each other"),
            Deadlock::Possible => {
                write!(f, "possible deadlock: {count} locks are taken in a cycle")
            }
        }?;
        self.waits.iter().try_for_each(|wait| write!(f, "\n  {wait}"))?;
        if count > 1 {
            write!(f, "\nhelp: take these locks in the same order in every thread")?;
        }
        Ok(())
    }
}
