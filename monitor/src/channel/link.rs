//! What never changes about a channel, and how its actions reach the session's judge.

use super::observe::Seats;
use super::shared::{Judge, Shared};
use super::{At, Error, ErrorKind, place};
use crate::primitive::lock;
use crate::protocol::action::{Action, Kind, Step};
use crate::protocol::compiled::{Busy, Compiled, Key, OTHER_LABEL, Port, Region};
use crate::protocol::explain::Deed;
use crate::protocol::terms::{ChannelId, LabelId, Terms};
use serde_json::Value;
use std::sync::Arc;

/// The fields that every action reads come first.
#[repr(C)]
pub(crate) struct Link {
    /// Its lock guards the channel.
    pub region: Arc<Region>,
    pub session: Arc<Shared>,
    port: Option<Port>,
    /// The channel's number in the reference engine.
    reference_id: ChannelId,
    /// Whether a send must work out the value of its message.
    pub needs_value: bool,
    /// `None` if unbounded.
    pub capacity: Option<usize>,
    pub from: Arc<str>,
    pub to: Arc<str>,
    /// Where its two roles keep their shares, if the session's checkers are divided.
    pub seats: Option<Seats>,
}

/// An action that a program attempts.
pub(super) struct Attempt<'a> {
    pub kind: Kind,
    /// For a receive, that of the oldest message.
    pub label: Option<&'static str>,
    /// For a receive, only where shares see values.
    pub value: Option<&'a Value>,
    /// Whether a receive leaves messages in the channel.
    pub more: bool,
    /// False on a closed channel. The attempt is still judged, so that it is reported as the violation
    /// that it usually is, but if it is allowed it moves nothing.
    pub takes_effect: bool,
    pub at: At,
}

pub(super) enum Ruling<'a> {
    Allowed,
    /// No answer yet: let go of the channel, wait, and ask again.
    Busy(Busy<'a>),
    /// The policy has been applied to `error`, which is still to be announced.
    Broken {
        error: Error,
        happens: bool,
    },
}

impl Judge {
    /// Catches a misspelt role where the program names it, and not at its first action.
    pub fn check_role(&self, role: &str) -> Result<(), Error> {
        let check = |terms: &Terms| {
            let roles = terms.roles.all();
            if !terms.complete || terms.roles.find(role).is_some() {
                return Ok(());
            }
            let more = if roles.len() > 8 { ", …" } else { "" };
            let (file, known) = (terms.file.source.name(), roles[..roles.len().min(8)].join(", "));
            Err(Error::new(
                ErrorKind::Setup,
                format!("{file} has no role `{role}`; its roles are: {known}{more}"),
            ))
        };
        match self {
            Judge::Nobody => Ok(()),
            Judge::Compiled(engine) => check(&engine.terms),
            Judge::Reference(engine) => check(&lock(engine).terms),
        }
    }
}

impl Link {
    pub fn new(
        session: &Arc<Shared>,
        from: &str,
        to: &str,
        capacity: Option<usize>,
    ) -> Result<Link, Error> {
        session.judge.check_role(from)?;
        session.judge.check_role(to)?;
        let (port, reference_id) = match &session.judge {
            Judge::Nobody => (None, 0),
            Judge::Compiled(engine) => (Some(engine.port(engine.terms.find_channel(from, to))), 0),
            Judge::Reference(engine) => (None, lock(engine).terms.add_channel(from, to)),
        };
        let (from, to) = (Arc::<str>::from(from), Arc::<str>::from(to));
        if !lock(&session.ledger).channels.insert((from.clone(), to.clone())) {
            let why =
                "a session has one channel from a role to another; clone its ends to share them";
            return Err(Error::new(
                ErrorKind::Setup,
                format!("the channel {from} -> {to} already exists: {why}"),
            ));
        }
        let region = session
            .serial
            .as_ref()
            .or(port.as_ref().map(|port| &port.region))
            .cloned()
            .unwrap_or_default();
        let seats = session.observers.as_ref().and_then(|observers| observers.seats(&from, &to));
        let needs_value = session.serial.is_some()
            || port.as_ref().is_some_and(|port| port.guarded)
            || seats.as_ref().is_some_and(|seats| seats.see_values);
        Ok(Link {
            region,
            session: session.clone(),
            port,
            reference_id,
            needs_value,
            capacity,
            from,
            to,
            seats,
        })
    }

