//! The queue that holds messages, up to a capacity or without bound.

use super::fifo::Fifo;
use super::flavor::{Flavor, Parcel, Side, Slot};
use super::waiter::Ticket;
use crate::Error;

/// What every plain operation reads lies together, since a program with many channels runs out of
/// level-1 cache.
#[repr(C)]
pub(crate) struct Buffered<T, G> {
    messages: Fifo<T>,
    /// The capacity, less the room that is reserved.
    most: usize,
    /// An operation is plain while more than this many of its side could go ahead.
    pub(super) floors: [usize; 2],
    /// Those of the youngest messages, from the first that has one. Most queues never hold a tag.
    tags: Fifo<Option<G>>,
    /// The messages that are reserved. A select writes it, so it lies apart from what senders read.
    least: usize,
}

impl<T, G> Buffered<T, G> {
    pub fn new(capacity: usize) -> Self {
        Buffered {
            messages: Fifo::new(),
            most: capacity,
            floors: [0; 2],
            least: 0,
            tags: Fifo::new(),
        }
    }

    /// For a buffer that has no tags.
    #[inline(always)]
    pub fn push(&mut self, message: T) {
        debug_assert!(!self.has_tags());
        self.messages.push(message);
    }

    #[inline(always)]
    pub fn push_tagged(&mut self, message: T, tag: G) {
        self.messages.push(message);
        self.tags.push(Some(tag));
    }

    #[inline(always)]
    pub fn has_tags(&self) -> bool {
        self.tags.len() > 0
    }

    #[inline(always)]
    pub fn oldest(&self) -> &T {
        self.messages.oldest().expect("it has been seen to have one")
    }

    #[inline(always)]
    pub fn oldest_tag(&self) -> Option<&G> {
        if self.tags.len() == self.messages.len() { self.tags.oldest()?.as_ref() } else { None }
    }

    /// Takes the oldest message's tag. That message must be popped next.
    #[inline(always)]
    pub fn pop_tag(&mut self) -> Option<G> {
        if self.tags.len() == self.messages.len() { self.tags.pop()? } else { None }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> T {
        self.messages.pop_present()
    }

    /// Moves all its messages to the empty `batch`, unless one has a tag or is reserved. Gives how
    /// many it moved. Until they are taken back no receive is plain, nor a send that takes the last room.
    pub fn lend(&mut self, batch: &mut Fifo<T>) -> usize {
        if self.has_tags() || self.least > 0 {
            return 0;
        }
        std::mem::swap(&mut self.messages, batch);
        (self.most, self.floors) = (self.most - batch.len(), [1, usize::MAX]);
        batch.len()
    }

    /// Undoes [`Buffered::lend`], for what is left of the `lent` messages. It moves only those that
    /// were sent since, so no message is moved twice however often a loan is cut short.
    pub fn take_back(&mut self, lent: usize, batch: &mut Fifo<T>) {
        if batch.len() > 0 {
            std::iter::from_fn(|| self.messages.pop()).for_each(|younger| batch.push(younger));
            std::mem::swap(&mut self.messages, batch);
        }
        (self.most, self.floors) = (self.most + lent, [0; 2]);
    }

    /// Everything that it holds.
    pub fn drain(&mut self) -> (Fifo<T>, Fifo<Option<G>>) {
        let messages = std::mem::replace(&mut self.messages, Fifo::new());
        (messages, std::mem::replace(&mut self.tags, Fifo::new()))
    }
}

impl<T, G> Flavor<T, G> for Buffered<T, G> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.messages.len()
    }

    #[inline(always)]
    fn available(&self, side: Side) -> usize {
        if side == Side::Send { self.most - self.len() } else { self.len() - self.least }
    }

    #[inline]
    fn reserve(&mut self, side: Side) -> Option<Ticket> {
        (self.available(side) > 0).then(|| {
            match side {
                Side::Send => self.most -= 1,
                Side::Recv => self.least += 1,
            }
            0
        })
    }

    #[inline]
    fn release(&mut self, side: Side, _: Ticket, _: Option<&Error>) -> Option<Parcel<T, G>> {
        match side {
            Side::Send => self.most += 1,
            Side::Recv => self.least -= 1,
        }
        None
    }

    #[inline]
    fn put(&mut self, _: Ticket, (message, tag): Parcel<T, G>) {
        self.messages.push(message);
        if tag.is_some() || self.has_tags() {
            self.tags.push(tag);
        }
    }

    #[inline]
    fn peek(&self, _: Ticket) -> Slot<'_, T, G> {
        Slot::Message(self.messages.oldest().expect("it is reserved"), self.oldest_tag())
    }

    #[inline]
    fn take(&mut self, _: Ticket) -> Parcel<T, G> {
        let tag = self.pop_tag();
        (self.pop(), tag)
    }
}
