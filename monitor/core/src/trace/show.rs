//! Events in words.

use super::{Event, Op};
use crate::source::printable;
use crate::value::{Reads, show};
use serde_json::Value;
use std::borrow::Cow;
use std::fmt;

/// One line for a person, such as `alice sends Move 4 to bob (game.rs:12)`.
/// Control characters are shown as escapes.
impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&fmt::from_fn(|f| self.describe(f)).to_string()))
    }
}

impl Event<'_> {
    /// The event as a report may show it, with only those parts of its message that are read.
    #[doc(hidden)]
    #[must_use]
    pub fn showing(&self, reads: &Reads) -> Self {
        let mut shown = self.clone();
        if let Op::Send { label, value, .. } | Op::Sync { label, value, .. } = &mut shown.op {
            *value = reads.shown(label.as_deref(), value.as_deref()).map(Cow::Owned);
        }
        shown
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message =
            |label: &Option<Cow<'_, str>>, value: &Option<Cow<'_, Value>>| match (label, value) {
                (Some(label), Some(value)) => format!("{label} {:.200}", show(value)),
                (Some(label), None) => label.to_string(),
                (None, Some(value)) => format!("{:.200}", show(value)),
                (None, None) => "a message".to_owned(),
            };
        let mode = |shared: &bool| if *shared { " for reading" } else { "" };
        match &self.op {
            Op::Send { from, to, label, value } => {
                write!(f, "{from} sends {} to {to}", message(label, value))
            }
            Op::Sync { from, to, label, value } => {
                write!(f, "{from} hands {} to {to}", message(label, value))
            }
            Op::Recv { from, to } => match self.external_message() {
                Some(message) => write!(f, "{to} receives {} from {from}", message.label),
                None => write!(f, "{to} receives from {from}"),
            },
            Op::Close { from, to } => write!(f, "{from} closes its channel to {to}"),
            Op::Spawn { parent, child, .. } => write!(f, "{parent} spawns {child}"),
            Op::Exit { by, .. } => write!(f, "{by} exits"),
            Op::Join { by, child } => write!(f, "{by} joins {child}"),
            Op::Props { set, release } => match (set.join(", "), release.join(", ")) {
                (set, release) if set.is_empty() && release.is_empty() => {
                    write!(f, "nothing changes")
                }
                (set, release) if release.is_empty() => write!(f, "set {set}"),
                (set, release) if set.is_empty() => write!(f, "release {release}"),
                (set, release) => write!(f, "release {release} and set {set}"),
            },
            Op::Request { by, lock, shared, .. } => {
                write!(f, "{by} requests {lock}{}", mode(shared))
            }
            Op::Acquire { by, lock, shared, .. } => {
                write!(f, "{by} acquires {lock}{}", mode(shared))
            }
            Op::Release { by, lock, .. } => write!(f, "{by} releases {lock}"),
            Op::Instant { signals } => write!(f, "an instant ends with {{{}}}", signals.join(", ")),
            Op::Formulas { name, .. } => write!(f, "the formulas of {name} are added"),
            Op::Drop { by, lock } => write!(f, "{by} drops {lock}"),
            Op::Wait { by, condvar, .. } => write!(f, "{by} waits on {condvar}"),
            Op::Notify { by, condvar } => write!(f, "{by} notifies {condvar}"),
            Op::Cancel { by, .. } => write!(f, "{by} cancels a call"),
        }?;
        self.at.as_ref().map_or(Ok(()), |at| write!(f, " ({at})"))
    }
}
