//! The way into a run for the actions from one role to another.

use super::action::{Fault, Kind};
use super::compiled::{Compiled, Hopper, Lane, Region, Route, Shortcut, Standing, Step};
use super::digest::{Digest, Probe};
use super::explain::{Deed, Refusal};
use super::labels::ByLabel;
use super::machine::End;
use super::run::Run;
use super::terms::{LabelId, OTHER_LABEL};
use crate::Message;
use crate::source::printable;
use protoll_core::Reads;
use serde_json::Value;
use std::sync::Arc;

/// The protocol's answer to an action.
pub enum StepVerdict<'a> {
    /// The gate was called.
    Allowed,
    /// Nothing happened. Let go of the home, wait until this region is free, and ask again.
    Busy(Option<&'a Region>),
    Refused(Box<Refusal>),
    Fault(Fault),
}

/// What the live messages with one label need of a port, looked up when the first is seen.
#[repr(C)]
pub struct Dispatch {
    /// That of a message of which only the label is known.
    pub bare: Digest,
    /// What a digest must know to stand in for a message, if one can.
    probe: Option<Probe>,
    /// For the send and for the receive.
    hoppers: [Option<Hopper>; 2],
}

impl Dispatch {
    /// The digest of a message, if its send and its receive need no more, and its value need not be built.
    #[inline(always)]
    pub fn digest(&self, message: &impl Message) -> Option<Digest> {
        if self.probe == Some(Probe::Nothing) {
            return Some(self.bare);
        }
        let probe = self.probe?;
        Digest::of_message(self.bare.label(), probe, message)
            .filter(|digest| digest.probe() == probe)
    }

    /// Takes an action by its shortcut, or changes nothing. If not, ask [`Port::try_route`].
    #[inline(always)]
    pub fn try_hop(&self, kind: Kind, digest: &Digest) -> bool {
        match (kind, &self.hoppers) {
            (Kind::Send, [Some(hopper), _]) | (Kind::Recv, [_, Some(hopper)]) => {
                hopper.try_hop(kind, digest).is_some()
            }
            _ => false,
        }
    }
}

/// Nothing in a port changes once its labels have been seen, so every core keeps its own copy.
pub struct Port {
    /// Present if one lock, which the caller holds, serves all of its actions.
    direct: Option<Lane>,
    dispatches: ByLabel<Dispatch>,
    /// The sender's and the receiver's. In a strict protocol both reach one machine.
    pub(super) ends: [End; 2],
    /// The labels of which a digest must know more.
    probes: Box<[(LabelId, Probe)]>,
    /// Whether it tells messages in flight apart by their whole values, as a replay does.
    compares_values: bool,
    /// What its patterns and guards read.
    pub reads: Reads,
    pub(super) run: Arc<Run>,
    pub(super) from: Box<str>,
    pub(super) to: Box<str>,
}

/// The label and the value of a message.
pub(super) type Shown<'m> = (Option<&'m str>, Option<Value>);

impl Run {
    /// The way in for all actions from one role to another.
    pub fn port(self: &Arc<Self>, from: &str, to: &str) -> Port {
        let ends = [from, to].map(|role| End::new(self.acquire(role), from, to));
        let direct = match &ends[0] {
            End::Compiled(engine, route) if !self.is_causal() => engine.direct(route),
            _ => None,
        };
        Port {
            direct,
            dispatches: ByLabel::new(),
            probes: ends.iter().filter_map(End::route).flat_map(Route::probes).collect(),
            compares_values: self.plan.reads.has_rivals && ends[0].route().is_none(),
            reads: self.plan.reads_between(from, to),
            ends,
            run: self.clone(),
            from: from.into(),
            to: to.into(),
        }
    }
}

impl Port {
    /// `None` for a label beyond the hundred or so that a port keeps.
    #[inline(always)]
    pub fn dispatch(&self, text: &'static str) -> Option<&Dispatch> {
        self.dispatches.get(text, self, |port, text| port.new_dispatch(port.label(Some(text))))
    }

    pub(super) fn new_dispatch(&self, label: LabelId) -> Dispatch {
        let kinds = [Kind::Send, Kind::Recv];
        let digest = Digest::of_parts(label, self.probe(label), 0, 0);
        let suffices = !kinds.iter().any(|&kind| self.needs_value(kind, &digest));
        // A hopper takes the home's lock, which the caller of a direct port may hold.
        let hopper = |kind| match self.end(kind) {
            End::Compiled(engine, route) if self.direct.is_none() => {
                engine.hopper(route, kind, label)
            }
            _ => None,
        };
        let bare = Digest::of_label(label);
        Dispatch { bare, probe: suffices.then_some(digest.probe()), hoppers: kinds.map(hopper) }
    }

    fn label(&self, text: Option<&str>) -> LabelId {
        text.and_then(|text| self.run.plan.whole.terms.labels.find(text)).unwrap_or(OTHER_LABEL)
    }

    /// The region whose lock the caller holds around each step. Without one, the port locks for itself.
    #[inline(always)]
    pub fn home(&self) -> Option<&Arc<Region>> {
        self.direct.as_ref().map(|lane| &lane.line)
    }

