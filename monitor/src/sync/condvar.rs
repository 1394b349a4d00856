//! The monitored condition variable.

use super::MutexGuard;
use super::tracker::{Held, Release, Tracker, hold, is_refusal, map, refused};
use crate::error::At;
use crate::session::Unheard;
use crate::trace::Op;
use crate::{Error, Session};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LockResult, PoisonError, WaitTimeoutResult};
use std::time::{Duration, Instant};

/// How often a thread that holds another lock says that it still waits. A checker has no other way
/// to tell a notifier that is blocked for ever from a thread that merely queues.
const REMINDER: Duration = Duration::from_secs(1);

/// A [`std::sync::Condvar`] that makes `wait` and `notify` events.
///
/// ```
/// use protoll_monitor::sync::{Condvar, Mutex};
/// use protoll_monitor::{Session, property::lock_order::LockOrderMonitor};
///
/// let session = Session::unchecked().inline(LockOrderMonitor::new()).build()?;
/// let (ready, changed) = (Mutex::new(&session, "ready", false), Condvar::new(&session, "changed"));
/// std::thread::scope(|scope| {
///     scope.spawn(|| {
///         *ready.lock().unwrap() = true;
///         changed.notify_one();
///     });
///     assert!(*changed.wait_while(ready.lock().unwrap(), |ready| !*ready).unwrap());
/// });
/// session.finish()?;
/// # Ok::<(), protoll_monitor::Error>(())
/// ```
pub struct Condvar {
    tracker: Tracker,
    /// Counts the notifications, so that none is lost while a waiter wakes only to say that it waits.
    notified: AtomicU64,
    inner: std::sync::Condvar,
}

/// A guard after a wait, and whether the wait timed out if it could.
type Woken<G> = LockResult<(G, Option<WaitTimeoutResult>)>;

impl Condvar {
    /// Makes a condition variable that events call `name`, numbered as a [`Mutex`](super::Mutex) is.
    #[track_caller]
    pub fn new(session: &Session, name: &str) -> Condvar {
        Condvar::with(Tracker::new(session, name))
    }

    /// Makes one that belongs to the [global session](Session::make_global), and can be a `static`.
    #[track_caller]
    pub const fn global(name: &'static str) -> Condvar {
        Condvar::with(Tracker::global(name))
    }

    const fn with(tracker: Tracker) -> Condvar {
        Condvar { tracker, notified: AtomicU64::new(0), inner: std::sync::Condvar::new() }
    }

