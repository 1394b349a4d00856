//! The monitored mutex.

use super::tracker::{Take, Tracker, guard, map, map_tried, or_panic};
use crate::{Error, Session};
use std::fmt;
use std::panic::Location;
use std::sync::{LockResult, TryLockResult};

/// A [`std::sync::Mutex`] that makes `request`, `acquire` and `release` events.
///
/// ```
/// use protoll_monitor::{Session, property::lock_order::LockOrderMonitor, sync::Mutex};
///
/// let session = Session::unchecked().inline(LockOrderMonitor::new()).build()?;
/// let balance = Mutex::new(&session, "balance", 10);
/// *balance.lock().unwrap() += 5;
///
/// let _held = balance.lock().unwrap();
/// assert!(balance.checked_lock().is_err(), "this would wait for ever");
/// # Ok::<(), protoll_monitor::Error>(())
/// ```
pub struct Mutex<T: ?Sized> {
    tracker: Tracker,
    inner: std::sync::Mutex<T>,
}

guard! {
    /// Access to the value of a [`Mutex`], which is released when this is dropped.
    ///
    /// ```
    /// # let session = protoll_monitor::Session::unchecked().build()?;
    /// let count = protoll_monitor::sync::Mutex::new(&session, "count", 0);
    /// let guard = count.lock().unwrap();
    /// assert!(count.try_lock().is_err());
    /// drop(guard);
    /// assert!(count.try_lock().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    MutexGuard, DerefMut, Mutex
}

impl<T> Mutex<T> {
    /// Makes a lock that events call `name`. The session's later locks of that name are `name#2`,
    /// `name#3` and so on, so one name will do for any number.
    #[track_caller]
    pub fn new(session: &Session, name: &str, value: T) -> Mutex<T> {
        Mutex { tracker: Tracker::new(session, name), inner: value.into() }
    }

    /// Makes a lock that belongs to the [global session](Session::make_global), and can be a `static`.
    #[track_caller]
    pub const fn global(name: &'static str, value: T) -> Mutex<T> {
        Mutex { tracker: Tracker::global(name), inner: std::sync::Mutex::new(value) }
    }

    /// As [`std::sync::Mutex::into_inner`].
    pub fn into_inner(self) -> LockResult<T> {
        self.inner.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock. Once the session has stopped, it is taken unchecked.
    ///
    /// # Panics
    ///
    /// With the report, if an inline checker refuses this call or it would close a deadlock.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        or_panic(self.take(false))
    }

    /// As [`Mutex::lock`], but returns the error if the call is refused, or if an observed session
    /// has stopped.
    #[track_caller]
    pub fn checked_lock(&self) -> Result<LockResult<MutexGuard<'_, T>>, Error> {
        self.take(true)
    }

    #[inline(always)]
    #[track_caller]
    fn take(&self, is_checked: bool) -> Result<LockResult<MutexGuard<'_, T>>, Error> {
        let take = Take(|| self.inner.lock(), || self.inner.try_lock());
        let taken = self.tracker.lock(false, (Location::caller(), is_checked), take)?;
        Ok(map(taken, |held| MutexGuard(held, &self.inner)))
    }

    /// Takes the lock if it is free. A call that an inline checker refuses gives `WouldBlock`.
    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        let tried = self.tracker.tried(false, Location::caller(), self.inner.try_lock());
        map_tried(tried, |held| MutexGuard(held, &self.inner))
    }

    /// As [`std::sync::Mutex::get_mut`]. It makes no event.
    pub fn get_mut(&mut self) -> LockResult<&mut T> {
        self.inner.get_mut()
    }

    /// As [`std::sync::Mutex::is_poisoned`].
    pub fn is_poisoned(&self) -> bool {
        self.inner.is_poisoned()
    }

    /// As [`std::sync::Mutex::clear_poison`].
    pub fn clear_poison(&self) {
        self.inner.clear_poison();
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
