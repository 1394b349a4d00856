//! Gives threads and locks the names that events call them by.
//!
//! Invariant: two locks of a session never share a name while both exist, and neither do two threads
//! that may run at once. A checker would take them for one.

use crate::primitive::unpoisoned;
use crate::{Error, ErrorKind, thread_name};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Mutex};

/// How many names that no lock has any more keep their numbering.
const SPARE: usize = 10_000;

/// The names in use in one session.
#[derive(Default)]
pub(crate) struct Register {
    locks: Mutex<Locks>,
    threads: Mutex<FxHashSet<Arc<str>>>,
}

#[derive(Default)]
struct Locks {
    /// How many locks have asked for each name, and how many of those still exist.
    counts: FxHashMap<Box<str>, (u64, u64)>,
    /// How many names the last sweep left.
    kept: usize,
}

/// Keeps a lock's name from being given again.
pub(super) struct LockName {
    register: Arc<Register>,
    pub text: Arc<str>,
    /// The length of the name that it asked for.
    wanted: usize,
}

impl Drop for LockName {
    fn drop(&mut self) {
        let mut locks = unpoisoned(self.register.locks.lock());
        if let Some((_, existing)) = locks.counts.get_mut(&self.text[..self.wanted]) {
            *existing -= 1;
        }
    }
}

impl Register {
    /// `wanted` the first time, then `wanted#2`, `wanted#3` and so on.
    pub(super) fn lock(self: &Arc<Self>, wanted: &str) -> LockName {
        let mut locks = unpoisoned(self.locks.lock());
        if locks.counts.len() > 2 * locks.kept + SPARE {
            locks.counts.retain(|_, (_, existing)| *existing > 0);
            locks.kept = locks.counts.len();
        }
        let (asked, existing) = locks.counts.entry(wanted.into()).or_default();
        (*asked, *existing) = (*asked + 1, *existing + 1);
        let number = *asked;
        drop(locks);
        let text = if number == 1 { wanted.into() } else { format!("{wanted}#{number}").into() };
        LockName { register: self.clone(), text, wanted: wanted.len() }
    }

    pub(super) fn thread(self: &Arc<Self>, name: &Arc<str>) -> Result<Reservation, Error> {
        if *name == thread_name::current() || !unpoisoned(self.threads.lock()).insert(name.clone())
        {
            let advice = "join it first, or add an index, as in `worker[1]`";
            let report = format!("there is already a thread called `{name}`: {advice}");
            return Err(Error::new(ErrorKind::Setup, report));
        }
        Ok(Reservation { register: self.clone(), name: name.clone() })
    }
}

/// Keeps a thread's name from being given again.
pub(super) struct Reservation {
    register: Arc<Register>,
    name: Arc<str>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        unpoisoned(self.register.threads.lock()).remove(&self.name);
    }
}
