//! Gives threads and locks the names that events call them by.
//!
//! Invariant: two locks of a session never share a name while both exist, and neither do two threads
//! that may run at once. A checker would take them for one.

use crate::primitive::unpoisoned;
use crate::registry::Registry;
use crate::{Error, ErrorKind, thread_name};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};

/// How many names that no lock has any more keep their numbering.
const SPARE: usize = 10_000;

/// Keeps a name from being given again, for as long as it is held.
pub(super) type Reservation = Arc<()>;

/// The names in use in one session.
#[derive(Default)]
pub(crate) struct Register {
    locks: Mutex<Locks>,
    threads: Mutex<Registry<Arc<str>, ()>>,
}

#[derive(Default)]
struct Locks {
    /// How many locks have asked for each name, and the reservation that they share.
    counts: FxHashMap<Box<str>, (u64, Reservation)>,
    /// How many names the last sweep left.
    kept: usize,
}

impl Register {
    /// `wanted` the first time, then `wanted#2`, `wanted#3` and so on.
    pub(super) fn lock(&self, wanted: &str) -> (Arc<str>, Reservation) {
        let mut locks = unpoisoned(self.locks.lock());
        if locks.counts.len() > 2 * locks.kept + SPARE {
            locks.counts.retain(|_, (_, reservation)| Arc::strong_count(reservation) > 1);
            locks.kept = locks.counts.len();
        }
        let (asked, reservation) = locks.counts.entry(wanted.into()).or_default();
        *asked += 1;
        let (number, reservation) = (*asked, reservation.clone());
        drop(locks);
        (if number == 1 { wanted.into() } else { format!("{wanted}#{number}").into() }, reservation)
    }

    pub(super) fn thread(&self, name: &Arc<str>) -> Result<Reservation, Error> {
        let mut is_free = false;
        let held = unpoisoned(self.threads.lock()).get_or_make(name.clone(), |_| is_free = true);
        if !is_free || *name == thread_name::current() {
            let advice = "join it first, or add an index, as in `worker[1]`";
            let report = format!("there is already a thread called `{name}`: {advice}");
            return Err(Error::new(ErrorKind::Setup, report));
        }
        Ok(held)
    }
}