    /// Whether the queue of its channel should lie in the cache line of its home.
    pub fn is_guest(&self) -> bool {
        self.direct.as_ref().is_some_and(|lane| lane.is_guest)
    }

    /// The shortcut for all its actions, if they have a home and need no value.
    pub fn shortcut(&self) -> Option<Shortcut> {
        let lane = self.direct.clone().filter(|lane| !lane.guarded)?;
        let End::Compiled(engine, _) = &self.ends[0] else { return None };
        Some(Shortcut::new(lane, engine.clone()))
    }

    /// Whether any conversation of the protocol has a key.
    pub fn has_keys(&self) -> bool {
        self.run.plan.whole.terms.eaches.iter().any(|each| each.key.is_some())
    }

    /// Whether an empty digest will do for a receive.
    pub fn is_plain(&self) -> bool {
        self.direct.is_some() || self.ends[1].route().is_none()
    }

    /// Whether the label of a message may not be enough to judge its receive.
    pub fn receive_needs_more(&self) -> bool {
        let is_enough = |end: &End| end.route().is_some_and(Route::reads_only_labels);
        self.direct.is_none() && !self.ends.iter().all(is_enough)
    }

    /// Whether the digest is not enough to judge an action.
    pub fn needs_value(&self, kind: Kind, digest: &Digest) -> bool {
        let side = (kind == Kind::Recv) as usize;
        let ends = &self.ends[side..=side + self.is_joint(kind) as usize];
        match &self.direct {
            Some(lane) => lane.guarded && kind != Kind::Recv,
            None => ends.iter().any(|end| end.needs_message(kind, digest)),
        }
    }

    /// The digest of a live message, and its value if that `is_wanted` or its send or receive needs it.
    /// That has the parts that are in `reads`, which includes the port's own, and more if it `is_recorded`.
    #[inline(always)]
    pub fn describe(
        &self,
        text: &'static str,
        message: &impl Message,
        is_wanted: bool,
        (reads, is_recorded): (&Reads, bool),
    ) -> (Digest, Option<Value>) {
        let dispatch = self.dispatch(text);
        if !is_wanted && let Some(digest) = dispatch.and_then(|it| it.digest(message)) {
            return (digest, None);
        }
        let label = dispatch.map_or_else(|| self.label(Some(text)), |it| it.bare.label());
        let value = reads.take(message, is_recorded || self.compares_values);
        (Digest::of_value(label, self.probe(label), value.as_ref()), value)
    }

    #[inline]
    pub fn digest_of_label(&self, text: &'static str) -> Digest {
        Digest::of_label(
            self.dispatch(text).map_or_else(|| self.label(Some(text)), |it| it.bare.label()),
        )
    }

    /// The digest of a message in a trace.
    pub(super) fn digest_of(&self, label: Option<&str>, value: Option<&Value>) -> Digest {
        let label = self.label(label);
        Digest::of_value(label, self.probe(label), value)
    }

    #[inline]
    fn probe(&self, label: LabelId) -> Probe {
        let found = self.probes.iter().find(|probe| probe.0 == label || probe.0 == OTHER_LABEL);
        found.map_or(Probe::Nothing, |probe| probe.1)
    }

    /// The end of the role that acts.
    #[inline(always)]
    fn end(&self, kind: Kind) -> &End {
        &self.ends[(kind == Kind::Recv) as usize]
    }

    /// Whether an action needs the consent of two views.
    #[inline]
    pub(super) fn is_joint(&self, kind: Kind) -> bool {
        kind == Kind::Sync && self.run.is_causal() && self.from != self.to
    }

    #[inline(always)]
    pub(super) fn direct(&self) -> Option<(&Compiled, &Lane)> {
        let End::Compiled(engine, _) = &self.ends[0] else { return None };
        Some((engine, self.direct.as_ref()?))
    }

    /// Takes an action if it is plainly allowed. A `false` is no verdict, and changes nothing.
    /// `holds_home` says whether the caller holds the lock of the port's home, if it has one.
    #[cold]
    pub fn try_route(&self, kind: Kind, digest: Digest, holds_home: bool) -> bool {
        if let Some((engine, lane)) = self.direct().filter(|_| holds_home) {
            return engine.try_step(lane, kind, digest.label());
        }
        let End::Compiled(engine, route) = self.end(kind) else { return false };
        !self.is_joint(kind) && engine.try_take(&route.action(kind, &digest, None))
    }

    /// As [`Port::try_route`] for a caller that holds the home, but only if `gate` agrees, as in [`Port::step`].
    #[inline(always)]
    pub fn try_gated(&self, kind: Kind, digest: &Digest, gate: impl FnOnce() -> bool) -> bool {
        self.direct.as_ref().is_some_and(|lane| lane.try_gated(kind, digest.label(), gate))
    }

