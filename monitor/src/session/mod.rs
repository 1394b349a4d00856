//! One run of a protocol, and the channels that take part in it.

mod builder;
mod channels;
mod events;
mod role;

pub use builder::SessionBuilder;
pub use channels::Labeller;
pub(crate) use events::{Unheard, cached_place};
pub use role::Role;

use crate::channel::edge::Edges;
use crate::channel::request::finish_calls;
use crate::channel::shared::Shared;
use crate::error::{Error, ErrorKind, Facts};
use crate::primitive::lock;
use crate::sync::names::Register;
use crate::{Engine, Verdict, Waits};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// One run of a protocol. It makes the channels, and judges every action on them. Clones share it.
///
/// ```
/// use protoll_monitor::{Message, Protocol, Session};
///
/// #[derive(Message)]
/// enum Move { Cell(u8), Resign }
///
/// let protocol = Protocol::parse("protocol main { alice -> bob: Cell(i) if i < 9; close alice -> bob; }")?;
/// let session = Session::builder(&protocol).build()?;
/// let (tx, rx) = session.channel::<Move>("alice", "bob", 1)?;
/// tx.send(Move::Cell(4))?;
/// rx.recv()?;
/// tx.close()?;
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) edges: Arc<Edges>,
    pub(crate) names: Arc<Register>,
}

impl Session {
    /// Declares the run over. It is an error unless the protocol may end here and nothing failed
    /// on the way. It also waits for outline checkers, has every checker judge the run as
    /// complete, and flushes the trace. If the run goes on all the same, so does the checking.
    pub fn finish(&self) -> Result<(), Error> {
        let Shared { log, run, observers, .. } = &*self.shared;
        let (open_calls, missed_lock) = (finish_calls(&self.shared), self.missed_global_lock());
        observers.iter().for_each(|observers| observers.finish());
        self.shared.detector.iter().for_each(|detector| detector.finish());
        let (failure, panicked) = {
            let errors = lock(&log.errors);
            (errors.failure.clone(), errors.panicked.first().cloned())
        };
        // It speaks for the run: what the run outlived is not printed later as if nobody knew.
        self.error();
        if let Some(failure) = failure {
            failure.fetch();
            return Err(failure);
        }
        let panic = panicked.map(|role| format!("the thread that played {role} panicked"));
        let owed = run
            .as_ref()
            .map(|run| run.unfinished(panic.iter().cloned().chain(open_calls).collect()));
        match (owed.transpose().map_err(Error::from_fault)?.flatten(), panic) {
            (Some(report), None) => {
                Err(log.of_protocol(ErrorKind::Unfinished, report, Facts::default()))
            }
            (Some(report), Some(_)) | (None, Some(report)) => {
                Err(Error::new(ErrorKind::Panic, report))
            }
            (None, None) => missed_lock.map_or(Ok(()), Err),
        }
    }

    /// Says that a thread or task that played `role` has panicked and been replaced, so that
    /// [`Session::finish`] does not fail for that alone. Call it once the old one has ended. The
    /// protocol is judged as ever.
    ///
    /// ```
    /// let session = protoll_monitor::Session::unchecked().build()?;
    /// let (_jobs, inbox) = session.channel::<u8>("boss", "worker", 1)?;
    /// let own = inbox.clone();
    /// assert!(std::thread::spawn(move || panic!("lost {own:?}")).join().is_err());
    /// session.forgive_panic("worker");
    /// session.finish()?;
    /// # Ok::<(), protoll_monitor::Error>(())
    /// ```
    pub fn forgive_panic(&self, role: &str) {
        lock(&self.shared.log.errors).panicked.remove(role);
    }

    /// The verdict on the actions attempted so far, refused ones too. It is the one that
    /// `protoll check` gives on the recorded trace; with checkers attached, the worst of theirs and
    /// the protocol's. It waits for outline checkers to catch up.
    pub fn verdict(&self) -> Verdict {
        let Shared { log, run, observers, .. } = &*self.shared;
        let pending = observers.as_ref().is_some_and(|observers| observers.is_pending());
        let verdict = lock(&log.errors).verdict;
        match (verdict, run.as_ref().map(|run| run.may_end())) {
            (Some(ErrorKind::Violation), _) => Verdict::Violated,
            (Some(_), _) | (_, Some(Err(_))) => Verdict::Unknown,
            _ if self.missed_global_lock().is_some() => Verdict::Unknown,
            (None, Some(Ok(false))) => Verdict::Pending,
            (None, _) if pending => Verdict::Pending,
            (None, Some(Ok(true)) | None) => Verdict::Satisfied,
        }
    }

    /// The first thing that went wrong, if anything has.
    pub fn error(&self) -> Option<Error> {
        let first = lock(&self.shared.log.errors).distinct.first().cloned();
        first.inspect(|error| _ = error.fetch())
    }

    /// The first error of each fault, oldest first. [`Error::count`] says how often each has
    /// happened. Faults differ in their kind, call site, roles, action, label, guard or property.
    ///
    /// ```
    /// use protoll_monitor::{Policy, Protocol, Session};
    ///
    /// let protocol = Protocol::parse("protocol main { stream a -> b: i32(n) if n > 0; }")?;
    /// let session = Session::builder(&protocol).policy(Policy::Continue).on_error(|_| {}).build()?;
    /// let (tx, _rx) = session.unbounded("a", "b")?;
    /// (-2..=2).try_for_each(|n| tx.send(n))?;
    /// assert!(matches!(&session.errors()[..], [error] if error.count() == 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn errors(&self) -> Vec<Error> {
        let errors = lock(&self.shared.log.errors).distinct.clone();
        errors.iter().for_each(|error| _ = error.fetch());
        errors
    }

    /// Who waits for what, where, and for how long. It needs [`SessionBuilder::detect_deadlocks`].
    ///
    /// ```
    /// let session = protoll_monitor::Session::unchecked().detect_deadlocks().build()?;
    /// let (_jobs, inbox) = session.channel::<u8>("boss", "worker", 1)?;
    /// session.spawn("worker", move || inbox.recv())?;
    /// while session.waits().is_empty() {}
    /// assert!(session.waits().to_string().contains("worker waits to receive from boss"));
    /// # Ok::<(), protoll_monitor::Error>(())
    /// ```
    pub fn waits(&self) -> Waits {
        Waits(self.shared.detector.as_ref().map(|detector| detector.waits()))
    }

    /// The engine that runs the protocol, or `None` if the session has no protocol.
    pub fn engine(&self) -> Option<Engine> {
        self.shared.run.as_ref().map(|run| run.engine())
    }

    /// How many actions have been judged so far.
    pub fn checked(&self) -> u64 {
        let retried = self.shared.retried.load(Ordering::Relaxed);
        match (&self.shared.run, &self.shared.observers) {
            (Some(run), _) => run.judged().saturating_sub(retried),
            (None, observers) => observers.as_ref().map_or(0, |observers| observers.judged()),
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("engine", &self.engine()).finish_non_exhaustive()
    }
}
