//! The way from one role to another, and what its actions need to know of a message.

use super::note::{Brief, Note};
use super::shared::Shared;
use crate::error::log::ErrorLog;
use crate::observe::Holder;
use crate::observe::action::Roles;
use crate::primitive::{Mutex, lock};
use crate::protocol::{Digest, Dispatch, Kind, Leg, Port, Region};
use crate::registry::Registry;
use crate::{Message, Reads};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

/// Every channel from one role to another uses one edge. The fields that every action reads come first.
#[repr(C)]
pub(crate) struct Edge {
    pub log: Arc<ErrorLog>,
    /// Whether only the protocol judges.
    pub is_unobserved: bool,
    /// Whether every async call yields first.
    pub yields: bool,
    /// Whether that, an observer or the deadlock detector keeps every call off the fast path.
    pub is_watched: bool,
    /// Whether the protocol needs the label of a message to judge its receive.
    pub receive_needs_label: bool,
    /// Whether an observer looks at the value of a message that is sent, and of one that is received.
    pub(super) sees_values: [bool; 2],
    is_recorded: bool,
    /// Whether any conversation of the protocol has a key.
    pub has_keys: bool,
    pub port: Option<Port>,
    /// The parts of messages that the protocol or a checker reads.
    reads: Reads,
    pub session: Arc<Shared>,
    /// The sender's copy and the receiver's, so that the two never write one reference count.
    pub(super) roles: [Roles; 2],
    /// Who holds the sender's and the receiver's shares, if the checkers are divided.
    pub(super) holders: [Option<Arc<Holder>>; 2],
    /// Whether `Session::channel` has made a channel here that still exists.
    pub has_channel: AtomicBool,
    has_numbered: AtomicBool,
    edges: Arc<Edges>,
}

/// The edges of a session that are in use.
#[derive(Default)]
pub(crate) struct Edges(Mutex<Registry<[Arc<str>; 2], Edge>>);

impl Edges {
    pub fn get(self: &Arc<Self>, session: &Arc<Shared>, roles: [Arc<str>; 2]) -> Arc<Edge> {
        lock(&self.0).get_or_make(roles, |roles @ [from, to]| {
            let port = session.run.as_ref().map(|run| run.port(from, to));
            self.make(session, roles, port)
        })
    }

    /// An edge with no actions of its own, for the receiver of a mailbox.
    pub fn inlet(self: &Arc<Self>, session: &Arc<Shared>, role: Arc<str>) -> Arc<Edge> {
        Arc::new(self.make(session, &["anyone who writes".into(), role], None))
    }

    fn make(
        self: &Arc<Self>,
        session: &Arc<Shared>,
        roles: &[Arc<str>; 2],
        port: Option<Port>,
    ) -> Edge {
        let mut reads = port.as_ref().map_or(Reads::NOTHING, |port| port.reads.clone());
        session.observers.iter().for_each(|observers| reads.add(&observers.reads));
        Edge {
            reads,
            has_keys: port.as_ref().is_some_and(Port::has_keys),
            is_recorded: session.observers.as_ref().is_some_and(|it| it.is_recorded()),
            log: session.log.clone(),
            yields: session.yields,
            is_unobserved: session.observers.is_none(),
            is_watched: session.observers.is_some() || session.detector.is_some() || session.yields,
            receive_needs_label: port.as_ref().is_some_and(|port| !port.is_plain()),
            sees_values: session.observers.as_ref().map_or([false; 2], |it| it.sees_values),
            port,
            session: session.clone(),
            roles: [(); 2].map(|()| Arc::new(roles.clone())),
            holders: roles.each_ref().map(|role| session.observers.as_ref()?.holder(role)),
            has_channel: false.into(),
            has_numbered: false.into(),
            edges: self.clone(),
        }
    }
}

thread_local!(static IS_DISCARDING: Cell<bool> = const { Cell::new(false) });

/// Drops messages that nobody has read. The ends inside them are not this thread's, so its panic
/// is not their roles', and a reply channel among them cancels its call.
pub(crate) fn discarding(drop: impl FnOnce()) {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_DISCARDING.set(self.0);
        }
    }
    let _restore = Restore(IS_DISCARDING.replace(true));
    drop();
}

