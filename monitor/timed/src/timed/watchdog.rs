//! A monitor with a clock and a thread of its own, so that a deadline is missed out loud.
//!
//! Invariants: the clock is read under the lock, so times never go back. The thread is woken only
//! when a deadline moves earlier than its alarm, so a repeated deadline costs no system call.

use super::EffectMonitor;
use crate::primitive::unpoisoned;
use crate::{Checker, Verdict};
use std::ops::ControlFlow;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

/// Watches a running program. Share it between threads by reference.
///
/// The current instant is open from the start until [`Watchdog::finish`], so a program that falls
/// silent under a deadline is reported when that deadline passes.
///
/// ```
/// use protoll_monitor::{Verdict, property::timed::{Effect, Watchdog}};
///
/// let monitor = Effect::parse("t < 60000 : ({Phase}#t)*")?.monitor()?;
/// let watchdog = Watchdog::start(monitor, |report| eprintln!("{report}"))?;
/// for _ in 0..3 {
///     watchdog.emit("Phase");
///     assert!(watchdog.end_instant().is_continue());
/// }
/// assert_eq!(watchdog.finish(), Verdict::Satisfied);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Watchdog {
    shared: Arc<Shared>,
    thread: Option<thread::JoinHandle<()>>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    clock: Box<dyn Fn() -> u64 + Send + Sync>,
}

struct State {
    monitor: EffectMonitor,
    /// When the thread will next look by itself.
    alarm: u64,
    closed: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.state.lock())
    }

    /// Waits for a final verdict and explains it, or for the watchdog to close.
    fn watch(&self) -> Option<String> {
        let mut state = self.lock();
        loop {
            let now = (self.clock)();
            if !state.closed {
                let _ = state.monitor.elapse(now);
            }
            if matches!(state.monitor.verdict(), Verdict::Violated | Verdict::Unknown) {
                return Some(state.monitor.explain());
            } else if state.closed {
                return None;
            }
            state.alarm = state.monitor.deadline().unwrap_or(u64::MAX);
            let nap = Duration::from_nanos(state.alarm.saturating_sub(now));
            state = unpoisoned(self.changed.wait_timeout(state, nap)).0;
        }
    }
}

impl Watchdog {
    /// Starts the time, and the first instant, now.
    ///
    /// `report` runs at most once, on the watchdog's thread, with the explanation of a violation
    /// or of a limit that stopped the monitor.
    ///
    /// # Errors
    ///
    /// If the system cannot start a thread.
    pub fn start(
        monitor: EffectMonitor,
        report: impl FnOnce(&str) + Send + 'static,
    ) -> io::Result<Watchdog> {
        let start = Instant::now();
        Watchdog::with_clock(monitor, move || start.elapsed().as_nanos() as u64, report)
    }

    /// As [`Watchdog::start`], with a `clock` that gives nanoseconds from the start.
    ///
    /// While it waits, the thread assumes that the clock keeps pace with real time.
    pub fn with_clock(
        monitor: EffectMonitor,
        clock: impl Fn() -> u64 + Send + Sync + 'static,
        report: impl FnOnce(&str) + Send + 'static,
    ) -> io::Result<Watchdog> {
        let state = Mutex::new(State { monitor, alarm: 0, closed: false });
        let shared = Arc::new(Shared { state, changed: Condvar::new(), clock: Box::new(clock) });
        let watched = Arc::clone(&shared);
        let thread =
            thread::Builder::new().name("protoll-watchdog".to_owned()).spawn(move || {
                if let Some(explanation) = watched.watch() {
                    report(&explanation);
                }
            })?;
        Ok(Watchdog { shared, thread: Some(thread) })
    }

    /// Adds a signal to the current instant.
    pub fn emit(&self, signal: &str) {
        self.shared.lock().monitor.emit(signal);
    }

    /// Ends the current instant now, and starts the next. Breaks as [`Checker::step`] does.
    pub fn end_instant(&self) -> ControlFlow<Verdict> {
        let mut state = self.shared.lock();
        let flow = state.monitor.instant([], (self.shared.clock)());
        if flow.is_break() || state.monitor.deadline().is_some_and(|time| time < state.alarm) {
            state.alarm = 0;
            self.shared.changed.notify_one();
        }
        flow
    }

    /// The verdict on the instants that have ended, and on the time that has passed since.
    pub fn verdict(&self) -> Verdict {
        let mut state = self.shared.lock();
        if state.monitor.elapse((self.shared.clock)()).is_break() {
            self.shared.changed.notify_one();
        }
        state.monitor.verdict()
    }

    /// Ends the run, without the current instant. Any report has been made when this returns.
    pub fn finish(self) -> Verdict {
        let mut state = self.shared.lock();
        let _ = state.monitor.elapse((self.shared.clock)());
        state.closed = true;
        state.monitor.finish()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.changed.notify_one();
        let other =
            |thread: &mut thread::JoinHandle<()>| thread.thread().id() != thread::current().id();
        // A panic in `report` has already been printed by its own thread.
        let _ = self.thread.take_if(other).map(thread::JoinHandle::join);
    }
}

impl fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watchdog").field(&self.shared.lock().monitor).finish()
    }
}
