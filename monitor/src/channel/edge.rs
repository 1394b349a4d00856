//! The way from one role to another, along which actions are judged.

use super::shared::Shared;
use crate::error::log::{ErrorLog, Violation};
use crate::error::{At, Error, ErrorKind, Facts, place};
use crate::observe::action::{Action, Roles};
use crate::observe::{Holder, Observers, Overtaken};
use crate::primitive::{Mutex, SharedLock, SpinLock, lock, thread};
use crate::protocol::explain::Deed;
use crate::protocol::{Digest, Kind, Port, Region, Ruling, Shortcut};
use crate::registry::Registry;
use crate::{Message, thread_name};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Every channel from one role to another uses one edge. The fields that every action reads come first.
#[repr(C)]
pub(crate) struct Edge {
    pub log: Arc<ErrorLog>,
    /// Whether only the protocol judges, so that an action may take the fast path.
    pub is_unobserved: bool,
    /// Whether a receive needs the digest of its message.
    digests_receives: bool,
    port: Option<Port>,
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
        Edge {
            log: session.log.clone(),
            is_unobserved: session.observers.is_none(),
            digests_receives: port.as_ref().is_some_and(|port| !port.is_plain()),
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

/// The sender's and the receiver's way into the protocol. A fourth variant would cost a jump table.
#[repr(u8)]
pub(crate) enum Shortcuts {
    /// Under the queue's own lock.
    Strict(Shortcut),
    /// Under another lock: that of each role's view, or with `None` that of an `each`.
    Apart(Option<[Shortcut; 2]>),
    Unchecked,
}

/// How a call puts an action to its edge.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub digest: &'a Digest,
    /// Whether the lock of the caller's queue is the protocol's own for this edge.
    pub holds_home: bool,
    /// False on a closed channel. The action is still judged, so that it is reported as the violation
    /// that it usually is, but if it is allowed it moves nothing.
    pub takes_effect: bool,
    /// True for the receive of a message whose send was overlooked. It is only recorded.
    pub overlooked: bool,
}

/// No answer yet: let go of the queue, wait, and ask again.
pub(crate) struct Busy<'a>(Option<&'a SpinLock>);

