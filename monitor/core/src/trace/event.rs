//! Events. They borrow their text, so neither a live session nor the reader allocates for one.

use serde::{Serialize, Serializer};
use serde_json::Value;
use std::borrow::Cow;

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
    /// Which of the channels between its two roles a `send`, `recv` or `close` uses. Each is a queue
    /// of its own, except for [`Event::EXTERNAL`].
    #[serde(flatten, serialize_with = "channel_key")]
    pub channel: u64,
    /// For the `send` or `sync` of a request, the channel of its reply, which names the call.
    #[serde(skip_serializing_if = "is_zero")]
    pub reply: u64,
    /// The thread behind a channel's action, which for a `sync` is the sender.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<Text<'a>>,
    /// The thread that receives in a `sync`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_thread: Option<Text<'a>>,
    /// The message that a live or an external `recv` takes. Otherwise a file has it in the `send`.
    #[serde(skip)]
    pub received: Option<Received<'a>>,
}

/// The message that a live `recv` takes.
///
/// ```
/// use protoll_monitor::trace::{Event, Op, Received};
///
/// let mut event = Event::new(Op::recv("alice", "bob"));
/// event.received = Some(Received::new("Move", None));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Received<'a> {
    /// Its label.
    pub label: Text<'a>,
    /// Its value, if it has one and some checker looks at values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Cow<'a, Value>>,
}

