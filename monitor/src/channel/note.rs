//! What is known of a message and of an action, apart from the message itself.

use crate::error::At;
use crate::protocol::{Digest, Kind};
use serde_json::Value;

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
