//! Threads that make `spawn`, `exit` and `join` events.
//!
//! Invariant: `spawn` comes before every event of the child, `exit` after them all, and `join` after `exit`.

use super::caller::SPAWNER;
use super::names::Reservation;
use super::tracker::or_panic;
use crate::channel::shared::Shared;
use crate::deadlock::{Need, Target, Thread, WaitKind};
use crate::error::At;
use crate::primitive::unpoisoned;
use crate::trace::Op;
use crate::{Error, ErrorKind, Session, thread_name};
use serde_json::Value;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{fmt, io, thread};

impl Session {
    /// Starts a thread that events call `name`, as [`std::thread::spawn`] does.
    ///
    /// It is an error if an inline checker refuses the `spawn` event, or if the session is observed
    /// and a thread of that name may still be running or be joined.
    ///
    /// ```
    /// let session = protoll_monitor::Session::unchecked().build()?;
    /// let worker = session.spawn("worker[0]", || 6 * 7)?;
    /// assert_eq!(worker.join().unwrap(), 42);
    /// # Ok::<(), protoll_monitor::Error>(())
    /// ```
    #[track_caller]
    pub fn spawn<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Error> {
        self.thread(name).spawn(work)
    }

    /// Starts to describe a thread, to give it an entry point for maxHML or to spawn it in a scope.
    /// Name it after the role that it plays.
    pub fn thread(&self, name: &str) -> ThreadBuilder {
        let builder = thread::Builder::new().name(name.replace('\0', " "));
        let (session, name) = (self.clone(), name.into());
        ThreadBuilder { session, name, entry: None, args: Vec::new(), builder }
    }
}

/// Describes a thread before it starts. Made by [`Session::thread`].
///
/// ```
/// use protoll_monitor::{Session, property::hml::Hml};
///
/// let hml = Hml::parse("with pool:work(Size) when Size =< 0 check ff.")?;
/// let session = Session::unchecked().inline(hml.monitor()).build()?;
/// assert!(session.thread("worker").entry("pool:work").arg(0).spawn(|| ()).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct ThreadBuilder {
    session: Session,
    name: Arc<str>,
    entry: Option<String>,
    args: Vec<Value>,
    builder: thread::Builder,
}

impl ThreadBuilder {
    /// Sets the `module:function` that a maxHML `with` matches.
    pub fn entry(mut self, entry: &str) -> Self {
        self.entry = Some(entry.to_owned());
        self
    }

    /// Adds an argument of the entry point.
    pub fn arg(mut self, value: impl Into<Value>) -> Self {
        self.args.push(value.into());
        self
    }

    /// As [`std::thread::Builder::stack_size`].
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.builder = self.builder.stack_size(bytes);
        self
    }

    /// Starts the thread. See [`Session::spawn`] for the errors.
    #[track_caller]
    pub fn spawn<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Error> {
        let (builder, child, work) = self.announce(work, Location::caller())?;
        let inner = builder.spawn(work).map_err(|e| child.cannot_start(&e))?;
        Ok(JoinHandle { inner, child })
    }

    /// Starts the thread in a scope of `std`, whose end the session does not see: only
    /// [`ScopedJoinHandle::join`] makes a `join` event. [`Session::scope`] has no such gap.
    #[track_caller]
    pub fn spawn_scoped<'scope, T: Send + 'scope>(
        self,
        scope: &'scope thread::Scope<'scope, '_>,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedJoinHandle<'scope, T>, Error> {
        let (builder, child, work) = self.announce(work, Location::caller())?;
        let spawned = builder.spawn_scoped(scope, work);
        Ok(ScopedJoinHandle { inner: spawned.map_err(|e| child.cannot_start(&e))?, child })
    }

    /// Makes the `spawn` event. Gives `work` followed by the `exit` event.
    fn announce<T>(
        self,
        work: impl FnOnce() -> T,
        at: At,
    ) -> Result<(thread::Builder, Arc<Child>, impl FnOnce() -> T), Error> {
        let ThreadBuilder { session, name, entry, args, builder } = self;
        let Session { shared: session, names, .. } = session;
        let reservation = session.is_observed().then(|| names.thread(&name)).transpose()?;
        let (parent, entry) = (thread_name::current(), entry.map(Into::into));
        session.observe(|| Op::spawn(&*parent, &*name, entry, args), at)?;
        let own = Thread::new(name.clone());
        let role = session.detector.as_ref().map(|detector| detector.add_thread(&own));
        let (thread, reservation) = (Arc::downgrade(&own), reservation.into());
        let (exited, is_joined) = Default::default();
        let child = Arc::new(Child { session, name, at, reservation, thread, exited, is_joined });
        let running = child.clone();
        let work = move || {
            thread_name::set(running.name.clone());
            own.enter();
            SPAWNER.set(Arc::as_ptr(&running.session));
            let _until_the_end = (role, Exit(running));
            work()
        };
        Ok((builder, child, work))
    }
}

