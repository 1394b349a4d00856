//! The way into a run for the actions from one role to another.

use super::action::{Action, Fault, Kind, Step};
use super::compiled::{self, Busy, Compiled, Key, OTHER_LABEL, Region};
use super::explain::Deed;
use super::run::{Machine, Run};
use super::terms::LabelId;
use crate::Message;
use crate::primitive::atomic::{AtomicU64, Ordering};
use crate::primitive::lock;
use serde_json::Value;
use std::sync::Arc;

/// What the protocol needs of one message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digest {
    label: LabelId,
}

impl Default for Digest {
    fn default() -> Digest {
        Digest { label: OTHER_LABEL }
    }
}

/// The protocol's answer to an action.
#[allow(dead_code)]
pub(crate) enum Ruling<'a> {
    /// The gate was called.
    Allowed,
    /// Nothing happened. Let go of the home, wait until this region is free, and ask again.
    Busy(Option<&'a Region>),
    Refused(Box<Refusal>),
    Fault(Fault),
}

/// Why an action is a violation.
#[allow(dead_code)]
pub(crate) struct Refusal {
    pub report: String,
    /// The conversation that the action names, as in `id = 7`.
    pub conversation: Option<String>,
    /// What was allowed instead, as in `a may send X to b`.
    pub allowed: Vec<String>,
}

pub(crate) struct Port {
    /// With the region and the place in it that count the messages in flight.
    compiled: Option<(compiled::Port, Arc<Region>, usize)>,
    run: Arc<Run>,
    from: Box<str>,
    to: Box<str>,
}

#[allow(dead_code)]
impl Port {
    pub(super) fn new(run: &Arc<Run>, from: &str, to: &str) -> Port {
        let compiled = match &run.machine {
            Machine::Compiled(engine) => {
                let port = engine.port(engine.terms.find_channel(from, to));
                let (region, place) = run.counter(&port.region);
                Some((port, region, place))
            }
            Machine::Reference(_) => None,
        };
        Port { compiled, run: run.clone(), from: from.into(), to: to.into() }
    }

    /// The region whose lock the caller holds around each step. Without one, the port locks for itself.
    pub fn home(&self) -> Option<&Arc<Region>> {
        self.compiled.as_ref().map(|(port, ..)| &port.region)
    }

    /// Whether an empty digest will do for a receive.
    pub fn is_plain(&self) -> bool {
        true
    }

    #[inline]
    pub fn digest<M: Message + ?Sized>(&self, message: &M) -> Digest {
        let Some((port, ..)) = &self.compiled else { return Digest::default() };
        Digest { label: port.label(message.label(), || self.engine()) }
    }

    /// The digest of a message in a trace.
    pub(super) fn digest_of(&self, label: Option<&str>) -> Digest {
        let Some(_) = &self.compiled else { return Digest::default() };
        Digest { label: self.engine().label(label) }
    }

    #[inline]
    fn engine(&self) -> &Compiled {
        let Machine::Compiled(engine) = &self.run.machine else { unreachable!("not compiled") };
        engine
    }

    /// Takes the action if it is plainly allowed. A `false` is no verdict, and changes nothing.
    #[inline]
    pub fn try_step(&self, kind: Kind, digest: &Digest) -> bool {
        let Some((port, region, place)) = &self.compiled else { return false };
        let in_flight = &region.in_flight[*place];
        let key = key(port, kind, in_flight);
        let taken = port.step(key, digest.label) || self.engine().try_step(port, key, digest.label);
        if taken {
            tally(kind, in_flight);
            port.region.count();
        }
        taken
    }

    /// Judges an action. If the protocol allows it, calls `gate` once, with every lock held that
    /// orders it against other actions, and moves on only if that agrees. `gate` must not unwind.
    pub fn step(
        &self,
        kind: Kind,
        digest: &Digest,
        shown: &dyn Fn() -> (Option<&'static str>, Option<Value>),
        at: &dyn Fn() -> String,
        gate: &mut dyn FnMut() -> bool,
    ) -> Ruling<'_> {
        self.judge(kind, digest, &|| shown(), &|| Some(at()), gate)
    }

    pub(super) fn judge<'m>(
        &self,
        kind: Kind,
        digest: &Digest,
        shown: &dyn Fn() -> (Option<&'m str>, Option<Value>),
        at: &dyn Fn() -> Option<String>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Ruling<'_> {
        let (from, to) = (&*self.from, &*self.to);
        let step = match (&self.run.machine, &self.compiled) {
            (Machine::Compiled(engine), Some((port, region, place))) => {
                let in_flight = &region.in_flight[*place];
                let value = if port.guarded && kind != Kind::Recv { shown().1 } else { None };
                let action = (key(port, kind, in_flight), digest.label);
                let step = match engine.step(port, action, value.as_ref(), gate) {
                    Ok(step) => step,
                    Err(Busy(region)) => return Ruling::Busy(region),
                };
                if let Step::Taken = step {
                    tally(kind, in_flight);
                }
                port.region.count();
                step
            }
            (Machine::Reference(engine), _) => {
                let (label, value) = shown();
                let (engine, judged) = &mut *lock(engine);
                *judged += 1;
                let channel = engine.terms.add_channel(from, to);
                engine.step(&Action { kind, channel, label, value: value.as_ref() }, gate)
            }
            (Machine::Compiled(_), None) => unreachable!("a compiled run has compiled ports"),
        };
        match step {
            Step::Taken | Step::Vetoed => Ruling::Allowed,
            Step::Fault(fault) => Ruling::Fault(fault),
            Step::Refused(standing) => {
                let (label, value) = shown();
                let deed = Deed { kind, from, to, label, value: value.as_ref() };
                Ruling::Refused(self.run.with_terms(|terms| {
                    let report = standing.refusal(terms, deed, at().as_deref());
                    let allowed = standing.offers.iter().take(8);
                    let allowed = allowed.map(|&offer| super::explain::allowed(terms, offer));
                    Box::new(Refusal { report, conversation: None, allowed: allowed.collect() })
                }))
            }
        }
    }

    /// Learns of a refused action that happens all the same.
    pub fn overlook(&self, kind: Kind, _: &Digest) {
        if let (Some((_, region, place)), Kind::Recv) = (&self.compiled, kind) {
            tally(kind, &region.in_flight[*place]);
        }
    }
}

#[inline]
fn key(port: &compiled::Port, kind: Kind, in_flight: &AtomicU64) -> Key {
    Key::new(port.channel, kind, kind == Kind::Recv && in_flight.load(Ordering::Relaxed) > 1)
}

#[inline]
fn tally(kind: Kind, in_flight: &AtomicU64) {
    let count = in_flight.load(Ordering::Relaxed);
    match kind {
        Kind::Send => in_flight.store(count + 1, Ordering::Relaxed),
        Kind::Recv => in_flight.store(count.saturating_sub(1), Ordering::Relaxed),
        Kind::Sync | Kind::Close => {}
    }
}
