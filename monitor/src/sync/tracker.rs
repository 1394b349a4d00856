//! The events of one lock, whichever kind it is.
//!
//! Invariant: `acquire` is made after the lock is taken and `release` before it is given back, so no
//! trace shows two threads holding a lock that excludes one of them.

use super::names::Register;
use crate::channel::{At, Unheard};
use crate::trace::Op;
use crate::{Error, Session, thread_name};
use std::sync::{Arc, LockResult, PoisonError, TryLockError, TryLockResult};

/// `None` if nothing observes the session.
pub(super) struct Tracker(Option<Box<Tracked>>);

struct Tracked {
    session: Session,
    name: Box<str>,
}

/// A guard of `std` that makes the `release` event. The fields drop in this order.
pub(super) struct Held<'a, G> {
    _release: Option<Release<'a>>,
    pub guard: G,
}

struct Release<'a> {
    lock: &'a Tracked,
    by: Arc<str>,
    shared: bool,
    at: At,
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        let (by, lock, shared) = ((*self.by).into(), (*self.lock.name).into(), self.shared);
        // A release cannot be refused; the session keeps any error.
        let _ = self.lock.session.observe(|| Op::Release { by, lock, shared }, self.at);
    }
}

impl Tracker {
    pub fn new(session: &Session, name: &str) -> Tracker {
        let name = session.is_observed().then(|| session.local::<Register>().lock(name));
        Tracker(name.map(|name| Box::new(Tracked { session: session.clone(), name })))
    }

    /// Requests the lock, waits for it by calling `take`, and acquires it.
    #[inline]
    pub fn checked<G>(
        &self,
        shared: bool,
        at: At,
        take: impl Fn() -> LockResult<G>,
    ) -> Result<LockResult<Held<'_, G>>, Unheard> {
        let Some(lock) = &self.0 else { return Ok(hold(take(), None)) };
        let by = thread_name::current();
        let op =
            || Op::Request { by: (*by).into(), lock: (*lock.name).into(), shared, is_try: false };
        lock.session.observe(op, at)?;
        let taken = take();
        Ok(hold(taken, Some(lock.acquire(by, shared, false, at)?)))
    }

    /// As [`Tracker::checked`], for a method of `std` that cannot return an error.
    #[inline]
    #[track_caller]
    pub fn or_panic<G>(
        &self,
        shared: bool,
        at: At,
        take: impl Fn() -> LockResult<G>,
    ) -> LockResult<Held<'_, G>> {
        match self.checked(shared, at, &take) {
            Ok(held) => held,
            // A second panic would abort the process.
            Err(Unheard::Refused(error)) if !std::thread::panicking() => refused(&error),
            Err(_) => hold(take(), None),
        }
    }

    /// Acquires the lock if `tried` got it. A refusal looks like a lock that was busy.
    pub fn tried<G>(
        &self,
        shared: bool,
        at: At,
        tried: TryLockResult<G>,
    ) -> TryLockResult<Held<'_, G>> {
        let taken = match tried {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Err(TryLockError::WouldBlock) => return Err(TryLockError::WouldBlock),
        };
        match self.0.as_ref().map(|lock| lock.acquire(thread_name::current(), shared, true, at)) {
            Some(Err(Unheard::Refused(_))) => Err(TryLockError::WouldBlock),
            release => Ok(hold(taken, release.and_then(Result::ok))?),
        }
    }
}

impl Tracked {
    fn acquire(
        &self,
        by: Arc<str>,
        shared: bool,
        is_try: bool,
        at: At,
    ) -> Result<Release<'_>, Unheard> {
        let op = || Op::Acquire { by: (*by).into(), lock: (*self.name).into(), shared, is_try };
        self.session.observe(op, at)?;
        Ok(Release { lock: self, by, shared, at })
    }
}

#[cold]
#[track_caller]
fn refused(error: &Error) -> ! {
    panic!("{error}")
}

#[inline]
fn hold<G>(taken: LockResult<G>, release: Option<Release<'_>>) -> LockResult<Held<'_, G>> {
    map(taken, |guard| Held { _release: release, guard })
}

/// Wraps a guard, and keeps it poisoned if it was.
#[inline]
pub(super) fn map<G, H>(result: LockResult<G>, wrap: impl FnOnce(G) -> H) -> LockResult<H> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(poisoned) => Err(PoisonError::new(wrap(poisoned.into_inner()))),
    }
}

pub(super) fn map_tried<G, H>(
    result: TryLockResult<G>,
    wrap: impl FnOnce(G) -> H,
) -> TryLockResult<H> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(TryLockError::Poisoned(poisoned)) => Ok(map(Err(poisoned), wrap)?),
        Err(TryLockError::WouldBlock) => Err(TryLockError::WouldBlock),
    }
}

/// Declares a public guard that wraps the one of `std` with the same name.
macro_rules! guard {
    ($(#[$doc:meta])* $name:ident $(, $mutable:ident)?) => {
        $(#[$doc])*
        #[must_use = "the lock is released at once if the guard is not kept"]
        pub struct $name<'a, T: ?Sized>(super::tracker::Held<'a, std::sync::$name<'a, T>>);

        impl<T: ?Sized> std::ops::Deref for $name<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0.guard
            }
        }

        $(impl<T: ?Sized> std::ops::$mutable for $name<'_, T> {
            fn deref_mut(&mut self) -> &mut T {
                &mut self.0.guard
            }
        })?

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                T::fmt(self, f)
            }
        }

        impl<T: ?Sized + std::fmt::Display> std::fmt::Display for $name<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                T::fmt(self, f)
            }
        }
    };
}

pub(super) use guard;

// As with the locks of `std`, poisoning is what tells of a panic; the session survives one.
impl std::panic::UnwindSafe for Tracked {}
impl std::panic::RefUnwindSafe for Tracked {}