impl<'a> Received<'a> {
    /// A message that borrows its parts.
    #[inline]
    pub fn new(label: &'a str, value: Option<&'a Value>) -> Self {
        Received { label: Cow::Borrowed(label), value: value.map(Cow::Borrowed) }
    }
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
#[allow(missing_docs)]
pub enum Op<'a> {
    /// A message enters a buffered channel.
    Send {
        from: Text<'a>,
        to: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<Text<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<Cow<'a, Value>>,
    },
    /// A message passes through a rendezvous.
    Sync {
        from: Text<'a>,
        to: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<Text<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<Cow<'a, Value>>,
    },
    /// `to` takes the oldest message of the channel.
    Recv { from: Text<'a>, to: Text<'a> },
    /// `from` closes the channel.
    Close { from: Text<'a>, to: Text<'a> },
    /// A thread starts another, at `entry` (`module:function`).
    Spawn {
        parent: Text<'a>,
        child: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        entry: Option<Text<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        args: Vec<Value>,
    },
    /// A thread ends.
    Exit {
        by: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<Value>,
    },
    /// A thread has waited for the end of another.
    Join { by: Text<'a>, child: Text<'a> },
    /// Propositions such as `busy` or `value(42)` start or stop holding.
    Props {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        set: Vec<Text<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        release: Vec<Text<'a>>,
    },
    /// A thread asks for a lock.
    Request {
        by: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        shared: bool,
        #[serde(rename = "try", skip_serializing_if = "is_false")]
        is_try: bool,
    },
    /// A thread gets a lock.
    Acquire {
        by: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        shared: bool,
        #[serde(rename = "try", skip_serializing_if = "is_false")]
        is_try: bool,
    },
    /// A thread gives a lock back.
    Release {
        by: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        shared: bool,
    },
    /// An instant ends. It began at the previous one, or at time 0.
    Instant { signals: Vec<Text<'a>> },
    /// LTL formulas are added to those being checked. Reports call their `text` by `name`.
    Formulas { name: Text<'a>, text: Text<'a> },
    /// A lock or a condition variable ceases to exist.
    Drop { by: Text<'a>, lock: Text<'a> },
    /// A thread is about to release `lock` and wait on a condition variable, with a timeout if
    /// `timed`. The `release` and the later `acquire` are events of their own.
    Wait {
        by: Text<'a>,
        condvar: Text<'a>,
        lock: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        timed: bool,
    },
    /// A thread wakes one or all of those that wait on a condition variable.
    Notify { by: Text<'a>, condvar: Text<'a> },
    /// A role gives up the call that the event's `channel` names: its caller, or the role that its
    /// request last went to, perhaps `unread`. With no `channel`, its request is not known.
    Cancel {
        by: Text<'a>,
        #[serde(skip_serializing_if = "is_false")]
        unread: bool,
    },
}

fn is_false(flag: &bool) -> bool {
    !flag
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

fn channel_key<S: Serializer>(channel: &u64, output: S) -> Result<S::Ok, S::Error> {
    match *channel {
        Event::EXTERNAL => output.collect_map([("external", true)]),
        number => output.collect_map((number != 0).then_some(("channel", number))),
    }
}

/// A function for each kind, which takes its fields in order: first the texts, then the rest.
macro_rules! constructors {
    ($($name:ident $kind:ident($($text:ident),*; $($field:ident: $type:ty $(=> $value:expr)?),*))*) => {$(
        #[doc = concat!("An [`Op::", stringify!($kind), "`].")]
        pub fn $name($($text: impl Into<Cow<'a, str>>,)* $($field: $type),*) -> Self {
            Op::$kind { $($text: $text.into(),)* $($field $(: $value)?),* }
        }
    )*};
}

impl<'a> Op<'a> {
    constructors! {
        send Send(from, to; label: Option<Text<'a>>, value: Option<Value> => value.map(Cow::Owned))
        sync Sync(from, to; label: Option<Text<'a>>, value: Option<Value> => value.map(Cow::Owned))
        recv Recv(from, to;)
        close Close(from, to;)
        spawn Spawn(parent, child; entry: Option<Text<'a>>, args: Vec<Value>)
        exit Exit(by; reason: Option<Value>)
        join Join(by, child;)
        props Props(; set: Vec<Text<'a>>, release: Vec<Text<'a>>)
        request Request(by, lock; shared: bool, is_try: bool)
        acquire Acquire(by, lock; shared: bool, is_try: bool)
        release Release(by, lock; shared: bool)
        instant Instant(; signals: Vec<Text<'a>>)
        formulas Formulas(name, text;)
        drop Drop(by, lock;)
        wait Wait(by, condvar, lock; timed: bool)
        notify Notify(by, condvar;)
        cancel Cancel(by; unread: bool)
    }

    /// The values that it carries.
    #[doc(hidden)]
    pub fn values(&self) -> &[Value] {
        match self {
            Op::Send { value, .. } | Op::Sync { value, .. } => {
                value.as_deref().map_or(&[], std::slice::from_ref)
            }
            Op::Exit { reason, .. } => reason.as_slice(),
            Op::Spawn { args, .. } => args,
            _ => &[],
        }
    }

    /// Whether a session can keep it from happening. The others report what no answer can undo.
    #[doc(hidden)]
    pub fn is_refusable(&self) -> bool {
        !matches!(
            self,
            Op::Release { .. }
                | Op::Exit { .. }
                | Op::Join { .. }
                | Op::Drop { .. }
                | Op::Notify { .. }
                | Op::Cancel { .. }
        )
    }
}

impl<'a> Event<'a> {
    /// The [`channel`](Event::channel) of a transport that the monitor does not see, such as a
    /// socket. It is no queue: a `send` needs no `recv`, and a `recv` shows what it has [`received`](Event::received).
    pub const EXTERNAL: u64 = u64::MAX;

    /// The message of an external `recv`, which its line has.
    pub(super) fn external_message(&self) -> Option<&Received<'a>> {
        self.received.as_ref().filter(|_| self.channel == Event::EXTERNAL)
    }

    /// The values that its line has.
    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        self.op.values().iter().chain(self.external_message().and_then(|it| it.value.as_deref()))
    }

    /// An event with no time and no place.
    #[inline]
    pub fn new(op: Op<'a>) -> Self {
        Event {
            op,
            t: None,
            at: None,
            channel: 0,
            reply: 0,
            thread: None,
            peer_thread: None,
            received: None,
        }
    }

    /// The same event, borrowing nothing.
    pub fn into_owned(self) -> Event<'static> {
        fn own<T: ToOwned + ?Sized>(part: Cow<'_, T>) -> Cow<'static, T> {
            Cow::Owned(part.into_owned())
        }
        let all = |texts: Vec<Text<'_>>| texts.into_iter().map(own).collect();
        let op = match self.op {
            Op::Send { from, to, label, value } => {
                Op::send(own(from), own(to), label.map(own), value.map(Cow::into_owned))
            }
            Op::Sync { from, to, label, value } => {
                Op::sync(own(from), own(to), label.map(own), value.map(Cow::into_owned))
            }
            Op::Recv { from, to } => Op::recv(own(from), own(to)),
            Op::Close { from, to } => Op::close(own(from), own(to)),
            Op::Spawn { parent, child, entry, args } => {
                Op::spawn(own(parent), own(child), entry.map(own), args)
            }
            Op::Exit { by, reason } => Op::exit(own(by), reason),
            Op::Join { by, child } => Op::join(own(by), own(child)),
            Op::Props { set, release } => Op::props(all(set), all(release)),
            Op::Request { by, lock, shared, is_try } => {
                Op::request(own(by), own(lock), shared, is_try)
            }
            Op::Acquire { by, lock, shared, is_try } => {
                Op::acquire(own(by), own(lock), shared, is_try)
            }
            Op::Release { by, lock, shared } => Op::release(own(by), own(lock), shared),
            Op::Instant { signals } => Op::instant(all(signals)),
            Op::Formulas { name, text } => Op::formulas(own(name), own(text)),
            Op::Drop { by, lock } => Op::drop(own(by), own(lock)),
            Op::Wait { by, condvar, lock, timed } => {
                Op::wait(own(by), own(condvar), own(lock), timed)
            }
            Op::Notify { by, condvar } => Op::notify(own(by), own(condvar)),
            Op::Cancel { by, unread } => Op::cancel(own(by), unread),
        };
        Event {
            op,
            t: self.t,
            at: self.at.map(own),
            channel: self.channel,
            reply: self.reply,
            thread: self.thread.map(own),
            peer_thread: self.peer_thread.map(own),
            received: self.received.map(|Received { label, value }| Received {
                label: own(label),
                value: value.map(own),
            }),
        }
    }
}
