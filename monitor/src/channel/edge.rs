//! The way from one role to another, along which actions are judged.

use super::shared::Shared;
use crate::error::log::{ErrorLog, Violation};
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::observe::action::{Action, Roles, Threads};
use crate::observe::{Holder, Observers, Overtaken};
use crate::primitive::{Mutex, SpinLock, lock, thread};
use crate::protocol::explain::Deed;
use crate::protocol::{Digest, Dispatch, Kind, Leg, Port, Region, Ruling, Shortcut};
use crate::registry::Registry;
use crate::trace::Event;
use crate::{Message, Reads, thread_name};
use serde_json::Value;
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
    sees_values: [bool; 2],
    is_recorded: bool,
    /// Whether any conversation of the protocol has a key.
    pub has_keys: bool,
    pub port: Option<Port>,
    /// The parts of messages that the protocol or a checker reads.
    reads: Reads,
    pub session: Arc<Shared>,
    /// The sender's copy and the receiver's, so that the two never write one reference count.
    roles: [Roles; 2],
    /// Who holds the sender's and the receiver's shares, if the checkers are divided.
    holders: [Option<Arc<Holder>>; 2],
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

/// All that the monitor knows of a message. It is taken once, by the sender, before any lock.
#[derive(Clone, Default)]
pub(crate) struct Note {
    pub label: Option<&'static str>,
    pub digest: Digest,
    /// Only if something reads it.
    pub value: Option<Value>,
    /// If it is a request, and anything observes it, the number of its reply channel.
    pub reply: u64,
}

impl Note {
    #[inline]
    pub fn step(&self, kind: Kind, channel: u64, at: At) -> Step<'_> {
        let (label, digest, value) = (self.label, self.digest, self.value.as_ref());
        Step { kind, channel, reply: self.reply, label, digest, value, at }
    }
}

/// The note of a message whose value nothing reads. Nothing in it needs dropping.
#[derive(Clone, Copy)]
pub(crate) struct Brief {
    pub label: &'static str,
    pub digest: Digest,
}

impl From<Brief> for Note {
    fn from(Brief { label, digest }: Brief) -> Note {
        Note { label: Some(label), digest, value: None, reply: 0 }
    }
}

/// What an edge is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    /// A queue that has only one link, and the edge's home for its lock.
    Channel,
    /// One of several links into a queue.
    Mailbox,
    Reply,
    Timer,
}

/// An action that is put to an edge.
pub(crate) struct Step<'a> {
    pub kind: Kind,
    pub channel: u64,
    pub reply: u64,
    pub label: Option<&'static str>,
    pub digest: Digest,
    pub value: Option<&'a Value>,
    pub at: At,
}

/// How an action is judged.
pub(crate) struct Terms {
    /// Whether the lock of the caller's queue is the protocol's own for this edge.
    pub holds_home: bool,
    /// If not, the action is still reported if it is a violation, but moves nothing if it is allowed.
    pub takes_effect: bool,
    /// True for the receive of a message whose send was skipped. It is only recorded.
    pub is_skipped: bool,
    /// At a rendezvous, the sending and the receiving thread.
    pub threads: Option<[Option<Arc<str>>; 2]>,
    /// Why it is a violation, whatever the protocol says: it answers another call than its own.
    pub objection: Option<String>,
}

