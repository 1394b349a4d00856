//! Gives threads and locks the names that events call them by.
//!
//! Invariant: two locks of a session never share a name, even if one is dropped before the other is
//! made, and neither do two threads that may run at once. A checker would take them for one.

use super::unpoisoned;
use crate::{Error, ErrorKind};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

thread_local! {
    static NAME: OnceCell<Arc<str>> = const { OnceCell::new() };
}

/// The calling thread's name. One that no session spawned is `main`, or is numbered.
pub(super) fn current_thread() -> Arc<str> {
    static NUMBERED: AtomicU64 = AtomicU64::new(1);
    let numbered = |name| format!("{name}#{}", NUMBERED.fetch_add(1, Ordering::Relaxed)).into();
    let choose = || match std::thread::current().name() {
        Some("main") => "main".into(),
        name => numbered(name.unwrap_or("thread").to_owned()),
    };
    let known = NAME.try_with(|name| name.get_or_init(choose).clone());
    known.unwrap_or_else(|_| numbered("ending".to_owned()))
}

/// Names a thread that has just started.
pub(super) fn name_this_thread(name: Arc<str>) {
    NAME.with(|own| drop(own.set(name)));
}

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
        if *name == current_thread() || !unpoisoned(self.threads.lock()).insert(name.clone()) {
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
