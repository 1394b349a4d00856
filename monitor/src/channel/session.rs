//! One run of a protocol, and the channels that take part in it.

use super::link::Link;
use super::observe::Observers;
use super::queue::Channel;
use super::shared::{Judge, Shared};
use super::{Error, ErrorKind, Message, Receiver, Sender, SessionBuilder};
use crate::primitive::lock;
use crate::{Engine, Protocol, Verdict};
use std::{fmt, sync::Arc};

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
}

impl Session {
    pub(super) fn new(shared: Arc<Shared>) -> Session {
        Session { shared }
    }

    /// Starts to build a session that keeps to `protocol`.
    pub fn builder(protocol: &Protocol) -> SessionBuilder {
        SessionBuilder::new(Some(protocol))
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
        SessionBuilder::new(None)
    }

    /// Makes the channel from the role `from` to the role `to`, with room for `capacity` messages.
    /// Capacity 0 is a rendezvous, which a protocol writes as `<->`.
    ///
    /// It is an error to name a role that the protocol lacks, or to make the same channel twice.
    pub fn channel<T: Message>(
        &self,
        from: &str,
        to: &str,
        capacity: usize,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        self.open(from, to, Some(capacity))
    }

    /// Makes a channel that is never full. Otherwise as [`Session::channel`].
    pub fn unbounded<T: Message>(
        &self,
        from: &str,
        to: &str,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        self.open(from, to, None)
    }

    fn open<T>(
        &self,
        from: &str,
        to: &str,
        capacity: Option<usize>,
    ) -> Result<(Sender<T>, Receiver<T>), Error> {
        let channel = Arc::new(Channel::new(Link::new(&self.shared, from, to, capacity)?));
        Ok((Sender::new(channel.clone()), Receiver::new(channel)))
    }

    /// Declares the run over. It is an error unless the protocol may end here and nothing failed
    /// on the way. It also waits for outline checkers, has every checker judge the run as
    /// complete and detaches it, and flushes the trace.
    pub fn finish(&self) -> Result<(), Error> {
        let shared = &self.shared;
        let observed =
            shared.observers.as_ref().map_or(Ok(()), |observers| observers.finish(shared));
        let (failure, panicked) = {
            let ledger = lock(&shared.ledger);
            (ledger.failure.clone(), ledger.panicked.clone())
        };
        failure.map_or(Ok(()), Err)?;
        let panic = panicked.map(|role| format!("the thread that played {role} panicked"));
        let owed = shared.standing(|standing, terms| {
            (!standing.may_end).then(|| standing.unfinished(terms, panic.iter().cloned().collect()))
        });
        match (owed.transpose()?.flatten(), panic) {
            (Some(report), None) => Err(Error::new(ErrorKind::Unfinished, report)),
            (Some(report), Some(_)) | (None, Some(report)) => {
                Err(Error::new(ErrorKind::Panic, report))
            }
            (None, None) => observed,
        }
    }

    /// The verdict on the actions attempted so far, refused ones too. It is the one that
    /// `protoll check` gives on the recorded trace; with checkers attached, the worst of theirs and
    /// the protocol's. It waits for outline checkers to catch up.
    pub fn verdict(&self) -> Verdict {
        let shared = &self.shared;
        let pending = shared.observers.as_ref().is_some_and(Observers::is_pending);
        let ruling = lock(&shared.ledger).ruling.as_ref().map(Error::kind);
        match (ruling, shared.standing(|standing, _| standing.may_end)) {
            (Some(ErrorKind::Violation), _) => Verdict::Violated,
            (Some(_), _) | (_, Some(Err(_))) => Verdict::Unknown,
            (None, Some(Ok(false))) => Verdict::Pending,
            (None, _) if pending => Verdict::Pending,
            (None, Some(Ok(true)) | None) => Verdict::Satisfied,
        }
    }

    /// The first thing that went wrong, if anything has.
    pub fn error(&self) -> Option<Error> {
        lock(&self.shared.ledger).first.clone()
    }

    /// The engine that runs the protocol, or `None` if the session has no protocol.
    pub fn engine(&self) -> Option<Engine> {
        match self.shared.judge {
            Judge::Nobody => None,
            Judge::Compiled(_) => Some(Engine::Compiled),
            Judge::Reference(_) => Some(Engine::Reference),
        }
    }

    /// How many actions have been judged so far.
    pub fn checked(&self) -> u64 {
        match (&self.shared.serial, &self.shared.judge) {
            (Some(serial), _) => serial.judged(),
            (None, Judge::Compiled(engine)) => engine.judged(),
            (None, _) => self.shared.observers.as_ref().and_then(Observers::judged).unwrap_or(0),
        }
    }
}

/// A thread, or anything else that makes events under one name.
pub(crate) struct Actor;

#[allow(dead_code)]
impl Session {
    pub(crate) fn is_observed(&self) -> bool {
        self.shared.observers.is_some()
    }

    /// The session's one value of type `T`.
    pub(crate) fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut locals = crate::sync::unpoisoned(self.shared.locals.lock());
        locals.iter().find_map(|local| local.clone().downcast().ok()).unwrap_or_else(|| {
            let local = Arc::<T>::default();
            locals.push(local.clone());
            local
        })
    }

    pub(crate) fn record_threads(&self) {}

    pub(crate) fn actor(&self, _name: &str) -> Actor {
        Actor
    }

    pub(crate) fn observe_as<'a>(
        &self,
        _actor: &Actor,
        op: impl FnOnce() -> crate::trace::Op<'a>,
        at: super::At,
    ) -> Result<(), super::Unheard> {
        self.observe(op, at)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("engine", &self.engine()).finish_non_exhaustive()
    }
}