pub(crate) fn is_discarding() -> bool {
    IS_DISCARDING.get()
}

impl Edge {
    /// The sending and the receiving role.
    pub fn roles(&self) -> &[Arc<str>; 2] {
        &self.roles[0]
    }

    pub fn reversed(&self) -> Arc<Edge> {
        let [from, to] = self.roles().clone();
        self.between([to, from])
    }

    /// Another edge of the same session.
    pub fn between(&self, roles: [Arc<str>; 2]) -> Arc<Edge> {
        self.edges.get(&self.session, roles)
    }

    /// A message on this edge, as the protocol sees it.
    pub fn leg<'a>(&'a self, note: &'a Note) -> Option<Leg<'a>> {
        let (label, digest, value) = (note.label, note.digest, note.value.as_ref());
        Some(Leg { port: self.port.as_ref()?, label, digest, value })
    }

    /// The region whose lock guards this edge's actions, and whether it should host a channel's queue.
    pub fn home(&self) -> Option<(Arc<Region>, bool)> {
        let port = self.port.as_ref()?;
        Some((port.home()?.clone(), port.is_guest()))
    }

    /// Whether the label of a message may not be enough to judge its receive.
    pub fn receive_needs_note(&self) -> bool {
        self.sees_values[1] || self.port.as_ref().is_some_and(Port::receive_needs_more)
    }

    pub fn receive_reads_value(&self, digest: &Digest) -> bool {
        let port = self.port.as_ref();
        self.sees_values[1] || port.is_some_and(|port| port.needs_value(Kind::Recv, digest))
    }

    pub fn sees_threads(&self) -> bool {
        self.session.observers.as_ref().is_some_and(|it| it.sees_threads.load(Ordering::Relaxed))
    }

    /// Whether the observers have room for an action. If not, a task is left to be woken, and a
    /// thread waits until they have.
    #[inline]
    pub fn await_observers(&self, task: Option<&Waker>) -> bool {
        self.is_unobserved || self.session.observers.as_ref().is_none_or(|it| it.has_room(task))
    }

    /// Notes it if an end of the sending (0) or the receiving (1) role is being dropped by a panic.
    #[inline]
    pub fn note_panic(&self, side: usize) {
        if std::thread::panicking() && !is_discarding() {
            lock(&self.log.errors).panicked.insert(self.roles()[side].clone());
        }
    }

    /// The number by which events tell a new channel from the others between the same roles.
    #[inline]
    pub fn number_channel(&self) -> u64 {
        let is_first = || {
            !self.has_numbered.swap(true, Ordering::Relaxed)
                && !self.session.discarded.load(Ordering::Relaxed)
        };
        if self.is_unobserved || is_first() {
            return 0;
        }
        self.session.channels.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The same for a reply channel, whose number also names its call, and so is never used again.
    #[inline]
    pub fn number_reply(&self) -> u64 {
        if self.is_unobserved {
            0
        } else {
            self.session.channels.fetch_add(1, Ordering::Relaxed) + 1
        }
    }

    /// The only place where a message's own code is asked for more than its label.
    #[inline(always)]
    pub fn describe(&self, message: &impl Message) -> Note {
        let (label, is_seen) = (message.label(), self.sees_values[0]);
        let (digest, value) = match &self.port {
            Some(port) => port.describe(label, message, is_seen, (&self.reads, self.is_recorded)),
            None => (Digest::default(), self.reads.take(message, self.is_recorded)),
        };
        Note { label: Some(label), digest, value, reply: 0 }
    }

    #[inline]
    pub fn digest_of_label(&self, label: &'static str) -> Digest {
        self.port.as_ref().map_or_else(Digest::default, |port| port.digest_of_label(label))
    }

    /// What the fast path needs of a message, unless its value is read.
    #[inline(always)]
    pub fn brief(&self, message: &impl Message) -> Option<(Brief, Option<&Dispatch>)> {
        let label = message.label();
        let Some(port) = &self.port else {
            return Some((Brief { label, digest: Digest::default() }, None));
        };
        let dispatch = port.dispatch(label)?;
        Some((Brief { label, digest: dispatch.digest(message)? }, Some(dispatch)))
    }
}
