//! What a handle is made of: a queue, and a link that says which edge its messages travel along.

use super::edge::{Edge, Shortcuts};
use super::queue::{self, AnyQueue, Side};
use crate::error::log::ErrorLog;
use crate::error::{At, Error};
use crate::primitive::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::primitive::lock;
use crate::protocol::Digest;
use crossbeam_utils::CachePadded;
use std::sync::{Arc, OnceLock};

pub(crate) type Queue<T> = queue::Queue<T, Tag>;

/// What a receive must know of a message, where the receiver's own link does not say it all.
pub(crate) struct Tag {
    pub digest: Digest,
    /// In a mailbox, the sender's edge and the number of its channel.
    pub from: Option<(Arc<Edge>, u64)>,
    pub fate: Fate,
    /// For an offer at a rendezvous, the sender's call.
    pub at: Option<At>,
}

/// What became of a message's send. It fills a word, so that an optional tag is copied in whole words.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum Fate {
    Allowed,
    Overlooked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// The queue has only this link, and the edge's home for its lock.
    Channel,
    /// One of several links into a queue.
    Mailbox,
    Reply,
    Timer,
}

/// All that a strict channel's inlined path reads of its link. A thread with many channels has them
/// compete for its cache, so the fields are kept in the order of their use.
#[repr(C)]
pub(crate) struct Direct {
    pub log: Arc<ErrorLog>,
    pub shortcuts: Shortcuts,
}

/// One channel from a role to another, as a trace sees it. The clones of a handle share it.
/// It serves one queue, and whoever owns both drops it first.
pub(crate) struct Link {
    /// For a quick channel of its own, unless the protocol has no shortcuts for it.
    pub direct: Option<Direct>,
    pub edge: Arc<Edge>,
    pub channel: u64,
    pub usage: Use,
    /// Whether the fast paths are worth trying: nothing observes the edge, and the queue has a buffer.
    pub is_quick: bool,
    /// The same for a channel of its own whose observers need no common lock.
    pub is_quickly_observed: bool,
    /// For a quick channel of its own, if its sender and receiver could judge side by side.
    pub takes_batches: bool,
    /// Whether only the queue can end a task's wait: no clock, deadlock detector or observer has a say.
    pub parks_tasks: bool,
    /// The log's number for the queue, or 0 if nobody has slept there.
    listed: AtomicUsize,
    /// It changes under the queue's lock.
    pub closed: AtomicBool,
    /// How many senders and receivers there are.
    handles: [AtomicUsize; 2],
    /// The edge that replies take.
    pub reverse: OnceLock<Arc<Edge>>,
}

impl Link {
    #[inline(always)]
    pub fn new(edge: Arc<Edge>, usage: Use, capacity: Option<usize>) -> Link {
        let is_quick = edge.is_unobserved && capacity != Some(0);
        let direct = || Some(Direct { shortcuts: edge.shortcuts()?, log: edge.log.clone() });
        Link {
            direct: (is_quick && usage == Use::Channel).then(direct).flatten(),
            channel: edge.number_channel(),
            usage,
            is_quick,
            takes_batches: is_quick && usage == Use::Channel && edge.has_causal_conversations(),
            is_quickly_observed: usage == Use::Channel
                && capacity != Some(0)
                && edge.has_quick_observers(),
            parks_tasks: is_quick && usage != Use::Timer && edge.session.detector.is_none(),
            listed: AtomicUsize::new(0),
            closed: false.into(),
            handles: [1, 1].map(AtomicUsize::new),
            reverse: OnceLock::new(),
            edge,
        }
    }

    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Makes sure that a session that stops wakes whoever sleeps at `queue`, which is this link's.
    #[inline]
    pub fn prepare_to_sleep(&self, queue: &dyn AnyQueue) {
        if self.listed.load(Ordering::Acquire) == 0 {
            // SAFETY: the queue lies in an `Arc` and outlives this link, whose drop removes it.
            let number = unsafe { self.edge.log.add_queue(queue) };
            let first =
                self.listed.compare_exchange(0, number, Ordering::AcqRel, Ordering::Acquire);
            if first.is_err() {
                self.edge.log.remove_queue(number);
            }
        }
    }

    /// The tag of a message that is sent along this link, if it needs one.
    #[inline(always)]
    pub fn tag(&self, digest: Digest, overlooked: bool, at: Option<At>) -> Option<Tag> {
        let fate = if overlooked { Fate::Overlooked } else { Fate::Allowed };
        (self.usage == Use::Mailbox || overlooked || at.is_some())
            .then(|| self.full_tag(digest, fate, at))
    }

