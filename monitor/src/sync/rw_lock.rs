//! The monitored reader-writer lock.

use super::tracker::{Take, Tracker, guard, map, map_tried, or_panic};
use crate::trace::Op;
use crate::{Error, Session};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LockResult, TryLockResult};

/// A [`std::sync::RwLock`] that makes `request`, `acquire` and `release` events. Names, refusals and
/// panics are as for [`Mutex`](super::Mutex).
///
/// ```
/// use protoll_monitor::{Session, property::lock_order::LockOrderMonitor, sync::RwLock};
///
/// let session = Session::unchecked().inline(LockOrderMonitor::new()).build()?;
/// let config = RwLock::new(&session, "config", 1);
/// let reading = config.read().unwrap();
/// assert_eq!(*reading, 1);
/// assert!(config.checked_write().is_err(), "a reader cannot become the writer");
/// # Ok::<(), protoll_monitor::Error>(())
/// ```
pub struct RwLock<T: ?Sized> {
    tracker: Tracker,
    is_introduced: AtomicBool,
    inner: std::sync::RwLock<T>,
}

guard! {
    /// Shared access to the value of an [`RwLock`], which is released when this is dropped.
    ///
    /// ```
    /// # let session = protoll_monitor::Session::unchecked().build()?;
    /// let config = protoll_monitor::sync::RwLock::new(&session, "config", 1);
    /// let guard = config.read().unwrap();
    /// assert!(*guard == 1 && config.try_write().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    RwLockReadGuard
}

guard! {
    /// Exclusive access to the value of an [`RwLock`], which is released when this is dropped.
    ///
    /// ```
    /// # let session = protoll_monitor::Session::unchecked().build()?;
    /// let config = protoll_monitor::sync::RwLock::new(&session, "config", 1);
    /// *config.write().unwrap() += 1;
    /// assert_eq!(*config.read().unwrap(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    RwLockWriteGuard, DerefMut
}

impl<T> RwLock<T> {
    /// Makes a lock that events call `name`.
    #[track_caller]
    pub fn new(session: &Session, name: &str, value: T) -> RwLock<T> {
        RwLock::with(Tracker::new(session, name), value)
    }

    /// Makes a lock that belongs to the [global session](Session::make_global), and can be a `static`.
    #[track_caller]
    pub const fn global(name: &'static str, value: T) -> RwLock<T> {
        RwLock::with(Tracker::global(name), value)
    }

    const fn with(tracker: Tracker, value: T) -> RwLock<T> {
        RwLock {
            tracker,
            is_introduced: AtomicBool::new(false),
            inner: std::sync::RwLock::new(value),
        }
    }

    /// As [`std::sync::RwLock::into_inner`].
    pub fn into_inner(self) -> LockResult<T> {
        self.inner.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// A checker takes a lock for a mutex until somebody asks to read it, and would not note that
    /// an earlier write can keep readers out. So the first write follows a request that only tries.
    #[inline]
    #[track_caller]
    fn introduce(&self) {
        if !self.is_introduced.load(Ordering::Acquire)
            && let Some(lock) = self.tracker.get()
        {
            let (caller, at) = (lock.caller(Location::caller()), Location::caller());
            // If the session has stopped, the write itself hears of that.
            let _ =
                lock.observe(&caller, || Op::request(&*caller.name, &*lock.name, true, true), at);
            self.is_introduced.store(true, Ordering::Release);
        }
    }

    /// Waits for shared access. Panics if this call is refused.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        let take = Take(|| self.inner.read(), || self.inner.try_read());
        map(or_panic(self.tracker.lock(true, (Location::caller(), false), take)), RwLockReadGuard)
    }

    /// Waits for exclusive access. Panics if this call is refused.
    #[inline]
    #[track_caller]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        self.introduce();
        let take = Take(|| self.inner.write(), || self.inner.try_write());
        map(or_panic(self.tracker.lock(false, (Location::caller(), false), take)), RwLockWriteGuard)
    }

    /// As [`RwLock::read`], but returns a refusal as an error.
    #[track_caller]
    pub fn checked_read(&self) -> Result<LockResult<RwLockReadGuard<'_, T>>, Error> {
        let take = Take(|| self.inner.read(), || self.inner.try_read());
        Ok(map(self.tracker.lock(true, (Location::caller(), true), take)?, RwLockReadGuard))
    }

    /// As [`RwLock::write`], but returns a refusal as an error.
    #[track_caller]
    pub fn checked_write(&self) -> Result<LockResult<RwLockWriteGuard<'_, T>>, Error> {
        self.introduce();
        let take = Take(|| self.inner.write(), || self.inner.try_write());
        Ok(map(self.tracker.lock(false, (Location::caller(), true), take)?, RwLockWriteGuard))
    }

    /// Takes shared access if that needs no wait.
    #[track_caller]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        let tried = self.tracker.tried(true, Location::caller(), self.inner.try_read());
        map_tried(tried, RwLockReadGuard)
    }

    /// Takes exclusive access if that needs no wait.
    #[track_caller]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        let tried = self.tracker.tried(false, Location::caller(), self.inner.try_write());
        map_tried(tried, RwLockWriteGuard)
    }

    /// As [`std::sync::RwLock::get_mut`]. It makes no event.
    pub fn get_mut(&mut self) -> LockResult<&mut T> {
        self.inner.get_mut()
    }

    /// As [`std::sync::RwLock::is_poisoned`].
    pub fn is_poisoned(&self) -> bool {
        self.inner.is_poisoned()
    }

    /// As [`std::sync::RwLock::clear_poison`].
    pub fn clear_poison(&self) {
        self.inner.clear_poison();
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
