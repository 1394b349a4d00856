//! A thread that runs jobs when their time comes. It starts with the first job.

use crate::error::{Error, ErrorKind};
use crate::primitive::unpoisoned;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

/// Names a job, and orders it among the others.
pub(crate) type Key = (Instant, u64);

#[derive(Default)]
pub(crate) struct Alarm {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    jobs: BTreeMap<Key, Box<dyn FnOnce() + Send>>,
    scheduled: u64,
    started: bool,
    closed: bool,
}

impl Alarm {
    pub fn schedule(
        self: &Arc<Self>,
        due: Instant,
        job: impl FnOnce() + Send + 'static,
    ) -> Result<Key, Error> {
        let mut state = unpoisoned(self.state.lock());
        state.scheduled += 1;
        let key = (due, state.scheduled);
        if state.closed {
            return Ok(key);
        } else if !state.started {
            let alarm = self.clone();
            spawn("protoll-alarm", move || {
                std::iter::from_fn(|| alarm.next()).for_each(|job| job())
            })?;
            state.started = true;
        }
        state.jobs.insert(key, Box::new(job));
        self.changed.notify_one();
        Ok(key)
    }

    pub fn cancel(&self, key: Key) {
        let job = unpoisoned(self.state.lock()).jobs.remove(&key);
        drop(job);
    }

    /// Drops every job, and ends the thread.
    pub fn close(&self) {
        let closed = State { closed: true, ..State::default() };
        let state = std::mem::replace(&mut *unpoisoned(self.state.lock()), closed);
        if state.started {
            self.changed.notify_one();
        }
    }

    fn next(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut state = unpoisoned(self.state.lock());
        while !state.closed {
            let first = state.jobs.keys().next();
            state = match first.map(|(due, _)| due.saturating_duration_since(Instant::now())) {
                None => unpoisoned(self.changed.wait(state)),
                Some(left) if left.is_zero() => return state.jobs.pop_first().map(|(_, job)| job),
                Some(left) => unpoisoned(self.changed.wait_timeout(state, left)).0,
            };
        }
        None
    }
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    let cannot = |error| Error::new(ErrorKind::Setup, format!("cannot start {name}: {error}"));
    spawned.map(drop).map_err(cannot)
}
