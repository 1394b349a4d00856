//! The choices that make a session.

use super::Session;
use crate::channel::shared::Shared;
use crate::deadlock::{self, Detector};
use crate::error::log::{ErrorLog, Handler, Policy};
use crate::error::{Error, ErrorKind};
use crate::observe::{Attached, Attachments, Observers};
use crate::protocol::Setup;
use crate::{Checker, Protocol};
use std::{fmt, path::Path, sync::Arc, time::Duration};

impl Session {
    /// Starts to build a session that keeps to `protocol`.
    pub fn builder(protocol: &Protocol) -> SessionBuilder {
        SessionBuilder { protocol: Some(protocol.clone()), ..Session::unchecked() }
    }

    /// Starts to build a session with no protocol, to switch checks off without changing other code.
    /// It ignores the entry, parameters and predicates.
    ///
    /// ```
    /// let session = protoll_monitor::Session::unchecked().param("k", 2).build()?;
    /// let (tx, rx) = session.unbounded("anyone", "else")?;
    /// tx.send(7)?;
    /// assert_eq!(rx.recv()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn unchecked() -> SessionBuilder {
        SessionBuilder {
            protocol: None,
            setup: Setup::default(),
            policy: Policy::default(),
            handler: None,
            spin: None,
            yields: false,
            detect_deadlocks: false,
            deadlocks: deadlock::Settings { grace: Duration::from_secs(1), ..Default::default() },
            attachments: Attachments { outline_capacity: 4096, ..Default::default() },
        }
    }
}

/// Chooses how a [`Session`] runs. Made by [`Session::builder`] or [`Session::unchecked`].
///
/// ```
/// use protoll_monitor::{Protocol, Session};
///
/// let protocol = Protocol::parse("protocol fan(k) { par i in 0..k { hub -> leaf[i]: u64(n) if even(n); } }")?;
/// let session = Session::builder(&protocol)
///     .param("k", 2)
///     .predicate("even", |args| args[0].as_u64().is_some_and(|n| n % 2 == 0))
///     .detect_deadlocks()
///     .build()?;
/// let (tx, _rx) = session.channel::<u64>("hub", "leaf[1]", 1)?;
/// assert!(tx.send(3).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct SessionBuilder {
    protocol: Option<Protocol>,
    setup: Setup,
    policy: Policy,
    handler: Option<Handler>,
    spin: Option<Duration>,
    yields: bool,
    detect_deadlocks: bool,
    deadlocks: deadlock::Settings,
    attachments: Attachments,
}

impl SessionBuilder {
    protoll_protocol::setup_methods!(start, run);

    /// Says that this process plays `roles` of a `causal` protocol, and that others play the rest.
    /// [`Session::finish`] then asks nothing of any other role, unless that has acted here.
    /// See [`Role`](crate::Role).
    pub fn plays(mut self, roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.setup.plays.extend(roles.into_iter().map(Into::into));
        self
    }

    /// Sets what a violation does. The default is [`Policy::Stop`].
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Calls `handler` with each violation, deadlock or other error as it happens, on the thread
    /// that met it and with no lock held.
    pub fn on_error(mut self, handler: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.handler = Some(Box::new(handler));
        self
    }

    /// Sets how long a blocked call spins before it sleeps. The default is 2 µs, or nothing while
    /// that fails. Raise it if each thread has a core of its own and waits are short.
    pub fn spin(mut self, spin: Duration) -> Self {
        self.spin = Some(spin);
        self
    }

    /// Has every async call yield once before it acts. It is for tests under a scheduler such as
    /// `shuttle`'s, which can then put another task's action between any two.
    pub fn yield_at_every_call(mut self) -> Self {
        self.yields = true;
        self
    }

    /// Watches for threads and tasks that wait only for each other: at channels, replies, selects and
    /// the locks, condition variables and joins of [`sync`](crate::sync). A call with a time limit never counts.
    ///
    /// A cycle of locks and joins is certain, and the call that closes it fails. Anything else is
    /// suspected once it has stood for a [grace period](Self::deadlock_grace). It goes once to
    /// [`on_error`](Self::on_error), or else to standard error, and fails [`Session::finish`] if it
    /// has not moved by then.
    pub fn detect_deadlocks(mut self) -> Self {
        self.detect_deadlocks = true;
        self
    }

