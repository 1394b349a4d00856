//! Gives threads and locks the names that events call them by.
//!
//! Invariant: two locks of a session never share a name, even if one is dropped before the other is
//! made, and neither do two threads that may run at once. A checker would take them for one.

use crate::primitive::unpoisoned;
use crate::{Error, ErrorKind, thread_name};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Mutex};

/// The names in use in one session.
#[derive(Default)]
pub(crate) struct Register {
    /// How many locks have asked for each name.
    locks: Mutex<FxHashMap<Box<str>, u64>>,
    threads: Mutex<FxHashSet<Arc<str>>>,
}

impl Register {
    /// `wanted` the first time, then `wanted#2`, `wanted#3` and so on.
    pub(super) fn lock(&self, wanted: &str) -> Box<str> {
        let mut locks = unpoisoned(self.locks.lock());
        let count = locks.entry(wanted.into()).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 { wanted.into() } else { format!("{wanted}#{count}").into() }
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