impl Busy<'_> {
    pub fn wait(self) {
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
        self.edges.get(&self.session, [to, from])
    }

    /// The edge from `role` to the same receiver.
    pub fn sibling(&self, role: &str) -> Arc<Edge> {
        self.edges.get(&self.session, [role.into(), self.roles()[1].clone()])
    }

    /// The protocol's lock for this edge. A queue that uses it as its own gets checking with no lock more.
    pub fn home(&self) -> Option<SharedLock> {
        Some(SharedLock::new(self.port.as_ref()?.home()?, |region| &region.lock))
    }

    /// How the inlined path has a channel's actions judged, if it can.
    pub fn shortcuts(&self) -> Option<Shortcuts> {
        let Some(port) = &self.port else { return Some(Shortcuts::Unchecked) };
        if port.has_conversations() {
            return Some(Shortcuts::Apart(None));
        }
        let sends = port.shortcut(Kind::Send)?;
        Some(if port.home().is_some() {
            Shortcuts::Strict(sends)
        } else {
            Shortcuts::Apart(Some([sends, port.shortcut(Kind::Recv)?]))
        })
    }

    /// Whether each end judges in conversations of its own. In strict order the two share one lock,
    /// and taking turns at the queue is what keeps them from fighting over it.
    pub fn has_causal_conversations(&self) -> bool {
        let is_causal = self.session.run.as_ref().is_some_and(|run| run.is_causal());
        is_causal && self.port.as_ref().is_some_and(Port::has_conversations)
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

    #[inline(always)]
    pub fn digest(&self, message: &impl Message) -> Digest {
        let Some(port) = &self.port else { return Digest::default() };
        port.digest(message)
    }

    /// The digest for the receive of a message with no tag. Making it again costs less than
    /// carrying it from core to core.
    #[inline(always)]
    pub fn digest_again<'m, M: Message + 'm>(&self, message: impl FnOnce() -> &'m M) -> Digest {
        if self.digests_receives { self.digest(message()) } else { Digest::default() }
    }

    /// The fast path: takes an unobserved action if it is plainly allowed. The caller holds its
    /// queue's lock. A `false` is no verdict: ask [`Edge::judge`].
    #[inline(always)]
    pub fn try_step(&self, kind: Kind, digest: &Digest, holds_home: bool) -> bool {
        let Some(port) = &self.port else { return self.log.is_checking() };
        match port.home() {
            Some(home) if !holds_home => self.try_step_at(home, kind, digest),
            _ => self.log.is_checking() && port.try_step(kind, digest),
        }
    }

    /// As [`Edge::try_step`] with no digest, for an action in a conversation.
    #[inline(never)]
    pub fn try_message<const RECEIVES: bool>(&self, message: &impl Message) -> bool {
        let kind = if RECEIVES { Kind::Recv } else { Kind::Send };
        self.port.as_ref().and_then(|port| port.try_message(kind, message)).is_some()
    }

    #[inline(never)]
    fn try_step_at(&self, home: &Region, kind: Kind, digest: &Digest) -> bool {
        let _home = home.lock.hold();
        self.try_step(kind, digest, true)
    }

    /// Whether [`Edge::try_observed`] can ever succeed.
    pub fn has_quick_observers(&self) -> bool {
        let observers = self.session.observers.as_deref();
        observers.is_some_and(Observers::are_quick)
            && self.port.as_ref().is_none_or(|it| it.home().is_some())
    }

    /// As [`Edge::try_step`] on a channel of its own, if the acting role's shares take the action too.
    #[inline(never)]
    pub fn try_observed(&self, action: Action<&Roles>, digest: &Digest) -> bool {
        let Some(observers) = self.session.observers.as_deref() else { return false };
        let holder = self.holders[usize::from(action.kind == Kind::Recv)].as_deref();
        let mut entry = observers.entry();
        let gate = &mut || observers.try_admit(&action, holder, &mut entry);
        let is_taken = match &self.port {
            Some(port) => port.try_gated(action.kind, digest, gate),
            None => gate(),
        };
        if is_taken {
            observers.record(action, entry, false);
        }
        is_taken
    }

    /// Describes an action, with as much of `message` as the observers look at.
    #[inline(always)]
    pub fn action(
        &self,
        kind: Kind,
        channel: u64,
        message: Option<&impl Message>,
        at: At,
    ) -> Action<&Roles> {
        let (observers, side) =
            (self.session.observers.as_deref(), usize::from(kind == Kind::Recv));
        let sees_value = observers.is_some_and(|observers| observers.sees_values[side]);
        let sees_thread = observers.is_some_and(|o| o.sees_threads.load(Ordering::Relaxed));
        Action {
            kind,
            roles: &self.roles[side],
            channel,
            label: message.map(Message::label),
            value: message.filter(|_| sees_value).and_then(Message::value),
            shows_received: side == 1 && observers.is_some_and(|o| o.shows_received),
            threads: [sees_thread.then(thread_name::current), None],
            at,
        }
    }

    /// Passes an action once through the protocol, the checkers and the journal. The protocol
    /// prepares its step and calls a gate, in which the checkers judge; it commits if they agree.
    /// The caller holds its queue's lock, and settles any violation once that is free.
    #[inline(always)]
    pub fn judge(
        &self,
        action: Action<&Roles>,
        message: Option<&impl Message>,
        attempt: Attempt<'_>,
    ) -> Result<Option<Violation>, Busy<'_>> {
        let is_plain = self.is_unobserved && attempt.takes_effect && !attempt.overlooked;
        if is_plain && self.try_step(action.kind, attempt.digest, attempt.holds_home) {
            return Ok(None);
        }
        let observers = self.session.observers.as_deref();
        let holder = (action.kind != Kind::Sync).then(|| usize::from(action.kind == Kind::Recv));
        let holder = holder.and_then(|side| self.holders[side].as_ref());
        let home = self.port.as_ref().filter(|_| !attempt.holds_home).and_then(Port::home);
        let _home = home.map(|home| home.lock.hold());
        let mut freeze = None;
        let (violation, entry) = loop {
            let (mut entry, mut admitted) = (None, Ok(None));
            let mut gate = || {
                admitted = match observers {
                    _ if !attempt.takes_effect => return false,
                    None if self.log.is_stopped() => Err(Overtaken),
                    None => Ok(None),
                    Some(observers) => {
                        let terms = (!attempt.overlooked, freeze.is_some());
                        observers.admit(&action, holder, entry.insert(observers.entry()), terms)
                    }
                };
                let moves = |violation: &Violation| violation.happens && !violation.overlooked;
                admitted.as_ref().is_ok_and(|violation| violation.as_ref().is_none_or(moves))
            };
            let port = self.port.as_ref().filter(|_| self.log.is_checking() && !attempt.overlooked);
            let refusal = match port {
                Some(port) => self.ask(port, &action, message, attempt.digest, &mut gate)?,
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
        let is_overlooked = violation.as_ref().is_some_and(|violation| violation.overlooked);
        if let Some(port) = self.port.as_ref().filter(|_| is_overlooked) {
            port.overlook(action.kind, attempt.digest);
        }
        if let Some(observers) = observers
            && (is_overlooked || attempt.overlooked)
            && attempt.takes_effect
        {
            observers.overlook(&action);
        }
        if let Some((observers, (entry, refused))) = observers.zip(entry) {
            observers.record(action, entry, refused);
        }
        Ok(violation)
    }

    /// Why the protocol does not allow an action. If it does, it has called `gate`.
    #[inline(never)]
    fn ask<'a>(
        &self,
        port: &'a Port,
        action: &Action<&Roles>,
        message: Option<&impl Message>,
        digest: &Digest,
        gate: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Error>, Busy<'a>> {
        // The engine cannot be unwound through, so a value that panics is no value.
        let value = || catch_unwind(AssertUnwindSafe(|| message?.value())).ok()?;
        let shown = || (action.label, action.value.clone().or_else(value));
        match port.step(action.kind, digest, &shown, &|| place(action.at), gate) {
            Ruling::Allowed => Ok(None),
            Ruling::Busy(region) => Err(Busy(region.map(|region| &region.lock))),
            Ruling::Refused(refusal) => {
                let (conversation, allowed) = (refusal.conversation, refusal.allowed);
                let facts = Facts { conversation, allowed, ..action.facts() };
                Ok(Some(Error::with(ErrorKind::Violation, refusal.report, facts)))
            }
            Ruling::Fault(fault) => {
                let (cause, (label, value)) = (Error::from_fault(fault), shown());
                let [from, to] = self.roles();
                let deed = Deed { kind: action.kind, from, to, label, value: value.as_ref() };
                let (role, phrase, at) = (deed.role(), deed.phrase(), place(action.at));
                let text =
                    format!("cannot tell whether {role} may {phrase} at {at}: {}", cause.0.text);
                Ok(Some(Error::with(cause.0.kind, text, action.facts())))
            }
        }
    }
}