    /// As [`std::sync::Condvar::wait`].
    ///
    /// # Panics
    ///
    /// With the checker's report, if an inline checker refuses this call. The mutex is released first.
    #[track_caller]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        match self.sleep(guard, None, is_refusal, Location::caller()) {
            Ok(woken) => map(woken, |(guard, _)| guard),
            Err(unheard) => refused(&unheard.into()),
        }
    }

    /// As [`Condvar::wait`], but releases the mutex and returns the error if the call is refused, or
    /// if an observed session has stopped.
    #[track_caller]
    pub fn checked_wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
    ) -> Result<LockResult<MutexGuard<'a, T>>, Error> {
        Ok(map(self.sleep(guard, None, |_| true, Location::caller())?, |(guard, _)| guard))
    }

    /// As [`std::sync::Condvar::wait_while`]. It panics as [`Condvar::wait`] does.
    #[track_caller]
    pub fn wait_while<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> LockResult<MutexGuard<'a, T>> {
        while condition(&mut guard) {
            guard = self.wait(guard)?;
        }
        Ok(guard)
    }

    /// As [`std::sync::Condvar::wait_timeout`]. It panics as [`Condvar::wait`] does.
    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        match self.sleep(guard, Some(timeout), is_refusal, Location::caller()) {
            Ok(woken) => map(woken, |(guard, result)| (guard, result.expect("it had a timeout"))),
            Err(unheard) => refused(&unheard.into()),
        }
    }

    /// As [`std::sync::Condvar::wait_timeout_while`]. It panics as [`Condvar::wait`] does.
    #[track_caller]
    pub fn wait_timeout_while<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Duration,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let start = Instant::now();
        while condition(&mut guard) {
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                return Ok((guard, timeout_result(true)));
            };
            guard = self.wait_timeout(guard, left)?.0;
        }
        Ok((guard, timeout_result(false)))
    }

    /// As [`std::sync::Condvar::notify_one`].
    #[track_caller]
    pub fn notify_one(&self) {
        self.announce(Location::caller());
        self.inner.notify_one();
    }

    /// As [`std::sync::Condvar::notify_all`].
    #[track_caller]
    pub fn notify_all(&self) {
        self.announce(Location::caller());
        self.inner.notify_all();
    }

    fn announce(&self, at: At) {
        let Some(own) = self.tracker.get() else { return };
        let caller = own.caller(at);
        // A notification cannot be refused; the session keeps any error.
        let _ = own.observe(&caller, || Op::notify(&*caller.name, own.name()), at);
        self.notified.fetch_add(1, Ordering::Relaxed);
    }

    /// Waits, with its events. It gives up if one of them is unheard in a way that it `heeds`.
    fn sleep<'a, T>(
        &self,
        MutexGuard(held): MutexGuard<'a, T>,
        timeout: Option<Duration>,
        heeds: fn(&Unheard) -> bool,
        at: At,
    ) -> Result<Woken<MutexGuard<'a, T>>, Unheard> {
        let Some(Release { lock, caller, .. }) = &held.release else {
            let wrap = |(guard, result)| (MutexGuard(Held { release: None, guard }), result);
            return Ok(map(self.park(held.guard, timeout), wrap));
        };
        let (lock, caller) = (*lock, caller.clone());
        let own = self.tracker.get().filter(|own| own.is_in_session_of(lock));
        let tell = || {
            let Some(own) = own else { return Ok(false) };
            let op = || Op::wait(&*caller.name, own.name(), lock.name(), timeout.is_some());
            match lock.observe(&caller, op, at) {
                Err(unheard) if heeds(&unheard) => Err(unheard),
                heard => Ok(heard.is_ok()),
            }
        };
        let notified = self.notified.load(Ordering::Relaxed);
        let reminds = tell()? && timeout.is_none() && caller.guards() > 1;
        let Held { release, mut guard } = held;
        drop(release);
        let woken = loop {
            let woken = self.park(guard, if reminds { Some(REMINDER) } else { timeout });
            let is_unchanged = || self.notified.load(Ordering::Relaxed) == notified;
            match woken {
                Ok((same, Some(result))) if reminds && result.timed_out() && is_unchanged() => {
                    guard = same;
                    // A notifier that does not take the mutex may come just now, and wake nobody. The
                    // next reminder finds its count, so they go on even if the session has stopped.
                    tell()?;
                }
                woken => break woken,
            }
        };
        let result = woken.as_ref().unwrap_or_else(PoisonError::get_ref).1;
        let release = match lock.acquire(caller, false, false, at) {
            Err(unheard) if heeds(&unheard) => return Err(unheard),
            release => release.ok(),
        };
        Ok(map(hold(map(woken, |(guard, _)| guard), release), |held| (MutexGuard(held), result)))
    }

    fn park<'a, T>(
        &self,
        guard: std::sync::MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> Woken<std::sync::MutexGuard<'a, T>> {
        match timeout {
            Some(timeout) => map(self.inner.wait_timeout(guard, timeout), |(guard, result)| {
                (guard, Some(result))
            }),
            None => map(self.inner.wait(guard), |guard| (guard, None)),
        }
    }
}

/// Only `std` can make one of these.
fn timeout_result(timed_out: bool) -> WaitTimeoutResult {
    let (mutex, condvar) = (std::sync::Mutex::new(()), std::sync::Condvar::new());
    let guard = crate::primitive::unpoisoned(mutex.lock());
    crate::primitive::unpoisoned(condvar.wait_timeout_while(guard, Duration::ZERO, |()| timed_out))
        .1
}

impl fmt::Debug for Condvar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
