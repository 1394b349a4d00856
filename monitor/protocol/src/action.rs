//! What the engines are asked, and what they answer.

use crate::SourceError;
use crate::limit::Limit;

/// Of one `each`, in one view. Unit tests cross a small one, and a benchmark crosses the real one.
pub(super) const CONVERSATIONS: Limit =
    Limit::new(if cfg!(test) { 100 } else { 4_000_000 }, "open conversations");

/// What comes before the name of a limit in a [`Fault`].
pub const NEEDS_MORE: &str = "the run needs more than ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Send,
    Recv,
    Sync,
    Close,
}

/// Why an engine has no answer.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Limit(String),
    #[error("{0}")]
    Panic(String),
    /// A call that is expanded only when a run reaches it turned out to be wrong.
    #[error(transparent)]
    Source(#[from] SourceError),
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Fault {
        Fault::Limit(format!("{NEEDS_MORE}{limit}"))
    }
}

#[cfg(test)]
mod tests {
    use super::CONVERSATIONS;
    use crate::trace::{Event, Op};
    use crate::{Checker, Protocol, Verdict};
    use serde_json::Value;

    #[test]
    fn one_conversation_past_the_limit_has_no_verdict() {
        let text = "causal protocol main { each id { a -> b: Open(id); a -> b: Shut(id); } }";
        let protocol = Protocol::parse(text).unwrap();
        for builder in [protocol.monitor(), protocol.monitor().reference_engine()] {
            let mut monitor = builder.build().unwrap();
            let mut send = |label: &'static str, id: Value| {
                monitor.step(&Event::new(Op::send("a", "b", Some(label.into()), Some(id))))
            };
            assert!((0..CONVERSATIONS.most).all(|id| send("Open", id.into()).is_continue()));
            assert!(send("Shut", 7.into()).is_continue() && send("Open", "x".into()).is_continue());
            assert_eq!(send("Open", 7.into()).break_value(), Some(Verdict::Unknown));
            assert!(monitor.explain().contains("limit of 100 open conversations"));
        }
    }
}
