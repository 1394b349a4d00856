//! The one session that locks made by `global` belong to.

use crate::error::{At, place};
use crate::{Error, ErrorKind, Session};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

static SESSION: OnceLock<Session> = OnceLock::new();
/// The first such lock that was used while there was no session, and where it was made.
static UNCHECKED: OnceLock<(&str, At)> = OnceLock::new();

/// The session of a lock that is about to be used.
pub(super) fn session_of(lock: (&'static str, At)) -> Option<&'static Session> {
    let session = SESSION.get();
    if session.is_none() {
        UNCHECKED.get_or_init(|| lock);
    }
    session
}

impl Session {
    /// Makes this the session of every lock and condition variable that was made by `global`, for
    /// the rest of the process. It is an error if there already is one.
    ///
    /// Call it before any of them is used. An earlier use is not checked, so [`Session::finish`] then fails.
    ///
    /// ```
    /// use protoll_monitor::{Session, property::lock_order::LockOrderMonitor, sync::Mutex};
    ///
    /// static COUNT: Mutex<u32> = Mutex::global("count", 0);
    ///
    /// Session::unchecked().inline(LockOrderMonitor::new()).build()?.make_global()?;
    /// let _held = COUNT.lock().unwrap();
    /// assert!(COUNT.checked_lock().is_err(), "this would wait for ever");
    /// # Ok::<(), protoll_monitor::Error>(())
    /// ```
    pub fn make_global(&self) -> Result<(), Error> {
        let taken = |_| Error::new(ErrorKind::Setup, "there is already a global session");
        SESSION.set(self.clone()).map_err(taken)?;
        self.missed_global_lock();
        Ok(())
    }

    /// Why its observers cannot vouch for the global locks, if they should have seen one and did not.
    /// It tells a recording so, too.
    pub(crate) fn missed_global_lock(&self) -> Option<Error> {
        let ((name, at), observers) = (UNCHECKED.get()?, self.shared.observers.as_ref()?);
        let is_concerned = match SESSION.get() {
            Some(global) => std::sync::Arc::ptr_eq(&global.shared, &self.shared),
            // Only a session that watches locks asks which thread does what.
            None => observers.sees_threads.load(Ordering::Relaxed),
        };
        let report = format!(
            "no verdict: the global lock {name} ({}) was used unchecked; call `make_global` first",
            place(at)
        );
        is_concerned.then(|| {
            observers.journal.iter().for_each(|journal| journal.note_gap(&report));
            Error::new(ErrorKind::Limit, report)
        })
    }
}
