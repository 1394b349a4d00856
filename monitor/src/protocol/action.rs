//! What the engines are asked, and what they answer.

use super::terms::Pattern;
use crate::SourceError;
use crate::limit::Limit;

/// Of one `each`, in one view.
pub(super) const CONVERSATIONS: Limit = Limit::new(4_000_000, "open conversations");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Kind {
    Send,
    Recv,
    Sync,
    Close,
}

/// An action that the protocol allows now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Offer {
    pub kind: Kind,
    pub pattern: Pattern,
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

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Fault {
        Fault::Limit(format!("the run needs more than {limit}"))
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