impl Default for Terms {
    fn default() -> Terms {
        Terms {
            holds_home: false,
            takes_effect: true,
            is_skipped: false,
            threads: None,
            objection: None,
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

/// No answer yet: let go of the queue, wait, and ask again.
pub(crate) struct Busy<'a>(Option<&'a SpinLock>);

impl Busy<'_> {
    /// For a caller that cannot keep the lock in sight once it has let go of its queue.
    pub const ELSEWHERE: Self = Busy(None);

    pub fn wait(self) {
        protoll_core::callback::forbid_waiting();
        self.0.map_or_else(thread::yield_now, SpinLock::wait_until_free);
    }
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

    /// The way into the protocol for a queue that has its home's lock: nothing with no protocol.
    pub fn shortcut(&self) -> Option<Option<Shortcut>> {
        self.port.as_ref().map_or(Some(None), |port| port.shortcut().map(Some))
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

    /// Takes an unobserved action if it is plainly allowed. The caller holds its queue's lock, and
    /// has a `digest` unless the label says all. A `false` is no verdict: ask [`Edge::judge`].
    #[inline(always)]
    pub fn try_step(
        &self,
        kind: Kind,
        label: &'static str,
        digest: Option<&Digest>,
        usage: &Usage,
    ) -> bool {
        let Some(port) = &self.port else { return self.log.is_checking() };
        let Some(dispatch) = port.dispatch(label) else { return false };
        self.try_dispatch(kind, Some(dispatch), digest.unwrap_or(&dispatch.bare), usage)
    }

    /// The same for a caller that has looked the label up. There is no `dispatch` if there is no protocol.
    #[inline(always)]
    pub fn try_dispatch(
        &self,
        kind: Kind,
        dispatch: Option<&Dispatch>,
        digest: &Digest,
        usage: &Usage,
    ) -> bool {
        let is_checking = self.log.is_checking();
        let Some(dispatch) = dispatch else { return is_checking };
        is_checking && (dispatch.try_hop(kind, digest) || self.try_route(kind, *digest, *usage))
    }

    #[cold]
    fn try_route(&self, kind: Kind, digest: Digest, usage: Usage) -> bool {
        self.port.as_ref().is_some_and(|it| it.try_route(kind, digest, usage == Usage::Channel))
    }

    /// As [`Edge::try_step`] on a channel of its own, if the acting role's shares take the action too.
    #[inline(always)]
    pub fn try_observed(&self, step: Step<'_>) -> bool {
        match step.kind {
            Kind::Recv => self.try_observed_as::<true>(step),
            _ => self.try_observed_as::<false>(step),
        }
    }

    /// With its kind fixed and no thread to name, most of an event is constant.
    #[inline(never)]
    fn try_observed_as<const IS_RECV: bool>(&self, step: Step<'_>) -> bool {
        let step = Step { kind: if IS_RECV { Kind::Recv } else { Kind::Send }, ..step };
        let observers = self.session.observers.as_deref().filter(|it| it.are_quick());
        let Some(observers) = observers else { return false };
        let (action, digest) = (self.action(&step, &[None, None]), &step.digest);
        let holder = self.holders[usize::from(action.kind == Kind::Recv)].as_deref();
        let mut entry = observers.entry();
        let mut gate = || observers.try_admit(&action, holder, &mut entry);
        let is_taken = match &self.port {
            Some(port) => port.try_gated(action.kind, digest, gate),
            None => gate(),
        };
        if is_taken {
            observers.record(&action, entry, false);
        }
        is_taken
    }

    /// An action as the observers see it.
    #[inline(always)]
    fn action<'a>(&'a self, step: &Step<'a>, threads: &'a Threads) -> Action<'a> {
        let (&Step { kind, channel, reply, label, at, .. }, side) =
            (step, usize::from(step.kind == Kind::Recv));
        let observers = self.session.observers.as_deref();
        // No event has shown the message of an external receive.
        let is_external = channel == Event::EXTERNAL;
        Action {
            kind,
            roles: &self.roles[side],
            channel,
            reply,
            label,
            value: step.value.filter(|_| self.sees_values[if is_external { 0 } else { side }]),
            shows_received: side == 1
                && observers.is_some_and(|it| it.shows_received || is_external),
            threads,
            at,
        }
    }

