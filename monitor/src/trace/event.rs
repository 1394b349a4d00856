//! Events. They borrow their text, so neither a live session nor the reader allocates for one.

use serde::Serialize;
use serde_json::Value;
use std::borrow::Cow;
use std::fmt;

type Text<'a> = Cow<'a, str>;

/// One thing that a program did.
///
/// ```
/// use protoll_monitor::trace::{Event, Op};
///
/// let mut event = Event::new(Op::recv("alice", "bob"));
/// event.at = Some("game.rs:12".into());
/// assert_eq!(event.to_string(), "bob receives from alice (game.rs:12)");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What happened.
    #[serde(flatten)]
    pub op: Op<'a>,
    /// When, in nanoseconds from the start. An [`Op::Instant`] read from a file always has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub t: Option<u64>,
    /// Where, as `file:line`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Text<'a>>,
}

/// The kinds of event. Each field is the key of that name in a trace file.
///
/// A kind may gain optional fields, so build one with the function of its name, and match it with `..`.
///
/// ```
/// use protoll_monitor::trace::Op;
///
/// let op = Op::send("alice", "bob", Some("Cell".into()), Some(4.into()));
/// assert!(matches!(op, Op::Send { to, .. } if to == "bob"));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Op<'a> {
    /// A message enters a buffered channel.
    #[non_exhaustive]
    Send {
        from: Text<'a>,
        to: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<Text<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<Cow<'a, Value>>,
    },
    /// A message passes through a rendezvous.
    #[non_exhaustive]
    Sync {
        from: Text<'a>,
        to: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<Text<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<Cow<'a, Value>>,
    },
    /// `to` takes the oldest message of the channel.
    #[non_exhaustive]
    Recv { from: Text<'a>, to: Text<'a> },
    /// `from` closes the channel.
    #[non_exhaustive]
    Close { from: Text<'a>, to: Text<'a> },
    /// A thread starts another, at `entry` (`module:function`).
    #[non_exhaustive]
    Spawn {
        parent: Text<'a>,
        child: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        entry: Option<Text<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        args: Vec<Value>,
    },
    /// A thread ends.
    #[non_exhaustive]
    Exit {
        by: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<Value>,
    },
    /// A thread has waited for the end of another.
    #[non_exhaustive]
    Join { by: Text<'a>, child: Text<'a> },
    /// Propositions such as `busy` or `value(42)` start or stop holding.
    #[non_exhaustive]
    Props {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        set: Vec<Text<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        release: Vec<Text<'a>>,
    },
    /// A thread asks for a lock.
    #[non_exhaustive]
    Request {
        by: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        shared: bool,
        #[serde(rename = "try", skip_serializing_if = "is_false")]
        is_try: bool,
    },
    /// A thread gets a lock.
    #[non_exhaustive]
    Acquire {
        by: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        shared: bool,
        #[serde(rename = "try", skip_serializing_if = "is_false")]
        is_try: bool,
    },
    /// A thread gives a lock back.
    #[non_exhaustive]
    Release {
        by: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        shared: bool,
    },
    /// An instant ends. It began at the previous one, or at time 0.
    #[non_exhaustive]
    Instant { signals: Vec<Text<'a>> },
}

/// One line for a person, such as `alice sends Move 4 to bob (game.rs:12)`.
impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message =
            |label: &Option<Text<'_>>, value: &Option<Cow<'_, Value>>| match (label, value) {
                (Some(label), Some(value)) => format!("{label} {:.200}", value.to_string()),
                (Some(label), None) => label.to_string(),
                (None, Some(value)) => format!("{:.200}", value.to_string()),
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
            Op::Recv { from, to } => write!(f, "{to} receives from {from}"),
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
        }?;
        self.at.as_ref().map_or(Ok(()), |at| write!(f, " ({at})"))
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl<'a> Event<'a> {
    /// An event with no time and no place.
    pub fn new(op: Op<'a>) -> Self {
        Event { op, t: None, at: None }
    }

    /// The same event, borrowing nothing.
    pub fn into_owned(self) -> Event<'static> {
        fn own<T: ToOwned + ?Sized>(part: Cow<'_, T>) -> Cow<'static, T> {
            Cow::Owned(part.into_owned())
        }
        let all = |texts: Vec<Text<'_>>| texts.into_iter().map(own).collect();
        let op = match self.op {
            Op::Send { from, to, label, value } => Op::Send {
                from: own(from),
                to: own(to),
                label: label.map(own),
                value: value.map(own),
            },
            Op::Sync { from, to, label, value } => Op::Sync {
                from: own(from),
                to: own(to),
                label: label.map(own),
                value: value.map(own),
            },
            Op::Recv { from, to } => Op::Recv { from: own(from), to: own(to) },
            Op::Close { from, to } => Op::Close { from: own(from), to: own(to) },
            Op::Spawn { parent, child, entry, args } => {
                Op::Spawn { parent: own(parent), child: own(child), entry: entry.map(own), args }
            }
            Op::Exit { by, reason } => Op::Exit { by: own(by), reason },
            Op::Join { by, child } => Op::Join { by: own(by), child: own(child) },
            Op::Props { set, release } => Op::Props { set: all(set), release: all(release) },
            Op::Request { by, lock, shared, is_try } => {
                Op::Request { by: own(by), lock: own(lock), shared, is_try }
            }
            Op::Acquire { by, lock, shared, is_try } => {
                Op::Acquire { by: own(by), lock: own(lock), shared, is_try }
            }
            Op::Release { by, lock, shared } => {
                Op::Release { by: own(by), lock: own(lock), shared }
            }
            Op::Instant { signals } => Op::Instant { signals: all(signals) },
        };
        Event { op, t: self.t, at: self.at.map(own) }
    }
}