    pub fn is_rendezvous(&self) -> bool {
        self.capacity == Some(0)
    }

    /// Whether the protocol has a guard on this channel's messages.
    pub fn is_guarded(&self) -> bool {
        self.port.as_ref().is_some_and(|port| port.guarded)
    }

    fn engine(&self) -> &Compiled {
        let Judge::Compiled(engine) = &self.session.judge else {
            unreachable!("only the compiled engine has ports")
        };
        engine
    }

    #[inline(always)]
    pub fn label_number(&self, label: impl FnOnce() -> &'static str) -> LabelId {
        self.port.as_ref().map_or(OTHER_LABEL, |port| port.label(label(), || self.engine()))
    }

    /// Takes an action of a session that is not serial, if it is plainly allowed. The caller holds
    /// the lock. A `false` is no verdict: ask [`Link::judge`].
    #[inline(always)]
    pub fn take_quickly(&self, kind: Kind, more: bool, label: LabelId) -> bool {
        let Some(port) = &self.port else { return self.session.is_checking() };
        let key = Key::new(port.channel, kind, more);
        let taken = self.session.is_checking()
            && (port.step(key, label) || self.engine().try_step(port, key, label));
        if taken {
            port.region.count();
        }
        taken
    }

    /// Judges an action of a session that has not stopped. The caller holds the lock.
    pub(super) fn judge(&self, attempt: &Attempt<'_>) -> Ruling<'_> {
        match &self.session.observers {
            Some(observers) => observers.judge(self, attempt),
            None => self.ask_protocol(attempt, &mut || attempt.takes_effect),
        }
    }

    /// The protocol's ruling. If it allows the action it calls `gate`, which must not unwind, and
    /// moves on only if that agrees; either way the ruling is `Allowed`.
    pub(super) fn ask_protocol(
        &self,
        attempt: &Attempt<'_>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Ruling<'_> {
        let Attempt { kind, label, value, .. } = *attempt;
        let error = match (&self.session.judge, &self.port) {
            (Judge::Compiled(engine), Some(port)) if self.session.is_checking() => {
                let label = label.map_or(OTHER_LABEL, |label| port.label(label, || engine));
                let action = (Key::new(port.channel, kind, attempt.more), label);
                let step = match self.session.serial {
                    Some(_) => engine.step_alone(port, action, value, gate),
                    None => match engine.step(port, action, value, gate) {
                        Ok(step) => step,
                        Err(busy) => return Ruling::Busy(busy),
                    },
                };
                self.objection(step, &engine.terms, attempt)
            }
            (Judge::Reference(engine), _) if self.session.is_checking() => {
                let mut engine = lock(engine);
                let step =
                    engine.step(&Action { kind, channel: self.reference_id, label, value }, gate);
                self.objection(step, &engine.terms, attempt)
            }
            // Another thread has stopped the session since this call last looked.
            _ if self.session.is_stopped() => return Ruling::Busy(Busy(None)),
            _ => {
                gate();
                return Ruling::Allowed;
            }
        };
        self.region.count();
        error.map_or(Ruling::Allowed, |error| Ruling::Broken {
            happens: self.session.condemn(&error),
            error,
        })
    }

    fn objection(&self, step: Step, terms: &Terms, attempt: &Attempt<'_>) -> Option<Error> {
        match step {
            Step::Taken | Step::Vetoed => None,
            Step::Refused(standing) => {
                let report = standing.refusal(terms, self.deed(attempt), Some(&place(attempt.at)));
                Some(Error::new(ErrorKind::Violation, report))
            }
            Step::Fault(fault) => {
                let (deed, cause) = (self.deed(attempt), Error::from_fault(fault));
                let (role, phrase, at) = (deed.role(), deed.phrase(), place(attempt.at));
                Some(Error::new(
                    cause.kind(),
                    format!("cannot tell whether {role} may {phrase} at {at}: {cause}"),
                ))
            }
        }
    }

    pub(super) fn deed<'a>(&'a self, attempt: &Attempt<'a>) -> Deed<'a> {
        Deed {
            kind: attempt.kind,
            from: &self.from,
            to: &self.to,
            label: attempt.label,
            value: attempt.value,
        }
    }
}
