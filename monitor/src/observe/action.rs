//! An action of a channel, as the protocol, the checkers and the journal see it.

use crate::error::{At, Facts};
use crate::protocol::Kind;
use crate::trace::{Event, Op, Received};
use serde_json::Value;
use std::borrow::{Borrow, Cow};
use std::sync::Arc;

/// The sending and the receiving role.
pub(crate) type Roles = Arc<[Arc<str>; 2]>;

/// It borrows its roles while it is judged, and owns them if it is kept for later.
#[derive(Clone)]
pub(crate) struct Action<R> {
    pub kind: Kind,
    pub roles: R,
    /// Which of the channels between those roles.
    pub channel: u64,
    /// For a request, the channel of its reply.
    pub reply: u64,
    /// For a receive, that of the message that it takes.
    pub label: Option<&'static str>,
    /// Only if an observer looks at it.
    pub value: Option<Value>,
    /// Whether the event of a receive shows that message.
    pub shows_received: bool,
    /// The acting thread and, at a rendezvous, the receiving one. Only if an observer looks at them.
    pub threads: [Option<Arc<str>>; 2],
    pub at: At,
}

impl<R: Borrow<Roles>> Action<R> {
    pub fn into_owned(self) -> Action<Roles> {
        let Action { kind, roles, channel, reply, label, value, shows_received, threads, at } =
            self;
        let roles = roles.borrow().clone();
        Action { kind, roles, channel, reply, label, value, shows_received, threads, at }
    }

    /// It has no `t` and no `at`, which would cost more than checking does.
    #[inline(always)]
    pub fn event(&self) -> Event<'_> {
        let [from, to] = self.roles.borrow().each_ref().map(|role| Cow::Borrowed(&**role));
        let (label, value) =
            (self.label.map(Cow::Borrowed), self.value.as_ref().map(Cow::Borrowed));
        let op = match self.kind {
            Kind::Send => Op::Send { from, to, label, value },
            Kind::Sync => Op::Sync { from, to, label, value },
            Kind::Recv => Op::Recv { from, to },
            Kind::Close => Op::Close { from, to },
        };
        let [thread, peer_thread] =
            self.threads.each_ref().map(|name| name.as_deref().map(Cow::Borrowed));
        let received = self.label.filter(|_| self.shows_received);
        let received = received.map(|label| Received::new(label, self.value.as_ref()));
        Event {
            op,
            t: None,
            at: None,
            channel: self.channel,
            reply: self.reply,
            thread,
            peer_thread,
            received,
        }
    }

    /// What an error about it says for a program to read.
    pub fn facts(&self) -> Facts {
        let side = usize::from(self.kind == Kind::Recv);
        let [role, peer] = [side, 1 - side].map(|side| Some(self.roles.borrow()[side].clone()));
        let action = match self.kind {
            Kind::Send => "send",
            Kind::Sync => "sync",
            Kind::Recv => "recv",
            Kind::Close => "close",
        };
        Facts {
            role,
            peer,
            action: Some(action),
            label: self.label,
            at: Some(self.at),
            ..Facts::default()
        }
    }
}
