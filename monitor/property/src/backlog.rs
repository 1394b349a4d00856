//! The messages in flight on one channel. A `recv` event does not say what it took, so a monitor
//! remembers what was sent.
//!
//! A trace may record sends whose receives it leaves out. So a backlog forgets its oldest messages
//! once it is long, and keeps only their number. That costs a verdict only if one is then needed.

use super::limit::{Limit, Limited};
use crate::trace::Event;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// How many messages are kept for a receiver that some property looks at.
pub(super) const WATCHED: &Limit = &Limit::new(1_000_000, "messages in one channel");
/// How many are kept in case a property or a thread that starts later looks at them.
pub(super) const UNWATCHED: &Limit =
    &Limit::new(10_000, "messages in a channel that no property watched yet");
/// Nobody can tell what such a receive took.
pub(super) const UNSENT: &Limit =
    &Limit::new(0, "receives of a message whose send is not in the trace");
const CHANNELS: &Limit = &Limit::new(1_000_000, "channels with messages between two roles");

/// In order: the forgotten messages, `oldest`, then `others`. A channel of capacity 1 never
/// touches the heap.
#[derive(Clone, Debug)]
struct Backlog<T> {
    oldest: Option<T>,
    forgotten: u64,
    limit: &'static Limit,
    others: VecDeque<T>,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Backlog { oldest: None, forgotten: 0, limit: UNWATCHED, others: VecDeque::new() }
    }
}

impl<T> Backlog<T> {
    #[inline(always)]
    pub fn push(&mut self, message: T, watched: impl FnOnce() -> bool) {
        if self.oldest.is_none() {
            self.oldest = Some(message);
        } else {
            self.queue(message, watched);
        }
    }

    #[inline(never)]
    fn queue(&mut self, message: T, watched: impl FnOnce() -> bool) {
        if self.others.len() + 1 >= UNWATCHED.most {
            let limit = if watched() { WATCHED } else { UNWATCHED };
            if self.others.len() + 1 >= limit.most {
                self.oldest = self.others.pop_front();
                self.forgotten += 1;
                self.limit = limit;
            }
        }
        self.others.push_back(message);
    }

    /// The next message to be received, or the limit at which it was forgotten.
    #[inline]
    pub fn front(&self) -> Result<Option<&T>, &'static Limit> {
        if self.forgotten > 0 { Err(self.limit) } else { Ok(self.oldest.as_ref()) }
    }

    /// Drops what [`Backlog::front`] shows.
    #[inline(always)]
    pub fn pop(&mut self) {
        if self.forgotten > 0 {
            self.forgotten -= 1;
        } else if self.others.is_empty() {
            self.oldest = None;
        } else {
            self.oldest = self.others.pop_front();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.oldest.is_none()
    }
}

/// The backlogs of the channels from one role to another. Most pairs have only channel 0, and each
/// other one takes memory only while it has a message.
#[derive(Clone, Debug)]
pub(super) struct Backlogs<T> {
    first: Backlog<T>,
    others: FxHashMap<u64, Backlog<T>>,
}

impl<T> Default for Backlogs<T> {
    fn default() -> Self {
        Backlogs { first: Backlog::default(), others: FxHashMap::default() }
    }
}

impl<T> Backlogs<T> {
    #[inline(always)]
    pub fn push(
        &mut self,
        channel: u64,
        message: T,
        watched: impl FnOnce() -> bool,
    ) -> Limited<()> {
        if channel == 0 {
            self.first.push(message, watched);
            return Ok(());
        } else if channel == Event::EXTERNAL {
            return Ok(());
        }
        self.others.entry(channel).or_default().push(message, watched);
        CHANNELS.admit(self.others.len())
    }

    /// The next message to be received from `channel`, or the limit at which it was forgotten.
    #[inline(always)]
    pub fn front(&self, channel: u64) -> Limited<Option<&T>> {
        match channel {
            0 => self.first.front(),
            _ => self.others.get(&channel).map_or(Ok(None), Backlog::front),
        }
    }

    /// Drops what [`Backlogs::front`] shows.
    #[inline(always)]
    pub fn pop(&mut self, channel: u64) {
        if channel == 0 {
            self.first.pop();
        } else if let Some(backlog) = self.others.get_mut(&channel) {
            backlog.pop();
            if backlog.is_empty() {
                self.others.remove(&channel);
            }
        }
    }

    /// The messages that are remembered.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let all = [&mut self.first].into_iter().chain(self.others.values_mut());
        all.flat_map(|backlog| backlog.oldest.iter_mut().chain(&mut backlog.others))
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_empty() && self.others.is_empty()
    }
}