/// What a thread and its handle share.
pub(super) struct Child {
    session: Arc<Shared>,
    name: Arc<str>,
    at: At,
    reservation: Mutex<Option<Reservation>>,
    thread: Weak<Thread>,
    pub exited: OnceLock<()>,
    pub is_joined: AtomicBool,
}

/// Makes the `exit` event, whose reason is `normal` or `panic`.
struct Exit(Arc<Child>);

impl Drop for Exit {
    fn drop(&mut self) {
        let Child { session, name, at, exited, .. } = &*self.0;
        let reason = if thread::panicking() { "panic" } else { "normal" };
        let exit = || Op::exit(&**name, Some(reason.into()));
        // An exit cannot be refused; the session keeps any error.
        let _ = session.observe(exit, at);
        let _ = exited.set(());
    }
}

impl Child {
    /// Calls `wait`, which lasts until the thread has ended, and makes the `join` event. It is an
    /// error if that would close a cycle of locks and joins, and the call `may_refuse`.
    pub fn join<R>(&self, at: At, may_refuse: bool, wait: impl FnOnce() -> R) -> Result<R, Error> {
        let detector = self.session.detector.as_ref();
        let (name, target) = (self.name.clone(), Target::Join(self.thread.clone()));
        let need = Need { kind: WaitKind::Join, name, role: None, target };
        let blocking = detector.map(|it| it.block(need, at, may_refuse)).transpose()?;
        let result = wait();
        drop(blocking);
        let by = thread_name::current();
        let _ = self.session.observe(|| Op::join(&*by, &*self.name), at);
        self.is_joined.store(true, Ordering::Relaxed);
        unpoisoned(self.reservation.lock()).take();
        Ok(result)
    }

    fn cannot_start(&self, error: &io::Error) -> Error {
        Error::new(ErrorKind::Setup, format!("cannot start the thread `{}`: {error}", self.name))
    }
}

macro_rules! join_handle {
    ($(#[$doc:meta])* $name:ident<$($scope:lifetime)?>) => {
        $(#[$doc])*
        pub struct $name<$($scope,)? T> {
            inner: thread::$name<$($scope,)? T>,
            pub(super) child: Arc<Child>,
        }

        impl<$($scope,)? T> $name<$($scope,)? T> {
            /// Waits for the thread to end, and makes the `join` event. An `Err` holds its panic.
            ///
            /// # Panics
            ///
            /// With the report, if the wait would close a deadlock.
            #[track_caller]
            pub fn join(self) -> thread::Result<T> {
                let may_refuse = !thread::panicking();
                or_panic(self.child.join(Location::caller(), may_refuse, || self.inner.join()))
            }

            /// The thread itself.
            pub fn thread(&self) -> &thread::Thread {
                self.inner.thread()
            }

            /// Whether the thread has ended its work.
            pub fn is_finished(&self) -> bool {
                self.inner.is_finished()
            }
        }

        impl<$($scope,)? T> fmt::Debug for $name<$($scope,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.child.name).finish()
            }
        }
    };
}

join_handle! {
    /// The right to join a thread made by [`Session::spawn`], as [`std::thread::JoinHandle`] is.
    ///
    /// ```
    /// # let session = protoll_monitor::Session::unchecked().build()?;
    /// let handle = session.spawn("worker", || 7)?;
    /// assert_eq!(handle.thread().name(), Some("worker"));
    /// assert_eq!(handle.join().unwrap(), 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    JoinHandle<>
}

join_handle! {
    /// The right to join a thread made by [`ThreadBuilder::spawn_scoped`].
    ///
    /// ```
    /// # let session = protoll_monitor::Session::unchecked().build()?;
    /// let numbers = [3, 4];
    /// std::thread::scope(|scope| {
    ///     let handle = session.thread("adder").spawn_scoped(scope, || numbers[0] + numbers[1]);
    ///     assert_eq!(handle.unwrap().join().unwrap(), 7);
    /// });
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ScopedJoinHandle<'scope>
}
