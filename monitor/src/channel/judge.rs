//! How an edge has an action judged: at once if it is plainly allowed, and otherwise in full.

use super::edge::Edge;
use super::note::{Step, Usage};
use crate::error::log::Violation;
use crate::error::{Error, ErrorKind, Facts, place};
use crate::observe::action::{Action, Threads};
use crate::observe::{Observers, Overtaken};
use crate::primitive::{SpinLock, lock, thread};
use crate::protocol::explain::Deed;
use crate::protocol::{Digest, Dispatch, Kind, Port, StepVerdict};
use crate::thread_name;
use crate::trace::Event;
use std::sync::Arc;
use std::sync::atomic::Ordering;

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
        if !self.log.is_checking() {
            std::hint::cold_path();
            return false;
        }
        let Some(dispatch) = dispatch else { return true };
        dispatch.try_hop(kind, digest) || self.try_route(kind, *digest, *usage)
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
            port.skip(action.kind, &step.digest);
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
            StepVerdict::Allowed => Ok(None),
            StepVerdict::Busy(region) => Err(Busy(region.map(|region| &region.lock))),
            StepVerdict::Refused(refusal) => {
                let (conversation, allowed) = (refusal.conversation, refusal.allowed);
                let rule = refusal.guard.map(|guard| guard.to_string());
                let facts = Facts { conversation, allowed, rule, ..action.facts() };
                Ok(Some(self.log.of_protocol(ErrorKind::Violation, refusal.report, facts)))
            }
            StepVerdict::Fault(fault) => {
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