    /// Tells deadlock detection that whoever plays one of `roles` plays them all. It learns that by
    /// itself only once the thread has used an end of each.
    pub fn same_thread(mut self, roles: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.deadlocks
            .same_thread
            .push(roles.into_iter().map(|role| role.as_ref().to_owned()).collect());
        self
    }

    /// Sets how long a deadlock must stand before it is suspected. The default is 1 s.
    pub fn deadlock_grace(mut self, grace: Duration) -> Self {
        self.deadlocks.grace = grace;
        self
    }

    /// Detects deadlocks, and has a suspected one fail its calls, and so the run. A wait for a lock
    /// or a join is not interrupted: it ends when those calls let go.
    pub fn fail_suspected_deadlocks(mut self) -> Self {
        self.deadlocks.fails_suspected = true;
        self.detect_deadlocks()
    }

    /// Streams the trace to the file at `path`, replacing it. A refused action is recorded too.
    ///
    /// Only its owner may read the file, and [`build`](Self::build) fails while another session records to it.
    /// If it cannot be written, that is reported and [`Session::finish`] fails, but the program goes on.
    pub fn record(mut self, path: impl AsRef<Path>) -> Self {
        self.attachments.trace = Some(path.as_ref().to_owned());
        self
    }

    /// Has `checker` judge every event as it happens, so that an offending action is treated as one
    /// that breaks the protocol. Attach any number.
    ///
    /// The checker runs under a lock of the session. If it uses the session and so waits for itself, it panics.
    ///
    /// ```
    /// use protoll_monitor::{Session, property::ltl::Ltl};
    ///
    /// let ltl = Ltl::parse("quiet: G (asleep -> !send(_, _, _));")?;
    /// let session = Session::unchecked().inline(ltl.monitor()).build()?;
    /// let (tx, _rx) = session.unbounded("alice", "bob")?;
    /// tx.send(1)?;
    /// session.set("asleep")?;
    /// assert_eq!(tx.send(2).unwrap_err().into_inner(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn inline(mut self, checker: impl Checker + 'static) -> Self {
        self.attachments.inline.push(Attached(Box::new(checker)));
        self
    }

    /// Has `checker` judge every event on a thread of its own, shortly after it happens. The
    /// program pays only for putting the event in a queue, and waits if that is full.
    ///
    /// The policy applies once a violation is found, too late to refuse the action.
    /// [`Session::finish`](crate::Session::finish) waits until every event is judged.
    ///
    /// ```
    /// use protoll_monitor::{ErrorKind, Session, property::ltl::Ltl};
    ///
    /// let session = Session::unchecked().outline(Ltl::parse("calm: G !alarm;")?.monitor()).build()?;
    /// session.set("alarm")?;
    /// assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Violation);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn outline(mut self, checker: impl Checker + 'static) -> Self {
        self.attachments.outline.push(Attached(Box::new(checker)));
        self
    }

    /// Sets how many events may wait for each outline checker. The default is 4096.
    pub fn outline_capacity(mut self, events: usize) -> Self {
        self.attachments.outline_capacity = events;
        self
    }

    /// Starts the session. The first with a protocol and its parameters also compiles them.
    pub fn build(mut self) -> Result<Session, Error> {
        if self.attachments.outline_capacity == 0 {
            return Err(Error::new(ErrorKind::Setup, "the outline capacity must be at least 1"));
        }
        let is_watched = self.detect_deadlocks || self.yields || !self.attachments.is_empty();
        self.setup.travels = !is_watched && self.policy != Policy::Continue;
        let run = self.protocol.map(|protocol| self.setup.start(&protocol)).transpose()?;
        let mut shared = Shared::new(run, ErrorLog::new(self.policy, self.handler));
        (shared.spin, shared.yields) = (self.spin, self.yields);
        self.deadlocks.same_thread.iter().flatten().try_for_each(|role| shared.check_role(role))?;
        let (log, alarm) = (&shared.log, &shared.alarm);
        shared.detector = self.detect_deadlocks.then(|| Detector::new(self.deadlocks, log, alarm));
        shared.observers = Observers::start(self.attachments, log, alarm)?;
        Ok(Session { shared: Arc::new(shared), edges: Arc::default(), names: Arc::default() })
    }
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("SessionBuilder");
        builder
            .field("protocol", &self.protocol)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
