//! The part of a monitor that concerns one role, lent to that role so that it can be stepped alone.
//!
//! A maxHML monitor sees one thread's events, and so does each copy of many a `forall` formula.
//! Such steps commute, so they need neither one order nor one lock. A share takes only the usual
//! step. Whatever starts a monitor or decides one is left to the whole, which explains it as ever.
//!
//! Invariant: while any of its shares is out, a monitor does nothing but lend and take back.

use super::hml::{self, HmlMonitor};
use super::ltl::{self, LtlMonitor};
pub(crate) use super::name::Name;
use crate::protocol::action::Kind;
use serde_json::Value;
use std::any::Any;

/// A send, receive or close, as the role that does it sees it. A receive shows its message.
pub(crate) struct OwnAction<'a> {
    pub kind: Kind,
    pub peer: &'a Name,
    pub label: Option<&'a str>,
    pub value: Option<&'a Value>,
}

pub(crate) enum Share {
    Ltl(ltl::Share),
    Hml(hml::Share),
}

impl Share {
    /// Works out the step, and says whether it is a usual one. Nothing changes until `commit`.
    #[inline(always)]
    pub fn prepare(&mut self, action: &OwnAction<'_>) -> bool {
        match self {
            Share::Ltl(share) => share.prepare(action),
            Share::Hml(share) => share.prepare(action),
        }
    }

    /// Takes the step that `prepare` has just allowed.
    #[inline(always)]
    pub fn commit(&mut self, action: &OwnAction<'_>) {
        match self {
            Share::Ltl(share) => share.commit(),
            Share::Hml(share) => share.commit(action),
        }
    }
}

/// A monitor of a kind that has shares.
pub(crate) enum Whole<'a> {
    Ltl(&'a mut LtlMonitor),
    Hml(&'a mut HmlMonitor),
}

impl<'a> Whole<'a> {
    pub fn of(checker: &'a mut dyn Any) -> Option<Whole<'a>> {
        if checker.is::<HmlMonitor>() {
            return checker.downcast_mut().map(Whole::Hml);
        }
        checker.downcast_mut().map(Whole::Ltl)
    }

    /// Whether it is no more than the sum of its roles' shares. Adding a formula can change that.
    pub fn is_divisible(&mut self) -> bool {
        match self {
            Whole::Ltl(monitor) => monitor.is_divisible(),
            Whole::Hml(monitor) => monitor.is_divisible(),
        }
    }

    /// The share of `role`, from a monitor that is divisible.
    pub fn lend(self, role: &Name) -> Share {
        match self {
            Whole::Ltl(monitor) => Share::Ltl(monitor.lend(role)),
            Whole::Hml(monitor) => Share::Hml(monitor.lend(role)),
        }
    }

    /// Takes back a share that has seen so many `events`.
    pub fn take_back(self, role: &Name, share: Share, events: u64) {
        match (self, share) {
            (Whole::Ltl(monitor), Share::Ltl(share)) => monitor.take_back(share, events),
            (Whole::Hml(monitor), Share::Hml(share)) => monitor.take_back(role, share, events),
            _ => unreachable!("a share goes back to its own monitor"),
        }
    }

    /// Replaces what the monitor remembers of a channel's messages by one label and value, or by
    /// none. It cannot keep track of them itself while shares take some of the actions.
    pub fn set_in_flight(self, ends: [&str; 2], message: Option<(&str, Option<&Value>)>) {
        match self {
            Whole::Ltl(monitor) => monitor.set_in_flight(ends, message.map(|(label, _)| label)),
            Whole::Hml(monitor) => monitor.set_in_flight(ends, message),
        }
    }
}
