//! What the engines are asked, and what they answer.

use super::terms::{ChannelId, Pattern};
use crate::SourceError;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Kind {
    Send,
    Recv,
    Sync,
    Close,
}

/// Something that a role does on a channel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Action<'a> {
    pub kind: Kind,
    pub channel: ChannelId,
    /// Of a send or a rendezvous. A receive takes the oldest message, which the engine has seen.
    pub label: Option<&'a str>,
    pub value: Option<&'a Value>,
}

/// An action that the protocol allows now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Offer {
    pub kind: Kind,
    pub pattern: Pattern,
}

/// Where a run stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Standing {
    pub offers: Vec<Offer>,
    pub may_end: bool,
}

/// An engine's answer to an action. Only `Taken` moves it on.
#[derive(Debug)]
pub(crate) enum Step {
    Taken,
    /// The protocol allows the action, but the caller's gate said no.
    Vetoed,
    Refused(Standing),
    Fault(Fault),
}

/// Why an engine has no answer.
#[derive(Debug)]
pub(crate) enum Fault {
    Limit(String),
    Panic(String),
    /// A call that is expanded only when a run reaches it turned out to be wrong.
    Source(SourceError),
}

impl From<SourceError> for Fault {
    fn from(error: SourceError) -> Fault {
        Fault::Source(error)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Fault::Limit(text) | Fault::Panic(text) => f.write_str(text),
            Fault::Source(error) => error.fmt(f),
        }
    }
}