    #[inline(always)]
    pub fn full_tag(&self, digest: Digest, fate: Fate, at: Option<At>) -> Tag {
        let from = (self.usage == Use::Mailbox).then(|| (self.edge.clone(), self.channel));
        Tag { digest, from, fate, at }
    }

    /// The edge and the channel that a message with this tag came along.
    #[inline(always)]
    pub fn origin<'a>(&'a self, tag: Option<&'a Tag>) -> (&'a Arc<Edge>, u64) {
        let from = tag.and_then(|tag| tag.from.as_ref());
        from.map_or((&self.edge, self.channel), |(edge, channel)| (edge, *channel))
    }

    /// Notes it if a handle on `side` is being dropped by a panic.
    #[inline]
    pub fn note_panic(&self, side: Side) {
        if std::thread::panicking() {
            let role = self.edge.roles()[side as usize].clone();
            lock(&self.edge.log.errors).panicked.insert(role);
        }
    }
}

impl Drop for Link {
    #[inline]
    fn drop(&mut self) {
        if let number @ 1.. = self.listed.load(Ordering::Acquire) {
            self.edge.log.remove_queue(number);
        }
        if self.usage == Use::Channel {
            self.edge.has_channel.store(false, Ordering::Release);
        }
    }
}

/// One end of a channel, borrowed for a call.
pub(crate) struct End<'a, T> {
    pub queue: &'a Queue<T>,
    pub link: &'a Link,
}

impl<T> Clone for End<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for End<'_, T> {}

/// Whatever keeps an end alive.
pub(crate) trait AsEnd {
    type Message;

    fn end(&self) -> End<'_, Self::Message>;
}

impl<T> AsEnd for End<'_, T> {
    type Message = T;

    #[inline(always)]
    fn end(&self) -> End<'_, T> {
        *self
    }
}

impl<T> End<'_, T> {
    /// The error that every call now returns, if there is one.
    #[inline(always)]
    pub fn halted(self, failure: &Option<Error>) -> Option<Error> {
        #[cold]
        fn error(failure: &Option<Error>, log: &ErrorLog) -> Option<Error> {
            failure.clone().or_else(|| log.stopped())
        }
        let log = &self.link.edge.log;
        if failure.is_some() || log.is_stopped() { error(failure, log) } else { None }
    }

    /// Whether a call on `side` would only wait, which needs no lock to tell.
    #[inline(always)]
    pub fn is_blocked(self, side: Side) -> bool {
        !self.queue.head.status().may_be_ready(side) && !self.link.edge.log.is_stopped()
    }
}

/// A queue and a link, owned. A sender or a receiver also counts itself among the link's handles.
pub(crate) struct Handle<T> {
    /// It comes first, to be dropped first.
    pub link: Arc<Link>,
    pub queue: Arc<CachePadded<Queue<T>>>,
}

impl<T> AsEnd for Handle<T> {
    type Message = T;

    #[inline(always)]
    fn end(&self) -> End<'_, T> {
        End { queue: &self.queue, link: &self.link }
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Handle { queue: self.queue.clone(), link: self.link.clone() }
    }
}

impl<T> Handle<T> {
    pub fn new(queue: Queue<T>, link: Link) -> Self {
        Handle { queue: Arc::new(queue.into()), link: Arc::new(link) }
    }

    /// Whether both have one queue. Every `never()` counts as the same, since nothing tells them apart.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_never = self.queue.is_rendezvous() && other.queue.is_rendezvous();
        Arc::ptr_eq(&self.queue, &other.queue)
            || (is_never
                && Arc::ptr_eq(&self.link.edge, &other.link.edge)
                && self.link.usage == Use::Timer)
    }

    /// One more handle on `side`.
    pub fn connect(&self, side: Side) -> Self {
        self.link.handles[side as usize].fetch_add(1, Ordering::Relaxed);
        self.count_clone(side, true);
        self.clone()
    }

    /// Drops a handle on `side`. That is no action.
    pub fn disconnect(&self, side: Side) {
        let link = &*self.link;
        link.note_panic(side);
        if link.handles[side as usize].fetch_sub(1, Ordering::AcqRel) > 1 {
            self.count_clone(side, false);
        } else if side == Side::Recv || !link.is_closed() {
            let discarding = || link.edge.session.discarded.store(true, Ordering::Relaxed);
            self.queue.disconnect(side, discarding);
        }
    }

    fn count_clone(&self, side: Side, cloned: bool) {
        let edge = &self.link.edge;
        let Some(detector) = &edge.session.detector else { return };
        let (role, end) = (&edge.roles()[side as usize], (Arc::as_ptr(&self.link).addr(), side));
        detector.count_clone(role, end, cloned).inspect(|error| edge.session.announce(error));
    }
}