    /// Passes an action once through the protocol, the checkers and the journal. The protocol
    /// prepares its step and calls a gate, in which the checkers judge; it commits if they agree.
    /// The caller holds its queue's lock, and settles any violation once that is free.
    pub fn judge(&self, step: Step<'_>, terms: Terms) -> Result<Option<Violation>, Busy<'_>> {
        let own_thread = || [self.sees_threads().then(thread_name::current), None];
        let threads = terms.threads.unwrap_or_else(own_thread);
        let action = self.action(&step, &threads);
        let observers = self.session.observers.as_deref();
        let holder = (action.kind != Kind::Sync).then(|| usize::from(action.kind == Kind::Recv));
        let holder = holder.and_then(|side| self.holders[side].as_ref());
        let home = self.port.as_ref().filter(|_| !terms.holds_home).and_then(Port::home);
        let _home = home.map(|home| home.lock.hold());
        let mut freeze = None;
        let (violation, entry) = loop {
            let (mut entry, mut admitted) = (None, Ok(None));
            let mut gate = || {
                admitted = match observers {
                    _ if !terms.takes_effect => return false,
                    None if self.log.is_stopped() => Err(Overtaken),
                    None => Ok(None),
                    Some(observers) => {
                        let how = (!terms.is_skipped, freeze.is_some());
                        observers.admit(&action, holder, entry.insert(observers.entry()), how)
                    }
                };
                let moves = |violation: &Violation| violation.happens && !violation.is_skipped;
                admitted.as_ref().is_ok_and(|violation| violation.as_ref().is_none_or(moves))
            };
            let port = self.port.as_ref().filter(|_| self.log.is_checking() && !terms.is_skipped);
            let refusal = match port {
                Some(_) if let Some(report) = terms.objection.clone() => {
                    let report = format!("{report}, at {}", place(step.at));
                    Some(Error::with(ErrorKind::Violation, report, action.facts()))
                }
                Some(port) => self.ask(port, &action, &step, &mut gate)?,
                None => (gate(), None).1,
            };
            let recorded = observers.filter(|observers| observers.is_recorded());
            // A replay ends at the first verdict, so only that one needs an exact place in the trace.
            let is_first = || lock(&self.log.errors).verdict.is_none();
            let needs_freeze = freeze.is_none() && recorded.is_some();
            match (refusal, admitted) {
                (None, Ok(violation)) => break (violation, entry.map(|entry| (entry, false))),
                (Some(error), _) if !(needs_freeze && is_first()) => {
                    let entry = observers.map(|observers| (observers.entry(), true));
                    break (Some(self.log.apply_policy(error)), entry);
                }
                (refusal, _) => {
                    self.session.retried.fetch_add(u64::from(port.is_some()), Ordering::Relaxed);
                    // Trying again during another's freeze would keep taking locks that it needs.
                    let busy = Busy(recorded.and_then(Observers::frozen).filter(|it| it.is_held()));
                    freeze = Some(refusal.and_then(|_| recorded?.freeze()).ok_or(busy)?);
                }
            }
        };
        let is_skipped = violation.as_ref().is_some_and(|violation| violation.is_skipped);
        if let Some(port) = self.port.as_ref().filter(|_| is_skipped) {
            port.overlook(action.kind, &step.digest);
        }
        if (is_skipped || terms.is_skipped) && terms.takes_effect {
            if let Some(port) = &self.port {
                let shown = (step.label, step.value.cloned());
                port.resync(action.kind, &step.digest, shown, is_skipped);
            }
            observers.inspect(|observers| observers.overlook(&action));
        }
        if let Some((observers, (entry, refused))) = observers.zip(entry) {
            observers.record(&action, entry, refused);
        }
        Ok(violation)
    }

    /// Why the protocol does not allow an action. If it does, it has called `gate`.
    #[inline(never)]
    fn ask<'a>(
        &self,
        port: &'a Port,
        action: &Action<'_>,
        step: &Step<'_>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Error>, Busy<'a>> {
        let shown = || (step.label, step.value.cloned());
        match port.step(action.kind, &step.digest, &shown, &|| place(action.at), gate) {
            Ruling::Allowed => Ok(None),
            Ruling::Busy(region) => Err(Busy(region.map(|region| &region.lock))),
            Ruling::Refused(refusal) => {
                let (conversation, allowed) = (refusal.conversation, refusal.allowed);
                let rule = refusal.guard.map(|guard| guard.to_string());
                let facts = Facts { conversation, allowed, rule, ..action.facts() };
                Ok(Some(Error::with(ErrorKind::Violation, refusal.report, facts)))
            }
            Ruling::Fault(fault) => {
                let (cause, (label, value)) = (Error::from_fault(fault), shown());
                let [from, to] = self.roles();
                let deed = Deed { kind: action.kind, from, to, label, value: value.as_ref() };
                let (role, phrase, at) = (deed.role(), port.phrase(deed), place(action.at));
                let text =
                    format!("cannot tell whether {role} may {phrase} at {at}: {}", cause.0.text);
                Ok(Some(Error::with(cause.0.kind, text, action.facts())))
            }
        }
    }
}
