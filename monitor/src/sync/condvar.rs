//! The monitored condition variable.

use super::MutexGuard;
use super::tracker::{Held, Release, Take, Tracked, Tracker, map, or_panic};
use crate::deadlock::{Target, WaitKind};
use crate::error::At;
use crate::observe::Stage;
use crate::primitive::unpoisoned;
use crate::trace::Op;
use crate::wake::Signal;
use crate::{Error, Session};
use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, LockResult, WaitTimeoutResult};
use std::time::{Duration, Instant};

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
    /// The waits that the deadlock detector knows of. All others are `inner`'s.
    sleepers: std::sync::Mutex<VecDeque<Arc<Signal>>>,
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
        let sleepers = std::sync::Mutex::new(VecDeque::new());
        Condvar { tracker, sleepers, inner: std::sync::Condvar::new() }
    }

    /// As [`std::sync::Condvar::wait`].
    ///
    /// # Panics
    ///
    /// With the report, if this call is refused or a deadlock fails it. The mutex is released first.
    #[track_caller]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        map(or_panic(self.sleep(guard, None, false, Location::caller())), |(guard, _)| guard)
    }

    /// As [`Condvar::wait`], but releases the mutex and returns the error if the call is refused, or
    /// if an observed session has stopped.
    #[track_caller]
    pub fn checked_wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
    ) -> Result<LockResult<MutexGuard<'a, T>>, Error> {
        Ok(map(self.sleep(guard, None, true, Location::caller())?, |(guard, _)| guard))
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
        let woken = or_panic(self.sleep(guard, Some(timeout), false, Location::caller()));
        map(woken, |(guard, result)| (guard, result.expect("it had a timeout")))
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
        self.notify(1, Location::caller());
        self.inner.notify_one();
    }

    /// As [`std::sync::Condvar::notify_all`].
    #[track_caller]
    pub fn notify_all(&self) {
        self.notify(usize::MAX, Location::caller());
        self.inner.notify_all();
    }

    /// Makes the event, and wakes up to `count` of the sleepers.
    fn notify(&self, count: usize, at: At) {
        let Some(own) = self.tracker.get() else { return };
        let caller = own.caller(at);
        // A notification cannot be refused; the session keeps any error.
        let _ = own.announce(&caller, Stage::Notify, false, at);
        let Some((_, notifiers)) = own.watched() else { return };
        notifiers.note(0, None);
        let mut sleepers = unpoisoned(self.sleepers.lock());
        let waiting = std::iter::from_fn(|| sleepers.pop_front()).filter(|signal| signal.notify());
        waiting.take(count).for_each(|signal| signal.wake());
    }

    /// Waits, with its events. It fails as [`Tracker::lock`] does.
    fn sleep<'a, T>(
        &self,
        MutexGuard(held, mutex): MutexGuard<'a, T>,
        timeout: Option<Duration>,
        is_checked: bool,
        at: At,
    ) -> Result<Woken<MutexGuard<'a, T>>, Error> {
        let wrap = |release, (guard, result)| (MutexGuard(Held { release, guard }, mutex), result);
        let Some(Release { lock, caller, .. }) = &held.release else {
            return Ok(map(self.park(held.guard, timeout), |woken| wrap(None, woken)));
        };
        let (lock, caller) = (*lock, caller.clone());
        let own = self.tracker.get().filter(|own| own.is_in_session_of(lock));
        if let Some(own) = own {
            let op = || Op::wait(&*caller.name, &*own.name, &*lock.name, timeout.is_some());
            if let Err(unheard) = lock.observe(&caller, op, at)
                && unheard.fails(is_checked)
            {
                return Err(unheard.into());
            }
        }
        let Held { release, guard } = held;
        drop(release);
        let woken = match own.filter(|own| own.watched().is_some() && timeout.is_none()) {
            None => self.park(guard, timeout),
            Some(own) => {
                let deadlock = self.sleep_watched(own, lock, guard, at);
                deadlock.filter(|_| is_checked || !std::thread::panicking()).map_or(Ok(()), Err)?;
                let take = Take(|| mutex.lock(), || mutex.try_lock());
                map(lock.take(&caller, false, (at, false), take)?, |guard| (guard, None))
            }
        };
        let release = lock.acquire(caller, false, (at, is_checked))?;
        Ok(map(woken, |woken| wrap(release, woken)))
    }

    /// Releases the mutex, and sleeps until a notification or the deadlock that it gives. Inside
    /// `std`, the detector could neither tell who has been woken nor fail the wait.
    fn sleep_watched(
        &self,
        own: &Tracked,
        lock: &Tracked,
        guard: impl Sized,
        at: At,
    ) -> Option<Error> {
        let ((detector, notifiers), (_, lockers)) = own.watched().zip(lock.watched())?;
        let target = Target::Condvar { notifiers: notifiers.clone(), lockers: lockers.clone() };
        let signal = Signal::thread();
        unpoisoned(self.sleepers.lock()).push_back(signal.clone());
        drop(guard);
        let id = detector.begin([own.need(WaitKind::Condvar, target)].into(), &signal, None, at);
        while signal.is_waiting() {
            std::thread::park();
        }
        detector.end(id)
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
    let guard = unpoisoned(mutex.lock());
    unpoisoned(condvar.wait_timeout_while(guard, Duration::ZERO, |()| timed_out)).1
}

impl fmt::Debug for Condvar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
