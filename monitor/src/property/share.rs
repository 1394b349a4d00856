//! The part of a monitor that concerns one role, lent to that role so that it can be stepped alone.
//!
//! A maxHML monitor sees one thread's events, and so does each copy of many a `forall` formula.
//! Such steps commute, so they need neither one order nor one lock. A share takes only the usual
//! step. Whatever starts a monitor or decides one is left to the whole, which explains it as ever.
//!
//! Invariant: while any of its shares is out, a monitor does nothing but lend and take back.

use super::hml::HmlMonitor;
use super::ltl::LtlMonitor;
pub(crate) use super::name::Name;
use crate::Checker;
use crate::protocol::action::Kind;
use crate::trace::{Event, Op, Received};
use serde_json::Value;
use std::any::Any;
use std::borrow::Cow;

/// A send, receive or close, as the role that does it sees it. A receive shows its message.
pub(crate) struct OwnAction<'a> {
    pub kind: Kind,
    pub peer: &'a Name,
    pub label: Option<&'a str>,
    pub value: Option<&'a Value>,
}

pub(crate) struct Share(Box<dyn crate::checker::Share>);

impl OwnAction<'_> {
    #[inline(always)]
    fn with_event<T>(&self, then: impl FnOnce(&Event<'_>) -> T) -> T {
        self.peer.with_text(|peer| {
            let (label, value) = (self.label.map(Cow::Borrowed), self.value.map(Cow::Borrowed));
            let mut event = Event::new(match self.kind {
                Kind::Recv => Op::recv(peer, ""),
                Kind::Close => Op::close("", peer),
                _ => Op::Send { from: "".into(), to: peer.into(), label, value },
            });
            event.received = self.label.map(|label| Received::new(label, self.value));
            then(&event)
        })
    }
}

impl Share {
    /// Works out the step, and says whether it is a usual one. Nothing changes until `commit`.
    #[inline(always)]
    pub fn prepare(&mut self, action: &OwnAction<'_>) -> bool {
        action.with_event(|event| self.0.prepare(event))
    }

    /// Takes the step that `prepare` has just allowed. Neither monitor looks at the event again.
    #[inline(always)]
    pub fn commit(&mut self, _action: &OwnAction<'_>) {
        self.0.commit(&Event::new(Op::close("", "")));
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
        let share = role.with_text(|role| self.checker().lend(role));
        Share(share.expect("the monitor is divisible"))
    }

    /// Takes back a share.
    pub fn take_back(self, _role: &Name, share: Share, _events: u64) {
        share.0.give_back();
        self.checker().reunite();
    }

    fn checker(self) -> &'a mut dyn Checker {
        match self {
            Whole::Ltl(monitor) => monitor,
            Whole::Hml(monitor) => monitor,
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
