//! An action of a channel, as the protocol, the checkers and the journal see it.

use crate::error::{At, Facts};
use crate::protocol::Kind;
use crate::trace::{Event, Op, Received};
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;

/// The sending and the receiving role.
pub(crate) type Roles = Arc<[Arc<str>; 2]>;

/// The acting thread and, at a rendezvous, the receiving one. Only if an observer looks at them.
pub(crate) type Threads = [Option<Arc<str>>; 2];

/// An action that owns nothing, so that one which is only judged costs no copy and no drop.
pub(crate) type Action<'a> = Parts<&'a Roles, &'a Value, &'a Threads>;

/// An action that waits in a feed.
pub(super) type Kept = Parts<Roles, Value, Threads>;

#[derive(Clone, Copy)]
pub(crate) struct Parts<R, V, T> {
    pub kind: Kind,
    pub roles: R,
    /// Which of the channels between those roles.
    pub channel: u64,
    /// For a request, the channel of its reply.
    pub reply: u64,
    /// For a receive, that of the message that it takes.
    pub label: Option<&'static str>,
    pub value: Option<V>,
    /// Whether the event of a receive shows that message.
    pub shows_received: bool,
    pub threads: T,
    pub at: At,
}

impl Kept {
    #[inline(always)]
    pub fn action(&self) -> Action<'_> {
        let Kept { kind, channel, reply, label, shows_received, at, .. } = *self;
        let (roles, value, threads) = (&self.roles, self.value.as_ref(), &self.threads);
        Action { kind, roles, channel, reply, label, value, shows_received, threads, at }
    }
}

impl<'a> Action<'a> {
    #[inline(always)]
    pub(super) fn keep(&self) -> Kept {
        let Action { kind, channel, reply, label, shows_received, at, .. } = *self;
        let (roles, value) = (self.roles.clone(), self.value.cloned());
        let threads = [self.threads[0].clone(), self.threads[1].clone()];
        Kept { kind, roles, channel, reply, label, value, shows_received, threads, at }
    }

    /// It has no `t` and no `at`, which would cost more than checking does.
    #[inline(always)]
    pub fn event(&self) -> Event<'a> {
        let (from, to) = (Cow::Borrowed(&*self.roles[0]), Cow::Borrowed(&*self.roles[1]));
        let (label, value) = (self.label.map(Cow::Borrowed), self.value.map(Cow::Borrowed));
        let received = self.label.filter(|_| self.shows_received);
        Event {
            op: match self.kind {
                Kind::Send => Op::Send { from, to, label, value },
                Kind::Sync => Op::Sync { from, to, label, value },
                Kind::Recv => Op::Recv { from, to },
                Kind::Close => Op::Close { from, to },
            },
            t: None,
            at: None,
            channel: self.channel,
            reply: self.reply,
            thread: self.threads[0].as_deref().map(Cow::Borrowed),
            peer_thread: self.threads[1].as_deref().map(Cow::Borrowed),
            received: received.map(|label| Received::new(label, self.value)),
        }
    }

    /// What an error about it says for a program to read.
    pub fn facts(&self) -> Facts {
        let side = usize::from(self.kind == Kind::Recv);
        let [role, peer] = [side, 1 - side].map(|side| Some(self.roles[side].clone()));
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
