//! The choices that make a session.

use super::deadlock::Sleepers;
use super::observe::Attachments;
use super::shared::{Handler, Judge, Shared};
use super::{Error, Session};
use crate::Protocol;
use crate::primitive::Mutex;
use crate::protocol::setup::{Runner, Setup};
use serde_json::Value;
use std::{fmt, sync::Arc, time::Duration};

/// What a violation does to a session.
///
/// ```
/// use protoll_monitor::{Policy, Protocol, Session};
///
/// let protocol = Protocol::parse("protocol main { a -> b: i32(n) if n > 0; }")?;
/// let session = Session::builder(&protocol).policy(Policy::Refuse).build()?;
/// let (tx, rx) = session.channel("a", "b", 1)?;
/// assert_eq!(tx.send(-1).unwrap_err().into_inner(), -1);
/// tx.send(1)?;
/// assert_eq!(rx.recv()?, 1);
/// session.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// Stop the session: the call, every blocked call and every later call return the error.
    #[default]
    Stop,
    /// Refuse that action and go on. [`Session::finish`] judges the actions that did happen.
    Refuse,
    /// Report it, and let the action and the rest of the run go unchecked. The report goes to
    /// [`SessionBuilder::on_error`], or else to standard error, and [`Session::finish`] returns it.
    Report,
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
    spin: Duration,
    detect_deadlocks: bool,
    same_thread: Vec<Vec<String>>,
    pub(super) attachments: Attachments,
}

impl SessionBuilder {
    pub(super) fn new(protocol: Option<&Protocol>) -> Self {
        SessionBuilder {
            protocol: protocol.cloned(),
            setup: Setup::default(),
            policy: Policy::default(),
            handler: None,
            spin: Duration::from_micros(2),
            detect_deadlocks: false,
            same_thread: Vec::new(),
            attachments: Attachments::default(),
        }
    }

    /// Starts at the protocol called `name`. The default is `main`, or the only one in the file.
    pub fn entry(mut self, name: &str) -> Self {
        self.setup.entry = Some(name.to_owned());
        self
    }

    /// Gives a parameter of the entry its value. A role or a label is given as a string.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.setup.params.push((name.to_owned(), value.into()));
        self
    }

    /// Registers a predicate that guards may call. It runs under the channel's lock, perhaps more
    /// than once for a message, so it should be quick and pure and must not use the session.
    pub fn predicate(
        mut self,
        name: &str,
        test: impl Fn(&[Value]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.setup.predicates.insert(name.to_owned(), Arc::new(test));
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

    /// Sets how long a blocked call spins before it sleeps. The default is 2 µs. Raise it if each
    /// thread has a core of its own and waits are short.
    pub fn spin(mut self, spin: Duration) -> Self {
        self.spin = spin;
        self
    }

    /// Fails the blocked calls of roles that wait only for each other. Each role must be played by
    /// one thread. A call with a time limit never counts as waiting.
    pub fn detect_deadlocks(mut self) -> Self {
        self.detect_deadlocks = true;
        self
    }

    /// Tells deadlock detection that one thread plays all of `roles`.
    pub fn same_thread(mut self, roles: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.same_thread.push(roles.into_iter().map(|role| role.as_ref().to_owned()).collect());
        self
    }

    /// Expands and compiles the protocol, and starts the session.
    pub fn build(self) -> Result<Session, Error> {
        let judge = match self.protocol.map(|protocol| self.setup.runner(&protocol)).transpose()? {
            None => Judge::Nobody,
            Some(Runner::Compiled(engine)) => Judge::Compiled(engine),
            Some(Runner::Reference(engine)) => Judge::Reference(Mutex::new(engine)),
        };
        self.same_thread.iter().flatten().try_for_each(|role| judge.check_role(role))?;
        let on_reference = matches!(judge, Judge::Reference(_));
        let observers = self.attachments.start(on_reference)?;
        let serial = match &observers {
            Some(observers) => observers.serial(),
            None => on_reference.then(Arc::default),
        };
        let sleepers = Sleepers::new(self.detect_deadlocks.then_some(&self.same_thread));
        let shared = Arc::new(Shared {
            mode: Default::default(),
            judge,
            policy: self.policy,
            handler: self.handler,
            spin: self.spin,
            locals: Default::default(),
            serial,
            observers,
            ledger: Default::default(),
            sleepers: Mutex::new(sleepers).into(),
        });
        shared.observers.iter().try_for_each(|observers| observers.begin(&shared))?;
        Ok(Session::new(shared))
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