    /// Judges an action. If the protocol allows it, calls `gate` once, with every lock held that
    /// orders it against other actions, and moves on only if that agrees. `gate` must not unwind.
    pub fn step(
        &self,
        kind: Kind,
        digest: &Digest,
        shown: &dyn Fn() -> Shown<'static>,
        at: &dyn Fn() -> String,
        gate: &mut dyn FnMut() -> bool,
    ) -> StepVerdict<'_> {
        let notes = |role: &str| {
            let history = format!(
                "to see what {role} did before, record the session and run `protoll check` on the trace"
            );
            vec![format!("the call is at {}", at()), history]
        };
        let shown = || {
            let (label, value) = shown();
            (label, value.or_else(|| digest.outline()))
        };
        self.judge(kind, digest, &shown, &notes, gate)
    }

    /// [`Port::step`], where `notes` says what the caller knows of the role that is at fault.
    pub(super) fn judge<'m>(
        &self,
        kind: Kind,
        digest: &Digest,
        shown: &dyn Fn() -> Shown<'m>,
        notes: &dyn Fn(&str) -> Vec<String>,
        gate: &mut dyn FnMut() -> bool,
    ) -> StepVerdict<'_> {
        let (mut side, joint) = ((kind == Kind::Recv) as usize, self.is_joint(kind));
        let message = self.needs_value(kind, digest).then(shown);
        let deed = self.deed(kind, message.as_ref().unwrap_or(&(None, None)));
        if let Some(what) = deed.value.and_then(|it| self.reads.of(deed.label)?.omission(it)) {
            let why = format!("the protocol reads a part that was left out, because it is {what}");
            return StepVerdict::Fault(Fault::Limit(printable(&why).into_owned()));
        }
        let step = if let Some((engine, lane)) = self.direct() {
            let step = engine.step(lane, kind, digest.label(), deed.value, gate);
            if is_verdict(&step) {
                lane.line.count();
            }
            step
        } else if joint {
            // Views are locked in the order of their names, so two rendezvous cannot wait for each other.
            let (first, mut second) = ((self.from > self.to) as usize, None);
            let is_objection = |step: &Step<'_>| matches!(step, Step::Refused(_) | Step::Fault(_));
            let step = self.ends[first].take((deed, digest), is_objection, &mut || {
                let step =
                    second.insert(self.ends[1 - first].take((deed, digest), is_verdict, gate));
                matches!(step, Step::Taken)
            });
            side = if second.is_some() { 1 - first } else { first };
            second.unwrap_or(step)
        } else {
            self.ends[side].take((deed, digest), is_verdict, gate)
        };
        match step {
            Step::Taken | Step::Vetoed => StepVerdict::Allowed,
            Step::Busy(region) => StepVerdict::Busy(region),
            Step::Fault(fault) => StepVerdict::Fault(fault),
            Step::Refused(standing) => {
                let message = message.unwrap_or_else(shown);
                let refusal =
                    self.refusal(side, (self.deed(kind, &message), digest), standing, notes);
                refusal.map_or_else(StepVerdict::Fault, StepVerdict::Refused)
            }
        }
    }

    /// What follows "may" in a report, with only those parts of the message that the protocol reads.
    pub fn phrase(&self, deed: Deed<'_>) -> String {
        self.run.reporter.phrase(deed)
    }

    pub(super) fn deed<'a>(&'a self, kind: Kind, (label, value): &'a Shown<'_>) -> Deed<'a> {
        Deed { kind, from: &self.from, to: &self.to, label: *label, value: value.as_ref() }
    }

    #[cold]
    fn refusal(
        &self,
        side: usize,
        (deed, digest): (Deed<'_>, &Digest),
        standing: Option<Box<Standing>>,
        notes: &dyn Fn(&str) -> Vec<String>,
    ) -> Result<Box<Refusal>, Fault> {
        let viewer = self.run.is_causal().then_some([deed.from, deed.to][side]);
        let (outlook, awaits) =
            self.ends[side].explain((deed, digest), standing, viewer.is_none())?;
        let mut notes = notes(viewer.unwrap_or(deed.role()));
        if awaits {
            let hint = "this is refused only because an earlier message has not been received yet; \
                        if messages may queue, write `causal protocol`";
            notes.insert(notes.len().min(1), hint.to_owned());
        }
        Ok(Box::new(self.run.reporter.refusal(outlook, (deed, viewer), notes)))
    }

    /// Learns of a refused action that happens all the same. The caller holds the home's lock.
    pub fn skip(&self, kind: Kind, digest: &Digest) {
        match self.direct() {
            _ if kind != Kind::Recv => {}
            Some((_, lane)) => lane.note(kind),
            None => self.ends[1].skip(digest),
        }
    }

    /// Takes back the count of a message whose other end the run may never see.
    pub fn leave_uncounted(&self, kind: Kind) {
        self.run.count_in_flight(i64::from(kind == Kind::Recv) - i64::from(kind == Kind::Send));
    }
}

fn is_verdict(step: &Step<'_>) -> bool {
    !matches!(step, Step::Busy(_))
}

impl Drop for Port {
    fn drop(&mut self) {
        self.run.release(&self.from);
        self.run.release(&self.to);
    }
}
