//! The queue that holds messages, up to a capacity or without bound.

use super::fifo::Fifo;
use super::flavor::{Flavor, Parcel, Side, Slot};
use super::waiter::Ticket;
use crate::Error;

#[repr(C)]
pub(crate) struct Buffered<T, G> {
    messages: Fifo<T>,
    /// Those of the youngest messages, from the first that has one. Most queues never hold a tag.
    tags: Fifo<Option<G>>,
    capacity: usize,
    /// The room and the messages that are reserved.
    reserved: [usize; 2],
}

impl<T, G> Buffered<T, G> {
    pub fn new(capacity: usize) -> Self {
        Buffered { messages: Fifo::new(), tags: Fifo::new(), capacity, reserved: [0; 2] }
    }

    #[inline(always)]
    pub fn push(&mut self, message: T, tag: Option<G>) {
        self.messages.push(message);
        match tag {
            Some(tag) => self.tags.push(Some(tag)),
            None if self.tags.len() > 0 => self.tags.push(None),
            None => {}
        }
    }

    #[inline(always)]
    pub fn oldest_tag(&self) -> Option<&G> {
        if self.tags.len() == self.messages.len() { self.tags.oldest()?.as_ref() } else { None }
    }

    /// Pops from a buffer that holds no tags.
    #[inline(always)]
    pub fn pop_untagged(&mut self) -> Option<T> {
        debug_assert!(!self.has_tags());
        self.messages.pop()
    }

    #[inline(always)]
    pub fn has_tags(&self) -> bool {
        self.tags.len() > 0
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Parcel<T, G>> {
        let tag = if self.tags.len() == self.messages.len() { self.tags.pop()? } else { None };
        Some((self.messages.pop()?, tag))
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
        let held = if side == Side::Send { self.capacity - self.len() } else { self.len() };
        held - self.reserved[side as usize]
    }

    #[inline]
    fn reserve(&mut self, side: Side) -> Option<Ticket> {
        (self.available(side) > 0).then(|| {
            self.reserved[side as usize] += 1;
            0
        })
    }

    #[inline]
    fn release(&mut self, side: Side, _: Ticket, _: Option<&Error>) -> Option<Parcel<T, G>> {
        self.reserved[side as usize] -= 1;
        None
    }

    #[inline]
    fn put(&mut self, _: Ticket, (message, tag): Parcel<T, G>) {
        self.push(message, tag);
    }

    #[inline]
    fn peek(&self, _: Ticket) -> Slot<'_, T, G> {
        Slot::Message(self.messages.oldest().expect("it is reserved"), self.oldest_tag())
    }

    #[inline]
    fn take(&mut self, _: Ticket) -> Parcel<T, G> {
        self.pop().expect("it is reserved")
    }
}
