//! The messages in flight. A `recv` event does not say what it took, so a monitor remembers what
//! was sent.
//!
//! A trace may record sends whose receives it leaves out. So a backlog forgets its oldest messages
//! once it is long, and keeps only their number. That costs a verdict only if one is then needed.

use super::limit::{Limit, Limited};
use crate::name::{Name, Names};
use crate::trace::Event;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::hash::Hash;

/// How many messages are kept for a receiver that some property looks at.
const WATCHED: &Limit = &Limit::new(1_000_000, "messages in one channel");
/// How many are kept in case a property or a thread that starts later looks at them.
const UNWATCHED: &Limit = &Limit::new(10_000, "messages in a channel that no property watched yet");
/// Unit tests cross a small one.
const BYTES: &Limit =
    &Limit::new(if cfg!(test) { 1 << 20 } else { 512 << 20 }, "bytes of messages in flight");
const CHANNELS: &Limit = &Limit::new(1_000_000, "channels with messages in flight");
/// Nobody can tell what such a receive took.
pub(super) const UNSENT: &Limit =
    &Limit::new(0, "receives of a message whose send is not in the trace");
/// How many empty channels are kept before a sweep.
const SPARE: usize = 4096;

/// `Role` is `()` where the backlogs are those of one pair of roles.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Channel<Role = Name> {
    pub from: Role,
    pub to: Role,
    /// Which of the channels between those two roles.
    pub number: u64,
}

impl Channel {
    #[inline(always)]
    pub fn new(from: &str, to: &str, event: &Event<'_>, names: &mut Names) -> Channel {
        Channel { from: names.get(from), to: names.get(to), number: event.channel }
    }
}

/// What a monitor remembers of a message.
pub(super) trait Remembered {
    /// The memory that it alone holds, beyond its own size.
    fn bytes(&self) -> usize;
}

impl Remembered for Name {
    fn bytes(&self) -> usize {
        if let Name::Long(text) = self { text.len() } else { 0 }
    }
}

/// One channel's messages: first those that were forgotten, then those that are kept.
#[derive(Clone, Debug)]
struct Backlog<T> {
    forgotten: u64,
    /// The limit at which the last of them was forgotten.
    limit: &'static Limit,
    kept: VecDeque<T>,
}

impl<T> Backlog<T> {
    fn is_empty(&self) -> bool {
        self.forgotten == 0 && self.kept.is_empty()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Backlogs<Role, T> {
    channels: FxHashMap<Channel<Role>, Backlog<T>>,
    /// The number of channels at which the empty ones are dropped.
    sweep_at: usize,
    bytes: usize,
}

impl<Role, T> Default for Backlogs<Role, T> {
    fn default() -> Self {
        Backlogs { channels: FxHashMap::default(), sweep_at: SPARE, bytes: 0 }
    }
}

impl<Role: Clone + Eq + Hash, T: Remembered> Backlogs<Role, T> {
    #[inline]
    pub fn push(
        &mut self,
        channel: &Channel<Role>,
        message: T,
        is_watched: impl Fn() -> bool,
    ) -> Limited<()> {
        if channel.number == Event::EXTERNAL {
            return Ok(());
        }
        let backlog = match self.channels.get_mut(channel) {
            Some(backlog) => backlog,
            None => {
                self.sweep()?;
                let empty = Backlog { forgotten: 0, limit: UNWATCHED, kept: VecDeque::new() };
                self.channels.entry(channel.clone()).or_insert(empty)
            }
        };
        self.bytes += message.bytes();
        backlog.kept.push_back(message);
        loop {
            backlog.limit = match backlog.kept.len() {
                _ if self.bytes > BYTES.most => BYTES,
                length if length > WATCHED.most => WATCHED,
                length if length > UNWATCHED.most && !is_watched() => UNWATCHED,
                _ => return Ok(()),
            };
            // The bytes were within their limit before this message, so the loop ends with it.
            self.bytes -= backlog.kept.pop_front().map_or(0, |oldest| oldest.bytes());
            backlog.forgotten += 1;
        }
    }

    #[cold]
    fn sweep(&mut self) -> Limited<()> {
        if self.channels.len() < self.sweep_at {
            return Ok(());
        }
        self.channels.retain(|_, backlog| !backlog.is_empty());
        self.sweep_at = (2 * self.channels.len()).min(CHANNELS.most) + SPARE;
        CHANNELS.admit(self.channels.len())
    }

    /// The next message to be received, or why it is not known.
    pub fn front(&self, channel: &Channel<Role>) -> Limited<&T> {
        let backlog = self.channels.get(channel).ok_or(UNSENT)?;
        if backlog.forgotten > 0 { Err(backlog.limit) } else { backlog.kept.front().ok_or(UNSENT) }
    }

    /// Takes what [`Backlogs::front`] shows.
    #[inline]
    pub fn pop(&mut self, channel: &Channel<Role>) -> Limited<T> {
        let backlog = self.channels.get_mut(channel).ok_or(UNSENT)?;
        if backlog.forgotten > 0 {
            backlog.forgotten -= 1;
            return Err(backlog.limit);
        }
        backlog.kept.pop_front().inspect(|message| self.bytes -= message.bytes()).ok_or(UNSENT)
    }

    /// The messages that are remembered.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.channels.values_mut().flat_map(|backlog| &mut backlog.kept)
    }

    pub fn is_empty(&self) -> bool {
        self.channels.values().all(Backlog::is_empty)
    }
}

#[cfg(test)]
mod tests {
    use crate::hml::Hml;
    use crate::trace::{Event, Op};
    use crate::{Checker, Verdict};

    #[test]
    fn messages_past_the_limit_in_bytes_cost_a_verdict_only_if_they_are_needed() {
        let script = "with m:f() check [{_ <- _, m:f()}] max X.([{_ ? _}] X).";
        let mut monitor = Hml::parse(script).unwrap().monitor();
        let large = |from| Op::send(from, "t", None, Some(vec!["x".repeat(100_000)].into()));
        let mut step = |op| monitor.step(&Event::new(op)).break_value();
        step(Op::spawn("main", "t", Some("m:f".into()), vec![]));
        for _ in 0..30 {
            assert_eq!([step(large("a")), step(Op::recv("a", "t"))], [None; 2]);
        }
        assert!((0..30).all(|_| step(large("b")).is_none()));
        let small = Op::send("a", "t", None, Some(1.into()));
        assert_eq!([step(small), step(Op::recv("a", "t"))], [None; 2]);
        assert_eq!(step(Op::recv("b", "t")), Some(Verdict::Unknown));
        assert!(monitor.explain().contains("bytes of messages in flight"));
    }
}
