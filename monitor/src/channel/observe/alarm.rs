//! The thread that reports a deadline which passes while the program is silent.
//!
//! It starts at the first deadline, so a session without a timed checker has none. It may ring early,
//! for a deadline that has since been met: each checker then just names its next one.

use super::outline::spawn;
use crate::channel::Error;
use crate::channel::shared::Shared;
use crate::sync::unpoisoned;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct Alarm {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The earliest deadline named since it last rang, in nanoseconds from the session's start.
    due: Option<u64>,
    /// What the thread needs, until it is started.
    unstarted: Option<(Weak<Shared>, Instant)>,
    closed: bool,
}

impl Alarm {
    pub fn serve(&self, session: &Arc<Shared>, start: Instant) {
        unpoisoned(self.state.lock()).unstarted = Some((Arc::downgrade(session), start));
    }

    /// Makes sure that it rings no later than `deadline`.
    pub fn arm(self: &Arc<Self>, deadline: Option<u64>) -> Result<(), Error> {
        let Some(deadline) = deadline else { return Ok(()) };
        let mut state = unpoisoned(self.state.lock());
        if state.due.is_none_or(|due| deadline < due) {
            state.due = Some(deadline);
            self.changed.notify_one();
        }
        let Some((session, start)) = state.unstarted.take() else { return Ok(()) };
        let alarm = self.clone();
        spawn("protoll-deadlines", move || {
            while alarm.wait(start)
                && let Some(session) = session.upgrade()
            {
                session.observers.iter().for_each(|observers| observers.elapse(&session));
            }
        })
    }

    pub fn close(&self) {
        unpoisoned(self.state.lock()).closed = true;
        self.changed.notify_one();
    }

    /// Sleeps until a deadline comes. False once the alarm is closed.
    fn wait(&self, start: Instant) -> bool {
        let mut state = unpoisoned(self.state.lock());
        while !state.closed {
            state = match state
                .due
                .map(|due| Duration::from_nanos(due).saturating_sub(start.elapsed()))
            {
                None => unpoisoned(self.changed.wait(state)),
                Some(Duration::ZERO) => return state.due.take().is_some(),
                Some(left) => unpoisoned(self.changed.wait_timeout(state, left)).0,
            };
        }
        false
    }
}
