//! The events of one lock, whichever kind it is.
//!
//! Invariant: `acquire` is made after the lock is taken and `release` before it is given back, so no
//! trace shows two threads holding a lock that excludes one of them.

use super::caller::Caller;
use super::names::Reservation;
use crate::channel::shared::Shared;
use crate::deadlock::{Blocking, Claim, Detector, Need, Target, Users, WaitKind};
use crate::error::At;
use crate::observe::{Locking, Stage};
use crate::session::{Unheard, cached_place};
use crate::trace::Op;
use crate::{Error, Session, thread_name};
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LockResult, OnceLock, PoisonError, TryLockError, TryLockResult};

pub(super) struct Tracker {
    /// Unset while a global lock has no session, and `None` if nothing watches its session.
    tracked: OnceLock<Option<Box<Tracked>>>,
    /// The name of a global lock, and where it was made.
    global: (&'static str, At),
}

pub(super) struct Tracked {
    session: Arc<Shared>,
    pub name: Arc<str>,
    _reserved: Reservation,
    made_at: At,
    /// Its number and its users, if the session detects deadlocks.
    watched: Option<(u64, Arc<Users>)>,
}

/// The two ways to take a lock of `std`: by waiting for it, and only if it is free.
pub(super) struct Take<W, T>(pub W, pub T);

/// A guard of `std` that makes the `release` event. The fields drop in this order.
pub(super) struct Held<'a, G> {
    pub release: Option<Release<'a>>,
    pub guard: G,
}

pub(super) struct Release<'a> {
    pub lock: &'a Tracked,
    pub caller: Arc<Caller>,
    shared: bool,
    at: At,
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        let Release { lock, caller, shared, at } = &*self;
        lock.claim(*shared, at).into_iter().for_each(Claim::release);
        // A release cannot be refused; the session keeps any error.
        let _ = lock.announce(caller, Stage::Release, *shared, at);
    }
}

impl Tracker {
    #[track_caller]
    pub fn new(session: &Session, name: &str) -> Tracker {
        let at = Location::caller();
        Tracker { tracked: Tracked::new(session, name, at).into(), global: ("", at) }
    }

    #[track_caller]
    pub const fn global(name: &'static str) -> Tracker {
        Tracker { tracked: OnceLock::new(), global: (name, Location::caller()) }
    }

    #[inline]
    pub fn get(&self) -> Option<&Tracked> {
        self.tracked.get().or_else(|| self.join_global())?.as_deref()
    }

    #[cold]
    fn join_global(&self) -> Option<&Option<Box<Tracked>>> {
        let (session, (name, at)) = (super::global::session_of(self.global)?, self.global);
        Some(self.tracked.get_or_init(|| Tracked::new(session, name, at)))
    }

    /// Requests the lock, waits for it, and acquires it. A call that is not `checked` fails only if
    /// it is refused and can panic, and otherwise goes on unwatched.
    #[inline(always)]
    pub fn lock<G>(
        &self,
        shared: bool,
        (at, is_checked): (At, bool),
        take: Take<impl Fn() -> LockResult<G>, impl Fn() -> TryLockResult<G>>,
    ) -> Result<LockResult<Held<'_, G>>, Error> {
        let Some(lock) = self.get() else { return Ok(hold(take.0(), None)) };
        let caller = lock.caller(at);
        match lock.announce(&caller, Stage::Request, shared, at) {
            Ok(()) => {}
            Err(unheard) if unheard.fails(is_checked) => return Err(unheard.into()),
            Err(_) => return Ok(hold(take.0(), None)),
        }
        let taken = lock.take(&caller, shared, (at, is_checked), take)?;
        Ok(hold(taken, lock.acquire(caller, shared, (at, is_checked))?))
    }

    /// Acquires the lock if `tried` got it. A refusal looks like a lock that was busy.
    pub fn tried<G>(
        &self,
        shared: bool,
        at: At,
        tried: TryLockResult<G>,
    ) -> TryLockResult<Held<'_, G>> {
        let taken = if_free(tried).ok_or(TryLockError::WouldBlock)?;
        let Some(lock) = self.get() else { return Ok(hold(taken, None)?) };
        let caller = lock.caller(at);
        match lock.observe(&caller, || Op::acquire(&*caller.name, &*lock.name, shared, true), at) {
            Ok(()) => Ok(hold(taken, Some(lock.held(caller, shared, at)))?),
            Err(Unheard::Refused(_)) => Err(TryLockError::WouldBlock),
            Err(Unheard::Stopped(_)) => Ok(hold(taken, None)?),
        }
    }
}

impl Tracked {
    fn new(session: &Session, name: &str, made_at: At) -> Option<Box<Tracked>> {
        static LOCKS: AtomicU64 = AtomicU64::new(0);
        let detects = session.shared.detector.is_some();
        (session.shared.is_observed() || detects).then(|| {
            let watched = detects.then(|| (LOCKS.fetch_add(1, Ordering::Relaxed), Arc::default()));
            // A replay needs to know which threads a message puts in order.
            session.shared.record_threads();
            let (name, _reserved) = session.names.lock(name);
            Box::new(Tracked { session: session.shared.clone(), name, _reserved, made_at, watched })
        })
    }

    /// The session's detector, and who has used this.
    #[inline]
    pub fn watched(&self) -> Option<(&Arc<Detector>, &Arc<Users>)> {
        Some((self.session.detector.as_ref()?, &self.watched.as_ref()?.1))
    }

    pub fn need(&self, kind: WaitKind, target: Target) -> Need {
        Need { kind, name: self.name.clone(), role: None, target }
    }

    #[inline(always)]
    fn claim(&self, shared: bool, at: At) -> Option<Claim> {
        let (lock, _) = self.watched.as_ref()?;
        Some(Claim { lock: *lock, shared, at })
    }

    /// Waits for the lock that `caller` has requested. It is an error if that would close a cycle of
    /// locks and joins, and the call `is_checked` or can panic.
    #[inline(always)]
    pub fn take<G>(
        &self,
        caller: &Caller,
        shared: bool,
        (at, is_checked): (At, bool),
        Take(wait, attempt): Take<impl Fn() -> LockResult<G>, impl Fn() -> TryLockResult<G>>,
    ) -> Result<LockResult<G>, Error> {
        let Some(claim) = self.claim(shared, at) else { return Ok(wait()) };
        if let Some(taken) = if_free(attempt()) {
            return Ok(taken);
        }
        let _blocking = self.block(caller, claim, is_checked || !std::thread::panicking())?;
        Ok(wait())
    }

    #[cold]
    fn block(&self, by: &Caller, claim: Claim, may_refuse: bool) -> Result<Blocking<'_>, Error> {
        let (detector, _) = self.watched().expect("only a watched lock has claims");
        let need = self.need(WaitKind::Lock, Target::Lock(claim));
        detector.block(need, claim.at, may_refuse).inspect_err(|_| {
            // A checker has heard the request. One that only tries tells it that nobody waits.
            let op = || Op::request(&*by.name, &*self.name, claim.shared, true);
            let _ = self.observe(by, op, claim.at);
        })
    }

    pub fn is_in_session_of(&self, other: &Tracked) -> bool {
        Arc::ptr_eq(&self.session, &other.session)
    }

    #[inline]
    pub fn caller(&self, at: At) -> Arc<Caller> {
        Caller::current(&self.session, at)
    }

    #[inline]
    pub fn observe<'a>(
        &self,
        caller: &Caller,
        op: impl FnOnce() -> Op<'a>,
        at: At,
    ) -> Result<(), Unheard> {
        self.session.observe_as(caller.holder.as_ref(), op, at)
    }

    /// Makes the event of a `stage` of locking, unless it is a repeat that no checker needs.
    #[inline(always)]
    pub fn announce(&self, by: &Caller, stage: Stage, shared: bool, at: At) -> Result<(), Unheard> {
        if !self.session.is_observed() {
            return Ok(());
        }
        let locking = Locking { name: &self.name, shared, at };
        let holder = by.holder.as_ref().filter(|_| self.session.log.is_checking());
        if holder.is_some_and(|holder| holder.repeat(stage, locking)) {
            return Ok(());
        }
        self.announce_new(by, stage, locking)
    }

    #[inline(never)]
    fn announce_new(&self, by: &Caller, stage: Stage, locking: Locking<'_>) -> Result<(), Unheard> {
        let (session, at) = (&self.session, locking.at);
        // A trace has every event, so a session that records one learns no repeats.
        let is_recorded = session.observers.as_ref().is_some_and(|own| own.is_recorded());
        let learner = by.holder.as_ref().filter(|_| !is_recorded && session.log.is_checking());
        if learner.is_some_and(|holder| holder.learn(stage, locking, cached_place(at))) {
            return Ok(());
        }
        self.observe(by, || stage.op(&by.name, locking.name, locking.shared), at)
    }

    #[inline(always)]
    fn held(&self, caller: Arc<Caller>, shared: bool, at: At) -> Release<'_> {
        if let Some((lock, users)) = &self.watched {
            Claim { lock: *lock, shared, at }.acquire();
            users.note(0, None);
        }
        Release { lock: self, caller, shared, at }
    }

    /// Makes the `acquire` event of a lock that has been taken. `None` if the session has stopped.
    #[inline(always)]
    pub fn acquire(
        &self,
        caller: Arc<Caller>,
        shared: bool,
        (at, is_checked): (At, bool),
    ) -> Result<Option<Release<'_>>, Error> {
        match self.announce(&caller, Stage::Acquire, shared, at) {
            Ok(()) => Ok(Some(self.held(caller, shared, at))),
            Err(unheard) if unheard.fails(is_checked) => Err(unheard.into()),
            Err(_) => Ok(None),
        }
    }
}

/// The event comes before the name is free for another lock.
impl Drop for Tracked {
    fn drop(&mut self) {
        let by = thread_name::current();
        let _ = self.session.observe(|| Op::drop(&*by, &*self.name), self.made_at);
    }
}

/// For a method of `std` that cannot return an error. No guard is left for the panic to poison.
#[inline(always)]
#[track_caller]
pub(super) fn or_panic<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

#[inline(always)]
fn hold<G>(taken: LockResult<G>, release: Option<Release<'_>>) -> LockResult<Held<'_, G>> {
    map(taken, |guard| Held { release, guard })
}

/// Wraps a guard, and keeps it poisoned if it was.
#[inline(always)]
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
    Ok(map(if_free(result).ok_or(TryLockError::WouldBlock)?, wrap)?)
}

/// The guard, poisoned or not, unless the lock was busy.
#[inline(always)]
fn if_free<G>(tried: TryLockResult<G>) -> Option<LockResult<G>> {
    match tried {
        Ok(guard) => Some(Ok(guard)),
        Err(TryLockError::Poisoned(poisoned)) => Some(Err(poisoned)),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Declares a public guard that wraps the one of `std` with the same name.
macro_rules! guard {
    ($(#[$doc:meta])* $name:ident $(, $mutable:ident $(, $lock:ident)?)?) => {
        $(#[$doc])*
        #[must_use = "the lock is released at once if the guard is not kept"]
        pub struct $name<'a, T: ?Sized>(
            pub(super) super::tracker::Held<'a, std::sync::$name<'a, T>>,
            $($(pub(super) &'a std::sync::$lock<T>,)?)?
        );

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
